"""Checks whether the stated materials can explain the frames.

The frames are solved with the materials and without them. The materials are refused if they fit the
frames much worse somewhere, and the free solution there is not a mixture of them.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.errors import InputError
from odis_rig.core.measurement import Measurement
from odis_rig.core.non_negative import amounts_in
from odis_rig.core.values import Floats
from odis_rig.guided.estimate import ColourEstimate
from odis_rig.guided.settings import DEFAULT
from odis_rig.guided.start import WarmStart, warm_start
from odis_rig.guided.system import data_weight
from odis_rig.optics.grid import operator

# The window is in rows and columns of the solver's grid.
_WINDOW_PX = (5, 13)
# Correct spectra reach 3, also those of real dyes. A missing dye usually gives over 30.
_MOST_MISFIT_RATIO = 7
# This share of the expected variance is added to both mean squares.
_LEAST_MISFIT = 0.1
_MOST_ANGLE_DEG = 10


def check_materials(measurement: Measurement, device: torch.device) -> None:
    if not measurement.materials:
        return
    held = warm_start(measurement, device=device)
    unstated = replace(held.measurement, materials=())
    free = warm_start(unstated, device=device, denoise=lambda *_: held.pan)
    ratio = _misfit(held.estimate) / _misfit(free.estimate)
    if ratio.max() < _MOST_MISFIT_RATIO:
        return
    row, column, light, lacking = _least_explained(free, ratio >= ratio.max() / 2, measurement)
    if np.linalg.norm(lacking) > np.sin(np.radians(_MOST_ANGLE_DEG)) * np.linalg.norm(light):
        raise InputError(
            f"The materials cannot explain the frames near x = {column}, y = {row}. The scene "
            f"there has more light at {_peak_nm(lacking, measurement)} and less at "
            f"{_peak_nm(-lacking, measurement)} than any mixture of them. Add the missing "
            "material to `materials=`, or correct the spectra."
        )


def _misfit(estimate: ColourEstimate) -> Tensor:
    """Return the weighted mean squared residual where each pixel's light lands in the frames."""
    squares = estimate.misfit().square_().mul_(data_weight(estimate.grid, DEFAULT))
    to_scene = operator(estimate.grid).projected(estimate.basis[..., -1:] / squares.shape[1])
    padding = [side // 2 for side in _WINDOW_PX]
    return functional.avg_pool2d(to_scene.adjoint(squares), _WINDOW_PX, 1, padding) + _LEAST_MISFIT


def _least_explained(
    free: WarmStart, is_suspect: Tensor, measurement: Measurement
) -> tuple[int, int, Floats, Floats]:
    """Return the worst pixel's row, column, spectrum, and residual from the best mixture."""
    rows, columns = np.nonzero(free.layout.on_pan_pixels(is_suspect.float()))
    if not len(rows):  # all are beyond the sensor's edges
        rows, columns = np.nonzero(measurement.pan.valid)
    light = free.bands()[:, rows, columns]
    spectra = np.array([one.banded for one in measurement.materials], np.float32)
    lacking = light - spectra.T @ amounts_in(light, spectra)
    worst = np.linalg.norm(lacking, axis=0).argmax()
    is_near = np.hypot(rows - rows[worst], columns - columns[worst]) < 3
    return rows[worst], columns[worst], light[:, is_near].sum(1), lacking[:, is_near].sum(1)


def _peak_nm(spectrum: Floats, measurement: Measurement) -> str:
    """Describe the range of bands around the peak that reach half of its height."""
    runs = np.cumsum(is_low := spectrum < spectrum.max() / 2)
    bands_nm = np.array(measurement.bands_nm)[~is_low & (runs == runs[spectrum.argmax()])]
    return " to ".join(f"{nm:g}" for nm in np.unique(bands_nm[[0, -1]])) + " nm"
