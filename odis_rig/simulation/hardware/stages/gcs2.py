"""A PI controller with one axis, named 1."""

import re

from odis_rig.simulation.hardware.stages.base import Ending, StageSimulator

_UNKNOWN_COMMAND = 2


class Gcs2Simulator(StageSimulator):
    has_reference_switch = True
    _servo_on = False
    _error = 0

    def restart(self) -> None:
        super().restart()
        self._servo_on = False

    def _receive(self, byte: int) -> None:
        if byte == 0x05:
            self._say(f"{int(self.motion is not None)}\n")
        elif byte == 0x07:
            self._say("\xb0\n" if self.motion == "home" else "\xb1\n")
        elif byte == 0x18:
            self._halt()
            self._error = 10
        elif (line := self._take_line(byte)) is not None and self.motion != "home":
            words = line.upper().split()
            if (answer := self._answer(words)) is not None:
                self._say(f"{answer}\n")
            elif error := self._obey(words):
                self._error = error
                if error == _UNKNOWN_COMMAND:
                    self.malformed.append(line.encode("latin-1"))

    def _answer(self, words: list[str]) -> str | None:
        of_the_axis = {
            "POS?": f"{self.position_mm:.6f}",
            "TMN?": self.travel_mm[0],
            "TMX?": self.travel_mm[1],
            "FRF?": int(self.referenced),
            "SVO?": int(self._servo_on),
            "TRS?": int(self.has_reference_switch),
            "ONT?": int(self._servo_on and self.motion is None),
        }
        match words:
            case ["*IDN?"]:
                return "(c)2015 Physik Instrumente (PI) GmbH & Co. KG, C-863.11, 0115500001, 1.3.0"
            case ["CSV?"]:
                return "2.0"
            case ["SAI?"]:
                return "1"
            case ["ERR?"]:
                error, self._error = self._error, 0
                return str(error)
            case [query] | [query, "1"] if query in of_the_axis:
                return f"1={of_the_axis[query]}"
        return None

    def _obey(self, words: list[str]) -> int:
        """Run a command, and return its error code."""
        match words:
            case ["SVO", "1", "0" | "1" as state]:
                self._servo_on = state == "1"
            case ["FRF", "1"] if not self.has_reference_switch:
                return 31
            case ["FRF" | "FNL", "1"]:
                if not self._servo_on:
                    return 5
                self._start_home()
            case ["HLT", "1"] | ["STP"]:
                self._halt()
                return 10
            case ["MOV" | "VEL" as command, "1", value] if re.fullmatch(r"-?\d+\.?\d*", value):
                return self._set(command, float(value))
            case [_, axis, *_] if axis != "1":
                return 15
            case _:
                return _UNKNOWN_COMMAND
        return 0

    def _set(self, command: str, value: float) -> int:
        if command == "VEL":
            if not 0 < value <= 25:
                return 8
            self.speed_mm_s = value
        elif not self._can_reach(value):
            return 7
        elif not (self.referenced and self._servo_on):
            return 5
        else:
            self._start(value)
        return 0

    def _motion_ended(self, homing: bool, ending: Ending) -> None:
        if homing and not self.referenced:
            self._error = 45
        elif ending == "stall":
            self._error, self._servo_on = -1024, False
        elif ending == "limit":
            self._error = 216
