"""Where the light of each sensor pixel goes during one exposure."""

from dataclasses import dataclass

import numpy as np

from odis_rig.core.values import Floats
from odis_rig.simulation.sensor import SENSOR_PX
from odis_rig.simulation.truth import REFERENCE_TRAVEL_MM, RigTruth

_INVERSE_STEPS = 5
"""Each iteration multiplies the error by the stretch, which is a few percent at most."""
_LEAST_DISTORTING_MM = 0.05
"""Below this travel, the distortion is so small that the streaks can include it."""
_GRID_POINTS = 9


def field_place(pixels: Floats) -> Floats:
    """Convert a row or a column to a coordinate that runs from −1 to 1 over the sensor."""
    return (pixels + 0.5) * (2 / SENSOR_PX) - 1


@dataclass(frozen=True)
class LightPath:
    """Positions are rows and columns of the sensor. The first axis of a shift is (down, right)."""

    truth: RigTruth
    travels_mm: tuple[float, ...]
    """The prism's distances from the conjugate plane, sampled evenly over the exposure."""
    offset_px: tuple[float, float] = (0.0, 0.0)
    knock_px: tuple[float, float] = (0.0, 0.0)

    @property
    def distorts(self) -> bool:
        """Whether the shift that all colours share changes over the field."""
        return self.truth.prism != "ideal" and abs(self._mean_mm) > _LEAST_DISTORTING_MM

    def streak_px(self, wavelengths_nm: Floats, rows: Floats, columns: Floats) -> Floats:
        """Return the shifts before the distortion, as (2, travel, wavelength, row, column)."""
        places = np.array(np.broadcast_arrays(rows, columns))[:, None, None]
        places = places + np.reshape(self.offset_px, (2, 1, 1, 1, 1))
        travels_mm = np.reshape(self.travels_mm, (-1, 1, 1, 1))
        landed = places + travels_mm * self._px_per_mm(wavelengths_nm[:, None, None], places)
        shifts_px = self._undistorted(landed) - places
        return np.asarray(shifts_px + np.reshape(self.offset_px, (2, 1, 1, 1, 1)))

    def added_blur_px2(self, rows: Floats, columns: Floats) -> Floats:
        """Return the variance that travel adds, as (travel, row, column)."""
        down, right = field_place(rows), field_place(columns)
        return np.array([self.truth.added_blur_px2(mm, down, right) for mm in self.travels_mm])

    def sources(self, rows: Floats, columns: Floats) -> tuple[Floats, Floats]:
        """Return each pixel's undistorted position, as (2, row, column), and its area there."""
        from scipy.interpolate import RectBivariateSpline  # slow to import, and seldom needed

        grid = [np.linspace(px[0] - 1, px[-1] + 1, _GRID_POINTS) for px in (rows, columns)]
        coarse = self._undistorted(np.array(np.meshgrid(*grid, indexing="ij")))
        down, right = (RectBivariateSpline(*grid, part) for part in coarse)
        areas = down(*grid, dx=1) * right(*grid, dy=1) - down(*grid, dy=1) * right(*grid, dx=1)
        fine_areas = RectBivariateSpline(*grid, areas)(rows, columns).astype(np.float32)
        return np.array([down(rows, columns), right(rows, columns)]), fine_areas

    @property
    def _mean_mm(self) -> float:
        return sum(self.travels_mm) / len(self.travels_mm)

    def _px_per_mm(self, wavelengths_nm: Floats, places: Floats) -> Floats:
        along, across = self.truth.landing_px(wavelengths_nm, 1.0, *field_place(places))
        along = along + self.knock_px[0] / REFERENCE_TRAVEL_MM
        across = across + self.knock_px[1] / REFERENCE_TRAVEL_MM
        return np.array((along, across) if self.truth.axis == "rows" else (across, along))

    def _undistorted(self, places: Floats) -> Floats:
        sources = places
        for _ in range(_INVERSE_STEPS if self.distorts else 0):
            sources = places - self._mean_mm * self._px_per_mm(
                np.array(self.truth.bands.middle_nm), sources
            )
        return sources
