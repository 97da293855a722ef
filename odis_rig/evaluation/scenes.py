"""The known cubes that frames are rendered from: the user's, or the simulator's."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from odis_rig.analysis.regions import Rectangle
from odis_rig.core.bands import BAND_CENTRES_NM, BAND_WIDTH_NM
from odis_rig.core.camera import Region
from odis_rig.core.errors import InputError, MissingOptionError
from odis_rig.core.training import BENCHMARK_BANDS_NM
from odis_rig.core.values import Floats
from odis_rig.files.cubes import LabelledCube
from odis_rig.files.cubes.any_format import read_any_cube, read_stored_cube
from odis_rig.simulation.scenes.catalogue import load_scene
from odis_rig.simulation.scenes.surface import MARGIN_PX
from odis_rig.simulation.spectra import WAVELENGTHS_NM

BENCHMARK_SHAPE = (len(BENCHMARK_BANDS_NM), 256, 256)
LEAST_SIDE_PX = 32
_MOST_MEGAPIXELS = 32
_WIDEST_GAP_NM = 25
_SIMULATED_SIDE_PX = 512


@dataclass(frozen=True, eq=False)
class Scene:
    name: str
    bands: Floats
    """float32, finite and not negative. They are taken as what the sensor counts."""
    wavelengths_nm: Floats
    simulated: bool = False
    binning: int = 1
    is_benchmark: bool = False
    """It has the form of the usual KAIST test scenes, and their wavelengths were assumed."""

    def sampled(self, wavelengths_nm: ArrayLike) -> Floats:
        return resampled(self.bands, self.wavelengths_nm, wavelengths_nm)


def resampled(bands: Floats, from_nm: ArrayLike, to_nm: ArrayLike) -> Floats:
    """Interpolate linearly between the bands, and hold the first and the last beyond them."""
    known_nm, wanted_nm = np.asarray(from_nm, float), np.asarray(to_nm, float)
    shares = np.array([np.interp(wanted_nm, known_nm, one) for one in np.eye(len(bands))])
    return np.tensordot(shares.T.astype(np.float32), bands, 1)


@dataclass(frozen=True)
class Scenes:
    """Each pass reads them anew, since a data set may not fit in memory."""

    sources: Sequence[Path | str]
    """Cubes' paths, and the names of the simulator's scenes."""
    wavelengths_nm: Floats | None = None
    variable: str | None = None
    crop: Rectangle | None = None
    size_px: int | None = None
    """The longest side that is left after cropping and binning."""

    def __iter__(self) -> Iterator[Scene]:
        stems = [Path(source).stem for source in self.sources]
        for source, stem in zip(self.sources, stems, strict=True):
            if isinstance(source, str):
                side_px = self.size_px or _SIMULATED_SIDE_PX
                yield self._fitted(simulated_scene(source, side_px, side_px), source)
            else:
                name = stem if stems.count(stem) == 1 else str(source)
                yield self._fitted(self._read(source, name), str(source))

    def _read(self, path: Path, name: str) -> Scene:
        is_benchmark = False
        try:
            cube = read_any_cube(path, wavelengths_nm=self.wavelengths_nm, variable=self.variable)
        except MissingOptionError:
            cube = read_stored_cube(path, self.variable)
            if path.suffix.lower() != ".mat" or cube.bands.shape != BENCHMARK_SHAPE:
                raise
            cube = replace(cube, wavelengths_nm=np.array(BENCHMARK_BANDS_NM))
            is_benchmark = True
        needed = _needed_bands(cube, path)
        bands = cube.bands[needed]
        if not -1e30 < float(bands.min()) <= float(bands.max()) < 1e30:
            raise InputError(f"{path} holds NaN or infinite values. Replace those pixels.")
        bands = bands.astype(np.float32).clip(min=0)
        return Scene(name, bands, cube.wavelengths_nm[needed], cube.simulated, 1, is_benchmark)

    def _fitted(self, scene: Scene, source: str) -> Scene:
        bands = scene.bands
        if self.crop:
            try:
                bands = bands[(slice(None), *self.crop.index(bands.shape[1:]))]
            except InputError as error:
                raise InputError(f"Cannot crop {source}: {error}") from error
        binning = math.ceil(max(bands.shape[1:]) / (self.size_px or math.inf)) or 1
        rows, columns = (side // binning for side in bands.shape[1:])
        if min(rows, columns) < LEAST_SIDE_PX or rows * columns > _MOST_MEGAPIXELS * 1e6:
            raise InputError(
                f"{source} gives a scene of {columns} × {rows} px. It needs at least "
                f"{LEAST_SIDE_PX} px each way, and at most {_MOST_MEGAPIXELS} megapixels: change "
                "--crop or --size."
            )
        bins = bands[:, : rows * binning, : columns * binning]
        bands = bins.reshape(-1, rows, binning, columns, binning).mean((2, 4))
        scene = replace(scene, bands=bands, binning=binning)
        if not scene.sampled(BAND_CENTRES_NM).any():
            raise InputError(f"{source} is black from 450 to 650 nm. Give a scene that has light.")
        return scene


def simulated_scene(name: str, rows: int, columns: int) -> Scene:
    """Its reflectance, every 5 nm."""
    surface = load_scene(name, Region(rows=rows, columns=columns), "columns")
    wavelengths_nm = np.arange(445.0, 656, 5)
    spectra = resampled(surface.spectra.T, WAVELENGTHS_NM, wavelengths_nm).astype(np.float32)
    bands = np.tensordot(spectra, surface.maps[:, MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX], 1)
    return Scene(name, bands.clip(min=0), wavelengths_nm, simulated=True)


def _needed_bands(cube: LabelledCube, path: Path) -> slice:
    """Those that our bands are interpolated from."""
    centres_nm, half_nm = cube.wavelengths_nm, BAND_WIDTH_NM / 2
    first_nm, last_nm = BAND_CENTRES_NM[0], BAND_CENTRES_NM[-1]
    start = max(int(np.searchsorted(centres_nm, first_nm - half_nm, "right")) - 1, 0)
    needed = slice(start, int(np.searchsorted(centres_nm, last_nm + half_nm)) + 1)
    if centres_nm[0] > first_nm + half_nm or centres_nm[-1] < last_nm - half_nm:
        lack = f"its bands run from {centres_nm[0]:g} to {centres_nm[-1]:g} nm"
    elif (gap_nm := np.diff(centres_nm[needed].clip(first_nm, last_nm)).max()) > _WIDEST_GAP_NM:
        lack = f"it has no band for {gap_nm:g} nm on end"
    else:
        return needed
    raise InputError(
        f"{path} lacks our wavelengths: {lack}. Give a cube that covers {first_nm} to {last_nm} "
        f"nm, in steps of at most {_WIDEST_GAP_NM} nm."
    )
