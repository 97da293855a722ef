"""The `measurable` check: a forecast, from the PAN frame, of the pixels that cannot be measured.

Adding a zero-mean spectrum all along a row changes no frame. Light cannot be negative, so the row's
darkest segment (half a spread long) limits how large that spectrum can be. The relative error of a
pixel's spectrum is therefore about 0.7 times that segment's level, divided by the pixel's own.
Above 0.35, the pixel is not measurable. The check warns if a third or more of the lit scene is not
measurable.

The forecast serves while the sample is on the bench. The cube's `measured` map replaces it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from odis_rig.core.dispersion import Dispersion
from odis_rig.core.images import block_means
from odis_rig.core.measurement import DispersedFrame
from odis_rig.core.values import Floats, Mask, Pixels
from odis_rig.core.verdict import Finding
from odis_rig.quality.uniform import turned

_CHECK = "measurable"
_BINS_PER_SPREAD = 15
_STRETCH_OF_SPREAD = 0.5
_CARD_OF_SPREAD = 2 / 3
_ERROR_PER_DARKEST = 0.7
_MAX_RELATIVE_ERROR = 0.35
_LIT_SHARE = 0.25
"""Pixels below this share of the peak count as background, and are ignored."""
_CARD_SHARE = 0.3
"""A side counts as black below this share of the lit pixels' median."""
_COVERED_ROWS = 0.95
_WARNED_SHARE = 1 / 3


@dataclass(frozen=True)
class BlackCard:
    """Where a black card belongs, in the frame's pixels."""

    side: str
    left: int
    top: int
    columns: int
    rows: int
    in_place: bool
    """Whether the strip is dark enough along its length, because of a card or the scene."""


@dataclass(frozen=True, eq=False)
class MeasurabilityForecast:
    unmeasurable: Mask
    """The lit blocks of `bin_px` pixels that are not measurable, oriented like the frame."""
    bin_px: int
    unmeasurable_share: float
    """Their share of the lit part of the frame."""
    cards: tuple[BlackCard, BlackCard]

    @property
    def remedies(self) -> str:
        first, second = self.cards
        width_px = first.columns if first.side == "left" else first.rows
        return (
            f"Add two black cards that overlap the frame by {width_px} px at its {first.side} and "
            f"{second.side}. You can also use a dark background, turn the sample so that its "
            "edges cross the dispersion, or reconstruct with `known=`."
        )


def forecast(
    pan: Pixels, dispersion: Dispersion, *, black_level_dn: float = 0.0, known: Sequence[Mask] = ()
) -> MeasurabilityForecast:
    """Forecast what is measurable. Rows that cross a `known` area always are.

    This runs on every live frame, so it must stay fast.
    """
    spread_px = abs(dispersion.spread_px)
    bin_px = int(np.clip(round(spread_px / _BINS_PER_SPREAD), 1, min(pan.shape)))
    levels = turned(block_means(pan, bin_px) - black_level_dn, dispersion)
    stretch = int(np.clip(round(_STRETCH_OF_SPREAD * spread_px / bin_px), 1, levels.shape[1]))
    stretches = np.lib.stride_tricks.sliding_window_view(levels, stretch, axis=1).mean(axis=2)
    darkest = stretches.min(axis=1)
    for mask in known:
        darkest[turned(block_means(mask, bin_px), dispersion).any(axis=1)] = 0
    peak = np.quantile(ndimage.minimum_filter(levels, 2), 0.995)
    lit = levels > _LIT_SHARE * max(peak, levels.max() / 8, 0)
    unmeasurable = lit & (_ERROR_PER_DARKEST * darkest[:, None] > _MAX_RELATIVE_ERROR * levels)

    typical = float(np.median(levels[lit])) if lit.any() else 0.0
    ends_dark = [
        bool(lit.any() and np.quantile(end, _COVERED_ROWS) < _CARD_SHARE * typical)
        for end in (stretches[:, 0], stretches[:, -1])
    ]
    return MeasurabilityForecast(
        turned(unmeasurable, dispersion),
        bin_px,
        float(unmeasurable[lit].mean()) if lit.any() else 0.0,
        _cards(pan.shape, dispersion, max(round(_CARD_OF_SPREAD * spread_px), 1), ends_dark),
    )


def check_measurable(pan: Floats, frame: DispersedFrame, known: Sequence[Mask] = ()) -> Finding:
    found = forecast(pan, frame.dispersion, known=known)
    dark_outside = pan.shape != frame.pixels.shape  # the paper's layout
    if dark_outside or found.unmeasurable_share < _WARNED_SHARE:
        return Finding(check=_CHECK, outcome="sound")
    message = (
        f"By a first estimate, {found.unmeasurable_share:.0%} of the lit scene cannot be measured, "
        f"because its rows hold nothing dark. {found.remedies}"
    )
    return Finding(check=_CHECK, outcome="warning", message=message)


def _cards(
    shape: tuple[int, ...], dispersion: Dispersion, width_px: int, in_place: Sequence[bool]
) -> tuple[BlackCard, BlackCard]:
    rows, columns = shape
    if dispersion.axis == "rows":
        width_px = min(width_px, max(rows // 3, 1))
        return (
            BlackCard("top", 0, 0, columns, width_px, in_place[0]),
            BlackCard("bottom", 0, rows - width_px, columns, width_px, in_place[1]),
        )
    width_px = min(width_px, max(columns // 3, 1))
    return (
        BlackCard("left", 0, 0, width_px, rows, in_place[0]),
        BlackCard("right", columns - width_px, 0, width_px, rows, in_place[1]),
    )
