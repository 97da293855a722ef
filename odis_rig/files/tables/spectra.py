"""Spectrometer exports, and lists of a source's lines."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats
from odis_rig.files.tables import Table, read_table
from odis_rig.files.tables.columns import value_column, wavelength_column

Quantity = Literal[
    "counts", "energy", "photons", "reflectance", "transmittance", "absorbance", "unknown"
]

_QUANTITY_HEADINGS: dict[Quantity, str] = {
    "reflectance": "reflect",
    "transmittance": "transmi",
    "absorbance": "absorb",
    "photons": "photon|mol(?![a-z])",
    "energy": r"radian|power|watt|(?<![a-z])[umμ]?w ?/",
    "counts": "counts|scope",
}
_RESULT_HEADINGS = (
    "|".join(heading for name, heading in _QUANTITY_HEADINGS.items() if name != "counts"),
    "^p$|processed|corrected",  # Ocean's Jaz heads its columns W, D, R, S and P
    "^sample",
    "intensity|value|counts",
)
_STRENGTH_HEADING = "strength|intensit|power|weight|amplitude|height|^rel|^i$"
_VISIBLE_NM = (380, 780)
_WIDTH_HEADING = "width|fwhm"


@dataclass(frozen=True, eq=False)
class Spectrum:
    wavelengths_nm: Floats
    """Rising, with no repeats."""
    values: Floats
    """As in the file, but a fraction where the heading says percent."""
    quantity: Quantity
    """What the file says that it holds. "energy" and "photons" are radiance or irradiance."""

    def means(self, low_nm: Floats, high_nm: Floats) -> Floats:
        """The mean over each span, by integration, so that no narrow line is missed."""
        nodes_nm = np.union1d(self.wavelengths_nm, np.r_[low_nm, high_nm])
        values = np.interp(nodes_nm, self.wavelengths_nm, self.values)
        areas = np.r_[0, np.cumsum(np.diff(nodes_nm) * (values[1:] + values[:-1]) / 2)]
        low, high = (np.interp(ends_nm, nodes_nm, areas) for ends_nm in (low_nm, high_nm))
        return np.asarray((high - low) / (high_nm - low_nm))


@dataclass(frozen=True, eq=False)
class LineList:
    wavelengths_nm: Floats
    strengths: Floats | None = None
    """Relative; None where the list gives none."""
    widths_nm: Floats | None = None
    """Full widths at half maximum; None where the list gives none."""


def read_spectrum(path: Path) -> Spectrum:
    table = read_table(path)
    wavelength_index, wavelengths_nm = wavelength_column(table)
    index = value_column(table, wavelength_index, _RESULT_HEADINGS)
    heading, values = table.names[index], table.column(index)
    if heading.startswith("sample") and (darks := table.find("^dark")):
        values = values - table.column(darks[0])
    if re.search("%|percent", heading):
        values = values / 100
    # Spliced spectra overlap where two spectrometers meet.
    wavelengths_nm, groups, counts = np.unique(
        wavelengths_nm, return_inverse=True, return_counts=True
    )
    if len(wavelengths_nm) < 2:
        raise InputError(f"{path} holds one wavelength. A spectrum needs a line for each of many.")
    return Spectrum(wavelengths_nm, np.bincount(groups, values) / counts, _quantity(table, heading))


def read_lines(path: Path) -> LineList:
    """Wavelengths in one column, or on one line; then, optionally, strengths and widths."""
    table = read_table(path)
    index, wavelengths_nm = wavelength_column(table)
    strengths, widths = table.find(_STRENGTH_HEADING), table.find(_WIDTH_HEADING)
    if len(table.numeric_columns) > 1 and not any(table.names):
        _refuse_doubtful_second_column(table)
        values = np.concatenate([table.column(other) for other in table.numeric_columns])
        if (
            len(table.rows) == 1
            and _VISIBLE_NM[0] <= values.min() <= values.max() <= _VISIBLE_NM[1]
        ):
            return LineList(np.sort(values))
        strengths = [value_column(table, index, ())]
    order = np.argsort(wavelengths_nm)
    extras = [table.column(found[0])[order] if found else None for found in (strengths, widths)]
    if any(extra is not None and (extra.min() < 0 or not extra.any()) for extra in extras):
        raise InputError(f"{path}: the lines' strengths and widths must be positive.")
    return LineList(wavelengths_nm[order], *extras)


def _quantity(table: Table, heading: str) -> Quantity:
    if "absolute irradiance" in table.preamble.casefold():
        return "energy"
    named = (name for name, pattern in _QUANTITY_HEADINGS.items() if re.search(pattern, heading))
    return next(named, "unknown")


def _refuse_doubtful_second_column(table: Table) -> None:
    """With no heading, `546,07` is one wavelength as well as a wavelength and its strength."""
    whole_numbers = all("".join(cells).isdigit() for cells in table.rows.values())
    if table.separator == "," and len(table.numeric_columns) == 2 and whole_numbers:
        line, cells = next(iter(table.rows.items()))
        raise InputError(
            f"{table.path}, line {line}: {','.join(cells)} is ambiguous, as the comma may mark "
            "decimals or a second column. Use decimal points, or add the heading "
            "wavelength_nm,strength."
        )
