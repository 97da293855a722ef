"""Measures the spectra of a cube's areas, and compares them with references."""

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
from odis_rig.analysis.regions import AreaSpectrum, area_spectrum, with_draws
from odis_rig.analysis.wavelengths import bands_at, span_of
from odis_rig.core.areas import Area, check_areas
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.shown import Shown, short_text
from odis_rig.core.values import Floats
from odis_rig.files.cubes import AnyCube, labelled
from odis_rig.files.references import BandedReference, in_bands
from odis_rig.files.tables.spectra import Reference

MAX_AREAS = 1000
Areas = Sequence[Area] | Mapping[Area, Reference | None]


@dataclass(frozen=True, eq=False)
class Comparison:
    """The comparison of an area's mean spectrum with its reference.

    The scores leave out weak and bad bands, and bands that the reference does not cover.

    Attributes
    ----------
    reference : str
        The name of the reference.
    values : numpy.ndarray
        The reference, averaged over each band, of shape (bands,) and in the unit of the spectra.
        NaN in bands that it does not cover.
    scaled : bool
        Whether the level of the reference was fitted by least squares. If so, only the shapes are
        compared.
    sam_deg : float
        The spectral angle in degrees.
    rmse : float
        The root mean square of the difference, in the unit of the spectra.
    rmse_percent : float
        The `rmse` in percent of the root mean square of the reference.
    correlation : float or None
        Pearson's r. None if either spectrum is flat.
    notes : tuple of str
        What a reader has to know about the reference.
    """

    reference: str
    values: Floats
    scaled: bool
    sam_deg: float
    rmse: float
    rmse_percent: float
    correlation: float | None
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class MeasuredArea(AreaSpectrum):
    """The mean spectrum of one area, with its errors and quantities.

    All spectra and errors are in the unit that `Spectra.unit` gives.

    Attributes
    ----------
    area : Point, Rectangle, Ellipse, Polygon or Masked
        The area that was measured.
    pixels : int
        The number of pixels that were averaged. It is 0 if the area is `withheld`.
    mean : numpy.ndarray
        The mean spectrum, of shape (bands,). It is NaN in a band that is bad or has no data, and in
        all bands if the area is `withheld`.
    spread : numpy.ndarray
        The standard deviation between the pixels, of shape (bands,). It comes from texture, shading
        and noise, and is not a measure of accuracy.
    expected_error : float or None
        The root mean square of `band_errors` over the bands that are not weak. If the cube has no
        error draws, it is the mean of the pixels' expected errors. None if the cube has no expected
        error, or if the area is `withheld`.
    blank_pixels : int
        The number of pixels that were left out because a band has no data there.
    measured_share : float or None
        The share of the area's pixels that were measured, from 0 to 1. None if the cube has no map
        of what was measured.
    inferred : bool
        Whether the values include pixels that were not measured.
    draws : numpy.ndarray or None
        The error draws of `mean`, of shape (draws, bands). All areas of a cube have them in the
        same order, so you can use them to propagate errors. None if the cube has no error draws, or
        if the area is `withheld`.
    comparison : Comparison or None
        The comparison with the area's reference. None if it has no reference or is `withheld`.
    quantities : tuple of QuantityValue
        The quantities of `mean`, in the order in which they were asked for. A quantity such as
        "lab" gives several entries.
    """

    comparison: Comparison | None = None
    quantities: tuple[QuantityValue, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Spectra(Shown):
    """The mean spectra of areas of one cube, from `measure_spectra`.

    Attributes
    ----------
    cube : LabelledCube
        The cube that was measured.
    areas : tuple of MeasuredArea
        The result for each area, in the order given.
    normalised : str or None
        What each spectrum was divided by, such as "peak", "mean" or "value at 550 nm". None if the
        spectra are not normalised.
    inferred : bool
        Whether pixels that were not measured were asked for.
    quantity_notes : tuple of str
        The notes on the quantities. `notes` includes them.
    colours : tuple of str
        The Matplotlib colour of each area in figures. If it is empty, each area gets a colour close
        to its real one.
    """

    cube: AnyCube
    areas: tuple[MeasuredArea, ...]
    normalised: str | None = None
    inferred: bool = False
    quantity_notes: tuple[str, ...] = ()
    colours: tuple[str, ...] = ()

    def __repr__(self) -> str:
        names = listed([one.area.name + " (not measured)" * one.withheld for one in self.areas])
        simulated, verdict = self.cube.simulated, self.cube.labels.get("verdict")
        return short_text(f"Spectra of {names}", self.unit, simulated=simulated, verdict=verdict)

    @property
    def wavelengths_nm(self) -> Floats:
        """The effective band centres in nm, of shape (bands,)."""
        return self.cube.wavelengths_nm

    @property
    def unit(self) -> str:
        """The full unit of the spectra, such as "reflectance" or "sensor signal over its peak"."""
        return self.cube.full_unit + (f" over its {self.normalised}" if self.normalised else "")

    @property
    def notes(self) -> list[str]:
        """What a reader of these numbers has to know, as a list of sentences."""
        compared = (one.comparison for one in self.areas if one.comparison)
        of_references = (note for one in compared for note in one.notes)
        notes = [*cube_notes(self.cube), *error_notes(self.cube), *area_notes(self.areas)]
        notes += [*of_references, *self.quantity_notes, *missing_values(self.areas)]
        return list(dict.fromkeys(notes))

    @property
    def bands(self) -> UsableBands:
        """The bands that a quantity of these areas can use.

        :meta private:
        """
        used = ~(self.cube.weak | self.cube.bad)
        if shown := [one.mean for one in self.areas if not one.withheld]:
            used &= np.isfinite(shown).any(axis=0)
        if not used.any():
            raise InputError("These areas have no data in any usable band. Choose others.")
        return UsableBands(self.cube, used, self.inferred, normalised=self.normalised)

    @property
    def differences(self) -> list[Difference]:
        """The `Difference` of every two areas that have values.

        If more than 8 areas have values, each is compared only with the first.
        """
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
        The cube, such as one from `load_cube` or `read_any_cube`.
    areas : sequence of areas, or mapping
        From 1 to 1000 areas: `Point`, `Rectangle`, `Ellipse`, `Polygon` or `Masked`. To compare
        them with a spectrometer, give a mapping from each area to its `Reference`, or to None.
    inferred : bool, default False
        By default, only the measured pixels are averaged, and an area of which under half was
        measured gets NaN. If true, all pixels are averaged, including the inferred ones.
    normalise : str or float, optional
        Divide each spectrum, with its errors and its reference, by its "peak", its "mean", its
        value at a wavelength in nm, or its mean over a range such as "500:600". By default, the
        spectra stay in the cube's unit.
    quantities : Quantity, str, or a sequence of them, optional
        The quantities to compute from each mean spectrum, such as ``["peak", "560/580"]``.
        `Quantity` lists them.

    Returns
    -------
    Spectra
        Each entry of its ``areas`` is a `MeasuredArea`, with ``mean`` and ``band_errors`` of shape
        (bands,), and with its ``quantities``. Read its ``notes`` too.

    Raises
    ------
    OdisError
        If an area is not inside the cube or has no data, a spectrum has no light to normalise by, a
        reference cannot be compared with the cube's unit, or the cube cannot give a quantity at
        all. If only one area lacks a quantity, its ``value`` is None instead.

    Notes
    -----
    A cube with no map of what was measured, such as another instrument's, is averaged over all
    pixels. A pixel that has no data in some band is left out of all bands.

    A reference is averaged over the width of each band, so a narrow line counts in full.
    Reflectance, transmittance and absorbance need a cube of reflectance, and keep their level
    unless the cube is relative to plain paper. Energy and photons need a cube of relative radiance,
    and counts need sensor signal. For these, the level of the reference is fitted.

    Examples
    --------
    >>> area = odis.Rectangle(88, 86, 6, 6, label="sample")
    >>> spectra = odis.measure_spectra(cube, [area], quantities=["620/540"])
    >>> (sample,) = spectra.areas
    >>> sample.mean.shape, sample.band_errors.shape, spectra.unit
    ((21,), (21,), 'sensor signal')
    >>> (ratio,) = sample.quantities
    >>> ratio.name, ratio.value > 0, ratio.error > 0
    ('620 nm / 540 nm', True, True)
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
                f"The cube's values or errors in {area.name} are not usable, because some are not "
                "finite. Choose another area."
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
    """Return one note for each reason why a measured area lacks a quantity."""
    causes: dict[str, tuple[str, dict[str, None]]] = {}
    for one in (one for one in areas if not one.withheld):
        for value in one.quantities:
            if value.reason:
                causes.setdefault(value.reason, (value.name, {}))[1][one.area.name] = None
    return [
        f"There is no value of {name} for {listed([*of])}. {why}"
        for why, (name, of) in causes.items()
    ]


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
            if one.draws is not None:  # The divisor's error is correlated with the bands'.
                draws = one.draws[:, used & np.isfinite(one.mean)]
                moved = draws[:, values.argmax()] if by == "peak" else draws.mean(axis=1)
                left = with_draws(one, (one.draws - np.outer(moved, one.mean)) / level, cube.weak)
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
    """Compare an area with its reference. An area that has no values is returned unchanged."""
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
