"""What a measured calibration costs a cube against the true one, and what the nominal one costs.

python tools/calibration_loss.py SCENE.npz... [--method guided] [--rigs 20] [--side 320]
[--lines 450,532,635]

The rigs take CAVE scenes in turn. The nominal curve is given each rig's true direction, and its
pair is taken at the profile's conjugate plane. PSNR is the mean over bands, with the true cube's
peak at 1. The last column is how far a scene of one red line lands from its wavelength.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import Rigs, Side, Table, run, scratch_home, simulated_rig

from odis_rig.acquire.planes import Planes, Positioner
from odis_rig.analysis.metrics import psnr_db
from odis_rig.calibrate.geometry.sources import choose_source
from odis_rig.core.bands import BAND_CENTRES_NM
from odis_rig.core.method import Solver
from odis_rig.core.pair import Pair
from odis_rig.core.plan import Plan
from odis_rig.reconstruct.pipeline import reconstruct_pair
from odis_rig.rig.calibration import Calibrator
from odis_rig.rig.capture import capture_pair
from odis_rig.rig.opening import Rig

PLAN = Plan(scene="benchmark", exposure_s=0.5)
RED_LAMP = "bandpass:620"
CAVE_BORDER_COLUMNS = 4
"""They hold noise, not scene."""


def mean_wavelength_nm(bands: np.ndarray) -> float:
    return float(np.average(BAND_CENTRES_NM, weights=bands.sum(axis=(1, 2))))


def without_border(scene: Path, folder: Path) -> str:
    path = folder / "scene.npz"
    with np.load(scene) as arrays:
        cube = arrays["cube"][..., CAVE_BORDER_COLUMNS:]
        np.savez(path, cube=cube, wavelengths_nm=arrays["wavelengths_nm"])
    return str(path)


def nominal_pair(rig: Rig) -> Pair:
    pair, truth = capture_pair(rig, PLAN), rig.bench.truth
    values = pair.calibration.values
    curve = values.dispersion.scaled(truth.red_sign).model_copy(update={"axis": truth.axis})
    calibration = replace(pair.calibration, values=values.model_copy(update={"dispersion": curve}))
    return replace(pair, calibration=calibration)


def true_pair(rig: Rig) -> Pair:
    planes = Planes(rig.bench.true_conjugate_mm, rig.instrument.profile.planes.travel_mm)
    positioner, frames = Positioner(rig.instrument, planes), []
    for plane in ("conjugate", "defocused"):
        positioner.go_to(plane)
        frames.append(rig.instrument.camera.expose(PLAN.exposure_s).pixels)
    return Pair(*frames, rig.bench.true_calibration(PLAN.exposure_s))


def measure(
    seed: int, scene: str, method: str, shape: tuple[int, int], lines: str | None
) -> list[float]:
    def score(take, *, shaded: bool = False, **options: str) -> tuple[np.ndarray, np.ndarray]:
        with simulated_rig(shape, rig_seed=seed, scene=scene, **options) as rig:
            cube = reconstruct_pair(take(rig), Solver(method))
            return cube.bands, rig.bench.true_cube(PLAN.exposure_s, shaded=shaded).bands

    def calibrated_pair(rig: Rig) -> Pair:
        return capture_pair(rig, PLAN)

    with scratch_home():
        nominal_db = psnr_db(*score(nominal_pair, shaded=True))
        with simulated_rig(shape, rig_seed=seed, seed=1) as rig:
            calibrator, source = Calibrator(rig), choose_source(lines=lines)
            calibrator.dark(PLAN.exposure_s)
            calibrator.noise()
            calibrator.conjugate(source)
            calibrator.dispersion(source)
            calibrator.flat()
        true_db, measured_db = (psnr_db(*score(take)) for take in (true_pair, calibrated_pair))
        found_nm, true_nm = map(mean_wavelength_nm, score(calibrated_pair, lamp=RED_LAMP))
    return [true_db, true_db - measured_db, true_db - nominal_db, found_nm - true_nm]


def main(
    scenes: list[Path],
    method: str = "pdaun",
    rigs: Rigs = 20,
    side: Side = 320,
    lines: str | None = None,
) -> None:
    table = Table("Rig", "True, dB", "Loss, measured", "Loss, nominal", "Red, nm")
    rows = []
    for seed in range(rigs):
        # Four seeds in a row give the four directions, so each scene meets them all.
        with scratch_home() as folder:
            scene = without_border(scenes[seed // 4 % len(scenes)], folder)
            rows.append(measure(seed, scene, method, (side, side), lines))
        table.row(seed, *rows[-1])
    for name, summary in (("mean", np.mean), ("least", np.min), ("most", np.max)):
        table.row(name, *summary(rows, axis=0))


if __name__ == "__main__":
    run(main)
