import pytest

from odis_rig.core.errors import DeviceError, InputError, ProfileError
from odis_rig.core.plan import Plan
from odis_rig.rig.capture import capture_pair
from odis_rig.rig.opening import open_rig
from odis_rig.simulation.hardware.pyspin.nodes import SpinnakerException
from odis_rig.simulation.options import SimulationOptions
from tests.devices.rigs import workshop  # noqa: F401

# ruff: noqa: F811


@pytest.fixture
def shop(workshop):
    shop = workshop()
    shop.plug_in_camera()
    shop.plug_in_stage()
    shop.store_profile()
    return shop


def test_nothing_is_simulated_unasked():
    with pytest.raises(ProfileError, match=r"odis init.*`simulate=True`"), open_rig():
        pass
    with pytest.raises(DeviceError, match="`simulate=True`"), open_rig("prototype-apt"):
        pass


def test_simulate_keeps_a_real_profile_s_geometry_and_touches_no_device(shop):
    with open_rig("bench", simulate=True) as rig, open_rig("bench", simulate=True):
        assert rig.instrument.camera.expose(0.01).pixels.shape == (48, 64)
        assert rig.reopen().camera.info.driver == "simulated"
        assert rig.instrument.profile.name == "bench-simulated"
    assert (shop.port.received, shop.device.calls) == (b"", [])
    with (
        pytest.raises(InputError, match="is real"),
        open_rig(simulation=SimulationOptions(lux=9)),
    ):
        pass


def test_a_rig_homes_only_by_leave_and_is_left_at_rest(shop):
    with open_rig() as rig:
        assert not rig.instrument.stage.is_referenced()
        with pytest.raises(DeviceError, match="another odis process"), open_rig():
            pass
    with open_rig(home=True) as rig:
        shop.simulator.exchange(b"1PA20\r\n")
        assert shop.simulator.motion == "move"
    assert shop.simulator.motion is None
    assert shop.camera_is_free()


def test_a_stage_that_fails_to_open_frees_the_camera(shop):
    shop.port.close()
    with pytest.raises(DeviceError, match=r"no such port.*`simulate=True`"), open_rig():
        pass
    assert shop.camera_is_free()


def test_reopen_brings_a_dropped_camera_back(shop):
    with open_rig() as rig:
        shop.device.plugged_in = False
        with pytest.raises(DeviceError, match="No FLIR camera"):
            rig.reopen()
        shop.device.plugged_in, shop.device.streaming, shop.device.initialised = True, False, False
        assert rig.reopen().camera.expose(0.01).pixels.shape == (48, 64)
    assert shop.camera_is_free()


def test_a_camera_fault_leaves_a_grbl_board_its_reference(workshop):
    shop = workshop("grbl")
    device = shop.plug_in_camera()
    shop.plug_in_stage()
    shop.store_profile()
    with open_rig(home=True) as rig:
        device.failures["GetNextImage"] = SpinnakerException("The camera was removed", -1010)
        pair = capture_pair(rig, Plan(scene="s", exposure_s=0.1))
    assert pair.acquisition.dispersed.position_mm == pytest.approx(shop.far_mm)
    assert (device.calls.count("Init"), shop.port.received.count(b"$$")) == (2, 1)


def test_a_stage_that_stopped_answering_is_reopened(shop):
    with open_rig(home=True) as rig:
        rig.instrument.stage.close()
        assert rig.reopen().stage.move_to(1) == 1
