from dataclasses import replace

import numpy as np
import pytest

from odis_rig.core.calibration import Calibration, CalibrationPlanes, CalibrationValues, Response
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.pair import Pair
from odis_rig.core.plan import Plan
from odis_rig.reconstruct.corrections import correct, correct_frame
from odis_rig.reconstruct.radiometry import to_calibrated_unit
from odis_rig.rig.capture import capture_pair
from odis_rig.simulation.truth import RigTruth
from tests.calibrate.rigs import rig_of
from tests.simulation.benches import small_bench


def calibration(planes=None, **values):
    curve = Dispersion.uniform(3, unshifted_nm=450)
    values = CalibrationValues(**{"dispersion": curve, "black_level_dn": 100} | values)
    return Calibration(values, planes or CalibrationPlanes())


def white_pair(**plan):
    truth = RigTruth(
        pixel_gain_spread=0.05, throughput_ratio=0.9, hot_fraction=0.01, dead_fraction=0.01
    )
    bench = small_bench(scene="flat", lux=100, truth=truth)
    pair = capture_pair(rig_of(bench), Plan(scene="white", exposure_s=0.5, **plan))
    return replace(pair, calibration=bench.true_calibration(0.5)), bench.true_cube(0.5).bands.sum(0)


@pytest.mark.parametrize("average", [1, 4])
def test_only_the_foreseen_noise_is_left(average):
    pair, light = white_pair(average=average)
    found = correct(pair)
    for frame in found.planes:
        error = frame.pixels - light
        assert abs(error.mean()) < 0.001 * light.mean()
        expected = frame.variance.slope * light.mean() + frame.variance.floor
        assert error.var() == pytest.approx(expected, rel=0.07)
    assert np.array_equal(found.pan.valid, ~pair.calibration.planes.bad_pixels)


def test_unequal_exposures_are_brought_to_the_pan_frames():
    pair, _ = white_pair()
    plane = pair.acquisition.dispersed
    longer = plane.model_copy(
        update={"exposures": (plane.exposures[0].model_copy(update={"exposure_s": 1.0}),)}
    )
    changed = replace(pair, acquisition=pair.acquisition.model_copy(update={"dispersed": longer}))
    assert correct(changed).frames[0].pixels.mean() == pytest.approx(
        correct(pair).frames[0].pixels.mean() / 2, rel=0.01
    )


def test_foreign_frames_stay_signed_and_clipped_pixels_are_masked():
    pan, dispersed = np.array([[90, 4095]], np.uint16), np.full((1, 62), 110, np.uint16)
    found = correct(Pair(pan, dispersed, calibration(clip_level_dn=4095)))
    assert found.pan.pixels.tolist() == [[-10, 3995]]
    assert found.pan.valid.tolist() == [[True, False]]
    assert (found.frames[0].pixels.shape, found.frames[0].pixels.dtype, found.pan.variance) == (
        (1, 62),
        "f4",
        None,
    )


def test_a_cluster_of_bad_pixels_is_filled_from_its_border():
    bad = np.zeros((9, 9), bool)
    bad[:5, :5] = True
    signal, valid = correct_frame(
        np.where(bad, 9999, 107), calibration(CalibrationPlanes(bad_pixels=bad))
    )
    assert (signal == 7).all()
    assert np.array_equal(valid, ~bad)


def test_a_short_bracket_has_less_dark_signal():
    dark = calibration(CalibrationPlanes(dark_dn=np.full((2, 2), 40, np.float32)), exposure_s=1)
    assert (correct_frame(np.full((2, 2), 110), dark, 0.25)[0] == 0).all()


def test_reflectance_depends_on_neither_exposure_nor_shading():
    acquisition = white_pair()[0].acquisition
    shading = np.array([[1, 0.5]], np.float32)
    response = Response(unit="reflectance", factors=(0.01,) * 21)
    stated = calibration(CalibrationPlanes(shading=shading), response=response, exposure_s=2)
    bands = np.full((21, 1, 2), 20, np.float32) * shading
    found, unit = to_calibrated_unit(bands, stated, acquisition)
    assert found is bands
    assert unit == "reflectance"
    np.testing.assert_allclose(found, 0.8, rtol=1e-6)
