"""The principal components of a cube's spectra."""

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
"""A variance below this share of the spectra's mean square is only float32 rounding."""


def component_map(cube: Cube | AnyCube, count: int = 3, *, inferred: bool = False) -> Map:
    """Compute each pixel's scores on the principal components of the spectra.

    The components are those of the covariance of the bands: the mean spectrum is subtracted, and no
    band is rescaled.

    Parameters
    ----------
    cube : Cube or LabelledCube
        The cube, such as one from `load_cube` or `read_any_cube`.
    count : int, default 3
        The number of components. It may be up to the number of usable bands, and at most 64.
    inferred : bool, default False
        Whether to include the pixels whose spectra were not measured. Otherwise they are NaN in the
        map.

    Returns
    -------
    Map
        One layer for each component, in the cube's unit. Its ``curves`` are the loadings, each with
        its largest weight positive. Its ``figures`` are the shares of the variance.

    Raises
    ------
    OdisError
        If `count` is out of range, too few pixels were measured, or all pixels hold the same
        spectrum.

    Examples
    --------
    >>> odis.component_map(cube, 2).values.shape
    (2, 128, 128)
    """
    pixels = pixel_spectra(cube, inferred=inferred)
    bands, kept = int(pixels.bands.used.sum()), int(pixels.kept.sum())
    most = min(bands, MAX_COMPONENTS)
    if not is_whole(count, 1, most):
        raise InputError(f"{bands} bands give from 1 to {most} components, not {count}.")
    if kept < 2:
        raise pixels.too_few_pixels_error()
    sums, products = np.zeros(bands), np.zeros((bands, bands))
    for _, spectra in pixels.batches():
        sums += spectra.sum(axis=1)
        products += spectra @ spectra.T
    mean = sums / kept
    variances, axes = np.linalg.eigh((products - np.outer(mean, sums)) / (kept - 1))
    variances, axes = variances[::-1].clip(0), axes.T[::-1][:count]
    if not variances[0] > _ROUNDING * products.trace() / kept:
        raise InputError("All the pixels hold the same spectrum, so there are no components.")
    # The sign of an axis is arbitrary. Make its largest weight positive, so that runs agree.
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
