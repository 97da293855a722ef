import numpy as np
import pytest

from odis_rig.acquire.exposure import auto_exposure, whole_periods_s
from odis_rig.core.errors import InputError
from odis_rig.core.plan import Plan
from odis_rig.files.pair_file import read_pair
from odis_rig.reconstruct.corrections import merged
from odis_rig.reconstruct.prepare import prepare
from odis_rig.rig.capture import Saving, capture_pair, record
from odis_rig.simulation.lamps import LampLevel
from odis_rig.simulation.truth import RigTruth
from tests.acquire.rigs import small_rig
from tests.calibrate.rigs import rig_of
from tests.simulation.benches import small_bench


@pytest.mark.parametrize(
    ("wanted_s", "mains_hz", "expected_s"),
    [
        (0.137, 50, 0.13),
        (0.137, 60, 16 / 120),
        (0.137, None, 0.1),
        (0.037, None, 0.03),
        (0.15, None, 0.15),
        (0.008333, 60, 1 / 120),
        (0.004, 50, 0.004),
    ],
)
def test_whole_periods(wanted_s, mains_hz, expected_s):
    assert whole_periods_s(wanted_s, mains_hz) == pytest.approx(expected_s, abs=1e-6)


@pytest.mark.parametrize("lux", [60, 774, 30_000, 900_000])
def test_auto_fills_the_range_without_clipping(lux):
    with small_rig(lux=lux) as rig:
        pair = capture_pair(rig, Plan(scene="s", exposure_s="auto", mains_hz=50))
    assert 0.35 < np.quantile(pair.pan, 0.999) / 65532 < 0.85


def test_auto_stops_at_its_longest_in_the_dark():
    with small_rig(lux=0) as rig:
        pair = capture_pair(rig, Plan(scene="s", exposure_s="auto"))
    assert pair.acquisition.pan.exposures[0].exposure_s == 10


@pytest.mark.parametrize(("mains_hz", "stated"), [(50, 50), (60, 60), (60, None)])
def test_auto_evens_out_flicker(mains_hz, stated):
    with small_rig((96, 128), lux=2500) as rig:
        rig.bench.show(level=LampLevel(flicker_depth=1, mains_hz=mains_hz))
        plan = Plan(scene="s", exposure_s="auto", mains_hz=stated)
        pairs = [capture_pair(rig, plan) for _ in range(4)]
    rates = [
        (pair.pan.mean() - pair.calibration.values.black_level_dn)
        / pair.acquisition.pan.exposures[0].exposure_s
        for pair in pairs
    ]
    assert np.ptp(rates) < 0.002 * np.mean(rates)


def test_brackets_recover_what_the_longest_exposure_clips():
    with small_rig((64, 96), lux=5000) as rig:
        pair = capture_pair(rig, Plan(scene="s", exposure_s=0.8, brackets=3))
        truth = rig.bench.true_cube(0.8).bands.sum(0)
    times_s = [bracket.pan.exposures[0].exposure_s for bracket in pair.acquisition.brackets]
    assert times_s == [0.2, 0.05]
    assert (pair.pan == 65532).mean() > 0.2
    measurement = merged(pair)
    assert measurement.pan.valid.all()
    assert measurement.frames[0].valid.all()
    assert np.quantile(abs(measurement.pan.pixels / truth - 1), 0.99) < 0.06
    assert pair.verdict.findings[0].outcome == "sound"


def test_a_bracket_below_the_cameras_range_is_refused():
    with small_rig() as rig, pytest.raises(InputError, match="fewer `brackets=`"):
        capture_pair(rig, Plan(scene="s", exposure_s=1e-4, brackets=3))


def test_averaging_lowers_the_noise():
    with small_rig(scene="dark") as rig:
        one, mean = (capture_pair(rig, Plan(scene="s", exposure_s=0.01, average=n)) for n in (1, 9))
    assert len(mean.acquisition.dispersed.exposures) == 9
    assert mean.pan.std() == pytest.approx(one.pan.std() / 3, rel=0.15)


def early_wells(lux, **plan):
    """From a sensor whose wells fill at two thirds of its converter's range, unmeasured."""
    truth = RigTruth(gain_dn_per_e=2.4, full_well_e=17_000)
    bench = small_bench((128, 160), scene="chart", lux=lux, truth=truth)
    pair = capture_pair(rig_of(bench), Plan(scene="s", **plan))
    return pair, bench.true_cube(pair.acquisition.pan.exposures[0].exposure_s).bands.sum(0)


@pytest.mark.parametrize(
    ("lux", "plan"),
    [
        (774, {"exposure_s": "auto"}),
        (100_000, {"exposure_s": "auto"}),
        (2000, {"exposure_s": 0.5, "brackets": 2}),
    ],
)
def test_highlights_survive_wells_that_fill_below_the_converters_top(lux, plan):
    pair, truth = early_wells(lux, **plan)
    highlight = np.quantile(merged(pair).pan.pixels, 0.995)
    assert highlight == pytest.approx(np.quantile(truth, 0.995), rel=0.03)
    assert pair.verdict.findings[0].outcome == "sound"


@pytest.mark.parametrize("exposure_s", [0.01, 0.02])
def test_full_wells_are_reported_and_kept_from_the_solver(exposure_s):
    pair, truth = early_wells(100_000, exposure_s=exposure_s)
    measurement, verdict = prepare(pair)
    assert verdict.summary == "warning (clipping)"
    assert measurement.pan.valid[truth > 1.05 * 2.4 * 17_000].mean() < 0.01


def test_highlights_from_brackets_are_not_taken_for_motion_in_a_series(tmp_path):
    truth = RigTruth(gain_dn_per_e=2.4, full_well_e=17_000)
    rig = rig_of(small_bench((128, 160), scene="chart", lux=2000, truth=truth))
    plan = Plan(scene="s", exposure_s=0.5, brackets=2, count=2)
    pair = read_pair(record(rig, plan, Saving(output=tmp_path)).pairs[0])
    measurement, verdict = prepare(pair)
    assert not verdict.messages("warning")
    assert np.array_equal(measurement.pan.pixels, merged(pair).pan.pixels)


@pytest.mark.parametrize("line", [np.s_[5, 4:9], np.s_[4:9, 5]])
@pytest.mark.parametrize(("dn_per_s", "fill"), [(1e5, 0.5), (5, 0.05), (1e9, 1.0)])
def test_a_thin_line_is_metered_and_a_hot_pixel_is_not(line, dn_per_s, fill):
    def expose(exposure_s):
        pixels = np.full((200, 200), 100.0)
        pixels[line], pixels[20, 20] = min(100 + dn_per_s * exposure_s, 1100), 1100
        return pixels

    metered = auto_exposure(expose, (1e-4, 30), black_dn=100, range_dn=1000, fill=0.5, spared=0)
    assert metered.fill == pytest.approx(fill)
    assert expose(metered.exposure_s)[line] == pytest.approx(100 + 1000 * fill)
    assert metered.saturated == (fill == 1)
