"""The panels of a series: its first cube, a tracked quantity, and spectra over time."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_hex

from odis_rig.analysis.drawing.cube_panels import draw_scene
from odis_rig.analysis.drawing.spectrum_panels import (
    area_colours,
    area_label,
    error_key,
    finish_spectrum_axes,
    shade_error,
)
from odis_rig.analysis.drawing.style import add_legend, add_scale, set_title, style_plot
from odis_rig.analysis.series import Series
from odis_rig.analysis.series_spectra import SeriesSpectra
from odis_rig.analysis.tracks import Track
from odis_rig.core.values import Floats

_MOST_LINES, _MOST_MARKERS = 40, 60
_TIME_COLOURS = ListedColormap(colormaps["viridis"](np.linspace(0, 0.9, 256)))
"""Viridis without its yellow end, which is too pale for a line."""


def draw_first_cube(axes: Axes, spectra: SeriesSpectra) -> None:
    draw_scene(axes, spectra.first)
    set_title(axes, f"The first of {len(spectra.series)} cubes")


def draw_track(axes: Axes, spectra: SeriesSpectra, track: Track) -> None:
    """Plot the quantity against time. A line has a gap where its area has no value."""
    times, time_label = _time_axis(spectra.series)
    withheld, inferred = spectra.gathered("withheld"), spectra.gathered("inferred")
    keys, marker = [], "o" if len(times) <= _MOST_MARKERS else "."
    for index, colour in enumerate(area_colours(spectra.first)):
        values, errors = track.values[:, index], track.expected_error[:, index]
        label = area_label(spectra.first, index) + "  (inferred)" * inferred[:, index].any().item()
        if missing := int(withheld[:, index].sum()):
            label += f"  ({missing} not measured)"
        style = ":" if inferred[:, index].any() else "-"
        keys += axes.plot(times, values, ls=style, marker=marker, ms=3, color=colour, label=label)
        axes.fill_between(times, values - errors, values + errors, color=colour, alpha=0.14, lw=0)
    if not (track.values < 0).any():
        axes.set_ylim(bottom=max(axes.get_ylim()[0], 0))
    style_plot(axes, time_label, track.unit)
    set_title(axes, track.quantity)
    add_legend(axes, keys, [error_key()] * np.isfinite(track.expected_error).any().item())


def draw_spectra_over_time(axes: Axes, spectra: SeriesSpectra, index: int) -> None:
    """Plot one area's spectra, coloured by time. The first and the last show their errors."""
    first, (times, time_label) = spectra.first, _time_axis(spectra.series)
    colours = ScalarMappable(Normalize(times[0], max(times[-1], times[0] + 1e-3)), _TIME_COLOURS)
    history = [(time, areas[index]) for time, areas in zip(times, spectra.by_cube, strict=True)]
    history = [(time, one) for time, one in history if not one.withheld]
    shown = np.linspace(0, len(history) - 1, min(len(history), _MOST_LINES)).round().astype(int)
    for at in shown:
        time, one = history[at]
        colour, style = (
            to_hex(tuple(colours.to_rgba(np.array([time]))[0])),
            ":" if one.inferred else "-",
        )
        axes.plot(first.wavelengths_nm, one.mean, color=colour, lw=1.1, ls=style)
        if at in shown[[0, -1]]:
            shade_error(axes, first.wavelengths_nm, one, colour)
    finish_spectrum_axes(axes, first)
    add_scale(axes, colours, time_label)
    some = f", {len(shown)} of {len(times)} cubes" if len(shown) < len(times) else ""
    inferred = ", inferred" * any(one.inferred for _, one in history)
    remark = some + inferred if history else ", not measured"
    set_title(axes, f"Area {area_label(first, index)}{remark}")


def _time_axis(series: Series) -> tuple[Floats, str]:
    if (elapsed_s := series.elapsed_s) is None:
        return np.arange(1.0, len(series) + 1), "Cube"
    units = (("h", 3600), ("min", 60))
    unit, seconds = next((one for one in units if elapsed_s[-1] >= 5 * one[1]), ("s", 1))
    return elapsed_s / seconds, f"Time ({unit})"
