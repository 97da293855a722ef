"""Reconstructing many pairs: finished ones are skipped, and a bad one does not stop the rest."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rich.filesize import decimal

from odis_rig.core.bands import CUBE_BYTES_PER_PIXEL
from odis_rig.core.errors import InputError, OdisError, OutputError
from odis_rig.core.method import Solver
from odis_rig.files.atomic import make_folder
from odis_rig.files.inputs import open_input
from odis_rig.files.names import OUR_SUFFIXES, TIFF_SUFFIX
from odis_rig.files.tiff_pages import tiff_pages
from odis_rig.reconstruct.from_files import (
    Reconstruction,
    Source,
    cube_path_for,
    is_reconstructed,
    source_files,
)

Reconstruct = Callable[[Source, Path], Reconstruction]


@dataclass(frozen=True)
class Job:
    source: Source
    cube: Path


def pair_files(paths: Sequence[Path]) -> list[Path]:
    """The files named, and the TIFFs in the folders named that are not our cubes."""
    found: list[Path] = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
            continue
        inside = [
            entry
            for entry in sorted(path.iterdir())
            if TIFF_SUFFIX.search(entry.name)
            and not (entry.name.endswith(OUR_SUFFIXES) or entry.name.startswith("."))
        ]
        if not inside:
            raise InputError(f"{path} holds no pair files (.tiff). Name the folder that does.")
        found += inside
    return list(dict.fromkeys(found))


def plan_jobs(
    sources: Sequence[Source], folder: Path | None, *, preview: bool, overwrite: bool
) -> list[Job]:
    """The jobs that are still to do. `folder` takes the cubes, which else lie by their pairs."""
    if folder and not folder.is_dir():
        if TIFF_SUFFIX.search(folder.name):
            raise OutputError(f"For several pairs, --output must be a folder, not {folder.name}.")
        make_folder(folder)
    jobs: dict[str, Job] = {}
    for source in sources:
        job = Job(source, cube_path_for(source, folder, preview=preview))
        if jobs.setdefault(str(job.cube).casefold(), job) is not job:
            raise OutputError(
                f"Two of the pairs would both be written to {job.cube}. "
                "Rename one, or reconstruct them into different folders."
            )
    left = [job for job in jobs.values() if overwrite or not is_reconstructed(job.source, job.cube)]
    _refuse_full_disk(left, preview)
    return left


def _refuse_full_disk(jobs: Sequence[Job], preview: bool) -> None:
    needed_bytes: Counter[int] = Counter()
    for job in jobs:
        folder = job.cube.parent
        if not folder.is_dir():  # nor is its pair there, which the job will report
            continue
        cube_bytes = _frame_pixels(job.source) * CUBE_BYTES_PER_PIXEL // (4 if preview else 1)
        disk, replaced_bytes = folder.stat().st_dev, job.cube.exists() and job.cube.stat().st_size
        if needed_bytes[disk] + cube_bytes > (free_bytes := shutil.disk_usage(folder).free):
            raise OutputError(
                f"The disk of {folder.resolve()} is too full: a cube takes {decimal(cube_bytes)}, "
                f"and {decimal(free_bytes)} are free, enough for {jobs.index(job)} of {len(jobs)}. "
                "Free some space, choose another --output, or name fewer pairs."
            )
        needed_bytes[disk] += cube_bytes - replaced_bytes


def _frame_pixels(source: Source) -> int:
    """From the header. 0 for a file that cannot be read, which its job will report."""
    path = source_files(source)[0]
    with suppress(InputError), open_input(path) as stream, tiff_pages(stream, path) as pages:
        return int(pages[0].imagelength * pages[0].imagewidth)
    return 0


def check_solver(solver: Solver, *, here: bool) -> None:
    """Refuse once what would fail every job. The devices of a cluster are not `here`."""
    from odis_rig.optics.processor import choose_device  # these import torch
    from odis_rig.pdaun.weights import load_weights

    solver.check_for_pairs()
    if here:
        choose_device(solver.device)
    if solver.model is not None:
        load_weights(Path(solver.model))


def run_jobs(
    jobs: Sequence[Job], reconstruct: Reconstruct
) -> Iterator[tuple[Job, Reconstruction | OdisError]]:
    for job in jobs:
        yield job, outcome_of(job, reconstruct)


def outcome_of(job: Job, reconstruct: Reconstruct) -> Reconstruction | OdisError:
    try:
        return reconstruct(job.source, job.cube)
    except OdisError as error:
        return error
