"""The prism's curve, with its tilt, its common shift and its uncertainty."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from odis_rig.calibrate.estimators import standard_error
from odis_rig.calibrate.findings import Findings, Panel, Trace
from odis_rig.calibrate.geometry.grid import GridFit, curve_errors_px
from odis_rig.calibrate.geometry.openings import OFFSETS_PX
from odis_rig.calibrate.geometry.sources import BLUE_END_NM, RED_END_NM, Source
from odis_rig.calibrate.geometry.streak import OFFSET, STEP, implausibility, shifts_px
from odis_rig.calibrate.geometry.travel import (
    Scan,
    Stop,
    TravelFit,
    fit_scan,
    grid_request,
    record_scan,
)
from odis_rig.calibrate.keeping import Calibrated, Export, keep_from_files
from odis_rig.calibrate.recorded import read_lit
from odis_rig.calibrate.recorder import Recorder
from odis_rig.core.bands import BAND_CENTRES_NM
from odis_rig.core.calibration_record import DispersionResult, Estimate
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.values import Floats
from odis_rig.files.atomic import refuse_existing
from odis_rig.files.tables.dispersion import write_dispersion

_STOPS = ((1.0, False), (0.75, False), (0.5, False), (0.6, True), (0.4, True))
_NOTED_ACROSS_PX = 0.25
_CURVE_NM = np.arange(BLUE_END_NM - 10.0, RED_END_NM + 11, 5)
_BANDS_NM = np.array(BAND_CENTRES_NM, np.float64)
_MAX_FIT_ERROR_PX = 0.6
_MAX_FIELD_RESIDUAL_PX = 2.0
_NOTED_FIELD_RESIDUAL_PX = 0.5
_NOTED_IMPLAUSIBILITY = 2.0
_MAX_PAN_SPREAD_PX = 0.6
_SIDES = {"columns": ("left", "right"), "rows": ("up", "down")}


def measure_dispersion(
    recorder: Recorder, source: Source, exposure_s: float | None = None
) -> Findings:
    recorder.positioner()  # Refuses planes out of reach before the user sets anything up.
    plane_mm, by_light = recorder.planes.conjugate_mm, []
    for index in range(len(source.lights)):
        recorder.attend(grid_request(source, index))
        stops, frames = record_scan(recorder, plane_mm, _STOPS, exposure_s)
        by_light.append(frames)
    return fit_dispersion(source, Scan(plane_mm, stops, by_light))


def dispersion_from_files(
    source: Source, pans: Sequence[Path], dispersed: Sequence[Path], export: Export | None = None
) -> Calibrated:
    """One PAN and one dispersed file for each of the source's lights, from blue to red."""
    if not len(pans) == len(dispersed) == len(source.lights):
        count = "once" if len(source.lights) == 1 else "once for each filter, from blue to red"
        raise InputError(f"Give both `pan=` and `dispersed=`, each {count}.")
    paths = [path for pair in zip(pans, dispersed, strict=True) for path in pair]
    frames = read_lit(paths)
    scan = Scan(0.0, [Stop(1.0)], list(zip(frames[::2], frames[1::2], strict=True)))
    return keep_from_files(fit_dispersion(source, scan), paths, export)


def table_export(path: Path, *, overwrite: bool, inputs: Sequence[Path] = ()) -> Export:
    """Writes the curve as a table, and says what that cannot hold. Refuses a bad `path` at once."""
    refuse_existing(path, overwrite, inputs=inputs)

    def export(findings: Findings) -> list[str]:
        assert isinstance(findings.result, DispersionResult)
        curve = findings.result.dispersion
        write_dispersion(curve, path, overwrite=overwrite)
        notes = [f'Reconstruct with `dispersion="{path}"` `axis="rows"`.'] * (curve.axis == "rows")
        if (across_px := curve.greatest_cross_shift_px) > _NOTED_ACROSS_PX:
            notes.append(
                f"The table leaves out the tilt and the shift across, which reach {across_px:.1f} "
                "px. Turn the prism or the camera until the spectra run along the pixels."
            )
        return notes

    return export


def fit_dispersion(source: Source, scan: Scan) -> Findings:
    grid, travel = fit_scan(source, scan)
    parameters = grid.fit.parameters
    if (worst_px := curve_errors_px(grid.fit_covariance, _BANDS_NM).max()) > _MAX_FIT_ERROR_PX:
        raise CalibrationError(
            f"The fit leaves the curve uncertain by {worst_px:.1f} px. Use more light, more or "
            "smaller pinholes, or a source with sharper lines."
        )
    covariance = grid.covariance
    residual_px = _field_residual_px(grid)
    (cross_px, slope), (cross_error_px, slope_error) = _across(grid)
    measured_nm = max(min(source.lines_nm), BLUE_END_NM), min(max(source.lines_nm), RED_END_NM)
    curve = Dispersion(
        wavelengths_nm=tuple(_CURVE_NM),
        shifts_px=tuple(shifts_px(parameters, _CURVE_NM).round(4)),
        axis=grid.openings.axis,
        tilt_deg=np.degrees(np.arctan(slope)),
        cross_shift_px=cross_px,
        measured_nm=measured_nm,
    )
    blue_side, red_side = _SIDES[curve.axis][:: 1 if parameters[STEP] > 0 else -1]
    step_px = abs(parameters[STEP])
    figures = [
        Estimate("mean_step_px", "Mean step", step_px, grid.step_error_px, "px per 10 nm"),
        *([travel.step_per_mm(grid)] if travel else []),
        Estimate("axis", "Dispersed over the", curve.axis),
        Estimate("blue_towards", "Blue lands", blue_side),
        Estimate("red_towards", "Red lands", red_side),
        *_shift_figures(curve, covariance),
        Estimate("cross_shift_px", "Common shift across", cross_px, cross_error_px, "px"),
        Estimate("tilt_deg", "Tilt", curve.tilt_deg, np.degrees(slope_error), "°"),
        Estimate("worst_residual_px", "Worst residual over the field", residual_px, unit="px"),
        Estimate("misfit_percent", "Misfit of the profile", 100 * grid.fit.misfit, unit="%"),
        Estimate("openings", "Pinholes or slits used", int(grid.used.sum())),
    ]
    panels = [_profile_panel(grid), _curve_panel(curve, source, covariance)]
    lost_mm = 0.0
    if travel:
        _check_pan_plane(travel, scan)
        lost_mm = travel.outward_zero_mm[0] - scan.pan_mm
        panels.append(travel.panel())
    return Findings(
        DispersionResult(dispersion=curve, lost_travel_mm=lost_mm),
        tuple(figures),
        tuple(panels),
        _notes(curve, grid, residual_px),
    )


def _extrapolated_spans_nm(curve: Dispersion) -> tuple[tuple[float, float], ...]:
    first_nm, last_nm = curve.measured_nm or (BLUE_END_NM, RED_END_NM)
    spans = (BLUE_END_NM, first_nm), (last_nm, RED_END_NM)
    return tuple((start, end) for start, end in spans if start < end)


def _field_residual_px(grid: GridFit) -> float:
    ends_px = shifts_px(grid.fit.parameters, [min(grid.source.lines_nm), max(grid.source.lines_nm)])
    residuals_px = grid.field.extra_shifts_px + np.outer(ends_px, grid.field.extra_scales)
    if (worst_px := float(abs(residuals_px).max())) > _MAX_FIELD_RESIDUAL_PX:
        raise CalibrationError(
            f"One curve does not fit the whole field: a spot's lines are {worst_px:.1f} px off "
            "it. Check that the target stayed still and that the prism is square to the beam, or "
            "use a smaller region."
        )
    return worst_px


def _across(grid: GridFit) -> tuple[Floats, Floats]:
    """The cross shift and the tilt's tangent, and their uncertainties."""
    whole = grid.openings.whole[grid.used]
    if not whole.any():
        return np.zeros(2), np.zeros(2)
    samples = np.array([grid.field.cross_shifts_px, grid.field.slopes])[:, whole]
    within = np.sqrt(np.diag(grid.field.across_covariances[whole].sum(axis=0))) / whole.sum()
    return samples.mean(axis=1), np.maximum(within, [standard_error(one) for one in samples])


def _shift_figures(curve: Dispersion, covariance: Floats) -> list[Estimate]:
    shown_nm = _BANDS_NM[::5]
    figures = []
    for at_nm, shift_px, error_px in zip(
        shown_nm, curve.shift_px(shown_nm), curve_errors_px(covariance, shown_nm), strict=True
    ):
        beyond = any(
            start <= at_nm <= end and at_nm not in (curve.measured_nm or ())
            for start, end in _extrapolated_spans_nm(curve)
        )
        label = f"Shift at {at_nm:g} nm{' (extrapolated)' * beyond}"
        figures.append(Estimate(f"shift_{at_nm:g}_nm_px", label, shift_px, error_px, "px"))
    common_px, error_px = float(curve.shift_px(550)), np.sqrt(covariance[OFFSET, OFFSET])
    return [*figures, Estimate("common_shift_px", "Common shift along", common_px, error_px, "px")]


def _check_pan_plane(travel: TravelFit, scan: Scan) -> None:
    plane_mm, error_mm = travel.returning_zero_mm
    off_mm = abs(plane_mm - scan.pan_mm)
    px_per_mm = abs(travel.step_px_per_mm[0]) * (len(BAND_CENTRES_NM) - 1)
    if (off_mm - 2 * error_mm) * px_per_mm > _MAX_PAN_SPREAD_PX:
        raise CalibrationError(
            f"The PAN frame is taken at {scan.pan_mm:.3f} mm, but the lines meet at "
            f"{plane_mm:.3f} mm, so its colours lie {off_mm * px_per_mm:.1f} px apart. Run "
            "`odis calibrate conjugate` first."
        )


def _notes(curve: Dispersion, grid: GridFit, residual_px: float) -> tuple[str, ...]:
    notes = []
    if spans := _extrapolated_spans_nm(curve):
        listed = " and ".join(f"from {start:.0f} to {end:.0f} nm" for start, end in spans)
        notes.append(f"The curve is extrapolated {listed}, beyond the source's main lines.")
    unusual = implausibility(*grid.fit.parameters[:3]) > _NOTED_IMPLAUSIBILITY
    if grid.source.has_no_line_to_spare and unusual:
        notes.append(
            "The curve's shape or its common shift is unusual, and three lines cannot reveal a "
            "wrong wavelength. Check them, or add a fourth."
        )
    if not grid.openings.whole[grid.used].any():
        notes.append(
            "The slits' ends are outside the frame, so the tilt and the shift across were not "
            "measured and are taken as zero. Pinholes measure both."
        )
    if residual_px > _NOTED_FIELD_RESIDUAL_PX:
        notes.append(
            f"The curve is off by up to {residual_px:.1f} px in parts of the field, and the "
            "wavelengths there are less sure."
        )
    return tuple(notes)


def _profile_panel(grid: GridFit) -> Panel:
    offsets_px = OFFSETS_PX[grid.fit.cell]
    observed = np.sum([streak.observed[grid.fit.cell] for streak in grid.streaks], axis=0)
    traces = (
        Trace("measured", offsets_px, observed, "points"),
        Trace("fit", offsets_px, np.sum(grid.fit.modelled, axis=0)),
    )
    return Panel("Mean dispersed spot", "Shift (px)", "Share of the spot's light", traces)


def _curve_panel(curve: Dispersion, source: Source, covariance: Floats) -> Panel:
    shifts, errors_px = curve.shift_px(_BANDS_NM), curve_errors_px(covariance, _BANDS_NM)
    traces = (
        Trace("main lines", source.lines_nm, curve.shift_px(source.lines_nm), "points"),
        Trace(f"fit, uncertain by up to {errors_px.max():.2f} px", _BANDS_NM, shifts),
    )
    spans = _extrapolated_spans_nm(curve)
    return Panel(
        "Curve", "Wavelength (nm)", "Shift (px)", traces, marked=spans, marked_label="extrapolated"
    )
