"""ENVI: a raw binary file, and a text header that describes it."""

import glob
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from odis_rig.core.errors import InputError, OutputError
from odis_rig.core.values import Floats, Pixels
from odis_rig.files.atomic import atomic_output, write_text
from odis_rig.files.cubes import LABELS, LabelledCube, StoredCube, export_labels
from odis_rig.files.inputs import check_cube_size, decode_text, decoding, format_of, read_limited
from odis_rig.files.stored_array import StoredArray, Window, read_raw
from odis_rig.files.tables.columns import nm_per_unit

_DATA_SUFFIXES = (".img", "", ".dat", ".raw", ".bsq", ".bil", ".bip", ".bin", ".hyspex", ".cube")
_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_FLOAT32 = 4
_AXES = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}
"""The order in which each interleave stores band, row and column."""
_SIDECARS = (".aux.xml", ".ovr", ".enp", ".sta", ".stx")
"""GDAL and ENVI keep statistics, overviews and copies of header fields in these files."""
_NM_BY_SIZE = (300, 2600)
"""Wavelengths in this range count as nm. Band numbers and other units do not fall in it."""
MAPS_SUFFIX = ".maps.hdr"
"""The maps are a separate image, because extra bands would be mistaken for spectral data."""
_RED_GREEN_BLUE_NM = (610, 550, 460)


class _Header:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.fields: dict[str, str] = {}
        lines = (line.strip() for line in decode_text(read_limited(path)).splitlines())
        lines = (line for line in lines if line and not line.startswith(";"))
        if not next(lines, "").upper().startswith("ENVI"):
            raise InputError(f"{path} is not an ENVI header: its first line is not ENVI.")
        for line in lines:
            key, _, value = line.partition("=")
            key, parts = " ".join(key.lower().split()), [value.strip()]
            while parts[0].startswith("{") and "}" not in parts[-1]:
                parts.append(next(lines, ""))
                if not parts[-1]:
                    raise self.fault(key, "opens a brace that is never closed")
            if value := " ".join(parts).strip("{} "):
                self.fields[key] = value

    def fault(self, key: str, cause: str) -> InputError:
        return InputError(f"{self.path}: {key[:40]!r} {cause}. Correct the header.")

    def whole(self, key: str, default: str = "", *, least: int = 0) -> int:
        text = self.fields.get(key, default)
        if not re.fullmatch("[0-9]{1,15}", text) or int(text) < least:
            cause = f"is {text[:40]!r}, not a whole number of {least} or more"
            raise self.fault(key, cause if text else "is missing")
        return int(text)

    def numbers(self, key: str, count: int) -> Floats | None:
        if key not in self.fields:
            return None
        try:
            values = np.array([float(word) for word in self.fields[key].replace(",", " ").split()])
        except ValueError:
            raise self.fault(key, "holds something that is not a number") from None
        if len(values) != count:
            raise self.fault(key, f"has {len(values)} values, where it needs {count}")
        return values

    def layout(self) -> tuple[tuple[int, ...], np.dtype[Any]]:
        """Return the shape as (bands, rows, columns), and the data type."""
        shape = tuple(self.whole(key, least=1) for key in ("bands", "lines", "samples"))
        if (code := self.whole("data type")) not in _TYPES:
            raise self.fault("data type", f"is {code}, which is not a type of real number")
        if (byte_order := self.whole("byte order", "0")) > 1:
            raise self.fault("byte order", "must be 0 or 1")
        dtype = np.dtype("<>"[byte_order] + _TYPES[code])
        check_cube_size(self.path, shape, dtype.itemsize)
        return shape, dtype

    def file_sizes(self) -> range:
        """Return the valid sizes. A short footer is allowed, but not a whole extra row."""
        (count, rows, columns), dtype = self.layout()
        row_bytes = count * columns * dtype.itemsize
        size_bytes = self.whole("header offset", "0") + rows * row_bytes
        return range(size_bytes, size_bytes + row_bytes)


def envi_header_of(data_path: Path) -> Path | None:
    """Find a data file's header. Ignore a header that has another data file of its own."""
    names = (f"{name}.{hdr}" for name in (data_path.name, data_path.stem) for hdr in ("hdr", "HDR"))
    header = next(filter(Path.is_file, map(data_path.with_name, names)), None)
    own = _data_files(header) if header else []
    if own:
        return header if any(map(data_path.samefile, own)) else None
    return None if data_path.suffix.lower() in (".csv", ".txt", ".html") else header


def open_envi(header_path: Path, data_path: Path | None = None) -> StoredCube:
    """Open an ENVI cube, with the header's gains, offsets and reflectance scale applied."""
    header = _Header(header_path)
    fields = header.fields
    if re.search("library|classification|tiff|hdf", kind := fields.get("file type", ""), re.I):
        raise InputError(f"{header_path} describes a file of type {kind[:40]!r}, not an ENVI cube.")
    data_path = data_path or _data_file(header)
    bands = _scaled(_stored_bands(header, data_path), header)
    labels = {name: unquote(fields[_key(name)]) for name in LABELS if _key(name) in fields}
    if "description" in fields and not labels:
        labels["description"] = fields["description"]
    if "reflectance scale factor" in fields or "data reflectance gain values" in fields:
        labels["unit"] = "reflectance"
    wavelengths, widths, flags = (
        header.numbers(k, len(bands)) for k in ("wavelength", "fwhm", "bbl")
    )
    cube = StoredCube(
        bands,
        f"ENVI, {fields['interleave'].upper()}",
        labels=labels,
        read_from=(header_path, data_path),
        bad_bands=() if flags is None else tuple(np.flatnonzero(flags == 0).tolist()),
    )
    if "measured_share" in labels:
        cube = _with_maps(cube, header_path)
    if wavelengths is None:
        return cube
    unit = fields.get("wavelength units", "unknown")
    if (
        unit.lower() == "unknown"
        and _NM_BY_SIZE[0] <= min(wavelengths) <= max(wavelengths) <= _NM_BY_SIZE[1]
    ):
        unit = "nm"
    if not (factor := nm_per_unit(unit)):
        cause = "listed, but the header has no line `wavelength units = nm`, or another length"
        return replace(cube, labels={**labels, "wavelengths": cause})
    with np.errstate(over="ignore"):
        widths_nm = None if widths is None else widths * factor
        return replace(cube, wavelengths_nm=wavelengths * factor, stated_widths_nm=widths_nm)


def _with_maps(cube: StoredCube, header_path: Path) -> StoredCube:
    if not (path := header_path.with_suffix(MAPS_SUFFIX)).is_file():
        raise InputError(
            f"{header_path} lacks {path.name} and its .img, which say what was measured. Keep them "
            f"beside it, with that name. To treat every pixel as measured instead, delete the line "
            f"{_key('measured_share')!r} from the header."
        )
    header = _Header(path)
    planes = _stored_bands(header, data_path := _data_file(header))
    names = header.fields.get("band names", "").replace(",", " ").split()
    if "measured" not in names or len(names) != len(planes):
        raise header.fault("band names", "must name each map, with measured among them")
    cube = cube.with_maps(dict(zip(names, planes[()], strict=True)))
    return replace(cube, read_from=(*cube.read_from, path, data_path))


def envi_files(header_path: Path, *, with_maps: bool) -> list[Path]:
    """List the files that `write_envi` writes."""
    headers = [header_path, *[header_path.with_suffix(MAPS_SUFFIX)] * with_maps]
    return [path for header in headers for path in (header, header.with_suffix(".img"))]


def old_envi_files(header_path: Path) -> list[Path]:
    """List the files of an earlier cube, which other software would read with the new one."""
    data_path, old = header_path.with_suffix(".img"), _data_files(header_path)
    described, maps = [], []
    with suppress(InputError):
        header = _Header(header_path)
        described = _fitting(header, old)
        maps = envi_files(header_path, with_maps=_key("measured_share") in header.fields)[2:]
    for path in old:
        if path != data_path and described != [path]:
            raise OutputError(
                f"{path} would be taken for the data of {header_path.name}. Move it, or choose "
                "another name."
            )
    owners = (header_path.with_suffix(""), data_path, *old, *maps)
    sidecars = [Path(f"{owner}{suffix}") for owner in owners for suffix in _SIDECARS]
    return [path for path in (*old, *maps, *sidecars, Path(f"{data_path}.hdr")) if path.is_file()]


def write_envi(cube: LabelledCube, header_path: Path) -> None:
    shown = [abs(cube.wavelengths_nm - nm).argmin() + 1 for nm in _RED_GREEN_BLUE_NM]
    # Percent-encoded, so that no label can open a brace or start a line.
    labels = {name: quote(text, safe=" (),:+") for name, text in export_labels(cube).items()}
    unusable = cube.weak | cube.bad
    origin = "Simulated" if cube.simulated else "Spectral"
    fields = {
        "description": f"{{{origin} cube. Unit: {labels['unit']}}}",
        "wavelength units": "Nanometers",
        "wavelength": _listed(cube.wavelengths_nm),
        "fwhm": _listed(cube.widths_nm),
        "default bands": _listed(np.array(shown)),
        **({"bbl": _listed(1.0 - unusable)} if unusable.any() else {}),
        **{_key(name): text for name, text in labels.items()},
    }
    _write_image([*cube.bands], fields, header_path)
    if cube.measured is not None:
        about = {
            "description": "{measured is 1 where the frames show the spectrum, and 0 elsewhere}",
            "band names": f"{{{', '.join(cube.maps)}}}",
        }
        _write_image([*cube.maps.values()], about, header_path.with_suffix(MAPS_SUFFIX))


def _write_image(planes: list[Pixels], about: dict[str, str], header_path: Path) -> None:
    rows, columns = planes[0].shape
    fields = {
        "samples": columns,
        "lines": rows,
        "bands": len(planes),
        "header offset": 0,
        "file type": "ENVI Standard",
        "data type": _FLOAT32,
        "interleave": "bsq",
        "byte order": 0,
        **about,
    }
    text = "".join(["ENVI\n", *(f"{key} = {value}\n" for key, value in fields.items())])
    write_text(text, header_path, overwrite=False)
    with atomic_output(header_path.with_suffix(".img"), overwrite=False) as data:
        for plane in planes:
            data.write(plane.astype("<f4").tobytes())


def _key(label: str) -> str:
    return f"odis {label.replace('_', ' ')}"


def _listed(values: Floats) -> str:
    """Format a list over several lines, because GDAL cannot read a very long line."""
    words = [f"{value:.10g}" for value in values]
    return "{" + ",\n ".join(", ".join(words[at : at + 7]) for at in range(0, len(words), 7)) + "}"


def _data_files(header_path: Path) -> list[Path]:
    stem = header_path.stem
    return [
        path
        for path in sorted(header_path.parent.glob(f"{glob.escape(stem)}*"))
        if path.name[len(stem) :].lower() in _DATA_SUFFIXES and path.is_file()
    ]


def _fitting(header: _Header, paths: list[Path]) -> list[Path]:
    sizes = header.file_sizes()
    return [path for path in paths if path.stat().st_size in sizes and not format_of(path)]


def _data_file(header: _Header) -> Path:
    beside = _data_files(header.path)
    found = _fitting(header, beside) or beside[:1]
    if len(found) > 1:
        names = " or ".join(path.name for path in found)
        raise InputError(f"{header.path} could describe {names}. Name the data file itself.")
    if not found:
        raise InputError(
            f"{header.path} has no data file beside it, such as {header.path.stem}.img. "
            "Copy both files, or name the data file itself."
        )
    return found[0]


def _stored_bands(header: _Header, path: Path) -> StoredArray:
    if not (axes := _AXES.get(header.fields.get("interleave", "").lower())):
        raise header.fault("interleave", "must be bsq, bil or bip")
    for key in ("file compression", "major frame offsets", "minor frame offsets"):
        if re.search("[1-9]", header.fields.get(key, "")):
            raise InputError(f"{header.path} sets {key!r}. Save the cube as plain ENVI.")
    (shape, dtype), sizes = header.layout(), header.file_sizes()
    offset = header.whole("header offset", "0")
    if (found := format_of(path)) and not offset:
        raise InputError(f"{path} is a {found} file, not ENVI data. Name that file itself.")
    if (size := path.stat().st_size) not in sizes:
        raise InputError(
            f"{path} has {size} bytes, but {header.path.name} implies {sizes[0]}. "
            "Copy the file again, or correct the header's sizes and data type."
        )
    stored_shape = tuple(shape[axis] for axis in axes)

    def read(window: Window) -> Pixels:
        with decoding(path) as stream:
            return read_raw(stream, offset, stored_shape, dtype, window)

    stored = StoredArray(path, stored_shape, dtype.newbyteorder("="), read)
    return stored.transposed(np.argsort(axes).tolist())


def _scaled(bands: StoredArray, header: _Header) -> StoredArray:
    kind = "data reflectance" if "data reflectance gain values" in header.fields else "data"
    gains, offsets = (header.numbers(f"{kind} {n} values", len(bands)) for n in ("gain", "offset"))
    scale, blank = (header.numbers(k, 1) for k in ("reflectance scale factor", "data ignore value"))
    if scale is not None and not scale[0] > 0:
        raise header.fault("reflectance scale factor", "must be above 0")
    divisor = 1 if scale is None else scale[0]
    with np.errstate(all="ignore"):
        return bands.scaled(
            (1 if gains is None else gains) / divisor,
            (0 if offsets is None else offsets) / divisor,
            [] if blank is None else blank.tolist(),
        )
