"""In real Chromium: from an uncalibrated rig to a reflectance cube and a datasheet.

One drawn rig is tried. Set ODIS_TEST_RIGS=0,1,2 to try others.
"""

import json
import os

import numpy as np
import pytest

from odis_rig.analysis.metrics import spectral_angle_deg
from odis_rig.core.calibration_record import KINDS
from odis_rig.files.cube_file import read_cube
from odis_rig.live.serving import serve_rig
from odis_rig.simulation.scenes.targets import chart_patches
from tests.live.browser import downloaded, needs_chromium, press, run_step
from tests.live.rigs import small_rig

pytestmark = needs_chromium
SHAPE = 256, 256


def patch_spectra(cube):
    """Of each patch's middle."""
    patches = (cube.bands[:, rows, columns] for rows, columns in chart_patches(SHAPE))
    return np.transpose([patch[:, 8:-8, 8:-8].mean(axis=(1, 2)) for patch in patches])


@pytest.mark.parametrize("rig_seed", os.environ.get("ODIS_TEST_RIGS", "1").split(","))
def test_the_page_alone_gives_the_chart_s_reflectance(
    tmp_path,
    page,
    expect,
    rig_seed,
):
    with (
        small_rig(SHAPE, rig_seed=int(rig_seed)) as rig,
        serve_rig(rig, tmp_path, exposure_s=0.1, method="guided") as server,
    ):
        page.goto(server.url)
        page.click("#standing")
        for kind in KINDS:
            assert run_step(page, kind).startswith("Good"), kind
            expect(page.locator("#step-plot")).to_be_visible()
        expect(page.locator("#standing")).to_have_text("Calibrated just now")
        assert run_step(page, "datasheet").startswith("The rig passes")
        name, sheet = downloaded(page, page.locator("#sheet-json").click)
        assert sheet == (tmp_path / name).read_bytes()
        assert json.loads(sheet)["passed"]
        expect(page.locator("#sheet-simulated")).to_be_visible()
        assert "not measured" not in page.inner_text("#sheet-rows")

        page.reload()
        expect(page.locator("#open-datasheet")).to_contain_text("Good")
        expect(page.locator("#step-cards-said")).to_contain_text("Add black card")
        page.check("#set-cards")
        expect(page.locator("#open-cards")).to_contain_text("In place")
        page.uncheck("#set-cards")  # The chart lies on black, and they would cover its sides.
        page.select_option("#simulated-scene", "chart")
        page.click("#step-next")
        page.click("#auto")
        page.click("#auto-planes")
        expect(page.locator("#capture")).to_have_text("Capture a sweep")
        page.click("#capture")
        page.click("#reconstruct")
        expect(page.locator("#viewer-said")).to_have_text("Saved scene_001.cube.ome.tiff.")
        truth = rig.bench.true_reflectance()
    cube = read_cube(tmp_path / "scene_001.cube.ome.tiff")
    assert cube.metadata.unit == "reflectance"
    angle_deg = spectral_angle_deg(patch_spectra(cube), patch_spectra(truth)).mean()
    assert angle_deg < 5


def test_a_step_stores_nothing_if_stopped_and_a_bad_value_gets_its_remedy(tmp_path, page, expect):
    with small_rig(rig_seed=3) as rig, serve_rig(rig, tmp_path, exposure_s=0.1) as server:
        page.goto(server.url)
        page.click("#standing")
        page.click("#step-start")
        expect(page.locator("#step-text")).to_have_text("Put the cap on the lens.")
        expect(page.locator("#step-picture")).to_have_accessible_name("The cap on the lens")
        page.reload()
        expect(page.locator("#step-continue")).to_be_visible()
        expect(page.locator("#live-title")).to_have_text("Live")
        press(page, "Escape")
        expect(page.locator("#open-dark")).to_contain_text("Not done")
        assert not rig.bench.setup.capped

        rig.bench.truth = rig.bench.truth.model_copy(update={"read_noise_e": 30})
        assert run_step(page, "noise") == "Bad. Choose the camera's slowest readout and most bits."
        expect(page.locator("#standing")).to_contain_text("1 bad")
        read_noise = page.locator("#step-figures [data-level=bad]").text_content()
        assert float(read_noise.split()[0]) == pytest.approx(30, rel=0.1)
        assert run_step(page, "datasheet").startswith("The rig fails. The rig is not calibrated")
