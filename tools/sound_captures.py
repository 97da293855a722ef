"""How often a sound capture is refused or doubted, on simulated rigs that `odis` has calibrated.

python tools/sound_captures.py [--rigs 30] [--captures 10] [--first-rig 0]
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from harness import Table, run, scratch_home, simulated_rig
from verdict_rates import LAMPS, faulty_checks

from odis_rig.calibrate.geometry.sources import choose_source
from odis_rig.core.errors import CalibrationError, UnsoundPairError
from odis_rig.core.pair import Pair
from odis_rig.core.plan import Plan
from odis_rig.reconstruct.admission import admit
from odis_rig.reconstruct.stated import Stated
from odis_rig.rig.calibration import Calibrator
from odis_rig.rig.capture import capture_pair

EXPOSURE_S = 0.5
CALIBRATED_SHAPE = (512, 512)
SCENES = ("beads", "thin-film", "chips-on-paper", "chips", "still-life", "chart")
PLANES = (2, 2, 2, 3, 3, 5, 7, 9)
THIN_SHARE = 1 / 3
THIN_SIDES_PX = (16, 24, 24, 32, 48, 64)
LONG_SIDES_PX = (200, 256, 384, 512)
LEAST_THIN_BEADS_LUX = 100
"""Beads shrink with the frame to one pixel. In less light, PAN truly holds nothing but noise."""
OUTCOMES = ("refused", "white reference refused", "frame left out", "warning", "passed")


@dataclass(frozen=True)
class Capture:
    pair: Pair
    stated: Stated
    kind: str
    setting: str


def drawn_captures(rig_seed: int) -> Iterator[Capture]:
    """Endless captures on one rig. Four in eight rigs are calibrated with lasers."""
    with scratch_home():
        with simulated_rig(CALIBRATED_SHAPE, rig_seed=rig_seed, seed=rig_seed) as rig:
            source = choose_source(lines="460,532,635") if rig_seed // 4 % 2 else None
            list(Calibrator(rig).everything(source))
        rng = np.random.default_rng([rig_seed, 2])
        while True:
            yield drawn_capture(rig_seed, rng)


def drawn_capture(rig_seed: int, rng: np.random.Generator) -> Capture:
    """A white reference is taken first, in the capture's own light."""
    scene, lamp = str(rng.choice(SCENES)), str(rng.choice(LAMPS))
    planes, lux = int(rng.choice(PLANES)), 9 * (774 / 9) ** rng.random()
    is_thin = rng.random() < THIN_SHARE
    across_px = rng.choice(THIN_SIDES_PX if is_thin else LONG_SIDES_PX)
    if is_thin and scene == "beads":
        lux = max(lux, LEAST_THIN_BEADS_LUX)
    rows, columns = rng.permutation([across_px, rng.choice(LONG_SIDES_PX)]).tolist()
    light = {"rig_seed": rig_seed, "lamp": lamp, "lux": lux}
    with simulated_rig(CALIBRATED_SHAPE, **light, seed=int(rng.integers(10_000))) as rig:
        try:
            Calibrator(rig).response()
            stated = Stated()
        except CalibrationError:  # Lasers light too few bands for a reflectance.
            stated = Stated(sensor_signal=True)
    with simulated_rig(
        (rows, columns), **light, scene=scene, seed=int(rng.integers(10_000))
    ) as rig:
        pair = capture_pair(rig, Plan(scene=scene, exposure_s=EXPOSURE_S, planes=planes))
    setting = f"{scene}, {lamp}, {lux:.0f} lux, {columns} × {rows} px, {planes} planes"
    return Capture(pair, stated, "thin frames" if is_thin else scene, setting)


def outcome_of(capture: Capture) -> tuple[str, str]:
    """One of OUTCOMES, and the message. A true warning of dim light or clipping is not counted."""
    try:
        admitted = admit(capture.pair, capture.stated)
    except UnsoundPairError as error:
        return "refused", str(error)
    except CalibrationError as error:
        return "white reference refused", str(error)
    doubting = faulty_checks(admitted.verdict) - {"light", "clipping"}
    message = " ".join(one.message for one in admitted.verdict.findings if one.check in doubting)
    if len(admitted.measurement.frames) < len(capture.pair.frames):
        return "frame left out", message
    return "warning" if doubting else "passed", message


def main(rigs: int = 30, captures: int = 10, first_rig: int = 0) -> None:
    counts: Counter[tuple[str, str]] = Counter()
    for rig_seed in range(first_rig, first_rig + rigs):
        for number, capture in enumerate(islice(drawn_captures(rig_seed), captures)):
            outcome, message = outcome_of(capture)
            counts.update([(capture.kind, outcome), ("all", outcome)])
            if outcome != "passed":
                print(f"rig {rig_seed}, capture {number}: {capture.setting}: {outcome}: {message}")
    table = Table("Captures", *OUTCOMES)
    for kind in (*SCENES, "thin frames", "all"):
        table.row(kind, *(counts[kind, outcome] for outcome in OUTCOMES))


if __name__ == "__main__":
    run(main)
