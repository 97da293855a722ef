"""The fitted dispersion curve, with the uncertainty due to noise, wavelengths and glasses."""

from dataclasses import dataclass, replace

import numpy as np

from odis_rig.calibrate.geometry.form import CurveForm, flint_ripple
from odis_rig.calibrate.geometry.sources import Source
from odis_rig.calibrate.geometry.streak import (
    BEND,
    OFFSET,
    RIPPLE,
    STEP,
    LineStreakFit,
)
from odis_rig.core.values import Floats

_LEAST_RIPPLE_ERROR = 0.15


@dataclass(frozen=True, eq=False)
class Curve:
    factors_px: Floats
    """The coefficients of the constant and of the form's two terms."""
    covariance: Floats
    lines_nm: Floats
    form: CurveForm
    """The curve's form, with the fitted ripple if that was fitted."""

    @classmethod
    def of(
        cls, fit: LineStreakFit, source: Source, *, tolerance_nm: float | None = None
    ) -> "Curve":
        """`tolerance_nm` replaces the source's own uncertainty of its wavelengths."""
        if (form := source.form).fits_ripple:
            error = np.clip(
                fit.covariance[RIPPLE, RIPPLE] ** 0.5, _LEAST_RIPPLE_ERROR, form.ripple_error
            )
            form = replace(form, ripple=form.ripple + fit.parameters[RIPPLE], ripple_error=error)
        offset_px, step_px, bend = fit.parameters[[OFFSET, STEP, BEND]]
        factors_px = np.array([offset_px, step_px * (1 - bend), step_px * bend])
        jacobian = np.array([[1, 0, 0], [0, 1 - bend, -step_px], [0, bend, step_px]])
        lines_nm = np.array(source.lines_nm)
        off_nm = lines_nm + (source.tolerance_nm if tolerance_nm is None else tolerance_nm)
        errors_px = (form.design(off_nm) - form.design(lines_nm)) @ factors_px
        moves = np.linalg.pinv(form.design(lines_nm)) * errors_px
        covariance = jacobian @ fit.covariance[:3, :3] @ jacobian.T + moves @ moves.T
        return cls(factors_px, covariance, lines_nm, form)

    @property
    def step_px(self) -> tuple[float, float]:
        """The mean step and its uncertainty."""
        return float(self.factors_px[1:].sum()), float(np.sqrt(self.covariance[1:, 1:].sum()))

    @property
    def bend(self) -> tuple[float, float]:
        """The share of 1/λ⁴ in the curve, and its uncertainty."""
        variance = self._by_bend @ self.covariance @ self._by_bend
        return float(self.factors_px[2] / self.step_px[0]), float(np.sqrt(variance))

    def shifts_px(self, wavelengths_nm: Floats) -> Floats:
        return np.asarray(self.form.design(wavelengths_nm) @ self.factors_px)

    def errors_px(self, wavelengths_nm: Floats) -> Floats:
        """Return the standard errors. That of the curve's form grows away from the lines."""
        terms = self.form.design(wavelengths_nm)
        absorbed = (
            terms
            @ np.linalg.pinv(self.form.design(self.lines_nm))
            @ flint_ripple(self.form.bands, self.lines_nm)
        )
        form_px = (
            (flint_ripple(self.form.bands, wavelengths_nm) - absorbed)
            * self.step_px[0]
            * self.form.ripple_error
        )
        return np.asarray(np.sqrt(((terms @ self.covariance) * terms).sum(axis=1) + form_px**2))

    def with_glass_prior(self) -> "Curve":
        """Combine the fitted bend with the prior that is known from prism glasses."""
        (bend, error), (usual, spread) = self.bend, self.form.usual_bend
        gain = self.covariance @ self._by_bend / (error**2 + spread**2)
        covariance = self.covariance - np.outer(gain, self._by_bend) @ self.covariance
        return replace(
            self, factors_px=self.factors_px + gain * (usual - bend), covariance=covariance
        )

    @property
    def _by_bend(self) -> Floats:
        _, squared, fourth = self.factors_px
        return np.asarray(np.array([0, -fourth, squared]) / (squared + fourth) ** 2)
