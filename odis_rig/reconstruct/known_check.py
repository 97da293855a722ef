"""Checks whether the frames contradict the spectrum of a known area.

The area's rows are solved without the spectrum, and again with it. The spectrum is refused if the
first solution differs from it and the second fits the frames clearly worse. If the frames cannot
show the area's spectrum, both fit equally well, so an inferred spectrum never causes a refusal.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch
from torch.nn import functional

from odis_rig.core.errors import InputError
from odis_rig.core.geometry import cropped
from odis_rig.core.measurement import CorrectedFrame, KnownArea, Measurement
from odis_rig.guided.start import WarmStart, warm_start
from odis_rig.optics.grid import operator
from odis_rig.quality.uniform import turned

_ROWS = 64
# Two instruments, or the solver and the truth, may differ by this much.
_MOST_ANGLE_DEG = 8
# A true spectrum reaches 1.6 on a thin film, whose colour changes within the area.
_MOST_MISFIT_RATIO = 2
_SMOOTHING_PX = 4
_FrameT = TypeVar("_FrameT", bound=CorrectedFrame)


def check_against_frames(measurement: Measurement, device: torch.device) -> None:
    for known in measurement.known:
        rows, area = _rows_of(measurement, known)
        free = warm_start(rows, device=device)
        found = free.bands()[:, area.mask].sum(axis=1)
        lengths = np.linalg.norm(found) * np.linalg.norm(area.signal)
        if found @ area.signal >= np.cos(np.radians(_MOST_ANGLE_DEG)) * lengths:
            continue
        held = warm_start(replace(rows, known=(area,)), device=device)
        if _misfit(held, area) > _MOST_MISFIT_RATIO * _misfit(free, area):
            raise InputError(
                f"The frames contradict the spectrum that was given for the known area "
                f"{area.name}: the cube fits them much better without it. Check the area (x is the "
                "column, and y is the row) and the spectrum, or leave this `known=` out."
            )


def _rows_of(measurement: Measurement, area: KnownArea) -> tuple[Measurement, KnownArea]:
    """Crop to the rows that hold most of the area, and remove all known areas."""
    curve = measurement.frames[0].dispersion
    counts = turned(area.mask, curve).sum(axis=1)
    sums = np.convolve(counts, np.ones(min(_ROWS, len(counts))), "valid")
    best = np.flatnonzero(sums == sums.max())
    first = int(best[len(best) // 2])
    across = slice(first, min(first + _ROWS, len(counts)))

    def window(shape: tuple[int, ...]) -> tuple[slice, slice]:
        return (
            (slice(0, shape[0]), across) if curve.axis == "rows" else (across, slice(0, shape[1]))
        )

    def cut(frame: _FrameT) -> _FrameT:
        part = window(frame.pixels.shape)
        return replace(frame, pixels=frame.pixels[part].copy(), valid=frame.valid[part].copy())

    of_pan = window(area.mask.shape)
    frames = (
        replace(cut(frame), dispersion=cropped(frame.dispersion, of_pan))
        for frame in measurement.frames
    )
    rows = replace(measurement, pan=cut(measurement.pan), frames=tuple(frames), known=())
    return rows, replace(area, mask=area.mask[of_pan].copy())


def _misfit(start: WarmStart, area: KnownArea) -> float:
    """Return the residual norm in the area's rows, after smoothing to suppress noise."""
    grid = start.estimate.in_bands().grid
    # A wrong spectrum can fit the frames too, but only with negative light around the area.
    colour = functional.normalize(start.completed(start.colour).clamp(min=0), 1)
    misfit = grid.dispersed - operator(grid).forward(grid.pan * colour * start.colour.sum(1))
    rows = functional.max_pool2d(start.layout.placed_mask(area.mask), 2).amax(3, keepdim=True)
    return float(functional.avg_pool2d(misfit * grid.valid * rows, _SMOOTHING_PX, 1).norm())
