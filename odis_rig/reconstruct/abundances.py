"""Computes the materials' abundances, and keeps them in the same unit as the cube."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from odis_rig.core.calibration import Calibration
from odis_rig.core.cube import Cube, CubeMaterial
from odis_rig.core.measurement import Material
from odis_rig.core.non_negative import amounts_in
from odis_rig.core.values import Floats
from odis_rig.reconstruct.radiometry import response_factors


def unmixed(bands: Floats, materials: Sequence[Material]) -> Floats:
    """Return non-negative abundances, and replace `bands` with the sum of the materials.

    Each pixel keeps its total brightness.
    """
    spectra = np.array([one.banded for one in materials], np.float32)
    abundances = amounts_in(bands, spectra)
    abundances *= bands.sum(0) / abundances.sum(0).clip(1e-30)
    np.einsum("mb,mrc->brc", spectra, abundances, out=bands)
    return abundances


def with_abundances(
    cube: Cube, abundances: Floats, materials: Sequence[Material], calibration: Calibration
) -> Cube:
    """`abundances` are in the frames' unit, and are converted in place as the bands were."""
    if calibration.planes.shading is not None:
        abundances /= calibration.planes.shading
    records = tuple(CubeMaterial(name=one.name, values=tuple(one.banded)) for one in materials)
    metadata = cube.metadata.model_copy(update={"materials": records})
    cube = replace(cube, metadata=metadata, abundances=abundances)
    if calibration.values.response is None:
        return cube
    return abundances_times(cube, response_factors(calibration.values, metadata.acquisition))


def abundances_times(cube: Cube, factors: Floats) -> Cube:
    """Update the abundances in place, after the bands have been multiplied by `factors`."""
    if cube.abundances is None:
        return cube
    materials = []
    for material, plane in zip(cube.metadata.materials, cube.abundances, strict=True):
        values = np.multiply(material.values, factors)
        plane *= float(values.sum())
        materials.append(CubeMaterial(name=material.name, values=tuple(values / values.sum())))
    return replace(cube, metadata=cube.metadata.model_copy(update={"materials": tuple(materials)}))
