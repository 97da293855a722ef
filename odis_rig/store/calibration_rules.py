"""What each calibration depends on, and how its planes carry over to another region."""

from collections.abc import Callable

import numpy as np

from odis_rig.core.calibration import CalibrationPlanes, Tile
from odis_rig.core.calibration_record import Conditions, Kind
from odis_rig.core.camera import CameraSettings, Region
from odis_rig.core.images import block_means
from odis_rig.core.values import Pixels

_TEMPERATURE_TOLERANCE_C = 3.0
"""Dark current doubles about every 7 °C."""
OTHER_SIDE = "with the dispersed frame on the other side of the conjugate plane"

Rule = Callable[[Conditions, Conditions], str | None]
"""A rule compares the conditions then and now. A mismatch completes "it was measured ..."."""
Rules = dict[Kind, tuple[Rule, ...]]


def misfit(rules: tuple[Rule, ...], then: Conditions, now: Conditions) -> str | None:
    return next(filter(None, (rule(then, now) for rule in rules)), None)


def _same_setting(name: str, phrase: str) -> Rule:
    def rule(then: Conditions, now: Conditions) -> str | None:
        old, new = getattr(then.settings, name), getattr(now.settings, name)
        return None if abs(old - new) < 0.02 else f"{phrase.format(old)}, not {new:g}"

    return rule


def same_adapter_settings(then: Conditions, now: Conditions) -> str | None:
    changed = now.settings.changed_others(then.settings)
    return f"with other camera settings ({', '.join(changed)})" if changed else None


def _same_stage(then: Conditions, now: Conditions) -> str | None:
    old, new = ((one.stage.driver, one.stage.serial) for one in (then, now))
    return None if old == new else f"with another stage ({then.stage.model})"


def same_bands(then: Conditions, now: Conditions) -> str | None:
    return None if then.bands == now.bands else f"for the bands {then.bands}, not {now.bands}"


def _same_side(then: Conditions, now: Conditions) -> str | None:
    return None if then.travel_mm * now.travel_mm > 0 else OTHER_SIDE


def same_plane(then: Conditions, now: Conditions) -> str | None:
    if abs(then.conjugate_mm - now.conjugate_mm) < 1e-6:
        return None
    return f"from a conjugate plane at {then.conjugate_mm:.4f} mm, not {now.conjugate_mm:.4f} mm"


def covers_region(then: Conditions, now: Conditions) -> str | None:
    return None if _window(then.settings, now.settings) else _other_region(then)


def covers_field(then: Conditions, now: Conditions) -> str | None:
    """Check the region only. A geometry is smooth, so it fits any binning."""
    return None if _holds(then.settings.region, now.settings.region) else _other_region(then)


def _holds(old: Region, new: Region) -> bool:
    top, left = new.top - old.top, new.left - old.left
    return 0 <= top <= old.rows - new.rows and 0 <= left <= old.columns - new.columns


def _other_region(then: Conditions) -> str:
    region = then.settings.region
    return (
        f"on {region.columns} × {region.rows} px from row {region.top} and column "
        f"{region.left}, binned by {then.settings.binning}, which does not cover this frame"
    )


def _same_temperature(then: Conditions, now: Conditions) -> str | None:
    old_c, new_c = then.temperature_c, now.temperature_c
    if old_c is None or new_c is None or abs(old_c - new_c) <= _TEMPERATURE_TOLERANCE_C:
        return None
    return f"at {old_c:.1f} °C, not {new_c:.1f} °C"


# Cameras differ in whether they sum or average their bins, and in where they add the black level.
# So levels in DN hold for one binning only, unless both gains in DN per electron are known.
SAME_SCALE = (
    _same_setting("gain_db", "at a gain of {:g} dB"),
    _same_setting("max_dn", "with values up to {:g}"),
    _same_setting("binning", "with a binning of {:g}"),
    same_adapter_settings,
)
SAME_LEVELS = (*SAME_SCALE, _same_setting("black_level_percent", "at a black level of {:g}%"))
RULES: Rules = {
    "dark": (*SAME_LEVELS, covers_region, _same_temperature),
    "noise": SAME_SCALE,
    "conjugate": (_same_stage, _same_side),
    "dispersion": (same_bands, _same_stage, same_plane),
    "flat": (same_bands, _same_stage, same_plane, covers_region),
    "response": (same_bands, *SAME_SCALE),
}


def converted(
    planes: CalibrationPlanes, then: CameraSettings, now: CameraSettings
) -> CalibrationPlanes:
    """Crop and bin the planes. Values are averaged, and a bin is bad if any of its pixels is."""
    factor = now.binning // then.binning

    def convert(plane: Pixels) -> Pixels:
        cropped = plane[_window(then, now)]
        if factor == 1:
            return cropped
        means = block_means(cropped, factor)
        return means > 0 if plane.dtype == bool else means

    return CalibrationPlanes(**{k: convert(v) for k, v in vars(planes).items() if v is not None})


def reframed_tile(tile: Tile, then: CameraSettings, now: CameraSettings) -> Tile:
    """Convert the tile's box to the pixels of another region and binning."""
    moved_px = then.region.left - now.region.left, then.region.top - now.region.top, 0, 0
    box_px = np.rint((np.multiply(tile.box_px, then.binning) + moved_px) / now.binning)
    return tile.model_copy(update={"box_px": tuple(box_px.astype(int).tolist())})


def _window(then: CameraSettings, now: CameraSettings) -> tuple[slice, slice] | None:
    old, new, step = then.region, now.region, then.binning
    top, left = new.top - old.top, new.left - old.left
    if not _holds(old, new) or any(length % step for length in (top, left, now.binning)):
        return None
    return (
        slice(top // step, (top + new.rows) // step),
        slice(left // step, (left + new.columns) // step),
    )
