"""Which column of a table holds the wavelengths, and whether they are in nanometres."""

import numpy as np

from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats
from odis_rig.files.tables import Table

_HEADING = r"wave|lambda|λ|wellen|longueur|longitud|波长|^(w|wl|nm)$"
_UNIT = r"(?<![a-z/])nm(?![a-z])"
_COUNTER_HEADING = r"^(|index|idx|id|no\.?|nr\.?|#|row|band|pixel)$"
_OTHER_UNITS = {"metres": 1e9, "millimetres": 1e6, "micrometres (µm)": 1e3, "ångströms": 0.1}
_PLAUSIBLE_MEDIAN_NM = (250, 2000)


def wavelength_column(table: Table) -> tuple[int, Floats]:
    """The column that is headed so, or else the first that looks like it; and its values."""
    named = table.find(_HEADING) or table.find(_UNIT)
    candidates = {index: table.column(index) for index in named or table.numeric_columns}
    for index, values in candidates.items():
        if _is_plausible(values):
            return index, values
    index, values = next(iter(candidates.items()))
    units = [name for name, factor in _OTHER_UNITS.items() if _is_plausible(values, factor)]
    cause = f"seem to be in {units[0]}" if units else "are not wavelengths of visible light"
    raise InputError(
        f"{table.path}: the values in column {index + 1}, {values.min():g} to {values.max():g}, "
        f"{cause}. Give the wavelengths in nanometres."
    )


def value_column(table: Table, wavelength_index: int, headings: tuple[str, ...]) -> int:
    """The column that fits the first of `headings` to fit any, or else the only other one."""
    others = [index for index in table.numeric_columns if index != wavelength_index]
    others = [i for i in others if i not in table.find(_COUNTER_HEADING)] or others
    matches = ([index for index in table.find(heading) if index in others] for heading in headings)
    chosen = next(filter(None, matches), others)
    if len(chosen) == 1:
        return chosen[0]
    if not chosen:
        raise InputError(
            f"{table.path} has one column of numbers. It needs wavelengths and their values, "
            "separated by commas, semicolons or tabs."
        )
    listed = ", ".join(repr(table.names[index] or index + 1) for index in chosen)
    raise InputError(
        f"{table.path}, line {next(iter(table.rows))}: the values could be in any of the columns "
        f"{listed}. Keep the wavelengths and one other column; with decimal commas, separate "
        "them by semicolons."
    )


def _is_plausible(values: Floats, nm_per_unit: float = 1) -> bool:
    low, high = (limit_nm / nm_per_unit for limit_nm in _PLAUSIBLE_MEDIAN_NM)
    return bool(values.min() > 0 and low <= np.sort(values)[len(values) // 2] <= high)
