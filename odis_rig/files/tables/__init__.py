"""Tables of numbers as people and instruments save them."""

import csv
import math
import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

import numpy as np

from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats
from odis_rig.files.tables.sources import read_sheets

_SEPARATORS = "\t;| ,"  # where several fit equally, the first wins
_SAMPLED_LINES = 200
_NUMBER = re.compile(
    r"([+-]?(?:\d{1,3}(?:([.,' ])\d{3})(?:\2\d{3})*(?!\2)[.,]\d*|\d{1,3}(?:[' ]\d{3})+"
    r"|\d{1,3}(?:,\d{3}){2,}|\d{1,3}(?:\.\d{3}){2,}|\d+(?:\.\d*|,\d+)?|[.,]\d+)(?:e[+-]?\d+)?)"
    r" ?(nm|px|%)?",
    re.IGNORECASE,
)
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_UNIT_CELL = re.compile(r"[\[(].*[\])]|nm|px|pixels?|counts|%", re.IGNORECASE)
_COMMENT = re.compile(r"//|%|#(?!N/A$|[A-Z/0]+[!?]$)")  # not a spreadsheet's #DIV/0!
_GAP = re.compile(r"|[+-]?(nan|inf(inity)?)|n/?a|null|none|-+|\?|#N/A|#[A-Z/0]+[!?]", re.IGNORECASE)
_LABEL = re.compile(r".*[:=]|(?![oil]\d\d|\S+ (\d{3}|0)([.,]\d+)?$)[^\W\d].*", re.IGNORECASE)
"""This matches a text label, but not a mistyped number such as "l00" or "about 450"."""
_SUMMARY = re.compile("total|sum|mean|average", re.IGNORECASE)
_WAVELENGTH_LABEL = re.compile(r"[^\d.,+-]*(\d{3,4}(?:[.,]\d+)?) ?(?:nm)?", re.IGNORECASE)
_LEAST_IN_A_ROW = 8
_MOST_COLUMNS = 4096


@dataclass(frozen=True)
class Table:
    """A parsed table. Cells stay text until `column` converts them, so remarks do no harm."""

    path: Path
    preamble: str
    """All the text above the numbers."""
    headings: tuple[str, ...]
    """Each column's heading and unit as they are written, or "" where it has none."""
    numeric_columns: tuple[int, ...]
    rows: dict[int, list[str]]
    """The cells of each row, by line number."""
    separator: str

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The headings in plain lower case, for patterns to search."""
        return tuple(unicodedata.normalize("NFKC", one).casefold() for one in self.headings)

    def find(self, pattern: str) -> list[int]:
        """List the numeric columns whose heading matches this regular expression."""
        return [index for index in self.numeric_columns if re.search(pattern, self.names[index])]

    def stated(self, key: str) -> list[str]:
        """List, in lower case, the values of preamble lines whose key ends in this pattern."""
        line = rf"(?m)^[^\n:=,;\t]{{0,40}}?(?:{key})\"? *[:=,;\t]+ *(?P<value>.+)"
        return [match["value"] for match in re.finditer(line, self.preamble.casefold())]

    def listed(self, columns: list[int]) -> str:
        words = (f"{index + 1} {self.headings[index]!r}" for index in columns[:20])
        return ", ".join(word.removesuffix(" ''") for word in words)

    def has_percent_cells(self, index: int) -> bool:
        """Whether the column's cells end in %. Raise if only some of them do."""
        found = any(cell.endswith("%") for cell in self.cells(index))
        for line, cell in zip(self.rows, self.cells(index), strict=True):
            if found and re.search("[1-9]", cell) and not cell.endswith("%"):
                raise InputError(
                    f"{self.path}, line {line}: {cell} has no percent sign, though other cells of "
                    f"column {index + 1} have one. Give the whole column one format."
                )
        return found

    def cells(self, index: int) -> list[str]:
        return [cells[index] if index < len(cells) else "" for cells in self.rows.values()]

    def column(self, index: int, *, gaps: bool = False) -> Floats:
        """Convert a column to numbers. With `gaps`, an empty or no-value cell gives NaN."""
        cells = zip(self.rows, self.cells(index), strict=True)
        return np.array(
            [
                np.nan if gaps and _GAP.fullmatch(cell) else self._number(line, index, cell)
                for line, cell in cells
            ]
        )

    def _number(self, line: int, index: int, cell: str) -> float:
        if match := _NUMBER.fullmatch(cell):
            digits = re.sub("[' ]", "", match[1])
            mark = self._decimal_mark(digits, line)
            digits = digits.replace("," if mark == "." else ".", "").replace(",", ".")
            if math.isfinite(value := float(digits)):
                return value
        raise InputError(
            f"{self.path}, line {line}: column {index + 1} "
            f"{f'holds {cell!r}' if cell else 'is empty'}, where a number is needed. "
            "Correct the line or delete it."
        )

    def _decimal_mark(self, digits: str, line: int) -> str:
        if not _THOUSANDS_OR_DECIMALS.fullmatch(digits):
            return _evident_mark(digits) or "."
        if len(self._marks) == 1:
            return next(iter(self._marks))
        if "," not in digits and not self._marks:
            return "."
        raise InputError(
            f"{self.path}, line {line}: {digits} is ambiguous, as it may have thousands or "
            "decimals. Save the numbers with a decimal point and no thousands separator."
        )

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the table's unambiguous numbers use."""
        matches = (_NUMBER.fullmatch(cell) for cells in self.rows.values() for cell in cells)
        return {_evident_mark(match[1]) for match in matches if match} - {""}


def read_table(path: Path) -> Table:
    first, *others = read_tables(path).values()
    if others:
        raise InputError(
            f"{path} has tables on several sheets. Save the one you need as its own file."
        )
    return first


def read_tables(path: Path) -> dict[str, Table]:
    """Read each sheet's table, by the sheet's name. A text file has one table, named ""."""
    tables, faults = {}, []
    for name, lines in read_sheets(path).items():
        try:
            tables[name] = _parse(path, lines, "\t" if name else _choose_separator(lines))
        except InputError as fault:
            if sum(bool(re.match(r"\s*\d", line)) for line in lines) >= _LEAST_IN_A_ROW:
                raise  # This sheet holds data, not notes, so it must not be skipped.
            faults.append(fault)
    if not tables:
        raise faults[0] if faults else InputError(f"{path} has no sheet. Save it again.")
    return tables


def _parse(path: Path, lines: list[str], separator: str) -> Table:
    cells = {number: _split(line, separator) for number, line in enumerate(lines, start=1)}
    cells = _upright(cells) or cells
    if max(map(len, cells.values())) > _MOST_COLUMNS:
        raise InputError(f"{path} has over {_MOST_COLUMNS} columns, the limit. Keep fewer.")
    numeric = {
        number: _numeric_columns(row) for number, row in cells.items() if not _is_comment(row)
    }
    layouts = Counter(columns for columns in numeric.values() if columns)
    if not layouts:
        raise InputError(f"{path} holds no table of numbers. Save it as CSV or tab-separated text.")
    columns = max(layouts, key=lambda layout: layouts[layout] * len(layout))
    first, last = _data_span(cells, numeric, columns)
    above = [cells[number] for number in range(1, first) if cells[number]]
    ignored = {(), *map(tuple, above)}  # empty lines, and repeats of the heading
    rows = {
        number: cells[number]
        for number in range(first, last + 1)
        if number in numeric and (numeric[number] or tuple(cells[number]) not in ignored)
    }
    # A column with many empty cells is still a column.
    numbers = Counter(index for line in rows for index in numeric[line])
    filled = Counter(
        at for row in rows.values() for at, cell in enumerate(row) if not _GAP.fullmatch(cell)
    )
    sparse = (index for index, count in numbers.items() if count > max(2, filled[index] / 2))
    columns = tuple(sorted({*columns, *sparse}))
    names = _headings(above, rows[first], columns, separator)
    _check_widths(path, rows, numeric, len(names))
    names += [""] * (columns[-1] + 1 - len(names))
    preamble = "\n".join(separator.join(row) for row in above)
    return Table(path, preamble, tuple(names), columns, rows, separator)


def _upright(cells: dict[int, list[str]]) -> dict[int, list[str]] | None:
    """Transpose a table whose wavelengths run along a row, as in CGATS. Otherwise return None."""
    wide = [number for number, row in cells.items() if len(row) >= _LEAST_IN_A_ROW]
    if not wide:
        return None
    head, *others = (cells[number] for number in wide)
    labels = {
        at: match[1] for at, cell in enumerate(head) if (match := _WAVELENGTH_LABEL.fullmatch(cell))
    }
    steps = np.diff([float(text.replace(",", ".")) for text in labels.values()])
    if len(labels) < _LEAST_IN_A_ROW or not (all(steps > 0) or all(steps < 0)):
        return None
    start = min(labels)
    samples = [row for row in others if 2 * len(row) > len(head) and _numeric_columns(row)]
    firsts = [_WAVELENGTH_LABEL.fullmatch(row[0]) for row in samples]
    if not samples or (len(samples) > 3 and all(firsts) and len({row[0] for row in samples}) > 3):
        return None  # numbered headings, over wavelengths that run down the first column
    names = [next(filter(_LABEL.fullmatch, row[:start]), " ".join(row[:start])) for row in samples]
    rows = [
        *(cells[number] for number in range(1, wide[0])),
        ["wavelength", *(name or f"row {at}" for at, name in enumerate(names, start=1))],
        *([text, *("".join(row[at : at + 1]) for row in samples)] for at, text in labels.items()),
    ]
    return dict(enumerate(rows, start=1))


def _choose_separator(lines: list[str]) -> str:
    """csv.Sniffer would split `450,5 0,82` at its commas, and finds nothing under a preamble."""
    sample = lines[:: len(lines) // _SAMPLED_LINES + 1]

    def fit(separator: str) -> float:
        """Score higher for many similar lines with at least two numbers and little text."""
        scores: defaultdict[tuple[int, ...], float] = defaultdict(float)
        for row in (_split(line, separator) for line in sample):
            if layout := _numeric_columns(row):
                scores[layout] += min(len(layout), 2) - 0.1 * (len(layout) < sum(map(bool, row)))
        return max(scores.values(), default=0)

    return max(_SEPARATORS, key=fit)


def _split(line: str, separator: str) -> list[str]:
    line = re.sub(r"(?<=\d)\s+#.*", "", line)
    if separator == " ":
        line = " ".join(line.split())
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    cells = [cell.strip().strip("'") for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _numeric_columns(row: list[str]) -> tuple[int, ...]:
    return tuple(index for index, cell in enumerate(row) if _NUMBER.fullmatch(cell))


def _is_comment(row: list[str]) -> bool:
    return bool(row and _COMMENT.match(row[0]))


def _data_span(
    cells: dict[int, list[str]], numeric: dict[int, tuple[int, ...]], columns: tuple[int, ...]
) -> tuple[int, int]:
    """Find the first and last data line. Broken lines next to them count as data, not titles."""

    def is_data(line: int) -> bool:
        row = cells[line] if line in numeric else []
        key = "".join(row[columns[0] :][:1])
        if (
            not row
            or row[0].endswith((":", "="))
            or _SUMMARY.fullmatch(row[0])
            or (_LABEL.fullmatch(key) and not _GAP.fullmatch(key))
        ):
            return False
        mistyped = len(row) == 1 and re.fullmatch(r"\d\S*", row[0])
        return bool(mistyped or set(numeric[line]) & set(columns))

    counts = Counter(found for found in numeric.values() if found[1:] and found[0] == columns[0])
    whole = [n for n, found in numeric.items() if set(found) >= set(columns) or counts[found] >= 10]
    if whole[1:] and _SUMMARY.fullmatch(name := cells[whole[-1]][0]):  # unless a sample's name
        whole = whole if sum(cells[line][0] == name for line in whole) > 1 else whole[:-1]
    first, last = whole[0], whole[-1]
    while is_data(first - 1):
        first -= 1
    while is_data(last + 1):
        last += 1
    return first, last


def _headings(
    above: list[list[str]], first_row: list[str], columns: tuple[int, ...], separator: str
) -> list[str]:
    """Read the headings above the numbers. Join two lines if the lower one holds units."""
    lines = above[-2:]
    if separator == " ":  # a unit stays with its name
        word = r"(?<=\S )% (?=[^\W\d])\S+|\S+(?: [(\[][^)\]]{0,40}[)\]]| %$)?"
        lines = [
            row if len(row) <= len(first_row) else re.findall(word, " ".join(row)) for row in lines
        ]
    lines = [
        row[1:] if row[0] in ("#", "%") and len(row) > len(first_row) else row for row in lines
    ]
    if lines and _numeric_columns(lines[-1]) and not re.search("wave|nm", lines[-1][0], re.I):
        return []  # the last of a list of names and values
    names_wavelength = ["wave" in "".join(row).casefold() for row in lines]
    has_units = lines and any(_UNIT_CELL.fullmatch(cell) for cell in lines[-1])
    if not has_units and names_wavelength != [True, False]:
        lines = lines[-1:]
    lines = [row for row in lines if len(row) > columns[-1] or len(columns) > 2 <= len(row)]
    names = (" ".join(parts).removesuffix(" -") for parts in zip_longest(*lines, fillvalue=""))
    return [name.lstrip("# ").rstrip() for name in names]


def _check_widths(
    path: Path, rows: dict[int, list[str]], numeric: dict[int, tuple[int, ...]], headings: int
) -> None:
    """Refuse a line with too many numbers, as decimal commas in a CSV file give."""
    width = headings or min(len(cells) for line, cells in rows.items() if numeric[line])
    for line, cells in rows.items():
        if numeric[line] and numeric[line][-1] >= width:
            raise InputError(
                f"{path}, line {line}: this line has {len(cells)} values, but "
                f"{'the heading has' if headings else 'another line has'} {width}. Give every "
                "line the same columns; with decimal commas, separate them by semicolons."
            )


def _evident_mark(digits: str) -> str:
    marks = re.findall("[.,]", digits)
    if not marks or _THOUSANDS_OR_DECIMALS.fullmatch(digits):
        return ""
    if marks.count(marks[-1]) > 1:  # only thousands repeat
        return "," if marks[-1] == "." else "."
    return str(marks[-1])
