"""Cubes in MATLAB files, which put the band last, and in NumPy files, which put it first."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from odis_rig.core.errors import OutputError
from odis_rig.core.values import Floats
from odis_rig.files.atomic import atomic_output
from odis_rig.files.cubes import LABELS, LabelledCube, export_labels
from odis_rig.files.inputs import MAX_BANDS, check_cube_size
from odis_rig.files.named_arrays import Variable, choose_variable, open_variables

_WAVELENGTH_NAMES = ("wavelengths_nm", "wavelengths", "wavelength", "wave", "wl", "lambda", "bands")
_NANOMETRES = (200, 3000)
"""Numbers outside this range are band numbers, or in another unit."""
_LONGEST_LABEL_BYTES = 2**16
_MATLAB_LIMIT_BYTES = 2**31


def read_array_cube(path: Path, variable: str | None, band_count: int | None) -> LabelledCube:
    """`band_count`, or else the file's own wavelengths, tells which end the band axis is at."""
    is_matlab = path.suffix.lower() == ".mat"
    with open_variables(path) as variables:
        cubes = [name for name, one in variables.items() if len(one.shape) == 3 and not one.is_text]
        if variable is None:  # data sets often hold a colour picture as well
            cubes = [name for name in cubes if min(variables[name].shape) > 3] or cubes
        name = choose_variable(path, sorted(cubes), variable, "array of three dimensions")
        stored = variables[name]
        wavelengths_nm = _wavelengths_nm(variables)
        first, _, last = stored.shape
        band_last = is_matlab or last < first
        if first != last and (count := band_count or len(wavelengths_nm)) in (first, last):
            band_last = last == count
        axes = (2, 0, 1) if band_last else (0, 1, 2)
        check_cube_size(path, tuple(stored.shape[axis] for axis in axes), stored.bytes_per_value)
        bands = stored.read().transpose(axes)
        error = variables.get("expected_error")
        has_error = error is not None and error.shape == bands.shape[1:] and not error.is_text
        return LabelledCube(
            bands,
            f"{'MATLAB' if is_matlab else 'NumPy'} array {name!r}",
            wavelengths_nm,
            _vector(variables.get("fwhm_nm")),
            {
                label: "".join(text.read().ravel())
                for label in LABELS
                if (text := variables.get(label))
                and text.is_text
                and text.size_bytes < _LONGEST_LABEL_BYTES
            },
            error.read().astype(np.float32) if error and has_error else None,
        )


def write_matlab(cube: LabelledCube, path: Path, *, overwrite: bool) -> None:
    """`img` is (row, column, band), and `scale` records that it is not scaled."""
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
        "expected_error": cube.expected_error,
        "metadata_json": cube.metadata and cube.metadata.model_dump_json(),
        **export_labels(cube),
    }
    return {name: value for name, value in values.items() if value is not None}


def _wavelengths_nm(variables: Mapping[str, Variable]) -> Floats:
    folded = {name.lower(): variable for name, variable in variables.items()}
    for name in _WAVELENGTH_NAMES:
        values = _vector(folded.get(name))
        if values is None:
            continue
        if name.endswith("_nm") or _NANOMETRES[0] <= values.min() <= values.max() <= _NANOMETRES[1]:
            return values
    return np.empty(0)


def _vector(variable: Variable | None) -> Floats | None:
    if variable is None or variable.is_text or not 0 < variable.size_bytes <= 8 * MAX_BANDS:
        return None
    return variable.read().astype(np.float64).ravel()
