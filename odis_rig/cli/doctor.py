"""`odis doctor`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from odis_rig.cli.flags import with_flags
from odis_rig.cli.help import Commands, common, examples
from odis_rig.cli.options import Home, Json, Overwrite, ProfileName, SimRig, Simulate
from odis_rig.cli.output import note, show_result, stderr, stdout
from odis_rig.cli.stage import confirm_homing

if TYPE_CHECKING:
    from odis_rig.rig.checks import RigCheck

commands = Commands()

_STYLES = {"ok": "green", "skipped": "dim", "warning": "yellow", "failed": "red"}

Hardware = Annotated[
    bool,
    common(
        "--hardware",
        None,
        "Also test the camera and the stage in full, and write a report. The stage moves between "
        "the two planes.",
    ),
]
Report = Annotated[
    Path | None,
    common(
        "--output -o",
        "FILE",
        "Write the report to this JSON file. With `--hardware`, the default is a new file, such "
        "as `odis-hardware-report_001.json`.",
    ),
]


@commands.command(
    epilog=examples("odis doctor", "odis doctor --hardware", "odis doctor --simulate")
)
def doctor(
    hardware: Hardware = False,
    home: Home = False,
    profile: ProfileName = None,
    simulate: Simulate = False,
    sim_rig: SimRig = None,
    output: Report = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Check the rig, and say how to fix what is wrong.

    It checks the profile, the drivers, the disk, the camera, the stage and the calibration, and
    prints one line for each check. It needs a profile from `odis init`. The exit status is 1 if a
    check fails.
    """
    from odis_rig.files.atomic import numbered_path, refuse_existing
    from odis_rig.rig.doctor import examine
    from odis_rig.simulation.options import SimulationOptions

    def show(check: "RigCheck") -> None:
        console = stderr if as_json else stdout
        console.print(f"{check.outcome:8}", style=_STYLES[check.outcome], end=" ")
        console.print(f"{check.name}: {with_flags(check.detail)}")

    if hardware and output is None:
        output = numbered_path(Path(), "odis-hardware-report", ".json")
    if output:
        refuse_existing(output, overwrite)
    found = examine(
        profile,
        simulate=simulate,
        simulation=SimulationOptions(rig_seed=sim_rig),
        hardware=hardware,
        home=home and confirm_homing,
        on_check=show,
    )
    found.checks = [replace(check, detail=with_flags(check.detail)) for check in found.checks]
    if found.simulated:
        note("Simulated devices: their checks say nothing about real ones.")
    outcomes = [check.outcome for check in found.checks]
    text = f"Failed: {outcomes.count('failed')}. Warnings: {outcomes.count('warning')}."
    if output:
        found.write(output, overwrite=overwrite)
        text += f" The report is {output}."
        if not all(info and info.simulated for info in (found.camera, found.stage)):
            text += " Please send it to the maintainers, even if every check passed."
    show_result(text, {**found.as_report(), "report": output}, as_json=as_json)
    if not found.passed:
        raise typer.Exit(1)
