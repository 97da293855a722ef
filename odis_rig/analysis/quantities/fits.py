"""Least-squares fits of given spectra: a linear mixture, and the Beer–Lambert law."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from odis_rig.analysis.quantities import FIRST_ORDER, Compute, Formula, Output
from odis_rig.analysis.quantities.angles import lengths
from odis_rig.analysis.quantities.bands import UsableBands
from odis_rig.analysis.quantities.levels import is_dark
from odis_rig.analysis.quantities.materials import LibraryMaterial
from odis_rig.core.errors import InputError
from odis_rig.core.non_negative import non_negative, pivots_of
from odis_rig.core.values import Floats, Mask

MAX_UNMIXED = 12
LEAST_APART_DEG = 0.5
"""The least angle to any mixture of the others. Below it, a 1% error can exceed the amount."""


def mixture(bands: UsableBands, materials: Sequence[LibraryMaterial]) -> Formula:
    """Return the formula of the amount of each material, by non-negative least squares."""
    bands.require_level("Unmixing")
    _check_separable(materials, np.array([one.spectrum for one in materials]))

    def against(references: Floats) -> Compute:
        scales = lengths(references.T)[:, None]
        directions = references / scales
        pivots = pivots_of(directions @ directions.T)

        def compute(mixed: Floats) -> Floats:
            overlaps = directions @ mixed
            amounts = non_negative(pivots, overlaps)
            unexplained = lengths(mixed) ** 2 - np.einsum("mp,mp->p", amounts, overlaps)
            return np.vstack([amounts / scales, np.sqrt(unexplained.clip(0) / len(mixed))])

        return compute

    units = ("times the reference" if one.has_level else bands.unit for one in materials)
    outputs = [
        Output(f"amount of {one.name}", unit, "from zero", degree=1)
        for one, unit in zip(materials, units, strict=True)
    ]
    outputs.append(Output("residual", bands.unit, "from zero", degree=1, is_check=True))
    return Formula("Non-negative unmixing", bands, tuple(outputs), against, materials)


def abundances(bands: UsableBands) -> Formula:
    """Return the formula of the summed light of each material that the solver was given."""
    if not (stated := bands.cube.metadata.materials if bands.cube.metadata else ()):
        raise InputError(
            "The cube has no abundances. Reconstruct it with `materials=FILE`, or ask for the "
            "quantity unmix:FILE."
        )
    fit = mixture(
        bands, [LibraryMaterial(one.name, np.array(one.values)[bands.used]) for one in stated]
    )
    outputs = [Output(f"abundance of {one.name}", bands.unit, "from zero", 1) for one in stated]

    def against(references: Floats) -> Compute:
        compute = fit.against(references)
        return lambda spectra: compute(spectra)[:-1]

    return replace(fit, title="Abundances", outputs=tuple(outputs), against=against)


def beer_lambert(bands: UsableBands, absorbers: Sequence[LibraryMaterial]) -> Formula:
    """Fit the absorbance as a sum of the absorbers' spectra, plus a constant for scattering."""
    spectra = np.array([*(one.spectrum for one in absorbers), np.ones(bands.used.sum())])
    _check_separable(absorbers, spectra)
    inverse = np.linalg.pinv(spectra.T)
    outputs = [Output(f"amount of {one.name}", "times the reference") for one in absorbers]
    outputs += [Output(f"share of {one.name}", "%") for one in absorbers] * (len(absorbers) > 1)
    outputs.append(Output("residual", "absorbance", "from zero", is_check=True))

    def compute(light: Floats) -> Floats:
        absorbance = -np.log10(light)
        fitted = inverse @ absorbance
        amounts, residual = fitted[:-1], lengths(absorbance - spectra.T @ fitted)
        shares = [100 * amounts / amounts.sum(axis=0)] * (len(absorbers) > 1)
        return np.vstack([amounts, *shares, residual / len(light) ** 0.5])

    def faults(light: Floats, errors: Floats) -> dict[str, Mask]:
        cause = "Some of its bands are too dark for an absorbance. Use a thinner sample."
        return {cause: np.asarray(is_dark(light, errors, light).any(axis=0))}

    title = "Beer–Lambert fit"
    return Formula(title, bands, tuple(outputs), lambda _: compute, absorbers, faults, FIRST_ORDER)


def _check_separable(materials: Sequence[LibraryMaterial], spectra: Floats) -> None:
    """Refuse spectra that are too many or too alike. `spectra` may end with a baseline."""
    count, bands = len(materials), spectra.shape[1] - (len(spectra) - len(materials))
    if count > min(bands, MAX_UNMIXED):
        raise InputError(
            f"{count} materials are too many to separate with {bands} bands. Give at most "
            f"{min(bands, MAX_UNMIXED)}, and only those that are in the scene."
        )
    for index in reversed(range(count)):
        own, others = spectra[index], np.delete(spectra, index, axis=0).T
        apart = own - others @ np.linalg.lstsq(others, own, rcond=None)[0]
        apart_deg = np.degrees(
            np.arcsin(np.minimum(np.linalg.norm(apart) / np.linalg.norm(own), 1))
        )
        if apart_deg < LEAST_APART_DEG:
            raise InputError(
                f"These spectra are too alike for the bands to separate: {materials[index].name} "
                f"is only {apart_deg:.2f}° from a combination of the others, and the limit is "
                f"{LEAST_APART_DEG:g}°. Leave out this spectrum or a similar one."
            )
