"""Fits the scene's mean spectrum, against the shift, as a smooth curve between two sharp cuts."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from odis_rig.core.kernels import waves
from odis_rig.core.values import Complexes, Floats
from odis_rig.quality.transfer import Transfer

_STEPS_PER_SPREAD = 128
_STEPS_BEYOND = 100
"""How far the search reaches past each end of the curve."""
FLEXIBLE_KNOTS, STIFF_KNOTS = 9, 6
"""Knots per spread. Fewer knots are more sensitive in dim light, but cannot follow every lamp."""
_HEIGHT = 2.7
_BACKGROUND = 0.08
"""The prior sizes of the spectrum (`_HEIGHT`) and of the artefacts that colour leaves around it.

A flat spectrum has the height 1.
"""
_OWN_BLUR_PX = 0.55
_HIGHEST_RADIANS_PER_PX = 2.4
_NOISE_FREQUENCIES = 41
_PLATEAU_STEPS = 17
_PLATEAU_PX = 9
_PLATEAU_HEIGHTS = (0.42, 3.0)
"""The lowest and the highest plateau, as multiples of the step's height."""
_LEAST_HEIGHT = 0.05
_RAMP_PX = np.linspace(-2, 2, 5)
_MOST_UNEXPLAINED = 0.25
_INNER_SHARE = 0.6
"""This central share of the light must have no gap. A white LED's dip lies outside it."""
_EMITTER_SIGMAS_PX = np.geomspace(0.3, 5, 8)
_EMITTER_COST = 8
"""The misfit penalty per emitter: what the best position and width would gain by chance."""
_MOST_EMITTERS = 5


class CutSpectrum:
    """The fit. Shifts rise from blue to red, and a misfit is a sum of squared errors."""

    def __init__(self, transfer: Transfer, ends_px: Floats, knots_per_spread: int) -> None:
        steps = np.arange(-_STEPS_BEYOND, _STEPS_PER_SPREAD + _STEPS_BEYOND + 1)
        self.step_px = float(np.ptp(ends_px)) / _STEPS_PER_SPREAD
        self.cuts_px = ends_px[0] + steps * self.step_px
        self._shifts_px = self.cuts_px[1:] - self.step_px / 2
        used = transfer.radians_per_px < _HIGHEST_RADIANS_PER_PX
        self._radians, self._response = transfer.radians_per_px[used], transfer.response[used]
        blur = np.exp(-((self._radians * _OWN_BLUR_PX) ** 2) / 2) / _STEPS_PER_SPREAD
        self._waves = blur * waves(self._shifts_px, self._radians)
        places = steps[1:] * knots_per_spread / _STEPS_PER_SPREAD
        knots = np.arange(math.floor(places[0]), math.ceil(places[-1]) + 1)
        self._gaussians = _HEIGHT * np.exp(-((places[:, None] - knots).clip(-6, 6) ** 2))
        parts = self._gaussians[:, :, None] * self._waves[:, None]
        self._sums = np.pad(parts.cumsum(axis=0), ((1, 0), (0, 0), (0, 0)))

        self._weigh(np.sqrt(transfer.information[used]))
        self._find_cuts(self.cuts_px[0], self.cuts_px[::2])
        variance = ndimage.uniform_filter1d(abs(self._left) ** 2 / 2, _NOISE_FREQUENCIES)
        self._weigh(self._weights / np.sqrt(variance.clip(1e-3)))
        self._find_cuts(self.blue_px, self.cuts_px)

    def misfits(self, blue_px: ArrayLike, red_px: ArrayLike, pan_travel: float = 0.0) -> Floats:
        """Return the misfits with cuts at these shifts.

        `pan_travel` is the PAN frame's own travel, as a share of the dispersed frame's.
        """
        gaussians = self._sum_to(red_px) - self._sum_to(blue_px)
        return self._fit(gaussians / self._own_streak(pan_travel) if pan_travel else gaussians)[1]

    def is_broad(self, *, red: bool) -> bool:
        """Whether the spectrum has a plateau inside one cut, which a line does not have."""
        lit = np.flatnonzero((self._shifts_px > self.blue_px) & (self._shifts_px < self.red_px))
        reach = min(_PLATEAU_STEPS, math.ceil(_PLATEAU_PX / self.step_px))
        if len(lit) <= reach:
            return False
        inwards = lit[::-1] if red else lit
        plateau = self._spectrum[inwards[reach // 2 : reach]]
        near = slice(max(inwards[0] - reach, 0), inwards[0] + reach)
        fitted, unexplained = (
            ((self._waves[near].conj() @ weighted).real ** 2).sum()
            for weighted in (self._spectrum @ self._waves * self._weights, self._left)
        )
        step = self._spectrum[inwards[0]]
        return bool(
            step > _LEAST_HEIGHT
            and _PLATEAU_HEIGHTS[0] < plateau.min() / step < _PLATEAU_HEIGHTS[1]
            and unexplained < _MOST_UNEXPLAINED * fitted
        )

    def share_before(self, shift_px: float) -> float:
        """Return the share of the fitted light that lies below this shift."""
        light = self._spectrum.clip(0) + 1e-12
        return float(light[self._shifts_px < shift_px].sum() / light.sum())

    def gradual_misfit(self, *, red: bool) -> float:
        """Return the least misfit if one cut is a ramp of a few pixels, like an emitter's flank."""
        ramps_px = (self.red_px if red else self.blue_px) + np.add.outer(_RAMP_PX, _RAMP_PX)
        faded = self._sum_to(ramps_px).mean(axis=1)
        cut = self._sum_to(self.blue_px if red else self.red_px)
        return float(self._fit(faded - cut)[1].min())

    def is_continuum(self) -> bool:
        """Whether the light has no gap, and fits better than a few emitters, which need no cut."""
        light = self._spectrum.clip(0) + 1e-12
        is_inner = abs(light.cumsum() / light.sum() - 0.5) < _INNER_SHARE / 2
        if (light[is_inner] < _LEAST_HEIGHT).any():
            return False
        widths = np.exp(-(np.outer(_EMITTER_SIGMAS_PX, self._radians) ** 2) / 2)
        peaks: Complexes = np.concatenate(self._waves * self._weights * widths[:, None])
        wanted = self._response * self._weights
        left, peaks_left = self._without_background(wanted), self._without_background(peaks)
        for count in range(1, _MOST_EMITTERS + 1):  # Each step adds the peak that helps most.
            products = peaks.view(float) @ left
            sizes = (peaks.view(float) * peaks_left).sum(axis=1).clip(1e-9)
            best = int((products / np.sqrt(sizes)).argmax())
            step = peaks_left[best] / sizes[best]
            left = left - products[best] * step
            peaks_left -= np.outer(peaks.view(float) @ peaks_left[best], step)
            if wanted.view(float) @ left + count * _EMITTER_COST < self.by_blue.min():
                return False
        return True

    def _weigh(self, weights: Floats) -> None:
        self._weights = weights
        self._background = (self._sums[-1] * (_BACKGROUND / _HEIGHT) * weights).view(float)
        normal = self._background @ self._background.T + np.eye(len(self._background))
        self._background = np.linalg.solve(np.linalg.cholesky(normal), self._background)

    def _without_background(self, weighted: Complexes) -> Floats:
        parts = weighted.view(float)
        return np.asarray(parts - parts @ self._background.T @ self._background)

    def _find_cuts(self, blue_px: float, tried_px: Floats) -> None:
        self.by_red = self.misfits(blue_px, tried_px.clip(min=blue_px))
        self.red_px = float(tried_px[self.by_red.argmin()])
        self.by_blue = self.misfits(tried_px.clip(max=self.red_px), self.red_px)
        self.blue_px = float(tried_px[self.by_blue.argmin()])
        lit = (self._shifts_px > self.blue_px) & (self._shifts_px < self.red_px)
        amounts, _ = self._fit(self._sum_to(self.red_px) - self._sum_to(self.blue_px))
        self._spectrum = lit * (self._gaussians @ amounts)
        left = (self._response - self._spectrum @ self._waves) * self._weights
        self._left = self._without_background(left).view(complex)

    def _fit(self, gaussians: Complexes) -> tuple[Floats, Floats]:
        """Return the amplitudes and the regularised misfit for each set of cut Gaussians."""
        design = (gaussians * self._weights).view(float)
        overlap = design @ self._background.T
        normal = design @ design.swapaxes(-1, -2) - overlap @ overlap.swapaxes(-1, -2)
        wanted = self._response * self._weights
        wanted_left = self._without_background(wanted)
        products = design @ wanted_left
        amounts = np.linalg.solve(normal + np.eye(normal.shape[-1]), products[..., None])[..., 0]
        return amounts, wanted.view(float) @ wanted_left - (amounts * products).sum(axis=-1)

    def _own_streak(self, travel: float) -> Complexes:
        """Return the transfer function of a small travel, for a PAN frame of this spectrum."""
        shares = self._spectrum.clip(0) + 1e-9
        return np.asarray(shares @ waves(travel * self._shifts_px, self._radians) / shares.sum())

    def _sum_to(self, cut_px: ArrayLike) -> Complexes:
        """Return each Gaussian's response, without the part above the cut."""
        steps = ((np.asarray(cut_px) - self.cuts_px[0]) / self.step_px).clip(
            0, len(self._gaussians)
        )
        if np.allclose(steps, steps.round()):
            return np.asarray(self._sums[steps.round().astype(int)])
        whole = steps.astype(int).clip(max=len(self._gaussians) - 1)
        share = (steps - whole)[..., None, None]
        return np.asarray((1 - share) * self._sums[whole] + share * self._sums[whole + 1])
