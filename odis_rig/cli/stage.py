"""`odis stage`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from odis_rig.cli.options import Home, Json, ProfileName, SimRig, Simulate
from odis_rig.cli.output import note, show_result
from odis_rig.core.errors import InputError
from odis_rig.core.units import parse_length_mm

if TYPE_CHECKING:
    from odis_rig.core.profile import Profile
    from odis_rig.devices.protocols import Stage

commands = typer.Typer(
    help="Home, move, read or stop the stage.\n\nodis stage move 7mm", no_args_is_help=True
)


@commands.command()
def home(
    profile: ProfileName = None,
    simulate: Simulate = False,
    sim_rig: SimRig = None,
    as_json: Json = False,
) -> None:
    """Find the reference. This ignores the soft limits, so the whole travel must be clear.

    odis stage home
    """
    with _reported_stage(profile, simulate, sim_rig, as_json) as (stage, chosen):
        if not chosen.stage.safe_to_home:
            confirm_homing()
        stage.home()
        if chosen.stage.forgets_reference:
            note(
                "This controller loses its reference when its port is next opened. Set "
                "safe_to_home = true in the profile, or add --home to each command."
            )


@commands.command(context_settings={"ignore_unknown_options": True})  # so that -7mm is a position
def move(
    position: Annotated[str, typer.Argument(metavar="POSITION", help="Where to, such as 7mm.")],
    home: Home = False,
    profile: ProfileName = None,
    simulate: Simulate = False,
    sim_rig: SimRig = None,
    as_json: Json = False,
) -> None:
    """Go to a position inside the soft limits.

    odis stage move 7mm
    """
    from odis_rig.devices.protocols import refuse_outside_limits
    from odis_rig.rig.opening import home_if_allowed

    target_mm = parse_length_mm(position)
    with _reported_stage(profile, simulate, sim_rig, as_json) as (stage, chosen):
        refuse_outside_limits(target_mm, stage.limits_mm)
        home_if_allowed(stage, chosen, asked=home and confirm_homing)
        stage.move_to(target_mm)


@commands.command()
def where(
    profile: ProfileName = None,
    simulate: Simulate = False,
    sim_rig: SimRig = None,
    as_json: Json = False,
) -> None:
    """Show the position.

    odis stage where --json
    """
    with _reported_stage(profile, simulate, sim_rig, as_json):
        pass


@commands.command()
def stop(
    profile: ProfileName = None,
    simulate: Simulate = False,
    sim_rig: SimRig = None,
    as_json: Json = False,
) -> None:
    """Halt the stage. While another odis command drives it, press Ctrl-C there instead.

    odis stage stop
    """
    with _reported_stage(profile, simulate, sim_rig, as_json) as (stage, _):
        stage.stop()


def confirm_homing() -> bool:
    """Someone at a terminal is asked. For a script, its command is the leave."""
    question = "Homing ignores the soft limits. Is the prism's whole travel clear?"
    if sys.stdin and sys.stdin.isatty() and not typer.confirm(question, err=True):
        raise InputError(
            "The stage was not homed, and has not moved. Clear its travel, and repeat the command."
        )
    return True


@contextmanager
def _reported_stage(
    profile: str | None, simulate: bool, sim_rig: int | None, as_json: bool
) -> Iterator[tuple["Stage", "Profile"]]:
    """Open the stage, and show afterwards where it stands."""
    from odis_rig.rig.opening import open_stage_alone
    from odis_rig.simulation.options import SimulationOptions
    from odis_rig.store.profiles import choose_profile

    chosen = choose_profile(profile, simulate=simulate)
    with open_stage_alone(chosen, SimulationOptions(rig_seed=sim_rig)) as stage:
        if stage.info.simulated:
            note("Simulated stage: it starts afresh with each command.")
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
