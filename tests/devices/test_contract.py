"""One contract for every camera and every stage. `odis doctor --hardware` runs the same."""

from contextlib import closing

import numpy as np
import pytest

from odis_rig.core.camera import Frame
from odis_rig.core.errors import DeviceError
from odis_rig.devices import contract
from odis_rig.devices.clock import RealClock
from odis_rig.devices.contract import departure_from_linearity
from odis_rig.devices.registry import open_camera, open_stage
from tests.devices.rigs import SIMULATORS, demo_config


@pytest.fixture(params=["simulated", "Grasshopper3", "Blackfly S", "micromanager"])
def camera_rig(request, workshop):
    shop = workshop()
    if request.param == "simulated":
        return shop.bench.camera, shop.profile, shop.clock
    if request.param != "micromanager":
        shop.plug_in_camera(family=request.param)
        return shop.open_camera(), shop.profile, shop.clock
    region = {"top": 8, "left": 16, "rows": 48, "columns": 64}
    shop.change("camera", driver="micromanager", config_file=demo_config(), region=region)
    camera = shop.enter_context(closing(open_camera(shop.profile.camera, RealClock())))
    return camera, shop.profile, RealClock()


@pytest.fixture(params=["simulated", *SIMULATORS, "micromanager"])
def stage_rig(request, workshop, monkeypatch, tmp_path):
    shop = workshop(request.param if request.param in SIMULATORS else "smc100")
    if request.param in SIMULATORS:
        return shop.open_stage(), shop.profile, shop.clock
    if request.param == "simulated":
        monkeypatch.setattr("odis_rig.simulation.devices.SPEED_MM_PER_S", 2.0)
        return shop.bench.stage, shop.profile, shop.clock
    monkeypatch.setattr(contract, "_TOO_QUICK_TO_STOP_S", 0.0)
    # On Windows, the demo stage's reporting thread can hold up a command for the whole of a move.
    start, config = "Property,Core,Initialize,1", tmp_path / "demo.cfg"
    text = demo_config().read_text(encoding="utf-8")
    config.write_text(text.replace(start, f"Property,XY,UsesCallbacks,No\n{start}"), "utf-8")
    shop.change("stage", driver="micromanager", config_file=config, axis="X")
    stage = shop.enter_context(closing(open_stage(shop.profile.stage, RealClock())))
    return stage, shop.profile, RealClock()


def test_every_camera_keeps_the_contract(camera_rig):
    for clause in contract.CAMERA_CONTRACT:
        assert clause(*camera_rig)
    camera = camera_rig[0]
    assert camera.info.simulated
    camera.close()
    camera.close()
    with pytest.raises(DeviceError, match="closed"):
        camera.expose(0.01)


def test_every_stage_keeps_the_contract(stage_rig):
    for clause in contract.STAGE_CONTRACT:
        assert clause(*stage_rig)
    stage = stage_rig[0]
    assert stage.is_referenced()
    assert 0 == stage.move_duration_s(0) < stage.move_duration_s(1) < stage.move_duration_s(-7)
    stage.close()
    stage.close()


def test_the_contract_catches_a_camera_that_recycles_its_buffer(workshop):
    shop = workshop()
    camera, buffer = shop.bench.camera, np.zeros((48, 64), np.uint16)
    expose = camera.expose

    def recycle(exposure_s):
        frame = expose(exposure_s)
        buffer[:] = frame.pixels
        return Frame(buffer, frame.exposure)

    camera.expose = recycle
    with pytest.raises(DeviceError, match="changed"):
        contract.frames_outlive_the_next_one(camera, shop.profile, shop.clock)


def test_the_contract_catches_a_stage_that_ignores_stop(workshop):
    shop = workshop()
    stage = shop.open_stage()
    stage.stop = lambda: None
    with pytest.raises(DeviceError, match="finished its move"):
        contract.stop_cancels_a_move(stage, shop.profile, shop.clock)


def test_linearity_tells_gamma_from_raw_frames(workshop):
    shop = workshop()
    device = shop.plug_in_camera()
    camera = shop.open_camera()
    assert departure_from_linearity(camera) < 0.005
    device.nodes["GammaEnabled"].value = True
    assert departure_from_linearity(camera) > 0.02
    shop.bench.show(capped=True)
    with pytest.raises(contract.InconclusiveError, match="too dark"):
        departure_from_linearity(camera)
