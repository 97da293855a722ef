"""The spectrum of an area."""

from dataclasses import dataclass

import numpy as np

from odis_rig.core.areas import Area
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats, Mask
from odis_rig.files.cubes import AnyCube, labelled

LEAST_MEASURED_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class AreaSpectrum:
    """One value per band, in the cube's unit."""

    area: Area
    pixels: int
    """Those that the values are over."""
    mean: Floats
    """NaN in a band that is bad or has no data in the area, and in all where it is withheld."""
    spread: Floats
    """The standard deviation between the pixels: texture, shading and noise."""
    expected_error: float | None
    """The mean of the pixels' expected errors, where the cube has them.

    Neighbouring pixels err together, so this does not shrink as the area grows.
    """
    blank_pixels: int = 0
    """Those that are left out, as they hold no data."""
    measured_share: float | None = None
    """Of the area's pixels. None where the cube has no map of what was measured."""
    inferred: bool = False
    """Whether the values take in pixels that were not measured, as was asked."""

    @property
    def withheld(self) -> bool:
        """Too little of the area was measured, so it has no values."""
        return not self.pixels


def area_spectrum(cube: Cube | AnyCube, area: Area, *, inferred: bool = False) -> AreaSpectrum:
    """Over the area's measured pixels, or all with `inferred`. Only the area's box is read."""
    cube = labelled(cube)
    box, inside = box_of(area, cube.bands.shape[1:])
    planes, used, kept = cube.bands[(slice(None), *box)], inside.copy(), []
    for index, (plane, is_bad) in enumerate(zip(planes, cube.bad, strict=True)):
        has_data = np.isfinite(plane) & inside
        if has_data.any() and not is_bad:
            used &= has_data  # all bands over the same pixels, or the spectrum's shape would bend
            kept.append(index)
    if not (kept and used.any()):
        raise InputError(f"The cube has no data in {area.name}. Choose another area.")
    blank_pixels, share = int((inside & ~used).sum()), None
    if cube.measured is not None:
        share = float(cube.measured[box][used].mean())
        if not inferred:
            used &= cube.measured[box] & (share >= LEAST_MEASURED_SHARE)
    mean, spread = np.full((2, len(planes)), np.nan)
    error = None
    if used.any():
        for index in kept:
            values = planes[index][used]
            mean[index], spread[index] = values.mean(dtype=np.float64), values.std(dtype=np.float64)
        if cube.expected_error is not None:
            error = float(cube.expected_error[box][used].mean(dtype=np.float64))
    has_guesses = inferred and share is not None and share < 1
    return AreaSpectrum(
        area, int(used.sum()), mean, spread, error, blank_pixels, share, has_guesses
    )


def box_of(area: Area, shape: tuple[int, ...]) -> tuple[tuple[slice, slice], Mask]:
    """The rectangle around the area, and the area's pixels in it."""
    index = area.index(shape)
    if len(index) == 2:
        return index, np.ones([one.stop - one.start for one in index], bool)
    rows, columns = (np.flatnonzero(index[0].any(axis=axis)) for axis in (1, 0))
    box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    return box, index[0][box]
