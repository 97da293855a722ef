"""What a fit hands back: the result to store, the figures to print, and the plot to show."""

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


@dataclass(frozen=True, eq=False)
class Trace:
    label: str
    x: ArrayLike
    y: ArrayLike
    style: Literal["line", "points"] = "line"


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    x_label: str
    y_label: str
    traces: tuple[Trace, ...] = ()
    image: Floats | None = None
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
    figure = Figure(figsize=(4.8 * len(panels), 4.2), layout="constrained")
    figure.suptitle(title)
    for panel, axes in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
        axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
        if panel.image is not None:
            low, high = np.percentile(panel.image, [0.5, 99.5])
            figure.colorbar(axes.imshow(panel.image, vmin=low, vmax=high))
        _draw_traces(panel, axes)
    figure.savefig(stream := BytesIO(), format="png", dpi=100)
    return stream.getvalue()


def _draw_traces(panel: Panel, axes: Axes) -> None:
    for index, (start, end) in enumerate(panel.marked):
        axes.axvspan(start, end, color="0.88", label=None if index else panel.marked_label)
    for trace in panel.traces:
        style = "-" if trace.style == "line" else "o"
        colour = None if panel.image is None else "red"
        axes.plot(trace.x, trace.y, style, color=colour, markersize=3.5, label=trace.label)
    if len(panel.traces) + len(panel.marked) > 1:
        axes.legend(fontsize="small")
