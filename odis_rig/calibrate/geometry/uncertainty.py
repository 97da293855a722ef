"""The curve's uncertainty, including errors in the source's wavelengths that the fit cannot see.

The basic uncertainty covers noise, the 1/λ⁶ term and the tolerance of the source's wavelengths.

Three lines fix the curve's three coefficients, so a wrong wavelength fits as well as the right one.
The curve is therefore fitted again with each wavelength left free in turn, and the worst result is
stated. Only the other lines, the shape that glasses give, and the filter's edges limit such a
mistake. The edges help at the red end, and hardly at the blue end.

For a lamp, the mistake is a common offset of all its lines. It is included only if white light has
not shown the filter's edges.
"""

from dataclasses import dataclass

import numpy as np

from odis_rig.calibrate.geometry.curve import Curve
from odis_rig.calibrate.geometry.form import flint_ripple
from odis_rig.calibrate.geometry.grid import GridFit
from odis_rig.calibrate.geometry.plausibility import bends_like_glass, line_misses
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.values import Floats

FILTER_TOLERANCE_NM = 5.0
"""How far a filter's edge may lie from its nominal wavelength."""
_EDGE_ERROR_NM = 0.8
_MISTAKE_NM = 5.0
"""The prior standard deviation of a mistake."""
_STEP = np.array([0.0, 1, 1, 0, 0])
_RIPPLE, _SIZE = 3, 4
"""A refit's unknowns are the curve's three factors, the flint's ripple and the mistake's size."""


@dataclass(frozen=True, eq=False)
class Mistake:
    """A refit in which one wavelength is wrong, or all of a lamp's lines are offset equally."""

    line_nm: float | None
    changes: Floats
    """How the refit's unknowns differ from those of the reported curve."""
    covariance: Floats

    @property
    def size_nm(self) -> tuple[float, float]:
        """The true wavelength minus the given one, and its uncertainty."""
        return float(self.changes[_SIZE]), float(np.sqrt(self.covariance[_SIZE, _SIZE]))

    def rms_of(self, terms: Floats) -> Floats:
        """Return the reported curve's RMS error, for each linear combination in `terms`."""
        variances = ((terms @ self.covariance) * terms).sum(axis=-1)
        return np.asarray(np.sqrt((terms @ self.changes) ** 2 + variances))


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """One standard deviation, under the mistake that matters most for each value."""

    curve: Curve
    mistakes: tuple[Mistake, ...]

    @classmethod
    def of(cls, grid: GridFit, edges_nm: tuple[float, float] | None = None) -> "Uncertainty":
        """`edges_nm` are where the curve puts the filter's edges, if they were seen."""
        source, curve = grid.source, grid.curve()
        if edges_nm and not source.typed:  # Another lamp would have put them far out of place.
            return cls(curve, ())
        lines_nm = np.array(source.lines_nm)
        lines, misses, errors = _line_equations(grid, curve)
        others = _other_equations(grid, curve, edges_nm)
        mistakes = []
        for line_nm in source.lines_nm if source.typed else (None,):
            wrong = lines_nm == line_nm if line_nm else True
            lines[:, _SIZE] = wrong * _slopes_px_per_nm(curve, lines_nm)
            system = np.vstack([np.c_[lines, misses] / errors[:, None], others])
            inverse = np.linalg.pinv(system[:, :-1])
            mistakes.append(Mistake(line_nm, inverse @ system[:, -1], inverse @ inverse.T))
        return cls(curve, tuple(mistakes))

    def errors_px(self, wavelengths_nm: Floats) -> Floats:
        by_mistake = (one.rms_of(_terms(self.curve, wavelengths_nm)) for one in self.mistakes)
        return np.asarray(np.max([self.curve.errors_px(wavelengths_nm), *by_mistake], axis=0))

    def stated_in(self, dispersion: Dispersion) -> Dispersion:
        """Attach the errors to a curve. They are in nm, so they hold at any travel and binning."""
        at_nm = np.array(dispersion.wavelengths_nm)
        errors_nm = self.errors_px(at_nm) / abs(_slopes_px_per_nm(self.curve, at_nm))
        return dispersion.model_copy(update={"errors_nm": tuple(errors_nm.round(3).tolist())})

    @property
    def step_error_px(self) -> float:
        """The error of a calibration's step, which is not always one band."""
        return max([self.curve.step_px[1], *(float(one.rms_of(_STEP)) for one in self.mistakes)])


def _terms(curve: Curve, wavelengths_nm: Floats) -> Floats:
    """Return the matrix (wavelength, unknown) that turns a refit's unknowns into shifts."""
    ripple = flint_ripple(curve.form.bands, wavelengths_nm)
    return np.column_stack([curve.form.design(wavelengths_nm), ripple, np.zeros_like(ripple)])


def _slopes_px_per_nm(curve: Curve, wavelengths_nm: Floats) -> Floats:
    return curve.shifts_px(wavelengths_nm + 0.5) - curve.shifts_px(wavelengths_nm - 0.5)


def _line_equations(grid: GridFit, curve: Curve) -> tuple[Floats, Floats, Floats]:
    """For each main line: its terms, how far it lies from `curve`, and the error of that."""
    source, lines_nm = grid.source, np.array(grid.source.lines_nm)
    fitted = Curve.of(grid.fit, source, tolerance_nm=0)
    misses_px = fitted.shifts_px(lines_nm) - curve.shifts_px(lines_nm)
    errors_px = fitted.errors_px(lines_nm)
    if source.typed:
        seen = line_misses(grid)
        own = abs(seen.lines_nm - lines_nm[:, None]).argmin(axis=1)
        misses_px, errors_px = misses_px + seen.misses_px[own], seen.errors_px[own]
    loose_px = source.tolerance_nm * _slopes_px_per_nm(curve, lines_nm)
    return _terms(curve, lines_nm), misses_px, np.hypot(errors_px, loose_px)


def _other_equations(grid: GridFit, curve: Curve, edges_nm: tuple[float, float] | None) -> Floats:
    """Rows of the terms and then the observed value, each divided by its error.

    A value that is only known to lie in a range enters with the range's standard deviation.
    """
    unknown, step_px = np.eye(_SIZE + 2), curve.step_px[0]
    rows = [
        unknown[_RIPPLE] / step_px / grid.source.form.ripple_error,
        unknown[_SIZE] / _MISTAKE_NM,
    ]
    if bends_like_glass(grid):  # Otherwise a fourth line has shown that it is another glass.
        bend, spread = np.mean(curve.form.bends), np.ptp(curve.form.bends) / 12**0.5
        off_px = (bend - curve.bend[0]) * step_px
        rows.append(np.array([0, -bend, 1 - bend, 0, 0, off_px]) / (spread * step_px))
    if edges_nm:
        named_nm = np.array(curve.form.bands.ends_nm, np.float64)
        edges_off_px = curve.shifts_px(np.array(edges_nm)) - curve.shifts_px(named_nm)
        error_nm = np.hypot(FILTER_TOLERANCE_NM / 3**0.5, _EDGE_ERROR_NM)
        errors_px = error_nm * _slopes_px_per_nm(curve, named_nm)
        rows += list(np.c_[_terms(curve, named_nm), edges_off_px] / errors_px[:, None])
    return np.array(rows)
