"""The `conjugate` routine: the plane of zero dispersion, the backlash and the repeatability.

It first scans 1.8 mm to each side of the profile's plane for the sharpest spots. The blur hardly
changes near the plane, so it then measures the lines' spread at 15 stops, moving out and back, and
extrapolates to zero. The result is the stage's reading when it arrives from the defocused side, as
in a capture. The repeatability includes the fit's own noise.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from odis_rig.calibrate.findings import Findings
from odis_rig.calibrate.geometry.openings import cleaned, lit
from odis_rig.calibrate.geometry.sources import Source
from odis_rig.calibrate.geometry.travel import (
    CalibrationStop,
    Scan,
    TravelFit,
    fit_scan,
    grid_request,
    record_scan,
)
from odis_rig.calibrate.geometry.uncertainty import Uncertainty
from odis_rig.calibrate.keeping import Calibrated, keep_from_files
from odis_rig.calibrate.recorded import read_lit
from odis_rig.calibrate.recorder import Recorder
from odis_rig.core.calibration_record import ConjugateResult, Estimate
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.values import Pixels
from odis_rig.store.calibrations import CONJUGATE_REACH_MM

_FOCUS_STEP_MM = 0.3
_STOPS = (
    (1.0, False),
    *((share, True) for share in (0.85, 0.7, 0.55, 0.4)),
    *((share, False) for share in (0.4, 0.55, 0.7, 0.85)),
    *[(1.0, False)] * 6,
)


_SMEAR_LIMIT_MM = 0.3
_LEAST_SHARE_OF_TRAVEL = 0.3


def measure_conjugate(recorder: Recorder, source: Source) -> Findings:
    if len(source.lights) > 1:
        raise InputError(
            "The conjugate plane cannot be measured with filters, because it needs all the lines "
            "at once. Use a fluorescent lamp or lasers."
        )
    expected_mm = recorder.instrument.profile.planes.conjugate_mm
    positioner = recorder.positioner(expected_mm)
    recorder.attend(grid_request(source, 0))
    positioner.go_to("conjugate")
    exposure_s = recorder.find_exposure_s(0.35)
    heading = positioner.planes.heading("conjugate")
    reach_mm = CONJUGATE_REACH_MM - 0.2
    trials_mm = expected_mm + heading * np.arange(-reach_mm, reach_mm + 1e-6, _FOCUS_STEP_MM)
    low_mm, high_mm = recorder.instrument.stage.limits_mm
    run_ups_mm = trials_mm - heading * recorder.instrument.profile.planes.approach_mm
    reachable = (np.minimum(trials_mm, run_ups_mm) >= low_mm) & (
        np.maximum(trials_mm, run_ups_mm) <= high_mm
    )
    positions_mm, sharpnesses = [], []
    for position_mm in trials_mm[reachable]:
        positions_mm.append(positioner.approach(float(position_mm), heading))
        sharpnesses.append(_sharpness(recorder.frames(exposure_s, 1)[0]))
    near_mm = round(_sharpest_mm(positions_mm, sharpnesses), 3)
    stops, frames = record_scan(recorder, near_mm, _STOPS, None)
    return fit_conjugate(source, Scan(near_mm, stops, [frames]))


def conjugate_from_files(source: Source, by_position_mm: Mapping[float, Path]) -> Calibrated:
    """Fit recorded frames. Every position must have been approached from the defocused side."""
    paths = list(by_position_mm.values())
    frames = dict(zip(by_position_mm, read_lit(paths), strict=True))
    return keep_from_files(fit_conjugate(source, _scan_of_recorded(frames)), paths)


def _sharpness(frame: Pixels) -> float:
    """Return the inverse of the lit area, which does not depend on the lamp's level."""
    light = lit(cleaned(frame, [])[0]).astype(np.float64)
    return float((light**2).sum() / (light.sum() ** 2 or 1))


def _sharpest_mm(positions_mm: Sequence[float], sharpnesses: Sequence[float]) -> float:
    """Return a first estimate of the plane. The blur changes too slowly to give a precise one."""
    best = int(np.argmax(sharpnesses))
    if best in (0, len(positions_mm) - 1) or max(sharpnesses) < 1.15 * min(sharpnesses):
        raise CalibrationError(
            f"The spots do not come to a focus between {min(positions_mm):.2f} and "
            f"{max(positions_mm):.2f} mm. Check that the lamp has several lines and that the prism "
            "moves. Then find where the spots are smallest with `odis stage`, and put that "
            "position in the profile as conjugate_mm."
        )
    near = slice(best - 1, best + 2)
    curvature, slope, _ = np.polyfit(positions_mm[near], 1 / np.array(sharpnesses[near]) ** 2, 2)
    return float(-slope / (2 * curvature))


def _scan_of_recorded(frames: dict[float, Pixels]) -> Scan:
    """Use the sharpest frame as the PAN frame, and the distant frames as the stops."""
    pan_mm = max(frames, key=lambda position_mm: _sharpness(frames[position_mm]))
    ordered = sorted(frames, key=lambda position_mm: -abs(position_mm - pan_mm))
    least_mm = _LEAST_SHARE_OF_TRAVEL * abs(ordered[0] - pan_mm)
    far = [position_mm for position_mm in ordered if abs(position_mm - pan_mm) >= least_mm]
    if len(far) < 3:
        raise InputError(
            f"Only {len(far)} of the frames are far enough from the sharpest one. Give one frame "
            "near the conjugate plane, and three or more that lie at least "
            f"{_LEAST_SHARE_OF_TRAVEL:.0%} of the way to the farthest."
        )
    return Scan(
        pan_mm, [CalibrationStop(one) for one in far], [[frames[one] for one in (pan_mm, *far)]]
    )


def fit_conjugate(source: Source, scan: Scan) -> Findings:
    grid, travel, *_ = fit_scan(source, scan)
    assert travel is not None
    plane_mm, error_mm = travel.returning_zero_mm
    if abs(plane_mm - scan.pan_mm) > _SMEAR_LIMIT_MM:
        raise CalibrationError(
            f"The lines meet at {plane_mm:.2f} mm, but the spots are sharpest at "
            f"{scan.pan_mm:.2f} mm. Focus on the target with the prism at {plane_mm:.2f} mm, "
            "and calibrate again."
        )
    figures = [Estimate("conjugate_mm", "Conjugate plane", plane_mm, error_mm, "mm")]
    backlash_mm, backlash_error_mm = travel.backlash_mm
    if both_ways := any(stop.returning for stop in scan.stops):
        figures.append(
            Estimate("backlash_um", "Backlash", backlash_mm * 1e3, backlash_error_mm * 1e3, "µm")
        )
    figures += [
        *_repeatability(travel),
        travel.step_per_mm(grid, Uncertainty.of(grid).step_error_px),
    ]
    return Findings(
        ConjugateResult(
            position_mm=round(plane_mm, 4), backlash_mm=max(backlash_mm, 0) if both_ways else None
        ),
        tuple(figures),
        (travel.panel(), travel.lag_panel()),
    )


def _repeatability(travel: TravelFit) -> list[Estimate]:
    """Return the scatter of the visits to the defocused plane, without the first visit."""
    first, *others = travel.stops
    again = [
        not stop.returning and abs(stop.position_mm - first.position_mm) < 0.1 for stop in others
    ]
    visits_px = travel.steps_px[1:][again]
    if len(visits_px) < 3:
        return []
    spread_um = 1e3 * visits_px.std(ddof=1) / abs(travel.step_px_per_mm[0])
    error_um = spread_um / np.sqrt(2 * len(visits_px) - 2)
    return [Estimate("repeatability_um", "Repeatability (sd, at most)", spread_um, error_um, "µm")]
