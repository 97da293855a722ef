"""How the compact network's stages learn from stored examples."""

from collections.abc import Iterable

import torch
from numpy.random import Generator
from torch import Tensor

from odis_rig.core.training import TrainingPlan
from odis_rig.optics.basis import colour_of
from odis_rig.pdaun.network import Pdaun
from odis_rig.training.examples import Batch, Examples
from odis_rig.training.loop import Course, annealed

_EARLY_STAGE_WEIGHT = 0.25


def stage_course(network: Pdaun, examples: Examples, plan: TrainingPlan) -> Course:
    network.pan_denoiser.requires_grad_(False)
    strip_rows = max(plan.crop_px // 4 * 6 // 7 // 2 * 2, 2)

    def loss(rng: Generator, device: torch.device) -> Tensor:
        """Less that of the warm start, so that it is negative where the network helps."""
        batch = examples.draw(plan.batch_size, strip_rows, rng).to(device)
        (*early, last), log_error = network(batch.grid, batch.tint, batch.basis)
        gain = _cube_loss(last, batch) - _cube_loss(colour_of(batch.tint, batch.basis), batch)
        guidance = _EARLY_STAGE_WEIGHT * sum(_cube_loss(colour, batch) for colour in early)
        guidance = guidance + 0.1 * _error_loss(log_error, last.detach(), batch)
        return gain + (guidance - guidance.detach())

    return Course(network, loss, annealed(plan.learning_rate), plan.steps, with_muon=True)


@torch.no_grad()
def mean_psnr_db(network: Pdaun, batches: Iterable[Batch]) -> list[float]:
    """Of the warm start and of each stage, on the network's grid."""
    scores = []
    for batch in batches:
        colours = [
            colour_of(batch.tint, batch.basis),
            *network(batch.grid, batch.tint, batch.basis)[0],
        ]
        errors = [_scored_mean(_squared_error(c.clamp(min=0), batch), batch) for c in colours]
        peak = (batch.truth * batch.scored).max() * batch.truth.shape[1]
        scores.append(-10 * torch.log10(torch.cat(errors) / peak**2))
    return [float(score) for score in torch.stack(scores).mean(0)]


def _squared_error(colour: Tensor, batch: Batch) -> Tensor:
    """Each pixel's mean over the bands, on a scale where a white at the peak has bands of 1."""
    squared = (batch.grid.pan * colour - batch.truth).square().sum(1, keepdim=True)
    return (squared + batch.fine_error) * colour.shape[1]


def _scored_mean(image: Tensor, batch: Batch) -> Tensor:
    return (image * batch.scored).sum((1, 2, 3)) / batch.scored.sum((1, 2, 3)).clamp(min=1)


def _cube_loss(colour: Tensor, batch: Batch) -> Tensor:
    """The log of the error, as in PSNR, plus a term that minds dim pixels' colour."""
    squared = _squared_error(colour, batch)
    relative = (squared + 1e-6).sqrt() / (batch.grid.pan + 0.1)
    return (
        0.5 * (_scored_mean(squared, batch) + 5e-5).log() + 3 * _scored_mean(relative, batch)
    ).mean()


def _error_loss(log_error: Tensor, colour: Tensor, batch: Batch) -> Tensor:
    """Least where `log_error` is the log of the mean relative error."""
    relative = _squared_error(colour, batch).sqrt() / (batch.grid.pan + 0.005)
    return _scored_mean(relative.clamp(max=3) * torch.exp(-log_error) + log_error, batch).mean()
