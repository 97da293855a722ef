import pytest
from harness import simulated_rig

from odis_rig import Plan, Solver, capture_pair, reconstruct_pair
from odis_rig.rig.demo import perfectly_calibrated


@pytest.mark.parametrize("scene", ["chips", "plain"])
def test_the_bands_that_the_rigs_filter_cuts_are_not_filled_with_light(scene):
    with simulated_rig((128, 256), scene=scene, cards=True) as rig:
        pair = perfectly_calibrated(capture_pair(rig, Plan(scene=scene, exposure_s=0.5)), rig.bench)
        truth = rig.bench.true_cube(0.5, shaded=False).bands
    bands = reconstruct_pair(pair, Solver("guided")).bands
    is_lit = truth.sum(0) > 0.3 * truth.sum(0).max()
    ratios = bands[:, is_lit].mean(1) / truth[:, is_lit].mean(1)
    assert ratios[[0, -1]] == pytest.approx(1, abs=0.3)
