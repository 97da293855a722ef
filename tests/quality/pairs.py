"""Simulated pairs, and ways to spoil them."""

from dataclasses import replace
from functools import cache

import numpy as np

from odis_rig.core.calibration import Calibration, CalibrationValues
from odis_rig.core.pair import Pair
from odis_rig.reconstruct.corrections import correct
from tests.simulation.benches import small_bench
from tools.verdict_rates import take_pair


@cache
def bench_pair(fault=None, *, shape=(192, 320), lamp_outside=False, **options):
    bench = small_bench(shape, **options)
    bench.show(lamp_outside=lamp_outside)
    return take_pair(bench, fault)


def foreign(pair, **frames):
    """As other software would give it: float frames, with no noise figure or clip level."""
    measured = correct(pair)
    values = CalibrationValues(dispersion=measured.frames[0].dispersion, black_level_dn=0)
    return replace(
        Pair(measured.pan.pixels, measured.frames[0].pixels, Calibration(values)), **frames
    )


def with_values(pair, **changes):
    values = pair.calibration.values.model_copy(update=changes)
    return replace(pair, calibration=replace(pair.calibration, values=values))


def with_curve(pair, scale=1.0, **changes):
    curve = pair.calibration.values.dispersion.scaled(scale).model_copy(update=changes)
    return with_values(pair, dispersion=curve)


def faults(verdict):
    return {f.check: f.outcome for f in verdict.findings if f.outcome in ("warning", "refused")}


def noise_like(frame, sigma):
    return np.random.default_rng(0).normal(0, sigma, frame.shape).astype(np.float32)
