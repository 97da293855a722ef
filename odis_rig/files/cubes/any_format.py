"""Reading a cube in any supported format. No code that a file contains is ever run."""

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

_WAVELENGTH_RANGE_NM = (10, 1e6)


def read_any_cube(
    path: Path | str,
    *,
    wavelengths_nm: ArrayLike | None = None,
    variable: str | None = None,
    unit: Quantity | None = None,
) -> LabelledCube:
    """Read a cube from ``odis`` or from other software.

    Parameters
    ----------
    path : Path or str
        An ENVI header or data file; a TIFF, MATLAB, NumPy, HDF5 or netCDF file; or a folder with
        one picture for each band. The first bytes of a file decide its format.
    wavelengths_nm : array_like, shape (bands,), optional
        The band centres in nm, in the order of the bands in the file. They replace those in the
        file, and are required if it has none. A cube file of ``odis`` does not accept them.
    variable : str, optional
        The name of the array, if a MATLAB, NumPy, HDF5 or netCDF file holds several cubes.
    unit : {"counts", "energy", "photons", "reflectance"}, optional
        What the values are, if the file does not say. A comparison with a spectrometer needs it.

    Returns
    -------
    LabelledCube
        The cube, with its bands sorted by rising wavelength. No-data values become NaN.

    Raises
    ------
    OdisError
        If the file is damaged, too large or not one cube, if its wavelengths are not known, if an
        option contradicts the file, or if an export has lost its map of measured pixels.

    Notes
    -----
    A cube may have up to 8192 rows and columns, 4096 bands and 4 GiB of values.

    ENVI
        BSQ, BIL and BIP are read, in either byte order. The header's gains, offsets, reflectance
        scale factor, ignore value and bad band list are applied. Wavelengths with no unit count
        as nm if they lie from 300 to 2600.
    MATLAB, versions 5 to 7.3
        The cube is the only array with three dimensions, as (row, column, band). A colour picture
        beside it is ignored.
    NumPy and HDF5
        The cube is found in the same way, in any group. The attributes ``scale_factor``,
        ``add_offset``, ``_FillValue`` and ``missing_value`` are applied. Pickles, objects and
        links are never loaded.
    netCDF, classic or version 4
        Fill values (also the default ones), ``missing_value``, valid ranges, ``_Unsigned``, the
        scale and the offset are applied. Dimensions with names such as ``wavelength`` or
        ``band``, ``y`` or ``lat``, and ``x`` or ``lon`` may be in any order. An image that is
        stored from south to north is flipped, as in GDAL.
    TIFF
        Each page or each sample is one band. OME's page order, OME's or GDAL's wavelengths,
        GDAL's scale, offset, no-data value and mask, ImageJ's linear calibration, and the
        orientation are applied. Hyperstacks and non-linear look-up tables are refused.
    Folder
        The PNG or TIFF files are named like ``scene_550nm.tif``, or are numbered without a gap.
        31 files named like ``scene_ms_01.png`` are a CAVE scene, which is reflectance from 400 to
        700 nm.

    In a MATLAB, NumPy, HDF5 or netCDF file, the wavelengths are a vector or an attribute with one
    value for each band. Its name is, for example, ``wavelengths_nm``, ``wavelength``, ``wave``,
    ``wl``, ``lambda`` or ``bands``. If there are several, the one nearest to the cube in the
    file's groups is used. Its name or its ``units`` attribute gives the unit. Otherwise, values
    from 200 to 3000 count as nm. Unless the dimensions have names, the number of wavelengths
    decides which axis holds the bands. If the first and the last axis both have that length, a
    MATLAB file has its bands last, and other files from other software are refused.

    Examples
    --------
    >>> np.save("scene.npy", np.ones((48, 64, 31)))
    >>> scene = odis.read_any_cube("scene.npy", wavelengths_nm=np.arange(400, 701, 10))
    >>> scene.bands.shape
    (31, 48, 64)
    """
    return open_cube(Path(path), wavelengths_nm, variable, unit).read()


def open_cube(
    path: Path,
    wavelengths_nm: ArrayLike | None = None,
    variable: str | None = None,
    unit: Quantity | None = None,
) -> StoredCube:
    """Open a cube as `read_any_cube` does, but leave its bands in the file."""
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
    """Open a cube with its bands in the file's order. It may have no wavelengths."""
    if not path.is_dir() and holds_arrays(path):
        cube = open_array_cube(path, variable, None if given_nm is None else len(given_nm))
    elif variable is not None:
        raise InputError(f"`variable=` is for a MATLAB, NumPy or HDF5 file, and {path} is not one.")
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
            f"{path} has lost the map `measured`, which says which pixels are measured and which "
            "are inferred. Give the export that it was made from, or save that map with it."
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
