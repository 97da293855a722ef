"""Whether the scene's edges are lit by a given lamp, as far as its lines and dips tell.

Surfaces have smooth spectra, so the scene's mean spectrum is the lamp's times a smooth curve. A
lamp's slope cannot be told from the scene's colour.
"""

from collections.abc import Sequence
from statistics import median_low

import numpy as np

from odis_rig.core.bands import BAND_CENTRES_NM, BAND_COUNT, band_spans_nm, passed_shares
from odis_rig.core.measurement import Measurement
from odis_rig.core.values import Floats
from odis_rig.quality.aligned import Aligned
from odis_rig.quality.checks import widest_frames
from odis_rig.quality.streak import StreakFit
from odis_rig.quality.strips import Strips
from odis_rig.quality.uniform import Uniform

MOST_MISFIT = 0.12
_SAMPLES_NM = np.arange(BAND_CENTRES_NM[0] - 4.5, BAND_CENTRES_NM[-1] + 5)
_KNOTS = 8
_PARTS = 4
_LEAST_SHARE = 0.3
_NOISE_VARIANCES = 30
"""Over twice what the free fit gains from noise alone."""
_LEAST_SIGNAL = 2
_RIPPLE_NM = 40


def lamp_misfit(measurement: Measurement, lamp: Sequence[float]) -> float:
    """What this lamp leaves unexplained, over what a ripple of full depth in it would leave.

    Most parts of the frame must show it: a lamp lights all, and a glowing patch does not. It is 0
    where no part has edges enough to tell.
    """
    frame = measurement.frames[widest_frames(measurement.frames)[0]]
    uniform = Uniform.of(measurement.pan.pixels, [frame], white_noise=True)
    aligned = Aligned.of(measurement.pan.pixels, frame)
    if measurement.pan.pixels.shape == frame.pixels.shape:
        aligned = aligned.resampled(uniform)
    shifts_px = uniform.curves[0].shift_px(_SAMPLES_NM)
    bands = np.repeat(np.eye(BAND_COUNT), len(_SAMPLES_NM) // BAND_COUNT, axis=0)
    lit = bands @ _lit_spectra(np.array(lamp), measurement.band_nm)
    parts = (
        np.array_split(strips.both, _PARTS, axis=1)
        for strips in (aligned.pan_strips, aligned.dispersed_strips)
    )
    misfits = []
    for pan, dispersed in zip(*parts, strict=True):
        fit = pan.size and StreakFit.of(Strips(pan), Strips(dispersed), shifts_px, aligned.bin_px)
        if not fit:
            continue
        free, under_lamp = fit.made_of(shifts_px, bands), fit.made_of(shifts_px, lit)
        # Soft edges show little of any line, so the misfit is set against what lines would give.
        order = np.argsort(shifts_px)
        lags_nm = np.interp(fit.lags_px, shifts_px[order], _SAMPLES_NM[order])
        ripple = under_lamp.weights * np.exp(2j * np.pi * lags_nm / _RIPPLE_NM)
        of_lines = (ripple.conj() @ fit.gram @ ripple).real / 2
        noise = _NOISE_VARIANCES * fit.noise_variance
        if fit.share(free) > _LEAST_SHARE and of_lines > _LEAST_SIGNAL * noise:
            misfits.append((free.explained - under_lamp.explained - noise) / of_lines)
    return float(median_low(misfits or [0]))


def _lit_spectra(lamp: Floats, band_nm: tuple[float, float] | None) -> Floats:
    """(band, spectrum). The bands at the filter's edges, and at a stated band's, stand alone."""
    passed = passed_shares(band_nm, band_spans_nm(None))
    places = np.linspace(0, _KNOTS - 1, BAND_COUNT)
    smooth = np.maximum(1 - abs(places[:, None] - np.arange(_KNOTS)), 0)
    ends = np.flatnonzero(passed)[[0, -1]]
    lamp = lamp / lamp.mean() * (passed == 1)
    lamp[ends] = 0
    return np.hstack([lamp[:, None] * smooth, np.eye(BAND_COUNT)[:, ends]])
