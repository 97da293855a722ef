"""Where scenes come from: the user's cubes, synthetic ones, and the simulator's."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from odis_rig.core.bands import PAPER_BANDS, Bands
from odis_rig.core.values import Floats
from odis_rig.files.atomic import atomic_output
from odis_rig.files.cubes.data_sets import resampled
from odis_rig.simulation.scenes.cubes import simulated_scene
from odis_rig.training.materials import generated_materials
from odis_rig.training.specimens import SPECIMEN_SHARE, specimen
from odis_rig.training.synthetic import synthetic_scene
from odis_rig.training.textures import Size

Source = Callable[[Size, Generator], Floats]
"""A function that draws a random scene, (bands, rows, columns)."""

_TRIES = 20
_DARK_SHARE = 0.02
_SIMULATED_SCENES = ("still-life", "chart")
SIMULATED_SIDE_PX = 640


def synthetic(wavelengths_nm: Sequence[float], bands: Bands = PAPER_BANDS) -> Source:
    """Synthetic scenes, whose spectra are stretched from the paper's range to `bands`."""

    def draw(size: Size, rng: Generator) -> Floats:
        materials = generated_materials()
        if rng.random() < SPECIMEN_SHARE:
            lit = specimen(size, materials, rng)
        else:
            lit = synthetic_scene(size, materials, rng) * materials.lamp(rng)[:, None, None]
        return np.asarray(
            resampled(lit, bands.stretched(PAPER_BANDS.centres_nm), wavelengths_nm), np.float32
        )

    return draw


def simulated(wavelengths_nm: Sequence[float], folder: Path, bands: Bands) -> Source:
    """A source of the simulator's scenes. They are for checks only, and are never trained on."""
    paths = [folder / f"{name}.npy" for name in _SIMULATED_SCENES]
    for path in paths:
        scene = simulated_scene(path.stem, SIMULATED_SIDE_PX, SIMULATED_SIDE_PX, bands)
        store_cube(scene.sampled(wavelengths_nm), path)
    return TrainingCubes(paths).crop


def mixed(usual: Source, other: Source, share: float) -> Source:
    """A source that takes `share` of its scenes from `other`."""
    return lambda size, rng: (other if share and rng.random() < share else usual)(size, rng)


def store_cube(bands: Floats, path: Path) -> None:
    """Store a cube as float16 with the bands last, so that a crop needs few reads."""
    with atomic_output(path, overwrite=True) as stream:
        np.save(stream, (bands / bands.max()).transpose(1, 2, 0).astype(np.float16, order="C"))


class TrainingCubes:
    """The user's cubes. They stay on disk, because a data set may not fit in memory."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths

    def crop(self, size: Size, rng: Generator) -> Floats:
        """A randomly rotated crop that is not dark. Small cubes are mirrored to fill it."""
        for _ in range(_TRIES):
            cube = np.load(self._paths[int(rng.integers(len(self._paths)))], mmap_mode="r")
            cube = np.rot90(cube if rng.random() < 0.5 else cube[::-1], int(rng.integers(4)))
            top, left = rng.integers(np.maximum(np.subtract(cube.shape[:2], size), 0) + 1)
            piece = cube[top : top + size[0], left : left + size[1]].astype(np.float32)
            if piece.max() > _DARK_SHARE:
                break
        missing = [(0, wanted - side) for wanted, side in zip(size, piece.shape, strict=False)]
        piece = np.pad(piece, [*missing, (0, 0)], mode="symmetric")
        return np.ascontiguousarray(piece.transpose(2, 0, 1) + 1e-6, np.float32)
