"""A page in the system's Chromium."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
_PATIENCE_MS = 120_000
needs_chromium = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"), reason="Chromium is not on the PATH"
)


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


def new_page(browser):
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.set_default_timeout(_PATIENCE_MS)
    return page


def select(page, start, end=None):
    """Click or drag on a square cube, at (x, y) as shares of its side."""
    box = page.locator("#cube-view canvas").bounding_box()
    side = min(box["width"], box["height"])
    left, top = box["x"] + (box["width"] - side) / 2, box["y"] + (box["height"] - side) / 2
    page.mouse.move(left + start[0] * side, top + start[1] * side)
    page.mouse.down()
    if end:
        page.mouse.move(left + end[0] * side, top + end[1] * side)
    page.mouse.up()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def enter(page, field, text):
    page.fill(field, text)
    page.press(field, "Enter")


def add_areas(page, *texts):
    for text in texts:
        count = page.locator("#legend > li").count()
        enter(page, "#typed-area", text)
        page.locator("#legend > li").nth(count).wait_for()


def choose_file(page, button, path):
    with page.expect_file_chooser() as chooser:
        page.click(button)
    chooser.value.set_files(path)


def downloaded(page, act):
    with page.expect_download() as started:
        act()
    return started.value.suggested_filename, Path(started.value.path()).read_bytes()


def click_download(page, name):
    page.click("#downloads summary")
    return downloaded(page, page.get_by_role("button", name=name).click)


def remedy(page, slot, label):
    page.locator(slot).get_by_role("button", name=label).click()


def after_frames(page, count):
    for _ in range(count):
        with page.expect_response(lambda response: "/api/frame" in response.url):
            pass


def run_step(page, step, answer=lambda instruction: "#step-continue"):
    """Start a step of the calibration, and attend to it. Returns what it then says."""
    page.click(f"#open-{step}")
    ended = []
    page.on("requestfinished", lambda request: ended.append(request.url.rpartition("/")[2]))
    page.click("#step-start")
    while not {"calibrate", "characterise"} & set(ended):
        if page.locator("#step-continue").is_visible():
            instruction = page.inner_text("#step-text")
            page.click(answer(instruction))
            page.locator("#step-text", has_text=instruction).wait_for(state="detached")
        page.wait_for_timeout(30)
    page.locator("#step-start[aria-disabled=false]").wait_for()
    return page.locator("#step-said p").inner_text()
