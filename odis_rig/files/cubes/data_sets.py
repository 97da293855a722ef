"""Reading a data set of true cubes, as scenes for training and evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from odis_rig.core.bands import BENCHMARK_BANDS_NM, PAPER_BANDS, Bands
from odis_rig.core.errors import InputError, MissingOptionError
from odis_rig.core.values import Floats
from odis_rig.files.cubes import LabelledCube
from odis_rig.files.cubes.any_format import open_as_stored, read_any_cube
from odis_rig.files.cubes.envi import MAPS_SUFFIX
from odis_rig.files.named_arrays import ARRAY_SUFFIXES
from odis_rig.files.names import TIFF_SUFFIX
from odis_rig.files.ome import MAP_KIND, stored_kind
from odis_rig.files.tiff_pages import tiff_pages

_DEEPEST = 2
_WIDEST_GAP_BANDS = 2.5
_BENCHMARK_SHAPE = (len(BENCHMARK_BANDS_NM), 256, 256)


@dataclass(frozen=True, eq=False)
class Scene:
    name: str
    bands: Floats
    """The values are float32, finite and not negative. They are treated as sensor signal."""
    wavelengths_nm: Floats
    simulated: bool = False
    binning: int = 1
    is_benchmark: bool = False
    """Whether it has the shape of the KAIST test scenes, whose wavelengths were then assumed."""

    def sampled(self, wavelengths_nm: ArrayLike) -> Floats:
        return resampled(self.bands, self.wavelengths_nm, wavelengths_nm)


def resampled(bands: Floats, from_nm: ArrayLike, to_nm: ArrayLike) -> Floats:
    """Interpolate linearly between the bands, and hold the first and the last beyond them."""
    known_nm, wanted_nm = np.asarray(from_nm, float), np.asarray(to_nm, float)
    shares = np.array([np.interp(wanted_nm, known_nm, one) for one in np.eye(len(bands))])
    return np.tensordot(shares.T.astype(np.float32), bands, 1)


def cube_paths(paths: Sequence[Path]) -> list[Path]:
    """List the given files and the cubes in the given folders. A folder of bands is one cube."""
    found: list[Path] = []
    for path in paths:
        cubes = _cubes_in(path, _DEEPEST) if path.is_dir() else [path]
        if not cubes:
            raise InputError(
                f"{path} holds no cube. Give .mat, .npz, ENVI or TIFF cubes, folders of bands, "
                "or a folder of those."
            )
        found += cubes
    return list(dict.fromkeys(found))


def _cubes_in(folder: Path, depth: int) -> list[Path]:
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    cubes = []
    for path in entries:
        if path.is_dir():
            cubes += _cubes_in(path, depth - 1) if depth else []
        elif is_cube_file(path):
            cubes.append(path)
    pictures = [path for path in entries if path.suffix.lower() in (".png", ".tif", ".tiff")]
    return cubes or [folder] * (len(pictures) > 3)


def is_cube_file(path: Path) -> bool:
    if path.suffix.lower() in (*ARRAY_SUFFIXES, ".hdr"):
        return not path.name.endswith(MAPS_SUFFIX)
    if not TIFF_SUFFIX.search(path.name) or stored_kind(path) in ("pair", MAP_KIND):
        return False
    with tiff_pages(path) as pages:
        return len(pages) * pages[0].samplesperpixel * pages[0].imagedepth > 4


def read_scene(
    path: Path, wavelengths_nm: Floats | None, variable: str | None, wanted: Bands = PAPER_BANDS
) -> Scene:
    is_benchmark = False
    try:
        cube = read_any_cube(path, wavelengths_nm=wavelengths_nm, variable=variable)
    except MissingOptionError:
        cube = open_as_stored(path, variable).read()
        if path.suffix.lower() != ".mat" or cube.bands.shape != _BENCHMARK_SHAPE:
            raise
        cube = replace(cube, wavelengths_nm=np.array(BENCHMARK_BANDS_NM))
        is_benchmark = True
    cube = cube.without_bad_bands()
    needed = _needed_bands(cube, path, wanted)
    bands = cube.bands[needed]
    if not -1e30 < float(bands.min()) <= float(bands.max()) < 1e30:
        raise InputError(f"{path} holds NaN or infinite values. Replace those pixels.")
    bands = bands.astype(np.float32).clip(min=0)
    scene = Scene(path.stem, bands, cube.wavelengths_nm[needed], cube.simulated, 1, is_benchmark)
    refuse_black(scene, str(path), wanted)
    return scene


def refuse_black(scene: Scene, source: str, bands: Bands) -> None:
    if not scene.sampled(bands.centres_nm).any():
        raise InputError(
            f"{source} is black from {bands.first_nm:g} to {bands.last_nm:g} nm. "
            "Give a scene that has light."
        )


def _needed_bands(cube: LabelledCube, path: Path, bands: Bands) -> slice:
    """Select the cube's bands that are needed to interpolate `bands`."""
    centres_nm, half_nm = cube.wavelengths_nm, bands.step_nm / 2
    first_nm, last_nm = bands.ends_nm
    widest_nm = _WIDEST_GAP_BANDS * bands.step_nm
    start = max(int(np.searchsorted(centres_nm, first_nm - half_nm, "right")) - 1, 0)
    needed = slice(start, int(np.searchsorted(centres_nm, last_nm + half_nm)) + 1)
    if centres_nm[0] > first_nm + half_nm or centres_nm[-1] < last_nm - half_nm:
        lack = f"its bands run from {centres_nm[0]:g} to {centres_nm[-1]:g} nm"
    elif (gap_nm := np.diff(centres_nm[needed].clip(first_nm, last_nm)).max()) > widest_nm:
        lack = f"it has a gap of {gap_nm:g} nm between two bands"
    else:
        return needed
    raise InputError(
        f"{path} lacks needed wavelengths: {lack}. Give a cube that covers {first_nm:g} to "
        f"{last_nm:g} nm, in steps of at most {widest_nm:g} nm."
    )
