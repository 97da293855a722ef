"""Fits the streak that a point of the scene leaves in the dispersed frame, averaged over the scene.

One frame's edges are fitted as shifted copies of the other's. Colour varies over a scene, so the
fit is never exact. The checks compare hypotheses by how much of the edges each explains.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import nnls

from odis_rig.core.kernels import landing
from odis_rig.core.values import Floats
from odis_rig.quality.strips import Strips

BLUR_PX = 3
_MOST_SAMPLES = 24_000
_LEAST_BINS = 12
_SMOOTH_KNOTS = 6


@dataclass(frozen=True, eq=False)
class Streak:
    weights: Floats
    """One non-negative weight for each of the fit's `lags_px`."""
    explained: float
    """The reduction of the sum of squares."""


@dataclass(frozen=True, eq=False)
class StreakFit:
    lags_px: Floats
    gram: Floats
    products: Floats
    energy: float
    """The energy of the target's edges, without their noise."""
    energy_error: float
    noise_variance: float

    @classmethod
    def of(
        cls, source: Strips, target: Strips, shifts_px: Floats, bin_px: int
    ) -> "StreakFit | None":
        """Prepare fits within the span of `shifts_px`. Return None if the rows are too short."""
        first = min(math.floor((shifts_px.min() - BLUR_PX) / bin_px), 0)
        last = max(math.ceil((shifts_px.max() + BLUR_PX) / bin_px), 0)
        sources, targets = source.slopes(bin_px).both, target.slopes(bin_px).both
        count = sources.shape[2] - (last - first)
        if count < _LEAST_BINS:
            return None
        strongest = np.argsort(-(sources[0] ** 2).sum(axis=1))[: max(_MOST_SAMPLES // count, 1)]
        copies = sliding_window_view(sources[:, strongest], last - first + 1, axis=2)[..., ::-1]
        edges, noise = copies.reshape(2, -1, last - first + 1)
        wanted = targets[:, strongest, last : last + count]
        return cls(
            np.arange(first, last + 1.0) * bin_px,
            # The ridge keeps a fit to few samples from explaining more than there is.
            edges.T @ edges + np.mean(noise**2) * noise.shape[1] * np.eye(noise.shape[1]),
            # Hot pixels are noise that both frames share.
            wanted[0].ravel() @ edges - wanted[1].ravel() @ noise,
            *Strips(wanted).energy(),
            noise_variance=float(np.mean(wanted[1] ** 2)),
        )

    def free(self, shifts_px: Floats) -> Streak:
        """The best streak of any spectrum, lines included."""
        reach_px = BLUR_PX + (self.lags_px[1] - self.lags_px[0]) / 2
        near = abs(self.lags_px - self.lags_px.clip(shifts_px.min(), shifts_px.max())) <= reach_px
        return self._best(np.eye(len(near))[:, near])

    def smooth(self, shifts_px: Floats) -> Streak:
        """The best streak of a smooth spectrum, which ends sharply where the filter cuts it."""
        places = np.linspace(0, _SMOOTH_KNOTS - 1, len(shifts_px))
        spectra = np.maximum(1 - abs(places[:, None] - np.arange(_SMOOTH_KNOTS)), 0)
        return self.made_of(shifts_px, spectra)

    def made_of(self, shifts_px: Floats, spectra: Floats) -> Streak:
        """The best streak that is a sum of `spectra`, which are (shift, spectrum)."""
        return self._best(self._landing(shifts_px) @ spectra / len(shifts_px))

    def share(self, streak: Streak) -> float:
        """Return the share of the target's edges that a streak explains. Noise keeps it small."""
        return streak.explained / max(self.energy, 3 * self.energy_error, 1e-30)

    def _landing(self, shifts_px: Floats) -> Floats:
        return landing(shifts_px, self.lags_px, self.lags_px[1] - self.lags_px[0]).T

    def _best(self, basis: Floats) -> Streak:
        gram = basis.T @ self.gram @ basis
        if not (scale := np.trace(gram) / len(gram)) > 0:
            return Streak(np.zeros(len(basis)), 0.0)
        factor = np.linalg.cholesky(gram / scale + 1e-6 * np.eye(len(gram)))
        projected = np.linalg.solve(factor, basis.T @ self.products / scale)
        amounts, misfit = nnls(factor.T, projected, maxiter=50 * len(gram))
        return Streak(basis @ amounts, float(scale * (projected @ projected - misfit**2)))
