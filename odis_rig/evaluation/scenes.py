"""The known cubes that frames are rendered from: the user's, or the simulator's."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from odis_rig.core.areas import Rectangle
from odis_rig.core.bands import PAPER_BANDS, Bands
from odis_rig.core.errors import InputError
from odis_rig.core.images import block_means
from odis_rig.core.values import check_fields, is_whole
from odis_rig.files.cubes.data_sets import Scene, cube_paths, read_scene, refuse_black
from odis_rig.files.inputs import MAX_SOLVED_MEGAPIXELS
from odis_rig.files.tables.wavelengths import parse_wavelengths_nm
from odis_rig.simulation.scenes.cubes import simulated_scene

LEAST_SIDE_PX = 32
_LARGEST_PX = 2048
_SIMULATED_SIDE_PX = 512
_LUX_RANGE = (0.1, 100_000)


@dataclass(frozen=True)
class SceneChoice:
    """A scene choice names the true cubes from which an evaluation renders its frames.

    Parameters
    ----------
    cubes : path or sequence of path, optional
        Cube files, folders of bands, or folders of those. The cubes must cover the bands that
        are evaluated, and their values are taken as sensor signal. By default the simulator's
        scenes are used.
    wavelengths : str, optional
        The wavelengths of cubes that state none: ``"FIRST:LAST:STEP"`` in nm, or a file.
    variable : str, optional
        The name of the cube's array, in files that hold several arrays.
    crop : str, optional
        The part of each scene to use, as ``"X,Y,WIDTH,HEIGHT"`` in pixels before binning.
    size_px : int, optional
        Scenes are binned until their longer side is at most this, from 32 to 2048 px. The
        simulator's scenes are drawn at this size, or by default at 512 px.

    Raises
    ------
    OdisError
        If `size_px` is out of its range, or if `wavelengths` or `variable` is given with no
        cubes. The files are not read until the evaluation starts.

    Examples
    --------
    >>> scenes = odis.SceneChoice(["cubes"], wavelengths="400:700:10", size_px=256)
    """

    cubes: Sequence[Path | str] | Path | str = ()
    wavelengths: str | None = None
    variable: str | None = None
    crop: str | None = None
    size_px: int | None = None

    def __post_init__(self) -> None:
        check_fields(self)
        if self.size_px is not None and not LEAST_SIDE_PX <= self.size_px <= _LARGEST_PX:
            raise InputError(
                f"`size_px=` must be from {LEAST_SIDE_PX} to {_LARGEST_PX} px, not {self.size_px}."
            )
        if not self.cubes and (self.wavelengths or self.variable):
            raise InputError(
                "`wavelengths=` and `variable=` describe cubes. Name a cube or a folder."
            )

    def read(
        self, simulated: Sequence[str] = ("still-life", "chart"), bands: Bands = PAPER_BANDS
    ) -> Iterator[Scene]:
        """Read the scenes one at a time, because a data set may not fit in memory.

        Parameters
        ----------
        simulated : sequence of str, default ("still-life", "chart")
            The simulator's scenes to use if no cubes were named.
        bands : Bands, optional
            The bands that each scene must cover. The default is 21 bands from 450 to 650 nm.

        Yields
        ------
        Scene
            A cropped and binned scene, with a ``name``, ``wavelengths_nm``, and ``bands`` of
            shape (bands, rows, columns).

        Raises
        ------
        OdisError
            If a cube cannot be read or cropped, is black, does not cover the bands, or ends up
            with a side under 32 px or with more than 32 megapixels.
        """
        named = [self.cubes] if isinstance(self.cubes, str | Path) else self.cubes
        paths = cube_paths([Path(cube) for cube in named])
        stated_nm = parse_wavelengths_nm(self.wavelengths) if self.wavelengths else None
        stems = [path.stem for path in paths]
        for path in paths:
            scene = read_scene(path, stated_nm, self.variable, bands)
            name = path.stem if stems.count(path.stem) == 1 else str(path)
            yield self._fitted(replace(scene, name=name), str(path), bands)
        side_px = self.size_px or _SIMULATED_SIDE_PX
        for name in () if paths else simulated:
            yield self._fitted(simulated_scene(name, side_px, side_px, bands), name, bands)

    def _fitted(self, scene: Scene, source: str, wanted: Bands) -> Scene:
        bands = scene.bands
        if self.crop is not None:
            area = _rectangle(self.crop)
            try:
                bands = bands[(slice(None), *area.index(bands.shape[1:]))]
            except InputError as error:
                raise InputError(f"Cannot crop {source}: {error}") from error
        binning = math.ceil(max(bands.shape[1:]) / (self.size_px or math.inf)) or 1
        rows, columns = (side // binning for side in bands.shape[1:])
        if min(rows, columns) < LEAST_SIDE_PX or rows * columns > MAX_SOLVED_MEGAPIXELS * 1e6:
            raise InputError(
                f"{source} gives a scene of {columns} × {rows} px. It needs at least "
                f"{LEAST_SIDE_PX} px each way, and at most {MAX_SOLVED_MEGAPIXELS} megapixels: "
                "change `crop=` or `size_px=`."
            )
        scene = replace(scene, bands=block_means(bands, binning), binning=binning)
        refuse_black(scene, source, wanted)
        return scene


def light_levels(lux: Sequence[float], seed: int) -> list[float]:
    """Check the light levels and the seed, and return the levels with the brightest first."""
    low, high = _LUX_RANGE
    for level in lux:
        if not low <= level <= high:
            raise InputError(f"`lux=` must be from {low:g} to {high:g}, not {level}.")
    if not is_whole(seed, 0):
        raise InputError(f"`seed=` must be a whole number, 0 or more, not {seed}.")
    return sorted(set(lux), reverse=True)


def _rectangle(text: str) -> Rectangle:
    words = re.split(r"[\s,;]+", text.strip())
    if len(words) != 4 or not all(re.fullmatch("[0-9]{1,6}", word) for word in words):
        raise InputError(
            f"Cannot read `crop={text!r}`. Write X,Y,WIDTH,HEIGHT in pixels from the top left."
        )
    x, y, width, height = map(int, words)
    return Rectangle(x, y, width, height)
