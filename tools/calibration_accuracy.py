"""How close the routines come to the truth of simulated rigs that they cannot see.

python tools/calibration_accuracy.py [--rigs 20] [--side 320]
"""

import numpy as np
from harness import Rigs, Side, Table, run, scratch_home, simulated_rig

from odis_rig.calibrate.geometry.sources import choose_source
from odis_rig.rig.calibration import Calibrator

ALL_NM = np.arange(450.0, 651.0)


def errors_of(seed: int, side_px: int) -> dict[str, float]:
    with scratch_home(), simulated_rig((side_px, side_px), rig_seed=seed) as rig:
        calibrator, bench = Calibrator(rig), rig.bench
        truth = bench.true_calibration(0.5).values
        calibrator.dark()
        noise = calibrator.noise().result.noise
        plane = calibrator.conjugate().result
        lasers = calibrator.dispersion(choose_source(lines="450,532,635")).result.dispersion
        by_lamp = calibrator.dispersion().result
        lamp, edges_nm = by_lamp.dispersion, by_lamp.filter_edges_nm
        flat = calibrator.flat().result
    assert lasers.axis == lamp.axis == truth.dispersion.axis
    true_px = truth.dispersion.shift_px(ALL_NM)
    between = ALL_NM.clip(*lamp.measured_nm) == ALL_NM
    lamp_errors_px = abs(lamp.shift_px(ALL_NM) - true_px)
    return {
        "curve from three lasers, px": abs(lasers.shift_px(ALL_NM) - true_px).max(),
        "curve from the lamp, between its lines, px": lamp_errors_px[between].max(),
        "curve from the lamp, beyond its lines, px": lamp_errors_px[~between].max(),
        "filter's blue edge, nm": edges_nm[0] - bench.truth.filter_edges_nm[0],
        "filter's red edge, nm": edges_nm[1] - bench.truth.filter_edges_nm[1],
        "tilt, degrees": lamp.tilt_deg - truth.dispersion.tilt_deg,
        "shift across, px": lamp.cross_shift_px - truth.dispersion.cross_shift_px,
        "conjugate plane, um": 1e3 * (plane.position_mm - bench.true_conjugate_mm),
        "backlash, um": 1e3 * (plane.backlash_mm - bench.truth.backlash_mm),
        "gain, %": 100 * (noise.gain_dn_per_e / truth.noise.gain_dn_per_e - 1),
        "read noise, %": 100 * (noise.read_noise_e / truth.noise.read_noise_e - 1),
        "throughput ratio, %": 100 * (flat.throughput_ratio / truth.throughput_ratio - 1),
    }


def main(rigs: Rigs = 20, side: Side = 320) -> None:
    by_rig = [errors_of(seed, side) for seed in range(rigs)]
    table = Table("Error", "Median", "Worst", decimals=3)
    for name in by_rig[0]:
        errors = np.abs([rig[name] for rig in by_rig])
        table.row(name, np.median(errors), errors.max())


if __name__ == "__main__":
    run(main)
