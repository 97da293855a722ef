"""The command tree."""

from typing import Annotated, Any

import typer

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
from odis_rig.cli.help import Commands, Group, common, examples
from odis_rig.cli.output import stdout

_ORDER_OF_WORK = {
    "Start here": ("demo",),
    "Set up a rig": ("init", "doctor", "stage", "calibrate", "characterise", "characterize"),
    "Capture and reconstruct": ("live", "capture", "reconstruct"),
    "Analyse cubes": ("info", "spectrum", "map", "regions", "report", "export"),
    "Test and train methods": ("evaluate", "train"),
}


class UnexpectedError(Exception):
    """Wraps an exception that Typer would hide."""


class _Root(Group):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        titles = {name: title for title, names in _ORDER_OF_WORK.items() for name in names}
        self.commands = {
            name: self.commands[name] for name in sorted(self.commands, key=[*titles].index)
        }
        for name, command in self.commands.items():
            vars(command)["rich_help_panel"] = titles[name]

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        # Typer takes any of these for the end of the terminal's input or output. It would print
        # only "Aborted." for a truncated file, and nothing for a lost connection.
        except (EOFError, BrokenPipeError) as error:
            raise UnexpectedError from error


app = Commands(cls=_Root, no_args_is_help=True, pretty_exceptions_enable=False)
for module in (demo, init, doctor, capture, reconstruct, results, live, calibrate):
    app.add_typer(module.commands)
for module in (characterise, train, evaluate, maps):
    app.add_typer(module.commands)
app.add_typer(stage.commands, name="stage")


def _show_version(asked: bool) -> None:
    if asked:
        stdout.print(f"odis {__version__}")
        raise typer.Exit


@app.callback(
    epilog=examples(
        "odis demo",
        "odis capture --simulate --scene lab1 --exposure 500ms --output pair.tiff",
        "odis reconstruct pair.tiff",
    )
)
def odis(
    version: Annotated[
        bool, common("--version", None, "Show the version and exit.", callback=_show_version)
    ] = False,
) -> None:
    """Capture, calibrate and reconstruct with an ODIS spectral camera.

    Start with `odis demo`, which needs no hardware. Write options after the whole command. Times
    and lengths need a unit, as in `500ms`, `8h` or `7mm`. Profiles and calibrations are stored in
    your user data folder, or in `ODIS_HOME` if you set it.

    Results go to stdout, and messages go to stderr. The exit status is 0 for success (also with
    warnings), 1 for an error, 2 for a wrong option and 130 after Ctrl-C. Ctrl-C stops the stage,
    saves the complete captures and frees the camera.
    """
