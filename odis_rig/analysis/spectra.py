"""The spectra of a cube's areas, each against its reference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from odis_rig.analysis.metrics import correlation, root_mean_square, spectral_angle_deg
from odis_rig.analysis.regions import AreaSpectrum, measure_area
from odis_rig.core.areas import Area
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats
from odis_rig.files.cubes import AnyCube, labelled
from odis_rig.files.references import BandedReference, Reference, in_bands

MAX_AREAS = 64


@dataclass(frozen=True, eq=False)
class Comparison:
    reference: str
    values: Floats
    """The reference in the cube's bands and unit; NaN where it does not reach."""
    scaled: bool
    """Whether its level was fitted to the cube's, so that only the shapes are compared."""
    sam_deg: float
    rmse: float
    """In the cube's unit."""
    rmse_percent: float
    """Of the reference's root mean square."""
    correlation: float | None
    """None where either spectrum is flat."""
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Measured(AreaSpectrum):
    comparison: Comparison | None = None


@dataclass(frozen=True, eq=False)
class Spectra:
    cube: AnyCube
    areas: tuple[Measured, ...]

    @property
    def wavelengths_nm(self) -> Floats:
        return self.cube.wavelengths_nm

    @property
    def unit(self) -> str:
        """With what qualifies it, as in "reflectance relative to this paper"."""
        white = self.cube.labels.get("relative_to")
        return (self.cube.unit or "unit unknown") + (f" relative to {white}" if white else "")

    @property
    def notes(self) -> list[str]:
        """What a reader of these numbers has to know."""
        labels = self.cube.labels
        notes = []
        if self.cube.simulated:
            notes.append("Simulated: these spectra are not measurements.")
        if labels.get("verdict", "").startswith("warning"):
            notes.append(f"The pair's verdict was: {labels['verdict']}. `odis info` says why.")
        if labels.get("wavelength_scale") == "nominal":
            notes.append("The wavelengths are nominal: no measured dispersion is behind them.")
        if self.cube.weak.any():
            notes.append(
                f"The lamp was too weak at {labels['weak_bands_nm']} nm. Do not rely on those "
                "bands; comparisons leave them out."
            )
        if self.cube.bad.any():
            notes.append(f"The file marks {self.cube.bad.sum()} of the bands as bad: left out.")
        notes += [
            f"{one.blank_pixels} pixels of {one.area.name} hold no data, and are left out."
            for one in self.areas
            if one.blank_pixels
        ]
        compared = (one.comparison for one in self.areas if one.comparison)
        return list(dict.fromkeys([*notes, *(note for one in compared for note in one.notes)]))


def measure_spectra(
    cube: Cube | AnyCube, areas: Sequence[Area] | Mapping[Area, Reference | None]
) -> Spectra:
    """Measure each area. To compare, give a mapping from each area to its reference."""
    cube = labelled(cube) if isinstance(cube, Cube) else cube
    if not 1 <= len(areas) <= MAX_AREAS:
        raise InputError(f"Give from 1 to {MAX_AREAS} areas, not {len(areas)}.")
    measured = []
    for area in areas:
        with np.errstate(all="ignore"):
            one = Measured(**vars(measure_area(cube.bands, area, cube.expected_error, cube.bad)))
        if np.isinf([*one.mean, *one.spread]).any() or not np.isfinite(one.expected_error or 0):
            raise InputError(
                f"The cube's values in {area.name} are not usable. Choose another area."
            )
        reference = areas[area] if isinstance(areas, Mapping) else None
        measured.append(compared(one, in_bands(reference, cube), cube) if reference else one)
    return Spectra(cube, tuple(measured))


def compared(measured: Measured, reference: BandedReference, cube: AnyCube) -> Measured:
    used = np.isfinite(reference.values + measured.mean) & ~cube.weak
    ours, theirs = measured.mean[used], reference.values[used]
    if not ours @ theirs > 0:
        raise InputError(
            f"{measured.area.name} and {reference.name} have no light in common, so there is "
            "nothing to compare. Choose a lit area."
        )
    scale = 1 if reference.absolute else ours @ theirs / (theirs @ theirs)
    rmse = root_mean_square(ours - scale * theirs)
    comparison = Comparison(
        reference=reference.name,
        values=scale * reference.values,
        scaled=not reference.absolute,
        sam_deg=float(spectral_angle_deg(ours, theirs)),
        rmse=rmse,
        rmse_percent=100 * rmse / root_mean_square(scale * theirs),
        correlation=correlation(ours, theirs),
        notes=reference.notes,
    )
    return replace(measured, comparison=comparison)
