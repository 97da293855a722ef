"""Which stored calibrations hold for a capture, joined into one in that capture's pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from odis_rig.core.calibration import Calibration, CalibrationPlanes, CalibrationValues
from odis_rig.core.calibration_record import (
    Conditions,
    ConjugateResult,
    DarkResult,
    DispersionResult,
    FlatResult,
    Kind,
    NoiseResult,
    ResponseResult,
)
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.errors import InputError
from odis_rig.core.values import Pixels
from odis_rig.files.bundled import bundled_folder
from odis_rig.files.tables.dispersion import read_dispersion
from odis_rig.store.calibration_files import Stored
from odis_rig.store.calibration_rules import (
    RULES,
    SAME_LEVELS,
    SAME_SCALE,
    Rule,
    converted,
    covers_region,
    misfit,
    same_adapter_settings,
)

NOMINAL_TRAVEL_MM = 7.0


@dataclass(frozen=True)
class InForce:
    calibration: Calibration
    notes: tuple[str, ...]
    """Sentences on what is nominal or unknown, and on what was stored but does not fit."""


def nominal_dispersion() -> Dispersion:
    """The computed curve, in unbinned pixels at NOMINAL_TRAVEL_MM."""
    curve = read_dispersion(bundled_folder("calibration") / "nominal_dispersion.csv")
    return curve.model_copy(update={"nominal": True})


def join_calibrations(
    stored: Sequence[Stored], now: Conditions, rules: dict[Kind, tuple[Rule, ...]] = RULES
) -> InForce:
    """Of each kind, the first in `stored` that fits."""
    joiner = _Joiner(stored, now, rules)
    joiner.add_conjugate()
    joiner.add_dispersion()
    joiner.add_dark()
    joiner.add_noise()
    joiner.add_flat()
    joiner.add_response()
    values = CalibrationValues(
        **joiner.values,
        sources=joiner.sources,
        exposure_s=now.exposure_s,
        unknown=tuple(joiner.unknown),
    )
    return InForce(Calibration(values, CalibrationPlanes(**joiner.planes)), tuple(joiner.notes))


class _Joiner:
    def __init__(
        self, stored: Sequence[Stored], now: Conditions, rules: dict[Kind, tuple[Rule, ...]]
    ) -> None:
        self._stored, self._now, self._rules = stored, now, rules
        self._flat: tuple[Stored, CalibrationPlanes] | None = None
        self.values: dict[str, Any] = {"clip_level_dn": now.settings.max_dn}
        self.planes: dict[str, Pixels] = {}
        self.sources: dict[str, str] = {}
        self.unknown: list[Any] = []
        self.notes: list[str] = []

    def add_conjugate(self) -> None:
        planes = [
            (one.name, one.record.result.position_mm)
            for one in self._stored
            if isinstance(one.record.result, ConjugateResult)
        ]
        if used := [name for name, at_mm in planes if at_mm == self._now.conjugate_mm]:
            self.sources["conjugate"] = used[0]
        elif planes:
            self.notes.append(
                f"{planes[0][0]} is not applied: it found the conjugate plane at "
                f"{planes[0][1]:.3f} mm with another stage, side or expected position, and the "
                f"profile's {self._now.conjugate_mm:g} mm is used. Run `odis calibrate conjugate`."
            )

    def add_dispersion(self) -> None:
        now = self._now
        if (one := self._choose("dispersion")) and isinstance(
            result := one.record.result, DispersionResult
        ):
            then, lost_mm = one.record.conditions, result.lost_travel_mm
            factor = (now.travel_mm - lost_mm) / (then.travel_mm - lost_mm)
            curve = result.dispersion.scaled(factor * then.settings.binning / now.settings.binning)
        else:
            factor = now.travel_mm / NOMINAL_TRAVEL_MM / now.settings.binning
            curve = nominal_dispersion().scaled(factor)
            self._stand_in("dispersion", "dispersion")
        self.values["dispersion"] = curve

    def add_dark(self) -> None:
        if (one := self._choose("dark")) and (planes := self._planes(one)):
            assert isinstance(one.record.result, DarkResult)
            self.values["black_level_dn"] = one.record.result.black_level_dn
            self._add_planes(one, planes, "dark_dn", "bad_pixels")
            return
        if (one := self._first(("dark",), (covers_region,))) and (planes := self._planes(one)):
            self._add_planes(one, planes, "bad_pixels")
            self.sources["bad pixels"] = one.name
        if (one := self._first(("dark", "noise"), SAME_LEVELS)) and isinstance(
            result := one.record.result, DarkResult | NoiseResult
        ):
            dark_dn = result.dark_dn_per_s * (self._now.exposure_s or 0.0)
            self.values["black_level_dn"] = result.black_level_dn + dark_dn
            self.sources["black level"] = one.name
        else:
            settings = self._now.settings
            full_scale_dn = 2 ** settings.max_dn.bit_length()
            self.values["black_level_dn"] = full_scale_dn * settings.black_level_percent / 100
            self._stand_in("black level", "dark")

    def add_noise(self) -> None:
        if (one := self._choose("noise")) and isinstance(result := one.record.result, NoiseResult):
            self.values["noise"] = result.noise
            max_dn = self._now.settings.max_dn
            if result.clip_level_dn < max_dn:  # The wells fill first, so black moves the level.
                range_dn = result.clip_level_dn - result.black_level_dn
                self.values["clip_level_dn"] = min(self.values["black_level_dn"] + range_dn, max_dn)

    def add_flat(self) -> None:
        if (one := self._choose("flat")) and (planes := self._planes(one)):
            assert isinstance(one.record.result, FlatResult)
            share = self._now.travel_mm / one.record.conditions.travel_mm
            self.values["throughput_ratio"] = one.record.result.throughput_ratio**share
            self._add_planes(one, planes, "pixel_gain", "shading", "bad_pixels")
            self._flat = one, planes

    def add_response(self) -> None:
        one = self._choose("response", converts=self._response_converts)
        if one and isinstance(result := one.record.result, ResponseResult):
            then = one.record.conditions
            if (ratio := self._dn_ratio(then)) is None:
                ratio = 1.0
                self.notes.append(
                    f"{one.name} was measured {misfit(SAME_SCALE, then, self._now)}. Its spectral "
                    "shape is applied, but the cube's level is not on its scale. `odis calibrate "
                    "noise` at both settings would convert that too."
                )
            scale = self._shading_at(result.tile_px, then) / ratio / (self._now.exposure_s or 1.0)
            factors = tuple(factor * scale for factor in result.response.factors)
            self.values["response"] = result.response.model_copy(update={"factors": factors})

    def _response_converts(self, one: Stored) -> bool:
        """Gain and binning scale all bands alike. Only reflectance needs to know by how much."""
        result, then = one.record.result, one.record.conditions
        assert isinstance(result, ResponseResult)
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
        for one in self._stored:
            result = one.record.result
            if isinstance(result, NoiseResult) and not misfit(
                SAME_SCALE, one.record.conditions, conditions
            ):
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

    def _first(self, kinds: tuple[Kind, ...], rules: tuple[Rule, ...]) -> Stored | None:
        fitting = (
            one
            for one in self._stored
            if one.record.result.kind in kinds
            and not misfit(rules, one.record.conditions, self._now)
        )
        return next(fitting, None)

    def _choose(
        self, kind: Kind, converts: Callable[[Stored], bool] = lambda one: False
    ) -> Stored | None:
        usable = (
            one
            for one in self._stored
            if one.record.result.kind == kind
            and (not misfit(self._rules[kind], one.record.conditions, self._now) or converts(one))
        )
        if chosen := next(usable, None):
            self.sources[kind] = chosen.name
        elif newest := self._first((kind,), ()):
            reason = misfit(self._rules[kind], newest.record.conditions, self._now)
            self.notes.append(
                f"{newest.name} is not applied: it was measured {reason}. "
                f"Run `odis calibrate {kind}` as the rig is set now."
            )
        return chosen

    def _planes(self, one: Stored) -> CalibrationPlanes | None:
        try:
            return one.planes()
        except InputError as error:
            self.sources.pop(one.record.result.kind, None)
            if (note := f"{one.name} is not applied: {error}") not in self.notes:
                self.notes.append(note)
            return None

    def _add_planes(self, one: Stored, planes: CalibrationPlanes, *names: str) -> None:
        for name in names:
            then = one.record.conditions.settings
            plane = converted(getattr(planes, name), then, self._now.settings)
            self.planes[name] = plane | self.planes[name] if name in self.planes else plane

    def _stand_in(self, what: str, routine: Kind) -> None:
        if self._now.camera.simulated:
            self.sources[what] = "nominal"
            self.notes.append(f"The {what} is nominal. `odis calibrate {routine}` measures it.")
        else:
            self.unknown.append(what)
            self.notes.append(
                f"The {what} is not known. Pairs are saved, but give no cube until you run "
                f"`odis calibrate {routine}` and reconstruct them with `--calibration latest`."
            )
