"""One dark calibration serves every exposure."""

from dataclasses import replace

import numpy as np
import pytest

from odis_rig.calibrate.sensor.dark import measure_dark
from odis_rig.core.calibration import CalibrationPlanes, Part
from odis_rig.core.calibration_record import DarkResult
from odis_rig.core.plan import Plan
from odis_rig.files.pair_file import read_pair, write_pair
from odis_rig.reconstruct.corrections import correct, correct_frame
from odis_rig.reconstruct.recalibration import with_later_calibration
from odis_rig.rig.capture import capture_pair
from odis_rig.simulation.sensor import pixel_pattern
from odis_rig.simulation.truth import RigTruth
from odis_rig.store.calibrations import calibration_in_force
from tests.calibrate.rigs import calibrator_of, recorder_of, rig_of
from tests.simulation.benches import small_bench
from tests.store.stored import store

PATTERNED = RigTruth(offset_spread_e=15, dark_current_e_per_s=40, hot_fraction=2e-3)
"""Its offsets are above the read noise, and so is its currents' pattern from 2 s on."""


def in_force(bench, exposure_s):
    return calibration_in_force(bench.instrument(), exposure_s=exposure_s, travel_mm=7).calibration


def residual_in_noises(bench, calibration, exposure_s):
    """The RMS left of a noise-free dark frame, over the noise of one real frame."""
    true, truth = bench.true_calibration(exposure_s), bench.truth
    frame_dn = true.values.black_level_dn + true.planes.dark_dn
    left_dn, valid = correct_frame(frame_dn, calibration, exposure_s)
    noise_e = np.sqrt(truth.read_noise_e**2 + truth.dark_current_e_per_s * exposure_s)
    return np.sqrt(np.mean(left_dn[valid] ** 2)) / (noise_e * truth.gain_dn_per_e)


@pytest.mark.parametrize("truth", [RigTruth(), RigTruth.random(1), PATTERNED])
@pytest.mark.parametrize("calibrated_s", [0.02, 0.5, 6.0])
def test_what_is_left_of_the_dark_is_below_the_noise_at_any_exposure(truth, calibrated_s):
    bench = small_bench(truth=truth)
    calibrator_of(bench).dark(calibrated_s)
    for exposure_s, most in ((0.002, 0.3), (0.05, 0.3), (0.55, 0.3), (2, 0.4), (10, 0.7)):
        assert residual_in_noises(bench, in_force(bench, exposure_s), exposure_s) < most


def test_a_short_calibration_finds_the_pixels_that_are_hot_in_long_exposures():
    bench = small_bench(truth=PATTERNED)
    hot = pixel_pattern(PATTERNED, bench.camera.settings.region).hot
    assert hot.sum() > 3
    assert np.array_equal(measure_dark(recorder_of(bench), 0.002).planes.bad_pixels, hot)


def test_an_automatic_exposure_keeps_the_dark():
    bench, said = small_bench(truth=PATTERNED, lux=100), []
    calibrator_of(bench).dark()
    pair = capture_pair(rig_of(bench), Plan(scene="a", exposure_s="auto"), report=said.append)
    exposure_s = pair.acquisition.pan.exposures[0].exposure_s
    assert exposure_s > 2
    assert pair.calibration.values.sources[Part.DARK] == "dark_001"
    assert "not applied" not in str(said)
    assert residual_in_noises(bench, pair.calibration, exposure_s) < 0.7


def test_a_file_holds_the_dark_of_each_bracket(tmp_path):
    bench = small_bench(truth=PATTERNED, lux=100)
    calibrator_of(bench).dark()
    plan = Plan(scene="a", exposure_s=8, brackets=3)
    write_pair(capture_pair(rig_of(bench), plan), tmp_path / "a.tiff", overwrite=False)
    calibration = read_pair(tmp_path / "a.tiff").calibration
    for exposure_s, most in ((8, 0.7), (2, 0.4), (0.5, 0.3)):
        assert residual_in_noises(bench, calibration, exposure_s) < most
    given = calibration.with_part(Part.BLACK_LEVEL, "given", black_level_dn=1300)
    assert (given.planes.dark_dn, given.planes.dark_dn_per_s) == (None, None)


def test_a_later_dark_serves_a_pair_of_another_exposure():
    bench = small_bench(truth=PATTERNED, scene="dark")
    pair = capture_pair(rig_of(bench), Plan(scene="a", exposure_s=2))
    calibrator_of(bench).dark()
    later, notes = with_later_calibration(pair, "latest")
    assert notes == ()
    pan = correct(later).pan
    noise_dn = PATTERNED.gain_dn_per_e * np.sqrt(PATTERNED.read_noise_e**2 + 2 * 40)
    assert np.sqrt(np.mean(pan.pixels[pan.valid] ** 2)) == pytest.approx(noise_dn, rel=0.1)


def store_single_exposure(bench, exposure_s):
    """As the formats 1 and 2 hold a dark."""
    true = bench.true_calibration(exposure_s)
    result = DarkResult(black_level_dn=true.values.black_level_dn, dark_dn_per_s=0)
    planes = CalibrationPlanes(true.planes.dark_dn, true.planes.bad_pixels)
    return store(bench, result, planes, exposure_s=exposure_s).name


@pytest.mark.parametrize(
    "truth", [RigTruth(dark_current_e_per_s=40), RigTruth(offset_spread_e=15), PATTERNED]
)
@pytest.mark.parametrize("exposure_s", [0.05, 2])
def test_a_dark_of_one_exposure_serves_others_better_than_its_level_alone(truth, exposure_s):
    bench = small_bench(truth=truth)
    store_single_exposure(bench, 0.5)
    found = in_force(bench, exposure_s)
    level = np.full_like(found.planes.dark_dn, np.median(found.planes.dark_dn))
    alone = replace(found, planes=replace(found.planes, dark_dn=level))
    left, left_by_level = (residual_in_noises(bench, one, exposure_s) for one in (found, alone))
    assert left < min(0.9, 0.6 * left_by_level)


def test_of_darks_of_one_exposure_each_the_nearest_applies_until_a_new_one_is_measured():
    bench = small_bench()
    names = [store_single_exposure(bench, exposure_s) for exposure_s in (0.1, 2, 0.1, 0.5)]

    def applied():
        return [in_force(bench, one_s).values.sources[Part.DARK] for one_s in (5, 0.05, 0.6)]

    assert applied() == names[1:]
    newest = calibrator_of(bench).dark().name
    assert applied() == [newest] * 3
