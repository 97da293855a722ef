"""The datasheet's figures against the simulator's truth, on drawn rigs that `odis calibrate` led.

python tools/datasheet_accuracy.py [--rigs 10] [--first 0] [--side 512] [--lines 460,532,635]

A case is one figure in the datasheet's table, on one rig. The optical figures are held against the
rig's own parameters. The chart's are held against further captures, which are scored on the
patches' true places and reflectances. The width of a line in the cube has no true value.
Each rig's prism is then shifted by 2 px, once along the dispersion and once across it.
"""

from collections import defaultdict
from itertools import combinations

import numpy as np
from calibration_colour import patch_spectra
from harness import Rigs, Side, Table, run, scratch_home, simulated_rig
from scipy import ndimage, optimize

from odis_rig.acquire.placement import calibration_for, pair_planes
from odis_rig.analysis.metrics import spectral_angle_deg
from odis_rig.calibrate.geometry.sources import choose_source
from odis_rig.characterise.datasheet import Datasheet
from odis_rig.colour import delta_e00, reflectance_to_lab
from odis_rig.core.method import Solver
from odis_rig.core.plan import Plan
from odis_rig.reconstruct.pipeline import reconstruct_pair
from odis_rig.rig.calibration import Calibrator
from odis_rig.rig.capture import capture_pair
from odis_rig.rig.characterisation import characterise_rig
from odis_rig.rig.opening import Rig
from odis_rig.simulation import imaging
from odis_rig.simulation.light_path import field_place
from odis_rig.simulation.scenes import targets
from odis_rig.simulation.scenes.surface import MARGIN_PX

FWHM_PER_SIGMA = 2.35482
FURTHER_CAPTURES = 5
PRISM_SHIFT_PX = 2.0


class TrueOptics:
    """Each method is named as its characteristic, and takes that figure's wavelength."""

    def __init__(self, rig: Rig) -> None:
        self.bench, self.truth = rig.bench, rig.bench.truth
        planes, region = pair_planes(rig.instrument), rig.instrument.camera.settings.region
        self.calibrated = calibration_for(planes, rig.instrument, 0.1).calibration.values.dispersion
        self.pan_mm = planes.conjugate_mm - self.bench.true_conjugate_mm
        self.travel_mm = self.pan_mm + planes.travel_mm - self.truth.backlash_mm
        self.shape = region.rows, region.columns
        holes = targets.pinholes(self.shape).maps[0, MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX]
        labels, count = ndimage.label(holes > 0)
        numbers = range(1, count + 1)
        self.rows, self.columns = np.transpose(ndimage.center_of_mass(holes, labels, numbers))
        self.place = field_place(region.top + self.rows), field_place(region.left + self.columns)
        along = np.indices(self.shape)[int(self.truth.axis == "columns")]
        self.hole_px2 = np.mean(
            [np.cov(along[labels == n], aweights=holes[labels == n], ddof=0) for n in numbers]
        )
        self.bands_nm = np.array(self.bench.true_reflectance().metadata.wavelengths_nm, float)

    def landing_px(self, at_nm: float) -> np.ndarray:
        """(along or across, pinhole), from the pinhole's place in the PAN frame."""
        landed = self.truth.landing_px(np.array(at_nm), self.travel_mm, *self.place)
        in_pan = self.truth.landing_px(np.array(550.0), self.pan_mm, *self.place)
        return np.subtract(landed, in_pan)

    def errors_nm(self, at_nm: float) -> np.ndarray:
        def miss_px(read_nm: np.ndarray) -> np.ndarray:
            calibrated_px = self.calibrated.offset_px(read_nm, self.columns, self.rows)[0]
            return calibrated_px - self.landing_px(at_nm)[0]

        return optimize.fsolve(miss_px, np.full(len(self.rows), at_nm)) - at_nm

    def wavelength_error_nm(self, at_nm: float) -> float:
        return self.errors_nm(at_nm).mean()

    def spectral_coregistration_nm(self, at_nm: float) -> float:
        return self.errors_nm(at_nm).std()

    def optics_line_width_nm(self, at_nm: float) -> float:
        blur_px2 = self.truth.focused_blur_px(np.array(at_nm)) ** 2 + 1 / 12
        blur_px2 += self.truth.added_blur_px2(self.travel_mm, *self.place).mean()
        px_per_nm = abs((self.landing_px(at_nm + 0.5) - self.landing_px(at_nm - 0.5))[0].mean())
        return FWHM_PER_SIGMA * np.sqrt(self.hole_px2 + blur_px2) / px_per_nm

    def spatial_resolution_px(self, at_nm: float) -> float:
        return FWHM_PER_SIGMA * float(self.truth.focused_blur_px(np.array(at_nm)))

    def coregistration_along_px(self, at_nm: float) -> float:
        shift_px = self.truth.shift_px(np.array(at_nm), self.pan_mm)
        return shift_px - self.truth.shift_px(self.bands_nm, self.pan_mm).mean()

    def coregistration_across_px(self, at_nm: float) -> float:
        calibrated_px = self.calibrated.offset_px(at_nm, self.columns, self.rows)[1]
        return (self.landing_px(at_nm)[1] - calibrated_px).mean()

    def stray_light_percent(self, _: None) -> float:
        """The halo, less the part of it that would have come from the hole itself."""
        down, right = np.indices((61, 61)) - 30
        halo = (1 - abs(down) / imaging._HALO_PX) * (1 - abs(right) / imaging._HALO_PX)
        missing = halo[np.hypot(down, right) <= targets.TRAP_RADIUS_PX].sum() / imaging._HALO_PX**2
        return 100 * self.truth.stray_fraction * (1 - missing)

    def linearity_error_percent(self, _: None) -> float:
        return 0.0


def true_chart_figures(rig: Rig, solver: Solver) -> dict[str, float]:
    rig.bench.show(scene="chart", tile_field=None)
    found = []
    for _ in range(FURTHER_CAPTURES):
        pair = capture_pair(rig, Plan(scene="chart", exposure_s="auto"))
        cube = reconstruct_pair(pair, solver)
        bands_nm = np.array(cube.metadata.wavelengths_nm)
        used = ~np.isin(bands_nm, cube.metadata.weak_bands_nm)
        found.append(patch_spectra(cube.bands[used]))
    true = patch_spectra(rig.bench.true_reflectance().bands[used])
    lab, true_lab = (reflectance_to_lab(one, bands_nm[used]) for one in (found, true))
    between_deg = [spectral_angle_deg(one.T, other.T) for one, other in combinations(found, 2)]
    return {
        "chart_angle_deg": np.mean([spectral_angle_deg(one.T, true.T) for one in found]),
        "chart_delta_e00": delta_e00(lab, true_lab).mean(),
        "repeatability_deg": np.sqrt(np.mean(np.square(between_deg)) / 2),
    }


def cases(sheet: Datasheet, rig: Rig, solver: Solver) -> dict[str, list[tuple[float, ...]]]:
    """For each characteristic that has a truth: the value, its uncertainty and the truth."""
    optics, chart = TrueOptics(rig), true_chart_figures(rig, solver) if sheet.chart else {}
    found = defaultdict(list)
    for key, row in sheet.characteristics.items():
        for one in row.shown if key in chart or hasattr(optics, key) else ():
            true = chart[key] if key in chart else getattr(optics, key)(one.wavelength_nm)
            found[row.label].append((one.value, one.uncertainty, true))
    return found


def main(
    rigs: Rigs = 10,
    first: int = 0,
    side: Side = 512,
    lines: str | None = None,
    method: str = "pdaun",
    chart: bool = True,
) -> None:
    source, solver = choose_source(lines=lines), Solver(method)
    found, passed, after_shifts = defaultdict(list), 0, defaultdict(list)
    for seed in range(first, first + rigs):
        with scratch_home(), simulated_rig((side, side), rig_seed=seed) as rig:
            list(Calibrator(rig).everything(source))
            sheet = characterise_rig(rig, source, solver=solver, skip=[] if chart else ["chart"])
            passed += sheet.passed and not sheet.warnings
            if empty := [key for key, row in sheet.characteristics.items() if not row.readings]:
                print(f"Rig {seed} has no {', '.join(empty)}.", *sheet.notes)
            for message in (*sheet.failures, *sheet.warnings):
                print(f"Rig {seed}: {message}")
            for label, rows in cases(sheet, rig, solver).items():
                found[label] += rows
            for name, shift_px in (("along", (PRISM_SHIFT_PX, 0)), ("across", (0, PRISM_SHIFT_PX))):
                rig.bench.show(knock_px=np.multiply(shift_px, (-1) ** (seed // 4)).tolist())
                shifted = characterise_rig(
                    rig, source, solver=Solver("guided"), skip=["white", "chart"]
                )
                after_shifts[name].append((not shifted.passed, bool(shifted.warnings)))

    headings = "Median size", "Median uncertainty", "RMS error", "Within the uncertainty"
    table, within = Table("Characteristic", *headings, decimals=4), []
    for label, rows in found.items():
        values, uncertainties, truths = np.transpose(rows)
        within += list(agree := abs(values - truths) <= uncertainties)
        error = np.sqrt(np.mean((values - truths) ** 2))
        share = f"{agree.sum()} of {agree.size}"
        table.row(label, np.median(abs(values)), np.median(uncertainties), error, share)
    table.row("All", "", "", "", f"{sum(within)} of {len(within)} ({np.mean(within):.1%})")
    print(f"\nPassed with no warning: {passed} of {rigs}.")
    for name, outcomes in after_shifts.items():
        failed, warned = np.sum(outcomes, axis=0)
        print(f"Shifted {name}: {failed} failed and {warned} had a warning, of {rigs}.")


if __name__ == "__main__":
    run(main)
