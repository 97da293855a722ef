"""Parses the text of a quantity into its formula."""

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
    """A number to compute from a spectrum, such as a band ratio.

    Every function that takes a `Quantity` also takes its text alone. You need the class only to
    give references as Python objects.

    Parameters
    ----------
    text : str
        The quantity as on the command line, with wavelengths in nm:

        - ``mean``, ``550`` or ``500:600``: the mean of all bands, one band, or the mean of a range.
        - ``620/540`` or ``600:640/500:540``: the ratio of two bands or ranges.
        - ``absorbance:550``: −log10 of the reflectance in a band or a range.
        - ``peak``, ``centroid`` or ``fwhm``, in nm. Each may have a range, as in ``peak:500:600``.
        - ``lab``: CIELAB, for D65 and the CIE 1931 2° observer.
        - ``delta-e:REFERENCE``: the colour difference ΔE00 from one reference.
        - ``angle:REFERENCE``: the spectral angle to each reference, in degrees.
        - ``unmix:FILE``: the amounts of up to 12 spectra, as in `unmixing_map`.
        - ``beer-lambert:FILE``: the amounts of the file's absorbers, and their shares in percent.
          The absorbance is fitted as their sum plus a constant.
        - ``abundances``: the light of each material that the cube was reconstructed with.

        A reference is an area, a region file or a spectral library. To choose one of several
        values, add ``@`` and its name or its number from 1, as in ``lab@a*`` or ``lab@2``.
    references : area, Reference, or a sequence of them, optional
        Up to 64 references for ``delta-e``, ``angle``, ``unmix`` or ``beer-lambert``. They are used
        if the text has nothing after a colon.
    regions : sequence of areas, optional
        Areas that the text may refer to by name.
    reference_unit : str, optional
        What a library in the text holds, if its file does not say: "counts", "energy", "photons",
        "reflectance", "transmittance", "absorbance", "percent" or "fraction".

    Notes
    -----
    The text is checked when the quantity is computed. ``absorbance``, ``lab``, ``delta-e`` and
    ``beer-lambert`` need a cube of reflectance. These four, ``unmix`` and ``abundances`` cannot use
    normalised spectra.

    Weak and bad bands are left out, and so are bands that a library does not cover. A library that
    leaves fewer than three quarters of the bands is refused. So is a reference area of which under
    half was measured, or a library spectrum that was saved as inferred, unless you pass
    ``inferred=True``.

    A spectrum has no value in these cases:

    - A ratio's denominator, or a band of an absorbance, is too dark. It is then at most 0.1% of the
      highest band or, in an area, no larger than its error.
    - For ``peak`` and ``fwhm``, the highest band is at an end of the range. The peak is the top of
      the parabola through that band and its two neighbours.
    - For ``fwhm``, the peak does not fall to half on both sides, or it is narrower than the cube's
      resolution or than 1.5 band steps.

    Examples
    --------
    >>> areas = [odis.Rectangle(88, 86, 6, 6, "first"), odis.Rectangle(36, 66, 6, 6, "second")]
    >>> angle = odis.Quantity("angle", references=areas[0])
    >>> spectra = odis.measure_spectra(cube, areas, quantities=[angle])
    >>> [(one.name, one.unit) for one in spectra.areas[1].quantities]
    [('angle to first', 'deg')]
    """

    text: str
    references: Sources = ()
    regions: Sequence[Area] = ()
    reference_unit: ReferenceUnit | None = None

    @classmethod
    def of(cls, given: "Quantity | str | float") -> "Quantity":
        """Convert a text or a wavelength to a `Quantity`.

        :meta private:

        Parameters
        ----------
        given : Quantity, str or float
            A `Quantity` is returned unchanged.

        Returns
        -------
        Quantity

        Raises
        ------
        OdisError
            If `given` is of another type.
        """
        if not isinstance(given, Quantity | str | float | int):
            raise BadOptionError(f"Cannot read a {type(given).__name__}: {_USAGE}.")
        return given if isinstance(given, Quantity) else cls(str(given))

    @property
    def kind(self) -> str:
        """One word for the kind of quantity, such as "ratio", "level" or "peak"."""
        word = self._parts[0]
        if word in (*_IN_A_RANGE, *_AGAINST_REFERENCES, *_PLAIN, "absorbance"):
            return word
        return "ratio" if "/" in self.text else "level"

    @property
    def lacks_reference(self) -> bool:
        """Whether the quantity needs a reference and has none."""
        return self.kind in _AGAINST_REFERENCES and not (self.references or self._parts[1])

    @property
    def files(self) -> list[Path]:
        """The files that the text refers to."""
        return reference_files([self._parts[1] or ""] if self.kind in _AGAINST_REFERENCES else [])

    def among(self, areas: Sequence[Area]) -> "Quantity":
        """Return a copy whose text may also refer to these areas by their labels.

        :meta private:

        Parameters
        ----------
        areas : sequence of areas
            The areas to add to `regions`.

        Returns
        -------
        Quantity
        """
        taken = {region.name for region in self.regions}
        labelled = (area for area in areas if area.label and area.name not in taken)
        return replace(self, regions=[*self.regions, *labelled])

    def formula(self, bands: UsableBands) -> Formula:
        """Parse the text, and read its references.

        :meta private:

        Parameters
        ----------
        bands : UsableBands
            The cube, and the bands that the formula may use.

        Returns
        -------
        Formula

        Raises
        ------
        OdisError
            If the text cannot be read, or if the cube cannot give this quantity.
        """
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
        """The first word, the text after its colon, and the text after the last @."""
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
    """Read references from a typed area, the name of a region, a region file or a library."""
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
        raise InputError(f"{path} holds several spectra, with their own names. Leave out {label}=.")
    return [replace(first, name=label or first.name), *others]
