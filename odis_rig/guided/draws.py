"""A cube's error draws: how the errors that `confidence` has sized are shared by bands and pixels.

docs/errors.md explains the model.
"""

import numpy as np
import torch
from torch import Tensor

from odis_rig.core.draws import (
    CELL_PX,
    DRAW_COUNT,
    ErrorDraws,
    cell_sums,
    independent_draws,
    sizes_of,
)
from odis_rig.core.values import Floats
from odis_rig.guided.blindness import PIXEL_PX, waves
from odis_rig.guided.start import WarmStart
from odis_rig.optics.basis import SMOOTH_NM, matern

_DETAIL_NM = 15.0
"""The correlation length of what the solver misses of a spectrum that the frames do show."""
_ALIKE_COLOUR, _ALIKE_PX = 0.5, 400
"""Surfaces share such errors within this change of colour, or one of log PAN, or this distance."""
_DARK_BAND = 0.1
"""Over the mean band. A band errs by the root of its light, and a dark one as if it had this."""
_SHARP_BEND = 0.3
"""Over the mean band: the second difference beyond which it makes up half of a spectrum's error."""


def draws_of(
    start: WarmStart, bands: Floats, lost: Tensor, unseen: Floats, detail: Floats, noise: Floats
) -> ErrorDraws:
    """The last three are each pixel's squared errors: as in `lost`, of detail, and of PAN."""
    bands_nm, generator = start.measurement.bands_nm, torch.Generator().manual_seed(1)
    spectra, light = np.moveaxis(cell_sums(bands), 0, -1) + 1e-20, start.pan.clip(0)
    level = spectra.mean(-1, keepdims=True)
    colour, (rows, columns, _) = spectra / level, spectra.shape
    sizes = [cell_sums(light * np.sqrt(one))[..., None] / level for one in (unseen, detail, noise)]

    place = np.indices((rows, columns)) * CELL_PX / _ALIKE_PX
    broad = np.moveaxis(colour @ _root(bands_nm, SMOOTH_NM)[:, 1:4], -1, 0) / len(bands_nm)
    features = np.concatenate([place, np.log(level[None, ..., 0]), broad / _ALIKE_COLOUR])
    alike = waves(torch.from_numpy(features).float(), DRAW_COUNT, generator).permute(1, 2, 0)
    shared = _at_cells(start, lost / (lost.square().mean(0).sqrt() + 1e-12))
    shared = np.tile(shared, DRAW_COUNT // len(lost))

    errors = (sizes[0] * shared)[..., None] * _directions(_root(bands_nm, SMOOTH_NM), 0)
    errors += (sizes[1] * alike.numpy())[..., None] * _directions(_root(bands_nm, _DETAIL_NM), 1)
    passed = start.knowledge.passed.view(-1, 2).mean(1).float().numpy()
    errors *= (np.sqrt(colour + _DARK_BAND) * passed)[:, :, None]
    # Sharp peaks and dips may be sharper still, or be ringing.
    bends = np.diff(np.pad(colour, ((0, 0), (0, 0), (1, 1)), "edge"), 2)
    bends /= np.sqrt(np.square(bends).mean(-1, keepdims=True) + _SHARP_BEND**2)
    errors += (sizes[1] * alike.numpy()[..., ::-1])[..., None] * bends[:, :, None]
    errors = errors @ _within_materials(start)
    # The bands add up to PAN, so only its noise changes their sum.
    of_pan = sizes[2] * torch.randn(rows, columns, DRAW_COUNT, generator=generator).numpy()
    errors += (of_pan - errors.mean(-1))[..., None] * colour[:, :, None]
    return ErrorDraws.of(errors, sizes_of(errors))


def _root(bands_nm: tuple[float, ...], correlation_nm: float) -> Floats:
    variances, modes = np.linalg.eigh(matern(bands_nm, correlation_nm).numpy())
    return np.asarray((modes * np.sqrt(variances.clip(0)))[:, ::-1], np.float32)


def _directions(root: Floats, seed: int) -> Floats:
    """(draws, bands), with a mean square of 1. A cosine and its sine get the same direction."""
    root = root[:, : DRAW_COUNT // 2]
    directions = independent_draws(root - root.mean(0), seed, DRAW_COUNT // 2).repeat(2, 0)
    return np.asarray(directions / np.sqrt(np.square(directions).mean()))


def _within_materials(start: WarmStart) -> Floats:
    """The projection onto the spectra that the cube may hold."""
    spectra = [one.banded for one in start.measurement.materials]
    span = np.array(spectra) if spectra else np.eye(len(start.measurement.bands_nm))
    return np.asarray(np.linalg.pinv(span) @ span, np.float32)


def _at_cells(start: WarmStart, fields: Tensor) -> Floats:
    """(rows, columns, fields): from the coarse grid to the middle of each of the cube's cells."""
    middles = (
        (np.arange(0, side, CELL_PX) + CELL_PX // 2).clip(max=side - 1) for side in start.pan.shape
    )
    cells = np.ix_(*middles)
    places = torch.from_numpy(np.indices(start.estimate.grid.pan.shape[2:], np.float32))
    rows, columns = (
        (start.layout.on_pan_pixels(one[None, None])[cells] * 2 / PIXEL_PX).astype(int)
        for one in places
    )
    return np.asarray(fields[:, 0].permute(1, 2, 0).cpu().numpy()[rows, columns])
