"""Finds classes in a cube, by k-means on the shapes of its spectra."""

import numpy as np
from scipy.cluster.vq import ClusterError, kmeans2, vq

from odis_rig.analysis.maps import Map
from odis_rig.analysis.maps.classes import classified
from odis_rig.analysis.maps.pixels import pixel_spectra
from odis_rig.analysis.quantities.angles import LIT_SHARE, lengths
from odis_rig.analysis.quantities.materials import LibraryMaterial
from odis_rig.core.cube import Cube
from odis_rig.core.errors import BadOptionError, InputError
from odis_rig.core.values import Floats, is_whole
from odis_rig.files.cubes import AnyCube

MAX_CLUSTERS = 20
_BRIGHT_RANK = 25
"""The pixel of this rank sets the bright level, so a small bead counts and a hot pixel does not."""
_SAMPLES = 10_000
_STARTS, _ROUNDS = 6, 15
_DISTINCT_DECIMALS = 4


def cluster_map(cube: Cube | AnyCube, count: int, *, inferred: bool = False) -> Map:
    """Find classes of similar spectra in a cube, without references.

    Parameters
    ----------
    cube : Cube or LabelledCube
        The cube, such as one from `load_cube` or `read_any_cube`.
    count : int
        The number of classes, from 2 to 20. A lit background needs a class too, so count it.
    inferred : bool, default False
        Whether to include the pixels whose spectra were not measured. Otherwise they are NaN in the
        map.

    Returns
    -------
    Map
        Its ``values`` (rows, columns) are the class numbers, from 1 for the bluest to `count` for
        the reddest. Dark pixels have class 0. Its ``curves`` are the spectra of the classes.

    Raises
    ------
    OdisError
        If `count` is out of range, too few pixels were measured, or the lit pixels do not hold
        `count` different spectra.

    Notes
    -----
    The method is k-means on the shapes of the spectra, so it ignores brightness. It takes the best
    of six starts on up to 10,000 lit pixels, with a fixed seed. A material that covers under about
    0.1% of the lit pixels may be missed, so use `class_map` for it.

    A pixel is dark if it has under a tenth of the brightness of the 25th brightest pixel.

    Examples
    --------
    >>> odis.cluster_map(cube, 2).classes
    ('no class', 'cluster 1', 'cluster 2')
    """
    if not is_whole(count, 2, MAX_CLUSTERS):
        raise BadOptionError(f"Ask for 2 to {MAX_CLUSTERS} clusters, not {count}.")
    pixels = pixel_spectra(cube, inferred=inferred)
    (length,) = pixels.planes(1, lengths, np.float32)
    if not len(kept := length[pixels.kept]):
        raise pixels.too_few_pixels_error()
    rank = min(_BRIGHT_RANK, len(kept))
    bright = float(np.partition(kept, -rank)[-rank])
    lit, random = np.flatnonzero(length > LIT_SHARE * bright), np.random.default_rng(0)
    sample = pixels.at(np.sort(random.choice(lit, min(len(lit), _SAMPLES), replace=False)))
    centres = _centres((sample / lengths(sample)).T.copy(), count, random)
    centres = centres[np.argsort(centres @ pixels.bands.wavelengths_nm / centres.sum(axis=1))]
    centres = centres * (bright / lengths(centres.T))[:, None]
    materials = [LibraryMaterial(f"cluster {index + 1}", one) for index, one in enumerate(centres)]
    return classified(pixels, "Classes by clustering", materials)


def _centres(shapes: Floats, count: int, random: np.random.Generator) -> Floats:
    """Return the best result of several starts. One start may split a class and miss another."""
    found = []
    if len({one.tobytes() for one in shapes.round(_DISTINCT_DECIMALS)}) >= count:
        for _ in range(_STARTS):
            try:
                centres, _ = kmeans2(
                    shapes, count, _ROUNDS, minit="++", missing="raise", seed=random
                )
            except ClusterError:
                continue
            found.append((np.square(vq(shapes, centres)[1]).sum(), centres))
    if not found:
        raise InputError(
            f"The lit pixels do not hold {count} different spectra. Ask for fewer clusters."
        )
    return np.asarray(min(found, key=lambda one: one[0])[1])
