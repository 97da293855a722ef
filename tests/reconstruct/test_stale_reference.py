"""Captures that do not show the white tile."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from odis_rig.core.errors import CalibrationError
from odis_rig.core.method import Solver
from odis_rig.reconstruct.pipeline import reconstruct_pair
from odis_rig.reconstruct.stated import Stated
from tests.simulation.benches import small_bench
from tools.stale_reference_rates import changed_pairs, measured_response, take, with_light

SHAPE, LUX = (128, 256), 774
QUICK = Solver(preview=True)
SAME_LIGHT = Stated(same_light=True)
DISTANCE_PX = np.hypot(*np.ogrid[-20:108, -150:106])


@cache
def reference(lamp):
    return measured_response(small_bench(SHAPE, lamp=lamp), 0.4)


def pair_under(lamp="daylight", level=1.0, then="daylight", filled=0.3):
    bench = small_bench(SHAPE, scene="changing", lamp=lamp, lux=LUX * level)
    return take(bench, filled / level, reference(then))


def outcome(pair):
    findings = reconstruct_pair(pair, QUICK, stated=SAME_LIGHT).metadata.verdict.findings
    return next(one.outcome for one in findings if one.check == "white reference")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"level": 2.5}, "reflectance of 2.[23]: the light is brighter"),
        ({"level": 1.5}, "no sign of fluorescence"),
        ({"level": 0.01}, "dimmer"),
        ({"lamp": "fluorescent"}, "show a fluorescent tube"),
        ({"lamp": "led"}, "show a white LED"),
        ({"then": "fluorescent"}, "smooth spectrum"),
        ({"lamp": "tungsten"}, "another colour"),
    ],
)
def test_a_changed_light_is_refused_with_the_ways_out(change, words):
    with pytest.raises(CalibrationError, match=f"{words}.*response.*white=.*sensor_signal="):
        reconstruct_pair(pair_under(**change), QUICK, stated=SAME_LIGHT)


@pytest.mark.parametrize(("lamp", "filled"), [("daylight", 0.02), ("fluorescent", 0.4)])
def test_another_exposure_is_no_change(lamp, filled):
    assert outcome(pair_under(lamp, then=lamp, filled=filled)) == "cannot tell"


def test_a_glint_is_no_change():
    glint = np.exp(-((DISTANCE_PX / 9) ** 2))
    assert outcome(with_light(pair_under(), glint, np.full(21, 8.0))) == "cannot tell"


@pytest.mark.parametrize("seed", [7117, 7237])
def test_a_glint_is_not_merged_with_the_guessed_paper_around_it(seed):
    change, setting, (_, bare), _ = changed_pairs(seed, side_px=512)
    assert (change, setting.split(",")[0]) == ("a glint", "chips-on-paper")
    assert outcome(bare) == "cannot tell"


def test_a_fluorescent_patch_keeps_its_reflectance_above_one():
    emission = 2.4 * np.exp2(-4 * ((np.arange(450, 651, 10) - 590) / 70) ** 2)
    cube = reconstruct_pair(
        with_light(pair_under(), 1.0 * (DISTANCE_PX < 17), emission), QUICK, stated=SAME_LIGHT
    )
    assert cube.metadata.unit == "reflectance"
    assert cube.bands[14, 10, 75] > 1.8


@pytest.mark.parametrize(("level", "expected"), [(0.5, "cannot tell"), (0.1, "warning")])
def test_a_dimming_that_looks_like_a_dark_scene_is_never_called_sound(level, expected):
    assert outcome(pair_under(level=level)) == expected


def test_sensor_signal_owes_nothing_to_the_stale_lamp():
    stale = pair_under(then="fluorescent")
    values = stale.calibration.values.model_copy(update={"response": None})
    bare = replace(stale, calibration=replace(stale.calibration, values=values))
    cube = reconstruct_pair(stale, QUICK, stated=Stated(sensor_signal=True))
    assert (cube.metadata.unit, cube.metadata.calibration.response) == ("sensor signal", None)
    assert np.array_equal(cube.bands, reconstruct_pair(bare, QUICK).bands)


@pytest.mark.parametrize("lamp", ["daylight", "led", "fluorescent"])
@pytest.mark.parametrize("scene", ["beads", "thin-film", "chips-on-paper"])
def test_an_unusual_spectrum_or_a_guess_is_no_change(scene, lamp):
    pair = take(small_bench((256, 256), scene=scene, lamp=lamp), 0.3, reference(lamp))
    assert reconstruct_pair(pair, QUICK, stated=SAME_LIGHT).metadata.unit == "reflectance"


@pytest.mark.parametrize("shape", [(24, 200), (200, 24)])
def test_beads_of_one_pixel_on_black_are_no_dimming(shape):
    pair = take(small_bench(shape, scene="beads"), 0.3, reference("daylight"))
    assert reconstruct_pair(pair, QUICK, stated=SAME_LIGHT).metadata.unit == "reflectance"


def test_brighter_paper_is_refused_though_its_spectrum_is_not_measured():
    bench = small_bench(SHAPE, scene="chips-on-paper", lux=1.5 * LUX)
    with pytest.raises(CalibrationError, match="Half of the scene"):
        reconstruct_pair(take(bench, 0.2, reference("daylight")), QUICK, stated=SAME_LIGHT)


def test_a_reference_of_an_earlier_release_still_knows_its_lamp():
    old = reference("daylight").model_copy(update={"tile": None})
    same, other = (
        take(small_bench(SHAPE, scene="changing", lamp=lamp), 0.3, old)
        for lamp in ("daylight", "fluorescent")
    )
    assert outcome(same) == "cannot tell"
    with pytest.raises(CalibrationError, match="fluorescent tube"):
        outcome(other)
