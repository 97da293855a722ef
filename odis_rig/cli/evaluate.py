"""`odis evaluate`."""

from contextlib import suppress
from enum import Enum
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from odis_rig.cli.calibrate_show import aligned
from odis_rig.cli.help import Commands, common, examples, panel
from odis_rig.cli.options import Json, Overwrite
from odis_rig.cli.output import note, show_result, warn
from odis_rig.cli.result_options import Variable, Wavelengths
from odis_rig.core.errors import InputError, MissingOptionError
from odis_rig.core.heap import keep_freed_memory
from odis_rig.core.method import Solver

if TYPE_CHECKING:
    from odis_rig.evaluation.results import Evaluation, Trial, TrialListener

commands = Commands()


class Protocol(str, Enum):
    rig = "rig"
    paper = "paper"


_methods = panel("Comparing methods")
_cameras = panel("Comparing cameras")

Cubes = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[CUBE|FOLDER]...",
        help="These are the true cubes, which must cover the bands. The default is the "
        "simulator's scenes.",
    ),
]
Truth = Annotated[
    Path | None,
    common(
        "--truth",
        "FILE",
        "Only score CUBE against this true cube, which must have the same pixels and unit. `odis "
        "capture --sim-truth` writes such a file.",
    ),
]
Lux = Annotated[
    list[float] | None,
    common(
        "--lux",
        "LUX",
        "Simulate this light level, in lux. Repeat it for several. The default is the ODIS "
        "paper's levels: 141, 35, 18, 9, 4 and 2.",
    ),
]
Crop = Annotated[
    str | None, common("--crop", "X,Y,W,H", "Use only this rectangle of each scene, in px.")
]
Size = Annotated[
    int | None,
    common(
        "--size",
        "PX",
        "Bin each scene until its sides are at most this long. The default is the full size, or "
        "256 with `--systems`.",
    ),
]
Seed = Annotated[int, common("--seed", "N", "Seed the noise and the coded apertures.")]
Destination = Annotated[
    Path | None,
    common(
        "--output -o",
        "FILE|FOLDER",
        "Name the .json file, the figure (.png, .pdf or .svg), or an existing folder for both. "
        "The default is a new name, such as `evaluation_001.json`.",
    ),
]
Methods = Annotated[
    list[str] | None,
    _methods(
        "--method",
        "NAME",
        "Score this method: `pdaun`, `guided`, `sdip`, or your own as `package.module:function`. "
        "Repeat it for several. The default is `pdaun` and `guided`.",
    ),
]
Models = Annotated[
    list[Path] | None,
    _methods("--model", "FILE", "Also score this model from `odis train`. Repeat it for several."),
]
ProtocolName = Annotated[
    Protocol | None,
    _methods(
        "--protocol",
        "rig|paper",
        "Choose how the frames are simulated. `rig` has a realistic curve, noise, and light from "
        "outside the frame. `paper` follows table 3 of the ODIS paper, with 28 bands and no "
        "noise. The default is `rig`, or `paper` for KAIST's test scenes.",
    ),
]
Curve = Annotated[
    Path | None,
    _methods(
        "--dispersion",
        "FILE",
        "Use your rig's dispersion curve, from a table or a geometry. Its tilt and its variation "
        "over the frame are not simulated. The default is the nominal curve.",
    ),
]
RigProfile = Annotated[
    str | None, _methods("--profile", "NAME|FILE", "Use the bands of this profile.")
]
Processor = Annotated[
    str | None,
    _methods(
        "--device",
        "auto|cpu|cuda[:N]",
        "Compute on this processor. The default is `auto`, which uses a CUDA GPU if there is one.",
    ),
]
Systems = Annotated[
    bool,
    _cameras(
        "--systems",
        None,
        "Compare ODIS with coded-aperture cameras (CASSI and PMVIS), all with the same untrained "
        "solver.",
    ),
]
Step = Annotated[
    int | None,
    _cameras("--step", "PX", "Set the cameras' shift per band, in px. The default is 3."),
]


@commands.command(
    epilog=examples(
        "odis evaluate scenes --method guided --model mine/model.safetensors",
        "odis evaluate sample.hdr --systems --lux 20",
        "odis evaluate pair.cube.ome.tiff --truth truth.ome.tiff",
    )
)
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
    """Score methods, cameras or one cube against true cubes.

    It simulates the frames of known cubes, reconstructs them, and prints the PSNR, the SSIM, the
    spectral angle and the time. It also prints the coverage, which is the share of true values
    within 1.645 expected errors and should be about 90%. It writes the scores as JSON, beside a
    figure, and needs no rig.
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
    from odis_rig.files.cubes.any_format import read_any_cube
    from odis_rig.files.tables.wavelengths import parse_wavelengths_nm

    def read(path: Path) -> LabelledCube:
        """Apply --wavelengths and --variable only to a file that needs them."""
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
