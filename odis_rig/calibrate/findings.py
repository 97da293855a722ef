"""The output of a calibration's fit: the result to store, the values to print, and the plot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from odis_rig.core.calibration import CalibrationPlanes
from odis_rig.core.calibration_record import Estimate, Result
from odis_rig.core.values import Floats

_PANELS_IN_A_ROW = 4
_CELL_IN, _HEADING_IN = (5.3, 4.2), 0.35
_AXES_IN = (0.95, 0.6, 4.0, 3.2)
"""The axes' left, bottom, width and height in a cell. Matplotlib's own layout is too slow."""


@dataclass(frozen=True, eq=False)
class Trace:
    label: str
    x: ArrayLike
    y: ArrayLike
    style: Literal["line", "points"] = "line"
    colours: Floats | None = None
    """A non-negative value for each point, shown as its colour."""


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    x_label: str
    y_label: str
    traces: tuple[Trace, ...] = ()
    image: Floats | None = None
    frame_shape: tuple[int, int] | None = None
    """Set if the axes are a frame's columns and rows. An image of any size then fills them."""
    marked: tuple[tuple[float, float], ...] = ()
    """Spans of x to shade, which `marked_label` explains."""
    marked_label: str = ""


@dataclass(frozen=True, eq=False)
class Findings:
    result: Result
    figures: tuple[Estimate, ...]
    panels: tuple[Panel, ...]
    notes: tuple[str, ...] = ()
    planes: CalibrationPlanes | None = None


def plot_png(title: str, panels: Sequence[Panel]) -> bytes:
    columns = min(len(panels), _PANELS_IN_A_ROW)
    rows = math.ceil(len(panels) / columns)
    width_in, height_in = _CELL_IN[0] * columns, _CELL_IN[1] * rows + _HEADING_IN
    figure = Figure(figsize=(width_in, height_in))
    figure.suptitle(title, y=1 - 0.1 / height_in)
    for index, panel in enumerate(panels):
        row, column = divmod(index, columns)
        box_in = np.add(_AXES_IN, (column * _CELL_IN[0], (rows - 1 - row) * _CELL_IN[1], 0, 0))
        axes = figure.add_axes(tuple(box_in / ([width_in, height_in] * 2)))
        axes.set_title(panel.title, size=11, y=1)
        axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
        if panel.image is not None:
            low, high = np.percentile(panel.image, [0.5, 99.5])
            height, width = panel.frame_shape or panel.image.shape
            extent = -0.5, width - 0.5, height - 0.5, -0.5
            aspect: Literal["auto", "equal"] = "auto" if panel.frame_shape else "equal"
            figure.colorbar(
                axes.imshow(panel.image, vmin=low, vmax=high, extent=extent, aspect=aspect)
            )
        elif panel.frame_shape:
            axes.set(xlim=(0, panel.frame_shape[1]), ylim=(panel.frame_shape[0], 0))
        _draw_traces(panel, axes)
    figure.savefig(stream := BytesIO(), format="png", dpi=100)
    return stream.getvalue()


def _draw_traces(panel: Panel, axes: Axes) -> None:
    for index, (start, end) in enumerate(panel.marked):
        axes.axvspan(start, end, color="0.88", label=None if index else panel.marked_label)
    for trace in panel.traces:
        if trace.colours is not None:
            axes.figure.colorbar(axes.scatter(trace.x, trace.y, c=trace.colours, vmin=0))
            continue
        style = "-" if trace.style == "line" else "o"
        colour = None if panel.image is None else "red"
        axes.plot(trace.x, trace.y, style, color=colour, markersize=3.5, label=trace.label)
    if len(panel.traces) + len(panel.marked) > 1:
        axes.legend(fontsize="small")
