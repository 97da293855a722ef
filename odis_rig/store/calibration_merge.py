"""Applying stored calibrations to a capture, converted to its region and settings."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from odis_rig.core.calibration import Calibration, CalibrationPlanes, Part, PartValues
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
from odis_rig.core.geometry import Travel, reframed, travels_of
from odis_rig.files.pair_file import compact_planes
from odis_rig.store.calibration_files import Stored
from odis_rig.store.calibration_rules import (
    OTHER_SIDE,
    RULES,
    SAME_LEVELS,
    SAME_SCALE,
    Rule,
    Rules,
    converted,
    covers_field,
    covers_region,
    misfit,
    reframed_tile,
    same_adapter_settings,
    same_bands,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

R = TypeVar("R", bound=Result)
_Flat = tuple[Stored, CalibrationPlanes]


class Merge:
    """Replace each part of `base` with the first calibration in `chosen` that fits.

    The records `behind_base` only serve conversions: a response needs the flat and the gains.
    `travels` lists the travel of each dispersed frame. By default it is the one travel of `now`.
    """

    def __init__(
        self,
        base: Calibration,
        chosen: Sequence[Stored],
        now: Conditions,
        behind_base: Sequence[Stored] = (),
        rules: Rules = RULES,
        travels: Sequence[Travel] = (),
    ) -> None:
        self.calibration = base
        self.applied: list[Stored] = []
        self.notes: list[str] = []
        """These explain each chosen calibration that was left out, or applies only in part."""
        self._chosen, self._stored = list(chosen), [*chosen, *behind_base]
        self._now, self._rules = now, rules
        self._travels = travels or travels_of([now.travel_mm])
        self._dispersion()
        self._dark()
        self._noise()
        self._response(self._flat())

    def _dispersion(self) -> None:
        def unfit(result: DispersionResult, then: Conditions) -> str | None:
            if result.dispersion.field and (reason := covers_field(then, self._now)):
                return reason
            measured = [then.travel_mm * one.reading_mm > 0 for one in self._travels]
            # A geometry for one side replaces a nominal one, but never one for both sides.
            enough = any if self.calibration.values.nominal else all
            return None if result.far_side or enough(measured) else OTHER_SIDE

        if not (found := self._fitting(DispersionResult, unfit=unfit)):
            return
        one, result = found
        then, unknown = one.record.conditions, self.calibration.values.unknown
        first, *further = curves = [
            reframed(result.at(travel, then.travel_mm), then.settings, self._now.settings)
            for travel in self._travels
        ]
        self._apply(
            one,
            Part.DISPERSION,
            dispersion=first,
            further_dispersions=tuple(further),
            filter_edges_nm=result.filter_edges_nm,
        )
        if any(curve.nominal for curve in curves):
            self._note(
                one,
                "was measured on one side of the conjugate plane, but these planes lie on both. "
                "`odis calibrate dispersion` measures both.",
            )
            values = self.calibration.values.model_copy(update={"unknown": unknown})
            self.calibration = replace(self.calibration, values=values)

    def _dark(self) -> None:
        if (found := self._best_dark()) and (planes := self._planes(found[0])):
            dark_dn = planes.dark_dn_at(self._now.exposure_s, found[0].record.conditions.exposure_s)
            if dark_dn is not planes.dark_dn:
                planes = compact_planes(replace(planes, dark_dn=dark_dn))
            self._apply(found[0], Part.DARK, planes, black_level_dn=found[1].black_level_dn)
            return
        for one, _ in self._holding(DarkResult, (covers_region,), self._now)[:1]:
            if planes := self._planes(one):
                self._apply(one, Part.BAD_PIXELS, CalibrationPlanes(bad_pixels=planes.bad_pixels))
        levels: list[tuple[Stored, DarkResult | NoiseResult]]
        levels = self._holding((DarkResult, NoiseResult), SAME_LEVELS, self._now)
        if levels and Part.DARK not in self.calibration.values.sources:  # Prefer a full dark.
            one, result = levels[0]
            rise_dn = result.dark_dn_per_s * (self._now.exposure_s or 0.0)
            self._apply(one, Part.BLACK_LEVEL, black_level_dn=result.black_level_dn + rise_dn)

    def _best_dark(self) -> tuple[Stored, DarkResult] | None:
        """Choose the newest dark that fits. Among single-exposure darks, the nearest exposure."""

        def doublings_away(dark: tuple[Stored, DarkResult]) -> int:
            then_s, now_s = dark[0].record.conditions.exposure_s, self._now.exposure_s
            return round(abs(math.log2(then_s / now_s))) if then_s and now_s else 0

        newest = self._fitting(DarkResult)
        fitting = self._holding(DarkResult, self._rules["dark"], self._now)
        single = takewhile(
            lambda dark: dark[0] in self._chosen and not dark[1].has_pixel_currents, fitting
        )
        return min(single, key=doublings_away, default=newest)

    def _noise(self) -> None:
        if found := self._fitting(NoiseResult):
            one, result = found
            clip_dn = float(self._now.settings.max_dn)
            if result.clip_level_dn < clip_dn:  # Full well clips, so it follows the black level.
                range_dn = result.clip_level_dn - result.black_level_dn
                clip_dn = min(self.calibration.values.black_level_dn + range_dn, clip_dn)
            self._apply(one, Part.NOISE, noise=result.noise, clip_level_dn=clip_dn)

    def _flat(self) -> _Flat | None:
        if not ((found := self._fitting(FlatResult)) and (planes := self._planes(found[0]))):
            return None
        one, result = found
        share = abs(self._now.travel_mm / one.record.conditions.travel_mm)
        ratio = result.throughput_ratio**share
        self._apply(one, Part.FLAT, replace(planes, dark_dn=None), throughput_ratio=ratio)
        return one, planes

    def _response(self, flat: _Flat | None) -> None:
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
        scale = _shading_at(flat, result.tile_px, then) / ratio / (self._now.exposure_s or 1.0)
        factors = tuple(factor * scale for factor in result.response.factors)
        tile = result.response.tile and reframed_tile(
            result.response.tile, then.settings, self._now.settings
        )
        response = result.response.model_copy(
            update={"factors": factors, "measured": one.record.created, "tile": tile}
        )
        if flat and flat[0] in self.applied:
            self._chosen.append(one)  # Its factors include the flat's shading at the tile.
        self._apply(one, Part.RESPONSE, response=response)

    def _response_converts(self, result: ResponseResult, then: Conditions) -> bool:
        """Gain and binning scale all bands alike. Only reflectance needs to know by how much."""
        return not misfit((same_bands, same_adapter_settings), then, self._now) and (
            result.response.unit != "reflectance" or self._dn_ratio(then) is not None
        )

    def _dn_ratio(self, then: Conditions) -> float | None:
        """Return the DN now over the DN then for the same light, or None if it is not known."""
        if not misfit(SAME_SCALE, then, self._now):
            return 1.0
        old, new = map(self._dn_per_e_in_each_pixel, (then, self._now))
        return new / old if old and new else None

    def _dn_per_e_in_each_pixel(self, conditions: Conditions) -> float | None:
        """Photon transfer counts all of a bin's electrons, whether it is their sum or mean."""
        for _, result in self._holding(NoiseResult, SAME_SCALE, conditions):
            return result.noise.gain_dn_per_e * conditions.settings.binning**2
        return None

    def _holding(
        self, kind: type[R] | tuple[type[R], ...], rules: tuple[Rule, ...], at: Conditions
    ) -> list[tuple[Stored, R]]:
        holding = (one for one in self._stored if not misfit(rules, one.record.conditions, at))
        return [(one, got) for one in holding if isinstance(got := one.record.result, kind)]

    def _fitting(
        self,
        kind: type[R],
        converts: Callable[[R, Conditions], bool] = lambda *_: False,
        unfit: Callable[[R, Conditions], str | None] = lambda *_: None,
    ) -> tuple[Stored, R] | None:
        misfits = []
        for one, result in self._holding(kind, (), self._now):
            then = one.record.conditions
            reason = misfit(self._rules[result.kind], then, self._now) or unfit(result, then)
            if not reason or converts(result, then):
                return one, result
            misfits.append((one, reason))
        for one, reason in misfits[:1]:
            advice = f"Run `odis calibrate {one.kind}` with the current settings."
            self._note(one, f"is not applied: it was measured {reason}. {advice}")
        return None

    def _planes(self, one: Stored) -> CalibrationPlanes | None:
        try:
            return one.planes()
        except InputError as error:
            self._note(one, f"is not applied: {error}")
            return None

    def _apply(
        self,
        one: Stored,
        part: Part,
        planes: CalibrationPlanes | None = None,
        **values: "Unpack[PartValues]",
    ) -> None:
        if one in self._chosen:
            if planes:
                planes = converted(planes, one.record.conditions.settings, self._now.settings)
            self.calibration = self.calibration.with_part(part, one.name, planes, **values)
            self.applied.append(one)

    def _note(self, one: Stored, predicate: str) -> None:
        if one in self._chosen and (note := f"{one.name} {predicate}") not in self.notes:
            self.notes.append(note)


def _shading_at(flat: _Flat | None, pixel: tuple[int, int], then: Conditions) -> float:
    """Return the flat's shading at a pixel of another frame, or at the nearest border."""
    if flat is None or (shading := flat[1].shading) is None:
        return 1.0
    own, other = flat[0].record.conditions.settings, then.settings
    corner = other.region.top - own.region.top, other.region.left - own.region.left
    at = (np.multiply(pixel, other.binning) + corner) // own.binning
    return float(shading[tuple(at.clip(0, np.subtract(shading.shape, 1)))])
