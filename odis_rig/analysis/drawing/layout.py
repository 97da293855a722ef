"""The figure of spectra: it chooses the panels and arranges them at a given width."""

import string
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from odis_rig.analysis.drawing.cube_panels import (
    Frames,
    bands_aspect,
    draw_bands,
    draw_error,
    draw_frame,
    draw_scene,
    picture_aspect,
)
from odis_rig.analysis.drawing.series_panels import (
    draw_first_cube,
    draw_spectra_over_time,
    draw_track,
)
from odis_rig.analysis.drawing.spectrum_panels import draw_spectra
from odis_rig.analysis.drawing.style import SIMULATED_INK, add_heading, set_title
from odis_rig.analysis.notes import cube_cautions, listed
from odis_rig.analysis.quantities.request import Quantity
from odis_rig.analysis.series_spectra import SeriesSpectra
from odis_rig.analysis.spectra import Spectra
from odis_rig.analysis.tables import printable
from odis_rig.analysis.tracks import track_series
from odis_rig.core.errors import InputError

_MM_PER_IN = 25.4
_USUAL_WIDTH_MM, _WIDTHS_MM, _NARROWEST_COLUMN_MM = 254, (60, 600), 75
_HEADING_IN, _TITLE_IN, _LINE_IN, _LETTER_IN = 0.45, 0.4, 0.125, 0.056
_LAST_TICK_IN = 0.1
"""The label of the last tick extends this far beyond the plot."""
_PLOT_ASPECT = 0.72
_PRINTED_PT = 8
_MOST_AREA_PANELS = 6


@dataclass(frozen=True)
class _Panel:
    draw: Callable[[Axes], None]
    aspect: float = _PLOT_ASPECT
    """The height divided by the width."""
    fills_row: bool = False


def plot_spectra(
    spectra: Spectra | SeriesSpectra,
    title: str | None = None,
    *,
    width_mm: float | None = None,
    panels: str | Sequence[str] | None = None,
    track: Quantity | str | None = None,
    frames: Frames | None = None,
) -> Figure:
    """Draw the colour picture with its areas, and the spectra of those areas.

    For a series, the figure also plots one quantity against time.

    Parameters
    ----------
    spectra : Spectra or SeriesSpectra
        The result of `measure_spectra` or `measure_series`.
    title : str, optional
        The heading. The default is the name of the scene, or none if `width_mm` is given.
    width_mm : float, optional
        The exact width of a figure for print, from 60 to 600 mm. Its panels are lettered, and its
        text is 7 to 8 points. By default, the figure is 254 mm wide, for a screen.
    panels : str or sequence of str, optional
        The panels in order, as a list or separated by commas. A cube has "picture", "spectra",
        "bands", "error" (if it has an expected error) and "frames" (if `frames` is given). A series
        has "picture", "time" and "spectra". The default is the picture and the spectra, and the
        time for a series.
    track : Quantity or str, optional
        For a series, the quantity to plot against time, as in `track_series`. The default is the
        mean of all bands.
    frames : tuple of numpy.ndarray, optional
        The PAN frame and a dispersed frame, for the panel "frames".

    Returns
    -------
    matplotlib.figure.Figure
        The figure. It does not belong to pyplot, so use its ``savefig`` method or `save_spectra`.

    Raises
    ------
    OdisError
        If the width is out of range, a panel is not available, or `track` is given for a single
        cube or is refused by `track_series`.

    Notes
    -----
    The shading around a line is one expected error. Inferred spectra are dotted, references are
    dashed, and weak or bad bands are grey. The cube's warnings are in a footnote, and a simulated
    cube has a badge.

    A series shows up to 40 spectra for each of the first six areas that have values. The font has
    no Chinese, Japanese or Korean characters.

    Examples
    --------
    >>> area = odis.Rectangle(88, 86, 6, 6, label="sample")
    >>> spectra = odis.measure_spectra(cube, [area])
    >>> figure = odis.plot_spectra(spectra, width_mm=85, panels=["spectra"])
    >>> figure.savefig("spectra.pdf")
    """
    if width_mm is not None and not _WIDTHS_MM[0] <= width_mm <= _WIDTHS_MM[1]:
        least_mm, most_mm = _WIDTHS_MM
        raise InputError(
            f"A figure cannot be {width_mm:g} mm wide. Give `width_mm=` from {least_mm} to "
            f"{most_mm} mm."
        )
    if isinstance(spectra, SeriesSpectra):
        offered, simulated = _series_panels(spectra, track), spectra.series.simulated
        cautions, labels = _series_cautions(spectra), spectra.series.labels
    elif track:
        raise InputError("`track=` follows a quantity through time. Give a series of cubes.")
    else:
        offered, simulated = _cube_panels(spectra, frames), spectra.cube.simulated
        cautions, labels = cube_cautions(spectra.cube), dict(spectra.cube.labels)
    chosen = _chosen(offered, panels)
    title = title or ("" if width_mm else labels.get("scene", ""))
    width_in = (width_mm or _USUAL_WIDTH_MM) / _MM_PER_IN
    footnote = printable(f"Caution: {'; '.join(cautions)}.") if cautions else ""
    figure = _laid_out(chosen, width_in, bool(title or simulated), footnote, bool(width_mm))
    add_heading(figure, title, simulated=simulated)
    for text in figure.findobj(Text) if width_mm else ():
        text.set_fontsize(min(float(text.get_fontsize()), _PRINTED_PT))
    return figure


def _cube_panels(spectra: Spectra, frames: Frames | None) -> dict[str, list[_Panel]]:
    cube = spectra.cube
    aspect = picture_aspect(cube)
    offered = {
        "picture": [_Panel(partial(draw_scene, spectra=spectra), aspect)],
        "spectra": [_Panel(partial(draw_spectra, spectra=spectra))],
        "bands": [_Panel(partial(draw_bands, cube=cube), bands_aspect(cube), True)],
    }
    if cube.expected_error is not None:
        offered["error"] = [_Panel(partial(draw_error, cube=cube), aspect)]
    if frames:
        draw = partial(draw_frame, frames=frames, cube=cube)
        offered["frames"] = [_Panel(partial(draw, index=index), aspect) for index in (0, 1)]
    return offered


def _series_panels(spectra: SeriesSpectra, track: Quantity | str | None) -> dict[str, list[_Panel]]:
    first = spectra.first
    numbers = np.flatnonzero(spectra.gathered("pixels").any(axis=0)).tolist()[:_MOST_AREA_PANELS]
    followed = track_series(spectra, track)
    return {
        "picture": [_Panel(partial(draw_first_cube, spectra=spectra), picture_aspect(first.cube))],
        "time": [_Panel(partial(draw_track, spectra=spectra, track=followed))],
        "spectra": [
            _Panel(partial(draw_spectra_over_time, spectra=spectra, index=index))
            for index in numbers or [0]
        ],
    }


def _series_cautions(spectra: SeriesSpectra) -> list[str]:
    warnings = [member.warnings for member in spectra.series.members]
    counted = (
        f"{one} in {warnings.count(one)} of {len(warnings)} cubes" for one in warnings if one
    )
    return [listed(found)] if (found := list(dict.fromkeys(counted))) else []


def _chosen(
    offered: Mapping[str, list[_Panel]], panels: str | Sequence[str] | None
) -> list[_Panel]:
    if panels is None:
        panels = [name for name in ("picture", "time", "spectra") if name in offered]
    typed = panels if isinstance(panels, str) else " ".join(panels)
    names = list(dict.fromkeys(typed.lower().replace(",", " ").split())) or [""]
    if unknown := [name for name in names if name not in offered]:
        raise InputError(
            f"This figure has no panel {unknown[0]!r}. Choose `panels=` from: {', '.join(offered)}."
        )
    return [panel for name in names for panel in offered[name]]


def _laid_out(
    panels: list[_Panel], width_in: float, has_heading: bool, footnote: str, lettered: bool
) -> Figure:
    count = sum(not panel.fills_row for panel in panels)
    most = int(np.clip(width_in * _MM_PER_IN // _NARROWEST_COLUMN_MM, 1, 3))
    columns = -(-count // -(-count // most)) if count else 1
    rows: list[list[_Panel]] = []
    for panel in panels:
        if not rows or panel.fills_row or rows[-1][0].fills_row or len(rows[-1]) == columns:
            rows.append([])
        rows[-1].append(panel)
    heights_in = [
        max(one.aspect for one in row) * width_in / (1 if row[0].fills_row else columns) + _TITLE_IN
        for row in rows
    ]
    lines = textwrap.wrap(footnote, int(width_in / _LETTER_IN), max_lines=6)
    top_in, bottom_in = _HEADING_IN * has_heading, _LINE_IN * len(lines)
    height_in = top_in + sum(heights_in) + bottom_in
    figure = Figure(figsize=(width_in, height_in))
    room = (0, bottom_in / height_in, 1 - _LAST_TICK_IN / width_in, sum(heights_in) / height_in)
    figure.set_layout_engine("constrained", rect=room)
    grid = figure.add_gridspec(len(rows), columns, height_ratios=heights_in)
    letters = iter(string.ascii_lowercase)
    for at, row in enumerate(rows):
        for column, panel in enumerate(row):
            cell = grid[at, :] if panel.fills_row else grid[at, column]
            # In a grid of its own, so that a plot's margins do not shrink the picture above it.
            axes = figure.add_subplot(cell.subgridspec(1, 1)[0], anchor="NW")
            panel.draw(axes)
            if lettered and len(panels) > 1:
                set_title(axes, f"({next(letters)})  {axes.get_title('left')}")
    place = 0.06 / width_in, 0.03 / height_in
    figure.text(*place, "\n".join(lines), size=7, color=SIMULATED_INK, parse_math=False)
    return figure
