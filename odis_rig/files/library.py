"""A library of spectra: a table with a column for each, or a folder with a file for each."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats
from odis_rig.files.cubes import AnyCube
from odis_rig.files.references import BandedReference, Reference, ReferenceUnit, as_reference
from odis_rig.files.tables import Table, read_tables
from odis_rig.files.tables.choice import spectra_in
from odis_rig.files.tables.columns import wavelength_column
from odis_rig.files.tables.spectra import spectrum_of

MAX_SPECTRA = 64
_SAVED_HEADING = re.compile(
    r"'?(?P<name>.+) mean \[(?P<unit>.+?)(?P<normalised> over its (peak|mean|value at [^,]+))?"
    r"(?P<simulated>, simulated)?(?P<inferred>, inferred)?\]",
    re.IGNORECASE,
)
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx")
_SAME_BAND_NM = 0.01


@dataclass(frozen=True, eq=False)
class SavedSpectrum:
    """An area's mean, from a table of `save_spectra`. It is in a cube's bands already."""

    name: str
    wavelengths_nm: Floats
    values: Floats
    unit: str
    simulated: bool
    inferred: bool = False
    normalised: bool = False
    band_errors: Floats | None = None

    def in_bands(self, cube: AnyCube) -> BandedReference:
        ours_nm, its_nm, unit = cube.wavelengths_nm, self.wavelengths_nm, cube.full_unit
        if len(ours_nm) != len(its_nm) or abs(ours_nm - its_nm).max() > _SAME_BAND_NM:
            raise InputError(
                f"{self.name} was measured in {len(its_nm)} bands from {its_nm[0]:g} to "
                f"{its_nm[-1]:g} nm, and the cube has {len(ours_nm)} from {ours_nm[0]:g} to "
                f"{ours_nm[-1]:g} nm. Measure it in a cube with the same bands."
            )
        if self.unit.casefold() != unit.casefold():
            raise InputError(
                f"{self.name} holds {self.unit} and the cube holds {unit}, so they cannot be "
                "compared. Measure it in a cube of the same unit."
            )
        if np.isnan(self.values).all():
            raise InputError(f"{self.name} has no values: it was not measured. Delete its columns.")
        notes = ["Simulated: the library's spectra are not measurements."] * self.simulated
        notes += [f"Inferred: {self.name} takes in the solver's guesses."] * self.inferred
        absolute = unit == "reflectance" and not self.normalised
        return BandedReference(self.name, self.values, absolute, tuple(notes))


def read_library(
    path: Path | str, quantity: ReferenceUnit | None = None
) -> list[Reference | SavedSpectrum]:
    """All the spectra of a file, or of a folder's files. `quantity` is as in `read_reference`."""
    path = Path(path)
    files = library_files(path)
    if not files:
        raise InputError(f"{path} holds no table ({', '.join(_TABLE_SUFFIXES)}). Name a file.")
    _check_count(len(files), path)
    spectra: list[Reference | SavedSpectrum] = []
    for file in files:
        spectra += _spectra(file, quantity)
        _check_count(len(spectra), path)
    return spectra


def library_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    shown = (one for one in sorted(path.iterdir()) if not one.name.startswith((".", "~$")))
    return [one for one in shown if one.suffix.lower() in _TABLE_SUFFIXES]


def _spectra(path: Path, quantity: ReferenceUnit | None) -> list[Reference | SavedSpectrum]:
    tables = read_tables(path)
    if saved := [one for table in tables.values() for one in _saved(table)]:
        return [*saved]
    _check_count(len(found := list(spectra_in(tables))), path)
    return [
        replace(
            as_reference(spectrum_of(table, index), path, quantity),
            name=name if len(found) > 1 else path.stem,
        )
        for name, table, index in found
    ]


def _saved(table: Table) -> list[SavedSpectrum]:
    headings = dict(enumerate(map(_SAVED_HEADING.fullmatch, table.headings)))
    return [
        SavedSpectrum(
            heading["name"],
            wavelength_column(table)[1],
            table.column(index, gaps=True),
            heading["unit"],
            simulated=bool(heading["simulated"]),
            inferred=bool(heading["inferred"]),
            normalised=bool(heading["normalised"]),
            band_errors=_saved_errors(table, heading),
        )
        for index, heading in headings.items()
        if heading
    ]


def _saved_errors(table: Table, heading: re.Match[str]) -> Floats | None:
    end = heading.end("name")
    name = heading[0][:end] + heading[0][end:].replace("mean", "expected error", 1)
    if name not in table.headings:
        return None
    return np.nan_to_num(table.column(table.headings.index(name), gaps=True))


def _check_count(count: int, path: Path) -> None:
    if count > MAX_SPECTRA:
        raise InputError(
            f"{path} holds over {MAX_SPECTRA} spectra, the limit of a library. Keep those that the "
            "scene may hold."
        )
