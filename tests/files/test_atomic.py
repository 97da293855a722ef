import errno
import gc
import itertools
import os
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from odis_rig.core.errors import OutputError
from odis_rig.files import atomic
from odis_rig.files.atomic import (
    all_or_nothing,
    atomic_output,
    delete,
    delete_folder,
    discard,
    file_stem,
    make_folder,
    numbered_path,
    write_text,
)
from odis_rig.files.picture import write_picture


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def failing(code, *names):
    def fail(*_):
        raise OSError(code, os.strerror(code), *names)

    return fail


def test_existing_file_is_replaced_only_when_asked(tmp_path):
    write_text("old", tmp_path / "a", overwrite=False)
    with pytest.raises(OutputError, match="`overwrite=True`"):
        write_text("new", tmp_path / "a", overwrite=False)
    assert contents(tmp_path) == {"a": "old"}
    write_text("new", tmp_path / "a", overwrite=True)
    assert contents(tmp_path) == {"a": "new"}


@pytest.mark.parametrize("hard_links", [True, False])
def test_file_that_appears_during_the_write_is_kept(tmp_path, monkeypatch, hard_links):
    if not hard_links:
        monkeypatch.setattr(os, "link", failing(errno.EPERM))
    with pytest.raises(OutputError, match="exists"), atomic_output(tmp_path / "a", overwrite=False):
        write_text("rival", tmp_path / "a", overwrite=False)
    assert contents(tmp_path) == {"a": "rival"}


@pytest.mark.parametrize(
    ("owner", "call", "failure", "message"),
    [
        (os, "fsync", failing(errno.ENOSPC), "disk is full"),
        (os, "access", lambda *_: False, "read-only"),
        (Path, "replace", failing(errno.EACCES, "from", None, "to"), "open in another program"),
    ],
)
def test_failed_write_keeps_the_old_file(tmp_path, monkeypatch, owner, call, failure, message):
    (tmp_path / "a").write_text("old")
    with monkeypatch.context() as patch:
        patch.setattr(owner, call, failure)
        with pytest.raises(OutputError, match=message):
            write_text("new", tmp_path / "a", overwrite=True)
    assert contents(tmp_path) == {"a": "old"}


@pytest.fixture
def scanner(monkeypatch):
    """Holds a file open for a number of pauses. Where that locks nothing, the lock is emulated."""
    held = []

    def hold(path, pauses):
        held.extend(path.open("rb") for _ in range(pauses))

    def unless_held(change):
        def call(*arguments, **options):
            if held:
                error = PermissionError(errno.EACCES, "in use", "from", None, "to")
                error.winerror = 32
                raise error
            return change(*arguments, **options)

        return call

    if os.name != "nt":
        for name in ("replace", "unlink", "rmdir"):
            owner = os if name == "rmdir" else Path
            monkeypatch.setattr(owner, name, unless_held(getattr(owner, name)))
    monkeypatch.setattr(time, "sleep", lambda _: held and held.pop().close())
    yield hold
    while held:
        held.pop().close()


@pytest.mark.parametrize(
    ("change", "left"),
    [
        (lambda path: write_text("new", path, overwrite=True), ["new"]),
        (delete, []),
        (lambda path: delete_folder(path.parent), []),
    ],
)
def test_a_brief_lock_is_waited_out(tmp_path, scanner, change, left):
    path = tmp_path / "folder" / "a"
    path.parent.mkdir()
    path.write_text("old")
    scanner(path, pauses=3)
    change(path)
    assert [file.read_text() for file in tmp_path.glob("folder/*")] == left


def test_a_lasting_lock_is_explained(tmp_path, scanner):
    (tmp_path / "a").write_text("old")
    scanner(tmp_path / "a", pauses=10)
    with pytest.raises(OutputError, match="open in another program"):
        write_text("new", tmp_path / "a", overwrite=True)
    assert contents(tmp_path) == {"a": "old"}


def test_ctrl_c_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic_output(tmp_path / "a", overwrite=False):
        raise KeyboardInterrupt
    assert contents(tmp_path) == {}


OLD = {"main": "old", "side": "old", "gone": "old"}
NEW = {"main": "new", "side": "new", "added": "new"}


@all_or_nothing
def write_set(folder):
    write_text("new", folder / "main", overwrite=True)
    discard(folder / "side")
    write_text("new", folder / "side", overwrite=False)
    write_text("new", folder / "added", overwrite=False)
    discard(folder / "gone")


def with_old_set(folder):
    folder.mkdir()
    for name, text in OLD.items():
        (folder / name).write_text(text)
    return folder


def visible(folder):
    return {name: text for name, text in contents(folder).items() if name[0] != "."}


def at_each_line(job, visit):
    """Run the job, and call `visit` before each line of the module that it passes through."""

    def trace(frame, event, _):
        if frame.f_code.co_filename != atomic.__file__:
            return None
        if event == "line":
            visit()
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        job()
    finally:
        sys.settrace(before)


def test_a_process_killed_at_any_moment_leaves_no_old_file_beside_a_new_one(tmp_path):
    folder, seen = with_old_set(tmp_path / "set"), []
    at_each_line(lambda: write_set(folder), lambda: seen.append(visible(folder)))
    assert (seen[0], contents(folder)) == (OLD, NEW)
    assert all(files.items() <= OLD.items() or files.items() <= NEW.items() for files in seen)
    assert all(files in (OLD, NEW) for files in seen if "main" in files)


def test_a_single_file_is_never_absent(tmp_path):
    (path := tmp_path / "a").write_text("old")
    seen = set()
    at_each_line(
        lambda: write_text("new", path, overwrite=True), lambda: seen.add(path.read_text())
    )
    assert seen == {"old", "new"}


# An interrupt between a `with` block and its end leaves the stream to the garbage collector.
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_ctrl_c_at_any_moment_leaves_the_old_set_or_the_new_one(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(atomic, "_sync_folder", lambda _: None)
    monkeypatch.setattr(atomic, "spare_sources", lambda *_: None)
    outcomes = []
    for moment in itertools.count():
        folder, lines = with_old_set(tmp_path / str(moment)), itertools.count()

        def press(moment=moment, lines=lines):
            if next(lines) == moment:
                raise KeyboardInterrupt

        try:
            at_each_line(lambda folder=folder: write_set(folder), press)
        except KeyboardInterrupt:
            outcomes.append(visible(folder))
        else:
            break
    gc.collect()
    assert [files for files, _ in itertools.groupby(outcomes)] == [OLD, NEW]


@pytest.mark.parametrize("hard_links", [True, False])
@pytest.mark.parametrize("failing_move", range(6))
def test_a_failed_move_is_undone_however_often_ctrl_c_is_pressed(
    tmp_path, monkeypatch, hard_links, failing_move
):
    folder, moves = with_old_set(tmp_path / "set"), itertools.count()

    def faulty(move):
        def call(source, target):
            number = next(moves)
            if number == failing_move:
                raise KeyboardInterrupt
            move(source, target)
            if number > failing_move:
                raise KeyboardInterrupt

        return call

    monkeypatch.setattr(Path, "replace", faulty(Path.replace))
    monkeypatch.setattr(Path, "rename", faulty(Path.rename))
    monkeypatch.setattr(os, "link", faulty(os.link) if hard_links else failing(errno.EPERM))
    with pytest.raises(KeyboardInterrupt):
        write_set(folder)
    assert contents(folder) == OLD


def test_a_file_that_is_open_elsewhere_keeps_the_whole_old_set(tmp_path, monkeypatch):
    folder, move = with_old_set(tmp_path / "set"), Path.replace
    locked = failing(errno.EACCES, "from", None, "to")
    monkeypatch.setattr(Path, "replace", lambda a, b: (locked if a.name == "gone" else move)(a, b))
    with pytest.raises(OutputError, match="gone: it is open in another program"):
        write_set(folder)
    assert contents(folder) == OLD


def test_a_failed_set_removes_its_folders_and_holds_back_no_later_file(tmp_path):
    @all_or_nothing
    def write_then_fail():
        make_folder(tmp_path / "a" / "b")
        write_set(tmp_path / "a" / "b")
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        write_then_fail()
    write_text("later", tmp_path / "c", overwrite=False)
    assert contents(tmp_path) == {"c": "later"}


@pytest.mark.parametrize(
    ("name", "message"), [("no/a", "does not exist"), ("", "is a folder"), ("a" * 300, "Cannot")]
)
def test_impossible_target_is_explained(tmp_path, name, message):
    with pytest.raises(OutputError, match=message):
        write_text("new", tmp_path / name, overwrite=True)


def test_numbers_continue_after_the_highest(tmp_path):
    assert numbered_path(tmp_path / "new", "lab", ".tiff").name == "lab_001.tiff"
    for name in ("LAB_007.tiff", "lab_2_030.tiff", "lab_040.png"):
        (tmp_path / name).touch()
    assert numbered_path(tmp_path, "lab", ".tiff") == tmp_path / "lab_008.tiff"


def test_stems_stay_readable():
    stems = {"../a/b.c": "a_b_c", "样品 1": "样品_1", "NUL": "NUL_", "..": "scene", "-x-1": "x-1"}
    assert {label: file_stem(label) for label in stems} == stems


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(max_size=200))
def test_any_label_gives_a_plain_name(label):
    stem = file_stem(label)
    assert 0 < len(stem.encode()) <= 121
    assert not set(stem) & set('/\\:*?"<>|. \0\n')


def test_picture_keeps_pixels_and_text(tmp_path):
    pixels = np.arange(18, dtype="u1").reshape(2, 3, 3)
    write_picture(pixels, tmp_path / "a.png", overwrite=False, text={"Source": "simulated 样"})
    with Image.open(tmp_path / "a.png") as picture:
        np.testing.assert_array_equal(picture, pixels)
        assert picture.text["Source"] == "simulated 样"
