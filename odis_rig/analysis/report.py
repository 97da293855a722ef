"""The report on a capture or a series."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from odis_rig.analysis.drawing.cube_panels import Frames
from odis_rig.analysis.drawing.layout import plot_spectra
from odis_rig.analysis.drawing.overview import overview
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
from odis_rig.analysis.suggested_areas import suggest_areas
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
    """The result of `write_report`.

    Attributes
    ----------
    path : Path
        The file that was written.
    spectra : Spectra or SeriesSpectra
        The spectra that the report shows.
    with_frames : bool
        Whether the raw frames were available for the report.
    """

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
    """Write a report on a cube or a series, as one HTML file or one figure.

    The report on a cube shows the raw frames, the colour picture, the spectra of the areas and up
    to 21 bands. It also gives the verdict, the calibration and the model.

    Parameters
    ----------
    cube : Cube, LabelledCube or Series
        What to report on.
    path : Path or str
        The output. ``.html`` or ``.htm`` gives a page that needs no other file. ``.png``, ``.pdf``
        or ``.svg`` gives a figure.
    pair : Pair or tuple of numpy.ndarray, optional
        The capture that the cube was made from, or its PAN frame and a dispersed frame. A sweep
        shows its first dispersed frame. By default, no raw frames are shown.
    areas : sequence of areas, or mapping, optional
        The areas, as in `measure_spectra`. By default, up to four areas of different colours are
        chosen, from the measured pixels if possible.
    title : str, optional
        The heading. The default is the name of the scene.
    overwrite : bool, default False
        Whether to replace an existing file.
    inferred : bool, default False
        Whether to include the pixels whose spectra were not measured, as in `measure_spectra`.
    normalise : str or float, optional
        What to divide each spectrum by, as in `measure_spectra`. By default, nothing.
    **style
        The options ``width_mm``, ``panels`` and ``track`` of `plot_spectra`. If you give any, the
        figure is that of `plot_spectra`.

    Returns
    -------
    WrittenReport
        The path, and the spectra that the report shows.

    Raises
    ------
    OdisError
        If the suffix is unknown, the file exists and `overwrite` is false, `pair` is not the cube's
        own capture or is given for a series, or `measure_spectra` or `plot_spectra` refuses an
        argument.

    Notes
    -----
    The bands share one brightness scale, and so do the two frames. Both are shown with a gamma of
    2.2.

    Examples
    --------
    >>> odis.write_report(cube, "report.html", pair=pair).path.name
    'report.html'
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
                raise InputError(
                    "The panel frames needs the raw frames, and they were not found. Give the "
                    "capture with `pair=`."
                )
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
    """Report on a series, a cube or a capture.

    A cube's capture, or a capture's cube, is looked for in the same folder.
    """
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
        frames = None  # The capture has moved, or another one now has its name.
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
    return InputError(
        "The cube was not made from these frames. `odis info CUBE` names the capture that it "
        "came from."
    )


def _caption(spectra: Spectra) -> dict[str, str]:
    """Return a figure's caption, which replaces the tables of the HTML page."""
    areas = (f"{number}: {one.area.name}" for number, one in enumerate(spectra.areas, start=1))
    scores = (
        f"{area} against {name}: SAM {sam}, RMSE {rmse}, correlation {correlation}."
        for area, name, sam, rmse, correlation, _ in comparison_rows(spectra)[1:]
    )
    return {
        "Areas": "; ".join(areas),
        "References": " ".join(scores),
        "Caution": " ".join(for_readers(spectra.notes)),
    }
