"""A cube's error draws: how the errors that `solution` has sized are shared by bands and pixels.

docs/errors.md explains the model.
"""

from typing import NamedTuple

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
from odis_rig.guided.settings import DEFAULT
from odis_rig.guided.start import WarmStart
from odis_rig.optics.basis import SMOOTH_NM, matern
from odis_rig.uncertainty.resolution_test import PIXEL_PX, waves

_USUAL_NM, _FINE_NM = 20.0, 6.0
"""The correlation lengths of the solver's errors: for ordinary spectra, and for learnt ones."""
_BROAD_SHARE = 0.4
"""Of the variance of learnt spectra from a pair: the part that errs as ordinary spectra do."""
_USUAL_TURN, _FINE_TURN = 1.3, 0.7
"""For `waves`: with these, unlike surfaces share 40% of an error, and 80% of a learnt one."""
_ALIKE_COLOUR, _ALIKE_PX = 0.5, 400
"""Surfaces share such errors within this change of colour, or one of log PAN, or this distance."""
_PER_STEP = -0.4
"""A band errs by this power of the distance from its neighbours in the dispersed frame."""
_DARK_BAND = 0.1
"""Over the mean band. A band errs by the root of its light, and a dark one as if it had this."""
_SHARP_BEND = 0.3
"""Over the mean band: the second difference beyond which it makes up half of a spectrum's error."""


class ErrorSizes(NamedTuple):
    """Each pixel's squared errors, over its squared mean band, by how far they are shared."""

    unseen: Floats
    """Shared as the resolution test's errors are."""
    of_surfaces: Floats
    """Shared by nearby pixels of like colour."""
    of_pixels: Floats
    of_pan: Floats
    """Like the last, it is shared within one cell only. It changes all bands alike."""


def draws_of(
    start: WarmStart, bands: Floats, lost: Tensor, squared: ErrorSizes, trust: float
) -> ErrorDraws:
    """`lost` are the errors of the resolution test, and `trust` is that in learnt spectra."""
    bands_nm, generator = start.measurement.bands_nm, torch.Generator().manual_seed(1)
    spectra, light = np.moveaxis(cell_sums(bands), 0, -1) + 1e-20, start.pan.clip(0)
    level = spectra.mean(-1, keepdims=True)
    colour, (rows, columns, _) = spectra / level, spectra.shape
    sizes = ErrorSizes(*(cell_sums(light * np.sqrt(one))[..., None] / level for one in squared))
    noise = torch.randn(2, rows, columns, DRAW_COUNT, generator=generator).numpy()

    smooth = _root(matern(bands_nm, SMOOTH_NM).numpy())
    place = np.indices((rows, columns)) * CELL_PX / _ALIKE_PX
    broad = np.moveaxis(colour @ smooth[:, 1:4], -1, 0) / len(bands_nm)
    features = np.concatenate([place, np.log(level[None, ..., 0]), broad / _ALIKE_COLOUR])
    turn = _USUAL_TURN + trust * (_FINE_TURN - _USUAL_TURN)
    alike = waves(torch.from_numpy(features).float(), DRAW_COUNT, generator, turn).permute(1, 2, 0)
    shared = _at_cells(start, lost / (lost.square().mean(0).sqrt() + 1e-12))
    shared = np.tile(shared, DRAW_COUNT // len(lost))

    errors = (sizes.unseen * shared)[..., None] * _directions(smooth, 0)
    of_solver = sizes.of_surfaces * alike.numpy() + sizes.of_pixels * noise[0]
    errors += of_solver[..., None] * _directions(_root(_solver_covariance(start, trust)), 1)
    passed = start.knowledge.passed.view(-1, 2).mean(1).float().numpy()
    errors *= (np.sqrt(colour + _DARK_BAND) * passed)[:, :, None]
    # Sharp peaks and dips may be sharper still, or be ringing.
    bends = np.diff(np.pad(colour, ((0, 0), (0, 0), (1, 1)), "edge"), 2)
    bends /= np.sqrt(np.square(bends).mean(-1, keepdims=True) + _SHARP_BEND**2)
    errors += (sizes.of_surfaces * alike.numpy()[..., ::-1])[..., None] * bends[:, :, None]
    errors = errors @ _within_materials(start)
    # The bands add up to PAN, so only its noise changes their sum.
    errors += (sizes.of_pan * noise[1] - errors.mean(-1))[..., None] * colour[:, :, None]
    return ErrorDraws.of(errors, sizes_of(errors))


def _solver_covariance(start: WarmStart, trust: float) -> Floats:
    """Between the bands. They err more where the prism separates them less."""
    bands_nm, curve = start.measurement.bands_nm, start.measurement.frames[0].dispersion
    usual, fine = (matern(bands_nm, length_nm).numpy() for length_nm in (_USUAL_NM, _FINE_NM))
    broad = np.linalg.eigh(usual)[1][:, -DEFAULT.smooth_modes // 2 - 1 :]
    without_broad = np.eye(len(bands_nm)) - broad @ broad.T
    fine = without_broad @ fine @ without_broad
    share = trust * (1 - _BROAD_SHARE / min(len(start.measurement.frames), 2) ** 2)
    covariance = (1 - share) * usual / usual.trace() + share * fine / fine.trace()
    spreads = abs(np.gradient(curve.shift_px(bands_nm))) ** _PER_STEP
    return np.asarray(covariance * np.outer(spreads, spreads))


def _root(covariance: Floats) -> Floats:
    variances, modes = np.linalg.eigh(covariance)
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
