"""A model before and after training, on scenes that it was not trained on."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.random import Generator

from odis_rig.analysis.coverage import CLAIMED_COVERAGE, coverage, interval_ratios
from odis_rig.analysis.metrics import psnr_db
from odis_rig.core.architecture import TrainedOptics
from odis_rig.core.values import Floats, Record
from odis_rig.pdaun.inference import solve_pdaun
from odis_rig.training.rigs import measure, scene_size
from odis_rig.training.sources import Source

Kind = Literal["held-out", "synthetic", "simulator"]

PAIRS = 12
"""Of each kind of scene."""
ROWS = 224
_LUX = (774, 141, 774, 9)
"""Mostly bright, since noise hides what a network has learnt by heart."""
_VALUES_PER_PAIR = 50_000
_LEVEL_DB = 0.1
_MOST_KEPT_COVERAGE = 0.95
"""Beyond this, a few outliers would set the scale."""


class Score(NamedTuple):
    psnr_db: float
    ratios: Floats | None = None
    """A sample of `interval_ratios`, to which each pair gives as much as any other."""


class ModelCheck(Record):
    """Each figure is before and after."""

    scenes: Kind
    psnr_db: tuple[float, float]
    coverage: tuple[float, float] | None = None
    """Of the 90% intervals, before the new model's are widened."""

    @classmethod
    def of(cls, scenes: Kind, before: Score, after: Score) -> "ModelCheck":
        covered = None
        if before.ratios is not None and after.ratios is not None:
            covered = coverage(before.ratios), coverage(after.ratios)
        return cls(scenes=scenes, psnr_db=(before.psnr_db, after.psnr_db), coverage=covered)

    @property
    def loss_db(self) -> float:
        """0 where the model is as good as before, or better."""
        before_db, after_db = self.psnr_db
        return before_db - after_db if after_db < before_db - _LEVEL_DB else 0


def score_weights(
    weights: Path | None,
    source: Source,
    optics: TrainedOptics,
    rngs: Iterable[Generator],
    device: torch.device,
) -> Score:
    """A pair for each generator, solved as `odis reconstruct` does. None is the shipped model."""
    scores_db, samples = [], []
    for rng, lux in zip(rngs, cycle(_LUX)):
        lit = optics.model_copy(update={"lux": optics.lux or lux})
        measurement, truth = measure(source(scene_size(ROWS, optics), rng), rng, lit)
        solution = solve_pdaun(measurement, device=device, weights=weights)
        expected = solution.relative_error * solution.bands.mean(0)
        scores_db.append(psnr_db(solution.bands, truth))
        ratios = interval_ratios(solution.bands, expected, truth)
        samples.append(rng.choice(ratios, _VALUES_PER_PAIR))
    return Score(fmean(scores_db), np.concatenate(samples))


def error_scale(before: Sequence[Score], after: Sequence[Score]) -> float:
    """The least widening with which every kind of scene is covered as claimed, and as before.

    It never narrows: the samples that a model will meet are less like its cubes than these are.
    """
    scale = 1.0
    for old, new in zip(before, after, strict=True):
        if old.ratios is not None and new.ratios is not None:
            wanted = np.clip(coverage(old.ratios), CLAIMED_COVERAGE, _MOST_KEPT_COVERAGE)
            scale = max(scale, float(np.quantile(new.ratios, wanted)))
    return scale
