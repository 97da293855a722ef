import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile

import odis_rig
from odis_rig.core.draws import ErrorDraws
from odis_rig.files import cube_file
from tests.analysis.cubes import small_cube, with_draws, write_spectrum
from tests.analysis.test_quantities import FINE_NM, HILL, bump, cube_of

CUBE = cube_of(HILL, np.linspace(0.2, 0.6, 21))
AREAS = ["--rect", "hill=0,0,12,12", "--rect", "slope=12,0,12,12"]
RELEASED = Path(__file__).parents[1] / "files" / "released"


@pytest.fixture
def odis(odis):
    odis_rig.save(CUBE, "a.tiff")
    return odis


def test_json_has_band_errors_and_the_quantities_in_their_order(odis):
    asked = [f"--quantity={one}" for one in ("peak", "560/580", "lab", "delta-e:slope")]
    run = odis("spectrum", "a.tiff", *AREAS, *asked, "--json", "-o", "a.csv")
    hill, slope = run.json["areas"]
    assert hill["band_errors"] == pytest.approx([0.004] * 21, rel=1e-3)
    names = ["peak", "560 nm / 580 nm", "L*", "a*", "b*", "ΔE00 from slope"]
    assert [one["name"] for one in hill["quantities"]] == names
    peak = hill["quantities"][0]
    assert (peak["value"], peak["unit"]) == (pytest.approx(553, abs=0.1), "nm")
    assert 0.1 < peak["error"] < 3
    assert slope["quantities"][0]["value"] is None
    assert "There is no value of peak for slope. Its highest band is at an end" in run.err
    rows = list(csv.DictReader(Path("a.csv").read_text("utf-8-sig").splitlines()))
    assert [row["quantity"] for row in rows] == names * 2
    assert float(rows[0]["error"]) == pytest.approx(peak["error"])


def test_a_file_of_absorbers_serves_a_spectrum_a_map_and_a_track(odis):
    columns = np.c_[bump(540, 60, FINE_NM), bump(590, 90, FINE_NM)]
    write_spectrum("dyes.csv", "HbO2,Hb", FINE_NM, columns)
    share = "beer-lambert:dyes.csv@share of HbO2"
    (one,) = odis("spectrum", "a.tiff", *AREAS[:2], "--quantity", share, "--json").json["areas"]
    expected = pytest.approx([one["quantities"][0][key] for key in ("value", "error")], rel=1e-4)
    mapped = odis("map", "a.tiff", *AREAS[:2], "--quantity", share, "--json").json
    assert [mapped["areas"][0]["readings"][0][k] for k in ("mean", "expected_error")] == expected
    assert mapped["files"][0] == "a.beer-lambert.ome.tiff"
    odis_rig.save(CUBE, "b.tiff")
    track = odis("spectrum", "a.tiff", "b.tiff", *AREAS[:2], "--track", share, "--json").json
    assert [track["track"][key][1][0] for key in ("values", "expected_error")] == expected
    assert "Choose one after an @" in odis("spectrum", "a.tiff", "b.tiff", "--track", "lab").err
    kept = odis("spectrum", "a.tiff", "--quantity", share, "-o", "dyes.csv", "--overwrite")
    assert kept.code == 1


def test_many_areas_print_short_lines_and_are_compared_only_on_request(odis):
    points = [f"--point={x},0" for x in range(24)]
    run = odis("spectrum", "a.tiff", *points)
    assert max(map(len, run.out.splitlines())) <= 100
    assert run.out.count("±") == 24 * 21 + 1
    assert "Against each other" not in run.out
    assert "Against each other" in odis("spectrum", "a.tiff", *points, "--compare").out
    lines = odis("spectrum", "a.tiff", *points, "--quantity", "550").out.splitlines()
    assert lines[2].split() == ["0,0", f"{HILL[10]:.4f}", "±", "0.0040"]


def test_the_draws_survive_the_file_and_an_area_reads_only_its_own(odis):
    random = np.random.default_rng(0)
    bands, error = random.random((21, 100, 130), "f4"), random.random((100, 130), "f4")
    cube = with_draws(replace(small_cube(), bands=bands, expected_error=error))
    odis_rig.save(cube, "with.tiff")
    odis_rig.save(replace(cube, draws=None), "without.tiff")
    assert Path("with.tiff").stat().st_size < 1.15 * Path("without.tiff").stat().st_size
    np.testing.assert_array_equal(odis_rig.load_cube("with.tiff").draws.codes, cube.draws.codes)
    np.testing.assert_array_equal(tifffile.imread("with.tiff"), bands)
    found = odis("spectrum", "with.tiff", "--rect", "101,30,29,70", "--json").json["areas"][0]
    by_pixel = cube.draws.values().repeat(12, 0).repeat(12, 1)[:100, :130] * error[..., None, None]
    draws = by_pixel[30:, 101:].mean(axis=(0, 1))
    np.testing.assert_allclose(found["band_errors"], np.sqrt((draws**2).mean(axis=0)), rtol=1e-3)


def test_draws_that_do_not_fit_are_neither_written_nor_read(odis, monkeypatch):
    wrong = replace(CUBE, draws=ErrorDraws(np.zeros((3, 1, 4, 21), "i2")))
    with pytest.raises(odis_rig.OdisError, match="error draws are not of its bands' size"):
        odis_rig.save(wrong, "b.tiff")
    monkeypatch.setattr(cube_file, "_breach_of_contract", lambda cube: None)
    odis_rig.save(wrong, "b.tiff")
    assert "error draws are not of its bands' size" in odis("spectrum", "b.tiff").err


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_released_cube_gives_quantities_and_says_that_they_have_no_errors(odis, version):
    run = odis(
        "spectrum", RELEASED / version / "cube.tiff", "--quantity=centroid", "--inferred", "--json"
    )
    (area,) = run.json["areas"]
    assert 450 < area["quantities"][0]["value"] < 650
    assert (area["quantities"][0]["error"], area["band_errors"]) == (None, None)
    assert area["expected_error"] > 0
    assert "cannot give the errors of single bands" in run.err
