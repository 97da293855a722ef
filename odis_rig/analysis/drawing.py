"""The panels that every figure is made of. Users' text is never read as mathematics."""

import textwrap
import warnings
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from matplotlib import patheffects, rc_context
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from odis_rig.analysis.pictures import Picture, band_pictures, colour_picture, shrunk, shrunk_map
from odis_rig.analysis.regions import AreaSpectrum, box_of
from odis_rig.analysis.spectra import Spectra
from odis_rig.analysis.tables import printable
from odis_rig.colour import band_colours, hatched, picture_kind, tinted
from odis_rig.core.areas import Point, Rectangle
from odis_rig.core.values import Floats, Pixels
from odis_rig.files.cubes import AnyCube, nominal_wavelengths_nm

INK, FAINT_INK, SIMULATED_INK = "#1c2128", "#57606a", "#b3261e"
_LONGEST_PX = 1024
_MOST_NUMBERED = 64
"""More numbers would hide the picture."""
_HALO = [patheffects.withStroke(linewidth=2.6, foreground="black")]
_LEGEND_ROW_IN = 0.17
MOST_BANDS_SHOWN = 21
BAND_COLUMNS = 7
Frames = tuple[Pixels, Pixels]
"""PAN, and a dispersed frame."""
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
    "#8c564b",
)


def show_picture(axes: Axes, picture: Picture, title: str, shape: tuple[int, ...]) -> None:
    """`shape` is its size before shrinking, so that the axes count the cube's own pixels."""
    axes.imshow(picture, extent=(0, shape[1], shape[0], 0))
    axes.set_axis_off()
    set_title(axes, title)


def set_title(axes: Axes, title: str) -> None:
    axes.set_title(title, loc="left", fontsize=10, color=INK, pad=4, parse_math=False)


def shape_of(cube: AnyCube) -> float:
    """The height of its picture's panel over the width."""
    return float(np.clip(cube.bands.shape[1] / cube.bands.shape[2], 0.2, 1.3))


def draw_frame(axes: Axes, frames: Frames, index: int, cube: AnyCube) -> None:
    calibration = cube.metadata and cube.metadata.calibration
    show_frame(axes, frames, index, calibration.black_level_dn if calibration else 0)


def show_frame(axes: Axes, frames: Frames, index: int, black_dn: float) -> None:
    """One of the two, at the exposure that both share."""
    small = [shrunk(frame[None], _LONGEST_PX)[0] - np.float32(black_dn) for frame in frames]
    joined = tinted(np.concatenate([plane.ravel() for plane in small])[None, None])[0][0]
    picture = np.split(joined, [small[0].size])[index].reshape(*small[index].shape, 3)
    show_picture(axes, picture, ("PAN frame", "Dispersed frame")[index], frames[index].shape)


def draw_error(axes: Axes, cube: AnyCube) -> None:
    assert cube.expected_error is not None
    plane = shrunk(cube.expected_error[None], _LONGEST_PX)[0]
    scale = ScalarMappable(Normalize(0, float(np.quantile(plane, 0.995)) or 1), "magma")
    picture = np.asarray(scale.to_rgba(plane, bytes=True))[..., :3]
    marked = hatched(picture, shrunk_map(cube, _LONGEST_PX))
    show_picture(axes, marked, "Expected error", cube.bands.shape[1:])
    add_scale(axes, scale, cube.full_unit)
    add_key(axes, cube)


def add_scale(axes: Axes, scale: ScalarMappable, label: str) -> None:
    bar = axes.figure.colorbar(scale, cax=axes.inset_axes((1.03, 0, 0.035, 1)))
    bar.set_label(_capital(label), size=8, color=INK, parse_math=False)
    bar.ax.tick_params(labelsize=7, colors=FAINT_INK)
    bar.ax.spines[:].set_visible(False)


def shown_bands(cube: AnyCube) -> tuple[Pixels, list[str], str]:
    """The indices of up to 21 bands, a label for each, and a title for all."""
    count = len(cube.bands)
    chosen = np.linspace(0, count - 1, min(count, MOST_BANDS_SHOWN)).round().astype(int)
    flaws = np.select([cube.weak, cube.bad], [", weak", ", bad"], "")
    labels = [f"{cube.wavelengths_nm[band]:.5g}{flaws[band]}" for band in chosen]
    some = "The" if count == len(chosen) else f"{len(chosen)} of"
    return chosen, labels, f"{some} {count} bands, in nm"


def bands_shape(cube: AnyCube) -> float:
    return (
        -(-min(len(cube.bands), MOST_BANDS_SHOWN) // BAND_COLUMNS) * shape_of(cube) / BAND_COLUMNS
    )


def draw_bands(axes: Axes, cube: AnyCube) -> None:
    chosen, labels, title = shown_bands(cube)
    rows = -(-len(chosen) // BAND_COLUMNS)
    for index, picture in enumerate(band_pictures(cube, chosen, _LONGEST_PX // 3)):
        row, column = divmod(index, BAND_COLUMNS)
        box = column / BAND_COLUMNS, 1 - (row + 1) / rows, 0.98 / BAND_COLUMNS, 0.98 / rows
        show_picture(tile := axes.inset_axes(box), picture, "", cube.bands.shape[1:])
        _at_bottom_left(tile, labels[index], (2, 2), va="bottom", color="white", path_effects=_HALO)
    axes.set_axis_off()
    set_title(axes, title)
    add_key(axes, cube)


def draw_scene(axes: Axes, spectra: Spectra) -> None:
    """The colour picture, with each area outlined and numbered."""
    cube = spectra.cube
    rows, columns = cube.bands.shape[1:]
    title = f"The cube in {picture_kind(nominal_wavelengths_nm(cube))}"
    show_picture(axes, colour_picture(cube, _LONGEST_PX), title, (rows, columns))
    colours = area_colours(spectra)
    for number, one in enumerate(spectra.areas, start=1):
        area = one.area
        if not isinstance(area, Point | Rectangle):
            box, inside = box_of(area, (rows, columns))
            padded = np.pad(inside, 1).astype(np.float32)
            down, across = (np.arange(one.start - 0.5, one.stop + 1) for one in box)
            axes.contour(across, down, padded, [0.5], colors="white", linewidths=1.1)
            corner = float(box[1].start + inside[0].argmax()), float(box[0].start)
        elif isinstance(area, Rectangle):
            xs = area.x + area.width * np.array([0, 1, 1, 0, 0])
            ys = area.y + area.height * np.array([0, 0, 1, 1, 0])
            axes.plot(xs, ys, color="white", linewidth=1.1, path_effects=_HALO)
            corner = area.x + area.width, area.y
        else:
            corner = area.x + 0.5, area.y + 0.5
            axes.plot(*corner, "+", color="white", markersize=9, path_effects=_HALO)
        if len(colours) > _MOST_NUMBERED:
            continue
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
    add_key(axes, cube)


def add_key(axes: Axes, cube: AnyCube, *, is_hatched: bool = True) -> None:
    """Under a picture: the dispersion, from blue to red or both ways, and what hatching means."""
    words = []
    if sides := set(cube.labels.get("dispersion_towards", "").split()) & set(_ARROWS):
        arrow = _ARROWS[min(sides)] if len(sides) == 1 else "↔" if "left" in sides else "↕"
        words.append(f"{arrow} dispersion")
    if is_hatched and cube.holds_guesses:
        words.append("hatched: not measured")
    _at_bottom_left(axes, "     ".join(words), (0, -3), va="top", color=INK)


def _at_bottom_left(axes: Axes, words: str, offset_pt: tuple[int, int], **style: Any) -> None:
    place = {"xycoords": "axes fraction", "textcoords": "offset points"}
    axes.annotate(words, (0, 0), offset_pt, size=7, **{**place, **style})


def draw_spectra(axes: Axes, spectra: Spectra) -> None:
    """Means as lines, their expected errors as a shade, references dashed."""
    wavelengths_nm, keys = spectra.wavelengths_nm, []
    for index, (one, colour) in enumerate(zip(spectra.areas, area_colours(spectra), strict=True)):
        label, against = area_label(spectra, index), one.comparison
        label += "  (not measured)" * one.withheld + "  (inferred)" * one.inferred
        label += f"  (SAM {against.sam_deg:.1f}°)" if against else ""
        marker = "x" if one.withheld else "o" if len(wavelengths_nm) <= 64 else ""
        style = "none" if one.withheld else ":" if one.inferred else "-"
        keys += axes.plot(
            wavelengths_nm, one.mean, color=colour, label=label, ls=style, marker=marker, ms=3
        )
        shade_error(axes, wavelengths_nm, one, colour)
        if against:
            axes.plot(wavelengths_nm, against.values, color=colour, linewidth=1.2, dashes=(3, 2))
    frame_spectra(axes, spectra)
    set_title(axes, "Spectra")
    add_legend(axes, keys, _style_keys(spectra))


def shade_error(axes: Axes, wavelengths_nm: Floats, one: AreaSpectrum, colour: ColorType) -> None:
    if (error := one.shown_errors) is not None:
        low, high = one.mean - error, one.mean + error
        axes.fill_between(wavelengths_nm, low, high, color=colour, alpha=0.14, linewidth=0)


def area_label(spectra: Spectra, index: int) -> str:
    return shortened(f"{index + 1}  {spectra.areas[index].area.label}".strip())


def error_key() -> Line2D:
    return Line2D([], [], color=FAINT_INK, lw=7, alpha=0.2, label="± expected error")


def add_legend(axes: Axes, area_keys: list[Line2D], style_keys: list[Line2D]) -> None:
    """In as many columns as fit, with room made for it above the curves."""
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
    if spectra.colours or not spectra.areas:
        return list(spectra.colours)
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
        keys.append(error_key())
    return keys


def frame_spectra(axes: Axes, spectra: Spectra) -> None:
    """After the curves are drawn."""
    cube, top = spectra.cube, axes.dataLim.ymax
    bottom = float(np.nanmin(np.hstack([0, *(np.ravel(line.get_ydata()) for line in axes.lines)])))
    axes.set_ylim(bottom, top + 0.03 * (top - bottom) if bottom + 1e-30 < top < np.inf else 1)
    low_nm, high_nm = (cube.wavelengths_nm + side * cube.widths_nm / 2 for side in (-1, 1))
    for band in np.flatnonzero(cube.weak | cube.bad):
        axes.axvspan(low_nm[band], high_nm[band], color="0.9", linewidth=0, zorder=0)
    axes.set_xlim(low_nm[0] - 1, high_nm[-1] + 1)
    if low_nm[0] >= 380 and high_nm[-1] <= 720 and len(low_nm) > 1:
        strip = axes.inset_axes((0, -0.018, 1, 0.018))
        colours = band_colours(np.linspace(*axes.get_xlim(), 200).clip(400, 700))
        strip.imshow(colours[None], aspect="auto")
        strip.set_axis_off()
    nominal = ", nominal" if cube.labels.get("wavelength_scale") == "nominal" else ""
    style_plot(axes, f"Wavelength (nm{nominal})", spectra.unit)
    axes.tick_params(axis="x", length=8)


def style_plot(axes: Axes, x_label: str, y_label: str) -> None:
    axes.set_xlabel(x_label, size=9, color=INK)
    axes.set_ylabel(_capital(y_label), size=9, color=INK, parse_math=False)
    axes.tick_params(labelsize=8, colors=FAINT_INK)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(FAINT_INK)


def _capital(label: str) -> str:
    return textwrap.fill(printable(label[:1].upper() + label[1:]), 36, max_lines=3)
