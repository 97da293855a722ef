"""`odis train`."""

import time
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from odis_rig.cli.calibrate_show import aligned
from odis_rig.cli.help import Commands, common, examples, panel
from odis_rig.cli.options import Device, Overwrite, json_option
from odis_rig.cli.output import note, show_result, warn
from odis_rig.cli.result_options import Variable, Wavelengths
from odis_rig.core.heap import keep_freed_memory
from odis_rig.training.presets import Preset

if TYPE_CHECKING:
    from odis_rig.training.run import Trained

commands = Commands()

_REPORT_INTERVAL_S = 30
_SCENES = {
    "held-out": "your held-out cubes",
    "synthetic": "new synthetic scenes",
    "simulator": "the simulator's scenes",
}


_optics = panel("The simulated captures")
_schedule = panel("Schedule")
_switch = panel("Variants of the paper's network")

Cubes = Annotated[
    list[Path],
    typer.Argument(
        metavar="CUBE|FOLDER...",
        help="These are the cubes to train on, which must cover your rig's bands. The last one by "
        "name, and every tenth before it, are held out for the final check.",
    ),
]
Folder = Annotated[
    Path, common("--output -o", "FOLDER", "Write the model and its checkpoints into this folder.")
]
Network = Annotated[
    Preset,
    common(
        "--preset",
        "NAME",
        "Choose the network and its schedule. `compact` is the network that comes with `odis`, "
        "and trains in about half an hour. `paper-2stg` and `paper-5stg` have the size of the "
        "ODIS paper's networks, and need days on a GPU. `paper-5stg` has 28 bands, and is only "
        "for `odis evaluate`.",
    ),
]
Start = Annotated[
    str | None,
    common(
        "--from",
        "shipped|scratch|FILE",
        "Start from these weights. The default is `shipped` for `compact`, and otherwise "
        "`scratch`.",
    ),
]
Resume = Annotated[
    bool, common("--resume", None, "Continue a stopped run. A checkpoint is saved every minute.")
]
Json = Annotated[
    bool,
    json_option(
        "Its key `worse_on` lists the kinds of scene on which the new model loses more than 0.1 dB."
    ),
]
Calibration = Annotated[
    Path | None,
    _optics(
        "--calibration",
        "FILE",
        "Use the dispersion curve and the read noise of this capture from your rig. A table or a "
        "geometry gives only the curve. By default, `compact` trains on random curves and sensors.",
    ),
]
RigProfile = Annotated[
    str | None, _optics("--profile", "NAME|FILE", "Use the bands of this profile.")
]
Step = Annotated[
    int | None,
    _optics(
        "--step",
        "PX",
        "Use the paper's layout: this shift per band, in px, and no light from outside the frame.",
    ),
]
Lux = Annotated[
    float | None,
    _optics(
        "--lux",
        "LUX",
        "Use only this light level, in lux. By default, all levels from 2 lux up are mixed.",
    ),
]
Steps = Annotated[
    int | None,
    _schedule(
        "--steps",
        "N",
        "Train on N batches. The default is 2000 for `compact`, and otherwise 300,000.",
    ),
]
BatchSize = Annotated[
    int | None,
    _schedule("--batch-size", "N", "Put N scenes in a batch, in each process. The default is 5."),
]
Rate = Annotated[
    float | None,
    _schedule(
        "--learning-rate",
        "R",
        "Set the highest learning rate. The default is 0.002 for `compact`, and otherwise 0.0004. "
        "From trained weights, the default is a fifth of that.",
    ),
]
Crop = Annotated[
    int | None,
    _schedule(
        "--crop",
        "PX",
        "Set the height of a training scene, as a multiple of 8 px. The default is 224 for "
        "`compact`, and otherwise 256.",
    ),
]
Examples = Annotated[
    int | None,
    _schedule(
        "--examples",
        "N",
        "Simulate N captures for `compact` before the training. Each takes 0.8 MB of disk. The "
        "default is 2000.",
    ),
]
Synthetic = Annotated[
    float | None,
    _schedule(
        "--synthetic",
        "SHARE",
        "Make this share of the scenes synthetic, from 0 to below 1, to prevent overfitting. The "
        "default is 0.5 for `compact`, and otherwise 0.",
    ),
]
Seed = Annotated[int | None, _schedule("--seed", "N", "Seed all random choices. The default is 0.")]
Iterations = Annotated[
    int | None,
    _switch(
        "--pcg-iterations",
        "N",
        "Run N conjugate-gradient iterations in each data step. The default is 10.",
    ),
]
PlainCg = Annotated[
    bool,
    _switch(
        "--no-preconditioner", None, "Run the conjugate gradients without their preconditioner."
    ),
]
NoDadc = Annotated[
    bool,
    _switch(
        "--no-dadc", None, "Replace the paper's DADC layer with a plain depth-wise convolution."
    ),
]


class _Log:
    """Reports progress as plain lines, which also suit the log file of a job that runs for days."""

    def __init__(self) -> None:
        self._phase, self._losses = "", list[float]()
        self._first, self._started_s, self._shown_s = 0, 0.0, 0.0

    def __call__(self, phase: str, done: int, total: int, loss: float | None) -> None:
        now_s = time.monotonic()
        if phase != self._phase:
            self._phase, self._first, self._started_s = phase, done, now_s
        self._losses += [] if loss is None else [loss]
        if done not in (self._first, total) and now_s - self._shown_s < _REPORT_INTERVAL_S:
            return
        line = f"{phase}: {done} of {total}"
        if self._losses:
            line += f", loss {sum(self._losses) / len(self._losses):.4f}"
        if self._first < done < total:
            left_s = (now_s - self._started_s) * (total - done) / (done - self._first)
            line += f", {timedelta(seconds=round(left_s))} left"
        note(line)
        self._shown_s, self._losses = now_s, []


@commands.command(
    epilog=examples(
        "odis train cubes --calibration pair.tiff --output mine",
        "odis train CAVE --preset paper-5stg --output paper",
    )
)
def train(
    cubes: Cubes,
    output: Folder,
    preset: Network = Preset.compact,
    start: Start = None,
    resume: Resume = False,
    device: Device = "auto",
    overwrite: Overwrite = False,
    as_json: Json = False,
    calibration: Calibration = None,
    profile: RigProfile = None,
    step: Step = None,
    lux: Lux = None,
    steps: Steps = None,
    batch_size: BatchSize = None,
    rate: Rate = None,
    crop: Crop = None,
    example_count: Examples = None,
    synthetic: Synthetic = None,
    seed: Seed = None,
    iterations: Iterations = None,
    plain_cg: PlainCg = False,
    no_dadc: NoDadc = False,
    wavelengths: Wavelengths = None,
    variable: Variable = None,
) -> None:
    """Train a model on your own cubes, for your own rig.

    It writes `model.safetensors`, for `odis reconstruct --model`. At the end, it scores the old and
    the new model on scenes that it did not train on, and warns if the new one is worse. Use cubes
    from another instrument. Never train on cubes that `odis` reconstructed, because the network
    would learn its own errors.
    """
    from odis_rig.training.train import Training, train_model

    keep_freed_memory()
    training = Training(
        preset=preset,
        start=start,
        calibration=calibration,
        profile=profile,
        step_px=step,
        lux=lux,
        steps=steps,
        batch_size=batch_size,
        learning_rate=rate,
        crop_px=crop,
        examples=example_count,
        synthetic=synthetic,
        seed=seed,
        pcg_iterations=iterations,
        preconditioned=False if plain_cg else None,
        dadc=False if no_dadc else None,
        wavelengths=wavelengths,
        variable=variable,
        device=device,
    )
    try:
        trained = train_model(
            cubes, output, training, resume=resume, overwrite=overwrite, watch=_Log()
        )
    except KeyboardInterrupt:
        note("Stopped. To continue, repeat the command with --resume.")
        raise
    if trained:
        _show(trained, as_json=as_json)


def _show(trained: "Trained", *, as_json: bool) -> None:
    has_coverage = trained.checks[0].coverage is not None
    rows = [
        ("Simulated pairs of", "PSNR before", "after", *("Coverage before", "after") * has_coverage)
    ]
    for check in trained.checks:
        scores = (f"{score_db:.2f} dB" for score_db in check.psnr_db)
        shares = (f"{share:.0%}" for share in check.coverage or ())
        rows.append((_SCENES[check.scenes], *scores, *shares))
    lines = [aligned(rows), "", f"Before: {trained.compared_with.partition(' sha256:')[0]}"]
    if trained.held_out:
        lines.append(f"Held out: {', '.join(trained.held_out)}")
    if trained.error_scale > 1:
        lines.append(
            f"The model's expected error is widened {trained.error_scale:.2f} times, which brings "
            "the coverage to 90% or more in each row."
        )
    lines.append(f"Model: {trained.model} ({trained.parameters / 1e6:.2f} M parameters)")
    values = trained._asdict() | {
        "checks": [check.model_dump() for check in trained.checks],
        "worse_on": [check.scenes for check in trained.checks if check.loss_db],
    }
    show_result("\n".join(lines), values, as_json=as_json)
    _warn_of_weaknesses(trained)


def _warn_of_weaknesses(trained: "Trained") -> None:
    losses = {_SCENES[check.scenes]: check.loss_db for check in trained.checks if check.loss_db}
    if not trained.held_out:
        warn(
            "With one cube, none could be held out: nothing shows that the model is better on "
            "samples like yours, and its expected error was checked on no real scene. Give more "
            "cubes, or score it on others with `odis evaluate`."
        )
    if losses:
        is_special = trained.held_out and _SCENES["held-out"] not in losses
        warn(
            "Training made the model worse: "
            + ", ".join(f"by {loss_db:.1f} dB on {scenes}" for scenes, loss_db in losses.items())
            + (". Use it only for samples like your cubes" if is_special else ". Keep the old one")
            + ", or train again with more cubes, a lower --learning-rate or more --synthetic."
        )
