"""What every simulated controller has: a motor, a reference, and faults on demand."""

import math
from abc import ABC, abstractmethod
from typing import Literal

from odis_rig.simulation.carriage import Carriage

Mishap = Literal["stall", "limit", "restart", "short"]
"""A fault that occurs halfway through a move. After "short", the controller reports no fault."""
Ending = Mishap | Literal["arrived"]


class StageSimulator(ABC):
    """A controller that starts unhomed, and takes its positions from the carriage."""

    def __init__(self, carriage: Carriage, travel_mm: tuple[float, float] = (0.0, 25.0)) -> None:
        self.carriage = carriage
        self.travel_mm = travel_mm
        self.speed_mm_s = 2.0
        self.acceleration_mm_s2 = 4.0
        self.referenced = False
        self.motion: Literal["move", "home"] | None = None
        self.next_mishap: Mishap | None = None
        self.targets_mm: list[float] = []
        """Every move that was asked for, obeyed or not."""
        self.malformed: list[bytes] = []
        """Input that a real controller would not understand."""
        self._ending: Ending = "arrived"
        self._input = bytearray()
        self._output = bytearray()

    def exchange(self, received: bytes = b"") -> bytes:
        """Catch up with the clock, act on what was received, and return what is to be sent."""
        self._catch_up()
        for byte in received:
            self._receive(byte)
        sent, self._output = bytes(self._output), bytearray()
        return sent

    def port_opened(self) -> None:
        self._input.clear()

    def restart(self) -> None:
        """Restart the controller, as after a power cut."""
        self._halt()
        self.referenced = False

    @property
    def position_mm(self) -> float:
        return self.carriage.commanded_mm()

    @abstractmethod
    def _receive(self, byte: int) -> None: ...

    @abstractmethod
    def _motion_ended(self, homing: bool, ending: Ending) -> None: ...

    def _take_line(self, byte: int) -> str | None:
        if byte != ord("\n"):
            self._input.append(byte)
            return None
        line, self._input = self._input.decode("latin-1"), bytearray()
        return line

    def _say(self, text: str) -> None:
        self._output += text.encode("latin-1")

    def _can_reach(self, target_mm: float) -> bool:
        self.targets_mm.append(target_mm)
        return self.travel_mm[0] <= target_mm <= self.travel_mm[1]

    def _start_home(self) -> None:
        self.referenced = False
        self._start(self.travel_mm[0])
        self.motion = "home"

    def _start(self, target_mm: float) -> None:
        self._ending, self.next_mishap = self.next_mishap or "arrived", None
        if self._ending != "arrived":
            target_mm = (self.position_mm + target_mm) / 2
        self.motion = "move"
        if distance_mm := abs(target_mm - self.position_mm):
            peak_mm_s = min(self.speed_mm_s, math.sqrt(distance_mm * self.acceleration_mm_s2))
            duration_s = distance_mm / peak_mm_s + peak_mm_s / self.acceleration_mm_s2
            self.carriage.start_move(target_mm, distance_mm / duration_s)

    def _halt(self) -> None:
        self.carriage.halt()
        self.motion = None

    def _catch_up(self) -> None:
        if self.motion is None or self.carriage.is_moving():
            return
        homing, self.motion = self.motion == "home", None
        if self._ending == "restart":
            self.restart()
            return
        if homing:
            self.referenced = self._ending == "arrived"
        self._motion_ended(homing, self._ending)
