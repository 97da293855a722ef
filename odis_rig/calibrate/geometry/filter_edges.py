"""Measures the filter's edges in white light. They check the curve, and every later capture.

A calibration is refused if an edge lies too far from the end of the bands: 6.5 nm at 450 nm, or 8
nm at 650 nm. A filter may be 5 nm from its nominal range, and can hide an error of that size. It is
also refused if the edges, the curve's shape and the other lines together put one line over 2.5
standard deviations from its given wavelength.

The edges are not measured if the spectrum is under 20 px long, or if the last band has over 1.8
times the wavelength of the first.
"""

import numpy as np

from odis_rig.calibrate.geometry.grid import GridFit
from odis_rig.calibrate.geometry.openings import cleaned, lit
from odis_rig.calibrate.geometry.plausibility import SIGMAS
from odis_rig.calibrate.geometry.travel import ScanFit
from odis_rig.calibrate.geometry.uncertainty import FILTER_TOLERANCE_NM, Uncertainty
from odis_rig.calibrate.geometry.white_streak import white_ends_nm
from odis_rig.calibrate.recorder import Recorder, Request
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.errors import CalibrationError
from odis_rig.core.measurement import DispersedFrame
from odis_rig.core.values import Floats
from odis_rig.quality.edges import LEAST_SPREAD_PX, find_edges

WhitePair = tuple[Floats, Floats]
"""The PAN frame and the dispersed frame of the same grid in white light."""
_WHITE_LIGHT = Request(
    "Leave the grid in place. Light it with a white LED, daylight or halogen, and no filter.",
    "pinholes",
    "daylight",
    white=True,
)
_WIDEST_RATIO = 1.8
_SAME_LIGHT = 0.9
_CURVE_TOLERANCE_NM = np.array([1.5, 3.0])
"""The allowed error of a good curve at 450 and 650 nm, where a pixel is 1.6 and 7.6 nm."""


def shows_edges(curve: Dispersion) -> bool:
    return abs(curve.spread_px) >= LEAST_SPREAD_PX and not is_very_wide(curve)


def is_very_wide(curve: Dispersion) -> bool:
    """Whether the range is so wide that its red edge is faint, and a pixel there is tens of nm."""
    return curve.bands.last_nm > _WIDEST_RATIO * curve.bands.first_nm


def record_white_pair(recorder: Recorder, fitted: ScanFit) -> WhitePair | None:
    """Capture the grid in white light. Return None if nobody changed the lamp."""
    pans, shifted, exposure_s = recorder.at_both_planes(_WHITE_LIGHT, None)
    pair = recorder.signal(pans, exposure_s), recorder.signal(shifted, exposure_s)
    dispersed = cleaned(pair[0], pair[1:])[1]
    if np.corrcoef(lit(fitted.frames[0][-1]).ravel(), dispersed.ravel())[0, 1] <= _SAME_LIGHT:
        return pair
    if (source := fitted.grid.source).is_lamp:  # Only the edges can confirm a lamp's lines.
        raise CalibrationError(
            f"The grid is still lit by {source.name}, and the last step needs white light. "
            "Run the routine in a terminal, where it waits for the change of lamp."
        )
    return None


def measure_edges_nm(grid: GridFit, curve: Dispersion, white: WhitePair) -> tuple[float, float]:
    """Return the edges' wavelengths. Refuse a curve that puts them outside their tolerance."""
    pan, dispersed = cleaned(white[0], white[1:])
    ends_nm = white_ends_nm(grid.landings, curve, pan, dispersed)
    if ends_nm is None:
        raise CalibrationError(
            "The white light's spectrum is not smooth between two edges. Use a white LED, "
            "daylight or a halogen lamp, with no other light, and leave the grid as it was."
        )
    _check_wavelengths(grid, ends_nm)

    # Captures are judged by this estimator, so its values are kept wherever it has sound ones.
    edges = find_edges(pan, DispersedFrame(dispersed, np.ones(pan.shape, bool), dispersion=curve))
    both = zip(
        (edges.blue, edges.red), ends_nm, _CURVE_TOLERANCE_NM * curve.bands.scale, strict=True
    )
    blue_nm, red_nm = (
        edge.wavelength_nm if edge and abs(edge.wavelength_nm - end_nm) <= off_nm else end_nm
        for edge, end_nm, off_nm in both
    )
    return blue_nm, red_nm


def _check_wavelengths(grid: GridFit, ends_nm: tuple[float, float]) -> None:
    """Test the edges and the curve's shape jointly, as a wrong line can pass each test alone."""
    bands = grid.source.bands
    off_nm = abs(np.subtract(ends_nm, bands.ends_nm)) - _CURVE_TOLERANCE_NM * bands.scale
    if off_nm.max() > FILTER_TOLERANCE_NM:
        raise CalibrationError(
            f"The curve puts the filter's edges at {ends_nm[0]:.0f} and {ends_nm[1]:.0f} nm, but "
            f"they must lie within {FILTER_TOLERANCE_NM:g} nm of {bands.first_nm:g} and "
            f"{bands.last_nm:g} nm. Either the lines are not those of {grid.source.name}, or the "
            "white light was captured with an extra filter or at another travel. Check the "
            "wavelengths and the lamps."
        )
    sizes = [(one.line_nm, *one.size_nm) for one in Uncertainty.of(grid, ends_nm).mistakes]
    if wrong := [one for one in sizes if abs(one[1]) > SIGMAS * one[2]]:
        line_nm, size_nm, _ = max(wrong, key=lambda one: abs(one[1]) / one[2])
        raise CalibrationError(
            f"The filter's edges, at {ends_nm[0]:.0f} and {ends_nm[1]:.0f} nm, and the curve's "
            "shape together show that a wavelength is wrong. The frames fit best if the line "
            f"given as {line_nm:g} nm lies about {abs(size_nm):.0f} nm "
            f"{'higher' if size_nm > 0 else 'lower'}. Check each wavelength."
        )
