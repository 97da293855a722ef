"""Reading spectrometer exports and lists of emission lines."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np

from odis_rig.core.bands import RANGE_NM, Bands
from odis_rig.core.cube import CubeUnit
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats
from odis_rig.files.tables import Table, read_table
from odis_rig.files.tables.choice import DARK_HEADING, choose_spectrum, refuse_several
from odis_rig.files.tables.columns import value_column, wavelength_column

Quantity = Literal[
    "counts", "energy", "photons", "reflectance", "transmittance", "absorbance", "unknown"
]

UNIT_OF: dict[Quantity, CubeUnit] = {
    "counts": "sensor signal",
    "energy": "relative radiance (energy)",
    "photons": "relative radiance (photons)",
    "reflectance": "reflectance",
    "transmittance": "reflectance",
    "absorbance": "reflectance",
}
"""Each quantity can be compared with a cube of this unit."""
FILL_GAPS = "If empty cells mean that there is no light, fill them with 0."
ABSORBANCE = r"absorban|absorbenz|optical density|log(10)? ?\(? ?1 ?/ ?[rt]"
_QUANTITY_HEADINGS: dict[Quantity, str] = {
    "absorbance": rf"{ABSORBANCE}|^\W*(abs|od)\W*(m?au\W*)?$",
    "reflectance": r"reflect|% ?r(?![a-z])|(?<![a-z])r\W{0,2}%",
    "transmittance": r"transmi|% ?t(?![a-z])|(?<![a-z])t\W{0,2}%",
    "photons": "photon|mol(?![a-z])",
    "energy": r"radian|power|watt|(?<![a-z])[umμ]?w ?/",
    "counts": "counts|scope|sensor signal",
}
_MODE_KEYS = (
    r"mode|technique|(?<![a-z])y.?(axis)?.?(units?|label|type)?|ordinate|quantity|^\W*units?"
    r"|(data|measurement|spectrum).?type|measurement"
)
_PERCENT = "%|per.?cent"
_GRADE = r"(?<![\w.–-])\d+(\.\d+)?%(?![a-z])"  # part of a name, as in "grey 18%"
_NOT_LINEAR = r"kubelka|(?<![a-z])(k/s|f\(r\)|dbm?|mau)(?![a-z])|derivative"
_NOT_MEASURED = r", inferred\]$| measured share( \[.*\])?$"
"""Tables of `odis spectrum` head inferred values so. An unmeasured area has only its share."""
_BLANKS = (-999, -9999, -32768, -1.23e34)
"""Spectral libraries write these numbers for a missing value."""
_RESULT_HEADINGS = (
    "|".join(heading for name, heading in _QUANTITY_HEADINGS.items() if name != "counts"),
    "^p$|processed|corrected",  # Ocean's Jaz heads its columns W, D, R, S and P
    "^sample",
    "intensity|value|counts",
)
_STRENGTH_HEADING = "strength|intensit|power|weight|amplitude|height|^rel|^i$"
_WIDTH_HEADING = "width|fwhm"


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A spectrum at the wavelengths of the file that it was read from.

    Attributes
    ----------
    wavelengths_nm : ndarray, shape (samples,)
        The wavelengths that have a value, in nm. They rise, and none is repeated.
    values : ndarray, shape (samples,)
        The value at each wavelength. Values that are known to be in percent are divided by 100.
    quantity : str
        What the values are: ``"counts"``, ``"energy"``, ``"photons"``, ``"reflectance"``,
        ``"transmittance"``, ``"absorbance"`` or ``"unknown"``. Energy and photons stand for
        radiance or irradiance.
    was_percent : bool
        Whether the file says that its values are in percent.
    remarks : str
        The text above the table, in lower case, if the file names no quantity.
    gaps : mapping of float to str
        The wavelengths, in nm, at which a value is missing between other values. Each is mapped
        to its file and line.
    """

    wavelengths_nm: Floats
    values: Floats
    quantity: Quantity
    was_percent: bool = False
    remarks: str = ""
    gaps: Mapping[float, str] = field(default_factory=dict)

    def means(self, low_nm: Floats, high_nm: Floats) -> Floats:
        """Return the mean value over each of several wavelength ranges.

        The spectrum is integrated, so a narrow line counts in full. It is interpolated linearly,
        also across `gaps`, and keeps its first and last value beyond its ends.

        Parameters
        ----------
        low_nm, high_nm : ndarray, shape (ranges,)
            The ends of each range, in nm.

        Returns
        -------
        ndarray, shape (ranges,)
            The means, in the unit of `values`.
        """
        nodes_nm = np.union1d(self.wavelengths_nm, np.r_[low_nm, high_nm])
        values = np.interp(nodes_nm, self.wavelengths_nm, self.values)
        areas = np.r_[0, np.cumsum(np.diff(nodes_nm) * (values[1:] + values[:-1]) / 2)]
        low, high = (np.interp(ends_nm, nodes_nm, areas) for ends_nm in (low_nm, high_nm))
        return np.asarray((high - low) / (high_nm - low_nm))

    def stretch_at(self, at_nm: Floats) -> tuple[Floats, Floats]:
        """Find the stretch without gaps that holds each wavelength.

        Parameters
        ----------
        at_nm : ndarray
            Wavelengths in nm. One that lies in a gap gets the stretch below it.

        Returns
        -------
        first_nm, last_nm : ndarray
            The ends of each stretch in nm, with the shape of `at_nm`.
        """
        after = np.unique(np.searchsorted(self.wavelengths_nm, [*self.gaps]))
        firsts_nm = self.wavelengths_nm[np.r_[0, after]]
        lasts_nm = self.wavelengths_nm[np.r_[after - 1, -1]]
        index = (np.searchsorted(firsts_nm, at_nm, "right") - 1).clip(min=0)
        return firsts_nm[index], lasts_nm[index]

    def refuse_gaps(self, low_nm: float, high_nm: float) -> None:
        """Check that no value is missing in a range.

        Parameters
        ----------
        low_nm, high_nm : float
            The ends of the range, in nm.

        Raises
        ------
        OdisError
            If one of the `gaps` lies in the range. The message names its line.
        """
        for gap_nm, place in self.gaps.items():
            if low_nm <= gap_nm <= high_nm:
                raise InputError(
                    f"{place}: there is no value at {gap_nm:g} nm. {FILL_GAPS} Otherwise delete "
                    "the line."
                )

    def unbroken(self, low_nm: float, high_nm: float) -> "Spectrum":
        """Return the stretch without gaps around a range.

        Parameters
        ----------
        low_nm, high_nm : float
            The ends of the range, in nm.

        Returns
        -------
        Spectrum
            The spectrum up to the nearest gap on each side of the range.

        Raises
        ------
        OdisError
            If one of the `gaps` lies in the range.
        """
        self.refuse_gaps(low_nm, high_nm)
        first_nm, last_nm = self.stretch_at(np.array([(low_nm + high_nm) / 2]))
        kept = (first_nm <= self.wavelengths_nm) & (self.wavelengths_nm <= last_nm)
        return replace(
            self, wavelengths_nm=self.wavelengths_nm[kept], values=self.values[kept], gaps={}
        )


@dataclass(frozen=True, eq=False)
class Reference:
    """A named spectrum from a spectrometer or a spectral library.

    `read_reference` and `read_library` return it. Use it to compare an area with a spectrometer,
    as a reference for a map, or as a known spectrum in `Stated`.

    Attributes
    ----------
    name : str
        The name of the file, or the spectrum's name in a library.
    spectrum : Spectrum
        The wavelengths, the values and their quantity.
    is_fraction : bool
        Whether a reflectance or transmittance is known to be a fraction, with 1 for white. If
        false, its level decides between fraction and percent when it is compared with a cube.
    """

    name: str
    spectrum: Spectrum
    is_fraction: bool = False


def read_spectrum(path: Path, column: str | None = None) -> Spectrum:
    """Read one spectrum. Raise MissingOptionError if `column` must choose among several."""
    return spectrum_of(*choose_spectrum(path, column or ""))


def spectrum_of(table: Table, index: int | None) -> Spectrum:
    """Read the column `index`, or else the column that holds the instrument's result."""
    _refuse_packed(table)
    path, index = table.path, value_column(table, _RESULT_HEADINGS) if index is None else index
    _, wavelengths_nm = wavelength_column(table, before=index)
    heading, values = table.names[index], table.column(index, gaps=True)
    if re.search(_NOT_MEASURED, heading):
        raise InputError(
            f"{path} is a table of `odis spectrum`, and its column {index + 1} holds no measured "
            "spectrum. Give the mean of an area that was measured."
        )
    refuse_several(path, wavelengths_nm, values)
    if heading.startswith("sample") and (darks := table.find(DARK_HEADING)):
        values = values - table.column(darks[0], gaps=True)
    quantity, words = _quantity(table, heading)
    if unusable := re.search(_NOT_LINEAR, words):
        raise InputError(f"{path} holds {unusable[0]!r} values. Export the plain spectrum.")
    wavelengths_nm, values, gaps = _without_gaps(table, wavelengths_nm, values)
    is_percent = table.has_percent_cells(index) or bool(
        re.search(_PERCENT, re.sub(_GRADE, "", words))
    )
    # Spliced spectra overlap where two spectrometers meet.
    unique_nm, groups, counts = np.unique(wavelengths_nm, return_inverse=True, return_counts=True)
    if len(unique_nm) < 2:
        raise InputError(
            f"{path}, line {next(iter(table.rows))}: this is the only line of its spectrum, which "
            "needs several wavelengths. Correct the name of its sample, or delete the line."
        )
    values = np.bincount(groups, values) / counts / (100 if is_percent else 1)
    remarks = table.preamble.casefold() if quantity == "unknown" else ""
    return Spectrum(unique_nm, values, quantity, is_percent, remarks, gaps)


def read_covering_spectrum(path: Path, bands: Bands) -> Spectrum:
    spectrum = read_spectrum(path).unbroken(*bands.ends_nm)
    check_covers(spectrum, str(path), bands.ends_nm)
    return spectrum


def check_covers(spectrum: Spectrum, name: str, needed_nm: tuple[float, float]) -> None:
    first_nm, last_nm = spectrum.unbroken(*needed_nm).wavelengths_nm[[0, -1]]
    if first_nm > needed_nm[0] or last_nm < needed_nm[1]:
        raise InputError(
            f"{name} covers {first_nm:g} to {last_nm:g} nm, and must cover {needed_nm[0]:g} to "
            f"{needed_nm[1]:g} nm. Export a wider range."
        )


@dataclass(frozen=True, eq=False)
class LineList:
    wavelengths_nm: Floats
    strengths: Floats | None = None
    """The relative strengths, or None if the list gives none."""
    widths_nm: Floats | None = None
    """The full widths at half maximum, or None if the list gives none."""


def read_lines(path: Path) -> LineList:
    """Read wavelengths from one column or one line, with optional strengths and widths."""
    table = read_table(path)
    _, wavelengths_nm = wavelength_column(table)
    strengths, widths = table.find(_STRENGTH_HEADING), table.find(_WIDTH_HEADING)
    if len(table.numeric_columns) > 1 and not any(table.names):
        _refuse_doubtful_second_column(table)
        values = np.concatenate([table.column(other) for other in table.numeric_columns])
        if len(table.rows) == 1 and RANGE_NM[0] <= values.min() <= values.max() <= RANGE_NM[1]:
            return LineList(np.sort(values))
        strengths = [value_column(table, ())]
    order = np.argsort(wavelengths_nm)
    extras = [table.column(found[0])[order] if found else None for found in (strengths, widths)]
    if any(extra is not None and (extra.min() < 0 or not extra.any()) for extra in extras):
        raise InputError(f"{path}: the lines' strengths and widths must be positive.")
    return LineList(wavelengths_nm[order], *extras)


def _refuse_packed(table: Table) -> None:
    factors = table.stated("[xy].?factor|scal(e|ing).?factor|multiplier")
    if "(x++(" in table.preamble.casefold():
        raise InputError(
            f"{table.path} is packed JCAMP-DX, with many values on a line. Export it with a "
            "wavelength and a value on each line."
        )
    if odd := [one for one in factors if not re.match(r"1([.,]0*)?(e[+-]?0+)?(?![\d.,e])", one)]:
        raise InputError(
            f"{table.path} states a scale factor of {odd[0][:20]}. Export it with that applied."
        )


def _without_gaps(
    table: Table, wavelengths_nm: Floats, values: Floats
) -> tuple[Floats, Floats, dict[float, str]]:
    """Return the rows that have a value, and the gaps between them as `Spectrum.gaps` has them."""
    has_value = np.isfinite(values) & ~np.isclose(values[:, None], _BLANKS, 1e-7).any(axis=1)
    if not has_value.any():
        raise InputError(f"{table.path} has wavelengths but no values. Export it again.")
    present_nm = wavelengths_nm[has_value]
    is_gap = (
        ~np.isin(wavelengths_nm, present_nm)
        & (present_nm.min() < wavelengths_nm)
        & (wavelengths_nm < present_nm.max())
    )
    missing = zip(wavelengths_nm[is_gap].tolist(), compress(table.rows, is_gap), strict=True)
    return present_nm, values[has_value], {nm: f"{table.path}, line {line}" for nm, line in missing}


def _quantity(table: Table, heading: str) -> tuple[Quantity, str]:
    """Return the quantity and the text that names it: the heading, or a line like `Mode: Abs`."""

    def named(text: str) -> Quantity:
        found = (name for name, words in _QUANTITY_HEADINGS.items() if re.search(words, text))
        return next(found, "unknown")

    if "absolute irradiance" in table.preamble.casefold():
        return "energy", heading
    stated = [text for text in table.stated(_MODE_KEYS) if not re.search(r"wave|\d ?%", text)]
    if any(text.strip('" ').startswith("100") for text in table.stated("spectral_norm")):
        stated.append("percent")  # as CGATS says it
    modes = {named(text) for text in stated} - {"unknown"}
    quantity = named(heading)
    is_raw = re.match("sample|dark|ref|raw", heading) and table.find("^(dark|ref|raw)")
    if quantity == "unknown" and not is_raw:
        # A reflectance accessory's absorbance is still absorbance.
        quantity = (
            "absorbance" if "absorbance" in modes else modes.pop() if len(modes) == 1 else quantity
        )
    return quantity, " ".join(
        [heading, *(one for one in stated if named(one) in (quantity, "unknown"))]
    )


def _refuse_doubtful_second_column(table: Table) -> None:
    """With no heading, `546,07` could be one wavelength, or a wavelength and its strength."""
    whole_numbers = all("".join(cells).isdigit() for cells in table.rows.values())
    if table.separator == "," and len(table.numeric_columns) == 2 and whole_numbers:
        line, cells = next(iter(table.rows.items()))
        raise InputError(
            f"{table.path}, line {line}: {','.join(cells)} is ambiguous, as the comma may mark "
            "decimals or a second column. Use decimal points, or add the heading "
            "wavelength_nm,strength."
        )
