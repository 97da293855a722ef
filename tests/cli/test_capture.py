import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile

from odis_rig.core.errors import InputError
from odis_rig.files.cube_file import read_cube
from odis_rig.files.pair_file import read_pair, write_pair
from odis_rig.reconstruct.prepare import judge
from tools.series_faults import PROFILE

QUICK = ("--exposure", "500ms", "--sim-scene", "chart")


@pytest.fixture
def profile(odis_home):
    (odis_home / "rig.toml").write_text(PROFILE)
    return odis_home / "rig.toml"


@pytest.fixture
def capture(odis, profile):
    return lambda *options: odis(
        "capture", "--profile", profile, "--scene", "lab1", *QUICK, *options
    )


def files():
    return sorted(path.as_posix() for path in Path().rglob("*") if path.is_file())


def test_the_first_capture_needs_no_setup(odis, monkeypatch):
    monkeypatch.setenv("ODIS_SIMULATE", "1")
    run = odis("capture", "--scene", "lab1", "--exposure", "500ms", "--sim-truth", "truth.tiff")
    assert (run.code, run.out) == (0, "lab1_001.tiff\n")
    assert "Simulated rig" in run.err
    assert "Saved lab1_001.tiff. No fault was found." in run.err
    assert tifffile.imread("lab1_001.tiff").shape == (2, 512, 512)
    pair = read_pair(Path("lab1_001.tiff"))
    assert pair.acquisition.simulated
    assert pair.verdict == judge(pair)
    signal = pair.pan.mean() - pair.calibration.values.black_level_dn
    assert read_cube(Path("truth.tiff")).bands.sum(0).mean() == pytest.approx(signal, rel=0.01)


def test_capturing_never_imports_torch(profile, tmp_path):
    arguments = ["capture", "--profile", profile, "--scene", "s", *QUICK, "--count", "2"]
    command = [sys.executable, "-X", "importtime", "-m", "odis_rig", *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "odis_rig.quality" in done.stderr
    assert " torch" not in done.stderr


def test_default_names_are_numbered(capture):
    for options in ([], [], ["-o", "day 1"], ["--count", "2"], ["--count", "3", "--resume"]):
        assert capture(*options).code == 0
    series = [f"lab1_series_001/lab1{end}" for end in (".log", *(f"_0000{n}.tiff" for n in "123"))]
    assert files() == ["day 1/lab1_001.tiff", "lab1_001.tiff", "lab1_002.tiff", *series]


@pytest.mark.parametrize(
    "label", ["../../up", "/etc/x", "a b.c", "样品 1", "CON", "..", "[red]\nx"]
)
def test_any_label_is_kept_and_stays_in_the_folder(capture, label):
    result = capture("--scene", label, "--count", "2", "-o", "out", "--json").json
    assert {Path(name).parent for name in files()} == {Path("out")}
    assert read_pair(Path(result["pairs"][0])).acquisition.scene == label


def test_all_settings_go_into_the_pair(capture):
    options = "--average 2 --brackets 2 --travel 3,5mm --mains 60 --lux 770 --count 2 --json"
    result = capture(*options.split(), "--notes", "µ <&> 样", "--operator", "Zoë").json
    pair = read_pair(Path(result["pairs"][0]))
    plan = pair.acquisition.plan
    assert (plan.notes, plan.operator, plan.lux, plan.mains_hz) == ("µ <&> 样", "Zoë", 770, 60)
    assert pair.acquisition.dispersed.position_mm == 8.5
    assert pair.calibration.values.dispersion.mean_step_px == pytest.approx(1.5, abs=0.02)
    with tifffile.TiffFile(result["pairs"][0]) as tiff:
        stored = {series.name: series.asarray() for series in tiff.series}
    assert list(stored) == ["frames", "bracket_1", "following_pan"]
    assert np.array_equal(stored["bracket_1"], pair.brackets[0])
    assert np.array_equal(stored["following_pan"], pair.following_pan)


def test_a_sweep_says_where_its_planes_lie_and_gives_a_cube(capture):
    options = "--planes", "5", "--exposure", "auto", "--json"
    layout = "PAN at 5 mm, and dispersed at +7, +3.5, -2.5, -5 mm from there. The soft limit at 0"
    assert layout in capture(*options[:2], "--dry-run").out
    run = capture(*options, "--reconstruct", "--method", "guided", "--sim-truth", "truth.tiff")
    assert layout in run.err
    assert run.json["positions_mm"] == [5, 12, 8.5, 2.5, 0]
    assert tifffile.imread(run.json["pairs"][0]).shape == (5, 32, 64)
    cube, truth = (read_cube(Path(name)).bands for name in (run.json["cubes"][0], "truth.tiff"))
    assert cube.sum() == pytest.approx(truth.sum(), rel=0.02)


def test_a_profile_sets_the_planes_and_the_option_overrides_it(capture, profile):
    profile.write_text(PROFILE.replace("conjugate_mm = 5", "conjugate_mm = 5, count = 3"))
    assert capture("--json").json["positions_mm"] == [5, 12, 0]
    assert capture("--planes", "2", "--json").json["positions_mm"] == [5, 12]


def test_a_stated_band_goes_into_the_calibration(capture):
    pair = read_pair(Path(capture("--band", "480:620", "--json").json["pairs"][0]))
    assert pair.calibration.values.band_nm == pair.acquisition.plan.band_nm == (480, 620)


def test_a_pair_that_lacks_a_listed_frame_is_damaged(capture):
    pair = read_pair(Path(capture("--count", "2", "--json").json["pairs"][0]))
    write_pair(type(pair)(**{**vars(pair), "following_pan": None}), Path("p.tiff"), overwrite=False)
    with pytest.raises(InputError, match="following_pan"):
        read_pair(Path("p.tiff"))


def test_an_unsound_pair_is_saved_with_its_verdict_shown(capture):
    run = capture("--sim-lux", "50000", "--json")
    assert run.json["verdicts"] == ["refused"]
    assert "saturated" in run.err
    assert files() == ["lab1_001.tiff"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--exposure", "500"], "ambiguous"),
        (["--exposure", "0s"], "--exposure"),
        (["--exposure", "2min"], "camera's range"),
        (["--scene", " "], "--scene"),
        (["--count", "0"], "--count"),
        (["--average", "-1"], "--average"),
        (["--brackets", "9"], "--brackets"),
        (["--mains", "55"], "--mains"),
        (["--lux", "nan"], "--lux"),
        (["--interval", "1min"], "--count or --duration"),
        (["--travel", "0mm"], "--travel"),
        (["--travel", "40mm"], "has not moved"),
        (["--planes", "1"], "--planes"),
        (["--planes", "34"], "--planes"),
        (["--planes", "9", "--travel", "1mm"], "--planes 7 or fewer, or a longer --travel"),
        (["--planes", "9", "--travel", "1mm", "--dry-run"], "No room for 9 planes"),
        (["--band", "620:480"], "--band"),
        (["--band", "blue"], "--band"),
        (["--resume"], "series"),
        (["--count", "2", "--resume", "--overwrite"], "Give one"),
        (["--count", "2", "-o", "pair.tiff"], "folder"),
        (["-o", "a.tiff", "--sim-truth", "./a.tiff", "--overwrite"], "raw frames"),
        (["--sim-truth", "lab1_001.tiff", "--overwrite"], "raw frames"),
        (["--count", "3", "-o", ".", "--sim-truth", "lab1_00002.tiff"], "raw frames"),
        (["-o", "pair.png"], "TIFF"),
        (["-o", "missing/pair.tiff"], "does not exist"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(capture, options, words):
    run = capture(*options)
    assert run.code == 1
    assert run.err.count("Error:") == 1
    assert words in run.err.splitlines()[-1]
    assert not list(Path().iterdir())


def test_the_true_cube_never_replaces_an_earlier_pair(capture):
    capture("-o", "first.tiff")
    before = Path("first.tiff").read_bytes()
    assert "raw frames" in capture("--sim-truth", "first.tiff", "--overwrite").err
    assert (files(), Path("first.tiff").read_bytes()) == (["first.tiff"], before)


def test_an_existing_pair_is_kept_unless_asked(capture):
    Path("pair.tiff").write_text("mine")
    assert "--overwrite" in capture("-o", "pair.tiff").err
    assert Path("pair.tiff").read_text() == "mine"
    assert capture("-o", "pair.tiff", "--overwrite").code == 0
    assert read_pair(Path("pair.tiff")).verdict


@pytest.mark.parametrize("dry", [[], ["--dry-run"]])
def test_a_full_disk_is_foreseen(capture, monkeypatch, dry):
    usage = shutil.disk_usage(".")._replace(free=100_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    run = capture("--count", "50", *dry)
    assert run.code == 1
    assert "enough for 3 of 50 pairs" in run.err
    assert not list(Path().iterdir())


def test_a_dry_run_states_time_and_disk(capture):
    run = capture("--duration", "8h", "--interval", "1min", "--dry-run")
    assert "Pairs: 480" in run.out
    assert "Time:  7.984 h" in run.out
    assert "Disk:  13.9 MB" in run.out
    assert not list(Path().iterdir())


def test_cubes_are_made_beside_the_run_and_caught_up_on_resuming(odis, capture):
    capture("--count", "2", "-o", "out")
    options = ["-o", "out", "--resume", "--reconstruct", "--method", "guided", "--json"]
    assert odis("reconstruct", "out/lab1_00001.tiff", "--method", "guided").code == 0
    cubes = capture("--count", "3", *options).json["cubes"]
    assert [Path(cube).name for cube in cubes] == [f"lab1_0000{n}.cube.ome.tiff" for n in "23"]
    assert read_cube(Path(cubes[1])).metadata.sources == ("lab1_00003.tiff",)


def test_a_pair_with_no_cube_fails_the_command_but_is_kept(capture):
    run = capture("--sim-lux", "0", "--reconstruct", "--method", "guided")
    assert run.code == 1
    assert "no cube was made" in run.err
    assert files() == ["lab1_001.tiff"]


def test_a_series_outlives_the_reader_of_its_messages(profile, tmp_path):
    options = ["--profile", profile, "--scene", "a", *QUICK, "--count", "3", "--output", tmp_path]
    command = [sys.executable, "-m", "odis_rig", "capture", *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        process.stderr.close()
        assert process.wait(120) == 0
    assert len(list(tmp_path.glob("*.tiff"))) == 3


def test_automatic_planes_say_why(capture):
    run = capture("--planes", "auto", "--sim-lux", 9, "--json")
    assert run.json["planes"] == 3
    assert "Chose 3 planes. At 500 ms" in run.err
    run = capture("--planes", "2.5")
    assert (run.code, run.out) == (2, "")
    assert "neither a whole number nor auto" in run.err
