"""Scores of a model before and after training, on scenes that it was not trained on."""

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
"""The number of test pairs for each kind of scene."""
ROWS = 224
_LUX = (774, 141, 774, 9)
"""The test light levels. Most are bright, because noise hides overfitting."""
_VALUES_PER_PAIR = 50_000
_TIE_DB = 0.1
_MOST_KEPT_COVERAGE = 0.95
"""Above this coverage, a few outliers would set the error scale."""


class Score(NamedTuple):
    psnr_db: float
    ratios: Floats | None = None
    """A sample of `interval_ratios`, with the same number of values from each pair."""


class ModelCheck(Record):
    """A check compares the old and the new model on one kind of scene.

    Attributes
    ----------
    scenes : {"held-out", "synthetic", "simulator"}
        The kind: your held-out cubes, new synthetic scenes, or the simulator's scenes.
    psnr_db : tuple of two float
        The mean PSNR before and after training, in dB.
    coverage : tuple of two float, or None
        The share of the true values within the 90% intervals, before and after training. The
        second is without ``error_scale``. It is None for the paper's networks.
    """

    scenes: Kind
    psnr_db: tuple[float, float]
    coverage: tuple[float, float] | None = None

    @classmethod
    def of(cls, scenes: Kind, before: Score, after: Score) -> "ModelCheck":
        """Make a check from two scores.

        Parameters
        ----------
        scenes : {"held-out", "synthetic", "simulator"}
            The kind of scene.
        before, after : Score
            The scores of the old and of the new model.

        Returns
        -------
        ModelCheck
            The check.
        """
        covered = None
        if before.ratios is not None and after.ratios is not None:
            covered = coverage(before.ratios), coverage(after.ratios)
        return cls(scenes=scenes, psnr_db=(before.psnr_db, after.psnr_db), coverage=covered)

    @property
    def loss_db(self) -> float:
        """The PSNR that training has lost, in dB. It is 0 unless that exceeds 0.1 dB."""
        before_db, after_db = self.psnr_db
        return before_db - after_db if after_db < before_db - _TIE_DB else 0


def score_weights(
    weights: Path | None,
    source: Source,
    optics: TrainedOptics,
    rngs: Iterable[Generator],
    device: torch.device,
) -> Score:
    """Score one pair per generator, as `odis reconstruct` solves it. None is the shipped model."""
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
    """The smallest factor on the error that covers every kind of scene to 90%, and as before.

    It is at least 1, because real samples differ more from the training cubes than these scenes do.
    """
    scale = 1.0
    for old, new in zip(before, after, strict=True):
        if old.ratios is not None and new.ratios is not None:
            wanted = np.clip(coverage(old.ratios), CLAIMED_COVERAGE, _MOST_KEPT_COVERAGE)
            scale = max(scale, float(np.quantile(new.ratios, wanted)))
    return scale
