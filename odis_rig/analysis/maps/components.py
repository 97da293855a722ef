"""Principal components: the few ways in which a cube's spectra differ most."""

from dataclasses import replace

import numpy as np

from odis_rig.analysis.maps import Curves, Map
from odis_rig.analysis.maps.pixels import pixel_spectra
from odis_rig.analysis.quantities import Formula, Output
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.values import is_whole
from odis_rig.files.cubes import AnyCube

MAX_COMPONENTS = 64
_ROUNDING = 1e-13
"""Of the spectra's mean square: a variance below it is float32's rounding."""


def component_map(cube: Cube | AnyCube, count: int = 3, *, inferred: bool = False) -> Map:
    """Each pixel's scores about the mean spectrum, in the cube's unit. No band is rescaled."""
    pixels = pixel_spectra(cube, inferred=inferred)
    bands, kept = int(pixels.bands.used.sum()), int(pixels.kept.sum())
    most = min(bands, MAX_COMPONENTS)
    if not is_whole(count, 1, most):
        raise InputError(f"{bands} bands give from 1 to {most} components, not {count}.")
    if kept < 2:
        raise pixels.nothing_to_study()
    sums, products = np.zeros(bands), np.zeros((bands, bands))
    for _, spectra in pixels.batches():
        sums += spectra.sum(axis=1)
        products += spectra @ spectra.T
    mean = sums / kept
    variances, axes = np.linalg.eigh((products - np.outer(mean, sums)) / (kept - 1))
    variances, axes = variances[::-1].clip(0), axes.T[::-1][:count]
    if not variances[0] > _ROUNDING * products.trace() / kept:
        raise InputError("All the pixels hold one spectrum, so there are no components.")
    # An axis's sign is free: its largest weight is made positive, so that runs agree.
    axes = axes * np.sign(np.take_along_axis(axes, abs(axes).argmax(axis=1)[:, None], axis=1))
    offsets = (axes @ mean)[:, None]
    names = [f"component {index + 1}" for index in range(count)]
    shares = (variances / variances.sum())[:count].tolist()
    formula = Formula(
        "Principal components",
        pixels.bands,
        tuple(Output(name, pixels.bands.unit, "about zero", degree=1) for name in names),
        lambda _: lambda spectra: axes @ spectra - offsets,
        figures={
            f"share of the variance in {name}": share
            for name, share in zip(names, shares, strict=True)
        },
    )
    loadings = dict(zip(names, axes, strict=True))
    curves = Curves("Loadings", "length of 1", pixels.bands.wavelengths_nm, loadings)
    return replace(pixels.map(formula), curves=curves)
