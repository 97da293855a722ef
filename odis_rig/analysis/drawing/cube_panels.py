"""The panels that show images: the raw frames, and the picture, bands and error of a cube."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from odis_rig.analysis.drawing.pictures import (
    Picture,
    band_pictures,
    colour_picture,
    shrunk,
    shrunk_measured,
)
from odis_rig.analysis.drawing.spectrum_panels import area_colours
from odis_rig.analysis.drawing.style import INK, MOST_NUMBERED_AREAS, add_scale, halo, set_title
from odis_rig.analysis.regions import box_of
from odis_rig.analysis.spectra import Spectra
from odis_rig.colour import hatched, picture_kind, tinted
from odis_rig.core.areas import Point, Rectangle
from odis_rig.core.values import Pixels
from odis_rig.files.cubes import AnyCube, nominal_wavelengths_nm

_LONGEST_PX = 1024
_HALO = halo(2.6)
MOST_BANDS_SHOWN = 21
BAND_COLUMNS = 7
Frames = tuple[Pixels, Pixels]
"""The PAN frame and one dispersed frame."""
_ARROWS = {"left": "←", "right": "→", "top": "↑", "bottom": "↓"}


def show_picture(axes: Axes, picture: Picture, title: str, shape: tuple[int, ...]) -> None:
    """Show a picture on axes that count pixels of `shape`, its size before it was shrunk."""
    axes.imshow(picture, extent=(0, shape[1], shape[0], 0))
    axes.set_axis_off()
    set_title(axes, title)


def picture_aspect(cube: AnyCube) -> float:
    """Return the height of the cube's picture panel, divided by its width."""
    return float(np.clip(cube.bands.shape[1] / cube.bands.shape[2], 0.2, 1.3))


def draw_frame(axes: Axes, frames: Frames, index: int, cube: AnyCube) -> None:
    calibration = cube.metadata and cube.metadata.calibration
    show_frame(axes, frames, index, calibration.black_level_dn if calibration else 0)


def show_frame(axes: Axes, frames: Frames, index: int, black_dn: float) -> None:
    """Show one of the two frames. Both use the same brightness scale."""
    small = [shrunk(frame[None], _LONGEST_PX)[0] - np.float32(black_dn) for frame in frames]
    joined = tinted(np.concatenate([plane.ravel() for plane in small])[None, None])[0][0]
    picture = np.split(joined, [small[0].size])[index].reshape(*small[index].shape, 3)
    show_picture(axes, picture, ("PAN frame", "Dispersed frame")[index], frames[index].shape)


def draw_error(axes: Axes, cube: AnyCube) -> None:
    assert cube.expected_error is not None
    plane = shrunk(cube.expected_error[None], _LONGEST_PX)[0]
    scale = ScalarMappable(Normalize(0, float(np.quantile(plane, 0.995)) or 1), "magma")
    picture = np.asarray(scale.to_rgba(plane, bytes=True))[..., :3]
    marked = hatched(picture, shrunk_measured(cube, _LONGEST_PX))
    show_picture(axes, marked, "Expected error", cube.bands.shape[1:])
    add_scale(axes, scale, cube.full_unit)
    add_key(axes, cube)


def shown_bands(cube: AnyCube) -> tuple[Pixels, list[str], str]:
    """Return the indices of up to 21 bands, a label for each, and a title for the panel."""
    count = len(cube.bands)
    chosen = np.linspace(0, count - 1, min(count, MOST_BANDS_SHOWN)).round().astype(int)
    flaws = np.select([cube.weak, cube.bad], [", weak", ", bad"], "")
    labels = [f"{cube.wavelengths_nm[band]:.5g}{flaws[band]}" for band in chosen]
    some = "The" if count == len(chosen) else f"{len(chosen)} of"
    return chosen, labels, f"{some} {count} bands, in nm"


def band_row_count(cube: AnyCube, columns: int = BAND_COLUMNS) -> int:
    return -(-min(len(cube.bands), MOST_BANDS_SHOWN) // columns)


def bands_aspect(cube: AnyCube) -> float:
    return band_row_count(cube) * picture_aspect(cube) / BAND_COLUMNS


def draw_bands(axes: Axes, cube: AnyCube) -> None:
    chosen, labels, title = shown_bands(cube)
    rows = band_row_count(cube)
    for index, picture in enumerate(band_pictures(cube, chosen, _LONGEST_PX // 3)):
        row, column = divmod(index, BAND_COLUMNS)
        box = column / BAND_COLUMNS, 1 - (row + 1) / rows, 0.98 / BAND_COLUMNS, 0.98 / rows
        show_picture(tile := axes.inset_axes(box), picture, "", cube.bands.shape[1:])
        _at_bottom_left(tile, labels[index], (2, 2), va="bottom", color="white", path_effects=_HALO)
    axes.set_axis_off()
    set_title(axes, title)
    add_key(axes, cube)


def draw_scene(axes: Axes, spectra: Spectra) -> None:
    """Draw the colour picture, with each area outlined and numbered."""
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
        if len(colours) > MOST_NUMBERED_AREAS:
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
    """Write under a picture what hatching means, and draw the direction of the dispersion.

    The arrow points from blue to red, or both ways for a sweep.
    """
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
