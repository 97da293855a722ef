import hashlib
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from datetime import datetime, timezone
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from odis_rig import (
    Calibrator,
    Plan,
    Saving,
    Solver,
    capture_pair,
    export_cube,
    load_cube,
    load_pair,
    pdaun,
    record,
    save,
)
from odis_rig.acquire.events import PairSaved
from odis_rig.core.cube import Fit
from odis_rig.core.errors import InputError, OutputError
from odis_rig.reconstruct import from_files, pipeline, saving
from odis_rig.reconstruct.from_files import reconstruct_file
from tests.acquire.rigs import small_rig

GUIDED = ("--method", "guided")
CUBE, PICTURE = Path("run/s.cube.ome.tiff"), Path("run/s.cube.png")
WRITTEN, SKIPPED, FAILED = (
    f"Cubes: {counts[0]} written, {counts[1]} already there, {counts[2]} failed.\n"
    for counts in ("100", "010", "001")
)


def new_pair():
    with small_rig() as rig:
        return capture_pair(rig, Plan(scene="s", exposure_s=0.5))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    save(new_pair(), folder / "s.tiff")
    reconstruct_file(folder / "s.tiff", solver=Solver("guided"))
    return folder


@pytest.fixture
def batch(odis, finished):
    """Repeats the batch on a folder with one pair, its guided cube and its picture."""
    shutil.copytree(finished, "run")
    return lambda *options: odis("reconstruct", "run", *(options or GUIDED))


def assert_kept(batch, words, *options):
    before = CUBE.read_bytes(), PICTURE.read_bytes()
    run = batch(*options)
    assert (run.code, run.out) == (1, FAILED)
    assert words in run.err
    assert "--overwrite" in run.err
    assert (CUBE.read_bytes(), PICTURE.read_bytes()) == before


def relabel(**changes):
    cube, picture = load_cube(CUBE), PICTURE.read_bytes()
    save(replace(cube, metadata=cube.metadata.model_copy(update=changes)), CUBE, overwrite=True)
    PICTURE.write_bytes(picture)


@pytest.mark.parametrize("kept", [0, 100, 20_000, -10])
def test_a_cube_that_is_cut_short_is_made_again(batch, kept):
    bands = load_cube(CUBE).bands
    CUBE.write_bytes(CUBE.read_bytes()[:kept])
    assert [batch().out, batch().out] == [WRITTEN, SKIPPED]
    assert load_cube(CUBE).bands == pytest.approx(bands, rel=1e-3)


@pytest.mark.parametrize("fault", ["missing", "empty", "cut short", "an earlier cube's"])
def test_a_lacking_picture_is_drawn_from_the_cube_that_is_there(batch, fault):
    picture = PICTURE.read_bytes()
    if fault == "missing":
        PICTURE.unlink()
    elif fault == "an earlier cube's":
        relabel(created=datetime.now(timezone.utc))
    else:
        PICTURE.write_bytes(picture[: 0 if fault == "empty" else -100])
    cube = CUBE.read_bytes()
    assert [batch().out, batch().out] == [WRITTEN, SKIPPED]
    assert CUBE.read_bytes() == cube
    assert np.array_equal(Image.open(BytesIO(PICTURE.read_bytes())), Image.open(BytesIO(picture)))


def test_a_deleted_cube_is_made_again_but_over_nothing_of_the_users(batch):
    CUBE.unlink()
    assert batch().out == WRITTEN
    CUBE.unlink()
    Image.new("RGB", (4, 4)).save(PICTURE)
    assert "s.cube.png already exists" in batch().err
    PICTURE.unlink()
    CUBE.write_bytes(b"a week's work")
    assert (batch().out, CUBE.read_bytes()) == (FAILED, b"a week's work")


def test_a_cube_of_another_method_or_model_is_reported_and_kept(batch):
    assert_kept(batch, "another method (guided)", "--method", "pdaun")
    assert batch("--overwrite").out == WRITTEN
    assert batch("--method", "pdaun").out == SKIPPED
    shutil.copy(next(Path(pdaun.__file__).parent.glob("model/*.safetensors")), "mine.safetensors")
    assert_kept(batch, "another model (PDAUN", "--model", "mine.safetensors")
    relabel(model=f"old sha256:{hashlib.sha256(Path('mine.safetensors').read_bytes()).hexdigest()}")
    assert batch("--model", "mine.safetensors").out == SKIPPED
    relabel(model=f"old sha256:{'0' * 64}")
    assert_kept(batch, "another model (old sha256:000", "--method", "pdaun")


def test_a_cube_of_other_settings_or_an_unfinished_one_is_reported_and_kept(batch):
    sdip = ("--method", "sdip")
    fit = Fit(preset="tuned", seed=0, rounds=3, ending="time limit", residual=0.1)
    relabel(method="sdip", fit=fit, time_limit_s=60)
    assert batch(*sdip, "--time-limit", "1min").out == SKIPPED
    assert_kept(batch, "unfinished (time limit)", *sdip)
    assert_kept(batch, "unfinished (time limit)", *sdip, "--time-limit", "1h")
    assert_kept(batch, "other settings", *sdip, "--time-limit", "1min", "--seed", 1)


def test_a_cube_of_another_calibration_is_reported_and_kept(batch):
    assert_kept(batch, "another calibration", *GUIDED, "--black-level", 1)
    with small_rig() as rig:
        Calibrator(rig, lambda _: None).dark()
    assert batch().out == SKIPPED
    latest = (*GUIDED, "--calibration", "latest")
    assert_kept(batch, "another calibration", *latest)
    assert [batch(*latest, "--overwrite").out, batch(*latest).out] == [WRITTEN, SKIPPED]
    assert_kept(batch, "another calibration")


def test_the_cube_of_a_replaced_pair_is_reported_and_kept(batch):
    pair = load_pair("run/s.tiff")
    save(replace(pair, pan=pair.pan + 1), "run/s.tiff", overwrite=True)
    assert_kept(batch, "other frames")
    save(new_pair(), "run/s.tiff", overwrite=True)
    assert_kept(batch, "another capture")


def test_foreign_frames_are_known_by_their_pixels(batch):
    frames = tifffile.imread("run/s.tiff")
    options = (*GUIDED, "--step", 3, "--black-level", int(frames.min()))
    tifffile.imwrite("run/s.tiff", frames)
    assert [batch(*options, "--overwrite").out, batch(*options).out] == [WRITTEN, SKIPPED]
    tifffile.imwrite("run/s.tiff", frames[:, ::-1])
    assert_kept(batch, "other frames", *options)


def test_a_cube_without_a_checksum_is_known_by_its_acquisition(batch):
    relabel(pixels_sha256=None)
    assert batch().out == SKIPPED


def test_no_job_replaces_the_input_of_another(odis):
    for name in ("a.tiff", "a.cube.ome.tiff"):
        tifffile.imwrite(name, np.ones((2, 32, 32), np.float32), ome=False)
    run = odis("reconstruct", "a.tiff", "a.cube.ome.tiff", "--step", 1, "--overwrite")
    assert "would replace an input" in run.err


def test_a_replaced_cube_takes_its_picture_along_and_no_other(batch):
    cube = load_cube(CUBE)
    save(cube, CUBE, overwrite=True)
    assert not PICTURE.exists()
    export_cube(cube, PICTURE)
    save(cube, CUBE, overwrite=True)
    assert PICTURE.exists()


@pytest.fixture
def three(odis, finished):
    """Runs a batch of the pairs a, b and c."""
    Path("run").mkdir()
    for name in "abc":
        shutil.copy(finished / "s.tiff", f"run/{name}.tiff")
    return lambda: odis("reconstruct", "run", "--preview")


def before(monkeypatch, module, name, call):
    """Call `call` with a count from 0, each time before that function runs."""
    real, calls = getattr(module, name), iter(range(99))
    monkeypatch.setattr(module, name, lambda *a, **k: (call(next(calls)), real(*a, **k))[1])


def made():
    return sorted(path.name for path in Path("run").iterdir() if len(path.stem) > 1)


def test_ctrl_c_keeps_the_cube_that_is_written_beside_the_next_solve(three, monkeypatch):
    second_solve = threading.Event()

    def solving(count):
        if count == 1:
            second_solve.set()
            raise KeyboardInterrupt

    def writing(_):
        assert second_solve.wait(20)

    before(monkeypatch, pipeline, "solve_admitted", solving)
    before(monkeypatch, saving, "write_cube", writing)
    run = three()
    assert (run.code, run.err.count("Wrote")) == (130, 1)
    assert made() == ["a.preview.ome.tiff", "a.preview.png"]
    assert load_cube("run/a.preview.ome.tiff").bands.any()


def test_a_cube_that_cannot_be_written_is_reported_and_stops_no_other(three, monkeypatch):
    def writing(count):
        if count == 1:
            raise OutputError("The disk is full.")

    before(monkeypatch, saving, "write_cube", writing)
    run = three()
    assert (run.code, run.out) == (1, "Cubes: 2 written, 0 already there, 1 failed.\n")
    assert run.err.index("a.preview") < run.err.index("is full") < run.err.index("c.preview")
    assert [name[0] for name in made()] == list("aacc")


def test_a_slow_disk_holds_the_solver_back(three, monkeypatch):
    third_solve, waited = threading.Event(), []
    before(monkeypatch, pipeline, "solve_admitted", lambda count: count == 2 and third_solve.set())
    before(monkeypatch, saving, "write_cube", lambda n: n or waited.append(third_solve.wait(1.5)))
    assert (three().code, waited) == (0, [False])


def test_a_pair_waits_for_the_memory_of_the_cube_before_it(three, monkeypatch):
    refused = threading.Event()

    def checking(count):
        if count == 1:
            refused.set()
        if count and not Path("run/a.preview.png").exists():
            raise InputError("Too little memory is free.")

    before(monkeypatch, from_files, "check_solvable", checking)
    before(monkeypatch, saving, "write_cube", lambda _: refused.wait(20))
    assert three().out == "Cubes: 3 written, 0 already there, 0 failed.\n"


def test_a_finished_batch_is_checked_without_torch(finished):
    code = (
        "import sys; from pathlib import Path; from odis_rig import Solver;"
        "from odis_rig.reconstruct.batch import plan_jobs;"
        "print(plan_jobs([Path('s.tiff')], None, Solver('guided')), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=finished).split() == [
        b"[]",
        b"False",
    ]


def test_replacing_a_series_leaves_nothing_that_was_made_from_it(tmp_path):
    plan = Plan(scene="s", exposure_s=0.5, count=2)
    with small_rig() as rig:
        pairs = record(rig, plan, Saving(output=tmp_path)).pairs
        for preview in (False, True):
            reconstruct_file(pairs[1], solver=Solver("guided", preview=preview))
        for name in ("unfinished.ome.tiff", "unfinished.png"):
            for number in (".", "-2."):
                (tmp_path / f"{pairs[1].stem}{number}{name}").touch()
        assert len(list(tmp_path.iterdir())) == 11
        record(rig, plan, Saving(output=tmp_path, overwrite=True))
    assert sorted(tmp_path.iterdir()) == [tmp_path / "s.log", *pairs]


def test_a_report_that_exits_ends_the_series_as_a_failure(tmp_path):
    def report(event):
        if isinstance(event, PairSaved):
            sys.exit(3)

    with small_rig() as rig, pytest.raises(SystemExit):
        record(
            rig, Plan(scene="s", exposure_s=0.5, count=4), Saving(output=tmp_path), report=report
        )
    assert "Failed: SystemExit(3)" in (tmp_path / "s.log").read_text(encoding="utf-8")
