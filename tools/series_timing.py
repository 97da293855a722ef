"""A series' cycle in real time at full frame, and its memory over many small pairs.

python tools/series_timing.py cycle [--side 2016] [--replay] [--calibrated] [--reconstruct]
python tools/series_timing.py memory [--pairs 1000]

The simulator renders its frames in the same process, so use an idle machine, or --replay.
Memory is read from /proc, which needs Linux.
"""

import argparse
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import scratch_home, simulated_rig

from odis_rig.acquire import sequencer
from odis_rig.acquire.events import Event, PairSaved
from odis_rig.core.plan import Plan
from odis_rig.files.pair_file import compact_planes, read_pair
from odis_rig.rig.capture import Saving, capture_pair, record
from odis_rig.rig.opening import Rig
from odis_rig.simulation.devices import READOUT_S
from odis_rig.simulation.sensor import SENSOR_PX
from odis_rig.store.calibrations import InForce

WARMING_PAIRS = 12
"""The simulator is slow the first time that it renders each micrometre of the stage's scatter."""


def replay_frames(rig: Rig, exposure_s: float) -> None:
    """Make the camera repeat one pair, so that like a real one it costs no processor time."""
    pair = capture_pair(rig, Plan(scene="replayed", exposure_s=exposure_s))
    conjugate_mm = pair.acquisition.pan.position_mm

    def read_out(*_: float) -> np.ndarray:
        at_conjugate = rig.bench.stage.position_mm() == conjugate_mm
        return (pair.pan if at_conjugate else pair.dispersed).copy()

    rig.bench.camera._read_out = read_out


def measure_cycle(arguments: argparse.Namespace, folder: Path) -> None:
    plan = Plan(scene="cycle", exposure_s=arguments.exposure, count=arguments.pairs or 15)
    with simulated_rig((arguments.side, arguments.side), real_time=True) as rig:
        if arguments.replay:
            replay_frames(rig, plan.exposure_s)
        else:
            for _ in range(WARMING_PAIRS):
                capture_pair(rig, Plan(scene="warming", exposure_s=0.001))
        if arguments.calibrated:  # every pair then carries all four calibration planes
            true = rig.bench.true_calibration(plan.exposure_s)
            in_force = InForce(replace(true, planes=compact_planes(true.planes)), ())
            sequencer.calibration_in_force = lambda *_, **__: in_force
        planes = rig.instrument.profile.planes
        move_s = rig.instrument.stage.move_duration_s(planes.travel_mm)
        ideal_s = 2 * (plan.exposure_s + move_s + planes.settle_s + READOUT_S)
        saving = Saving(output=folder, reconstruct="guided" if arguments.reconstruct else None)
        before_s = time.process_time()
        paths = record(rig, plan, saving).pairs
        busy_s = (time.process_time() - before_s) / len(paths)
    starts = [read_pair(path).acquisition.pan.exposures[0].started.timestamp() for path in paths]
    cycles_s = np.diff(starts)
    print(f"ideal {ideal_s:.3f} s; processor {busy_s:.2f} s a pair; load {os.getloadavg()[0]:.1f}")
    for name, measure in (("mean", np.mean), ("median", np.median), ("longest", np.max)):
        print(f"{name} {measure(cycles_s):.3f} s ({measure(cycles_s) / ideal_s - 1:+.1%})")


def measure_memory(arguments: argparse.Namespace, folder: Path) -> None:
    count = arguments.pairs or 1000

    def show(event: Event) -> None:
        if isinstance(event, PairSaved) and event.number % max(count // 10, 1) == 0:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            print(f"pair {event.number}: {pages * os.sysconf('SC_PAGESIZE') / 1e6:.1f} MB")

    with simulated_rig((128, 128)) as rig:
        plan = Plan(scene="memory", exposure_s=arguments.exposure, count=count)
        record(rig, plan, Saving(output=folder), report=show)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["cycle", "memory"])
    parser.add_argument("--exposure", type=float, default=0.5)
    parser.add_argument("--pairs", type=int)
    parser.add_argument("--side", type=int, default=SENSOR_PX)
    parser.add_argument("--replay", action="store_true")
    parser.add_argument("--calibrated", action="store_true")
    parser.add_argument("--reconstruct", action="store_true")
    arguments = parser.parse_args()
    with scratch_home(), tempfile.TemporaryDirectory() as folder:
        (measure_cycle if arguments.what == "cycle" else measure_memory)(arguments, Path(folder))


if __name__ == "__main__":
    main()
