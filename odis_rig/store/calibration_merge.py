"""The one merge: stored calibrations laid over a capture's own, in that capture's pixels."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from odis_rig.core.calibration import Calibration, CalibrationPlanes, Part
from odis_rig.core.calibration_record import (
    Conditions,
    DarkResult,
    DispersionResult,
    FlatResult,
    NoiseResult,
    ResponseResult,
    Result,
)
from odis_rig.core.errors import InputError
from odis_rig.store.calibration_files import Stored
from odis_rig.store.calibration_rules import (
    RULES,
    SAME_LEVELS,
    SAME_SCALE,
    Rules,
    converted,
    covers_region,
    misfit,
    same_adapter_settings,
)

R = TypeVar("R", bound=Result)


class Merged(NamedTuple):
    calibration: Calibration
    applied: list[Stored]
    notes: list[str]
    """On each chosen calibration that was left out, or that applies only in part."""


def merge_calibrations(
    base: Calibration,
    chosen: Sequence[Stored],
    now: Conditions,
    *,
    behind_base: Sequence[Stored] = (),
    rules: Rules = RULES,
) -> Merged:
    """Of each kind, the first of `chosen` that fits replaces that part of `base`.

    The records `behind_base` serve conversions: a response rests on the flat and on the gains.
    """
    merge = _Merge(base, chosen, behind_base, now, rules)
    merge.dispersion()
    merge.dark()
    merge.noise()
    merge.flat()
    merge.response()
    return Merged(merge.calibration, merge.applied, list(dict.fromkeys(merge.notes)))


class _Merge:
    def __init__(
        self,
        base: Calibration,
        chosen: Sequence[Stored],
        behind_base: Sequence[Stored],
        now: Conditions,
        rules: Rules,
    ) -> None:
        self.calibration = base
        self.applied: list[Stored] = []
        self.notes: list[str] = []
        self._chosen, self._stored = list(chosen), [*chosen, *behind_base]
        self._now, self._rules = now, rules
        self._flat: tuple[Stored, CalibrationPlanes] | None = None

    def dispersion(self) -> None:
        if found := self._fitting(DispersionResult):
            one, result = found
            now, then, lost_mm = self._now, one.record.conditions, result.lost_travel_mm
            factor = (now.travel_mm - lost_mm) / (then.travel_mm - lost_mm)
            curve = result.dispersion.scaled(factor * then.settings.binning / now.settings.binning)
            self._accept(
                one, self.calibration.with_part(Part.DISPERSION, one.name, dispersion=curve)
            )

    def dark(self) -> None:
        if (found := self._fitting(DarkResult)) and (planes := self._planes(found[0])):
            one, result = found
            planes = converted(planes, one.record.conditions.settings, self._now.settings)
            merged = self.calibration.with_part(
                Part.DARK, one.name, planes, black_level_dn=result.black_level_dn
            )
            self._accept(one, merged)
            return
        self._bad_pixels()
        if Part.DARK not in self.calibration.values.sources:  # A dark says more than a level.
            self._black_level()

    def _bad_pixels(self) -> None:
        for one, _ in self._of_kind(DarkResult):
            if not covers_region(then := one.record.conditions, self._now):
                if planes := self._planes(one):
                    bad = CalibrationPlanes(bad_pixels=planes.bad_pixels)
                    bad = converted(bad, then.settings, self._now.settings)
                    self._accept(one, self.calibration.with_part(Part.BAD_PIXELS, one.name, bad))
                return

    def _black_level(self) -> None:
        for one in self._stored:
            result, then = one.record.result, one.record.conditions
            if isinstance(result, DarkResult | NoiseResult) and not misfit(
                SAME_LEVELS, then, self._now
            ):
                level_dn = result.black_level_dn + result.dark_dn_per_s * (
                    self._now.exposure_s or 0
                )
                merged = self.calibration.with_part(
                    Part.BLACK_LEVEL, one.name, black_level_dn=level_dn
                )
                self._accept(one, merged)
                return

    def noise(self) -> None:
        if found := self._fitting(NoiseResult):
            one, result = found
            clip_dn = float(self._now.settings.max_dn)
            if result.clip_level_dn < clip_dn:  # The wells fill first, so black moves the level.
                range_dn = result.clip_level_dn - result.black_level_dn
                clip_dn = min(self.calibration.values.black_level_dn + range_dn, clip_dn)
            merged = self.calibration.with_part(
                Part.NOISE, one.name, noise=result.noise, clip_level_dn=clip_dn
            )
            self._accept(one, merged)

    def flat(self) -> None:
        if (found := self._fitting(FlatResult)) and (planes := self._planes(found[0])):
            one, result = found
            self._flat, then = (one, planes), one.record.conditions
            gains = CalibrationPlanes(None, planes.bad_pixels, planes.pixel_gain, planes.shading)
            merged = self.calibration.with_part(
                Part.FLAT,
                one.name,
                converted(gains, then.settings, self._now.settings),
                throughput_ratio=result.throughput_ratio ** (self._now.travel_mm / then.travel_mm),
            )
            self._accept(one, merged)

    def response(self) -> None:
        if not (found := self._fitting(ResponseResult, self._response_converts)):
            return
        one, result = found
        then = one.record.conditions
        if (ratio := self._dn_ratio(then)) is None:
            ratio = 1.0
            self._note(
                one,
                f"was measured {misfit(SAME_SCALE, then, self._now)}. Its spectral shape is "
                "applied, but the cube's level is not on its scale. `odis calibrate noise` at "
                "both settings would convert that too.",
            )
        scale = self._shading_at(result.tile_px, then) / ratio / (self._now.exposure_s or 1.0)
        factors = tuple(factor * scale for factor in result.response.factors)
        response = result.response.model_copy(update={"factors": factors})
        if self._flat and self._flat[0] in self.applied:
            self._chosen.append(one)  # Its factors hold the shading at its tile.
        self._accept(one, self.calibration.with_part(Part.RESPONSE, one.name, response=response))

    def _response_converts(self, result: ResponseResult, then: Conditions) -> bool:
        """Gain and binning scale all bands alike. Only reflectance needs to know by how much."""
        return not same_adapter_settings(then, self._now) and (
            result.response.unit != "reflectance" or self._dn_ratio(then) is not None
        )

    def _dn_ratio(self, then: Conditions) -> float | None:
        """The DN that the same light gives now over those that it gave then, where known."""
        if not misfit(SAME_SCALE, then, self._now):
            return 1.0
        old, new = map(self._dn_per_e_in_each_pixel, (then, self._now))
        return new / old if old and new else None

    def _dn_per_e_in_each_pixel(self, conditions: Conditions) -> float | None:
        """Photon transfer counts all of a bin's electrons, whether it is their sum or mean."""
        for one, result in self._of_kind(NoiseResult):
            if not misfit(SAME_SCALE, one.record.conditions, conditions):
                return result.noise.gain_dn_per_e * conditions.settings.binning**2
        return None

    def _shading_at(self, pixel: tuple[int, int], then: Conditions) -> float:
        """The flat's shading at a pixel of another frame, or at its nearest border."""
        if self._flat is None or (shading := self._flat[1].shading) is None:
            return 1.0
        own, other = self._flat[0].record.conditions.settings, then.settings
        corner = other.region.top - own.region.top, other.region.left - own.region.left
        at = (np.multiply(pixel, other.binning) + corner) // own.binning
        return float(shading[tuple(at.clip(0, np.subtract(shading.shape, 1)))])

    def _of_kind(self, kind: type[R]) -> list[tuple[Stored, R]]:
        return [(one, got) for one in self._stored if isinstance(got := one.record.result, kind)]

    def _fitting(
        self, kind: type[R], converts: Callable[[R, Conditions], bool] = lambda *_: False
    ) -> tuple[Stored, R] | None:
        misfits = []
        for one, result in self._of_kind(kind):
            reason = misfit(self._rules[result.kind], one.record.conditions, self._now)
            if not reason or converts(result, one.record.conditions):
                return one, result
            misfits.append((one, reason))
        for one, reason in misfits[:1]:
            advice = f"Run `odis calibrate {one.kind}` as the rig is set now."
            self._note(one, f"is not applied: it was measured {reason}. {advice}")
        return None

    def _planes(self, one: Stored) -> CalibrationPlanes | None:
        try:
            return one.planes()
        except InputError as error:
            self._note(one, f"is not applied: {error}")
            return None

    def _accept(self, one: Stored, merged: Calibration) -> None:
        if one in self._chosen:
            self.calibration = merged
            self.applied.append(one)

    def _note(self, one: Stored, predicate: str) -> None:
        if one in self._chosen:
            self.notes.append(f"{one.name} {predicate}")
