"""The training loop, which can be stopped and resumed."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from odis_rig.compute.optimiser import Optimiser
from odis_rig.compute.processor import layer_dtype
from odis_rig.core.errors import InputError, OdisError
from odis_rig.files.atomic import atomic_output
from odis_rig.pdaun.weights import placed
from odis_rig.training.processes import Processes

CHECKPOINT_INTERVAL_S = 60
DIVERGED = "Training has diverged. Start again with a lower `learning_rate=`."
_MOST_FAILED_STEPS = 50


class Objective(NamedTuple):
    """A network, what it minimises, and on what schedule."""

    network: nn.Module
    loss: Callable[[Generator, torch.device], Tensor]
    """Returns the loss of a random batch."""
    rate: Callable[[float], float]
    """The learning rate, as the progress runs from 0 to 1."""
    steps: int
    with_muon: bool


def annealed(highest: float) -> Callable[[float], float]:
    """A short warm-up, a plateau, then a linear decay."""
    return lambda progress: highest * min(0.05 + progress / 0.01, 1, (1.01 - progress) / 0.7)


def fit(
    objective: Objective,
    checkpoint: Path,
    seed: int,
    processes: Processes,
    report: Callable[[int, float], None],
) -> None:
    """Train the objective's network, from the checkpoint if that exists, and leave it in float32.

    Each step has its own seed, so that a resumed run equals an uninterrupted one. `report` is
    called with the number of steps done and the last loss.
    """
    network, device = objective.network, processes.device
    optimiser = Optimiser(placed(network, device, torch.float32), with_muon=objective.with_muon)
    placed(network, device, layer_dtype(device))
    done = _resume(optimiser, checkpoint) if checkpoint.exists() else 0
    processes.synchronise()
    saved_s, failed_steps = time.monotonic(), 0
    for step in range(done + 1, objective.steps + 1):
        loss = objective.loss(np.random.default_rng([seed, processes.rank, step]), device)
        if not math.isfinite(loss.item()):
            # The backward pass of grid_sample crashes the process on NaN. This stand-in also
            # gives a gradient of NaN, which makes every process skip the step.
            loss = math.nan * next(one for one in network.parameters() if one.requires_grad).sum()
        loss.backward()
        optimiser.step(objective.rate((step - 1) / objective.steps))
        failed_steps = 0 if math.isfinite(loss.item()) else failed_steps + 1
        if failed_steps >= min(_MOST_FAILED_STEPS, objective.steps):
            raise OdisError(DIVERGED)
        is_due = step == objective.steps or time.monotonic() - saved_s >= CHECKPOINT_INTERVAL_S
        if processes.is_first and is_due:
            with atomic_output(checkpoint, overwrite=True) as stream:
                stream.write(save(optimiser.state() | {"done": torch.tensor(step)}))
            saved_s = time.monotonic()
        report(step, loss.item())
    placed(network, device, torch.float32)
    optimiser.copy_to_network()


def _resume(optimiser: Optimiser, checkpoint: Path) -> int:
    try:
        state = load(checkpoint.read_bytes())  # Windows cannot replace a file that is mapped
        done = int(state.pop("done"))
        optimiser.restore(state)
    except (SafetensorError, LookupError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{checkpoint} is damaged, or belongs to another network. "
            "Start again with `overwrite=True`."
        ) from error
    return done
