"""A whole simulated rig: scene, lamp, prism, stage and camera, on one clock."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from odis_rig import __version__
from odis_rig.core.calibration import Calibration, CalibrationPlanes, CalibrationValues, NoiseModel
from odis_rig.core.camera import CameraSettings
from odis_rig.core.cube import Cube, CubeMetadata, CubeUnit
from odis_rig.core.profile import Profile
from odis_rig.core.values import Floats
from odis_rig.devices.clock import Clock, RealClock
from odis_rig.devices.instrument import Instrument
from odis_rig.simulation import imaging, sensor
from odis_rig.simulation.carriage import Carriage
from odis_rig.simulation.devices import SimulatedCamera, SimulatedStage, VirtualClock
from odis_rig.simulation.options import SimulationOptions
from odis_rig.simulation.true_optics import true_dispersion
from odis_rig.simulation.truth import RigTruth
from odis_rig.simulation.view import Moment, Setup, SetupImages, midpoints

_SMEAR_STEP_MM = 0.15
"""Under a pixel at the blue end."""
_POSITION_DECIMALS = 3
"""A micrometre is under 0.01 px, and rounding to it lets images be reused."""
_REAL_TIME_TOLERANCE_MM = 0.01
"""Wider than any stage's scatter, so that a plane is rendered once and real time is kept."""
_SPOILT_WITHIN_MM = 0.25


@dataclass(frozen=True)
class _Showing:
    """A setup, and the clock's times from which its lamp, its ball and its scene count."""

    setup: Setup
    view: SetupImages
    level_since_s: float
    ball_since_s: float
    scene_since_s: float

    def lux_s(self, start_s: float, exposure_s: float) -> float:
        if self.setup.capped:
            return 0.0
        since_s = start_s - self.level_since_s
        return self.setup.lux * exposure_s * self.setup.level.mean(since_s, since_s + exposure_s)

    def moment(self, start_s: float, exposure_s: float) -> Moment:
        ball_s = start_s - self.ball_since_s
        return Moment((ball_s, ball_s + exposure_s), start_s + exposure_s / 2 - self.scene_since_s)


@dataclass
class _Fault:
    travel_mm: float
    times: float
    changes: dict[str, Any]
    starts_s: set[float] = field(default_factory=set)
    """Of the exposures that it has spoilt. The camera may read one out twice."""


class SimulatedBench:
    """The true conjugate plane lies near `profile`'s, so give the profile as it was written."""

    def __init__(
        self,
        profile: Profile,
        options: SimulationOptions,
        *,
        clock: Clock | None = None,
        truth: RigTruth | None = None,
    ) -> None:
        if truth is None:
            truth = (
                RigTruth.nominal(profile.optics)
                if options.rig_seed is None
                else RigTruth.random(options.rig_seed, profile.optics)
            )
        self.profile = profile
        self.options = options
        self.truth = truth
        self.clock: Clock = clock or (RealClock() if options.real_time else VirtualClock())
        self._settings = CameraSettings(
            region=profile.camera.region or sensor.FULL_SENSOR,
            binning=profile.camera.binning,
            gain_db=profile.camera.gain_db,
            black_level_percent=profile.camera.black_level_percent,
            max_dn=sensor.MAX_DN,
        )
        sensor.check_region(self._settings.region, self._settings.binning)
        self._plane_mm = profile.planes.conjugate_mm + truth.conjugate_error_mm
        self._noise, scatter = np.random.default_rng(options.seed).spawn(2)
        self.carriage = Carriage(self.clock, truth, scatter, profile.planes.conjugate_mm)
        self.stage = SimulatedStage(profile.stage.limits_mm, self.clock, self.carriage)
        # Stored calibrations go by the camera's serial, and each drawn rig needs its own.
        serial = "SIM-1" if options.rig_seed is None else f"SIM-RIG-{options.rig_seed}"
        self.camera = SimulatedCamera(self._settings, self.clock, self.carriage, self.frame, serial)
        setup = Setup(scene=options.scene, lamp=options.lamp, lux=options.lux, cards=options.cards)
        now_s = self.clock.monotonic_s()
        self._showing = _Showing(setup, self._view_of(setup), now_s, now_s, now_s)
        self._faults: list[_Fault] = []

    @property
    def setup(self) -> Setup:
        return self._showing.setup

    def instrument(self) -> Instrument:
        """The plain camera and stage, as the jobs take them."""
        return Instrument(self.profile, self.camera, self.stage, self.clock)

    def show(self, **changes: Any) -> None:
        """Change the given fields of `Setup`, as in `show(scene="flat", capped=False)`."""
        self._showing = self._changed(changes, self.clock.monotonic_s())

    def spoil(self, travel_mm: float, *, times: float = 1, **changes: Any) -> None:
        """Make these changes to `Setup` during the next exposures at one plane, and no others.

        The plane is the one within 0.25 mm of `travel_mm` from the true conjugate plane. With
        `times=math.inf`, no retry helps.
        """
        self.setup.changed(**changes)  # A mistake is refused here, and not in mid-capture.
        self._faults.append(_Fault(travel_mm, times, changes))

    def frame(
        self, start_s: float, exposure_s: float, settings: CameraSettings | None = None
    ) -> NDArray[np.uint16]:
        """The digitised frame of an exposure from `start_s` on the clock, which it leaves alone.

        `settings` gives the region, binning, gain and black level; by default, the profile's.
        """
        settings = settings or self._settings
        sensor.check_region(settings.region, settings.binning)
        self.carriage.catch_up()
        pattern = sensor.pixel_pattern(self.truth, settings.region)
        mean_e = pattern.dark_e_per_s * np.float32(exposure_s)
        showing = self._showing_from(start_s)
        if lux_s := showing.lux_s(start_s, exposure_s):
            plane_mm = self._plane_mm + showing.setup.plane_moved_mm
            travels_mm = self._travels_mm(start_s, start_s + exposure_s, plane_mm)
            moment = showing.moment(start_s, exposure_s)
            image = showing.view.image(settings.region, travels_mm, moment)
            mean_e += image * pattern.gain * lux_s
        charge_e = sensor.collect(mean_e, self.truth, self._noise) + pattern.offset_e
        return sensor.digitise(
            sensor.binned(charge_e, settings.binning),
            self.truth,
            self._noise,
            gain_db=settings.gain_db,
            black_level_percent=settings.black_level_percent,
        )

    def true_cube(
        self, exposure_s: float, *, start_s: float | None = None, shaded: bool = True
    ) -> Cube:
        """The noise-free bands of a PAN frame from `start_s` (by default, now), in DN above black.

        With `shaded=False` the vignetting is left out, as a flat calibration takes it out.
        """
        start_s = self.clock.monotonic_s() if start_s is None else start_s
        region = self._settings.region
        gain = sensor.system_gain_dn_per_e(self.truth, self._settings.gain_db)
        bands = self._showing.view.signal(region, self._showing.moment(start_s, exposure_s))
        bands *= gain * self._showing.lux_s(start_s, exposure_s)
        if shaded:
            shape = region.rows, region.columns
            bands *= imaging.shading(self.truth, region.top, region.left, shape)
        return self._cube(sensor.binned(bands, self._settings.binning), "sensor signal")

    def true_reflectance(self, *, at_s: float | None = None) -> Cube:
        """The scene's mean reflectance over what the filter passes of each band, by default now."""
        binning = self._settings.binning
        moment = self._showing.moment(self.clock.monotonic_s() if at_s is None else at_s, 0.0)
        bands = self._showing.view.reflectance(self._settings.region, moment)
        return self._cube(sensor.binned(bands, binning) / binning**2, "reflectance")

    @property
    def true_conjugate_mm(self) -> float:
        """The stage reading with no dispersion, when approached from the defocused side."""
        lag_mm = math.copysign(self.truth.backlash_mm / 2, self.profile.planes.travel_mm)
        return self._plane_mm - lag_mm

    def true_calibration(
        self, exposure_s: float, travel_mm: float | Sequence[float] | None = None
    ) -> Calibration:
        """What a perfect calibration would have given before any knock or move of the plane.

        One travel is a pair's: the stage's move from `true_conjugate_mm`, which loses the backlash.
        A list is a sweep's: the prism's own distances from the plane, one for each dispersed frame.
        """
        truth, settings = self.truth, self._settings
        travel_mm = self.profile.planes.travel_mm if travel_mm is None else travel_mm
        if isinstance(travel_mm, int | float):
            travel_mm = [travel_mm - math.copysign(truth.backlash_mm, travel_mm)]
        first, *further = (true_dispersion(truth, settings, one_mm) for one_mm in travel_mm)
        region, binning = settings.region, settings.binning
        gain = sensor.system_gain_dn_per_e(truth, settings.gain_db)
        black_dn = sensor.black_level_dn(truth, settings.black_level_percent)
        values = CalibrationValues(
            dispersion=first,
            further_dispersions=tuple(further),
            filter_edges_nm=truth.filter_edges_nm,
            black_level_dn=black_dn,
            # Read noise scatters a full well's value to either side.
            clip_level_dn=min(
                black_dn + gain * (binning**2 * truth.full_well_e - 5 * truth.read_noise_e),
                sensor.MAX_DN,
            ),
            noise=NoiseModel(gain_dn_per_e=gain, read_noise_e=truth.read_noise_e),
            throughput_ratio=truth.throughput(travel_mm[0]),
        )
        pattern = sensor.pixel_pattern(truth, region)
        shading = imaging.shading(truth, region.top, region.left, (region.rows, region.columns))
        dark_e = pattern.offset_e + pattern.dark_e_per_s * exposure_s
        planes = CalibrationPlanes(
            dark_dn=gain * sensor.binned(dark_e, binning),
            bad_pixels=sensor.binned((pattern.hot | pattern.dead).astype(np.float32), binning) > 0,
            pixel_gain=sensor.binned(np.where(pattern.dead, 1, pattern.gain), binning) / binning**2,
            shading=sensor.binned(shading, binning) / binning**2,
        )
        return Calibration(values, planes)

    def true_travel_mm(self, time_s: float | None = None) -> float:
        """The prism's distance from the conjugate plane, at a time on the clock or now."""
        return self.carriage.prism_mm(time_s) - self._plane_mm - self.setup.plane_moved_mm

    def _view_of(self, setup: Setup) -> SetupImages:
        tolerance_mm = _REAL_TIME_TOLERANCE_MM if self.options.real_time else 0.0
        return SetupImages(setup, self.truth, self._settings.region, tolerance_mm)

    def _changed(self, changes: dict[str, Any], now_s: float) -> _Showing:
        before, setup = self._showing, self.setup.changed(**changes)
        return _Showing(
            setup,
            before.view if setup.lights_like(before.setup) else self._view_of(setup),
            now_s if "level" in changes else before.level_since_s,
            now_s if "ball_px_per_s" in changes else before.ball_since_s,
            now_s if "scene" in changes else before.scene_since_s,
        )

    def _showing_from(self, start_s: float) -> _Showing:
        changes: dict[str, Any] = {}
        for fault in self._faults:
            here = abs(self.true_travel_mm(start_s) - fault.travel_mm) <= _SPOILT_WITHIN_MM
            if here and len(fault.starts_s | {start_s}) <= fault.times:
                fault.starts_s.add(start_s)
                changes |= fault.changes
        return self._changed(changes, start_s) if changes else self._showing

    def _travels_mm(self, start_s: float, end_s: float, plane_mm: float) -> tuple[float, ...]:
        """The prism's distances from the conjugate plane, at even times in an exposure."""
        path_mm = [self.carriage.prism_mm(time_s) for time_s in np.linspace(start_s, end_s, 17)]
        fastest_mm = np.abs(np.diff(path_mm)).max() * (len(path_mm) - 1)
        count = min(1 + int(fastest_mm / _SMEAR_STEP_MM), 128)
        return tuple(
            round(self.carriage.prism_mm(time_s) - plane_mm, _POSITION_DECIMALS)
            for time_s in midpoints(start_s, end_s, count)
        )

    def _cube(self, bands: Floats, unit: CubeUnit) -> Cube:
        metadata = CubeMetadata(
            wavelengths_nm=self.truth.bands.centres_nm,
            wavelength_scale="calibrated",
            unit=unit,
            method="truth",
            simulated=True,
            created=self.clock.now(),
            odis_version=__version__,
        )
        return Cube(bands, metadata)
