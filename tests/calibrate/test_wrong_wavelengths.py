"""A wrong wavelength is refused, or else the stated uncertainty covers its error."""

import json
from functools import cache

import numpy as np
import pytest
import tifffile

from odis_rig.calibrate.geometry.dispersion import fit_dispersion, measure_dispersion
from odis_rig.calibrate.geometry.sources import choose_source
from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.files.frames.foreign import ForeignFrames, read_foreign_pair
from odis_rig.files.geometry_file import read_filter_edges_nm, write_geometry
from odis_rig.rig.calibration import Calibrator
from odis_rig.rig.opening import Rig
from odis_rig.simulation.lamps import lamp_power
from odis_rig.simulation.spectra import WAVELENGTHS_NM
from odis_rig.store.calibrations import nominal_dispersion
from tests.calibrate.rigs import LASERS, calibrator_of, grid_bench, raw_pair, recorder_of, scan_of

SHOWN_NM = (450, 500, 550, 600, 650)
FOUR, FIVE = "450,488,532,635", "450,473,532,594,635"


@cache
def recorded(lamp, seed=None):
    """The bench, and its pairs under the lamp and in daylight."""
    bench = grid_bench(rig_seed=seed, lamp=lamp)
    pair = raw_pair(bench)
    bench.show(lamp="daylight")
    return bench, pair, tuple(raw_pair(bench))


def errors_and_stated_px(findings, bench):
    true = bench.true_calibration(0.5).values.dispersion
    stated = {figure.key: figure.uncertainty for figure in findings.figures}
    errors_px = abs(findings.result.dispersion.shift_px(SHOWN_NM) - true.shift_px(SHOWN_NM))
    return errors_px, np.array([stated[f"shift_{nm}_nm_px"] for nm in SHOWN_NM])


def stated_px(lines, *, white):
    bench, pair, white_pair = recorded(f"lasers:{lines}")
    source = choose_source(lines=lines)
    findings = fit_dispersion(source, scan_of(pair), white_pair if white else None)
    return errors_and_stated_px(findings, bench)[1]


@pytest.mark.parametrize("seed", [None, 1, 2])
@pytest.mark.parametrize(
    ("lines", "typed"),
    [
        *((LASERS, one) for one in ("450,532,640", "450,532,630", "450,534,635", "448,532,635")),
        (FOUR, "450,488,532,640"),
    ],
)
def test_a_mistake_that_cannot_show_lies_within_the_uncertainty(seed, lines, typed):
    bench, pair, _ = recorded(f"lasers:{lines}", seed)
    findings = fit_dispersion(choose_source(lines=typed), scan_of(pair))
    errors_px, uncertainties_px = errors_and_stated_px(findings, bench)
    assert errors_px.max() > 0.4
    assert (errors_px < 2 * uncertainties_px).all()
    assert uncertainties_px.max() < 2


def test_the_same_holds_for_a_list_with_strengths_and_for_filters(tmp_path):
    bench, pair, _ = recorded(f"lasers:{LASERS}")
    (tmp_path / "lines.csv").write_text("wavelength_nm,strength\n450,1\n532,1\n639,1\n")
    by_list = fit_dispersion(choose_source(lines=tmp_path / "lines.csv"), scan_of(pair))
    pairs = [recorded(f"bandpass:{nm}")[1] for nm in (460, 540, 630)]
    by_filters = fit_dispersion(choose_source(filters="460,540,638"), scan_of(*pairs))
    for findings in (by_list, by_filters):
        errors_px, uncertainties_px = errors_and_stated_px(findings, bench)
        assert errors_px.max() > 0.4
        assert (errors_px < 2 * uncertainties_px).all()


def test_an_unchecked_tube_may_have_all_its_lines_off(tmp_path):
    np.savetxt(tmp_path / "tube.txt", np.c_[WAVELENGTHS_NM - 8, lamp_power("fluorescent")])
    bench, pair, _ = recorded(str(tmp_path / "tube.txt"))
    errors_px, unchecked_px = errors_and_stated_px(
        fit_dispersion(choose_source(), scan_of(pair)), bench
    )
    assert errors_px.min() > 0.5
    assert (errors_px < 2 * unchecked_px).all()
    _, pair, white = recorded("fluorescent")
    checked = fit_dispersion(choose_source(), scan_of(pair), white)
    assert (errors_and_stated_px(checked, bench)[1] < 0.4 * unchecked_px).all()


def test_white_light_and_further_lines_reduce_the_uncertainty():
    three = stated_px(LASERS, white=False)
    assert stated_px(LASERS, white=True)[-1] < 0.7 * three[-1]
    assert stated_px(FOUR, white=False)[0] < 0.7 * three[0]
    assert stated_px(FIVE, white=False).max() < 0.5 * three.max()


@pytest.mark.parametrize("typed", ["452,488,532,635", "450,490,532,635"])
def test_a_mistake_among_four_lines_does_not_mirror_the_curve(typed):
    with pytest.raises(CalibrationError, match="Check each wavelength"):
        fit_dispersion(choose_source(lines=typed), scan_of(recorded(f"lasers:{FOUR}", 1)[1]))


def test_a_rig_refuses_the_mistake_in_white_light_and_else_states_it():
    bench, typed = grid_bench((160, 160), lamp=f"lasers:{LASERS}"), "450,532,640"
    with pytest.raises(CalibrationError, match=r"given as 640 nm lies about [4-6] nm lower"):
        calibrator_of(bench, sim_lamp=f"lasers:{LASERS}").dispersion(choose_source(lines=typed))
    unattended = Calibrator(Rig(bench.instrument(), None)).dispersion(choose_source(lines=typed))
    errors_px, uncertainties_px = errors_and_stated_px(unattended, bench)
    assert 0.6 < errors_px[-1] < 2 * uncertainties_px[-1]
    assert "in a terminal" in unattended.notes[-1]


def test_a_spectrum_too_short_for_edges_says_so():
    bench = grid_bench((160, 160), travel_mm=2.0)
    findings = measure_dispersion(recorder_of(bench), choose_source(lines=LASERS))
    assert findings.result.filter_edges_nm is None
    assert "use a longer travel" in findings.notes[-1]


@pytest.fixture
def calibrate(odis):
    _, pair, white = recorded(f"lasers:{LASERS}")
    dark = np.random.default_rng(0).normal(1310, 30, pair[0].shape).astype(np.uint16)
    frames = (*pair, *white, dark, np.zeros(dark.shape, np.float32), white[0][:100])
    for name, frame in zip(("a", "b", "wa", "wb", "dark", "zero", "cut"), frames, strict=True):
        tifffile.imwrite(f"{name}.tif", frame)
    command = "calibrate dispersion --pan a.tif --dispersed b.tif --export optics.json"
    return lambda options: odis(*command.split(), *options.split())


WHITE = "--white-pan wa.tif --white-dispersed wb.tif"


def test_recorded_white_light_refuses_the_mistake(calibrate, tmp_path):
    run = calibrate(f"--lines 450,532,640 {WHITE}")
    assert (run.code, run.out) == (1, "")
    assert "the line given as 640 nm" in run.err
    assert not (tmp_path / "optics.json").exists()
    run = calibrate("--lines 450,532,640 --json")
    assert run.json["uncertainties"]["shift_650_nm_px"] > 0.6
    assert "--white-pan and --white-dispersed" in run.err
    assert "add a line" in run.err


def test_recorded_white_light_gives_edges_that_reach_the_frames(calibrate, tmp_path):
    values = calibrate(f"--lines {LASERS} {WHITE} --json").json
    edges_nm = values["blue_edge_nm"], values["red_edge_nm"]
    assert edges_nm == pytest.approx((450, 650), abs=1.5)
    given = ForeignFrames(
        pan=tmp_path / "wa.tif",
        dispersed=tmp_path / "wb.tif",
        dispersion=tmp_path / "optics.json",
        black_level_dn=1310,
    )
    assert read_foreign_pair(given).calibration.values.filter_edges_nm == pytest.approx(edges_nm)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--white-pan wa.tif", "needs both --white-pan and --white-dispersed"),
        ("--white-pan a.tif --white-dispersed b.tif", "white LED"),
        ("--white-pan wb.tif --white-dispersed wa.tif", "white LED"),
        ("--white-pan wa.tif --white-dispersed wa.tif", "white LED"),
        ("--white-pan dark.tif --white-dispersed dark.tif", "white LED"),
        ("--white-pan zero.tif --white-dispersed zero.tif", "white LED"),
        ("--white-pan wa.tif --white-dispersed zero.tif", "white LED"),
        ("--white-pan cut.tif --white-dispersed wb.tif", "must have one size"),
        (f"{WHITE} --export wb.tif --overwrite", "replace an input"),
    ],
)
def test_a_wrong_white_pair_gets_one_message(calibrate, options, message):
    run = calibrate(f"--lines {LASERS} {options}")
    assert (run.code, run.out) == (1, "")
    assert message in run.err


@pytest.mark.parametrize("edges_nm", [[650, 450], [450], "450:650", [450, float("nan")]])
def test_edges_that_no_filter_has_are_refused_in_a_geometry(tmp_path, edges_nm):
    write_geometry(nominal_dispersion(), path := tmp_path / "optics.json", overwrite=False)
    assert read_filter_edges_nm([path], PAPER_BANDS) is None
    path.write_text(json.dumps(json.loads(path.read_text()) | {"filter_edges_nm": edges_nm}))
    with pytest.raises(InputError, match="filter_edges_nm"):
        read_filter_edges_nm([path], PAPER_BANDS)
