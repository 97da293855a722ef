"""Small rigs to calibrate, and frames of targets that the simulator does not draw."""

from dataclasses import replace

import numpy as np

from odis_rig.acquire.planes import Planes, Positioner
from odis_rig.calibrate.geometry.travel import CalibrationStop, Scan
from odis_rig.calibrate.recorder import Recorder
from odis_rig.rig.calibration import Calibrator
from odis_rig.rig.opening import Rig
from tests.simulation.benches import small_bench

LASERS = "450,532,635"
BANDS_NM = np.arange(450, 651, 10)


def rig_of(bench):
    return Rig(bench.instrument(), bench)


def calibrator_of(bench, **pinned):
    return Calibrator(rig_of(bench), **pinned)


def recorder_of(bench):
    """For routines that are run with no store and no plot."""
    return Recorder(bench.instrument(), calibrator_of(bench)._attend)


def as_real(bench):
    """The bench's instrument, passed off as hardware."""
    for device in (bench.camera, bench.stage):
        device.info = device.info.model_copy(update={"simulated": False})
    return replace(bench.instrument())


def raw_pair(bench, exposure_s=0.3, off_plane_mm=0.0):
    planes = Planes(bench.true_conjugate_mm + off_plane_mm, bench.profile.planes.travel_mm)
    positioner, frames = Positioner(bench.instrument(), planes), []
    for plane in ("conjugate", "defocused"):
        positioner.go_to(plane)
        frames.append(bench.camera.expose(exposure_s).pixels)
    return frames


def grid_bench(shape=(224, 224), scene="pinholes", **options):
    return small_bench(shape, scene=scene, **options)


def scan_of(*pairs):
    return Scan(0.0, [CalibrationStop(7.0)], pairs)


def drawn_pair(shifts_px, pitch_px=100, shape=(120, 420), sigma_px=1.2, peak=3000.0):
    """Gaussian spots, and three lines of unequal power from each."""
    rows, columns = np.arange(shape[0])[:, None], np.arange(shape[1])
    noise = np.random.default_rng(0).normal

    def frame(shifts):
        along = sum(
            power * np.exp(-((columns - centre - shift) ** 2) / (2 * sigma_px**2))
            for centre in np.arange(90.3, shape[1] - 80, pitch_px)
            for shift, power in zip(shifts, (0.2, 0.5, 0.3), strict=True)
        )
        across = np.exp(-((rows - 60.4) ** 2) / (2 * sigma_px**2))
        return np.rint(100 + peak * along * across + noise(0, 3, shape)).astype(np.uint16)

    return frame([0, 0, 0]), frame(shifts_px)


def figures_of(findings):
    return {figure.key: figure.value for figure in findings.figures}
