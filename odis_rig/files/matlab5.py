"""The plain arrays of a MAT-file of version 5 to 7.

SciPy's reader crashes the interpreter on a damaged type code, so SciPy is used only for writing.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from odis_rig.core.errors import InputError
from odis_rig.core.values import Pixels
from odis_rig.files.inputs import check_memory, decoding
from odis_rig.files.stored_array import StoredArray, Window, read_raw

_FILE_HEAD_BYTES = 128
_BYTE_ORDERS = {b"\0\1IM": "<", b"\1\0MI": ">"}
_ARRAY_HEAD_BYTES = 1024
_MATRIX, _COMPRESSED = 14, 15
_COMPLEX_FLAG = 0x800
_CHARACTER_CLASS = 4
_CLASSES = dict(enumerate(["f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], start=6))
_STORED = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "f4"], start=1))
_STORED |= {9: "f8", 12: "i8", 13: "u8"}
_UTF8 = 16
_PIECE_BYTES = 2**20


@dataclass(frozen=True)
class _Element:
    path: Path
    order: str
    start: int
    length: int
    compressed: bool

    def content(self, stream: BinaryIO, most_bytes: int) -> memoryview:
        """Read up to `most_bytes` of the matrix, after its tag."""
        stream.seek(self.start)
        if not self.compressed:
            return memoryview(stream.read(min(most_bytes, self.length)))
        inflater, data = zlib.decompressobj(), bytearray()
        while (room := 8 + most_bytes - len(data)) and not inflater.eof:
            if not (piece := stream.read(min(room, _PIECE_BYTES))):
                raise ValueError("it ends inside an array")
            data += inflater.decompress(piece, room)
        return memoryview(data)[8:]

    def parts(self, content: memoryview) -> Iterator[tuple[int, int, int]]:
        """Yield the type, start and end of each subelement: flags, dimensions, name, values."""
        at = 0
        while True:
            code, length = struct.unpack_from(f"{self.order}II", content, at)
            if code >> 16:  # up to four bytes share the tag's eight
                yield code & 0xFFFF, at + 4, at + 4 + (code >> 16)
                at += 8
            else:
                yield code, at + 8, at + 8 + length
                at += 8 + length + -length % 8

    def read(
        self, part: tuple[int, int, int], shape: tuple[int, ...], kind: str, window: Window
    ) -> Pixels:
        code, start, end = part
        with decoding(self.path) as stream, np.errstate(all="ignore"):
            if kind == "U1":
                wide = "utf-16-le" if self.order == "<" else "utf-16-be"
                data = self.content(stream, min(end, start + 4 * math.prod(shape)))[start:]
                return np.array([str(data, "utf-8" if code == _UTF8 else wide, "replace")])
            # MATLAB stores whole numbers in the smallest type that holds them.
            stored: np.dtype[Any] = np.dtype(self.order + _STORED[code])
            if end - start != math.prod(shape) * stored.itemsize:
                raise ValueError("an array is not of the size that it declares")
            if self.compressed:
                check_memory(self.path, end)
                whole = np.frombuffer(self.content(stream, end)[start:], stored)
                return whole.reshape(shape, order="F")[window].astype(kind)
            values = read_raw(stream, self.start + start, shape[::-1], stored, window[::-1])
            return values.T.astype(kind, copy=False)


def matlab_arrays(path: Path, stream: BinaryIO) -> Iterator[tuple[str, StoredArray]]:
    """Yield the real arrays and the character arrays, with their names."""
    stream.seek(0)
    if not (order := _BYTE_ORDERS.get(stream.read(_FILE_HEAD_BYTES)[124:])):
        raise InputError(
            f"{path} is not a MAT-file of version 5 or later, nor HDF5. Save it with -v7."
        )
    start, end = _FILE_HEAD_BYTES, stream.seek(0, io.SEEK_END)
    while start < end:
        stream.seek(start)
        code, length = struct.unpack(f"{order}II", stream.read(8))
        if code not in (_MATRIX, _COMPRESSED) or start + 8 + length > end:
            raise ValueError(f"the array at byte {start} is incomplete")
        element = _Element(path, order, start + 8, length, code == _COMPRESSED)
        start += 8 + length
        head = element.content(stream, _ARRAY_HEAD_BYTES)
        parts = element.parts(head)
        (flags,) = struct.unpack_from(f"{order}I", head, next(parts)[1])
        kind = "U1" if flags & 0xFF == _CHARACTER_CLASS else _CLASSES.get(flags & 0xFF)
        if kind and not flags & _COMPLEX_FLAG:
            sizes, name = (head[slice(*next(parts)[1:])] for _ in range(2))
            shape = tuple(np.frombuffer(sizes, f"{order}u4").tolist())
            read = partial(element.read, next(parts), shape, kind)
            if name:
                yield str(name, "latin-1"), StoredArray(path, shape, np.dtype(kind), read)
