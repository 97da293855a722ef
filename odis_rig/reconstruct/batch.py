"""Reconstructs many captures, locally or on a Dask cluster. A failure does not stop the rest."""

import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from rich.filesize import decimal

from odis_rig import __version__
from odis_rig.core.bands import PAPER_BANDS, Bands
from odis_rig.core.errors import InputError, OdisError, OutputError
from odis_rig.core.method import Solver
from odis_rig.core.progress import Advance, ignore
from odis_rig.core.user_methods import load_method
from odis_rig.files.atomic import make_folder, spare_sources
from odis_rig.files.cube_file import stored_metadata
from odis_rig.files.names import OUR_SUFFIXES, TIFF_SUFFIX
from odis_rig.files.ome import holds_map, read_record
from odis_rig.files.pair_file import PAIR_FORMAT
from odis_rig.files.tiff_pages import tiff_pages
from odis_rig.reconstruct.existing_cube import is_reconstructed
from odis_rig.reconstruct.from_files import Solve, Write, begin_file
from odis_rig.reconstruct.materials import check_takes_materials
from odis_rig.reconstruct.saving import Reconstruction
from odis_rig.reconstruct.sources import Source, cube_path_for, source_files
from odis_rig.reconstruct.stated import Stated

if TYPE_CHECKING:
    from distributed import Client

_TIMEOUT_S = 15
_Result = TypeVar("_Result")

Outcome = Reconstruction | OdisError


@dataclass(frozen=True)
class Job:
    source: Source
    cube: Path
    solver: Solver
    calibration: str | None
    overwrite: bool
    stated: Stated | None = None

    @property
    def pair(self) -> Path:
        return source_files(self.source)[0]

    def is_done(self) -> bool:
        if self.overwrite:
            return False
        return is_reconstructed(self.source, self.cube, self.solver, self.calibration, self.stated)

    def begin(self) -> Solve:
        stated = self.stated or Stated()
        return begin_file(
            self.source,
            self.cube,
            self.solver,
            self.calibration,
            stated,
            self.overwrite,
            resume=True,
        )


Finished = Callable[[Job, Outcome], None]


def pair_files(paths: Sequence[Path]) -> list[Path]:
    """Return the named files, and the TIFFs in the named folders except our cubes and maps."""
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
            and not holds_map(entry)
        ]
        if not inside:
            raise InputError(f"{path} holds no captures (.tiff). Name the folder that does.")
        found += inside
    return list(dict.fromkeys(found))


def plan_jobs(
    sources: Sequence[Source],
    folder: Path | None,
    solver: Solver,
    *,
    calibration: str | None = None,
    stated: Stated | None = None,
    overwrite: bool = False,
) -> list[Job]:
    """Return the jobs that are not yet done. Without `folder`, cubes go beside their captures."""
    solver.check_for_pairs()
    if stated and stated.materials:
        check_takes_materials(solver)
    if folder and not folder.is_dir():
        if TIFF_SUFFIX.search(folder.name):
            raise OutputError(
                f"For several captures, `output=` must be a folder, not {folder.name}."
            )
        make_folder(folder)
    named_like_cubes = [
        path
        for source in sources
        for path in source_files(source)
        if path.name.lower().endswith(OUR_SUFFIXES) and not stored_metadata(path)
    ]
    jobs: dict[str, Job] = {}
    for source in sources:
        cube = cube_path_for(source, folder, preview=solver.preview)
        if named_like_cubes:  # one job's input is another's output
            spare_sources(cube, named_like_cubes)
        job = Job(source, cube, solver, calibration, overwrite, stated)
        if jobs.setdefault(str(cube).casefold(), job) is not job:
            raise OutputError(
                f"Two of the captures would both be written to {cube}. "
                "Rename one, or reconstruct them into different folders."
            )
    left = [job for job in jobs.values() if not job.is_done()]
    _refuse_full_disk(left)
    return left


def run_jobs(
    jobs: Sequence[Job], finished: Finished, scheduler: str | None = None, advance: Advance = ignore
) -> None:
    """Run the jobs, and call `finished` for one job at a time, possibly from another thread.

    A scheduler's workers must see the same paths.
    """
    if not jobs:
        return
    _check_solver(jobs[0].solver, here=scheduler is None)
    if scheduler is None:
        _run_here(jobs, finished, advance)
        return
    with _connect(scheduler) as client:
        from distributed import as_completed

        _check_workers(client, scheduler)
        job_of = {client.submit(_work, _absolute(job), pure=False): job for job in jobs}
        for future in as_completed(job_of, loop=client.loop):
            advance(1)
            try:
                outcome = future.result()
            except Exception as error:  # a worker that was killed, or a cluster that has gone
                outcome = OdisError(
                    f"The cluster gave no cube of {job_of[future].pair} ({type(error).__name__}). "
                    "See the workers' logs and memory limits, and repeat the command."
                )
            finished(job_of[future], outcome)


def _run_here(jobs: Sequence[Job], finished: Finished, advance: Advance) -> None:
    """Write each cube while the next capture is solved, so that at most two are in memory.

    A cube that has been solved is written completely, even if the batch is interrupted.
    """

    def end(job: Job, write: Write | OdisError) -> None:
        finished(job, write if isinstance(write, OdisError) else _attempt(write))

    with ThreadPoolExecutor(1) as writer:
        last = writer.submit(lambda: None)
        for job in jobs:
            was_writing, solve = not last.done(), _attempt(job.begin)
            if was_writing and isinstance(solve, InputError):  # memory may have been short
                last.result()
                solve = _attempt(job.begin)
            if last.done():
                last.result()  # an unexpected exception ends the batch before the next solve
            write = solve if isinstance(solve, OdisError) else _attempt(partial(solve, advance))
            earlier, last = last, writer.submit(end, job, write)
            del solve, write
            earlier.result()
        last.result()


def _attempt(step: Callable[[], _Result]) -> _Result | OdisError:
    try:
        return step()
    except OdisError as error:
        return error


def _refuse_full_disk(jobs: Sequence[Job]) -> None:
    needed_bytes: Counter[int] = Counter()
    for job in jobs:
        folder = job.cube.parent
        if not folder.is_dir():  # then the capture is missing too, which the job reports
            continue
        pixel_bytes = _bands(job).cube_bytes_per_pixel + 4 * len(
            job.stated.materials if job.stated else ()
        )
        cube_bytes = _frame_pixels(job.pair) * pixel_bytes // (4 if job.solver.preview else 1)
        disk, replaced_bytes = folder.stat().st_dev, job.cube.exists() and job.cube.stat().st_size
        if needed_bytes[disk] + cube_bytes > (free_bytes := shutil.disk_usage(folder).free):
            raise OutputError(
                f"The disk of {folder.resolve()} is too full: a cube takes {decimal(cube_bytes)}, "
                f"and {decimal(free_bytes)} are free, enough for {jobs.index(job)} of {len(jobs)}. "
                "Free some space, choose another `output=`, or name fewer captures."
            )
        needed_bytes[disk] += cube_bytes - replaced_bytes


def _bands(job: Job) -> Bands:
    """Return the bands from the file's header or the options, or else the default bands."""
    with suppress(InputError):
        return read_record(PAIR_FORMAT, job.pair).calibration.bands
    return (None if isinstance(job.source, Path) else job.source.bands) or PAPER_BANDS


def _frame_pixels(path: Path) -> int:
    """Return the pixel count from the header, or 0 for an unreadable file, whose job will fail."""
    with suppress(InputError), tiff_pages(path) as pages:
        return int(pages[0].imagelength * pages[0].imagewidth)
    return 0


def _check_solver(solver: Solver, *, here: bool) -> None:
    """Report once the errors that would fail every job. `here` is False for a cluster."""
    from odis_rig.compute.processor import choose_device  # these import torch
    from odis_rig.pdaun.weights import load_weights

    if here:
        choose_device(solver.device)
    if here and solver.is_users and isinstance(solver.method, str):
        load_method(solver.method)
    if solver.model is not None:
        load_weights(Path(solver.model))


def _connect(address: str) -> "Client":
    try:
        from distributed import Client
    except ImportError:
        raise InputError("`scheduler=` needs Dask. Install it: pip install distributed") from None
    try:
        return Client(address, timeout=_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Give the address that `dask scheduler` "
            "printed, such as tcp://HOST:8786."
        ) from error


def _check_workers(client: "Client", address: str) -> None:
    from distributed import TimeoutError as DaskTimeoutError

    def odis_version() -> str:  # nested, so that it is pickled by value and needs no odis
        from importlib.metadata import distributions

        return next((found.version for found in distributions(name="odis-rig")), "none")

    try:
        client.wait_for_workers(1, timeout=_TIMEOUT_S)
    except DaskTimeoutError:
        raise InputError(
            f"The scheduler has no workers. Start some: dask worker {address} --nthreads 1"
        ) from None
    for worker, version in client.run(odis_version).items():
        if version != __version__:
            raise InputError(
                f"The worker {worker} has odis version {version}, and this is {__version__}. "
                "Install the same one on every worker."
            )


def _absolute(job: Job) -> Job:
    """Make the job's paths absolute, because workers have their own working folders."""
    if job.calibration and Path(job.calibration).is_file():
        job = replace(job, calibration=str(Path(job.calibration).absolute()))
    if job.stated:
        files = tuple(path.absolute() for path in job.stated.files)
        job = replace(job, stated=replace(job.stated, files=files))
    return replace(job, source=job.source.absolute(), cube=job.cube.absolute())


def _work(job: Job) -> Outcome:
    if job.pair.exists():
        return _attempt(lambda: job.begin()(ignore)())
    return InputError(
        f"A worker cannot find {job.pair}. All workers must see the captures under the same path."
    )
