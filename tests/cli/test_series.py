import csv
import json
import tracemalloc
from dataclasses import replace
from datetime import timedelta
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import xarray
from PIL import Image

import odis_rig
from odis_rig import Rectangle
from odis_rig.analysis.metrics import spectral_angle_deg
from odis_rig.colour import delta_e00, reflectance_to_lab
from tests.analysis.cubes import EFFECTIVE_NM, partly_measured_cube, small_cube, with_draws
from tests.simulation.benches import small_bench

AREAS = ["--rect", "=a=0,0,2,2", "--rect", "guess=6,0,2,2"]
ELAPSED_S = [0, 1.5, 90]
SPECTRA = [np.linspace(0.2, red, 21, dtype="f4") for red in (0.2, 0.5, 0.8)]


@cache
def acquisition():
    with odis_rig.open_rig(small_bench((48, 160)).profile, home=True) as rig:
        return odis_rig.capture_pair(rig, odis_rig.Plan(scene="s", exposure_s=0.5)).acquisition


def taken_at(cube, elapsed_s):
    taken = acquisition()
    (exposure,) = taken.pan.exposures
    started = exposure.started + timedelta(seconds=elapsed_s)
    exposures = (exposure.model_copy(update={"started": started}),)
    taken = taken.model_copy(update={"pan": taken.pan.model_copy(update={"exposures": exposures})})
    return replace(cube, metadata=cube.metadata.model_copy(update={"acquisition": taken}))


@pytest.fixture
def odis(odis):
    """The cubes' names are against the order of their times."""
    Path("run").mkdir()
    for name, elapsed_s, spectrum in zip("cba", ELAPSED_S, SPECTRA, strict=True):
        cube = taken_at(partly_measured_cube(spectrum, unit="reflectance"), elapsed_s)
        odis_rig.save(cube, f"run/{name}.cube.ome.tiff")
    return odis


def test_one_tidy_table_in_the_order_of_capture(odis):
    odis_rig.save(small_cube(), "run/a.preview.ome.tiff")
    run = odis("spectrum", "run", *AREAS, "-o", "t.csv", "-o", "t.svg", "--json")
    assert run.code == 0, run.err
    rows = list(csv.DictReader(Path("t.csv").read_text("utf-8-sig").splitlines()))
    table = {name: np.reshape([row[name] for row in rows], (3, 2, 21)) for name in rows[0]}
    assert table["elapsed_s"][:, 0, 0].astype(float).tolist() == ELAPSED_S
    assert table["time"][0, 0, 0] == acquisition().pan.instant.isoformat(timespec="milliseconds")
    assert table["wavelength_nm"][2, 1].astype(float).tolist() == EFFECTIVE_NM
    np.testing.assert_allclose(table["mean"][:, 0].astype(float), SPECTRA, 1e-6)
    assert {*table["mean"][:, 1].ravel(), *table["expected_error"][:, 1].ravel()} == {""}
    first = [rows[0][name] for name in ("area", "unit", "warnings")]
    assert first == ["'=a", "reflectance", "warning (clipping)"]
    assert "guess in 3 of 3 cubes" in run.err
    assert json.loads(run.out, parse_constant=pytest.fail)["track"]["values"][2][1] is None
    assert "Time (s)" in Path("t.svg").read_text("utf-8")


def test_each_tracked_quantity(odis):
    errors = np.random.default_rng(0).normal(0, 0.01, (32, 21))
    for path in Path("run").iterdir():
        odis_rig.save(with_draws(odis_rig.load_cube(path), errors), path, overwrite=True)
    areas = [Rectangle(0, 0, 2, 2), Rectangle(6, 0, 2, 2)]
    spectra, bands = odis_rig.measure_series("run", areas), np.array(SPECTRA)
    for text, expected in {
        "mean": bands.mean(axis=1),
        550: bands[:, 10],
        "500:520 nm": bands[:, 5:8].mean(axis=1),
        "640/460": bands[:, 19] / bands[:, 1],
        "angle": spectral_angle_deg(bands.T, bands.T[:, :1]),
        "Delta-E": delta_e00(reflectance_to_lab(bands[0]), reflectance_to_lab(bands)),
    }.items():
        track = odis_rig.track_series(spectra, text)
        np.testing.assert_allclose(track.values[:, 0], expected, 1e-4, 1e-4)
        assert (track.expected_error[:, 0] > 0).all()
        assert np.isnan([track.values[:, 1], track.expected_error[:, 1]]).all()
    labelled = odis_rig.to_xarray(spectra)
    np.testing.assert_allclose(labelled.isel(area=0).sel(wavelength=550), bands[:, 10])


def test_time_axis_in_xarray_and_in_netcdf(odis):
    assert odis("export", "run", "run.nc").code == 0
    with xarray.open_dataset("run.nc") as stored:
        lazy = odis_rig.to_xarray(odis_rig.open_series("run"))
        np.testing.assert_array_equal(lazy.time, stored.time)
        np.testing.assert_array_equal(lazy.measured, stored.measured)
        for array in (lazy, stored["cube"]):
            assert (np.diff(array.time) / np.timedelta64(1, "s")).tolist() == [1.5, 88.5]
            part = array.isel(time=[2, 0], wavelength=slice(None, None, -4), x=3, y=-1)
            np.testing.assert_array_equal(part, np.array(SPECTRA)[[2, 0], ::-4])
    assert "holds a series" in odis("spectrum", "run.nc").err


@pytest.mark.parametrize("name", ["lab.hdr", "lab.mat", "lab.tif"])
def test_an_exported_series_is_a_series_and_its_bands_are_one_cube(odis, name):
    assert odis("export", "run", name).code == 0
    again, first = (odis("spectrum", one, *AREAS, "--json").json for one in ("lab", "run"))
    for one, other in zip(again["cubes"], first["cubes"], strict=True):
        assert one | {"cube": ""} == other | {"cube": ""}
    assert "already exists" in odis("export", "run", name).err
    if name == "lab.tif":
        assert "cubes" not in odis("spectrum", "lab/a", "--json").json


def test_cubes_with_no_times_are_counted_by_their_numbers(odis):
    for number in (10, 9):
        np.save(f"t{number}.npy", np.full((4, 5, 6), number))
    run = odis("spectrum", ".", "--wavelengths", "500:590:30", "--json")
    found = [(cube["time"], cube["areas"][0]["mean"][0]) for cube in run.json["cubes"]]
    assert found == [(None, 9), (None, 10)]
    assert "counted in order" in run.err


def test_a_band_that_one_cube_lacks_is_left_out_of_every_angle():
    spectra = np.array([[1, 9, 0], [1, np.nan, 1]])[..., None, None]
    cubes = [odis_rig.LabelledCube(one, "test", np.array([500.0, 510, 520])) for one in spectra]
    track = odis_rig.track_series(odis_rig.measure_series(cubes, [Rectangle(0, 0, 1, 1)]), "angle")
    np.testing.assert_allclose(track.values[:, 0], [0, 45], atol=1e-4)


def test_report_on_a_series(odis):
    page = Path(odis("report", "run", *AREAS, "--track", "620/540").out.strip()).read_text("utf-8")
    for words in (
        "620 nm / 540 nm",
        "none (0% measured)",
        "3 × warning (parts of the",
        "black cards",
    ):
        assert words in page


def test_table_over_200_cubes_takes_the_memory_of_one_over_2(odis):
    """A cube's maps alone are 7 MB, so that keeping even one more of them would fail."""
    shape, about = (1200, 1200), taken_at(small_cube(), 0).metadata
    about = about.model_copy(update={"wavelengths_nm": (500.0, 510.0)})
    maps = {"expected_error": np.ones(shape, "f4"), "measured": np.ones(shape, bool)}
    big = odis_rig.Cube(np.ones((2, *shape), "f4"), about, **maps)
    odis_rig.save(big, "big.tiff")
    peaks = []
    for count in (1, 2, 200):  # the first run loads the modules
        Path(f"{count}").mkdir()
        for number in range(count):
            Path(f"{count}/{number}.cube.ome.tiff").hardlink_to("big.tiff")
        tracemalloc.start()
        assert odis("spectrum", f"{count}", "--rect", "0,0,300,300", "-o", f"{count}.csv").code == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert len(Path("200.csv").read_bytes().splitlines()) == 1 + 200 * 2
    assert peaks[2] < 1.15 * peaks[1]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("spectrum run size.npz", "size.npz has a size of 8 × 6 px, but run"),
        ("spectrum run unit.tiff", "the unit sensor signal"),
        ("report run count.npz", "has 20 bands"),
        ("export run shifted.npz all.nc", "band 1 at 453.5 nm"),
        ("export run all.jpg", "Cannot export as .jpg"),
        ("export run/a.cube.ome.tiff run/b.cube.ome.tiff", "with the export's name"),
        ("spectrum empty", "holds no cubes"),
        ("spectrum run --track blue", "a quantity is mean"),
        ("spectrum run --track 900", "Choose from 450 to 650 nm"),
        ("spectrum run --rect 0,0,20,20", "not wholly inside"),
        ("spectrum run -o a.csv -o a.pdf --panels bands", "picture, time, spectra"),
        ("spectrum unit.tiff --track 550", "Give a folder"),
        ("spectrum unit.tiff -o a.pdf --width 8", "from 60 to 600 mm"),
        ("spectrum unit.tiff --normalise top", "peak, mean or a wavelength"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(odis, tmp_path, command, message):
    Path("empty").mkdir()
    odis_rig.save(small_cube(), "unit.tiff")
    bands, nm = small_cube().bands, np.array(EFFECTIVE_NM)
    for name, cube, wavelengths_nm in (
        ("size", bands[..., 1:], nm),
        ("count", bands[1:], nm[1:]),
        ("shifted", bands, nm + 1),
    ):
        np.savez(name, cube=cube, wavelengths_nm=wavelengths_nm, unit="reflectance")
    before = set(tmp_path.rglob("*"))
    run = odis(*command.split())
    assert (run.code, run.out, run.err.count("\n")) == (1, "", 1)
    assert message in run.err
    assert set(tmp_path.rglob("*")) == before


def test_figure_has_the_width_and_the_panels_asked_for(odis):
    cube, style = "run/a.cube.ome.tiff", ["--width", "12,7 cm", "--panels", "Spectra, error"]
    run = odis("spectrum", cube, *AREAS, *style, "--normalise", "peak", "-o", "a.png", "--json")
    with Image.open("a.png") as picture:
        assert picture.width / picture.info["dpi"][0] == pytest.approx(5, 1e-3)
    area = run.json["areas"][0]
    np.testing.assert_allclose(area["mean"], SPECTRA[2] / 0.8, 1e-6)
    assert area["expected_error"] == pytest.approx(small_cube().expected_error[:2, :2].mean() / 0.8)
    assert odis("report", cube, *style, "-o", "a.svg").code == 0
    text = Path("a.svg").read_text("utf-8")
    assert ("(a)  Spectra" in text, "(b)  Expected error" in text) == (True, True)
    assert "sRGB" not in text
