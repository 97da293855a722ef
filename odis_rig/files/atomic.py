"""Output that is never half-written, and never replaces a file unasked."""

import errno
import os
import re
import secrets
import shutil
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from odis_rig.core.errors import OutputError

_LONGEST_STEM_BYTES = 120
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[0-9¹²³]", re.IGNORECASE)
_WINDOWS_IN_USE = (5, 32, 33, 145)
"""Access denied, sharing violation, lock violation, and a folder not yet empty."""
_PAUSES_S = (0.01, 0.04, 0.1, 0.2, 0.4, 0.75, 1.5)


@contextmanager
def atomic_output(path: Path, *, overwrite: bool, raw: bool = False) -> Iterator[BinaryIO]:
    """Give a stream whose content gets the name `path` only once it is whole and on disk."""
    refuse_existing(path, overwrite, raw=raw)
    partial = path.with_name(f".odis-{secrets.token_hex(8)}.partial")
    try:
        with partial.open("x+b") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if overwrite:
            replace(partial, path)
        else:
            _rename_unless_taken(partial, path)
        _sync_folder(path.parent)
    except OSError as error:
        raise _explain(path, error) from error
    finally:
        with suppress(OSError):
            delete(partial)


def write_text(text: str, path: Path, *, overwrite: bool) -> None:
    with atomic_output(path, overwrite=overwrite) as stream:
        stream.write(text.encode())


def replace(source: Path, target: Path) -> None:
    """Rename over whatever file is there. Like the two below, it waits out a brief lock."""
    _once_unlocked(lambda: source.replace(target))


def delete(path: Path) -> None:
    """A file that is absent is no fault."""
    _once_unlocked(lambda: path.unlink(missing_ok=True))


def delete_folder(folder: Path) -> None:
    """With all that it holds. A folder that is absent is no fault."""
    with suppress(FileNotFoundError):
        _once_unlocked(lambda: shutil.rmtree(folder))


def refuse_existing(
    path: Path, overwrite: bool, *, inputs: Iterable[Path] = (), raw: bool = False
) -> None:
    """Raise now what writing `path` would raise later. Call it before long work.

    Only a capture, which is `raw`, may replace raw frames.
    """
    try:
        if not raw:
            spare_sources(path, inputs)
        if path.is_dir():
            raise OutputError(f"{path} is a folder. Give a file's name with `output=`.")
        if not overwrite and os.path.lexists(path):
            raise FileExistsError
        if path.exists() and not path.is_file():
            raise OutputError(f"{path} is not an ordinary file. Give another name with `output=`.")
        if not path.parent.is_dir():
            raise FileNotFoundError
        if not os.access(path.parent, os.W_OK):
            raise PermissionError
    except OSError as error:
        raise _explain(path, error) from error


def spare_sources(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Nothing computed replaces raw frames or one of its own `inputs`, whatever is asked."""
    if not os.path.exists(path):  # noqa: PTH110  (Path's raises for a name that is too long)
        return
    from odis_rig.files.ome import holds_raw_frames  # which writes through this module

    if any(map(path.samefile, filter(os.path.exists, inputs))):
        raise OutputError(f"Writing {path} would replace an input. Choose another name.")
    if holds_raw_frames(path):
        raise OutputError(
            f"{path} holds raw frames, which nothing computed may replace. Choose another name."
        )


def make_folder(folder: Path, advice: str = "Choose another name.") -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"Cannot make the folder {folder}: {error.strerror}. {advice}") from None


def numbered_path(folder: Path, stem: str, suffix: str) -> Path:
    """`stem_001.suffix`, or one past the highest number that `folder` holds for that stem."""
    numbered = re.compile(rf"{re.escape(stem)}_([0-9]+){re.escape(suffix)}", re.IGNORECASE)
    matches = (numbered.fullmatch(entry.name) for entry in folder.glob("*"))
    highest = max((int(match[1]) for match in matches if match), default=0)
    return folder / f"{stem}_{highest + 1:03d}{suffix}"


def file_stem(label: str) -> str:
    """A name for any label that is valid on every system and stays inside its folder."""
    kept = "".join(
        character if character == "-" or unicodedata.category(character)[0] in "LMN" else " "
        for character in unicodedata.normalize("NFC", label)
    )
    stem = "_".join(kept.split()).encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore")
    stem = stem.strip("-_") or "scene"
    return f"{stem}_" if _WINDOWS_DEVICE.fullmatch(stem) else stem


def _once_unlocked(change: Callable[[], object]) -> None:
    """Windows will not rename or delete an open file, and virus scanners open every new one."""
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
        except OSError:
            path.unlink()
            raise


def _sync_folder(folder: Path) -> None:
    """Make the new name survive a power cut, where the system lets a folder be synced."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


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
