"""`odis stage`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from odis_rig.cli.help import Commands, examples
from odis_rig.cli.options import Home, ProfileName, SimRig, Simulate, json_option
from odis_rig.cli.output import note, show_result
from odis_rig.core.errors import InputError
from odis_rig.core.units import parse_length_mm

if TYPE_CHECKING:
    from odis_rig.core.profile import Profile
    from odis_rig.devices.protocols import Stage

commands = Commands(no_args_is_help=True)

Json = Annotated[
    bool,
    json_option("Its keys are `position_mm`, `homed`, `limits_mm`, `unverified` and `simulated`."),
]


@commands.callback(epilog=examples("odis stage home", "odis stage move 7mm", "odis stage where"))
def stage_commands() -> None:
    """Home, move or stop the stage, or show its position.

    These commands open only the stage, and not the camera. Each one prints the position in mm when
    it ends.
    """


@commands.command(epilog=examples("odis stage home"))
def home(
    profile: ProfileName = None,
    simulate: Simulate = False,
    sim_rig: SimRig = None,
    as_json: Json = False,
) -> None:
    """Home the stage, so that it finds its zero.

    Homing ignores the soft limits, so nothing may be in the way over the stage's whole range. A
    terminal asks you first, unless the profile has `safe_to_home = true`.
    """
    with _reported_stage(profile, simulate, sim_rig, as_json) as (stage, chosen):
        if not chosen.stage.safe_to_home:
            confirm_homing()
        stage.home()
        if chosen.stage.forgets_reference:
            note(
                "This controller must be homed whenever its port is opened. Set "
                "safe_to_home = true in the profile, or add --home to each command."
            )


# Unknown options are ignored, so that -7mm is read as a position.
@commands.command(
    context_settings={"ignore_unknown_options": True},
    epilog=examples("odis stage move 7mm", "odis stage move -3mm --home"),
)
def move(
    position: Annotated[
        str,
        typer.Argument(
            metavar="POSITION",
            help="This is the position to move to, with its unit, such as `7mm`.",
        ),
    ],
    home: Home = False,
    profile: ProfileName = None,
    simulate: Simulate = False,
    sim_rig: SimRig = None,
    as_json: Json = False,
) -> None:
    """Move the stage to a position.

    The stage must be homed. A position outside the soft limits is refused before anything moves.
    """
    from odis_rig.devices.protocols import refuse_outside_limits
    from odis_rig.rig.opening import home_if_allowed

    target_mm = parse_length_mm(position)
    with _reported_stage(profile, simulate, sim_rig, as_json) as (stage, chosen):
        refuse_outside_limits(target_mm, stage.limits_mm)
        home_if_allowed(stage, chosen, asked=home and confirm_homing)
        stage.move_to(target_mm)


@commands.command(epilog=examples("odis stage where", "odis stage where --json"))
def where(
    profile: ProfileName = None,
    simulate: Simulate = False,
    sim_rig: SimRig = None,
    as_json: Json = False,
) -> None:
    """Show the stage's position.

    Nothing moves. The command also says if the stage is not homed, or is outside the soft limits.
    """
    with _reported_stage(profile, simulate, sim_rig, as_json):
        pass


@commands.command(epilog=examples("odis stage stop"))
def stop(
    profile: ProfileName = None,
    simulate: Simulate = False,
    sim_rig: SimRig = None,
    as_json: Json = False,
) -> None:
    """Stop the stage.

    This needs the stage's port. If another `odis` command is driving the stage, press Ctrl-C in
    that command instead.
    """
    with _reported_stage(profile, simulate, sim_rig, as_json) as (stage, _):
        stage.stop()


def confirm_homing() -> bool:
    """Ask the user at a terminal. In a script, the command itself counts as permission."""
    question = "Homing ignores the soft limits. Is the stage's whole range clear?"
    if sys.stdin and sys.stdin.isatty() and not typer.confirm(question, err=True):
        raise InputError(
            "The stage was not homed, and has not moved. Clear its whole range, and repeat the "
            "command."
        )
    return True


@contextmanager
def _reported_stage(
    profile: str | None, simulate: bool, sim_rig: int | None, as_json: bool
) -> Iterator[tuple["Stage", "Profile"]]:
    """Open the stage, and print its position afterwards."""
    from odis_rig.rig.opening import open_stage_alone
    from odis_rig.simulation.options import SimulationOptions
    from odis_rig.store.profiles import choose_profile

    chosen = choose_profile(profile, simulate=simulate)
    with open_stage_alone(chosen, SimulationOptions(rig_seed=sim_rig)) as stage:
        if stage.info.simulated:
            note("Simulated stage: its position is reset for each command.")
        yield stage, chosen
        position_mm, homed = stage.position_mm(), stage.is_referenced()
    (low_mm, high_mm), slack_mm = stage.limits_mm, chosen.stage.tolerance_mm
    text = f"{position_mm:.4f} mm"
    if not homed:
        text = f"Not homed, so the position is unknown. The controller reads {text}."
    elif not low_mm - slack_mm <= position_mm <= high_mm + slack_mm:
        text += f", outside the soft limits of {low_mm:g} to {high_mm:g} mm"
    if stage.info.unverified:
        text += f" ({' and '.join(stage.info.unverified)} unverified)"
    values = {
        "position_mm": position_mm if homed else None,
        "homed": homed,
        "limits_mm": stage.limits_mm,
        "unverified": stage.info.unverified,
        "simulated": stage.info.simulated,
    }
    show_result(text, values, as_json=as_json)
