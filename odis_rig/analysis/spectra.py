"""The spectra of a cube's areas, each against its reference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from odis_rig.analysis.differences import Difference, differences
from odis_rig.analysis.metrics import correlation, root_mean_square, spectral_angle_deg
from odis_rig.analysis.notes import area_notes, cube_notes, error_notes, listed
from odis_rig.analysis.quantities import QuantityValue
from odis_rig.analysis.quantities.bands import UsableBands
from odis_rig.analysis.quantities.request import Quantity
from odis_rig.analysis.regions import AreaSpectrum, area_spectrum
from odis_rig.analysis.wavelengths import bands_at, span_of
from odis_rig.core.areas import Area, check_areas
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.shown import Shown, short_text
from odis_rig.core.values import Floats
from odis_rig.files.cubes import AnyCube, labelled
from odis_rig.files.references import BandedReference, Reference, in_bands

MAX_AREAS = 1000
Areas = Sequence[Area] | Mapping[Area, Reference | None]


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
class MeasuredArea(AreaSpectrum):
    comparison: Comparison | None = None
    quantities: tuple[QuantityValue, ...] = ()
    """Of its mean spectrum, in the order in which they were asked for."""


@dataclass(frozen=True, eq=False, repr=False)
class Spectra(Shown):
    cube: AnyCube
    areas: tuple[MeasuredArea, ...]
    normalised: str | None = None
    """What each spectrum was divided by: "peak", "mean", or "value at 550 nm"."""
    inferred: bool = False
    """Whether the solver's guesses were asked for."""
    quantity_notes: tuple[str, ...] = ()
    colours: tuple[str, ...] = ()
    """Each area's colour in figures. Unless given, they follow the areas' looks."""

    def __repr__(self) -> str:
        names = listed([one.area.name + " (not measured)" * one.withheld for one in self.areas])
        simulated, verdict = self.cube.simulated, self.cube.labels.get("verdict")
        return short_text(f"Spectra of {names}", self.unit, simulated=simulated, verdict=verdict)

    @property
    def wavelengths_nm(self) -> Floats:
        return self.cube.wavelengths_nm

    @property
    def unit(self) -> str:
        """With what qualifies it, as in "reflectance relative to this paper"."""
        return self.cube.full_unit + (f" over its {self.normalised}" if self.normalised else "")

    @property
    def notes(self) -> list[str]:
        """What a reader of these numbers has to know."""
        compared = (one.comparison for one in self.areas if one.comparison)
        of_references = (note for one in compared for note in one.notes)
        notes = [*cube_notes(self.cube), *error_notes(self.cube), *area_notes(self.areas)]
        notes += [*of_references, *self.quantity_notes, *missing_values(self.areas)]
        return list(dict.fromkeys(notes))

    @property
    def bands(self) -> UsableBands:
        """Those that a quantity of these areas can use."""
        used = ~(self.cube.weak | self.cube.bad)
        if shown := [one.mean for one in self.areas if not one.withheld]:
            used &= np.isfinite(shown).any(axis=0)
        if not used.any():
            raise InputError("These areas have no data in any usable band. Choose others.")
        return UsableBands(self.cube, used, self.inferred, normalised=self.normalised)

    @property
    def differences(self) -> list[Difference]:
        return differences(self.areas, ~self.cube.weak)


def measure_spectra(
    cube: Cube | AnyCube,
    areas: Areas,
    *,
    inferred: bool = False,
    normalise: str | float | None = None,
    quantities: Sequence[Quantity | str | float] | Quantity | str = (),
) -> Spectra:
    """Measure the mean spectrum of each area, with its errors and any quantities of it.

    Parameters
    ----------
    cube : Cube or LabelledCube
    areas : sequence of areas, or a mapping from each area to its reference or None
        An area with a reference is compared with it.
    inferred : bool, optional
        An area of which under half was measured gets NaN, unless this asks for the guess.
    normalise : str or float, optional
        Divides each spectrum by its "peak", its "mean", or its value at a wavelength in nm.
    quantities : sequence of Quantity or str, optional
        Such as `["peak", "560/580"]`.

    Returns
    -------
    Spectra
        Each of its `areas` has `mean` and `band_errors` of shape (bands,) in the cube's unit,
        their `covariance`, and its `quantities`, each with a `value`, an `error` and a `unit`.

    Raises
    ------
    OdisError
        If an area is not in the cube, or the cube cannot give a quantity for any area.
    """
    cube = labelled(cube)
    check_areas(areas)
    if not 1 <= len(areas) <= MAX_AREAS:
        raise InputError(f"Give from 1 to {MAX_AREAS} areas, not {len(areas)}.")
    measured = []
    for area in areas:
        with np.errstate(all="ignore"):
            one = MeasuredArea(**vars(area_spectrum(cube, area, inferred=inferred)))
        if np.isinf([*one.mean, *one.spread]).any() or not np.isfinite(one.expected_error or 0):
            raise InputError(
                f"The cube's values in {area.name} are not usable. Choose another area."
            )
        reference = areas[area] if isinstance(areas, Mapping) else None
        measured.append(compared(one, in_bands(reference, cube), cube) if reference else one)
    spectra = Spectra(cube, tuple(measured), inferred=inferred)
    if normalise is not None:
        spectra = _normalised(spectra, str(normalise).strip().lower())
    is_list = isinstance(quantities, Sequence) and not isinstance(quantities, str)
    for quantity in cast(Sequence[str], quantities if is_list else [quantities]):
        spectra = _with_quantity(spectra, Quantity.of(quantity))
    return spectra


def missing_values(areas: Sequence[MeasuredArea]) -> list[str]:
    """A note for each cause that leaves a measured area without a quantity."""
    causes: dict[str, tuple[str, dict[str, None]]] = {}
    for one in (one for one in areas if not one.withheld):
        for value in one.quantities:
            if value.reason:
                causes.setdefault(value.reason, (value.name, {}))[1][one.area.name] = None
    return [f"No {name} for {listed([*of])}. {why}" for why, (name, of) in causes.items()]


def _with_quantity(spectra: Spectra, quantity: Quantity) -> Spectra:
    formula = quantity.among([one.area for one in spectra.areas]).formula(spectra.bands)
    areas = tuple(
        replace(one, quantities=(*one.quantities, *values))
        for one, values in zip(spectra.areas, formula.of_areas(spectra.areas), strict=True)
    )
    notes = *spectra.quantity_notes, *formula.bands.notes
    return replace(spectra, areas=areas, quantity_notes=notes)


def _normalised(spectra: Spectra, by: str) -> Spectra:
    cube, name, used = spectra.cube, by, ~spectra.cube.weak
    if by not in ("peak", "mean"):
        used = bands_at(by, cube, "`normalise=` takes peak, mean or a wavelength in nm")
        name = f"value at {span_of(used, cube)}"
    areas = []
    for one in spectra.areas:
        if not one.withheld:
            values = one.mean[used & np.isfinite(one.mean)]
            level = float(values.max() if by == "peak" else values.mean()) if values.size else 0
            if not level > 0:
                raise InputError(
                    f"{one.area.name} cannot be divided by its {name}, as it has no light there. "
                    "Choose a lit area, or another `normalise=`."
                )
            one = _divided(one, level)
            if one.draws is not None:  # The divisor errs too, and together with the bands.
                draws = one.draws[:, used & np.isfinite(one.mean)]
                moved = draws[:, values.argmax()] if by == "peak" else draws.mean(axis=1)
                left = one.with_draws((one.draws - np.outer(moved, one.mean)) / level, cube.weak)
                one = replace(one, draws=left.draws, expected_error=left.expected_error)
        areas.append(one)
    return replace(spectra, areas=tuple(areas), normalised=name)


def _divided(one: MeasuredArea, level: float) -> MeasuredArea:
    error, against = one.expected_error, one.comparison
    return replace(
        one,
        mean=one.mean / level,
        spread=one.spread / level,
        expected_error=error and error / level,
        comparison=against
        and replace(against, values=against.values / level, rmse=against.rmse / level),
    )


def compared(measured: MeasuredArea, reference: BandedReference, cube: AnyCube) -> MeasuredArea:
    """An area that has no values gets no comparison."""
    if measured.withheld:
        return measured
    used = np.isfinite(reference.values + measured.mean) & ~cube.weak
    ours, theirs = measured.mean[used], reference.values[used]
    if not ours @ theirs > 0:
        raise InputError(
            f"{measured.area.name} and {reference.name} have no light in common, so there is "
            "nothing to compare. Choose a lit area."
        )
    reference.refuse_percent(fitted := float(ours @ theirs / (theirs @ theirs)))
    scale = 1 if reference.absolute else fitted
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
