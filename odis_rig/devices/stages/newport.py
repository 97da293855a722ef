"""Newport SMC100 and CONEX-CC. The stage's unit must be the millimetre.

Homing a homed stage restarts the controller first. The driver assumes that it answers again after
3 s, and that it refuses too high a speed with error C. Neither was checked on hardware.
"""

from typing import ClassVar

from odis_rig.core.camera import DeviceInfo
from odis_rig.core.profile import StageProfile
from odis_rig.devices.clock import Clock
from odis_rig.devices.stages.controller import Status
from odis_rig.devices.stages.link import NUMBER, SerialLink, printable

_UNREFERENCED = range(0x0A, 0x12)
_HOMING = (0x1E, 0x1F)
_IN_MOTION = (*_HOMING, 0x28, 0x46, 0x47)
_READY = range(0x32, 0x39)
_DISABLED = range(0x3C, 0x40)
_REFERENCED = (0x28, 0x46, 0x47, *_READY, *_DISABLED)
_RESTART_S = 3.0
_COMMAND_PAUSE_S = 0.1
"""The pause after a command with no reply, since nothing shows when it has been processed."""
_END_OF_RUN_BITS = 0b11
_ERROR_BITS = (
    "negative limit switch",
    "positive limit switch",
    "peak current limit",
    "RMS current limit",
    "short circuit",
    "following error",
    "homing timeout",
    "wrong stage connected",
    "supply voltage too low",
    "output power exceeded",
)
_REFUSALS = {
    "C": "the value is out of range. Check the profile's limits_mm.",
    "G": "that is outside the controller's own limits. Check the profile's limits_mm.",
    "H": "it is not homed. Run `odis stage home`.",
    "I": "it is being configured. Switch it off and on.",
}


class Smc100Controller:
    _usual_baud: ClassVar = 57600

    def __init__(self, profile: StageProfile, clock: Clock) -> None:
        self.profile = profile
        """The profile, with the speed and acceleration that the controller accepted."""
        self._speed_is_set = False
        self._clock = clock
        self._address = profile.address or 1
        self._homing = False
        self._link = SerialLink(profile, self._usual_baud, xonxoff=True)
        with self._link.closed_on_failure():
            firmware = printable(self._ask("VE", ".*"))
            model = printable(self._ask("ID?", ".*"))
            self.info = DeviceInfo(driver=profile.driver, model=model, firmware=firmware)
            if self._errors_and_state()[1] in _READY:
                self._set_speed()

    def status(self) -> Status:
        errors, state = self._errors_and_state()
        if self._homing and state not in _UNREFERENCED:
            errors &= ~_END_OF_RUN_BITS  # homing may search for a switch
        faults = [name for bit, name in enumerate(_ERROR_BITS) if errors >> bit & 1]
        if state in _DISABLED:
            faults.append("motor disabled")
        return Status(
            float(self._ask("TP", NUMBER)),
            busy=state in _IN_MOTION,
            referenced=state in _REFERENCED,
            fault=f"{', '.join(faults)} (status {errors:04X}{state:02X})" if faults else None,
        )

    def start_move(self, target_mm: float) -> None:
        self._homing = False
        self._ask("TE", ".")  # forget an earlier command's error
        if self._errors_and_state()[1] in _DISABLED:
            self._command("MM1")
        if not self._speed_is_set:
            self._set_speed()
        self._command(f"PA{target_mm:.6f}")

    def start_home(self) -> None:
        self._homing, self._speed_is_set = True, False
        if self._errors_and_state()[1] not in _UNREFERENCED:  # only then does it accept OR
            self._link.write(self._line("RS"))
            self._clock.sleep(_RESTART_S)
        self._ask("TE", ".")
        self._command("OR")

    def halt(self) -> None:
        self._send("ST")
        self._ask("TE", ".")  # at rest, ST counts as an error

    def close(self) -> None:
        self._link.close()

    def _errors_and_state(self) -> tuple[int, int]:
        return divmod(int(self._ask("TS", "[0-9A-Fa-f]{6}"), 16), 0x100)

    def _line(self, command: str) -> bytes:
        return f"{self._address}{command}\r\n".encode()

    def _ask(self, query: str, value: str) -> str:
        echo = f"0?{self._address}{query[:2]}"
        return self._link.ask(self._line(query), rf"{echo}\s*({value})")[1]

    def _set_speed(self) -> None:
        """An actuator that is slower than the profile asks keeps its own values."""
        self._ask("TE", ".")
        for key, command in (("speed_mm_s", "VA"), ("acceleration_mm_s2", "AC")):
            wanted = getattr(self.profile, key)
            self._command(f"{command}{wanted:.6f}", tolerated="C")
            taken = float(self._ask(f"{command}?", NUMBER))
            if not 0 < taken <= 1.01 * wanted:
                raise self._link.refused(command, f"it keeps {taken:g}. Raise the profile's {key}.")
            self.profile = self.profile.model_copy(update={key: taken})
        self._speed_is_set = True

    def _send(self, command: str) -> None:
        self._link.write(self._line(command))
        self._clock.sleep(_COMMAND_PAUSE_S)

    def _command(self, command: str, tolerated: str = "") -> None:
        self._send(command)
        if (code := self._ask("TE", "[@A-Z]")) not in f"@{tolerated}":
            advice = _REFUSALS.get(code, "its state does not allow it. Switch it off and on.")
            raise self._link.refused(command, f"error {code}, {advice}")


class ConexController(Smc100Controller):
    _usual_baud: ClassVar = 921600
