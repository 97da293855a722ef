"""`odis demo`."""

from pathlib import Path
from typing import Annotated

from odis_rig.cli.help import Commands, common, examples
from odis_rig.cli.options import Json, MethodName, Overwrite, PlaneCount
from odis_rig.cli.output import note, show_result
from odis_rig.cli.reconstruct import progress_bar
from odis_rig.cli.simulation import RigChoice, with_rig_options
from odis_rig.core.heap import keep_freed_memory
from odis_rig.core.shown import of_lit_scene

commands = Commands()

Folder = Annotated[
    Path | None,
    common(
        "--output -o",
        "FOLDER",
        "Write into this folder. The default is a new one, such as `odis_demo_001`.",
    ),
]


@commands.command(
    epilog=examples(
        "odis demo",
        "odis demo --planes 5 --sim-scene chart --sim-cards",
        "odis demo --sim-scene chart --sim-lux 141",
    )
)
@with_rig_options
def demo(
    choice: RigChoice,
    output: Folder = None,
    planes: PlaneCount = None,
    method: MethodName = "auto",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Capture and reconstruct a simulated scene, and draw the result.

    It writes the capture `pair.tiff`, its cube `pair.cube.ome.tiff` and the picture `demo.png`. It
    needs no hardware, and its simulated rig has a perfect calibration. The default scene stands
    between two black cards. A scene that you choose with `--sim-scene` has them only with
    `--sim-cards`.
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
        "The scene has two black cards at its sides. --sim-scene still-life shows it without them."
        if done.has_cards
        else "To measure more of the scene, add two black cards with --sim-cards."
    )
    text = (
        f"Picture: {done.picture}\n"
        f"{'Sweep:' if done.layout else 'Pair: '}   {done.pair}\n"
        f"Cube:    {done.cube}\n"
        f"{of_lit_scene(share)} was measured. The rest is inferred, and hatched.\n"
        f"{cards}\n"
        "Mean spectral angle (SAM) to the true cube: "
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
