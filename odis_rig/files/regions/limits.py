"""The size limits of a region file."""

from pathlib import Path

import numpy as np

from odis_rig.core.areas import Point, Polygon, Shape
from odis_rig.core.errors import InputError
from odis_rig.files.inputs import MAX_FRAME_SIDE_PX

MAX_BYTES = 16 * 2**20
MAX_REGIONS = 1000
MAX_VERTICES = 200_000
MAX_NAME_LENGTH = 200
_LOWEST_PX = -5000
"""ImageJ reads a coordinate below this as a large positive one."""


def check(path: Path, *, size_bytes: int = 0, regions: int = 0, vertices: int = 0) -> None:
    for amount, limit, words in (
        (size_bytes, MAX_BYTES, f"{MAX_BYTES // 2**20} MiB"),
        (regions, MAX_REGIONS, f"{MAX_REGIONS} regions"),
        (vertices, MAX_VERTICES, f"{MAX_VERTICES} vertices"),
    ):
        if amount > limit:
            raise InputError(
                f"{path} is over the limit of {words} in a region file. Split it, or save a "
                "complex area as a mask (PNG or TIFF)."
            )


def check_shape(shape: Shape, path: Path) -> None:
    if len(shape.label) > MAX_NAME_LENGTH or any(
        "\ud800" <= one <= "\udfff" for one in shape.label
    ):
        raise InputError(
            f"{path}: the name {shape.label[:30]!r} is not text of up to {MAX_NAME_LENGTH} "
            "characters. Rename that region."
        )
    if isinstance(shape, Polygon):
        places = np.concatenate(shape.outlines).ravel().tolist()
    elif isinstance(shape, Point):
        places = [shape.x, shape.y]
    elif min(shape.width, shape.height) < 1:
        raise InputError(f"{shape.name} holds no pixel. Give a width and a height of 1 or more.")
    else:
        places = [shape.x, shape.y, shape.x + shape.width, shape.y + shape.height]
    if min(places) < _LOWEST_PX or max(places) > MAX_FRAME_SIDE_PX:
        raise InputError(
            f"{path}: {shape.name} lies outside any picture, whose sides are at most "
            f"{MAX_FRAME_SIDE_PX} px. Correct its position."
        )
