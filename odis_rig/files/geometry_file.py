"""The geometry file: a dispersion curve with its axis, tilt and variation over the frame."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from odis_rig.core.bands import PAPER_BANDS, Bands
from odis_rig.core.dispersion import Axis, Dispersion
from odis_rig.core.errors import InputError
from odis_rig.files.atomic import write_text
from odis_rig.files.inputs import damaged, decode_text, open_input, read_limited
from odis_rig.files.tables.dispersion import checked_curve, read_dispersion

FORMAT, VERSION = "odis geometry", 2
_ANY_SHAPE = (256, 256)
_EDGES = "filter_edges_nm"
_MAX_EDGE_ERROR = 0.1
"""A filter edge may lie this share of the bands' range away from its end band."""
_MAX_STRETCH = 0.2
_MAX_SPREAD = 0.5
_MAX_SHIFT_PX = 500
_MAX_BLUR_PX = 10


def read_optics(
    path: Path,
    axis: Axis | None = None,
    shape: tuple[int, ...] | None = None,
    bands: Bands | None = None,
) -> Dispersion:
    """Read a dispersion table or a geometry, whichever the file holds.

    `axis` is the one that the user states, and `shape` is that of the frames, if there are any.
    `bands` are those of a table. A geometry has its own range, so they can only change its step.
    """
    if not is_geometry_file(path):
        return read_dispersion(path, axis or "columns", bands or PAPER_BANDS)
    geometry = read_geometry(path, shape)
    if axis not in (None, geometry.axis):
        raise InputError(
            f"{path} is a geometry whose axis is {geometry.axis}, not {axis}. Leave out `axis=`."
        )
    if bands and bands.ends_nm != geometry.bands.ends_nm:
        raise InputError(
            f"{path} is a geometry for {geometry.bands.description}, and cannot be used for "
            f"{bands.description}. Give a geometry that was measured for those."
        )
    return geometry.model_copy(update={"bands": bands or geometry.bands})


def is_geometry_file(path: Path) -> bool:
    """Whether the file starts with a brace, which no table does. Its name is ignored."""
    with open_input(path) as stream:
        return stream.read(256).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{")


def write_geometry(
    dispersion: Dispersion,
    path: Path,
    *,
    overwrite: bool,
    filter_edges_nm: tuple[float, float] | None = None,
) -> None:
    document = {"format": FORMAT, "version": VERSION, "dispersion": dispersion.model_dump()}
    edges = {_EDGES: filter_edges_nm} if filter_edges_nm else {}
    write_text(json.dumps(document | edges, indent=1) + "\n", path, overwrite=overwrite)


def read_filter_edges_nm(paths: Sequence[Path], bands: Bands) -> tuple[float, float] | None:
    """Return the mean filter edges of the geometry files that have them, or None."""
    found = []
    for path in filter(is_geometry_file, paths):
        if (edges_nm := _read_document(path).get(_EDGES)) is not None:
            try:
                found.append(TypeAdapter(tuple[float, float]).validate_python(edges_nm))
            except ValidationError as error:
                raise damaged(path, f"{_EDGES}: {error.errors()[0]['msg']}") from error
            if (
                not abs(np.subtract(found[-1], bands.ends_nm)).max()
                <= _MAX_EDGE_ERROR * bands.span_nm
            ):
                raise damaged(path, f"{_EDGES}: they lie far from the ends of the bands")
    if not found:
        return None
    blue_nm, red_nm = np.mean(found, axis=0).tolist()
    return blue_nm, red_nm


def _read_document(path: Path) -> dict[str, object]:
    try:
        document = json.loads(decode_text(read_limited(path)))
    except (ValueError, RecursionError) as error:
        raise damaged(path, error) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(
            f"{path} is not a geometry. `odis calibrate dispersion` writes one with "
            '`export="optics.json"`.'
        )
    if (version := document.get("version")) not in (1, "1", VERSION, str(VERSION)):
        raise InputError(
            f"{path} has format version {version!r}, and this odis reads up to {VERSION}. "
            "Upgrade odis."
        )
    return document


def read_geometry(path: Path, shape: tuple[int, ...] | None) -> Dispersion:
    """Read a geometry. Refuse one that was measured for frames of another `shape`."""
    try:
        dispersion = Dispersion.model_validate(_read_document(path).get("dispersion"))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, ("dispersion", *fault["loc"])))
        raise damaged(path, f"{place}: {fault['msg']}") from error
    checked_curve(path, dispersion.wavelengths_nm, dispersion.shifts_px, dispersion.bands)
    shape = shape or (dispersion.field.shape if dispersion.field else _ANY_SHAPE)
    if dispersion.field and dispersion.field.shape != tuple(shape):
        rows, columns = dispersion.field.shape
        raise InputError(
            f"{path} is for frames of {rows} × {columns}, and these are {shape[0]} × {shape[1]} "
            "(rows × columns). Calibrate with the region and binning of these frames."
        )
    if not _is_plausible(dispersion, shape):
        raise InputError(
            f"{path} shifts, stretches or blurs the frame more than a prism can. Export it again "
            "with `odis calibrate dispersion`."
        )
    return dispersion


def _is_plausible(dispersion: Dispersion, shape: tuple[int, ...]) -> bool:
    rows, columns = np.meshgrid(*(np.linspace(0, side - 1, 17) for side in shape), indexing="ij")
    ends_nm = dispersion.bands.ends_nm
    with np.errstate(all="ignore"):
        blue, red = (np.array(dispersion.offset_px(end_nm, columns, rows)) for end_nm in ends_nm)
        along, across = (red - blue) / np.diff(dispersion.shift_px(ends_nm))
        return bool(
            np.hypot(along - 1, across).max() < _MAX_SPREAD
            and abs(blue - blue[:, 8:9, 8:9]).max() < _MAX_STRETCH * max(shape)
            and abs(blue).max() < _MAX_SHIFT_PX
            and dispersion.blur_px2(columns, rows).max() < _MAX_BLUR_PX**2
        )
