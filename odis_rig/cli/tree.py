"""The command tree."""

from typing import Annotated

import typer

from odis_rig import __version__
from odis_rig.cli import (
    calibrate,
    capture,
    demo,
    doctor,
    evaluate,
    init,
    live,
    reconstruct,
    results,
    stage,
    train,
)
from odis_rig.cli import map as maps
from odis_rig.cli.output import stdout

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
for module in (demo, init, doctor, capture, reconstruct, results, live, calibrate, train, evaluate):
    app.add_typer(module.commands)
app.add_typer(maps.commands)
app.add_typer(stage.commands, name="stage")


def _show_version(asked: bool) -> None:
    if asked:
        stdout.print(f"odis {__version__}")
        raise typer.Exit


@app.callback()
def odis(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Capture, calibrate and reconstruct with an ODIS spectral camera.

    odis demo

    odis capture --simulate --scene lab1 --exposure 500ms --output pair.tiff

    odis reconstruct pair.tiff
    """
