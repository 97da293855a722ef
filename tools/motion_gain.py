"""How much of the PSNR that a moving ball costs is won back, with the guided solver.

python tools/motion_gain.py [--lux 774] [--step 4]
"""

import math
from dataclasses import replace

import numpy as np
from harness import centred_profile, run

from odis_rig.acquire.planes import Planes, Positioner
from odis_rig.analysis.metrics import psnr_db
from odis_rig.core.method import Solver
from odis_rig.core.pair import Acquisition, Pair, PlaneRecord
from odis_rig.reconstruct.pipeline import reconstruct_pair
from odis_rig.simulation.bench import SimulatedBench
from odis_rig.simulation.options import SimulationOptions

EXPOSURE_S = 0.5
STROKE_S = 1.2
"""From one frame's start to the next."""
HEADINGS = {"along": (0, 1), "across": (1, 0), "diagonal": (-math.sqrt(0.5), -math.sqrt(0.5))}


def moving_pair(bench: SimulatedBench, step_px: tuple[float, float]) -> tuple[Pair, list]:
    """A series' pair in which the ball moves by `step_px` a frame, and the true cubes at the
    instants of its PAN and dispersed frames."""
    positioner = Positioner(bench.instrument(), Planes(bench.true_conjugate_mm, 7.0))
    positioner.go_to("conjugate")
    bench.show(ball_px_per_s=tuple(step / STROKE_S for step in step_px))
    origin_s = bench.clock.monotonic_s()
    frames, records, truths = [], [], []
    for index, plane in enumerate(("conjugate", "defocused", "conjugate")):
        position_mm = positioner.go_to(plane)
        bench.clock.sleep(origin_s + index * STROKE_S - bench.clock.monotonic_s())
        truths.append(bench.true_cube(EXPOSURE_S, shaded=False).bands)
        frame = bench.camera.expose(EXPOSURE_S)
        frames.append(frame.pixels)
        records.append(PlaneRecord(position_mm=position_mm, exposures=(frame.exposure,)))
    taken = Acquisition(
        scene="ball",
        profile=bench.profile.name,
        camera=bench.camera.info,
        stage=bench.stage.info,
        settings=bench.camera.settings,
        pan=records[0],
        dispersed=records[1],
        following_pan=records[2],
        simulated=True,
        odis_version="",
    )
    calibration = bench.true_calibration(EXPOSURE_S)
    return Pair(frames[0], frames[1], calibration, taken, following_pan=frames[2]), truths[:2]


def score_db(pair: Pair, *truths: np.ndarray) -> float:
    """The PSNR against whichever truth suits the cube best."""
    bands = reconstruct_pair(pair, Solver("guided")).bands
    return max(psnr_db(bands, truth) for truth in truths)


def main(lux: float = 774, step: float = 4) -> None:
    for scene in ("still-life", "chart"):
        options = SimulationOptions(scene=scene, lux=lux)
        bench = SimulatedBench(centred_profile((256, 384)), options)
        pair, truths = moving_pair(bench, (0, 0))
        still = score_db(pair, truths[0])
        for name, heading in HEADINGS.items():
            pair, truths = moving_pair(bench, tuple(step * part for part in heading))
            # With no handling, the cube shows the PAN frame's instant, and is scored there.
            ignored = score_db(replace(pair, following_pan=None), *truths)
            handled = score_db(pair, truths[1])
            print(
                f"{scene}, {name}: still {still:.2f} dB, moving {ignored:.2f}, handled "
                f"{handled:.2f}: {(handled - ignored) / (still - ignored):.0%} won back"
            )


if __name__ == "__main__":
    run(main)
