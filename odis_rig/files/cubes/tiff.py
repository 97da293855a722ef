"""Cubes that other software saved as one TIFF: a page, or a sample, for each band."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile

from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats
from odis_rig.files.cubes import LabelledCube
from odis_rig.files.inputs import check_cube_size, open_input
from odis_rig.files.tiff_pages import tiff_pages

_NM_PER_UNIT = {"nm": 1.0, "µm": 1e3, "Å": 0.1}
_STACK_AXES = {
    "time points": ("frames", "T"),
    "slices": ("slices", "Z"),
    "channels": ("channels", "C"),
}
"""Each with its name in ImageJ and in OME."""


def read_tiff_cube(path: Path) -> LabelledCube:
    with open_input(path) as stream, tiff_pages(stream, path) as all_pages:
        pages = [page for page in all_pages if not page.is_reduced]
        first = pages[0]
        if first.photometric == tifffile.PHOTOMETRIC.RGB and first.samplesperpixel <= 4:
            raise InputError(f"{path} is a colour picture, not a cube. Give the cube's own file.")
        if any((page.shaped, page.dtype) != (first.shaped, first.dtype) for page in pages):
            raise InputError(f"{path} is not one cube: its pages differ in size or type.")
        ome = ElementTree.fromstring(first.description) if first.is_ome else None
        _refuse_hyperstack(path, first, ome, len(pages))
        planar, depth, rows, columns, interleaved = first.shaped
        count = len(pages) * planar * depth * interleaved
        if first.dtype is None or first.dtype.kind not in "uif":
            raise InputError(f"{path} holds no real numbers: its type is {first.dtype}.")
        check_cube_size(path, (count, rows, columns), first.dtype.itemsize)
        stack = np.empty((len(pages), *first.shaped), first.dtype.newbyteorder("="))
        for page, plane in zip(pages, stack, strict=True):
            plane[:] = page.asarray().reshape(page.shaped)
        bands = np.moveaxis(stack, -1, 0).reshape(count, rows, columns)
        return LabelledCube(bands, "TIFF" if ome is None else "OME-TIFF", _wavelengths_nm(ome))


def _refuse_hyperstack(
    path: Path, first: tifffile.TiffPage, ome: ElementTree.Element | None, page_count: int
) -> None:
    imagej = first.parent.imagej_metadata or {}
    pixels = None if ome is None else ome.find("{*}Image/{*}Pixels")
    sizes = {
        name: int(imagej.get(key, 1) if pixels is None else pixels.get(f"Size{axis}", 1))
        for name, (key, axis) in _STACK_AXES.items()
    }
    sizes["pages"] = page_count if first.samplesperpixel > 1 else 1
    sizes["samples"] = first.samplesperpixel if page_count > 1 else 1
    if len(axes := [f"{size} {name}" for name, size in sizes.items() if size > 1]) > 1:
        raise InputError(
            f"{path} is not one cube: it holds {' × '.join(axes)}. Save one stack of bands."
        )


def _wavelengths_nm(ome: ElementTree.Element | None) -> Floats:
    channels = [] if ome is None else ome.findall("{*}Image/{*}Pixels/{*}Channel")
    wavelengths_nm = np.array(
        [
            float(channel.get("EmissionWavelength", "nan"))
            * _NM_PER_UNIT.get(channel.get("EmissionWavelengthUnit", "nm"), np.nan)
            for channel in channels
        ]
    )
    return wavelengths_nm if np.isfinite(wavelengths_nm).all() else np.empty(0)
