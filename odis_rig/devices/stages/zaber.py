"""Zaber devices, in the ASCII protocol.

The device stores the speed and acceleration that the profile sets. The driver assumes that the
reply to ``warnings`` is a count followed by the flags.
"""

import re
from itertools import cycle

from odis_rig.core.camera import DeviceInfo
from odis_rig.core.errors import ProfileError
from odis_rig.core.profile import StageProfile
from odis_rig.devices.clock import Clock
from odis_rig.devices.stages.controller import Status, required_scale
from odis_rig.devices.stages.link import SerialLink, printable

_REPLY = re.compile(
    r"@(?P<body>(?P<device>\d\d) \d+ (?P<id>\d\d) (?P<verdict>OK|RJ) (?P<state>IDLE|BUSY) "
    r"\S\S (?P<data>[^:]*))(:(?P<checksum>[0-9A-Fa-f]{2}))?$"
)
_SPEED_UNITS = 1.6384
_ACCELERATION_UNITS = _SPEED_UNITS / 10_000
_UNREFERENCED = {"WR", "WH"}
_FAULTS = {
    "FS": "stalled",
    "FE": "limit error",
    "FD": "driver disabled",
    "WL": "unexpected limit switch",
    "WM": "displaced while at rest",
    "NC": "moved by its knob",
}
_REASONS = {
    "BADDATA": "the value is outside the device's range. Check the profile's limits_mm, "
    "speed_mm_s and counts_per_mm.",
    "BADAXIS": "there is no such axis. Check the profile's axis.",
    "PARKED": "the device is parked. Run `odis stage home`.",
    "DRIVERDISABLED": "its motor driver is off. Check the power supply, and let it cool.",
}


class ZaberController:
    def __init__(self, profile: StageProfile, clock: Clock) -> None:
        self._counts_per_mm = required_scale(profile)
        self._profile = profile
        self._device = profile.address or 1
        self._axis = profile.axis or "1"
        if not self._axis.isdigit():
            raise ProfileError(f"A Zaber axis is a number, but stage.axis is {self._axis}.")
        self._message_ids = cycle(range(100))
        self._link = SerialLink(profile, 115200)
        with self._link.closed_on_failure():
            self.info = DeviceInfo(
                driver="zaber",
                model=f"Zaber {printable(self._ask('get deviceid', axis='0')['data'])}",
                firmware=printable(self._ask("get version", axis="0")["data"]),
            )

    def status(self) -> Status:
        # A reply carries only the most serious flag, which could hide the "not homed" flag.
        warnings = self._ask("warnings")
        flags = warnings["data"].split()[1:]
        faults = [
            f"{_FAULTS.get(flag, 'fault')} ({printable(flag)})"
            for flag in flags
            if flag in _FAULTS or flag.startswith("F")
        ]
        return Status(
            self._get("pos") / self._counts_per_mm,
            busy=warnings["state"] == "BUSY",
            referenced=_UNREFERENCED.isdisjoint(flags),
            fault=", ".join(faults) or None,
        )

    def start_move(self, target_mm: float) -> None:
        self._set("maxspeed", self._profile.speed_mm_s * _SPEED_UNITS)
        self._set("accel", self._profile.acceleration_mm_s2 * _ACCELERATION_UNITS)
        self._ask("warnings clear")
        self._ask(f"move abs {round(target_mm * self._counts_per_mm)}")

    def start_home(self) -> None:
        self._ask("warnings clear")
        self._ask("home")

    def halt(self) -> None:
        self._ask("stop")

    def close(self) -> None:
        self._link.close()

    def _get(self, setting: str) -> int:
        reply = self._ask(f"get {setting}")
        if not re.fullmatch(r"-?\d{1,12}", reply["data"]):
            raise self._link.unreadable(reply[0])
        return int(reply["data"])

    def _set(self, setting: str, value_per_count: float) -> None:
        value = max(round(value_per_count * self._counts_per_mm), 1)
        if self._get(setting) != value:  # the device keeps settings in flash
            self._ask(f"set {setting} {value}")

    def _ask(self, command: str, axis: str | None = None) -> re.Match[str]:
        message_id = next(self._message_ids)
        body = f"{self._device} {axis or self._axis} {message_id:02d} {command}"
        self._link.write(f"/{body}:{_checksum(body):02X}\n".encode())
        reply = self._await_reply(message_id)
        if reply["verdict"] == "RJ":
            reason = printable(reply["data"])
            advice = _REASONS.get(reason, "Zaber's protocol manual explains it.")
            raise self._link.refused(command, f"{reason}, {advice}")
        return reply

    def _await_reply(self, message_id: int) -> re.Match[str]:
        """Wait for the reply with this ID, skipping alerts and late replies to other queries."""
        deadline_s = self._link.deadline_s()
        while True:
            line = self._link.read_line(deadline_s)
            if line[0] in "!#":
                continue
            reply = _REPLY.search(line)  # noise may come before it, as after a power-up
            if not reply or (
                reply["checksum"] and int(reply["checksum"], 16) != _checksum(reply["body"])
            ):
                raise self._link.unreadable(line)
            if (int(reply["device"]), int(reply["id"])) == (self._device, message_id):
                return reply


def _checksum(body: str) -> int:
    return -sum(body.encode("latin-1")) % 256
