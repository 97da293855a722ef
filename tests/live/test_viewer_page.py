"""In real Chromium: areas, their tools, their files and series."""

import csv
import io
import re
from dataclasses import replace

import pytest

import odis_rig
from odis_rig import Plan, Saving, Solver, record, save
from odis_rig.core.areas import Rectangle
from odis_rig.files.regions import save_regions
from odis_rig.live.serving import serve_cube
from odis_rig.reconstruct.from_files import reconstruct_file
from tests.live.browser import (
    add_areas,
    choose_file,
    click_download,
    enter,
    needs_chromium,
    press,
    select,
)
from tests.live.rigs import post, save_cube, small_rig

pytestmark = needs_chromium
SIDE = 50


@pytest.fixture
def cube(tmp_path):
    return save_cube(tmp_path / "cube.ome.tiff", (SIDE, SIDE))


@pytest.fixture
def server(cube, tmp_path, page, expect):
    with serve_cube(tmp_path / "cube.ome.tiff") as server:
        page.goto(server.url)
        expect(page.locator("#hatching")).to_be_visible()
        expect(page.locator("#cube-cover")).to_be_hidden()
        yield server


def drag(page, start, end=None):
    """Between pixels' centres."""
    select(page, *(((x + 0.5) / SIDE, (y + 0.5) / SIDE) for x, y in filter(None, (start, end))))


def corner(x, y):
    return x - 0.5, y - 0.5


def rows_of(table):
    return list(csv.DictReader(io.StringIO(table.decode("utf-8-sig"))))


def test_shapes_are_drawn_moved_and_resized(server, page, expect):
    names = page.locator("#legend .name")
    drag(page, (4, 14), (13, 19))
    page.click("#tool-ellipse")
    drag(page, (30, 14), (39, 23))
    page.click("#tool-polygon")
    for x, y in (10, 30), (24, 32), (12, 44), (10, 30):
        drag(page, corner(x, y))
    expect(names).to_have_text(["4,14,10,6", "ellipse:30,14,10,10", "polygon:10,30,24,32,12,44"])
    drag(page, (8, 16), (1, 18))
    drag(page, corner(40, 24), corner(44, 20))
    drag(page, (14, 35), (24, 36))
    drag(page, corner(34, 33), corner(40, 30))
    expect(names).to_have_text(["0,16,10,6", "ellipse:30,14,14,6", "polygon:20,31,40,30,22,45"])
    page.locator(".area").first.click()
    enter(page, "#area-place", "2,20,4,4")
    expect(names.first).to_have_text("2,20,4,4")
    drag(page, (36, 17))
    press(page, "Delete")
    expect(names).to_have_text(["2,20,4,4", "polygon:20,31,40,30,22,45"])


def test_the_pointer_reads_values_and_spectra_are_hidden_or_highlighted(server, cube, page, expect):
    drag(page, (20, 30))
    drag(page, (40, 5))
    expect(page.locator("#pointer")).to_have_text("x 40, y 5: not measured")
    drag(page, (33, 41))
    expect(page.locator("#pointer")).to_have_text(re.compile("x 33, y 41: .* ± .* at 550 nm"))
    value = float(page.inner_text("#pointer").split()[4])
    assert value == pytest.approx(cube.bands[10, 41, 33], rel=0.006)
    expect(page.locator("#plot .spectrum")).to_have_count(2)
    page.locator(".area").first.hover()
    expect(page.locator("#plot g")).to_have_class(["highlighted", "faint"])
    page.get_by_label("Show 20,30").click()
    expect(page.locator("#plot .spectrum")).to_have_count(1)
    page.get_by_label("Show 20,30").click()
    expect(page.locator("#plot .spectrum")).to_have_count(2)


def test_loaded_regions_keep_overlays_and_do_not_join_a_map(server, tmp_path, page, expect):
    lamp = tmp_path / "lamp.csv"
    lamp.write_text("nm,counts\n" + "".join(f"{nm},{nm}\n" for nm in range(400, 700, 5)))
    regions = [Rectangle(2 * at, 40, 2, 2, f"r{at}") for at in range(20)]
    save_regions([*regions, Rectangle(22, 30, 6, 6, "leaf")], tmp_path / "regions.json")
    add_areas(page, "leaf=20,30,6,6", "5,20,4,4")
    page.locator(".area").first.click()
    choose_file(page, "#choose-overlay", lamp)
    page.select_option("#layer", "classes")
    expect(page.locator("#scale .swatch")).to_have_count(3)
    choose_file(page, "#load-regions", tmp_path / "regions.json")
    expect(page.locator("#plot .spectrum")).to_have_count(22)
    expect(page.locator("#viewer")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#area-place")).to_have_value("22,30,6,6")
    expect(page.locator("#plot .reference")).to_have_count(1)
    expect(page.locator("#scale .swatch")).to_have_count(3)
    page.get_by_label("r7 is a reference").check()
    expect(page.locator("#scale .swatch")).to_have_count(4)


def test_bad_numbers_and_files_get_plain_words(server, tmp_path, page, expect):
    page.select_option("#layer", "clusters")
    enter(page, "#count", "2.5")
    expect(page.locator("#layer-said")).to_have_text("The count should be a whole number.")
    page.select_option("#layer", "colour")
    expect(page.locator("#layer-said")).to_be_empty()
    for name, content, words in [
        ("notes.txt", b"hello", "notes.txt is not a region file. Choose"),
        ("set.zip", b"PK\x03\x04", "(its regions cannot be read)"),
        ("cut.json", b'{"format": "odis-regions",', "cut.json, line 1: the JSON is broken"),
    ]:
        (tmp_path / name).write_bytes(content)
        choose_file(page, "#load-regions", tmp_path / name)
        expect(page.locator("#areas-said")).to_contain_text(words)


def test_a_tab_downloads_only_the_areas_that_it_shows(server, open_page, page, expect):
    add_areas(page, "first=20,30")
    other = open_page()
    other.goto(server.url)
    expect(other.locator("#legend .name")).to_have_text(["first"])
    add_areas(other, "second=25,30")
    expect(page.locator("#legend .name")).to_have_text(["first", "second"])
    other.close()

    def change_meanwhile(route):
        post(server, "areas/add", text="third=30,30")
        route.continue_()

    page.route("**/api/download/spectra", change_meanwhile, times=1)
    page.click("#downloads summary")
    page.get_by_role("button", name="Spectra as CSV").click()
    expect(page.locator("#viewer-said")).to_contain_text("Another tab has changed the areas")
    expect(page.locator("#legend .name")).to_have_count(3)
    assert b"third" in click_download(page, "Spectra as CSV")[1]


def test_a_download_has_the_page_s_colours_and_leaves_out_what_lies_outside(server, page, expect):
    add_areas(page, "far=45,45,10,10", "a=20,30", "b=30,30")
    expect(page.locator("#legend .said").first).to_contain_text("far is not wholly inside")
    expect(page.locator("#plot .spectrum")).to_have_count(2)
    colours = [one.get_attribute("stroke") for one in page.locator("#plot .spectrum").all()]
    figure = click_download(page, "Spectra as SVG")[1].decode()
    assert [*dict.fromkeys(re.findall(f"stroke: ({'|'.join(colours)})", figure))] == colours
    expect(page.locator("#viewer-said")).to_contain_text("left out: far.")
    page.select_option("#layer", "quantity")
    table = click_download(page, "Map as CSV")[1]
    assert {row["area"] for row in rows_of(table)} == {"a", "b"}


def test_a_quantity_is_plotted_against_time(tmp_path, page, expect):
    cube = save_cube(tmp_path / "t1.cube.ome.tiff")
    for number in (2, 4):
        save(replace(cube, bands=cube.bands / number), tmp_path / f"t{number}.cube.ome.tiff")
    with serve_cube(tmp_path) as server:
        page.goto(server.url)
        add_areas(page, "20,30")
        page.click("#plot-time")
        enter(page, "#track-quantity", "550")
        expect(page.locator("#plot")).to_contain_text("550 nm [sensor signal]")
        points = page.locator("#plot .track").get_attribute("points").split()
        first, half, quarter = (float(point.split(",")[1]) for point in points)
        assert (half - first) / (quarter - half) == pytest.approx(2, rel=1e-3)
        enter(page, "#track-quantity", "red")
        expect(page.locator("#plot-said")).to_contain_text("a quantity is mean, 550")


def test_marks_remake_a_whole_series_and_its_download_follows(tmp_path, page, expect, odis):
    def same_as_command(folder, *more):
        table = click_download(page, "Whole series as CSV")[1]
        area = "--rect", "tile=70,30,20,20"
        assert odis("spectrum", folder, *more, *area, "-o", "c.csv", "--overwrite").code == 0
        return table == (tmp_path / "c.csv").read_bytes()

    folder = tmp_path / "run"
    with small_rig((64, 160), scene="plain", cards=True) as rig:
        pairs = record(rig, Plan(scene="s", exposure_s=0.4, count=2), Saving(output=folder)).pairs
    cubes = [reconstruct_file(pair, solver=Solver("guided")).cube for pair in pairs]
    spectra = odis_rig.measure_spectra(odis_rig.load_cube(cubes[0]), [Rectangle(70, 30, 20, 20)])
    per_nm = spectra.areas[0].mean / spectra.cube.widths_nm
    lines = (f"{nm},{value}\n" for nm, value in zip(range(450, 651, 10), per_nm, strict=True))
    (tmp_path / "tile.csv").write_text("nm,counts\n" + "".join(lines))
    with serve_cube(folder, method="guided") as server:
        page.goto(server.url)
        add_areas(page, "tile=70,30,20,20")
        page.locator(".area").click()
        choose_file(page, "#choose-overlay", tmp_path / "tile.csv")
        expect(page.locator("#plot .reference")).to_have_count(1)
        page.select_option("#role", "known")
        page.get_by_role("button", name="Make the series again").click()
        expect(page.locator("#activity")).to_contain_text("Making")
        expect(page.locator("#version")).to_have_value("2")
        expect(page.locator("#activity")).to_be_empty()
        reference = "--reference", "tile=tile.csv"
        assert same_as_command(folder / "remade", *reference)
        assert not same_as_command(folder, *reference)
        page.locator("#time").fill("1")
        expect(page.locator("#elapsed")).to_contain_text("2 of 2")
        expect(page.locator("#version")).to_have_value("2")
        expect(page.locator("#role")).to_have_value("known")
        page.select_option("#version", "1")
        assert same_as_command(folder, *reference)
        page.select_option("#version", "2")
        min((folder / "remade").glob("*.cube.ome.tiff")).unlink()
        click_download(page, "Whole series as CSV")
        expect(page.locator("#viewer-said")).to_contain_text("1 of 2 cubes had other marks")


def test_a_file_of_materials_gives_a_cube_with_abundances(tmp_path, page, expect):
    with small_rig((64, 160), scene="plain", cards=True) as rig:
        (pair,) = record(
            rig, Plan(scene="s", exposure_s=0.4), Saving(output=tmp_path / "s.tiff")
        ).pairs
        truth = rig.bench.true_cube(0.4)
    areas = [Rectangle(70, 30, 20, 20, "paint"), Rectangle(0, 30, 4, 20, "card")]
    odis_rig.save_spectra(odis_rig.measure_spectra(truth, areas), tmp_path / "both.csv")
    (tmp_path / "empty.csv").write_text("nothing")
    with serve_cube(
        reconstruct_file(pair, solver=Solver("guided")).cube, method="guided"
    ) as server:
        page.goto(server.url)
        page.click("#light summary")
        choose_file(page, "#choose-materials", tmp_path / "empty.csv")
        expect(page.locator("#light-said")).to_contain_text("empty.csv")
        choose_file(page, "#choose-materials", tmp_path / "both.csv")
        expect(page.locator("#choose-materials")).to_have_text("both.csv")
        page.get_by_role("button", name="Make the cube again").click()
        expect(page.locator("#version")).to_have_value("2")
        page.select_option("#layer", "quantity")
        enter(page, "#formula", "abundances")
        expect(page.locator("#part")).to_contain_text("abundance of paint")
