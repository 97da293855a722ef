"""`odis demo`."""

from pathlib import Path
from typing import Annotated

import typer

from odis_rig.cli.options import Json, MethodName, Overwrite, PlaneCount
from odis_rig.cli.output import note, show_result
from odis_rig.cli.reconstruct import progress_bar
from odis_rig.cli.simulation import RigChoice, with_rig_options
from odis_rig.core.heap import keep_freed_memory
from odis_rig.core.shown import of_lit_scene

commands = typer.Typer()

Folder = Annotated[
    Path | None, typer.Option("--output", "-o", help="The folder; by default, a new numbered one.")
]


@commands.command()
@with_rig_options
def demo(
    choice: RigChoice,
    method: MethodName = "auto",
    planes: PlaneCount = None,
    output: Folder = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Start here: capture and reconstruct a simulated scene, and draw the result.

    odis demo

    odis demo --planes 5 --sim-scene chart --sim-cards

    odis demo --sim-scene chart --sim-lux 141
    """
    keep_freed_memory()
    note("Simulated rig: no hardware is used, and nothing here is a measurement.")
    note("The demo gives its rig a perfect calibration.")
    with progress_bar("Capturing and reconstructing") as advance:
        from odis_rig.rig.demo import mean_angles, run_demo

        done = run_demo(
            output,
            method=method,
            planes=planes,
            profile=choice.profile,
            simulation=choice.simulation,
            overwrite=overwrite,
            advance=advance,
        )
    if done.layout:
        note(done.layout)
    cube = f'"{done.cube}"' if " " in str(done.cube) else done.cube
    share = done.spectra.cube.measured_share or 0
    cards = (
        "Two black cards at the sides help: --sim-scene still-life shows it without them."
        if done.has_cards
        else "Two black cards at the sides show more: add --sim-cards."
    )
    text = (
        f"Picture: {done.picture}\n"
        f"{'Sweep:' if done.layout else 'Pair: '}   {done.pair}\n"
        f"Cube:    {done.cube}\n"
        f"The frames show {of_lit_scene(share)}. The rest is a guess, and hatched.\n"
        f"{cards}\n"
        "Mean angle (SAM) from the simulator's truth: "
        f"{mean_angles(done.measured_sam_deg, done.sam_deg)}.\n\n"
        "Open the picture. Then try:\n"
        f"  odis spectrum {cube} --rect {done.spectra.areas[0].area.name}\n"
        f"  odis report {cube}\n"
        "  odis capture --simulate --scene lab1 --exposure 500ms\n"
        "With a real rig, start with `odis init`."
    )
    files = {"picture": done.picture, "pair": done.pair, "cube": done.cube}
    angles = {"sam_deg": done.sam_deg, "measured_sam_deg": done.measured_sam_deg}
    values = {**files, **angles, "measured_share": share, "simulated": True}
    show_result(text, values, as_json=as_json)
