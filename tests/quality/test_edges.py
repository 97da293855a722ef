import numpy as np
import pytest

from odis_rig.core.errors import UnsoundPairError
from odis_rig.quality.edges import find_edges
from odis_rig.reconstruct.corrections import correct
from odis_rig.reconstruct.prepare import judge, prepare
from tests.quality.pairs import bench_pair, faults, foreign, with_values
from tests.simulation.benches import small_bench
from tools.verdict_rates import WRONG_TABLES, pair_case, take_pair, with_table

SHAPE = (256, 384)


def filtered_pair(filter_nm):
    bench = small_bench(SHAPE)
    bench.show(filter_nm=filter_nm)
    return take_pair(bench, None)


@pytest.mark.parametrize("rig_seed", [1, 2])
def test_the_edges_are_found_through_real_optics(rig_seed):
    pair = bench_pair(shape=(384, 384), scene="pinholes", rig_seed=rig_seed)
    measurement = correct(pair)
    edges = find_edges(measurement.pan.pixels, measurement.frames[0])
    found_nm = edges.blue.wavelength_nm, edges.red.wavelength_nm
    assert found_nm == pytest.approx(pair.calibration.values.filter_edges_nm, abs=2)


@pytest.mark.parametrize("fault", ["prism shift", "moved plane"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_rig_that_has_changed_is_refused(fault, sign):
    pair = take_pair(small_bench(SHAPE, lamp="tungsten", rig_seed=4), fault, sign)
    with pytest.raises(UnsoundPairError, match=r"wavelengths are wrong.*calibrate dispersion"):
        prepare(pair)


@pytest.mark.parametrize("table", WRONG_TABLES)
def test_a_wrong_table_is_refused(table):
    assert judge(with_table(foreign(bench_pair(shape=SHAPE)), *table)).outcome == "refused"


def test_a_prism_shift_is_corrected_only_where_both_edges_are_stored():
    pair = take_pair(small_bench((384, 384), scene="pinholes"), "prism shift")
    measurement, verdict = prepare(pair)
    assert faults(verdict) == {"edges": "warning"}
    shifts_px = measurement.frames[0].dispersion.shifts_px
    assert np.subtract(shifts_px, pair.calibration.values.dispersion.shifts_px) == pytest.approx(
        2, abs=0.25
    )
    assert faults(judge(with_values(pair, filter_edges_nm=None))) == {"edges": "refused"}


def test_a_narrower_filter_is_refused_until_it_is_stated_and_never_rescaled():
    pair = filtered_pair((480, 610))
    with pytest.raises(UnsoundPairError, match=r"ends sharply at 6(09|1[01]) nm.*`band_nm=`"):
        prepare(pair)
    measurement, verdict = prepare(with_values(pair, band_nm=(480, 610)))
    assert not faults(verdict)
    assert measurement.frames[0].dispersion == pair.calibration.values.dispersion


def test_light_beyond_a_stated_band_is_refused():
    verdict = judge(with_values(bench_pair(shape=SHAPE), band_nm=(480, 610)))
    assert faults(verdict) == {"edges": "refused"}
    assert "without `band_nm=`" in verdict.messages("refused")[0]


def test_red_light_and_beads_with_lines_stay_sound():
    assert not faults(judge(filtered_pair((570, 700))))
    assert not faults(judge(bench_pair(shape=SHAPE, scene="beads")))


def test_an_assumed_curve_gets_a_warning():
    pair = with_table(foreign(bench_pair(shape=SHAPE)), 1.3, None)
    nominal = pair.calibration.values.dispersion.model_copy(update={"nominal": True})
    assert faults(judge(with_values(pair, dispersion=nominal)))["edges"] == "warning"


@pytest.mark.parametrize("seed", [127, 239])
def test_a_wrong_table_shows_in_dim_light(seed):
    case = pair_case(seed, side_px=384)
    assert (case.fault, case.named) == ("wrong table", True), case.setting
