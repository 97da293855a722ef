"""What the viewer's requests give, against the library and the commands."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile

import odis_rig
from odis_rig.analysis.metrics import spectral_angle_deg
from odis_rig.core.areas import Ellipse, Point, Polygon, Rectangle, pixels_of
from odis_rig.files.cube_file import read_cube
from odis_rig.files.regions import decode_regions, encode_regions
from odis_rig.live.selection import binned
from odis_rig.live.serving import serve_cube
from odis_rig.live.transfers import MAX_UPLOAD_BYTES
from odis_rig.reconstruct.from_files import reconstruct_file
from tests.live.rigs import (
    ask,
    picture,
    post,
    reconstructed,
    refusal,
    save_cube,
    save_pair,
    small_rig,
    upload,
)

SHAPES = [
    Ellipse(4, 12, 10, 8, "<b>oval</b>"),
    Polygon(((20, 12), (40, 14), (30, 30)), "=1+1"),
    Point(50, 30, "叶"),
]


@pytest.fixture
def cube(tmp_path):
    return save_cube(tmp_path / "leaf.cube.ome.tiff")


@pytest.fixture
def server(cube, tmp_path):
    with serve_cube(tmp_path / "leaf.cube.ome.tiff") as server:
        yield server


def spectra(server, **view):
    found = post(server, "spectra", view=view)
    return list(found["areas"].values()), [*found["cautions"], *found["faults"].values()]


def areas(server):
    return ask(server, "GET", "/api/areas")[1]["areas"]


def load_shapes(server):
    post(server, "areas/load", file=upload("RoiSet.zip", encode_regions(SHAPES, Path("a.zip"))))


def test_an_area_that_was_not_measured_has_values_only_when_asked(server, cube):
    for text in ("50,13,6,2", "3,2,4,4", "51,13,6,2"):
        post(server, "areas/add", text=text)
    (measured, blind), (unmeasured, outside) = spectra(server)
    assert measured["mean"] == pytest.approx(cube.bands[:, 13:15, 50:].mean(axis=(1, 2)), rel=1e-5)
    assert measured["expected_error"] == pytest.approx(cube.expected_error[13:15, 50:].mean())
    assert (blind["withheld"], blind["mean"]) == (True, [None] * 21)
    assert "3,2,4,4" in unmeasured["text"]
    assert unmeasured["remedies"] == ["add-cards", "show-inferred"]
    assert "51,13,6,2 is not wholly inside" in outside["text"]
    (_, guessed), messages = spectra(server, inferred=True)
    assert guessed["mean"] == pytest.approx(cube.bands[:, 2:6, 3:7].mean(axis=(1, 2)), rel=1e-5)
    assert guessed["inferred"]
    assert messages == [outside]


def test_a_layer_s_colours_are_those_of_its_bar_and_blind_rows_are_hatched(server, cube):
    ratio = odis_rig.ratio_map(cube, 620, 520).values
    for view, values, unit in [
        ({"layer": "band", "band": 7}, cube.bands[7], "sensor signal"),
        ({"layer": "error"}, cube.expected_error, "sensor signal"),
        ({"layer": {"kind": "quantity", "formula": "620/520"}}, ratio, "620"),
    ]:
        pixels, bar = picture(post(server, "layer", view=view))
        places = np.linspace(bar["low"], bar["high"], len(bar["stops"]))
        read = np.dstack([np.interp(values, places, one) for one in np.transpose(bar["stops"])])
        assert np.quantile(abs(read - pixels)[10:], 0.9) < 6
        assert (abs(np.nan_to_num(read) - pixels)[:10].max(axis=2) > 30).mean() > 0.1
        assert unit in bar["unit"]
    held = picture(post(server, "layer", view={"layer": "band", "full_scale": 9}))[1]
    assert held["high"] == 9
    assert "no such layer" in refusal(server, "layer", view={"layer": "band", "band": 21})


def test_a_typed_quantity_is_the_command_s_and_names_no_file(server, cube):
    load_shapes(server)
    found = post(server, "map", view={"layer": {"kind": "quantity", "formula": "centroid"}})
    (expected,) = odis_rig.measure_spectra(cube, SHAPES[1:2], quantities="centroid").areas
    assert found["areas"]["1"]["mean"] == pytest.approx(expected.quantities[0].value)
    typed = {"kind": "quantity", "formula": "unmix:dyes.csv"}
    assert "references are areas" in refusal(server, "map", view={"layer": typed})


def test_regions_come_and_go_with_their_names_and_pixels(server):
    load_shapes(server)
    load_shapes(server)
    assert [one["shape"] for one in areas(server)] == ["ellipse", "polygon", "point"]
    for name in ("regions.json", "RoiSet.zip"):
        again = decode_regions(post(server, "download/regions", name=name).body, Path(name))
        assert [one.name for one in again] == [one.name for one in SHAPES]
        for one, first in zip(again, SHAPES, strict=True):
            assert (pixels_of(one, (40, 56)) == pixels_of(first, (40, 56))).all()


def test_bad_areas_and_files_are_named_and_change_nothing(server, tmp_path):
    assert "No area" in refusal(server, "download/spectra", view={}, suffix="csv")
    load_shapes(server)
    before, on_disk = areas(server), tmp_path / "leaf.cube.ome.tiff"
    large = upload("large.csv", bytes(MAX_UPLOAD_BYTES + 1))
    for name, body, cause in [
        ("areas/add", {"text": str(on_disk)}, "Cannot read the area"),
        ("areas/add", {"text": "1,2,0,4"}, "holds no pixel"),
        ("areas/rename", {"key": 0, "label": "叶"}, "Two areas are named"),
        ("areas/rename", {"key": 9, "label": "a"}, "has been removed"),
        ("areas/load", {"file": upload("notes.txt", b"hello")}, "notes.txt is not a region file"),
        ("areas/load", {"file": large}, "limit of 4 MiB"),
        ("areas/overlay", {"key": 0, "file": large}, "limit of 4 MiB"),
        ("layer", {"view": {"layer": {"kind": "angle"}}}, "needs a reference"),
        ("layer", {"view": {"layer": {"kind": "lab"}}}, "reflectance"),
        ("marks", {"number": 0, "marks": {"roles": {0: "white", 1: "white"}}}, "Only one"),
        ("marks", {"number": 0, "marks": {"roles": {0: "known"}}}, "has no spectrum"),
    ]:
        assert cause in refusal(server, name, **body)
    assert areas(server) == before
    post(server, "marks", number=0, marks={"roles": {0: "white"}})
    assert "not beside it" in refusal(server, "reconstruct", number=0)


def test_a_spectrometer_s_file_is_asked_about_with_a_remedy(server, tmp_path):
    path = tmp_path / "lamp.csv"
    path.write_text("nm;a;b\n" + "".join(f"{nm};{nm},5;{900 - nm}\n" for nm in range(400, 700, 5)))
    post(server, "areas/add", text="20,20,4,4")
    post(server, "areas/overlay", key=0, file=upload("../lamp.csv", path.read_bytes()))
    (plain,), (fault,) = spectra(server)
    assert plain["comparison"] is None
    assert fault["text"].startswith("../lamp.csv, line 2")
    assert fault["remedies"] == ["choose-column"]
    post(server, "areas/overlay", key=0, column="b")
    assert spectra(server)[1][0]["remedies"] == ["choose-quantity"]
    post(server, "areas/overlay", key=0, column="b", quantity="counts")
    chosen = {Rectangle(20, 20, 4, 4): odis_rig.read_reference(path, "counts", "b")}
    (expected,) = odis_rig.measure_spectra(read_cube(tmp_path / "leaf.cube.ome.tiff"), chosen).areas
    assert spectra(server)[0][0]["comparison"]["sam_deg"] == expected.comparison.sam_deg
    figure = post(server, "download/spectra", view={}, suffix="svg")
    assert json.loads(figure.headers["X-Readings"]) == {"name": "leaf.spectra.svg", "notes": []}
    assert b"lamp.csv" in figure.body


def test_a_map_and_its_files_are_the_library_s(server, cube, tmp_path):
    load_shapes(server)
    made = odis_rig.angle_map(cube, [SHAPES[0], SHAPES[2]])
    _, _, table = odis_rig.save_map(made, tmp_path / "map.ome.tiff", areas=SHAPES)
    view = {"layer": {"kind": "angle", "references": [0, 2]}, "part": 1}
    found = post(server, "map", view=view)
    in_polygon = spectral_angle_deg(
        *(cube.bands[:, pixels_of(one, (40, 56))].mean(1) for one in SHAPES[1:3])
    )
    assert found["areas"]["1"]["mean"] == pytest.approx(in_polygon, rel=1e-5)
    assert post(server, "download/map", view=view, suffix="csv").body == table.read_bytes()
    downloaded = tmp_path / "downloaded.tiff"
    downloaded.write_bytes(post(server, "download/map", view=view, suffix="ome.tiff").body)
    np.testing.assert_array_equal(tifffile.imread(downloaded), made.values)
    view = {"layer": {"kind": "classes", "references": [0, 2]}}
    assert post(server, "map", view=view)["areas"]["2"] == {"class": "叶"}
    legend = picture(post(server, "layer", view=view))[1]["classes"]
    assert [name for name, _ in legend[1:]] == [SHAPES[0].name, "叶"]


def test_a_cube_that_is_made_again_replaces_none(tmp_path):
    with small_rig((96, 160), scene="plain", cards=True) as rig:
        save_pair(rig, tmp_path / "s.tiff")
    first = reconstruct_file(tmp_path / "s.tiff", solver=odis_rig.Solver("guided")).cube
    before = first.read_bytes()
    with serve_cube(first, method="guided") as server:
        assert "first mark an area" in refusal(server, "reconstruct", number=0)
        post(server, "areas/add", text="tile=70,30,20,20")
        for version, tile in ((2, 0.5), (3, 0.9)):
            post(server, "marks", number=0, marks={"roles": {0: "white"}, "tile": tile})
            assert reconstructed(server)["saved"] == f"remade/s.{version}.cube.ome.tiff"
        for version, tile in ((2, 0.5), (3, 0.9)):
            assert spectra(server, version=version)[0][0]["mean"][10] == pytest.approx(tile, 0.02)
    assert first.read_bytes() == before
    assert len(odis_rig.open_series(tmp_path)) == 1


def test_an_area_keeps_its_place_and_name_on_a_quick_cube():
    assert binned(Rectangle(11, 21, 20, 12), 2, (48, 48)) == Rectangle(5, 10, 11, 7, "11,21,20,12")
    assert binned(Ellipse(90, 0, 7, 4, "rim"), 2, (48, 48)) == Ellipse(45, 0, 3, 2, "rim")
    assert binned(SHAPES[1], 2, (48, 48)) == Polygon(((10, 6), (20, 7), (15, 15)), "=1+1")
