"""Calibrations put into the store with no measurement."""

from odis_rig.core.calibration import CalibrationPlanes
from odis_rig.core.calibration_record import (
    CalibrationRecord,
    DarkResult,
    DispersionResult,
    FlatResult,
    NoiseResult,
)
from odis_rig.store.calibration_files import Stored, add_files, camera_folder, next_path
from odis_rig.store.calibrations import conditions_of


def store(bench, result, planes=None, exposure_s=0.5):
    conditions = conditions_of(bench.instrument()).model_copy(
        update={"exposure_s": exposure_s, "temperature_c": 38.0}
    )
    record = CalibrationRecord(
        created=bench.clock.now(), odis_version="0", conditions=conditions, result=result
    )
    path = next_path(camera_folder(conditions), result.kind)
    add_files(path, record, planes)
    return Stored(path, record)


def store_noise(bench):
    values = bench.true_calibration(0.5).values
    levels = values.model_dump(include={"black_level_dn", "clip_level_dn"})
    store(bench, NoiseResult(**levels, dark_dn_per_s=20, noise=values.noise))


def store_truth(bench):
    truth = bench.true_calibration(0.5)
    values, planes = truth.values, truth.planes
    dark = DarkResult(black_level_dn=values.black_level_dn, dark_dn_per_s=20)
    store(bench, dark, CalibrationPlanes(planes.dark_dn, planes.bad_pixels))
    store_noise(bench)
    lost_mm = bench.truth.backlash_mm
    store(bench, DispersionResult(dispersion=values.dispersion, lost_travel_mm=lost_mm))
    store(bench, FlatResult(throughput_ratio=values.throughput_ratio), planes)
