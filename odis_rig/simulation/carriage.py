"""The stage's mechanics: where the motor is, and where the prism really is."""

import math
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from odis_rig.devices.clock import Clock
from odis_rig.simulation.truth import RigTruth

_REMEMBERED_MOVES = 256


@dataclass(frozen=True)
class _Move:
    start_s: float
    end_s: float
    from_mm: float
    to_mm: float
    slack_from_mm: float
    """The prism's position at the start of the move, without its random scatter."""
    scatter_mm: float

    def commanded_mm(self, time_s: float) -> float:
        if time_s >= self.end_s:
            return self.to_mm
        if time_s <= self.start_s:
            return self.from_mm
        done = (time_s - self.start_s) / (self.end_s - self.start_s)
        return self.from_mm + done * (self.to_mm - self.from_mm)

    def dragged_mm(self, time_s: float, backlash_mm: float) -> float:
        """Return the prism's position. It stays still until the motor has taken up the backlash."""
        motor_mm = self.commanded_mm(time_s)
        return min(max(self.slack_from_mm, motor_mm - backlash_mm / 2), motor_mm + backlash_mm / 2)


class Carriage:
    """Models each move as a path in time, so nothing blocks. `time_s` defaults to now."""

    def __init__(
        self, clock: Clock, truth: RigTruth, rng: np.random.Generator, start_mm: float
    ) -> None:
        self._clock = clock
        self._truth = truth
        self._rng = rng
        self._lock = threading.RLock()
        self._read_position_mm: Callable[[], float] | None = None
        at_rest = _Move(-math.inf, -math.inf, start_mm, start_mm, start_mm, 0.0)
        self._moves = deque([at_rest], maxlen=_REMEMBERED_MOVES)

    def start_move(self, target_mm: float, speed_mm_per_s: float) -> float:
        """Start a move, replacing any move in progress. Return the time that it will take."""
        with self._lock:
            now_s, last = self._clock.monotonic_s(), self._moves[-1]
            from_mm = last.commanded_mm(now_s)
            duration_s = abs(target_mm - from_mm) / speed_mm_per_s
            scatter_mm = last.scatter_mm
            if target_mm != from_mm:
                scatter_mm = self._rng.normal(0, self._truth.repeatability_mm)
            slack_mm = last.dragged_mm(now_s, self._truth.backlash_mm)
            self._moves.append(
                _Move(now_s, now_s + duration_s, from_mm, target_mm, slack_mm, scatter_mm)
            )
            return duration_s

    def halt(self) -> None:
        with self._lock:
            now_s, last = self._clock.monotonic_s(), self._moves[-1]
            if now_s < last.end_s:
                self._moves[-1] = replace(last, end_s=now_s, to_mm=last.commanded_mm(now_s))

    def jump_to(self, position_mm: float) -> None:
        """Move instantly. Backlash and scatter still apply."""
        self.start_move(position_mm, math.inf)

    def follow(self, read_position_mm: Callable[[], float]) -> None:
        """Take the position from another stage's driver, at each `catch_up`."""
        self._read_position_mm = read_position_mm

    def catch_up(self) -> None:
        """Jump to the followed stage's position. The bench does so before each frame."""
        if self._read_position_mm is not None:
            position_mm = self._read_position_mm()
            with self._lock:
                self.jump_to(position_mm)
                # Asking takes time, and the answer must hold for an exposure that has begun.
                self._moves[-1] = replace(self._moves[-1], start_s=-math.inf, end_s=-math.inf)

    def remaining_s(self) -> float:
        return max(self._moves[-1].end_s - self._clock.monotonic_s(), 0.0)

    def is_moving(self) -> bool:
        return self.remaining_s() > 0

    def commanded_mm(self, time_s: float | None = None) -> float:
        """Return the position that the controller would report."""
        time_s = self._clock.monotonic_s() if time_s is None else time_s
        return self._move_at(time_s).commanded_mm(time_s)

    def prism_mm(self, time_s: float | None = None) -> float:
        time_s = self._clock.monotonic_s() if time_s is None else time_s
        move = self._move_at(time_s)
        return move.dragged_mm(time_s, self._truth.backlash_mm) + move.scatter_mm

    def _move_at(self, time_s: float) -> _Move:
        with self._lock:
            begun = (move for move in reversed(self._moves) if move.start_s <= time_s)
            return next(begun, self._moves[0])
