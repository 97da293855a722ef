"""What the scripts that measure the docs' figures share. Run each as `python tools/NAME.py`."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Annotated
from unittest.mock import patch

import typer

from odis_rig.core.camera import Region
from odis_rig.core.profile import Profile
from odis_rig.rig.opening import Rig, open_rig
from odis_rig.simulation.options import SimulationOptions
from odis_rig.simulation.sensor import SENSOR_PX
from odis_rig.store.profiles import choose_profile

Side = Annotated[int, typer.Option(min=16, max=SENSOR_PX, help="Of the square region, in pixels.")]
Rigs = Annotated[int, typer.Option(min=1, help="How many simulated rigs, drawn from seed 0 on.")]


def run(main: Callable[..., None]) -> None:
    """Call `main` with its parameters as the command line, away from the user's calibrations."""
    script = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    script.command(help=sys.modules[main.__module__].__doc__)(main)
    with scratch_home():
        script()


@contextmanager
def scratch_home() -> Iterator[Path]:
    """An empty ODIS_HOME that is thrown away. It serves for other scratch files too."""
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, ODIS_HOME=home):
        yield Path(home)


def centred_profile(shape: tuple[int, int]) -> Profile:
    """The simulated rig's, with a region in the middle of the sensor."""
    profile = choose_profile(None, simulate=True)
    top, left = ((SENSOR_PX - side) // 2 for side in shape)
    region = Region(top=top, left=left, rows=shape[0], columns=shape[1])
    camera = profile.camera.model_copy(update={"region": region})
    return profile.model_copy(update={"camera": camera})


def simulated_rig(shape: tuple[int, int], **options: object) -> AbstractContextManager[Rig]:
    """`options` are those of SimulationOptions."""
    return open_rig(centred_profile(shape), simulation=SimulationOptions.model_validate(options))


class Table:
    """Prints Markdown for the docs, each row as soon as it is measured."""

    def __init__(self, *headings: str, decimals: int = 2) -> None:
        self._decimals = decimals
        self._print(headings)
        self._print(["---"] * len(headings))

    def row(self, *cells: object) -> None:
        self._print(
            str(cell) if isinstance(cell, str | int) else f"{cell:.{self._decimals}f}"
            for cell in cells
        )

    def _print(self, cells: Iterable[str]) -> None:
        print("|", " | ".join(cells), "|", flush=True)
