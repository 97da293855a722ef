"""`odis train`."""

import time
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from odis_rig.cli.calibrate_show import aligned
from odis_rig.cli.options import Device, Json, Overwrite
from odis_rig.cli.output import note, show_result, warn
from odis_rig.cli.result_options import Variable, Wavelengths
from odis_rig.core.heap import keep_freed_memory
from odis_rig.training.presets import Preset

if TYPE_CHECKING:
    from odis_rig.training.run import Trained

commands = typer.Typer()

_REPORT_INTERVAL_S = 30
_SCENES = {
    "held-out": "your held-out cubes",
    "synthetic": "new synthetic scenes",
    "simulator": "the simulator's scenes",
}


def _option(panel: str, name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel)


def _optics(name: str, metavar: str, text: str) -> Any:
    return _option("What the pairs are like", name, metavar, text)


def _schedule(name: str, metavar: str, text: str) -> Any:
    return _option("Schedule: the preset's, unless given", name, metavar, text)


def _switch(name: str, metavar: str | None, text: str) -> Any:
    return _option("The paper's ablation", name, metavar, text)


class _Log:
    """Plain lines, which also suit the log file of a job that runs for days."""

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


@commands.command()
def train(
    cubes: Annotated[
        list[Path], typer.Argument(metavar="CUBE|FOLDER", help="The scenes to learn from.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the model.")],
    preset: Annotated[
        Preset, typer.Option(help="The shipped network, or one of the paper's size.")
    ] = Preset.compact,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="shipped|scratch|FILE", help="The weights to start from."),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with a stopped run.")] = False,
    device: Device = "auto",
    overwrite: Overwrite = False,
    as_json: Json = False,
    calibration: Annotated[
        Path | None, _optics("--calibration", "FILE", "Your rig's pair, table or geometry.")
    ] = None,
    profile: Annotated[
        str | None, _optics("--profile", "NAME|FILE", "Take the bands from this rig's profile.")
    ] = None,
    step: Annotated[int | None, _optics("--step", "PX", "The paper's layout instead.")] = None,
    lux: Annotated[float | None, _optics("--lux", "LUX", "One light level, not all.")] = None,
    steps: Annotated[int | None, _schedule("--steps", "N", "Batches to learn from.")] = None,
    batch_size: Annotated[int | None, _schedule("--batch-size", "N", "For each process.")] = None,
    rate: Annotated[float | None, _schedule("--learning-rate", "R", "At its highest.")] = None,
    crop: Annotated[int | None, _schedule("--crop", "PX", "The height of a scene.")] = None,
    examples: Annotated[int | None, _schedule("--examples", "N", "Pairs, for compact.")] = None,
    synthetic: Annotated[
        float | None, _schedule("--synthetic", "SHARE", "Of the scenes: 0.5 for compact.")
    ] = None,
    seed: Annotated[int | None, _schedule("--seed", "N", "Of all random choices.")] = None,
    iterations: Annotated[int | None, _switch("--pcg-iterations", "N", "10 unless given.")] = None,
    plain_cg: Annotated[bool, _switch("--no-preconditioner", None, "Plain CG.")] = False,
    no_dadc: Annotated[bool, _switch("--no-dadc", None, "A depth-wise convolution.")] = False,
    wavelengths: Wavelengths = None,
    variable: Variable = None,
) -> None:
    """Fit a network to your cubes and your rig, for `odis reconstruct --model`.

    odis train cubes/ --calibration pair.tiff --output mine

    odis train CAVE/ --preset paper-5stg --output paper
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
        examples=examples,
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
        note("Stopped. The same command with --resume goes on.")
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
    _warn_of_doubts(trained)


def _warn_of_doubts(trained: "Trained") -> None:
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
