"""`odis live`."""

import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from odis_rig.cli.help import Commands, common, examples
from odis_rig.cli.options import MethodName, json_option
from odis_rig.cli.output import note, show_result
from odis_rig.cli.simulation import RigChoice, with_rig_options
from odis_rig.core.units import parse_duration_s

if TYPE_CHECKING:
    from odis_rig.rig.opening import Rig

commands = Commands()

CubeFiles = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[CUBE|FOLDER]...",
        help="Open this cube or series in the viewer, with no rig. By default, the page controls "
        "the rig.",
    ),
]
Folder = Annotated[
    Path,
    common(
        "--output -o",
        "FOLDER",
        "Save captures in this folder. The default is the working folder.",
        show_default=False,
    ),
]
ExposureTime = Annotated[str, common("--exposure", "TIME", "Start with this exposure time.")]
Port = Annotated[
    int | None,
    common(
        "--port",
        "N",
        "Serve the page on this port, from 1024 to 65535. The default is any free port. For "
        "another computer, forward the same number with `ssh -L`.",
        min=1024,
        max=65535,
    ),
]
Browser = Annotated[
    bool,
    common(
        "--browser/--no-browser",
        None,
        "Open the page in your browser, which is the default, or only print its address.",
    ),
]
Json = Annotated[bool, json_option("Its only key is `url`.")]


@commands.command(
    epilog=examples(
        "odis live --output today",
        "odis live --simulate",
        "odis live pair.cube.ome.tiff",
        "odis live today",
    )
)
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
    """Align, calibrate, capture and view cubes in your browser.

    It serves a page on this computer only, and needs no network. The printed address contains a
    token that gives control of the rig, so treat it as a password. Press Ctrl-C in the terminal to
    stop the stage and end the command.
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
    if profile.wholly_simulated:  # The user watches the page, so simulate in real time.
        simulation = simulation.model_copy(update={"real_time": True})
    rig = running.enter_context(open_rig(profile, simulation=simulation, home=choice.home))
    if rig.instrument.simulated:
        note("Simulated rig: its frames are not measurements.")
    return rig
