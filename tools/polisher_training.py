"""The polisher's objective, and its training data: crops of the stages' output."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from numpy.random import Generator
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional

from odis_rig.core.images import peak_level
from odis_rig.core.values import Floats
from odis_rig.files.atomic import atomic_output
from odis_rig.guided.estimate import ColourEstimate, banded
from odis_rig.guided.refinement import doubled_rows
from odis_rig.guided.start import WarmStart
from odis_rig.optics.basis import colour_of
from odis_rig.optics.grid import Grid
from odis_rig.pdaun.inference import run_stages
from odis_rig.pdaun.layers import local_mean
from odis_rig.pdaun.network import Pdaun
from odis_rig.pdaun.polish import Polisher, StageOutput, polish
from odis_rig.training.loop import Objective, annealed

_ROWS, _COLUMNS, _LEAST_SENSOR_COLUMNS = 112, 320, 128
_DRAWN_ROWS, _BATCH = 36, 3
_COARSE_SHARE = 0.8
"""The share of the stages' error at scales over 24 px that is removed from the target. The polisher
cannot see that error, so it would only add noise to the gradient."""


class Piece(NamedTuple):
    """The images of one training crop. Its file also holds a `Grid`, a basis and a lamp."""

    coefficients: Tensor
    change: Tensor
    error: Tensor
    pan_noise: Tensor
    lacking: Tensor
    """The true cube minus the stages' output."""
    scored: Tensor


@torch.no_grad()
def write_piece(
    network: Pdaun, start: WarmStart, truth: Floats, rng: Generator, path: Path
) -> None:
    """Write one training crop. Of two random crops, it takes the one with more edges."""
    grid, layout, basis = start.unbinned_grid(), start.layout, start.estimate.basis
    if grid.pan.shape[3] - grid.dispersed.shape[3] > _COLUMNS - _LEAST_SENSOR_COLUMNS:
        return
    margins = (layout.left_px, grid.pan.shape[3] - layout.left_px - truth.shape[2])
    true_light, scored = (
        functional.pad(torch.from_numpy(image).float(), margins)[None]
        for image in (truth / peak_level(start.pan), start.measurement.pan.valid[None])
    )
    edges = (grid.pan.diff(dim=2).abs() * scored[:, :, 1:])[0, 0]
    top, left = max(
        rng.integers((len(edges) - _ROWS, edges.shape[1] - _COLUMNS), size=(2, 2)),
        key=lambda at: edges[at[0] :, at[1] :][:_ROWS, :_COLUMNS].sum(),
    )

    def cut(image: Tensor) -> Tensor:
        columns = _COLUMNS - (grid.pan.shape[3] - image.shape[3])
        return image.narrow(2, int(top), _ROWS).narrow(3, int(left), columns)

    stage_output, pan = run_stages(network, start), cut(grid.pan)
    coefficients, *maps = (
        cut(doubled_rows(image, stage_output.estimate.grid.pan, slice(0, len(edges) + 1)))
        for image in (stage_output.estimate.coefficients, stage_output.change, stage_output.error)
    )
    lacking = cut(true_light) - pan * colour_of(coefficients, banded(basis))
    noise, scored = cut(layout.pan_noise(start.pan)), cut(scored)
    piece = Piece(coefficients, *maps, noise, _high_passed(lacking, pan, scored), scored)
    tensors = Piece(*map(Tensor.half, piece))._asdict() | {
        "basis": basis,
        "lamp": stage_output.lamp,
    }
    tensors |= Grid(*map(cut, grid[:-1]), taps=grid.taps)._asdict()
    with atomic_output(path, overwrite=True) as stream:
        stream.write(save({name: tensor.contiguous() for name, tensor in tensors.items()}))


def _high_passed(lacking: Tensor, pan: Tensor, scored: Tensor) -> Tensor:
    def blurred(image: Tensor) -> Tensor:
        coarse = local_mean(functional.avg_pool2d(scored * pan * image, 8), 3)
        return functional.interpolate(coarse, scale_factor=8, mode="bilinear")

    return lacking - _COARSE_SHARE * pan * blurred(lacking) / (blurred(pan) + 1e-6)


def _strip(path: Path, rng: Generator, device: torch.device) -> tuple[StageOutput, Piece]:
    """Read a random strip of a crop, mirrored at random along each axis."""
    tensors, top = load_file(path, str(device)), int(rng.integers(_ROWS - _DRAWN_ROWS + 1))
    axes = [axis for axis in (2, 3) if rng.integers(2)]

    def parts(names: Sequence[str]) -> list[Tensor]:
        return [tensors[name].narrow(2, top, _DRAWN_ROWS).flip(axes).float() for name in names]

    grid = Grid(*parts(Grid._fields[:-1]), tensors["taps"].flip([3] * (3 in axes)))
    piece = Piece(*parts(Piece._fields))
    estimate = ColourEstimate(grid, piece.coefficients, tensors["basis"])
    return StageOutput(estimate, piece.change, piece.error, tensors["lamp"]), piece


def polisher_objective(
    polisher: Polisher, paths: Sequence[Path], steps: int, learning_rate: float
) -> Objective:
    def of_strip(stage_output: StageOutput, piece: Piece) -> Tensor:
        change, pan_change = polish(polisher, stage_output, piece.pan_noise)
        pan, basis = stage_output.estimate.grid.pan, banded(stage_output.estimate.basis)
        light = (pan + pan_change) * colour_of(piece.coefficients + change, basis)
        added = light - pan * colour_of(piece.coefficients, basis)
        return _log_error(piece.lacking - added, piece) - _log_error(piece.lacking, piece)

    def loss(rng: Generator, device: torch.device) -> Tensor:
        """The loss minus that of the stages' output, so it is negative where the polisher helps.

        Each crop has its own number of modes, so the crops cannot be stacked as a batch.
        """
        strips = (_strip(path, rng, device) for path in rng.choice(paths, _BATCH))
        return sum(of_strip(*strip) for strip in strips) / _BATCH

    trained = nn.ModuleDict({"polisher": polisher.requires_grad_(True)})
    return Objective(trained, loss, annealed(learning_rate), steps, with_muon=True)


def _log_error(lacking: Tensor, piece: Piece) -> Tensor:
    squared = lacking.square().sum(1, True) * lacking.shape[1]
    return 0.5 * ((squared * piece.scored).sum() / (piece.scored.sum() + 1) + 1e-4).log()
