"""Redraws the PNG pictures of the manual: `python -m tools.manual_pictures`."""

import subprocess
from functools import partial
from io import BytesIO
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

from odis_rig.core.calibration_record import KINDS
from odis_rig.live.serving import serve_rig
from tests.live.browser import add_areas, after_frames, chromium, new_page, run_step
from tools.harness import scratch_home, simulated_rig
from tools.manual import follow

PICTURES = Path(__file__).resolve().parents[1] / "docs" / "pictures"
AREAS = "lemon=ellipse:50,410,50,36", "book=381,235,19,58", "orange=353,363,42,37"


def save_picture(source: Path | BytesIO, name: str) -> None:
    path = PICTURES / name
    # A palette would be smaller still, but would show bands that the cube does not have.
    picture = Image.open(source).convert("RGB").point(lambda level: 5 * round(level / 5))
    picture.save(path, optimize=True)
    print(f"{path}: {path.stat().st_size / 1000:.0f} kB")


def draw_tutorial() -> None:
    with scratch_home() as folder:
        tutorial = PICTURES.parent / "tutorials" / "simulator.md"
        follow(tutorial, partial(subprocess.check_call, cwd=folder, stdin=subprocess.DEVNULL))
        save_picture(folder / "odis_demo_001" / "demo.png", "demo.png")
        save_picture(folder / "spectra.png", "spectra.png")


def draw_bench_page() -> None:
    with (
        scratch_home() as scratch,
        simulated_rig((512, 512)) as rig,
        serve_rig(rig, scratch / "captures", exposure_s=0.5, method="guided") as server,
        chromium() as browser,
    ):
        page = new_page(browser)
        page.goto(server.url)
        page.click("#standing")
        for kind in KINDS:
            run_step(page, kind)
        page.click("#open-cards")
        after_frames(page, 20)
        save_picture(BytesIO(page.screenshot()), "calibrate.png")
        page.check("#set-cards")
        page.click("#step-next")
        page.fill("#scene", "Still life")
        page.fill("#planes", "5")
        page.click("#capture")
        page.click("#reconstruct")
        expect(page.locator("#viewer-said")).to_contain_text("Saved", timeout=600_000)
        add_areas(page, *AREAS)
        expect(page.locator("#plot .spectrum")).to_have_count(len(AREAS))
        expect(page.locator("#viewer")).to_have_attribute("aria-busy", "false")
        save_picture(BytesIO(page.screenshot()), "live.png")


if __name__ == "__main__":
    draw_tutorial()
    draw_bench_page()
