"""The geometry over the field of ray-traced rigs, and what measuring it costs a cube.

python tools/calibration_field.py [--rigs 20] [--across 96] [--scene FILE] [--method guided]

Each rig is calibrated on a strip as long as the sensor along its dispersion, at the sensor's
border, so with two of its corners. A geometry's error is the greatest over the strip, the bands,
and travels of a quarter to the whole on both sides. With a scene, the same frames of a narrower
strip give a cube by the true calibration and one by that measured under the fluorescent lamp.
Black cards at its ends keep what no calibration can correct from hiding the difference.
"""

from dataclasses import replace

import numpy as np
from harness import Rigs, Side, Table, centred_profile, run, scratch_home

from odis_rig.acquire.planes import Planes, Positioner
from odis_rig.analysis.metrics import psnr_db
from odis_rig.calibrate.geometry.sources import choose_source
from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.calibration import Calibration
from odis_rig.core.camera import Region
from odis_rig.core.method import Solver
from odis_rig.core.pair import Pair
from odis_rig.reconstruct.pipeline import reconstruct_pair
from odis_rig.rig.calibration import Calibrator
from odis_rig.rig.opening import Rig, open_rig
from odis_rig.simulation.options import SimulationOptions
from odis_rig.simulation.sensor import SENSOR_PX
from odis_rig.simulation.truth import RigTruth
from odis_rig.store.calibrations import calibration_in_force, conjugate_mm

SWEEP_MM = (1.75, 3.5, 5.25, 7.0, -1.75, -3.5, -5.25, -7.0)
EXPOSURE_S = 0.5
CUBE_ACROSS_PX = 24


def strip_of(rig_seed: int, across_px: int, **options: object):
    rows, columns = (across_px, SENSOR_PX)[:: -1 if RigTruth.random(rig_seed).axis == "rows" else 1]
    profile = centred_profile((rows, columns))
    camera = profile.camera.model_copy(update={"region": Region(rows=rows, columns=columns)})
    simulation = SimulationOptions.model_validate({"rig_seed": rig_seed, **options})
    return open_rig(profile.model_copy(update={"camera": camera}), simulation=simulation)


def visit(rig: Rig, travels_mm: tuple[float, ...], exposure_s: float | None = None):
    """The frames, where there is an exposure, and the measured and the true calibration."""
    planes = Planes(conjugate_mm(rig.instrument), travels_mm[0], travels_mm[1:])
    positioner, frames, true_mm = Positioner(rig.instrument, planes), [], []
    for stop in planes.stops:
        positioner.approach(stop.position_mm, stop.heading)
        true_mm.append(rig.bench.true_travel_mm())
        frames += [rig.instrument.camera.expose(exposure_s).pixels] if exposure_s else []
    measured = calibration_in_force(
        rig.instrument,
        exposure_s=EXPOSURE_S,
        travel_mm=travels_mm[0],
        further_travels_mm=travels_mm[1:],
        headings=[stop.heading for stop in planes.stops],
    )
    return frames, measured.calibration, rig.bench.true_calibration(EXPOSURE_S, true_mm[1:])


def errors_of(measured: Calibration, true: Calibration, span_nm=(450, 650)) -> tuple[float, float]:
    """Of where light lands, and of the blur's σ."""
    rows, columns = measured.values.dispersion.field.lattice
    bands_nm = np.clip(PAPER_BANDS.centres_nm, *span_nm)[:, None]
    offsets_px, blurs_px = (
        np.array([[seen(curve) for curve in one.values.dispersions] for one in (measured, true)])
        for seen in (
            lambda curve: curve.offset_px(bands_nm, columns, rows),
            lambda curve: np.sqrt(curve.blur_px2(columns, rows)),
        )
    )
    return np.linalg.norm(np.subtract(*offsets_px), axis=1).max(), abs(np.subtract(*blurs_px)).max()


def loss_db(rig: Rig, travels_mm: tuple[float, ...], method: str) -> tuple[float, float]:
    """The true calibration's PSNR, and how much less the measured one gives."""
    frames, measured, true = visit(rig, travels_mm, EXPOSURE_S)
    pair = Pair(frames[0], frames[1], true, further=tuple(frames[2:]))
    truth = rig.bench.true_cube(EXPOSURE_S, shaded=True).bands
    # A measured shading is 1 in its own strip, so dividing by it would compare two scales.
    measured, true = (
        replace(one, planes=replace(one.planes, shading=None)) for one in (measured, true)
    )
    true_db, measured_db = (
        psnr_db(reconstruct_pair(replace(pair, calibration=one), Solver(method)).bands, truth)
        for one in (true, measured)
    )
    return true_db, true_db - measured_db


def measure(seed: int, across_px: int, scene: str | None, method: str) -> list[float]:
    with strip_of(seed, across_px, seed=1) as rig:
        calibrator = Calibrator(rig)
        calibrator.dark(EXPOSURE_S)
        calibrator.conjugate()
        calibrator.dispersion(choose_source(lines="450,532,635"))
        row = [*errors_of(*visit(rig, SWEEP_MM)[1:])]
        calibrator.dispersion()
        both = visit(rig, SWEEP_MM)[1:]
        row += errors_of(*both, (488, 612))[0], errors_of(*both)[0]
        if scene is None:
            return row
        calibrator.flat()
    with strip_of(seed, CUBE_ACROSS_PX, scene=scene, cards=True) as rig:
        return [*row, *loss_db(rig, (7.0,), method), *loss_db(rig, SWEEP_MM, method)]


def main(
    rigs: Rigs = 20, across: Side = 96, scene: str | None = None, method: str = "guided"
) -> None:
    cubes = ("Pair, dB", "Loss", "Sweep, dB", "Loss") * bool(scene)
    table = Table("Rig", "Lasers, px", "Blur", "Tube, 488-612 nm", "Tube, 450-650 nm", *cubes)
    rows = []
    for seed in range(rigs):
        with scratch_home():
            rows.append(measure(seed, across, scene, method))
        table.row(seed, *rows[-1])
    for summary in (np.mean, np.median, np.min, np.max):
        table.row(summary.__name__, *summary(rows, axis=0))


if __name__ == "__main__":
    run(main)
