"""Named arrays in MATLAB and NumPy files. Each is sized from its header before it is read."""

import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from odis_rig.core.errors import InputError, MissingOptionError, OdisError
from odis_rig.core.values import Pixels
from odis_rig.files.inputs import damaged, open_input
from odis_rig.files.matlab5 import matlab_arrays

ARRAY_SUFFIXES = (".mat", ".npz")
_HDF5_SIGNATURE = b"\x89HDF"
_HDF5_START = 512


@dataclass(frozen=True)
class Variable:
    """An array of real numbers, or a text. Cells, structures and objects are never listed."""

    shape: tuple[int, ...]
    bytes_per_value: int
    is_text: bool
    read: Callable[[], Pixels]

    @property
    def size_bytes(self) -> int:
        return math.prod(self.shape) * self.bytes_per_value


@contextmanager
def open_variables(path: Path) -> Iterator[dict[str, Variable]]:
    """A MATLAB array has MATLAB's axes in every version. Read inside the block."""
    with open_input(path) as stream:
        start = stream.read(_HDF5_START + len(_HDF5_SIGNATURE))
        stream.seek(0)
        if path.suffix.lower() == ".npz":
            opened = _numpy_variables
        else:
            opened = _hdf5_variables if start.endswith(_HDF5_SIGNATURE) else _matlab_variables
        try:
            with opened(stream) as variables:
                yield variables
        except OdisError:
            raise
        except Exception as error:  # the readers raise many unrelated types
            raise damaged(path, str(error) or type(error).__name__) from error


def choose_variable(
    path: Path, candidates: list[str], asked: str | None, wanted: str, option: str = "--variable"
) -> str:
    """The array that was asked for, or else the only candidate. `wanted` is a noun."""
    if asked in candidates or (asked is None and len(candidates) == 1):
        return asked or candidates[0]
    if not candidates:
        raise InputError(f"{path} holds no {wanted}. Save it as a plain array of real numbers.")
    cause = f"has no {wanted} named {asked!r}" if asked else f"holds more than one {wanted}"
    names = ", ".join(map(repr, candidates[:20]))
    raise MissingOptionError(f"{path} {cause}. Choose with {option} from: {names}.")


@contextmanager
def _numpy_variables(stream: BinaryIO) -> Iterator[dict[str, Variable]]:
    layout: Any = np.lib.format

    def read(name: str) -> Pixels:
        with archive.open(name) as member:
            return np.asarray(layout.read_array(member, allow_pickle=False))

    with zipfile.ZipFile(stream) as archive:
        variables = {}
        for name in archive.namelist():
            if not name.endswith(".npy"):
                continue
            with archive.open(name) as member:
                if layout.read_magic(member) != (1, 0):  # later ones serve structured types
                    continue
                shape, _, dtype = layout.read_array_header_1_0(member)
            if dtype.kind in "uifU":
                variable = Variable(shape, dtype.itemsize, dtype.kind == "U", partial(read, name))
                variables[name.removesuffix(".npy")] = variable
        yield variables


@contextmanager
def _matlab_variables(stream: BinaryIO) -> Iterator[dict[str, Variable]]:
    yield {
        one.name: Variable(one.shape, one.dtype.itemsize, one.dtype.kind == "U", one.read)
        for one in matlab_arrays(stream)
        if one.name
    }


@contextmanager
def _hdf5_variables(stream: BinaryIO) -> Iterator[dict[str, Variable]]:
    import h5py  # slow to import

    def read(dataset: Any) -> Pixels:
        return np.asarray(dataset[()]).T

    with h5py.File(stream, "r") as file:
        # Links, and external or virtual storage, would read other files of this computer.
        own = (name for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink))
        yield {
            name: Variable(item.shape[::-1], item.dtype.itemsize, False, partial(read, item))
            for name in own
            if isinstance(item := file[name], h5py.Dataset)
            and item.shape
            and item.dtype.kind in "uif"
            and not (item.external or item.is_virtual)
        }
