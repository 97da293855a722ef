"""The reference spectra of a quantity, from areas of the cube or from a spectral library."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from odis_rig.analysis.notes import REMEDIES
from odis_rig.analysis.quantities.bands import UsableBands
from odis_rig.analysis.regions import area_spectrum
from odis_rig.core.areas import Area
from odis_rig.core.draws import correlated_root, independent_draws
from odis_rig.core.errors import InputError
from odis_rig.core.shown import percent
from odis_rig.core.values import Floats
from odis_rig.files.cubes import AnyCube
from odis_rig.files.library import SavedSpectrum
from odis_rig.files.references import BandedReference, absorbance_in_bands, in_bands
from odis_rig.files.tables.spectra import FILL_GAPS, Reference

Listed = Reference | SavedSpectrum
Source = Area | Listed
Sources = Source | Sequence[Source]
MAX_MATERIALS = 64
_LEAST_REACHED = 0.75
_SAVED_CORRELATION_NM = 20
"""The assumed correlation length of the errors. A saved table does not record correlations."""


@dataclass(frozen=True, eq=False)
class LibraryMaterial:
    name: str
    spectrum: Floats
    """One value for each usable band, in the cube's unit."""
    draws: Floats | None = None
    """The error draws, of shape (draws, bands)."""
    has_level: bool = True
    """False if only the shape of the spectrum is known. It is then scaled to a mean of 1."""


def materials_of(bands: UsableBands, sources: Sources) -> tuple[UsableBands, list[LibraryMaterial]]:
    """Return the bands that all the sources cover, and the spectrum of each source in them."""
    sources = sources if isinstance(sources, Sequence) else [sources]
    _check(sources, bands.inferred)
    bands, listed = _in_bands(bands, sources, _light_in_bands)
    materials = []
    for source in sources:
        if isinstance(source, Reference | SavedSpectrum):
            banded, draws = listed[source.name], _saved_draws(source, bands)
            one = LibraryMaterial(source.name, banded.values[bands.used], draws, banded.absolute)
        else:
            one = _of_area(bands, source)
        if not (level := one.spectrum.mean()) > 0:
            raise InputError(
                f"{one.name} holds no light, so it cannot be a reference. Choose another."
            )
        if not one.has_level:
            draws = None if one.draws is None else one.draws / level
            one = LibraryMaterial(one.name, one.spectrum / level, draws, False)
        materials.append(one)
    return bands, materials


def absorbers_of(bands: UsableBands, sources: Sources) -> tuple[UsableBands, list[LibraryMaterial]]:
    """Do the same as `materials_of`, but return each spectrum as absorbance."""
    sources = sources if isinstance(sources, Sequence) else [sources]
    _check(sources, bands.inferred)
    if not (given := [one for one in sources if isinstance(one, Reference)]) or (
        len(given) < len(sources)
    ):
        raise InputError(
            "A Beer–Lambert fit needs the absorbers' own spectra, and cannot use areas of a "
            "cube. Give a table with a column of absorbance or extinction for each absorber."
        )
    banded = {one.name: absorbance_in_bands(one, bands.cube) for one in given}
    bands, listed = _in_bands(bands, given, lambda one, _: banded[one.name])
    return bands, [LibraryMaterial(name, one.values[bands.used]) for name, one in listed.items()]


def _light_in_bands(source: Listed, cube: AnyCube) -> BandedReference:
    return in_bands(source, cube) if isinstance(source, Reference) else source.in_bands(cube)


def _in_bands(
    bands: UsableBands,
    sources: Sequence[Source],
    convert: Callable[[Listed, AnyCube], BandedReference],
) -> tuple[UsableBands, dict[str, BandedReference]]:
    wanted, listed = int(bands.used.sum()), {}
    for source in sources:
        if isinstance(source, Reference | SavedSpectrum):
            listed[source.name] = banded = convert(source, bands.cube)
            notes = [note for note in banded.notes if note not in bands.notes]
            bands = bands.narrowed(np.isfinite(banded.values), notes)
            if bands.used.sum() < _LEAST_REACHED * wanted:
                first_nm, last_nm = bands.cube.wavelengths_nm[[0, -1]]
                raise InputError(
                    f"{source.name} misses too many of the cube's wavelengths: only "
                    f"{bands.used.sum()} of {wanted} bands are left, and {_LEAST_REACHED:.0%} are "
                    f"needed. Give spectra that cover {first_nm:g} to {last_nm:g} nm. " + FILL_GAPS
                )
    return bands, listed


def _saved_draws(source: Listed, bands: UsableBands) -> Floats | None:
    if isinstance(source, Reference) or source.band_errors is None:
        return None
    root = correlated_root(bands.wavelengths_nm, _SAVED_CORRELATION_NM)
    return independent_draws(source.band_errors[bands.used, None] * root, sum(source.name.encode()))


def _check(sources: Sequence[Source], inferred: bool) -> None:
    if not 1 <= len(sources) <= MAX_MATERIALS:
        raise InputError(f"Give from 1 to {MAX_MATERIALS} references, not {len(sources)}.")
    if not all(isinstance(source, Source) for source in sources):
        raise InputError(
            "A reference is an area, or a spectrum from `read_library` or `read_reference`."
        )
    for name, count in Counter(source.name for source in sources).items():
        if count > 1:
            raise InputError(f"Two references are named {name}. Give each a label of its own.")
    for source in sources:
        if isinstance(source, SavedSpectrum) and source.inferred and not inferred:
            raise InputError(
                f"{source.name} cannot be a reference: its table says that it was inferred, not "
                "measured. Measure it again, or accept it with `inferred=True`."
            )


def _of_area(bands: UsableBands, area: Area) -> LibraryMaterial:
    found = area_spectrum(bands.cube, area, inferred=bands.inferred)
    if found.withheld:
        raise InputError(
            f"{area.name} cannot be a reference: only {percent(found.measured_share or 0)} of its "
            f"pixels were measured, and half are needed. Choose another area. {REMEDIES}"
        )
    if not np.isfinite(spectrum := found.mean[bands.used]).all():
        raise InputError(f"The cube has no data in some bands of {area.name}. Choose another area.")
    return LibraryMaterial(
        area.name, spectrum, None if found.draws is None else found.draws[:, bands.used]
    )
