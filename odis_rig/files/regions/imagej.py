"""ImageJ's selections: one in a .roi file, or the ROI Manager's set of them in a .zip."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from odis_rig.core.areas import Ellipse, Point, Polygon, Rectangle, Shape
from odis_rig.core.errors import InputError, OdisError
from odis_rig.files.atomic import file_stem
from odis_rig.files.inputs import damaged
from odis_rig.files.regions import limits

_ROI, _ZIP = SIGNATURES = b"Iout", b"PK"
_VERSION = 228
_MOVE, _LINE, _CLOSE = 0, 1, 4
"""These are Java's codes for the segments of a composite selection's path."""
_OUTLINES = ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED


class _JavaText(str):
    """roifile stores `len(name)`, where the format counts UTF-16 units: two for an emoji."""

    def __len__(self) -> int:
        return len(self.encode("utf-16-be")) // 2


def decode(content: bytes, path: Path) -> list[Shape]:
    shapes: list[Shape] = []
    try:
        entries = [(path.stem, content)] if content.startswith(_ROI) else _entries(content, path)
        for stem, entry in entries:
            roi = ImagejRoi.frombytes(entry)
            limits.check(path, vertices=max(roi.n_coordinates, roi.shape_roi_size // 4))
            # ImageJ lets names repeat, and then numbers the files.
            is_taken = any(shape.name == roi.name for shape in shapes)
            shapes += _shapes(roi, stem if is_taken or not roi.name else roi.name, path)
            limits.check(path, regions=len(shapes))
    except (OdisError, MemoryError):
        raise
    except Exception as error:  # zipfile, struct and numpy raise many unrelated types
        raise damaged(path, "its regions cannot be read") from error
    unlabelled = (replace(shape, label="") for shape in shapes)
    return [
        bare if bare.name == one.name else one for bare, one in zip(unlabelled, shapes, strict=True)
    ]


def encode_one(shapes: Sequence[Shape]) -> bytes:
    (shape,) = shapes
    roi = _roi(shape)
    roi.version, roi.name = _VERSION, _JavaText(shape.name)
    return roi.tobytes()


def encode_set(shapes: Sequence[Shape]) -> bytes:
    """Encode a RoiSet. Each entry stores its region's name, and has a file name that is safe."""
    content, taken = io.BytesIO(), set()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, shape in enumerate(shapes, start=1):
            stem = file_stem(shape.name)
            while stem.casefold() in taken:
                stem += f"-{number}"
            taken.add(stem.casefold())
            archive.writestr(f"{stem}.roi", encode_one([shape]))
    return content.getvalue()


def _entries(content: bytes, path: Path) -> list[tuple[str, bytes]]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        named = ((PurePosixPath(entry.filename), entry) for entry in archive.infolist())
        entries = [
            (name.stem, entry)
            for name, entry in named
            if name.suffix.lower() == ".roi" and not name.name.startswith("._")  # macOS's own
        ]
        if not entries:
            raise InputError(f"{path} holds no .roi file. Save it from ImageJ's ROI Manager.")
        size_bytes = sum(entry.file_size for _, entry in entries)
        limits.check(path, size_bytes=size_bytes, regions=len(entries))
        return [(stem, archive.open(entry).read(entry.file_size + 1)) for stem, entry in entries]


def _shapes(roi: ImagejRoi, name: str, path: Path) -> list[Shape]:
    curved = InputError(
        f"{path}: {name} has curves that odis cannot read. In ImageJ, choose Edit > Selection > "
        "Create Mask, and then Create Selection on the mask, and save that."
    )
    is_rounded = roi.roitype == ROI_TYPE.RECT and roi.rounded_rect_arc_size
    if is_rounded or roi.options & ROI_OPTIONS.SPLINE_FIT:
        raise curved
    if roi.composite:
        try:
            outlines = [one for one in roi.coordinates(multi=True) if len(one) >= 3]
        except NotImplementedError:
            raise curved from None
        return [_polygon(outlines, name)]
    if roi.roitype in _OUTLINES:
        return [_polygon([np.asarray(roi.coordinates())], name)]
    if roi.roitype == ROI_TYPE.POINT:
        places = np.floor(np.asarray(roi.coordinates()) + 0.5).astype(int).tolist()
        names = [f"{name} {number + 1}" for number in range(len(places))]
        return [
            Point(x, y, numbered if len(places) > 1 else name)
            for (x, y), numbered in zip(places, names, strict=True)
        ]
    if roi.roitype in (ROI_TYPE.RECT, ROI_TYPE.OVAL) and roi.subtype == ROI_SUBTYPE.UNDEFINED:
        kind = Rectangle if roi.roitype == ROI_TYPE.RECT else Ellipse
        return [kind(roi.left, roi.top, roi.right - roi.left, roi.bottom - roi.top, name)]
    raise InputError(
        f"{path}: {name} is a line, a text or a picture, and not an area. In ImageJ, delete it, or "
        "choose Edit > Selection > Line to Area."
    )


def _polygon(outlines: Sequence[np.ndarray], name: str) -> Polygon:
    """Build a polygon with the shortest decimals for each float32, and no closing vertex."""
    opened = (one[:-1] if len(one) > 3 and (one[0] == one[-1]).all() else one for one in outlines)
    first, *further = (one.astype(str).astype(float).tolist() for one in opened)
    return Polygon(first, name, tuple(further))


def _roi(shape: Shape) -> ImagejRoi:
    if isinstance(shape, Point):
        roi = ImagejRoi.frompoints([(shape.x, shape.y)])
        roi.roitype = ROI_TYPE.POINT
        return roi
    if not isinstance(shape, Polygon):
        return ImagejRoi(
            roitype=ROI_TYPE.RECT if isinstance(shape, Rectangle) else ROI_TYPE.OVAL,
            left=shape.x,
            top=shape.y,
            right=shape.x + shape.width,
            bottom=shape.y + shape.height,
        )
    vertices = np.concatenate(shape.outlines)
    if not shape.further:
        roi = ImagejRoi.frompoints(vertices if (vertices % 1).any() else vertices.astype(int))
        roi.roitype = ROI_TYPE.POLYGON
        return roi
    steps: list[float] = []
    for first, *others in shape.outlines:
        steps += [_MOVE, *first, *(value for one in others for value in (_LINE, *one)), _CLOSE]
    left, top = np.floor(vertices.min(axis=0)).astype(int).tolist()
    right, bottom = np.ceil(vertices.max(axis=0)).astype(int).tolist()
    return ImagejRoi(
        roitype=ROI_TYPE.RECT,
        left=left,
        top=top,
        right=right,
        bottom=bottom,
        shape_roi_size=len(steps),
        multi_coordinates=np.array(steps, np.float32),
    )
