"""The lines of a table, from text, from a workbook's sheets, or from a file of arrays."""

import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from odis_rig.core.errors import InputError
from odis_rig.files.inputs import MAX_TEXT_BYTES, decode_text, decoding, format_of, read_limited
from odis_rig.files.named_arrays import holds_arrays, named_arrays

MAX_LINES = 100_000
MAX_LINE_LENGTH = 100_000
_MAX_UNPACKED_BYTES = 32 * 2**20
_SPELLINGS = {
    **str.maketrans("−\u2019\xa0\u2007\u2009\u202f\u3000", "-'     "),
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},  # full-width digits and signs
}
_CONTROL_CODE = re.compile(rb"[\x01-\x08\x0e-\x19]")


def read_sheets(path: Path) -> dict[str, list[str]]:
    """Read the lines of each sheet, by name. A file that is no workbook has one sheet, ""."""
    found = format_of(path)
    if holds_arrays(path):
        return {"": _tabbed(path, _array_rows(path))}
    data = read_limited(path)
    if found == "ZIP" and b"xl/workbook.xml" in data:
        return _workbook(path, data)
    if found or len(_CONTROL_CODE.findall(data)) > 0.02 * len(data) + 4:
        raise InputError(
            f"{path} is a binary file{f' ({found})' if found else ''}, not text or an .xlsx "
            "workbook. Export it as text from the program that made it."
        )
    return {"": _lines(path, decode_text(data))}


def _workbook(path: Path, data: bytes) -> dict[str, list[str]]:
    import openpyxl  # slow to import

    with decoding(path), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of styles and drawings that it passes over
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(member.file_size for member in members) > _MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to over 32 MiB, the limit. Save one sheet of it.")
        sheets = {}
        for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True):
            sheet.reset_dimensions()  # some programs state them wrongly
            sheets[sheet.title] = _tabbed(path, (map(_as_shown, row) for row in sheet.iter_rows()))
        return sheets


def _as_shown(cell: Any) -> object:
    """Return a cell as Excel shows it. 20% is stored as 0.2, unless the sign is quoted text."""
    if isinstance(cell.value, int | float) and "%" in cell.number_format:
        is_fraction = "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format)
        return f"{cell.value * (100 if is_fraction else 1):.15g}%"
    return cell.value


def _array_rows(path: Path) -> list[list[object]]:
    """Arrange the file's longest vectors as columns, with their names as headings."""
    columns: dict[str, list[object]] = {}
    for name, array in named_arrays(path)[1].items():
        if len(array.shape) <= 2 and array.dtype.kind != "U" and 0 < array.nbytes <= MAX_TEXT_BYTES:
            values = np.atleast_2d(array[()])
            vectors = values.T if values.shape[0] > values.shape[1] else values
            for vector in vectors:
                heading = name if len(vectors) == 1 else f"column {len(columns) + 1}"
                columns[heading] = vector.tolist()
    length = max(map(len, columns.values()), default=0)
    longest = [[name, *values] for name, values in columns.items() if len(values) == length]
    return [list(row) for row in zip(*longest, strict=True)]


def _tabbed(path: Path, rows: Iterable[Iterable[object]]) -> list[str]:
    def text(cell: object) -> str:
        return "" if cell is None else " ".join(str(cell).replace('"', "").split())

    lines = ("\t".join(map(text, row)).rstrip() for row in islice(rows, MAX_LINES + 1))
    return _lines(path, "\n".join(lines))


def _lines(path: Path, text: str) -> list[str]:
    lines = re.split(r"\r\n|\n\r?|\r", unicodedata.normalize("NFC", text.translate(_SPELLINGS)))
    if len(lines) > MAX_LINES:
        raise InputError(f"{path} has over {MAX_LINES} lines, the limit for a table.")
    if max(map(len, lines)) > MAX_LINE_LENGTH:
        raise InputError(
            f"{path} has a line of over {MAX_LINE_LENGTH} characters. Save the table as CSV or "
            "tab-separated text, with one wavelength on each line."
        )
    return lines
