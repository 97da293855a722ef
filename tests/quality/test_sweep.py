import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from odis_rig.core.calibration import Calibration, CalibrationValues
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.errors import UnsoundPairError
from odis_rig.core.pair import Pair
from odis_rig.core.plan import Plan
from odis_rig.quality.wavelengths import check_edges
from odis_rig.reconstruct.corrections import correct
from odis_rig.reconstruct.prepare import judge, prepare
from odis_rig.rig.capture import capture_pair
from odis_rig.rig.demo import perfectly_calibrated
from tests.calibrate.rigs import rig_of
from tests.quality.pairs import faults, with_values
from tests.simulation.benches import small_bench
from tools.verdict_rates import take_sweep


@cache
def bench_sweep(planes=7, fault=None, faulty=0):
    return take_sweep(small_bench((192, 320), rig_seed=4, lux=300), planes, fault, faulty)


def with_frames(sweep, change):
    black_dn = sweep.calibration.values.black_level_dn
    first, *further = (
        change(number, frame - black_dn) + black_dn for number, frame in enumerate(sweep.frames, 1)
    )
    return replace(sweep, dispersed=first, further=tuple(further))


@pytest.mark.parametrize("planes", [3, 7])
def test_a_sound_sweep_is_kept_whole_with_one_finding_for_each_check(planes):
    sweep = bench_sweep(planes)
    measurement, verdict = prepare(sweep)
    findings = {finding.check: finding for finding in verdict.findings}
    assert len(findings) == len(verdict.findings)
    assert not faults(verdict)
    assert "times the noise" in findings["sweep"].message
    for frame, corrected in zip(measurement.frames, correct(sweep).frames, strict=True):
        assert np.array_equal(frame.pixels, corrected.pixels)


@pytest.mark.parametrize(
    ("fault", "faulty", "words"),
    [("motion", 2, "px farther"), ("flicker", 6, "more light"), ("position", 4, "wrong position")],
)
def test_a_faulty_frame_is_named_and_left_out(fault, faulty, words):
    sweep = bench_sweep(7, fault, faulty)
    measurement, verdict = prepare(sweep)
    curves = list(sweep.calibration.values.dispersions)
    del curves[faulty - 1]
    assert [frame.dispersion for frame in measurement.frames] == curves
    (message,) = verdict.messages("warning")
    assert message.startswith(f"Dispersed frame {faulty} ")
    assert words in message


@pytest.mark.parametrize("spoil", [np.zeros_like, lambda frame: np.roll(frame, 4, axis=0)])
def test_a_dark_frame_or_one_moved_across_is_left_out(spoil):
    sweep = with_frames(bench_sweep(), lambda number, one: spoil(one) if number == 3 else one)
    measurement, verdict = prepare(sweep)
    assert len(measurement.frames) == 5
    assert verdict.messages("warning")[0].startswith("Dispersed frame 3 ")


@pytest.mark.parametrize(
    ("planes", "faulty", "words"),
    [(7, 0, "The PAN frame shows"), (3, 0, "contradict"), (3, 1, "one of them has moved")],
)
def test_a_frame_that_cannot_be_spared_is_refused(planes, faulty, words):
    with pytest.raises(UnsoundPairError, match=words):
        prepare(bench_sweep(planes, "motion", faulty))


def test_edges_that_differ_between_frames_are_refused():
    sweep = bench_sweep(3, "motion", 1)
    measured, stored_nm = correct(sweep), sweep.calibration.values.filter_edges_nm
    finding = check_edges(measured.pan.pixels, measured.frames, stored_nm, None).finding
    assert finding.outcome == "refused"
    assert "a different amount in each frame" in finding.message


def test_a_short_dim_sweep_is_kept_whole(monkeypatch):
    monkeypatch.setattr("tools.verdict_rates.TRAVEL_MM", 1.75)
    for seed in range(3):
        sweep = take_sweep(small_bench((256, 256), lux=2, cards=True, seed=seed), 9)
        assert len(prepare(sweep)[0].frames) == 8


def test_a_scene_that_moved_in_mid_sweep_is_refused():
    sweep = with_frames(bench_sweep(), lambda number, one: np.roll(one, 4 * (number > 3), axis=1))
    assert judge(sweep).outcome == "refused"


def test_curves_in_the_wrong_order_are_refused():
    first, *further = (bench_sweep().calibration.values.dispersions[i] for i in (2, 4, 0, 5, 1, 3))
    sweep = with_values(bench_sweep(), dispersion=first, further_dispersions=tuple(further))
    assert faults(judge(sweep)) == {"sweep": "refused"}


def test_each_frames_own_level_is_undone():
    levels = (1.5, 0.9, 1.1, 2, 0.5, 1.06)
    measurement, verdict = prepare(with_frames(bench_sweep(), lambda n, one: one * levels[n - 1]))
    assert faults(verdict) == {"lamp": "warning"}
    for frame, sound in zip(measurement.frames, correct(bench_sweep()).frames, strict=True):
        assert frame.pixels.sum() == pytest.approx(sound.pixels.sum(), rel=0.015)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    shape=st.sampled_from([(1, 1), (40, 90), (120, 200)]),
    tilt_deg=st.sampled_from([0, 20]),
    kinds=st.tuples(*[st.sampled_from(["zero", "level", "noise", "spot"])] * 4),
    unit=st.sampled_from([1e-9, 1.0, 1e9]),
)
def test_any_frames_get_a_verdict(shape, tilt_deg, kinds, unit):
    rng = np.random.default_rng(0)
    frames = {
        "zero": lambda: np.zeros(shape),
        "level": lambda: np.full(shape, rng.uniform(19, 21)),
        "noise": lambda: rng.normal(20, 1, shape),
        "spot": lambda: 20 + 50 * (np.hypot(*(np.indices(shape) - 60)) < 9),
    }
    curve = Dispersion.uniform(3, unshifted_nm=550).model_copy(update={"tilt_deg": tilt_deg})
    others = curve.scaled(0.5), curve.scaled(-1)
    values = CalibrationValues(dispersion=curve, further_dispersions=others, black_level_dn=0)
    pan, first, *further = ((unit * frames[kind]()).astype(np.float32) for kind in kinds)
    verdict = judge(Pair(pan, first, Calibration(values), further=tuple(further)))
    assert all(finding.message for finding in verdict.findings if finding.outcome != "sound")
    assert verdict.outcome == "refused" or kinds[0] != "zero"


@pytest.mark.parametrize("faulty", [0, 1])
def test_lines_show_a_wrong_position_among_three_planes(faulty):
    def sweep(fault):
        bench = small_bench((256, 384), scene="chart", lamp="fluorescent", rig_seed=4)
        return take_sweep(bench, 3, fault, faulty)

    assert not faults(judge(sweep(None)))
    (finding,) = (one for one in judge(sweep("position")).findings if one.check == "sweep")
    assert finding.outcome in ("warning", "refused")
    assert "wrong position" in finding.message


def test_a_calibration_that_is_a_little_off_is_not_refused_as_a_wrong_position():
    sweep = take_sweep(small_bench((256, 384), scene="chart", lamp="fluorescent"), 3)
    first, second = (
        curve.model_copy(update={"shifts_px": tuple(np.add(curve.shifts_px, 0.3))})
        for curve in sweep.calibration.values.dispersions
    )
    verdict = judge(with_values(sweep, dispersion=first, further_dispersions=(second,)))
    assert verdict.outcome != "refused"


@pytest.mark.parametrize("options", [{"lamp": "lasers:550"}, {"scene": "plain", "lux": 20}])
def test_a_sweep_that_would_not_show_a_wrong_position_cannot_tell(options):
    sweep = take_sweep(small_bench((192, 320), **options), 3, "position", 1)
    assert {one.check: one.outcome for one in judge(sweep).findings}["sweep"] == "cannot tell"


@pytest.mark.parametrize("faulty", [False, True])
def test_a_sweep_of_means_and_brackets_is_judged_with_its_highlights(faulty):
    bench = small_bench((192, 320), scene="chart", lux=2500)
    if faulty:
        bench.spoil(3.5, times=math.inf, plane_moved_mm=0.5)
    plan = Plan(scene="s", exposure_s=0.5, planes=5, average=2, brackets=2)
    sweep = perfectly_calibrated(capture_pair(rig_of(bench), plan), bench)
    assert (sweep.pan >= sweep.calibration.values.clip_level_dn).mean() > 0.02
    measurement, verdict = prepare(sweep)
    assert faults(verdict) == ({"sweep": "warning"} if faulty else {})
    assert len(measurement.frames) == 4 - faulty
    assert all(frame.valid.mean() > 0.99 for frame in measurement.planes)
