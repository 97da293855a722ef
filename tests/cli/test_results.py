import csv
import json
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import odis_rig
from odis_rig.files.bundled import bundled_folder
from odis_rig.simulation.options import SimulationOptions
from tests.analysis.cubes import AWKWARD, EFFECTIVE_NM, small_cube, write_spectrum
from tests.simulation.benches import small_bench

CUBE = "a.cube.ome.tiff"


@pytest.fixture
def odis(odis):
    odis_rig.save(small_cube(), CUBE)
    write_spectrum("up.csv", "counts", [400, 700], [1, 9])
    write_spectrum("down.csv", "counts", [500, 700], [9, 1])
    return odis


def capture(seed):
    profile, options = small_bench((48, 160)).profile, SimulationOptions(seed=seed)
    with odis_rig.open_rig(profile, simulation=options, home=True) as rig:
        pair = odis_rig.capture_pair(rig, odis_rig.Plan(scene=AWKWARD, exposure_s=0.5))
        truth = rig.bench.true_cube(0.5)
    origin = {"acquisition": pair.acquisition, "sources": ("pair.tiff",), "verdict": pair.verdict}
    return pair, replace(truth, metadata=truth.metadata.model_copy(update=origin))


def test_spectrum_as_table_csv_and_plots(odis):
    mask = np.zeros((6, 9), bool)
    mask[2:4, 1:5] = True
    Image.fromarray(mask).save("leaf.png")
    tifffile.imwrite("bits.tif", ~mask, photometric="miniswhite", software="Scanner")
    areas = [
        "--point",
        "=1+1;$^{样=(3, 2)",
        "--rect",
        "1,2,4,2",
        "--mask",
        "leaf.png",
        "--mask",
        "bits.tif",
    ]
    run = odis("spectrum", CUBE, *areas, "--reference", "up.csv", "-o", "a.csv", "-o", "a.pdf")
    assert run.code == 0, run.err
    assert "SAM" in run.out
    assert "Simulated" in run.err
    assert "warning (parts of the frames are saturated)" in run.err
    head, *rows = csv.reader(Path("a.csv").read_text("utf-8-sig").splitlines())
    assert head[1] == "'=1+1,$^{样 mean [sensor signal, simulated]"
    columns, bands = np.array(rows, float).T, small_cube().bands
    assert columns[0].tolist() == EFFECTIVE_NM
    np.testing.assert_allclose(columns[1], bands[:, 2, 3], 1e-6)
    np.testing.assert_allclose(columns[5::4], [bands[:, mask].mean(axis=1)] * 3, 1e-6)
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")


def test_references_go_to_their_areas(odis):
    def paired(*arguments):
        run = odis("spectrum", CUBE, "--point", "a=1,1", *arguments, "--json")
        areas = json.loads(run.out, parse_constant=pytest.fail)["areas"]
        return [area["comparison"] and area["comparison"]["reference"] for area in areas]

    in_order = ["--reference", "down.csv", "--reference", "up.csv"]
    assert paired("--point", "2,2", *in_order) == ["down.csv", "up.csv"]
    assert paired("--rect", "b=0,0,2,2", "--reference", "b=up.csv") == [None, "up.csv"]
    assert (
        "AREA=FILE" in odis("spectrum", CUBE, "--rect", "0,0,2,2", "--point", "1,1", *in_order).err
    )


def test_chart_patch_agrees_with_its_tabulated_reflectance(odis):
    """The simulator integrates over the filter and the silicon in its own way."""
    bench = small_bench((200, 300), scene="chart")
    odis_rig.save(bench.true_reflectance(), "chart.tiff")
    table = np.genfromtxt(
        bundled_folder("calibration") / "reflectances/colour_chart.csv", delimiter=","
    )
    wavelengths_nm, *patches = table[np.isfinite(table[:, 0])].T
    errors = []
    for values in patches:
        write_spectrum("patch.csv", "reflectance", wavelengths_nm, values)
        run = odis(
            "spectrum", "chart.tiff", "--point", "130,120", "--reference", "patch.csv", "--json"
        )
        errors.append(run.json["areas"][0]["comparison"]["rmse"])
    best, second = sorted(errors)[:2]
    assert best < 0.003 < 0.03 < second


def test_foreign_cube_is_given_its_wavelengths_and_unit(odis):
    np.savez("b.npz", data=np.ones((4, 5, 6)) * np.arange(1, 5)[:, None, None])
    given = ["b.npz", "--wavelengths", "500:590:30", "--reference", "up.csv"]
    assert "--unit" in odis("spectrum", *given).err
    found = odis("spectrum", *given, "--unit", "Counts", "--json").json["areas"][0]
    assert (found["mean"], found["pixels"]) == ([1, 2, 3, 4], 30)
    assert found["comparison"]["correlation"] == pytest.approx(1)
    assert odis("export", *given[:3], "b.hdr").out.split() == ["b.hdr", "b.img"]
    assert odis("info", "b.hdr", "--json").json["wavelengths_nm"] == [500, 530, 560, 590]


def test_report_is_one_inert_page_with_the_right_frames(odis):
    pair, cube = capture(seed=0)
    odis_rig.save(pair, "pair.tiff")
    odis_rig.save(cube, "pair.cube.ome.tiff")
    done = odis(
        "report", "pair.tiff", "--point", "<script>=5,5", "--reference", "up.csv", "--json"
    ).json
    assert (done["report"], done["with_frames"]) == ("pair_report_001.html", True)
    parser, tags, texts = HTMLParser(), {}, []
    parser.handle_starttag, parser.handle_data = tags.__setitem__, texts.append
    parser.feed(Path(done["report"]).read_text("utf-8"))
    assert not {"script", "b", "link", "a"} & set(tags)
    assert dict(tags["img"])["src"].startswith("data:image/png;base64,")
    assert {"<script>", AWKWARD.replace("\n", " "), pair.verdict.description, "SAM"} <= set(texts)

    odis_rig.save(capture(seed=1)[0], "pair.tiff", overwrite=True)
    assert "not made from these frames" in odis("report", "pair.tiff").err
    run = odis("report", "pair.cube.ome.tiff", "-o", "figure.png")
    assert (run.code, "raw frames are left out" in run.err) == (0, True)


@pytest.mark.parametrize("bands", [np.zeros((1, 1, 1)), np.full((4, 2, 300), -1, "i1")])
def test_report_on_an_odd_cube(odis, bands):
    np.savez("b.npz", cube=bands, wavelengths_nm=900 + np.arange(len(bands)))
    assert odis("report", "b.npz", "-o", "b.svg").code == 0
    assert "the mean of the bands" in Path("b.svg").read_text("utf-8")


def test_info_on_a_pair_and_a_cube(odis):
    odis_rig.save(capture(seed=0)[0], "pair.tiff")
    text = odis("info", "pair.tiff").out
    for part in (
        "2 frames of 160 × 48 px",
        "500 ms",
        "not a measurement",
        "red to the right, nominal",
    ):
        assert part in text
    assert odis("info", "pair.tiff", "--json").json["metadata"]["acquisition"]["scene"] == AWKWARD
    assert "warning (parts of the frames are saturated)" in odis("info", CUBE).out
    assert "is a pair, not a cube" in odis("spectrum", "pair.tiff").err
    assert "has no cube beside it" in odis("report", "pair.tiff").err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("info missing.tiff", "does not exist"),
        ("info up.csv", "is not a cube"),
        ("info .", "not a folder of bands"),
        ("info cut.tiff", "truncated"),
        (f"info {CUBE} --variable a", "is not one"),
        (f"spectrum {CUBE} --point 1.5,2", "whole pixels"),
        (f"spectrum {CUBE} --rect 1,2", "X,Y,WIDTH,HEIGHT"),
        (f"spectrum {CUBE} --point 9,0 -o a.csv", "not wholly inside"),
        (f"spectrum {CUBE} --point a=1,1 --point a=2,2", "Two areas are named a"),
        (f"spectrum {CUBE} --mask grey.png", "more than two values"),
        (f"spectrum {CUBE} --reference leaf=up.csv", "The areas are: whole picture"),
        (f"spectrum {CUBE} -o a.csv -o a.xlsx", "End the name in"),
        (f"spectrum {CUBE} -o a.csv -o up.csv", "already exists"),
        (f"spectrum {CUBE} --reference up.csv -o up.csv --overwrite", "replace an input"),
        (f"spectrum {CUBE} --unit reflectance", "says that it holds sensor signal"),
        (f"spectrum {CUBE} --wavelengths 400:600:10", "gives its own wavelengths"),
        (f"report {CUBE} -o a.docx", "End the name in"),
        (f"report {CUBE} --pair missing.tiff", "does not exist"),
        (f"export {CUBE} a.jpg", "Cannot export as .jpg"),
        (f"export {CUBE} grey.png", "already exists"),
        (f"export {CUBE} no/a.hdr", "does not exist"),
        (f"export {CUBE} up.csv/bands", "Cannot make the folder"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(odis, tmp_path, command, message):
    Image.fromarray(np.arange(54, dtype="u1").reshape(6, 9)).save("grey.png")
    Path("cut.tiff").write_bytes(Path(CUBE).read_bytes()[:2000])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    run = odis(*command.split())
    assert (run.code, run.out, run.err.count("\n")) == (1, "", 1)
    assert message in run.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
