import json
import os
import shutil
from dataclasses import replace
from threading import Event
from unittest.mock import patch

import numpy as np
import pytest
from datasheet_accuracy import TrueOptics
from harness import centred_profile, simulated_rig

from odis_rig.acquire.station import StoppedError
from odis_rig.calibrate.geometry.sources import choose_source
from odis_rig.characterise.datasheet import Reading, TargetResult, judged
from odis_rig.characterise.line_width import peak_width_nm
from odis_rig.characterise.page import datasheet_page
from odis_rig.core.errors import InputError
from odis_rig.core.method import Solver
from odis_rig.rig.calibration import Calibrator
from odis_rig.rig.characterisation import characterise_rig

SHAPE, SEED, GUIDED = (256, 256), 1, Solver("guided")
REGION = centred_profile(SHAPE).camera.region
PROFILE = f"""
name = "small"
stage = {{ driver = "simulated", limits_mm = [-5, 20] }}
planes = {{ conjugate_mm = 5 }}
[camera]
driver = "simulated"
region = {{ top = {REGION.top}, left = {REGION.left}, rows = 256, columns = 256 }}
"""


@pytest.fixture(scope="module")
def calibrated_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("calibrated")
    with patch.dict(os.environ, ODIS_HOME=str(home)), simulated_rig(SHAPE, rig_seed=SEED) as rig:
        list(Calibrator(rig).everything())
    return home


@pytest.fixture
def calibrated(calibrated_home, odis_home):
    shutil.copytree(calibrated_home, odis_home, dirs_exist_ok=True)


@pytest.fixture
def rig(calibrated):
    with simulated_rig(SHAPE, rig_seed=SEED) as rig:
        yield rig


@pytest.fixture
def command(odis, tmp_path):
    (tmp_path / "small.toml").write_text(PROFILE)
    common = "--profile", "small.toml", "--sim-rig", SEED, "--method", "guided"
    return lambda *options, name="characterise": odis(name, *common, *options)


def only(target, rig, source=None, **options):
    skip = {"lines", "white", "chart"} - {target}
    return characterise_rig(rig, source, solver=GUIDED, skip=skip, **options)


def measured_keys(characteristics):
    return {key for key, row in characteristics.items() if dict(row)["readings"]}


def test_a_sound_rig_passes_with_the_figures_of_its_true_optics(rig):
    shares, before = [], rig.bench.setup
    sheet = characterise_rig(rig, solver=GUIDED, advance=shares.append)
    assert (sheet.summary, sheet.simulated) == ("The rig passes.", True)
    assert measured_keys(sheet.characteristics) == set(sheet.characteristics)
    assert sum(shares) == pytest.approx(1)
    assert rig.bench.setup == before
    truth = TrueOptics(rig)
    for key, row in sheet.characteristics.items():
        for one in row.shown if hasattr(truth, key) else ():
            true = getattr(truth, key)(one.wavelength_nm)
            assert one.value == pytest.approx(true, abs=2 * one.uncertainty), key
    for key in ("optics_line_width_nm", "spatial_resolution_px", "stray_light_percent"):
        assert all(one.uncertainty < one.value / 10 for one in sheet.characteristics[key].readings)
    page = datasheet_page(sheet.model_copy(update={"profile": "<script>"}))
    assert ("<script>" in page, "&lt;script&gt;" in page, "<img" in page) == (False, True, True)


def test_a_prism_shift_along_the_dispersion_fails_the_rig(rig):
    rig.bench.show(knock_px=(2, 0))
    sheet = only("lines", rig, choose_source(lines="460,532,635"))
    (failure,) = sheet.failures
    assert "at 635 nm, and the limit is 3 nm" in failure
    curve = TrueOptics(rig).calibrated
    for one in sheet.characteristics["wavelength_error_nm"].readings:
        true_px, read_px = curve.shift_px(one.wavelength_nm + np.array([0, one.value]))
        assert read_px - true_px == pytest.approx(2, abs=0.3)


def test_a_prism_shift_across_the_dispersion_is_a_warning(rig):
    rig.bench.show(knock_px=(0, -2))
    sheet = only("lines", rig)
    (warning,) = sheet.warnings
    assert warning.startswith("Spatial co-registration across")
    assert sheet.characteristics["coregistration_across_px"].worst.value == pytest.approx(
        -2, abs=0.1
    )


@pytest.mark.parametrize(
    ("moved_mm", "words"), [(0.15, "co-registration along"), (0.8, "the prism has shifted")]
)
def test_a_conjugate_plane_that_has_moved_is_reported(rig, moved_mm, words):
    rig.bench.show(plane_moved_mm=moved_mm)
    sheet = only("lines", rig)
    assert words in " ".join(sheet.failures + sheet.warnings)


def test_a_chart_under_another_lamp_fails_the_rig(rig):
    rig.bench.show(lamp="tungsten")
    sheet = only("chart", rig)
    assert not sheet.passed
    assert "chart" in sheet.failures[0]


def test_an_old_white_reference_gives_way_to_the_white_patch(rig):
    rig.bench.clock.sleep(3 * 3600)
    sheet = only("chart", rig)
    assert sheet.characteristics["chart_angle_deg"].good
    assert any("its own white patch" in note for note in sheet.notes)


def test_a_camera_that_is_not_linear_is_reported(rig):
    expose = rig.instrument.camera.expose

    def compressed(exposure_s):
        frame = expose(exposure_s)
        return replace(frame, pixels=(frame.pixels * (1 - frame.pixels / 4e5)).astype(np.uint16))

    rig.instrument.camera.expose = compressed
    sheet = only("white", rig, sim_scene="flat")
    assert measured_keys(sheet.characteristics) == {"linearity_error_percent"}
    assert 1 < sheet.characteristics["linearity_error_percent"].worst.value < 3
    assert "gamma" in sheet.warnings[0]


def test_a_person_is_asked_for_each_target_and_may_skip_it(rig):
    asked, rig.bench = [], None
    sheet = characterise_rig(rig, ask=lambda request: bool(asked.append(request.scene)))
    assert asked == ["pinholes", "light-trap", "chart"]
    assert (sheet.passed, measured_keys(sheet.characteristics)) == (True, set())
    assert "lacks the wavelength accuracy and the mean spectral angle" in sheet.summary


def test_it_stops_when_told_and_refuses_unknown_targets(rig):
    (stop := Event()).set()
    with pytest.raises(StoppedError):
        characterise_rig(rig, stop=stop)
    with pytest.raises(InputError, match="lines, white, chart"):
        characterise_rig(rig, skip=["tile"])


@pytest.mark.parametrize(
    ("key", "value", "failures", "warnings"),
    [
        ("chart_angle_deg", 5.9, 0, 0),
        ("chart_angle_deg", 6.1, 1, 0),
        ("wavelength_error_nm", -2.9, 0, 0),
        ("wavelength_error_nm", -3.1, 1, 0),
        ("stray_light_percent", 5, 0, 1),
        ("chart_delta_e00", 50, 0, 0),
    ],
)
def test_only_the_lines_and_the_chart_angle_fail_a_rig(key, value, failures, warnings):
    readings = [Reading(value=one, uncertainty=1) for one in (0.1, value)]
    verdict = judged([TargetResult({key: readings})])
    assert (len(verdict.failures), len(verdict.warnings)) == (failures, warnings)


def test_a_missing_routine_fails_the_rig_and_is_named(calibrated, command, odis_home):
    for path in odis_home.rglob("response_*"):
        path.unlink()
    run = command("--skip", "lines", "--skip", "chart")
    assert run.code == 1
    assert "it lacks response. Run `odis calibrate response`" in run.err
    assert "good" in next(line for line in run.out.splitlines() if "Stray light" in line)


def test_the_width_of_a_peak():
    bands_nm = np.arange(450.0, 651, 10)
    spectrum = np.exp2(-4 * ((bands_nm - 530) / 40) ** 2)
    assert peak_width_nm(bands_nm, spectrum, 532) == pytest.approx(40)
    assert peak_width_nm(bands_nm, spectrum, 560) is None  # on the peak's side
    assert peak_width_nm(bands_nm, spectrum[::-1] + 2, 570) is None  # never down to half


def test_missing_targets_leave_their_rows_empty(calibrated, command, tmp_path):
    run = command("--sim-scene", "dark", "-o", "sheet.html", "--json", name="characterize")
    written = json.loads((tmp_path / "sheet.json").read_text("utf-8"))
    assert run.json == written | {"html": "sheet.html", "json": "sheet.json"}
    assert (written["passed"], len(written["notes"])) == (True, 3)
    assert not measured_keys(written["characteristics"])
    page = (tmp_path / "sheet.html").read_text("utf-8")
    assert page.count(">not measured<") == len(written["characteristics"])
    assert "Simulated rig" in page


def test_a_rig_that_is_not_calibrated_fails(command, tmp_path):
    run = command()
    assert run.code == 1
    assert "The rig fails." in run.out
    assert "not calibrated" in run.err
    assert not json.loads((tmp_path / "datasheet_001.json").read_text("utf-8"))["passed"]


def test_bad_outputs_are_refused_before_any_work(command, tmp_path):
    (tmp_path / "old.json").write_text("kept")
    for name, words in (("old.html", "already exists"), ("a.json", "must end in .html")):
        run = command("-o", name)
        assert (run.code, run.out) == (1, "")
        assert words in run.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["old.json", "small.toml"]
    assert (tmp_path / "old.json").read_text() == "kept"
