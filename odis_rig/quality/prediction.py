"""Predicts each frame of a sweep from the other frames, without a solver.

Along a row, all frames are sums of the same shifted bands, so at coarse scales they depend on one
another whatever the scene. The runs of all frames are modelled as one Gaussian process. Each band
is a random walk along the row, and the spectra of the steps scatter about the scene's mean.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage
from scipy.optimize import nnls

from odis_rig.core.kernels import waves
from odis_rig.core.values import Floats
from odis_rig.quality.runs import BLUR_BINS, SAMPLES_NM, Runs
from odis_rig.quality.strips import taper

_SMOOTH_NM = 30
_COLOUR_VARIANCE = 1.0
_LINE_VARIANCE = 0.05
"""The relative variances of smooth and of abrupt departures from the mean spectrum."""
_OTHER_COLOUR_VARIANCE = 0.1
_OTHER_LINE_VARIANCE = 0.01
"""The same two variances, for light that the mean spectrum lacks."""
_MEAN_ERROR_NM = 2
_OFFSET_VARIANCE = 100
"""The variance of a run's offset, relative to the squared signal. It allows any offset."""
_SHIFT_ERROR_PX = 0.2
_LEVEL_ERROR = 0.001
"""These are the errors of shift and of level that remain after a good calibration."""
_LEAST_LEVEL_ERROR = 0.003
_CROSSING_ERROR = 0.006
_SHARED_REACHES = 2.2
"""The two errors above grow if the frames overlap by under this multiple of the shifts' range."""
_ROUGH_LEVEL = 0.2
_ERRORS = 7
_LEAST_SHARE_IN_NOISE = 0.012
"""The least share of the whole misfit. Noise biases the mean spectrum, and so the departures."""
_LEAST_SHARE = 0.06
"""The least share of the misfit beyond noise. It is doubled for the travel among three frames."""
_GROUPS = 8
_TAPER_BINS = 6
_SMOOTHED_FREQUENCIES = 7


@dataclass(frozen=True)
class Departure:
    """One way in which a frame may differ from its prediction."""

    amount: float
    error: float
    share: float
    """The share of the sweep's whole misfit that it explains."""
    significant: bool
    """Whether it is real. Unexpected colour mimics a departure, but explains little misfit."""


class Prediction:
    """The fit. A misfit of 1 is what noise, a good calibration and unseen colour would cause."""

    def __init__(self, runs: Runs, suspect: int = 0, *, any_spectrum: bool = False) -> None:
        """Fit the runs. The dispersed frame `suspect` is left out of the mean spectrum.

        With `any_spectrum`, each wavelength varies independently, as among narrowband emitters.
        """
        totals = runs.signal.mean(axis=(1, 2))
        rough = totals / np.median(totals)
        rough[abs(rough - 1) < _ROUGH_LEVEL] = 1
        runs = runs.over(rough)
        trusted = [0, *(index for index in range(1, len(totals)) if index != suspect)]
        spectra = np.eye(len(SAMPLES_NM)) if any_spectrum else _usual_spectra(runs.only(trusted))
        self._process = _Process(runs, spectra)
        self._precision = self._process.precision(runs)
        levels, scatter = self._levels(runs.signal)
        # Light that crosses a run's ends mimics a level that changes in step with the travel.
        spreads_px = np.ptp(runs.shifts_px, axis=1)
        crossing = _LEAST_LEVEL_ERROR + _CROSSING_ERROR * spreads_px / spreads_px.max()
        reach_px = np.ptp(runs.shifts_px)
        shared_px = max(runs.signal.shape[2] * runs.bin_px - reach_px, runs.bin_px)
        crossing *= max(_SHARED_REACHES * reach_px / shared_px, 1)
        # The scatter of a frame near the median one is too small by construction.
        self.level_errors = np.hypot(np.maximum(scatter, np.median(scatter)), crossing)
        self.levels = rough * levels
        """Each frame's level, relative to the median level."""
        runs = runs.over(levels)
        self._pulls = self._pull(runs.signal)
        self._misfits, self._weights = _misfits_and_weights(self._pulls, runs.signal)
        self.misfit = float(self._misfits.sum() / runs.signal.size)
        left, noise = (float(np.sum(one**2)) for one in (self._pulls, self._pull(runs.noise)))
        self.noises = math.sqrt(left / max(noise, 1e-6 * left, 1e-300))
        """The residual that no cube explains, as a multiple of the noise."""

    def own_misfit(self, index: int) -> float:
        """Return one frame's misfit against its prediction."""
        return float(np.mean(self._residual(index) * self._pulls[index]))

    def departures(self, index: int) -> tuple[Departure, Departure]:
        """Return a frame's shift (px) and its travel error (as a share of the widest travel)."""
        own, pull = self._precision[index, :, index], self._pulls[index]
        others = self._pulls - self._residual(index) @ self._precision[:, :, index].swapaxes(1, 2)
        least_shares = _LEAST_SHARE, _LEAST_SHARE * (2 if len(others) == 3 else 1)
        found = []
        for slopes, least_share in zip(self._process.slopes(index), least_shares, strict=True):
            change = np.tensordot(others, slopes, ((0, 2), (2, 1)))
            votes = self._weights * (change * pull).sum(axis=1)
            sizes = self._weights * (change @ own * change).sum(axis=1)
            amount = votes.sum() / sizes.sum()
            # Neighbouring runs show the same objects, so their errors are correlated.
            left = ndimage.uniform_filter1d(votes - amount * sizes, 3, mode="constant")
            error = (
                math.sqrt(max(3 * left @ left, sizes.sum() * self._weights.mean())) / sizes.sum()
            )
            share = amount * votes.sum() / (self._weights @ self._misfits)
            not_noise = 1 - max(self.noises, 1) ** -2
            large = share > max(least_share * not_noise, _LEAST_SHARE_IN_NOISE)
            found.append(Departure(amount, error, share, large and abs(amount) > _ERRORS * error))
        return found[0], found[1]

    def _residual(self, index: int) -> Floats:
        return np.linalg.solve(self._precision[index, :, index], self._pulls[index].T).T

    def _pull(self, values: Floats) -> Floats:
        return np.asarray(np.tensordot(self._precision, values, ((2, 3), (0, 2))).swapaxes(1, 2))

    def _levels(self, signal: Floats) -> tuple[Floats, Floats]:
        """Return the levels at which each frame matches its prediction, and their errors."""
        means = np.einsum("klb,lrb->rkl", self._precision.sum(axis=1), signal, optimize=True)
        _, weights = _misfits_and_weights(self._pull(signal), signal)
        means *= (weights * signal.mean(axis=(0, 2)))[:, None, None]
        parts = np.array([part.sum(axis=0) for part in np.array_split(means, _GROUPS)])
        whole = parts.sum(axis=0)
        gains = abs(np.linalg.svd([whole, *(whole - parts)])[2][:, -1]).clip(1e-3)
        levels = np.median(gains, axis=1, keepdims=True) / gains
        return levels[0], np.std(levels[1:], axis=0) * math.sqrt(_GROUPS - 1)


def _misfits_and_weights(pulls: Floats, signal: Floats) -> tuple[Floats, Floats]:
    """Return each run's misfit and weight.

    A glint or a lamp outside the field lowers the weight.
    """
    misfits = (pulls * signal).sum(axis=(0, 2))
    return misfits, 1 / (misfits + 2 * np.median(misfits))


class _Process:
    def __init__(self, runs: Runs, spectra: Floats) -> None:
        """`spectra` is the covariance of the steps between wavelengths, up to a factor."""
        bins = np.arange(runs.signal.shape[2])
        reach_px = len(bins) * runs.bin_px + np.ptp(runs.shifts_px)
        # A grid of half bins holds the frequencies that the sampling aliases.
        self._period = 4 * fft.next_fast_len(math.ceil(reach_px / runs.bin_px))
        self._lags = 2 * np.subtract.outer(bins, bins)
        self._radians = 2 * np.pi * fft.rfftfreq(self._period, runs.bin_px / 2)
        self._blur = np.exp(-((self._radians * BLUR_BINS * runs.bin_px) ** 2))
        self._widest_px = runs.shifts_px[np.ptp(runs.shifts_px, axis=1).argmax()]
        self._waves = np.moveaxis(waves(runs.shifts_px, self._radians), 2, 0).copy()

        walk = self._blur / (self._radians**2 + reach_px**-2)
        self._sources = walk[:, None, None] * (spectra @ self._waves.conj().swapaxes(1, 2))
        powers = np.einsum("fkw,fwk->f", self._waves, self._sources).real / len(runs.signal)
        own_steps = fft.irfft(powers * (2 * np.sin(self._radians * runs.bin_px / 2)) ** 2)[0]
        steps, noise_steps = (np.mean(np.diff(one) ** 2) for one in (runs.signal, runs.noise))
        self._sources *= max(steps - noise_steps, steps / 10) / own_steps

    def precision(self, runs: Runs) -> Floats:
        """Return the inverse covariance, as (frame, bin, frame, bin)."""
        square = np.mean(runs.signal**2)
        floor = np.median(np.mean(runs.noise**2, axis=(1, 2))) + _LEVEL_ERROR**2 * square
        powers, own = self._waves @ self._sources, np.arange(len(runs.signal))
        powers[:, own, own] *= 1 + (_SHIFT_ERROR_PX * self._radians[:, None]) ** 2
        powers[:, own, own] += floor * self._blur[:, None] / fft.irfft(self._blur)[0]
        powers[0] += self._period * _OFFSET_VARIANCE * square
        covariance = fft.irfft(powers, axis=0)[self._lags].transpose(2, 0, 3, 1)
        matrix = covariance.reshape(len(own) * len(self._lags), -1)
        return np.asarray(np.linalg.inv(matrix).reshape(covariance.shape))

    def slopes(self, index: int) -> list[Floats]:
        """How a frame's covariance changes with its shift, and its travel: (bin, bin, frame)."""
        found = []
        for shifts_px in (1.0, self._widest_px):
            changes = -1j * self._radians[:, None] * shifts_px * self._waves[:, index]
            found.append(fft.irfft((changes[:, None] @ self._sources)[:, 0], axis=0)[self._lags])
        return found


def _usual_spectra(runs: Runs) -> Floats:
    """The covariance of spectra that lie near the scene's mean one."""
    mean = _mean_spectrum(runs)
    smooth = np.exp(-((np.subtract.outer(SAMPLES_NM, SAMPLES_NM) / _SMOOTH_NM) ** 2) / 2)
    spectra = np.outer(mean, mean) * (1 + _COLOUR_VARIANCE * smooth)
    misplaced = _MEAN_ERROR_NM * np.gradient(mean, SAMPLES_NM)
    spectra += np.outer(misplaced, misplaced) * smooth
    spectra += _OTHER_COLOUR_VARIANCE * smooth / smooth.sum()
    spectra += np.diag(_LINE_VARIANCE * mean**2 + _OTHER_LINE_VARIANCE / len(mean))
    return np.asarray(spectra)


def _mean_spectrum(runs: Runs) -> Floats:
    """Fit the spectrum that best turns the PAN frame's gradients into the other frames'."""
    slopes = np.diff(runs.signal)
    spectra = fft.rfft(slopes * taper(slopes.shape[2], _TAPER_BINS))[..., 2:]
    radians = 2 * np.pi * fft.rfftfreq(slopes.shape[2], runs.bin_px)[2:]
    powers = (abs(spectra) ** 2).sum(axis=1)
    powers += 1e-9 * powers.mean()
    weights = np.sqrt(powers[0] / ndimage.uniform_filter1d(powers[1:], _SMOOTHED_FREQUENCIES))
    response = (spectra[1:] * spectra[0].conj()).sum(axis=1) / powers[0]
    parts = waves(runs.shifts_px[1:].T, radians) * weights
    design = np.ascontiguousarray(parts.reshape(len(parts), -1)).view(float).T
    shares = nnls(design, (response * weights).ravel().view(float), maxiter=50 * len(parts))[0]
    return np.asarray((shares + 1e-9) / (shares + 1e-9).sum())
