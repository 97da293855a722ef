"""Whether a wrong wavelength is refused, or else covered by the stated uncertainty.

python tools/calibration_mistakes.py [--rigs 20] [--side 224]
"""

from itertools import cycle

import numpy as np
from harness import Rigs, Side, Table, run, simulated_rig

from odis_rig.acquire.planes import Planes, Positioner
from odis_rig.calibrate.geometry.dispersion import fit_dispersion
from odis_rig.calibrate.geometry.sources import choose_source
from odis_rig.calibrate.geometry.travel import CalibrationStop, Scan
from odis_rig.core.errors import CalibrationError
from odis_rig.simulation.bench import SimulatedBench

SHOWN_NM = (450, 500, 550, 600, 650)
WHITE_LAMPS = ("daylight", "led", "tungsten")
TYPED = {
    "450,532,635": (
        *("450,532,635", "450,532,640", "450,532,638", "450,532,630", "450,532,645"),
        *("450,530,635", "450,534,635", "448,532,635", "452,532,635"),
    ),
    "450,488,532,635": ("450,488,532,635", "450,488,532,640", "452,488,532,635", "450,490,532,635"),
    "450,473,532,594,635": ("450,473,532,594,635", "450,473,532,594,640", "452,473,532,594,635"),
}


def pair_under(bench: SimulatedBench, lamp: str) -> list[np.ndarray]:
    bench.show(lamp=lamp)
    planes = Planes(bench.true_conjugate_mm, bench.profile.planes.travel_mm)
    positioner, frames = Positioner(bench.instrument(), planes), []
    for plane in ("conjugate", "defocused"):
        positioner.go_to(plane)
        frames.append(bench.camera.expose(0.3).pixels.astype(np.float32))
    return frames


def outcome(bench: SimulatedBench, typed: str, pair: list, white: list | None) -> tuple | None:
    """The greatest error, the greatest stated uncertainty, and the greatest ratio of the two."""
    try:
        findings = fit_dispersion(
            choose_source(lines=typed), Scan(0, [CalibrationStop(1)], [pair]), white
        )
    except CalibrationError:
        return None
    true = bench.true_calibration(0.3).values.dispersion
    errors_px = abs(findings.result.dispersion.shift_px(SHOWN_NM) - true.shift_px(SHOWN_NM))
    stated = {figure.key: figure.uncertainty for figure in findings.figures}
    stated_px = np.array([stated[f"shift_{nm}_nm_px"] for nm in SHOWN_NM])
    return errors_px.max(), stated_px.max(), (errors_px / stated_px).max()


def main(rigs: Rigs = 20, side: Side = 224) -> None:
    outcomes: dict[tuple[str, str, str], list[tuple | None]] = {}
    for seed, white_lamp in zip(range(rigs), cycle(WHITE_LAMPS)):
        with simulated_rig((side, side), rig_seed=seed, scene="pinholes") as rig:
            whites = {"no": None, "yes": pair_under(rig.bench, white_lamp)}
            for lines, all_typed in TYPED.items():
                pair = pair_under(rig.bench, f"lasers:{lines}")
                for typed in all_typed:
                    for name, white in whites.items():
                        found = outcome(rig.bench, typed, pair, white)
                        outcomes.setdefault((lines, typed, name), []).append(found)
    headings = "Refused", "Worst error, px", "Stated, median px", "Worst error / stated"
    table = Table("True lines", "Given", "White pair", *headings)
    for case, found in outcomes.items():
        passed = np.array([one for one in found if one]).T
        figures = (passed[0].max(), np.median(passed[1]), passed[2].max()) if len(passed) else ""
        table.row(*case, found.count(None), *(figures or [""] * 3))


if __name__ == "__main__":
    run(main)
