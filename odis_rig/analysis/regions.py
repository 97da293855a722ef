"""The spectrum of an area."""

from dataclasses import dataclass

import numpy as np

from odis_rig.core.areas import Area, pixels_of
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats, Mask, Pixels
from odis_rig.files.stored_array import StoredArray


@dataclass(frozen=True, eq=False)
class AreaSpectrum:
    """One value per band, in the cube's unit."""

    area: Area
    pixels: int
    """Those that hold data."""
    mean: Floats
    """NaN in a band that is bad, or has no data in the area."""
    spread: Floats
    """The standard deviation between the pixels: texture, shading and noise."""
    expected_error: float | None
    """The mean of the pixels' expected errors, where the cube has them.

    Neighbouring pixels err together, so this does not shrink as the area grows.
    """
    blank_pixels: int = 0
    """Those that are left out, as they hold no data."""


def area_spectrum(cube: Cube, area: Area) -> AreaSpectrum:
    """The mean spectrum of an area, with its spread and expected error."""
    return measure_area(cube.bands, area, cube.expected_error)


def measure_area(
    bands: Pixels | StoredArray,
    area: Area,
    expected_error: Floats | None = None,
    bad: Mask | None = None,
) -> AreaSpectrum:
    """The same for any (band, row, column) array, of which only the area's box is read."""
    inside = pixels_of(area, bands.shape[1:])
    rows, columns = (np.flatnonzero(inside.any(axis=axis)) for axis in (1, 0))
    box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    planes, inside = bands[(slice(None), *box)], inside[box]
    used, kept = inside.copy(), []
    for index, plane in enumerate(planes):
        has_data = np.isfinite(plane) & inside
        if has_data.any() and not (bad is not None and bad[index]):
            used &= has_data  # all bands over the same pixels, or the spectrum's shape would bend
            kept.append(index)
    if not (kept and used.any()):
        raise InputError(f"The cube has no data in {area.name}. Choose another area.")
    mean, spread = np.full((2, len(planes)), np.nan)
    for index in kept:
        values = planes[index][used]
        mean[index], spread[index] = values.mean(dtype=np.float64), values.std(dtype=np.float64)
    error = (
        None if expected_error is None else float(expected_error[box][used].mean(dtype=np.float64))
    )
    return AreaSpectrum(area, int(used.sum()), mean, spread, error, int((inside & ~used).sum()))
