from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from odis_rig.core.calibration import Calibration, CalibrationValues
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.pair import Pair
from odis_rig.reconstruct.prepare import judge
from tests.quality.pairs import bench_pair, faults, foreign, noise_like, with_curve
from tools.verdict_rates import pair_case


@pytest.mark.parametrize("seed", range(10))
def test_a_sample_of_the_measured_pairs(seed):
    case = pair_case(seed, side_px=256)
    assert case.flagged == bool(case.fault), (case.setting, case.verdict.summary)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lux": 9},
        {"lamp": "lasers:450,532,635"},
        {"lamp": "lasers:635", "lamp_outside": True},
        {"lamp": "bandpass:550"},
        {"scene": "flat"},
        {"scene": "pinholes", "lamp": "fluorescent"},
        {"scene": "white-tile", "lux": 20},
        {"shape": (16, 24)},
    ],
    ids=str,
)
def test_sound_pairs_pass_with_or_without_their_calibration(options):
    pair = bench_pair(**options)
    plain = options in ({"scene": "flat"}, {"shape": (16, 24)})
    expected = {"measurable": "warning"} if plain else {}
    assert faults(judge(pair)) == faults(judge(foreign(pair))) == expected


def test_an_ordinary_scene_answers_every_check():
    assert judge(bench_pair(shape=(256, 384))).summary == "sound"


def test_a_plain_scene_cannot_tell():
    verdict = judge(bench_pair(scene="flat"))
    unsure = {found.check for found in verdict.findings if found.outcome == "cannot tell"}
    assert unsure >= {"identical", "swap", "curve"}
    assert "two black cards" in verdict.messages("warning")[0]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("clipped", {"clipping": "warning"}),
        ("swapped", {"swap": "refused"}),
        ("identical", {"identical": "refused"}),
        ("lamp change", {"lamp": "warning"}),
        ("motion", {"motion": "warning"}),
    ],
)
@pytest.mark.parametrize("rig_seed", [None, 1])
def test_each_fault_is_named_alone(fault, expected, rig_seed):
    assert faults(judge(bench_pair(fault, shape=(256, 320), rig_seed=rig_seed))) == expected


def test_clipping_shows_with_no_known_clip_level():
    sound = foreign(bench_pair(scene="chart"))
    top = np.quantile(sound.pan, 0.9)
    clipped = replace(sound, pan=sound.pan.clip(max=top), dispersed=sound.dispersed.clip(max=top))
    assert faults(judge(clipped)) == {"clipping": "warning"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"lux": 20_000}, {"clipping": "refused"}),
        ({"lux": 0}, {"light": "refused"}),
        ({"lux": 2}, {"light": "warning"}),
    ],
)
def test_too_much_and_too_little_light(options, expected):
    assert faults(judge(bench_pair(**options))) == expected


@pytest.mark.parametrize(
    ("change", "outcome", "words"),
    [
        ({"scale": -1}, "refused", "opposite sign"),
        ({"scale": 0.5}, "refused", "times as wide"),
        ({"scale": 2}, "warning", "a curve about 0."),
        ({"axis": "rows"}, "refused", "axis='columns'"),
    ],
)
def test_a_curve_that_does_not_fit(change, outcome, words):
    verdict = judge(with_curve(foreign(bench_pair(shape=(256, 384))), **change))
    assert faults(verdict)["curve"] == outcome
    assert words in verdict.messages(outcome)[0]


def test_a_wrong_sign_is_refused_in_dim_reddish_light():
    case = pair_case(5247, side_px=384)
    assert (case.fault, case.setting) == ("wrong table", "chart, tungsten, 31 lux, lamp outside")
    assert "opposite sign" in case.verdict.messages("refused")[0]


def test_cyan_light_is_not_refused_as_red_under_the_wrong_sign():
    assert judge(bench_pair(lamp="bandpass:500")).outcome != "refused"


def test_frames_that_do_not_belong_together():
    pair = foreign(bench_pair())
    other = foreign(bench_pair(scene="chart")).dispersed
    for dispersed, check in [
        (pair.pan.copy(), "identical"),
        (noise_like(pair.pan, 30), "lamp"),
        (np.zeros_like(pair.pan), "lamp"),
        (other, "motion"),
        (np.where(pair.pan > 9000, np.nan, pair.dispersed), "values"),
    ]:
        assert faults(judge(replace(pair, dispersed=dispersed))).get(check) == "refused", check


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    rows=st.integers(1, 70),
    columns=st.integers(1, 260),
    step_px=st.sampled_from([-20, -3, 0.2, 1, 3]),
    unshifted_nm=st.sampled_from([350, 450, 550, 700]),
    axis=st.sampled_from(["rows", "columns"]),
    kinds=st.tuples(*[st.sampled_from(["zero", "level", "noise", "spot", "stripes"])] * 2),
    unit=st.sampled_from([1e-9, 1.0, -1.0, 1e9]),
)
def test_any_frames_get_a_verdict(rows, columns, step_px, unshifted_nm, axis, kinds, unit):
    rng, shape = np.random.default_rng(rows), (rows, columns)
    frames = {
        "zero": np.zeros(shape),
        "level": np.ones(shape),
        "noise": rng.normal(20, 1, shape),
        "spot": np.pad(np.ones((min(rows, 3), min(columns, 3))), ((0, 70), (0, 260)))[
            :rows, :columns
        ],
        "stripes": np.indices(shape).sum(0) // 9 % 2,
    }
    curve = Dispersion.uniform(step_px, unshifted_nm=unshifted_nm, axis=axis)
    calibration = Calibration(CalibrationValues(dispersion=curve, black_level_dn=0))
    pan, dispersed = (np.float32(unit) * frames[kind].astype(np.float32) for kind in kinds)
    verdict = judge(Pair(pan, dispersed, calibration))
    assert all(finding.message for finding in verdict.findings if finding.outcome != "sound")
    assert verdict.outcome == "refused" or kinds[0] != kinds[1]
