"""Runs the calibration routines on an open rig, real or simulated."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from odis_rig.calibrate.findings import Findings
from odis_rig.calibrate.geometry.conjugate import measure_conjugate
from odis_rig.calibrate.geometry.dispersion import measure_dispersion
from odis_rig.calibrate.geometry.sources import Source, choose_source, simulated_lasers
from odis_rig.calibrate.keeping import Calibrated, Export, keep
from odis_rig.calibrate.radiometry.flat import measure_flat
from odis_rig.calibrate.radiometry.response import (
    WhiteReference,
    measure_response,
    read_white_reference,
)
from odis_rig.calibrate.recorder import Recorder, Request
from odis_rig.calibrate.sensor.dark import measure_dark
from odis_rig.calibrate.sensor.noise import measure_noise
from odis_rig.core.calibration_record import KINDS, Kind
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.units import check_lux
from odis_rig.core.values import check_kind
from odis_rig.rig.opening import Rig
from odis_rig.simulation.spectra import WHITE_REFLECTANCE

DARK_EXPOSURE_S = 0.5


def source_for(rig: Rig, given: Source | None) -> Source:
    """Return the given source, or by default a fluorescent lamp.

    A simulated rig with other bands than the paper's defaults to lasers that span its range.
    """
    check_kind("source", given, Source)
    if given and given.form.optics != rig.optics:
        raise InputError(
            "The source was chosen for other optics than the rig's. Give choose_source the "
            "argument optics=rig.optics."
        )
    if given is None and rig.instrument.camera.info.simulated and not rig.optics.is_papers:
        return simulated_lasers(rig.optics)
    return given or choose_source(optics=rig.optics)


@dataclass(frozen=True)
class Calibrator:
    """Run the calibration routines on an open rig, and store their results.

    Each routine asks you to put a target in front of the lens, takes its frames, and stores its
    result with a plot. Later captures use the stored result. A real rig needs `dark` and
    `dispersion` before it gives a cube. `everything` runs all six routines in order.

    Parameters
    ----------
    rig
        An open rig, from `open_rig`.
    ask
        A function that gets each instruction as text, shows it, and returns when the user has
        carried it out. The default does not wait, so give one for a real rig. It is not called for
        a simulated camera, because the simulator sets up each target itself.
    sim_scene
        A simulated scene that replaces every target. By default, each routine gets the target that
        it asks for.
    sim_lamp
        A simulated lamp that replaces the lamp of every routine, except where `dispersion` asks for
        white light. By default, each routine gets the lamp that it asks for.
    announce
        A function that gets the whole `Request` after its target has been set up. Unlike `ask`, it
        is also called on a simulated rig.

    Notes
    -----
    A routine that is refused, fails or is interrupted stores nothing, so the earlier calibration
    stays in force. A result that is usable but poor is stored, and its ``good`` is False. All
    uncertainties are one standard deviation.

    Examples
    --------
    >>> def ask(instruction):
    ...     input(f"{instruction} Then press Enter.")
    >>> with odis.open_rig("my-profile") as rig:  # doctest: +SKIP
    ...     calibrator = odis.Calibrator(rig, ask)
    ...     calibrator.dark()
    ...     measured = calibrator.dispersion(odis.choose_source(lines="450,532,635"))
    >>> print(measured.good, measured.result.dispersion.mean_step_px)  # doctest: +SKIP
    """

    rig: Rig
    ask: Callable[[str], None] = lambda instruction: None
    sim_scene: str | None = None
    sim_lamp: str | None = None
    announce: Callable[[Request], object] = lambda request: None

    def dark(self, exposure_s: float = DARK_EXPOSURE_S) -> Calibrated:
        """Measure the black level, each pixel's dark signal, and the hot and stuck pixels.

        The lens must be capped. One result serves every exposure. Repeat the routine after you
        change the gain, the binning or the black level, or when the sensor's temperature has
        changed by more than 3 °C.

        Parameters
        ----------
        exposure_s
            The exposure of the main set of frames, in seconds. If you will capture with exposures
            over 10 s, give the longest of them.

        Returns
        -------
        Calibrated
            The stored result.

        Raises
        ------
        OdisError
            If light reaches the sensor, the dark frames are clipped at zero, the camera cannot take
            the exposure, or a device fails.

        Notes
        -----
        Each pixel's dark signal is modelled as an offset plus a current times the exposure. The
        routine takes 16 frames at the camera's shortest exposure, 16 at `exposure_s`, and 8 at 4 s
        if that is longer. By default this takes about 45 s. It keeps only the part of the pattern
        that is stronger than the noise of these frames.

        Hot and stuck pixels are masked in every capture. Pixels that do not respond to light are
        found by `flat`.
        """
        return self._run(partial(measure_dark, exposure_s=exposure_s))

    def noise(self, lux: float | None = None) -> Calibrated:
        """Measure the gain, read noise, offset, full well, linearity and dark current.

        The routine asks for an evenly lit white field, and then for the lens cap.

        Parameters
        ----------
        lux
            A light meter's reading on the white field, in lux. If it is given, the result also
            states the electrons per lux and second.

        Returns
        -------
        Calibrated
            The stored result.

        Raises
        ------
        OdisError
            If the light is too bright, too dim or unsteady, the sensor is not linear, or a device
            fails.

        Notes
        -----
        The method is the photon transfer of EMVA 1288, on the central 256 × 256 pixels. It takes
        two frames at each of 33 exposures that reach saturation, and then dark frames. The gain is
        the slope of the variance against the signal, up to 70% of saturation. The full well is the
        signal with the greatest variance. If the converter clips first, it is the converter's
        limit.
        """
        check_lux(lux)
        return self._run(partial(measure_noise, lux=lux))

    def conjugate(self, source: Source | None = None) -> Calibrated:
        """Measure the conjugate plane, and the stage's backlash and repeatability.

        The routine asks for a grid of pinholes or slits under a line source. Run `dispersion` after
        it, because a new conjugate plane cancels the calibrations that were measured from the old
        one.

        Parameters
        ----------
        source
            The line source, from `choose_source`. Its lines must all shine at once, so band-pass
            filters cannot be used. The default is the same as for `dispersion`.

        Returns
        -------
        Calibrated
            The stored result. The plane is the stage's reading when it arrives from the side of the
            dispersed frame, as it does in a capture.

        Raises
        ------
        OdisError
            If the source cannot be used, the grid or the plane is not found, or a device fails.

        Notes
        -----
        The routine first searches for the sharpest spots, within 1.8 mm of the profile's
        ``conjugate_mm``. Sharpness changes little near the plane. So it then measures the distance
        between the lines at 15 positions, moving out and back, and extrapolates that distance to
        zero. The repeatability includes the noise of this fit.
        """
        return self._run(partial(measure_conjugate, source=source_for(self.rig, source)))

    def dispersion(
        self,
        source: Source | None = None,
        exposure_s: float | None = None,
        export: Export | None = None,
    ) -> Calibrated:
        """Measure the dispersion curve, its variation over the frame, and the filter's edges.

        The routine asks for a grid of pinholes or slits under a line source. Then it asks for the
        same grid in white light, from a white LED, daylight or a halogen lamp.

        Parameters
        ----------
        source
            The line source, from `choose_source`. The default is a fluorescent lamp. On a simulated
            rig with other optics than the default ones, it is lasers that span the bands.
        exposure_s
            The exposure under the line source, in seconds. By default it is chosen automatically.
        export
            A function that gets the routine's findings, writes a file from them, and returns a list
            of notes. If it fails, nothing is stored. By default no such file is written.

        Returns
        -------
        Calibrated
            The stored result. Its ``result.dispersion`` is the curve at the centre of the frame.

        Raises
        ------
        OdisError
            If the source was chosen for other optics, a device fails, or the frames fail one of the
            checks in the notes.

        Notes
        -----
        The stage visits five positions on the side of the profile's travel. It then goes beyond the
        conjugate plane, as far as the travel or the soft limit. If there is room for less than 15%
        of the travel there, that side is not measured, and a real rig cannot take sweeps.

        Each spot in a dispersed frame is fitted as the same spot in the PAN frame, convolved with
        the source's spectrum. The strengths of the lines are free in this fit.

        The result is refused in these cases:

        - The spots do not fit the source's spectrum, as with another lamp.
        - The shape of the curve, or an edge of the filter, shows that a given wavelength is wrong.
        - A spot lies over 1.5 px from the smooth geometry. The target may have moved, or the prism
          may be loose.
        - The colours in the PAN frame lie over 0.6 px apart, so the conjugate plane is wrong.
        - The source is a lamp, and the light was not changed to white. With lasers or filters, the
          result is then stored without the filter's edges.
        """
        source = source_for(self.rig, source)
        return self._run(partial(measure_dispersion, source=source, exposure_s=exposure_s), export)

    def flat(self, exposure_s: float | None = None) -> Calibrated:
        """Measure the pixel gain, the shading, the dead pixels and the planes' throughput ratio.

        The routine asks for a white field. Light it evenly, because uneven light would be taken as
        shading. Run `dispersion` first, so that the throughput ratio can be corrected for the
        prism's stretch of the image.

        Parameters
        ----------
        exposure_s
            The exposure in seconds. By default it is chosen automatically.

        Returns
        -------
        Calibrated
            The stored result.

        Raises
        ------
        OdisError
            If a real rig has no dark calibration, the field is uneven, the light is unsteady, too
            bright or too dim, or a device fails.

        Notes
        -----
        Shading is the smooth part of the PAN frame, and is divided out of each cube. Pixel gain is
        the rest, including dust on the sensor, and is divided out of the frames. Neither depends on
        the lamp.
        """
        return self._run(partial(measure_flat, exposure_s=exposure_s))

    def response(
        self,
        reference: WhiteReference | None = None,
        exposure_s: float | None = None,
        lux: float | None = None,
    ) -> Calibrated:
        """Measure a white tile, so that cubes hold reflectance or relative radiance.

        The routine asks for a small white tile on black. Only the tile's edges show its spectrum,
        so it must not fill the frame. About 30 px wide is best. Light it as you will light your
        samples, and put it where it can stay in the frame. Each later capture then measures its own
        light on the tile.

        Parameters
        ----------
        reference
            The tile's reflectance, and optionally the lamp's spectrum, from `read_white_reference`.
            The default is given by `usual_tile`.
        exposure_s
            The exposure in seconds. By default it is chosen automatically.
        lux
            A light meter's reading at the tile, in lux. A later capture without the tile is refused
            if its own reading differs. By default no reading is stored, except that a simulated rig
            stores its own light level.

        Returns
        -------
        Calibrated
            The stored white reference.

        Raises
        ------
        OdisError
            If the reference was read for other bands, a calibration that it needs (`dark` or
            `dispersion`) is missing, the tile is not found, or a device fails.

        Notes
        -----
        A band is marked as weak if it has under a fifth of the mean signal, or is uncertain by over
        25%. Reflectance holds at any exposure, but only under the same light. Relative radiance
        holds under any lamp. Measure it with a lamp that has a smooth spectrum, such as halogen.
        """
        check_lux(lux)
        reference = self._checked(reference)
        if lux is None and self.rig.bench and self.rig.instrument.camera.info.simulated:
            lux = self.rig.bench.setup.lux or None
        calibrated = self._run(
            partial(measure_response, reference=reference, exposure_s=exposure_s, lux=lux)
        )
        self.rig.place_simulated_tile()
        return calibrated

    @property
    def usual_tile(self) -> str:
        """The tile that `response` assumes: ``"paper"``, or ``"0.9"`` on a simulated rig."""
        return str(WHITE_REFLECTANCE) if self.rig.instrument.camera.info.simulated else "paper"

    def everything(
        self,
        source: Source | None = None,
        reference: WhiteReference | None = None,
        dark_exposure_s: float = DARK_EXPOSURE_S,
        first: Kind = "dark",
    ) -> Iterator[Calibrated]:
        """Run the six routines in the order that a new rig needs.

        The order is `dark`, `noise`, `conjugate`, `dispersion`, `flat` and `response`. This is a
        generator, so nothing runs until you loop over it.

        Parameters
        ----------
        source
            The line source for `conjugate` and `dispersion`, with the same default.
        reference
            The white tile for `response`, with the same default.
        dark_exposure_s
            The exposure for `dark`, in seconds.
        first
            The name of the routine to start with. Use it to continue after a refusal.

        Yields
        ------
        Calibrated
            Each routine's result, as soon as it is stored.

        Raises
        ------
        OdisError
            If an argument cannot be used, or a routine fails. The results of the earlier routines
            stay stored.
        """
        routines: dict[Kind, Callable[[], Calibrated]] = {
            "dark": lambda: self.dark(dark_exposure_s),
            "noise": self.noise,
            "conjugate": lambda: self.conjugate(source),
            "dispersion": lambda: self.dispersion(source),
            "flat": self.flat,
            "response": lambda: self.response(reference),
        }
        if first not in KINDS:
            raise InputError(f"There is no routine {first!r}. Choose one of: {', '.join(KINDS)}.")
        self._checked(reference)
        if KINDS.index(first) <= KINDS.index("dispersion"):
            source_for(self.rig, source)
        for kind in KINDS[KINDS.index(first) :]:
            try:
                yield routines[kind]()
            except CalibrationError as error:
                raise CalibrationError(f'{error} Then continue with `first="{kind}"`.') from error

    def _checked(self, reference: WhiteReference | None) -> WhiteReference:
        check_kind("reference", reference, WhiteReference)
        if reference and reference.bands != self.rig.optics.wavelengths:
            raise InputError(
                "The reference was read for other bands than the rig's. Give "
                "read_white_reference the argument optics=rig.optics."
            )
        return reference or read_white_reference(self.usual_tile, optics=self.rig.optics)

    def _run(
        self, measure: Callable[[Recorder], Findings], export: Export | None = None
    ) -> Calibrated:
        instrument, bench = self.rig.instrument, self.rig.bench
        recorder = Recorder(instrument, self._attend)
        before = dict(bench.setup) if bench else {}
        try:
            findings = measure(recorder)
        finally:
            if bench:
                bench.show(**before)
        return keep(findings, recorder.conditions, instrument.clock.now(), export)

    def _attend(self, request: Request) -> None:
        bench = self.rig.bench
        if bench is None or not self.rig.instrument.camera.info.simulated:
            self.ask(request.instruction)
        elif request.scene is None:
            bench.show(capped=True)
        else:
            lamp = (None if request.white else self.sim_lamp) or request.lamp or bench.setup.lamp
            scene = self.sim_scene or request.scene
            bench.show(scene=scene, lamp=lamp, capped=False, cards=False, tile_field=None)
        self.announce(request)
