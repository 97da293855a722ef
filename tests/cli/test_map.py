import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import ome_types
import pytest
import tifffile
from PIL import Image

import odis_rig
from odis_rig.analysis.metrics import spectral_angle_deg
from odis_rig.files.cubes.data_sets import is_cube_file
from tests.analysis.cubes import AWKWARD, small_cube, with_draws, write_spectrum

CUBE = "a.cube.ome.tiff"
MEASURED = np.tile(np.arange(9) < 7, (6, 1))


@pytest.fixture
def odis(odis):
    odis_rig.save(with_draws(replace(small_cube(unit="reflectance"), measured=MEASURED)), CUBE)
    write_spectrum("dyes.csv", "up %R,down %R", [400, 700], [[10, 90], [90, 10]])
    return odis


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_the_angle_map_is_as_its_contract_says(odis):
    run = odis("map", CUBE, "--angle-to", "1,1,2,2", "--rect", "0,0,3,2", "-o", "map.ome.tiff")
    assert run.code == 0, run.err
    bands = small_cube().bands.astype(float)
    reference = bands[:, 1:3, 1:3].mean(axis=(1, 2))
    lengths = np.linalg.norm(bands, axis=0) * np.linalg.norm(reference)
    expected = np.degrees(np.arccos(np.tensordot(reference, bands, 1) / lengths))
    values = tifffile.imread("map.ome.tiff")
    assert (values.dtype, values.shape) == (np.float32, (6, 9))
    np.testing.assert_allclose(values, np.where(MEASURED, expected, np.nan), atol=1e-4)
    images = ome_types.from_tiff("map.ome.tiff", validate=True).images
    assert [one.name for one in images] == ["map", "expected_error", "measured"]
    assert images[0].pixels.channels[0].name == "angle to 1,1,2,2 [deg]"
    with Image.open("map.png") as picture:
        assert picture.width > 800
    (row,) = table("map.csv")
    of_mean = spectral_angle_deg(bands[:, :2, :3].mean(axis=(1, 2)), reference)
    assert float(row["mean"]) == pytest.approx(of_mean)
    assert (row["unit"], row["cube_unit"]) == ("deg", "reflectance")
    assert "Simulated" in row["notes"]
    assert "not measured" in row["notes"]
    assert "--inferred includes them" in run.err


@pytest.mark.parametrize(
    ("options", "name", "shape"),
    [
        ("--classes dyes.csv --max-angle 40", "classes", (6, 9)),
        ("--clusters 2", "clusters", (6, 9)),
        ("--unmix dyes.csv --unmix 1,1", "unmixed", (3, 6, 9)),
        ("--ratio 600-640nm/520,5", "ratio", (6, 9)),
        ("--components 2", "components", (2, 6, 9)),
        ("--lab", "lab", (3, 6, 9)),
        ("--delta-e-to 8,0 --inferred", "delta-e", (6, 9)),
    ],
)
def test_each_map_gives_three_files(odis, options, name, shape):
    done = odis("map", CUBE, *options.split(), "--json").json
    assert done["files"] == [f"a.{name}.{suffix}" for suffix in ("ome.tiff", "png", "csv")]
    values = tifffile.imread(done["files"][0])
    assert values.shape == shape
    assert (np.isfinite(values) == (MEASURED | done["inferred"])).all()
    means = [float(row["mean"]) for row in table(done["files"][2])]
    assert means == pytest.approx([one["mean"] for one in done["areas"][0]["readings"]], rel=1e-6)


def test_a_map_in_a_folder_is_neither_a_pair_nor_a_cube(odis):
    assert odis("map", CUBE, "--components", "5", "-o", "any.tiff").code == 0
    assert "holds no captures" in odis("reconstruct", ".").err
    assert not is_cube_file(Path("any.tiff"))


def test_names_stay_text(odis):
    names = [AWKWARD, "=cmd|&amp;", "_$x^$"]
    odis_rig.save_regions([odis_rig.Point(at, 0, one) for at, one in enumerate(names)], "r.zip")
    done = odis("map", CUBE, "--classes", "r.zip", "--regions", "r.zip", "--json").json
    assert [one["class"] for one in done["areas"]] == names
    rows = table("a.classes.csv")
    assert "'=cmd|&amp," in {row["class"] for row in rows}
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    named = [word for name in names for word in ("--unmix", name)]
    run = odis("map", CUBE, *named, "--regions", "r.zip", "--picture", "a.svg")
    assert run.code == 0, run.err
    assert "<!-- _$x^$ -->" in Path("a.svg").read_text("utf-8")
    assert len(ome_types.from_tiff("a.unmixed.ome.tiff").images[0].pixels.channels) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Choose one map: --angle-to, --classes"),
        ("--components 0", "from 1 to 21 components"),
        ("--components -1", "from 1 to 21 components"),
        ("--lab --clusters 0", "Choose one map"),
        ("--lab --max-angle 3", "--max-angle applies only to --classes"),
        ("--angle-to 6,0,3,3", "only 33% of its pixels"),
        ("--angle-to absent.csv", "absent.csv does not exist"),
        ("--angle-to leaf", "--regions"),
        ("--delta-e-to dyes.csv", "one reference, not 2"),
        ("--ratio red/green", "620/520"),
        ("--lab --rect 5,5,9,9", "not wholly inside"),
        ("--lab -o map.png", "End the name in"),
        ("--lab -o b.cube.ome.tiff", "named like a cube"),
        (f"--lab -o {CUBE} --overwrite", "replace an input"),
        ("--unmix dyes.csv -o dyes.tiff --overwrite", "replace an input"),
        ("--lab -o dyes.tiff", "dyes.csv already exists"),
    ],
)
def test_bad_input_writes_nothing(odis, options, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    run = odis("map", CUBE, *options.split())
    assert run.code == 1
    assert message in run.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_inferred_map_still_shows_where_it_guesses(odis):
    areas = "--rect", "guess=7,0,2,6", "--rect", "sure=0,0,2,2"
    assert "black cards" in odis("map", CUBE, "--lab", *areas, "-o", "plain.tif").err
    run = odis("map", CUBE, "--lab", "--inferred", *areas)
    assert run.out.count("(inferred)") == run.out.count("guess (inferred)") == 1
    assert {row["area"] for row in table("a.lab.csv") if "is inferred" in row["notes"]} == {"guess"}
    flat = replace(small_cube(np.ones(21), unit="reflectance"), measured=MEASURED)
    figure = odis_rig.plot_map(odis_rig.lab_map(flat, inferred=True))
    picture = np.asarray(figure.axes[0].images[0].get_array())
    is_marked = (picture != picture[0, 0]).any(axis=-1)
    assert is_marked[~MEASURED].any()
    assert not is_marked[MEASURED].any()


def test_a_saved_table_is_as_good_a_reference_as_its_area(odis):
    made = []
    odis("spectrum", CUBE, "--rect", "a=0,0,2,2", "-o", "plain.csv")
    odis("spectrum", CUBE, "--rect", "a=0,0,2,2", "--normalise", "550", "-o", "divided.csv")
    for reference in ("a=0,0,2,2", "plain.csv", "divided.csv"):
        run = odis("map", CUBE, "--angle-to", reference, "--json", "--overwrite")
        (reading,) = run.json["areas"][0]["readings"]
        made.append([reading["mean"], reading["expected_error"]])
    angles, errors = zip(*made, strict=True)
    assert angles[1:] == pytest.approx([angles[0]] * 2, rel=1e-5)
    # A table keeps each band's error, but not what the area shares with the rest of its cube.
    assert errors[1] > errors[0] > 0


def test_a_saved_guess_is_a_reference_only_on_request(odis):
    odis("spectrum", CUBE, "--rect", "guess=7,0,2,6", "--inferred", "-o", "guess.csv")
    assert "says that it was inferred" in odis("map", CUBE, "--angle-to", "guess.csv").err
    assert (
        "guess includes pixels that were not measured"
        in odis("map", CUBE, "--angle-to", "guess.csv", "--inferred").err
    )


def test_a_long_librarys_names_ignore_case_and_a_stray_one_is_named(odis):
    lines = [f"{name},{nm},{nm % 7 + 1}" for name in ("leaf", "tile") for nm in range(400, 700, 20)]
    text = "\n".join(["sample,nm,reflectance %", *lines])
    Path("long.csv").write_text(text.replace("leaf", "Leaf", 1))
    assert [one.name for one in odis_rig.read_library("long.csv")] == ["Leaf", "tile"]
    Path("long.csv").write_text(text.replace("leaf", "laef", 1))
    assert "line 2: this is the only line of" in odis("map", CUBE, "--classes", "long.csv").err
