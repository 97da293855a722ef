"""Reconstructing files: what to read, where the cube goes, and whether it is there already."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files as package_files
from pathlib import Path

from odis_rig.colour import cube_picture, picture_kind
from odis_rig.core.calibration import Part
from odis_rig.core.cube import Cube, CubeMetadata, Unfinished
from odis_rig.core.errors import CalibrationError, InputError, OutputError, UnsoundPairError
from odis_rig.core.method import Solver
from odis_rig.core.pair import Pair
from odis_rig.core.progress import Advance, ignore
from odis_rig.files.atomic import all_or_nothing, atomic_output, refuse_existing, spare_sources
from odis_rig.files.cube_file import (
    cube_picture_png,
    has_picture,
    is_cube_picture,
    read_cube,
    stored_metadata,
    write_cube,
)
from odis_rig.files.frames import check_solvable
from odis_rig.files.frames.coded import CodedFiles, read_coded
from odis_rig.files.frames.foreign import ForeignFrames, read_foreign_pair
from odis_rig.files.inputs import open_input
from odis_rig.files.library import SavedSpectrum
from odis_rig.files.names import (
    CUBE_SUFFIX,
    PREVIEW_SUFFIX,
    TIFF_SUFFIX,
    picture_path,
    renamed,
    unfinished_paths,
)
from odis_rig.files.ome import stored_kind
from odis_rig.files.pair_file import read_pair
from odis_rig.reconstruct.coverage import Coverage, coverage_of
from odis_rig.reconstruct.recalibration import with_later_calibration
from odis_rig.reconstruct.stated import Stated, without_response

Source = Path | ForeignFrames


@dataclass(frozen=True)
class Reconstruction:
    cube: Path
    picture: Path
    shape: tuple[int, ...]
    metadata: CubeMetadata
    notes: Sequence[str] = ()
    """Such as what a later calibration changed."""
    coverage: Coverage | None = None


Write = Callable[[], Reconstruction]
Solve = Callable[[Advance], Write]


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


def is_reconstructed(
    source: Source,
    cube_path: Path,
    solver: Solver,
    calibration: str | None = None,
    stated: Stated | None = None,
) -> bool:
    """Whether the cube is whole, has its picture, and is the one that these would give."""
    made = stored_metadata(cube_path)
    if made is None or not has_picture(cube_path, made):
        return False
    try:
        return not _difference(made, _read(source, calibration)[0], solver, stated or Stated())
    except (InputError, CalibrationError):  # which reconstructing it will report
        return False


def reconstruct_file(
    source: Source,
    output: Path | None = None,
    *,
    solver: Solver | None = None,
    calibration: str | None = None,
    stated: Stated | None = None,
    overwrite: bool = False,
    resume: bool = False,
    advance: Advance = ignore,
) -> Reconstruction:
    """Write the cube of a pair file or of foreign frames, and its picture beside it.

    `calibration` names stored calibrations, or "latest", to apply in place of the pair's own.
    `resume` completes an earlier run's work: it keeps a whole cube, and replaces one cut short.
    """
    solver, stated = solver or Solver(), stated or Stated()
    solve = begin_file(source, output, solver, calibration, stated, overwrite, resume=resume)
    write = solve(advance)
    return write()


def begin_file(
    source: Source,
    output: Path | None,
    solver: Solver,
    calibration: str | None,
    stated: Stated,
    overwrite: bool,
    *,
    resume: bool,
) -> Solve:
    """The first of the three steps of `reconstruct_file`: read and judge. Each gives the next."""
    files = source_files(source)
    for path in files[:1]:
        check_solvable(path, preview=solver.preview, dispersed_frames=max(len(files) - 1, 1))
    pair, notes = _read(source, calibration)
    if len(pair.frames) > len(files):  # A file of many frames: its header did not count them.
        check_solvable(files[0], preview=solver.preview, dispersed_frames=len(pair.frames))
    if any(isinstance(one, SavedSpectrum) and one.simulated for one in stated.materials):
        notes = (*notes, "Simulated: the materials' spectra are not measurements.")
    notes = (*notes, *filter(None, [solver.note_for(pair.calibration.values.bands)]))
    if output is None or output.is_dir():
        output = cube_path_for(source, output, preview=solver.preview)
    inputs = _files_among(source, solver.model, calibration, *stated.files)
    made = None if overwrite else stored_metadata(output)
    if made and (difference := _difference(made, pair, solver, stated)):
        spare_sources(output, inputs)
        raise OutputError(
            f"{output} {difference}. Move it.",
            advice="Or choose another `output=`, or pass `overwrite=True`.",
        )
    may_replace_cube = overwrite or (resume and (made is not None or _is_cut_short(output)))
    may_replace_picture = overwrite or (resume and is_cube_picture(picture_path(output)))
    _check_outputs(output, inputs, may_replace_cube, may_replace_picture)
    write = partial(_written, path=output, replaces_picture=may_replace_picture, notes=notes)
    if made:
        return lambda _: partial(write, read_cube(output), replaces_cube=None)

    from odis_rig.reconstruct.admission import admit  # imports SciPy

    solver.check_for_pairs()
    names = [path.name for path in files]
    with _naming(names), ThreadPoolExecutor(1) as beside:
        judging, checksum = beside.submit(admit, pair, stated), beside.submit(_pixels_sha256, pair)
        from odis_rig.reconstruct.pipeline import solve_admitted  # imports torch, meanwhile

        admitted = judging.result()
    origin = {"pixels_sha256": checksum.result(), "time_limit_s": solver.time_limit_s}

    def solve(advance: Advance) -> Write:
        with _naming(names), _keeping_unfinished(output):
            cube = solve_admitted(admitted, solver, names, advance)
        cube = replace(cube, metadata=cube.metadata.model_copy(update=origin))
        return partial(write, cube, replaces_cube=may_replace_cube)

    return solve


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
    _check_outputs(output, _files_among(files), overwrite, overwrite)

    from odis_rig.reconstruct.coded import reconstruct_coded  # imports torch

    with _keeping_unfinished(output):
        names = [files.frame.name, files.mask.name]
        cube = reconstruct_coded(capture, solver, sources=names, advance=advance)
    return _written(cube, output, replaces_cube=overwrite, replaces_picture=overwrite)


def _read(source: Source, calibration: str | None) -> tuple[Pair, Sequence[str]]:
    pair = read_pair(source) if isinstance(source, Path) else read_foreign_pair(source)
    if calibration is None:
        return pair, ()
    later = with_later_calibration(pair, calibration)
    return later.pair, later.notes


def _files_among(source: Source | CodedFiles, *others: Path | str | None) -> list[Path]:
    given = vars(source).values() if isinstance(source, CodedFiles) else [source]
    if isinstance(source, ForeignFrames):
        given = list(source.files)
    return [Path(one) for one in (*given, *others) if isinstance(one, Path | str)]


def _difference(made: CubeMetadata, pair: Pair, solver: Solver, stated: Stated) -> str | None:
    """How a stored cube differs from the one that is asked for, to follow its name."""
    fit = made.fit
    is_preview = made.binning > 1
    method = solver.for_bands(pair.calibration.values.bands).name
    if made.acquisition != pair.acquisition:
        return "is the cube of another capture"
    if (made.method, is_preview) != (method, solver.preview):
        return f"was made with another method ({'a preview' if is_preview else made.method})"
    if made.model and not _is_model(made.model, solver):
        return f"was made with another model ({made.model})"
    if fit and (fit.preset, fit.seed) != (solver.preset, solver.seed):
        return f"was made with other settings (preset {fit.preset}, seed {fit.seed})"
    in_same_time = solver.time_limit_s is not None and solver.time_limit_s == made.time_limit_s
    if made.unfinished and not in_same_time:
        return f"is unfinished ({made.unfinished})"
    if difference := _stated_difference(made, pair, stated):
        return difference
    if made.pixels_sha256 is None:
        return None if made.acquisition else "does not record which frames it was made from"
    if made.pixels_sha256 != _pixels_sha256(pair):
        return "was made from other frames, or with other corrections to them"
    return None


def _stated_difference(made: CubeMetadata, pair: Pair, stated: Stated) -> str | None:
    asked = stated.applied_to(pair).calibration.values
    if made.known != stated.known_records(pair):
        return f"was made with {'other' if made.known else 'no'} known areas"
    if made.white != stated.white_record(pair):
        return f"was made with {'another' if made.white else 'no'} white in the scene"
    if made.materials_sha256 != stated.materials_sha256():
        return f"was made with {'other' if made.materials else 'no'} materials"
    values = made.calibration
    if made.light and asked.response:  # The light's drift has changed the cube's own response.
        if made.light.reference != asked.sources.get(Part.RESPONSE):
            return "was made with another white reference"
        if made.light.evidence == ("none" if stated.same_light else "stated"):
            return f"was made with{'out' * stated.same_light} `same_light=True`"
        asked = without_response(asked)
    elif made.light:
        return f"was made with a white reference, and holds {made.unit}"
    if values and (made.white or made.light):
        values = without_response(values)
    if values and values.band_nm != asked.band_nm:
        return "was made for another range of wavelengths"
    if values and bool(values.response) != bool(asked.response):
        return f"was made with another calibration, and holds {made.unit}"
    return None if values == asked else "was made with another calibration"


def _is_model(recorded: str, solver: Solver) -> bool:
    """By its checksum, which needs no torch. The shipped model's card lists its own."""
    checksum = recorded.rpartition(":")[2]
    if solver.model is None:
        card = package_files("odis_rig.pdaun") / "model" / "card.json"
        return checksum in card.read_text(encoding="utf-8")
    with open_input(Path(solver.model)) as stream:
        return checksum == hashlib.sha256(stream.read()).hexdigest()


def _pixels_sha256(pair: Pair) -> str:
    brackets = (frame for bracket in pair.brackets for frame in bracket)
    planes = vars(pair.calibration.planes).values()
    checksum = hashlib.sha256()
    for pixels in (pair.pan, *pair.frames, *brackets, pair.following_pan, *planes):
        if pixels is not None:
            checksum.update(pixels.tobytes())
    return checksum.hexdigest()


def _is_cut_short(cube_path: Path) -> bool:
    try:
        stored_kind(cube_path)
    except InputError:
        return cube_path.is_file()
    return False


def _check_outputs(
    cube_path: Path, inputs: Sequence[Path], may_replace_cube: bool, may_replace_picture: bool
) -> None:
    if not TIFF_SUFFIX.search(cube_path.name):
        raise OutputError(
            f"{cube_path} is neither a folder nor a TIFF's name. Give a name such as cube.ome.tiff."
        )
    refuse_existing(cube_path, may_replace_cube, inputs=inputs)
    refuse_existing(picture_path(cube_path), may_replace_picture, inputs=inputs)


@contextmanager
def _keeping_unfinished(output: Path) -> Iterator[None]:
    """Such a cube never replaces a file, and no batch takes it for a finished one."""
    try:
        yield
    except Unfinished as stopped:
        paths = unfinished_paths(output)
        free = next(path for path in paths if not (path.exists() or picture_path(path).exists()))
        saved = _written(stopped.cube, free, replaces_cube=False, replaces_picture=False)
        raise UnfinishedSaved(saved) from None


@contextmanager
def _naming(names: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except (UnsoundPairError, CalibrationError, InputError) as error:
        others = f"{len(names) - 1} dispersed frames"
        named = " and ".join(names if len(names) < 3 else (names[0], others))
        cause = f"No cube from {named}. {error.cause}"
        raise type(error)(cause, advice=error.advice, remedies=error.remedies) from error


@all_or_nothing
def _written(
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
