"""One spectrum out of several: on sheets, in blocks, in a long table, or side by side."""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from odis_rig.core.errors import InputError, MissingOptionError
from odis_rig.core.values import Floats
from odis_rig.files.tables import Table, read_tables
from odis_rig.files.tables.columns import likely_columns, value_columns, wavelength_column

_VISIBLE_NM = (400, 700)
_SAMPLE_HEADING = r"^(sample|specimen|name|label|id|material|patch)([ _]?(name|id))?$"
_NAMING_COLUMNS = 16
_SPLICE_NM = 60


def choose_sheet(path: Path, column: str | None) -> tuple[Table, str | None]:
    """The table, and what is left to choose. `sheet/heading` chooses both."""
    tables = read_tables(path)
    for name, table in tables.items():
        if name and column and f"{column}/".casefold().startswith(f"{name}/".casefold()):
            return table, column[len(name) + 1 :] or None
    long = {name: table for name, table in tables.items() if _has_wavelengths(table)}
    if len(long) > 1:
        names = ", ".join(map(repr, long))
        raise MissingOptionError(f"{path} holds several spectra, on the sheets {names}. Keep one.")
    return next(iter((long or tables).values())), column


def spectra_in(tables: dict[str, Table]) -> list[tuple[str, str]]:
    """Each spectrum's name, and the `column` that chooses it."""
    found = []
    sheets = {name: one for name, one in tables.items() if not name or _has_wavelengths(one)}
    for sheet, table in sheets.items():
        own = _samples_in(table)
        if not own and not table.find("^d(ark|$)"):  # beside a dark, the columns are one spectrum's
            own = [
                (table.as_written(table.names[index] or f"column {index + 1}"), str(index + 1))
                for index in likely_columns(table, wavelength_column(table)[0])
            ]
        if len(own) < 2:
            found.append((sheet, sheet))
        else:
            named, chosen = f"{sheet} " * (len(sheets) > 1), f"{sheet}/" * bool(sheet)
            found += [(named + name, chosen + column) for name, column in own]
    return found


def _samples_in(table: Table) -> list[tuple[str, str]]:
    try:
        choose_sample(table, None)
    except MissingOptionError:
        index = next(at for at, name in enumerate(table.names) if re.search(_SAMPLE_HEADING, name))
        spelt: dict[str, str] = {}
        for name in table.cells(index):
            spelt.setdefault(name.casefold(), name)
        return [(name, name) for name in spelt.values()]
    return []


def _has_wavelengths(table: Table) -> bool:
    try:
        return len(wavelength_column(table)[1]) > 2 and len(table.numeric_columns) > 1
    except InputError:
        return bool(table.find("wave"))


def choose_sample(table: Table, column: str | None) -> tuple[Table, str | None]:
    """In a long table, a column names each row's sample."""
    for index, heading in enumerate(table.names[:_NAMING_COLUMNS]):
        cells = [cell.casefold() for cell in table.cells(index)]
        names = list(dict.fromkeys(cells))
        if not 1 < len(names) <= len(cells) / 3:
            continue
        is_text = index not in table.numeric_columns
        # Beside a dark column, or as the only values, "sample" heads counts.
        is_id = "".join(names).isdigit() and len(table.numeric_columns) > 2
        names_samples = re.search(_SAMPLE_HEADING, heading) and (
            is_text or (is_id and not table.find("^dark"))
        )
        if column and column.casefold() in names and (is_text or names_samples):
            rows = zip(table.rows.items(), cells, strict=True)
            own = dict(row for row, cell in rows if cell == column.casefold())
            if len(own) == 1:
                raise InputError(
                    f"{table.path}, line {next(iter(own))}: no other line is of the sample "
                    f"{column[:60]!r}. Correct its name, or delete the line."
                )
            others = tuple(other for other in table.numeric_columns if other != index)
            return replace(table, rows=own, numeric_columns=others), None
        if names_samples and all(names):
            listed = ", ".join(map(repr, names[:20]))
            raise MissingOptionError(f"{table.path} holds several spectra: {listed}. Keep one.")
    _refuse_blocks(table)
    return table, column


def named_column(table: Table, wavelength_index: int, column: str) -> int:
    asked, others = column.strip().casefold(), value_columns(table, wavelength_index)
    found = (
        [index for index in others if table.names[index] == asked]
        or [index for index in others if str(index + 1) == asked]
        or [index for index in others if asked in table.names[index] and not asked.isdigit()]
    )
    if len(found) != 1:
        listed = ", ".join(f"{index + 1} {table.names[index]!r}" for index in others[:20])
        raise InputError(
            f"{table.path} has {'several columns' if found else 'no column'} of values named "
            f"{column!r}. Give the heading or the number of one of: {listed}."
        )
    return found[0]


def refuse_several(path: Path, wavelengths_nm: Floats, values: Floats) -> None:
    """Two spectrometers' ranges overlap a little at a splice; two spectra overlap widely."""
    distinct_nm = np.unique([wavelengths_nm, np.nan_to_num(values)], axis=1)[0]
    counts = np.unique(distinct_nm, return_counts=True)[1]
    is_several = (counts > 1).mean() > 0.5
    turns = np.flatnonzero(np.diff(np.diff(wavelengths_nm) < 0)) + 1
    is_repeated_whole = len(distinct_nm) <= len(wavelengths_nm) / 2
    is_shuffled = len(turns) > len(wavelengths_nm) / 5
    if not (is_repeated_whole or is_shuffled):
        spans = sorted(
            (run.min(), run.max()) for run in np.split(wavelengths_nm, turns + 1) if len(run) > 2
        )
        for (low, high), (start, end) in pairwise(spans):
            in_sight_nm = min(high, end, _VISIBLE_NM[1]) - max(start, _VISIBLE_NM[0])
            is_several |= (
                in_sight_nm > _SPLICE_NM
                or min(high, end) - start > min(high - low, end - start) / 2
            )
    if is_several:
        raise InputError(
            f"{path} holds several spectra, as its wavelengths repeat. Keep one, or give each a "
            "column of its own."
        )


def _refuse_blocks(table: Table) -> None:
    """The titles between blocks of numbers would otherwise be called broken lines."""
    starts = Counter(cells[0] for cells in table.rows.values() if cells)
    titles = sum(not re.search(r"^[+-]?[\d.]", start) for start in starts)
    if (
        table.numeric_columns[0] == 0
        and titles
        and sum(n > 1 for n in starts.values()) > len(starts) / 2 > 2
    ):
        raise InputError(f"{table.path} holds several spectra, in blocks. Keep one.")
