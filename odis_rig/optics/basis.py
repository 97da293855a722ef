"""Spectral bases: the few ways in which a pixel's colour differs from a mean spectrum."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.values import Floats

SMOOTH_NM = 60.0
"""The correlation length of measured reflectances."""


def matern(wavelengths_nm: Sequence[float] | Floats, correlation_nm: float) -> Tensor:
    """The correlation matrix of a Matérn-3/2 prior, in float64."""
    distance = np.abs(np.subtract.outer(wavelengths_nm, wavelengths_nm)) * 3**0.5 / correlation_nm
    return torch.from_numpy((1 + distance) * np.exp(-distance))


def sum_keeping(spectra: Tensor) -> Tensor:
    """For each spectrum, the matrix from relative band gains to a change that keeps its sum."""
    outer = spectra[..., None] * spectra[..., None, :]
    return spectra.diag_embed() - outer / spectra.sum(-1)[..., None, None]


def smooth_modes(
    count: int = 7,
    correlation_nm: float = SMOOTH_NM,
    wavelengths_nm: Sequence[float] | Floats = PAPER_BANDS.centres_nm,
    *,
    centred: bool = True,
) -> Tensor:
    """The leading modes (bands, count) of a Matérn-3/2 prior, scaled by their standard deviations.

    No mode changes the level: `centred` modes sum to zero, and otherwise the first is left out.
    """
    correlations = matern(wavelengths_nm, correlation_nm).numpy()
    centring = np.eye(len(correlations)) - centred / len(correlations)
    variances, modes = np.linalg.eigh(centring @ correlations @ centring)
    scaled = (modes * np.sign(modes[0]) * np.sqrt(variances.clip(0)))[:, ::-1]
    leading = torch.from_numpy(scaled[:, int(not centred) :][:, :count].copy()).float()
    return functional.pad(leading, (0, count - leading.shape[1]))  # Few bands have fewer modes.


def colour_basis(modes: Tensor, lamp: Tensor) -> Tensor:
    """The basis (batch, bands, modes + 1) for lamp spectra (batch, bands) that sum to one.

    The modes tint the lamp and keep the sum of the bands. The last column is the lamp itself, which
    changes that sum where PAN is unknown.
    """
    column = lamp.unsqueeze(2)
    return torch.cat([column * (modes - (column * modes).sum(1, keepdim=True)), column], 2)


def colour_of(coefficients: Tensor, basis: Tensor) -> Tensor:
    """Each pixel's bands as shares of PAN, from its coefficients.

    The last column of a basis is a spectrum that sums to one, and each other one sums to zero.
    """
    return mix(basis, coefficients).add_(basis[:, :, -1:, None])


def nearest_coefficients(basis: Tensor, changes: Tensor, ridge: float = 1e-5) -> Tensor:
    """The least-squares coefficients of `changes` (batch, bands, count), at constant brightness.

    `ridge` damps the modes whose variance is below that share of the total.
    """
    modes = basis[..., :-1].double()
    normal = modes.mT @ modes
    floor = ridge * normal.diagonal(0, 1, 2).sum(1)[:, None, None] + 1e-30
    normal = normal + floor * torch.eye(normal.shape[1]).to(normal)
    found = torch.linalg.solve(normal, modes.mT @ changes.double())
    return functional.pad(found, (0, 0, 0, 1)).to(basis)


def rebased(coefficients: Tensor, old_basis: Tensor, basis: Tensor) -> Tensor:
    """Convert coefficients from `old_basis` to `basis`, by least squares."""
    changes = torch.cat([old_basis[..., :-1], old_basis[..., -1:] - basis[..., -1:]], 2)
    matrix = nearest_coefficients(basis, changes)
    offset = matrix[..., -1:, None].clone()
    matrix[..., -1], matrix[:, -1, -1] = 0, 1
    return mix(matrix, coefficients).add_(offset)


def mix(matrix: Tensor, field: Tensor) -> Tensor:
    """Apply (batch, outputs, inputs) to each pixel of (batch, inputs, rows, columns)."""
    return torch.bmm(matrix, field.flatten(2)).view(len(field), -1, field.shape[2], field.shape[3])
