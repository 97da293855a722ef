"""The arrays of real numbers, and the texts, in MATLAB, NumPy, HDF5 and netCDF files.

Cells, structures, pickles and links to other files are never loaded.
"""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from odis_rig.core.errors import InputError, MissingOptionError
from odis_rig.core.values import Pixels
from odis_rig.files.inputs import damaged, decoding, format_of
from odis_rig.files.matlab5 import matlab_arrays
from odis_rig.files.netcdf import VALID_LIMITS, netcdf_arrays
from odis_rig.files.stored_array import StoredArray, Window, attribute_arrays, read_raw

ARRAY_SUFFIXES = (".mat", ".npz", ".npy", ".h5", ".hdf5", ".nc")
_FORMATS = ("MATLAB", "NumPy", "HDF5", "netCDF")
_NETCDF_MARKS = {"DIMENSION_LIST", "_Unsigned", *VALID_LIMITS}
Arrays = dict[str, StoredArray]


def holds_arrays(path: Path) -> bool:
    return path.suffix.lower() in ARRAY_SUFFIXES or format_of(path) in _FORMATS


def named_arrays(path: Path) -> tuple[str, Arrays]:
    """Return the format's name and the arrays. MATLAB arrays keep MATLAB's order of axes.

    An attribute in HDF5 is listed as `owner/attribute`.
    """
    found = format_of(path)
    with decoding(path) as stream:
        if found == "NumPy":
            return found, _numpy_array(path, path.stem, partial(decoding, path))
        if found == "ZIP":
            arrays: Arrays = {}
            for name in zipfile.ZipFile(stream).namelist():
                if name.endswith(".npy"):
                    arrays |= _numpy_array(path, name[:-4], partial(_member, path, name))
            return "NumPy", arrays
        if found == "HDF5" or (found == "MATLAB" and stream.read(10) == b"MATLAB 7.3"):
            return _hdf5_arrays(path, stream, found)
        if found == "netCDF":
            return found, netcdf_arrays(path)
        if found in ("MATLAB", None) and path.suffix.lower() not in ARRAY_SUFFIXES[1:]:
            return "MATLAB", dict(matlab_arrays(path, stream))
    if found:
        raise InputError(
            f"{path} is a {found} file, which does not match its suffix. Rename or convert it."
        )
    raise damaged(path, "it does not start as a NumPy, HDF5 or netCDF file does")


def choose_array(
    path: Path, candidates: list[str], asked: str | None, wanted: str, option: str = "`variable=`"
) -> str:
    """Return the name that was asked for, or else the only candidate. `wanted` is a noun."""
    asked = asked and asked.lstrip("/")
    if asked in candidates or (asked is None and len(candidates) == 1):
        return asked or candidates[0]
    if not candidates:
        raise InputError(f"{path} holds no {wanted}. Save it as a plain array of real numbers.")
    cause = f"has no {wanted} named {asked!r}" if asked else f"holds more than one {wanted}"
    names = ", ".join(map(repr, candidates[:20]))
    raise MissingOptionError(f"{path} {cause}. Choose with {option} from: {names}.")


def numeric(arrays: Arrays, dimensions: int) -> list[str]:
    """List the names of the numeric arrays that have this number of dimensions."""
    return [
        n for n, one in arrays.items() if len(one.shape) == dimensions and one.dtype.kind != "U"
    ]


@contextmanager
def _member(path: Path, name: str) -> Iterator[IO[bytes]]:
    with decoding(path) as stream, zipfile.ZipFile(stream).open(name) as member:
        yield member


def _numpy_array(
    path: Path, name: str, opened: Callable[[], AbstractContextManager[IO[bytes]]]
) -> Arrays:
    layout: Any = np.lib.format
    with opened() as stream:
        is_first = layout.read_magic(stream) == (1, 0)
        read_header = layout.read_array_header_1_0 if is_first else layout.read_array_header_2_0
        shape, is_fortran, dtype = read_header(stream)
        start = stream.tell()
    if dtype.kind not in "uifU":
        return {}
    stored_shape = shape[::-1] if is_fortran else shape

    def read(window: Window) -> Pixels:
        with opened() as stream:
            return read_raw(stream, start, stored_shape or (1,), dtype, window)

    array = StoredArray(path, stored_shape or (1,), dtype.newbyteorder("="), read)
    if format_of(path) == "NumPy" and path.stat().st_size < start + array.nbytes:
        raise damaged(path, "its end is missing")
    return {name: array.transposed(range(len(shape))[::-1]) if is_fortran else array}


def _hdf5_arrays(path: Path, stream: IO[bytes], found: str) -> tuple[str, Arrays]:
    import h5py  # slow to import

    arrays: Arrays = {}
    as_netcdf: list[bool] = []

    def read(name: str, window: Window) -> Pixels:
        with decoding(path) as again, h5py.File(again, "r") as file:
            return np.asarray(file[name][window], file[name].dtype.newbyteorder("="))

    def add(name: str, item: Any) -> None:
        if name.startswith("#"):  # the insides of MATLAB's cells
            return
        plain = (key for key in item.attrs if item.attrs.get_id(key).dtype.kind in "uifSO")
        arrays.update(attribute_arrays(path, name, {key: item.attrs[key] for key in plain}))
        # External or virtual storage would read other files of this computer.
        is_own = isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual)
        if is_own and item.shape and item.dtype.kind in "uif":
            array = StoredArray(path, item.shape, item.dtype.newbyteorder("="), partial(read, name))
            if _NETCDF_MARKS & {*item.attrs}:
                is_netcdf_type = item.compression != "lzf" and item.dtype.str[1:] != "f2"
                as_netcdf.append(is_netcdf_type and len({len(one) for one in item.dims}) == 1)
            is_reversed = found == "MATLAB" or "MATLAB_class" in item.attrs
            arrays[name] = array.transposed(range(item.ndim)[::-1]) if is_reversed else array

    with h5py.File(stream, "r") as file:
        add("", file)
        file.visititems(add)  # follows no link
    if as_netcdf and all(as_netcdf):  # That library follows links, so only the same names count.
        listed = netcdf_arrays(path).items()
        return "netCDF", {n: one for n, one in listed if n in arrays or one.dtype.kind == "U"}
    return found, arrays
