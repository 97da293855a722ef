"""The devices' clock, which the simulator can replace so that it does not have to wait."""

import time
from datetime import datetime, timezone
from typing import Protocol


class Clock(Protocol):
    def monotonic_s(self) -> float: ...

    def now(self) -> datetime: ...

    def sleep(self, duration_s: float) -> None: ...


class RealClock:
    def monotonic_s(self) -> float:
        return time.monotonic()

    def now(self) -> datetime:
        return datetime.now(timezone.utc)

    def sleep(self, duration_s: float) -> None:
        time.sleep(max(duration_s, 0.0))
