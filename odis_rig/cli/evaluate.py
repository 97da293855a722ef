"""`odis evaluate`."""

from contextlib import suppress
from enum import Enum
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from odis_rig.cli.calibrate_show import aligned
from odis_rig.cli.options import Json, Overwrite
from odis_rig.cli.output import note, show_result, warn
from odis_rig.cli.result_options import Variable, Wavelengths
from odis_rig.core.errors import InputError, MissingOptionError
from odis_rig.core.heap import keep_freed_memory
from odis_rig.core.method import Solver

if TYPE_CHECKING:
    from odis_rig.evaluation.results import Evaluation, Trial, TrialListener

commands = typer.Typer()


class Protocol(str, Enum):
    rig = "rig"
    paper = "paper"


def _option(name: str, metavar: str | None, text: str, panel: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


def _for_methods(name: str, metavar: str | None, text: str) -> Any:
    return _option(name, metavar, text, "Comparing methods")


def _for_cameras(name: str, metavar: str | None, text: str) -> Any:
    return _option(name, metavar, text, "Comparing cameras")


Cubes = Annotated[
    list[Path] | None,
    typer.Argument(metavar="CUBE|FOLDER", help="The true scenes. With none, the simulator's."),
]
Lux = Annotated[
    list[float] | None,
    _option("--lux", "LUX", "Repeat for several. The default is the paper's six, 141 to 2."),
]
Crop = Annotated[str | None, _option("--crop", "X,Y,W,H", "Use this part of each scene.")]
Size = Annotated[
    int | None, _option("--size", "PX", "Bin scenes to at most this side. 256 with --systems.")
]
Seed = Annotated[int, _option("--seed", "N", "Of the noise and the masks.")]
Destination = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="The .json, the figure (.png, .pdf, .svg) or a folder."),
]
Methods = Annotated[
    list[str] | None,
    _for_methods(
        "--method",
        "NAME",
        "Ours, or package.module:function. Repeat it. The default is pdaun and guided.",
    ),
]
Models = Annotated[
    list[Path] | None, _for_methods("--model", "FILE", "Also score weights from `odis train`.")
]
ProtocolName = Annotated[
    Protocol | None,
    _for_methods("--protocol", None, "A rig's optics, or table 3's (for KAIST's test scenes)."),
]
Curve = Annotated[
    Path | None, _for_methods("--dispersion", "FILE", "Your rig's table or geometry.")
]
RigProfile = Annotated[
    str | None, _for_methods("--profile", "NAME|FILE", "Take the bands from this rig's profile.")
]
Truth = Annotated[
    Path | None, _option("--truth", "FILE", "Score CUBE itself, against this true cube.")
]
Processor = Annotated[
    str | None, _for_methods("--device", "auto|cpu|cuda[:N]", "Where to compute.")
]
Systems = Annotated[
    bool, _for_cameras("--systems", None, "Compare ODIS with coded-aperture cameras.")
]
Step = Annotated[int | None, _for_cameras("--step", "PX", "Their shift per band, if not 3.")]


@commands.command()
def evaluate(
    cubes: Cubes = None,
    truth: Truth = None,
    lux: Lux = None,
    crop: Crop = None,
    size: Size = None,
    seed: Seed = 0,
    output: Destination = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    methods: Methods = None,
    models: Models = None,
    protocol: ProtocolName = None,
    dispersion: Curve = None,
    profile: RigProfile = None,
    device: Processor = None,
    systems: Systems = False,
    step: Step = None,
    wavelengths: Wavelengths = None,
    variable: Variable = None,
) -> None:
    """Score methods, or cameras, on simulated frames of known cubes. Or score one cube.

    odis evaluate scenes/ --method guided --model run1/model.safetensors

    odis evaluate sample.hdr --systems --lux 20

    odis evaluate pair.cube.ome.tiff --truth truth.ome.tiff
    """
    from odis_rig.evaluation.camera_comparison import compare_cameras
    from odis_rig.evaluation.cameras import PROTOTYPE_STEP_PX
    from odis_rig.evaluation.methods import USUAL_METHODS, evaluate_methods
    from odis_rig.evaluation.report import evaluation_paths, evaluation_values, save_evaluation
    from odis_rig.evaluation.scenes import SceneChoice

    keep_freed_memory()
    of_methods = methods, models, protocol, dispersion, profile, device
    if truth:
        if len(cubes or ()) != 1 or any(
            (*of_methods, lux, crop, size, seed, output, systems, step)
        ):
            raise InputError(
                "--truth scores one cube that is already made. Name that cube, and add no options "
                "but --json, --wavelengths and --variable."
            )
        _score_one([*(cubes or ()), truth], wavelengths, variable, as_json=as_json)
        return
    if systems and any(of_methods):
        raise InputError(
            "--systems runs every camera through one solver, on the CPU. Leave out --method, "
            "--model, --protocol, --dispersion, --profile and --device."
        )
    if step is not None and not systems:
        raise InputError("--step belongs to --systems. For methods, give --dispersion FILE.")
    evaluation_paths(output, overwrite=overwrite)
    scenes = SceneChoice(cubes or (), wavelengths, variable, crop, size)
    if systems:
        step_px = PROTOTYPE_STEP_PX if step is None else step
        found = compare_cameras(
            scenes, lux=lux or (), step_px=step_px, seed=seed, report=_progress()
        )
    else:
        solvers = [Solver(one, device=device or "auto") for one in methods or USUAL_METHODS]
        solvers += [Solver(model=path, device=device or "auto") for path in models or ()]
        found = evaluate_methods(
            scenes,
            solvers,
            lux=lux or (),
            protocol=protocol.value if protocol else None,
            dispersion=dispersion,
            profile=profile,
            seed=seed,
            report=_progress(),
        )
    values, figure = save_evaluation(found, output, overwrite=overwrite)
    text = f"{_describe(found)}\n\nScores: {values}\nFigure: {figure}"
    paths = {"json": values, "figure": figure}
    show_result(text, evaluation_values(found) | paths, as_json=as_json)


def _score_one(
    paths: list[Path], wavelengths: str | None, variable: str | None, *, as_json: bool
) -> None:
    from odis_rig.evaluation.one_cube import score_cube
    from odis_rig.files.cubes import LabelledCube
    from odis_rig.files.cubes.any_format import parse_wavelengths_nm, read_any_cube

    def read(path: Path) -> LabelledCube:
        """The options describe only a file that needs them."""
        with suppress(MissingOptionError):
            return read_any_cube(path)
        stated_nm = parse_wavelengths_nm(wavelengths) if wavelengths else None
        return read_any_cube(path, wavelengths_nm=stated_nm, variable=variable)

    scores = score_cube(*map(read, paths))
    for message in ("Simulated: these are not measurements.",) * scores.simulated + scores.notes:
        note(message)
    rows = [
        ("PSNR", f"{scores.psnr_db:.2f} dB"),
        ("SSIM", f"{scores.ssim:.3f}"),
        ("Spectral angle", f"{scores.sam_deg:.1f}°"),
    ]
    shares = {"Within the 90% interval": scores.coverage, "Measured": scores.measured_share}
    rows += [(label, f"{share:.0%}") for label, share in shares.items() if share is not None]
    show_result(aligned(rows), scores.model_dump(mode="json"), as_json=as_json)


def _progress() -> "TrialListener":
    from odis_rig.analysis.tables import printable
    from odis_rig.evaluation.report import trial_line

    numbers = count(1)

    def report(trial: "Trial", total: int) -> None:
        note(printable(f"[{next(numbers)}/{total}] {trial_line(trial)}"))
        for message in trial.warnings:
            warn(message)

    return report


def _describe(found: "Evaluation") -> str:
    from odis_rig.analysis.tables import printable
    from odis_rig.evaluation.report import cost_rows, heading, score_rows, verdicts

    def table(rows: list[list[str]]) -> str:
        return aligned([tuple(map(printable, row)) for row in rows])

    last = "\n".join(verdicts(found)) or table(cost_rows(found))
    notes = "\n".join(f"- {printable(line)}" for line in found.notes)
    return "\n\n".join([printable(heading(found)), *map(table, score_rows(found)), last, notes])
