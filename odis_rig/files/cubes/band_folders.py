"""A cube as a folder with one picture for each band, as in the CAVE database."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile

from odis_rig.core.errors import InputError, OutputError
from odis_rig.core.values import Pixels
from odis_rig.files.atomic import atomic_output, file_stem, make_folder
from odis_rig.files.cubes import LABELS, MAPS, LabelledCube, StoredCube, export_labels
from odis_rig.files.cubes.tiff import open_tiff_cube
from odis_rig.files.frames import read_frame
from odis_rig.files.inputs import check_cube_size
from odis_rig.files.ome import stored_kind
from odis_rig.files.stored_array import StoredArray, Window
from odis_rig.files.tiff_pages import is_tiff, tiff_pages

_BAND_NAME = re.compile(
    r"(?P<stem>[^.].*?)??(?P<number>[0-9]+(\.[0-9]+)?)(?P<nm> ?nm)?\.(png|tiff?)", re.IGNORECASE
)
_CAVE_NM = np.arange(400.0, 701, 10)
_SOFTWARE = "odis band"
_MAPS_FOLDER = "odis_maps"
"""Maps go in a subfolder, so a program that reads every TIFF of the folder gets only bands."""


class _OwnBand(NamedTuple):
    wavelength_nm: float
    fwhm_nm: float
    is_bad: bool
    band_count: int
    labels: dict[str, str]


def band_files(cube: LabelledCube, folder: Path) -> list[Path]:
    """List the files of `write_band_folder`. They sort correctly as text and as numbers."""
    stem, digits = file_stem(folder.resolve().name), len(str(len(cube.bands)))
    return [
        folder / f"{stem}_{number:0{digits}}_{wavelength_nm:.1f}nm.tif"
        for number, wavelength_nm in enumerate(cube.wavelengths_nm, start=1)
    ]


def map_files(cube: LabelledCube, folder: Path) -> list[Path]:
    return [] if cube.measured is None else [_map_path(folder, name) for name in cube.maps]


def old_band_files(folder: Path) -> list[Path]:
    """List the files of an earlier export, which would be read together with the new ones."""
    matches = (_BAND_NAME.fullmatch(path.name) for path in folder.glob("*"))
    old = [folder / match.string for match in matches if match and match["nm"]]
    for path in old:
        if not _own_band(path):
            raise OutputError(
                f"{folder} holds other bands, such as {path.name}. Choose another folder."
            )
    return old + [path for name in MAPS if (path := _map_path(folder, name)).is_file()]


def write_band_folder(cube: LabelledCube, folder: Path) -> None:
    labels = export_labels(cube)
    for index, path in enumerate(band_files(cube, folder)):
        about = {
            "wavelength_nm": cube.wavelengths_nm[index],
            "fwhm_nm": cube.widths_nm[index],
            **({"bad": True} if index in cube.bad_bands else {}),
            "band_count": len(cube.bands),
            **labels,
        }
        _write_plane(cube.bands[index], about, path)
    for path in map_files(cube, folder):
        make_folder(path.parent)
        _write_plane(cube.maps[path.stem], {"map": path.stem}, path)


def holds_bands(folder: Path) -> bool:
    """Whether the folder's files are named like bands, and the first is one grey picture."""
    try:
        first = _listing(folder)[1][0]
        return not stored_kind(first) and len(_open_band(first)) == 1
    except InputError:
        return False


def open_band_folder(folder: Path) -> StoredCube:
    """Open a folder whose files are named `..._550nm.tif`, or are numbered without a gap."""
    matches, paths = _listing(folder)
    if kind := stored_kind(paths[0]):
        raise InputError(f"{folder} is a folder of {kind}s. Name one file in it.")
    numbers = np.array([float(match["number"]) for match in matches])
    named_nm = bool(matches[0]["nm"])
    steps = np.diff(numbers)
    if (odd := np.flatnonzero((steps == 0) if named_nm else steps != (steps.min() or 1))).size:
        raise InputError(
            f"{folder} is not one cube: a band is missing or repeated after "
            f"{paths[odd[0]].name}. Keep one file for each band in it."
        )
    bands = _stacked(folder, paths)
    is_cave = len(paths) == len(_CAVE_NM) and (matches[0]["stem"] or "").endswith("_ms_")
    if is_cave and not named_nm:
        return StoredCube(bands, "CAVE folder", _CAVE_NM, labels={"unit": "reflectance"})
    own = [band for path in paths if (band := _own_band(path))]
    if not own:
        return StoredCube(bands, "folder of bands", numbers if named_nm else np.empty(0))
    if len(own) < len(paths) or any(
        (one.band_count, one.labels) != (len(own), own[0].labels) for one in own
    ):
        raise InputError(
            f"{folder} lacks some bands of the cube, or mixes several cubes. Export the cube "
            "again, into a new folder."
        )
    wavelengths_nm, widths_nm = np.transpose([(one.wavelength_nm, one.fwhm_nm) for one in own])
    bad = tuple(index for index, one in enumerate(own) if one.is_bad)
    cube = StoredCube(
        bands, "folder of bands", wavelengths_nm, widths_nm, own[0].labels, bad_bands=bad
    )
    if "measured_share" not in cube.labels:
        return cube
    maps = {name: path for name in MAPS if (path := _map_path(paths[0].parent, name)).is_file()}
    if "measured" not in maps:
        raise InputError(
            f"{folder} lacks {_MAPS_FOLDER}/measured.tif, which says what was measured. Copy the "
            "whole folder."
        )
    return cube.with_maps({name: _open_band(path) for name, path in maps.items()})


def _map_path(folder: Path, name: str) -> Path:
    return folder / _MAPS_FOLDER / f"{name}.tif"


def _write_plane(plane: Pixels, about: Mapping[str, object], path: Path) -> None:
    with atomic_output(path, overwrite=False) as stream:
        tifffile.imwrite(
            stream,
            iter([plane.astype(np.float32).tobytes()]),
            shape=plane.shape,
            dtype=np.float32,
            photometric="minisblack",
            description=json.dumps(about),
            software=_SOFTWARE,
            metadata=None,
        )


def _stacked(folder: Path, paths: list[Path]) -> StoredArray:
    first = _open_band(paths[0])
    shape = (len(paths), *first.shape[1:])
    check_cube_size(folder, shape, first.dtype.itemsize)

    def read(window: Window) -> Pixels:
        bands = np.empty([one.stop - one.start for one in window], first.dtype)
        for band, path in zip(bands, paths[window[0]], strict=True):
            stored = _open_band(path)
            if (stored.shape, stored.dtype) != (first.shape, first.dtype):
                raise InputError(
                    f"{path} differs from {paths[0].name} in size or type. Save all bands "
                    "in the same way."
                )
            band[:] = stored[(slice(None), *window[1:])][0]
        return bands

    return StoredArray(folder, shape, first.dtype, read)


def _open_band(path: Path) -> StoredArray:
    """Open one band. A single-plane TIFF may have a scale and no-data pixels."""
    if is_tiff(path):
        with tiff_pages(path) as pages:
            is_plain = len(pages) == pages[0].samplesperpixel == 1
        if is_plain:
            return open_tiff_cube(path).bands
    planes = read_frame(path)[None]
    return StoredArray(path, planes.shape, planes.dtype, planes.__getitem__)


def _listing(folder: Path) -> tuple[list[re.Match[str]], list[Path]]:
    if (folder / folder.name).is_dir():  # CAVE's archives unpack into two folders of one name
        folder /= folder.name
    matches = [match for path in folder.glob("*") if (match := _BAND_NAME.fullmatch(path.name))]
    matches = [match for match in matches if match["nm"]] or matches
    if len(matches) < 2 or (not matches[0]["nm"] and len({one["stem"] for one in matches}) > 1):
        raise InputError(
            f"{folder} is not a folder of bands, with names like scene_450nm.tif or scene_01.png. "
            "Name one file in it."
        )
    matches.sort(key=lambda match: float(match["number"]))
    return matches, [folder / match.string for match in matches]


def _own_band(path: Path) -> _OwnBand | None:
    if path.suffix != ".tif" or not is_tiff(path):
        return None
    with tiff_pages(path) as pages:
        if pages[0].software != _SOFTWARE:
            return None
        about = json.loads(pages[0].description)
        labels = {name: str(about[name]) for name in LABELS if name in about}
        return _OwnBand(
            float(about["wavelength_nm"]),
            float(about["fwhm_nm"]),
            "bad" in about,
            about["band_count"],
            labels,
        )
