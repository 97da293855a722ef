"""Bring the prism to a plane, always from the same side, and let it settle."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from odis_rig.core.errors import TravelError
from odis_rig.devices.instrument import Instrument

Plane = Literal["conjugate", "defocused"]

_READ_BACK_SLACK = 0.9
"""A stage that reads back a little short of a full run-up needs no second one."""


class Stop(NamedTuple):
    position_mm: float
    heading: float
    """The sign of the last move onto it."""


@dataclass(frozen=True)
class Planes:
    conjugate_mm: float
    travel_mm: float
    further_travels_mm: tuple[float, ...] = ()
    """Of a sweep's other dispersed frames, in the order in which they are taken."""

    @property
    def stops(self) -> list[Stop]:
        """PAN's, then each dispersed frame's. Each is reached from the one before it."""
        travels_mm = (self.travel_mm, *self.further_travels_mm)
        cycle_mm = (travels_mm[-1], 0.0, *travels_mm)
        return [
            Stop(self.conjugate_mm + travel_mm, math.copysign(1, travel_mm - before_mm))
            for before_mm, travel_mm in pairwise(cycle_mm)
        ]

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
        self._arrival: tuple[float, float, float] | None = None
        for index, stop in enumerate(planes.stops):
            self._run_up_mm(*stop, "the defocused plane" if index else "the conjugate plane")

    def go_to(self, plane: Plane) -> float:
        """Return the position read back, once the prism has settled."""
        return self.approach(self.planes.position_mm(plane), self.planes.heading(plane))

    def approach(self, target_mm: float, heading: float) -> float:
        """Arrive at any position, moving up (`heading` 1) or down (−1), and settle."""
        stage, profile = self._instrument.stage, self._instrument.profile.planes
        run_up_mm = self._run_up_mm(target_mm, heading, "the position")
        start_mm = stage.position_mm()
        if self._arrival == (target_mm, heading, start_mm):
            return start_mm
        self._arrival = None
        if (target_mm - start_mm) * heading < _READ_BACK_SLACK * profile.approach_mm:
            stage.move_to(run_up_mm)
        reached_mm = stage.move_to(target_mm)
        self._instrument.clock.sleep(profile.settle_s)
        self._arrival = target_mm, heading, reached_mm
        return reached_mm

    def _run_up_mm(self, target_mm: float, heading: float, name: str) -> float:
        low_mm, high_mm = self._instrument.stage.limits_mm
        run_up_mm = target_mm - heading * self._instrument.profile.planes.approach_mm
        if not all(low_mm <= position_mm <= high_mm for position_mm in (target_mm, run_up_mm)):
            raise TravelError(
                f"Cannot reach {name} at {target_mm:g} mm with a run-up from {run_up_mm:g} mm: "
                f"the soft limits are {low_mm:g} to {high_mm:g} mm. The stage has not moved. "
                "Check the travel, and the planes and limits in the profile."
            )
        return run_up_mm
