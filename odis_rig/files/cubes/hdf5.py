"""One cube, or a series along `time`, as netCDF-4, which is also an HDF5 file."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from odis_rig.files.atomic import atomic_path
from odis_rig.files.cubes import LabelledCube, export_labels
from odis_rig.files.netcdf import LOCK

Coordinate = tuple[ArrayLike, Mapping[str, str]]
"""A coordinate's values and its attributes."""
_GRID = "pixel_grid"
# Without both attributes, GDAL takes the first row for the bottom one.
_TOP_ROW_FIRST = {"GeoTransform": "0 1 0 0 0 -1", "spatial_ref": ""}
_NAME_ENCODING = "mbcs" if os.name == "nt" else None  # as the C library's fopen expects


def write_hdf5(cube: LabelledCube, path: Path, *, overwrite: bool) -> None:
    write_hdf5_series([cube], {}, export_labels(cube), path, overwrite=overwrite)


def write_hdf5_series(
    cubes: Iterable[LabelledCube],
    along_time: Mapping[str, Coordinate],
    labels: Mapping[str, str],
    path: Path,
    *,
    overwrite: bool,
) -> None:
    """Write with one cube in memory at a time. An empty `along_time` gives no time axis."""
    from netCDF4 import Dataset  # slow to import

    outer = ("time",) if along_time else ()
    with LOCK, atomic_path(path, overwrite=overwrite) as partial:
        partial.touch()  # The library reports every failure to create a file as a denied access.
        try:
            with Dataset(partial, "w", encoding=_NAME_ENCODING) as file:
                for name, (values, about) in along_time.items():
                    _add(file, name, outer, values, about)
                for index, cube in enumerate(cubes):
                    _add_cube(file, cube, outer, index)
                file["cube"].setncatts(labels)
                # xarray keeps coordinates with the cube when that is selected or saved alone.
                companions = (name for name in file.variables if name not in file.dimensions)
                file.setncatts(labels)
                file.coordinates = " ".join(name for name in companions if name != "cube")
        except (RuntimeError, UnicodeEncodeError) as error:
            raise OSError(
                f"the netCDF library failed ({error}). Either the disk is full, or the folder's "
                "name has letters that the library cannot use"
            ) from error


def _add_cube(file: Any, cube: LabelledCube, outer: tuple[str, ...], index: int) -> None:
    if not index:
        for name, values in {"wavelength": cube.wavelengths_nm, "fwhm_nm": cube.widths_nm}.items():
            _add(file, name, ("wavelength",), values, {"units": "nm"})
        if cube.bad.any():
            _add(file, "bbl", ("wavelength",), 1.0 - cube.bad, {})
        for name, count in zip("yx", cube.bands.shape[1:], strict=True):
            _add(file, name, (name,), np.arange(count, dtype=np.int32), {})
        _add(file, _GRID, (), np.int32(0), _TOP_ROW_FIRST)
    for name, planes in {"cube": cube.bands, **cube.maps}.items():
        if name not in file.variables:  # NaN stays where a cube of the series lacks a map
            axes = (*outer, *("wavelength", "y", "x")[-planes.ndim :])
            about = {} if name == "measured" else {"units": cube.labels.get("unit", "unknown")}
            variable = file.createVariable(name, "f4", axes, fill_value=np.nan)
            variable.setncatts({**about, "grid_mapping": _GRID})
        file[name][index if outer else ...] = planes


def _add(
    file: Any, name: str, axes: tuple[str, ...], given: ArrayLike, about: Mapping[str, str]
) -> None:
    values = np.asarray(given)
    if axes == (name,):
        file.createDimension(name, len(values))
    file.createVariable(name, values.dtype, axes).setncatts(about)
    file[name][...] = values
