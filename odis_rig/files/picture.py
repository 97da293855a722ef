"""PNG pictures."""

from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from odis_rig.files.atomic import atomic_output


def write_picture(
    pixels: NDArray[np.uint8], path: Path, *, overwrite: bool, text: Mapping[str, str] | None = None
) -> None:
    with atomic_output(path, overwrite=overwrite) as stream:
        stream.write(as_png(pixels, text))


def as_png(pixels: NDArray[np.uint8], text: Mapping[str, str] | None = None) -> bytes:
    """Encode sRGB (row, column, 3) or grey pixels, with `text` such as {"Source": "simulated"}."""
    chunks = PngInfo()
    chunks.add(b"sRGB", b"\0")
    for key, value in {"Software": "odis", **(text or {})}.items():
        chunks.add_text(key, value)
    stream = BytesIO()
    # The default level takes several times as long on a noisy full frame.
    Image.fromarray(pixels).save(stream, "PNG", pnginfo=chunks, compress_level=1)
    return stream.getvalue()
