"""A series' cycle in real time at full frame, and its memory over many small pairs.

python tools/series_timing.py cycle [--planes 2] [--side 2016] [--replay] [--calibrated]
    [--reconstruct]
python tools/series_timing.py memory [--pairs 1000]

The simulator renders its frames in the same process, so use an idle machine, or --replay.
Memory is read from /proc, which needs Linux.
"""

import os
import tempfile
import time
from dataclasses import replace
from enum import Enum
from pathlib import Path

import numpy as np
from harness import Side, run, simulated_rig

from odis_rig.acquire import sequencer
from odis_rig.acquire.events import Event, PairSaved
from odis_rig.acquire.placement import planes_of
from odis_rig.core.plan import Plan
from odis_rig.files.ome import read_record
from odis_rig.files.pair_file import PAIR_FORMAT, compact_planes
from odis_rig.rig.capture import Saving, capture_pair, record
from odis_rig.rig.opening import Rig
from odis_rig.simulation.devices import READOUT_S
from odis_rig.simulation.sensor import SENSOR_PX
from odis_rig.store.calibrations import InForce

PAIRS = {"cycle": 15, "memory": 1000}
WARMING_PAIRS = 12
"""The simulator is slow the first time that it renders each micrometre of the stage's scatter."""


def replay_frames(rig: Rig, plan: Plan) -> None:
    """Make the camera repeat one capture, so that like a real one it costs no processor time."""
    pair = capture_pair(rig, plan.model_copy(update={"count": None}))
    records = pair.acquisition.pan, *pair.acquisition.frames
    frames = dict(zip((one.position_mm for one in records), (pair.pan, *pair.frames), strict=True))
    rig.bench.camera._read_out = lambda *_: frames[rig.bench.stage.position_mm()].copy()


def measure_cycle(plan: Plan, saving: Saving, side: int, *, replay: bool, calibrated: bool) -> None:
    with simulated_rig((side, side), real_time=True) as rig:
        planes = planes_of(plan, rig.instrument)
        if replay:
            replay_frames(rig, plan)
        else:
            for _ in range(WARMING_PAIRS):
                capture_pair(rig, Plan(scene="warming", exposure_s=0.001, planes=plan.planes))
        if calibrated:  # every pair then carries all four calibration planes
            true = rig.bench.true_calibration(plan.exposure_s, planes.travels_mm)
            in_force = InForce(replace(true, planes=compact_planes(true.planes)), ())
            sequencer.calibration_for = lambda *_: in_force
        positions_mm = sorted(stop.position_mm for stop in planes.stops)
        settle_s = rig.instrument.profile.planes.settle_s
        stroke_s = sum(
            rig.instrument.stage.move_duration_s(step_mm) + settle_s
            for step_mm in np.diff(positions_mm)
        )
        ideal_s = len(positions_mm) * (plan.exposure_s + READOUT_S)
        ideal_s += stroke_s if planes.is_sweep else 2 * stroke_s
        before_s = time.process_time()
        paths = record(rig, plan, saving).pairs
        busy_s = (time.process_time() - before_s) / len(paths)
    starts = [
        min(one.exposures[0].started.timestamp() for one in (taken.pan, *taken.frames))
        for taken in (read_record(PAIR_FORMAT, path).acquisition for path in paths)
    ]
    cycles_s = np.diff(starts)
    print(
        f"ideal {ideal_s:.3f} s; processor {busy_s:.2f} s a capture; load {os.getloadavg()[0]:.1f}"
    )
    for name, measure in (("mean", np.mean), ("median", np.median), ("longest", np.max)):
        print(f"{name} {measure(cycles_s):.3f} s ({measure(cycles_s) / ideal_s - 1:+.1%})")


def measure_memory(plan: Plan, saving: Saving) -> None:
    def show(event: Event) -> None:
        if isinstance(event, PairSaved) and event.number % max(plan.count // 10, 1) == 0:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            print(f"pair {event.number}: {pages * os.sysconf('SC_PAGESIZE') / 1e6:.1f} MB")

    with simulated_rig((128, 128)) as rig:
        record(rig, plan, saving, report=show)


class Measure(str, Enum):
    cycle = "cycle"
    memory = "memory"


def main(
    what: Measure,
    exposure: float = 0.5,
    pairs: int | None = None,
    planes: int = 2,
    side: Side = SENSOR_PX,
    replay: bool = False,
    calibrated: bool = False,
    reconstruct: bool = False,
) -> None:
    count = pairs or PAIRS[what.value]
    plan = Plan(scene=what.value, exposure_s=exposure, planes=planes, count=count)
    with tempfile.TemporaryDirectory() as folder:
        saving = Saving(output=folder, reconstruct="guided" if reconstruct else None)
        if what == Measure.cycle:
            measure_cycle(plan, saving, side, replay=replay, calibrated=calibrated)
        else:
            measure_memory(plan, saving)


if __name__ == "__main__":
    run(main)
