"""`odis capture` from end to end, through the real drivers."""

from pathlib import Path

import pytest

from odis_rig.analysis.metrics import psnr_db
from odis_rig.core.method import Solver
from odis_rig.files.pair_file import read_pair
from odis_rig.reconstruct.pipeline import reconstruct_pair
from tests.devices.rigs import SIMULATORS, demo_config, workshop  # noqa: F401

# ruff: noqa: F811

CAPTURE = ["capture", "--scene", "lab1", "--exposure", "500ms", "--json"]


def captured(odis, *options):
    return read_pair(Path(odis(*CAPTURE, *options).json["pairs"][0]))


@pytest.mark.parametrize("driver", SIMULATORS)
def test_a_pair_from_the_real_drivers_is_as_good_as_a_plain_one(odis, workshop, driver):
    shop = workshop(driver, region={"top": 944, "left": 944, "rows": 128, "columns": 128})
    shop.plug_in_camera()
    shop.plug_in_stage()
    shop.change("stage", safe_to_home=True)
    shop.store_profile()
    real, plain = captured(odis), captured(odis, "--simulate", "--profile", "bench")
    assert (real.acquisition.camera.driver, real.acquisition.stage.driver) == ("spinnaker", driver)
    assert real.acquisition.simulated
    assert shop.camera_is_free()
    truth = shop.bench.true_cube(0.5).bands
    real_db, plain_db = (
        psnr_db(reconstruct_pair(pair, Solver("guided")).bands, truth) for pair in (real, plain)
    )
    assert plain_db > 26
    assert real_db > plain_db - 0.3


def test_the_simulated_camera_follows_a_real_stage(odis, workshop):
    shop = workshop()
    shop.plug_in_stage()
    shop.change("camera", driver="simulated")
    shop.store_profile()
    refused = odis(*CAPTURE)
    assert (refused.code, shop.simulator.targets_mm) == (1, [])
    assert "odis stage home" in refused.err
    odis("stage", "home")
    followed, plain = captured(odis), captured(odis, "--simulate", "--profile", "bench")
    assert followed.dispersed == pytest.approx(plain.dispersed, rel=0.1)
    assert followed.dispersed != pytest.approx(plain.pan, rel=0.1)


def test_a_sweep_with_no_room_is_refused_before_homing_and_one_with_room_is_taken(odis, workshop):
    shop = workshop()
    shop.plug_in_camera()
    shop.plug_in_stage()
    shop.change("stage", safe_to_home=True)
    shop.store_profile()
    assert "No room" in odis(*CAPTURE, "--planes", "9", "--travel", "1mm").err
    assert "Not homed" in odis("stage", "where").out
    assert len(captured(odis, "--planes", "5", "--count", "2").frames) == 4


@pytest.mark.parametrize("mishap", ["stall", "limit"])
def test_a_capture_never_drives_into_an_obstacle_again(odis, workshop, mishap):
    shop = workshop()
    shop.plug_in_camera()
    shop.open_stage(safe_to_home=True).close()
    shop.store_profile()
    shop.simulator.next_mishap = mishap
    run = odis(*CAPTURE)
    assert (run.code, len(shop.simulator.targets_mm)) == (1, 1)
    assert "nothing blocks the carriage" in run.err
    assert shop.camera_is_free()


def test_a_capture_completes_on_micro_manager_s_demo_devices(odis):
    devices = ["--camera", "micromanager", "--stage", "micromanager", "--config", demo_config()]
    assert odis("init", *devices, "--axis", "X", "--limits", "-1mm:8mm").code == 0
    pair = captured(odis, "--exposure", "10ms")
    assert pair.pan.shape == pair.dispersed.shape == (512, 512)
    assert pair.acquisition.camera.model == "DemoCamera DCam"
    assert pair.acquisition.dispersed.position_mm == pytest.approx(7, abs=0.005)
