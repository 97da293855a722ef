"""The time and the disk space that a plan will take."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap
from pathlib import Path

from rich.filesize import decimal

from odis_rig.acquire.placement import planes_needed, where_planes_lie
from odis_rig.acquire.planes import Planes, Stop
from odis_rig.core.calibration import Calibration
from odis_rig.core.errors import OutputError
from odis_rig.core.pair import SeriesPlace
from odis_rig.core.plan import Plan
from odis_rig.devices.instrument import Instrument
from odis_rig.files.pair_file import stored_planes_bytes

_READOUT_S = 1 / 18
"""The readout time of the prototype's camera at full frame. No camera reports its own."""
_METADATA_BYTES = 16_000
_BYTES_PER_EXPOSURE_RECORD = 250
_ESCAPED_JSON = 1.5
"""The factor by which JSON grows when it is escaped inside XML."""


@dataclass(frozen=True)
class RunForecast:
    pair_count: int
    cycle_s: float
    """The shortest time from the start of one capture to the start of the next."""
    total_s: float
    total_bytes: int
    free_bytes: int
    folder: Path
    positions_mm: tuple[float, ...]
    """The stage position of the PAN frame, and then of each dispersed frame."""
    layout: str
    """A sentence that gives those positions."""
    noun: str

    def refuse_full_disk(self) -> None:
        if self.pair_count and self.total_bytes > self.free_bytes:
            fitting = self.pair_count * self.free_bytes // self.total_bytes
            raise OutputError(
                f"The disk of {self.folder.resolve()} is too full: the capture needs "
                f"{decimal(self.total_bytes)}, and {decimal(self.free_bytes)} are free, enough for "
                f"{fitting} of {self.pair_count} {self.noun}s. Free some space, choose another "
                "`output=`, or record less."
            )


def forecast(
    plan: Plan,
    instrument: Instrument,
    planes: Planes,
    exposures_s: Sequence[float],
    calibration: Calibration,
    folder: Path,
    *,
    first: SeriesPlace,
    with_cubes: bool,
) -> RunForecast:
    """Estimate the time and the disk space for the captures from `first` onwards."""
    at_rest_s = plan.average * sum(exposure_s + _READOUT_S for exposure_s in exposures_s)

    def move_s(before: Stop, stop: Stop) -> float:
        distance_mm = abs(stop.position_mm - before.position_mm)
        settle_s = instrument.profile.planes.settle_s
        return distance_mm and instrument.stage.move_duration_s(distance_mm) + settle_s

    stops, later = (list(planes.stroke(first.number + step).values()) for step in (0, 1))
    capture_s = len(stops) * at_rest_s + sum(starmap(move_s, pairwise(stops)))
    cycle_s = capture_s + move_s(stops[-1], later[0])
    period_s = max(cycle_s, plan.interval_s or 0.0)
    count = _pair_count(plan, first, period_s)
    following = plan.is_series and not planes.is_sweep
    # A pair is taken to start from its far plane, and a sweep from the conjugate one.
    last_s = move_s(planes.stops[not planes.is_sweep], stops[0]) + capture_s
    last_s += following * (move_s(stops[-1], stops[0]) + at_rest_s)
    total_s = (count - 1) * period_s + last_s if count else 0.0

    pixels = math.prod(instrument.camera.settings.frame_shape)
    frames = len(stops) * plan.brackets + following
    frame_bytes = pixels * (2 if plan.average == 1 else 4)
    pair_bytes = frames * (frame_bytes + plan.average * _BYTES_PER_EXPOSURE_RECORD)
    pair_bytes += stored_planes_bytes(planes_needed(calibration.planes, plan)) + _METADATA_BYTES
    curves = calibration.values.further_dispersions
    pair_bytes += sum(int(_ESCAPED_JSON * len(curve.model_dump_json())) for curve in curves)
    pair_bytes += with_cubes * pixels * calibration.values.bands.cube_bytes_per_pixel
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    free_bytes = shutil.disk_usage(existing).free
    return RunForecast(
        count,
        cycle_s,
        total_s,
        count * pair_bytes,
        free_bytes,
        folder,
        tuple(stop.position_mm for stop in planes.stops),
        where_planes_lie(planes, plan, instrument),
        planes.noun,
    )


def _pair_count(plan: Plan, first: SeriesPlace, period_s: float) -> int:
    limits = []
    if plan.duration_s is not None:
        limits.append(math.ceil(round((plan.duration_s - first.elapsed_s) / period_s, 6)))
    if plan.count or not limits:
        limits.append((plan.count or 1) - first.number + 1)
    return max(min(limits), 0)
