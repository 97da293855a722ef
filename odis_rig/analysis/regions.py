"""The spectrum of an area."""

from dataclasses import dataclass, replace

import numpy as np

from odis_rig.core.areas import Area
from odis_rig.core.cube import Cube
from odis_rig.core.draws import Box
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
    """The root mean square of `band_errors`. In a cube with no error draws, it is the mean of the
    pixels' expected errors."""
    blank_pixels: int = 0
    """Those that are left out, as they hold no data."""
    measured_share: float | None = None
    """Of the area's pixels. None where the cube has no map of what was measured."""
    inferred: bool = False
    """Whether the values take in pixels that were not measured, as was asked."""
    draws: Floats | None = None
    """(draw, band): plausible errors of `mean`. All areas of a cube have them in the same order."""

    @property
    def band_errors(self) -> Floats | None:
        """One standard deviation of `mean`, where the cube has error draws."""
        return None if self.draws is None else np.sqrt(np.square(self.draws).mean(axis=0))

    @property
    def covariance(self) -> Floats | None:
        """(band, band): of `mean`, where the cube has error draws."""
        return None if self.draws is None else self.draws.T @ self.draws / len(self.draws)

    @property
    def shown_errors(self) -> Floats | None:
        """`band_errors`, or else the one expected error in every band."""
        if self.draws is None and self.expected_error is not None:
            return np.full(len(self.mean), self.expected_error)
        return self.band_errors

    def with_draws(self, draws: Floats, weak: Mask) -> "AreaSpectrum":
        draws = np.where(np.isnan(self.mean), np.nan, draws)
        counted = draws[:, np.isfinite(self.mean) & (~weak | weak.all())]
        return replace(self, draws=draws, expected_error=float(np.sqrt(np.mean(counted**2))))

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
    for index in kept if used.any() else ():
        values = planes[index][used]
        mean[index], spread[index] = values.mean(dtype=np.float64), values.std(dtype=np.float64)
    has_guesses = inferred and share is not None and share < 1
    found = AreaSpectrum(
        area, int(used.sum()), mean, spread, None, blank_pixels, share, has_guesses
    )
    return _with_errors(found, cube, box, used)


def mean_spectrum(cube: AnyCube, area: Area, box: Box, used: Mask) -> AreaSpectrum:
    """Of just these pixels of the box, and quicker for having no spread."""
    mean, spread = np.full((2, len(cube.bands)), np.nan)
    if count := int(used.sum()):
        planes = cube.bands[(slice(None), *box)]
        mean[:] = [plane.sum(dtype=np.float64, where=used) / count for plane in planes]
    return _with_errors(AreaSpectrum(area, count, mean, spread, None), cube, box, used)


def _with_errors(found: AreaSpectrum, cube: AnyCube, box: Box, used: Mask) -> AreaSpectrum:
    if found.withheld or (error := cube.expected_error) is None:
        return found
    if cube.draws is None:
        return replace(found, expected_error=float(error[box][used].mean(dtype=np.float64)))
    return found.with_draws(cube.draws.of_mean(error, box, used), cube.weak)


def box_of(area: Area, shape: tuple[int, ...]) -> tuple[Box, Mask]:
    """The rectangle around the area, and the area's pixels in it."""
    index = area.index(shape)
    if len(index) == 2:
        return index, np.ones([one.stop - one.start for one in index], bool)
    rows, columns = (np.flatnonzero(index[0].any(axis=axis)) for axis in (1, 0))
    box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    return box, index[0][box]
