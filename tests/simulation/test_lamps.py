import pytest

from odis_rig.core.errors import InputError
from odis_rig.simulation.lamps import LampLevel, lamp_power
from odis_rig.simulation.spectra import WAVELENGTHS_NM, sensitivity
from tests.simulation.benches import corrected_frame, small_bench


@pytest.mark.parametrize(
    ("lamp", "centre_nm", "within_nm"),
    [("Lasers: 632.8", 632.8, 0.01), ("bandpass:500", 500, 0.2), ("mercury", 551, 2)],
)
def test_lines_lie_where_they_should(lamp, centre_nm, within_nm):
    detected = lamp_power(lamp) * sensitivity()
    assert detected @ WAVELENGTHS_NM / detected.sum() == pytest.approx(centre_nm, abs=within_nm)


@pytest.mark.parametrize(
    "lamp", ["", "candle", "lasers", "lasers:405", "lasers:nan", "lasers:red", "led:500"]
)
def test_an_unknown_lamp_is_refused_with_an_example(lamp):
    with pytest.raises(InputError, match="lasers:"):
        lamp_power(lamp)


def test_flicker_cancels_over_whole_periods_only():
    level = LampLevel(flicker_depth=0.3)
    assert level.mean(0.0013, 0.0313) == pytest.approx(1)
    assert level.mean(0.00499, 0.00501) == pytest.approx(0.7, abs=1e-3)


def test_steps_and_drift_count_from_when_they_were_set():
    bench = small_bench(scene="flat")
    steady = corrected_frame(bench).mean()
    bench.show(level=LampLevel(steps=((0.25, 0.5),)))
    assert corrected_frame(bench).mean() / steady == pytest.approx(0.75, abs=0.002)
    bench.show(level=LampLevel(drift_per_s=0.2))
    assert corrected_frame(bench).mean() / steady == pytest.approx(1.05, abs=0.002)
