"""Code that all readers share: opening files, detecting formats, decoding text, size limits."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import psutil

from odis_rig.core.errors import InputError, OdisError
from odis_rig.core.heap import return_freed_memory
from odis_rig.core.plan import MAX_PLANES

MAX_FRAME_SIDE_PX = 8192
MAX_SOLVED_MEGAPIXELS = 32
MAX_DISPERSED_FRAMES = MAX_PLANES - 1
MAX_BANDS = 4096
MAX_STACK_BYTES = 4 * 2**30
MAX_TEXT_BYTES = 4 * 2**20
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
"""Latin-1 accepts any byte, so numbers under a heading in another code page are still read."""
_SIGNATURES = {
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff[\xc0-\xef]",
    "NumPy": rb"\x93NUMPY",
    "MATLAB": rb"MATLAB \d",
    "HDF5": rb"\x89HDF\r\n|.{512}\x89HDF\r\n",
    "ZIP": rb"PK\x03\x04",
    "gzip": rb"\x1f\x8b\x08[\0\x08]",
    "PDF": rb"%PDF-",
    "FITS": rb"SIMPLE  =",
    "netCDF": rb"CDF[\x01\x02\x05]",
    "Microsoft Office 97": rb"\xd0\xcf\x11\xe0",
}


@contextmanager
def open_input(path: Path) -> Iterator[BinaryIO]:
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file inside it.")
        with path.open("rb") as stream:
            if not stream.peek(1):
                raise InputError(f"{path} is empty. Save or copy it again.")
            yield stream
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the name and the folder.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def read_limited(path: Path) -> bytes:
    with open_input(path) as stream:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path} is over 4 MiB, the limit. Check that it is the right file.")
        return stream.read(path.stat().st_size)


def decode_text(content: bytes) -> str:
    """Decode a text file in any usual encoding. Remove the NULs that Avantes pads names with."""
    from charset_normalizer import from_bytes  # slow to import

    # Symbols and numbers fail the library's test for natural language, so that is switched off.
    found = from_bytes(content, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS)
    return str(found.best()).replace("\0", "")


def format_of(path: Path) -> str | None:
    """Identify a format by the file's first bytes. Return None for text and for raw values."""
    with open_input(path) as stream:
        start = stream.read(520)
    return next((name for name, mark in _SIGNATURES.items() if re.match(mark, start, re.S)), None)


@contextmanager
def decoding(path: Path) -> Iterator[BinaryIO]:
    """Open a file for a library. Report any failure inside the block as a damaged file."""
    with open_input(path) as stream:
        try:
            yield stream
        except (OdisError, MemoryError):
            raise
        except Exception as error:  # the libraries raise many unrelated types
            raise damaged(path, str(error) or type(error).__name__) from error


def damaged(path: Path, detail: object) -> InputError:
    return InputError(f"{path} is truncated or damaged ({detail}). Copy it again from its source.")


def check_size(path: Path, shape: tuple[int, ...], bytes_per_value: int) -> None:
    """Refuse a declared shape (..., rows, columns) that is too large, before allocating it."""
    rows, columns = shape[-2:]
    if max(rows, columns) > MAX_FRAME_SIDE_PX:
        raise InputError(
            f"{path} declares frames of {rows} rows and {columns} columns. "
            f"The limit is {MAX_FRAME_SIDE_PX} each way: crop or bin them."
        )
    if (size_bytes := math.prod(shape) * bytes_per_value) > MAX_STACK_BYTES:
        raise InputError(
            f"{path} declares {size_bytes / 2**30:.1f} GiB of pixels. "
            f"The limit is {MAX_STACK_BYTES // 2**30} GiB: crop it or split it."
        )


def check_cube_size(path: Path, shape: tuple[int, ...], bytes_per_value: int) -> None:
    """Refuse a declared shape (bands, rows, columns) that is empty or too large."""
    if min(shape) < 1:
        raise InputError(f"{path} holds an empty cube. Save it again.")
    if shape[0] > MAX_BANDS:
        raise InputError(f"{path} declares {shape[0]} bands. The limit is {MAX_BANDS}: bin them.")
    check_size(path, shape, bytes_per_value)


def check_frame_count(dispersed_frames: int) -> None:
    if dispersed_frames > MAX_DISPERSED_FRAMES:
        raise InputError(
            f"The sweep has {dispersed_frames} dispersed frames, and the limit is "
            f"{MAX_DISPERSED_FRAMES}. Keep fewer, spread over the whole travel."
        )


def check_memory(path: Path, needed_bytes: float, purpose: str = "read") -> None:
    if needed_bytes > psutil.virtual_memory().available:
        return_freed_memory()
    if needed_bytes > (free_bytes := psutil.virtual_memory().available):
        raise InputError(
            f"{path} needs {needed_bytes / 2**30:.2g} GiB of memory to {purpose}, and "
            f"{free_bytes / 2**30:.2g} GiB is free. Close other programs, or crop or bin it."
        )
