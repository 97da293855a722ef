"""Training examples on disk: a rendered capture on the network's grid, its warm start and truth."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor
from torch.nn import functional

from odis_rig.core.architecture import TrainedOptics
from odis_rig.core.images import peak_level
from odis_rig.core.values import Floats
from odis_rig.files.atomic import atomic_output
from odis_rig.guided.estimate import ColourEstimate, banded
from odis_rig.guided.start import WarmStart, warm_start
from odis_rig.optics.basis import mix
from odis_rig.optics.grid import Grid
from odis_rig.pdaun.inference import denoise_pan
from odis_rig.pdaun.pan_denoiser import PanDenoiser
from odis_rig.pdaun.stage_inputs import StageInputs, to_learnt
from odis_rig.training.rigs import ANY_OPTICS, measure

_CUTS_PX = (0, 8, 16)
_SWEEP_SHARE = 0.3


class Batch(NamedTuple):
    grid: Grid
    coefficients: Tensor
    basis: Tensor
    further: Tensor
    detail: Tensor
    summary: Tensor
    kept: Tensor
    """The projection (bands, bands) of the stages' change onto the solver's learnt basis."""
    lacking: Tensor
    """The true cube minus the warm start's."""
    fine_error: Tensor
    """The start's squared error in detail finer than the grid, summed over the bands."""
    scored: Tensor
    """1 on the pixels that become part of the cube."""

    @property
    def stage_inputs(self) -> StageInputs:
        start = ColourEstimate(self.grid, self.coefficients, self.basis)
        return StageInputs(start, self.further, self.detail, self.summary)

    def error(self, colour: Tensor) -> Tensor:
        """The cube's error if the stages output `colour`."""
        return (
            self.grid.pan * mix(self.kept, colour - self.stage_inputs.start.colour) - self.lacking
        )

    def to(self, device: torch.device) -> "Batch":
        return Batch(
            Grid(*(part.to(device) for part in self.grid)), *(part.to(device) for part in self[1:])
        )


@torch.no_grad()
def write_example(
    scene: Floats,
    denoiser: PanDenoiser,
    rng: Generator,
    path: Path,
    optics: TrainedOptics = ANY_OPTICS,
) -> None:
    write_solved(*solved(scene, denoiser, rng, optics), path)


@torch.no_grad()
def solved(
    scene: Floats, denoiser: PanDenoiser, rng: Generator, optics: TrainedOptics = ANY_OPTICS
) -> tuple[WarmStart, Floats]:
    """The warm start of a random capture of the scene, and its true cube."""
    measurement, truth = measure(scene, rng, optics, _SWEEP_SHARE)
    start = warm_start(
        measurement,
        device=(device := next(denoiser.parameters()).device),
        denoise=partial(denoise_pan, denoiser, device=device),
    )
    return start, truth


@torch.no_grad()
def write_solved(start: WarmStart, truth: Floats, path: Path) -> None:
    layout, pan, peak = start.layout, start.pan, peak_level(start.pan)
    error = (start.bands() - truth) / peak
    margins = (layout.left_px, 2 * start.estimate.grid.pan.shape[3] - layout.left_px - pan.shape[1])

    def on_grid(image: Floats) -> Tensor:
        return functional.avg_pool2d(functional.pad(torch.from_numpy(image), margins), 4)[None]

    stage_inputs, learnt = StageInputs.of(start.estimate, start.lamp), banded(start.estimate.basis)
    fine_error = on_grid(np.square(error).sum(0)[None]) - on_grid(error).square().sum(1, True)
    tensors = stage_inputs.start.grid._asdict() | {
        "coefficients": stage_inputs.start.coefficients,
        "basis": stage_inputs.start.basis,
        "further": stage_inputs.further.half(),
        "detail": stage_inputs.detail.half(),
        "summary": stage_inputs.summary,
        "kept": learnt @ to_learnt(learnt, start.lamp),
        "lacking": on_grid(-error).half(),
        "fine_error": fine_error.clamp(min=0),
        "scored": on_grid(start.measurement.pan.valid[None].astype(np.float32)).floor(),
    }
    with atomic_output(path, overwrite=True) as stream:
        stream.write(save({name: tensor.contiguous() for name, tensor in tensors.items()}))


class Examples:
    def __init__(self, paths: Iterable[Path]) -> None:
        by_shapes: dict[tuple[int, ...], list[Path]] = defaultdict(list)
        for path in paths:
            with safe_open(path, "pt") as example:
                sides = [*example.get_slice("coefficients").get_shape()[::-1]]
                by_shapes[(*sides, *example.get_slice("taps").get_shape())].append(path)
        self._kinds = [(key[1], key[0] * key[1], alike) for key, alike in by_shapes.items()]

    def draw(self, count: int, rng: Generator) -> Batch:
        """Draw strips of examples of one shape: `count` of the smallest, or fewer if larger."""
        odds = np.array([len(alike) * area for _, area, alike in self._kinds])
        rows, area, alike = self._kinds[rng.choice(len(odds), p=odds / odds.sum())]
        count = max(round(count * min(area for _, area, _ in self._kinds) / area), 1)
        rows, cut_px = max(rows * 6 // 7 // 2 * 2, 2), int(rng.choice(_CUTS_PX))
        chosen = (read_example(alike[index]) for index in rng.integers(len(alike), size=count))
        strips = [_strip(example, rows, cut_px, rng) for example in chosen]
        grids, *others = zip(*strips, strict=True)
        return Batch(Grid(*map(torch.cat, zip(*grids, strict=True))), *map(torch.cat, others))


def read_example(path: Path) -> Batch:
    tensors = load_file(path)
    grid = Grid(*(tensors[name] for name in Grid._fields))
    return Batch(grid, *(tensors[name].float() for name in Batch._fields[1:]))


def _strip(example: Batch, rows: int, cut_px: int, rng: Generator) -> Batch:
    """Augment an example by a random crop, a vertical flip and a small change of brightness."""
    grid = example.grid
    cut_px = min(cut_px, grid.dispersed.shape[3] // 8 * 2)
    top, left = int(rng.integers(grid.pan.shape[2] - rows + 1)), int(rng.integers(cut_px + 1))
    flipped, gain = [2] * int(rng.integers(2)), rng.uniform(0.8, 1.2)

    def piece(image: Tensor, power: int = 0) -> Tensor:
        cut = image.narrow(2, top, rows).narrow(3, left, image.shape[3] - cut_px)
        return cut.flip(flipped) * float(gain**power)

    pan, dispersed, variance = piece(grid.pan, 1), piece(grid.dispersed, 1), piece(grid.variance, 2)
    return Batch(
        Grid(pan, piece(grid.unknown), dispersed, piece(grid.valid), variance, grid.taps),
        piece(example.coefficients),
        example.basis,
        piece(example.further),
        piece(example.detail),
        example.summary,
        example.kept,
        piece(example.lacking, 1),
        piece(example.fine_error, 2),
        piece(example.scored),
    )
