"""Writes a reconstructed cube and its picture."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from odis_rig.colour import cube_picture, picture_kind
from odis_rig.core.cube import Cube, CubeMetadata, Unfinished
from odis_rig.core.errors import OutputError
from odis_rig.files.atomic import all_or_nothing, atomic_output, refuse_existing
from odis_rig.files.cube_file import (
    cube_picture_png,
    write_cube,
)
from odis_rig.files.names import (
    TIFF_SUFFIX,
    picture_path,
    unfinished_paths,
)
from odis_rig.reconstruct.coverage import Coverage, coverage_of


@dataclass(frozen=True)
class Reconstruction:
    cube: Path
    picture: Path
    shape: tuple[int, ...]
    metadata: CubeMetadata
    # Remarks for the user, such as what a later calibration changed.
    notes: Sequence[str] = ()
    coverage: Coverage | None = None


class UnfinishedSaved(KeyboardInterrupt):
    """Ctrl-C stopped the solver, and the unfinished cube was saved under a separate name."""

    def __init__(self, saved: Reconstruction) -> None:
        super().__init__()
        self.saved = saved


def check_outputs(
    cube_path: Path, inputs: Sequence[Path], may_replace_cube: bool, may_replace_picture: bool
) -> None:
    if not TIFF_SUFFIX.search(cube_path.name):
        raise OutputError(
            f"{cube_path} is neither a folder nor a TIFF's name. Give a name such as cube.ome.tiff."
        )
    refuse_existing(cube_path, may_replace_cube, inputs=inputs)
    refuse_existing(picture_path(cube_path), may_replace_picture, inputs=inputs)


@contextmanager
def keeping_unfinished(output: Path) -> Iterator[None]:
    """After Ctrl-C, save the unfinished cube under a free name that a batch will not count."""
    try:
        yield
    except Unfinished as stopped:
        paths = unfinished_paths(output)
        free = next(path for path in paths if not (path.exists() or picture_path(path).exists()))
        saved = write_reconstruction(
            stopped.cube, free, replaces_cube=False, replaces_picture=False
        )
        raise UnfinishedSaved(saved) from None


@all_or_nothing
def write_reconstruction(
    cube: Cube,
    path: Path,
    *,
    replaces_cube: bool | None,
    replaces_picture: bool,
    notes: Sequence[str] = (),
) -> Reconstruction:
    """The picture is drawn while the cube is written. `replaces_cube=None` keeps the file."""
    with ThreadPoolExecutor(1) as beside:
        png = beside.submit(_picture_png, cube)
        if replaces_cube is not None:
            write_cube(cube, path, overwrite=replaces_cube)
        coverage = coverage_of(cube)
        with atomic_output(picture_path(path), overwrite=replaces_picture) as stream:
            stream.write(png.result())
    shape, metadata = cube.bands.shape, cube.metadata
    return Reconstruction(path, picture_path(path), shape, metadata, notes, coverage)


def _picture_png(cube: Cube) -> bytes:
    about = cube.metadata
    pixels = cube_picture(cube.bands, about.unit, about.wavelengths_nm, cube.measured)
    return cube_picture_png(pixels, about, picture_kind(about.wavelengths_nm))
