"""From a measurement to the guided solver's answer, which every other method starts from."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from odis_rig.core.cube import Fit
from odis_rig.core.measurement import Measurement, Variance
from odis_rig.core.progress import Advance, ignore, part_of
from odis_rig.core.values import Floats
from odis_rig.guided.noise import non_local_means, with_variances
from odis_rig.guided.solver import FULL, Estimate, Round, solve_guided
from odis_rig.optics.layout import Layout
from odis_rig.optics.processor import CPU


class Solution(NamedTuple):
    bands: Floats
    """In the frames' unit; they sum to the denoised PAN frame."""
    model: str | None = None
    relative_error: Floats | None = None
    """Each pixel's expected error, as a share of its mean band."""
    fit: Fit | None = None


class WarmStart(NamedTuple):
    layout: Layout
    pan: Floats
    """Denoised."""
    pan_variance: Variance
    estimate: Estimate
    """On the grid binned by two."""

    def bands(self, colour: Tensor | None = None) -> Floats:
        """On the camera's pixels, from the estimate's colour or from a better one on its grid."""
        colour = self.estimate.colour if colour is None else colour
        return self.layout.bands(colour, self.estimate.grid.pan, self.pan)


@torch.no_grad()
def warm_start(
    measurement: Measurement,
    advance: Advance = ignore,
    device: torch.device = CPU,
    *,
    denoise: Callable[[Floats, Variance], Floats] = non_local_means,
    rounds: Sequence[Round] = FULL,
) -> WarmStart:
    measurement = with_variances(measurement)
    variance, layout = measurement.pan.variance, Layout(measurement, device)
    assert variance
    pan = denoise(measurement.pan.pixels, variance)
    advance(0.1)
    estimate = solve_guided(layout.grid(pan), rounds, part_of(advance, 0.9), measurement.lamp)
    return WarmStart(layout, pan, variance, estimate)
