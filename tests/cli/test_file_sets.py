"""Commands that write several files replace all of them or none."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile

import odis_rig
from odis_rig.files import atomic
from odis_rig.files.bundled import bundled_folder
from tests.analysis.cubes import partly_measured_cube
from tests.evaluation.cubes import save_scene

SMALL = "--profile small.toml"
CAPTURE = f"capture {SMALL} --scene s --exposure 500ms"
COMMANDS = [
    "map run/a.cube.ome.tiff --components 2 -o map.tiff",
    "spectrum run/a.cube.ome.tiff --point 1,1 -o a.csv -o a.svg",
    "export run/a.cube.ome.tiff a.hdr",
    "export run/a.cube.ome.tiff bands",
    "export run lab.npz",
    "export run lab.tif",
    "evaluate scene.npz --method guided --lux 141 -o scores.json",
    "reconstruct pair.tiff --preview",
    f"demo {SMALL} --method guided -o demo",
]
FORMATS = ["hdr", "mat", "npz", "png", "tif"]


@pytest.fixture
def odis(odis):
    Path("run").mkdir()
    for name in "abc":
        odis_rig.save(partly_measured_cube(), f"run/{name}.cube.ome.tiff")
    text = (bundled_folder("profiles") / "simulated.toml").read_text()
    Path("small.toml").write_text(text.replace("= 512", "= 192"))
    return lambda command: odis(*command.split())


def tree(folder="."):
    """A file that was written again has another inode, even if its content is the same."""
    return {path: path.is_file() and path.stat().st_ino for path in Path(folder).rglob("*")}


@pytest.mark.parametrize("command", COMMANDS)
def test_ctrl_c_at_the_last_file_keeps_all_the_old_ones(odis, monkeypatch, command):
    save_scene("scene.npz")
    assert "pair.tiff" not in command or odis(f"{CAPTURE} -o pair.tiff").code == 0
    inputs = tree()
    assert odis(command).code == 0
    before = tree()
    written = [path for path, inode in before.items() if inode and path not in inputs]
    assert len(written) > 1

    move_in, moved = atomic._move_in, set()

    def interrupt_the_last(staged):
        moved.add(staged.path)
        if moved.issuperset(written):
            raise KeyboardInterrupt
        move_in(staged)

    monkeypatch.setattr(atomic, "_move_in", interrupt_the_last)
    assert (odis(f"{command} --overwrite").code, tree()) == (130, before)


def fill_disk_after(monkeypatch, files):
    sync, room = os.fsync, iter(range(files))

    def sync_if_there_is_room(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "full")
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", sync_if_there_is_room)


def test_a_series_that_fills_the_disk_leaves_nothing(odis, monkeypatch):
    before = tree()
    fill_disk_after(monkeypatch, files=30)
    run = odis("export run lab.tif")
    assert (run.code, tree()) == (1, before)
    assert "disk is full" in run.err


def test_a_capture_that_cannot_be_saved_keeps_the_series_that_it_would_replace(odis, monkeypatch):
    assert odis(f"{CAPTURE} --count 2 -o out").code == 0
    Path("out/s_00001.cube.ome.tiff").touch()
    before = tree("out")
    fill_disk_after(monkeypatch, files=0)
    assert odis(f"{CAPTURE} --count 2 -o out --overwrite").code == 1
    assert before.items() <= tree("out").items()


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_repeated_export_drops_removed_cubes_and_nothing_else(odis, suffix):
    assert odis(f"export run/a.cube.ome.tiff run/b.cube.ome.tiff lab.{suffix}").code == 0
    Path("lab/notes.txt").write_text("mine")
    assert odis(f"export run/a.cube.ome.tiff lab/mine.{suffix}").code == 0
    without_c = set(tree("lab"))
    assert odis(f"export run lab.{suffix} --overwrite").code == 0
    assert set(tree("lab")) > without_c
    Path("run/c.cube.ome.tiff").unlink()
    assert "--overwrite" in odis(f"export run lab.{suffix}").err
    assert odis(f"export run lab.{suffix} --overwrite").code == 0
    assert set(tree("lab")) == without_c


def test_an_export_leaves_that_of_another_format_in_its_folder(odis):
    assert [odis(f"export run lab.{suffix}").code for suffix in ("mat", "npz")] == [0, 0]
    Path("run/c.cube.ome.tiff").unlink()
    assert odis("export run lab.npz --overwrite").code == 0
    assert sorted(path.name for path in Path("lab").glob("[bc].*")) == ["b.mat", "b.npz", "c.mat"]


@pytest.mark.parametrize("suffix", ["npz", "tif"])
def test_a_killed_export_is_not_read_as_a_shorter_series(odis, monkeypatch, suffix):
    move_in = atomic._move_in

    def copy_the_moment(staged):
        if staged.path.name.startswith("b") and not Path("killed").exists():
            shutil.copytree("lab", "killed")
        move_in(staged)

    monkeypatch.setattr(atomic, "_move_in", copy_the_moment)
    assert odis(f"export run lab.{suffix}").code == 0
    assert "was stopped" in odis("spectrum killed").err
    assert odis(f"export run killed.{suffix} --overwrite").code == 0
    assert len(odis_rig.open_series("killed")) == 3


def test_an_old_true_cube_never_stays_beside_a_new_pair(odis, monkeypatch):
    command = f"{CAPTURE} -o pair.tiff --sim-truth truth.tiff --overwrite"
    assert odis(command).code == 0

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("odis_rig.rig.true_cube.true_cube_of", interrupt)
    assert (odis(command).code, Path("truth.tiff").exists()) == (130, False)


def lose_the_list():
    next(Path("lab").glob(".odis-export-*")).unlink()


@pytest.mark.parametrize(
    ("suffix", "change", "cause"),
    [
        ("npz", lambda: os.utime("lab/c.npz", (2e9, 2e9)), "has changed"),
        ("npz", lambda: tifffile.imwrite("lab/c.npz", np.ones((8, 8), "u2")), "raw frames"),
        ("hdr", lose_the_list, "no list"),
        ("tif", lose_the_list, "no list"),
    ],
)
def test_a_removed_cube_that_may_be_the_users_stops_the_export(odis, suffix, change, cause):
    assert odis(f"export run lab.{suffix}").code == 0
    Path("run/c.cube.ome.tiff").unlink()
    change()
    before = tree()
    run = odis(f"export run lab.{suffix} --overwrite")
    assert (run.code, tree()) == (1, before)
    assert cause in run.err


def test_an_export_deletes_neither_its_inputs_nor_files_outside_its_folder(odis):
    assert odis("export run lab.npz").code == 0
    shutil.copy("lab/a.npz", "a.npz")
    before = tree()
    run = odis("export a.npz lab/a.npz lab.npz --overwrite")
    assert ("would replace an input" in run.err, tree()) == (True, before)
    next(Path("lab").glob(".odis-export-*")).write_text(f"../a.npz\n{Path('a.npz').resolve()}")
    assert (odis("export run lab.npz --overwrite").code, Path("a.npz").exists()) == (0, True)
