"""A Thorlabs KDC101 with a Z8 actuator."""

from odis_rig.simulation.hardware.stages.base import Ending, StageSimulator

COUNTS_PER_MM = 34554.96
_PER_MM_S, _PER_MM_S2 = 772981.37, 263.844
_UNACKNOWLEDGED_LIMIT = 50
_ALWAYS_SET = 0x10100100
"""Bits that a real unit shows, which no document that we have explains."""


def _pack(*fields: tuple[int, int]) -> bytes:
    return b"".join(value.to_bytes(size, "little", signed=value < 0) for value, size in fields)


def _long(payload: bytes, start: int) -> int:
    return int.from_bytes(payload[start : start + 4], "little", signed=True)


class AptSimulator(StageSimulator):
    model = "KDC101"
    home_speed_mm_s = 1.0
    sends_updates = False
    """If True, a status message precedes every reply. An earlier program may leave this on."""
    _enabled = False
    _fault_bits = 0
    _unacknowledged = 0

    def _receive(self, byte: int) -> None:
        self._input.append(byte)
        frame = bytes(self._input)
        if len(frame) < 6 or (frame[4] & 0x80 and len(frame) < 6 + frame[2] + 256 * frame[3]):
            return
        self._input.clear()
        if self.sends_updates:
            self._send_status(0x0491)
        message = frame[0] + 256 * frame[1]
        addressed = frame[4] & 0x7F in (0x50, 0x21) and frame[5] == 0x01
        if frame[4] & 0x80:
            understood = addressed and self._obey_long(message, frame[6:])
        else:
            understood = addressed and (self._answer(message) or self._obey(message, frame[2:4]))
        if not understood:
            self.malformed.append(frame)

    def _answer(self, message: int) -> bool:
        match message:
            case 0x0005:
                identity = _pack((27000001, 4)) + self.model.encode().ljust(8, b"\0")
                versions = _pack((16, 2)) + bytes([8, 2, 2, 0]) + bytes(60)
                self._send(0x0006, identity + versions + _pack((1, 2), (0, 2), (1, 2)))
            case 0x0490:
                self._send_status(0x0491)
            case 0x0414:
                acceleration = round(self.acceleration_mm_s2 * _PER_MM_S2)
                speed = round(self.speed_mm_s * _PER_MM_S)
                self._send(0x0415, _pack((1, 2), (0, 4), (acceleration, 4), (speed, 4)))
            case 0x0441:
                speed = round(self.home_speed_mm_s * _PER_MM_S)
                self._send(0x0442, _pack((1, 2), (2, 2), (1, 2), (speed, 4), (10366, 4)))
            case _:
                return False
        return True

    def _obey(self, message: int, parameters: bytes) -> bool:
        match message, *parameters:
            case 0x0018, 0, 0:
                pass
            case 0x0011 | 0x0012, _, _:
                self.sends_updates = message == 0x0011
            case 0x0492, 0, 0:
                self._unacknowledged = 0
            case 0x0210, 1, 1 | 2:
                self._enabled = parameters[1] == 1
            case 0x0443, 1, 0:
                if self._enabled and self.home_speed_mm_s:
                    self._fault_bits, self.speed_mm_s = 0, self.home_speed_mm_s
                    self._start_home()
            case 0x0465, 1, 1 | 2:
                self._halt()
                self._send_status(0x0466)
            case _:
                return False
        return True

    def _obey_long(self, message: int, payload: bytes) -> bool:
        match message, len(payload), payload[:2]:
            case 0x0413, 14, b"\x01\x00" if _long(payload, 6) > 0 and _long(payload, 10) > 0:
                self.acceleration_mm_s2 = _long(payload, 6) / _PER_MM_S2
                self.speed_mm_s = _long(payload, 10) / _PER_MM_S
            case 0x0453, 6, b"\x01\x00":
                target_mm = _long(payload, 2) / COUNTS_PER_MM
                if not self._can_reach(target_mm):  # only the switch stops it
                    self.next_mishap = "limit"
                if self._enabled:
                    self._fault_bits = 0
                    self._start(target_mm + 2 / COUNTS_PER_MM)  # as a real servo settled
            case _:
                return False
        return True

    def _motion_ended(self, homing: bool, ending: Ending) -> None:
        if ending == "stall":
            self._fault_bits, self._enabled = 0x4000, False
        elif ending == "limit":
            self._fault_bits = 0x1
            self._send_status(0x0466)
        elif homing:
            self._output += bytes([0x44, 0x04, 1, 0, 0x01, 0x50])
        else:
            self._send_status(0x0464)

    def _send_status(self, message: int) -> None:
        self._unacknowledged += 1
        if self._unacknowledged > _UNACKNOWLEDGED_LIMIT:
            return
        bits = _ALWAYS_SET | self._fault_bits | {"move": 0x10, "home": 0x220, None: 0}[self.motion]
        bits |= 0x400 * self.referenced | 0x80000000 * self._enabled
        counts = round(self.position_mm * COUNTS_PER_MM)
        self._send(message, _pack((1, 2), (counts, 4), (0, 2), (0, 2), (bits, 4)))

    def _send(self, message: int, payload: bytes) -> None:
        self._output += _pack((message, 2), (len(payload), 2)) + b"\x81\x50" + payload
