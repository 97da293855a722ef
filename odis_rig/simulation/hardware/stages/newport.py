"""A Newport SMC100 at address 1. A CONEX-CC answers the same commands."""

import re

from odis_rig.simulation.hardware.stages.base import Ending, StageSimulator


class NewportSimulator(StageSimulator):
    top_speed_mm_s = 25.0
    _state = "0A"
    _error_bits = 0
    _last_error = "@"

    def restart(self) -> None:
        super().restart()
        self._state = "0A"
        self._say("\0")

    def _receive(self, byte: int) -> None:
        if (line := self._take_line(byte)) is None:
            return
        parts = re.fullmatch(r"(\d{0,2})([A-Z]{2})(\?|-?\d+\.?\d*)?\r", line.upper())
        if parts and parts[1] not in ("", "1"):
            return
        if parts and (answer := self._answer(parts[2], parts[3])) is not None:
            self._say(f"1{parts[2]}{answer}\r\n")
            return
        error = self._obey(parts[2], parts[3]) if parts and parts[3] != "?" else "A"
        if error == "A":
            self.malformed.append(line.encode("latin-1"))
        self._last_error = error or self._last_error

    def _answer(self, command: str, argument: str | None) -> str | None:
        match command, argument:
            case "TS", _:
                bits, self._error_bits = self._error_bits, 0
                return f"{bits:04X}{self._state}"
            case "TE", _:
                error, self._last_error = self._last_error, "@"
                return error
            case "TP", _:
                return f"{self.position_mm:.5f}"
            case "VE", _:
                return " SMC_CC - Controller-driver version 3.1.2"
            case "ID", "?":
                return "TRA25CC"
            case "VA" | "AC", "?":
                return f"{self.speed_mm_s if command == 'VA' else self.acceleration_mm_s2:g}"
            case "SL" | "SR", "?":
                return f"{self.travel_mm[command == 'SR']:g}"
        return None

    def _obey(self, command: str, argument: str | None) -> str | None:
        """Run a command, and return its error code, if any."""
        kind = {"0": "H", "1": "L", "2": "M"}.get(self._state[0], "K")
        kind = "J" if self._state in ("3C", "3D") else kind
        match command, kind, argument:
            case "RS", _, None:
                self.restart()
            case "OR", "H", None:
                self._state = "1E"
                self._start_home()
            case "ST", "L" | "M", None:
                self._state = "0B" if kind == "L" else "33"
                self._halt()
            case "MM", "J" | "K", "0" | "1":
                self._state = "3C" if argument == "0" else "34"
            case "PA" | "VA" | "AC", "K", str():
                return self._set(command, float(argument))
            case "OR" | "ST" | "MM" | "PA" | "VA" | "AC", _, _:
                return kind
            case _:
                return "A"
        return None

    def _set(self, command: str, value: float) -> str | None:
        if command == "PA":
            if not self._can_reach(value):
                return "G"
            self._state = "28"
            self._start(value)
        elif value <= 0 or (command == "VA" and value > self.top_speed_mm_s):
            return "C"
        elif command == "VA":
            self.speed_mm_s = value
        else:
            self.acceleration_mm_s2 = value
        return None

    def _motion_ended(self, homing: bool, ending: Ending) -> None:
        if homing:
            self._state, self._error_bits = ("32", 0) if self.referenced else ("0B", 0x40)
        elif ending == "stall":
            self._state, self._error_bits = "3D", 0x20
        elif ending == "limit":
            self._state, self._error_bits, self.referenced = "0F", 0x02, False
        else:
            self._state = "33"
