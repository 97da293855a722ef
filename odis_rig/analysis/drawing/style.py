"""The colours, text, legends, page geometry and rendering that all figures share."""

import textwrap
import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from matplotlib import patheffects, rc_context
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from odis_rig.analysis.tables import printable
from odis_rig.files.atomic import atomic_output

INK, FAINT_INK, SIMULATED_INK = "#1c2128", "#57606a", "#b3261e"
MOST_NUMBERED_AREAS = 64
"""More numbers would hide the picture."""
SHEET_HEADING_IN, SHEET_LINE_IN = 0.5, 0.16
"""The heights of the heading and of one line of text on a `Sheet`."""
_LEGEND_ROW_IN = 0.17
_PAGE_IN = 8.5


def set_title(axes: Axes, title: str) -> None:
    axes.set_title(title, loc="left", fontsize=10, color=INK, pad=4, parse_math=False)


def halo(width_pt: float) -> list[patheffects.AbstractPathEffect]:
    """Return a black outline, which keeps white lines and text visible on any picture."""
    return [patheffects.withStroke(linewidth=width_pt, foreground="black")]


def add_scale(axes: Axes, scale: ScalarMappable, label: str) -> None:
    bar = axes.figure.colorbar(scale, cax=axes.inset_axes((1.03, 0, 0.035, 1)))
    bar.set_label(_axis_label(label), size=8, color=INK, parse_math=False)
    bar.ax.tick_params(labelsize=7, colors=FAINT_INK)
    bar.ax.spines[:].set_visible(False)


def add_legend(axes: Axes, area_keys: list[Line2D], style_keys: list[Line2D]) -> None:
    """Add a legend in as many columns as fit, and make room for it above the curves."""
    width_in, height_in = np.divide(axes.bbox.size, axes.figure.dpi)
    longest = max(len(str(key.get_label())) for key in area_keys + style_keys)
    columns = max(int(width_in / (0.55 + 0.062 * longest)), 1)
    most_rows = max(int(0.45 * height_in / _LEGEND_ROW_IN), 3)
    if len(area_keys) > (room := max(columns * most_rows - len(style_keys), 3)):
        more = Line2D([], [], lw=0, label=f"and {len(area_keys) - room + 1} more areas")
        area_keys = [*area_keys[: room - 1], more]
    keys = area_keys + style_keys
    legend = axes.legend(
        handles=keys, loc="upper left", ncols=columns, fontsize=8, frameon=False, labelcolor=INK
    )
    legend.set_in_layout(False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    share = min((0.08 + _LEGEND_ROW_IN * -(-len(keys) // columns)) / height_in, 0.7)
    bottom, top = axes.get_ylim()
    axes.set_ylim(bottom, bottom + (top - bottom) / (1 - share))


def add_heading(figure: Figure, title: str, *, simulated: bool) -> None:
    """Write the title, and a badge for simulated data, in the top 0.45 inch of the figure."""
    width_in, height_in = figure.get_size_inches()
    y, margin = 1 - 0.25 / height_in, 0.12 / width_in
    title = shortened(title, 64)
    figure.text(margin, y, title, va="center", size=13, weight="bold", color=INK, parse_math=False)
    if simulated:
        badge = {"boxstyle": "round,pad=0.35", "fc": SIMULATED_INK, "lw": 0}
        words = "SIMULATED, not a measurement"
        figure.text(
            1 - 1.5 * margin,
            y,
            words,
            ha="right",
            va="center",
            size=9,
            color="white",
            weight="bold",
            bbox=badge,
        )


def render(figure: Figure, stream: BinaryIO, file_format: str, dpi: int = 200) -> None:
    with warnings.catch_warnings(), rc_context({"pdf.fonttype": 42}):  # journals refuse Type 3
        # The font lacks some scripts, such as Chinese. Such a label is drawn as boxes.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(stream, format=file_format, dpi=dpi, facecolor="white")


def shortened(name: str, longest: int = 28) -> str:
    """Return `name` as one printable line of at most `longest` characters."""
    return printable(name if len(name) <= longest else name[: longest - 1] + "…")


def style_plot(axes: Axes, x_label: str, y_label: str) -> None:
    axes.set_xlabel(x_label, size=9, color=INK)
    axes.set_ylabel(_axis_label(y_label), size=9, color=INK, parse_math=False)
    axes.tick_params(labelsize=8, colors=FAINT_INK)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(FAINT_INK)


def _axis_label(label: str) -> str:
    """Capitalise the label, and wrap it to at most three lines."""
    return textwrap.fill(printable(label[:1].upper() + label[1:]), 36, max_lines=3)


class Sheet:
    """A figure whose panels and text are placed in inches from its top left corner."""

    def __init__(self, width_in: float, height_in: float) -> None:
        self.figure = Figure(figsize=(width_in, height_in))
        self._size_in = np.array([width_in, height_in] * 2)

    def panel(self, left: float, top: float, width: float, height: float) -> Axes:
        box = np.array([left, self._size_in[1] - top - height, width, height]) / self._size_in
        return self.figure.add_axes((box[0], box[1], box[2], box[3]), anchor="NW")

    def write(self, left: float, top: float, text: str, size: float = 8) -> None:
        x, y = left / self._size_in[0], 1 - top / self._size_in[1]
        self.figure.text(x, y, text, va="top", size=size, color=FAINT_INK, parse_math=False)


def write_figure(figure: Figure, path: Path, *, overwrite: bool, dpi: int | None = None) -> None:
    """Write the format that the suffix names.

    The default is 400 dpi for a figure that fits a printed page, and 200 dpi for a wider one.
    """
    dpi = dpi or (400 if figure.get_figwidth() <= _PAGE_IN else 200)
    with atomic_output(path, overwrite=overwrite) as stream:
        render(figure, stream, path.suffix[1:].lower(), dpi)
