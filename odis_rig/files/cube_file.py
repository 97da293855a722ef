"""The cube file (float32 bands and metadata), and the picture beside it."""

import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import PositiveInt

from odis_rig.core.cube import Cube, CubeMetadata
from odis_rig.core.draws import DRAW_COUNT, ErrorDraws
from odis_rig.core.errors import InputError, OutputError
from odis_rig.core.values import Pixels
from odis_rig.files.atomic import all_or_nothing, atomic_output, discard
from odis_rig.files.inputs import damaged
from odis_rig.files.names import derived_paths, picture_path
from odis_rig.files.ome import (
    Format,
    OmeSeries,
    channel_name,
    holds_raw_frames,
    read_ome,
    read_record,
    write_ome,
)
from odis_rig.files.picture import as_png
from odis_rig.files.stored_array import StoredArray, Window

_BANDS = "bands"
_ERROR = "expected_error"
_MEASURED = "measured"
_ABUNDANCES = "abundances"
_DRAWS = "error_draws"
_DRAWS_ACROSS = 8
_CHECKED_PIXELS = np.s_[:, ::7, ::7]
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOURS = "Colours"
_CUBE_CREATED = "Cube created"
"""This PNG text key ties a picture to its cube. Pictures from version 0.1 lack it."""


class CubeRecord(CubeMetadata):
    measured_share: float | None = None
    """It is stored so that it can be shown without reading the bands."""
    draw_cell_px: PositiveInt | None = None
    """All pixels in a square cell of this size share their error draws."""
    draw_count: PositiveInt = DRAW_COUNT

    @property
    def metadata(self) -> CubeMetadata:
        return CubeMetadata(**{name: getattr(self, name) for name in CubeMetadata.model_fields})


CUBE_FORMAT = Format(
    kind="cube",
    version=3,
    record=CubeRecord,
    advice="Give a file that `odis reconstruct` wrote.",
)


@all_or_nothing
def write_cube(cube: Cube, path: Path, *, overwrite: bool) -> None:
    """Write band by band, with no copy of the cube. A replaced cube's picture is removed."""
    if fault := _breach_of_contract(cube):
        raise OutputError(f"The cube was not written to {path}: {fault}.")
    wavelengths_nm = cube.metadata.wavelengths_nm
    channels: dict[str, list[object]] = {
        "Name": [f"{wavelength_nm:g} nm" for wavelength_nm in wavelengths_nm],
        "EmissionWavelength": list(wavelengths_nm),
        "EmissionWavelengthUnit": ["nm"] * len(wavelengths_nm),
    }
    series = {_BANDS: OmeSeries(cube.bands.astype(np.float32, copy=False), channels)}
    if cube.expected_error is not None:
        series[_ERROR] = OmeSeries([cube.expected_error.astype(np.float32, copy=False)])
    if cube.measured is not None:
        series[_MEASURED] = OmeSeries([cube.measured.astype(np.uint8)])
    if cube.abundances is not None:
        names = {"Name": [channel_name(one.name) for one in cube.metadata.materials]}
        series[_ABUNDANCES] = OmeSeries(cube.abundances.astype(np.float32, copy=False), names)
    record = CubeRecord(**dict(cube.metadata), measured_share=cube.measured_share)
    if cube.draws is not None and cube.expected_error is not None:
        of_draws = {"draw_cell_px": cube.draws.cell_px, "draw_count": cube.draws.codes.shape[2]}
        record = record.model_copy(update=of_draws)
        series[_DRAWS] = OmeSeries(_draw_planes(cube.draws.codes[()]), channels)
    with atomic_output(path, overwrite=overwrite) as stream:
        write_ome(CUBE_FORMAT, record, series, stream)
    if overwrite and is_cube_picture(picture_path(path)):
        discard(picture_path(path))


def read_cube(path: Path) -> Cube:
    record, series = read_ome(CUBE_FORMAT, path)
    if _BANDS not in series:
        raise damaged(path, "it holds no bands")
    error = series[_ERROR][0] if _ERROR in series else None
    measured = series[_MEASURED][0] > 0 if _MEASURED in series else None
    draws = stored_draws(record, series, path)
    about = error, measured, series.get(_ABUNDANCES), draws and draws.read()
    cube = Cube(series[_BANDS], record.metadata, *about)
    if fault := _breach_of_contract(cube):
        raise damaged(path, fault)
    return cube


def stored_draws(
    record: CubeRecord, series: Mapping[str, Pixels | StoredArray], path: Path
) -> ErrorDraws | None:
    if (side := record.draw_cell_px) is None:
        return None
    bands, *shape = series[_BANDS].shape
    rows, columns = (-(-length // side) for length in shape)
    planes = series.get(_DRAWS)
    if planes is None or planes.dtype != np.int16 or _ERROR not in series:
        raise damaged(path, "its error draws are missing")
    wide = math.gcd(record.draw_count, _DRAWS_ACROSS)
    high = record.draw_count // wide
    if planes.shape != (bands, rows * high, columns * wide):
        raise damaged(path, "its error draws are not of its bands' size")

    def read(window: Window) -> Pixels:
        down, across, draws, of_bands = window
        codes = planes[
            of_bands,
            slice(down.start * high, down.stop * high),
            slice(across.start * wide, across.stop * wide),
        ]
        cells = codes.reshape(len(codes), -1, high, codes.shape[2] // wide, wide)
        cells = np.ascontiguousarray(cells.transpose(1, 3, 2, 4, 0))
        return cells.reshape(*cells.shape[:2], high * wide, -1)[:, :, draws]

    codes = StoredArray(path, (rows, columns, high * wide, bands), planes.dtype, read)
    return ErrorDraws(codes, side)


def _draw_planes(codes: Pixels) -> Pixels:
    """Arrange the draws as one plane per band, with a small block for each cell."""
    rows, columns, count, bands = codes.shape
    wide = math.gcd(count, _DRAWS_ACROSS)
    blocks = codes.reshape(rows, columns, -1, wide, bands).transpose(4, 0, 2, 1, 3)
    return blocks.reshape(bands, -1, columns * wide)


def stored_metadata(path: Path) -> CubeMetadata | None:
    """Return a cube's metadata, or None if this release cannot read `path` as a cube."""
    with suppress(InputError):
        return read_record(CUBE_FORMAT, path).metadata
    return None


def cube_picture_png(pixels: NDArray[np.uint8], metadata: CubeMetadata, kind: str) -> bytes:
    text = {_CUBE_CREATED: metadata.created.isoformat(), _COLOURS: kind}
    text |= {"Source": "simulated"} if metadata.simulated else {}
    return as_png(pixels, text)


def has_picture(cube_path: Path, metadata: CubeMetadata) -> bool:
    """Whether the picture beside the cube is complete, and was made from this cube."""
    text, created = _picture_text(picture_path(cube_path)), metadata.created.isoformat()
    return text is not None and text.get(_CUBE_CREATED, created) == created


def is_cube_picture(path: Path) -> bool:
    """Whether a PNG came with a cube or is truncated. Exports and users' pictures give False."""
    if (text := _picture_text(path)) is None:
        return path.is_file() and _PNG_SIGNATURE.startswith(path.read_bytes()[:8])
    return text.get("Software") == "odis" and set(text) <= {
        "Software",
        "Source",
        _CUBE_CREATED,
        _COLOURS,
    }


def remove_derived(pair_path: Path) -> None:
    """Discard the cubes and pictures of a replaced capture, which no longer match it."""
    for path in derived_paths(pair_path):
        if path.is_file() and not holds_raw_frames(path):
            discard(path)


def _picture_text(path: Path) -> dict[object, str] | None:
    """Return a PNG's text chunks, or None if it is missing or truncated."""
    if not path.is_file():
        return None
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            picture.verify()
            return {key: value for key, value in picture.info.items() if isinstance(value, str)}
    except (Image.DecompressionBombError, ValueError):  # more pixels or text than ours ever hold
        return {}
    except (OSError, SyntaxError):
        return None


def _breach_of_contract(cube: Cube) -> str | None:
    band_count = len(cube.metadata.wavelengths_nm)
    if cube.bands.ndim != 3 or len(cube.bands) != band_count:
        return f"its shape is {cube.bands.shape}, for {band_count} wavelengths"
    if not 0 <= cube.bands.min() <= cube.bands.max() <= np.finfo(np.float32).max:  # or NaN
        return "it holds values that are negative or not finite"
    if cube.expected_error is not None and cube.expected_error.shape != cube.bands.shape[1:]:
        return "its expected error is not of its bands' size"
    if cube.measured is not None and cube.measured.shape != cube.bands.shape[1:]:
        return "its map of measured pixels is not of its bands' size"
    if (draws := cube.draws) is not None and cube.expected_error is not None:
        cells = tuple(-(-length // draws.cell_px) for length in cube.bands.shape[1:])
        if draws.codes.shape[:2] != cells or draws.codes.shape[3:] != (band_count,):
            return "its error draws are not of its bands' size"
    return _breach_by_abundances(cube)


def _breach_by_abundances(cube: Cube) -> str | None:
    abundances, count = cube.abundances, len(cube.metadata.materials)
    if abundances is None:
        return "it names materials, and holds no abundances" if count else None
    if abundances.shape != (count, *cube.bands.shape[1:]) or not count:
        return f"its abundances have the shape {abundances.shape}, for {count} materials"
    if not 0 <= abundances.min() <= abundances.max() <= np.finfo(np.float32).max:
        return "it holds abundances that are negative or not finite"
    total, light = (planes[_CHECKED_PIXELS].sum(axis=0) for planes in (abundances, cube.bands))
    if abs(total - light).max() > 1e-3 * light.max():
        return "its abundances do not add up to its bands"
    return None
