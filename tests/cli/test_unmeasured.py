"""The cube's four left columns are measured, and the other five hold a guess."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import odis_rig
from odis_rig import Rectangle, measure_spectra
from odis_rig.analysis.suggested_areas import suggest_areas
from odis_rig.core.cube import StatedArea
from odis_rig.core.verdict import Finding, Verdict
from odis_rig.files.cubes import labelled
from odis_rig.reconstruct.coverage import coverage_of
from tests.analysis.cubes import partly_measured_cube, small_cube, with_draws, write_spectrum

CUBE = partly_measured_cube()
AREAS = ["--rect", "half=2,0,4,6", "--rect", "less=2,0,5,6", "--reference", "up.csv"]


@pytest.fixture
def odis(odis):
    odis_rig.save(CUBE, "a.tiff")
    write_spectrum("up.csv", "counts", [400, 700], [1, 9])
    return odis


def test_values_are_over_the_measured_pixels_or_withheld(odis):
    run = odis("spectrum", "a.tiff", *AREAS, "--json", "-o", "a.csv", "-o", "a.svg")
    found = json.loads(run.out, parse_constant=pytest.fail)
    half, less = found["areas"]
    assert (run.code, half["pixels"], half["measured_share"]) == (0, 12, 0.5)
    np.testing.assert_allclose(half["mean"], CUBE.bands[:, :, 2:4].mean((1, 2)), 1e-6)
    assert half["expected_error"] == pytest.approx(CUBE.expected_error[:, 2:4].mean())
    assert less["mean"] == less["spread"] == [None] * 21
    assert (less["expected_error"], less["comparison"], found["differences"]) == (None, None, [])
    for words in ("less (40% measured)", "black cards", "turn the sample", "--known", "--inferred"):
        assert words in run.err
    table = list(csv.DictReader(Path("a.csv").read_text("utf-8-sig").splitlines()))
    assert {text for row in table for key, text in row.items() if "less" in key} == {"", "0.4"}
    for words in ("less  (not measured)", "hatched: not measured", "→ dispersion"):
        assert words in Path("a.svg").read_text("utf-8")


def test_the_guess_is_given_on_request_and_says_so(odis):
    run = odis("spectrum", "a.tiff", *AREAS, "--inferred", "--json", "-o", "a.csv")
    less = run.json["areas"][1]
    np.testing.assert_allclose(less["mean"], CUBE.bands[:, :, 2:7].mean((1, 2)), 1e-6)
    assert (less["inferred"], less["comparison"]["reference"]) == (True, "up.csv")
    assert "less mean [sensor signal, simulated, inferred]" in Path("a.csv").read_text("utf-8")


def test_plus_minus_is_the_error_and_never_the_spread(odis):
    error = CUBE.expected_error[:, :4].mean()
    assert odis("spectrum", "a.tiff", "--rect", "0,0,4,6").out.count(f"± {error:.4f}") == 21
    odis_rig.save(replace(small_cube(), expected_error=None), "old.tiff")
    run = odis("spectrum", "old.tiff")
    assert "±" not in run.out
    assert "no map of what was measured" in run.err


def test_report_and_info_on_a_cube_that_is_all_guess(odis):
    odis_rig.save(replace(CUBE, measured=np.zeros((6, 9), bool)), "b.tiff")
    done = odis("report", "b.tiff", "--json").json
    assert {value for area in done["areas"] for value in area["mean"]} == {None}
    assert "black cards" in Path(done["report"]).read_text("utf-8")
    assert odis("info", "b.tiff", "--json").json["measured_share"] == 0


@pytest.mark.parametrize("export", ["b.hdr", "b.npz", "b.h5", "b"])
def test_a_cubes_measured_share_is_of_its_lit_scene_everywhere(odis, export):
    bands = np.ones_like(CUBE.bands)
    bands[:, :, 5:] = 0.01
    odis_rig.save(cube := replace(CUBE, bands=bands), "b.tiff")
    assert coverage_of(cube).measured_share == pytest.approx(0.8)
    for text in (repr(cube), odis("export", "b.tiff", export).err, odis("info", export).out):
        assert "80% of the lit scene" in text
    for name in ("b.tiff", export):
        assert odis("info", name, "--json").json["measured_share"] == cube.measured_share
    assert odis_rig.load_cube("b.tiff").metadata == cube.metadata


def test_what_the_user_stated_is_told_also_by_an_export(odis):
    given = {"box_px": (0, 0, 2, 2), "mask_sha256": "", "quantity": "reflectance", "values": ()}
    stated = {
        "known": (StatedArea(area="paper", spectrum="white", **given),),
        "calibration": CUBE.metadata.calibration.model_copy(update={"band_nm": (480, 620)}),
    }
    odis_rig.save(replace(CUBE, metadata=CUBE.metadata.model_copy(update=stated)), "b.tiff")
    assert odis("export", "b.tiff", "b.hdr").code == 0
    for name in ("b.tiff", "b.hdr"):
        for text in (odis("info", name).out, odis("spectrum", name).err):
            assert "paper as white" in text
            assert "480 to 620 nm" in text
    odis("spectrum", "b.tiff", "--point", "0,0", "-o", "b.csv", "-o", "b.svg")
    for name in ("b.csv", "b.svg"):
        assert "paper as white" in Path(name).read_text("utf-8")


@pytest.mark.parametrize("more", [[], ["--inferred"]])
def test_a_table_of_what_was_not_measured_is_no_reference(odis, more):
    odis("spectrum", "a.tiff", "--rect", "less=2,0,5,6", "-o", "less.csv", *more)
    with pytest.raises(odis_rig.OdisError, match="holds no measured spectrum"):
        odis_rig.read_reference("less.csv")


def test_suggested_areas_are_measured_ones():
    bands = np.ones((21, 60, 90), "f4")
    bands[:10, :, 40:] = 9
    cube = replace(CUBE, bands=bands, measured=np.indices((60, 90))[1] < 40, expected_error=None)
    areas = measure_spectra(cube, suggest_areas(labelled(cube))).areas
    assert [one.measured_share for one in areas] == [1]


@pytest.mark.parametrize(
    ("factors", "error", "found"),
    [
        (np.linspace(0.9, 1.1, 21), 0.02, (True, True)),
        (np.linspace(0.9, 1.1, 21), 0.03, (False, False)),
        (np.full(21, 1.2), 0.02, (True, False)),
        (np.full(21, 1.2), None, (None, None)),
    ],
)
def test_areas_differ_only_beyond_their_errors(factors, error, found):
    cube = replace(small_cube(), bands=np.ones((21, 24, 9), "f4"), expected_error=None)
    if error:  # The two areas lie in two cells, whose random draws are independent.
        cube = with_draws(replace(cube, expected_error=np.full((24, 9), error, "f4")))
    cube.bands[:, 12:] *= factors[:, None, None]
    (one,) = measure_spectra(cube, [Rectangle(0, 0, 9, 3), Rectangle(0, 12, 9, 3)]).differences
    assert (one.differs, one.differs_in_shape) == found
    assert one.rms == pytest.approx(np.sqrt(np.mean((factors - 1) ** 2)), 1e-5)


def test_a_report_names_no_option_of_pythons(tmp_path):
    message = "It is blind. Use cards, or reconstruct with `known=`. Or give `band_nm=`. It is dim."
    verdict = Verdict(findings=[Finding(check="measurable", outcome="warning", message=message)])
    cube = replace(CUBE, metadata=CUBE.metadata.model_copy(update={"verdict": verdict}))
    odis_rig.write_report(cube, page := tmp_path / "a.html", areas=[Rectangle(6, 0, 2, 2)])
    assert "Use cards, or reconstruct with a known area. It is dim." in page.read_text("utf-8")
    assert "=`" not in page.read_text("utf-8")
