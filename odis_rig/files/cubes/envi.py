"""ENVI: a raw binary file, and a text header that describes it."""

import math
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats, Pixels
from odis_rig.files.atomic import atomic_output
from odis_rig.files.cubes import LABELS, LabelledCube, export_labels
from odis_rig.files.inputs import check_cube_size, open_input
from odis_rig.files.tables import MAX_TEXT_BYTES

_DATA_SUFFIXES = (".img", "", ".dat", ".raw", ".bsq", ".bil", ".bip", ".bin", ".hyspex", ".cube")
_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_FLOAT32 = 4
_AXES = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}
"""The order in which each interleave stores band, row and column."""
_NM_PER_UNIT = {
    r"nm|nanomet(er|re)s?": 1.0,
    r"[uμ]m|micromet(er|re)s?|microns?": 1e3,
    r"mm|millimet(er|re)s?": 1e6,
    r"angstroms?": 0.1,
}
_RED_GREEN_BLUE_NM = (610, 550, 460)


class _Header:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.fields: dict[str, str] = {}
        with open_input(path) as stream:
            content = stream.read(MAX_TEXT_BYTES + 1)
        if len(content) > MAX_TEXT_BYTES:
            raise InputError(f"{path} is over {MAX_TEXT_BYTES >> 20} MiB, the limit for a header.")
        lines = (line.strip() for line in content.decode("utf-8-sig", "replace").splitlines())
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


def envi_header_of(data_path: Path) -> Path | None:
    names = (f"{name}.{hdr}" for name in (data_path.name, data_path.stem) for hdr in ("hdr", "HDR"))
    return next(filter(Path.is_file, map(data_path.with_name, names)), None)


def envi_files(header_path: Path) -> list[Path]:
    """What `write_envi` writes."""
    return [header_path, header_path.with_suffix(".img")]


def read_envi(header_path: Path, data_path: Path | None = None) -> LabelledCube:
    """The header's gains, offsets and reflectance scale are applied."""
    header = _Header(header_path)
    interleave = header.fields.get("interleave", "").lower()
    if interleave not in _AXES:
        raise header.fault("interleave", "must be bsq, bil or bip")
    data_path = data_path or _data_file(header_path)
    bands = _scaled(_read_bands(header, data_path, _AXES[interleave]), header)
    fields = header.fields
    labels = {name: unquote(fields[_key(name)]) for name in LABELS if _key(name) in fields}
    if "description" in fields and not labels:
        labels["description"] = fields["description"]
    if "reflectance scale factor" in fields:
        labels["unit"] = "reflectance"
    unit = fields.get("wavelength units", "").casefold()
    factors = [factor for name, factor in _NM_PER_UNIT.items() if re.fullmatch(name, unit)]
    wavelengths, widths = (header.numbers(key, len(bands)) for key in ("wavelength", "fwhm"))
    if wavelengths is not None and not factors:
        labels["wavelengths"] = "listed, but the header has no line `wavelength units = nm`"
    files = header_path, data_path
    cube = LabelledCube(bands, f"ENVI, {interleave.upper()}", labels=labels, read_from=files)
    if wavelengths is None or not factors:
        return cube
    with np.errstate(over="ignore"):
        widths_nm = None if widths is None else widths * factors[0]
        return replace(cube, wavelengths_nm=wavelengths * factors[0], stated_widths_nm=widths_nm)


def write_envi(cube: LabelledCube, header_path: Path, *, overwrite: bool) -> None:
    count, rows, columns = cube.bands.shape
    shown = [abs(cube.wavelengths_nm - nm).argmin() + 1 for nm in _RED_GREEN_BLUE_NM]
    # Percent-encoded, so that no label can open a brace or start a line.
    labels = {name: quote(text, safe=" (),:+") for name, text in export_labels(cube).items()}
    origin = "Simulated" if cube.simulated else "Spectral"
    fields = {
        "description": f"{{{origin} cube. Unit: {labels['unit']}}}",
        "samples": columns,
        "lines": rows,
        "bands": count,
        "header offset": 0,
        "file type": "ENVI Standard",
        "data type": _FLOAT32,
        "interleave": "bsq",
        "byte order": 0,
        "wavelength units": "Nanometers",
        "wavelength": _listed(cube.wavelengths_nm),
        "fwhm": _listed(cube.widths_nm),
        "default bands": _listed(np.array(shown)),
        **({"bbl": _listed(1.0 - cube.weak)} if cube.weak.any() else {}),
        **{_key(name): text for name, text in labels.items()},
    }
    with (  # the data gets its name first, and only once both are written
        atomic_output(header_path, overwrite=overwrite) as header,
        atomic_output(envi_files(header_path)[1], overwrite=overwrite) as data,
    ):
        header.write("".join(["ENVI\n", *(f"{k} = {v}\n" for k, v in fields.items())]).encode())
        header.flush()
        for band in cube.bands:
            data.write(band.astype("<f4").tobytes())


def _key(label: str) -> str:
    return f"odis {label.replace('_', ' ')}"


def _listed(values: Floats) -> str:
    """GDAL gives up on a very long line."""
    words = [f"{value:.10g}" for value in values]
    return "{" + ",\n ".join(", ".join(words[at : at + 7]) for at in range(0, len(words), 7)) + "}"


def _data_file(header_path: Path) -> Path:
    suffixes = (*_DATA_SUFFIXES, *map(str.upper, _DATA_SUFFIXES))
    beside = (header_path.with_name(header_path.stem + suffix) for suffix in suffixes)
    if found := next(filter(Path.is_file, beside), None):
        return found
    raise InputError(
        f"{header_path} has no data file beside it, such as {header_path.stem}.img. "
        "Copy both files, or name the data file itself."
    )


def _read_bands(header: _Header, path: Path, axes: tuple[int, ...]) -> Pixels:
    shape = tuple(header.whole(key, least=1) for key in ("bands", "lines", "samples"))
    if (code := header.whole("data type")) not in _TYPES:
        raise header.fault("data type", f"is {code}, which is no type of real number")
    if (byte_order := header.whole("byte order", "0")) > 1:
        raise header.fault("byte order", "must be 0 or 1")
    dtype = np.dtype("<>"[byte_order] + _TYPES[code])
    check_cube_size(header.path, shape, dtype.itemsize)
    offset = header.whole("header offset", "0")
    expected = offset + math.prod(shape) * dtype.itemsize
    with open_input(path) as stream:
        found = path.stat().st_size
        # A short footer is harmless. A whole row more means that the header is wrong.
        if not expected <= found < expected + shape[0] * shape[2] * dtype.itemsize:
            raise InputError(
                f"{path} has {found} bytes, but {header.path.name} implies {expected}. "
                "Copy the file again, or correct the header's sizes and data type."
            )
        values = np.fromfile(stream, dtype, math.prod(shape), offset=offset)
    stored = values.astype(dtype.newbyteorder("="), copy=False).reshape([shape[a] for a in axes])
    return stored.transpose(np.argsort(axes))


def _scaled(bands: Pixels, header: _Header) -> Pixels:
    gains, offsets = (header.numbers(f"data {n} values", len(bands)) for n in ("gain", "offset"))
    scale, blank = (header.numbers(k, 1) for k in ("reflectance scale factor", "data ignore value"))
    if all(values is None for values in (gains, offsets, scale, blank)):
        return bands
    if scale is not None and not scale[0] > 0:
        raise header.fault("reflectance scale factor", "must be above 0")
    check_cube_size(header.path, bands.shape, bytes_per_value=4)
    with np.errstate(all="ignore"):
        scaled = bands.astype(np.float32)
        if blank is not None:
            scaled[scaled == np.float32(blank[0])] = np.nan
        scaled *= 1 if gains is None else gains[:, None, None]
        scaled += 0 if offsets is None else offsets[:, None, None]
        scaled /= 1 if scale is None else scale[0]
    return scaled
