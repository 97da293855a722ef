"""What stands in front of the lens, and the noise-free light that it sends to the sensor."""

from collections.abc import Sequence

from pydantic import NonNegativeFloat

from odis_rig.core.camera import Region
from odis_rig.core.values import Floats, Options
from odis_rig.simulation import imaging
from odis_rig.simulation.lamps import LampLevel, lamp_power
from odis_rig.simulation.scenes.catalogue import load_scene
from odis_rig.simulation.scenes.surface import Surface
from odis_rig.simulation.scenes.targets import with_ball, with_lamp_outside
from odis_rig.simulation.spectra import SENSITIVITY, WHITE_REFLECTANCE
from odis_rig.simulation.truth import RigTruth

WHITE_E_PER_LUX_S = 29.0
"""What white gives a pixel at the centre of the PAN frame, under any lamp."""

_BALL_PLACES_PER_EXPOSURE = 5
_CACHED_IMAGES = 10


class Setup(Options):
    """Offsets and velocities are (down, right), in unbinned pixels."""

    scene: str
    lamp: str
    lux: NonNegativeFloat
    capped: bool = False
    level: LampLevel = LampLevel()
    offset_px: tuple[float, float] = (0.0, 0.0)
    """Displaces the whole scene."""
    ball_px_per_s: tuple[float, float] | None = None
    """Adds a ball, which sets off from the centre of the field."""
    lamp_outside: bool = False

    def lights_like(self, other: "Setup") -> bool:
        """Whether the two differ only in how much light there is."""
        amount = {"lux", "capped", "level"}
        return self.model_dump(exclude=amount) == other.model_dump(exclude=amount)


class View:
    """One setup's images, in electrons per second and lux."""

    def __init__(self, setup: Setup, truth: RigTruth, field: Region) -> None:
        self._setup = setup
        self._truth = truth
        self._shape = field.rows, field.columns
        detected = lamp_power(setup.lamp) * SENSITIVITY
        self.weights: Floats = detected * WHITE_E_PER_LUX_S / (WHITE_REFLECTANCE * detected.sum())
        self._still = load_scene(setup.scene, field, truth.axis)
        if setup.lamp_outside:
            self._still = with_lamp_outside(self._still, self._shape, truth)
        self._images: dict[tuple[Region, tuple[float, ...]], Floats] = {}

    def image(
        self, region: Region, travels_mm: tuple[float, ...], ball_span_s: tuple[float, float]
    ) -> Floats:
        key = region, travels_mm
        image = self._images.pop(key, None)
        if image is None:
            surface = self._surface(ball_span_s)
            image = imaging.image(
                surface, self.weights, self._truth, region, travels_mm, self._setup.offset_px
            )
        if self._setup.ball_px_per_s is None:
            self._images[key] = image
        if len(self._images) > _CACHED_IMAGES:
            del self._images[next(iter(self._images))]
        return image

    def bands(
        self, region: Region, band_weights: Floats, ball_span_s: tuple[float, float]
    ) -> Floats:
        surface = self._surface(ball_span_s)
        return imaging.band_images(
            surface, band_weights, self._truth, region, self._setup.offset_px
        )

    def _surface(self, ball_span_s: tuple[float, float]) -> Surface:
        if self._setup.ball_px_per_s is None:
            return self._still
        down, right = self._setup.ball_px_per_s
        times_s = midpoints(*ball_span_s, _BALL_PLACES_PER_EXPOSURE)
        return with_ball(self._still, self._shape, [(down * t, right * t) for t in times_s])


def midpoints(start: float, end: float, count: int) -> Sequence[float]:
    return [start + (end - start) * (index + 0.5) / count for index in range(count)]
