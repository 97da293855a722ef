"""Guided calibration: the routines of `odis calibrate`, with the page to attend to them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from threading import Event
from typing import Literal

from odis_rig.acquire.planes import Positioner
from odis_rig.calibrate.geometry.sources import Source, choose_source
from odis_rig.calibrate.keeping import Calibrated
from odis_rig.calibrate.marks import remedies_of
from odis_rig.calibrate.radiometry.response import WhiteReference, read_white_reference
from odis_rig.calibrate.recorder import Request
from odis_rig.core.calibration_record import KINDS, Kind
from odis_rig.core.errors import InputError
from odis_rig.core.values import Record
from odis_rig.files.inputs import open_input
from odis_rig.live.server import Picture, Routes
from odis_rig.live.transfers import Upload
from odis_rig.rig.calibration import Calibrator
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
"""About how many each routine takes, which sets the pace of its progress bar."""
_NUMBER = r"[0-9]*[.,]?[0-9]+"


class Answers(Record):
    """What the page asks before a step."""

    source: Literal["lamp", "lines", "filters"] = "lamp"
    wavelengths: str = ""
    tile: str | Upload = ""
    """The white tile's reflectance, or "paper"."""

    def light_source(self) -> Source:
        if self.source == "lamp":
            return choose_source()
        try:
            listed_nm = [float(word) for word in re.split(r"[\s,;]+", self.wavelengths.strip())]
        except ValueError:
            raise InputError("Write the wavelengths in nm, as in 450, 532, 635.") from None
        is_lines = self.source == "lines"
        return choose_source(lines=listed_nm) if is_lines else choose_source(filters=listed_nm)

    def white_reference(self) -> WhiteReference:
        if isinstance(self.tile, Upload):
            with self.tile.on_disk() as path:
                return read_white_reference(path)
        # Any other text would be read as the name of a file on the rig's computer.
        if not re.fullmatch(rf"paper|{_NUMBER} ?%?", self.tile.strip()):
            raise InputError("Write the tile's reflectance, as in 0.99 or 99%.")
        return read_white_reference(self.tile)


@dataclass(frozen=True)
class _Prompt:
    number: int
    request: Request
    done: Event = field(default_factory=Event)


class Guide:
    def __init__(self, control: HandControl, folder: Path) -> None:
        self._control, self._folder = control, folder
        self._calibrator = Calibrator(control.rig, announce=self._wait_for_user)
        self._running: str | None = None
        self._prompt: _Prompt | None = None
        self._prompt_numbers = count(1)

    def table(self) -> Routes:
        return {
            "POST /api/calibrate": self.calibrate,
            "POST /api/calibrate/continue": self.carry_on,
            "GET /api/calibration": self.result,
            "GET /api/calibration/plot": self.plot,
        }

    def state(self) -> dict[str, object]:
        in_force, prompt = self._control.standing().in_force, self._prompt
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
            "running": self._running,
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
        """Returns when the routine has ended. Bad answers are refused before it starts."""
        calibrator = self._calibrator
        source = answers.light_source() if kind in ("conjugate", "dispersion") else None
        reference = answers.white_reference() if kind == "response" else None
        routines: dict[Kind, Callable[[], Calibrated]] = {
            "dark": calibrator.dark,
            "noise": calibrator.noise,
            "conjugate": lambda: calibrator.conjugate(source),
            "dispersion": lambda: calibrator.dispersion(source),
            "flat": calibrator.flat,
            "response": lambda: calibrator.response(reference),
        }
        self._run(kind, "Calibrating", routines[kind], _USUAL_FRAMES[kind])

    def carry_on(self, prompt: int) -> None:
        """`prompt` is its number, so that a double click does not answer the next one too."""
        if (waiting := self._prompt) and waiting.number == prompt:
            self._prompt = None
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
        if not (stored := self._control.standing().in_force.get(kind)):
            raise InputError("This step has no result yet. Press Start to measure it.")
        return stored

    def _run(self, step: str, activity: str, job: Callable[[], object], frames: int) -> None:
        def named_job() -> None:
            self._running = step
            try:
                job()
                Positioner(control.rig.instrument, control.planes).go_to("conjugate")
            finally:
                self._running = self._prompt = None

        control = self._control
        control.run(activity, named_job, frames=frames)

    def _wait_for_user(self, request: Request) -> None:
        prompt = self._prompt = _Prompt(next(self._prompt_numbers), request)
        self._control.wait_for(prompt.done)
