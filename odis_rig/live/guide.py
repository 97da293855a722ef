"""Guided calibration: the page runs the routines of `odis calibrate`, and shows their prompts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from threading import Event

from odis_rig.acquire.planes import Positioner
from odis_rig.calibrate.keeping import Calibrated
from odis_rig.calibrate.marks import remedies_of
from odis_rig.calibrate.recorder import Request
from odis_rig.core.calibration_record import KINDS, Kind
from odis_rig.core.errors import InputError, OdisError
from odis_rig.core.method import Solver
from odis_rig.files.inputs import open_input
from odis_rig.live.answers import Answers
from odis_rig.live.datasheets import Datasheets
from odis_rig.live.messages import Message
from odis_rig.live.server import Picture, Routes
from odis_rig.rig.calibration import Calibrator
from odis_rig.rig.characterisation import characterise_rig
from odis_rig.rig.hand_control import HandControl
from odis_rig.store.calibration_files import Stored

_USUAL_FRAMES: dict[Kind, int] = {
    "dark": 40,
    "noise": 92,
    "conjugate": 41,
    "dispersion": 54,
    "flat": 36,
    "response": 36,
}
"""The approximate number of frames in each routine, for its progress bar."""


@dataclass
class _Prompt:
    number: int
    request: Request
    done: Event = field(default_factory=Event)
    is_skipped: bool = False


class Guide:
    def __init__(self, control: HandControl, folder: Path, solver: Solver) -> None:
        self._control, self._solver = control, solver
        self._sheets = Datasheets(folder, control.rig.instrument.camera.info)
        self._calibrator = Calibrator(control.rig, announce=self._wait_for_user)
        self._running: str | None = None
        self._fault: dict[str, object] | None = None
        """Why the last step failed. The server keeps this, so that it survives a reload."""
        self._prompt: _Prompt | None = None
        self._prompt_numbers = count(1)

    def table(self) -> Routes:
        return {
            "POST /api/calibrate": self.calibrate,
            "POST /api/calibrate/continue": self.answer_prompt,
            "POST /api/characterise": self.characterise,
            "GET /api/datasheet": self._sheets.values,
            "POST /api/download/datasheet": self._sheets.download,
            "GET /api/calibration": self.result,
            "GET /api/calibration/plot": self.plot,
        }

    def state(self) -> dict[str, object]:
        in_force, prompt = self._control.calibration_state().in_force, self._prompt
        return {
            "in_force": {
                kind: {
                    "name": one.name,
                    "created": one.record.created.isoformat(),
                    "good": Calibrated.of(one).good,
                }
                if (one := in_force.get(kind))
                else None
                for kind in KINDS
            },
            "datasheet": self._sheets.state(one.name for one in in_force.values()),
            "running": self._running,
            "fault": self._fault,
            "prompt": prompt
            and {
                "number": prompt.number,
                "text": prompt.request.instruction,
                "target": prompt.request.scene or "cap",
                "lamp": "lines" if prompt.request.lamp and not prompt.request.white else "white",
            },
            "usual_tile": self._calibrator.usual_tile,
        }

    def calibrate(self, kind: Kind, answers: Answers) -> None:
        """Run a routine to its end. Invalid answers are refused before it starts."""
        calibrator = self._calibrator
        source = (
            answers.light_source(self._calibrator.rig.optics)
            if kind in ("conjugate", "dispersion")
            else None
        )
        reference = answers.white_reference(calibrator.rig.optics) if kind == "response" else None
        routines: dict[Kind, Callable[[], Calibrated]] = {
            "dark": calibrator.dark,
            "noise": calibrator.noise,
            "conjugate": lambda: calibrator.conjugate(source),
            "dispersion": lambda: calibrator.dispersion(source),
            "flat": calibrator.flat,
            "response": lambda: calibrator.response(reference),
        }
        self._run(kind, "Calibrating", routines[kind], _USUAL_FRAMES[kind])

    def characterise(self, answers: Answers) -> None:
        control, source = self._control, answers.light_source(self._calibrator.rig.optics)

        def measure() -> None:
            sheet = characterise_rig(
                control.rig,
                source,
                solver=self._solver,
                ask=self._wait_for_user,
                advance=control.advance,
            )
            self._sheets.save(sheet)

        self._run("datasheet", "Measuring the rig", measure, None)

    def answer_prompt(self, prompt: int, skip: bool = False) -> None:
        """Answer the prompt of this number, so that a double click cannot answer the next too."""
        if (waiting := self._prompt) and waiting.number == prompt:
            self._prompt, waiting.is_skipped = None, skip
            waiting.done.set()

    def result(self, kind: Kind) -> dict[str, object]:
        calibrated = Calibrated.of(self._stored(kind))
        marks = calibrated.marks
        return {
            "figures": [
                {"label": one.label, "text": one.text, "mark": marks.get(one.key)}
                for one in calibrated.figures
            ],
            "remedies": remedies_of(marks.values()),
            "notes": calibrated.notes,
        }

    def plot(self, kind: Kind) -> Picture:
        with open_input(self._stored(kind).plot_path) as stream:
            return Picture(stream.read())

    def _stored(self, kind: Kind) -> Stored:
        if not (stored := self._control.calibration_state().in_force.get(kind)):
            raise InputError("This step has no result yet. Press Start to measure it.")
        return stored

    def _run(self, step: str, activity: str, job: Callable[[], object], frames: int | None) -> None:
        def named_job() -> None:
            self._running, self._fault = step, None
            try:
                job()
                Positioner(control.rig.instrument, control.planes).go_to("conjugate")
            except OdisError as error:
                self._fault = {"step": step, "message": Message.of_error(error)}
                raise
            finally:
                self._running = self._prompt = None

        control = self._control
        control.run(activity, named_job, frames=frames)

    def _wait_for_user(self, request: Request) -> bool:
        """Return False if the user skips the target, which only the datasheet allows."""
        prompt = self._prompt = _Prompt(next(self._prompt_numbers), request)
        self._control.wait_for(prompt.done)
        return not prompt.is_skipped
