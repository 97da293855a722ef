import math

import numpy as np
import pytest

from odis_rig.core.errors import BadOptionError
from odis_rig.simulation import imaging
from odis_rig.simulation.bench import SimulatedBench
from odis_rig.simulation.devices import VirtualClock
from odis_rig.simulation.lamps import LampLevel
from odis_rig.simulation.options import SimulationOptions
from odis_rig.simulation.spectra import WAVELENGTHS_NM
from odis_rig.simulation.truth import RigTruth
from odis_rig.store.profiles import choose_profile
from tests.simulation.benches import corrected_frame, corrected_pair, small_bench
from tests.simulation.test_imaging import spot_px


def laser_bench(**options):
    return small_bench((128, 128), scene="pinholes", lamp="lasers:470", **options)


def spots_px(bench):
    return np.array([spot_px(frame) for frame in corrected_pair(bench)])


def frame_at(bench, travel_mm):
    bench.stage.move_to(bench.true_conjugate_mm + travel_mm)
    return corrected_frame(bench)


@pytest.mark.parametrize(("seed", "moved_px"), [(None, [-0.5, 2]), (1, [2, -0.5])])
def test_a_knock_moves_the_dispersed_frame_and_not_the_calibration(seed, moved_px):
    bench = laser_bench(rig_seed=seed)
    before, calibration = spots_px(bench), bench.true_calibration(0.5).values
    bench.show(knock_px=(2, -0.5))
    assert spots_px(bench) - before == pytest.approx(np.array([[0, 0], moved_px]), abs=0.07)
    assert bench.true_calibration(0.5).values == calibration


def test_a_moved_plane_takes_the_same_travel_from_both_frames():
    bench = laser_bench()
    before = spots_px(bench)
    bench.show(plane_moved_mm=0.5)
    lost_px = (before[1] - before[0]) * 0.5 / 7
    assert before - spots_px(bench) == pytest.approx(np.array([lost_px, lost_px]), abs=0.05)
    assert bench.true_travel_mm() == pytest.approx(6.5, abs=0.01)


def test_an_extra_filter_takes_only_the_light_outside_it():
    bench = small_bench((8, 8), scene="flat")
    before = bench.true_cube(0.5).bands[:, 4, 4]
    bench.show(filter_nm=(480, 620))
    expected = [0] * 3 + [0.5] + [1] * 13 + [0.5] + [0] * 3
    assert bench.true_cube(0.5).bands[:, 4, 4] / before == pytest.approx(expected, abs=0.02)
    with pytest.raises(BadOptionError, match="shorter wavelength first"):
        bench.show(filter_nm=(620, 480))


def test_drawn_filters_pass_half_within_5_nm_of_their_names():
    rigs = [RigTruth.random(seed) for seed in range(30)]
    assert 4.5 < abs(np.array([rig.filter_edges_nm for rig in rigs]) - [450, 650]).max() <= 5
    open_filter = RigTruth(filter_edges_nm=(400, 700)).sensitivity
    for rig in rigs:
        passed = np.interp(rig.filter_edges_nm, WAVELENGTHS_NM, rig.sensitivity / open_filter)
        assert passed == pytest.approx(0.5, abs=0.01)


def test_the_rigs_filter_shapes_its_end_bands():
    bench = small_bench((8, 8), scene="flat", truth=RigTruth(filter_edges_nm=(447, 648)))
    wide = small_bench((8, 8), scene="flat", truth=RigTruth(filter_edges_nm=(445, 655)))
    ratios = bench.true_cube(0.5).bands[:, 4, 4] / wide.true_cube(0.5).bands[:, 4, 4]
    assert ratios[[0, 1, -1]] / ratios[10] == pytest.approx([0.8, 1, 0.3], abs=0.02)
    assert bench.true_calibration(0.5).values.filter_edges_nm == (447, 648)


@pytest.mark.parametrize(("times", "second"), [(1, 1), (math.inf, 0.8)])
def test_one_plane_is_spoilt_and_no_other(times, second):
    bench = small_bench(scene="flat")
    bench.spoil(-3.5, times=times, level=LampLevel(steps=((0.25, 0.6),)))
    levels = np.array([frame_at(bench, mm).mean() for mm in (0, -7, -3.5, 3.5, -3.5)])
    assert levels / levels[0] == pytest.approx([1, 1, 0.8, 1, second], abs=0.005)


@pytest.mark.parametrize(
    ("changes", "moved_px"), [({"offset_px": (0, 3)}, 3), ({"plane_moved_mm": 0.5}, 2.14)]
)
def test_a_frame_can_be_moved_or_misplaced(changes, moved_px):
    bench = laser_bench()
    bench.spoil(7, **changes)
    faulty, sound = (spot_px(frame_at(bench, 7)) for _ in range(2))
    assert faulty - sound == pytest.approx([0, moved_px], abs=0.06)
    with pytest.raises(BadOptionError, match="unknown"):
        bench.spoil(7, flicker=True)


@pytest.mark.parametrize("seed", range(8))
def test_the_simulated_profile_has_room_on_both_sides(seed):
    profile = choose_profile(None, simulate=True)
    plane_mm = SimulatedBench(
        profile, SimulationOptions(scene="dark", rig_seed=seed)
    ).true_conjugate_mm
    low_mm, high_mm = profile.stage.limits_mm
    assert low_mm + 8 < plane_mm < high_mm - 8


def test_real_time_renders_each_plane_of_a_sweep_once(monkeypatch):

    rendered, render = [], imaging.image
    monkeypatch.setattr(imaging, "image", lambda *given: rendered.append(1) or render(*given))
    options = SimulationOptions(scene="flat", rig_seed=0, real_time=True)
    bench = SimulatedBench(small_bench().profile, options, clock=VirtualClock())
    for travel_mm in [*np.linspace(-7, 7, 9), *np.linspace(5.25, -5.25, 7)] * 3:
        frame_at(bench, travel_mm)
    assert len(rendered) <= 17  # From both sides, which the backlash parts.
