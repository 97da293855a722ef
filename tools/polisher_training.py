"""How the polisher learns: from pieces of the stages' answers, on the camera's pixels."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional

from odis_rig.core.values import Floats
from odis_rig.files.atomic import atomic_output
from odis_rig.guided.solver import Estimate
from odis_rig.guided.start import WarmStart
from odis_rig.optics.basis import mix
from odis_rig.optics.grid import Grid, doubled_colour
from odis_rig.optics.layout import peak_level
from odis_rig.pdaun.inference import drafted
from odis_rig.pdaun.layers import local_mean
from odis_rig.pdaun.network import Pdaun
from odis_rig.pdaun.polish import Draft, Polisher, polish
from odis_rig.training.compact import clipping_each_example
from odis_rig.training.loop import Objective, annealed

_ROWS, _COLUMNS, _LEAST_SENSOR_COLUMNS = 112, 320, 128
_DRAWN_ROWS, _BATCH = 36, 4
_SPARED = 0.8
"""Of the draft's error at scales over 24 px. The polisher cannot see it, so it would only be noise
in the gradient."""


class Piece(NamedTuple):
    """A `Grid` goes with it."""

    coefficients: Tensor
    change: Tensor
    error: Tensor
    pan_noise: Tensor
    wanted: Tensor
    """The light that the draft lacks, in the orthonormal form of `basis`."""
    beyond: Tensor
    """The length of the error that no mode can mend."""
    scored: Tensor
    basis: Tensor


@torch.no_grad()
def write_piece(
    network: Pdaun, start: WarmStart, truth: Floats, rng: Generator, path: Path
) -> None:
    """Mostly of a part with edges, where the polisher has something to do."""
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
        rng.integers(np.subtract(edges.shape, (_ROWS, _COLUMNS)), size=(2, 2)),
        key=lambda at: edges[at[0] :, at[1] :][:_ROWS, :_COLUMNS].sum(),
    )

    def cut(image: Tensor) -> Tensor:
        columns = _COLUMNS - (grid.pan.shape[3] - image.shape[3])
        return image.narrow(2, int(top), _ROWS).narrow(3, int(left), columns)

    draft, detail = drafted(network, start.estimate)
    colour = cut(doubled_colour(draft.estimate.colour + detail, draft.estimate.grid.pan))
    lacking, orthonormal = cut(true_light) - cut(grid.pan) * colour, torch.linalg.qr(basis).Q
    wanted = mix(orthonormal.mT, lacking)
    beyond = (lacking - mix(orthonormal, wanted)).square().sum(1, keepdim=True).sqrt()
    estimate, *maps = draft.doubled(grid)
    inputs = map(cut, (estimate.coefficients, *maps, layout.pan_noise(start.pan)))
    piece = Piece(*inputs, _spared(wanted, cut(grid.pan), cut(scored)), beyond, cut(scored), basis)
    _save_piece(Grid(*map(cut, grid[:-1]), taps=grid.taps), piece, path)


def _spared(wanted: Tensor, pan: Tensor, scored: Tensor) -> Tensor:
    def blurred(image: Tensor) -> Tensor:
        coarse = local_mean(functional.avg_pool2d(scored * pan * image, 8), 3)
        return functional.interpolate(coarse, scale_factor=8, mode="bilinear")

    return wanted - _SPARED * pan * blurred(wanted) / (blurred(pan) + 1e-6)


def _save_piece(grid: Grid, piece: Piece, path: Path) -> None:
    tensors = Piece(*(image.half() for image in piece[:-1]), piece.basis)._asdict() | grid._asdict()
    with atomic_output(path, overwrite=True) as stream:
        stream.write(save({name: tensor.contiguous() for name, tensor in tensors.items()}))


def _strip(path: Path, rng: Generator) -> tuple[Grid, Piece]:
    """Fewer rows, perhaps mirrored either way."""
    tensors, top = load_file(path), int(rng.integers(_ROWS - _DRAWN_ROWS + 1))
    axes = [axis for axis in (2, 3) if rng.integers(2)]

    def parts(names: tuple[str, ...]) -> list[Tensor]:
        return [tensors[name].narrow(2, top, _DRAWN_ROWS).flip(axes).float() for name in names[:-1]]

    taps = tensors["taps"].flip([3] * (3 in axes))
    return Grid(*parts(Grid._fields), taps), Piece(*parts(Piece._fields), tensors["basis"])


def polisher_objective(
    polisher: Polisher, paths: Iterable[Path], steps: int, learning_rate: float
) -> Objective:
    by_shape = defaultdict(list)
    for path in paths:
        with safe_open(path, "pt") as piece:
            by_shape[tuple(piece.get_slice("taps").get_shape())].append(path)
    kinds = list(by_shape.values())
    odds = np.array([len(alike) for alike in kinds])

    def loss(rng: Generator, device: torch.device) -> Tensor:
        """Less the draft's, so that it is negative where the polish helps."""
        alike = kinds[rng.choice(len(kinds), p=odds / odds.sum())]
        drawn = zip(*(_strip(path, rng) for path in rng.choice(alike, _BATCH)), strict=True)
        grid, piece = (
            kind(*(torch.cat(parts).to(device) for parts in zip(*strips, strict=True)))
            for kind, strips in zip((Grid, Piece), drawn, strict=True)
        )
        draft = Draft(Estimate(grid, piece.coefficients, piece.basis), piece.change, piece.error)
        with clipping_each_example(polisher.children()):
            change, pan_change = polish(polisher, draft, piece.pan_noise)
        light = grid.pan * change + pan_change * piece.coefficients
        light[:, -1:] += pan_change
        light = mix(torch.linalg.qr(piece.basis).R, light)
        return _log_error(piece.wanted - light, piece) - _log_error(piece.wanted, piece)

    trained = nn.ModuleDict({"polisher": polisher.requires_grad_(True)})
    return Objective(trained, loss, annealed(learning_rate), steps, with_muon=True)


def _log_error(lacking: Tensor, piece: Piece) -> Tensor:
    squared = (lacking.square().sum(1, True) + piece.beyond.square()) * piece.basis.shape[1]
    mean = (squared * piece.scored).sum((1, 2, 3)) / (piece.scored.sum((1, 2, 3)) + 1)
    return 0.5 * (mean + 3e-4).log().mean()
