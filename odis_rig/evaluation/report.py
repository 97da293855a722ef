"""An evaluation as text, tables and files. The first row of a table is its header."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from odis_rig.analysis.drawing.style import write_figure
from odis_rig.analysis.tables import Rows
from odis_rig.core.errors import OutputError
from odis_rig.evaluation.cameras import ODIS, ODIS_IN_EQUAL_TIME
from odis_rig.evaluation.chart import chart
from odis_rig.evaluation.results import Candidate, Evaluation, Trial
from odis_rig.files.atomic import all_or_nothing, numbered_path, refuse_existing, write_text

_TIE_DB = 0.2
"""Another seed moves the gap between two cameras by up to about this much."""


def light_name(lux: float | None) -> str:
    return "no noise" if lux is None else f"{lux:g} lux"


def heading(evaluation: Evaluation) -> str:
    scenes = evaluation.scenes
    names = [
        f"{one.name} ({one.columns} × {one.rows} px"
        + f", binned by {one.binning}" * (one.binning > 1)
        + ", simulated" * one.simulated
        + ")"
        for one in scenes
    ]
    simulated = sum(one.simulated for one in scenes)
    many = f"{len(scenes)} scenes" + f", {simulated} of them simulated" * bool(simulated)
    return f"Simulated frames of {', '.join(names) if len(scenes) <= 3 else many}"


def trial_line(trial: Trial) -> str:
    outcome = f"{trial.scores.psnr_db:.2f} dB" if trial.scores else f"refused. {trial.refusal}"
    return f"{trial.scene}, {light_name(trial.lux)}, {trial.entrant}: {outcome}"


def score_rows(evaluation: Evaluation) -> list[Rows]:
    """One table for each metric, with a column for each light level."""
    metrics = [
        ("PSNR, dB", "{0.scores.psnr_db:.2f}"),
        ("SSIM", "{0.scores.ssim:.4f}"),
        ("SAM, degrees", "{0.scores.sam_deg:.2f}"),
    ]
    tables = [_table(evaluation, *metric, evaluation.entrants) for metric in metrics]
    claiming = {trial.entrant for trial in evaluation.trials if trial.claims}
    if candidates := [one for one in evaluation.entrants if one.name in claiming]:
        tables.append(_table(evaluation, "Coverage", "{0.claims.coverage:.0%}", candidates))
        tables.append(_table(evaluation, "Measured", "{0.claims.measured_share:.0%}", candidates))
    return tables


def _table(evaluation: Evaluation, title: str, cell: str, candidates: Sequence[Candidate]) -> Rows:
    """One metric's table. `cell` is a format string for a `Mean`."""
    rows = [[title, *map(light_name, evaluation.lux)]]
    for candidate in candidates:
        means = (evaluation.mean(lux, candidate.name) for lux in evaluation.lux)
        cells = (f"{mean.refused} refused" if mean.refused else cell.format(mean) for mean in means)
        rows.append([candidate.name, *cells])
    return rows


def cost_rows(evaluation: Evaluation) -> Rows:
    rows = [["Cost", "Median seconds", "Parameters, M", "GFLOPs"]]
    for candidate in evaluation.entrants:
        trials = (one for one in evaluation.trials if one.entrant == candidate.name)
        seconds = [one.seconds for one in trials if one.scores]
        network = ["no network", ""]
        if candidate.parameters:
            network = [f"{candidate.parameters / 1e6:.3f}", f"{candidate.gflops:.2f}"]
        rows.append([candidate.name, f"{median(seconds):.2f}" if seconds else "", *network])
    return rows


def verdicts(evaluation: Evaluation) -> list[str]:
    """For a comparison of cameras, say at each light level whether ODIS is the better one."""
    lines = []
    for lux in evaluation.lux if evaluation.protocol == "systems" else ():
        means = (evaluation.mean(lux, candidate.name) for candidate in evaluation.entrants)
        scores = {mean.entrant: mean.scores for mean in means if mean.scores}
        best_angle = min(scores, key=lambda name: scores[name].sam_deg)
        whole, halved = scores.pop(ODIS.name), scores.pop(ODIS_IN_EQUAL_TIME.name)
        rival = max(scores, key=lambda name: scores[name].psnr_db)
        lines.append(
            f"At {light_name(lux)}, the best other camera is {rival}. ODIS is "
            f"{_standing(whole.psnr_db - scores[rival].psnr_db)}, and in equal time it is "
            f"{_standing(halved.psnr_db - scores[rival].psnr_db)}. "
            f"The smallest spectral angle is that of {best_angle}."
        )
    return lines


def _standing(lead_db: float) -> str:
    if abs(lead_db) < _TIE_DB:
        return "about as good"
    return f"{abs(lead_db):.1f} dB {'better' if lead_db > 0 else 'worse'}"


def evaluation_paths(output: Path | str | None, *, overwrite: bool = False) -> tuple[Path, Path]:
    """The paths of the JSON and the figure. Call it before a run, to find a bad path early."""
    path = Path(output or ".")
    if path.is_dir():
        path = max(numbered_path(path, "evaluation", suffix) for suffix in (".json", ".png"))
    elif path.suffix.lower() not in (".json", ".png", ".pdf", ".svg"):
        raise OutputError(
            f"{path} is neither a folder nor a name that ends in .json, .png, .pdf or .svg. "
            "Give a name such as scores.json."
        )
    is_json = path.suffix.lower() == ".json"
    paths = (path, path.with_suffix(".png")) if is_json else (path.with_suffix(".json"), path)
    for one in paths:
        refuse_existing(one, overwrite)
    return paths


def evaluation_values(evaluation: Evaluation) -> dict[str, object]:
    return {**evaluation.model_dump(mode="json"), "verdicts": verdicts(evaluation)}


@all_or_nothing
def save_evaluation(
    evaluation: Evaluation, output: Path | str | None = None, *, overwrite: bool = False
) -> tuple[Path, Path]:
    """Write an evaluation as a JSON file, with a figure beside it.

    Parameters
    ----------
    evaluation : Evaluation
        The result of `evaluate_methods` or `compare_cameras`.
    output : path, optional
        A name that ends in ``.json``, ``.png``, ``.pdf`` or ``.svg``. The other file gets the
        same stem, and the figure is a PNG by default. An existing folder gets numbered names,
        such as ``evaluation_001.json``. The default is the current folder.
    overwrite : bool, default False
        Replace existing files.

    Returns
    -------
    tuple of two Path
        The paths of the JSON file and of the figure.

    Raises
    ------
    OdisError
        If the name has another suffix, or a file exists or cannot be written. Neither file is
        then written.
    """
    values, figure = evaluation_paths(output, overwrite=overwrite)
    write_text(json.dumps(evaluation_values(evaluation), indent=1), values, overwrite=overwrite)
    write_figure(chart(evaluation), figure, overwrite=overwrite, dpi=150)
    return values, figure
