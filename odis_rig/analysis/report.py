"""The report on a capture or a series: its frames, bands, picture, spectra and origin."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from odis_rig.analysis.drawing.cube_panels import Frames
from odis_rig.analysis.drawing.layout import plot_spectra
from odis_rig.analysis.drawing.overview import overview
from odis_rig.analysis.drawing.pictures import suggest_areas
from odis_rig.analysis.drawing.style import write_figure
from odis_rig.analysis.export import FIGURE_SUFFIXES, Style, check_outputs
from odis_rig.analysis.facts import cube_facts, series_facts
from odis_rig.analysis.inquiry import CubeSource, Inquiry
from odis_rig.analysis.notes import for_readers
from odis_rig.analysis.report_page import report_page
from odis_rig.analysis.series import Series
from odis_rig.analysis.series_spectra import SeriesSpectra, measure_series
from odis_rig.analysis.series_tables import track_rows
from odis_rig.analysis.spectra import Areas, Spectra, measure_spectra
from odis_rig.analysis.tables import (
    comparison_rows,
    spectra_tables,
)
from odis_rig.analysis.tracks import track_series
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.pair import Pair
from odis_rig.files.atomic import file_stem, numbered_path, write_text
from odis_rig.files.cubes import AnyCube, labelled
from odis_rig.files.frames import read_frames
from odis_rig.files.names import CUBE_SUFFIX, TIFF_SUFFIX, renamed
from odis_rig.files.ome import stored_kind
from odis_rig.files.pair_file import read_pair

if TYPE_CHECKING:
    from typing_extensions import Unpack

_SUFFIXES = (".html", ".htm", *FIGURE_SUFFIXES)


@dataclass(frozen=True)
class WrittenReport:
    path: Path
    spectra: Spectra | SeriesSpectra
    with_frames: bool


def write_report(
    cube: Cube | AnyCube | Series,
    path: Path | str,
    *,
    pair: Pair | Frames | None = None,
    areas: Areas = (),
    title: str | None = None,
    overwrite: bool = False,
    inferred: bool = False,
    normalise: str | float | None = None,
    **style: "Unpack[Style]",
) -> WrittenReport:
    """Write one HTML file, or a figure, by the suffix. With no `areas`, it picks a few.

    `style` is `plot_spectra`'s `width_mm`, `panels` and `track`.
    """
    cube, path = cube if isinstance(cube, Series) else labelled(cube), Path(path)
    check_outputs([path], _SUFFIXES, overwrite=overwrite)
    as_figure, frames = path.suffix.lower() in FIGURE_SUFFIXES, None
    named = title or cube.labels.get("scene") or "Spectral cube"
    spectra: Spectra | SeriesSpectra
    if isinstance(cube, Series):
        if pair:
            raise InputError("The report on a series shows no raw frames. Leave out `pair=`.")
        areas = areas or suggest_areas(cube.first)
        spectra = measure_series(cube, areas, inferred=inferred, normalise=normalise)
        track = track_series(spectra, style.get("track"))
        figure, facts = plot_spectra(spectra, title, **style), series_facts(cube)
        tables = {track.label: track_rows(spectra, track)}
    else:
        areas = areas or suggest_areas(cube)
        spectra = measure_spectra(cube, areas, inferred=inferred, normalise=normalise)
        frames = _frames_of(pair, cube) if isinstance(pair, Pair) else pair
        facts, tables = cube_facts(cube), spectra_tables(spectra)
        if findings := facts.get("Findings"):
            (facts["Findings"],) = for_readers([findings])
        if any(value is not None for value in style.values()):
            if frames is None and "frames" in str(style.get("panels")).lower():
                raise InputError("The raw frames are not beside the cube. Name them with `pair=`.")
            figure = plot_spectra(spectra, title, frames=frames, **style)
        else:
            caption = facts | _caption(spectra) if as_figure else None
            figure = overview(spectra, frames, named, facts=caption)
    if as_figure:
        write_figure(figure, path, overwrite=overwrite)
    else:
        page = report_page(named, figure, for_readers(spectra.notes), tables, facts)
        write_text(page, path, overwrite=overwrite)
    return WrittenReport(path, spectra, frames is not None)


def report_file(
    source: CubeSource,
    inquiry: Inquiry,
    output: Path | None = None,
    *,
    pair: Path | None = None,
    overwrite: bool = False,
    inferred: bool = False,
    normalise: str | None = None,
    **style: "Unpack[Style]",
) -> WrittenReport:
    """`source` is a series, a cube or its pair. The other of those two is looked for beside it."""
    if not source.is_series and stored_kind(source.path) == "pair":
        pair, source = source.path, CubeSource(renamed(source.path, CUBE_SUFFIX))
        if not source.path.exists():
            raise InputError(
                f"{pair} has no cube beside it. Run `odis reconstruct` on it first, or name its "
                "cube, with this file as `pair=`."
            )
    name = TIFF_SUFFIX.sub("", source.path.resolve().name).removesuffix(".cube")
    folder = source.path if source.is_series and source.path.is_dir() else source.path.parent
    output = output or numbered_path(folder, f"{file_stem(name)}_report", ".html")
    opened = source.open_series() if source.is_series else source.open()
    if isinstance(opened, Series):
        cube, raw, inputs = opened.first, [pair] if pair else [], opened.files
    else:
        made_from = opened.metadata.sources if opened.metadata else ()
        raw = [pair] if pair else [source.path.parent / Path(one).name for one in made_from]
        cube, inputs = opened, [source.path, *raw]
    check_outputs([output], _SUFFIXES, overwrite=overwrite, inputs=[*inputs, *inquiry.files])
    try:
        frames = _read_raw(raw, cube)
    except InputError:
        if pair:
            raise
        frames = None  # they have moved, or another capture has taken their name
    return write_report(
        opened,
        output,
        pair=frames,
        areas={} if inquiry == Inquiry() else inquiry.areas(cube),
        title=None if style.get("width_mm") else opened.labels.get("scene", name),
        overwrite=overwrite,
        inferred=inferred,
        normalise=normalise,
        **style,
    )


def _read_raw(paths: Sequence[Path], cube: AnyCube) -> Frames:
    if len(paths) == 1 and stored_kind(paths[0]):
        return _frames_of(read_pair(paths[0]), cube)
    frames = [frame for path in paths[:2] for frame in read_frames(path, count=2 // len(paths[:2]))]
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
        "Take note": " ".join(for_readers(spectra.notes)),
    }
