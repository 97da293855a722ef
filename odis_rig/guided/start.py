"""From a measurement to the guided solver's answer, which every other method starts from."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.bands import BAND_CENTRES_NM, BAND_WIDTH_NM
from odis_rig.core.measurement import Measurement, Variance
from odis_rig.core.progress import Advance, ignore, part_of
from odis_rig.core.values import Floats, Mask
from odis_rig.guided.noise import non_local_means, with_variances
from odis_rig.guided.objects import Resolved, resolve_objects
from odis_rig.guided.schedule import GUIDED, Schedule
from odis_rig.guided.solver import Estimate, Knowledge, solve_guided
from odis_rig.optics.grid import Grid, doubled, halved
from odis_rig.optics.layout import Layout
from odis_rig.optics.processor import CPU

_SURFACE_SHARE = 0.07
"""How firmly the rest of a known area's surface is held, against the area itself. Without that
hold its colour drifts along the rows, which the frames cannot tell from a change of level."""
_SURFACE_RATIO = 1.3
_SURFACE_STEP = 0.04
_MOST_LEVEL = 1.2


class WarmStart(NamedTuple):
    """Its tensors are on the grid binned by two."""

    measurement: Measurement
    """With every frame's variance."""
    layout: Layout
    pan: Floats
    """Denoised, on the camera's pixels."""
    knowledge: Knowledge
    whole: Estimate
    """Smooth spectra for the whole scene."""
    resolved: Resolved | None
    estimate: Estimate
    """Smooth spectra for the scene less its resolved objects: what other methods improve."""

    def unbinned_grid(self) -> Grid:
        """The estimate's, with the level that the solver found for each dispersed frame."""
        grid, solved_on = self.layout.grid(self.pan), self.estimate.grid
        if self.resolved:
            grid = self.resolved.removed_from(
                grid, self.layout.model.half_band_taps().to(grid.taps)
            )
        found, read = (one.dispersed.mean((2, 3), keepdim=True) for one in (solved_on, grid))
        grid.dispersed.mul_((found / read).nan_to_num(1).clamp(1 / _MOST_LEVEL, _MOST_LEVEL))
        return grid

    def binned(self, colour: Tensor) -> Tensor:
        """On the estimate's grid, from that one or from the unbinned one."""
        return colour if colour.shape[2] == self.whole.grid.pan.shape[2] else halved(colour)

    def completed(self, colour: Tensor | None = None) -> Tensor:
        """The estimate's colour or a better one, with the resolved objects and the known areas."""
        colour = self.estimate.colour if colour is None else colour
        if self.resolved:
            colour = self.resolved.over(colour, self.resolved.colours)
        for area, known in self.knowledge.areas:
            inside = functional.avg_pool2d(area, area.shape[2] // colour.shape[2]) == 1
            colour = torch.where(inside, known[..., None, None], colour)
        return colour

    def bands(self, colour: Tensor | None = None) -> Floats:
        """On the camera's pixels, from the estimate's colour or a better one, binned or not."""
        colour, pan = self.completed(colour), self.whole.grid.pan
        weight = pan if colour.shape[2] == pan.shape[2] else doubled(pan)
        return self.layout.bands(colour, weight, self.pan)


@torch.no_grad()
def warm_start(
    measurement: Measurement,
    advance: Advance = ignore,
    device: torch.device = CPU,
    *,
    denoise: Callable[[Floats, Variance], Floats] = non_local_means,
    schedule: Schedule = GUIDED,
    resolves_objects: bool = True,
) -> WarmStart:
    measurement = with_variances(measurement)
    assert measurement.pan.variance
    pan = denoise(measurement.pan.pixels, measurement.pan.variance)
    advance(0.1)
    layout = Layout(measurement, device)
    grid = layout.grid(pan, bins_rows=True)
    knowledge = _knowledge(measurement, pan, layout, device)
    estimate = whole = solve_guided(grid, knowledge, part_of(advance, 0.8), schedule)
    fine_taps = layout.model.half_band_taps().to(grid.taps)
    resolved = resolve_objects(grid, fine_taps, whole) if resolves_objects else None
    if resolved:  # Their lines have misled the fit of the lamp, and so every other spectrum.
        estimate = solve_guided(resolved.removed_from(grid, fine_taps), knowledge, ignore, schedule)
    advance(0.1)
    return WarmStart(measurement, layout, pan, knowledge, whole, resolved, estimate)


def _knowledge(
    measurement: Measurement, pan: Floats, layout: Layout, device: torch.device
) -> Knowledge:
    def spectrum(values: Sequence[float]) -> Tensor:
        return functional.normalize(torch.tensor([values], device=device).float(), 1)

    passed = None
    if measurement.band_nm:
        from_centres = np.subtract.outer(measurement.band_nm, BAND_CENTRES_NM) / BAND_WIDTH_NM
        passed = torch.from_numpy(np.diff(from_centres.clip(-0.5, 0.5), axis=0)).float().to(device)
    areas = []
    for area in measurement.known:
        held, alike = map(layout.placed_mask, (area.mask, _same_surface(pan, area.mask)))
        in_its_rows = _SURFACE_SHARE * alike * held.amax(3, keepdim=True)
        areas.append((torch.maximum(held, in_its_rows), spectrum(area.signal)))
    return Knowledge(spectrum(measurement.lamp) if measurement.lamp else None, passed, tuple(areas))


def _same_surface(pan: Floats, area: Mask) -> Mask:
    """What is about as bright as the area, and joined to it without an edge."""
    smooth = np.asarray(cv2.blur(pan, (5, 5)))
    step = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    level = float(np.median(pan[area]))
    is_alike = (smooth < _SURFACE_RATIO * level) & (smooth > level / _SURFACE_RATIO)
    _, parts = cv2.connectedComponents((is_alike & (step < _SURFACE_STEP * level)).astype(np.uint8))
    return np.isin(parts, parts[area & (parts > 0)])
