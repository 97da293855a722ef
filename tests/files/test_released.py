"""Files that a release wrote, from a simulated rig. They are never edited or made again."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from odis_rig.core.calibration import Calibration, CalibrationPlanes
from odis_rig.core.calibration_record import KINDS
from odis_rig.core.cube import Resolution
from odis_rig.files.cubes.any_format import read_any_cube
from odis_rig.files.results import load_cube, load_pair, save
from odis_rig.reconstruct.corrections import merged
from odis_rig.reconstruct.recalibration import with_later_calibration
from odis_rig.store.calibration_files import histories
from odis_rig.store.profiles import load_profile

FIRST = Path(__file__).parent / "released" / "1"
SECOND = FIRST.with_name("2")


def means(*planes):
    return pytest.approx([plane.mean(dtype=np.float64) for plane in planes], rel=1e-5)


def test_a_pair():
    pair = load_pair(FIRST / "pair.tiff")
    frames = pair.pan, pair.dispersed, *pair.brackets[0], pair.following_pan
    assert means(*frames) == [9082.206, 6977.119, 3221.925, 2716.706, 9092.96]
    planes = pair.calibration.planes
    assert means(planes.dark_dn, planes.pixel_gain, planes.shading) == [12.125, 1, 0.995555]
    assert (planes.bad_pixels.shape, planes.bad_pixels.dtype) == ((24, 40), bool)
    taken = pair.acquisition
    assert (taken.scene, taken.plan.notes, taken.series.number) == ("chart 色卡", "A <b> & µ", 1)
    assert [one.exposure_s for one in taken.brackets[0].dispersed.exposures] == [0.12, 0.12]
    assert taken.pan.instant < taken.dispersed.instant < taken.following_pan.instant
    assert (pair.verdict.outcome, taken.simulated) == ("cannot tell", True)


def test_a_pairs_values_keep_their_meaning():
    measurement = merged(load_pair(FIRST / "pair.tiff"))
    assert means(measurement.pan.pixels, measurement.frames[0].pixels) == [7700.484, 5759.55]
    curve = measurement.frames[0].dispersion
    variances = [(frame.variance.slope, frame.variance.floor) for frame in measurement.planes]
    assert np.mean(variances, 0) == pytest.approx((2.184724, 710.5814))
    assert curve.axis == "rows"
    assert curve.shift_px([450, 552.5, 650]) == pytest.approx([29.9125, -0.6281624, -13.8504])


def test_a_cube():
    cube, pair = load_cube(FIRST / "cube.tiff"), load_pair(FIRST / "pair.tiff")
    assert (cube.bands.shape, cube.bands.dtype) == ((21, 24, 40), np.float32)
    assert cube.bands[::10, 5, 30] == pytest.approx([0.13339917, 0.20495792, 0.11919553])
    assert cube.expected_error[5, 30] == pytest.approx(0.027610451)
    about = cube.metadata
    assert (about.unit, about.wavelength_scale) == ("reflectance", "calibrated")
    assert (about.method, about.sources, about.simulated) == ("pdaun", ("pair.tiff",), True)
    assert about.wavelengths_nm == tuple(range(450, 651, 10))
    assert (about.acquisition, about.calibration) == (pair.acquisition, pair.calibration.values)


def test_stored_calibrations_give_what_they_gave_the_pair(monkeypatch):
    monkeypatch.setenv("ODIS_HOME", str(FIRST))
    (history,) = histories()
    results = {one.record.result.kind: one.record.result for one in history.stored}
    assert (set(results), history.faults) == (set(KINDS), [])
    assert results["conjugate"].position_mm == 9.8288
    assert all(one.record.figures for one in history.stored)

    pair = load_pair(FIRST / "pair.tiff")
    own = pair.calibration
    forgotten = {"noise": None, "response": None, "black_level_dn": 0, "throughput_ratio": 1}
    values = own.values.model_copy(
        update=forgotten | {"dispersion": own.values.dispersion.scaled(2)}
    )
    bare = replace(pair, calibration=replace(own, values=values, planes=CalibrationPlanes()))
    found = with_later_calibration(bare, "latest").pair.calibration
    for name in ("noise", "black_level_dn"):
        assert getattr(found.values, name) == getattr(own.values, name)
    dated = {"measured": next(o for o in history.stored if o.kind == "response").record.created}
    assert found.values.response == own.values.response.model_copy(update=dated)
    assert found.values.throughput_ratio == pytest.approx(0.97144, abs=1e-4)
    shifts_px = own.values.dispersion.shifts_px
    assert found.values.dispersion.shifts_px == pytest.approx(shifts_px, abs=0.01)
    for name, plane in vars(own.planes).items():
        assert np.array_equal(getattr(found.planes, name), plane)


def test_a_sweep():
    sweep = load_pair(SECOND / "sweep.tiff")
    assert means(sweep.pan, *sweep.frames) == [8637.8833, 7707.7167, 7697.425]
    assert means(*sweep.brackets[0]) == [2823.9375, 2638.2, 2631.1292]
    assert means(sweep.calibration.planes.dark_dn) == [12.2691]
    assert sweep.calibration.values.filter_edges_nm == pytest.approx((451.9016, 644.1915))
    assert (sweep.acquisition.scene, sweep.verdict.outcome) == ("sweep µ", "warning")
    measurement = merged(sweep)
    assert means(*(one.pixels for one in measurement.planes)) == [7255.4193, 6542.7577, 6534.4825]
    assert [frame.travel_mm for frame in measurement.frames] == [7, -7]
    far = measurement.frames[1].dispersion
    assert far.shift_px([450, 650]) == pytest.approx([-30.528829, 14.311649])


def test_a_sweeps_cube():
    cube, sweep = load_cube(SECOND / "cube.tiff"), load_pair(SECOND / "sweep.tiff")
    assert cube.bands[::10, 20, 12] == pytest.approx([0.6201637, 0.8975497, 0.7439298])
    assert cube.expected_error[20, 12] == pytest.approx(0.0178086)
    assert cube.measured.sum() == 614
    about = cube.metadata
    assert (about.unit, about.method, about.acquisition) == (
        "reflectance",
        "guided",
        sweep.acquisition,
    )


def test_stored_calibrations_give_what_they_gave_the_sweep(monkeypatch):
    monkeypatch.setenv("ODIS_HOME", str(SECOND))
    (history,) = histories()
    assert ({one.kind for one in history.stored}, history.faults) == (set(KINDS), [])
    sweep = load_pair(SECOND / "sweep.tiff")
    own = sweep.calibration
    forgotten = {"noise": None, "response": None, "black_level_dn": 0, "filter_edges_nm": None}
    bare = Calibration(own.values.model_copy(update=forgotten))
    found = with_later_calibration(replace(sweep, calibration=bare), "latest").pair.calibration
    for name in ("noise", "black_level_dn", "filter_edges_nm"):
        assert getattr(found.values, name) == getattr(own.values, name)
    assert found.values.response.factors == pytest.approx(own.values.response.factors)
    for name, plane in vars(own.planes).items():
        assert np.array_equal(getattr(found.planes, name), plane)


@pytest.mark.parametrize("home", [FIRST, SECOND])
def test_a_stored_dark_serves_another_exposure(monkeypatch, home):
    monkeypatch.setenv("ODIS_HOME", str(home))
    pair = load_pair(home / ("pair.tiff" if home is FIRST else "sweep.tiff"))
    own = pair.calibration
    longer = Calibration(own.values.model_copy(update={"exposure_s": 4 * own.values.exposure_s}))
    found, notes = with_later_calibration(replace(pair, calibration=longer), "dark_001")
    assert notes == ()
    level_dn = found.calibration.planes.dark_dn.mean()
    assert level_dn == pytest.approx(4 * own.planes.dark_dn.mean(), rel=0.01)


def test_a_netcdf_export():
    cube = read_any_cube(SECOND / "export.nc")
    assert cube.bands[::10, 0, 8] == pytest.approx([0.17526728, 0.29957098, 0.37837613])
    assert cube.expected_error[5, 0] == pytest.approx(0.32305366)
    np.testing.assert_array_equal(cube.measured, np.indices((6, 9))[1] < 4)
    assert (cube.wavelengths_nm[0], cube.widths_nm[0], cube.bad_bands) == (452.5, 5, (3,))
    assert (cube.unit, cube.simulated) == ("reflectance", True)
    assert cube.labels["sources"].startswith("5 µm é 样")


def test_a_profile():
    profile = load_profile(FIRST / "profile.toml")
    camera, stage, planes = profile.camera, profile.stage, profile.planes
    assert (camera.driver, camera.serial, camera.binning) == ("spinnaker", "17000001", 2)
    assert camera.region.model_dump() == {"top": 8, "left": 16, "rows": 512, "columns": 640}
    assert (stage.driver, stage.port, stage.counts_per_mm) == ("apt", "COM3", 34554.96)
    assert (stage.limits_mm, stage.safe_to_home, stage.speed_mm_s) == ((0, 20), False, 2)
    assert (planes.conjugate_mm, planes.travel_mm, planes.approach_mm) == (12.5, -7, 0.3)


def test_a_cube_keeps_both_of_its_resolutions(tmp_path):
    cube = load_cube(SECOND / "cube.tiff")
    assert set(cube.metadata.resolution.model_dump()) == {"smooth_nm", "fine_nm", "fine_share"}
    assert (cube.abundances, cube.metadata.materials) == (None, ())
    save(cube, tmp_path / "again.tiff")
    assert load_cube(tmp_path / "again.tiff").metadata == cube.metadata
    both = Resolution(smooth_nm=35, fine_nm=10, fine_share=0.25)
    assert both.summary == "10 nm in 25% of the lit pixels, 35 nm elsewhere"
