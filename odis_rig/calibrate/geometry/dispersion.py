"""The `dispersion` routine: the curve, and how it varies over the field and with the travel.

Each spot's dispersed profile is fitted as its PAN profile, convolved with the source's spectrum
(`streak`). The geometry that results varies with:

- the wavelength, as a + b/λ² + c/λ⁴ and a fixed 1/λ⁶ term (`form`);
- the position, as polynomials for the shift, the spectrum's length and the blur (`mapping`);
- the travel, as a parabola through the conjugate plane and one stop on each side.

The stage visits five stops on the profile's side, and one beyond the conjugate plane if the soft
limits leave 15% of the travel there. Last, white light gives the filter's edges (`filter_edges`).
The reported curve is that of the frame's centre, and `uncertainty` gives its error.

This module refuses a curve that noise leaves uncertain by over 0.3 px, a PAN frame whose colours
lie over 0.6 px apart, and sides that differ from proportion by over 1.5 px. `refusals`,
`plausibility`, `mapping` and `filter_edges` hold the other reasons to refuse.

One recorded pair cannot show that its PAN frame was slightly off the conjugate plane. An error of
0.15 mm moves the curve's ends by up to 0.9 px.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from odis_rig.calibrate.findings import Findings
from odis_rig.calibrate.geometry.filter_edges import (
    WhitePair,
    is_very_wide,
    measure_edges_nm,
    record_white_pair,
    shows_edges,
)
from odis_rig.calibrate.geometry.form import STEPS
from odis_rig.calibrate.geometry.grid import GridFit, out_of_proportion
from odis_rig.calibrate.geometry.mapping import FieldMap, map_field
from odis_rig.calibrate.geometry.plausibility import check_lines
from odis_rig.calibrate.geometry.plots import curve_panel, field_panels, profile_panel
from odis_rig.calibrate.geometry.sources import Source
from odis_rig.calibrate.geometry.surface import SAME_PLACE_PX
from odis_rig.calibrate.geometry.travel import (
    CalibrationStop,
    Scan,
    ScanFit,
    TravelFit,
    fit_scan,
    grid_request,
    record_scan,
)
from odis_rig.calibrate.geometry.uncertainty import Uncertainty
from odis_rig.calibrate.keeping import Calibrated, Export, keep_from_files
from odis_rig.calibrate.recorded import read_lit
from odis_rig.calibrate.recorder import Recorder
from odis_rig.core.calibration_record import DispersionResult, Estimate, FarSide
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.errors import CalibrationError, InputError

_STOPS = ((1.0, False), (0.75, False), (0.5, False), (0.6, True), (0.4, True))
_LEAST_FAR_SHARE = 0.15
_MAX_FIT_ERROR_PX = 0.3
_MAX_PAN_SPREAD_PX = 0.6
_MAX_ASYMMETRY_PX = 1.5
_NOTED_RESIDUAL_PX = 0.5
_NOTED_MARGIN_PX = 300
_NOTED_EXCESS_PX = 0.25
_SIDES = {"columns": ("left", "right"), "rows": ("up", "down")}


def measure_dispersion(
    recorder: Recorder, source: Source, exposure_s: float | None = None
) -> Findings:
    recorder.positioner()  # Refuses planes out of reach before the user sets anything up.
    plane_mm, by_light = recorder.planes.conjugate_mm, []
    plan = (*_STOPS, *_far_stop(recorder))
    for index in range(len(source.lights)):
        recorder.attend(grid_request(source, index))
        stops, frames = record_scan(recorder, plane_mm, plan, exposure_s)
        by_light.append(frames)
    scan = Scan(plane_mm, stops, by_light)
    fitted = fit_scan(source, scan)
    return _findings(scan, fitted, partial(record_white_pair, recorder, fitted))


def _far_stop(recorder: Recorder) -> list[tuple[float, bool]]:
    """Plan a stop beyond the conjugate plane, at the full travel or at the soft limit."""
    planes, instrument = recorder.planes, recorder.instrument
    limit_mm = instrument.stage.limits_mm[planes.travel_mm < 0]
    room_mm = abs(limit_mm - planes.conjugate_mm) - instrument.profile.stage.tolerance_mm
    share = min(room_mm / abs(planes.travel_mm), 1)
    return [(-share, True)] * (share >= _LEAST_FAR_SHARE)


def dispersion_from_files(
    source: Source,
    pans: Sequence[Path],
    dispersed: Sequence[Path],
    export: Export | None = None,
    *,
    white_pan: Path | None = None,
    white_dispersed: Path | None = None,
) -> Calibrated:
    """Measure the geometry from frames that other software recorded.

    `pans` and `dispersed` hold one file for each of the source's lights, from blue to red.
    `white_pan` and `white_dispersed` show the same grid at the same two planes in white light.
    They give the filter's edges, which check the source's wavelengths.
    """
    if not len(pans) == len(dispersed) == len(source.lights):
        count = "once" if len(source.lights) == 1 else "once for each filter, from blue to red"
        raise InputError(f"Give both `pan=` and `dispersed=`, each {count}.")
    white_paths = [path for path in (white_pan, white_dispersed) if path]
    if len(white_paths) == 1:
        raise InputError("A white-light pair needs both `white_pan=` and `white_dispersed=`.")
    paths = [path for pair in zip(pans, dispersed, strict=True) for path in pair] + white_paths
    frames = read_lit(paths)
    pairs = list(zip(frames[::2], frames[1::2], strict=True))
    white = pairs.pop() if white_paths else None
    findings = fit_dispersion(source, Scan(0.0, [CalibrationStop(1.0)], pairs), white)
    return keep_from_files(findings, paths, export)


def fit_dispersion(source: Source, scan: Scan, white: WhitePair | None = None) -> Findings:
    return _findings(scan, fit_scan(source, scan), lambda: white)


def _findings(scan: Scan, fitted: ScanFit, white_pair: Callable[[], WhitePair | None]) -> Findings:
    """`white_pair` is called only once the lines have passed their own checks."""
    grid, travel, source = fitted.grid, fitted.travel, fitted.grid.source
    lit_nm = np.clip(source.bands.centres_nm, *source.span_nm)
    if (worst_px := grid.curve(0).errors_px(lit_nm).max()) > _MAX_FIT_ERROR_PX:
        raise CalibrationError(
            f"The fit leaves the curve uncertain by {worst_px:.1f} px. Use more light, more or "
            "smaller pinholes, or a source with sharper lines."
        )
    field = map_field(grid, grid.landings, fitted.frames[0])
    curve = field.dispersion
    curve.check_separates_bands()
    check_lines(grid, curve)
    result = DispersionResult(dispersion=curve)
    figures, panels, notes = _field_figures(field, grid), field_panels(field), _notes(field, source)
    if travel:
        _check_pan_plane(travel, scan)
        far_side = None
        if (far_mm := scan.stops[-1].position_mm - travel.returning_zero_mm[0]) * (
            near_mm := scan.stops[0].position_mm - travel.outward_zero_mm[0]
        ) < 0:
            far = map_field(grid, fitted.landings[-1], fitted.frames[-1]).dispersion
            far_side = FarSide(prism_mm=far_mm, dispersion=far)
            figures += _far_figures(far_side, curve.scaled(far_mm / near_mm), field)
        else:
            notes.append(
                "The soft limits leave no room beyond the conjugate plane, so that side was not "
                "measured. A sweep gains most from both sides."
            )
        result = DispersionResult(
            dispersion=curve,
            lost_travel_mm=travel.outward_zero_mm[0] - scan.pan_mm,
            backlash_mm=travel.backlash_mm[0],
            far_side=far_side,
        )
        panels.append(travel.panel())

    white = white_pair() if shows_edges(curve) else None
    if edges_nm := white and measure_edges_nm(grid, curve, white):
        figures += [
            Estimate("blue_edge_nm", "Filter's blue edge", edges_nm[0], unit="nm"),
            Estimate("red_edge_nm", "Filter's red edge", edges_nm[1], unit="nm"),
        ]
    uncertainty = Uncertainty.of(grid, edges_nm)
    step, *shifts = _curve_figures(curve, grid, uncertainty)
    per_mm = [travel.step_per_mm(grid, uncertainty.step_error_px)] if travel else []
    notes += _uncertainty_notes(uncertainty, source)
    if edges_nm is None:
        notes.append(_without_edges(curve, on_a_rig=travel is not None))
    stated: dict[str, object] = {"dispersion": uncertainty.stated_in(curve)}
    if side := result.far_side:
        far = uncertainty.stated_in(side.dispersion)
        stated["far_side"] = side.model_copy(update={"dispersion": far})
    return Findings(
        result.model_copy(update={"filter_edges_nm": edges_nm, **stated}),
        (step, *per_mm, *shifts, *figures),
        (profile_panel(grid), curve_panel(curve, source, uncertainty), *panels),
        tuple(notes),
    )


def _uncertainty_notes(uncertainty: Uncertainty, source: Source) -> list[str]:
    """Add a note if an undetectable wavelength error dominates the stated uncertainty."""
    bands_nm = np.array(source.bands.centres_nm)
    stated_px, own_px = (one.errors_px(bands_nm) for one in (uncertainty, uncertainty.curve))
    if (stated_px - own_px).max() <= _NOTED_EXCESS_PX:
        return []
    if source.typed:
        mistake = "one wavelength that is a few nanometres wrong"
        weakest_nm = bands_nm[stated_px.argmax()]
        nearest_nm = min(source.lines_nm, key=lambda line_nm: abs(line_nm - weakest_nm))
        remedy = f" To reduce it, add a line 20 to 40 nm from the one at {nearest_nm:g} nm."
    else:
        mistake, remedy = "a lamp whose lines all lie a few nanometres from the listed ones", ""
    return [
        f"The stated uncertainty reaches {stated_px.max():.2f} px, because these frames cannot "
        f"rule out {mistake}. If every wavelength is right within {source.tolerance_nm:g} nm, it "
        f"is at most {own_px.max():.2f} px.{remedy}"
    ]


def _without_edges(curve: Dispersion, *, on_a_rig: bool) -> str:
    if is_very_wide(curve):
        cause, remedy = "do not show in so wide a range", "use more lines"
    elif not shows_edges(curve):
        cause, remedy = "do not show in so short a spectrum", "use a longer travel"
    elif on_a_rig:
        cause = "were not seen, because the light was not changed to white"
        remedy = "run the routine in a terminal, where it waits for the change of lamp"
    else:
        cause = "were not measured"
        remedy = "record the same grid in white light, and give `white_pan=` and `white_dispersed=`"
    return (
        f"The filter's edges {cause}. Without them, the curve is not checked, and a later shift "
        "of the prism cannot be corrected. To check the wavelengths and reduce the uncertainty, "
        f"{remedy}."
    )


def _curve_figures(curve: Dispersion, grid: GridFit, uncertainty: Uncertainty) -> list[Estimate]:
    step_px, (first_nm, last_nm) = curve.mean_step_px, grid.source.span_nm
    blue_side, red_side = _SIDES[curve.axis][:: 1 if step_px > 0 else -1]

    def shift(key: str, label: str, at_nm: float) -> Estimate:
        error_px = uncertainty.errors_px(np.array([at_nm], np.float64))[0]
        label += " (extrapolated)" * (not first_nm <= at_nm <= last_nm)
        return Estimate(key, label, float(curve.shift_px(at_nm)), error_px, "px")

    return [
        Estimate(
            "mean_step_px",
            "Mean step",
            abs(step_px),
            uncertainty.step_error_px / grid.source.form.bands_per_step,
            f"px per {curve.bands.step_nm:g} nm",
        ),
        Estimate("axis", "Dispersed over the", curve.axis),
        Estimate("blue_towards", "Blue lands", blue_side),
        Estimate("red_towards", "Red lands", red_side),
        *(
            shift(f"shift_{nm:g}_nm_px", f"Shift at {nm:g} nm", nm)
            for nm in np.linspace(*curve.bands.ends_nm, 5)
        ),
        shift("common_shift_px", "Common shift along", curve.bands.middle_nm),
    ]


def _field_figures(field: FieldMap, grid: GridFit) -> list[Estimate]:
    curve, (cross_error_px, slope_error) = field.dispersion, field.across_errors or (0, 0)
    assert curve.field is not None
    rows, columns = curve.field.lattice
    stretch = float(np.mean(curve.magnification(columns, rows))) - 1
    spread = abs(curve.field.at(curve.field.spread, columns, rows)).max()
    blur_px = math.sqrt(curve.blur_px2(columns, rows).mean())
    return [
        Estimate(
            "cross_shift_px", "Common shift across", curve.cross_shift_px, cross_error_px, "px"
        ),
        Estimate("tilt_deg", "Tilt", curve.tilt_deg, np.degrees(slope_error), "°"),
        Estimate("stretch_percent", "Stretch of the frame's area", 100 * stretch, unit="%"),
        Estimate("spread_percent", "Greatest change of the spread", 100 * spread, unit="%"),
        Estimate(
            "departure_px",
            "Greatest departure from the curve",
            curve.greatest_departure_px,
            unit="px",
        ),
        Estimate("blur_px", "Blur added (σ, mean)", blur_px, unit="px"),
        Estimate(
            "worst_residual_px",
            "Worst residual over the field",
            field.residuals_px.max(),
            unit="px",
        ),
        Estimate("misfit_percent", "Misfit of the profile", 100 * grid.fit.misfit, unit="%"),
        Estimate("openings", "Pinholes or slits used", int(grid.landings.usable.sum())),
    ]


def _far_figures(far: FarSide, mirrored: Dispersion, field: FieldMap) -> list[Estimate]:
    """A prism's shifts are in proportion to its travel, so the two sides check each other."""
    place = np.array(mirrored.bands.ends_nm)[:, None], *field.places_px[::-1]
    apart_px = np.hypot(*np.subtract(far.dispersion.offset_px(*place), mirrored.offset_px(*place)))
    if apart_px.max() > _MAX_ASYMMETRY_PX:
        raise out_of_proportion()
    return [
        Estimate("far_travel_mm", "Travel beyond the conjugate plane", far.prism_mm, unit="mm"),
        Estimate("asymmetry_px", "Asymmetry of the two sides", apart_px.max(), unit="px"),
    ]


def _check_pan_plane(travel: TravelFit, scan: Scan) -> None:
    plane_mm, error_mm = travel.returning_zero_mm
    off_mm = abs(plane_mm - scan.pan_mm)
    px_per_mm = abs(travel.step_px_per_mm[0]) * STEPS
    if (off_mm - 2 * error_mm) * px_per_mm > _MAX_PAN_SPREAD_PX:
        raise CalibrationError(
            f"The PAN frame is taken at {scan.pan_mm:.3f} mm, but the lines meet at "
            f"{plane_mm:.3f} mm, so its colours lie {off_mm * px_per_mm:.1f} px apart. Run "
            "`odis calibrate conjugate` first."
        )


def _notes(field: FieldMap, source: Source) -> list[str]:
    notes = []
    if spans := source.unlit_nm:
        listed = " and ".join(f"from {start:.0f} to {end:.0f} nm" for start, end in spans)
        notes.append(f"The curve is extrapolated {listed}, beyond the source's main lines.")
    if field.across_errors is None:
        notes.append(
            "The slits' ends are outside the frame, so the tilt and the shift across were not "
            "measured and are taken as zero. Pinholes measure both."
        )
    if (residual_px := field.residuals_px.max()) > _NOTED_RESIDUAL_PX:
        notes.append(
            f"The geometry is off by up to {residual_px:.1f} px in parts of the field, so the "
            "wavelengths there are less accurate."
        )
    if np.ptp(field.places_px[int(field.dispersion.axis == "columns")]) < SAME_PLACE_PX:
        notes.append(
            "No two spots lie apart along the dispersion, so the stretch of the frame was not "
            "measured. A doublet prism can stretch it by 2%. Use a larger region or a finer grid."
        )
    if field.empty_margin_px > _NOTED_MARGIN_PX:
        notes.append(
            f"The grid leaves {field.empty_margin_px:.0f} px at a side of the frame unmeasured, "
            "so the geometry is extrapolated there. Fill the frame with the grid."
        )
    return notes
