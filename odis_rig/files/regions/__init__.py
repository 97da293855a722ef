"""Named areas in a file: our own JSON, or ImageJ's .roi and RoiSet.zip."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from odis_rig.core.areas import Area, Masked, Polygon, Shape, check_areas
from odis_rig.core.errors import InputError, OutputError
from odis_rig.files.atomic import atomic_output
from odis_rig.files.inputs import open_input
from odis_rig.files.regions import imagej, limits, own

_ENCODERS = {".json": own.encode, ".roi": imagej.encode_one, ".zip": imagej.encode_set}
REGION_SUFFIXES = tuple(_ENCODERS)


def read_regions(path: Path | str) -> list[Area]:
    """The areas of a region file, in its order. Each has a name of its own."""
    path = Path(path)
    with open_input(path) as stream:
        return decode_regions(stream.read(limits.MAX_BYTES + 1), path)


def decode_regions(content: bytes, path: Path) -> list[Area]:
    """The same from a file's content. `path` only names it."""
    limits.check(path, size_bytes=len(content))
    shapes = (imagej if content.startswith(imagej.SIGNATURES) else own).decode(content, path)
    _check(shapes, path)
    return list(shapes)


def save_regions(areas: Sequence[Area], path: Path | str, *, overwrite: bool = False) -> None:
    """Write our own file (.json), ImageJ's set (.zip), or one region for ImageJ (.roi)."""
    content = encode_regions(areas, Path(path))
    with atomic_output(Path(path), overwrite=overwrite) as stream:
        stream.write(content)


def encode_regions(areas: Sequence[Area], path: Path) -> bytes:
    """What `save_regions` would write. A mask becomes the outline that holds just its pixels."""
    check_areas(areas)
    if (suffix := path.suffix.lower()) not in _ENCODERS:
        raise OutputError(f"Cannot write {path}. End the name in .json, or ImageJ's .zip or .roi.")
    if suffix == ".roi" and len(areas) > 1:
        raise OutputError(f"A .roi file holds one region, not {len(areas)}. End the name in .zip.")
    shapes = [area.outlined() if isinstance(area, Masked) else area for area in areas]
    _check(shapes, path)
    content = _ENCODERS[suffix](shapes)
    limits.check(path, size_bytes=len(content))
    return content


def refuse_shared_names(areas: Sequence[Area]) -> None:
    for name, count in Counter(area.name for area in areas).items():
        if count > 1:
            raise InputError(f"Two areas are named {name}. Give each a label of its own.")


def _check(shapes: Sequence[Shape], path: Path) -> None:
    if not shapes:
        raise InputError(f"There is no region for {path}. Give at least one.")
    polygons = (shape for shape in shapes if isinstance(shape, Polygon))
    vertices = sum(len(outline) for polygon in polygons for outline in polygon.outlines)
    limits.check(path, regions=len(shapes), vertices=vertices)
    for shape in shapes:
        limits.check_shape(shape, path)
    refuse_shared_names(shapes)
