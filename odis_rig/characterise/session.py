"""The access to an open rig that the measurements need: frames, captures, cubes and progress."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from odis_rig.calibrate.recorder import Recorder
from odis_rig.core.cube import Cube
from odis_rig.core.method import Solver
from odis_rig.core.pair import Pair
from odis_rig.core.progress import Advance, part_of
from odis_rig.reconstruct.stated import Stated


@dataclass(frozen=True)
class Session:
    recorder: Recorder
    capture: Callable[[float | Literal["auto"]], Pair]
    """Takes a pair or a sweep at an exposure, as `odis capture` does."""
    solver: Solver
    advance: Advance

    def cube(self, pair: Pair, share: float, *, sensor_signal: bool = False) -> Cube:
        """`share` is this cube's part of the measurement's work."""
        from odis_rig.reconstruct.pipeline import reconstruct_pair  # imports torch

        stated, advance = Stated(sensor_signal=sensor_signal), part_of(self.advance, share)
        return reconstruct_pair(pair, self.solver, stated=stated, advance=advance)
