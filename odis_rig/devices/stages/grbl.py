"""GRBL 1.1 boards. Positions are machine coordinates, which are often negative.

The driver never unlocks an alarm, and changes no setting. The board must have homing enabled
($22=1) and must keep its motor powered ($1=255). It must be homed after each opening of its port.
"""

import re
from contextlib import suppress

from odis_rig.core.camera import DeviceInfo
from odis_rig.core.errors import DeviceError, ProfileError
from odis_rig.core.profile import StageProfile
from odis_rig.devices.clock import Clock
from odis_rig.devices.stages.controller import Status
from odis_rig.devices.stages.link import NUMBER, SerialLink, printable

_AXES = ("X", "Y", "Z")
_RESET, _CANCEL_JOG = b"\x18", b"\x85"
_BOOT_S = 1.0
_REPORT_INTERVAL_S = 0.2
_REPORTS_PER_OFFSET = 31
_INCHES, _HOMING_ENABLED, _STEPS_PER_MM, _TOP_MM_PER_MIN = 13, 22, 100, 110
_IDLE_DELAY, _NEVER_RELEASE = 1, 255
_BANNER = r".*Grbl\S* (\S+) \[.*"
_VERDICT = r"ok|error:(\d+)"
_TRIPLE = rf"{NUMBER},{NUMBER},{NUMBER}"
_REPORT = rf"<(\w+)(?::\d)?\|([MW])Pos:({_TRIPLE})[^<>]*>"
_NOTICE = re.compile(rf"{_VERDICT}|<.*>|\[.*\]|>.*")
_ALARMS = {1: "limit switch", 2: "outside the board's soft limits", 3: "reset while moving"}
_REFUSALS = {
    8: "the board is in alarm. Home it again.",
    15: "that is outside the board's travel. The profile's limits_mm are machine coordinates, "
    "which stock firmware makes negative.",
}


class GrblController:
    def __init__(self, profile: StageProfile, clock: Clock) -> None:
        self._profile = profile
        self._clock = clock
        self._axis = (profile.axis or "X").upper()
        if self._axis not in _AXES:
            raise ProfileError(f"A GRBL axis is X, Y or Z, but stage.axis is {self._axis}.")
        self._index = _AXES.index(self._axis)
        self._settings: dict[int, float] = {}
        self._referenced = self._homing = self._restarting = self._cancelling = False
        self._fault: str | None = None
        self._position_mm = 0.0
        self._work_offset: float | None = None
        self._next_report_s = clock.monotonic_s()
        self._link = SerialLink(profile, 115200)
        with self._link.closed_on_failure():
            self.info = DeviceInfo(driver="grbl", model="GRBL", firmware=self._await_boot())
            self._command("$$")
            self._check_settings()

    def status(self) -> Status:
        if self._homing:  # `?` goes unanswered meanwhile, so only listen
            self._link.receive_more(self._link.deadline_s())
        self._catch_up()
        if self._homing:
            return Status(self._position_mm, busy=True, referenced=False)
        state = self._report()
        if state == "Jog" and self._cancelling:  # the cancel arrived before the move command
            self._link.write(_CANCEL_JOG)
        if state not in ("Idle", "Jog", "Run"):
            self._referenced = False
            self._fault = self._fault or f"state {state}"
        fault, self._fault = self._fault, None
        return Status(self._position_mm, state in ("Jog", "Run"), self._referenced, fault)

    def start_move(self, target_mm: float) -> None:
        self._cancelling = False
        feed_mm_per_min = self._profile.speed_mm_s * 60
        self._command(f"$J=G21G90G53{self._axis}{target_mm:.4f}F{feed_mm_per_min:.2f}")

    def start_home(self) -> None:
        self._catch_up()
        self._referenced, self._homing = False, True
        self._link.write(b"$H\n")

    def halt(self) -> None:
        self._cancelling = True
        self._link.write(_RESET if self._homing else _CANCEL_JOG)
        if self._homing:
            self._homing, self._restarting = False, True

    def close(self) -> None:
        self._link.close()

    def _await_boot(self) -> str:
        """Opening the port restarts most boards. The others are restarted here."""
        with suppress(DeviceError):
            return printable(self._skip_to_banner(_BOOT_S))
        self._link.write(_RESET)
        return printable(self._skip_to_banner(0))

    def _skip_to_banner(self, extra_s: float) -> str:
        deadline_s = self._link.deadline_s(extra_s)
        line = self._link.read_line(deadline_s)
        while not (banner := re.fullmatch(_BANNER, line)):
            try:
                line = self._link.read_line(deadline_s)
            except DeviceError:
                raise self._link.unreadable(line) from None
        return banner[1]

    def _check_settings(self) -> None:
        steps_per_mm = self._settings.get(_STEPS_PER_MM + self._index)
        top_mm_per_min = self._settings.get(_TOP_MM_PER_MIN + self._index)
        if self.info.firmware.startswith("0.") or not (steps_per_mm and top_mm_per_min):
            need = f"GRBL 1.1, but runs {self.info.firmware}. Update its firmware"
        elif not self._settings.get(_HOMING_ENABLED):
            need = "a home switch to know where it is. Fit one, and set $22=1"
        elif self._settings.get(_IDLE_DELAY) != _NEVER_RELEASE:
            need = (
                "its motor to hold the prism. The board now releases it after each move, and a "
                "slip would go unnoticed. Send it $1=255 once, from a serial terminal"
            )
        elif self._profile.tolerance_mm < 1 / steps_per_mm:
            need = f"a tolerance_mm of at least one step, {1 / steps_per_mm:.4g} mm. Raise it"
        elif self._profile.speed_mm_s * 60 > top_mm_per_min:
            need = f"a speed_mm_s of at most {top_mm_per_min / 60:.4g}. Lower it"
        else:
            return
        raise DeviceError(f"{self._link.name} needs {need}.")

    def _report(self) -> str:
        for _ in range(_REPORTS_PER_OFFSET):
            self._clock.sleep(max(self._next_report_s - self._clock.monotonic_s(), 0))
            self._next_report_s = self._clock.monotonic_s() + _REPORT_INTERVAL_S
            self._link.write(b"?")
            if not (report := self._await(_REPORT)):
                continue
            state, frame, coordinates = report.groups()
            if offsets := re.search(rf"\|WCO:({_TRIPLE})", report[0]):
                self._work_offset = float(offsets[1].split(",")[self._index])
            offset = 0.0 if frame == "M" else self._work_offset
            if offset is not None:
                unit_mm = 25.4 if self._settings.get(_INCHES) else 1.0
                self._position_mm = (float(coordinates.split(",")[self._index]) + offset) * unit_mm
                return state
        raise DeviceError(f"{self._link.name} reports no machine position. Set $10=1.")

    def _command(self, command: str) -> None:
        self._catch_up()
        self._link.write(f"{command}\n".encode())
        if not (verdict := self._await(_VERDICT)):
            raise self._link.refused(command, "the board restarted. Check its power supply.")
        if verdict[1]:
            advice = _REFUSALS.get(int(verdict[1]), "GRBL's manual lists its error codes.")
            raise self._link.refused(command, f"{verdict[0]}, {advice}")

    def _await(self, pattern: str) -> re.Match[str] | None:
        """Wait for the reply. Return None if the board restarted and lost the query."""
        deadline_s = self._link.deadline_s()
        while True:
            line = self._link.read_line(deadline_s)
            if not self._restarting and (match := re.fullmatch(pattern, line)):
                return match
            self._note(line)
            if re.fullmatch(_BANNER, line):
                return None

    def _catch_up(self) -> None:
        self._link.receive_waiting()
        while (line := self._link.take_line()) is not None:
            self._note(line)
        if self._restarting:
            try:
                self._await(_BANNER)
            finally:
                self._restarting = False

    def _note(self, line: str) -> None:
        """Process a line that is not the reply to a query."""
        if alarm := re.fullmatch(r"ALARM:(\d+)", line):
            # A failed homing goes on to say "ok", so it must end here.
            self._referenced, self._homing, self._restarting = False, False, True
            self._fault = f"{_ALARMS.get(int(alarm[1]), 'homing failed')} ({line})"
        elif line == "[MSG:Reset to continue]":
            self._link.write(_RESET)
        elif re.fullmatch(_BANNER, line):
            self._referenced = self._homing = self._restarting = False
            self._fault = self._fault or "the board restarted"
        elif self._homing and re.fullmatch(_VERDICT, line):
            self._referenced, self._homing = line == "ok", False
            self._fault = None if self._referenced else f"homing refused ({line})"
        elif setting := re.match(rf"\$(\d+)=({NUMBER})?", line):
            self._settings[int(setting[1])] = float(setting[2] or 0)
        elif line and not _NOTICE.fullmatch(line):
            raise self._link.unreadable(line)
