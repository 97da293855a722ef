"""The command tree."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from odis_rig import __version__
from odis_rig.cli import (
    calibrate,
    capture,
    characterise,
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


class UnexpectedError(Exception):
    """Carries its cause past Typer, which would hide it."""


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        # Typer takes any of these for the end of the terminal's input or output. It would print
        # only "Aborted." for a truncated file, and nothing for a lost connection.
        except (EOFError, BrokenPipeError) as error:
            raise UnexpectedError from error


app = typer.Typer(cls=_Commands, no_args_is_help=True, pretty_exceptions_enable=False)
for module in (demo, init, doctor, capture, reconstruct, results, live, calibrate):
    app.add_typer(module.commands)
for module in (characterise, train, evaluate, maps):
    app.add_typer(module.commands)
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
