"""One cube, or a series along `time`, as HDF5 with netCDF-4's named dimensions."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from odis_rig.files.atomic import atomic_output
from odis_rig.files.cubes import LabelledCube, export_labels

Coordinate = tuple[ArrayLike, Mapping[str, str]]
"""Values, and their attributes."""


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
    """Holds one cube at a time. With no `time` among the coordinates, there is no such axis."""
    import h5py  # slow to import

    outer = ("time",) if along_time else ()
    with atomic_output(path, overwrite=overwrite) as stream, h5py.File(stream, "w") as file:
        file.attrs.update(labels)
        for name, (values, about) in along_time.items():
            is_text = np.asarray(values).dtype.kind == "U"
            data = np.asarray(values, h5py.string_dtype() if is_text else None)
            _add(file, name, outer, about, data=data)
        for index, cube in enumerate(cubes):
            if not index:
                _add_axes(file, cube)
            for name, values in {"cube": cube.bands, **cube.maps}.items():
                if name not in file:  # NaN stays where a cube of the series lacks a map
                    axes = (*outer, *("wavelength", "y", "x")[-values.ndim :])
                    about = {} if name == "measured" else {"units": labels["unit"]}
                    shape = [len(file[axis]) for axis in axes]
                    _add(file, name, axes, about, shape=shape, dtype="f4", fillvalue=np.nan)
                file[name][index if outer else ()] = values


def _add_axes(file: Any, cube: LabelledCube) -> None:
    for name, values in {"wavelength": cube.wavelengths_nm, "fwhm_nm": cube.widths_nm}.items():
        _add(file, name, ("wavelength",), {"units": "nm"}, data=values)
    if cube.bad.any():
        _add(file, "bbl", ("wavelength",), {}, data=1.0 - cube.bad)
    for name, count in zip("yx", cube.bands.shape[1:], strict=True):
        _add(file, name, (name,), {}, data=np.arange(count))


def _add(
    file: Any, name: str, axes: tuple[str, ...], about: Mapping[str, str], **content: Any
) -> None:
    dataset = file.create_dataset(name, **content)
    dataset.attrs.update(about)
    if axes == (name,):
        dataset.make_scale(name)
        return
    for dimension, axis in zip(dataset.dims, axes, strict=True):
        dimension.attach_scale(file[axis])
