"""A cube as PAN times a colour, and each colour as a few coefficients of a spectral basis."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from odis_rig.core.threads import sharing
from odis_rig.guided.fused import Taps, disperse_colours, to_array
from odis_rig.optics.basis import colour_of
from odis_rig.optics.grid import Grid, halved, pair_means, paired


class ColourEstimate(NamedTuple):
    grid: Grid
    coefficients: Tensor
    """(batch, modes + 1, rows, columns). The grid may have several columns for each of theirs."""
    basis: Tensor
    """(batch, samples, modes + 1), for the samples of the grid's taps. See `colour_of`."""

    @property
    def colour(self) -> Tensor:
        return colour_of(self.coefficients, self.basis)

    def frames(self) -> Tensor:
        """The dispersed frames that this cube would give."""
        frames = np.empty(self.grid.dispersed.shape, np.float32)
        parts = map(to_array, (self.grid.pan[:, 0], self.coefficients, self.basis, self.grid.taps))
        for into, pan, coefficients, basis, taps in zip(frames, *parts, strict=True):
            kernels = Taps.of(taps[..., ::-1], pan.shape[1])
            with sharing(torch.get_num_threads()) as shared:
                shared(disperse_colours, len(pan), pan, coefficients, basis, *kernels, into)
        return torch.from_numpy(frames).to(self.grid.dispersed)

    def misfit(self) -> Tensor:
        """The residual: the measured dispersed frames minus the predicted ones."""
        return self.frames().neg_().add_(self.grid.dispersed)

    def with_misfit(self, misfit: Tensor) -> "ColourEstimate":
        """A copy whose dispersed frames are replaced so that its residual is `misfit`.

        Binning the measured frames instead would alias PAN's fine detail into them.
        """
        return self._replace(grid=self.grid._replace(dispersed=self.frames().add_(misfit)))

    def coarsened(self) -> "ColourEstimate":
        """The same estimate on a grid that is binned by a further factor of two."""
        grid = paired(paired(self.grid, 2), 3)
        coefficients = halved(self.grid.pan * self.coefficients).div_(grid.pan)
        return ColourEstimate(grid, coefficients, self.basis).with_misfit(halved(self.misfit()))

    def in_bands(self) -> "ColourEstimate":
        """The same estimate, converted from half bands to whole bands."""
        grid = self.grid._replace(taps=pair_means(self.grid.taps, 2))
        return ColourEstimate(grid, self.coefficients, banded(self.basis)).with_misfit(
            self.misfit()
        )


def banded(half_bands: Tensor) -> Tensor:
    """Sum the halves of each band, which lie along the second axis."""
    return half_bands[:, ::2] + half_bands[:, 1::2]
