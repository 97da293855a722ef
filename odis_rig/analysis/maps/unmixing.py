"""Each pixel as a sum of given materials, none of them negative: least squares, solved exactly."""

from collections.abc import Sequence

import numpy as np

from odis_rig.analysis.maps import Layer, Map
from odis_rig.analysis.maps.angles import lengths
from odis_rig.analysis.maps.materials import Material, Sources, materials_of
from odis_rig.analysis.maps.pixels import pixel_spectra
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.non_negative import non_negative, pivots_of
from odis_rig.core.values import Floats
from odis_rig.files.cubes import AnyCube

MAX_UNMIXED = 12
LEAST_APART_DEG = 0.5
"""From any mixture of the others. Nearer, an error of 1% can outweigh the whole amount."""


def unmixing_map(cube: Cube | AnyCube, references: Sources, *, inferred: bool = False) -> Map:
    """How much of each reference each pixel holds. The amounts need not add up to 1."""
    pixels, materials = materials_of(pixel_spectra(cube, inferred=inferred), references)
    spectra = np.array([material.spectrum for material in materials])
    _refuse_inseparable(materials, spectra)
    scales = lengths(spectra.T)[:, None]
    directions = spectra / scales
    pivots = pivots_of(directions @ directions.T)

    def compute(mixed: Floats) -> Floats:
        overlaps = directions @ mixed
        amounts = non_negative(pivots, overlaps)
        unexplained = lengths(mixed) ** 2 - np.einsum("mp,mp->p", amounts, overlaps)
        return np.vstack([amounts / scales, np.sqrt(unexplained.clip(0) / len(mixed))])

    *amounts, residual = pixels.planes(len(materials) + 1, compute)
    layers = [
        Layer(
            f"amount of {material.name}",
            "times the reference" if material.has_level else pixels.cube.full_unit,
            amount,
            pixels.error_of_sum(weights),
            "from zero",
        )
        for material, amount, weights in zip(
            materials, amounts, np.linalg.pinv(spectra.T), strict=True
        )
    ]
    shapes = spectra / spectra.mean(axis=1, keepdims=True)
    return pixels.map(
        "Non-negative unmixing",
        layers,
        checks=[
            Layer("residual", pixels.cube.full_unit, residual, pixels.expected_error, "from zero")
        ],
        curves=pixels.curves("References", "mean of 1", [one.name for one in materials], shapes),
    )


def _refuse_inseparable(materials: Sequence[Material], spectra: Floats) -> None:
    count, bands = spectra.shape
    if count > min(bands, MAX_UNMIXED):
        raise InputError(
            f"{count} materials are more than {bands} bands can separate. Give at most "
            f"{min(bands, MAX_UNMIXED)}: those that the scene holds."
        )
    for index in reversed(range(count)):
        own, others = spectra[index], np.delete(spectra, index, axis=0).T
        apart = own - others @ np.linalg.lstsq(others, own, rcond=None)[0]
        apart_deg = np.degrees(
            np.arcsin(np.minimum(np.linalg.norm(apart) / np.linalg.norm(own), 1))
        )
        if apart_deg < LEAST_APART_DEG:
            raise InputError(
                f"These are more materials than the bands can separate: {materials[index].name} "
                f"is only {apart_deg:.2f}° from a combination of the others, and needs "
                f"{LEAST_APART_DEG:g}°. Leave it out, or one that is like it."
            )
