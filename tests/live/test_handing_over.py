"""In real Chromium: results leave the page as the commands give them, by mouse and by keyboard."""

import re
from dataclasses import replace

import pytest

from odis_rig import save
from odis_rig.core.areas import Ellipse, Polygon
from odis_rig.core.cube import StatedArea
from odis_rig.files.regions import save_regions
from odis_rig.live.serving import serve_cube, serve_rig
from tests.analysis.cubes import partly_measured_cube
from tests.live.browser import click_download, downloaded, needs_chromium, press, select
from tests.live.rigs import save_cube, small_rig

pytestmark = needs_chromium
MARKUP = '<img src=x onerror="document.title=1">'


def tab_to(page, selector):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.locator(f"{selector}:focus").count():
            return
    pytest.fail(f"Tab does not reach {selector}")


def test_by_keyboard_alone_from_the_stage_to_a_table(tmp_path, page, expect, odis):
    with (
        small_rig((96, 160), scene="chips-on-paper", real_time=True) as rig,
        serve_rig(rig, tmp_path, exposure_s=0.05, method="guided") as server,
    ):
        page.goto(server.url)
        tab_to(page, "#cards-said button")
        press(page, "Enter")
        expect(page.locator("#cards-said")).to_contain_text("at the left and the right")
        tab_to(page, "#exposure")
        page.keyboard.type("150ms")
        press(page, "Tab", "Enter")
        expect(page.locator("#exposure")).to_have_value("300 ms")
        tab_to(page, "#set-cards")
        press(page, "Space")
        expect(page.locator("#cards-said")).to_have_text("Both sides are dark.")
        tab_to(page, "#jog-up")
        for position in ("10.100 mm", "10.200 mm"):
            press(page, "Enter")
            expect(page.locator("#position")).to_have_text(position)
            expect(page.locator("#jog-up")).to_have_attribute("aria-disabled", "false")
        tab_to(page, "#planes")
        press(page, "ArrowUp")
        expect(page.locator("#where")).to_contain_text("+7, -7 mm")
        tab_to(page, "#capture")
        press(page, "Enter")
        expect(page.locator("#captures")).to_contain_text(re.compile("no cube.*3 planes"))
        expect(page.locator("#cube-quick")).to_be_visible()

        tab_to(page, "#typed-area")
        page.keyboard.type("leaf\n")
        expect(page.locator("#typed-said")).to_contain_text("Cannot read the area")
        tab_to(page, "#reconstruct")
        press(page, "Enter")
        expect(page.locator("#viewer-said")).to_have_text("Saved scene_001.cube.ome.tiff.")
        expect(page.locator("#captures")).to_contain_text("cube saved")
        expect(page.locator("#cube-cover")).to_be_hidden()
        tab_to(page, "#cube-view canvas")
        press(page, "ArrowLeft", "Enter", "Control+ArrowUp", "Control+Shift+ArrowRight")
        press(page, "Shift+ArrowDown", "Enter")
        expect(page.locator("#plot .spectrum")).to_have_count(2)
        assert page.locator("#plot").bounding_box()["height"] >= 230
        tab_to(page, "#downloads summary")
        press(page, "Enter", "Tab")
        name, table = downloaded(page, lambda: press(page, "Enter"))
    areas = "--point", "79,48", "--rect", "79,38,11,2"
    assert odis("spectrum", "scene_001.cube.ome.tiff", *areas, "-o", "command.csv").code == 0
    assert (name, table) == ("scene_001.spectra.csv", (tmp_path / "command.csv").read_bytes())


def test_by_mouse_a_guess_is_only_downloaded_when_asked_for(tmp_path, page, expect, odis):
    save_cube(tmp_path / "cube.ome.tiff", (50, 50))
    regions = [Ellipse(4, 12, 10, 8, MARKUP), Polygon(((20, 12), (40, 14), (30, 30)), "=1+1")]
    save_regions(regions, tmp_path / "RoiSet.zip")
    lamp = tmp_path / "lamp.csv"
    lamp.write_text("nm,counts\n" + "".join(f"{nm},{nm}\n" for nm in range(400, 700, 5)))
    areas = ["--point", "5,4", "--rect", "20,30,11,6"]

    def command_gives(*more):
        run = odis("spectrum", "cube.ome.tiff", *areas, *more, "-o", "c.csv", "--overwrite")
        assert run.code == 0
        return "cube.spectra.csv", (tmp_path / "c.csv").read_bytes()

    with serve_cube(tmp_path / "cube.ome.tiff") as server:
        page.goto(server.url)
        expect(page.locator("#hatching")).to_be_visible()
        expect(page.locator("#cube-cover")).to_be_hidden()
        select(page, (0.11, 0.09))
        select(page, (0.41, 0.61), (0.61, 0.71))
        expect(page.locator("#legend .value")).to_have_text(["not measured", re.compile("±")])
        expect(page.locator("#plot .spectrum")).to_have_count(1)
        expect(page.locator("#caution")).to_contain_text("black cards")
        assert click_download(page, "Spectra as CSV") == command_gives()

        page.check("#inferred")
        with page.expect_file_chooser() as chooser:
            page.click("#load-regions")
        chooser.value.set_files(tmp_path / "RoiSet.zip")
        page.locator(".area").nth(1).click()
        with page.expect_file_chooser() as chooser:
            page.click("#choose-overlay")
        chooser.value.set_files(lamp)
        expect(page.locator("#plot .reference")).to_have_count(1)
        page.reload()
        expect(page.locator("#legend .name")).to_have_text(["5,4", "20,30,11,6", MARKUP, "=1+1"])
        expect(page.locator("#plot .inferred")).to_have_count(1)
        more = "--regions", "RoiSet.zip", "--reference", "20,30,11,6=lamp.csv", "--inferred"
        assert click_download(page, "Spectra as CSV") == command_gives(*more)

        page.select_option("#layer", "classes")
        expect(page.locator("#scale")).to_contain_text(MARKUP)
        page.get_by_label(f"{MARKUP} is a reference").uncheck()
        expect(page.locator("#scale .swatch")).to_have_count(4)
        assert click_download(page, "Map as PDF")[1].startswith(b"%PDF")
        assert page.locator("img[src=x]").count() == 0


def test_the_time_slider_steps_through_a_series_on_one_scale(tmp_path, page, expect, odis):
    cube = save_cube(tmp_path / "t1.cube.ome.tiff")
    for number in (2, 3):
        save(replace(cube, bands=cube.bands / number), tmp_path / f"t{number}.cube.ome.tiff")
    with serve_cube(tmp_path) as server:
        page.goto(server.url)
        page.fill("#typed-area", "20,30")
        press(page, "Enter")
        page.select_option("#layer", "band")
        expect(page.locator("#scale .unit")).to_have_text("sensor signal")
        scale = page.locator("#scale").text_content()
        page.focus("#time")
        press(page, "End")
        expect(page.locator("#elapsed")).to_have_text("3 of 3")
        expect(page.locator("#viewer")).to_have_attribute("aria-busy", "false")
        value = float(page.locator("#legend .value").inner_text().split()[0])
        assert value == pytest.approx(cube.bands[10, 30, 20] / 3, rel=0.01)
        assert page.locator("#scale").text_content() == scale
        _, table = click_download(page, "Whole series as CSV")
    assert odis("spectrum", str(tmp_path), "--point", "20,30", "-o", "command.csv").code == 0
    assert table == (tmp_path / "command.csv").read_bytes()


def test_unmixing_and_colour_difference_are_the_commands(tmp_path, page, expect, odis):
    areas = ["a=0,0,2,2", "b=2,0,2,2", "c=0,3,2,2"]
    cube = partly_measured_cube(unit="reflectance")
    given = {"box_px": (0, 0, 2, 2), "mask_sha256": "", "quantity": "reflectance", "values": ()}
    known = {"known": (StatedArea(area="paper", spectrum="white", **given),)}
    save(replace(cube, metadata=cube.metadata.model_copy(update=known)), tmp_path / "a.tiff")

    def command_gives(option, references):
        words = [*(f"{option}={one}" for one in references), *(f"--rect={a}" for a in areas)]
        assert odis("map", "a.tiff", *words, "-o", "map.tif", "--overwrite").code == 0
        return (tmp_path / "map.csv").read_bytes()

    with serve_cube(tmp_path / "a.tiff") as server:
        page.goto(server.url)
        for count, text in enumerate(areas, start=1):
            page.fill("#typed-area", text)
            press(page, "Enter")
            expect(page.locator("#legend .name")).to_have_count(count)
        expect(page.locator("#given")).to_contain_text("not measured: paper as white")
        page.select_option("#layer", "delta-e")
        page.get_by_label("b is a reference").check()
        expect(page.locator("#scale .unit")).to_have_text("ΔE00 from b")
        assert click_download(page, "Map as CSV")[1] == command_gives("--delta-e-to", areas[1:2])
        page.select_option("#layer", "unmixed")
        expect(page.locator("#scale .unit")).to_contain_text("amount of a")
        assert click_download(page, "Map as CSV")[1] == command_gives("--unmix", areas)
