"""What planes, travel and black cards are worth, with equal light, on the simulated rig.

python tools/sweep_choice.py planes|travel|cards [--side 256] [--method pdaun]

All frames of a capture share one second of exposure, and the calibration is perfect. Each figure is
the mean spectral angle in degrees, over the lit pixels between the cards' places, whether or not
the cube calls them measured.
"""

from enum import Enum
from functools import partial
from itertools import product
from unittest.mock import patch

from harness import Side, Table, run, simulated_rig

from odis_rig.analysis.metrics import mean_spectral_angle_deg
from odis_rig.core.errors import UnsoundPairError
from odis_rig.core.method import Method, Solver
from odis_rig.core.plan import Plan
from odis_rig.reconstruct.pipeline import reconstruct_pair
from odis_rig.rig.capture import capture_pair
from odis_rig.rig.demo import perfectly_calibrated
from odis_rig.simulation.scenes import targets

TOTAL_EXPOSURE_S = 1.0
BRIGHT_LUX, DIM_LUX = 774, 9
SCENES = [
    ("still-life", BRIGHT_LUX),
    ("still-life", DIM_LUX),
    ("chart", BRIGHT_LUX),
    ("chips", BRIGHT_LUX),
    ("beads", BRIGHT_LUX),
]
CARD_SCENES = "plain", "chips-on-paper", "still-life"
FLOCK_REFLECTANCE = targets.CARD_REFLECTANCE
CARDS = {"No cards": None, "Cards of 4%": 0.04, "Cards of 0.5%": FLOCK_REFLECTANCE}
PLANES = 2, 3, 5, 9, 17
TRAVELS_MM = 1.75, 3.5, 7


class Choice(str, Enum):
    planes = "planes"
    travel = "travel"
    cards = "cards"


def angle_deg(
    side: int,
    method: Method,
    scene: str,
    lux: float = BRIGHT_LUX,
    *,
    planes: int = 9,
    travel_mm: float = 7,
    cards: float | None = FLOCK_REFLECTANCE,
) -> float | str:
    """`cards` is their reflectance."""
    exposure_s = TOTAL_EXPOSURE_S / planes
    plan = Plan(scene=scene, exposure_s=exposure_s, planes=planes, travel_mm=travel_mm)
    with (
        patch.object(targets, "CARD_REFLECTANCE", cards),
        simulated_rig((side, side), scene=scene, lux=lux, cards=cards is not None) as rig,
    ):
        pair = perfectly_calibrated(capture_pair(rig, plan), rig.bench)
        truth = rig.bench.true_cube(exposure_s, shaded=False)
    try:
        cube = reconstruct_pair(pair, Solver(method))
    except UnsoundPairError:
        return "refused"
    between = ..., slice(targets.CARD_OVERLAP_PX, -targets.CARD_OVERLAP_PX)
    return mean_spectral_angle_deg(cube.bands[between], truth.bands[between])


def main(what: Choice, side: Side = 256, method: Method = Method.pdaun) -> None:
    angle = partial(angle_deg, side, method)
    if what == Choice.cards:
        table = Table("Scene", *CARDS, decimals=1)
        for scene, count in product(CARD_SCENES, (2, 9)):
            angles = (angle(scene, planes=count, cards=one) for one in CARDS.values())
            table.row(f"`{scene}`, {count} planes", *angles)
        return
    columns = {f"{count} planes": {"planes": count} for count in PLANES}
    if what == Choice.travel:
        columns = {f"±{travel_mm:g} mm": {"travel_mm": travel_mm} for travel_mm in TRAVELS_MM}
    table = Table("Scene", *columns, decimals=1)
    for scene, lux in SCENES:
        table.row(f"`{scene}`, {lux} lux", *(angle(scene, lux, **one) for one in columns.values()))


if __name__ == "__main__":
    run(main)
