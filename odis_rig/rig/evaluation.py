"""Scoring methods and cameras on known cubes, and saving what was found."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from odis_rig.analysis.figures import write_figure
from odis_rig.analysis.regions import Rectangle
from odis_rig.core.errors import InputError, OutputError
from odis_rig.core.method import Method, Solver
from odis_rig.evaluation.cameras import PROTOTYPE_STEP_PX
from odis_rig.evaluation.chart import chart
from odis_rig.evaluation.folders import cube_paths
from odis_rig.evaluation.results import Evaluation, Report, unreported
from odis_rig.evaluation.scenes import LEAST_SIDE_PX, Scenes
from odis_rig.evaluation.summary import verdicts
from odis_rig.files.atomic import numbered_path, refuse_existing, write_text
from odis_rig.files.cubes.any_format import parse_wavelengths_nm
from odis_rig.files.tables.dispersion import read_dispersion

USUAL_METHODS = (Method.pdaun, Method.guided)
_LUX_RANGE = (0.1, 100_000)
_LARGEST_PX = 2048
_CAMERAS_SIZE_PX = 256
_LARGEST_STEP_PX = 8


@dataclass(frozen=True)
class SceneChoice:
    """Which known cubes to render frames from. With none, the simulator's scenes serve."""

    cubes: Sequence[Path | str] = ()
    """Files, folders of bands, and folders of those."""
    wavelengths: str | None = None
    """`400:700:10` or a file, for cubes that give none."""
    variable: str | None = None
    crop: str | None = None
    """`X,Y,WIDTH,HEIGHT`, in the cubes' own pixels."""
    size_px: int | None = None
    """Scenes are binned until their longer side is at most this."""


def evaluate_methods(
    scenes: SceneChoice | None = None,
    solvers: Sequence[Solver] = tuple(map(Solver, USUAL_METHODS)),
    *,
    lux: Sequence[float] = (),
    protocol: Literal["rig", "paper"] | None = None,
    dispersion: Path | str | None = None,
    seed: int = 0,
    report: Report = unreported,
) -> Evaluation:
    """Score each solver on rendered pairs, by default at the paper's six light levels.

    Scenes of the KAIST test form get the "paper" protocol, which has no noise unless `lux` is
    given. Others get the "rig" protocol, through the nominal curve or the table `dispersion`.
    """
    if protocol not in (None, "rig", "paper"):
        raise InputError(f"There is no protocol {protocol!r}. Choose rig or paper.")
    chosen, levels = _scenes(scenes, ("still-life", "chart"), None), _levels(lux, seed)
    curve = None if dispersion is None else read_dispersion(Path(dispersion))

    from odis_rig.evaluation.methods import score_methods  # imports torch

    return score_methods(
        chosen, solvers, lux=levels, protocol=protocol, curve=curve, seed=seed, report=report
    )


def compare_cameras(
    scenes: SceneChoice | None = None,
    *,
    lux: Sequence[float] = (),
    step_px: int = PROTOTYPE_STEP_PX,
    seed: int = 0,
    report: Report = unreported,
) -> Evaluation:
    """Score ODIS and coded-aperture cameras through one solver, on scenes binned to 256 px."""
    if step_px not in range(1, _LARGEST_STEP_PX + 1):
        raise InputError(f"--step must be from 1 to {_LARGEST_STEP_PX} whole px, not {step_px}.")
    chosen, levels = _scenes(scenes, ("still-life",), _CAMERAS_SIZE_PX), _levels(lux, seed)

    from odis_rig.evaluation.systems import score_cameras  # imports torch

    return score_cameras(chosen, lux=levels, step_px=int(step_px), seed=seed, report=report)


def evaluation_paths(output: Path | str | None, *, overwrite: bool = False) -> tuple[Path, Path]:
    """Where the JSON and the figure go. It raises now what saving would: call it before a run."""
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


def save_evaluation(
    evaluation: Evaluation, output: Path | str | None = None, *, overwrite: bool = False
) -> tuple[Path, Path]:
    """Write the JSON and the figure, one beside the other. `output` names either, or a folder."""
    values, figure = evaluation_paths(output, overwrite=overwrite)
    write_text(json.dumps(evaluation_values(evaluation), indent=1), values, overwrite=overwrite)
    write_figure(chart(evaluation), figure, overwrite=overwrite, dpi=150)
    return values, figure


def _scenes(choice: SceneChoice | None, simulated: Sequence[str], size_px: int | None) -> Scenes:
    choice = choice or SceneChoice()
    if choice.size_px is not None and not LEAST_SIDE_PX <= choice.size_px <= _LARGEST_PX:
        raise InputError(
            f"--size must be from {LEAST_SIDE_PX} to {_LARGEST_PX} px, not {choice.size_px}."
        )
    if not choice.cubes and (choice.wavelengths or choice.variable):
        raise InputError("--wavelengths and --variable describe cubes. Name a cube or a folder.")
    named = [choice.cubes] if isinstance(choice.cubes, str | Path) else choice.cubes
    return Scenes(
        cube_paths([Path(cube) for cube in named]) or simulated,
        parse_wavelengths_nm(choice.wavelengths) if choice.wavelengths else None,
        choice.variable,
        None if choice.crop is None else _rectangle(choice.crop),
        choice.size_px or size_px,
    )


def _rectangle(text: str) -> Rectangle:
    words = re.split(r"[\s,;]+", text.strip())
    if len(words) != 4 or not all(re.fullmatch("[0-9]{1,6}", word) for word in words):
        raise InputError(
            f"Cannot read --crop {text!r}. Write X,Y,WIDTH,HEIGHT in pixels from the top left."
        )
    x, y, width, height = map(int, words)
    return Rectangle(x, y, width, height)


def _levels(lux: Sequence[float], seed: int) -> list[float]:
    low, high = _LUX_RANGE
    for level in lux:
        if not low <= level <= high:
            raise InputError(f"--lux must be from {low:g} to {high:g}, not {level:g}.")
    if seed < 0:
        raise InputError(f"--seed must be 0 or more, not {seed}.")
    return sorted(set(lux), reverse=True)
