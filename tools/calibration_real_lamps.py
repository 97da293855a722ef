"""The curve from measured fluorescent tubes, fitted with the shipped line list.

python tools/calibration_real_lamps.py tm30_lamps_318.npz [--rig N]

The file holds `power` (lamp, wavelength), `wavelengths_nm` and `lamp_type`, from IES TM-30-15.
"""

from pathlib import Path

import numpy as np
from harness import Table, run, scratch_home, simulated_rig

from odis_rig.calibrate.geometry.sources import choose_source
from odis_rig.core.errors import CalibrationError
from odis_rig.rig.calibration import Calibrator

SHOWN_NM = [450, 500, 550, 600, 650]
BETWEEN_NM = np.arange(488, 613)


def errors_px(calibrator: Calibrator) -> np.ndarray:
    """The greatest between the lines, then at SHOWN_NM the error, and the uncertainty as stated."""
    done = calibrator.dispersion()
    true = calibrator.rig.bench.true_calibration(1.0).values.dispersion
    between_px, shown_px = (
        abs(done.result.dispersion.shift_px(at_nm) - true.shift_px(at_nm))
        for at_nm in (BETWEEN_NM, SHOWN_NM)
    )
    stated = {figure.key: figure.uncertainty for figure in done.figures}
    return np.r_[between_px.max(), shown_px, [stated[f"shift_{nm}_nm_px"] for nm in SHOWN_NM]]


def main(spectra: Path, rig: int | None = None, kinds: str = "Narrowband,Broadband") -> None:
    lamps = dict(np.load(spectra))
    with scratch_home() as home, simulated_rig((224, 224), rig_seed=rig) as bench_rig:
        Calibrator(bench_rig).conjugate(choose_source(lines="450,532,635"))
        for kind in kinds.split(","):
            chosen, fitted = np.flatnonzero(lamps["lamp_type"] == f"Fluorescent {kind}"), []
            for index in chosen:
                lamp = home / f"lamp{index}.csv"
                np.savetxt(lamp, np.c_[lamps["wavelengths_nm"], lamps["power"][index]])
                try:
                    fitted.append(errors_px(Calibrator(bench_rig, sim_lamp=str(lamp))))
                except CalibrationError as error:
                    print(f"{lamps['names'][index]}: {str(error)[:110]}", flush=True)
            print(f"{kind}: {len(fitted)} of {len(chosen)} accepted")
            if fitted:
                errors, stated = np.split(np.array(fitted), [1 + len(SHOWN_NM)], axis=1)
                table = Table("Error, px", "488-612 nm", *(f"{nm} nm" for nm in SHOWN_NM))
                table.row("Median", *np.median(errors, axis=0))
                table.row("Worst", *errors.max(axis=0))
                table.row("Stated, median", "", *np.median(stated, axis=0))
                table.row("Worst over stated", "", *(errors[:, 1:] / stated).max(axis=0))


if __name__ == "__main__":
    run(main)
