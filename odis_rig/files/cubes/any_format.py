"""Anyone's cube: ours, ENVI, MATLAB, NumPy, TIFF, or a folder of bands. No file's code is run."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from odis_rig.core.errors import InputError, MissingOptionError
from odis_rig.core.values import Floats
from odis_rig.files.cube_file import read_cube
from odis_rig.files.cubes import LabelledCube, labelled
from odis_rig.files.cubes.arrays import read_array_cube
from odis_rig.files.cubes.band_folders import read_band_folder
from odis_rig.files.cubes.envi import envi_header_of, read_envi
from odis_rig.files.cubes.tiff import read_tiff_cube
from odis_rig.files.inputs import MAX_BANDS
from odis_rig.files.named_arrays import ARRAY_SUFFIXES
from odis_rig.files.ome import stored_kind
from odis_rig.files.tables import read_table
from odis_rig.files.tables.columns import wavelength_column
from odis_rig.files.tiff_pages import is_tiff

_WAVELENGTH_RANGE_NM = (10, 1e6)


def read_any_cube(
    path: Path | str, *, wavelengths_nm: ArrayLike | None = None, variable: str | None = None
) -> LabelledCube:
    """The bands and their wavelengths, blue first.

    `wavelengths_nm` is for a file that gives none. `variable` names the array in a .mat or .npz
    file that holds several.
    """
    given_nm = None if wavelengths_nm is None else np.asarray(wavelengths_nm, np.float64).ravel()
    cube = read_stored_cube(Path(path), variable, None if given_nm is None else len(given_nm))
    if given_nm is not None:
        if cube.metadata:
            raise InputError(f"{path} gives its own wavelengths. Leave out --wavelengths.")
        cube = _checked(replace(cube, wavelengths_nm=given_nm, stated_widths_nm=None), Path(path))
    if not len(cube.wavelengths_nm):
        cause = cube.labels.get("wavelengths", "not in the file")
        raise MissingOptionError(
            f"{path} has {len(cube.bands)} bands, and their wavelengths are {cause}. Give them in "
            "nm with --wavelengths FIRST:LAST:STEP, or --wavelengths FILE."
        )
    order = np.argsort(cube.wavelengths_nm, kind="stable")
    if (np.diff(order) > 0).all():
        return cube
    widths_nm = cube.stated_widths_nm
    return replace(
        cube,
        bands=cube.bands[order],
        wavelengths_nm=cube.wavelengths_nm[order],
        stated_widths_nm=None if widths_nm is None else widths_nm[order],
    )


def read_stored_cube(
    path: Path, variable: str | None = None, band_count: int | None = None
) -> LabelledCube:
    """The bands in the file's own order, with or without wavelengths."""
    suffix = path.suffix.lower()
    if variable is not None and suffix not in ARRAY_SUFFIXES:
        raise InputError(
            f"--variable names an array in a .mat or .npz file, and {path} is neither."
        )
    if path.is_dir():
        cube = read_band_folder(path)
    elif suffix in ARRAY_SUFFIXES:
        cube = read_array_cube(path, variable, band_count)
    elif suffix == ".hdr":
        cube = read_envi(path)
    elif is_tiff(path):
        cube = labelled(read_cube(path)) if stored_kind(path) else read_tiff_cube(path)
    elif suffix not in (".csv", ".txt", ".png", ".pdf", ".html") and (hdr := envi_header_of(path)):
        cube = read_envi(hdr, path)
    else:
        raise InputError(
            f"{path} is not a cube. Give a TIFF, an ENVI header (.hdr), a .mat or .npz file, or a "
            "folder of bands."
        )
    return _checked(replace(cube, read_from=cube.read_from or (path,)), path)


def parse_wavelengths_nm(text: str) -> Floats:
    """`400:700:10`, or the name of a file that lists them."""
    if text.count(":") != 2:
        return wavelength_column(read_table(Path(text)))[1]
    try:
        first, last, step = map(float, text.lower().replace("nm", "").replace(",", ".").split(":"))
        steps = abs((last - first) / step)
        if steps < MAX_BANDS and abs(steps - round(steps)) < 0.01 and abs(step) < min(first, last):
            return np.linspace(first, last, round(steps) + 1)
    except (ValueError, ZeroDivisionError):
        pass
    raise InputError(
        f"Cannot use --wavelengths {text}. Write FIRST:LAST:STEP in nm, such as 400:700:10, with "
        f"a whole number of steps, and under {MAX_BANDS} of them."
    )


def _checked(cube: LabelledCube, path: Path) -> LabelledCube:
    wavelengths_nm, widths_nm = cube.wavelengths_nm, cube.stated_widths_nm
    if len(wavelengths_nm) not in (0, len(cube.bands)):
        raise InputError(
            f"{path} has {len(cube.bands)} bands, but there are {len(wavelengths_nm)} wavelengths. "
            "Give one for each band."
        )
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
