from dataclasses import replace

import numpy as np
import pytest

from odis_rig.calibrate.geometry.sources import choose_source
from odis_rig.core.calibration import Part, Response
from odis_rig.core.calibration_record import ResponseResult
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.method import Solver
from odis_rig.core.plan import Plan
from odis_rig.reconstruct.corrections import correct
from odis_rig.reconstruct.pipeline import reconstruct_pair
from odis_rig.reconstruct.radiometry import to_calibrated_unit
from odis_rig.reconstruct.recalibration import with_later_calibration
from odis_rig.rig.calibration import Calibrator
from odis_rig.rig.capture import capture_pair
from odis_rig.simulation.truth import RigTruth
from tests.calibrate.rigs import BANDS_NM, LASERS, as_real, calibrator_of, rig_of
from tests.simulation.benches import small_bench
from tests.store.stored import store, store_noise, store_truth

PLAN = Plan(scene="test", exposure_s=0.5)


def cube_of(pair):
    return reconstruct_pair(pair, Solver("guided"))


def test_a_rig_far_from_nominal_gives_true_reflectance_and_keeps_red():
    bench = small_bench((192, 192), rig_seed=3, scene="white-tile", lamp="tungsten")
    calibrator = calibrator_of(bench)
    done = calibrator.everything(choose_source(lines=LASERS))
    names = [next(done).name for _ in range(5)]

    bench.show(scene="still-life", lamp="bandpass:620")
    red = cube_of(capture_pair(rig_of(bench), PLAN)).bands.sum(axis=(1, 2))
    assert np.average(BANDS_NM, weights=red) == pytest.approx(620, abs=2)

    bench.show(scene="white-tile", lamp="tungsten")
    names.append(next(done).name)
    for exposure_s in (0.5, 0.2):
        cube = cube_of(capture_pair(rig_of(bench), Plan(scene="tile", exposure_s=exposure_s)))
        assert np.median(cube.bands[:, 92:100, 92:100]) == pytest.approx(0.9, abs=0.04)
    assert (cube.metadata.unit, cube.metadata.wavelength_scale) == ("reflectance", "calibrated")
    assert set(names) <= set(cube.metadata.calibration.sources.values())


def test_a_real_rigs_first_pair_is_kept_and_completed_later():
    bench = small_bench((160, 160), truth=RigTruth(red_towards="left", prism_scale=0.8))
    rig = replace(rig_of(bench), instrument=as_real(bench))
    pair = capture_pair(rig, PLAN)
    with pytest.raises(CalibrationError, match=r"`calibration=.latest.`"):
        correct(pair)
    with pytest.raises(CalibrationError, match="No stored calibration"):
        with_later_calibration(pair, "latest")

    def obey(instruction):
        lamp = "tungsten" if "halogen" in instruction else f"lasers:{LASERS}"
        bench.show(capped="cap on" in instruction, scene="pinholes", lamp=lamp)

    calibrator = Calibrator(rig, obey)
    calibrator.dark()
    calibrator.dispersion(choose_source(lines=LASERS))
    half = with_later_calibration(pair, "dark_001").pair
    assert half.calibration.values.unknown == ("dispersion",)
    whole, notes = with_later_calibration(pair, "Latest")
    true = bench.true_calibration(0.5).values.dispersion
    assert correct(whole).frames[0].dispersion.shift_px(BANDS_NM) == pytest.approx(
        true.shift_px(BANDS_NM), abs=0.25
    )
    assert (whole.calibration.values.sources, notes) == (
        {"dispersion": "dispersion_002", "dark": "dark_001"},
        (),
    )


def test_a_later_calibration_that_does_not_fit_is_refused():
    bench = small_bench()
    pair = capture_pair(rig_of(bench), PLAN)
    calibrator_of(small_bench(camera={"gain_db": 6})).dark()
    other = calibrator_of(small_bench(rig_seed=1)).dark()
    with pytest.raises(CalibrationError, match="at a gain of 6 dB, not 0"):
        with_later_calibration(pair, "dark_001")
    with pytest.raises(CalibrationError, match="another camera"):
        with_later_calibration(pair, str(other.plot.with_suffix(".json")))
    with pytest.raises(InputError, match="No stored calibration is named"):
        with_later_calibration(pair, "flat_009")
    with pytest.raises(InputError, match="a capture that odis recorded"):
        with_later_calibration(replace(pair, acquisition=None), "latest")


def test_a_later_flat_leaves_the_reflectance_at_the_tile_as_it_was():
    bench = small_bench(camera={"region": {"rows": 64, "columns": 64}})
    response = Response(unit="reflectance", factors=(1.0,) * 21)
    store(bench, ResponseResult(response=response, tile_px=(10, 20)))
    pair = capture_pair(rig_of(bench), PLAN)
    store_truth(bench)
    later = with_later_calibration(pair, "flat_005").pair
    assert later.calibration.planes.shading[10, 20] < 0.95
    before, after = (
        to_calibrated_unit(np.ones((21, 64, 64), np.float32), one.calibration, one.acquisition)[0]
        for one in (pair, later)
    )
    assert after[:, 10, 20] == pytest.approx(before[:, 10, 20])


def test_a_later_black_level_yields_to_the_pairs_own_dark_and_to_no_other():
    bench = small_bench()
    bare = capture_pair(rig_of(bench), PLAN)
    calibrator_of(bench).dark()
    with_dark = capture_pair(rig_of(bench), PLAN)
    store_noise(bench)
    kept, changed = (
        with_later_calibration(one, "noise_002").pair.calibration for one in (with_dark, bare)
    )
    assert kept.values.black_level_dn == with_dark.calibration.values.black_level_dn
    assert kept.planes.dark_dn is with_dark.calibration.planes.dark_dn
    assert kept.values.sources == {
        "dispersion": "nominal",
        "dark": "dark_001",
        "noise": "noise_002",
    }
    assert changed.values.sources[Part.BLACK_LEVEL] == "noise_002"
    assert changed.values.black_level_dn == bench.true_calibration(0.5).values.black_level_dn + 10
