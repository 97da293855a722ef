"""Converts cubes and frames to small arrays of pixels for display."""

import numpy as np
from numpy.typing import NDArray

from odis_rig.colour import (
    VISIBLE_NM,
    band_colours,
    cube_picture,
    hatched,
    shows_colour,
    tinted,
)
from odis_rig.core.images import block_means
from odis_rig.core.values import Floats, Mask, Pixels
from odis_rig.files.cubes import AnyCube, nominal_wavelengths_nm
from odis_rig.files.stored_array import StoredArray

Picture = NDArray[np.uint8]
"""An sRGB image of shape (rows, columns, 3)."""
_STRIP_BYTES = 2**27
_MOST_BANDS_IN_PICTURE = 64


def shrunk(planes: Pixels | StoredArray, longest_px: int, chosen: Pixels | None = None) -> Floats:
    """Shrink (planes, rows, columns) by averaging blocks. A mean that is not finite becomes 0."""
    factor = -(-max(planes.shape[1:]) // longest_px)
    down, across = (min(factor, side) for side in planes.shape[1:])
    rows, columns = planes.shape[1] // down, planes.shape[2] // across
    chosen = np.arange(len(planes)) if chosen is None else chosen
    small = np.empty((len(chosen), rows, columns), np.float32)
    step = max(_STRIP_BYTES * rows // planes.nbytes, 1)
    for top in range(0, rows, step):
        strip = planes[:, top * down : min(top + step, rows) * down, : columns * across]
        for index, means in zip(chosen, small[:, top : top + step], strict=True):
            with np.errstate(all="ignore"):
                means[:] = block_means(strip[index], (down, across))
            means[~np.isfinite(means)] = 0
    return small


def colour_picture(cube: AnyCube, longest_px: int | None = None) -> Picture:
    """Return the picture that `picture_kind` names, hatched where nothing was measured."""
    all_nm = nominal_wavelengths_nm(cube)
    chosen = np.flatnonzero(~cube.bad)
    if longest_px and len(chosen) > _MOST_BANDS_IN_PICTURE:
        seen = chosen[all_nm[chosen] <= VISIBLE_NM[1]] if shows_colour(all_nm[chosen]) else chosen
        chosen = seen[:: -(-len(seen) // _MOST_BANDS_IN_PICTURE)]
    longest_px = longest_px or max(cube.bands.shape)
    bands, measured = shrunk(cube.bands, longest_px, chosen), shrunk_measured(cube, longest_px)
    return cube_picture(bands, cube.unit or "reflectance", all_nm[chosen], measured)


def shrunk_measured(cube: AnyCube, longest_px: int) -> Mask | None:
    """Return True for each block of `shrunk` in which at least half the pixels are measured."""
    return None if cube.measured is None else shrunk(cube.measured[None], longest_px)[0] >= 0.5


def band_pictures(cube: AnyCube, chosen: Pixels, longest_px: int) -> list[Picture]:
    """Return each chosen band in its own colour, or in grey if the eye cannot see it."""
    wavelengths_nm = cube.wavelengths_nm[chosen]
    colours = band_colours(wavelengths_nm.clip(*VISIBLE_NM))
    colours[wavelengths_nm != wavelengths_nm.clip(*VISIBLE_NM)] = 255
    planes = shrunk(cube.bands, longest_px, chosen)
    planes[cube.bad[chosen]] = 0
    measured = shrunk_measured(cube, longest_px)
    return [hatched(picture, measured) for picture in tinted(planes, colours)]
