"""Converts a cube to reflectance with a white in the scene."""

from dataclasses import replace

import numpy as np

from odis_rig.core.areas import Area, pixels_of
from odis_rig.core.bands import LEAST_SHARE
from odis_rig.core.calibration import Part, Response
from odis_rig.core.cube import Cube, band_spans_nm
from odis_rig.core.errors import CalibrationError, InputError, Remedy
from odis_rig.core.measurement import CorrectedFrame
from odis_rig.core.values import Floats, Mask
from odis_rig.reconstruct.abundances import abundances_times
from odis_rig.reconstruct.errors import with_white_errors
from odis_rig.reconstruct.known import check_unclipped, share_of_brightest
from odis_rig.reconstruct.preview import binned_mask

_LEAST_SIDE_PX = 4
# A white needs this share of the level of the scene's bright parts.
_DIMMEST_WHITE = 0.3
# The least ratio of the area's 10th percentile to its 90th.
_LEAST_EVENNESS = 0.6
_LEAST_MEASURED = 0.5
_LEAST_SIGNAL_TO_NOISE = 3.0


def check_white(
    area: Area, tile: Floats | float | None, pan: CorrectedFrame, bad: Mask | None
) -> None:
    """Check the white in the PAN frame, before time is spent on solving."""
    named, mask = f"The white {area.name}", pixels_of(area, pan.pixels.shape)
    levels = pan.pixels[mask]
    if len(levels) < _LEAST_SIDE_PX**2:
        raise InputError(
            f"{named} is too small. Give an area of at least {_LEAST_SIDE_PX} × {_LEAST_SIDE_PX} "
            "px, as X,Y,W,H."
        )
    check_unclipped(named, mask, pan, bad)
    share = share_of_brightest(mask, pan)
    noise = float(np.median(abs(np.diff(levels))))
    if share < _DIMMEST_WHITE * np.mean(1.0 if tile is None else tile):
        raise InputError(
            f"{named} is too dim to be white: it has {max(share, 0):.0%} of the light of the "
            "scene's bright parts. Check the area (x is the column, and y is the row), or give a "
            "grey card's reflectance with `tile=`."
        )
    if np.median(levels) < _LEAST_SIGNAL_TO_NOISE * noise:
        raise InputError(f"{named} is too dim: it is lost in noise. Capture it with more light.")
    dimmest, brightest = np.quantile(levels, (0.1, 0.9))
    if dimmest + 3 * noise < _LEAST_EVENNESS * brightest:
        raise InputError(
            f"{named} is uneven: its dark parts have {max(dimmest / brightest, 0):.0%} of the "
            "light of its bright ones. Draw it wholly inside the white."
        )


def against_white(
    cube: Cube,
    area: Area,
    mask: Mask,
    tile: Floats | float | None,
    earlier: tuple[Response, Floats] | None = None,
) -> Cube:
    """Convert a cube of sensor signal to reflectance, in place. `mask` has the PAN frame's shape.

    `earlier` is the `white_response` of another cube of these frames, to use instead of its own.
    """
    response, white_draws = earlier or white_response(cube, area, mask, tile)
    factors, bands = np.array(response.factors), cube.bands
    bands *= factors.astype(np.float32)[:, None, None]
    values = cube.metadata.calibration
    assert values is not None
    sources = values.sources | {Part.RESPONSE: f"the scene's white {area.name}"}
    calibration = values.model_copy(update={"response": response, "sources": sources})
    metadata = cube.metadata.model_copy(update={"unit": response.unit, "calibration": calibration})
    if earlier:  # Another cube's draws are not related to this one's.
        white_draws = np.roll(white_draws, len(white_draws) // 2, axis=0)
    cube = with_white_errors(replace(cube, metadata=metadata), factors, white_draws)
    return abundances_times(cube, factors)


def white_response(
    cube: Cube, area: Area, mask: Mask, tile: Floats | float | None
) -> tuple[Response, Floats]:
    """Return the response that gives reflectance, and the white's relative error draws."""
    metadata = cube.metadata
    mask = binned_mask(mask, metadata.binning) if metadata.binning > 1 else mask
    used = mask & (False if cube.measured is None else cube.measured)
    if (share := used.sum() / max(mask.sum(), 1)) < _LEAST_MEASURED:
        raise CalibrationError(
            f"The frames show the spectrum of only {share:.0%} of the white {area.name}, so the "
            "lamp's colour is unknown and no reflectance can be given.",
            advice="Put a small white on a dark background, or let black cards cover both ends "
            "of the rows. Or run `odis calibrate response` under this lamp, and "
            "use `known=AREA=white` in place of `white=`.",
            remedies=[Remedy.ADD_CARDS, Remedy.CALIBRATE_RESPONSE],
        )
    white = np.array([band[used].mean(dtype=np.float64) for band in cube.bands])
    assert metadata.calibration is not None
    spans_nm = band_spans_nm(metadata.calibration, metadata.acquisition)
    perfect = white.clip(min=LEAST_SHARE * white.mean()) / (1.0 if tile is None else tile)
    response = Response(
        unit="reflectance",
        factors=tuple(1 / perfect),
        weak_bands_nm=tuple(
            np.array(metadata.wavelengths_nm)[metadata.calibration.bands.is_weak(white, spans_nm)]
        ),
        relative_to=f"the white {area.name}" if tile is None else None,
        lamp_signal=tuple(perfect / perfect.sum()),
    )
    assert cube.draws is not None
    assert cube.expected_error is not None
    whole = slice(0, used.shape[0]), slice(0, used.shape[1])
    draws = cube.draws.of_mean(cube.expected_error, whole, used)
    return response, draws / white.clip(min=LEAST_SHARE * white.mean())
