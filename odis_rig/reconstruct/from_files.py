"""Reconstructing files: what to read, and where the cube and its picture go."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from odis_rig.colour import cube_picture
from odis_rig.core.cube import Cube, CubeMetadata, Unfinished
from odis_rig.core.errors import CalibrationError, InputError, OutputError, UnsoundPairError
from odis_rig.core.method import Solver
from odis_rig.core.progress import Advance, ignore
from odis_rig.files.atomic import refuse_existing
from odis_rig.files.cube_file import CUBE_FORMAT, write_cube
from odis_rig.files.frames.coded import CodedFiles, read_coded
from odis_rig.files.frames.foreign import ForeignFrames, read_foreign_pair
from odis_rig.files.names import (
    CUBE_SUFFIX,
    PREVIEW_SUFFIX,
    TIFF_SUFFIX,
    UNFINISHED_SUFFIX,
    picture_path,
    renamed,
)
from odis_rig.files.ome import read_record
from odis_rig.files.pair_file import PAIR_FORMAT, read_pair
from odis_rig.files.picture import write_picture
from odis_rig.reconstruct.recalibration import with_later_calibration

Source = Path | ForeignFrames


@dataclass(frozen=True)
class Reconstruction:
    cube: Path
    picture: Path
    shape: tuple[int, ...]
    metadata: CubeMetadata
    notes: Sequence[str] = ()
    """What a later calibration changed."""


class UnfinishedSaved(KeyboardInterrupt):
    """Ctrl-C stopped the solver, whose cube so far has been written under a name of its own."""

    def __init__(self, saved: Reconstruction) -> None:
        super().__init__()
        self.saved = saved


def source_files(source: Source) -> tuple[Path, ...]:
    return (source,) if isinstance(source, Path) else source.frame_files


def cube_path_for(source: Source, folder: Path | None = None, *, preview: bool = False) -> Path:
    """A cube is named after its pair, and lies beside it unless `folder` is given."""
    first = source_files(source)[0]
    suffix = PREVIEW_SUFFIX if preview else CUBE_SUFFIX
    return renamed((folder or first.parent) / first.name, suffix)


def is_reconstructed(source: Source, cube_path: Path) -> bool:
    """Whether the cube exists, and is not that of another capture whose pair had this name."""
    return cube_path.exists() and not _is_of_another_capture(source, cube_path)


def _is_of_another_capture(source: Source, cube_path: Path) -> bool:
    if not isinstance(source, Path):
        return False
    try:
        cube, pair = read_record(CUBE_FORMAT, cube_path), read_record(PAIR_FORMAT, source)
    except InputError:
        return False
    return cube.acquisition != pair.acquisition


def reconstruct_file(
    source: Source,
    output: Path | None = None,
    *,
    solver: Solver | None = None,
    calibration: str | None = None,
    overwrite: bool = False,
    advance: Advance = ignore,
) -> Reconstruction:
    """Write the cube of a pair file or of foreign frames, and its sRGB picture beside it.

    `calibration` names stored calibrations, or "latest", to apply in place of the pair's own.
    """
    pair = read_pair(source) if isinstance(source, Path) else read_foreign_pair(source)
    notes: Sequence[str] = ()
    if calibration is not None:
        later = with_later_calibration(pair, calibration)
        pair, notes = later.pair, later.notes
    if output is None or output.is_dir():
        output = cube_path_for(source, output, preview=bool(solver and solver.preview))
    if not overwrite and _is_of_another_capture(source, output):
        raise OutputError(
            f"{output} is the cube of another capture. Move it, choose another --output, or pass "
            "--overwrite."
        )
    dark = None if isinstance(source, Path) else source.dark
    _check_output(output, [*source_files(source), dark], overwrite)

    from odis_rig.reconstruct.pipeline import reconstruct_pair  # imports torch

    names = [path.name for path in source_files(source)]
    try:
        with _keeping_unfinished(output):
            cube = reconstruct_pair(pair, solver, sources=names, advance=advance)
    except (UnsoundPairError, CalibrationError) as error:
        raise type(error)(f"No cube from {' and '.join(names)}. {error}") from error
    return replace(save_cube(cube, output, overwrite=overwrite), notes=notes)


def reconstruct_coded_file(
    files: CodedFiles,
    output: Path | None = None,
    *,
    solver: Solver | None = None,
    overwrite: bool = False,
    advance: Advance = ignore,
) -> Reconstruction:
    """The same for a coded-aperture camera's frame."""
    capture = read_coded(files)
    if output is None or output.is_dir():
        output = (output or files.frame.parent) / (files.frame.stem + CUBE_SUFFIX)
    _check_output(output, [files.frame, files.mask], overwrite)

    from odis_rig.reconstruct.coded import reconstruct_coded  # imports torch

    with _keeping_unfinished(output):
        names = [files.frame.name, files.mask.name]
        cube = reconstruct_coded(capture, solver, sources=names, advance=advance)
    return save_cube(cube, output, overwrite=overwrite)


@contextmanager
def _keeping_unfinished(output: Path) -> Iterator[None]:
    """Such a cube never replaces a file, and no batch takes it for a finished one."""
    try:
        yield
    except Unfinished as stopped:
        named = output.with_name(output.name.replace(CUBE_SUFFIX, ".tiff"))
        paths = (
            renamed(named, f"-{number}" * (number > 1) + UNFINISHED_SUFFIX) for number in count(1)
        )
        free = next(path for path in paths if not (path.exists() or picture_path(path).exists()))
        raise UnfinishedSaved(save_cube(stopped.cube, free, overwrite=False)) from None


def save_cube(cube: Cube, path: Path, *, overwrite: bool) -> Reconstruction:
    write_cube(cube, path, overwrite=overwrite)
    text = {"Source": "simulated"} if cube.metadata.simulated else None
    picture = picture_path(path)
    pixels = cube_picture(cube.bands, cube.metadata.unit, cube.metadata.wavelengths_nm)
    write_picture(pixels, picture, overwrite=overwrite, text=text)
    return Reconstruction(path, picture, cube.bands.shape, cube.metadata)


def _check_output(output: Path, inputs: Sequence[Path | None], overwrite: bool) -> None:
    if not TIFF_SUFFIX.search(output.name):
        raise OutputError(
            f"{output} is neither a folder nor a TIFF's name. Give a name such as cube.ome.tiff."
        )
    for path in (output, picture_path(output)):
        if path.exists() and any(given and path.samefile(given) for given in inputs):
            raise OutputError(f"Writing {path} would replace an input. Choose another --output.")
        refuse_existing(path, overwrite)
