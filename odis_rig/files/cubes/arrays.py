"""Cubes in MATLAB files, which put the band last, and in NumPy, HDF5 and netCDF files."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from odis_rig.core.errors import InputError, OutputError
from odis_rig.core.values import Floats
from odis_rig.files.atomic import atomic_output
from odis_rig.files.cubes import LABELS, LabelledCube, StoredCube, export_labels
from odis_rig.files.inputs import MAX_BANDS, check_cube_size
from odis_rig.files.named_arrays import Arrays, choose_array, named_arrays, numeric
from odis_rig.files.stored_array import StoredArray
from odis_rig.files.tables.columns import nm_per_unit

_WAVELENGTH_NAME = r"(band_|cent\w+_)?wavelengths?(_([nu]m|3d|cent\w+))?|wave|wv?l|lambda|bands?"
_NO_DATA_NAMES = ("_fillvalue", "missing_value", "no_?data(_value)?", "data.ignore.value")
_NANOMETRES = (200, 3000)
"""Numbers outside this range are band numbers, or in another unit."""
_LONGEST_LABEL_BYTES = 2**16
_MATLAB_LIMIT_BYTES = 2**31


def open_array_cube(path: Path, variable: str | None, band_count: int | None) -> StoredCube:
    """Open a cube. `band_count`, or else the number of wavelengths, identifies the band axis."""
    file_format, arrays = named_arrays(path)
    cubes = numeric(arrays, 3)
    if numeric(arrays, 4) and any(name.endswith("/export_version") for name in arrays):
        raise InputError(
            f"{path} holds a series, for xarray and other software. Give the cubes that it was "
            "made from."
        )
    if variable is None:  # data sets often hold a colour picture as well
        cubes = [name for name in cubes if min(arrays[name].shape) > 3] or cubes
    name = choose_array(path, sorted(cubes), variable, "array of three dimensions")
    stored = arrays[name]
    counts = [band_count] if band_count else stored.shape[: 1 if stored.is_band_first else 3]
    wavelengths_nm = _wavelengths_nm(arrays, name, counts)
    labels = {
        label: "".join(map(str, text[()].ravel()))
        for key, text in arrays.items()
        if (label := key.removeprefix(name).removeprefix("/")) in LABELS
        and text.nbytes < _LONGEST_LABEL_BYTES
        and (text.dtype.kind == "U" or (label != key and text.shape == (1,)))  # GDAL parses numbers
    }
    is_export = "export_version" in labels
    is_ours = name == "cube" and (is_export or "wavelengths_nm" in arrays)
    usual = 2 if file_format == "MATLAB" else 0 if is_ours else None
    axis = _band_axis(stored, band_count or len(wavelengths_nm), usual)
    bands = stored.transposed([axis, *(other for other in range(3) if other != axis)])
    check_cube_size(path, bands.shape, bands.dtype.itemsize)
    flags = _vector(arrays, name, "bbl")
    if is_export and "bad" in arrays:  # as `to_xarray` has them
        flags = 1.0 - arrays["bad"][()]
    # Another program's array of such a name may mean something else.
    maps = {
        key: arrays[key]
        for key in numeric(arrays, 2)
        if is_export or (key == "expected_error" and arrays[key].shape == bands.shape[1:])
    }
    return StoredCube(
        _scaled(bands, arrays, name),
        f"{file_format} array {name!r}",
        wavelengths_nm,
        _vector(arrays, name, "fwhm(_nm)?" if is_export else "fwhm_nm"),
        labels,
        bad_bands=() if flags is None else tuple(np.flatnonzero(flags == 0).tolist()),
    ).with_maps(maps)


def write_matlab(cube: LabelledCube, path: Path, *, overwrite: bool) -> None:
    """Write `img` as (row, column, band). A `scale` of 1 records that it is not scaled."""
    from scipy.io import savemat  # slow to import

    if cube.bands.size * 4 >= _MATLAB_LIMIT_BYTES:
        raise OutputError("A .mat file holds up to 2 GiB, and this cube is larger. Export as .hdr.")
    img = cube.bands.astype(np.float32, copy=False).transpose(1, 2, 0)
    with atomic_output(path, overwrite=overwrite) as stream:
        savemat(stream, {"img": img, "scale": 1.0, **_companions(cube)})


def write_numpy(cube: LabelledCube, path: Path, *, overwrite: bool) -> None:
    with atomic_output(path, overwrite=overwrite) as stream:
        np.savez(stream, cube=cube.bands.astype(np.float32, copy=False), **_companions(cube))


def _companions(cube: LabelledCube) -> dict[str, Any]:
    values = {
        "wavelengths_nm": cube.wavelengths_nm,
        "fwhm_nm": cube.widths_nm,
        "bbl": 1.0 - cube.bad if cube.bad.any() else None,
        "expected_error": cube.expected_error,
        "measured": None if cube.measured is None else cube.measured.astype(np.uint8),
        "metadata_json": cube.metadata and cube.metadata.model_dump_json(),
        **export_labels(cube),
    }
    return {name: value for name, value in values.items() if value is not None}


def _band_axis(stored: StoredArray, count: int, usual: int | None) -> int:
    if stored.is_band_first:
        return 0
    fitting = [axis for axis in (0, 2) if stored.shape[axis] == count]
    if len(fitting) == 1 or (not fitting and stored.shape[1] == count):
        return fitting[0] if fitting else 1
    if usual is not None:
        return usual
    if fitting:
        raise InputError(
            f"{stored.path} has {count} values along both its first and its last axis, and does "
            "not say which are the bands. Crop it by a pixel, or save it as ENVI or .mat."
        )
    return 2 if stored.shape[2] < stored.shape[0] else 0


def _scaled(bands: StoredArray, arrays: Arrays, name: str) -> StoredArray:
    """Apply the scale, offset and fill values of the CF conventions, unless netCDF4 has done so."""
    gains, offsets = (_vector(arrays, name, key) for key in ("scale.?factor", "add_offset"))
    if gains is not None and (gains != 1).any() and f"{name}/scale_factor" not in arrays:
        raise InputError(
            f"{bands.path} gives a scale factor of {gains[0]:g}, and does not say whether it "
            "multiplies or divides. Apply it, and save the cube without it."
        )
    if any(one is not None and len(one) not in (1, len(bands)) for one in (gains, offsets)):
        raise InputError(f"{bands.path}: the scale or offset does not fit the bands. Correct it.")
    blanks = (_vector(arrays, name, key) for key in _NO_DATA_NAMES)
    return bands.scaled(
        1 if gains is None else gains,
        0 if offsets is None else offsets,
        [blank[0] for blank in blanks if blank is not None],
    )


def _wavelengths_nm(arrays: Arrays, cube: str, counts: Sequence[int]) -> Floats:
    """Return the vector of wavelengths nearest to the cube whose length is in `counts`."""
    for name in _related(arrays, cube, _WAVELENGTH_NAME):
        values, units = arrays[name][()].astype(np.float64).ravel(), arrays.get(f"{name}/units")
        unit = name if units is None else "".join(map(str, units[()]))
        factor = 1e9 if unit in ("m", "meters", "metres") else nm_per_unit(unit)
        is_in_nm = _NANOMETRES[0] <= values.min() <= values.max() <= _NANOMETRES[1]
        if len(values) in counts and (factor or (is_in_nm and not re.search("cm|Hz", unit))):
            return values if factor in (None, 1) else (values * factor).round(4)
    return np.empty(0)


def _vector(arrays: Arrays, cube: str, pattern: str) -> Floats | None:
    names = _related(arrays, cube, pattern)
    return arrays[names[0]][()].astype(np.float64).ravel() if names else None


def _related(arrays: Arrays, cube: str, pattern: str) -> list[str]:
    """List the matching vectors: the cube's own attributes first, then those of its groups."""
    group = cube.rpartition("/")[0]
    found = []
    for name, array in arrays.items():
        owner, _, last = name.rpartition("/")
        is_related = f"{cube}/".startswith(f"{owner}/".lstrip("/")) or (
            owner.startswith(group) and owner not in arrays
        )
        is_vector = array.dtype.kind != "U" and 0 < math.prod(array.shape) <= MAX_BANDS
        if is_related and is_vector and re.fullmatch(pattern, last, re.IGNORECASE):
            found.append((owner != cube, owner != group, "band" in last, len(last), name))
    return [name for *_, name in sorted(found)]
