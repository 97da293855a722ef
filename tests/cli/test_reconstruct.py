import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from odis_rig.analysis.metrics import psnr_db
from odis_rig.files.cube_file import read_cube
from odis_rig.files.tables.dispersion import write_dispersion
from tests.optics.curves import patches, prism, render

FOREIGN = ("--pan", "a.tif", "--dispersed", "b.tif", "--dispersion", "shifts.csv")
PROFILE = """
version = 1
name = "small"
[camera]
driver = "simulated"
region = { top = 900, left = 900, rows = 112, columns = 224 }
[stage]
driver = "simulated"
limits_mm = [0.0, 20.0]
safe_to_home = true
[planes]
conjugate_mm = 5.0
"""


@pytest.fixture(scope="module")
def rendered():
    return render(patches(64, 160), prism())


@pytest.fixture
def frames(odis, rendered):
    pan, dispersed = (frame.pixels for frame in rendered[0].planes)
    tifffile.imwrite("a.tif", pan)
    tifffile.imwrite("b.tif", dispersed)
    write_dispersion(prism(), Path("shifts.csv"), overwrite=False)
    return pan, dispersed


@pytest.fixture
def capture(odis):
    Path("small.toml").write_text(PROFILE)

    def run(*options):
        rig = ("--simulate", "--profile", "small.toml")
        return odis(
            "capture", *rig, "--scene", "lab1", "--exposure", "500ms", "--json", *options
        ).json

    return run


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "odis_rig", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, encoding="utf-8")
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert "torch" not in imported
    assert "reconstruct" in done.stdout


def test_a_pair_gives_a_cube_and_a_picture(odis, capture):
    capture("--output", "pair.tiff", "--sim-truth", "truth.tiff")
    run = odis("reconstruct", "pair.tiff", "--json")
    assert "Simulated" in run.err
    cube, truth = read_cube(Path(run.json["cube"])), tifffile.imread("truth.tiff")
    assert np.array_equal(tifffile.imread("pair.cube.ome.tiff"), cube.bands)
    assert psnr_db(cube.bands, truth) > psnr_db(truth.mean(0, keepdims=True), truth) + 2
    metadata = cube.metadata
    assert (metadata.method, metadata.wavelength_scale) == ("pdaun", "nominal")
    assert metadata.simulated
    assert metadata.model.startswith("PDAUN-2stg sha256:")
    assert cube.expected_error.shape == (112, 224)
    with Image.open(run.json["picture"]) as picture:
        assert (picture.size, picture.text["Source"]) == ((224, 112), "simulated")


def test_integer_frames_give_a_cube_above_their_black_level(odis, frames, rendered):
    for name, frame in zip(("a.tif", "b.tif"), frames, strict=True):
        tifffile.imwrite(name, np.round(2 * frame + 400).astype(np.uint16))
    done = odis("reconstruct", *FOREIGN, "--black-level", 400, "-o", "c.tif", "--json").json
    assert (done["simulated"], done["wavelength_scale"]) == (False, "calibrated")
    assert psnr_db(tifffile.imread("c.tif"), 2 * rendered[1]) > 27


def test_a_preview_has_half_the_resolution_and_says_so(odis, frames, rendered):
    done = odis("reconstruct", *FOREIGN, "--preview", "--json").json
    assert (done["cube"], done["binning"], done["method"]) == ("a.preview.ome.tiff", 2, "guided")
    truth = rendered[1].reshape(21, 32, 2, 80, 2).mean((2, 4))
    assert psnr_db(tifffile.imread(done["cube"]), truth) > 25


def test_a_folder_skips_finished_pairs_and_survives_a_bad_one(odis, capture):
    first, _ = capture("--count", 2, "--output", "run")["pairs"]
    assert odis("reconstruct", first, "--method", "guided").code == 0
    Path("run/broken.tiff").write_bytes(Path(first).read_bytes()[:5000])
    run = odis("reconstruct", "run", "--method", "guided")
    assert run.code == 1
    assert "1 written, 1 already there, 1 failed" in run.out
    assert "broken.tiff" in run.err
    assert len(list(Path("run").glob("*.cube.ome.tiff"))) == 2


def test_a_warning_in_a_folder_names_its_cube(odis, capture):
    capture("--output", "dim.tiff", "--sim-lux", 1.5)
    assert (
        "Warning: dim.preview.ome.tiff: There is too" in odis("reconstruct", ".", "--preview").err
    )


def test_a_later_calibration_replaces_the_nominal_one(odis, capture):
    capture("--output", "pair.tiff")
    assert odis("calibrate", "dispersion", "--simulate", "--profile", "small.toml").code == 0
    done = odis("reconstruct", "pair.tiff", "--calibration", "latest", "--preview", "--json").json
    assert done["wavelength_scale"] == "calibrated"


def with_nan(pan, dispersed):
    return np.where(pan == pan.max(), np.nan, pan), dispersed


def saturated(*frames):
    return [(200 * frame).clip(0, 65532).astype(np.uint16) for frame in frames]


BAD_FRAMES = {
    "sizes": (lambda pan, dispersed: (pan, dispersed[:-3]), (), "size"),
    "NaN": (with_nan, (), "NaN"),
    "zeros": (lambda pan, dispersed: (0 * pan, 0 * dispersed), (), "dark"),
    "noise": (lambda pan, _: np.random.default_rng(0).normal(0, 9, (2, *pan.shape)), (), "dark"),
    "saturated": (saturated, ("--black-level", 0), "saturated"),
    "no black level": (lambda *frames: [f.astype(np.uint16) for f in frames], (), "--black-level"),
    "tiny": (lambda pan, dispersed: (pan[:9], dispersed[:9]), (), "at least 16"),
}
BAD_COMMANDS = {
    "nothing": ((), "Name a capture"),
    "missing": (("gone.tiff",), "gone.tiff"),
    "foreign": (("a.tif",), "a.tif"),
    "table": ((*FOREIGN[:5], "a.tif"), "a.tif"),
    "no curve": (FOREIGN[:4], "--step"),
    "taken": ((*FOREIGN, "-o", "taken.tif"), "--overwrite"),
    "its picture is taken": ((*FOREIGN, "-o", "other.tif"), "other.png"),
    "own input": ((*FOREIGN, "-o", "a.tif", "--overwrite"), "replace an input"),
    "suffix": ((*FOREIGN, "-o", "cube.png"), "cube.ome.tiff"),
}


def assert_refused(odis, arguments, words):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    run = odis("reconstruct", *arguments)
    assert (run.code, run.out, run.err.count("Error:")) == (1, "", 1)
    assert words in run.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("name", BAD_FRAMES)
def test_bad_frames_are_refused(odis, frames, name):
    spoil, options, words = BAD_FRAMES[name]
    for path, frame in zip(("a.tif", "b.tif"), spoil(*frames), strict=True):
        tifffile.imwrite(path, frame)
    assert_refused(odis, (*FOREIGN, *options), words)


@pytest.mark.parametrize("name", BAD_COMMANDS)
def test_bad_commands_are_refused(odis, frames, name):
    for path in ("taken.tif", "other.png"):
        Path(path).write_text("a week's work")
    assert_refused(odis, *BAD_COMMANDS[name])
