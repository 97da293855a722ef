"""The panels that every figure is made of. Users' text is never read as mathematics."""

import warnings
from dataclasses import replace
from typing import BinaryIO

import numpy as np
from matplotlib import patheffects, rc_context
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from odis_rig.analysis.pictures import Picture, colour_picture, shrunk
from odis_rig.analysis.spectra import Spectra
from odis_rig.analysis.tables import printable
from odis_rig.colour import band_colours, shows_colour, tinted
from odis_rig.core.areas import Point, Rectangle, pixels_of
from odis_rig.core.values import Pixels
from odis_rig.files.cubes import AnyCube

INK, FAINT_INK, SIMULATED_INK = "#1c2128", "#57606a", "#b3261e"
_LONGEST_PX = 1024
_LEGEND_ROWS = 8
_ARROWS = {"left": "←", "right": "→", "top": "↑", "bottom": "↓"}
_PALETTE = (
    "#c62828",
    "#ef7b10",
    "#c9a800",
    "#5a9e1b",
    "#009490",
    "#1f62c4",
    "#7b3fa8",
    "#d45fa5",
    "#606468",
)


def show_picture(axes: Axes, picture: Picture, title: str, shape: tuple[int, ...]) -> None:
    """`shape` is its size before shrinking, so that the axes count the cube's own pixels."""
    axes.imshow(picture, extent=(0, shape[1], shape[0], 0))
    axes.set_axis_off()
    set_title(axes, title)


def set_title(axes: Axes, title: str) -> None:
    axes.set_title(title, loc="left", fontsize=10, color=INK, pad=4, parse_math=False)


def draw_frames(panels: list[Axes], frames: tuple[Pixels, Pixels], black_dn: float) -> None:
    """Both at one exposure."""
    small = [shrunk(frame[None], _LONGEST_PX)[0] - np.float32(black_dn) for frame in frames]
    joined = tinted(np.concatenate([plane.ravel() for plane in small])[None, None])[0][0]
    parts = np.split(joined, [small[0].size])
    titles = "PAN frame", "Dispersed frame"
    for axes, title, frame, plane, part in zip(panels, titles, frames, small, parts, strict=True):
        show_picture(axes, part.reshape(*plane.shape, 3), title, frame.shape)


def draw_scene(axes: Axes, spectra: Spectra) -> None:
    """The colour picture, with each area outlined and numbered."""
    cube = spectra.cube
    rows, columns = cube.bands.shape[1:]
    title = "The cube in sRGB" if shows_colour(cube.wavelengths_nm) else "The mean of the bands"
    show_picture(axes, colour_picture(cube, _LONGEST_PX), title, (rows, columns))
    halo = [patheffects.withStroke(linewidth=2.6, foreground="black")]
    colours = area_colours(spectra)
    for number, one in enumerate(spectra.areas, start=1):
        area = one.area
        if not isinstance(area, Point | Rectangle):
            padded = np.pad(pixels_of(area, (rows, columns)), 1).astype(np.float32)
            down, across = (np.arange(side) - 0.5 for side in padded.shape)
            axes.contour(across, down, padded, [0.5], colors="white", linewidths=1.1)
            y, x = np.unravel_index(padded[1:, 1:].argmax(), padded[1:, 1:].shape)
            corner = float(x), float(y)
        elif isinstance(area, Rectangle):
            xs = area.x + area.width * np.array([0, 1, 1, 0, 0])
            ys = area.y + area.height * np.array([0, 0, 1, 1, 0])
            axes.plot(xs, ys, color="white", linewidth=1.1, path_effects=halo)
            corner = area.x + area.width, area.y
        else:
            corner = area.x + 0.5, area.y + 0.5
            axes.plot(*corner, "+", color="white", markersize=9, path_effects=halo)
        inwards = -1 if corner[0] > 0.9 * columns else 1, -1 if corner[1] < 0.1 * rows else 1
        axes.annotate(
            str(number),
            corner,
            xytext=(8 * inwards[0], 8 * inwards[1]),
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize=8,
            fontweight="bold",
            color="white",
            bbox={
                "boxstyle": "circle,pad=0.25",
                "fc": colours[number - 1],
                "ec": "white",
                "lw": 0.8,
            },
            annotation_clip=False,
        )
    axes.set(xlim=(0, columns), ylim=(rows, 0))
    draw_dispersion(axes, cube)
    if cube.measured_share not in (None, 1):
        _tag(axes, "hatched: not measured", corner=1)


def draw_dispersion(axes: Axes, cube: AnyCube) -> None:
    """An arrow in the picture's corner, from blue to red. A sweep's points both ways."""
    sides = set(cube.labels.get("dispersion_towards", "").split()) & set(_ARROWS)
    if sides:
        arrow = _ARROWS[min(sides)] if len(sides) == 1 else "↔" if "left" in sides else "↕"
        words = f"{arrow} dispersion" + ", blue to red" * (len(sides) == 1)
        _tag(axes, words, corner=0)


def _tag(axes: Axes, words: str, corner: int) -> None:
    """In the bottom left corner (0) or the top right one (1)."""
    axes.annotate(
        words,
        (corner, corner),
        xycoords="axes fraction",
        xytext=(3 - 6 * corner,) * 2,
        textcoords="offset points",
        ha=("left", "right")[corner],
        va=("bottom", "top")[corner],
        size=7,
        color="white",
        bbox={"boxstyle": "square,pad=0.25", "fc": "black", "alpha": 0.65, "lw": 0},
    ).set_in_layout(False)


def draw_spectra(axes: Axes, spectra: Spectra) -> None:
    """Means as lines, their expected errors as a shade, references dashed."""
    wavelengths_nm = spectra.wavelengths_nm
    colours, keys = area_colours(spectra), []
    for number, one in enumerate(spectra.areas, start=1):
        colour, against = colours[number - 1], one.comparison
        label = shortened(f"{number}  {one.area.label}".strip())
        label += "  (not measured)" * one.withheld + "  (inferred)" * one.inferred
        label += f"  (SAM {against.sam_deg:.1f}°)" if against else ""
        marker = "x" if one.withheld else "o" if len(wavelengths_nm) <= 64 else ""
        style = "none" if one.withheld else ":" if one.inferred else "-"
        keys += axes.plot(
            wavelengths_nm,
            one.mean,
            color=colour,
            label=label,
            ls=style,
            marker=marker,
            ms=3,
            lw=1.7,
        )
        if (error := one.expected_error) is not None:
            low, high = one.mean - error, one.mean + error
            axes.fill_between(wavelengths_nm, low, high, color=colour, alpha=0.14, linewidth=0)
        if against:
            axes.plot(wavelengths_nm, against.values, color=colour, linewidth=1.2, dashes=(3, 2))
    keys = keys[: 2 * _LEGEND_ROWS] + _style_keys(spectra)
    legend = axes.legend(
        handles=keys, loc="upper left", ncols=2, fontsize=8, frameon=False, labelcolor=INK
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    _frame_spectra(axes, spectra, legend_rows=-(-len(keys) // 2))


def add_heading(figure: Figure, title: str, *, simulated: bool) -> None:
    """Takes the top 0.45 inch of the figure."""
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
    with warnings.catch_warnings(), rc_context({"pdf.fonttype": 42}):  # journals refuse type 3
        # The font has no Chinese, for one. Such a label shows as boxes, and whole in the tables.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(stream, format=file_format, dpi=dpi, facecolor="white")


def area_colours(spectra: Spectra) -> list[str]:
    """Each area gets a colour of its own, as near to how it looks as the others allow."""
    means = np.transpose([one.mean for one in spectra.areas])[:, None]
    looks = colour_picture(replace(spectra.cube, bands=means, measured=None))[0] + 1.0
    names = _PALETTE * -(-len(looks) // len(_PALETTE))
    shades = [rgb / rgb.max(axis=1, keepdims=True) for rgb in (looks, to_rgba_array(names)[:, :3])]
    return [names[index] for index in linear_sum_assignment(cdist(*shades))[1]]


def shortened(name: str, longest: int = 28) -> str:
    return printable(name if len(name) <= longest else name[: longest - 1] + "…")


def _style_keys(spectra: Spectra) -> list[Line2D]:
    keys = []
    if comparisons := [one.comparison for one in spectra.areas if one.comparison]:
        names = {one.reference for one in comparisons}
        label = shortened(names.pop()) if len(names) == 1 else "references"
        label += ", scaled" if any(one.scaled for one in comparisons) else ""
        keys.append(Line2D([], [], color=FAINT_INK, lw=1.2, dashes=(3, 2), label=label))
    if any(one.expected_error is not None for one in spectra.areas):
        keys.append(Line2D([], [], color=FAINT_INK, lw=7, alpha=0.2, label="± expected error"))
    return keys


def _frame_spectra(axes: Axes, spectra: Spectra, legend_rows: int) -> None:
    cube = spectra.cube
    low_nm, high_nm = (cube.wavelengths_nm + side * cube.widths_nm / 2 for side in (-1, 1))
    for band in np.flatnonzero(cube.weak | cube.bad):
        axes.axvspan(low_nm[band], high_nm[band], color="0.9", linewidth=0, zorder=0)
    bottom = float(np.nanmin([0, *(value for one in spectra.areas for value in one.mean)]))
    top = axes.dataLim.ymax if 1e-30 < axes.dataLim.ymax < np.inf else 1
    axes.set_ylim(bottom, top + (top - bottom) * (0.04 + 0.075 * legend_rows))
    axes.set_xlim(low_nm[0] - 1, high_nm[-1] + 1)
    if low_nm[0] >= 380 and high_nm[-1] <= 720 and len(low_nm) > 1:
        strip = axes.inset_axes((0, -0.018, 1, 0.018))
        colours = band_colours(np.linspace(*axes.get_xlim(), 200).clip(400, 700))
        strip.imshow(colours[None], aspect="auto")
        strip.set_axis_off()
    nominal = ", nominal" if cube.labels.get("wavelength_scale") == "nominal" else ""
    unit = printable(spectra.unit)
    axes.set_xlabel(f"Wavelength (nm{nominal})", size=9, color=INK)
    axes.set_ylabel(unit[0].upper() + unit[1:], size=9, color=INK, parse_math=False)
    axes.tick_params(labelsize=8, colors=FAINT_INK)
    axes.tick_params(axis="x", length=8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(FAINT_INK)
