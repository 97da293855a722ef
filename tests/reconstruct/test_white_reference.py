"""The evidence on which a stored white reference gives reflectance."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from odis_rig.core.areas import Rectangle
from odis_rig.core.calibration import Tile
from odis_rig.core.camera import CameraSettings, Region
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.method import Solver
from odis_rig.core.plan import Plan
from odis_rig.files.pair_file import read_pair
from odis_rig.reconstruct.admission import admit
from odis_rig.reconstruct.pipeline import reconstruct_pair
from odis_rig.reconstruct.recalibration import with_later_calibration
from odis_rig.reconstruct.stated import Stated
from odis_rig.rig.capture import Saving, capture_pair, record
from odis_rig.simulation.scenes.samples import changing_places
from odis_rig.store.calibration_rules import reframed_tile
from tests.calibrate.rigs import calibrator_of, rig_of
from tests.reconstruct.test_stated import ramp
from tests.simulation.benches import small_bench
from tools.stale_reference_rates import cooled_tungsten

SHAPE, HOUR_S = (256, 256), 3600
PLAN = Plan(scene="test", exposure_s=0.3)


def calibrated_bench(lamp="tungsten", rig_seed=None):
    bench = small_bench(SHAPE, scene="changing", lamp=lamp, rig_seed=rig_seed)
    calibrator = calibrator_of(bench)
    if rig_seed is None:
        calibrator.dispersion()
        calibrator.response()
    else:
        list(calibrator.everything())
    return bench


def light_of(bench, plan=PLAN, **stated):
    admitted = admit(capture_pair(rig_of(bench), plan), Stated(**stated))
    return admitted.light.evidence, admitted.verdict.findings[-1]


def white_of(bench, plan=PLAN):
    """The bands of the scene's own white, which reflects 0.9."""
    cube = reconstruct_pair(capture_pair(rig_of(bench), plan), Solver("guided"))
    assert (cube.metadata.unit, cube.metadata.light_finding.outcome) == ("reflectance", "sound")
    patch = cube.bands[(slice(1, -2), *changing_places(SHAPE)[2].index)]
    return patch[:, 8:-8, 8:-8].mean(axis=(1, 2))


@pytest.mark.parametrize("rig_seed", [None, 1])
def test_the_tile_follows_a_lamp_that_dims_and_cools_days_later(tmp_path, rig_seed):
    bench = calibrated_bench(rig_seed=rig_seed)
    before = white_of(bench)
    bench.clock.sleep(100 * HOUR_S)
    bench.show(lamp=cooled_tungsten(tmp_path, 250), lux=400)
    assert before == pytest.approx(0.9, abs=0.09)
    assert white_of(bench) == pytest.approx(before, rel=0.05)


@pytest.mark.parametrize("lamp", ["led", "fluorescent"])
def test_a_white_is_flat_under_the_lines_of_its_reference(lamp):
    errors = abs(white_of(calibrated_bench(rig_seed=3, lamp=lamp)) - 0.9)
    assert np.sqrt(np.mean(errors**2)) < 0.045
    assert errors.max() < 0.15  # The tube has almost no light at 630 nm.


@pytest.mark.parametrize("lamp", ["daylight", "led", "fluorescent", "lasers:450,532,635"])
def test_the_tile_shows_another_lamp(lamp):
    bench = calibrated_bench()
    bench.show(lamp=lamp)
    with pytest.raises(CalibrationError, match=r"another lamp.*response.*white=\d+,.*sensor_sig"):
        light_of(bench)


def test_the_tile_is_read_through_a_stated_filter_and_at_another_travel():
    bench = calibrated_bench()
    bench.show(filter_nm=(482, 617))
    plan = Plan(scene="test", exposure_s=0.3, band_nm=(480, 620), travel_mm=5)
    evidence, finding = light_of(bench, plan)
    assert evidence == "tile"
    assert int(finding.message.split()[4].removesuffix("%")) == pytest.approx(100, abs=2)


def test_a_tile_that_contradicts_the_users_word_is_believed():
    bench = calibrated_bench()
    assert light_of(bench, same_light=True)[0] == "tile"
    bench.show(lux=400)
    with pytest.raises(CalibrationError, match=r"5[12]% of the light"):
        light_of(bench, same_light=True)


@pytest.mark.parametrize(
    ("change", "exposure_s", "words"),
    [
        ({"tile_field": None}, 0.3, "was not found"),
        ({"tile_field": None, "scene": "chips-on-paper"}, 0.3, "was not found"),
        ({"offset_px": (0, 7)}, 0.3, "was not found"),
        ({"scene": "edge-tile", "lux": 500}, 0.3, "may be a sample"),
        ({"scene": "chips"}, 1.0, "is clipped"),
        ({}, 0.008, "too dim"),
    ],
)
def test_a_tile_that_cannot_be_read_is_no_evidence(change, exposure_s, words):
    bench = calibrated_bench()
    bench.show(**change)
    evidence, finding = light_of(bench, Plan(scene="test", exposure_s=exposure_s))
    assert (evidence, finding.outcome) == ("recent", "cannot tell")
    assert words in finding.message


def test_a_tile_too_dim_for_its_colour_still_shows_the_level():
    bench = calibrated_bench()
    bench.show(lux=400)
    with pytest.raises(CalibrationError, match=r"5\d% of the light.*too dim"):
        light_of(bench, Plan(scene="test", exposure_s=0.012))


def test_without_the_tile_a_reference_counts_for_two_hours_or_on_the_users_word():
    bench = calibrated_bench()
    bench.show(tile_field=None)
    bench.clock.sleep(1.9 * HOUR_S)
    assert light_of(bench)[0] == "recent"
    bench.clock.sleep(0.2 * HOUR_S)
    pair = capture_pair(rig_of(bench), PLAN)
    old, stated = (
        reconstruct_pair(pair, Solver(preview=True), stated=Stated(same_light=same)).metadata
        for same in (False, True)
    )
    assert (old.unit, old.calibration.response) == ("sensor signal", None)
    assert "2.1 hours before the capture" in old.light_finding.message
    assert (stated.unit, stated.light_finding.outcome) == ("reflectance", "cannot tell")
    with pytest.raises(CalibrationError, match="known area needs the white reference, but"):
        admit(pair, Stated(known={Rectangle(185, 115, 20, 20): "white"}))


def test_a_reference_taken_long_after_the_capture_is_no_evidence():
    bench = calibrated_bench()
    bench.show(tile_field=None)
    pair = capture_pair(rig_of(bench), PLAN)
    bench.clock.sleep(72 * HOUR_S)
    calibrator_of(bench).response()
    admitted = admit(with_later_calibration(pair, "latest").pair, Stated())
    assert "3 days after the capture" in admitted.verdict.findings[-1].message
    assert admitted.pair.calibration.values.response is None


def test_a_series_counts_from_its_first_capture_even_when_it_is_resumed(tmp_path):
    bench = calibrated_bench()
    bench.show(tile_field=None)
    plan = Plan(scene="slow", exposure_s=0.3, count=2, interval_s=3 * HOUR_S)
    paths = record(rig_of(bench), plan, Saving(output=tmp_path / "slow")).pairs
    bench.clock.sleep(24 * HOUR_S)
    longer = plan.model_copy(update={"count": 3})
    paths += record(rig_of(bench), longer, Saving(output=tmp_path / "slow", resume=True)).pairs
    pairs = [read_pair(path) for path in paths]
    first, *_, last = (pair.acquisition.pan.instant for pair in pairs)
    assert last - first > timedelta(hours=24)
    assert [admit(pair, Stated()).light.evidence for pair in pairs] == ["recent"] * 3


def test_a_response_that_gives_radiance_needs_no_evidence():
    bench = calibrated_bench()
    bench.show(tile_field=None, lamp="led")
    bench.clock.sleep(100 * HOUR_S)
    pair = capture_pair(rig_of(bench), PLAN)
    values = pair.calibration.values
    radiance = values.response.model_copy(update={"unit": "relative radiance (energy)"})
    values = values.model_copy(update={"response": radiance})
    admitted = admit(replace(pair, calibration=replace(pair.calibration, values=values)), Stated())
    assert (admitted.light, admitted.pair.calibration.values.response) == (None, radiance)


def test_the_tile_keeps_its_place_on_the_sensor():
    then, now = (
        CameraSettings(region=region, binning=binning, gain_db=0, black_level_percent=2, max_dn=255)
        for region, binning in (
            (Region(top=100, left=200, rows=400, columns=400), 1),
            (Region(top=0, left=100, rows=800, columns=800), 2),
        )
    )
    tile = Tile(box_px=(40, 60, 24, 20), reflectance=1, span_nm=(445, 655), spectrum=(1, 1))
    assert reframed_tile(tile, then, now).box_px == (70, 80, 12, 10)


def test_the_users_word_excludes_the_other_units():
    with pytest.raises(InputError, match="Choose one"):
        Stated(same_light=True, sensor_signal=True)


def test_materials_in_reflectance_are_not_taken_as_counts_when_the_reference_is_dropped():
    pair = capture_pair(rig_of(calibrated_bench()), PLAN)
    values = pair.calibration.values
    undated = values.response.model_copy(update={"tile": None, "measured": None})
    values = values.model_copy(update={"response": undated})
    pair = replace(pair, calibration=replace(pair.calibration, values=values))
    with pytest.raises(CalibrationError, match="need the white reference, but") as refused:
        admit(pair, Stated(materials=[ramp("unknown")]))
    assert admit(pair, Stated(materials=[ramp("counts")])).measurement.materials
    assert admit(pair, Stated(materials=[ramp("unknown")], same_light=True)).measurement.materials
    assert "The cube holds" not in str(refused.value)
    assert "`same_light=True`" in refused.value.advice
