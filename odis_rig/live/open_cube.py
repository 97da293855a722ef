"""The cube that the page shows: a saved one, or a preview that stays in memory."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeVar, cast

from odis_rig.analysis.spectra import Areas, MeasuredArea, measure_spectra
from odis_rig.core.areas import Shape
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError, Remedy
from odis_rig.core.method import Solver
from odis_rig.files.cube_file import read_cube
from odis_rig.files.cubes import LabelledCube, labelled
from odis_rig.files.frames import check_solvable
from odis_rig.files.pair_file import read_pair
from odis_rig.files.tables.spectra import Reference
from odis_rig.live.album import Album, Capture
from odis_rig.live.selection import Selection, binned
from odis_rig.reconstruct.stated import Stated

QUICK = 0
"""The version number of a preview. Saved cubes count from 1."""
LIVE = -1
"""The capture number that stands for the newest cube of live colour."""
_QUICK_CUBES_KEPT = 4
_SPECTRA_KEPT = 4000
T = TypeVar("T")


class Recent:
    """A small cache. Unlike `lru_cache`, it frees an old result before it computes a new one."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._kept: dict[Hashable, object] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._kept:
            if len(self._kept) == self._size:
                del self._kept[next(iter(self._kept))]
            self._kept[key] = make()
        return cast(T, self._kept[key])


@dataclass(frozen=True, eq=False)
class OpenCube:
    cube: Cube
    name: str
    """The stem of its downloads' file names."""
    binning: int = 1
    """The side of one cube pixel, in the pixels in which areas are given."""
    maps: Recent = field(default_factory=lambda: Recent(1))
    _spectra: Recent = field(default_factory=lambda: Recent(_SPECTRA_KEPT))

    @property
    def labelled(self) -> LabelledCube:
        return labelled(self.cube)

    def placed(self, area: Shape) -> Shape:
        return binned(area, self.binning, self.cube.bands.shape[1:])

    def spectrum(self, area: Shape, reference: Reference | None, inferred: bool) -> MeasuredArea:
        def measure() -> MeasuredArea:
            areas: Areas = {self.placed(area): reference}
            return measure_spectra(self.cube, areas, inferred=inferred).areas[0]

        return self._spectra.get((area, reference, inferred), measure)


class OpenCubes:
    def __init__(self, album: Album, selection: Selection) -> None:
        self._album, self._selection = album, selection
        self._quick, self._saved = Recent(_QUICK_CUBES_KEPT), Recent(1)
        self.live: OpenCube | None = None

    def open(self, number: int, version: int) -> OpenCube:
        if number == LIVE:
            if not self.live:
                raise InputError("Live colour has no picture yet. Start it on the Live tab.")
            return self.live
        capture = self._album.capture(number)
        if version == QUICK:
            stated = self._selection.stated(capture.marks)
            key = capture, capture.marks.model_dump_json(), stated.white, *stated.known.items()
            return self._quick.get(key, lambda: self._solve_quickly(capture, stated))
        if not (found := capture.cubes.get(version)):
            raise InputError(f"{capture.path.name} has no full cube.", remedies=[Remedy.SAVE_CUBE])
        path, made = found
        name = capture.stem + f".{version}" * (version > 1)
        return self._saved.get((path, made.created), lambda: OpenCube(read_cube(path), name))

    def _solve_quickly(self, capture: Capture, stated: Stated) -> OpenCube:
        frames = len(capture.acquisition.frames) if capture.acquisition else 1
        check_solvable(capture.path, preview=True, dispersed_frames=frames)
        from odis_rig.reconstruct.pipeline import reconstruct_pair  # imports torch

        with self._album.progress.of("Making a quick preview") as advance:
            pair, solver = read_pair(capture.path), Solver(preview=True)
            cube = reconstruct_pair(pair, solver, stated=stated, advance=advance)
        return OpenCube(cube, capture.stem, cube.metadata.binning)
