"""Region files: the JSON of odis, and ImageJ's .roi and RoiSet.zip."""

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
    """Read the named areas of a region file.

    Parameters
    ----------
    path : Path or str
        A ``.json`` file that `save_regions` wrote, an ImageJ selection (``.roi``), or a set from
        ImageJ's ROI Manager (``.zip``). The content decides the format.

    Returns
    -------
    list of Point, Rectangle, Ellipse or Polygon
        The areas in the order of the file. No two have the same name.

    Raises
    ------
    OdisError
        If the file is damaged, over a limit or not a region file, or if it holds a selection that
        is not supported.

    Notes
    -----
    ImageJ's rectangles and ovals, and its polygon, freehand, traced and composite selections are
    read. A multi-point selection gives one `Point` for each point. Lines, texts, fitted splines
    and rounded rectangles are refused, and the message says how to convert them. Stack positions
    and colours are ignored. If a name is repeated in a set, the later selection is named after
    its file in the set.

    A file holds at most 1000 regions, 200,000 vertices and 16 MiB, also when it is unpacked. A
    name has at most 200 characters.

    Examples
    --------
    >>> odis.save_regions([odis.Rectangle(20, 40, 16, 16, "leaf")], "RoiSet.zip")
    >>> [area.name for area in odis.read_regions("RoiSet.zip")]
    ['leaf']
    """
    path = Path(path)
    with open_input(path) as stream:
        return decode_regions(stream.read(limits.MAX_BYTES + 1), path)


def decode_regions(content: bytes, path: Path) -> list[Area]:
    """Decode the content of a region file. `path` only supplies names."""
    limits.check(path, size_bytes=len(content))
    shapes = (imagej if content.startswith(imagej.SIGNATURES) else own).decode(content, path)
    _check(shapes, path)
    return list(shapes)


def save_regions(areas: Sequence[Area], path: Path | str, *, overwrite: bool = False) -> None:
    """Write areas to a region file, for ``odis`` or for ImageJ.

    Parameters
    ----------
    areas : sequence of Point, Rectangle, Ellipse, Polygon or Masked
        At least one area. No two may have the same name.
    path : Path or str
        The file to write. Its suffix chooses the format: ``.json`` for the format of ``odis``,
        ``.zip`` for ImageJ's ROI Manager, or ``.roi`` for one ImageJ selection.
    overwrite : bool, default False
        Whether to replace an existing file.

    Raises
    ------
    OdisError
        If the suffix is not one of these, if two areas have the same name, if the areas exceed
        the limits in `read_regions`, or if the file exists or cannot be written.

    Notes
    -----
    Every format keeps the names, the order and the pixels of the areas. A `Masked` area is saved as
    the outline of its pixels, and is read back as a `Polygon`.

    Examples
    --------
    >>> areas = [odis.Rectangle(20, 40, 16, 16, "leaf"), odis.Point(90, 60, "bead")]
    >>> odis.save_regions(areas, "regions.json")
    """
    content = encode_regions(areas, Path(path))
    with atomic_output(Path(path), overwrite=overwrite) as stream:
        stream.write(content)


def encode_regions(areas: Sequence[Area], path: Path) -> bytes:
    """Return the bytes that `save_regions` writes."""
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
