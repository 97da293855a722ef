"""How each opening departs from the mean fit, and where its light lands across the dispersion."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from odis_rig.calibrate.estimators import regress
from odis_rig.calibrate.geometry.openings import Profiles
from odis_rig.calibrate.geometry.sources import Light
from odis_rig.calibrate.geometry.streak import FREQUENCIES, StreakFit, shifts_px, transfers
from odis_rig.core.values import Floats, Mask


@dataclass(frozen=True, eq=False)
class FieldResiduals:
    """One value for each opening that was used."""

    extra_shifts_px: Floats
    extra_scales: Floats
    """An opening's curve is the mean one, plus its extra shift, plus this share of the curve."""
    cross_shifts_px: Floats
    slopes: Floats
    """The tangent of the tilt."""
    across_covariances: Floats
    """(opening, 2, 2), of the cross shift and the slope."""
    misfits: Floats


def measure_field(
    lights: Sequence[Light],
    fit: StreakFit,
    spots: Sequence[Profiles],
    spread: Sequence[Profiles],
    used: Mask,
) -> FieldResiduals:
    """The departures are small, so each is a linear fit around the mean model."""
    terms = np.concatenate(
        [
            _terms(light, strengths, fit, spot, streak, used)
            for light, strengths, spot, streak in zip(
                lights, fit.strengths, spots, spread, strict=True
            )
        ],
        axis=2,
    )
    along, across = [], []
    for observed, model, by_shift, by_scale, moment_left, weighted in terms.swapaxes(0, 1):
        along.append(regress([by_shift, by_scale, model, 1.0], observed - model))
        across.append(regress([model, weighted], moment_left))
    extra_shifts_px, extra_scales, *_ = np.array([one.values for one in along]).T
    cross_shifts_px, slopes = np.array([one.values for one in across]).T
    residuals = np.linalg.norm([one.residuals for one in along], axis=1)
    return FieldResiduals(
        extra_shifts_px=extra_shifts_px,
        extra_scales=extra_scales,
        cross_shifts_px=cross_shifts_px,
        slopes=slopes,
        across_covariances=3 * np.array([one.covariance for one in across]),
        misfits=residuals / np.linalg.norm(terms[0], axis=1),
    )


def _terms(
    light: Light, strengths: Floats, fit: StreakFit, spots: Profiles, spread: Profiles, used: Mask
) -> Floats:
    """(term, opening, offset), each opening scaled to its own flux."""
    spectrum = strengths @ light.parts
    transfer = transfers(fit.parameters, light.wavelengths_nm)
    plain = spectrum @ transfer
    weighted = (spectrum * shifts_px(fit.parameters, light.wavelengths_nm)) @ transfer
    moved = -2j * np.pi * FREQUENCIES
    sums, moments = fft.rfft(spots.sums[used]), fft.rfft(spots.moments[used])
    products = [sums * plain, sums * plain * moved, sums * weighted * moved]
    modelled = fft.irfft([*products, moments * plain, sums * weighted])[..., fit.cell]
    observed = spread.sums[used][:, fit.cell]
    modelled *= (observed * modelled[0]).sum(1, keepdims=True) / (modelled[0] ** 2).sum(
        1, keepdims=True
    )
    modelled[3] = spread.moments[used][:, fit.cell] - modelled[3]
    return np.asarray([observed, *modelled] / abs(observed).sum(axis=1, keepdims=True))
