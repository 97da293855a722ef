"""The compact network's objectives: for its PAN denoiser, and for its stages on stored examples."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from odis_rig.core.architecture import TrainedOptics
from odis_rig.core.images import peak_level
from odis_rig.core.values import Floats
from odis_rig.optics.render import exposed
from odis_rig.pdaun.network import Pdaun
from odis_rig.pdaun.pan_denoiser import PanDenoiser
from odis_rig.pdaun.stages import unrolled
from odis_rig.training.examples import Batch, Examples
from odis_rig.training.loop import Objective, annealed
from odis_rig.training.presets import TrainingPlan
from odis_rig.training.rigs import random_variance

PAN_SCENES = 300
PAN_SCENE_SIZE = (256, 256)
_PAN_CROP_PX = 80
_PAN_BATCH = 8
_EARLY_STAGE_WEIGHT = 0.25
_MOST_OVER_MEDIAN = 1.7


def pan_objective(
    denoiser: PanDenoiser,
    frames: list[Floats],
    optics: TrainedOptics,
    steps: int,
    learning_rate: float = 3e-3,
) -> Objective:
    """The PAN denoiser's objective. `frames` are noiseless, of the size `PAN_SCENE_SIZE`."""
    frames = [frame / peak_level(frame) for frame in frames]

    def crop(rng: Generator) -> Floats:
        top, left = rng.integers(np.subtract(PAN_SCENE_SIZE, _PAN_CROP_PX))
        piece = frames[rng.integers(len(frames))][top:, left:][:_PAN_CROP_PX, :_PAN_CROP_PX]
        piece = np.rot90(piece if rng.random() < 0.5 else piece.T, int(rng.integers(4)))
        return piece[None] ** rng.uniform(0.6, 1.1)

    def loss(rng: Generator, device: torch.device) -> Tensor:
        crops = [crop(rng) for _ in range(_PAN_BATCH)]
        variances = [random_variance(rng, optics) for _ in crops]
        read = [exposed(*one, rng) for one in zip(crops, variances, strict=True)]
        clean, noisy = torch.from_numpy(np.array([crops, read])).to(device)
        terms = clean.new_tensor([(one.slope, one.floor) for one in variances])
        slope, floor = terms.T[..., None, None, None]
        variance = slope * clean + floor
        error = denoiser(noisy, slope, floor) - clean
        return torch.sqrt((error.square() / variance).mean((1, 2, 3)) + 0.01).mean()

    network = nn.ModuleDict({"pan_denoiser": denoiser.requires_grad_(True)})
    return Objective(network, loss, annealed(learning_rate), steps, with_muon=True)


def stage_objective(network: Pdaun, examples: Examples, plan: TrainingPlan) -> Objective:
    network.pan_denoiser.requires_grad_(False)
    network.polisher.requires_grad_(False)

    def loss(rng: Generator, device: torch.device) -> Tensor:
        """The loss minus the warm start's, so that it is negative where the network helps."""
        batch = examples.draw(plan.batch_size, rng).to(device)
        with clipping_each_example(network.denoisers):
            (*early, last), log_error = unrolled(network, batch.stage_inputs)
        gain = _cube_loss(last, batch) - _cube_loss(batch.stage_inputs.start.colour, batch)
        guidance = _EARLY_STAGE_WEIGHT * sum(_cube_loss(colour, batch) for colour in early)
        guidance = guidance + 0.1 * _error_loss(log_error, last.detach(), batch)
        return gain + (guidance - guidance.detach())

    return Objective(network, loss, annealed(plan.learning_rate), plan.steps, with_muon=True)


@contextmanager
def clipping_each_example(layers: Iterable[nn.Module]) -> Iterator[None]:
    """Clip each example's gradient at the outputs of these layers. Under a lamp with narrow lines,
    one example could otherwise outweigh its whole batch."""

    def clipped(gradient: Tensor) -> Tensor:
        norms: Tensor = torch.linalg.vector_norm(gradient, dim=(1, 2, 3), keepdim=True)
        return gradient * (_MOST_OVER_MEDIAN * norms.quantile(0.5) / (norms + 1e-20)).clamp(max=1)

    def watch(_: nn.Module, inputs: object, outputs: Tensor | tuple[Tensor, ...]) -> None:
        for maps in outputs[:-1] if isinstance(outputs, tuple) else [outputs]:  # not the memory
            maps.register_hook(clipped)

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(watch))
        yield


def squared_error(colour: Tensor, batch: Batch) -> Tensor:
    """Each pixel's mean squared error over the bands, where a white at the peak has bands of 1."""
    squared = batch.error(colour).square().sum(1, keepdim=True)
    return (squared + batch.fine_error) * colour.shape[1]


def scored_mean(image: Tensor, batch: Batch) -> Tensor:
    return (image * batch.scored).sum((1, 2, 3)) / batch.scored.sum((1, 2, 3)).clamp(min=1)


def _cube_loss(colour: Tensor, batch: Batch) -> Tensor:
    """The log of the error, as in PSNR, plus a relative error for the colour of dim pixels."""
    squared = squared_error(colour, batch)
    relative = (squared + 1e-6).sqrt() / (batch.grid.pan + 0.1)
    return (
        0.5 * (scored_mean(squared, batch) + 6e-5).log() + 3 * scored_mean(relative, batch)
    ).mean()


def _error_loss(log_error: Tensor, colour: Tensor, batch: Batch) -> Tensor:
    """A Laplace likelihood, smallest where `log_error` is the log of the mean relative error."""
    relative = squared_error(colour, batch).sqrt() / (batch.grid.pan + 0.005)
    return scored_mean(relative.clamp(max=3) * torch.exp(-log_error) + log_error, batch).mean()
