import io
import json
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import roifile
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays
from PIL import Image

from odis_rig import Ellipse, Masked, Point, Polygon, Rectangle, read_regions, save_regions
from odis_rig.core.areas import pixels_of
from odis_rig.core.errors import InputError, OutputError
from odis_rig.files.regions import limits
from odis_rig.files.regions.typed import TypedAreas, parse_area
from tests.analysis.cubes import AWKWARD

SHAPES = [
    Point(3, 4, "../../up"),
    Point(5, 6),
    Rectangle(1, 2, 7, 5, AWKWARD),
    Rectangle(0, 0, 2, 2, "NUL"),
    Ellipse(2, 1, 9, 6, "😀 bead"),
    Ellipse(2, 1, 9, 6, "😀 Bead"),
    Polygon([(0, 0), (12, 3), (4, 11)]),
    Polygon([(0.1, 0.7), (11.25, 3.3), (4.9, 10.6)], "=1+1"),
    Polygon([(0, 0), (9, 0), (9, 9), (0, 9)], "C:\\ring.roi", [[(2, 2), (6, 2), (4, 7)]]),
]


def drawn(area, shape):
    return ["".join(".#"[one] for one in row) for row in pixels_of(area, shape).tolist()]


@pytest.mark.parametrize(
    ("area", "rows"),
    [  # as ImageJ 1.53t lists them
        (Polygon([(0, 0), (4, 0), (0, 4)]), ["####", "###.", "##..", "#..."]),
        (Polygon([(4, 0), (4, 4), (0, 4)]), ["....", "...#", "..##", ".###"]),
        (
            Polygon([(0.5, 0.5), (2.5, 0.5), (2.5, 2.5), (0.5, 2.5)]),
            ["....", ".##.", ".##.", "...."],
        ),
        (Ellipse(0, 0, 7, 4), [".#####.", "#######", "#######", ".#####."]),
    ],
)
def test_pixels_are_imagejs(area, rows):
    assert drawn(area, (len(rows), len(rows[0]))) == rows


@pytest.mark.parametrize("name", ["regions.json", "RoiSet.zip", "SET.ZIP"])
def test_a_trip_through_a_file_loses_nothing(tmp_path, name):
    save_regions(SHAPES, tmp_path / name)
    assert read_regions(tmp_path / name) == SHAPES
    with pytest.raises(OutputError, match="already exists"):
        save_regions(SHAPES, tmp_path / name)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(arrays(bool, (7, 9)).filter(np.any))
def test_a_mask_keeps_its_pixels(tmp_path_factory, mask):
    path = tmp_path_factory.getbasetemp() / "mask.roi"
    save_regions([Masked(mask, "leaf")], path, overwrite=True)
    (found,) = read_regions(path)
    assert found.name == "leaf"
    np.testing.assert_array_equal(pixels_of(found, mask.shape), mask)


def test_names_do_not_become_paths(tmp_path):
    save_regions(SHAPES, tmp_path / "set.zip")
    with zipfile.ZipFile(tmp_path / "set.zip") as archive:
        stems = [name.removesuffix(".roi").casefold() for name in archive.namelist()]
    assert len(set(stems)) == len(SHAPES)
    assert not set("".join(stems)) & set('./\\:<>"\n')
    assert "nul" not in stems


def roi_set(entries):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, entry in entries.items():
            archive.writestr(name, entry)
    return content.getvalue()


def roi(kind="POLYGON", points=((1, 1), (5, 1), (3, 6)), name="cell", **fields):
    made = roifile.ImagejRoi.frompoints(points, name=name)
    vars(made).update(roitype=roifile.ROI_TYPE[kind], **fields)
    return made.tobytes()


def test_a_set_as_people_have_it(tmp_path):
    entries = {"set/cell.roi": roi(), "set/cell-1.ROI": roi(), "0007-0009.roi": roi(name="")}
    entries |= {"dots.roi": roi("POINT", [(1, 2), (3, 4)], "dots")}
    entries |= {"__MACOSX/._cell.roi": b"junk", "notes.txt": b"junk"}
    (tmp_path / "set.zip").write_bytes(roi_set(entries))
    found = read_regions(tmp_path / "set.zip")
    assert [one.name for one in found] == ["cell", "cell-1", "0007-0009", "dots 1", "dots 2"]
    assert found[-1] == Point(3, 4, "dots 2")


def ours(*regions, version=1):
    return json.dumps({"format": "odis-regions", "version": version, "regions": regions}).encode()


DOT = {"shape": "point", "x": 1, "y": 2}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: roi("POLYLINE"), "cell is a line"),
        (lambda: roi(options=roifile.ROI_OPTIONS.SPLINE_FIT), "cell has curves"),
        (lambda: roi()[:70], "truncated or damaged"),
        (lambda: roi_set({"a.roi": roi()})[:-30], "truncated or damaged"),
        (lambda: roi_set({"a.txt": b"a"}), "holds no .roi"),
        (lambda: roi_set({"a.roi": bytes(limits.MAX_BYTES + 1)}), "limit of 16 MiB"),
        (lambda: roi_set({f"{at}.roi": b"" for at in range(1001)}), "limit of 1000 regions"),
        (lambda: roi(points=np.zeros((200_001, 2), int)), "limit of 200000 vertices"),
        (lambda: b"x,y\n1,2", "not a region file"),
        (lambda: b"[" * 100_000, "not a region file"),
        (lambda: ours(), "no region"),
        (lambda: ours(DOT, version=2), "newer odis"),
        (lambda: ours(DOT, DOT), "Two areas are named 1,2"),
        (lambda: ours(DOT, DOT | {"y": "a"}), "region 2, point y"),
        (lambda: ours(DOT | {"x": 10**30}), "outside any picture"),
        (lambda: ours(DOT | {"name": "a" * 201}), "200 characters"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, content, message):
    (tmp_path / "regions").write_bytes(content())
    with pytest.raises(InputError, match=message):
        read_regions(tmp_path / "regions")


@pytest.mark.parametrize(
    ("text", "area"),
    [
        ("3,4", Point(3, 4)),
        ("leaf = (1; 2; 3; 4)", Rectangle(1, 2, 3, 4, "leaf")),
        ("a=b=Ellipse: 1 2 3 4", Ellipse(1, 2, 3, 4, "a=b")),
        ("polygon:(0,0),(4.5,0),(0,4)", Polygon([(0, 0), (4.5, 0), (0, 4)])),
        ("=1+1", SHAPES[7]),
        ("white=NUL", Rectangle(0, 0, 2, 2, "white")),
    ],
)
def test_typed_areas(text, area):
    assert parse_area(text, SHAPES) == area


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3", "X,Y,WIDTH,HEIGHT"),
        ("polygon:0,0,4,0", "three vertices"),
        ("lefa", "or a region: ../../up; 5,6"),
        ("polygon:0,0,40,0,0,4", "not wholly inside"),
        ("ellipse:-1,0,4,4", "not wholly inside"),
        ("polygon:0,0,4,0,8,0", "holds no pixel"),
    ],
)
def test_a_bad_area_names_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        pixels_of(parse_area(text, SHAPES), (12, 12))


def test_the_command_saves_converts_and_picks(odis):
    Image.fromarray(np.eye(5, dtype=bool)).save("line.png")
    typed = "--rect", "leaf=1,2,3,4", "--mask", "line.png", "--area", "bead=ellipse:0,0,3,3"
    assert odis("regions", *typed, "-o", "a.json").code == 0
    listed = odis("regions", "--regions", "a.json", "-o", "a.zip", "--json").json["regions"]
    assert listed == {"leaf": "rectangle", "line": "polygon", "bead": "ellipse"}
    assert read_regions("a.zip") == read_regions("a.json")
    picked = TypedAreas(["1,1"], others=["bead"], region_files=[Path("a.zip")]).read()
    assert picked == [Point(1, 1), Ellipse(0, 0, 3, 3, "bead")]
    assert "one region, not 3" in odis("regions", *typed, "-o", "a.roi").err
    again = odis("regions", "--regions", "a.json", "--area", "leaf", "-o", "a.json", "--overwrite")
    assert "replace an input" in again.err


@pytest.mark.parametrize("make", [Point, partial(Rectangle, 1, 1), partial(Ellipse, 1, 1)])
def test_an_area_takes_whole_numbers_of_any_type(make):
    assert make(np.int64(3), 4.0).name == make(3, 4).name
    with pytest.raises(InputError, match="whole number"):
        make(1.5, 4)
