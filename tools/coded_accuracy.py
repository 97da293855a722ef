"""Fama-SDIP on simulated CASSI frames, beside GAP-TV and each of its priors alone."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from harness import Table, run
from scipy.io import loadmat

from odis_rig.analysis.metrics import psnr_db
from odis_rig.compute.processor import CPU
from odis_rig.core.coded import CodedCapture
from odis_rig.core.method import Solver
from odis_rig.core.progress import ignore
from odis_rig.files.cubes.any_format import read_any_cube
from odis_rig.optics.render import paper_light
from odis_rig.reconstruct.coded import scaled_camera
from odis_rig.sdip import coded
from odis_rig.sdip.bregman import BregmanSettings, Problem, run_sdip
from odis_rig.sdip.gap_tv import solve_gap_tv

Runs = dict[str, Callable[[], torch.Tensor]]


def runs_on(capture: CodedCapture, paper_steps: int) -> tuple[Runs, float]:
    camera, frame, unit = scaled_camera(capture, CPU)
    grey = coded.grey_scene(camera, frame)

    make_tuned, tuned = coded.tuned_problem(camera, frame, capture.wavelengths_nm)
    make_paper, paper = (
        partial(coded.published_problem, camera, frame),
        BregmanSettings(steps=paper_steps),
    )

    def sdip(
        settings: BregmanSettings, make_problem: Callable[[], Problem] = make_tuned
    ) -> torch.Tensor:
        return run_sdip(make_problem, settings, Solver("sdip"), ignore, 0)[0]

    def make_plain() -> Problem:
        return replace(make_paper(), start=grey)

    runs: Runs = {
        "sdip": partial(sdip, tuned),
        "network alone": partial(sdip, replace(tuned, xi=0, eta=tuned.xi + tuned.eta)),
        "paper": partial(sdip, paper, make_paper),
    }
    for threshold in (0.01, 0.03, 0.1):
        alone = BregmanSettings(rounds=300, eta=0, threshold=threshold, cycle_spinning=True)
        runs[f"sparsity alone, threshold {threshold}"] = partial(sdip, alone, make_plain)
    for weight in (0.01, 0.02, 0.04):
        runs[f"gap-tv, weight {weight}"] = partial(solve_gap_tv, camera, frame, grey, weight=weight)
    for peak in (1, 5, 25, 255):
        scaled = replace(paper, threshold=10 / 8 / peak)
        runs[f"scale of the paper, peak {peak}"] = partial(sdip, scaled, make_paper)
    return runs, unit


def main(
    mask_file: Path,
    scenes: list[Path],
    only: Annotated[str, typer.Option(help="The runs' first words.")] = "sdip,network,sparsity,gap",
    side: int = 256,
    paper_steps: int = 100,
    noise: Annotated[float, typer.Option(help="Shot noise at the mean level, as its share.")] = 0,
) -> None:
    mask = loadmat(mask_file)["mask"][:side, :side]
    table = Table("Scene", "Method", "PSNR, dB", "Processor seconds")
    for path in scenes:
        scene = read_any_cube(path)
        top, left = ((length - side) // 2 for length in scene.bands.shape[1:])
        truth = scene.bands[:, top : top + side, left : left + side].astype(np.float32)
        frame = paper_light(truth * mask / mask.max(), 1).dispersed
        sigmas = noise * np.sqrt(frame.clip(0) * frame.mean())
        frame = frame + sigmas * np.random.default_rng(0).standard_normal(frame.shape)
        runs, unit = runs_on(CodedCapture(frame, mask, 1, tuple(scene.wavelengths_nm)), paper_steps)
        for name in (name for name in runs if name.startswith(tuple(only.split(",")))):
            started_s = time.process_time()
            score_db = psnr_db(runs[name]().clamp(min=0).numpy() * unit, truth)
            table.row(path.stem, name, score_db, round(time.process_time() - started_s))


if __name__ == "__main__":
    run(main)
