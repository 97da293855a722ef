"""Quantities: the numbers that are computed from a spectrum, each with its error.

A quantity is written once, as a `Formula`. Areas, maps and series all evaluate that.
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
"""From spectra (band, count) to their values (output, count)."""
Faults = Callable[[Floats, Floats], Mapping[str, Mask]]
"""From spectra and their bands' errors to each cause, with the spectra that it denies a number."""
FIRST_ORDER = 0.01
"""A step for formulas with a pole or a logarithm, where one large draw would set the error."""


@dataclass(frozen=True)
class Output:
    name: str
    unit: str = ""
    scale: Scale = "any"
    degree: float | None = 0
    """Twice the light gives 2 to this power times the value. None for a value with no error."""
    is_check: bool = False
    """Whether it only says how well the other values explain the spectrum."""


@dataclass(frozen=True)
class QuantityValue:
    """One number of an area's mean spectrum."""

    name: str
    unit: str
    value: float | None = None
    error: float | None = None
    """One standard deviation. None where the cube has no error draws."""
    reason: str | None = None
    """Why there is no value."""


@dataclass(frozen=True, eq=False)
class Formula:
    title: str
    bands: UsableBands
    outputs: tuple[Output, ...]
    against: Callable[[Floats], Compute]
    """It takes the spectra (reference, band) of the `references`, which have errors too."""
    references: Sequence[LibraryMaterial] = ()
    faults: Faults = lambda spectra, errors: {}
    step: float = 1
    """The share of each draw by which a spectrum is moved, to see how far its values follow."""
    figures: Mapping[str, float] = field(default_factory=dict)

    def compute(self, draw: int | None = None) -> Compute:
        """Against the references as they are, or as one draw moves them."""
        spectra = [
            one.spectrum
            if draw is None or one.draws is None
            else one.spectrum + self.step * one.draws[draw % len(one.draws)]
            for one in self.references
        ]
        return self.against(np.array(spectra))

    def only(self, index: int) -> "Formula":
        """With just one of its outputs."""

        def against(references: Floats) -> Compute:
            compute = self.against(references)
            return lambda spectra: compute(spectra)[index : index + 1]

        output = replace(self.outputs[index], is_check=False)
        return replace(self, outputs=(output,), against=against)

    def errors(self, spectra: Floats, draws: Iterator[Floats]) -> Floats:
        """(output, count): how far the draws, each (band, count), move the values."""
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
        """Each area's values. The areas must have as many draws each, or none."""
        used = self.bands.used
        spectra = np.array([one.mean[used] for one in areas]).T
        known = [at for at, one in enumerate(areas) if one.draws is not None]
        draws = np.array([one.draws[:, used] for one in areas if one.draws is not None])
        band_errors = np.zeros_like(spectra)
        reasons = {
            "Under half of it was measured.": np.array([one.withheld for one in areas]),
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
