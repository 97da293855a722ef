"""Anyone's cube, in the format that its own content shows. No file's code is run."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from odis_rig.core.errors import InputError, MissingOptionError
from odis_rig.core.values import Floats
from odis_rig.files.cubes import LabelledCube, StoredCube
from odis_rig.files.cubes.arrays import open_array_cube
from odis_rig.files.cubes.band_folders import open_band_folder
from odis_rig.files.cubes.envi import envi_header_of, open_envi
from odis_rig.files.cubes.tiff import open_tiff_cube
from odis_rig.files.inputs import format_of
from odis_rig.files.named_arrays import holds_arrays
from odis_rig.files.tables.spectra import UNIT_OF, Quantity
from odis_rig.files.tables.wavelengths import parse_wavelengths_nm as parse_wavelengths_nm

_WAVELENGTH_RANGE_NM = (10, 1e6)


def read_any_cube(
    path: Path | str,
    *,
    wavelengths_nm: ArrayLike | None = None,
    variable: str | None = None,
    unit: Quantity | None = None,
) -> LabelledCube:
    """The bands and their wavelengths, blue first.

    `wavelengths_nm` and `unit` are for a file that gives none. `variable` names the array in a
    MATLAB, NumPy or HDF5 file that holds several.
    """
    return open_cube(Path(path), wavelengths_nm, variable, unit).read()


def open_cube(
    path: Path,
    wavelengths_nm: ArrayLike | None = None,
    variable: str | None = None,
    unit: Quantity | None = None,
) -> StoredCube:
    """The same, with no band read yet."""
    given_nm = None if wavelengths_nm is None else np.asarray(wavelengths_nm, np.float64).ravel()
    cube = open_as_stored(path, variable, given_nm)
    if not len(cube.wavelengths_nm):
        cause = cube.labels.get("wavelengths", "not in the file")
        raise MissingOptionError(
            f"{path} has {len(cube.bands)} bands, and their wavelengths are {cause}. Give them in "
            "nm with `wavelengths_nm=FIRST:LAST:STEP`, or `wavelengths_nm=FILE`."
        )
    if unit:
        if cube.unit not in (None, UNIT_OF[unit]):
            raise InputError(f"{path} says that it holds {cube.unit}. Leave out `unit=`.")
        cube = replace(cube, labels={**cube.labels, "unit": UNIT_OF[unit]})
    order = np.argsort(cube.wavelengths_nm, kind="stable")
    if (np.diff(order) > 0).all():
        return cube
    widths_nm = cube.stated_widths_nm
    return replace(
        cube,
        bands=cube.bands.reordered(order),
        wavelengths_nm=cube.wavelengths_nm[order],
        stated_widths_nm=None if widths_nm is None else widths_nm[order],
        bad_bands=tuple(np.flatnonzero(cube.bad[order]).tolist()),
    )


def open_as_stored(
    path: Path, variable: str | None = None, given_nm: Floats | None = None
) -> StoredCube:
    """The bands in the file's own order, with or without wavelengths."""
    if not path.is_dir() and holds_arrays(path):
        cube = open_array_cube(path, variable, None if given_nm is None else len(given_nm))
    elif variable is not None:
        raise InputError(f"`variable=` is for a MATLAB, NumPy or HDF5 file, and {path} is none.")
    elif path.is_dir():
        cube = open_band_folder(path)
    elif (found := format_of(path)) == "TIFF":
        cube = open_tiff_cube(path)
    elif path.suffix.lower() == ".hdr":
        cube = open_envi(path)
    elif not found and (header := envi_header_of(path)):
        cube = open_envi(header, path)
    else:
        raise InputError(
            f"{path} is not a cube{f': it is a {found} file' if found else ''}. Give a TIFF, an "
            "ENVI header (.hdr), a MATLAB, NumPy, HDF5 or netCDF file, or a folder of bands."
        )
    if given_nm is not None:
        if cube.metadata:
            raise InputError(f"{path} gives its own wavelengths. Leave out `wavelengths_nm=`.")
        cube = replace(cube, wavelengths_nm=given_nm, stated_widths_nm=None)
    return _checked(replace(cube, read_from=cube.read_from or (path,)), path)


def _checked(cube: StoredCube, path: Path) -> StoredCube:
    wavelengths_nm, widths_nm = cube.wavelengths_nm, cube.stated_widths_nm
    if len(wavelengths_nm) not in (0, len(cube.bands)):
        raise InputError(
            f"{path} has {len(cube.bands)} bands, but there are {len(wavelengths_nm)} wavelengths. "
            "Give one for each band."
        )
    if cube.measured is None and cube.labels.get("measured_share", "1.0") not in ("1", "1.0"):
        raise InputError(
            f"{path} has lost the map `measured`, which says what was measured and what the solver "
            "guessed. Give the export that it was made from, or save that map with it."
        )
    if len(cube.bad_bands) == len(cube.bands):
        raise InputError(f"{path} marks all its bands as bad. Correct its bad band list (bbl).")
    low_nm, high_nm = _WAVELENGTH_RANGE_NM
    if not ((low_nm <= wavelengths_nm) & (wavelengths_nm <= high_nm)).all():
        raise InputError(
            f"{path}: {wavelengths_nm.min():g} to {wavelengths_nm.max():g} nm are not wavelengths "
            "of light. Check their unit."
        )
    if widths_nm is not None and not (
        len(widths_nm) == len(wavelengths_nm) and ((widths_nm > 0) & (widths_nm < high_nm)).all()
    ):
        return replace(cube, stated_widths_nm=None)  # some writers fill unknown widths with zeros
    return cube
