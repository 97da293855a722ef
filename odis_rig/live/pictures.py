"""Frames and thumbnails as the page shows them."""

from io import BytesIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from odis_rig.analysis.drawing.pictures import shrunk
from odis_rig.colour import GAMMA, tinted
from odis_rig.core.values import Pixels

_CLIPPED = 255
_THUMBNAIL_PX = 112
_FRAME_PALETTE = np.array([*([level] * 3 for level in range(_CLIPPED)), [200, 24, 24]], np.uint8)


def frame_png(
    pixels: NDArray[np.uint16], black_dn: float, white_dn: float, clip_dn: float
) -> bytes:
    """Grey from black to white, with clipped pixels in red."""
    levels_dn = np.arange(2**16)
    share = ((levels_dn - black_dn) / max(white_dn - black_dn, 1)).clip(0, 1)
    codes = np.where(levels_dn >= clip_dn, _CLIPPED, (_CLIPPED - 1) * share ** (1 / GAMMA))
    return png(codes.astype(np.uint8).take(pixels), _FRAME_PALETTE)


def frame_thumbnail_png(pixels: Pixels) -> bytes:
    small = shrunk(pixels[None], 2 * _THUMBNAIL_PX)
    return thumbnail_png(Image.fromarray(tinted(small - small.min())[0]))


def thumbnail_png(picture: Image.Image) -> bytes:
    return png(np.asarray(ImageOps.fit(picture.convert("RGB"), (_THUMBNAIL_PX, _THUMBNAIL_PX))))


def png(pixels: NDArray[np.uint8], palette: NDArray[np.uint8] | None = None) -> bytes:
    image, stream = Image.fromarray(pixels), BytesIO()
    if palette is not None:
        image.putpalette(palette.tobytes())
    image.save(stream, "PNG", compress_level=0)  # on loopback, bytes are cheaper than time
    return stream.getvalue()
