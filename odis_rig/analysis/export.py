"""Cubes and spectra, passed on to other software."""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from odis_rig.analysis.pictures import colour_picture
from odis_rig.analysis.spectra import Spectra
from odis_rig.analysis.tables import spectra_csv
from odis_rig.core.cube import Cube
from odis_rig.core.errors import OdisError, OutputError
from odis_rig.files.atomic import (
    delete_folder,
    make_folder,
    refuse_existing,
    replace,
    spare_sources,
    write_text,
)
from odis_rig.files.cubes import LabelledCube, export_labels, labelled
from odis_rig.files.cubes.arrays import write_matlab, write_numpy
from odis_rig.files.cubes.band_folders import (
    band_files,
    map_files,
    old_band_files,
    write_band_folder,
)
from odis_rig.files.cubes.envi import envi_files, old_envi_files, write_envi
from odis_rig.files.cubes.hdf5 import write_hdf5
from odis_rig.files.names import TIFF_SUFFIX
from odis_rig.files.picture import write_picture

if TYPE_CHECKING:
    import xarray

HDF5_SUFFIXES = (".h5", ".hdf5", ".nc")
FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
SPECTRA_SUFFIXES = (".csv", *FIGURE_SUFFIXES)


def export_cube(
    cube: Cube | LabelledCube, path: Path | str, *, overwrite: bool = False
) -> list[Path]:
    """Write the format that the suffix names, and return the files.

    `bands.tif` or `bands` is the folder `bands`, with a TIFF for each band.
    """
    cube, path = labelled(cube), Path(path)
    suffix = path.suffix.lower()
    writers = {".mat": write_matlab, ".npz": write_numpy, ".png": _write_png}
    if suffix in (writers := writers | dict.fromkeys(HDF5_SUFFIXES, write_hdf5)):
        spare_sources(path, cube.read_from)
        writers[suffix](cube, path, overwrite=overwrite)
        return [path]
    if suffix == ".hdr":
        spare_sources(path, cube.read_from)
        files, old = envi_files(path, with_maps=cube.measured is not None), old_envi_files(path)
    elif suffix in ("", ".tif", ".tiff") or path.is_dir():
        path = path if path.is_dir() else path.parent / TIFF_SUFFIX.sub("", path.name)
        spare_sources(path, cube.read_from)
        make_folder(path)
        files, old = band_files(cube, path) + map_files(cube, path), old_band_files(path)
    else:
        raise OutputError(
            f"Cannot export as {suffix}. End the name in .hdr (ENVI), .mat, .npz, .h5, .nc or "
            ".png, or in .tif for a folder with a TIFF for each band."
        )
    for one in (*files, *old):
        if one == files[0] or os.path.lexists(one):
            refuse_existing(one, overwrite, inputs=cube.read_from)
    with _replacing(files, old) as staging:
        if suffix == ".hdr":
            write_envi(cube, staging / path.name)
        else:
            write_band_folder(cube, staging)
    return files


def save_spectra(spectra: Spectra, path: Path | str, *, overwrite: bool = False) -> None:
    """Write a table (.csv) or a plot (.png, .pdf or .svg)."""
    path = Path(path)
    check_outputs([path], SPECTRA_SUFFIXES, overwrite=overwrite)
    if path.suffix.lower() == ".csv":
        # Excel reads UTF-8 only after a byte order mark.
        write_text("\ufeff" + spectra_csv(spectra), path, overwrite=overwrite)
        return
    from odis_rig.analysis.figures import plot_spectra, write_figure  # slow to import

    write_figure(plot_spectra(spectra), path, overwrite=overwrite)


def to_xarray(cube: Cube | LabelledCube) -> "xarray.DataArray":
    """The same values, with no copy, along `wavelength` (effective centres in nm), `y` and `x`."""
    try:
        import xarray
    except ImportError:
        raise OdisError("xarray is not installed. Run `pip install xarray`.") from None
    cube = labelled(cube)
    _, rows, columns = cube.bands.shape
    return xarray.DataArray(
        cube.bands,
        dims=("wavelength", "y", "x"),
        coords={
            "wavelength": ("wavelength", cube.wavelengths_nm, {"units": "nm"}),
            "fwhm": ("wavelength", cube.widths_nm, {"units": "nm"}),
            **({"bad": ("wavelength", cube.bad)} if cube.bad.any() else {}),
            "y": range(rows),
            "x": range(columns),
            **{name: (("y", "x"), plane) for name, plane in cube.maps.items()},
        },
        name=cube.unit,
        attrs=dict(cube.labels),
    )


def check_outputs(
    paths: Sequence[Path], suffixes: Sequence[str], *, overwrite: bool, inputs: Sequence[Path] = ()
) -> None:
    """Raise before the work what writing would raise after it."""
    for path in paths:
        spare_sources(path, inputs)
        if path.suffix.lower() not in suffixes:
            raise OutputError(f"Cannot write {path}. End the name in one of {', '.join(suffixes)}.")
        refuse_existing(path, overwrite)


@contextmanager
def _replacing(files: list[Path], old: list[Path]) -> Iterator[Path]:
    """Give a folder to write `files` in. They replace `old` together, or nothing changes."""
    folder = files[0].parent
    hidden = folder / f".odis-{secrets.token_hex(8)}.partial"
    staging, aside = hidden / "new" / folder.resolve().name, hidden / "old"
    # A header leaves first and arrives last, so that it never describes other data.
    moves = [(one, aside / one.name) for one in dict.fromkeys([*files, *old]) if one.exists()]
    moves += [(staging / one.relative_to(folder), one) for one in reversed(files)]
    begun = []
    try:
        make_folder(staging)
        make_folder(aside)
        yield staging
        for source, target in moves:
            make_folder(target.parent)
            begun.append((source, target))
            replace(source, target)
    except BaseException as error:
        for source, target in reversed(begun):
            if not source.exists():
                replace(target, source)
        delete_folder(hidden)
        if isinstance(error, OutputError):
            raise OutputError(str(error).replace(str(staging), str(folder))) from error
        raise
    with suppress(OSError):
        delete_folder(hidden)


def _write_png(cube: LabelledCube, path: Path, *, overwrite: bool) -> None:
    centres = ", ".join(f"{wavelength_nm:g}" for wavelength_nm in cube.wavelengths_nm)
    text = {"wavelengths_nm": centres, **export_labels(cube)}
    text |= {} if cube.measured is None else {"Comment": "Hatched areas were not measured."}
    write_picture(colour_picture(cube), path, overwrite=overwrite, text=text)
