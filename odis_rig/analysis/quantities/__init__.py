"""Quantities: the numbers that are computed from a spectrum, each with its error.

Each quantity is defined once, as a `Formula`, which areas, maps and series all evaluate.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from odis_rig.analysis.quantities.bands import UsableBands
from odis_rig.analysis.quantities.materials import LibraryMaterial
from odis_rig.analysis.regions import AreaSpectrum
from odis_rig.core.values import Floats, Mask

Scale = Literal["from zero", "about zero", "any"]
Compute = Callable[[Floats], Floats]
"""A function from spectra (bands, count) to their values (outputs, count)."""
Faults = Callable[[Floats, Floats], Mapping[str, Mask]]
"""A function of spectra and their errors. It maps each reason for having no value to a mask."""
FIRST_ORDER = 0.01
"""The `step` for formulas with a pole or a logarithm, where one large draw would dominate."""


def with_unit(name: str, unit: str) -> str:
    return f"{name} [{unit}]" if unit else name


@dataclass(frozen=True)
class Output:
    name: str
    unit: str = ""
    scale: Scale = "any"
    degree: float | None = 0
    """The value is proportional to this power of the brightness.

    None means that it has no error.
    """
    is_check: bool = False
    """True for a diagnostic, such as a residual, that says how well the other values fit."""


@dataclass(frozen=True)
class QuantityValue:
    """One number that was computed from an area's mean spectrum, with its error.

    Attributes
    ----------
    name : str
        What the number is, such as "peak" or "620 nm / 540 nm".
    unit : str
        The unit of `value` and `error`. Empty for a pure number.
    value : float or None
        The number. None if the area has no such number.
    error : float or None
        One standard deviation: the root mean square of the changes that the cube's error draws
        cause in `value`. The 90% interval is ± 1.645 times this. None if there is no value, or if
        the cube has no error draws.
    reason : str or None
        Why there is no value. None if there is one.
    """

    name: str
    unit: str
    value: float | None = None
    error: float | None = None
    reason: str | None = None


@dataclass(frozen=True, eq=False)
class Formula:
    title: str
    bands: UsableBands
    outputs: tuple[Output, ...]
    against: Callable[[Floats], Compute]
    """Builds the computation from the spectra (references, bands) of `references`."""
    references: Sequence[LibraryMaterial] = ()
    faults: Faults = lambda spectra, errors: {}
    step: float = 1
    """The fraction of each error draw that is added to a spectrum to propagate its error."""
    figures: Mapping[str, float] = field(default_factory=dict)

    def compute(self, draw: int | None = None) -> Compute:
        """Return the computation. With `draw`, that error draw is added to the references."""
        spectra = [
            one.spectrum
            if draw is None or one.draws is None
            else one.spectrum + self.step * one.draws[draw % len(one.draws)]
            for one in self.references
        ]
        return self.against(np.array(spectra))

    def only(self, index: int) -> "Formula":
        """Return the formula of one of the outputs."""

        def against(references: Floats) -> Compute:
            compute = self.against(references)
            return lambda spectra: compute(spectra)[index : index + 1]

        output = replace(self.outputs[index], is_check=False)
        return replace(self, outputs=(output,), against=against)

    def errors(self, spectra: Floats, draws: Iterator[Floats]) -> Floats:
        """Return the RMS change (outputs, count) that the draws, each (bands, count), cause."""
        values = self.compute()(spectra)
        squares, counts = np.zeros((2, *values.shape))
        for index, draw in enumerate(draws):
            change = self.compute(index)(spectra + self.step * draw) - values
            is_number = np.isfinite(change)
            squares += np.where(is_number, change, 0) ** 2
            counts += is_number
        errors = np.sqrt(squares / counts) / self.step
        errors[[one.degree is None for one in self.outputs]] = np.nan
        return np.asarray(errors)

    def of_areas(self, areas: Sequence[AreaSpectrum]) -> list[tuple[QuantityValue, ...]]:
        """Return each area's values.

        All areas that have draws must have the same number of them.
        """
        used = self.bands.used
        spectra = np.array([one.mean[used] for one in areas]).T
        known = [at for at, one in enumerate(areas) if one.draws is not None]
        draws = np.array([one.draws[:, used] for one in areas if one.draws is not None])
        band_errors = np.zeros_like(spectra)
        reasons = {
            "Under half of its pixels were measured.": np.array([one.withheld for one in areas]),
            "Some of its bands hold no data.": np.isnan(spectra).any(axis=0),
        }
        with np.errstate(all="ignore"):
            spectra = np.nan_to_num(spectra)
            values = self.compute()(spectra)
            errors = np.full_like(values, np.nan)
            if known:
                errors[:, known] = self.errors(spectra[:, known], iter(draws.transpose(1, 2, 0)))
                band_errors[:, known] = np.sqrt(np.square(draws).mean(axis=1)).T
            reasons |= self.faults(spectra, band_errors)
        return [
            tuple(self._values(values[:, at], errors[:, at], _first_cause(reasons, at)))
            for at in range(len(areas))
        ]

    def _values(self, values: Floats, errors: Floats, cause: str | None) -> Iterator[QuantityValue]:
        for one, value, error in zip(self.outputs, values.tolist(), errors.tolist(), strict=True):
            if cause or not np.isfinite(value):
                yield QuantityValue(one.name, one.unit, reason=cause or "It has too little light.")
            else:
                yield QuantityValue(one.name, one.unit, value, error if error < np.inf else None)


def _first_cause(reasons: Mapping[str, Mask], index: int) -> str | None:
    return next((cause for cause, applies in reasons.items() if applies[index]), None)
