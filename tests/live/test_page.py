"""The page in real Chromium, as a user works it."""

import re
from dataclasses import replace

import pytest

from odis_rig import Solver, load_pair, reconstruct_pair, save
from odis_rig.core.calibration import Response
from odis_rig.core.cube import Fit
from odis_rig.files.cube_file import write_cube
from odis_rig.live.browser import opened_in_browser
from odis_rig.live.serving import serve_cube, serve_rig
from odis_rig.reconstruct.from_files import reconstruct_file
from tests.live.browser import enter, needs_chromium, select
from tests.live.rigs import refusal, save_pair, small_rig
from tests.simulation.benches import small_bench

pytestmark = needs_chromium

LABEL = '<img src=x onerror="document.title=1"> 场景/1'
NEAR_ZERO_PX = re.compile(r"^−?0\.[012]\d px")
OVER_ONE_PX = re.compile(r"^[1-9]\.\d\d px")


def align(page, expect):
    residual = page.locator("#residual output")
    expect(page.locator("#rig-simulated")).to_be_visible()
    expect(page.locator("#focus output")).to_have_text(re.compile(r"^\d"))
    page.select_option("#step", "1")
    page.click("#jog-up")
    expect(page.locator("#position")).to_have_text("11.000 mm")
    expect(residual).to_have_text(OVER_ONE_PX)
    page.click("#conjugate")
    expect(residual).to_have_text(NEAR_ZERO_PX)
    expect(page.locator("#track-scale small")).to_have_text(["0", "5", "10", "15", "20"])
    enter(page, "#go-to", "21")
    expect(page.locator("#stage-said")).to_contain_text("soft limits are 0 to 20 mm")
    enter(page, "#go-to", "10,25 mm")
    expect(page.locator("#position")).to_have_text("10.250 mm")
    expect(page.locator("#stage-said")).to_be_empty()


def stop_a_move(page, expect, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("odis_rig.simulation.devices.SPEED_MM_PER_S", 0.02)
        page.click("#defocused")
        expect(page.locator("#activity")).to_contain_text("Moving")
        page.keyboard.press("Escape")
        expect(page.locator("#activity")).to_be_empty()
    expect(page.locator("#position")).to_have_text(re.compile(r"^10\."))


def capture(page, expect):
    page.fill("#scene", LABEL)
    page.fill("#exposure", "400")
    page.click("#capture")
    expect(page.locator("#exposure-said")).to_contain_text("no unit")
    page.fill("#exposure", "400ms")
    page.click("#capture")
    expect(page.locator("#captures strong")).to_have_text([LABEL])
    expect(page.locator("#captures")).to_contain_text("400 ms")
    expect(page.locator("#captures [data-level]")).to_have_text("No fault was found.")
    expect(page.locator("#cube-title")).to_have_text(LABEL)
    expect(page.locator("#cube-simulated")).to_be_visible()
    expect(page.locator("#cube-quick")).to_be_visible()
    assert page.locator("img[src=x]").count() == 0


def plotted_heights(page, expect, count):
    """Of the first curve."""
    curves = page.locator("#plot .spectrum")
    expect(curves).to_have_count(count)
    return [-float(point.split(",")[1]) for point in curves.first.get_attribute("points").split()]


def test_from_alignment_to_a_plotted_spectrum(tmp_path, monkeypatch, page, expect):
    addresses = []
    with small_rig((160, 160), scene="pinholes", lux=1000, real_time=True) as rig:
        page.on("request", lambda request: addresses.append(request.url))
        with serve_rig(rig, tmp_path, exposure_s=0.2, method="guided") as server:
            page.goto(server.url)
            align(page, expect)
            stop_a_move(page, expect, monkeypatch)
            rig.bench.show(scene="chart")
            capture(page, expect)
            select(page, (0.42, 0.60))
            select(page, (0.37, 0.57), (0.47, 0.63))
            red_patch = plotted_heights(page, expect, 2)
            assert len(red_patch) == 21
            assert red_patch.index(max(red_patch)) >= 14
            page.locator("#band").fill("17")
            expect(page.locator("#wavelength")).to_have_text("620 nm")
            expect(page.locator("#scale .unit")).to_have_text("sensor signal")
            assert all(url.startswith(server.url.partition("#")[0]) for url in addresses)
        expect(page.locator("#offline-said")).to_contain_text("does not answer")

        cube = rig.bench.true_cube(0.4)
        path = tmp_path / "true.ome.tiff"
        write_cube(replace(cube, expected_error=cube.bands[0] / 4), path, overwrite=False)
        with serve_cube(path) as server:
            page.goto(server.url)
            page.select_option("#layer", "error")
            expect(page.locator("#cube-cover")).to_be_hidden()
            select(page, (0.42, 0.60))
            expect(page.locator("#plot")).to_contain_text("± expected error")
            x, y = map(int, page.locator("#legend .name").inner_text().split(","))
            assert (x, y) == pytest.approx((0.42 * 160, 0.60 * 160), abs=1)
            expect(page.locator("#legend")).to_contain_text(f"{cube.bands[10, y, x]:.3g} ±")
            expect(page.locator("#stop")).to_be_hidden()


def test_a_name_that_is_taken_again_shows_the_new_pair(tmp_path, page, expect):
    def capture_and_plot():
        page.click("#capture")
        expect(page.locator("#capture-said")).to_contain_text("Saved scene_001.tiff")
        expect(page.locator("#cube-quick")).to_be_visible()
        expect(page.locator("#cube-cover")).to_be_hidden()
        if not page.locator("#legend li").count():
            select(page, (0.42, 0.60))
        expect(page.locator("#legend .value")).to_contain_text("±")
        x, y = map(int, page.locator("#legend .name").inner_text().split(","))
        cube = reconstruct_pair(load_pair(tmp_path / "scene_001.tiff"), Solver(preview=True))
        shown = float(page.locator("#legend .value").inner_text().split()[0])
        assert shown == pytest.approx(cube.bands[10, y // 2, x // 2], rel=0.01)
        return shown

    with (
        small_rig((96, 96), scene="chart", lux=1000) as rig,
        serve_rig(rig, tmp_path, exposure_s=0.4, method="guided") as server,
    ):
        page.goto(server.url)
        first = capture_and_plot()
        (tmp_path / "scene_001.tiff").unlink()
        expect(page.locator("#viewer")).to_be_hidden()
        page.fill("#exposure", "100ms")
        assert capture_and_plot() < first / 2
        page.click("#tab-captures")
        expect(page.locator("#captures li:visible")).to_have_count(1)
        assert "deleted or replaced" in refusal(server, "cube", view={"version": 0})


def test_areas_stay_where_they_were_chosen(tmp_path, page, expect):
    def show(scene, size):
        page.click("#tab-captures")
        page.locator("#captures button", has_text=scene).click()
        expect(page.locator("#cube-notes")).to_contain_text(size)
        expect(page.locator("#cube-cover")).to_be_hidden()

    with small_rig((96, 96), scene="chart") as rig:
        save_pair(rig, tmp_path / "quick.tiff")
        save_pair(rig, tmp_path / "full.tiff")
        reconstruct_file(tmp_path / "full.tiff", solver=Solver("guided"))
        with serve_rig(rig, tmp_path, exposure_s=0.4, method="guided") as server:
            page.goto(server.url)
            show("full", "96 × 96")
            select(page, (11.5 / 96, 21.5 / 96), (30.5 / 96, 32.5 / 96))
            select(page, (41.5 / 96, 57.5 / 96))
            areas = page.locator("#legend .name")
            expect(areas).to_have_text(["11,21,20,12", "41,57"])
            show("quick", "48 × 48")
            page.reload()
            expect(page.locator("#cube-quick")).to_be_visible()
            expect(areas).to_have_text(["11,21,20,12", "41,57"])
            show("full", "96 × 96")
            expect(areas).to_have_text(["11,21,20,12", "41,57"])


def test_bands_and_cubes_are_labelled_as_the_commands_do(tmp_path, page, expect):
    bench = small_bench((40, 40))
    cube, path = bench.true_cube(0.4), tmp_path / "cube.tiff"
    response = Response(unit="reflectance", factors=(1,) * 21, weak_bands_nm=(450, 460))
    marks = {
        "calibration": bench.true_calibration(0.4).values.model_copy(update={"response": response}),
        "fit": Fit(rounds=2, ending="interrupted", residual=0.1),
    }
    save(replace(cube, metadata=cube.metadata.model_copy(update=marks)), path)
    with serve_cube(path) as server:
        page.goto(server.url)
        expect(page.locator("#cube-unfinished")).to_have_text("Unfinished: interrupted")
        expect(page.locator("#caution")).to_contain_text("light at 452.5, 460 nm")
        expect(page.locator("#plot .weak")).to_have_count(2)
        for band, label in {"0": "452.5 nm, weak", "2": "470 nm", "20": "647.5 nm"}.items():
            page.locator("#band").fill(band)
            expect(page.locator("#wavelength")).to_have_text(label)


def test_an_old_frame_is_not_called_live(tmp_path, page, expect):
    with (
        small_rig(real_time=True, lux=10) as rig,
        serve_rig(rig, tmp_path, exposure_s=0.05, method="guided") as server,
    ):
        page.goto(server.url)
        status, title = page.locator("#live-status"), page.locator("#live-title")
        expect(status).to_have_text("96 × 64 px")
        page.fill("#exposure", "3s")
        page.keyboard.press("Enter")
        expect(status).to_contain_text("This frame of 50 ms began")
        expect(title).to_have_text("Last frame")
        expect(status).to_contain_text("This frame of 3 s began")
        page.fill("#exposure", "50ms")
        page.keyboard.press("Enter")
        expect(title).to_have_text("Live")


def test_the_private_file_leads_the_browser_to_the_cube(tmp_path, monkeypatch, page, expect):
    write_cube(small_bench((16, 16)).true_cube(0.5), tmp_path / "a.ome.tiff", overwrite=False)
    with serve_cube(tmp_path / "a.ome.tiff") as server:
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setattr("webbrowser.open", lambda file: page.goto(file, wait_until="commit"))
        with opened_in_browser(server.url):
            expect(page.locator("#cube-view canvas")).to_be_visible()
        assert page.url == server.url
