"""Runs the calibration routines on an open rig, with a user or a simulated bench to help."""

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
    """By default a fluorescent lamp. A simulated rig of another range has lasers that span it."""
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
    """A refusal or a failure stores nothing, so the calibration in force stays."""

    rig: Rig
    ask: Callable[[str], None] = lambda instruction: None
    """Shows an instruction, and returns once it is done. A simulated bench obeys by itself."""
    sim_scene: str | None = None
    sim_lamp: str | None = None
    """Stay in front of a simulated lens, whatever the routine asks for, but for white light."""
    announce: Callable[[Request], object] = lambda request: None
    """Like `ask`, but it gets the whole request, and also once a simulated bench has obeyed."""

    def dark(self, exposure_s: float = DARK_EXPOSURE_S) -> Calibrated:
        return self._run(partial(measure_dark, exposure_s=exposure_s))

    def noise(self, lux: float | None = None) -> Calibrated:
        check_lux(lux)
        return self._run(partial(measure_noise, lux=lux))

    def conjugate(self, source: Source | None = None) -> Calibrated:
        return self._run(partial(measure_conjugate, source=source_for(self.rig, source)))

    def dispersion(
        self,
        source: Source | None = None,
        exposure_s: float | None = None,
        export: Export | None = None,
    ) -> Calibrated:
        source = source_for(self.rig, source)
        return self._run(partial(measure_dispersion, source=source, exposure_s=exposure_s), export)

    def flat(self, exposure_s: float | None = None) -> Calibrated:
        return self._run(partial(measure_flat, exposure_s=exposure_s))

    def response(
        self,
        reference: WhiteReference | None = None,
        exposure_s: float | None = None,
        lux: float | None = None,
    ) -> Calibrated:
        """`lux` is a meter's reading at the tile, against which captures' readings are held."""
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
        return str(WHITE_REFLECTANCE) if self.rig.instrument.camera.info.simulated else "paper"

    def everything(
        self,
        source: Source | None = None,
        reference: WhiteReference | None = None,
        dark_exposure_s: float = DARK_EXPOSURE_S,
        first: Kind = "dark",
    ) -> Iterator[Calibrated]:
        """The routines in the order that a new rig needs, each as it ends."""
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
                raise CalibrationError(f'{error} Then carry on with `first="{kind}"`.') from error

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
