"""What one dark calibration leaves of the dark signal at other exposures, on simulated rigs.

python tools/calibration_dark.py [--rigs 20] [--side 128] [--offset-spread-e 0]
"""

import numpy as np
from harness import Rigs, Side, Table, centred_profile, run, scratch_home

from odis_rig.reconstruct.corrections import correct_frame
from odis_rig.rig.calibration import Calibrator
from odis_rig.rig.opening import Rig
from odis_rig.simulation.bench import SimulatedBench
from odis_rig.simulation.options import SimulationOptions
from odis_rig.simulation.truth import RigTruth
from odis_rig.store.calibrations import calibration_in_force

EXPOSURES_S = (0.05, 0.5, 2.0, 10.0)


def patterns_of(seed: int, side_px: int, offset_spread_e: float) -> list[tuple[float, float]]:
    """For each exposure: the true pattern and the residual, as RMS over one frame's noise."""
    truth = RigTruth.random(seed).model_copy(update={"offset_spread_e": offset_spread_e})
    profile, options = centred_profile((side_px, side_px)), SimulationOptions(seed=seed)
    bench, patterns = SimulatedBench(profile, options, truth=truth), []
    with scratch_home():
        Calibrator(Rig(bench.instrument(), bench)).dark()
        for exposure_s in EXPOSURES_S:
            true = bench.true_calibration(exposure_s)
            found = calibration_in_force(bench.instrument(), exposure_s=exposure_s, travel_mm=7)
            frame_dn = true.values.black_level_dn + true.planes.dark_dn
            left_dn, valid = correct_frame(frame_dn, found.calibration)
            noise_e = np.sqrt(truth.read_noise_e**2 + truth.dark_current_e_per_s * exposure_s)
            noise_dn = noise_e * truth.gain_dn_per_e
            residual_dn = np.sqrt(np.mean(left_dn[valid] ** 2))
            patterns.append((frame_dn[valid].std() / noise_dn, residual_dn / noise_dn))
    return patterns


def main(rigs: Rigs = 20, side: Side = 128, offset_spread_e: float = 0.0) -> None:
    by_rig = np.array([patterns_of(seed, side, offset_spread_e) for seed in range(rigs)])
    table = Table("Exposure, s", "Pattern, worst", "Residual, median", "Residual, worst")
    for exposure_s, (patterns, left) in zip(EXPOSURES_S, by_rig.transpose(1, 2, 0), strict=True):
        table.row(exposure_s, patterns.max(), np.median(left), left.max())


if __name__ == "__main__":
    run(main)
