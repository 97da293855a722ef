"""How many solves the guided solver makes, on which grids, and how long each is."""

from typing import NamedTuple

_WIDE_FRAME_PX = 1100


class Round(NamedTuple):
    """One reweighted least-squares solve, on pixels binned by 8, 4 or 2."""

    pixel_px: int
    iterations: int


Rounds = tuple[Round, ...]


def is_wide(extended_columns: int) -> bool:
    return extended_columns > _WIDE_FRAME_PX


class Schedule(NamedTuple):
    """The finest grid tells a wide frame little that the next one does not, and costs it most."""

    pair: Rounds = (Round(4, 20),) * 2 + (Round(2, 25),) * 4
    sweep: Rounds = (Round(4, 40),) * 3 + (Round(2, 25),) * 4
    wide_pair: Rounds = (Round(4, 30),) * 4 + (Round(2, 10),)
    wide_sweep: Rounds = (Round(4, 28),) * 4 + (Round(2, 8),)

    def rounds(self, frames: int, extended_columns: int) -> Rounds:
        if is_wide(extended_columns):
            return self.wide_pair if frames == 1 else self.wide_sweep
        return self.pair if frames == 1 else self.sweep

    def scaled(self, effort: float) -> "Schedule":
        """With that share of the iterations."""
        return Schedule(
            *(tuple(Round(px, round(count * effort)) for px, count in rounds) for rounds in self)
        )


def rough_rounds(frames: int) -> Rounds:
    """Colours that span a wide frame converge slowly, and cheapest on pixels binned by eight."""
    return (Round(8, 50),) * 3 if frames == 1 else (Round(8, 70),) * 4


GUIDED = Schedule()
FOR_NETWORK = Schedule(pair=(Round(4, 20),) * 2 + (Round(2, 40),) * 4)
"""Further iterations gain fine colour, and let plain areas drift, which only the network mends."""
PREVIEW = Schedule(*[(Round(4, 45),) * 3 + (Round(2, 15),) * 2] * 4)
