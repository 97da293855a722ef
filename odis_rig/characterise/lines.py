"""Measures the lines' positions, against the calibration, and their widths on a grid.

The curve is fitted anew, as in a calibration, so that a shifted prism does not mislead the fit.
"""

import math
from collections.abc import Sequence

import numpy as np

from odis_rig.calibrate.geometry.curve import Curve
from odis_rig.calibrate.geometry.field import SCALE, SHIFT, VARIANCE
from odis_rig.calibrate.geometry.grid import GridFit
from odis_rig.calibrate.geometry.openings import OFFSETS_PX, SMOOTHING_PX
from odis_rig.calibrate.geometry.plausibility import line_misses
from odis_rig.calibrate.geometry.refusals import PrismFaultError
from odis_rig.calibrate.geometry.sources import Source
from odis_rig.calibrate.geometry.streak import (
    BLUR,
    CHROMATIC_BLUR,
    OFFSET,
    chromatic_share,
    shifts_px,
)
from odis_rig.calibrate.geometry.travel import (
    Scan,
    TravelFit,
    fit_scan,
    grid_request,
    record_scan,
)
from odis_rig.characterise.datasheet import Reading, TargetResult
from odis_rig.characterise.intervals import SIGMAS, interval_of_mean, student_factor
from odis_rig.characterise.line_width import cube_line_widths
from odis_rig.characterise.session import Session
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.errors import UnsoundPairError
from odis_rig.core.values import Floats

FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
_STOPS = (
    (1.0, False),
    *((share, True) for share in (0.85, 0.7, 0.55, 0.4)),
    *((share, False) for share in (0.55, 0.7, 0.85)),
)
_SCAN_SHARE = 0.5
_SAME_LINE_NM = 10
_PIXEL_PX2 = 1 / 12
"""A pixel's own variance. The fitted blur of a spot so coarsely sampled can be off by as much."""


def measure_lines(session: Session, source: Source) -> TargetResult:
    recorder, share = session.recorder, 1 / len(source.lights)
    plane_mm, by_light, pairs = recorder.planes.conjugate_mm, [], []
    for index in range(len(source.lights)):
        recorder.attend(grid_request(source, index))
        recorder.positioner().go_to("conjugate")
        exposure_s = recorder.find_exposure_s()
        stops, frames = record_scan(recorder, plane_mm, _STOPS, exposure_s)
        by_light.append(frames)
        pairs.append(session.capture(exposure_s))
        session.advance(_SCAN_SHARE * share)
    try:
        grid, travel, *_ = fit_scan(source, Scan(plane_mm, stops, by_light))
    except PrismFaultError:
        fault = (
            "The lines do not meet in the PAN frame, or do not follow the stage. Either the prism "
            "has shifted or is loose, or the grid moved. Tighten the prism's mount, and run `odis "
            "calibrate` again."
        )
        return TargetResult(failures=[fault])
    assert travel is not None
    calibrated = recorder.in_force(exposure_s).values.dispersion
    if calibrated.axis != grid.openings.axis:
        fault = "The prism has been turned since its calibration. Run `odis calibrate`."
        return TargetResult(failures=[fault])
    lines_nm = _separate_lines_nm(source)
    readings = {
        **_wavelength_errors(grid, calibrated, lines_nm),
        "optics_line_width_nm": _line_widths(grid, lines_nm),
    }
    bands_nm, notes = lines_nm, []
    try:
        cubes = [
            session.cube(pair, (1 - _SCAN_SHARE) * share, sensor_signal=True) for pair in pairs
        ]
    except UnsoundPairError as refusal:
        notes.append(f"The grid gave no cube. {refusal}")
    else:
        bands_nm = np.array(cubes[0].metadata.wavelengths_nm, np.float64)
        widths = cube_line_widths(cubes, grid.openings.only(grid.landings.usable), lines_nm)
        readings["cube_line_width_nm"] = widths
        if merged := sorted(set(lines_nm) - {one.wavelength_nm for one in widths}):
            listed = ", ".join(f"{line_nm:g}" for line_nm in merged)
            notes.append(
                f"The cube shows no separate peak at {listed} nm, so the line width was not "
                "measured there."
            )
    readings["coregistration_along_px"] = _along(grid, travel, plane_mm, bands_nm)
    readings["coregistration_across_px"] = _across(grid, calibrated, bands_nm)
    return TargetResult(readings, notes)


def _separate_lines_nm(source: Source) -> Floats:
    """A blend, such as a fluorescent lamp's green one, counts as one line at its middle."""
    lines_nm = np.sort(source.lines_nm)
    if not source.is_lamp:
        return lines_nm
    blends = np.split(lines_nm, np.flatnonzero(np.diff(lines_nm) > _SAME_LINE_NM) + 1)
    return np.array([blend.mean() for blend in blends]).round(1)


def _readings(values: Floats, intervals: Floats | Sequence[float], at_nm: Floats) -> list[Reading]:
    return [
        Reading(value=value, uncertainty=interval, wavelength_nm=wavelength_nm)
        for value, interval, wavelength_nm in zip(values, intervals, at_nm, strict=True)
    ]


def _from_pivot_px(grid: GridFit, at_nm: Floats) -> Floats:
    """Return the mean streak's shifts from the middle wavelength, as (wavelength, 1)."""
    return np.asarray(
        shifts_px(grid.source.form, grid.fit.parameters, at_nm) - grid.fit.parameters[OFFSET]
    )[:, None]


def _px_per_nm(grid: GridFit, at_nm: Floats) -> Floats:
    curve = grid.curve()
    return curve.shifts_px(at_nm + 0.5) - curve.shifts_px(at_nm - 0.5)


def _wavelength_errors(
    grid: GridFit, calibrated: Dispersion, lines_nm: Floats
) -> dict[str, list[Reading]]:
    """Return the wavelength that the calibration gives each line, minus its true wavelength."""
    usable, source = grid.landings.usable, grid.source
    along, errors = grid.landings.along[usable], grid.landings.along_errors[usable]
    rows, columns = grid.openings.places_px[:, usable]
    from_pivot_px = _from_pivot_px(grid, lines_nm)
    landed_px = along[:, SHIFT] + (1 + along[:, SCALE]) * from_pivot_px
    fit_errors_px = Curve.of(grid.fit, source, tolerance_nm=0).errors_px(lines_nm)
    if source.typed:  # Each such line shows its own place, on the curve or beside it.
        seen = line_misses(grid)
        own = abs(seen.lines_nm - lines_nm[:, None]).argmin(axis=1)
        landed_px += (seen.misses_px * seen.alone)[own, None]
    errors_nm = np.zeros_like(landed_px)
    for _ in range(4):  # Newton's method, as a shifted prism moves a line far along the curve.
        below_px, at_px, above_px = (
            calibrated.offset_px(lines_nm[:, None] + errors_nm + off_nm, columns, rows)[0]
            for off_nm in (-0.5, 0, 0.5)
        )
        errors_nm += (landed_px - at_px) / (above_px - below_px)
    px_per_nm = abs(_px_per_nm(grid, lines_nm))
    mean_nm = errors_nm.mean(axis=1)
    intervals_nm = SIGMAS * np.hypot(fit_errors_px / px_per_nm, source.tolerance_nm)
    readings = {"wavelength_error_nm": _readings(mean_nm, intervals_nm, lines_nm)}
    if usable.sum() > 1:
        noise_px = np.hypot(errors[:, SHIFT], errors[:, SCALE] * from_pivot_px).mean(axis=1)
        readings["spectral_coregistration_nm"] = _readings(
            errors_nm.std(axis=1), SIGMAS * noise_px / px_per_nm, lines_nm
        )
    return readings


def _line_widths(grid: GridFit, lines_nm: Floats) -> list[Reading]:
    """Return the FWHM of an opening's monochromatic image, as a Gaussian of the same variance."""
    landings, fit = grid.landings, grid.fit
    spots = landings.spots[:, landings.usable].sum(axis=0)
    centres_px = spots @ OFFSETS_PX / spots.sum(axis=1)
    spots_px2 = spots @ OFFSETS_PX**2 / spots.sum(axis=1) - centres_px**2 - SMOOTHING_PX**2
    mean_px2 = spots_px2 + landings.along[landings.usable, VARIANCE]
    terms = np.column_stack([np.ones_like(lines_nm), chromatic_share(grid.source.bands, lines_nm)])
    blurs = [BLUR, CHROMATIC_BLUR]
    variances_px2 = mean_px2.mean() - landings.model.blur_px2 + terms @ fit.parameters[blurs]
    errors_px2 = np.sqrt(((terms @ fit.covariance[np.ix_(blurs, blurs)]) * terms).sum(axis=1))
    widths_nm = FWHM_PER_SIGMA * np.sqrt(variances_px2.clip(_PIXEL_PX2))
    widths_nm /= abs(_px_per_nm(grid, lines_nm))
    shared_px2 = np.hypot(interval_of_mean(mean_px2), _PIXEL_PX2)
    shares = np.hypot(SIGMAS * errors_px2, shared_px2) / (2 * variances_px2)
    step_px, step_error_px = grid.curve().step_px
    return _readings(
        widths_nm, widths_nm * np.hypot(shares, SIGMAS * step_error_px / step_px), lines_nm
    )


def _along(grid: GridFit, travel: TravelFit, pan_mm: float, bands_nm: Floats) -> list[Reading]:
    """Return each band's position in the PAN frame, relative to the mean of all bands."""
    plane_mm, error_mm = travel.returning_zero_mm
    spread_px = grid.curve().shifts_px(bands_nm)
    px_per_mm = (spread_px - spread_px.mean()) / (travel.stops[0].position_mm - plane_mm)
    interval_mm = student_factor(len(travel.stops) - 3) * error_mm
    return _readings((pan_mm - plane_mm) * px_per_mm, interval_mm * abs(px_per_mm), bands_nm)


def _across(grid: GridFit, calibrated: Dispersion, bands_nm: Floats) -> list[Reading]:
    """Return each band's position across the dispersed frame, minus the calibrated position."""
    landings = grid.landings
    used = landings.usable & grid.openings.whole
    if not used.any():  # The slits' ends are outside the frame.
        return []
    across, errors = landings.across[used], landings.across_errors[used]
    rows, columns = grid.openings.places_px[:, used]
    from_pivot_px = _from_pivot_px(grid, bands_nm)
    off_px = across[:, SHIFT] + across[:, SCALE] * from_pivot_px
    off_px -= calibrated.offset_px(bands_nm[:, None], columns, rows)[1]
    noise_px = np.hypot(errors[:, SHIFT], errors[:, SCALE] * from_pivot_px).mean(axis=1)
    known_px = SIGMAS * noise_px / np.sqrt(used.sum())
    intervals_px = np.maximum(known_px, [interval_of_mean(one) for one in off_px])
    return _readings(off_px.mean(axis=1), intervals_px, bands_nm)
