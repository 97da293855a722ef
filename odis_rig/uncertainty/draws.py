"""A cube's error draws, which correlate the errors from `solution` between bands and pixels.

See docs/explanation/errors.md.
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
from odis_rig.uncertainty.resolution_test import PIXEL_PX, random_features

_USUAL_NM, _FINE_NM = 20.0, 6.0
"""The correlation lengths of the solver's errors: for ordinary spectra, and for learnt ones."""
_BROAD_SHARE = 0.4
"""The share of the error variance of a pair's learnt spectra that is spectrally smooth."""
_USUAL_PHASE_LIMIT, _FINE_PHASE_LIMIT = 1.3, 0.7
"""With these limits, different surfaces share 40% of an error, or 80% if the spectra are learnt."""
_ALIKE_COLOUR, _ALIKE_PX = 0.5, 400
"""The errors' correlation lengths in colour and in distance. In log PAN, the length is 1."""
_PER_STEP = -0.4
"""A band's error scales with this power of its separation from its neighbours in the frame."""
_DARK_BAND = 0.1
"""A band's error scales with the root of its light plus this floor, relative to the mean band."""
_SHARP_BEND = 0.3
"""The relative second difference at which sharp features make up half of a spectrum's error."""


class ErrorSizes(NamedTuple):
    """Each pixel's error variances, relative to its mean band, grouped by spatial correlation."""

    unseen: Floats
    """The part that is correlated like the errors of the resolution test."""
    of_surfaces: Floats
    """The part that is correlated between nearby pixels of similar colour."""
    of_pixels: Floats
    of_pan: Floats
    """PAN's noise, which scales all bands. Like `of_pixels`, it is independent between cells."""


def draws_of(
    start: WarmStart, bands: Floats, lost: Tensor, squared: ErrorSizes, learnt_weight: float
) -> ErrorDraws:
    """Build the draws. `lost` holds the errors of the resolution test."""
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
    phase_limit = _USUAL_PHASE_LIMIT + learnt_weight * (_FINE_PHASE_LIMIT - _USUAL_PHASE_LIMIT)
    alike = random_features(
        torch.from_numpy(features).float(), DRAW_COUNT, generator, phase_limit
    ).permute(1, 2, 0)
    shared = _at_cells(start, lost / (lost.square().mean(0).sqrt() + 1e-12))
    shared = np.tile(shared, DRAW_COUNT // len(lost))

    errors = (sizes.unseen * shared)[..., None] * _directions(smooth, 0)
    of_solver = sizes.of_surfaces * alike.numpy() + sizes.of_pixels * noise[0]
    errors += of_solver[..., None] * _directions(_root(_solver_covariance(start, learnt_weight)), 1)
    passed = start.constraints.passed.view(-1, 2).mean(1).float().numpy()
    errors *= (np.sqrt(colour + _DARK_BAND) * passed)[:, :, None]
    # Sharp peaks and dips may be sharper still, or be ringing.
    bends = np.diff(np.pad(colour, ((0, 0), (0, 0), (1, 1)), "edge"), 2)
    bends /= np.sqrt(np.square(bends).mean(-1, keepdims=True) + _SHARP_BEND**2)
    errors += (sizes.of_surfaces * alike.numpy()[..., ::-1])[..., None] * bends[:, :, None]
    errors = errors @ _within_materials(start)
    # The bands add up to PAN, so only its noise changes their sum.
    errors += (sizes.of_pan * noise[1] - errors.mean(-1))[..., None] * colour[:, :, None]
    return ErrorDraws.of(errors, sizes_of(errors))


def with_bias(draws: ErrorDraws, expected_error: Floats, bias: Floats) -> ErrorDraws:
    """Add an error of known shape, which the whole cube shares. `bias` is its sum in each cell."""
    errors = draws.values() * cell_sums(expected_error)[..., None, None]
    errors += independent_draws(np.ones((1, 1)), seed=2) * np.moveaxis(bias, 0, -1)[:, :, None]
    return ErrorDraws.of(errors, sizes_of(errors))


def _solver_covariance(start: WarmStart, learnt_weight: float) -> Floats:
    """The errors' covariance between bands. It is larger where the prism separates them less."""
    bands_nm, curve = start.measurement.bands_nm, start.measurement.frames[0].dispersion
    usual, fine = (matern(bands_nm, length_nm).numpy() for length_nm in (_USUAL_NM, _FINE_NM))
    broad = np.linalg.eigh(usual)[1][:, -DEFAULT.smooth_modes // 2 - 1 :]
    without_broad = np.eye(len(bands_nm)) - broad @ broad.T
    fine = without_broad @ fine @ without_broad
    share = learnt_weight * (1 - _BROAD_SHARE / min(len(start.measurement.frames), 2) ** 2)
    covariance = (1 - share) * usual / usual.trace() + share * fine / fine.trace()
    sigmas = abs(np.gradient(curve.shift_px(bands_nm))) ** _PER_STEP
    return np.asarray(covariance * np.outer(sigmas, sigmas))


def _root(covariance: Floats) -> Floats:
    variances, modes = np.linalg.eigh(covariance)
    return np.asarray((modes * np.sqrt(variances.clip(0)))[:, ::-1], np.float32)


def _directions(root: Floats, seed: int) -> Floats:
    """Spectral directions (draws, bands) with a mean square of 1. Each is repeated, for the cosine
    and the sine of one random feature."""
    root = root[:, : DRAW_COUNT // 2]
    directions = independent_draws(root - root.mean(0), seed, DRAW_COUNT // 2).repeat(2, 0)
    return np.asarray(directions / np.sqrt(np.square(directions).mean()))


def _within_materials(start: WarmStart) -> Floats:
    """The projection onto the spectra that the cube may hold."""
    spectra = [one.banded for one in start.measurement.materials]
    span = np.array(spectra) if spectra else np.eye(len(start.measurement.bands_nm))
    return np.asarray(np.linalg.pinv(span) @ span, np.float32)


def _at_cells(start: WarmStart, fields: Tensor) -> Floats:
    """Sample fields of the coarse grid at the centres of the cells: (rows, columns, fields)."""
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
