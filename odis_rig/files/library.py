"""Reading a spectral library from a table or from a folder of files."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats
from odis_rig.files.cubes import AnyCube
from odis_rig.files.references import BandedReference, ReferenceUnit, as_reference
from odis_rig.files.tables import Table, read_tables
from odis_rig.files.tables.choice import spectra_in
from odis_rig.files.tables.columns import wavelength_column
from odis_rig.files.tables.spectra import Reference, spectrum_of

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
    """The mean spectrum of an area, which `read_library` read from a table of `save_spectra`.

    It can only be used with a cube that has the same bands and unit.

    Attributes
    ----------
    name : str
        The name of the area.
    wavelengths_nm : ndarray, shape (bands,)
        The band centres, in nm.
    values : ndarray, shape (bands,)
        The mean in each band, or NaN where the table has no value.
    unit : str
        The unit of the cube in which the area was measured.
    simulated : bool
        Whether that cube was simulated.
    inferred : bool
        Whether the mean includes inferred pixels.
    normalised : bool
        Whether the table was normalised, so that it gives only the shape of the spectrum.
    band_errors : ndarray of shape (bands,), or None
        The expected error of each value, if the table has it.
    """

    name: str
    wavelengths_nm: Floats
    values: Floats
    unit: str
    simulated: bool
    inferred: bool = False
    normalised: bool = False
    band_errors: Floats | None = None

    def in_bands(self, cube: AnyCube) -> BandedReference:
        """Check the spectrum against a cube, and return it as a reference for that cube.

        Parameters
        ----------
        cube : LabelledCube
            The cube that the spectrum is used with.

        Returns
        -------
        BandedReference
            The same values, with notes if they are simulated or inferred.

        Raises
        ------
        OdisError
            If the cube has other bands or another unit, or if the spectrum has no values.
        """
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
        notes += [f"Inferred: {self.name} includes pixels that were not measured."] * self.inferred
        absolute = unit == "reflectance" and not self.normalised
        return BandedReference(self.name, self.values, absolute, tuple(notes))


def read_library(
    path: Path | str, quantity: ReferenceUnit | None = None
) -> list[Reference | SavedSpectrum]:
    """Read all the spectra of a file, or of the files in a folder.

    Parameters
    ----------
    path : Path or str
        A table or a spectrometer's export, or a folder of them. In a folder, the files that end
        in ``.csv``, ``.tsv``, ``.txt``, ``.dat`` or ``.xlsx`` are read, sorted by name.
    quantity : str, optional
        What the values are, if the files do not say. The choices are those of `read_reference`.

    Returns
    -------
    list of Reference or SavedSpectrum
        The spectra. Those from a table of `save_spectra` are of the class `SavedSpectrum`.

    Raises
    ------
    OdisError
        If a file holds no usable spectrum, if `quantity` contradicts a file, or if there are more
        than 64 spectra.

    Notes
    -----
    Each table is read by the rules of `read_reference`. It may have a column or a row for each
    spectrum, a column that names the sample of each row, or a sheet for each spectrum. The spectra
    get these names as they are written, so ``CO`` and ``Co`` are two materials. The only spectrum
    of a file gets the file's name without its suffix.

    A table of `save_spectra` gives the mean of each area, under the area's name. It can only be
    used with a cube of the same bands and unit. If it was normalised, it gives only shapes.

    ENVI's ``.sli`` libraries are not read. Export them as text.

    Examples
    --------
    >>> rows = ["wavelength_nm,leaf,tile", "400,0.05,0.9", "550,0.15,0.9", "700,0.08,0.9"]
    >>> _ = Path("library.csv").write_text("\\n".join(rows))
    >>> [one.name for one in odis.read_library("library.csv", "reflectance")]
    ['leaf', 'tile']
    """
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
