"""The report on one capture: its frames, bands, picture, spectra and origin."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from odis_rig.analysis.drawing import FAINT_INK, INK, SIMULATED_INK, render
from odis_rig.analysis.export import FIGURE_SUFFIXES, check_outputs
from odis_rig.analysis.facts import Facts, cube_facts
from odis_rig.analysis.figures import overview, write_figure
from odis_rig.analysis.inquiry import CubeSource, Inquiry
from odis_rig.analysis.pictures import suggest_areas
from odis_rig.analysis.spectra import Areas, Spectra, measure_spectra
from odis_rig.analysis.tables import (
    Rows,
    area_rows,
    band_rows,
    comparison_rows,
    difference_rows,
    heading,
    printable,
)
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.pair import Pair
from odis_rig.core.values import Pixels
from odis_rig.files.atomic import file_stem, numbered_path, write_text
from odis_rig.files.cubes import AnyCube, labelled
from odis_rig.files.frames import read_frames
from odis_rig.files.names import CUBE_SUFFIX, TIFF_SUFFIX, renamed
from odis_rig.files.ome import stored_kind
from odis_rig.files.pair_file import read_pair

_SUFFIXES = (".html", ".htm", *FIGURE_SUFFIXES)
Frames = tuple[Pixels, Pixels]
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = f"""
body {{ font: 15px/1.45 system-ui, sans-serif; color: {INK}; background: white;
  max-width: 75rem; margin: 1.5rem auto; padding: 0 1rem; }}
img {{ width: 100%; }}
h2 {{ font-size: 1.1rem; margin: 1.6rem 0 0.4rem; }}
div {{ overflow-x: auto; }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; margin-bottom: 1rem; }}
th, td {{ padding: 0.2rem 1.4rem 0.2rem 0; border-bottom: 1px solid #e3e6ea; text-align: left;
  vertical-align: top; }}
th {{ color: {FAINT_INK}; white-space: nowrap; }}
li {{ color: {SIMULATED_INK}; }}
"""
_COLOUR_NOTE = (
    "The colour picture is sRGB through the CIE 1931 observer. It is approximate: beyond the "
    "cube's first and last band, each spectrum is taken to stay at its last value."
)


@dataclass(frozen=True)
class WrittenReport:
    path: Path
    spectra: Spectra
    with_frames: bool


def write_report(
    cube: Cube | AnyCube,
    path: Path | str,
    *,
    pair: Pair | Frames | None = None,
    areas: Areas = (),
    inferred: bool = False,
    title: str | None = None,
    overwrite: bool = False,
) -> WrittenReport:
    """Write one HTML file, or a figure, by the suffix. With no `areas`, it picks a few."""
    cube, path = labelled(cube) if isinstance(cube, Cube) else cube, Path(path)
    check_outputs([path], _SUFFIXES, overwrite=overwrite)
    spectra = measure_spectra(cube, areas or suggest_areas(cube), inferred=inferred)
    frames = _frames_of(pair, cube) if isinstance(pair, Pair) else pair
    title = title or cube.labels.get("scene") or "Spectral cube"
    facts = cube_facts(cube)
    if path.suffix.lower() in FIGURE_SUFFIXES:
        figure = overview(spectra, frames, title, facts=facts | _caption(spectra))
        write_figure(figure, path, overwrite=overwrite)
    else:
        page = _page(overview(spectra, frames, title), spectra, facts, title)
        write_text(page, path, overwrite=overwrite)
    return WrittenReport(path, spectra, frames is not None)


def report_file(
    source: CubeSource,
    inquiry: Inquiry,
    output: Path | None = None,
    *,
    pair: Path | None = None,
    inferred: bool = False,
    overwrite: bool = False,
) -> WrittenReport:
    """`source` is a cube or its pair. The other of the two is looked for beside it."""
    if stored_kind(source.path) == "pair":
        pair, source = source.path, CubeSource(renamed(source.path, CUBE_SUFFIX))
        if not source.path.exists():
            raise InputError(
                f"{pair} has no cube beside it. Run `odis reconstruct` on it first, or name its "
                "cube, with this file as `pair=`."
            )
    name = TIFF_SUFFIX.sub("", source.path.name).removesuffix(".cube")
    output = output or numbered_path(source.path.parent, f"{file_stem(name)}_report", ".html")
    cube = source.open()
    made_from = cube.metadata.sources if cube.metadata else ()
    raw = [pair] if pair else [source.path.parent / Path(one).name for one in made_from]
    inputs = [source.path, *raw, *inquiry.files]
    check_outputs([output], _SUFFIXES, overwrite=overwrite, inputs=inputs)
    try:
        frames = _read_raw(raw, cube)
    except InputError:
        if pair:
            raise
        frames = None  # they have moved, or another capture has taken their name
    areas = {} if inquiry == Inquiry() else inquiry.areas(cube)
    title = cube.labels.get("scene", name)
    return write_report(
        cube, output, pair=frames, areas=areas, inferred=inferred, title=title, overwrite=overwrite
    )


def _read_raw(paths: Sequence[Path], cube: AnyCube) -> Frames:
    if len(paths) == 1 and stored_kind(paths[0]):
        return _frames_of(read_pair(paths[0]), cube)
    frames = [frame for path in paths for frame in read_frames(path, count=2 // len(paths))]
    recorded = cube.metadata and cube.metadata.acquisition
    if recorded or len(frames) != 2 or frames[0].shape != cube.bands.shape[1:]:
        raise _other_capture()
    return frames[0], frames[1]


def _frames_of(pair: Pair, cube: AnyCube) -> Frames:
    recorded = cube.metadata and cube.metadata.acquisition
    if pair.pan.shape != cube.bands.shape[1:] or (recorded and recorded != pair.acquisition):
        raise _other_capture()
    return pair.pan, pair.dispersed


def _other_capture() -> InputError:
    return InputError("The cube was not made from these frames. `odis info CUBE` names its own.")


def _caption(spectra: Spectra) -> dict[str, str]:
    """What the page has in its tables."""
    areas = (f"{number}: {one.area.name}" for number, one in enumerate(spectra.areas, start=1))
    scores = (
        f"{area} against {name}: SAM {sam}, RMSE {rmse}, correlation {correlation}."
        for area, name, sam, rmse, correlation, _ in comparison_rows(spectra)[1:]
    )
    return {
        "Areas": "; ".join(areas),
        "References": " ".join(scores),
        "Take note": " ".join(spectra.notes),
    }


def _page(figure: Figure, spectra: Spectra, facts: Facts, title: str) -> str:
    """One HTML file that needs nothing else, and runs nothing."""
    picture = io.BytesIO()
    render(figure, picture, "png", dpi=150)
    comparisons = comparison_rows(spectra)
    about = (
        f'<tr><th scope="row">{_text(n)}</th><td>{_text(t)}</td></tr>' for n, t in facts.items()
    )
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{_text(title)}</title>\n<style>{_STYLE}</style>",
            '<img alt="The raw frames, the colour picture, the spectra and the bands" '
            f'src="data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}">',
            "<ul>" + "".join(f"<li>{_text(note)}</li>" for note in spectra.notes) + "</ul>",
            f"<h2>Against the references</h2>{_table(comparisons)}" if comparisons else "",
            f"<h2>Verdict, calibration and model</h2><table>{''.join(about)}</table>",
            f"<h2>Spectra: {_text(heading(spectra))}</h2>",
            _table(area_rows(spectra)),
            _table(difference_rows(spectra)),
            _table(band_rows(spectra)),
            f"<p>{_COLOUR_NOTE}</p>\n</html>\n",
        ]
    )


def _table(rows: Rows) -> str:
    if not rows:
        return ""
    lines = (
        "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in row)
        for row, tag in zip(rows, ["th"] + ["td"] * (len(rows) - 1), strict=True)
    )
    return "<div><table>" + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table></div>"


def _text(text: str) -> str:
    return escape(printable(text))
