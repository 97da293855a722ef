"""A one-axis Zaber device at address 1, with alerts switched on."""

from odis_rig.simulation.carriage import Carriage
from odis_rig.simulation.hardware.stages.base import Ending, StageSimulator

COUNTS_PER_MM = 1000 / 0.047625
_FLAGS_BY_SEVERITY = ("FS", "WL", "WR", "NI")
_Answer = tuple[str, object]


class ZaberSimulator(StageSimulator):
    def __init__(self, carriage: Carriage, travel_mm: tuple[float, float] = (0.0, 25.0)) -> None:
        super().__init__(carriage, travel_mm)
        self._flags: set[str] = set()
        self._settings: dict[str, object] = {
            "deviceid": 50081,
            "version": "7.38",
            "system.axiscount": 1,
            "comm.packet.size.max": 80,
            "limit.min": round(travel_mm[0] * COUNTS_PER_MM),
            "limit.max": round(travel_mm[1] * COUNTS_PER_MM),
            "maxspeed": 153600,
            "accel": 205,
        }

    def _receive(self, byte: int) -> None:
        if (line := self._take_line(byte)) is None:
            return
        body, checked, checksum = line.strip()[1:].partition(":")
        intact = not checked or f"{(0x10000 - sum(map(ord, body))) & 0xFF:02X}" == checksum
        if not (line.startswith("/") and intact):
            self.malformed.append(line.encode("latin-1"))
            return
        words, numbers = body.split(), list[int]()
        while words and words[0].isdigit() and len(numbers) < 3:
            numbers.append(int(words.pop(0)))
        device, axis = [*numbers, 0, 0][:2]
        if device > 1:
            return
        verdict, data = self._obey(words) if axis <= 1 else ("RJ", "BADAXIS")
        if data == "BADCOMMAND":
            self.malformed.append(line.encode("latin-1"))
        message_id = f" {numbers[2]:02d}" if len(numbers) == 3 else ""
        self._say(f"@01 {axis}{message_id} {verdict} {self._state()} {data}\r\n")

    def _obey(self, words: list[str]) -> _Answer:
        match words:
            case []:
                pass
            case ["get", "pos"]:
                return "OK", round(self.position_mm * COUNTS_PER_MM)
            case ["get", name] if name in self._settings:
                return "OK", self._settings[name]
            case ["set", "maxspeed" | "accel" as name, value] if value.isdigit():
                self._settings[name] = int(value)
            case ["warnings"] | ["warnings", "clear"]:
                active = self._active_flags()
                if "clear" in words:
                    self._flags.clear()
                return "OK", " ".join([f"{len(active):02d}", *active])
            case ["home"]:
                self._load_speed()
                self._start_home()
            case ["move", "abs", counts] if counts.lstrip("-").isdigit():
                return self._move(int(counts) / COUNTS_PER_MM)
            case ["stop"]:
                self._flags |= {"NI"} if self.motion else set()
                self._halt()
            case _:
                return "RJ", "BADCOMMAND"
        return "OK", 0

    def _move(self, target_mm: float) -> _Answer:
        if not (self._can_reach(target_mm) and self.referenced):
            return "RJ", "BADDATA"
        self._load_speed()
        self._start(target_mm)
        return "OK", 0

    def _load_speed(self) -> None:
        speed, acceleration = (float(str(self._settings[name])) for name in ("maxspeed", "accel"))
        self.speed_mm_s = speed / 1.6384 / COUNTS_PER_MM
        self.acceleration_mm_s2 = acceleration * 10_000 / 1.6384 / COUNTS_PER_MM

    def _active_flags(self) -> list[str]:
        active = self._flags | (set() if self.referenced else {"WR"})
        return [flag for flag in _FLAGS_BY_SEVERITY if flag in active]

    def _state(self) -> str:
        return f"{'BUSY' if self.motion else 'IDLE'} {[*self._active_flags(), '--'][0]}"

    def _motion_ended(self, homing: bool, ending: Ending) -> None:
        if ending in ("stall", "limit"):
            self._flags.add("FS" if ending == "stall" else "WL")
        self._say(f"!01 1 {self._state()}\r\n")
