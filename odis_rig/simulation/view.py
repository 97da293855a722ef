"""What stands in front of the lens, and the noise-free light that it sends to the sensor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from pydantic import NonNegativeFloat, field_validator

from odis_rig.core.camera import Region
from odis_rig.core.values import Floats, Options
from odis_rig.simulation import imaging
from odis_rig.simulation.lamps import LampLevel, is_lasers, lamp_power
from odis_rig.simulation.light_path import LightPath
from odis_rig.simulation.options import CALIBRATION_TARGETS, SCENE_NAMES
from odis_rig.simulation.scenes.catalogue import load_final_scene, load_scene, plain_name
from odis_rig.simulation.scenes.samples import changed_share
from odis_rig.simulation.scenes.surface import Surface
from odis_rig.simulation.scenes.targets import with_ball, with_cards, with_lamp_outside, with_tile
from odis_rig.simulation.spectra import WHITE_REFLECTANCE, passband, sensitivity
from odis_rig.simulation.truth import RigTruth

WHITE_E_PER_LUX_S = 29.0
"""The signal of white in a pixel at the centre of the PAN frame, under any lamp."""

_BALL_PLACES_PER_EXPOSURE = 5
_CACHED_PIXELS = 20 * 2016**2
_CACHED_IMAGES = 64
"""This is enough for a sweep's planes, approached from both sides."""


class Setup(Options):
    """The scene and the light in front of the lens. `SimulatedBench.show` explains the fields."""

    scene: str
    lamp: str
    lux: NonNegativeFloat
    capped: bool = False
    level: LampLevel = LampLevel()
    offset_px: tuple[float, float] = (0.0, 0.0)
    ball_px_per_s: tuple[float, float] | None = None
    lamp_outside: bool = False
    cards: bool = False
    tile_field: Region | None = None
    filter_nm: tuple[float, float] | None = None
    knock_px: tuple[float, float] = (0.0, 0.0)
    plane_moved_mm: float = 0.0

    @field_validator("filter_nm")
    @classmethod
    def _check_filter(cls, edges_nm: tuple[float, float] | None) -> tuple[float, float] | None:
        if edges_nm and edges_nm[0] >= edges_nm[1]:
            raise ValueError("should give the shorter wavelength first")
        return edges_nm

    def changed(self, **changes: object) -> "Setup":
        return Setup(**{**dict(self), **changes})

    def lights_like(self, other: "Setup") -> bool:
        """Whether both setups can share one `SetupImages`."""
        apart = {"lux", "capped", "level", "plane_moved_mm"}
        return self.model_dump(exclude=apart) == other.model_dump(exclude=apart)


@dataclass(frozen=True)
class Moment:
    """The time of an exposure, for the moving ball and for a scene that changes."""

    ball_span_s: tuple[float, float]
    scene_age_s: float


class SetupImages:
    """Renders and caches one setup's images, in electrons per second and lux.

    An image is reused if the prism is within `tolerance_mm` of the position that it was made for.
    """

    def __init__(
        self, setup: Setup, truth: RigTruth, field: Region, tolerance_mm: float = 0.0
    ) -> None:
        self._setup = setup
        self._truth = truth
        self._tolerance_mm = tolerance_mm
        self._shape = field.rows, field.columns
        # A person turns up a laser that the edge of the rig's filter dims.
        detected = sensitivity(truth.bands) if is_lasers(setup.lamp) else truth.sensitivity
        passed = passband(setup.filter_nm, truth.wavelengths_nm) if setup.filter_nm else 1.0
        self._reflected = passed * _per_lux(lamp_power(setup.lamp, truth.bands) * detected)
        self._band_sums = truth.bands.sums(truth.wavelengths_nm)
        self._emitted = passed * _per_lux(truth.sensitivity)
        self._field = field
        self._images: dict[tuple[Region, tuple[float, ...]], list[Floats]] = {}
        # Load now if the scene may be refused, or if real time must be kept. Otherwise load lazily.
        if setup.scene not in SCENE_NAMES or tolerance_mm:
            _ = self._states

    @cached_property
    def _states(self) -> list[Surface]:
        scene, field, bands = self._setup.scene, self._field, self._truth.bands
        states = (
            load_scene(scene, field, self._truth.axis, bands),
            load_final_scene(scene, field, bands),
        )
        return [self._with_objects(state) for state in states if state]

    def image(self, region: Region, travels_mm: tuple[float, ...], moment: Moment) -> Floats:
        key = next((key for key in self._images if self._serves(key, region, travels_mm)), None)
        if key:
            images = self._images.pop(key)
        else:
            key, setup = (region, travels_mm), self._setup
            path = LightPath(self._truth, travels_mm, setup.offset_px, setup.knock_px)
            images = [
                imaging.image(surface, self._weights(surface), path, region)
                for surface in self._surfaces(moment)
            ]
        if self._setup.ball_px_per_s is None:
            self._images[key] = images
        if len(self._images) > min(_CACHED_IMAGES, _CACHED_PIXELS / images[0].size / len(images)):
            del self._images[next(iter(self._images))]
        return _blended(images, moment)

    def signal(self, region: Region, moment: Moment) -> Floats:
        """Each band's part of the PAN frame, before vignetting and stray light."""
        return _blended(
            [
                self._bands(one, region, self._band_sums, self._weights(one))
                for one in self._surfaces(moment)
            ],
            moment,
        )

    def reflectance(self, region: Region, moment: Moment) -> Floats:
        """Return each band's mean reflectance, weighted by the rig's sensitivity."""
        means = self._band_sums * self._truth.sensitivity
        means /= means.sum(axis=1, keepdims=True)
        return _blended(
            [self._bands(one, region, means, np.ones(1)) for one in self._surfaces(moment)], moment
        )

    def _bands(self, surface: Surface, region: Region, sums: Floats, weights: Floats) -> Floats:
        weighted = replace(surface, spectra=surface.spectra * weights)
        return imaging.band_images(weighted, sums, self._truth, region, self._setup.offset_px)

    def _serves(
        self, key: tuple[Region, tuple[float, ...]], region: Region, travels_mm: tuple[float, ...]
    ) -> bool:
        return (key[0], len(key[1])) == (region, len(travels_mm)) and all(
            abs(then - now) <= self._tolerance_mm
            for then, now in zip(key[1], travels_mm, strict=True)
        )

    def _weights(self, surface: Surface) -> Floats:
        glows = np.arange(len(surface.maps))[:, None] < surface.glowing
        return np.where(glows, self._emitted, self._reflected)

    def _with_objects(self, surface: Surface) -> Surface:
        if self._setup.cards:
            surface = with_cards(surface, self._shape, self._truth.axis)
        field, scene = self._setup.tile_field, self._setup.scene
        if field and plain_name(scene) not in CALIBRATION_TARGETS:
            corner_px = field.top - surface.top, field.left - surface.left
            surface = with_tile(surface, (field.rows, field.columns), self._truth.axis, corner_px)
        if self._setup.lamp_outside:
            surface = with_lamp_outside(surface, self._shape, self._truth)
        return surface

    def _surfaces(self, moment: Moment) -> list[Surface]:
        if self._setup.ball_px_per_s is None:
            return self._states
        down, right = self._setup.ball_px_per_s
        times_s = midpoints(*moment.ball_span_s, _BALL_PLACES_PER_EXPOSURE)
        centres_px = [(down * time_s, right * time_s) for time_s in times_s]
        return [with_ball(state, self._shape, centres_px) for state in self._states]


def _per_lux(detected: Floats) -> Floats:
    return np.asarray(detected * WHITE_E_PER_LUX_S / (WHITE_REFLECTANCE * detected.sum()))


def _blended(states: list[Floats], moment: Moment) -> Floats:
    if len(states) == 1:
        return states[0]
    return states[0] + changed_share(moment.scene_age_s) * (states[1] - states[0])


def midpoints(start: float, end: float, count: int) -> Sequence[float]:
    return [start + (end - start) * (index + 0.5) / count for index in range(count)]
