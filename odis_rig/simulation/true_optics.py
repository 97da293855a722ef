"""Expresses a simulated rig's optics as a calibration. The renderer does not use this."""

import numpy as np
from numpy.polynomial.polynomial import polyvander2d

from odis_rig.core.camera import CameraSettings
from odis_rig.core.dispersion import Dispersion, FieldVariation, Polynomial
from odis_rig.core.values import Floats
from odis_rig.simulation.light_path import field_place
from odis_rig.simulation.truth import RigTruth

_DEGREE = 3
_SAMPLES = np.linspace(-1, 1, 9)


def true_dispersion(truth: RigTruth, settings: CameraSettings, travel_mm: float) -> Dispersion:
    """Return the true dispersion at `travel_mm`, with the curve of the frame's centre.

    For an ideal prism, the curve is that of the sensor's centre, and there is no `field`.
    """
    wavelengths_nm = truth.bands.stretched(np.arange(440.0, 661.0, 5.0))
    region, binning = settings.region, settings.binning
    y, x = (part.ravel() for part in np.meshgrid(_SAMPLES, _SAMPLES, indexing="ij"))
    down = field_place(region.top + (y + 1) * region.rows / 2 - 0.5)
    right = field_place(region.left + (x + 1) * region.columns / 2 - 0.5)
    if truth.prism == "ideal":
        down, right = 0 * down, 0 * right
    along_px, across_px = truth.landing_px(wavelengths_nm[:, None], travel_mm, down, right)
    centre, pivot = len(x) // 2, len(wavelengths_nm) // 2
    curve_px, tilt = along_px[:, centre], np.tan(np.radians(truth.tilt_deg))
    cross_shift_px = across_px[pivot, centre] - curve_px[pivot] * tilt
    curve = Dispersion(
        wavelengths_nm=tuple(wavelengths_nm),
        shifts_px=tuple(curve_px),
        axis=truth.axis,
        tilt_deg=truth.tilt_deg,
        cross_shift_px=cross_shift_px,
        bands=truth.bands,
    )
    if truth.prism == "ideal":
        return curve.binned(binning)

    def fitted(values: Floats) -> Polynomial:
        terms = np.linalg.lstsq(polyvander2d(x, y, [_DEGREE, _DEGREE]), values, rcond=None)[0]
        return tuple(map(tuple, terms.reshape(_DEGREE + 1, -1).tolist()))

    # What each place adds to the curve, as a shared shift and a multiple of the curve's spread.
    design = np.column_stack([np.ones_like(curve_px), curve_px - curve_px[pivot]])
    along, spread = np.linalg.lstsq(design, along_px - curve_px[:, None], rcond=None)[0]
    across_px = across_px - cross_shift_px - tilt * curve_px[:, None]
    across, slope = np.linalg.lstsq(design, across_px, rcond=None)[0]
    field = FieldVariation(
        shape=(region.rows, region.columns),
        along_px=fitted(along),
        across_px=fitted(across),
        spread=fitted(spread),
        slope=fitted(slope),
        blur_px2=fitted(truth.added_blur_px2(travel_mm, down, right)),
    )
    return curve.model_copy(update={"field": field}).binned(binning)
