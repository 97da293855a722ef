"""A batch on a Dask cluster, whose workers see the same files under the same paths."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

from odis_rig import __version__
from odis_rig.core.errors import InputError, OdisError
from odis_rig.core.progress import Advance, ignore
from odis_rig.reconstruct.batch import Job, Reconstruct, outcome_of
from odis_rig.reconstruct.from_files import Reconstruction, Source, source_files

if TYPE_CHECKING:
    from distributed import Client, Future

_PATIENCE_S = 15


def run_on_cluster(
    jobs: Sequence[Job], reconstruct: Reconstruct, address: str, advance: Advance = ignore
) -> Iterator[tuple[Job, Reconstruction | OdisError]]:
    """In the order in which they finish."""
    with _connect(address) as client:
        from distributed import as_completed

        _check_workers(client, address)
        job_of = {
            client.submit(_work, _absolute(job), reconstruct, pure=False): job for job in jobs
        }
        for future in as_completed(job_of, loop=client.loop):
            advance(1)
            yield job_of[future], _outcome(future, job_of[future])


def _connect(address: str) -> "Client":
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install it: pip install distributed") from None
    try:
        return Client(address, timeout=_PATIENCE_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Give the address that `dask scheduler` "
            "printed, such as tcp://HOST:8786."
        ) from error


def _check_workers(client: "Client", address: str) -> None:
    from distributed import TimeoutError as DaskTimeoutError

    def odis_version() -> str:  # nested, so that it travels by value to a worker without odis
        from importlib.metadata import distributions

        return next((found.version for found in distributions(name="odis-rig")), "none")

    try:
        client.wait_for_workers(1, timeout=_PATIENCE_S)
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
    """Workers have working folders of their own."""
    source: Source = job.source
    if isinstance(source, Path):
        return Job(source.absolute(), job.cube.absolute())
    values = {field.name: getattr(source, field.name) for field in fields(source)}
    values |= {name: path.absolute() for name, path in values.items() if isinstance(path, Path)}
    return Job(replace(source, **values), job.cube.absolute())


def _work(job: Job, reconstruct: Reconstruct) -> Reconstruction | OdisError:
    if not (path := source_files(job.source)[0]).exists():
        return InputError(f"A worker finds no {path}. All must see the pairs under the same path.")
    return outcome_of(job, reconstruct)


def _outcome(future: "Future[Reconstruction | OdisError]", job: Job) -> Reconstruction | OdisError:
    try:
        return future.result()
    except Exception as error:  # a worker that was killed, or a cluster that has gone
        return OdisError(
            f"The cluster gave no cube of {source_files(job.source)[0]} ({type(error).__name__}). "
            "See the workers' logs and memory limits, and repeat the command."
        )
