import numpy as np
import pytest

from odis_rig.analysis.coverage import coverage
from odis_rig.training.checks import ModelCheck, Score, error_scale


def covering(share):
    """Errors that are spread evenly, of which `share` lie within their intervals."""
    return Score(30, np.linspace(0, 1 / share, 10_001))


@pytest.mark.parametrize(
    ("before", "after", "widened"),
    [(0.8, 0.7, 0.9), (0.93, 0.7, 0.93), (0.99, 0.7, 0.95), (0.92, 0.97, 0.97)],
)
def test_the_worst_kind_of_scene_sets_the_scale(before, after, widened):
    scale = error_scale([covering(0.9), covering(before)], [covering(0.99), covering(after)])
    assert coverage(covering(after).ratios / scale) == pytest.approx(widened, abs=1e-3)


@pytest.mark.parametrize(("after_db", "loss_db"), [(31, 0), (29.95, 0), (29.5, 0.5)])
def test_only_a_clear_loss_counts(after_db, loss_db):
    assert ModelCheck.of("held-out", Score(30), Score(after_db)).loss_db == loss_db
