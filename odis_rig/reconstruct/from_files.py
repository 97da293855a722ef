"""Reconstructs a file in three steps: read and check it, solve it, and write the cube."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from odis_rig.core.errors import CalibrationError, InputError, OutputError, UnsoundPairError
from odis_rig.core.method import Solver
from odis_rig.core.progress import Advance, ignore
from odis_rig.files.atomic import spare_sources
from odis_rig.files.cube_file import (
    is_cube_picture,
    read_cube,
    stored_metadata,
)
from odis_rig.files.frames import check_solvable
from odis_rig.files.frames.coded import CodedFiles, read_coded
from odis_rig.files.library import SavedSpectrum
from odis_rig.files.names import (
    CUBE_SUFFIX,
    picture_path,
)
from odis_rig.reconstruct.existing_cube import difference_from, is_cut_short, pixels_sha256
from odis_rig.reconstruct.saving import (
    Reconstruction,
    check_outputs,
    keeping_unfinished,
    write_reconstruction,
)
from odis_rig.reconstruct.sources import (
    Source,
    cube_path_for,
    files_among,
    read_source,
    source_files,
)
from odis_rig.reconstruct.stated import Stated

Write = Callable[[], Reconstruction]
Solve = Callable[[Advance], Write]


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
    """Write the cube of a capture's file or of foreign frames, and its picture beside it.

    `calibration` names stored calibrations, or "latest", to replace the capture's own. `resume`
    continues an earlier run: it keeps a complete cube, and replaces a truncated one.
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
    """Read and check a capture. Return the solve step, which in turn returns the write step."""
    files = source_files(source)
    for path in files[:1]:
        check_solvable(path, preview=solver.preview, dispersed_frames=max(len(files) - 1, 1))
    pair, notes = read_source(source, calibration)
    if len(pair.frames) > len(files):  # The first check did not count a sweep's frames.
        check_solvable(files[0], preview=solver.preview, dispersed_frames=len(pair.frames))
    if any(isinstance(one, SavedSpectrum) and one.simulated for one in stated.materials):
        notes = (*notes, "Simulated: the materials' spectra are not measurements.")
    notes = (*notes, *filter(None, [solver.note_for(pair.calibration.values.bands)]))
    if output is None or output.is_dir():
        output = cube_path_for(source, output, preview=solver.preview)
    inputs = files_among(source, solver.model, calibration, *stated.files)
    made = None if overwrite else stored_metadata(output)
    if made and (difference := difference_from(made, pair, solver, stated)):
        spare_sources(output, inputs)
        raise OutputError(
            f"{output} already exists, and {difference}. Move or rename that file.",
            advice="You can also choose another `output=`, or pass `overwrite=True`.",
        )
    may_replace_cube = overwrite or (resume and (made is not None or is_cut_short(output)))
    may_replace_picture = overwrite or (resume and is_cube_picture(picture_path(output)))
    check_outputs(output, inputs, may_replace_cube, may_replace_picture)
    write = partial(
        write_reconstruction, path=output, replaces_picture=may_replace_picture, notes=notes
    )
    if made:
        return lambda _: partial(write, read_cube(output), replaces_cube=None)

    from odis_rig.reconstruct.admission import admit  # imports SciPy

    solver.check_for_pairs()
    names = [path.name for path in files]
    with _naming(names), ThreadPoolExecutor(1) as beside:
        checking, checksum = beside.submit(admit, pair, stated), beside.submit(pixels_sha256, pair)
        from odis_rig.reconstruct.pipeline import solve_admitted  # imports torch, meanwhile

        admitted = checking.result()
    origin = {"pixels_sha256": checksum.result(), "time_limit_s": solver.time_limit_s}

    def solve(advance: Advance) -> Write:
        with _naming(names), keeping_unfinished(output):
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
    """Write the cube of a coded-aperture camera's frame, and its picture beside it."""
    capture = read_coded(files)
    if output is None or output.is_dir():
        output = (output or files.frame.parent) / (files.frame.stem + CUBE_SUFFIX)
    check_outputs(output, files_among(files), overwrite, overwrite)

    from odis_rig.reconstruct.coded import reconstruct_coded  # imports torch

    with keeping_unfinished(output):
        names = [files.frame.name, files.mask.name]
        cube = reconstruct_coded(capture, solver, sources=names, advance=advance)
    return write_reconstruction(cube, output, replaces_cube=overwrite, replaces_picture=overwrite)


@contextmanager
def _naming(names: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except (UnsoundPairError, CalibrationError, InputError) as error:
        others = f"{len(names) - 1} dispersed frames"
        named = " and ".join(names if len(names) < 3 else (names[0], others))
        cause = f"No cube from {named}. {error.cause}"
        raise type(error)(cause, advice=error.advice, remedies=error.remedies) from error
