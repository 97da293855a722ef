"""The inputs of the network's stages, computed from the guided solver's estimate."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.bands import PAPER_BANDS
from odis_rig.guided.estimate import ColourEstimate, banded
from odis_rig.guided.settings import DEFAULT
from odis_rig.guided.system import data_weight
from odis_rig.optics.basis import colour_basis, nearest_coefficients, rebased, smooth_modes
from odis_rig.optics.grid import Grid, halved, operator, pair_means, paired

MODES, FURTHER_MODES = 7, 3
"""The number of smooth modes that the stages change, and of further modes that they only read."""
DETAIL_MAPS = 4
SUMMARY_VALUES = 2 + MODES + FURTHER_MODES + 2
_SHARES_OF_TRAVEL = (1, -1, 0.5, -0.5)


class StageInputs(NamedTuple):
    """The stages' inputs, on the grid binned by four. The first frame is the most dispersed.

    The layers need coefficients that mean the same in every scene, so they get the estimate as a
    lamp times smooth modes. The remainder of its spectra is subtracted from the frames.
    """

    start: ColourEstimate
    further: Tensor
    detail: Tensor
    """Texture and residual at scales finer than this grid. They indicate the solver's accuracy."""
    summary: Tensor
    """The number and range of the frames, and statistics of the basis: (batch, SUMMARY_VALUES)."""

    @classmethod
    def of(cls, estimate: ColourEstimate, lamp: Tensor) -> "StageInputs":
        """Build the inputs from an estimate in half bands.

        Of a sweep, they keep the outermost frame on each side and the frames at half that travel.
        """
        spreads = spreads_px(estimate.grid.taps)[0].tolist()
        widest = max(spreads, key=lambda spread: round(abs(spread), 2))
        left, chosen = dict(enumerate(spreads)), []
        for share in _SHARES_OF_TRAVEL[: len(left)]:
            chosen.append(min(left, key=lambda frame: abs(left[frame] - share * widest)))
            del left[chosen[-1]]
        pan, unknown, *frames = estimate.grid
        grid = Grid(pan, unknown, *(part[:, chosen] for part in frames))
        misfit = estimate._replace(grid=grid).misfit()

        grid = grid._replace(taps=pair_means(grid.taps, 2))
        learnt, smooth = banded(estimate.basis), smooth_basis(lamp)
        coefficients = rebased(estimate.coefficients, learnt, smooth)
        detail = _detail(ColourEstimate(grid, coefficients, smooth), misfit)
        coarse, kept = paired(paired(grid, 2), 3), [*range(MODES), -1]
        coefficients = halved(coefficients.mul_(pan)).div_(coarse.pan)
        start = ColourEstimate(coarse, coefficients[:, kept], smooth[..., kept])
        other_side = max(-min(spread / widest for spread in spreads), 0)
        reach = lamp.new_tensor([[min((len(spreads) - 1) / 3, 1), other_side]])
        summary = torch.cat([2 * reach, _basis_summary(learnt, smooth)], 1)
        return cls(start.with_misfit(halved(misfit)), coefficients[:, MODES:-1], detail, summary)

    def flipped(self, axes: list[int]) -> "StageInputs":
        grid, coefficients, basis = self.start
        start = ColourEstimate(
            Grid(*(part.flip(axes) for part in grid)), coefficients.flip(axes), basis
        )
        return StageInputs(start, self.further.flip(axes), self.detail.flip(axes), self.summary)


def smooth_basis(lamp: Tensor) -> Tensor:
    """The smooth basis. It is defined on the paper's range, and stretched to any other bands."""
    at_nm = np.linspace(*PAPER_BANDS.ends_nm, lamp.shape[1])
    return colour_basis(smooth_modes(MODES + FURTHER_MODES, wavelengths_nm=at_nm).to(lamp), lamp)


def to_learnt(learnt: Tensor, lamp: Tensor) -> Tensor:
    """The matrix from the stages' change of the bands to that of the learnt coefficients."""
    bands = torch.eye(lamp.shape[1]).to(lamp)
    matrix = nearest_coefficients(learnt, bands - lamp[..., None], DEFAULT.network_ridge)
    matrix[:, -1] = 1
    return matrix


def spreads_px(taps: Tensor) -> Tensor:
    """How far red lands to the right of blue in each frame: (batch, frames)."""
    return (taps[:, :, 0] - taps[:, :, -1]).cumsum(2).sum(2)


def _basis_summary(learnt: Tensor, smooth: Tensor) -> Tensor:
    """Logs of the learnt covariance's eigenvalues, and of the shares of its modes and of its mean
    that the stages' smooth modes miss."""
    variances = learnt[..., :-1].square().sum(1)
    shares = variances / variances.sum(1, keepdim=True)
    span = torch.linalg.qr(smooth[..., [*range(MODES), -1]]).Q
    missed = (learnt - span @ (span.mT @ learnt)).square().sum(1)
    values = [
        functional.pad(shares, (0, MODES + FURTHER_MODES - shares.shape[1])),
        missed[:, :-1].sum(1, keepdim=True) / variances.sum(1, keepdim=True),
        missed[:, -1:] / learnt[..., -1].square().sum(1, keepdim=True),
    ]
    return (torch.cat(values, 1) + 3e-4).log() / 2 + 2.5


def _detail(estimate: ColourEstimate, misfit: Tensor) -> Tensor:
    """Maps of PAN's texture along and across the rows, the colour's texture, and the residual."""
    grid, coefficients, basis = estimate
    log_pan, broad, lamp = (grid.pan + 0.01).log(), coefficients[:, :2], basis[..., -1]
    misfit = halved(misfit.square().mul_(data_weight(grid, DEFAULT)))
    to_scene = operator(grid).projected(lamp[..., None] / misfit.shape[1]).binned()
    powers = [
        30**2 * _step_power(log_pan, 3),
        30**2 * _step_power(log_pan, 2),
        20**2 * (_step_power(broad, 2) + _step_power(broad, 3)),
        4**2 * to_scene.adjoint(misfit).clamp(min=0),
    ]
    return torch.cat(powers, 1).sqrt().asinh() - 1


def _step_power(field: Tensor, dim: int) -> Tensor:
    """The mean square step between neighbours along `dim`, binned by two."""
    steps = field.diff(dim=dim).square_().sum(1, keepdim=True)
    padded = functional.pad(steps, (1, 1) if dim == 3 else (0, 0, 1, 1))
    return functional.avg_pool2d(padded, (2, 3) if dim == 3 else (3, 2), 2)
