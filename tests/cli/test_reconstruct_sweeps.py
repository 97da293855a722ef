import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile

from odis_rig.analysis.metrics import psnr_db
from odis_rig.core.dispersion import FieldVariation
from odis_rig.files.cube_file import read_cube
from odis_rig.files.frames.foreign import ForeignFrames, read_foreign_pair
from odis_rig.files.geometry_file import write_geometry
from odis_rig.files.tables.dispersion import write_dispersion
from tests.cli.test_reconstruct import PROFILE, assert_refused
from tests.optics.curves import patches, prism, render

CURVES = {"b": prism(), "c": prism(-1.0)}
FRAMES = ("--pan", "a.tif", "--dispersed", "b.tif", "--dispersed", "c.tif")
TABLES = ("--dispersion", "b.csv", "--dispersion", "c.csv")


@pytest.fixture(scope="module")
def rendered():
    return render(patches(64, 160), list(CURVES.values()))


@pytest.fixture
def sweep(odis, rendered):
    planes = [frame.pixels for frame in rendered[0].planes]
    for name, pixels in zip("abc", planes, strict=True):
        tifffile.imwrite(f"{name}.tif", pixels)
    tifffile.imwrite("stack.tif", np.array(planes), photometric="minisblack")
    for name, curve in CURVES.items():
        write_dispersion(curve, Path(f"{name}.csv"), overwrite=False)


def test_a_sweep_beats_its_first_pair_and_records_each_curve(odis, sweep, rendered):
    guided = ("reconstruct", "--method", "guided")
    assert odis(*guided, *FRAMES, *TABLES, "-o", "sweep.tif").code == 0
    assert odis(*guided, *FRAMES[:4], *TABLES[:2], "-o", "pair.tif").code == 0
    cube, truth = read_cube(Path("sweep.tif")), rendered[1]
    assert psnr_db(cube.bands, truth) > psnr_db(tifffile.imread("pair.tif"), truth) > 27
    assert cube.metadata.sources == ("a.tif", "b.tif", "c.tif")
    steps_px = [curve.mean_step_px for curve in cube.metadata.calibration.dispersions]
    assert steps_px == pytest.approx([2.98, -2.98], abs=0.02)


def test_a_stack_gives_the_preview_that_its_pages_give(odis, sweep):
    separate = odis("reconstruct", *FRAMES, *TABLES, "--preview", "--json").json
    stacked = odis("reconstruct", "stack.tif", *TABLES, "--preview", "--json").json
    assert np.array_equal(tifffile.imread(separate["cube"]), tifffile.imread(stacked["cube"]))


def test_a_geometry_serves_as_a_table(odis, sweep):
    field = FieldVariation(shape=(64, 160), spread=((0.0,), (0.002,)))
    write_geometry(prism(-1.0, field=field), Path("c.json"), overwrite=False)
    done = odis("reconstruct", *FRAMES, *TABLES[:3], "c.json", "--preview", "--json").json
    assert read_cube(Path(done["cube"])).metadata.calibration.dispersions[1].field == field


def test_our_own_sweep_takes_a_curve_for_each_frame_or_none(odis):
    Path("small.toml").write_text(PROFILE.replace("[0.0, 20.0]", "[-5.0, 20.0]"))
    shot = ("--simulate", "--profile", "small.toml", "--scene", "s", "--exposure", "500ms")
    assert odis("capture", *shot, "--planes", 3, "-o", "own.tiff").code == 0
    assert odis("reconstruct", "own.tiff", "--preview", "--json").json["binning"] == 2
    assert_refused(odis, ("own.tiff", "--step", 3), "2 dispersed frames, and --step is given once")
    stated = read_foreign_pair(ForeignFrames(stack=Path("own.tiff"), step_px=[2, -4]))
    curves = stated.calibration.values.dispersions
    assert [curve.mean_step_px for curve in curves] == pytest.approx([2, -4])


BAD_SWEEPS = {
    "another size's geometry": ((*FRAMES, *TABLES[:3], "big.json"), "frames of 512 × 512"),
    "a table short": ((*FRAMES, *TABLES[:2]), "2 dispersed frames, and --dispersion is given once"),
    "a step too many": ((*FRAMES[:4], "--step", 3, "--step", -3), "--step is given 2 times"),
    "a table and a step": ((*FRAMES, *TABLES[:2], "--step", -3), "either --dispersion"),
    "one table": ((*FRAMES, *TABLES[:2], *TABLES[:2]), "share one travel"),
    "one step": ((*FRAMES, "--step", 3, "--step", 3.01), "share one travel"),
    "a frame twice": ((*FRAMES[:5], "b.tif", *TABLES), "b.tif is given twice"),
    "a copy of PAN": ((*FRAMES[:5], "copy.tif", *TABLES), "a.tif is the same frame as copy.tif"),
    "sizes": ((*FRAMES[:5], "small.tif", *TABLES), "small.tif is 60 × 160"),
    "pages": (("stack.tif", *TABLES[:2]), "holds 3 frames, not 2"),
    "too many": ((*FRAMES[:2], *(*FRAMES[2:4], *TABLES[:2]) * 33), "the limit is 32"),
    "its own table": ((*FRAMES, *TABLES[:3], "c.png", "-o", "c.tiff", "--overwrite"), "an input"),
}


@pytest.mark.parametrize("name", BAD_SWEEPS)
def test_bad_sweeps_are_refused(odis, sweep, name):
    shutil.copy("a.tif", "copy.tif")
    big = prism(-1.0, field=FieldVariation(shape=(512, 512)))
    write_geometry(big, Path("big.json"), overwrite=False)
    shutil.copy("c.csv", "c.png")
    tifffile.imwrite("small.tif", tifffile.imread("c.tif")[:60])
    assert_refused(odis, *BAD_SWEEPS[name])
