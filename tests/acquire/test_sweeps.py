from itertools import pairwise

import numpy as np
import pytest
import tifffile

from odis_rig.acquire.placement import planes_of
from odis_rig.core.calibration import Part
from odis_rig.core.calibration_record import ConjugateResult, DispersionResult, FarSide
from odis_rig.core.errors import CalibrationError, DeviceError, FrameError, InputError
from odis_rig.core.plan import MAX_PLANES, Plan
from odis_rig.files.pair_file import read_pair
from odis_rig.reconstruct.recalibration import with_later_calibration
from odis_rig.rig.capture import Saving, capture_pair, record
from odis_rig.rig.opening import Rig
from odis_rig.simulation.truth import RigTruth
from tests.acquire.rigs import fail_calls, spy
from tests.calibrate.rigs import as_real
from tests.simulation.benches import small_bench
from tests.store.stored import store

BACKLASH_MM = 0.2


def slack_bench(travel_mm=7):
    truth = RigTruth(backlash_mm=BACKLASH_MM, repeatability_mm=0)
    return small_bench((32, 64), truth=truth, travel_mm=travel_mm, scene="chart")


def plan_of(**fields):
    return Plan(**{"scene": "s", "exposure_s": 0.4, "planes": 5, **fields})


def store_plane(bench):
    store(bench, ConjugateResult(position_mm=bench.true_conjugate_mm, backlash_mm=BACKLASH_MM))


def prism_at_each_frame(bench):
    travels_mm, expose = {}, bench.camera.expose

    def watched(exposure_s):
        frame = expose(exposure_s)
        travels_mm[frame.exposure.frame_counter] = bench.true_travel_mm()
        return frame

    bench.camera.expose = watched
    return lambda sweep: [
        travels_mm[one.exposures[0].frame_counter]
        for one in (sweep.acquisition.pan, *sweep.acquisition.frames)
    ]


@pytest.fixture
def run(tmp_path):
    def recorded(bench, resume=False, **fields):
        rig, saving = Rig(bench.instrument(), bench), Saving(output=tmp_path / "out", resume=resume)
        recording = record(rig, plan_of(**fields), saving, report=recorded.events.append)
        return [read_pair(path) for path in recording.pairs]

    recorded.events = []
    return recorded


def instrument_with(limits_mm):
    bench = slack_bench()
    bench.stage.limits_mm = limits_mm
    return bench.instrument()


@pytest.mark.parametrize(
    ("limits_mm", "fields", "travels_mm"),
    [
        ((0, 20), {"planes": 3}, (7, -7)),
        ((0, 20), {"planes": 4}, (7, 3.5, -7)),
        ((0, 20), {"travel_mm": -4}, (-4, -2, 2, 4)),
        ((8, 20), {}, (7, 14 / 3, 7 / 3, -2)),
        ((4, 12.3), {"planes": 3, "travel_mm": 40}, (2.3, -6)),
    ],
)
def test_each_side_reaches_the_travel_or_its_limit(limits_mm, fields, travels_mm):
    planes = planes_of(plan_of(**fields), instrument_with(limits_mm))
    assert planes.travels_mm == pytest.approx(travels_mm)


@pytest.mark.parametrize("limits_mm", [(9.7, 10.3), (9.1, 11.2), (7.77777, 12.3456789), (0, 10.4)])
@pytest.mark.parametrize("travel_mm", [7, -7])
def test_as_many_planes_fit_as_the_refusal_offers_with_no_turning_back(limits_mm, travel_mm):
    instrument = instrument_with(limits_mm)
    with pytest.raises(InputError, match=r"Choose `planes=\d+` or fewer") as refusal:
        planes_of(plan_of(planes=MAX_PLANES, travel_mm=travel_mm), instrument)
    most = int(str(refusal.value).split("`planes=")[1].split("`")[0])
    with pytest.raises(InputError, match="No room"):
        planes_of(plan_of(planes=most + 1, travel_mm=travel_mm), instrument)
    moves = spy(instrument.stage, "move_to")
    plan = plan_of(planes=most, travel_mm=travel_mm, exposure_s=1e-4)
    assert len(capture_pair(Rig(instrument, None), plan).frames) == most - 1
    assert len(moves) == most


def test_a_rig_with_room_on_one_side_takes_pairs_and_no_sweep():
    instrument = instrument_with((10, 20))
    assert planes_of(plan_of(planes=2), instrument).travels_mm == (7,)
    with pytest.raises(InputError, match=r"needs both sides.*wider limits"):
        planes_of(plan_of(), instrument)


@pytest.mark.parametrize("side", [1, -1])
def test_a_series_oscillates_and_both_strokes_bring_the_prism_to_the_same_places(run, side):
    bench = slack_bench(7 * side)
    store_plane(bench)
    moves, prism_mm = spy(bench.stage, "move_to"), prism_at_each_frame(bench)
    sweeps = run(bench, count=3)
    assert len(moves) == 1 + 3 * 4
    for sweep in sweeps:
        assert prism_mm(sweep) == pytest.approx(side * np.array([0, 6.8, 3.5, -3.5, -7]), abs=1e-5)
    assert [sweep.acquisition.pan.heading for sweep in sweeps] == [-side, side, -side]


def test_a_later_calibration_follows_the_prism_on_either_stroke(run):
    bench = slack_bench()
    store_plane(bench)
    prism_mm, sweeps = prism_at_each_frame(bench), run(bench, count=2)
    near, far = bench.true_calibration(0.4, [6.8, -7]).values.dispersions
    sides = {"dispersion": near, "far_side": FarSide(prism_mm=-7, dispersion=far)}
    store(bench, DispersionResult(**sides, lost_travel_mm=BACKLASH_MM, backlash_mm=BACKLASH_MM))
    later = [with_later_calibration(sweep, "latest") for sweep in sweeps]
    assert [one.notes for one in later] == [(), ()]
    for sweep in (*(one.pair for one in later), *run(bench, scene="after", count=2)):
        steps_px = np.array([one.mean_step_px for one in sweep.calibration.values.dispersions])
        assert 6.8 * steps_px / near.mean_step_px == pytest.approx(prism_mm(sweep)[1:], abs=1e-3)


def test_a_real_rig_of_unknown_backlash_sweeps_one_way_and_says_so(run):
    as_real(bench := slack_bench())
    prism_mm, (first, second) = prism_at_each_frame(bench), run(bench, count=2)
    assert prism_mm(first) == pytest.approx(prism_mm(second))
    assert any("backlash is not known" in event.message for event in run.events)
    assert Part.DISPERSION in first.calibration.values.unknown


def test_a_real_rig_that_is_calibrated_on_one_side_moves_for_no_sweep(run):
    as_real(bench := slack_bench())
    store(bench, DispersionResult(dispersion=bench.true_calibration(0.4).values.dispersion))
    moves = spy(bench.stage, "move_to")
    with pytest.raises(CalibrationError, match="measured on one"):
        run(bench, exposure_s="auto")
    assert not moves
    assert len(run(bench, planes=2)) == 1


def test_a_sweep_is_stored_whole_with_its_means_and_brackets(run, tmp_path):
    bench = slack_bench()
    _, sweep = run(bench, planes=4, count=2, average=2, brackets=2)
    stored = tifffile.imread(tmp_path / "out/s_00002.tiff")
    assert np.array_equal(stored, [sweep.pan, *sweep.frames])
    assert np.shape(sweep.brackets) == (1, 4, 32, 64)
    black_dn = sweep.calibration.values.black_level_dn
    for long, short in zip(stored, sweep.brackets[0], strict=True):
        assert np.mean(abs((long - black_dn) / 4 - (short - black_dn))) < 0.02 * long.mean()
    for records, exposure_s in ((sweep.acquisition, 0.4), (sweep.acquisition.brackets[0], 0.1)):
        assert [one.position_mm for one in records.frames] == [17, 13.5, 3]
        assert [one.exposure_s for one in records.frames[2].exposures] == [exposure_s] * 2


@pytest.mark.parametrize("error", [FrameError("Lost."), DeviceError("Unplugged.")])
@pytest.mark.parametrize("call", [3, 6, 8, 10])
def test_a_fault_in_mid_stroke_moves_no_plane_and_no_sweep_spans_a_gap(run, error, call):
    bench = slack_bench()
    store_plane(bench)
    prism_mm = prism_at_each_frame(bench)
    fail_calls(bench.camera, "expose", {call}, error)
    first, second = run(bench, count=2)
    assert prism_mm(first) == pytest.approx(prism_mm(second), abs=1e-5)
    for taken in (first.acquisition, second.acquisition):
        instants = sorted(one.instant for one in (taken.pan, *taken.frames))
        assert all((later - earlier).total_seconds() < 1 for earlier, later in pairwise(instants))


def test_a_series_resumes_on_its_next_stroke_and_only_with_its_planes(run):
    bench = slack_bench()
    run(bench, count=3)
    with pytest.raises(InputError, match="`planes=` was 5 and is now 2"):
        run(bench, count=4, planes=None, resume=True)
    planes = bench.profile.planes.model_copy(update={"count": 5})
    bench.profile = bench.profile.model_copy(update={"planes": planes})
    (fourth,) = run(bench, count=4, planes=None, resume=True)
    assert (fourth.acquisition.series.number, fourth.acquisition.pan.heading) == (4, 1)


def test_a_travel_to_the_other_side_keeps_pan_on_the_plane(run):
    bench = slack_bench()
    store_plane(bench)
    prism_mm, (pair,) = prism_at_each_frame(bench), run(bench, planes=2, travel_mm=-7)
    assert prism_mm(pair) == pytest.approx([0, -6.8], abs=1e-5)


def test_a_plan_refuses_a_band_in_its_own_words(run):
    with pytest.raises(InputError, match=r"^`band_nm=` is 800 to 700 nm"):
        plan_of(band_nm=(800, 700))
    with pytest.raises(InputError, match=r"^`band_nm=` is 700 to 800 nm"):
        run(small_bench(), band_nm=(700, 800))
