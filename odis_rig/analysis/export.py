"""Exports cubes, series and spectra for other software."""

import codecs
import csv
import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from odis_rig.analysis.drawing.pictures import colour_picture
from odis_rig.analysis.quantities.request import Quantity
from odis_rig.analysis.series import Series
from odis_rig.analysis.series_spectra import SeriesSpectra
from odis_rig.analysis.series_tables import tidy_rows
from odis_rig.analysis.spectra import Spectra
from odis_rig.analysis.tables import quantities_csv, spectra_csv
from odis_rig.analysis.tracks import track_series
from odis_rig.core.cube import Cube
from odis_rig.core.errors import OdisError, OutputError
from odis_rig.core.values import check_kind
from odis_rig.files.atomic import (
    all_or_nothing,
    atomic_output,
    discard,
    file_stem,
    make_folder,
    refuse_existing,
    spare_sources,
    write_text,
)
from odis_rig.files.cubes import AnyCube, LabelledCube, export_labels, labelled
from odis_rig.files.cubes.arrays import write_matlab, write_numpy
from odis_rig.files.cubes.band_folders import (
    band_files,
    map_files,
    old_band_files,
    write_band_folder,
)
from odis_rig.files.cubes.envi import envi_files, old_envi_files, write_envi
from odis_rig.files.cubes.hdf5 import write_hdf5, write_hdf5_series
from odis_rig.files.export_list import discard_removed_cubes, write_export_list
from odis_rig.files.names import TIFF_SUFFIX
from odis_rig.files.picture import write_picture

if TYPE_CHECKING:
    import xarray
    from typing_extensions import Unpack

_BANDS_SUFFIXES = ("", ".tif", ".tiff")
HDF5_SUFFIXES = (".h5", ".hdf5", ".nc")
FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
SPECTRA_SUFFIXES = (".csv", *FIGURE_SUFFIXES)


class Style(TypedDict, total=False):
    width_mm: float | None
    panels: str | Sequence[str] | None
    track: Quantity | str | None


def _write_png(cube: AnyCube, path: Path, *, overwrite: bool) -> None:
    centres = ", ".join(f"{wavelength_nm:g}" for wavelength_nm in cube.wavelengths_nm)
    text = {"wavelengths_nm": centres, **export_labels(cube)}
    text |= {} if cube.measured is None else {"Comment": "Hatched areas were not measured."}
    write_picture(colour_picture(cube), path, overwrite=overwrite, text=text)


_WRITERS = {
    ".mat": write_matlab,
    ".npz": write_numpy,
    **dict.fromkeys(HDF5_SUFFIXES, write_hdf5),
}


@all_or_nothing
def export_cube(cube: Cube | AnyCube, path: Path | str, *, overwrite: bool = False) -> list[Path]:
    """Write a cube in a format that other software reads.

    Parameters
    ----------
    cube : Cube or LabelledCube
        The cube, such as one from `load_cube` or `read_any_cube`.
    path : Path or str
        The output. Its suffix chooses the format:

        - ``.hdr``: ENVI, with the data in an ``.img`` file beside it.
        - ``.mat``: MATLAB version 5.
        - ``.npz``: NumPy.
        - ``.nc``, ``.h5`` or ``.hdf5``: netCDF-4, which is also HDF5.
        - ``.png``: the colour picture, hatched where nothing was measured.
        - ``.tif``, ``.tiff`` or none: a folder with one TIFF for each band. ``bands.tif`` gives the
          folder ``bands``.
    overwrite : bool, default False
        Whether to replace existing files.

    Returns
    -------
    list of Path
        The files that were written.

    Raises
    ------
    OdisError
        If the suffix is unknown, an output exists and `overwrite` is false, an output is a file
        that the cube was read from, or a file cannot be written.

    Notes
    -----
    The bands are written as float32 and are not rescaled. They include the inferred values, so the
    maps ``measured`` and ``expected_error`` are exported with them. The error draws and the
    abundances are not exported: use `save` to keep those.

    An export of several files replaces the old one completely or not at all.

    Examples
    --------
    >>> [file.name for file in odis.export_cube(cube, "scene.npz")]
    ['scene.npz']
    """
    cube, path = labelled(cube), Path(path)
    suffix = path.suffix.lower()
    if suffix in (*_WRITERS, ".png"):
        refuse_existing(path, overwrite, inputs=cube.read_from)
        if suffix == ".png":
            _write_png(cube, path, overwrite=overwrite)
        else:
            _WRITERS[suffix](cube.read(), path, overwrite=overwrite)
        return [path]
    cube = cube.read()
    if suffix == ".hdr":
        spare_sources(path, cube.read_from)
        files, old = envi_files(path, with_maps=cube.measured is not None), old_envi_files(path)
    elif suffix in _BANDS_SUFFIXES or path.is_dir():
        path = path if path.is_dir() else path.parent / TIFF_SUFFIX.sub("", path.name)
        spare_sources(path, cube.read_from)
        make_folder(path)
        files, old = band_files(cube, path) + map_files(cube, path), old_band_files(path)
    else:
        raise _unknown_format(path)
    for one in filter(os.path.lexists, (*files, *old)):
        refuse_existing(one, overwrite, inputs=cube.read_from)
        discard(one)
    (write_envi if suffix == ".hdr" else write_band_folder)(cube, path)
    return files


@all_or_nothing
def export_series(series: Series, path: Path | str, *, overwrite: bool = False) -> list[Path]:
    """Write a series of cubes in a format that other software reads.

    Parameters
    ----------
    series : Series
        The series, from `open_series`.
    path : Path or str
        The output. ``.nc``, ``.h5`` or ``.hdf5`` gives one file with the dimensions (time,
        wavelength, y, x). Any other suffix of `export_cube` gives a folder with one export for each
        cube. For example, ``lab.hdr`` gives the folder ``lab``, which `open_series` can read.
    overwrite : bool, default False
        Whether to replace the file, or the folder's earlier export in the same format.

    Returns
    -------
    list of Path
        The files that were written.

    Raises
    ------
    OdisError
        If the suffix is unknown, an output exists and `overwrite` is false, an output is one of the
        series' own files, or a file cannot be written.

    Notes
    -----
    With `overwrite`, the exported cubes that are no longer in the series are deleted. A hidden file
    in the folder lists what the earlier export wrote, and no other cube is deleted. The export is
    refused if a cube to be deleted has changed since it was exported. It is also refused if the
    list is missing and the folder holds further cubes of that format.
    """
    check_kind("series", series, Series)
    path = Path(path)
    if path.suffix.lower() in HDF5_SUFFIXES:
        spare_sources(path, series.files)
        cubes = (cube.read() for cube in series)
        write_hdf5_series(cubes, series.coordinates, series.labels, path, overwrite=overwrite)
        return [path]
    if path.suffix.lower() not in (*_WRITERS, ".png", ".hdr", *_BANDS_SUFFIXES):
        raise _unknown_format(path)
    names = [TIFF_SUFFIX.sub("", Path(member.name).name) for member in series.members]
    stems = [file_stem(Path(name).stem) for name in names]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{number:05d}_{stem}" for number, stem in enumerate(stems, start=1)]
    suffix = "" if path.suffix.lower() in _BANDS_SUFFIXES else path.suffix
    folder = path.parent / (path.stem if suffix else TIFF_SUFFIX.sub("", path.name))
    targets, inputs = [folder / f"{stem}{suffix}" for stem in stems], series.files
    for target in filter(os.path.lexists, targets):
        spare_sources(target, inputs)
    discard_removed_cubes(targets, inputs, overwrite)
    make_folder(folder)
    written = (export_cube(*job, overwrite=overwrite) for job in zip(series, targets, strict=True))
    files = [file for files in written for file in files]
    write_export_list(targets, files)
    return files


def save_spectra(
    spectra: Spectra | SeriesSpectra,
    path: Path | str,
    *,
    overwrite: bool = False,
    **style: "Unpack[Style]",
) -> None:
    """Write spectra as a table or as a figure.

    Parameters
    ----------
    spectra : Spectra or SeriesSpectra
        The result of `measure_spectra` or `measure_series`.
    path : Path or str
        The output: ``.csv`` for a table, or ``.png``, ``.pdf`` or ``.svg`` for a figure.
    overwrite : bool, default False
        Whether to replace an existing file.
    **style
        The options ``width_mm``, ``panels`` and ``track`` of `plot_spectra`. In the table of a
        series, ``track`` adds columns for that quantity and its error.

    Raises
    ------
    OdisError
        If the suffix is unknown, the file exists and `overwrite` is false, the file cannot be
        written, or `plot_spectra` refuses an option.

    Notes
    -----
    The table of one cube has one row for each band. If the spectra have quantities, it has one row
    for each area and quantity instead. The table of a series has one row for each cube, area and
    band. A missing value is an empty cell.

    A PNG has 400 dpi if it is at most 215 mm wide, and 200 dpi otherwise.

    Examples
    --------
    >>> area = odis.Rectangle(88, 86, 6, 6, label="sample")
    >>> odis.save_spectra(odis.measure_spectra(cube, [area]), "spectra.csv")
    """
    path = Path(path)
    check_outputs([path], SPECTRA_SUFFIXES, overwrite=overwrite)
    if path.suffix.lower() != ".csv":
        from odis_rig.analysis.drawing.layout import plot_spectra
        from odis_rig.analysis.drawing.style import write_figure  # slow to import

        write_figure(plot_spectra(spectra, **style), path, overwrite=overwrite)
    elif isinstance(spectra, Spectra):
        table = quantities_csv if spectra.areas[0].quantities else spectra_csv
        # Excel reads UTF-8 only after a byte order mark.
        write_text("\ufeff" + table(spectra), path, overwrite=overwrite)
    else:
        track = track_series(spectra, style["track"]) if style.get("track") else None
        with atomic_output(path, overwrite=overwrite) as stream:
            csv.writer(codecs.getwriter("utf-8-sig")(stream)).writerows(tidy_rows(spectra, track))


def to_xarray(result: Cube | LabelledCube | Series | Spectra | SeriesSpectra) -> "xarray.DataArray":
    """Convert a cube, a series or spectra to a labelled xarray array.

    Parameters
    ----------
    result : Cube, LabelledCube, Series, Spectra or SeriesSpectra
        What to convert.

    Returns
    -------
    xarray.DataArray
        A cube has the dimensions (wavelength, y, x), and spectra have (area, wavelength). A series,
        or its spectra, has the dimension time before these. The wavelengths are the effective band
        centres in nm. The errors, and what was measured, are further coordinates.

    Raises
    ------
    OdisError
        If xarray is not installed, or if `result` is of another type.

    Notes
    -----
    A cube's values are not copied, and a series is read only where it is indexed. The error draws
    and the abundances are left out.

    Examples
    --------
    >>> odis.to_xarray(cube).dims
    ('wavelength', 'y', 'x')
    """
    if not find_spec("xarray"):
        raise OdisError("xarray is not installed. Run `pip install xarray`.")
    from odis_rig.analysis import data_arrays

    if isinstance(result, Series):
        return data_arrays.series_array(result)
    if isinstance(result, Spectra):
        return data_arrays.spectra_array(result)
    if isinstance(result, SeriesSpectra):
        return data_arrays.series_spectra_array(result)
    return data_arrays.cube_array(labelled(result))


def check_outputs(
    paths: Sequence[Path], suffixes: Sequence[str], *, overwrite: bool, inputs: Sequence[Path] = ()
) -> None:
    """Check the output paths before the work starts, so that writing will not refuse them."""
    for path in paths:
        spare_sources(path, inputs)
        if path.suffix.lower() not in suffixes:
            raise OutputError(f"Cannot write {path}. End the name in one of {', '.join(suffixes)}.")
        refuse_existing(path, overwrite)


def _unknown_format(path: Path) -> OutputError:
    return OutputError(
        f"Cannot export as {path.suffix}. End the name in .hdr (ENVI), .mat, .npz, .h5, .nc or "
        ".png, or in .tif for a folder with a TIFF for each band."
    )
