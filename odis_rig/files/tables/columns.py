"""Which columns of a table hold the wavelengths and the values, and the wavelengths' unit."""

import re

import numpy as np

from odis_rig.core.errors import InputError, MissingOptionError
from odis_rig.core.values import Floats
from odis_rig.files.tables import Table

_HEADING = r"wave|lambda|λ|wellen|longueur|longitud|波长|^%? ?(w|wl|nm)$"
_UNIT = r"(?<![a-z/])(?<!per )nm(?![a-z^-])"
_COUNTER_HEADING = r"^(index|idx|id|no\.?|nr\.?|#|row|band|channel|pixels?)( ?(no\.?|number|#))?$"
_SCATTER_HEADING = (
    r"(?<![a-z])(std|sd|se|sem|stdev|stddev|err|var|ci)(?![a-z])|deviat|error|uncert|sigma|spread|±"
    "|measured share"
)
_NO_LENGTH = r"wave.?number|cm\^?-1|1/cm|raman|(?<![a-z])ev(?![a-z])"
_NM_PER_UNIT = {
    r"nm|nanomet(er|re)s?": 1.0,
    r"[uμ]m|micromet(er|re)s?|microns?": 1e3,
    r"mm|millimet(er|re)s?": 1e6,
    r"å|[aå]ngstr[oö]ms?": 0.1,
}
_OTHER_UNITS = {"metres": 1e9, "millimetres": 1e6, "micrometres (µm)": 1e3, "ångströms": 0.1}
_PLAUSIBLE_NM = (250, 2000)


def nm_per_unit(text: str) -> float | None:
    """Return the size in nm of the unit of length that a text names, or None."""
    for names, factor in _NM_PER_UNIT.items():
        if re.search(rf"(?<![^\W_])({names})(?![^\W_])", text.casefold()):
            return factor
    return None


def wavelength_column(table: Table, before: int | None = None) -> tuple[int, Floats]:
    """Find the wavelength column by heading or by values. Return its index and its values in nm.

    Where several spectra stand side by side, `before` is the column of the one that is wanted.
    """
    named = _headed_as_wavelengths(table) or table.find(_UNIT)
    counters = table.find(_COUNTER_HEADING)
    columns = named or [index for index in table.numeric_columns if index not in counters]
    if not named and len(table.numeric_columns) == 2:
        columns = columns if columns[:1] == [table.numeric_columns[0]] else []
    if not columns:
        raise InputError(f"{table.path} has no column of wavelengths. Export it with them.")
    if named and before is not None:
        columns = [index for index in reversed(named) if index < before] + named
    axis = " ".join(table.stated(r"x.?(axis)?.?(units?|mode)|wavelength.?units?"))
    for index in columns:
        words = f"{table.names[index]} {axis}"
        factor = nm_per_unit(table.names[index]) or nm_per_unit(axis)
        if re.search(_NO_LENGTH, words):
            continue
        with np.errstate(over="ignore"):
            values = table.column(index) * (factor or 1)
        if _are_wavelengths(values, is_stated=factor is not None):
            return index, values if factor in (None, 1) else values.round(6)
    raise _no_wavelengths(table, columns[0], axis)


def value_columns(table: Table) -> list[int]:
    """List all numeric columns that do not hold wavelengths."""
    if len(table.numeric_columns) == 1:
        raise InputError(
            f"{table.path} has one column of numbers. It needs two columns, the wavelengths and "
            "their values, separated by commas, semicolons or tabs."
        )
    passed = {wavelength_column(table)[0], *_headed_as_wavelengths(table)}
    return [index for index in table.numeric_columns if index not in passed]


def likely_columns(table: Table) -> list[int]:
    """List the value columns without row counters and error bars. NO and Se are materials."""
    others, wavelength_index = value_columns(table), wavelength_column(table)[0]
    unlikely = [at for at in table.find(_COUNTER_HEADING) if "".join(table.cells(at)).isdigit()]
    unlikely += [at for at in table.find(_SCATTER_HEADING) if table.headings[at] != "Se"]
    unlikely += [index for index in table.find("^$") if index < wavelength_index]
    return [index for index in others if index not in unlikely] or others


def value_column(table: Table, headings: tuple[str, ...]) -> int:
    """Choose the column by the first pattern in `headings` that matches, or else the only one."""
    others = likely_columns(table)
    matches = ([index for index in table.find(heading) if index in others] for heading in headings)
    if len(chosen := next(filter(None, matches), others)) == 1:
        return chosen[0]
    if not chosen:
        raise InputError(f"{table.path} has only columns of wavelengths. Export their values too.")
    commas = "; with decimal commas, separate them by semicolons" * (table.separator == ",")
    raise MissingOptionError(
        f"{table.path}, line {next(iter(table.rows))}: several columns could hold the values: "
        f"{table.listed(chosen)}. Keep the wavelengths and one other column{commas}."
    )


def _headed_as_wavelengths(table: Table) -> list[int]:
    """List the wavelength columns. Jaz heads them W, but after another heading W is a material."""
    found = table.find(_HEADING)
    return [at for at in found if table.names[at] != "w" or table.names[found[0]] == "w"]


def _are_wavelengths(values_nm: Floats, *, is_stated: bool) -> bool:
    """Whether the values are plausible. A mostly infrared range needs a stated unit."""
    low_nm, high_nm = _PLAUSIBLE_NM
    reach = 0 < values_nm.min() <= high_nm and low_nm <= values_nm.max() < np.inf
    return bool(reach and (is_stated or np.sort(values_nm)[len(values_nm) // 2] <= high_nm))


def _no_wavelengths(table: Table, index: int, axis: str) -> InputError:
    values, (low_nm, high_nm) = table.column(index), _PLAUSIBLE_NM
    units = [
        name
        for name, factor in _OTHER_UNITS.items()
        if 100 / factor <= values.min() <= high_nm / factor and values.max() >= low_nm / factor
    ]
    cause = f"seem to be in {units[0]}" if units else "are not wavelengths of visible light"
    if re.search(_NO_LENGTH, f"{table.names[index]} {axis}"):
        cause = "are wavenumbers or energies"
    return InputError(
        f"{table.path}: the values in column {index + 1}, {values.min():g} to {values.max():g}, "
        f"{cause}. Give the wavelengths in nanometres, or name their unit in the heading."
    )
