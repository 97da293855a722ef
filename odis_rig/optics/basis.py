"""Smooth spectra: the few ways in which a surface's colour usually differs from its lamp's."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from odis_rig.core.bands import BAND_CENTRES_NM


def smooth_modes(
    count: int = 7,
    correlation_nm: float = 60.0,
    wavelengths_nm: Sequence[float] = BAND_CENTRES_NM,
    *,
    centred: bool = True,
) -> Tensor:
    """(bands, count): the leading modes of a Matérn-3/2 prior, each scaled by its spread.

    None is a change of level: `centred` modes sum to zero, and of the others the first is left out.
    """
    distance = np.abs(np.subtract.outer(wavelengths_nm, wavelengths_nm)) * 3**0.5 / correlation_nm
    centring = np.eye(len(distance)) - centred / len(distance)
    variances, modes = np.linalg.eigh(centring @ ((1 + distance) * np.exp(-distance)) @ centring)
    scaled = (modes * np.sign(modes[0]) * np.sqrt(variances.clip(0)))[:, ::-1]
    return torch.from_numpy(scaled[:, int(not centred) :][:, :count].copy()).float()


def colour_basis(modes: Tensor, lamp: Tensor) -> Tensor:
    """(batch, bands, modes + 1) for lamps (batch, bands) that sum to one.

    The modes colour the lamp and keep the sum of the bands. The last column is the lamp itself,
    which changes that sum where PAN does not know it.
    """
    column = lamp.unsqueeze(2)
    return torch.cat([column * (modes - (column * modes).sum(1, keepdim=True)), column], 2)


def colour_of(coefficients: Tensor, basis: Tensor) -> Tensor:
    """Each pixel's bands as shares of PAN, from its coefficients in a `colour_basis`."""
    return mix(basis, coefficients).add_(basis[:, :, -1:, None])


def mix(matrix: Tensor, field: Tensor) -> Tensor:
    """Apply (batch, outputs, inputs) to each pixel of (batch, inputs, rows, columns)."""
    return torch.bmm(matrix, field.flatten(2)).view(len(field), -1, field.shape[2], field.shape[3])
