"""The planes of a pair or a sweep, and bringing the prism to each from a known side."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from odis_rig.core.errors import TravelError
from odis_rig.devices.instrument import Instrument

Plane = Literal["conjugate", "defocused"]

_READ_BACK_SLACK = 0.9
"""This fraction of a run-up is enough, since the position may read back a little short."""
_DECIMALS = 6


class Stop(NamedTuple):
    position_mm: float
    heading: float
    """The direction of the last move onto this position: 1 or −1."""


@dataclass(frozen=True)
class Planes:
    """A capture's planes. Travels count from `conjugate_mm`, the position of the PAN frame.

    That is the stage's reading when it arrives from the side of `travel_mm`.
    """

    conjugate_mm: float
    travel_mm: float
    further_travels_mm: tuple[float, ...] = ()
    """The travels of a sweep's other dispersed frames, from `travel_mm` to the far end."""
    backlash_mm: float | None = None
    """None if the backlash is not known."""

    @property
    def travels_mm(self) -> tuple[float, ...]:
        return self.travel_mm, *self.further_travels_mm

    @property
    def is_sweep(self) -> bool:
        return bool(self.further_travels_mm)

    @property
    def noun(self) -> str:
        return "sweep" if self.is_sweep else "pair"

    @property
    def oscillates(self) -> bool:
        return self.is_sweep and self.backlash_mm is not None

    @property
    def stops(self) -> list[Stop]:
        """The stop of the PAN frame and then of each dispersed frame, for the first stroke."""
        side = math.copysign(1, self.travel_mm)
        travels_mm = 0.0, *self.travels_mm
        return [
            Stop(round(self.conjugate_mm + travel_mm, _DECIMALS), side if index == 1 else -side)
            for index, travel_mm in enumerate(travels_mm)
        ]

    def stroke(self, number: int) -> dict[int, Stop]:
        """Return the stops of capture `number` in visiting order, keyed by index in `stops`."""
        stops = dict(enumerate(self.stops))
        if not self.is_sweep:
            return stops
        side = stops[1].heading
        first, *inner, last = sorted(stops, key=lambda index: -side * stops[index].position_mm)
        if number % 2 or not self.oscillates:
            return {index: stops[index] for index in (first, *inner, last)}
        # The ends are always reached from inside, so only the inner planes change heading.
        for index in inner:
            position_mm = stops[index].position_mm + side * (self.backlash_mm or 0.0)
            stops[index] = Stop(round(position_mm, _DECIMALS), side)
        return {index: stops[index] for index in (last, *reversed(inner), first)}

    def position_mm(self, plane: Plane) -> float:
        return self.stops[plane == "defocused"].position_mm

    def heading(self, plane: Plane) -> float:
        return self.stops[plane == "defocused"].heading


class Positioner:
    """Moves one instrument's prism so that backlash is the same on every visit.

    It remembers its last move, so use one for a whole run.
    """

    def __init__(self, instrument: Instrument, planes: Planes) -> None:
        """Raises TravelError, with nothing moved, where a plane is out of reach."""
        self.planes = planes
        self._instrument = instrument
        self._arrival: tuple[Stop, float] | None = None
        for index, stop in (*planes.stroke(1).items(), *planes.stroke(2).items()):
            self._run_up_mm(*stop, "the defocused plane" if index else "the conjugate plane")

    def go_to(self, plane: Plane) -> float:
        """Return the position read back, once the prism has settled."""
        return self.approach(self.planes.position_mm(plane), self.planes.heading(plane))

    def approach(self, target_mm: float, heading: float) -> float:
        """Arrive at any position, moving up (`heading` 1) or down (−1), and settle."""
        stage, profile = self._instrument.stage, self._instrument.profile.planes
        run_up_mm = self._run_up_mm(target_mm, heading, "the position")
        start_mm = stage.position_mm()
        if self._arrival and self._arrival[0] == (target_mm, heading):
            crept_mm = abs(start_mm - self._arrival[1])  # an encoder's last digit is never still
            if crept_mm <= self._instrument.profile.stage.tolerance_mm:
                return start_mm
        self._arrival = None
        if (target_mm - start_mm) * heading < _READ_BACK_SLACK * profile.approach_mm:
            stage.move_to(run_up_mm)
        reached_mm = stage.move_to(target_mm)
        self._instrument.clock.sleep(profile.settle_s)
        self._arrival = Stop(target_mm, heading), reached_mm
        return reached_mm

    def _run_up_mm(self, target_mm: float, heading: float, name: str) -> float:
        low_mm, high_mm = self._instrument.stage.limits_mm
        approach_mm = self._instrument.profile.planes.approach_mm
        run_up_mm = round(target_mm - heading * approach_mm, _DECIMALS)
        if not all(low_mm <= position_mm <= high_mm for position_mm in (target_mm, run_up_mm)):
            raise TravelError(
                f"Cannot reach {name} at {target_mm:g} mm with a run-up from {run_up_mm:g} mm: "
                f"the soft limits are {low_mm:g} to {high_mm:g} mm. The stage has not moved. "
                "Check the travel, and the planes and limits in the profile."
            )
        return run_up_mm
