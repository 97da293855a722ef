"""Mono frames that other software saved, as TIFF or PNG."""

import struct
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from odis_rig.core.errors import InputError
from odis_rig.core.values import Mask, Pixels
from odis_rig.files.inputs import check_size, damaged, open_input
from odis_rig.files.tiff_pages import TIFF_SIGNATURES, tiff_pages

_PNG_SIGNATURE = b"\x89PNG"
_JPEG_SIGNATURE = b"\xff\xd8\xff"
_JPEG_IN_TIFF = (COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.JPEG_LOSSY)
_REMEDY = "Save the mono camera's raw frames as 16-bit TIFF."


def read_frame(path: Path) -> Pixels:
    """One (row, column) frame, with the values and the type that the file holds."""
    frame: Pixels = read_frames(path, count=1)[0]
    return frame


def read_frames(path: Path, *, count: int | None = None) -> list[Pixels]:
    """Every frame of a file. With `count`, any other number is refused before decoding."""
    frames = _decode(path, count)
    for frame in frames:
        _check_values(frame, path)
    return frames


def read_mask(path: Path) -> Mask:
    """True at the higher of a picture's two values."""
    (frame,) = _decode(path, count=1)
    inside: Mask = frame == frame.max()
    if not (inside | (frame == frame.min())).all():
        raise InputError(
            f"{path} is not a mask: it has more than two values. Make it white where the sample "
            "is and black elsewhere, with no soft edge."
        )
    return np.asarray(inside & (frame != 0))


def _decode(path: Path, count: int | None) -> list[Pixels]:
    with open_input(path) as stream:
        signature = stream.read(4)
        stream.seek(0)
        if signature in TIFF_SIGNATURES:
            return _read_tiff(stream, path, count)
        if signature == _PNG_SIGNATURE:
            _check_count(path, 1, count)
            return [_read_png(stream, path)]
    if signature.startswith(_JPEG_SIGNATURE):
        raise _jpeg_refusal(path)
    raise InputError(f"{path} is neither a TIFF nor a PNG file. {_REMEDY}")


def _read_tiff(stream: BinaryIO, path: Path, count: int | None) -> list[Pixels]:
    with tiff_pages(stream, path) as all_pages:
        pages = [page for page in all_pages if not page.is_reduced]  # not the thumbnails
        _check_count(path, len(pages), count or max(len(pages), 1))
        check_size(path, (1, 1), sum(page.nbytes for page in pages))
        return [_read_page(page, path) for page in pages]


def _read_page(page: tifffile.TiffPage, path: Path) -> Pixels:
    if page.compression in _JPEG_IN_TIFF:
        raise _jpeg_refusal(path)
    if page.imagedepth > 1:
        raise InputError(f"{path} is a volume, not a frame. {_REMEDY}")
    samples = page.asarray().reshape(page.shaped)  # (planar, depth, row, column, interleaved)
    channels = np.moveaxis(samples[:, 0], 0, -1).reshape(page.imagelength, page.imagewidth, -1)
    if any(page.extrasamples) or page.photometric == PHOTOMETRIC.RGB:
        channels = channels[..., : page.samplesperpixel - len(page.extrasamples)]  # no alpha
    frame = _grey(channels, path)
    # ImageJ keeps the measured values, and stores only how it shows them as a palette.
    if page.parent.is_imagej or page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB):
        return frame
    if page.photometric == PHOTOMETRIC.MINISWHITE and frame.dtype == bool:
        return ~frame
    if page.photometric == PHOTOMETRIC.MINISWHITE and frame.dtype.kind == "u":
        return np.asarray(2**page.bitspersample - 1 - frame, frame.dtype)
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        shades = _grey(page.colormap.T[None], path)[0]
        if (np.diff(shades.astype(int)) >= 0).all():
            return frame
    raise InputError(f"{path} stores display colours, not measured values. {_REMEDY}")


def _read_png(stream: BinaryIO, path: Path) -> Pixels:
    data = stream.read()
    try:
        columns, rows = struct.unpack_from(">II", data, 16)
        check_size(path, (rows, columns), bytes_per_value=8)
        if b"IEND" not in data:
            raise damaged(path, "its end is missing")
        channels = np.atleast_3d(imagecodecs.png_decode(data))
    except (struct.error, RuntimeError, ValueError) as error:
        raise damaged(path, error) from error
    has_alpha = channels.shape[-1] in (2, 4)
    return _grey(channels[..., :-1] if has_alpha else channels, path)


def _grey(channels: Pixels, path: Path) -> Pixels:
    first, *others = np.moveaxis(channels, -1, 0)
    if not all(np.array_equal(first, other, equal_nan=True) for other in others):
        raise InputError(
            f"{path} is a colour picture: its channels differ, and a frame must be the plain "
            f"sum of the bands. {_REMEDY}"
        )
    return np.ascontiguousarray(first)


def _check_count(path: Path, found: int, wanted: int | None) -> None:
    if wanted is not None and found != wanted:
        raise InputError(
            f"{path} holds {found} frame{'' if found == 1 else 's'}, not {wanted}. Give --pan and "
            "--dispersed a file of one frame each, or give one stack of two: PAN, then dispersed."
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
