"""Spectral angles to references, and classification by the smallest angle."""

from collections.abc import Sequence

import numpy as np

from odis_rig.analysis.quantities import Compute, Formula, Output
from odis_rig.analysis.quantities.bands import UsableBands
from odis_rig.analysis.quantities.materials import LibraryMaterial
from odis_rig.core.values import Floats

LIT_SHARE = 0.1
"""A pixel below this share of the brightness is background, lit mostly by its neighbours."""


def angles(bands: UsableBands, materials: Sequence[LibraryMaterial]) -> Formula:
    def against(references: Floats) -> Compute:
        directions = references / lengths(references.T)[:, None]
        return lambda spectra: _degrees(directions @ spectra / lengths(spectra))

    outputs = tuple(Output(f"angle to {one.name}", "deg", "from zero") for one in materials)
    return Formula("Spectral angle", bands, outputs, against, materials)


def nearest(
    bands: UsableBands, title: str, materials: Sequence[LibraryMaterial], max_angle_deg: float
) -> Formula:
    """Classify by the nearest material, numbered from 1, with 0 for no class.

    The angle to it and the margin to the next one are checks.
    """
    outputs = (
        Output("class", degree=None),
        Output("angle to the nearest", "deg", "from zero", is_check=True),
        Output("margin to the next", "deg", "from zero", is_check=True),
    )[: 1 + len(materials)]

    def against(references: Floats) -> Compute:
        directions = references / lengths(references.T)[:, None]
        least_lengths = LIT_SHARE * lengths(references.T) * [one.has_level for one in materials]

        def compute(spectra: Floats) -> Floats:
            first, *others = directions @ spectra
            closest, second = np.zeros(len(first), int), np.full_like(first, -np.inf)
            for index, other in enumerate(others, start=1):
                closest = np.maximum(closest, index * (other > first))
                second = np.maximum(second, np.minimum(first, other))
                first = np.maximum(first, other)
            length = lengths(spectra)
            length[length <= least_lengths[closest]] = np.nan
            angle, next_angle = _degrees(first / length), _degrees(second / length)
            values = (closest + 1) * (angle <= max_angle_deg), angle, next_angle - angle
            return np.array(values[: len(outputs)])

        return compute

    return Formula(title, bands, outputs, against, materials)


def lengths(spectra: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("bp,bp->p", spectra, spectra)))


def _degrees(cosines: Floats) -> Floats:
    return np.asarray(np.arccos(cosines.clip(-1, 1)) * (180 / np.pi))
