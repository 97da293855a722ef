"""Conjugate gradients on a colour system, through the fused loops. They run on the CPU."""

from typing import NamedTuple

import numpy as np

from odis_rig.core.threads import sharing
from odis_rig.core.values import Floats
from odis_rig.guided.fused import Taps, advance, gather, turn_and_disperse
from odis_rig.guided.multilevel import Multilevel

_LEAST_VALUES_FOR_A_THREAD = 150_000
_WINDOW = 4
"""The decrease of the cost varies between iterations, so the stopping test averages this many."""


class Equations(NamedTuple):
    """The arrays of one system in the batch of a `ColourSystem`."""

    taps: Floats
    gain: Floats
    """Two images: the gain of all modes, and the gain of the brightness."""
    weight: Floats
    level_weight: Floats
    level_precision: Floats
    down: Floats
    right: Floats
    anchor: Floats
    precision: Floats
    """The data term's diagonal without the kernels' response. It has the layout of `gain`."""


class Search:
    def __init__(self, equations: Equations) -> None:
        self._equations = it = equations
        columns, reach = it.gain.shape[2], it.taps.shape[2] - 1
        self._forward = Taps.of(it.taps[..., ::-1], columns)
        self._adjoint = Taps.of(it.taps.swapaxes(0, 1), columns + reach)
        self._multilevel = Multilevel(it.down, it.right, it.anchor, it.precision, it.taps)

    def solve(
        self, right_side: Floats, iterations: int, least_decrease: float, threads: int
    ) -> Floats:
        it, (channels, rows, _) = self._equations, right_side.shape
        vectors = np.zeros((4, *right_side.shape), np.float32)
        solution, residual, direction, applied = vectors
        frames, level_sums = np.empty_like(it.weight), np.empty(it.weight.shape[:2], np.float32)
        curvatures, energies = np.empty((channels, rows), np.float32), np.empty(channels)

        def curvature(new: Floats, kept: float) -> float:
            """Set the direction to `new` plus `kept` times itself, and return its curvature."""
            turn = (direction, new, np.float32(kept), it.gain, *self._forward, it.level_weight)
            shared(turn_and_disperse, rows, *turn, frames, level_sums)
            data = (frames, it.weight, it.level_weight, level_sums.sum(1) / it.level_precision)
            terms = (*data, it.gain, *self._adjoint, it.down, it.right, it.anchor)
            shared(gather, rows, direction, *terms, applied, curvatures)
            return float(curvatures.sum(dtype=np.float64))

        def energy_after(length: float) -> float:
            def step(first: int, stop: int) -> None:
                advance(np.float32(length), *vectors[:, first:stop].reshape(4, -1))
                energies[first:stop] = self._multilevel.apply(first, stop, residual, applied)

            shared(step, channels)
            return float(energies.sum())

        residual[:] = right_side
        with sharing(min(threads, right_side.size // _LEAST_VALUES_FOR_A_THREAD)) as shared:
            energy, kept, decreases = energy_after(0), 0.0, []
            for _ in range(iterations):
                length = energy / max(curvature(applied, kept), 1e-30)
                last, energy = energy, energy_after(length)
                kept = energy / max(last, 1e-30)
                decreases.append(length * last)
                if len(decreases) >= _WINDOW and np.mean(decreases[-_WINDOW:]) < least_decrease:
                    break
        return np.array(solution)
