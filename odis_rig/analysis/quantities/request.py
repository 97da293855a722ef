"""The quantity that a user asks for, as typed."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from odis_rig.analysis.quantities import Formula, colours, fits, levels, peaks
from odis_rig.analysis.quantities.angles import angles
from odis_rig.analysis.quantities.bands import UsableBands
from odis_rig.analysis.quantities.materials import (
    LibraryMaterial,
    Source,
    Sources,
    absorbers_of,
    materials_of,
)
from odis_rig.core.areas import Area
from odis_rig.core.errors import BadOptionError, InputError
from odis_rig.files.inputs import format_of
from odis_rig.files.library import library_files, read_library
from odis_rig.files.references import ReferenceUnit
from odis_rig.files.regions import REGION_SUFFIXES, read_regions
from odis_rig.files.regions.typed import MASK_FORMATS, area_files, labelled_file, parse_area

_USAGE = (
    "a quantity is mean, 550, 500:600, a ratio such as 620/540, absorbance:550, peak, centroid, "
    "fwhm, lab, delta-e:REFERENCE, angle:REFERENCE, unmix:FILE, beer-lambert:FILE or abundances"
)
_IN_A_RANGE = {"peak": peaks.peak, "centroid": peaks.centroid, "fwhm": peaks.fwhm}
_AGAINST_REFERENCES: dict[str, Callable[[UsableBands, Sequence[LibraryMaterial]], Formula]] = {
    "angle": angles,
    "delta-e": colours.colour_difference,
    "unmix": fits.mixture,
    "beer-lambert": fits.beer_lambert,
}
_PLAIN = {"lab": colours.lab, "abundances": fits.abundances}


@dataclass(frozen=True, eq=False)
class Quantity:
    """A number to compute from a spectrum. Wherever one is taken, its text alone serves too.

    Parameters
    ----------
    text : str
        As on the command line: "550", "500:600", "620/540", "absorbance:550", "peak", "centroid",
        "fwhm", "lab", "delta-e:AREA", "angle:AREA", "unmix:FILE", "beer-lambert:FILE" or
        "abundances". An ending such as "@a*" or "@2" chooses one of several values.
    references : area, spectrum or a sequence of them, optional
        In place of the text after the colon of "delta-e", "angle", "unmix" or "beer-lambert".
    regions : sequence of areas, optional
        Those that the text may name.
    reference_unit : str, optional
        What a library in the text holds, where its file does not say so.
    """

    text: str
    references: Sources = ()
    regions: Sequence[Area] = ()
    reference_unit: ReferenceUnit | None = None

    @classmethod
    def of(cls, given: "Quantity | str | float") -> "Quantity":
        if not isinstance(given, Quantity | str | float | int):
            raise BadOptionError(f"Cannot read a {type(given).__name__}: {_USAGE}.")
        return given if isinstance(given, Quantity) else cls(str(given))

    @property
    def kind(self) -> str:
        """A word for a file's name."""
        word = self._parts[0]
        if word in (*_IN_A_RANGE, *_AGAINST_REFERENCES, *_PLAIN, "absorbance"):
            return word
        return "ratio" if "/" in self.text else "level"

    @property
    def lacks_reference(self) -> bool:
        return self.kind in _AGAINST_REFERENCES and not (self.references or self._parts[1])

    @property
    def files(self) -> list[Path]:
        return reference_files([self._parts[1] or ""] if self.kind in _AGAINST_REFERENCES else [])

    def among(self, areas: Sequence[Area]) -> "Quantity":
        """One whose text may also name these areas by their labels."""
        taken = {region.name for region in self.regions}
        labelled = (area for area in areas if area.label and area.name not in taken)
        return replace(self, regions=[*self.regions, *labelled])

    def formula(self, bands: UsableBands) -> Formula:
        whole, choice = self._whole(bands), self._parts[2]
        if choice is None:
            return whole
        names = [one.name for one in whole.outputs]
        numbers = [str(number) for number in range(1, len(names) + 1)]
        if choice not in (*names, *numbers):
            raise InputError(
                f"The quantity has no value {choice!r}. After @, give the name or the number of "
                f"one of these: {'; '.join(names)}."
            )
        return whole.only((names if choice in names else numbers).index(choice))

    @property
    def _parts(self) -> tuple[str, str | None, str | None]:
        """The first word, what follows its colon, and what follows the last @."""
        text, at, choice = self.text.strip().rpartition("@")
        if not at or os.path.lexists(self.text.partition(":")[2]):
            text, at = self.text.strip(), ""
        word, colon, argument = text.partition(":")
        return word.strip().lower(), argument if colon else None, choice.strip() if at else None

    def _whole(self, bands: UsableBands) -> Formula:
        kind, (word, argument, _) = self.kind, self._parts
        if kind in _AGAINST_REFERENCES:
            return _AGAINST_REFERENCES[kind](*self._materials(bands))
        if kind in _IN_A_RANGE:
            return _IN_A_RANGE[kind](bands, argument, _USAGE)
        if kind in _PLAIN and argument is None:
            return _PLAIN[kind](bands)
        if kind == "absorbance":
            return levels.absorbance(bands, argument or word, _USAGE)
        text = word if argument is None else f"{word}:{argument}"
        if kind == "ratio":
            if len(sides := text.split("/")) != 2:
                raise InputError(f"Cannot read {text!r}: {levels.RATIO_USAGE}.")
            return levels.ratio(bands, *sides)
        return levels.level(bands, None if text == "mean" else text, _USAGE)

    def _materials(self, bands: UsableBands) -> tuple[UsableBands, list[LibraryMaterial]]:
        kind, text = self.kind, self._parts[1]
        if self.lacks_reference:
            raise InputError(
                f"The quantity {kind} needs a reference. Give an area or a file of spectra after "
                f"a colon, as in {kind}:spectra.csv."
            )
        if kind in ("delta-e", "beer-lambert"):
            bands.require_reflectance("Colour" if kind == "delta-e" else "Absorbance")
        sources = read_sources(text, self.regions, self.reference_unit) if text else self.references
        return (absorbers_of if kind == "beer-lambert" else materials_of)(bands, sources)


def reference_files(texts: Sequence[str]) -> list[Path]:
    return [file for path in area_files([*filter(None, texts)]) for file in library_files(path)]


def read_sources(
    text: str, regions: Sequence[Area], reference_unit: ReferenceUnit | None
) -> Sequence[Source]:
    """The text is an area, the name of one of `regions`, a file of regions, or a library."""
    label, path = labelled_file(text)
    is_named = any(region.name in (text, str(path)) for region in regions)
    if is_named or not (path.name and os.path.lexists(path)):
        if not is_named and re.fullmatch(r"\.[A-Za-z]{3,4}", path.suffix):
            raise InputError(f"{path} does not exist. Check the name and the folder.")
        return [parse_area(text, regions)]
    if path.suffix.lower() in REGION_SUFFIXES and not label:
        return read_regions(path)
    if path.suffix.lower() in REGION_SUFFIXES or (
        path.is_file() and format_of(path) in MASK_FORMATS
    ):
        return [parse_area(text)]
    first, *others = read_library(path, reference_unit)
    if label and others:
        raise InputError(f"{path} holds several spectra, with their own names. Drop {label}=.")
    return [replace(first, name=label or first.name), *others]
