from dataclasses import replace

import numpy as np
import pytest

from odis_rig.core.calibration import Part
from odis_rig.core.calibration_record import DispersionResult, FarSide, FlatResult
from odis_rig.core.dispersion import FieldVariation
from odis_rig.core.plan import Plan
from odis_rig.reconstruct.recalibration import with_later_calibration
from odis_rig.rig.capture import capture_pair
from odis_rig.store.calibrations import backlash_in_force, calibration_in_force, nominal_dispersion
from tests.calibrate.rigs import as_real, rig_of
from tests.simulation.benches import small_bench
from tests.store.stored import store

WHOLE = {"top": 100, "left": 200, "rows": 80, "columns": 120}
FIELD = FieldVariation(
    shape=(80, 120),
    along_px=((0.0, 0.2), (9.0, 0.1), (0.5, 0.0)),
    across_px=((0.0, 1.0, 0.3), (0.4, 0.0, 0.0)),
    spread=((0.0, 0.01), (0.02, 0.0)),
    slope=((0.0, 0.01),),
    blur_px2=((1.0,), (0.2,)),
)
AT_7_MM = nominal_dispersion().model_copy(
    update={"nominal": False, "tilt_deg": 0.5, "cross_shift_px": 0.3, "field": FIELD}
)
ONE_SIDED = DispersionResult(dispersion=AT_7_MM.scaled(6.9 / 7), lost_travel_mm=0.1)
TWO_SIDED = ONE_SIDED.model_copy(
    update={
        "far_side": FarSide(prism_mm=-5, dispersion=AT_7_MM.scaled(-5 / 7)),
        "filter_edges_nm": (452.0, 647.0),
    }
)


def bench_with(*results, real=False):
    bench = small_bench(camera={"region": WHOLE})
    if real:
        as_real(bench)
    for result in results:
        store(bench, result)
    return bench


def in_force(bench, first_mm, *further_mm, **options):
    return calibration_in_force(
        bench.instrument(),
        exposure_s=0.5,
        travel_mm=first_mm,
        further_travels_mm=further_mm,
        **options,
    )


def optics(curve, column=100, row=10):
    offsets_px = curve.offset_px([450, 550, 650], column, row)
    return np.r_[np.ravel(offsets_px), curve.blur_px2(column, row)]


@pytest.mark.parametrize(
    ("headings", "prism_mm"),
    [
        ((-1, 1, 1, -1, -1), (2.9, 8.9, -2, -6)),
        ((1, 1, 1, 1, 1), (3, 9, -2, -6)),
        ((1, -1, 1, -1, 1), (3.1, 9, -1.9, -6)),
    ],
)
def test_each_frame_gets_the_geometry_of_where_the_prism_is(headings, prism_mm):
    bench = bench_with(TWO_SIDED)
    values = in_force(bench, 3, 9, -2, -6, headings=headings).calibration.values
    for found, at_mm in zip(values.dispersions, prism_mm, strict=True):
        assert optics(found) == pytest.approx(optics(AT_7_MM.scaled(at_mm / 7)))
        assert not found.nominal
    assert values.filter_edges_nm == (452, 647)
    assert backlash_in_force(bench.instrument()) == (0.1, -1)


def test_the_field_follows_a_region_and_a_binning_but_is_not_extrapolated():
    bench_with(TWO_SIDED)
    part = {"top": 110, "left": 260, "rows": 20, "columns": 60}
    found = in_force(small_bench(camera={"region": part, "binning": 2}), 7).calibration.values
    expected = optics(ONE_SIDED.dispersion, 60 + 2 * 25 + 0.5, 10 + 2 * 3 + 0.5)
    assert optics(found.dispersion, 25, 3) == pytest.approx(expected / [2, 2, 2, 2, 2, 2, 4])
    assert found.dispersion.field.shape == (10, 30)
    outside = in_force(small_bench(camera={"region": part | {"left": 280}}), 7)
    assert outside.calibration.values.dispersion.nominal
    assert "does not cover this frame" in outside.notes[0]


def test_the_other_side_of_a_real_rig_is_not_passed_off_as_calibrated():
    bench = bench_with(ONE_SIDED, real=True)
    assert Part.DISPERSION not in in_force(bench, 3, 7).calibration.values.unknown
    both = in_force(bench, 7, -7)
    assert [one.nominal for one in both.calibration.values.dispersions] == [False, True]
    assert Part.DISPERSION in both.calibration.values.unknown
    assert "one side" in both.notes[0]


def test_a_flat_holds_for_either_sign():
    bench = bench_with()
    store(bench, FlatResult(throughput_ratio=0.81), bench.true_calibration(0.5).planes)
    values = in_force(bench, -3.5, 7, -7).calibration.values
    assert values.throughput_ratios == pytest.approx((0.9, 0.81, 0.81))


def test_a_later_calibration_replaces_every_curve_of_a_sweep():
    bench = bench_with()
    pair = capture_pair(rig_of(bench), Plan(scene="test", exposure_s=0.5))
    taken = pair.acquisition
    beyond = taken.dispersed.model_copy(update={"position_mm": taken.pan.position_mm - 4})
    sweep = replace(
        pair,
        further=(pair.dispersed,),
        acquisition=taken.model_copy(update={"further": (beyond,)}),
        calibration=in_force(bench, 7, -4).calibration,
    )
    store(bench, TWO_SIDED)
    later = with_later_calibration(sweep, "latest").pair.calibration
    assert [one.mean_step_px for one in later.values.dispersions] == pytest.approx(
        [3, -1.7], abs=0.06
    )
    assert not any(one.nominal for one in later.values.dispersions)
    table = later.with_part(Part.DISPERSION, "table.csv", dispersion=AT_7_MM).values
    assert (table.further_dispersions, table.filter_edges_nm) == ((), None)
