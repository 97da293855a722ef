"""Measures a capture's light on the white tile that has stayed in the frame.

A drifting lamp changes its level, and changes its colour smoothly. So the tile's spectrum is fitted
as the reference's times a smooth curve. A large residual means another lamp.
"""

from dataclasses import replace

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import ndimage

from odis_rig.core.areas import Rectangle
from odis_rig.core.bands import Bands, passed_shares
from odis_rig.core.calibration import Tile
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.images import block_means
from odis_rig.core.measurement import Measurement
from odis_rig.core.pair import Pair
from odis_rig.core.values import Floats
from odis_rig.quality.checks import widest_frames
from odis_rig.quality.tile import (
    BLUR_VARIANCES_PX2,
    MARGIN_PX,
    TileProfiles,
    band_sums,
    find_tile,
    middle_of,
    surroundings,
    tile_samples_nm,
)
from odis_rig.quality.uniform import turned
from odis_rig.reconstruct.radiometry import response_factors
from odis_rig.reconstruct.stale_reference import MOST_LEVEL_RATIO, changed_light

_MOST_SIDE_CHANGE_PX = 2
_MOST_CLIPPED = 0.02
# A pixel counts as black if it is within this share of the tile's level of the background.
_DARK_SHARE = 0.03
# The uncertainty of a stated filter's edges.
_EDGE_UNCERTAINTY_NM = 5
_FREE_DEGREE = 10
# The prior standard deviations of a drift's level, slope and curvature.
_SMOOTH_SIZES = (1, 0.1, 0.02)
# The prior standard deviations of two model errors.
_SHIFT_PX, _STRAY_LIGHT = 0.05, 0.003
# With noise alone, extra terms reduce the squared residual by more than this many noise variances
# in only 1 of 10,000 fits.
_NOISE_VARIANCES = 30
# The largest residual of a drift, and the smallest difference between two common lamps. Both are
# root mean squares, relative to the tile's level.
_DRIFT_MISFIT, _LAMP_MISFIT = 0.004, 0.01
# The limit for the highest gain over the lowest. A halogen lamp that cools from 3000 to 2500 K
# reaches it.
_MOST_TINT = 2


class TileUnusableError(Exception):
    """The tile cannot show the light. The text gives the reason, after "The white tile"."""


def tile_drift(pair: Pair, measurement: Measurement) -> Floats:
    """Return each band's light, divided by that of the white reference.

    Raise CalibrationError if the tile shows a change that cannot be corrected.
    """
    values, planes = pair.calibration.values, pair.calibration.planes
    if not (tile := values.response and values.response.tile):
        raise TileUnusableError(
            "has no stored position, which a new `odis calibrate response` would record"
        )
    pan, frame = measurement.pan, measurement.frames[widest_frames(measurement.frames)[0]]
    box = _located(tile, pan.pixels, frame.dispersion)
    middle = middle_of(box).index(pan.pixels.shape)
    shading = 1 if planes.shading is None else planes.shading[middle].mean()
    white_dn = 1 / response_factors(values, pair.acquisition)
    white_dn *= passed_shares(values.band_nm, values.bands.spans_nm(values.filter_edges_nm))
    level = pan.pixels[middle].mean() / shading / tile.reflectance / white_dn.sum()
    bad = False if planes.bad_pixels is None else planes.bad_pixels[middle]
    is_clipped = np.mean(~(pan.valid[middle] | bad)) > _MOST_CLIPPED
    try:
        if is_clipped:
            raise TileUnusableError("is clipped")
        if not (profiles := TileProfiles.of(pan.pixels, frame.pixels, frame.dispersion, box)):
            raise TileUnusableError("is too near the frame's side to show its spectrum")
        gains = _colour_change(tile, profiles, values.bands, values.band_nm)
    except TileUnusableError as unusable:
        if level > MOST_LEVEL_RATIO or (level < 1 / MOST_LEVEL_RATIO and not is_clipped):
            raise changed_light(
                f"The white tile has {level:.0%} of the light that it had at the white reference, "
                f"and {unusable}"
            ) from None
        raise
    if gains is None:
        raise changed_light(
            f"The white tile at {box.name} is lit by another lamp than at the white reference",
            "Run `odis calibrate response` under this lamp and reconstruct with "
            f"`calibration='latest'`, or use the tile with `white={middle_of(box).name}`, or pass "
            "`sensor_signal=True`.",
        )
    return np.asarray(gains * level)


def _located(tile: Tile, pan: Floats, dispersion: Dispersion) -> Rectangle:
    """Find the tile. It must have the stored position and size, and black around it."""
    stored = Rectangle(*tile.box_px)
    ends = stored.y + stored.height, stored.x + stored.width
    if min(stored.x, stored.y) < 0 or np.greater(ends, pan.shape).any():
        raise TileUnusableError("lies outside the frame")
    around = surroundings(stored, dispersion, pan.shape)
    window = pan[around.index(pan.shape)]
    missing = TileUnusableError(f"was not found at {stored.name}, with black in {around.name}")
    if not (found := find_tile(window)):
        raise missing
    box = replace(found, x=found.x + around.x, y=found.y + around.y)
    changes_px = np.subtract((box.x, box.y, box.width, box.height), tile.box_px)
    if abs(changes_px).max() > _MOST_SIDE_CHANGE_PX:
        raise missing
    is_background = np.ones(window.shape, bool)
    is_background[found.index(window.shape)] = False
    is_background = ndimage.binary_erosion(is_background, iterations=MARGIN_PX, border_value=1)
    background_dn, level_dn = np.median(window[is_background]), np.median(pan[box.index(pan.shape)])
    excess = turned(np.where(is_background, window - background_dn, 0), dispersion).mean(axis=0)
    if abs(ndimage.uniform_filter1d(excess, 2 * MARGIN_PX)).max() > _DARK_SHARE * level_dn:
        raise missing
    # A sample that was put into the tile's holder must not be taken for a change of the light.
    others = pan - background_dn
    others[around.index(pan.shape)] = 0
    is_lit = block_means(others, MARGIN_PX) > _DARK_SHARE * level_dn
    if not ndimage.binary_erosion(is_lit, np.ones((2, 2), bool)).any():
        raise TileUnusableError("is the only object in the frame, so it may be a sample")
    return box


def _colour_change(
    tile: Tile, profiles: TileProfiles, bands: Bands, band_nm: tuple[float, float] | None
) -> Floats | None:
    """Return each band's gain relative to the tile's total light, or None under another lamp."""
    at_nm = tile_samples_nm(bands)
    whole = tile.spectrum_at(at_nm)
    first_nm, last_nm = at_nm[[0, -1]] if band_nm is None else band_nm
    lamp = whole * (at_nm.clip(first_nm, last_nm) == at_nm)
    first_nm, last_nm = np.clip((first_nm, last_nm), *tile.span_nm)
    places = (2 * (at_nm - first_nm) / (last_nm - first_nm) - 1).clip(-1, 1)
    curves = legvander(places, _FREE_DEGREE).T
    smooth = curves[: len(_SMOOTH_SIZES)]
    edges = [whole * (abs(at_nm - nm) < _EDGE_UNCERTAINTY_NM) for nm in band_nm or ()]
    spectra = np.vstack([lamp * smooth, *edges, lamp.mean() * curves]) / lamp.sum()
    sizes = np.r_[_SHIFT_PX, _STRAY_LIGHT, _SMOOTH_SIZES, np.ones(len(edges) + len(curves))]

    def fit(design: Floats, terms: int) -> tuple[float, Floats]:
        """Return the mean squared residual and the gains. Priors suppress a dim tile's noise."""
        slack = np.gradient(design[:, 0]), np.ones(len(design))
        columns = np.column_stack([*slack, design[:, :terms]])
        prior = np.diag((profiles.noise_variance + 1e-9) / sizes[: len(slack) + terms] ** 2)
        amounts = np.linalg.solve(columns.T @ columns + prior, columns.T @ profiles.dispersed)
        misfit = np.mean((profiles.dispersed - columns @ amounts) ** 2)
        shares = amounts[len(slack) :] / (amounts[len(slack) :] @ spectra[:terms].sum(axis=1))
        return float(misfit), shares[: len(smooth)] @ smooth

    designs = (profiles.predicted(spectra, blur_px2) for blur_px2 in BLUR_VARIANCES_PX2)
    drifting = len(smooth) + len(edges)
    design = min(designs, key=lambda one: fit(one, drifting)[0])
    (misfit, gains), (least_misfit, _) = fit(design, drifting), fit(design, len(spectra))
    noise = _NOISE_VARIANCES * profiles.noise_variance / len(design)
    if misfit - least_misfit > noise + _DRIFT_MISFIT**2 or gains.max() > _MOST_TINT * gains.min():
        return None
    if noise > _LAMP_MISFIT**2:
        raise TileUnusableError("is too dim to show the colour of the light")
    return band_sums(gains, bands) / band_sums(np.ones_like(gains), bands)
