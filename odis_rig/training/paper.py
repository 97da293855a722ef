"""The objective of the paper-sized networks: new crops at each step, with TSA-Net's schedule."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from numpy.random import Generator
from torch import Tensor

from odis_rig.core.architecture import TrainedOptics
from odis_rig.core.images import peak_level
from odis_rig.core.values import Floats
from odis_rig.optics.grid import Grid
from odis_rig.optics.layout import Layout
from odis_rig.optics.render import READ_NOISE_E, exposed, paper_light
from odis_rig.pdaun.paper import PaperPdaun
from odis_rig.pdaun.paper_inference import noisy_grid, paper_grid
from odis_rig.training.loop import Objective
from odis_rig.training.presets import TrainingPlan
from odis_rig.training.rigs import measure, random_variance, unseen_columns
from odis_rig.training.sources import Source

_HALVINGS = 6
_NOISELESS_SHARE = 1 / 7
"""Noiseless crops, as in the paper's table 3, are as frequent as each of its six light levels."""


class Crop(NamedTuple):
    grid: Grid
    lit: slice
    truth: Tensor
    field: slice
    """The lit columns that `truth` covers."""


def paper_objective(network: PaperPdaun, source: Source, plan: TrainingPlan) -> Objective:
    def loss(rng: Generator, device: torch.device) -> Tensor:
        crops = [draw_crop(source, plan, rng) for _ in range(plan.batch_size)]
        error = _error(network, crops, device)
        return (error.square().mean((1, 2, 3)) + 1e-12).sqrt().mean() * error.shape[1]

    def rate(progress: float) -> float:
        return plan.learning_rate * 0.5 ** int(progress * _HALVINGS)

    return Objective(network, loss, rate, plan.steps, with_muon=False)


@torch.no_grad()
def paper_psnr_db(network: PaperPdaun, crops: Iterable[Crop], device: torch.device) -> float:
    scores = [
        -10 * (_error(network, [crop], device) / crop.truth.max().item()).square().mean().log10()
        for crop in crops
    ]
    return float(torch.stack(scores).mean())


def draw_crop(source: Source, plan: TrainingPlan, rng: Generator) -> Crop:
    side_px, optics = plan.crop_px, plan.optics
    if optics.read_noise_e is None:
        optics = optics.model_copy(update={"read_noise_e": READ_NOISE_E})
    if optics.paper_step_px:
        return _in_paper_layout(source((side_px, side_px), rng), optics, rng)
    measurement, truth = measure(
        source((side_px, side_px + unseen_columns(optics)), rng), rng, optics
    )
    layout = Layout(measurement)
    scaled = torch.from_numpy(truth / peak_level(measurement.pan.pixels))[None]
    field = slice(layout.left_px, layout.left_px + side_px)
    return Crop(noisy_grid(layout, measurement), layout.lit_columns, scaled, field)


def _in_paper_layout(scene: Floats, optics: TrainedOptics, rng: Generator) -> Crop:
    step_px = optics.paper_step_px
    assert step_px
    pan, dispersed, truth = paper_light(scene / peak_level(scene.sum(0)), step_px)
    if optics.lux or rng.random() > _NOISELESS_SHARE:
        variance = random_variance(rng, optics)
        pan, dispersed = exposed(pan, variance, rng), exposed(dispersed, variance, rng)
    scaled = torch.from_numpy(truth / peak_level(pan))[None]
    return Crop(*paper_grid(pan, dispersed, step_px), scaled, slice(None))


def _error(network: PaperPdaun, crops: list[Crop], device: torch.device) -> Tensor:
    parts = zip(*(crop.grid for crop in crops), strict=True)
    cube: Tensor = network(Grid(*(torch.cat(part).to(device) for part in parts)), crops[0].lit)
    return cube[..., crops[0].field] - torch.cat([crop.truth for crop in crops]).to(device)
