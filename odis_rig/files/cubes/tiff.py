"""Cubes in one TIFF: an ODIS cube, or any file with a page or a sample for each band."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile

from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats, Pixels
from odis_rig.files.cube_file import CUBE_FORMAT, stored_draws
from odis_rig.files.cubes import LABELS, StoredCube, band_labels, share_label
from odis_rig.files.inputs import check_cube_size, damaged, decoding
from odis_rig.files.ome import NAMESPACE, SOFTWARE, stored_ome
from odis_rig.files.stored_array import StoredArray, Window
from odis_rig.files.tables.columns import nm_per_unit
from odis_rig.files.tiff_pages import (
    gdal_items,
    image_pages,
    plane_shape,
    refuse_look_up_table,
    stated_scale,
    stored_planes,
    tiff_pages,
)

_STACK_AXES = {
    "time points": ("frames", "T"),
    "slices": ("slices", "Z"),
    "channels": ("channels", "C"),
}
"""Each axis of a hyperstack has one name in ImageJ and one in OME."""


def open_tiff_cube(path: Path) -> StoredCube:
    with decoding(path) as stream, tifffile.TiffFile(stream) as tiff:  # by one page, for speed
        is_ours = tiff.pages.first.software == SOFTWARE or NAMESPACE in tiff.pages.first.description
    if is_ours:
        return _open_own(path)
    with tiff_pages(path) as all_pages:
        pages, described = image_pages(all_pages, path), all_pages[0]
        first = pages[0]
        if first.photometric == tifffile.PHOTOMETRIC.RGB and first.samplesperpixel <= 4:
            raise InputError(f"{path} is a colour picture, not a cube. Give the cube's own file.")
        if len({(plane_shape(page), page.dtype) for page in pages}) > 1:
            raise InputError(f"{path} is not one cube: its pages differ in size or type.")
        ome = ElementTree.fromstring(described.description) if described.is_ome else None
        _refuse_hyperstack(path, first, ome, len(pages))
        if first.dtype is None or first.dtype.kind not in "uif":
            raise InputError(f"{path} holds no real numbers: its type is {first.dtype}.")
        for page in pages:
            refuse_look_up_table(page, path)
        bands = stored_planes(pages, path)
        check_cube_size(path, bands.shape, bands.dtype.itemsize)
        items, planes = gdal_items(first), range(len(bands))
        bands = bands.scaled(*stated_scale(pages))
        masks = [page for page in all_pages if page.is_mask and not page.is_reduced]
        return StoredCube(
            _masked(bands, stored_planes(masks[:1], path)) if masks else bands,
            "TIFF" if ome is None else "OME-TIFF",
            _wavelengths_nm(ome, items, planes),
            labels={name: items[key] for name in LABELS if (key := (name, 0)) in items},
            bad_bands=tuple(at for at in planes if not float(items.get(("bbl", at), 1))),
        )


def _masked(bands: StoredArray, mask: StoredArray) -> StoredArray:
    if mask.shape[1:] != bands.shape[1:]:
        raise damaged(bands.path, "its mask is not of its bands' size")

    def read(window: Window) -> Pixels:
        values = bands[window].astype(np.float32)
        values[:, mask[(slice(None), *window[1:])][0] == 0] = np.nan
        return values

    return replace(bands, dtype=np.dtype(np.float32), read_window=read)


def _open_own(path: Path) -> StoredCube:
    record, series = stored_ome(CUBE_FORMAT, path)
    metadata = record.metadata
    bands = series.get("bands")
    if bands is None:
        raise damaged(path, "its bands are missing")

    def read(window: Window) -> Pixels:
        values = bands[window]
        if not 0 <= values.min() <= values.max() < np.inf:
            raise damaged(path, "it holds values that are negative or not finite")
        return values

    checked = replace(bands, read_window=read)
    centres_nm, widths_nm, labels = band_labels(metadata)
    labels |= share_label(record.measured_share)
    cube = StoredCube(checked, "ODIS cube", centres_nm, widths_nm, labels, metadata=metadata)
    return replace(cube.with_maps(series), draws=stored_draws(record, series, path))


def _refuse_hyperstack(
    path: Path, first: tifffile.TiffPage, ome: ElementTree.Element | None, page_count: int
) -> None:
    imagej = first.parent.imagej_metadata or {}
    pixels = None if ome is None else ome.find("{*}Image/{*}Pixels")
    sizes = {
        name: int(imagej.get(key, 1) if pixels is None else pixels.get(f"Size{axis}", 1))
        for name, (key, axis) in _STACK_AXES.items()
    }
    sizes["images"] = 1 if ome is None else len(ome.findall("{*}Image"))
    if (listed := int(np.prod([*sizes.values()]))) > page_count * plane_shape(first)[0]:
        raise InputError(
            f"{path} holds {page_count} of the {listed} planes that its metadata lists. "
            "Save all the bands in one file."
        )
    sizes["pages"] = page_count if first.samplesperpixel > 1 else 1
    sizes["samples"] = first.samplesperpixel if page_count > 1 else 1
    if len(axes := [f"{size} {name}" for name, size in sizes.items() if size > 1]) > 1:
        raise InputError(
            f"{path} is not one cube: it holds {' × '.join(axes)}. Save one stack of bands."
        )


def _wavelengths_nm(
    ome: ElementTree.Element | None, gdal: dict[tuple[str, int], str], planes: range
) -> Floats:
    channels = [] if ome is None else ome.findall("{*}Image/{*}Pixels/{*}Channel")
    unit = gdal.get(("wavelength_units", -1), "")
    stated = [
        (channel.get("EmissionWavelength", "nan"), channel.get("EmissionWavelengthUnit", "nm"))
        for channel in channels
    ] or [
        (gdal.get(("wavelength", at), "nan"), gdal.get(("wavelength_units", at), unit))
        for at in planes
    ]
    wavelengths_nm = np.array(
        [float(text) * (nm_per_unit(unit) or np.nan) for text, unit in stated]
    )
    return wavelengths_nm if np.isfinite(wavelengths_nm).all() else np.empty(0)
