"""Calibrating a rig: each routine measures, then stores its result and its plot."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from odis_rig import __version__
from odis_rig.calibrate import procedures
from odis_rig.calibrate.findings import Findings
from odis_rig.calibrate.plots import write_plot
from odis_rig.calibrate.recorder import Recorder, Request
from odis_rig.calibrate.response import Reference, read_reference
from odis_rig.calibrate.sources import Source, choose_source
from odis_rig.core.calibration_record import (
    KINDS,
    CalibrationRecord,
    DispersionResult,
    Figure,
    Kind,
    Result,
)
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.files.pair_file import compact_planes
from odis_rig.files.tables.dispersion import write_dispersion
from odis_rig.rig.opening import Rig
from odis_rig.simulation.spectra import WHITE_REFLECTANCE
from odis_rig.store.calibration_files import Stored, camera_folder, read_folder, save

DARK_EXPOSURE_S = 0.5
_NOTED_ACROSS_PX = 0.25


@dataclass(frozen=True)
class Calibrated:
    result: Result
    figures: tuple[Figure, ...]
    notes: tuple[str, ...]
    plot: Path
    name: str | None = None
    """In the store. None for recorded frames, which belong to no known camera."""
    simulated: bool = False

    @classmethod
    def of(cls, stored: Stored, *notes: str) -> "Calibrated":
        record = stored.record
        notes = (*record.notes, *notes)
        simulated = record.conditions.simulated
        return cls(record.result, record.figures, notes, stored.plot_path, stored.name, simulated)


@dataclass(frozen=True)
class Calibrator:
    """A refusal stores nothing, so the calibration in force stays."""

    rig: Rig
    ask: Callable[[str], None] = lambda instruction: None
    """Shows an instruction, and returns once it is done. A simulated bench obeys by itself."""
    sim_scene: str | None = None
    sim_lamp: str | None = None
    """Stay in front of a simulated lens, whatever the routine asks for."""

    def dark(self, exposure_s: float = DARK_EXPOSURE_S) -> Calibrated:
        return self._run(lambda recorder: procedures.measure_dark(recorder, exposure_s))

    def noise(self, lux: float | None = None) -> Calibrated:
        return self._run(lambda recorder: procedures.measure_noise(recorder, lux))

    def conjugate(self, source: Source | None = None) -> Calibrated:
        chosen = source or choose_source()
        if len(chosen.lights) > 1:
            raise InputError("The conjugate plane needs all the lines at once, so not filters.")
        return self._run(lambda recorder: procedures.measure_conjugate(recorder, chosen))

    def dispersion(
        self, source: Source | None = None, exposure_s: float | None = None
    ) -> Calibrated:
        chosen = source or choose_source()
        return self._run(lambda one: procedures.measure_dispersion(one, chosen, exposure_s))

    def flat(self, exposure_s: float | None = None) -> Calibrated:
        return self._run(lambda recorder: procedures.measure_flat(recorder, exposure_s))

    def response(
        self, reference: Reference | None = None, exposure_s: float | None = None
    ) -> Calibrated:
        chosen = reference or read_reference(self.usual_tile)
        return self._run(lambda one: procedures.measure_response(one, chosen, exposure_s))

    @property
    def usual_tile(self) -> str:
        return str(WHITE_REFLECTANCE) if self.rig.instrument.camera.info.simulated else "paper"

    def everything(
        self,
        source: Source | None = None,
        reference: Reference | None = None,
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
        for kind in KINDS[KINDS.index(first) :]:
            try:
                yield routines[kind]()
            except CalibrationError as error:
                raise CalibrationError(
                    f"{error} Then carry on with `odis calibrate --from {kind}`."
                ) from error

    def _run(self, measure: Callable[[Recorder], Findings]) -> Calibrated:
        instrument, bench = self.rig.instrument, self.rig.bench
        recorder = Recorder(instrument, self._attend)
        before = dict(bench.setup) if bench else {}
        try:
            findings = measure(recorder)
        finally:
            if bench:
                bench.show(**before)
        record = CalibrationRecord(
            created=instrument.clock.now(),
            odis_version=__version__,
            conditions=recorder.conditions,
            result=findings.result,
            figures=findings.figures,
            notes=findings.notes,
        )
        stored = save(record, findings.planes and compact_planes(findings.planes))
        title = stored.name + " (simulated)" * instrument.simulated
        write_plot(title, findings.panels, stored.plot_path, overwrite=False)
        return Calibrated.of(stored, *_voided(stored))

    def _attend(self, request: Request) -> None:
        bench = self.rig.bench
        if bench is None or not self.rig.instrument.camera.info.simulated:
            self.ask(request.instruction)
        elif request.scene is None:
            bench.show(capped=True)
        else:
            lamp = self.sim_lamp or request.lamp or bench.setup.lamp
            bench.show(scene=self.sim_scene or request.scene, lamp=lamp, capped=False)


def export_curve(calibrated: Calibrated, path: Path, *, overwrite: bool) -> list[str]:
    """Write a dispersion table, and say what such a table cannot hold."""
    assert isinstance(calibrated.result, DispersionResult)
    curve = calibrated.result.dispersion
    write_dispersion(curve, path, overwrite=overwrite)
    notes = [f"Reconstruct with --dispersion {path} --axis rows."] * (curve.axis == "rows")
    if (across_px := curve.greatest_cross_shift_px) > _NOTED_ACROSS_PX:
        notes.append(
            f"The table leaves out the tilt and the shift across, which reach {across_px:.1f} px. "
            "Turn the prism or the camera until the spectra run along the pixels."
        )
    return notes


def _voided(stored: Stored) -> list[str]:
    conditions = stored.record.conditions
    earlier = read_folder(camera_folder(conditions.camera, conditions.stage))[0]
    kinds = sorted({one.record.result.kind for one in earlier} & {"dispersion", "flat"})
    if stored.record.result.kind != "conjugate" or not kinds:
        return []
    commands = " and ".join(f"`odis calibrate {kind}`" for kind in kinds)
    return [f"A new conjugate plane voids what was measured from the old one. Run {commands}."]
