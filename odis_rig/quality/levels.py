"""The `clipping` and `light` checks: whether there is too much light, or too little.

`clipping` warns from 0.2% of the pixels or 5% of the light, and refuses from 20% of the pixels. If
no clip level is known, bright areas that have lost their shot noise count as clipped.

`light` warns if the peak is under 6 times the noise. It refuses if the peak is under 4 times the
noise, and no block of 3, 8 or 24 px stands out from the noise.
"""

from collections.abc import Sequence

import numpy as np

from odis_rig.core.images import block_means, blocks_of
from odis_rig.core.values import Floats, Mask, Pixels
from odis_rig.core.verdict import Finding
from odis_rig.quality.strips import STRIP_ROWS, Strips

_WARNED_PIXELS = 0.002
_WARNED_LIGHT = 0.05
_REFUSED_PIXELS = 0.2
_FAINT_NOISES = 6
_PLATEAU_PX = 6
_PATCHES_PX = (3, 8, 24)


def check_clipping(pan: Floats, clipped: Sequence[Mask]) -> Finding:
    share = max(np.count_nonzero(mask) / mask.size for mask in clipped)
    if share >= _REFUSED_PIXELS:
        message = (
            f"The frames are saturated: {share:.0%} of the pixels are clipped. Shorten the "
            "exposure, or capture with `exposure_s='auto'` or `brackets=`."
        )
        return Finding(check="clipping", outcome="refused", message=message)
    # Small sources on a dark background can all clip in few pixels.
    mostly = share and pan[clipped[0]].sum() > _WARNED_LIGHT * abs(pan).sum()
    if share >= _WARNED_PIXELS or mostly:
        message = (
            f"{100 * share:.2g}% of the pixels are clipped, so spectra at and beside them are "
            "unreliable. Shorten the exposure, or capture with `brackets=`."
        )
        return Finding(check="clipping", outcome="warning", message=message)
    return Finding(check="clipping", outcome="sound")


def plateau_level(frame: Floats) -> float | None:
    """Return the level at which the frame clips, if its brightest areas have no shot noise.

    This detects wells that fill below the ADC's maximum, and serves frames with no known clip
    level.
    """
    squares = blocks_of(frame, _PLATEAU_PX)
    means = squares.mean(axis=(1, 3))
    if not means.size or not (top := float(means.max())) > 0:
        return None

    def sample(chosen: Mask) -> Floats:
        rows, columns = (where[:: len(where) // 2000 + 1] for where in np.nonzero(chosen))
        return squares[rows, :, columns]

    def noise(sampled: Floats) -> Floats:
        return np.asarray(np.median(abs(np.diff(np.diff(sampled, axis=1), axis=2)), axis=(1, 2)))

    highest = sample(means > 0.995 * top)
    for least in (0.4, 0.05):  # gross overexposure leaves only the shadows to compare with
        lower = sample((means > least * top) & (means < 0.95 * top))
        lower = lower[lower.max(axis=(1, 2)) < 0.98 * top]  # a plateau's rim is quiet too
        if len(lower) >= 10:
            break
    if len(highest) < 3 or len(lower) < 10:
        return None
    shot_noise, left = float(np.quantile(noise(lower), 0.1)), float(np.median(noise(highest)))
    return float(top - 4 * left - 1e-4 * top) if shot_noise > max(2.5 * left, 0.002 * top) else None


def check_light(pan: Floats) -> Finding:
    peak = highest_level(pan)
    sample = Strips.of(pan[:, :: pan.shape[1] // 512 + 1]).noise
    noise = 1.25 * STRIP_ROWS**0.5 * float(abs(sample).mean()) if sample.size else 0.0
    if peak > _FAINT_NOISES * noise:
        return Finding(check="light", outcome="sound")
    if peak <= 0 or (peak < 4 * noise and _is_blank(pan, noise)):
        message = (
            "The PAN frame is dark, and shows only noise. Check the lens cap, the lamp, the "
            "exposure and the black level."
        )
        return Finding(check="light", outcome="refused", message=message)
    message = (
        f"There is too little light: the brightest parts are only {peak / noise:.1f} times the "
        f"noise, and need {_FAINT_NOISES} times. The spectra will be noisy. Lengthen the "
        "exposure, or capture with `average=`."
    )
    return Finding(check="light", outcome="warning", message=message)


def highest_level(frame: Pixels) -> float:
    """Return the highest level that a 2 × 2 block reaches, so that hot pixels are ignored."""
    if min(frame.shape) < 2:
        return float(frame.max())
    pairs = np.minimum(frame[1:], frame[:-1])
    return float(np.minimum(pairs[:, 1:], pairs[:, :-1]).max())


def _is_blank(frame: Floats, noise: float) -> bool:
    """Whether no block of any size stands above the noise. Hot pixels are clipped first."""
    frame = np.minimum(frame, 5 * noise)
    background = frame.mean()
    return bool(background < 1.5 * noise) and all(
        block_means(frame, side).max() - background < 6.5 * noise / side
        for side in np.minimum(_PATCHES_PX, min(frame.shape))
    )
