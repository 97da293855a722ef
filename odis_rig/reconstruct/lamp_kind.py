"""Detects that a scene is lit by another kind of lamp than the white reference was.

Surfaces have smooth spectra, so the spectrum that a scene shares is its lamp's times a smooth
curve. A bad fit of the reference's lamp proves nothing, because the scene may emit light or have
narrow bands of its own. Only a good fit of another common lamp is evidence. The fits are compared
by their marginal likelihoods, under Gaussian priors on the logarithm of that curve.
"""

import numpy as np
from scipy import ndimage, special

from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.calibration import CalibrationValues
from odis_rig.core.measurement import Measurement
from odis_rig.core.values import Floats
from odis_rig.files.bundled import bundled_folder
from odis_rig.files.tables.spectra import read_lines
from odis_rig.reconstruct.shared_spectrum import (
    SAMPLES_NM,
    SharedSpectrum,
    shared_spectrum,
    smooth_covariance,
)

# Real coloured objects under a smooth lamp reach log odds of 8 for a white LED.
_LEAST_LOG_ODDS = 8.5
# The prior log odds of a spectrum with narrow features.
_UNUSUAL_LOG_ODDS = -10
# Model errors. The first is relative to the lamp at each wavelength, and the others to its mean.
_LAMP_ERROR, _SAMPLE_ERROR, _SMOOTH_ERROR = 0.05, 0.03, 0.05
_KNOTS_NM = np.arange(440.0, 661, 10)
_FROM_KNOTS = np.array([np.interp(SAMPLES_NM, _KNOTS_NM, one) for one in np.eye(len(_KNOTS_NM))])
_FROM_MIDDLE_NM = _KNOTS_NM - _KNOTS_NM.mean()
# Reflectances change fastest in the middle of the visible range.
_SURFACES = np.multiply.outer(
    (0.01, 0.14, 2), smooth_covariance(90 * np.tanh(_FROM_MIDDLE_NM / 90), 60)
)
_UNUSUAL = np.array(
    [size**2 * smooth_covariance(_KNOTS_NM, nm) for size, nm in ((0.3, 10), (1.5, 15), (5, 60))]
)
_LEVEL_AND_SLOPE = 1 + np.outer(_FROM_MIDDLE_NM, _FROM_MIDDLE_NM) / 180**2
_STEPS = 8


def other_lamp(measurement: Measurement, values: CalibrationValues) -> str | None:
    """Describe the lamp that the frames show, or return None if it may be the reference's."""
    bands = values.bands
    if bands.first_nm > PAPER_BANDS.first_nm or bands.last_nm < PAPER_BANDS.last_nm:
        return None  # The usual lamps differ between these wavelengths.
    at_nm = bands.stretched(SAMPLES_NM)
    reference = _reference_lamp(values, at_nm)
    if reference is None or (shared := shared_spectrum(measurement)) is None:
        return None
    rig = _passed(values.filter_edges_nm or bands.ends_nm, at_nm)
    stated = _passed(values.band_nm, at_nm) if values.band_nm else np.ones_like(rig)

    def by_kind(spectrum: SharedSpectrum, passed: Floats) -> dict[str, float]:
        return {
            kind: max(_log_likelihood(spectrum, lamp * passed, _SURFACES) for lamp in lamps)
            for kind, lamps in _usual_lamps(at_nm).items()
        }

    precision = np.eye(len(reference)) * (len(reference) / _LAMP_ERROR) ** 2
    likeness = by_kind(SharedSpectrum(precision, precision @ reference / reference.sum()), rig)
    rivals = by_kind(shared, rig * stated)
    unchanged = (
        rivals.pop(max(likeness, key=likeness.__getitem__)),
        _log_likelihood(shared, reference * stated, _SURFACES),
        _log_likelihood(shared, reference * stated, _UNUSUAL) + _UNUSUAL_LOG_ODDS,
        _log_likelihood(shared, rig * stated, _UNUSUAL) + _UNUSUAL_LOG_ODDS,  # an emitter
    )
    best = max(rivals, key=rivals.__getitem__)
    return best if rivals[best] - special.logsumexp(unchanged) > _LEAST_LOG_ODDS else None


def _usual_lamps(at_nm: Floats) -> dict[str, list[Floats]]:
    def peak(centre_nm: float, fwhm_nm: float) -> Floats:
        return np.asarray(np.exp2(-4 * ((at_nm - centre_nm) / fwhm_nm) ** 2))

    listed = read_lines(bundled_folder("calibration") / "lines" / "fluorescent.csv")
    assert listed.widths_nm is not None
    assert listed.strengths is not None
    widths_nm = np.hypot(listed.widths_nm, 5)
    lines = (listed.strengths / widths_nm) @ np.array(
        [*map(peak, listed.wavelengths_nm, widths_nm)]
    )
    phosphor_edge = special.expit((at_nm - 500) / 12)
    return {
        "a lamp with a smooth spectrum, such as daylight or halogen": [np.ones(len(SAMPLES_NM))],
        "a white LED, with its blue peak and dip": [
            peak(blue_nm, 23) + peak(phosphor_nm, 150) * phosphor_edge + 0.11
            for blue_nm in (447, 455)
            for phosphor_nm in (570, 605)
        ],
        "a fluorescent tube, with its lines": [lines / lines.mean() + peak(450, 60) / 2 + 0.1],
    }


def _passed(edges_nm: tuple[float, float], at_nm: Floats) -> Floats:
    inside_nm = np.minimum(at_nm - edges_nm[0], edges_nm[1] - at_nm)
    return np.asarray(special.expit(inside_nm))


def _reference_lamp(values: CalibrationValues, at_nm: Floats) -> Floats | None:
    response = values.response
    if response and response.tile:
        return response.tile.spectrum_at(at_nm)
    if not (response and response.lamp_signal):
        return None
    edges_nm = values.filter_edges_nm or values.bands.ends_nm
    low_nm, high_nm = values.bands.spans_nm(edges_nm)
    per_nm = response.lamp_signal / (high_nm - low_nm)
    return np.asarray(np.interp(at_nm, (low_nm + high_nm) / 2, per_nm) * _passed(edges_nm, at_nm))


def _log_likelihood(shared: SharedSpectrum, lamp: Floats, priors: Floats) -> float:
    """Return the log marginal likelihood of the lamp, up to a constant, by Laplace's method."""
    count, lamp = len(lamp), lamp / lamp.mean()
    precision, gradient = shared.precision / count**2, shared.gradient / count
    # The position and the height of a line or an edge are less certain than the rest of a lamp.
    sharp = ndimage.maximum_filter1d(abs(lamp - ndimage.gaussian_filter1d(lamp, 2)), 3)
    errors = np.diag(sharp**2 + (_LAMP_ERROR * lamp) ** 2 + _SAMPLE_ERROR**2)
    errors += _SMOOTH_ERROR**2 * smooth_covariance(SAMPLES_NM, 60)
    widening = np.eye(count) + precision @ errors
    widened = np.linalg.solve(widening, np.c_[precision, gradient])
    of_errors = gradient @ errors @ widened[:, -1] - np.linalg.slogdet(widening)[1]
    precision, gradient = widened[:, :-1], widened[:, -1]

    priors = priors + _LEVEL_AND_SLOPE + 1e-5 * np.eye(len(_KNOTS_NM))
    inverses, logs = np.linalg.inv(priors), np.zeros(priors.shape[:2])
    for _ in range(_STEPS):
        spectra = lamp * np.exp(logs @ _FROM_KNOTS)
        slopes = spectra[:, None] * _FROM_KNOTS
        curvatures = slopes @ precision @ slopes.swapaxes(1, 2)
        pulls = slopes @ (gradient - spectra @ precision)[..., None] - inverses @ logs[..., None]
        steps = np.linalg.solve(curvatures + inverses, pulls)[..., 0]
        logs += steps / abs(steps).max(axis=1, keepdims=True).clip(min=1)
    spectra = lamp * np.exp(logs @ _FROM_KNOTS)
    of_frames = (spectra * (2 * gradient - spectra @ precision)).sum(axis=1)
    of_priors = np.einsum("pi,pij,pj->p", logs, inverses, logs)
    of_priors += np.linalg.slogdet(np.eye(len(_KNOTS_NM)) + priors @ curvatures)[1]
    return float(special.logsumexp((of_errors + of_frames - of_priors) / 2))
