"""Output files, alone or in sets, that are written whole or not at all."""

import errno
import os
import re
import secrets
import shutil
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import wraps
from itertools import filterfalse
from pathlib import Path
from typing import BinaryIO, NamedTuple, ParamSpec, TypeVar

from odis_rig.core.errors import OutputError

_LONGEST_STEM_BYTES = 120
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[0-9¹²³]", re.IGNORECASE)
_WINDOWS_IN_USE = (5, 32, 33, 145)
"""Windows error codes: access denied, sharing violation, lock violation, folder not empty."""
_PAUSES_S = (0.01, 0.04, 0.1, 0.2, 0.4, 0.75, 1.5)

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class _Staged(NamedTuple):
    partial: Path
    path: Path
    overwrite: bool


class _FileSet:
    """New files wait under hidden names until all of them are on disk.

    All old files then move aside before any new one gets its name, so that even a killed process
    cannot leave old files beside new ones.
    """

    def __init__(self) -> None:
        self.staged: list[_Staged] = []
        self.outdated: dict[Path, None] = {}  # an ordered set
        self.hidden: list[Path] = []
        self.folders_to_prune: list[Path] = []
        self._moved_aside: list[tuple[Path, Path]] = []
        self._moved_in: list[_Staged] = []
        self._is_committed = False

    def commit(self) -> None:
        leaving = [path for path in self.outdated if os.path.lexists(path)]
        replaced = {one.path for one in self.staged if one.overwrite}
        if len(self.staged) == 1 and replaced.issuperset(leaving):
            _move_in(self.staged[0])  # One rename is atomic by itself.
            return
        for path in leaving:
            aside = _hidden_beside(path, ".old")
            self._moved_aside.append((aside, path))
            with _explaining(path):
                _replace(path, aside)
        for one in reversed(self.staged):
            self._moved_in.append(one)
            _move_in(one)
        self.hidden += [aside for aside, _ in self._moved_aside]
        self._is_committed = True

    def close(self) -> None:
        """Undo an unfinished commit, and remove the hidden files. Ctrl-C is delayed until then."""
        try:
            if not self._is_committed:
                self._undo()
            for path in self.hidden:
                with suppress(OSError):
                    delete(path)
            for folder in sorted(self.folders_to_prune, reverse=True):
                with suppress(OSError):
                    folder.rmdir()
        except KeyboardInterrupt:
            self.close()
            raise

    def _undo(self) -> None:
        """Reverse the renames. The last one may not have happened, so check each on disk."""
        while self._moved_in:
            partial, path, _ = self._moved_in[-1]
            if not partial.exists() or (path.exists() and path.samefile(partial)):
                delete(path)
            self._moved_in.pop()
        while self._moved_aside:
            aside, path = self._moved_aside[-1]
            if os.path.lexists(aside):
                _replace(aside, path)
            self._moved_aside.pop()


_open_set: ContextVar[_FileSet | None] = ContextVar("open_set", default=None)


def all_or_nothing(write: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Decorate a function whose files take effect together when it returns, or not at all.

    The set holds all that its thread writes or discards through this module, including the sets
    of functions that it calls. The file that is written first gets its name last, so write the
    main file first.
    """

    @wraps(write)
    def write_set(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        with _file_set() as files:
            # In a copy of the context, Ctrl-C cannot leave the set open for later writes.
            context = copy_context()
            context.run(_open_set.set, files)
            return context.run(write, *arguments, **options)

    return write_set


@contextmanager
def _file_set() -> Iterator[_FileSet]:
    """Yield the open set, or else a new one that is committed at the end of the block."""
    if files := _open_set.get():
        yield files
        return
    files = _FileSet()
    try:
        yield files
        files.commit()
    finally:
        files.close()


@contextmanager
def _staging(path: Path, overwrite: bool, raw: bool) -> Iterator[Path]:
    refuse_existing(path, overwrite, raw=raw)
    with _file_set() as files, _explaining(path):
        files.hidden.append(partial := _hidden_beside(path, ".partial"))
        yield partial
        files.staged.append(_Staged(partial, path, overwrite))
        if overwrite:
            files.outdated[path] = None


@contextmanager
def atomic_output(path: Path, *, overwrite: bool, raw: bool = False) -> Iterator[BinaryIO]:
    """Yield a stream. Its file gets the name `path` only when it is complete and on disk."""
    with _staging(path, overwrite, raw) as partial, partial.open("x+b") as stream:
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


@contextmanager
def atomic_path(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a hidden path to write to, for a library that cannot take a stream."""
    with _staging(path, overwrite, raw=False) as partial:
        yield partial
        with partial.open("r+b") as stream:
            os.fsync(stream.fileno())


def discard(path: Path) -> None:
    """Remove an outdated file when its set is committed. A folder is removed only if empty."""
    with _file_set() as files:
        if path.is_dir():
            files.folders_to_prune.append(path)
        else:
            files.outdated[path] = None


def write_text(text: str, path: Path, *, overwrite: bool) -> None:
    with atomic_output(path, overwrite=overwrite) as stream:
        stream.write(text.encode())


def has_unfinished_files(folder: Path) -> bool:
    """Whether a process is writing into the folder, or was killed while it did."""
    return any(folder.glob(".odis-*.partial"))


def delete(path: Path) -> None:
    """Delete a file at once, even inside a set. Ignore a missing file."""
    _once_unlocked(lambda: path.unlink(missing_ok=True))


def delete_folder(folder: Path) -> None:
    """Delete a folder and its contents. Ignore a missing folder."""
    with suppress(FileNotFoundError):
        _once_unlocked(lambda: shutil.rmtree(folder))


def refuse_existing(
    path: Path, overwrite: bool, *, inputs: Iterable[Path] = (), raw: bool = False
) -> None:
    """Raise now what writing `path` would raise later. Call it before long work.

    Only a capture, which is `raw`, may replace raw frames.
    """
    is_leaving = (files := _open_set.get()) is not None and path in files.outdated
    with _explaining(path):
        if not raw:
            spare_sources(path, inputs)
        if path.is_dir():
            raise OutputError(f"{path} is a folder. Give a file's name with `output=`.")
        if not (overwrite or is_leaving) and os.path.lexists(path):
            raise FileExistsError
        if path.exists() and not path.is_file():
            raise OutputError(f"{path} is not an ordinary file. Give another name with `output=`.")
        if not path.parent.is_dir():
            raise FileNotFoundError
        if not os.access(path.parent, os.W_OK):
            raise PermissionError


def spare_sources(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise if writing `path` would replace raw frames or an input, even with overwrite."""
    if not os.path.exists(path):  # noqa: PTH110  (Path's raises for a name that is too long)
        return
    from odis_rig.files.ome import holds_raw_frames  # slow to import

    if any(map(path.samefile, filter(os.path.exists, inputs))):
        raise OutputError(f"Writing {path} would replace an input. Choose another name.")
    if holds_raw_frames(path):
        raise OutputError(
            f"{path} holds raw frames, which a result may not replace. Choose another name."
        )


def make_folder(folder: Path, advice: str = "Choose another name.") -> None:
    """Create a folder. Inside a set, it is removed again if no file is written to it."""
    if files := _open_set.get():
        files.folders_to_prune += filterfalse(os.path.lexists, (folder, *folder.parents))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"Cannot make the folder {folder}: {error.strerror}. {advice}") from None


def numbered_path(folder: Path, stem: str, suffix: str) -> Path:
    """Return `stem_001.suffix`, or the number after the highest one in `folder`."""
    numbered = re.compile(rf"{re.escape(stem)}_([0-9]+){re.escape(suffix)}", re.IGNORECASE)
    matches = (numbered.fullmatch(entry.name) for entry in folder.glob("*"))
    highest = max((int(match[1]) for match in matches if match), default=0)
    return folder / f"{stem}_{highest + 1:03d}{suffix}"


def file_stem(label: str) -> str:
    """Turn a label into a file name that is valid on every system and has no path parts."""
    kept = "".join(
        character if character == "-" or unicodedata.category(character)[0] in "LMN" else " "
        for character in unicodedata.normalize("NFC", label)
    )
    stem = "_".join(kept.split()).encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore")
    stem = stem.strip("-_") or "scene"
    return f"{stem}_" if _WINDOWS_DEVICE.fullmatch(stem) else stem


def _hidden_beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".odis-{secrets.token_hex(8)}{suffix}")


def _move_in(one: _Staged) -> None:
    with _explaining(one.path):
        (_replace if one.overwrite else _rename_unless_taken)(one.partial, one.path)
    _sync_folder(one.path.parent)


def _replace(source: Path, target: Path) -> None:
    _once_unlocked(lambda: source.replace(target))


def _once_unlocked(change: Callable[[], object]) -> None:
    """Retry while a file is locked. On Windows, virus scanners open every new file."""
    for pause_s in _PAUSES_S:
        try:
            change()
            return
        except OSError as error:
            if getattr(error, "winerror", None) not in _WINDOWS_IN_USE:
                raise
        time.sleep(pause_s)
    change()


def _rename_unless_taken(partial: Path, path: Path) -> None:
    if os.name == "nt":
        _once_unlocked(lambda: partial.rename(path))  # refuses an existing target, unlike POSIX
        return
    try:
        os.link(partial, path)
    except FileExistsError:
        raise
    except OSError:  # FAT drives and some shares have no hard links: claim the name instead
        path.touch(exist_ok=False)
        try:
            partial.replace(path)
        finally:
            if partial.exists():
                path.unlink()


def _sync_folder(folder: Path) -> None:
    """Make the new name survive a power cut, where the system lets a folder be synced."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _explain(path, error) from error


def _explain(path: Path, error: OSError) -> OutputError:
    if isinstance(error, FileExistsError):
        return OutputError(f"{path} already exists. Choose another name, or pass `overwrite=True`.")
    if os.path.isfile(path.parent):  # noqa: PTH113  (Path's raises for a name that is too long)
        cause = f"{path.parent} is a file, not a folder. Choose another"
    elif isinstance(error, FileNotFoundError):
        cause = f"the folder {path.parent} does not exist. Create it, or choose another"
    elif error.errno in (errno.ENOSPC, errno.EDQUOT):
        cause = "the disk is full. Free some space, or choose another disk"
    elif isinstance(error, PermissionError) and error.filename2:  # raised by the rename
        cause = (
            "it is open in another program, or protected. It is unchanged: "
            "close it there, or choose another name"
        )
    elif isinstance(error, PermissionError) or error.errno == errno.EROFS:
        cause = f"the folder {path.parent} is read-only. Choose another"
    else:
        cause = f"{error.strerror or error}. Choose another name or folder"
    return OutputError(f"Cannot write {path}: {cause}.")
