"""`odis live`."""

import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from odis_rig.cli.options import Json, MethodName
from odis_rig.cli.output import note, show_result
from odis_rig.cli.simulation import RigChoice, with_rig_options
from odis_rig.core.units import parse_duration_s

if TYPE_CHECKING:
    from odis_rig.rig.opening import Rig

commands = typer.Typer()

CubeFiles = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[CUBE|FOLDER]...", help="A cube or a series to look into, with no rig."
    ),
]
Folder = Annotated[Path, typer.Option("--output", "-o", help="The folder for captures.")]
ExposureTime = Annotated[str, typer.Option(metavar="TIME", help="The exposure to start with.")]
Port = Annotated[
    int | None, typer.Option(min=1024, max=65535, help="The page's port; any free one by default.")
]
Browser = Annotated[bool, typer.Option(help="Open the page in the default browser.")]


@commands.command()
@with_rig_options
def live(
    choice: RigChoice,
    cubes: CubeFiles = None,
    output: Folder = Path(),
    exposure: ExposureTime = "100ms",
    method: MethodName = "auto",
    port: Port = None,
    browser: Browser = True,
    as_json: Json = False,
) -> None:
    """Align the rig, capture, and look into cubes, on a page in your browser.

    odis live --output today

    odis live pair.cube.ome.tiff

    odis live today
    """
    from odis_rig.live.browser import opened_in_browser
    from odis_rig.live.serving import serve_cube, serve_rig

    exposure_s = parse_duration_s(exposure)
    with ExitStack() as running:
        if cubes:
            serving = serve_cube(cubes, method=method, port=port or 0)
        else:
            rig = _open(choice, running)
            serving = serve_rig(rig, output, exposure_s=exposure_s, method=method, port=port or 0)
        url = running.enter_context(serving).url
        with suppress(KeyboardInterrupt):
            show_result(url, {"url": url}, as_json=as_json)
            note(
                "The page is at this address, on this computer only. If it does not open, paste "
                "the address into your browser. Press Ctrl-C to end."
            )
            if browser:
                running.enter_context(opened_in_browser(url))
            while True:
                time.sleep(3600)  # unlike a wait on a lock, Ctrl-C ends this on Windows too


def _open(choice: RigChoice, running: ExitStack) -> "Rig":
    from odis_rig.rig.opening import open_rig
    from odis_rig.store.profiles import choose_profile

    profile, simulation = (
        choose_profile(choice.profile, simulate=choice.simulate),
        choice.simulation,
    )
    if profile.wholly_simulated:  # someone is watching, so moves take their time
        simulation = simulation.model_copy(update={"real_time": True})
    rig = running.enter_context(open_rig(profile, simulation=simulation, home=choice.home))
    if rig.instrument.simulated:
        note("Simulated rig: its frames are not measurements.")
    return rig
