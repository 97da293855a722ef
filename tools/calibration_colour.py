"""A colour chart as reflectance under three lamps, on simulated rigs that were calibrated in full.

python tools/calibration_colour.py [--method guided] [--rigs 4] [--side 512]

Each patch's spectrum is the mean over its middle half. CIEDE2000 is under D65, on the 21 bands.
"""

import numpy as np
from harness import Rigs, Side, Table, run, scratch_home, simulated_rig

from odis_rig.colour import delta_e00, reflectance_to_lab
from odis_rig.core.method import Solver
from odis_rig.core.plan import Plan
from odis_rig.reconstruct.pipeline import reconstruct_pair
from odis_rig.rig.calibration import Calibrator
from odis_rig.rig.capture import capture_pair
from odis_rig.simulation.scenes.targets import chart_patches

LAMPS = ("tungsten", "led", "fluorescent")


def patch_spectra(bands: np.ndarray) -> np.ndarray:
    def middle(side: slice) -> slice:
        quarter = (side.stop - side.start) // 4
        return slice(side.start + quarter, side.stop - quarter)

    patches = chart_patches(bands.shape[1:])
    return np.array([bands[:, middle(rows), middle(cols)].mean((1, 2)) for rows, cols in patches])


def measure(seed: int, method: str, side_px: int) -> list[tuple[float, float, int]]:
    results = []
    with scratch_home(), simulated_rig((side_px, side_px), rig_seed=seed, scene="chart") as rig:
        calibrator = Calibrator(rig)
        list(calibrator.everything())
        for lamp in LAMPS:
            rig.bench.show(lamp=lamp)
            weak_nm = calibrator.response().result.response.weak_bands_nm
            pair = capture_pair(rig, Plan(scene="chart", exposure_s=0.5))
            found = patch_spectra(reconstruct_pair(pair, Solver(method)).bands)
            true = patch_spectra(rig.bench.true_reflectance().bands)
            difference = delta_e00(reflectance_to_lab(found), reflectance_to_lab(true))
            rmse = np.sqrt(np.mean((found - true) ** 2, axis=1))
            results.append((difference.mean(), rmse.mean(), len(weak_nm)))
    return results


def main(method: str = "pdaun", rigs: Rigs = 4, side: Side = 512) -> None:
    results = np.array([measure(seed, method, side) for seed in range(rigs)])
    table = Table("Lamp", "Mean dE00", "Worst rig", "RMSE", "Worst rig", "Weak bands", decimals=3)
    for lamp, mean, worst in zip(LAMPS, results.mean(axis=0), results.max(axis=0), strict=True):
        table.row(lamp, mean[0], worst[0], mean[1], worst[1], mean[2])


if __name__ == "__main__":
    run(main)
