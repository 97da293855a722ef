"""A GRBL 1.1 board built for one axis. A stall is invisible to it, as to the real one."""

import re

from odis_rig.simulation.carriage import Carriage
from odis_rig.simulation.hardware.stages.base import Ending, StageSimulator

_WORK_OFFSET_MM = 3.0
_REPORTS_PER_OFFSET = 10


class GrblSimulator(StageSimulator):
    def __init__(self, carriage: Carriage, travel_mm: tuple[float, float] = (0.0, 25.0)) -> None:
        super().__init__(carriage, travel_mm)
        self.settings = {1: 255, 10: 1, 13: 0, 22: 1, 100: 1600, 110: 1500}
        self.restarts_on_opening = True
        self._reports = 0
        self._awaits_reset = False
        self._lost_mm = 0.0

    def port_opened(self) -> None:
        super().port_opened()
        if self.restarts_on_opening:
            self.restart()

    def restart(self) -> None:
        super().restart()
        self._greet()

    def _greet(self) -> None:
        self._reports, self._awaits_reset = 0, False
        self._input.clear()
        self._say("\r\nGrbl 1.1h ['$' for help]\r\n")
        if not self.referenced:
            self._say("[MSG:'$H'|'$X' to unlock]\r\n")

    def _receive(self, byte: int) -> None:
        if byte == 0x18:
            if self.motion:
                self._say("ALARM:6\r\nok\r\n" if self.motion == "home" else "ALARM:3\r\n")
                super().restart()
            self._greet()
        elif self._awaits_reset or self.motion == "home":
            return
        elif byte == ord("?"):
            self._report()
        elif byte == 0x85:
            self._halt()
        elif (line := self._take_line(byte)) is not None and (verdict := self._obey(line)):
            self._say(f"{verdict}\r\n")

    def _obey(self, line: str) -> str | None:
        if jog := re.fullmatch(r"\$J=G21G90G53X(-?\d+\.?\d*)F(\d+\.?\d*)", line):
            reachable = self._can_reach(float(jog[1]))
            if not (reachable and self.referenced):
                return "error:15" if self.referenced else "error:8"
            self.speed_mm_s = min(float(jog[2]), self.settings[110]) / 60
            steps = round(float(jog[1]) * self.settings[100])
            self._start(steps / self.settings[100] - self._lost_mm)
        elif line == "$H":
            if not self.settings[22]:
                return "error:5"
            self._start_home()
            return None
        elif line == "$$":
            self._say("".join(f"${key}={value}\r\n" for key, value in self.settings.items()))
        else:
            self.malformed.append(line.encode("latin-1"))
            return "error:3"
        return "ok"

    def _report(self) -> None:
        def coordinates(x_mm: float) -> str:
            return (
                f"{x_mm / 25.4:.4f},0.0000,0.0000"
                if self.settings[13]
                else f"{x_mm:.3f},0.000,0.000"
            )

        counted_mm = self.position_mm + self._lost_mm
        state = "Jog" if self.motion else "Idle" if self.referenced else "Alarm"
        if self.settings[10] & 1:
            position = f"MPos:{coordinates(counted_mm)}"
        else:
            position = f"WPos:{coordinates(counted_mm - _WORK_OFFSET_MM)}"
        self._reports += 1
        tells_offset = self._reports % _REPORTS_PER_OFFSET == 2
        offset = f"|WCO:{coordinates(_WORK_OFFSET_MM)}" if tells_offset else ""
        self._say(f"<{state}|{position}|FS:0,0{offset}>\r\n")

    def _motion_ended(self, homing: bool, ending: Ending) -> None:
        if homing and self.referenced:
            self._lost_mm = 0.0
            self._say("ok\r\n")
        elif homing:
            self._say("ALARM:9\r\nok\r\n")
            self._greet()
        elif ending == "stall":
            self._lost_mm = self.targets_mm[-1] - self.position_mm
        elif ending == "limit":
            self.referenced, self._awaits_reset = False, True
            self._say("ALARM:1\r\n[MSG:Reset to continue]\r\n")
