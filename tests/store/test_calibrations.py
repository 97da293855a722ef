import numpy as np
import pytest

from odis_rig.core.calibration import Response
from odis_rig.core.calibration_record import (
    ConjugateResult,
    ResponseResult,
)
from odis_rig.store.calibration_files import histories, read_stored, restore
from odis_rig.store.calibrations import calibration_in_force, conjugate_mm
from tests.calibrate.rigs import as_real
from tests.simulation.benches import corrected_frame, small_bench
from tests.store.stored import store, store_noise, store_truth

FIRST_FORMAT = """{"version": 1, "created": "2026-01-02T03:04:05Z", "odis_version": "0.1.0",
"conditions": {"camera": {"driver": "a", "model": "b"}, "stage": {"driver": "c", "model": "d"},
"settings": {"region": {"rows": 8, "columns": 8}, "max_dn": 4095}, "conjugate_mm": 5,
"travel_mm": 7}, "result": {"kind": "conjugate", "position_mm": 5.1, "backlash_mm": 0.01}}"""


def in_force(bench, **changes):
    return calibration_in_force(bench.instrument(), **{"exposure_s": 0.5, "travel_mm": 7} | changes)


def test_a_simulated_rig_starts_nominal_and_says_so():
    found = in_force(small_bench(), travel_mm=3.5)
    values = found.calibration.values
    assert (values.dispersion.nominal, values.unknown) == (True, ())
    assert values.dispersion.shift_px(450) == pytest.approx(-40.94 / 2, abs=0.01)
    assert ["nominal" in note for note in found.notes] == [True, True]


def test_what_was_simulated_never_applies_to_a_real_rig():
    bench = small_bench()
    store_truth(bench)
    found = calibration_in_force(as_real(bench), exposure_s=0.5, travel_mm=7)
    assert found.calibration.values.unknown == ("dispersion", "black level")
    assert found.calibration.values.sources == {}


@pytest.mark.parametrize("binning", [1, 2])
def test_a_region_a_binning_and_a_travel_are_converted_exactly(binning):
    store_truth(small_bench((96, 96), rig_seed=3))
    region = {"top": 970, "left": 990, "rows": 40, "columns": 60}
    bench = small_bench(rig_seed=3, camera={"region": region, "binning": binning})
    found, true = in_force(bench, travel_mm=4).calibration, bench.true_calibration(0.5, 4)
    place = [[450], [550], [650]], *true.values.dispersion.field.lattice[::-1]
    offsets_px = (one.values.dispersion.offset_px(*place) for one in (found, true))
    np.testing.assert_allclose(*offsets_px, atol=0.005)
    assert found.values.throughput_ratio == pytest.approx(true.values.throughput_ratio, abs=1e-3)
    for name in ("pixel_gain", "shading", "bad_pixels", *["dark_dn"] * (binning == 1)):
        np.testing.assert_allclose(getattr(found.planes, name), getattr(true.planes, name), 1e-6)


@pytest.mark.parametrize(
    ("camera", "changes", "left_out", "reason"),
    [
        ({"gain_db": 6}, {}, {"dark", "noise"}, "at a gain of 0 dB, not 6"),
        ({"black_level_percent": 4}, {}, {"dark"}, "at a black level of 2%, not 4"),
        ({"binning": 2}, {}, {"dark", "noise"}, "with a binning of 1, not 2"),
        (
            {"region": {"rows": 64, "columns": 64}},
            {},
            {"dark", "flat"},
            "does not cover this frame",
        ),
        ({}, {"temperature_c": 45}, {"dark"}, "at 38.0 °C, not 45.0 °C"),
        ({}, {"travel_mm": -7}, {"dispersion"}, "on the other side"),
    ],
)
def test_what_does_not_fit_is_left_out_with_its_reason(camera, changes, left_out, reason):
    store_truth(small_bench())
    found = in_force(small_bench(camera=camera), **changes)
    used = {
        name.partition("_")[0]
        for what, name in found.calibration.values.sources.items()
        if name.startswith(what)
    }
    assert used == {"dark", "noise", "dispersion", "flat"} - left_out
    assert sum(reason in note for note in found.notes) == len(left_out)


def test_another_temperature_keeps_the_black_level_and_the_bad_pixels():
    bench = small_bench(rig_seed=1)
    store_truth(bench)
    found = in_force(bench, exposure_s=2, temperature_c=45).calibration
    assert found.planes.dark_dn is None
    assert found.values.black_level_dn == bench.true_calibration(2).values.black_level_dn + 40
    assert found.values.sources["bad pixels"] == "dark_001"


def test_a_new_conjugate_plane_voids_until_the_old_one_is_restored():
    bench = small_bench()
    old = store(bench, ConjugateResult(position_mm=10.2, backlash_mm=0))
    store_truth(bench)
    store(bench, ConjugateResult(position_mm=10.3, backlash_mm=0))
    (history,) = histories()
    assert conjugate_mm(bench.instrument()) == 10.3
    assert in_force(bench).calibration.values.dispersion.nominal
    assert in_force(bench).calibration.planes.shading is None
    void = [one.name for one in history.stored if history.status(one) == "void"]
    assert void == ["flat_005", "dispersion_004"]
    restore(old)
    assert conjugate_mm(bench.instrument()) == 10.2
    assert in_force(bench).notes == ()


def test_a_response_follows_the_exposure_and_the_shading_at_its_tile():
    bench = small_bench(camera={"region": {"rows": 64, "columns": 64}})
    response = Response(unit="reflectance", factors=(1.0,) * 21)
    store(bench, ResponseResult(response=response, tile_px=(10, 20)))
    store_truth(bench)
    found = in_force(bench, exposure_s=0.25).calibration
    assert found.values.response.factors[0] == pytest.approx(4 * found.planes.shading[10, 20])


@pytest.mark.parametrize("name", ["flat_004.json", "flat_004.ome.tif"])
def test_a_damaged_calibration_is_named_and_stops_no_capture(name, odis_home):
    bench = small_bench()
    store_truth(bench)
    (path,) = odis_home.rglob(name)
    path.write_bytes(path.read_bytes()[:200])
    found = in_force(bench)
    assert name in " ".join(found.notes)
    assert set(found.calibration.values.sources) == {"dark", "noise", "dispersion"}


def test_the_first_format_still_opens(tmp_path):
    (tmp_path / "conjugate_001.json").write_text(FIRST_FORMAT)
    assert read_stored(tmp_path / "conjugate_001.json").record.result.position_mm == 5.1


def white_at(unit, camera, *, with_noise):
    """Store a response for the plain settings, and read a white field with `camera`'s."""
    plain = small_bench(scene="flat", lux=50)
    other = small_bench(scene="flat", lux=50, camera=camera)
    white_dn_per_s = 2 * float(corrected_frame(plain).mean())
    response = Response(unit=unit, factors=tuple(np.arange(1, 22) / white_dn_per_s))
    store(plain, ResponseResult(response=response, tile_px=(32, 32)))
    for bench in (plain, other) if with_noise else (plain,):
        store_noise(bench)
    found = in_force(other)
    response = found.calibration.values.response
    return response and np.array(response.factors) * corrected_frame(other).mean(), found.notes


@pytest.mark.parametrize("camera", [{"binning": 2}, {"gain_db": 6}, {"binning": 4, "gain_db": -3}])
def test_reflectance_is_converted_between_settings_whose_gains_are_known(camera):
    white, notes = white_at("reflectance", camera, with_noise=True)
    assert white == pytest.approx(np.arange(1, 22), rel=0.01)
    assert "response" not in " ".join(notes)


def test_with_an_unknown_gain_only_radiance_keeps_its_shape():
    white, notes = white_at("reflectance", {"binning": 2}, with_noise=False)
    assert white is None
    assert "response_001 is not applied" in " ".join(notes)
    white, notes = white_at("relative radiance (energy)", {"binning": 2}, with_noise=False)
    assert white / white[0] == pytest.approx(np.arange(1, 22))
    assert "level is not on its scale" in " ".join(notes)
