"""Raw frames are never replaced by anything computed, even when overwriting is asked for."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile

import odis_rig
from odis_rig.core.errors import OutputError
from tests.acquire.rigs import small_rig

CAPTURE = ("capture", "--simulate", "--scene", "s", "--exposure", "100ms", "-o", "new.tiff")
RECONSTRUCT = ("reconstruct", "own.tiff", "--preview", "-o")
WRITERS = {
    "a cube": ("other.tiff", (*RECONSTRUCT, "other.tiff")),
    "a cube, by its own name": ("own.preview.ome.tiff", RECONSTRUCT[:3]),
    "its picture": ("other.png", (*RECONSTRUCT, "other.tiff")),
    "the truth": ("other.tiff", (*CAPTURE, "--sim-truth", "other.tiff")),
    "an export": ("other.mat", ("export", "cube.tiff", "other.mat")),
    "a table": ("other.csv", ("spectrum", "cube.tiff", "--point", "1,1", "-o", "other.csv")),
    "a report": ("other.html", ("report", "cube.tiff", "-o", "other.html")),
    "the demo's cube": ("pair.cube.ome.tiff", ("demo", "-o", ".")),
}


@pytest.fixture(scope="module")
def pair():
    with small_rig() as rig:
        return odis_rig.capture_pair(rig, odis_rig.Plan(scene="s", exposure_s=0.5))


@pytest.fixture(scope="module")
def cube():
    with small_rig() as rig:
        return rig.bench.true_cube(0.5)


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("writer", WRITERS)
def test_no_command_replaces_a_pair_of_any_name(odis, pair, cube, writer):
    name, command = WRITERS[writer]
    odis_rig.save(pair, "own.tiff")
    odis_rig.save(cube, "cube.tiff")
    shutil.copy("own.tiff", name)
    before = contents()
    run = odis(*command, "--overwrite")
    assert (run.code, contents()) == (1, before)
    assert f"{name} holds raw frames" in run.err


@pytest.mark.parametrize("kind", ["whole", "cut short", "cut short, of floats", "a camera's"])
def test_a_saved_cube_spares_raw_frames(tmp_path, pair, cube, kind):
    path = tmp_path / "frames.tiff"
    odis_rig.save(replace(pair, pan=pair.pan / np.float32(2)) if "floats" in kind else pair, path)
    if "cut short" in kind:
        path.write_bytes(path.read_bytes()[:-2000])
    elif kind == "a camera's":
        tifffile.imwrite(path, pair.pan)
    before = path.read_bytes()
    with pytest.raises(OutputError, match="raw frames"):
        odis_rig.save(cube, path, overwrite=True)
    assert path.read_bytes() == before


def test_like_still_replaces_like(tmp_path, pair, cube):
    for result, name in ((pair, "pair.tiff"), (cube, "cube.tiff")):
        odis_rig.save(result, tmp_path / name)
        first = (tmp_path / name).stat().st_ino
        odis_rig.save(result, tmp_path / name, overwrite=True)
        assert (tmp_path / name).stat().st_ino != first


def test_the_demo_spares_a_measured_pair(odis, pair):
    odis_rig.save(replace(pair, acquisition=None), "pair.tiff")
    before = contents()
    assert "raw frames" in odis("demo", "-o", ".", "--overwrite").err
    assert contents() == before
