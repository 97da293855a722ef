import importlib.util
import sys
from dataclasses import replace

import numpy as np
import pytest

from odis_rig.core.calibration import Calibration, CalibrationValues
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.errors import CalibrationError, UnsoundPairError
from odis_rig.core.pair import Pair
from odis_rig.reconstruct.corrections import correct
from odis_rig.reconstruct.prepare import judge, prepare
from tests.quality.pairs import bench_pair, faults, foreign
from tests.simulation.benches import small_bench
from tools.motion_gain import moving_pair


def test_a_sound_pair_is_left_as_its_corrections_give_it():
    pair = bench_pair()
    measurement, _ = prepare(pair)
    assert np.array_equal(measurement.frames[0].pixels, correct(pair).frames[0].pixels)
    assert measurement.frames[0].dispersion == pair.calibration.values.dispersion


@pytest.mark.parametrize("level", [0.25, 0.95, 1.05, 2])
def test_a_change_of_level_is_undone(level):
    pair = foreign(bench_pair(shape=(256, 384)))
    measurement, verdict = prepare(replace(pair, dispersed=pair.dispersed * level))
    assert faults(verdict) == {"lamp": "warning"}
    assert measurement.frames[0].pixels.sum() == pytest.approx(pair.dispersed.sum(), rel=0.008)


def test_a_shift_across_the_dispersion_is_allowed_for():
    pair = bench_pair("motion")
    moved_px = prepare(pair)[0].frames[0].dispersion.cross_shift_px
    assert moved_px - pair.calibration.values.dispersion.cross_shift_px == pytest.approx(3, abs=0.3)


def test_a_refusal_is_an_error_that_names_the_way_out():
    with pytest.raises(UnsoundPairError, match=r"swapped.*Exchange `pan=` and `dispersed=`"):
        prepare(bench_pair("swapped"))


def test_a_pair_from_an_uncalibrated_rig_is_judged_but_not_prepared():
    pair = bench_pair()
    values = pair.calibration.values.model_copy(update={"unknown": ("dispersion",)})
    pair = replace(pair, calibration=replace(pair.calibration, values=values))
    assert faults(judge(pair)) == {"calibration": "warning"}
    with pytest.raises(CalibrationError):
        prepare(pair)


def pan_error(measurement, bench, truth):
    shading = bench.true_calibration(0.5).planes.shading
    return np.sqrt(
        np.mean((measurement.pan.pixels - truth.sum(0) * shading)[measurement.pan.valid] ** 2)
    )


@pytest.mark.parametrize(("step_px", "rig_seed"), [((0, 4), None), ((4, 0), None), ((-3, 3), 1)])
def test_pan_is_brought_to_the_dispersed_frames_instant(step_px, rig_seed):
    bench = small_bench((160, 224), scene="chart", rig_seed=rig_seed)
    pair, (_, truth) = moving_pair(bench, step_px)
    measurement, verdict = prepare(pair)
    assert faults(verdict) == {"series motion": "warning"}
    assert pan_error(measurement, bench, truth) < 0.4 * pan_error(correct(pair), bench, truth)
    unmatched = correct(pair).pan.valid & ~measurement.pan.valid
    assert 0 < unmatched.mean() < 0.05
    assert np.array_equal(measurement.pan.pixels[:, :20], correct(pair).pan.pixels[:, :20])


@pytest.mark.parametrize("lux", [9, 774])
def test_a_still_series_keeps_its_pan_frame_though_the_lamp_drifts(lux):
    pair, _ = moving_pair(small_bench((160, 224), lux=lux), (0, 0))
    black_dn = pair.calibration.values.black_level_dn
    brighter = (pair.following_pan - black_dn) * 1.04 + black_dn
    measurement, verdict = prepare(replace(pair, following_pan=brighter))
    assert not faults(verdict)
    assert np.array_equal(measurement.pan.pixels, correct(pair).pan.pixels)


@pytest.mark.parametrize("after", ["knocked", "dark"])
def test_a_change_after_the_dispersed_frame_does_not_spoil_the_pair(after):
    pair, _ = moving_pair(small_bench((160, 224)), (0, 0))
    following = np.roll(pair.following_pan, 8, axis=0)
    if after == "dark":
        following = np.full_like(following, pair.calibration.values.black_level_dn)
    measurement, verdict = prepare(replace(pair, following_pan=following))
    assert "no motion was corrected" in verdict.messages("warning")[0]
    assert np.array_equal(measurement.pan.pixels, correct(pair).pan.pixels)


@pytest.fixture(scope="module")
def score(shared_data):
    spec = importlib.util.spec_from_file_location("score", shared_data.parent / "tools/score.py")
    sys.modules["score"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    yield module
    del sys.modules["score"]


@pytest.mark.parametrize("condition", ["paper", "2lux", "camera"])
@pytest.mark.parametrize("scene", ["sponges", "chart_and_stuffed_toy"])
def test_real_scenes_are_neither_refused_nor_rescaled(score, shared_data, scene, condition):
    case = score.render(shared_data / "scenes" / f"{scene}.npz", condition)
    wavelengths_nm = np.arange(440.0, 661, 5)
    curve = Dispersion(
        wavelengths_nm=tuple(wavelengths_nm),
        shifts_px=tuple(case.curve_scale * score.shift_px(wavelengths_nm)),
        axis="rows" if "rows" in case.options else "columns",
    )
    if condition == "paper":
        curve = Dispersion.uniform(3, unshifted_nm=450)
    values = CalibrationValues(dispersion=curve, black_level_dn=(*case.options, 0, 0)[1])
    pair = Pair(case.pan, case.dispersed, Calibration(values))
    measurement, verdict = prepare(pair)
    assert faults(verdict) == ({"light": "warning"} if condition == "2lux" else {})
    assert np.array_equal(measurement.frames[0].pixels, correct(pair).frames[0].pixels)
