"""Mono frames that other software saved, as TIFF or PNG."""

import struct
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC

from odis_rig.core.errors import InputError
from odis_rig.core.values import Mask, Pixels
from odis_rig.files.frames.palettes import mask_levels
from odis_rig.files.inputs import (
    MAX_SOLVED_MEGAPIXELS,
    check_memory,
    check_size,
    damaged,
    decoding,
    format_of,
)
from odis_rig.files.tiff_pages import (
    image_pages,
    read_planes,
    refuse_look_up_table,
    stated_scale,
    tiff_pages,
)

_PNG_SAMPLES = {0: 1, 4: 2}
"""Samples per pixel for grey, without and with alpha. Other colour types have at most four."""
_PNG_PALETTE = 3
_IMAGEJ_SIGNED_OFFSET = -32768
_SOLVER_BYTES_PER_PIXEL, _PREVIEW_BYTES_PER_PIXEL = 250, 180
"""These are the lowest measured memory needs, not counting the program itself."""
_FURTHER_FRAME_BYTES_PER_PIXEL = 35
_JPEG_IN_TIFF = (COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.JPEG_LOSSY)
_REMEDY = "Save the mono camera's raw frames as 16-bit TIFF."


def read_frame(path: Path) -> Pixels:
    """Read one (row, column) frame, with the values and the type that the file holds."""
    frame: Pixels = read_frames(path, count=1)[0]
    return frame


def read_frames(path: Path, *, count: int | None = None) -> list[Pixels]:
    """Read every frame of a file. With `count`, any other number is refused before decoding."""
    frames = _decode(path, count)
    for frame in frames:
        _check_values(frame, path)
    return frames


def read_mask(path: Path) -> Mask:
    """Read a picture with two values. The higher one is True, unless transparent or no-data."""
    (frame,) = _decode(path, count=1, is_mask=True)
    inside: Mask = frame == frame.max()
    if not (inside | (frame == frame.min())).all():
        raise InputError(
            f"{path} is not a mask: it has more than two values. Make it white where the sample "
            "is and black elsewhere, with no soft edge."
        )
    return np.asarray(inside & (frame != 0))


def check_solvable(path: Path, *, preview: bool, dispersed_frames: int = 1) -> None:
    """Refuse, from the header, a frame too large for the solvers or for the free memory."""
    if (found := format_of(path)) == "TIFF":
        with tiff_pages(path) as pages:
            rows, columns = pages[0].imagelength, pages[0].imagewidth
    elif found == "PNG":
        with decoding(path) as stream:
            columns, rows = struct.unpack_from(">II", stream.read(24), 16)
    else:
        return  # reading it says what is wrong
    if rows * columns > MAX_SOLVED_MEGAPIXELS * 1e6:
        raise InputError(
            f"{path} has frames of {columns} × {rows} px. The limit is {MAX_SOLVED_MEGAPIXELS} "
            "megapixels: crop or bin them."
        )
    pixel_bytes = _PREVIEW_BYTES_PER_PIXEL if preview else _SOLVER_BYTES_PER_PIXEL
    pixel_bytes += (dispersed_frames - 1) * _FURTHER_FRAME_BYTES_PER_PIXEL
    check_memory(path, rows * columns * pixel_bytes, "reconstruct")


def _decode(path: Path, count: int | None, *, is_mask: bool = False) -> list[Pixels]:
    found = format_of(path)
    if found == "TIFF":
        with tiff_pages(path) as all_pages:
            pages = image_pages(all_pages, path)
            _check_count(path, len(pages), count)
            check_size(path, (1, 1), size_bytes := sum(page.nbytes for page in pages))
            check_memory(path, size_bytes + pages[0].nbytes)
            if is_mask:
                return [_read_mask_page(pages[0], path)]
            return [_as_measured(_read_page(page, path), page, path) for page in pages]
    if found == "PNG":
        _check_count(path, 1, count)
        return [_read_png(path, is_mask=is_mask)]
    if found == "JPEG":
        raise _jpeg_refusal(path)
    named = f"a {found} file, and " if found else ""
    raise InputError(f"{path} is {named}neither a TIFF nor a PNG file. {_REMEDY}")


def _read_page(page: tifffile.TiffPage, path: Path) -> Pixels:
    if page.compression in _JPEG_IN_TIFF:
        raise _jpeg_refusal(path)
    if page.imagedepth > 1:
        raise InputError(f"{path} is a volume, not a frame. {_REMEDY}")
    refuse_look_up_table(page, path)
    planes = read_planes(page)
    if any(page.extrasamples) or page.photometric == PHOTOMETRIC.RGB:
        planes = planes[: page.samplesperpixel - len(page.extrasamples)]  # no alpha
    return _grey(planes, path)


def _read_mask_page(page: tifffile.TiffPage, path: Path) -> Pixels:
    is_boolean = page.bitspersample == 1 and page.software.startswith("tifffile")
    if is_boolean and page.photometric == PHOTOMETRIC.MINISWHITE:
        raise InputError(
            f"{path} has an inverted palette that shows True as black, so it is not clear "
            'whether True or white marks the area. Save `mask.astype("uint8")` instead.'
        )
    planes = read_planes(page)
    if page.colormap is not None and not page.parent.is_imagej:
        palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        frame = mask_levels(planes[0].astype(int), palette, path)
    else:
        frame = _read_page(page, path)
    is_shown = ~np.isin(planes[0], stated_scale([page]).no_data)
    return np.where(is_shown & (planes[-1] > 0 if any(page.extrasamples) else True), frame, 0)


def _as_measured(frame: Pixels, page: tifffile.TiffPage, path: Path) -> Pixels:
    gains, offsets, no_data = stated_scale([page])
    if blanks := sum(int((frame == blank).sum()) for blank in no_data):
        raise InputError(
            f"{path} marks {blanks} of its pixels as no-data ({no_data[0]:g}). {_REMEDY}"
        )
    if (gains[0], offsets[0]) == (1, _IMAGEJ_SIGNED_OFFSET) and frame.dtype == np.uint16:
        return np.asarray(frame ^ np.uint16(0x8000)).view(np.int16)
    if (gains[0], offsets[0]) != (1, 0):
        raise InputError(
            f"{path} declares a scale of {gains[0]:g} and an offset of {offsets[0]:g}, so it does "
            f"not hold the camera's own values. {_REMEDY}"
        )
    return frame


def _read_png(path: Path, *, is_mask: bool) -> Pixels:
    with decoding(path) as stream:
        columns, rows, bits, colour_type = struct.unpack_from(">IIBB", stream.read(26), 16)
        pixel_bytes = _PNG_SAMPLES.get(colour_type, 4) * -(-bits // 8)
        check_size(path, (rows, columns), pixel_bytes)
        check_memory(path, path.stat().st_size + 2 * rows * columns * pixel_bytes)
        stream.seek(0)
        if b"IEND" not in (data := stream.read()):
            raise damaged(path, "its end is missing")
        planes = np.moveaxis(np.atleast_3d(imagecodecs.png_decode(data)), -1, 0)
        has_alpha = len(planes) in (2, 4)
        if is_mask and colour_type == _PNG_PALETTE:
            with Image.open(stream) as picture:
                palette = np.reshape(picture.getpalette() or [], (-1, 3))
                frame = mask_levels(np.asarray(picture), palette, path)
        else:
            frame = _grey(planes[:-1] if has_alpha else planes, path)
    return np.where(planes[-1] > 0, frame, 0) if is_mask and has_alpha else frame


def _grey(planes: Pixels, path: Path) -> Pixels:
    first, *others = planes
    if not all(np.array_equal(first, other, equal_nan=True) for other in others):
        raise InputError(
            f"{path} is a colour picture: its channels differ, and a frame must be the plain "
            f"sum of the bands. {_REMEDY}"
        )
    return np.ascontiguousarray(first)


def _check_count(path: Path, found: int, wanted: int | None) -> None:
    if wanted is not None and found != wanted:
        raise InputError(
            f"{path} holds {found} frame{'' if found == 1 else 's'}, not {wanted}. Give `pan=` and "
            "`dispersed=` a file of one frame each, or one stack: PAN, then a dispersed frame for "
            "each `dispersion=` or `step_px=`."
        )


def _check_values(frame: Pixels, path: Path) -> None:
    if frame.dtype.kind not in "uif" or not frame.size:
        raise InputError(f"{path} holds no grey values (its type is {frame.dtype}). {_REMEDY}")
    if frame.dtype.kind == "f" and (bad := ~np.isfinite(frame)).any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        raise InputError(
            f"{path} has NaN or infinity in {bad.sum()} of its pixels, first at row {row}, "
            f"column {column}. Give the frame as the camera gave it, or fill those pixels."
        )


def _jpeg_refusal(path: Path) -> InputError:
    return InputError(
        f"{path} is JPEG-compressed, which alters the fine detail that holds the spectra. {_REMEDY}"
    )
