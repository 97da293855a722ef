"""Computes the mean spectrum of an area, with its errors."""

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
    """The mean spectrum of an area. `MeasuredArea` documents the fields."""

    area: Area
    pixels: int
    mean: Floats
    spread: Floats
    expected_error: float | None
    blank_pixels: int = 0
    measured_share: float | None = None
    inferred: bool = False
    draws: Floats | None = None

    @property
    def band_errors(self) -> Floats | None:
        """One standard deviation of `mean`, of shape (bands,), or None without error draws."""
        return None if self.draws is None else np.sqrt(np.square(self.draws).mean(axis=0))

    @property
    def covariance(self) -> Floats | None:
        """The covariance of `mean`, of shape (bands, bands), or None without error draws."""
        return None if self.draws is None else self.draws.T @ self.draws / len(self.draws)

    @property
    def shown_errors(self) -> Floats | None:
        """The `band_errors` or, without error draws, the `expected_error` in every band."""
        if self.draws is None and self.expected_error is not None:
            return np.full(len(self.mean), self.expected_error)
        return self.band_errors

    @property
    def withheld(self) -> bool:
        """Whether the area has no values, because under half of its pixels were measured."""
        return not self.pixels


def area_spectrum(cube: Cube | AnyCube, area: Area, *, inferred: bool = False) -> AreaSpectrum:
    """Average the area's measured pixels, or all with `inferred`. Only its bounding box is read."""
    cube = labelled(cube)
    box, inside = box_of(area, cube.bands.shape[1:])
    planes, used, kept = cube.bands[(slice(None), *box)], inside.copy(), []
    for index, (plane, is_bad) in enumerate(zip(planes, cube.bad, strict=True)):
        has_data = np.isfinite(plane) & inside
        if has_data.any() and not is_bad:
            # All bands must use the same pixels, or the spectrum's shape would be distorted.
            used &= has_data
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
    is_inferred = inferred and share is not None and share < 1
    found = AreaSpectrum(
        area, int(used.sum()), mean, spread, None, blank_pixels, share, is_inferred
    )
    return _with_errors(found, cube, box, used)


def mean_spectrum(cube: AnyCube, area: Area, box: Box, used: Mask) -> AreaSpectrum:
    """Average the `used` pixels of the box. This is faster, because it skips the spread."""
    mean, spread = np.full((2, len(cube.bands)), np.nan)
    if count := int(used.sum()):
        planes = cube.bands[(slice(None), *box)]
        mean[:] = [plane.sum(dtype=np.float64, where=used) / count for plane in planes]
    return _with_errors(AreaSpectrum(area, count, mean, spread, None), cube, box, used)


def with_draws(found: AreaSpectrum, draws: Floats, weak: Mask) -> AreaSpectrum:
    """Attach the error draws, and their root mean square over the bands that are not weak."""
    draws = np.where(np.isnan(found.mean), np.nan, draws)
    counted = draws[:, np.isfinite(found.mean) & (~weak | weak.all())]
    return replace(found, draws=draws, expected_error=float(np.sqrt(np.mean(counted**2))))


def _with_errors(found: AreaSpectrum, cube: AnyCube, box: Box, used: Mask) -> AreaSpectrum:
    if found.withheld or (error := cube.expected_error) is None:
        return found
    if cube.draws is None:
        return replace(found, expected_error=float(error[box][used].mean(dtype=np.float64)))
    return with_draws(found, cube.draws.of_mean(error, box, used), cube.weak)


def box_of(area: Area, shape: tuple[int, ...]) -> tuple[Box, Mask]:
    """Return the area's bounding box, and the mask of its pixels in that box."""
    index = area.index(shape)
    if len(index) == 2:
        return index, np.ones([one.stop - one.start for one in index], bool)
    rows, columns = (np.flatnonzero(index[0].any(axis=axis)) for axis in (1, 0))
    box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    return box, index[0][box]
