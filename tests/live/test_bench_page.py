"""In real Chromium: the readings, the stage and live colour, on simulated and on fake hardware."""

import re
from threading import Event

import pytest

from odis_rig.files.pair_file import read_pair
from odis_rig.live.serving import serve_rig
from odis_rig.rig.opening import open_rig
from tests.devices.rigs import workshop  # noqa: F401
from tests.live.browser import (
    add_areas,
    after_frames,
    enter,
    needs_chromium,
    press,
    remedy,
    run_step,
)
from tests.live.rigs import ask, small_rig, wait_until
from tests.store.stored import store_truth

# ruff: noqa: F811

pytestmark = needs_chromium
NUMBER = re.compile(r"\d\.\d+")


def serving(rig, folder, exposure_s=0.3):
    return serve_rig(rig, folder, exposure_s=exposure_s, method="guided")


def activity(server):
    return ask(server, "GET", "/api/state")[1]["rig"]["activity"]


def test_wells_that_fill_below_the_converter_s_top_count_as_clipped(tmp_path, page, expect):
    with small_rig((128, 128), rig_seed=0) as rig, serving(rig, tmp_path, 0.1) as server:
        page.goto(server.url)
        clipped = page.locator("#clipped")
        expect(clipped).to_have_text("none")
        enter(page, "#exposure", "2s")
        expect(clipped).to_have_text(NUMBER)
        pixels, clip_dn = rig.bench.frame(0, 2), rig.bench.true_calibration(2).values.clip_level_dn
        assert pixels.max() < rig.instrument.camera.settings.max_dn
        share = float(clipped.inner_text().removesuffix("%")) / 100
        assert share == pytest.approx((pixels >= clip_dn).mean(), rel=0.2)
        page.select_option("#simulated-scene", "flat")
        expect(clipped).to_have_text("unknown")


def test_no_frame_is_said_to_need_no_cards(tmp_path, page, expect):
    with small_rig((160, 160)) as rig, serving(rig, tmp_path) as server:
        page.goto(server.url)
        said = page.locator("#cards-said p")
        remedy(page, "#cards-said", "Find it")
        expect(said).to_have_text("Add black card at the left and the right, as marked.")
        enter(page, "#exposure", "100us")
        expect(said).to_have_text("The picture is too dark to check the cards.")
        page.check("#set-cards")
        remedy(page, "#cards-said", "Set the exposure")
        expect(said).to_have_text("Both sides are dark.")


def test_the_meters_follow_a_rig_that_disperses_up_and_down(tmp_path, page, expect):
    def reading(selector):
        expect(page.locator(selector)).to_have_text(NUMBER)
        return float(re.search(r"−?[\d.]+", page.inner_text(selector))[0].replace("−", "-"))

    def at(plane):
        page.click(f"#{plane}")
        expect(page.locator(f"#{plane}")).to_have_attribute("aria-pressed", "true")
        after_frames(page, 5)
        return reading("#residual output")

    with (
        small_rig((224, 224), rig_seed=1, scene="pinholes") as rig,
        serving(rig, tmp_path) as server,
    ):
        page.goto(server.url)
        assert at("defocused") > 3 > at("conjugate") >= 0
        expect(page.locator("#residual button")).to_be_hidden()
        remedy(page, "#cards-said", "Find it")
        expect(page.locator("#cards-said")).to_have_text("Both sides are dark.")
        strips = ask(server, "GET", "/api/frame?cards=true")[1].headers["X-Readings"]
        assert re.findall(r'"side": "(\w+)"', strips) == ["top", "bottom"]
        sharp_px = at("conjugate")
        assert at("defocused") > 3
        assert reading("#residual button") == pytest.approx(sharp_px, abs=0.1)
        at("conjugate")
        bests = page.locator(".meter button").all_inner_texts()
        enter(page, "#exposure", "4ms")
        expect(page.locator("#highlights")).to_have_text(re.compile("^[01]%"))
        dim_bests = page.locator(".meter button").all_inner_texts()
        after_frames(page, 15)
        assert page.locator(".meter button").all_inner_texts() == dim_bests
        assert [float(NUMBER.search(one)[0]) for one in dim_bests] == pytest.approx(
            [float(NUMBER.search(one)[0]) for one in bests], abs=0.1
        )


def test_esc_closes_a_menu_or_a_polygon_and_spares_the_sweep(tmp_path, page, expect, monkeypatch):
    with small_rig((96, 96), scene="chart") as rig, serving(rig, tmp_path) as server:
        page.goto(server.url)
        enter(page, "#planes", "2.5")
        expect(page.locator("#capture-said")).to_have_text("Planes should be a whole number.")
        page.fill("#notes", "f/8, <b>halogen</b>")
        page.click("#auto-planes")
        expect(page.locator("#capture-said")).to_contain_text("Chose 5 planes. At 300 ms")
        expect(page.locator("#planes")).to_have_value("5")
        enter(page, "#planes", "3")
        expect(page.locator("#cube-quick")).to_be_visible()
        expect(page.locator("#cube-cover")).to_be_hidden()
        expect(page.locator("#capture-notes")).to_have_text("Notes: f/8, <b>halogen</b>")
        expect(page.locator("#captures")).to_contain_text("f/8, <b>halogen</b>")

        camera, carry_on, counted = rig.instrument.camera, Event(), []
        expose = camera.expose

        def slowly(exposure_s):
            if rig.instrument.camera is not camera:  # It is a capture's frame.
                counted.append(exposure_s)
                assert len(counted) == 1 or carry_on.wait(120)
            return expose(exposure_s)

        monkeypatch.setattr(camera, "expose", slowly)
        page.click("#capture-again")
        expect(page.locator("#progress")).to_have_attribute("value", re.compile(r"^0\.33"))
        page.click("#tab-viewer")
        page.click("#downloads summary")
        press(page, "Escape")
        expect(page.locator("#downloads div").first).to_be_hidden()
        page.click("#tool-polygon")
        page.click("#cube-view canvas")
        expect(page.locator("#drawing-hint")).to_be_visible()
        press(page, "Escape")
        expect(page.locator("#drawing-hint")).to_be_hidden()
        carry_on.set()
        expect(page.locator("#capture-said")).to_have_text("Saved scene_002.tiff.")
    assert len(read_pair(tmp_path / "scene_002.tiff").frames) == 2


def test_the_picture_fills_most_of_the_screen_and_no_text_is_small(tmp_path, page, expect):
    smallest_px = """() => Math.min(...[...document.body.querySelectorAll("*")]
        .map((one) => parseFloat(getComputedStyle(one).fontSize)))"""
    with small_rig((96, 96), scene="chart") as rig, serving(rig, tmp_path) as server:
        page.goto(server.url)
        page.click("#capture")
        expect(page.locator("#plot")).to_contain_text("nm")
        for tab, picture in ("viewer", "#cube-view"), ("live", "#live-view"):
            page.click(f"#tab-{tab}")
            box = page.locator(picture).bounding_box()
            assert box["width"] * box["height"] > 1366 * 768 / 2
            assert page.evaluate("document.documentElement.scrollHeight") == 768
        assert page.evaluate(smallest_px) == 13


def test_live_colour_follows_the_scene_until_stop_or_a_closed_page(
    tmp_path, page, expect, monkeypatch
):
    monkeypatch.setattr("odis_rig.live.live_colour.PATIENCE_S", 600)

    def start():
        page.click("#live-colour")
        expect(page.locator("#cube-quick")).to_have_text("Live preview, not saved")

    def value():
        return float(page.inner_text("#legend .value").split()[0])

    with small_rig((96, 96), scene="chart") as rig, serving(rig, tmp_path) as server:
        page.goto(server.url)
        start()
        add_areas(page, "38,55,4,4")
        expect(page.locator("#plot .spectrum")).to_have_count(1)
        bright = value()
        rig.bench.show(lux=rig.bench.setup.lux / 2)
        wait_until(lambda: "±" in page.inner_text("#legend") and value() < 0.6 * bright)
        page.click("#stop")
        expect(page.locator("#cube-quick")).to_have_text("Last live preview, not saved")
        assert activity(server) is None
        page.click("#tab-live")
        start()
        wait_until(lambda: activity(server) == "Live colour")
        page.goto("about:blank")
        wait_until(lambda: activity(server) is None)
    assert list(tmp_path.iterdir()) == []


def test_a_new_calibration_is_taken_up_at_once(tmp_path, page, expect):
    with small_rig(rig_seed=1) as rig, serving(rig, tmp_path) as server:
        page.goto(server.url)
        expect(page.locator("#standing")).to_have_text("Not calibrated")
        expect(page.locator("#capture-said")).to_contain_text("only nominal")
        store_truth(rig.bench)
        expect(page.locator("#standing")).to_have_text("4 of 6 steps calibrated just now")
        expect(page.locator("#capture-said")).to_be_empty()
        expect(page.locator("#cards-said")).to_contain_text("the top and the bottom")
        page.clock.set_fixed_time(rig.bench.clock.now().timestamp() + 3 * 86_400 + 60)
        expect(page.locator("#standing")).to_contain_text("3 days ago")


def test_a_real_rig_is_homed_calibrated_and_reconnected(tmp_path, page, expect, workshop):
    shop = workshop("smc100")
    shop.plug_in_camera()
    shop.pyspin.SIMULATED = False
    shop.plug_in_stage()
    shop.store_profile()
    with open_rig("bench") as rig, serving(rig, tmp_path, 0.1) as server:
        page.goto(server.url)
        expect(page.locator("#capture-said p")).to_contain_text("no cube until")
        expect(page.locator("#stage-said p")).to_have_text("The stage is not homed.")
        expect(page.locator("#rig-simulated, #simulator")).to_have_count(2)
        assert not page.locator("#rig-simulated:visible, #simulator:visible").count()
        page.click("#capture")
        expect(page.locator("#capture-said p")).to_contain_text("not homed, so it has not moved.")
        page.once("dialog", lambda dialog: dialog.dismiss())
        remedy(page, "#capture-said", "Home the stage")
        assert not rig.instrument.stage.is_referenced()
        page.once("dialog", lambda dialog: dialog.accept())
        remedy(page, "#stage-said", "Home the stage")
        expect(page.locator("#position")).to_have_text(NUMBER)
        expect(page.locator("#activity")).to_be_empty()

        page.click("#capture")
        expect(page.locator("#cube-said p")).to_contain_text("had not been measured")
        expect(page.locator("#captures [data-level]")).to_have_text("The rig was not calibrated.")
        remedy(page, "#cube-said", "Calibrate")
        expect(page.locator("#step-title")).to_have_text("Dark signal")
        assert "cap" in run_step(page, "dark")
        expect(page.locator("#step-said [data-level=bad]")).to_be_visible()
        expect(page.locator("#standing")).to_have_text("Not calibrated")
        shop.bench.show(capped=True)
        assert run_step(page, "dark").startswith("Good")
        expect(page.locator("#standing")).to_contain_text("1 of 6")

        page.click("#tab-live")
        shop.device.plugged_in = False
        expect(page.locator("#camera-said button")).to_have_text("Reconnect")
        expect(page.locator("#live-title")).to_have_text("Last frame")
        shop.device.plugged_in, shop.device.streaming, shop.device.initialised = True, False, False
        remedy(page, "#camera-said", "Reconnect")
        expect(page.locator("#live-title")).to_have_text("Live")
        expect(page.locator("#camera-said")).to_be_empty()
    assert shop.camera_is_free()
