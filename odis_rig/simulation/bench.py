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
"""The step in which a moving prism is rendered. It shifts blue light by under a pixel."""
_POSITION_DECIMALS = 3
"""A micrometre is under 0.01 px, and rounding to it lets images be reused."""
_REAL_TIME_TOLERANCE_MM = 0.01
"""This exceeds any stage's scatter, so that each plane is rendered only once in real time."""
_FAULT_WITHIN_MM = 0.25


@dataclass(frozen=True)
class _ActiveSetup:
    """A setup, with the times at which its lamp level, its ball and its scene were set."""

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
    """The start times of the affected exposures. The camera may read one out twice."""


class SimulatedBench:
    """A simulated rig, with its scene, lamp, prism, stage and camera.

    An open simulated rig has one as ``rig.bench``. Use it to change the scene, to add faults, and
    to get the true values. Build one yourself only to choose the rig's parameters with `truth`.

    Parameters
    ----------
    profile
        The rig's profile as it was written, without calibrated values. The true conjugate plane
        lies near the profile's.
    options
        The scene, the lamp and the seeds.
    clock
        The clock of all its devices. The default is a virtual clock, or the real one with
        ``options.real_time``.
    truth
        The rig's true parameters. The default is the default rig, or the random rig of
        ``options.rig_seed``.

    Raises
    ------
    OdisError
        If the scene or the lamp cannot be used, or the profile's region does not fit the sensor or
        the binning.

    Notes
    -----
    The attributes ``camera`` and ``stage`` are the simulated `Camera` and `Stage`. ``truth`` is the
    `RigTruth`, ``clock`` is the clock, and ``carriage`` models the stage's mechanics.

    The sensor has 2016 × 2016 pixels. Its values have 14 bits, so they step by 4 DN and end at
    65532 DN. A readout takes 56 ms, and the stage moves at 20 mm/s. A frame that is taken during a
    move is smeared.

    Examples
    --------
    >>> from odis_rig.simulation.lamps import LampLevel
    >>> with odis.open_rig(simulate=True) as rig:
    ...     bench = rig.bench
    ...     bench.show(scene="pinholes", lamp="led", level=LampLevel(flicker_depth=0.3))
    ...     bench.spoil(7.0, offset_px=(0, 3))  # The scene jumps in the next frame at +7 mm.
    ...     position_mm = bench.stage.move_to(bench.true_conjugate_mm + 7)
    ...     frame = bench.camera.expose(0.5)
    >>> frame.pixels.shape
    (512, 512)
    """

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
        self._active = _ActiveSetup(setup, self._view_of(setup), now_s, now_s, now_s)
        self._faults: list[_Fault] = []

    @property
    def setup(self) -> Setup:
        """The present scene and light, with one attribute for each change that `show` takes."""
        return self._active.setup

    def instrument(self) -> Instrument:
        """Return the simulated devices in the form that an open rig holds them.

        Returns
        -------
        Instrument
            The profile, the camera, the stage and the clock.
        """
        return Instrument(self.profile, self.camera, self.stage, self.clock)

    def show(self, **changes: Any) -> None:
        """Change the scene, the light or the prism, from now on.

        Parameters
        ----------
        **changes
            Any of the keywords in the notes. Everything else stays as it is.

        Raises
        ------
        OdisError
            If a keyword is unknown, or a value cannot be used.

        Notes
        -----
        All lengths in pixels are in unbinned pixels.

        ================================ =======================================================
        Keyword                          Effect
        ================================ =======================================================
        ``scene``, ``lamp``, ``lux``     The same as in `SimulationOptions`.
        ``cards=True``                   Adds the black cards.
        ``capped=True``                  Covers the lens.
        ``level=LampLevel(...)``         Gives the lamp steps, drift or flicker.
        ``offset_px=(down, right)``      Displaces the whole scene.
        ``ball_px_per_s=(down, right)``  Adds a moving ball, which starts at the frame's centre.
        ``lamp_outside=True``            Adds a bright lamp just outside the frame.
        ``filter_nm=(480, 620)``         Adds a filter that passes 50% at these wavelengths.
        ``knock_px=(along, across)``     Adds a prism shift. At 7 mm of travel, all wavelengths
                                         move this far along and across the dispersion.
        ``plane_moved_mm=0.2``           Moves the conjugate plane to a higher stage position.
        ``tile_field=region``            Adds the white tile, where the scene ``"edge-tile"``
                                         has it in that region of the sensor.
        ================================ =======================================================
        """
        self._active = self._changed(changes, self.clock.monotonic_s())

    def spoil(self, travel_mm: float, *, times: float = 1, **changes: Any) -> None:
        """Apply changes only during the next exposures at one plane, to simulate a fault.

        Parameters
        ----------
        travel_mm
            The plane, as the prism's distance from the true conjugate plane in mm. Exposures that
            start within 0.25 mm of it are affected.
        times
            The number of exposures to affect. With ``math.inf``, taking the frame again never
            helps.
        **changes
            Any of the keywords of `show`. Here, ``plane_moved_mm`` gives a frame that is taken at a
            wrong position.

        Raises
        ------
        OdisError
            If a keyword is unknown, or a value is out of range.
        """
        self.setup.changed(**changes)  # Validate now, and not during a capture.
        self._faults.append(_Fault(travel_mm, times, changes))

    def frame(
        self, start_s: float, exposure_s: float, settings: CameraSettings | None = None
    ) -> NDArray[np.uint16]:
        """Render one frame with its noise, without advancing the clock.

        ``camera.expose`` calls this, and is the usual way to take a frame.

        Parameters
        ----------
        start_s
            The start of the exposure, in seconds on ``clock.monotonic_s()``.
        exposure_s
            The exposure in seconds.
        settings
            The camera's region, binning, gain and black level. The default is the profile's.

        Returns
        -------
        numpy.ndarray
            The frame in DN, as uint16 of shape (rows, columns).

        Raises
        ------
        OdisError
            If the region does not fit the sensor or the binning.
        """
        settings = settings or self._settings
        sensor.check_region(settings.region, settings.binning)
        self.carriage.catch_up()
        pattern = sensor.pixel_pattern(self.truth, settings.region)
        mean_e = pattern.dark_e_per_s * np.float32(exposure_s)
        active = self._active_from(start_s)
        if lux_s := active.lux_s(start_s, exposure_s):
            plane_mm = self._plane_mm + active.setup.plane_moved_mm
            travels_mm = self._travels_mm(start_s, start_s + exposure_s, plane_mm)
            moment = active.moment(start_s, exposure_s)
            image = active.view.image(settings.region, travels_mm, moment)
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
        """Return the true cube in sensor signal: each band's part of a noise-free PAN frame.

        The bands include the PAN frame's blur, but no stray light.

        Parameters
        ----------
        exposure_s
            The exposure in seconds.
        start_s
            The start of the exposure, in seconds on ``clock.monotonic_s()``. The default is now.
        shaded
            Whether to include the vignetting. Use False to compare with a cube from a rig that has
            a flat calibration.

        Returns
        -------
        Cube
            Its ``bands`` have the shape (bands, rows, columns), in DN above the black level.
        """
        start_s = self.clock.monotonic_s() if start_s is None else start_s
        region = self._settings.region
        gain = sensor.system_gain_dn_per_e(self.truth, self._settings.gain_db)
        bands = self._active.view.signal(region, self._active.moment(start_s, exposure_s))
        bands *= gain * self._active.lux_s(start_s, exposure_s)
        if shaded:
            shape = region.rows, region.columns
            bands *= imaging.shading(self.truth, region.top, region.left, shape)
        return self._cube(sensor.binned(bands, self._settings.binning), "sensor signal")

    def true_reflectance(self, *, at_s: float | None = None) -> Cube:
        """Return the scene's true reflectance in the rig's bands.

        Each band is a mean over its wavelengths, weighted by the filter and the sensor's
        sensitivity.

        Parameters
        ----------
        at_s
            The time, in seconds on ``clock.monotonic_s()``. The default is now.

        Returns
        -------
        Cube
            Its ``bands`` have the shape (bands, rows, columns). A perfect white would be 1.
        """
        binning = self._settings.binning
        moment = self._active.moment(self.clock.monotonic_s() if at_s is None else at_s, 0.0)
        bands = self._active.view.reflectance(self._settings.region, moment)
        return self._cube(sensor.binned(bands, binning) / binning**2, "reflectance")

    @property
    def true_conjugate_mm(self) -> float:
        """The true conjugate plane in mm, as a stage reading when approached as in a capture."""
        lag_mm = math.copysign(self.truth.backlash_mm / 2, self.profile.planes.travel_mm)
        return self._plane_mm - lag_mm

    def true_calibration(
        self, exposure_s: float, travel_mm: float | Sequence[float] | None = None
    ) -> Calibration:
        """Return what perfect calibrations would have measured.

        It does not include a prism shift (``knock_px``) or a moved plane (``plane_moved_mm``).

        Parameters
        ----------
        exposure_s
            The exposure in seconds, on which the dark signal depends.
        travel_mm
            For a pair, one number: the stage's move from `true_conjugate_mm`, in mm. The prism
            moves less than this, by the backlash. For a sweep, a list: the prism's true distance
            from the conjugate plane in each dispersed frame. The default is the profile's travel.

        Returns
        -------
        Calibration
            The true dispersion with its geometry, the filter's edges, the noise, the dark signal,
            the pixel gain and the shading. It has no white reference.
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
        """Return the prism's true distance from the conjugate plane.

        Parameters
        ----------
        time_s
            The time, in seconds on ``clock.monotonic_s()``. The default is now.

        Returns
        -------
        float
            The distance in mm, which is positive towards higher stage positions.
        """
        return self.carriage.prism_mm(time_s) - self._plane_mm - self.setup.plane_moved_mm

    def _view_of(self, setup: Setup) -> SetupImages:
        tolerance_mm = _REAL_TIME_TOLERANCE_MM if self.options.real_time else 0.0
        return SetupImages(setup, self.truth, self._settings.region, tolerance_mm)

    def _changed(self, changes: dict[str, Any], now_s: float) -> _ActiveSetup:
        before, setup = self._active, self.setup.changed(**changes)
        return _ActiveSetup(
            setup,
            before.view if setup.lights_like(before.setup) else self._view_of(setup),
            now_s if "level" in changes else before.level_since_s,
            now_s if "ball_px_per_s" in changes else before.ball_since_s,
            now_s if "scene" in changes else before.scene_since_s,
        )

    def _active_from(self, start_s: float) -> _ActiveSetup:
        changes: dict[str, Any] = {}
        for fault in self._faults:
            here = abs(self.true_travel_mm(start_s) - fault.travel_mm) <= _FAULT_WITHIN_MM
            if here and len(fault.starts_s | {start_s}) <= fault.times:
                fault.starts_s.add(start_s)
                changes |= fault.changes
        return self._changed(changes, start_s) if changes else self._active

    def _travels_mm(self, start_s: float, end_s: float, plane_mm: float) -> tuple[float, ...]:
        """Sample the prism's distance from the conjugate plane evenly over an exposure."""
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
