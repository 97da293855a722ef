"""The curve from measured fluorescent tubes, fitted with the shipped line list.

python tools/calibration_real_lamps.py tm30_lamps_318.npz

The file holds `power` (lamp, wavelength), `wavelengths_nm` and `lamp_type`, from IES TM-30-15.
"""

from pathlib import Path

import numpy as np
from harness import run, scratch_home, simulated_rig

from odis_rig.core.errors import CalibrationError
from odis_rig.rig.calibration import Calibrator

SHOWN_NM = [450, 488, 546, 611, 650]


def errors_px(wavelengths_nm: np.ndarray, power: np.ndarray) -> np.ndarray | None:
    with scratch_home() as home, simulated_rig((224, 224)) as rig:
        lamp = home / "lamp.csv"
        np.savetxt(lamp, np.c_[wavelengths_nm, power])
        try:
            curve = Calibrator(rig, sim_lamp=str(lamp)).dispersion().result.dispersion
        except CalibrationError:
            return None
        true = rig.bench.true_calibration(1.0).values.dispersion
        return abs(curve.shift_px(SHOWN_NM) - true.shift_px(SHOWN_NM))


def main(spectra: Path) -> None:
    lamps = dict(np.load(spectra))
    for kind in ("Fluorescent Narrowband", "Fluorescent Broadband"):
        powers = lamps["power"][lamps["lamp_type"] == kind]
        tried = [errors_px(lamps["wavelengths_nm"], power) for power in powers]
        fitted = [errors for errors in tried if errors is not None]
        print(f"{kind}: {len(fitted)} of {len(tried)} accepted; errors in px at {SHOWN_NM} nm")
        if fitted:
            print(f"  median {np.median(fitted, 0).round(2)}, worst {np.max(fitted, 0).round(2)}")


if __name__ == "__main__":
    run(main)
