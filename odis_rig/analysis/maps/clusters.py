"""Classes that are found in the cube itself: k-means on the shapes of its spectra."""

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
"""The pixel of this rank sets what is bright: a small bead has as many, and a hot pixel has not."""
_SAMPLES = 10_000
_STARTS, _ROUNDS = 6, 15
_DISTINCT_DECIMALS = 4


def cluster_map(cube: Cube | AnyCube, count: int, *, inferred: bool = False) -> Map:
    """`count` classes, numbered from the bluest to the reddest. Dark pixels have class 0."""
    if not is_whole(count, 2, MAX_CLUSTERS):
        raise BadOptionError(f"Ask for 2 to {MAX_CLUSTERS} clusters, not {count}.")
    pixels = pixel_spectra(cube, inferred=inferred)
    (length,) = pixels.planes(1, lengths, np.float32)
    if not len(kept := length[pixels.kept]):
        raise pixels.nothing_to_study()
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
    """The best of a few starts, as one start may split a large class and miss a small one."""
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
            f"The lit pixels do not hold {count} unlike spectra. Ask for fewer clusters."
        )
    return np.asarray(min(found, key=lambda one: one[0])[1])
