import threading
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
import tifffile

from odis_rig.acquire import destination
from odis_rig.acquire.events import Notice, PairSaved, Started
from odis_rig.core.errors import DeviceError, FrameError, InputError, OutputError, TravelError
from odis_rig.core.plan import Plan
from odis_rig.files.pair_file import read_pair
from odis_rig.rig import capture
from odis_rig.rig.capture import Saving, dry_run, record
from tests.acquire.rigs import fail_calls, small_rig, spy
from tools import series_faults

UNPLUGGED = DeviceError("Unplugged.")


@pytest.fixture
def rig():
    with small_rig() as opened:
        yield opened


@pytest.fixture
def run(rig, tmp_path):
    def recorded(*, resume=False, overwrite=False, report=None, stop=None, **fields):
        plan = Plan(**{"scene": "s", "exposure_s": 0.5, **fields})
        saving = Saving(output=tmp_path / "out", resume=resume, overwrite=overwrite)
        recording = record(rig, plan, saving, report=report or recorded.events.append, stop=stop)
        return [read_pair(path) for path in recording.pairs]

    recorded.events = []
    return recorded


def periods_s(pairs):
    instants = [pair.acquisition.dispersed.instant for pair in pairs]
    return [(later - earlier).total_seconds() for earlier, later in pairwise(instants)]


def test_every_move_ends_in_a_frame(rig, run):
    moves, frames = spy(rig.bench.stage, "move_to"), spy(rig.bench.camera, "expose")
    pairs = run(count=3)
    assert [target for (target,) in moves] == [10.3, 10, 17, 10, 17, 10, 17, 10]
    assert len(frames) == 7
    for earlier, later in pairwise(pairs):
        assert np.array_equal(earlier.following_pan, later.pan)
    assert periods_s(pairs) == pytest.approx([2 * (0.5 + 0.35 + 0.1 + 1 / 18)] * 2, abs=1e-3)


def test_an_interval_is_kept_and_each_pair_has_a_fresh_pan_frame(run):
    pairs = run(duration_s=300, interval_s=60)
    assert periods_s(pairs) == pytest.approx([60] * 4, abs=1e-3)
    for pair in pairs:
        taken = pair.acquisition
        assert (taken.following_pan.instant - taken.pan.instant).total_seconds() < 2.1


def test_an_interval_that_cannot_be_kept_is_warned_about(run):
    assert len(run(count=2, interval_s=1)) == 2
    assert any("longer than the interval" in event.message for event in run.events)


@pytest.mark.parametrize(
    "fields",
    [
        {"count": 4, "average": 2, "brackets": 2},
        {"duration_s": 100, "interval_s": 30},
        {},
        {"planes": 9},
        {"planes": 4, "count": 3, "average": 2, "brackets": 2},
        {"planes": 5, "duration_s": 12},
    ],
)
def test_the_forecast_comes_true(rig, run, tmp_path, fields):
    plan = Plan(scene="s", exposure_s=0.5, **fields)
    ahead = dry_run(rig, plan, Saving(output=tmp_path / "out"))
    assert rig.bench.clock.monotonic_s() == 0
    assert not list(tmp_path.iterdir())
    assert len(run(**fields)) == ahead.pair_count
    assert rig.bench.clock.monotonic_s() == pytest.approx(ahead.total_s, rel=0.1, abs=0.4)
    used = sum(path.stat().st_size for path in tmp_path.glob("out/*.tiff"))
    assert used <= ahead.total_bytes <= used + 20_000 * ahead.pair_count


def test_the_stage_moves_on_while_a_pair_is_written(rig, run, monkeypatch):
    frames, original, all_taken = [], rig.bench.camera.expose, threading.Event()

    def expose(exposure_s):
        frames.append(original(exposure_s))
        if len(frames) == 7:
            all_taken.set()
        return frames[-1]

    def slow_write(*arguments, write=destination.write_pair, **options):
        assert all_taken.wait(30)
        write(*arguments, **options)

    rig.bench.camera.expose = expose
    monkeypatch.setattr(destination, "write_pair", slow_write)
    assert len(run(count=3)) == 3


def test_memory_does_not_grow_with_the_pairs(tmp_path):
    used = {}

    def report(event):
        if isinstance(event, PairSaved):
            used[event.number] = tracemalloc.get_traced_memory()[0]

    with small_rig((8, 2016)) as wide:
        record(wide, Plan(scene="warm", exposure_s=0.5, count=2), Saving(output=tmp_path))
        tracemalloc.start()
        try:
            plan = Plan(scene="s", exposure_s=0.5, count=40)
            record(wide, plan, Saving(output=tmp_path), report=report)
        finally:
            tracemalloc.stop()
    pair_bytes = 2 * 2 * 8 * 2016
    assert used[40] - used[10] < 10 * pair_bytes


def test_a_lost_frame_is_taken_again_with_no_reopening(rig, run, tmp_path):
    fail_calls(rig.bench.camera, "expose", {2, 3}, FrameError("Lost."))
    assert len(run(count=2)) == 2
    log = (tmp_path / "out/s.log").read_text()
    assert log.count("Taking the frame again") == 2
    assert "Reopening" not in log
    assert "dispersion is nominal" in log


@pytest.mark.parametrize("device", ["camera", "stage"])
@pytest.mark.parametrize("call", [1, 2, 3, 4, 5])
def test_a_dropped_device_is_reopened_and_no_pair_spans_the_gap(rig, run, device, call):
    method = {"camera": "expose", "stage": "move_to"}[device]
    fail_calls(getattr(rig.bench, device), method, {call}, UNPLUGGED)
    pairs = run(count=3)
    assert [pair.acquisition.series.number for pair in pairs] == [1, 2, 3]
    assert Notice("The devices are back.") in run.events
    for pair in pairs:
        assert (pair.acquisition.dispersed.instant - pair.acquisition.pan.instant).seconds == 1


def test_a_stage_that_lost_its_reference_is_not_homed_unless_that_is_safe(rig, run):
    homings = spy(rig.bench.stage, "home")
    rig.bench.stage.is_referenced = lambda: False
    fail_calls(rig.bench.camera, "expose", {4}, UNPLUGGED)
    with pytest.raises(DeviceError, match="odis stage home"):
        run(count=3)
    assert not homings
    assert "`resume=True`" in run.events[-1].message


def test_a_fault_that_stays_ends_the_run(rig, run, tmp_path):
    moves = fail_calls(rig.bench.stage, "move_to", range(4, 99), DeviceError("Stalled."))
    with pytest.raises(DeviceError, match="Stalled"):
        run(count=3)
    assert len(moves) < 9
    assert read_pair(tmp_path / "out/s_00001.tiff").following_pan is None
    assert "Failed: Stalled." in (tmp_path / "out/s.log").read_text()


def test_a_travel_out_of_reach_moves_nothing(rig, run, tmp_path):
    with pytest.raises(TravelError, match="has not moved"):
        run(count=2, travel_mm=30)
    assert not list(tmp_path.iterdir())


def test_a_stopped_series_resumes_with_its_exposure_and_its_remaining_time(rig, run):
    stop, original = threading.Event(), rig.bench.camera.expose

    def expose(exposure_s):
        if rig.bench.clock.monotonic_s() > 100:
            stop.set()
        return original(exposure_s)

    rig.bench.camera.expose = expose
    fields = {"exposure_s": "auto", "duration_s": 300, "interval_s": 60}
    first = run(stop=stop, **fields)
    rig.bench.show(lux=100)
    pairs = first + run(resume=True, notes="lamp changed", **fields)
    assert len(first) == 2
    assert [pair.acquisition.series.elapsed_s for pair in pairs] == [0, 60, 120, 180, 240]
    assert len({pair.acquisition.pan.exposures[0].exposure_s for pair in pairs}) == 1
    assert run(resume=True, **fields) == []


def test_another_plan_cannot_resume_or_replace_a_series_unasked(run):
    run(count=2)
    with pytest.raises(InputError, match=r"`exposure_s=` was 0\.5 and is now 0\.2"):
        run(count=4, exposure_s=0.2, resume=True)
    with pytest.raises(OutputError, match="`resume=True`"):
        run(count=4)


def test_overwriting_leaves_nothing_of_the_old_series(run, tmp_path):
    run(count=3)
    for name in ("s_00001.cube.ome.tiff", "s_00001.csv", "other_00001.tiff"):
        (tmp_path / "out" / name).touch()
    run(count=2, overwrite=True)
    names = {path.name for path in (tmp_path / "out").iterdir()}
    assert names == {"s.log", "s_00001.tiff", "s_00002.tiff", "s_00001.csv", "other_00001.tiff"}


def test_a_failed_run_replaces_nothing(rig, run, tmp_path):
    run(count=2)
    fail_calls(rig.bench.camera, "expose", range(99), UNPLUGGED)
    with pytest.raises(DeviceError):
        run(count=2, overwrite=True)
    assert len(list(tmp_path.glob("out/*.tiff"))) == 2


def test_a_fault_in_the_checks_does_not_lose_the_frames(run, tmp_path, monkeypatch):
    monkeypatch.setattr(capture, "judge", lambda pair: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(count=2)
    assert read_pair(tmp_path / "out/s_00001.tiff").verdict is None


@pytest.mark.parametrize("fault", sorted({*series_faults.FAULTS} - {"SIGINT", "SIGTERM"}))
def test_a_sample_of_the_fault_runs(fault, monkeypatch):
    # Forking is unsafe here, as other tests leave threads behind.
    monkeypatch.setattr(
        series_faults, "PROCESSES", series_faults.multiprocessing.get_context("spawn")
    )
    early = {"SIGHUP": 500, "unplug": 100, "full disk": 60_000}.get(fault, 1500)
    in_a_move = fault == "SIGHUP"
    case = series_faults.Case(fault, 2 if fault == "SIGKILL" else 5, in_a_move)
    code, saved, struck_a_move = series_faults.run_case(case, seed=5, chances=early)
    assert struck_a_move or not in_a_move
    assert code != 0
    assert saved < series_faults.COUNT


def test_a_pair_keeps_its_shape_in_version_3(run, tmp_path):
    (pair,) = run(brackets=2)
    assert tifffile.imread(path := tmp_path / "out/s_001.tiff").shape == (2, 32, 64)
    assert b"version&quot;: 3," in path.read_bytes()
    assert (pair.acquisition.pan.heading, pair.acquisition.dispersed.heading) == (-1, 1)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    ("output", "count"), [(None, 1), ("pair.tiff", 1), (None, 2), ("out", 2), (".", 2)]
)
def test_two_captures_that_want_one_name_both_keep_their_pairs(
    rig, tmp_path, monkeypatch, output, count, overwrite
):
    monkeypatch.chdir(tmp_path)
    saving, recordings, events = Saving(output=output, overwrite=overwrite), {}, []

    def overtake(event):
        events.append(event)
        if isinstance(event, Started):
            where = Saving(output=output or saving_before, overwrite=overwrite)
            plan = Plan(scene="s", exposure_s=0.5, count=count, notes="quick")
            recordings["quick"] = record(rig, plan, where)

    slow = Plan(scene="s", exposure_s=0.5, count=count, notes="slow")
    saving_before = saving.destination(slow).output
    recordings["slow"] = record(rig, slow, saving, report=overtake)
    for notes, recording in recordings.items():
        assert [read_pair(at).acquisition.plan.notes for at in recording.pairs] == [notes] * count
    assert any(f"goes to {recordings['slow'].output}" in event.message for event in events)


def test_no_old_cube_stands_beside_a_new_pair(rig, tmp_path):
    plan, path = Plan(scene="s", exposure_s=0.5), tmp_path / "s_001.tiff"
    record(rig, plan, Saving(output=path))
    for name in ("cube.ome.tiff", "cube.png", "preview.ome.tiff", "preview.png", "csv"):
        (tmp_path / f"s_001.{name}").touch()
    path.unlink()
    assert record(rig, plan, Saving(output=tmp_path)).output.name == "s_002.tiff"
    (tmp_path / "s_002.tiff").rename(path)
    record(rig, plan, Saving(output=path, overwrite=True))
    assert {one.name for one in tmp_path.iterdir()} == {"s_001.tiff", "s_001.csv"}
