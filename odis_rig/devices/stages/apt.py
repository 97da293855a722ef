"""Thorlabs KDC101 and TDC001, in the binary APT protocol."""

import struct
import time
from enum import IntEnum
from typing import Any

from odis_rig.core.camera import DeviceInfo
from odis_rig.core.errors import DeviceError, DeviceTimeoutError, TravelError
from odis_rig.core.profile import StageProfile
from odis_rig.devices.clock import Clock
from odis_rig.devices.stages.controller import Status, required_scale
from odis_rig.devices.stages.link import SerialLink, printable


class _Id(IntEnum):
    REQUEST_INFO = 0x0005
    INFO = 0x0006
    STOP_UPDATES = 0x0012
    NO_FLASH_PROGRAMMING = 0x0018
    FAULT = 0x0080
    DESCRIBED_FAULT = 0x0081
    ENABLE = 0x0210
    SET_VELOCITY = 0x0413
    REQUEST_HOME_SETTINGS = 0x0441
    HOME_SETTINGS = 0x0442
    HOME = 0x0443
    MOVE_ABSOLUTE = 0x0453
    STOP = 0x0465
    REQUEST_STATUS = 0x0490
    STATUS = 0x0491
    KEEP_ALIVE = 0x0492


_MODELS = ("KDC101", "TDC001")
_HOST, _USB_UNIT, _CHANNEL = 0x01, 0x50, 1
_HAS_PAYLOAD = 0x80
_SENDERS = {0x00, 0x11, *range(0x21, 0x2B), _USB_UNIT}
_SAMPLE_S = 2048 / 6e6
_PURGE_PAUSE_S = 0.05
_STARTING_S = 0.2
"""How long the status may lag behind a command."""
_IN_MOTION, _HOMED = 0x2F0, 0x400
_LIMIT_SWITCHES = 0x3
_FAULTS = {
    _LIMIT_SWITCHES: "limit switch",
    0x4000: "position error",
    0x1000000: "motor current limit",
}


class AptController:
    def __init__(self, profile: StageProfile, clock: Clock) -> None:
        self._counts_per_mm = required_scale(profile)
        self._profile = profile
        self._clock = clock
        self._address = profile.address or _USB_UNIT
        self._busy_until_s = clock.monotonic_s()
        self._homing = False
        self._fault: str | None = None
        self._link = SerialLink(profile, 115200, rtscts=True)
        with self._link.closed_on_failure():
            time.sleep(_PURGE_PAUSE_S)
            self._link.discard_input()
            time.sleep(_PURGE_PAUSE_S)
            self._link.raise_rts()
            self._send(_Id.NO_FLASH_PROGRAMMING)
            self._send(_Id.STOP_UPDATES)
            self.info = self._identify()

    def status(self) -> Status:
        starting = self._clock.monotonic_s() < self._busy_until_s
        self._send(_Id.KEEP_ALIVE)
        counts, bits = self._ask(_Id.REQUEST_STATUS, _CHANNEL, _Id.STATUS, "<2xi4xI")
        busy, homed = starting or bool(bits & _IN_MOTION), bool(bits & _HOMED)
        if self._homing and homed:
            bits &= ~_LIMIT_SWITCHES  # home may lie on a switch
        # While it moves, the bits may still show the switch or the fault that it is leaving.
        faults = [name for bit, name in _FAULTS.items() if bits & bit and not busy]
        fault, self._fault = self._fault, None
        if faults:
            fault = f"{', '.join(faults)} (status {bits:#010x})"
        return Status(counts / self._counts_per_mm, busy, homed, fault)

    def start_move(self, target_mm: float) -> None:
        per_mm_s = self._counts_per_mm * _SAMPLE_S * 65536
        acceleration = max(round(self._profile.acceleration_mm_s2 * per_mm_s * _SAMPLE_S), 1)
        speed = round(self._profile.speed_mm_s * per_mm_s)
        counts = round(target_mm * self._counts_per_mm)
        if max(abs(counts), speed, acceleration) >= 2**31:
            raise TravelError(
                f"{self._link.name} cannot take such a large count. Check counts_per_mm."
            )
        self._prepare_motion(homing=False)
        self._send_payload(_Id.SET_VELOCITY, struct.pack("<Hiii", _CHANNEL, 0, acceleration, speed))
        self._send_payload(_Id.MOVE_ABSOLUTE, struct.pack("<Hi", _CHANNEL, counts))

    def start_home(self) -> None:
        (speed,) = self._ask(_Id.REQUEST_HOME_SETTINGS, _CHANNEL, _Id.HOME_SETTINGS, "<6xi4x")
        if speed <= 0:
            raise DeviceError(
                f"{self._link.name} has a homing velocity of zero, so homing would never end. "
                "Set one in Kinesis, and persist the settings to the device."
            )
        self._prepare_motion(homing=True)
        self._send(_Id.HOME, _CHANNEL)

    def halt(self) -> None:
        abruptly = 1  # a servo keeps its count, and a gentle stop runs on for over a millimetre
        self._send(_Id.STOP, _CHANNEL, abruptly)

    def close(self) -> None:
        self._link.close()

    def _identify(self) -> DeviceInfo:
        serial, name, minor, interim, major = self._ask(
            _Id.REQUEST_INFO, 0, _Id.INFO, "<i8s2xBBB67x"
        )
        model = _text(name)
        if model not in _MODELS:
            raise DeviceError(
                f"{self._link.name} is a {model}, whose units differ from those of the "
                f"{' and '.join(_MODELS)}. Drive it through Micro-Manager."
            )
        firmware = f"{major}.{interim}.{minor}"
        return DeviceInfo(driver="apt", model=model, serial=str(serial), firmware=firmware)

    def _prepare_motion(self, *, homing: bool) -> None:
        self._homing, self._fault = homing, None
        self._busy_until_s = self._clock.monotonic_s() + _STARTING_S
        self._send(_Id.ENABLE, _CHANNEL, 1)

    def _send(self, message: _Id, first: int = 0, second: int = 0) -> None:
        self._link.write(struct.pack("<HBBBB", message, first, second, self._address, _HOST))

    def _send_payload(self, message: _Id, payload: bytes) -> None:
        header = struct.pack("<HHBB", message, len(payload), self._address | _HAS_PAYLOAD, _HOST)
        self._link.write(header + payload)

    def _ask(self, request: _Id, channel: int, reply: _Id, layout: str) -> tuple[Any, ...]:
        """Send a request, and find its reply by ID, since other messages may arrive first."""
        skipped = bytearray()
        self._link.receive_waiting()
        while self._take_message(skipped):
            pass
        self._send(request, channel)
        deadline_s = self._link.deadline_s()
        while True:
            while taken := self._take_message(skipped):
                if taken[0] == reply and len(taken[1]) == struct.calcsize(layout):
                    return struct.unpack(layout, taken[1])
            try:
                self._link.receive_more(deadline_s)
            except DeviceTimeoutError:
                if skipped:
                    raise self._link.unreadable(skipped.decode("latin-1")) from None
                raise

    def _take_message(self, skipped: bytearray) -> tuple[int, bytes] | None:
        """Take the next complete message. Bytes that start no message go to `skipped`."""
        received = self._link.received
        while len(received) >= 6:
            message, length, receiver, sender = struct.unpack_from("<HHBB", received)
            length = length if receiver & _HAS_PAYLOAD else 0
            for_us = receiver & ~_HAS_PAYLOAD in (0, _HOST) and sender in _SENDERS
            if not (for_us and 0 < message < 0x1000 and length < 256):
                skipped.append(received.pop(0))
                continue
            if len(received) < 6 + length:
                break
            payload = bytes(received[6 : 6 + length])
            del received[: 6 + length]
            if message in (_Id.FAULT, _Id.DESCRIBED_FAULT):
                code = int.from_bytes(payload[2:4], "little")
                self._fault = f"{_text(payload[4:]) or 'controller error'} (code {code})"
            return message, payload
        return None


def _text(field: bytes) -> str:
    return printable(field.partition(b"\0")[0].decode("latin-1").strip())
