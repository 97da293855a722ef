"""Physik Instrumente controllers, in GCS 2. The stage's unit must be the millimetre.

Homing uses the reference switch, or else the negative limit. Daisy chains are not supported. The
driver assumes that the controller answers ``TRS?``, ``FRF?`` and the ready query.
"""

from odis_rig.core.camera import DeviceInfo
from odis_rig.core.profile import StageProfile
from odis_rig.devices.clock import Clock
from odis_rig.devices.stages.controller import Status
from odis_rig.devices.stages.link import NUMBER, SerialLink, printable

_ASK_READY, _READY, _NOT_READY = b"\x07", "\xb1", "\xb0"
_STOP_AT_ONCE = b"\x18"
_STOPPED_BY_COMMAND = 10
_FAULTS = {45: "referencing failed", 216: "limit switch", 1024: "motion error"}
_REFUSALS = {
    5: "it is not homed, or its servo is off. Run `odis stage home`.",
    7: "that is outside the controller's own limits. Check the profile's limits_mm.",
    8: "that speed is out of range. Check the profile's speed_mm_s.",
    15: "there is no such axis. Check the profile's axis.",
}


class Gcs2Controller:
    """Opening sends only queries, so a homed axis stays homed."""

    def __init__(self, profile: StageProfile, clock: Clock) -> None:
        self._profile = profile
        self._axis = profile.axis or "1"
        self._position_mm = 0.0
        self._referencing = False
        self._link = SerialLink(profile, 115200)
        with self._link.closed_on_failure():
            identity = printable(self._link.ask(b"*IDN?\n", ".*,.*")[0].partition(",")[2])
            model, serial, firmware, *_ = [*identity.split(","), "", ""]
            self.info = DeviceInfo(
                driver="gcs2", model=model.strip(), serial=serial.strip(), firmware=firmware.strip()
            )
            self._check_axis()

    def status(self) -> Status:
        # While it seeks its reference, a controller may refuse every other question.
        self._referencing = self._link.ask(_ASK_READY, f"[{_READY}{_NOT_READY}]")[0] == _NOT_READY
        if self._referencing:
            return Status(self._position_mm, busy=True, referenced=False)
        on_target = self._flag("ONT?")
        referenced = self._flag("FRF?") and self._flag("SVO?")
        self._position_mm = float(self._value("POS?", NUMBER))
        code = self._error()
        fault = f"{_FAULTS.get(abs(code), 'controller error')} (error {code})"
        return Status(
            self._position_mm,
            busy=referenced and not on_target,
            referenced=referenced,
            fault=None if code in (0, _STOPPED_BY_COMMAND) else fault,
        )

    def start_move(self, target_mm: float) -> None:
        self._command(f"VEL {self._axis} {self._profile.speed_mm_s:.6f}")
        self._command(f"MOV {self._axis} {target_mm:.6f}")

    def start_home(self) -> None:
        self._command(f"SVO {self._axis} 1")
        search = "FRF" if self._flag("TRS?") else "FNL"  # reference switch, or negative limit
        self._referencing = True
        self._link.write(f"{search} {self._axis}\n".encode())

    def halt(self) -> None:
        self._link.write(_STOP_AT_ONCE if self._referencing else f"HLT {self._axis}\n".encode())

    def close(self) -> None:
        self._link.close()

    def _check_axis(self) -> None:
        self._error()
        self._link.write(b"SAI?\n")
        deadline_s = self._link.deadline_s()
        lines = [self._link.read_line(deadline_s)]
        while lines[-1].endswith(" "):  # a space before the line's end means that more follow
            lines.append(self._link.read_line(deadline_s))
        axes = [printable(line.strip()) for line in lines]
        if self._axis not in axes:
            raise self._link.refused(
                f"axis {self._axis}", f"its axes are {', '.join(axes)}. Set the profile's axis."
            )

    def _value(self, query: str, pattern: str) -> str:
        return self._link.ask(f"{query} {self._axis}\n".encode(), rf"{self._axis}=\s*({pattern})")[
            1
        ]

    def _flag(self, query: str) -> bool:
        return self._value(query, "[01]") == "1"

    def _error(self) -> int:
        return int(self._link.ask(b"ERR?\n", r"-?\d{1,9}")[0])

    def _command(self, command: str) -> None:
        self._link.write(f"{command}\n".encode())
        if code := self._error():
            advice = _REFUSALS.get(code, "the controller's manual lists its error codes.")
            raise self._link.refused(command, f"error {code}, {advice}")
