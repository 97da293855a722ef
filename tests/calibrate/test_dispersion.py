import numpy as np
import pytest

from odis_rig.calibrate.geometry.conjugate import measure_conjugate
from odis_rig.calibrate.geometry.dispersion import fit_dispersion, measure_dispersion
from odis_rig.calibrate.geometry.sources import choose_source
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.simulation.lamps import LampLevel, lamp_power
from odis_rig.simulation.spectra import WAVELENGTHS_NM
from odis_rig.simulation.truth import RigTruth
from tests.calibrate.rigs import (
    BANDS_NM,
    LASERS,
    drawn_pair,
    figures_of,
    grid_bench,
    raw_pair,
    recorder_of,
    scan_of,
)

NOMINAL_PX = np.array([-40.94, -5.02, 16.72])


def errors_px(findings, bench):
    truth, found = bench.true_calibration(0.5).values.dispersion, findings.result.dispersion
    assert found.axis == truth.axis
    return abs(found.shift_px(BANDS_NM) - truth.shift_px(BANDS_NM))


@pytest.mark.parametrize("seed", range(4))
def test_three_lasers_give_the_curve_and_tilt_in_every_direction(seed):
    bench = grid_bench(rig_seed=seed, lamp=f"lasers:{LASERS}")
    findings = fit_dispersion(choose_source(lines=LASERS), scan_of(raw_pair(bench)))
    curve = findings.result.dispersion
    assert errors_px(findings, bench).max() < 0.25
    assert figures_of(findings)["red_towards"] == bench.truth.red_towards
    assert curve.tilt_deg == pytest.approx(bench.truth.tilt_deg, abs=0.08)
    assert curve.cross_shift_px == pytest.approx(bench.truth.cross_shift_px, abs=0.05)


@pytest.mark.parametrize(("seed", "scene"), [(5, "pinholes"), (6, "slits")])
def test_a_fluorescent_lamp_gives_the_curve_and_marks_what_is_extrapolated(seed, scene):
    bench = grid_bench(rig_seed=seed, scene=scene, lamp="fluorescent")
    findings = fit_dispersion(choose_source(), scan_of(raw_pair(bench)))
    errors = errors_px(findings, bench)
    assert errors[4:17].max() < 0.25
    assert errors.max() < 1
    found, true = findings.result.dispersion, bench.true_calibration(0.5).values.dispersion
    assert found.magnification(112, 112) == pytest.approx(true.magnification(112, 112), abs=0.002)
    assert "extrapolated from 450 to 488 nm and from 612 to 650 nm" in findings.notes[0]


def test_a_measured_spectrum_serves_as_the_source(tmp_path):
    np.savetxt(tmp_path / "lamp.txt", np.c_[WAVELENGTHS_NM, lamp_power("fluorescent")])
    bench = grid_bench(rig_seed=2, lamp=str(tmp_path / "lamp.txt"))
    source = choose_source(spectrum=tmp_path / "lamp.txt")
    assert errors_px(fit_dispersion(source, scan_of(raw_pair(bench))), bench).max() < 0.5


def test_filters_one_by_one():
    bench = grid_bench((160, 160), truth=RigTruth(red_towards="up", common_shift_px=2))
    findings = measure_dispersion(recorder_of(bench), choose_source(filters="640, 460, 520, 580"))
    assert errors_px(findings, bench).max() < 0.25


@pytest.mark.parametrize("scale", [0.35, -1.0, 1.5])
def test_frames_from_another_renderer(scale):
    pair = drawn_pair(scale * NOMINAL_PX, pitch_px=120)
    curve = fit_dispersion(choose_source(lines=LASERS), scan_of(pair)).result.dispersion
    assert curve.shift_px([450, 532, 635]) == pytest.approx(scale * NOMINAL_PX, abs=0.25)


def test_a_fourth_line_vouches_for_a_curve_that_no_dense_flint_gives():
    truth, lines = RigTruth(curvature_scale=0.2), "450,488,532,635"
    pair = raw_pair(grid_bench(truth=truth, lamp=f"lasers:{LASERS}"))
    with pytest.raises(CalibrationError, match="add a fourth line"):
        fit_dispersion(choose_source(lines=LASERS), scan_of(pair))
    bench = grid_bench(truth=truth, lamp=f"lasers:{lines}")
    findings = fit_dispersion(choose_source(lines=lines), scan_of(raw_pair(bench)))
    assert errors_px(findings, bench).max() < 0.25


def test_a_mistyped_line_shows_against_three_others_even_in_wide_spots():
    bench = grid_bench(truth=RigTruth(blur_px=2), lamp="lasers:450,488,532,635")
    with pytest.raises(CalibrationError, match="do not lie on one curve"):
        fit_dispersion(choose_source(lines="450,488,535,635"), scan_of(raw_pair(bench)))


def test_a_printed_grid_whose_black_is_unevenly_lit():
    bench = grid_bench((320, 320), rig_seed=2, lamp="fluorescent")
    grid = raw_pair(bench)
    bench.show(scene="flat", lux=0.05 * 774)
    black_dn = bench.true_calibration(1).values.black_level_dn
    lighting = np.linspace(0.7, 1.3, 320)[:, None] * np.linspace(1.1, 0.9, 320)
    pair = np.array(grid) + (np.array(raw_pair(bench)) - black_dn) * lighting
    assert errors_px(fit_dispersion(choose_source(), scan_of(pair)), bench)[4:17].max() < 0.25


@pytest.mark.parametrize("pitch_px", [18, 24, 31, 40, 50, 56])
def test_crowded_spots_are_refused(pitch_px):
    with pytest.raises(CalibrationError, match="crowded"):
        fit_dispersion(choose_source(lines=LASERS), scan_of(drawn_pair(NOMINAL_PX, pitch_px)))


@pytest.mark.parametrize(
    ("claimed", "shown", "message"),
    [
        (None, {"lamp": "mercury"}, "mercury alone has too few"),
        (None, {"lamp": "led"}, "do not show the lines"),
        (None, {"lamp": f"lasers:{LASERS}"}, "do not show the lines"),
        (LASERS, {"lamp": "fluorescent"}, "do not show the lines"),
        (LASERS, {"lamp": "tungsten"}, "do not show the lines"),
        (LASERS, {"lamp": "lasers:532,635"}, "do not show the lines"),
        (LASERS, {"lamp": "lasers:488,532,635"}, "unlike any direct-vision prism"),
        (None, {"lamp": "lasers:488,543,633"}, "do not show the lines"),
        (None, {"lamp": "lasers:488,543,612"}, "do not show the lines"),
        ("450,523,635", {"lamp": f"lasers:{LASERS}"}, "add a fourth line"),
        ("450,535,635", {"lamp": f"lasers:{LASERS}"}, "add a fourth line"),
        ("450,488,523,635", {"lamp": "lasers:450,488,532,635"}, "Check each wavelength"),
        (LASERS, {"lamp": "lasers:550"}, "No lines spread out"),
        (LASERS, {"capped": True}, "Take the cap off"),
        (LASERS, {"scene": "flat"}, "no bright spots"),
        (LASERS, {"scene": "chart"}, "no bright spots|pinholes"),
    ],
)
def test_a_wrong_set_up_is_refused(claimed, shown, message):
    bench = grid_bench()
    bench.show(**shown)
    with pytest.raises(CalibrationError, match=message):
        fit_dispersion(choose_source(lines=claimed), scan_of(raw_pair(bench)))


@pytest.mark.parametrize("error_mm", [0.15, -0.9])
def test_a_pan_frame_off_the_conjugate_plane_is_refused(error_mm):
    bench = grid_bench((160, 160), truth=RigTruth(conjugate_error_mm=error_mm))
    with pytest.raises(CalibrationError, match="odis calibrate conjugate"):
        measure_dispersion(recorder_of(bench), choose_source(lines=LASERS))


def test_recorded_frames_off_the_conjugate_plane_or_swapped_are_refused():
    bench = grid_bench(lamp="fluorescent")
    for pair in (raw_pair(bench, off_plane_mm=0.5), raw_pair(bench)[::-1]):
        with pytest.raises(CalibrationError, match="swapped"):
            fit_dispersion(choose_source(), scan_of(pair))


def test_saturation_and_an_unsteady_lamp_are_refused():
    bench, source = grid_bench((160, 160)), choose_source(lines=LASERS)
    with pytest.raises(CalibrationError, match="saturated"):
        measure_dispersion(recorder_of(bench), source, exposure_s=3.0)
    bench.show(level=LampLevel(drift_per_s=0.05))
    with pytest.raises(CalibrationError, match="unsteady"):
        measure_dispersion(recorder_of(bench), source)


@pytest.mark.parametrize(
    "given",
    [{"lamp": "Mercury"}, {"lines": "546,577,579"}, {"lines": "532,589,635"}, {"lines": "405"}],
)
def test_too_few_lines_are_refused_before_any_frame(given):
    with pytest.raises(CalibrationError, match="Too few lines"):
        choose_source(**given)


@pytest.mark.parametrize("text", ["450 532 632.8", "632.8nm; 450 nm; 532 NM", "405,450,532,632.8,"])
def test_lines_read_as_people_type_them(text):
    assert choose_source(lines=text).lines_nm == (450, 532, 632.8)


@pytest.mark.parametrize("text", ["450,532,632,8", "0.45,0.532,0.635", "450,nan,635"])
def test_doubtful_lines_are_refused(text):
    with pytest.raises(InputError, match="in nm with decimal points"):
        choose_source(lines=text)


@pytest.mark.parametrize(("seed", "travel_mm"), [(7, 7.0), (8, -6.0)])
def test_the_conjugate_plane_and_the_backlash(seed, travel_mm):
    bench = grid_bench(rig_seed=seed, travel_mm=travel_mm)
    findings = measure_conjugate(recorder_of(bench), choose_source(lines=LASERS))
    assert findings.result.position_mm == pytest.approx(bench.true_conjugate_mm, abs=0.02)
    assert findings.result.backlash_mm == pytest.approx(bench.truth.backlash_mm, abs=0.008)
    assert 0.2 < figures_of(findings)["repeatability_um"] < 5


def test_a_conjugate_plane_out_of_the_scan_is_refused():
    bench = grid_bench((160, 160), truth=RigTruth(conjugate_error_mm=3))
    with pytest.raises(CalibrationError, match="do not come to a focus"):
        measure_conjugate(recorder_of(bench), choose_source(lines=LASERS))
