"""Choosing among several spectra: on sheets, in blocks, in a long table, or side by side."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from odis_rig.core.errors import InputError, MissingOptionError
from odis_rig.core.values import Floats
from odis_rig.files.tables import Table, read_tables
from odis_rig.files.tables.columns import likely_columns, value_columns, wavelength_column

DARK_HEADING = r"^dark(?![ _]?(?!spec|count|signal|ref|current)[a-z])"  # not "dark skin"
_VISIBLE_NM = (400, 700)
_SAMPLE_HEADING = r"^(sample|specimen|name|label|id|material|patch)([ _]?(name|id))?$"
_NAMING_COLUMNS = 16
_SPLICE_NM = 60


def choose_spectrum(path: Path, asked: str) -> tuple[Table, int | None]:
    """Return the rows that `asked` names, and the column if it names one (`sheet/heading`)."""
    tables, (sheet, _, rest) = read_tables(path), asked.partition("/")
    if sheet and (named := _matching(tables, sheet)):
        tables, asked = {named[0]: tables[named[0]]}, rest
    table, *others = (sheets := _sheets_of_spectra(tables)).values()
    if others:
        names = ", ".join(map(repr, sheets))
        raise MissingOptionError(f"{path} holds several spectra, on the sheets {names}. Keep one.")
    if not (samples := _samples(table, asked)):
        return table, _named_column(table, asked.strip()) if asked else None
    if len(named := _matching(samples, asked)) != 1:
        names = ", ".join(map(repr, list(samples)[:20]))
        raise MissingOptionError(f"{path} holds several spectra: {names}. Keep one.")
    return samples[named[0]], None


def spectra_in(tables: dict[str, Table]) -> Iterator[tuple[str, Table, int | None]]:
    """Yield each spectrum's name, its rows, and its column if there are several."""
    sheets = _sheets_of_spectra(tables)
    for sheet, table in sheets.items():
        prefix = f"{sheet} " * (len(sheets) > 1)
        is_raw = table.find(DARK_HEADING) or table.names[:2] == ("w", "d")  # all of one spectrum
        if samples := _samples(table):
            yield from ((prefix + name, rows, None) for name, rows in samples.items())
        elif is_raw or len(columns := likely_columns(table)) < 2:
            yield sheet, table, None
        else:
            for index in columns:
                yield prefix + (table.headings[index] or f"column {index + 1}"), table, index


def _matching(names: Iterable[str], asked: str) -> list[str]:
    """Match names. Letter case counts only if it tells two names apart, as with CO and Co."""
    alike = [name for name in names if name.casefold() == asked.casefold()]
    return [name for name in alike if name == asked] or alike


def _sheets_of_spectra(tables: dict[str, Table]) -> dict[str, Table]:
    def holds_spectra(table: Table) -> bool:
        try:
            return len(wavelength_column(table)[1]) > 2 and len(table.numeric_columns) > 1
        except InputError:
            return bool(table.find("wave"))

    found = {name: table for name, table in tables.items() if not name or holds_spectra(table)}
    return found or dict([*tables.items()][:1])


def _samples(table: Table, asked: str = "") -> dict[str, Table]:
    """Split a long table, in which a column names each row's sample, into one table per sample."""
    for index, heading in enumerate(table.names[:_NAMING_COLUMNS]):
        names = set(table.cells(index))
        is_text = index not in table.numeric_columns
        # Beside a dark column, or as the only values, "sample" heads counts.
        is_id = "".join(names).isdigit() and len(table.numeric_columns) > 2
        is_name = is_text or (is_id and not table.find(DARK_HEADING))
        is_headed = is_name and re.search(_SAMPLE_HEADING, heading) and all(names)
        is_asked = is_text and asked and _matching(names, asked)
        if (is_headed or is_asked) and 1 < len(names) <= len(table.rows) / 3:
            others = tuple(other for other in table.numeric_columns if other != index)
            samples = _grouped(replace(table, numeric_columns=others), table.cells(index))
            return samples if len(samples) > 1 or is_asked else {}
    _refuse_blocks(table)
    return {}


def _grouped(table: Table, names: list[str]) -> dict[str, Table]:
    """Group rows by name. Join names that differ in case if their wavelengths form one run."""
    wavelengths_nm, folded = wavelength_column(table)[1], np.array([n.casefold() for n in names])
    steps_nm = {name: np.diff(wavelengths_nm[folded == name]) for name in set(folded)}
    is_one = {name: all(steps > 0) or all(steps < 0) for name, steps in steps_nm.items()}
    spellings: dict[str, str] = {}
    samples: defaultdict[str, dict[int, list[str]]] = defaultdict(dict)
    for (line, cells), name, key in zip(table.rows.items(), names, folded, strict=True):
        samples[spellings.setdefault(key, name) if is_one[key] else name][line] = cells
    return {name: replace(table, rows=rows) for name, rows in samples.items()}


def _named_column(table: Table, asked: str) -> int:
    headings = {index: table.headings[index] for index in value_columns(table)}
    named = _matching(headings.values(), asked)
    found = (
        [index for index, name in headings.items() if name in named]
        or [index for index in headings if str(index + 1) == asked]
        or [at for at in headings if asked.casefold() in table.names[at] and not asked.isdigit()]
    )
    if len(found) != 1:
        raise InputError(
            f"{table.path} has {'several columns' if found else 'no column'} of values named "
            f"{asked!r}. Give the heading or the number of one of: {table.listed([*headings])}."
        )
    return found[0]


def refuse_several(path: Path, wavelengths_nm: Floats, values: Floats) -> None:
    """Refuse wavelength ranges that overlap widely. Spliced spectrometers overlap only a little."""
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
    """Refuse spectra in blocks. Their titles would otherwise be reported as broken lines."""
    starts = Counter(cells[0] for cells in table.rows.values() if cells)
    titles = sum(not re.search(r"^[+-]?[\d.]", start) for start in starts)
    if (
        table.numeric_columns[0] == 0
        and titles
        and sum(n > 1 for n in starts.values()) > len(starts) / 2 > 2
    ):
        raise InputError(f"{table.path} holds several spectra, in blocks. Keep one.")
