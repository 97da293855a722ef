"""Fits the lines' spread against the stage's position, and extrapolates it to zero spread."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from odis_rig.calibrate.estimators import regress
from odis_rig.calibrate.findings import Panel, Trace
from odis_rig.calibrate.geometry.field import Landings
from odis_rig.calibrate.geometry.form import STEPS
from odis_rig.calibrate.geometry.grid import GridFit, fit_grid
from odis_rig.calibrate.geometry.openings import cleaned
from odis_rig.calibrate.geometry.refusals import PrismFaultError
from odis_rig.calibrate.geometry.sources import Source
from odis_rig.calibrate.geometry.streak import STEP
from odis_rig.calibrate.recorder import Recorder, Request
from odis_rig.core.calibration_record import Estimate
from odis_rig.core.threads import side_by_side
from odis_rig.core.values import Floats, Pixels

_MAX_SCATTER_MM = 0.04


class CalibrationStop(NamedTuple):
    position_mm: float
    returning: bool = False
    """Whether the stage arrived while moving towards the conjugate plane."""


@dataclass(frozen=True, eq=False)
class Scan:
    """A grid's frames. The first stop is at the defocused plane."""

    pan_mm: float
    stops: Sequence[CalibrationStop]
    frames: Sequence[Sequence[Pixels]]
    """For each of the source's lights: the PAN frame, then one frame for each stop."""


@dataclass(frozen=True, eq=False)
class TravelFit:
    stops: Sequence[CalibrationStop]
    steps_px: Floats
    step_px_per_mm: tuple[float, float]
    """This and the next three fields each hold a value and its uncertainty."""
    outward_zero_mm: tuple[float, float]
    returning_zero_mm: tuple[float, float]
    backlash_mm: tuple[float, float]
    step_nm: float
    """The wavelength interval of one calibration step."""

    def step_per_mm(self, grid: GridFit, step_error_px: float) -> Estimate:
        """Every stop is measured with the grid's curve, so all of them share its uncertainty."""
        step_px = grid.curve().step_px[0]
        slope, scatter = np.multiply(self.step_px_per_mm, step_px / grid.fit.parameters[STEP])
        error = float(np.hypot(scatter, slope * step_error_px / step_px))
        label = "Step per mm of travel"
        bands, unit = grid.source.form.bands_per_step, f"px per {grid.source.bands.step_nm:g} nm"
        return Estimate("step_px_per_mm", label, abs(slope) / bands, error / bands, unit)

    def panel(self) -> Panel:
        ends_mm = np.sort([self.outward_zero_mm[0], *np.transpose(self.stops)[0]])
        line = Trace("fit", ends_mm, self.step_px_per_mm[0] * (ends_mm - self.outward_zero_mm[0]))
        traces = (*self._by_heading(self.steps_px), line)
        return Panel(
            "Step against position", "Stage (mm)", f"Mean step (px per {self.step_nm:g} nm)", traces
        )

    def lag_panel(self) -> Panel:
        prism_mm = self.outward_zero_mm[0] + self.steps_px / self.step_px_per_mm[0]
        traces = self._by_heading(1e3 * (prism_mm - [stop.position_mm for stop in self.stops]))
        label = "Prism position minus outward fit (µm)"
        return Panel("Backlash and scatter", "Stage (mm)", label, traces)

    def _by_heading(self, values: Floats) -> tuple[Trace, ...]:
        positions_mm, returning = np.transpose(self.stops)
        headings = ("moving out", returning == 0), ("moving back", returning == 1)
        return tuple(
            Trace(label, positions_mm[own], values[own], "points")
            for label, own in headings
            if own.any()
        )


class ScanFit(NamedTuple):
    grid: GridFit
    travel: TravelFit | None
    """None if there are fewer than three stops."""
    frames: Sequence[Sequence[Floats]]
    """For each stop, a cleaned frame of each light."""
    landings: Sequence[Landings]


def grid_request(source: Source, index: int) -> Request:
    instruction = (
        "Take the cap off. Focus on a grid of pinholes or slits, about 100 px apart on the "
        f"sensor. Light it with {source.name} and nothing else."
    )
    if len(source.lights) > 1:
        change = f"Put the {source.lines_nm[index]:g} nm filter in front of the lamp."
        instruction = f"{change} Leave the grid as it is." if index else f"{instruction} {change}"
    return Request(instruction, "pinholes", source.lights[index].simulated_lamp)


def record_scan(
    recorder: Recorder,
    plane_mm: float,
    plan: Sequence[tuple[float, bool]],
    exposure_s: float | None,
) -> tuple[list[CalibrationStop], list[Floats]]:
    """Take a scan. Return the stops as read back, and the PAN frame followed by each stop's frame.

    `plan` gives each stop's share of the travel, and whether the stage arrives there moving back.
    """
    positioner = recorder.positioner(plane_mm)
    positioner.go_to("conjugate")
    exposure_s = exposure_s or recorder.find_exposure_s()
    frames = [recorder.signal(recorder.lit_frames(exposure_s, 4), exposure_s)]
    stops: list[CalibrationStop] = []
    for share, returning in plan:
        target_mm = plane_mm + share * recorder.planes.travel_mm
        if stops and abs(stops[-1].position_mm - target_mm) < 0.1:
            positioner.go_to("conjugate")  # Each visit is a whole stroke, as in a capture.
        heading = recorder.planes.heading("conjugate" if returning else "defocused")
        count = 1 if stops and share > 0 else 4
        stops.append(CalibrationStop(positioner.approach(target_mm, heading), returning))
        frames.append(recorder.signal(recorder.frames(exposure_s, count), exposure_s))
    return stops, frames


def fit_scan(source: Source, scan: Scan) -> ScanFit:
    by_light = [cleaned(frames[0], frames[1:]) for frames in scan.frames]
    pans, *frames = zip(*by_light, strict=True)
    grid = fit_grid(source, pans, frames[0])
    travels_mm = np.array([stop.position_mm for stop in scan.stops]) - scan.pan_mm
    later = zip(frames[1:], travels_mm[1:] / travels_mm[0], strict=True)
    landings = [grid.landings, *side_by_side(lambda stop: grid.followed(*stop), later)]
    steps_px = np.array([grid.step_px(one) for one in landings])
    travel = (
        fit_travel(scan.stops, steps_px, source.bands.span_nm / STEPS)
        if len(scan.stops) >= 3
        else None
    )
    return ScanFit(grid, travel, frames, landings)


def fit_travel(stops: Sequence[CalibrationStop], steps_px: Floats, step_nm: float) -> TravelFit:
    positions_mm, returning = np.transpose(stops)
    fit = regress([1.0, steps_px, returning], positions_mm)
    scatter_mm = float(np.sqrt(np.mean(fit.residuals**2)))
    if scatter_mm > _MAX_SCATTER_MM:
        raise PrismFaultError(
            f"The lines' spread departs from a straight line by {scatter_mm * 1e3:.0f} µm of "
            f"travel, and the limit is {_MAX_SCATTER_MM * 1e3:.0f} µm. Check that the prism is "
            "fixed to the stage. In the profile, approach_mm must exceed the backlash, and "
            "settle_s must be long enough for vibration to stop."
        )
    zero_mm, mm_per_px, lag_mm = fit.values
    zero_error_mm, slope_error, lag_error_mm = fit.uncertainties
    both = np.array([1, 0, 1])
    return TravelFit(
        stops=stops,
        steps_px=steps_px,
        step_px_per_mm=(1 / mm_per_px, slope_error / mm_per_px**2),
        outward_zero_mm=(zero_mm, zero_error_mm),
        returning_zero_mm=(zero_mm + lag_mm, float(np.sqrt(both @ fit.covariance @ both))),
        backlash_mm=(lag_mm * np.sign(zero_mm - positions_mm[0]), lag_error_mm),
        step_nm=step_nm,
    )
