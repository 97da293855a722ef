"""Checks that the length of each frame's streak is proportional to its travel.

All frames of a sweep show one mean spectrum, each at its own scale. Lines mark that scale to a
fraction of a pixel, which the coarse runs of `prediction` cannot resolve. This also works with only
three planes.

If a calibration error of 0.3 px explains the streaks as well, the sweep gets a warning and keeps
all its frames. A plain scene, or one dim line near 550 nm, cannot show a wrong position, and the
`sweep` check then says "cannot tell".
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.optimize import nnls

from odis_rig.core.kernels import waves
from odis_rig.core.values import Complexes, Floats
from odis_rig.quality.transfer import Transfer
from odis_rig.quality.uniform import Uniform

_REACH_NM = np.arange(440.0, 661)
_SAMPLE_PX = 0.7
_MOST_SAMPLES = 140
_HIGHEST_RADIANS_PER_PX = 1.6
_TRIED = np.array([-0.2, -0.14, -0.1, -0.07, -0.035, 0.035, 0.07, 0.1, 0.14, 0.2])
_CALIBRATION_ERRORS_PX = (-0.3, -0.2, -0.1, 0.1, 0.2, 0.3)
_PAN_ROUNDS = 3
_FAINTEST = 0.1
_WEIGHINGS = 2
_NEIGHBOURS = 21
_TRIED_SHIFTS_PX = np.arange(-10.0, 11)
_CLEAR_MISFIT = 36
_PROVEN_SHARE = 0.15
_RIVAL = 0.7
_LEAST_SIGNAL = 3
"""The least ratio of the responses' sum of squares to the misfit. Noise alone gives about 1."""


@dataclass(frozen=True)
class WrongTravel:
    index: int | None
    """The faulty frame (the PAN frame is 0), or None if it cannot be identified."""
    travel: float
    """The error, as a share of the widest travel."""
    proven: bool
    """False if a normal calibration error could move the light as far."""


class Streaks:
    def __init__(self, transfers: Sequence[Transfer], shifts_px: Floats) -> None:
        """`shifts_px` is (dispersed frame, wavelength)."""
        used = transfers[0].radians_per_px < _HIGHEST_RADIANS_PER_PX
        self._radians = transfers[0].radians_per_px[used]
        self._responses = np.array([one.response[used] for one in transfers])
        self._weights = np.sqrt([one.information[used] for one in transfers])
        self._widest_px = shifts_px[np.ptp(shifts_px, axis=1).argmax()]
        damping = np.array([one.damping[used] for one in transfers]).clip(0)
        self._waves = damping[:, None] * waves(shifts_px, self._radians)
        for _ in range(_WEIGHINGS):
            spectrum, _ = self._fit([self._part(*one) for one in enumerate(self._waves)])
            left = abs((self._responses - spectrum @ self._waves) * self._weights) ** 2 / 2
            self._weights /= np.sqrt(
                ndimage.uniform_filter1d(left.mean(axis=0), _NEIGHBOURS) + 1e-4
            )
        self._parts = [self._part(*one) for one in enumerate(self._waves)]
        self._spectrum, self._misfit = self._fit(self._parts)

    @classmethod
    def of(
        cls, uniform: Uniform, blurs_px2: Sequence[float], levels: Mapping[int, float]
    ) -> "Streaks | None":
        """Fit the dispersed frames in `levels`. Return None if they are too small or plain."""
        shifts_px = np.array([uniform.curves[index].shifts_like(_REACH_NM) for index in levels])
        widest_px = shifts_px[np.ptp(shifts_px, axis=1).argmax()]
        spread_px = float(np.ptp(widest_px))
        transfers = []
        for index, level in levels.items():
            transfer = Transfer.of(uniform.pan, uniform.frames[index], spread_px, blurs_px2[index])
            if transfer is None:
                return None
            transfers.append(replace(transfer, damping=level * transfer.damping))
        along_px = abs(widest_px - widest_px[0])
        count = min(math.ceil(spread_px / _SAMPLE_PX) + 1, _MOST_SAMPLES)
        even_px = np.linspace(0, spread_px, count)
        return cls(transfers, np.array([np.interp(even_px, along_px, one) for one in shifts_px]))

    @property
    def is_clear(self) -> bool:
        """Whether one spectrum explains most of the frames' responses."""
        return bool(sum(part[-1, -1] for part in self._parts) > _LEAST_SIGNAL * self._misfit)

    def wrong_travel(self, least: float) -> WrongTravel | None:
        """Return one frame's travel error, if an error over `least` clearly improves the fit."""
        frames = range(len(self._waves) + 1)
        gains = self._misfit - np.array(
            [[self._with_travel(index, travel) for travel in _TRIED] for index in frames]
        )
        index, best = divmod(int(gains.argmax()), len(_TRIED))
        gain, travel = gains[index, best], abs(float(_TRIED[best]))
        if gain < self._clear_misfit(index) or travel < least:
            return None
        excused = min(
            self._with_shift(moved, shift_px)
            for moved in {0, index}
            for shift_px in _CALIBRATION_ERRORS_PX
        )
        proven = min(gain, gain + excused - self._misfit) > _PROVEN_SHARE * self._misfit
        alone = np.delete(gains, index, axis=0).max() < _RIVAL * gain
        return WrongTravel(index if alone else None, travel, bool(proven))

    def is_out_of_line(self, index: int) -> bool:
        """Whether a shift or another travel of this frame fits better, whatever the spectrum.

        This is a second opinion, so it needs half the evidence that `wrong_travel` does.
        """
        misfits = [self._with_travel(index, travel) for travel in _TRIED]
        misfits += [self._with_shift(index, shift_px) for shift_px in _TRIED_SHIFTS_PX]
        return min(misfits) < self._misfit - self._clear_misfit(index) / 2

    def would_show(self, travel: float) -> bool:
        """Whether each dispersed frame fits clearly worse with this much more or less travel."""
        return all(
            self._with_travel(index + 1, way * travel) > self._misfit + _CLEAR_MISFIT
            for index in range(len(self._waves))
            for way in (-1, 1)
        )

    def _clear_misfit(self, index: int) -> float:
        """Colour gives each changed response a chance gain, and PAN changes them all."""
        return _CLEAR_MISFIT * (1 if index else len(self._waves))

    def _with_travel(self, index: int, travel: float) -> float:
        further = waves(travel * self._widest_px, self._radians)
        if index:
            return self._changed(index, further)[1]
        spectrum = self._spectrum
        for _ in range(_PAN_ROUNDS):  # PAN's own streak depends on the spectrum that is sought
            own = spectrum @ further / spectrum.sum()
            spectrum, misfit = self._changed(0, own.conj() / np.maximum(abs(own) ** 2, _FAINTEST))
        return misfit

    def _with_shift(self, index: int, shift_px: float) -> float:
        return self._changed(index, waves(shift_px, self._radians))[1]

    def _changed(self, index: int, factor: Complexes) -> tuple[Floats, float]:
        """Refit with a factor on one frame's response. A factor on the PAN frame affects all."""
        return self._fit(
            [
                self._part(one, self._waves[one] * factor) if index in (0, one + 1) else part
                for one, part in enumerate(self._parts)
            ]
        )

    def _part(self, index: int, factors: Complexes) -> Floats:
        """One frame's share of the normal equations, with its response as the last column."""
        columns = (np.vstack([factors, self._responses[index]]) * self._weights[index]).view(float)
        return np.asarray(columns @ columns.T)

    def _fit(self, parts: Sequence[Floats]) -> tuple[Floats, float]:
        normal = np.sum(parts, axis=0)
        normal /= (scale := normal[0, 0])
        factor = np.linalg.cholesky(normal + 1e-9 * np.eye(len(normal))).T
        spectrum, left = nnls(factor[:, :-1], factor[:, -1], maxiter=50 * len(normal))
        return spectrum + 1e-12, float(scale * left**2)
