"""Readings from one live frame: the exposure, the focus and the black cards."""

from dataclasses import asdict, dataclass

import numpy as np

from odis_rig.analysis.alignment import Meters, histogram, meters
from odis_rig.core.calibration import CalibrationValues
from odis_rig.core.dispersion import Axis
from odis_rig.core.errors import Remedy
from odis_rig.core.values import Pixels
from odis_rig.live.messages import Message
from odis_rig.quality.levels import highest_level, plateau_level
from odis_rig.quality.measurable import forecast

_DIM_SHARE = 0.03
"""Below this share of the range, noise and the black level's error make readings unreliable."""
_MAY_CLIP_SHARE = 0.9
"""Above this share of its guaranteed range, an uncalibrated sensor may be clipping."""
_SATURATED_FRACTION = 0.2
_NOTABLE_UNMEASURED_SHARE = 0.05


@dataclass(frozen=True)
class Levels:
    counts: list[int]
    black_dn: float
    clip_dn: float
    highlight_dn: float
    highlight_share: float
    clipped_fraction: float | None
    """This is None if the sensor may be clipping and its full well is not known."""
    is_dim: bool


def levels_of(pixels: Pixels, values: CalibrationValues) -> Levels:
    black_dn, clip_dn = values.black_level_dn, values.clip_level_dn or np.iinfo(np.uint16).max
    peak_dn, plateau_dn = highest_level(pixels) - black_dn, None
    # Until the noise calibration has found it, the wells may fill below the converter's top.
    may_clip = not values.noise and peak_dn > _MAY_CLIP_SHARE * values.unsaturated_range_dn
    if may_clip and (plateau_dn := plateau_level(np.subtract(pixels, black_dn, dtype=np.float32))):
        clip_dn = min(black_dn + plateau_dn, clip_dn)
    found = histogram(pixels, clip_dn)
    is_unknown = may_clip and not plateau_dn and peak_dn < clip_dn - black_dn
    return Levels(
        counts=found.counts.tolist(),
        black_dn=black_dn,
        clip_dn=clip_dn,
        highlight_dn=found.highlight_dn,
        highlight_share=(found.highlight_dn - black_dn) / (clip_dn - black_dn),
        clipped_fraction=None if is_unknown else found.clipped_fraction,
        is_dim=peak_dn < _DIM_SHARE * (clip_dn - black_dn),
    )


def meters_of(pixels: Pixels, axis: Axis | None) -> Meters | None:
    """With no known axis, the softer direction counts as that of the dispersion."""
    found = meters(pixels, axis or "columns")
    return (
        meters(pixels, "rows") if not axis and found and found.residual_dispersion_px < 0 else found
    )


def cards_of(
    pan: Pixels, levels: Levels, values: CalibrationValues, axis: Axis
) -> dict[str, object]:
    """Return where the black cards belong, and whether they are there.

    One frame can show that a scene needs cards, but never that it needs none.
    """
    if levels.is_dim or (levels.clipped_fraction or 0) > _SATURATED_FRACTION:
        text = f"The picture is too {'dark' if levels.is_dim else 'bright'} to check the cards."
        return {"strips": [], "message": Message(text, (Remedy.METER,))}
    dispersion = values.dispersion.model_copy(update={"axis": axis})
    found = forecast(pan, dispersion, black_level_dn=levels.black_dn)
    if open_sides := [card.side for card in found.cards if not card.in_place]:
        message = Message(f"Add black card at the {' and the '.join(open_sides)}, as marked.")
    elif found.unmeasurable_share >= _NOTABLE_UNMEASURED_SHARE:
        message = Message("Both sides are dark, but not dark enough. Use blacker cards.")
    else:
        message = Message("Both sides are dark.", level="good")
    return {"strips": [*map(asdict, found.cards)], "message": message}
