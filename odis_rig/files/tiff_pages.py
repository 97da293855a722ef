"""The pages that a TIFF really holds, and the values that they stand for.

tifffile's series follow what the metadata claims, and fill missing planes with zeros. So pages
are read one by one here, each checked against the file's length.
"""

import logging
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, TiffPage

from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats, Pixels
from odis_rig.files.inputs import check_size, damaged, decoding, format_of
from odis_rig.files.stored_array import StoredArray, Window, read_raw

MAX_PAGES = 4096
_CURVE_TAGS = ("GrayResponseCurve", "TransferFunction", "LinearizationTable")
_IMAGEJ_LINE, _IMAGEJ_NONE = 0, 20
"""These are ImageJ's codes for a linear calibration and for no calibration."""

# tifffile logs the damage that we raise, and the user should get one message.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Scale(NamedTuple):
    """The gain and offset of each plane, and the no-data values, from a TIFF's metadata."""

    gains: Floats
    offsets: Floats
    no_data: list[float]


def is_tiff(path: Path) -> bool:
    return format_of(path) == "TIFF"


@contextmanager
def tiff_pages(path: Path) -> Iterator[list[TiffPage]]:
    """Yield the undecoded pages. A decoding failure inside the block becomes an InputError."""
    with decoding(path) as stream, tifffile.TiffFile(stream) as tiff:
        yield _checked_pages(tiff, path)


def image_pages(pages: list[TiffPage], path: Path) -> list[TiffPage]:
    """Drop thumbnails and masks, and sort the other pages as OME's metadata says."""
    images = [page for page in pages if not (page.is_reduced or page.is_mask)]
    if not images:
        raise InputError(f"{path} holds only a thumbnail. Give the full image's file.")
    if pages[0].is_ome:
        listed = ElementTree.fromstring(pages[0].description).findall("{*}Image/*/{*}TiffData")
        places = {
            int(one.get("IFD", 0)): [int(one.get(f"First{axis}", 0)) for axis in "TZC"]
            for one in listed
        }
        if len(listed) == len(images) and sorted(places) == list(range(len(images))):
            return [images[index] for index in sorted(places, key=places.__getitem__)]
    return images


def plane_shape(page: TiffPage) -> tuple[int, int, int]:
    """Return the shape as (plane, row, column). Each sample of a pixel counts as a plane."""
    planar, depth, rows, columns, interleaved = page.shaped
    count = planar * depth * interleaved
    return (count, columns, rows) if _orientation(page) > 4 else (count, rows, columns)


def stored_planes(pages: list[TiffPage], path: Path) -> StoredArray:
    """Wrap equal pages as a (plane, row, column) array that can be read after the file closes."""
    count, rows, columns = plane_shape(pages[0])
    dtype = np.dtype(pages[0].dtype).newbyteorder("=")
    indices = [page.treeindex[0] for page in pages]
    # Parsing the pages again takes far longer than reading a small area of them.
    starts, version = [page.dataoffsets[0] for page in pages if _is_plain(page)], _version(path)
    stored_dtype = dtype.newbyteorder(pages[0].parent.byteorder)

    def read(window: Window) -> Pixels:
        with decoding(path) as stream:
            if len(starts) == len(indices) and _version(path) == version:
                values = np.empty([one.stop - one.start for one in window], dtype)
                for start, own in zip(starts[window[0]], values, strict=True):
                    own[:] = read_raw(stream, start, (rows, columns), stored_dtype, window[1:])
                return values
        planes = np.empty(
            (len(indices), count, *(one.stop - one.start for one in window[1:])), dtype
        )
        with tiff_pages(path) as again:
            for index, own in zip(indices, planes, strict=True):
                own[:] = read_planes(again[index], window[1:])
        return planes.reshape(-1, *planes.shape[2:])[window[0]]

    return StoredArray(path, (len(pages) * count, rows, columns), dtype, read)


def read_planes(page: TiffPage, window: Window | None = None) -> Pixels:
    """Read a (rows, columns) window of a page, upright and with higher values for more light."""
    orientation = _orientation(page)
    is_whole = window in (None, (slice(0, page.imagelength), slice(0, page.imagewidth)))
    in_part = window if orientation == 1 and not is_whole else None
    samples = _read_part(page, in_part) if in_part else page.asarray().reshape(page.shaped)
    planes = np.moveaxis(samples, -1, 0).reshape(-1, *samples.shape[2:4])
    if orientation != 1:
        down, across = {2: (1, -1), 3: (-1, -1), 4: (-1, 1)}.get((orientation - 1) % 4 + 1, (1, 1))
        planes = (planes.swapaxes(1, 2) if orientation > 4 else planes)[:, ::down, ::across]
        planes = planes[(slice(None), *(window or ()))]
    # ImageJ keeps the measured values, and stores only how it shows them.
    if page.photometric == PHOTOMETRIC.MINISWHITE and not page.parent.is_imagej:
        return np.asarray(planes ^ np.array(2**page.bitspersample - 1).astype(planes.dtype))
    return planes


def refuse_look_up_table(page: TiffPage, path: Path) -> None:
    """Refuse a non-linear or colour table, as it is unknown which values are linear in light."""
    tables = [page.tags.valueof(name) for name in _CURVE_TAGS if name in page.tags]
    if page.photometric == PHOTOMETRIC.PALETTE and not page.parent.is_imagej:
        if np.ptp(np.asarray(page.colormap), axis=0).any():
            raise InputError(
                f"{path} is a colour picture: it has a look-up table of display colours. "
                "Save the measured values, in grey."
            )
        tables.append(page.colormap)
    curves = (np.atleast_2d(table)[0].astype(float) for table in tables)
    is_curved = any(
        abs(curve - np.linspace(0, curve[-1], len(curve))).max() > 0.01 * curve[-1]
        for curve in curves
    )
    is_grey = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)
    is_inverted = page.photometric == PHOTOMETRIC.MINISWHITE and page.sampleformat == 1
    function = (page.parent.imagej_metadata or {}).get("cf", _IMAGEJ_NONE)
    if is_curved or function not in (_IMAGEJ_LINE, _IMAGEJ_NONE):
        raise InputError(
            f"{path} has a look-up table or a calibration curve that changes its values. "
            "Save linear values, with none."
        )
    if not (is_grey or is_inverted or page.parent.is_imagej):
        raise InputError(f"{path} stores display colours. Save the measured values, in grey.")


def stated_scale(pages: list[TiffPage]) -> Scale:
    """Read the scale from GDAL's tags or ImageJ's calibration, which also encodes signed values."""
    count, imagej = plane_shape(pages[0])[0], pages[0].parent.imagej_metadata or {}
    gain, offset = (imagej["c1"], imagej["c0"]) if imagej.get("cf") == _IMAGEJ_LINE else (1, 0)
    items = [gdal_items(page) for page in pages]
    gains, offsets = (
        np.array([own.get((name, at), usual) for own in items for at in range(count)], float)
        for name, usual in (("scale", gain), ("offset", offset))
    )
    blanks = {float(page.tags.valueof("GDAL_NODATA", "nan").replace(",", ".")) for page in pages}
    return Scale(gains, offsets, [blank for blank in blanks if not np.isnan(blank)])


def gdal_items(page: TiffPage) -> dict[tuple[str, int], str]:
    """Return GDAL's metadata items, by name and plane."""
    items = ElementTree.fromstring(page.tags.valueof("GDAL_METADATA", "<none/>"))
    return {
        (item.get("name", "").lower(), int(item.get("sample", -1))): item.text or ""
        for item in items
    }


def _is_plain(page: TiffPage) -> bool:
    """Whether the page is one upright, uncompressed grey plane that can be read directly."""
    is_upright = _orientation(page) == 1 and page.photometric == PHOTOMETRIC.MINISBLACK
    return is_upright and page.is_final and plane_shape(page)[0] == 1


def _version(path: Path) -> tuple[int, int]:
    about = path.stat()
    return about.st_size, about.st_mtime_ns


def _orientation(page: TiffPage) -> int:
    return int(page.tags.valueof("Orientation", 1)) or 1


def _read_part(page: TiffPage, window: Window) -> Pixels:
    """Read a window, and decode only the strips or tiles that it touches."""
    file, (rows, columns) = page.parent.filehandle, window
    planar, depth, _, _, interleaved = page.shaped
    if page.is_final:
        dtype = np.dtype(page.dtype).newbyteorder(page.parent.byteorder)
        whole = (slice(0, planar), slice(0, depth), rows, columns, slice(0, interleaved))
        return read_raw(file, page.dataoffsets[0], page.shaped, dtype, whole)  # type: ignore[arg-type]
    shape = (planar, depth, rows.stop - rows.start, columns.stop - columns.start, interleaved)
    samples = np.empty(shape, page.dtype)
    for index, (start, length) in enumerate(
        zip(page.dataoffsets, page.databytecounts, strict=True)
    ):
        _, (plane, front, top, left, _), (_, height, width, _) = page.decode(None, index)
        down, across = rows.start - top, columns.start - left
        if down < height and across < width and top < rows.stop and left < columns.stop:
            file.seek(start)
            piece = np.asarray(page.decode(file.read(length), index, jpegtables=page.jpegtables)[0])
            piece = piece[: depth - front, : rows.stop - top, : columns.stop - left]
            piece = piece[:, max(down, 0) :, max(across, 0) :]
            target = samples[plane, front:, max(-down, 0) :, max(-across, 0) :]
            target[tuple(map(slice, piece.shape))] = piece
    return samples


def _checked_pages(tiff: tifffile.TiffFile, path: Path) -> list[TiffPage]:
    pages: list[TiffPage] = []
    for page in _all_pages(tiff):
        if len(pages) == MAX_PAGES:
            raise InputError(f"{path} has over {MAX_PAGES} pages, the limit. Split it.")
        value_bytes = -(-page.bitspersample // 8) * page.samplesperpixel
        check_size(path, (page.imagedepth, page.imagelength, page.imagewidth), value_bytes)
        check_size(path, (page.tiledepth, page.tilelength, page.tilewidth), value_bytes)
        pieces = list(zip(page.dataoffsets, page.databytecounts, strict=True))
        if not pieces or not all(
            0 < start < start + length <= tiff.filehandle.size for start, length in pieces
        ):
            raise damaged(path, f"pixels of page {len(pages) + 1} are missing")
        pages.append(page)
    if not pages or _points_to_another_page(tiff):
        raise damaged(path, f"page {len(pages) + 1} is missing")
    return pages


def _all_pages(tiff: tifffile.TiffFile) -> Iterator[TiffPage]:
    """Yield every page. ImageJ and others may list only the first, and store the rest after it."""
    count = 0
    for entry in tiff.pages:
        count += 1
        yield (page := entry.aspage())
    if count == 1 and page.is_contiguous:
        if tiff.is_imagej:
            count = int((tiff.imagej_metadata or {}).get("images", 1))
        elif tiff.is_stk or (tiff.is_shaped and '"truncated": true' in page.description):
            count = tiff.series[0].size // page.size
        for index in range(1, count):
            tiff.filehandle.seek(page.offset)
            following = TiffPage(tiff, index)
            following.dataoffsets = tuple(at + index * page.nbytes for at in page.dataoffsets)
            yield following


def _points_to_another_page(tiff: tifffile.TiffFile) -> bool:
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    (offset,) = struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))
    return bool(offset)
