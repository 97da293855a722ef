"""Make docs/pictures/live.png from the simulated rig: `python -m tools.live_picture`."""

import tempfile
from io import BytesIO
from pathlib import Path

from PIL import Image, ImageOps
from playwright.sync_api import Page, expect

from odis_rig.live.serving import serve_rig
from odis_rig.rig.opening import open_rig
from odis_rig.simulation.options import SimulationOptions
from tests.live.browser import chromium_page

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "pictures" / "live.png"
REGIONS = {"lemon": "ellipse:50,410,50,36", "book": "381,235,19,58", "orange": "353,363,42,37"}


def press(page: Page, button: str) -> None:
    with page.expect_response(lambda response: response.request.method == "POST"):
        page.click(button)


def capture(page: Page, scene: str) -> None:
    page.fill("#scene", scene)
    press(page, "#capture")
    expect(page.locator("#cube-title")).to_have_text(scene)
    expect(page.locator("#cube-cover")).to_be_hidden()


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_rig(simulate=True, simulation=SimulationOptions(scene="chart", real_time=True)) as rig,
        serve_rig(rig, Path(scratch, "captures"), exposure_s=0.6, method="guided") as server,
        chromium_page(1440, 860) as page,
    ):
        page.goto(server.url)
        capture(page, "Colour chart")
        rig.bench.show(scene="still-life")
        page.check("#set-cards")
        page.fill("#planes", "5")
        capture(page, "Still life")
        page.click("#pause")  # leaves the processor to the solver
        page.click("#reconstruct")
        expect(page.locator("#cube-quick")).to_be_hidden(timeout=600_000)
        expect(page.locator("#cube-cover")).to_be_hidden()
        for name, place in REGIONS.items():
            page.fill("#typed-area", f"{name}={place}")
            page.keyboard.press("Enter")
            expect(page.locator("#legend")).to_contain_text(name)
        page.click("#pause")
        page.select_option("#step", "0.5")
        for meter in page.locator(".meter button").all():
            meter.click()
        for button in ["#jog-up"] * 3 + ["#jog-down"] * 4 + ["#conjugate"]:
            press(page, button)
            page.wait_for_timeout(2000)
        shot = Image.open(BytesIO(page.screenshot())).convert("RGB")
    # A palette would be smaller still, but would show bands that the cube does not have.
    ImageOps.posterize(shot, 6).save(PICTURE, optimize=True)
    print(f"{PICTURE}: {PICTURE.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
