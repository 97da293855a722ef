"""Fits a geometry that is smooth over the whole frame to the openings' streaks.

It refuses a spot that lies over 1.5 px off the geometry, as after a target has moved. If the optics
vary over the field, it also refuses a margin of over 300 px without a spot.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from odis_rig.calibrate.geometry.field import SCALE, SHIFT, VARIANCE, Landings, follow
from odis_rig.calibrate.geometry.grid import GridFit
from odis_rig.calibrate.geometry.openings import OFFSETS_PX, SMOOTHING_PX
from odis_rig.calibrate.geometry.streak import OFFSET, STEP
from odis_rig.calibrate.geometry.surface import FieldSurface, fit_surface
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.errors import CalibrationError
from odis_rig.core.geometry import ACROSS, ALONG, BLUR, STEP_ACROSS, STEP_ALONG, TERMS, Geometry
from odis_rig.core.values import Floats, Mask

_CURVE_NM = np.arange(440.0, 661, 5)
_NEGLIGIBLE_PX = 0.008
_NEGLIGIBLE_PX2 = 0.03
_STEPS_TO_THE_END = 10
_MAX_RESIDUAL_PX = 1.5
_UNIFORM_PX = 1.0
_MAX_EMPTY_MARGIN_PX = 300


@dataclass(frozen=True, eq=False)
class FieldMap:
    dispersion: Dispersion
    places_px: Floats
    """The openings' positions, as (row or column, opening)."""
    residuals_px: Floats
    """For each opening, how far the worse of its outer lines lies from the geometry's place."""
    across_errors: tuple[float, float] | None
    """The errors of the shift across (px) and of the tilt's tangent. None if not measured."""
    empty_margin_px: float
    """The widest margin of the frame that holds no opening."""


def map_field(grid: GridFit, landings: Landings, dispersed: Sequence[Floats]) -> FieldMap:
    """Fit the geometry to the `landings` that were found in the `dispersed` frames."""
    source, pans = grid.source, grid.pans
    model, openings, usable = landings.model, landings.openings, landings.usable
    shape = (pans[0].shape[0], pans[0].shape[1])
    step_px, pieces, used = model.parameters[STEP], landings, usable
    if openings.are_slits:
        pieces = follow(model, openings.only(usable).in_pieces(), pans, dispersed)
        used = pieces.misfits <= 3 * np.median(pieces.misfits) + 0.02
    places_px = pieces.openings.places_px[:, used]

    def surfaces(at_px: Floats, values: Floats, errors: Floats, base: float) -> list[FieldSurface]:
        """Fit one surface to the pivot's shift, and one to the step."""
        steps_px, step_errors_px = step_px * (base + values[:, SCALE]), step_px * errors[:, SCALE]
        least_px = _NEGLIGIBLE_PX / _STEPS_TO_THE_END
        return [
            fit_surface(
                at_px, shape, values[:, SHIFT], errors[:, SHIFT], negligible=_NEGLIGIBLE_PX
            ),
            fit_surface(at_px, shape, steps_px, step_errors_px, negligible=least_px),
        ]

    fitted_offset_px, fitted_step_px = grid.fit.parameters[[OFFSET, STEP]]
    curve_nm = source.bands.stretched(_CURVE_NM).round(6)
    steps = (grid.curve().shifts_px(curve_nm) - fitted_offset_px) / fitted_step_px
    ends = np.interp(source.span_nm, curve_nm, steps)
    polynomials, across_errors = np.zeros((5, TERMS, TERMS)), None
    shift, step = surfaces(places_px, pieces.along[used], pieces.along_errors[used], 1)
    polynomials[[ALONG, STEP_ALONG]] = shift.coefficients, step.coefficients
    residuals_px = shift.residuals + np.outer(ends, step.residuals)
    if (whole := usable & openings.whole).any():
        at_px = openings.places_px[:, whole]
        shift, step = surfaces(at_px, landings.across[whole], landings.across_errors[whole], 0)
        polynomials[[ACROSS, STEP_ACROSS]] = shift.coefficients, step.coefficients
        across_errors = shift.centre_error, step.centre_error / abs(step_px)
        if not openings.are_slits:
            residuals_px = np.hypot(residuals_px, shift.residuals + np.outer(ends, step.residuals))

    template = Dispersion(
        wavelengths_nm=tuple(curve_nm),
        shifts_px=tuple(steps),
        axis=openings.axis,
        measured_nm=source.span_nm,
        bands=source.bands,
    )
    geometry = Geometry(template, steps, polynomials, shape)
    polynomials[BLUR] = _blur(pieces, used, geometry.dispersion(), shape).coefficients
    margins_px = [places_px.min(axis=1), shape - places_px.max(axis=1)]
    field = FieldMap(
        geometry.dispersion(),
        places_px,
        abs(residuals_px).max(axis=0),
        across_errors,
        float(np.max(margins_px)),
    )
    _check(field)
    return field


def _blur(
    landings: Landings, used: Mask, unblurred: Dispersion, shape: tuple[int, int]
) -> FieldSurface:
    """Fit the blur, averaged over the measured directions, without the widening by the stretch."""
    places_px = landings.openings.places_px[:, used]
    spot = landings.spots[:, used].sum(axis=(0, 1)).clip(0)
    spot_px2 = np.cov(OFFSETS_PX, aweights=spot, ddof=0) - SMOOTHING_PX**2
    seen = [(landings.along, landings.along_errors)]
    if not landings.openings.are_slits:
        seen.append((landings.across, landings.across_errors))
    variances_px2, errors_px2 = np.mean(seen, axis=0)[:, used, VARIANCE]
    stretch = unblurred.magnification(*places_px[::-1]) - 1
    variances_px2 -= 2 * stretch * spot_px2 / len(seen)
    return fit_surface(
        places_px, shape, variances_px2, errors_px2, negligible=_NEGLIGIBLE_PX2, highest=2
    )


def _check(field: FieldMap) -> None:
    if (worst_px := field.residuals_px.max()) > _MAX_RESIDUAL_PX:
        raise CalibrationError(
            f"No smooth geometry fits the whole field: a spot's lines are {worst_px:.1f} px off "
            "it. Check that the target stayed still and flat, and that every spot is well lit."
        )
    if (
        field.empty_margin_px > _MAX_EMPTY_MARGIN_PX
        and field.dispersion.greatest_departure_px > _UNIFORM_PX
    ):
        raise CalibrationError(
            f"The optics vary over the field, and the grid leaves {field.empty_margin_px:.0f} px "
            f"at a side of the frame unmeasured. The limit is {_MAX_EMPTY_MARGIN_PX} px. Fill the "
            "frame with the grid, or use a smaller region."
        )
