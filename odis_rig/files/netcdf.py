"""Reading netCDF variables, with fill values, valid ranges, packing and orientation applied."""

import mmap
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from odis_rig.core.values import Pixels
from odis_rig.files.inputs import decoding
from odis_rig.files.stored_array import StoredArray, Window, attribute_arrays

LOCK = threading.RLock()  # The netCDF library is not thread-safe.
VALID_LIMITS = ("valid_range", "valid_min", "valid_max")
_PACKING = ("scale_factor", "add_offset")
_DIMENSIONS = (
    r"wave.*|wv?l|lambda|(.*_)?bands?|channels?",
    r"y|lat(itude)?|northing|rows?|lines?",
    r"x|lon(gitude)?|easting|col(umn)?s?|samples?",
)
_OWN_FILL = "no_?data|data.ignore"  # names that the library does not know
_MAP_AXIS = r"latitude|projection_y|degrees?_?n"


def netcdf_arrays(path: Path) -> dict[str, StoredArray]:
    with _opened(path) as file:
        return dict(_listed(path, file, by_gdal="GDAL" in file.ncattrs()))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with LOCK, decoding(path) as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of attributes that `_read` or the caller applies
        from netCDF4 import Dataset  # slow to import

        # Given a name, the library reads the missing end of a truncated classic file as zeros.
        content: Any = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        try:
            file = Dataset("mapped", memory=content)
        except PermissionError:  # It reads the header in blocks, which can overrun a small file.
            file = Dataset("mapped", memory=content[:] + bytes(4096))
        with file:
            yield file


def _listed(path: Path, group: Any, *, by_gdal: bool) -> Iterator[tuple[str, StoredArray]]:
    yield from attribute_arrays(path, group.path[1:], vars(group)).items()
    for variable in group.variables.values():
        name, about = f"{group.path}/{variable.name}".lstrip("/"), dict(vars(variable))
        if getattr(variable.datatype, "kind", "O") not in "uif" or not variable.shape:
            continue
        if (is_usual := _follows_conventions(variable)) and about.keys() & {*_PACKING}:
            for applied in (*_PACKING, "_FillValue", "missing_value"):
                about.pop(applied, None)
        yield from attribute_arrays(path, name, about).items()
        dtype = np.result_type(variable.dtype, np.float32)
        array = StoredArray(path, variable.shape, dtype, partial(_read, path, name, is_usual))
        yield name, _upright(array, variable, by_gdal=by_gdal)
    for inner in group.groups.values():
        yield from _listed(path, inner, by_gdal=by_gdal)


def _follows_conventions(variable: Any) -> bool:
    """Whether netCDF4 can unpack it. It misreads integer or per-band scales and unpacked limits."""
    about = vars(variable)
    packing = [about[key] for key in _PACKING if key in about]
    if _has_unpacked_limits(variable) or (packing and re.search(_OWN_FILL, str([*about]), re.I)):
        return False
    return "_Unsigned" in about or all(isinstance(one, np.floating) for one in packing)


def _has_unpacked_limits(variable: Any) -> bool:
    is_packed = variable.dtype.kind != "f" and np.isscalar(vars(variable).get("scale_factor"))
    return is_packed and any(one.kind == "f" for one in _limit_types(variable))


def _limit_types(variable: Any) -> set[np.dtype[Any]]:
    return {np.asarray(one).dtype for key, one in vars(variable).items() if key in VALID_LIMITS}


def _read(path: Path, name: str, is_usual: bool, window: Window) -> Pixels:
    with _opened(path) as file:
        variable, about = file[name], vars(file[name])
        variable.set_auto_maskandscale(is_usual)
        values = variable[window]
        is_unpacked = is_usual and about.keys() & {*_PACKING}
        if _limit_types(variable) - {variable.dtype} and not is_unpacked:
            # The library skips limits that it cannot convert to the stored type.
            ends = about.get("valid_min", -np.inf), about.get("valid_max", np.inf)
            limits = np.array(about.get("valid_range", ends), float)
            if _has_unpacked_limits(variable):
                limits = np.rint((limits - about.get("add_offset", 0)) / about["scale_factor"])
            values = np.ma.masked_outside(values, float(limits[0]), float(limits[1]))
        if np.ma.is_masked(values):
            values = values.astype(np.result_type(values.dtype, np.float32)).filled(np.nan)
        return np.asarray(values, values.dtype.newbyteorder("="))


def _upright(array: StoredArray, variable: Any, *, by_gdal: bool) -> StoredArray:
    """Order the axes as (band, row, column) if their names allow it, with north at the top."""
    names, wanted = variable.dimensions, _DIMENSIONS[-variable.ndim :]
    named = [
        next((at for at, name in enumerate(names) if re.fullmatch(pattern, name, re.I)), None)
        for pattern in wanted
    ]
    if len(names) not in (2, 3) or (None in named[-2:] and named[:-2] in ([], [None])):
        return array
    unnamed = (at for at in range(len(names)) if at not in named)
    axes = [next(unnamed) if at is None else at for at in named]
    array, rows = array.transposed(axes), variable.get_dims()[axes[-2]]
    if (y := rows.group().variables.get(rows.name)) is None or y.ndim != 1:
        is_bottom_up = by_gdal
    else:
        about = f"{vars(y).get('standard_name')} {vars(y).get('units')}"
        is_bottom_up = bool(re.search(_MAP_AXIS, about, re.I) and len(y) and y[0] < y[-1])
    return replace(array.upside_down() if is_bottom_up else array, is_band_first=True)
