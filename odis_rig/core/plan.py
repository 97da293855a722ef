"""What a capture is asked to record."""

import math
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, StringConstraints

from odis_rig.core.units import checked_band_nm
from odis_rig.core.values import Options

BRACKET_RATIO = 4
PAIR_PLANES = 2
MAX_PLANES = 33
PlaneCount = Annotated[int, Field(ge=PAIR_PLANES, le=MAX_PLANES)]


class Plan(Options):
    """Each field has an option of `odis capture`, named as the field is without its unit."""

    scene: Annotated[str, StringConstraints(pattern=r"\S", max_length=500)]
    exposure_s: PositiveFloat | Literal["auto"]
    count: int | None = Field(default=None, ge=1, le=10_000_000)
    duration_s: PositiveFloat | None = None
    """No pair starts after this much recording. With `count`, the first limit ends the series."""
    interval_s: PositiveFloat | None = None
    """From the start of one pair to the start of the next."""
    average: int = Field(default=1, ge=1, le=1000)
    brackets: int = Field(default=1, ge=1, le=5)
    """The number of exposure times, each BRACKET_RATIO times shorter than the one before."""
    travel_mm: float | None = None
    """None for the profile's."""
    planes: PlaneCount | Literal["auto"] | None = None
    """The number of frames, PAN among them: over 2 for a sweep. None for the profile's.

    "auto" chooses for the light. A capture's file then holds the number that was chosen.
    """
    band_nm: Annotated[tuple[float, float], AfterValidator(checked_band_nm)] | None = None
    """The range that a further filter or the source limits the light to."""
    mains_hz: Literal[50, 60] | None = None
    notes: Annotated[str, StringConstraints(max_length=20_000)] = ""
    operator: Annotated[str, StringConstraints(max_length=500)] = ""
    lux: NonNegativeFloat | None = None
    """A light meter's reading, for the record."""

    @property
    def is_series(self) -> bool:
        return self.duration_s is not None or (self.count or 1) > 1

    @property
    def bracket_span(self) -> int:
        """The longest exposure over the shortest."""
        return int(BRACKET_RATIO ** (self.brackets - 1))

    def plane_count(self, of_profile: int | None) -> int:
        """Planes that are yet to be chosen count as a pair, on which the light is metered."""
        return PAIR_PLANES if self.planes == "auto" else self.planes or of_profile or PAIR_PLANES

    def with_planes(self, count: int) -> "Plan":
        return self.model_copy(update={"planes": count})

    def includes(self, number: int, elapsed_s: float) -> bool:
        """Whether the pair of this number, from 1, is wanted if it starts at this time."""
        if self.duration_s is None:
            return number <= (self.count or 1)
        return elapsed_s < self.duration_s and number <= (self.count or math.inf)
