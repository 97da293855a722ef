"""The spectra that a map holds its pixels against: of areas, or from a library."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from odis_rig.analysis.maps.pixels import PixelSpectra
from odis_rig.analysis.notes import REMEDIES
from odis_rig.analysis.regions import area_spectrum
from odis_rig.core.areas import Area
from odis_rig.core.errors import InputError
from odis_rig.core.shown import percent
from odis_rig.core.values import Floats
from odis_rig.files.library import SavedSpectrum
from odis_rig.files.references import Reference, in_bands
from odis_rig.files.tables.spectra import FILL_GAPS

Source = Area | Reference | SavedSpectrum
Sources = Source | Sequence[Source]
MAX_MATERIALS = 64
_LEAST_REACHED = 0.75


@dataclass(frozen=True, eq=False)
class Material:
    name: str
    spectrum: Floats
    """In the cube's unit, with one value for each band that counts."""
    expected_error: float = 0
    has_level: bool = True
    """False where only its shape is known. Its mean is then 1."""


def materials_of(pixels: PixelSpectra, sources: Sources) -> tuple[PixelSpectra, list[Material]]:
    """With the pixels narrowed to the bands that all the materials reach."""
    sources = sources if isinstance(sources, Sequence) else [sources]
    _check(sources, pixels.inferred)
    wanted, listed = int(pixels.used.sum()), {}
    for source in sources:
        if isinstance(source, Reference | SavedSpectrum):
            banded = (
                in_bands(source, pixels.cube)
                if isinstance(source, Reference)
                else source.in_bands(pixels.cube)
            )
            notes = [note for note in banded.notes if note not in pixels.notes]
            pixels = pixels.narrowed(np.isfinite(banded.values), notes)
            if pixels.used.sum() < _LEAST_REACHED * wanted:
                first_nm, last_nm = pixels.cube.wavelengths_nm[[0, -1]]
                raise InputError(
                    f"{source.name} misses the cube's wavelengths: it leaves {pixels.used.sum()} "
                    f"of {wanted} bands. Give spectra that cover {first_nm:g} to {last_nm:g} nm. "
                    + FILL_GAPS
                )
            listed[source.name] = banded
    materials = []
    for source in sources:
        if isinstance(source, Reference | SavedSpectrum):
            banded = listed[source.name]
            error = source.expected_error if isinstance(source, SavedSpectrum) else 0
            one = Material(source.name, banded.values[pixels.used], error, banded.absolute)
        else:
            one = _of_area(pixels, source)
        if not (level := one.spectrum.mean()) > 0:
            raise InputError(f"{one.name} holds no light, so it is no reference. Choose another.")
        if not one.has_level:
            one = Material(one.name, one.spectrum / level, one.expected_error / level, False)
        materials.append(one)
    return pixels, materials


def _check(sources: Sequence[Source], inferred: bool) -> None:
    if not 1 <= len(sources) <= MAX_MATERIALS:
        raise InputError(f"Give from 1 to {MAX_MATERIALS} references, not {len(sources)}.")
    if not all(isinstance(source, Source) for source in sources):
        raise InputError("A reference is an area, or what `read_library` or `read_reference` gave.")
    for name, count in Counter(source.name for source in sources).items():
        if count > 1:
            raise InputError(f"Two references are named {name}. Give each a label of its own.")
    for source in sources:
        if isinstance(source, SavedSpectrum) and source.inferred and not inferred:
            raise InputError(
                f"{source.name} is no reference: its table says that it was inferred, and not "
                "measured. Measure it again, or take the guess with `inferred=True`."
            )


def _of_area(pixels: PixelSpectra, area: Area) -> Material:
    found = area_spectrum(pixels.cube, area, inferred=pixels.inferred)
    if found.withheld:
        raise InputError(
            f"{area.name} is no reference: the frames show the spectra of only "
            f"{percent(found.measured_share or 0)} of its pixels. Choose another area. {REMEDIES}"
        )
    if not np.isfinite(spectrum := found.mean[pixels.used]).all():
        raise InputError(f"The cube has no data in some bands of {area.name}. Choose another area.")
    return Material(area.name, spectrum, found.expected_error or 0)
