"""The Spinnaker driver on the strict fake, with each fault that users of the SDK report."""

import sys

import numpy as np
import pytest

from odis_rig.core.errors import DeviceError, FrameError, InputError
from odis_rig.devices.spinnaker import sdk
from odis_rig.simulation.hardware.pyspin.device import Device
from odis_rig.simulation.hardware.pyspin.nodes import SpinnakerException
from tests.devices.rigs import press_ctrl_c

BLACK_DN = 0.02 * 2**16


@pytest.fixture
def shop(workshop):
    shop = workshop()
    shop.plug_in_camera()
    return shop


def signal_dn(frame):
    return frame.pixels.mean() - BLACK_DN


def assert_as_plain(shop, frame):
    plain = shop.bench.camera.expose(frame.exposure.exposure_s)
    assert signal_dn(frame) == pytest.approx(signal_dn(plain), rel=0.01)
    assert np.corrcoef(frame.pixels.ravel(), plain.pixels.ravel())[0, 1] > 0.95


@pytest.mark.parametrize("family", ["Grasshopper3", "Blackfly S"])
def test_half_a_second_gives_a_raw_frame_whatever_the_frame_rate_switch_is_called(shop, family):
    shop.plug_in_camera(family=family)
    camera = shop.open_camera()
    frame = camera.expose(0.5)
    assert_as_plain(shop, frame)
    assert frame.exposure.exposure_s == pytest.approx(0.5, abs=5e-6)
    assert frame.exposure.exposure_s != 0.5  # as the camera rounded it
    assert frame.exposure.temperature_c == 38.0
    assert camera.settings.max_dn == 65532
    assert camera.exposure_range_s() == pytest.approx((20e-6, 30))
    for exposure_s in camera.exposure_range_s():
        assert camera.expose(exposure_s).exposure.exposure_s == pytest.approx(exposure_s, rel=1e-3)


@pytest.mark.parametrize("family", ["Grasshopper3", "Blackfly S"])
def test_gain_binning_and_region_are_set_and_undone_by_the_next_program(shop, family):
    shop.plug_in_camera(family=family)
    camera = shop.open_camera(binning=2, gain_db=6)
    binned = camera.expose(0.02)
    camera.close()
    shop.device.nodes["TriggerMode"].value = "On"
    plain = shop.open_camera(binning=1, gain_db=0).expose(0.02)
    assert binned.pixels.shape == (24, 32)
    assert signal_dn(binned) / signal_dn(plain) == pytest.approx(8, rel=0.02)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"gain_db": 40}, "Gain cannot be 40: it goes from 0 to 24"),
        ({"black_level_percent": 50}, "BlackLevel"),
        ({"region": {"rows": 48, "columns": 60}}, "Width .* steps of 8"),
        ({"region": {"top": 2000, "rows": 48, "columns": 64}}, "OffsetY"),
        ({"binning": 8}, "BinningVertical"),
    ],
)
def test_a_setting_out_of_range_is_refused_with_the_limits(shop, changes, named):
    with pytest.raises(InputError, match=named):
        shop.open_camera(**changes)
    assert shop.camera_is_free()


def test_a_blackfly_s_depth_and_binning_mode_are_set_and_recorded(shop):
    device = shop.plug_in_camera(family="Blackfly S")
    camera = shop.open_camera(binning=2)
    now = camera.settings
    assert {"AdcBitDepth=Bit14", "BinningVerticalMode=Sum"} <= set(now.others)
    released = now.model_copy(update={"others": ("BlackLevelClampingEnable=True",)})
    assert now.gives_frames_like(released)
    shallower = released.model_copy(update={"others": (*released.others, "AdcBitDepth=Bit10")})
    assert now.changed_others(shallower) == ["AdcBitDepth=Bit10", "AdcBitDepth=Bit14"]
    assert "AcquisitionStatus" not in device.nodes
    counters = [camera.expose(0.002).exposure.frame_counter for _ in range(3)]
    assert counters == [2, 3, 4]  # no trigger came too early


def leave(device, **values):
    """Write nodes in this order, as another program would."""
    for name, value in values.items():
        assert not device.nodes[name].locked()
        device.nodes[name].value = value
        device.nodes[name].written()


@pytest.mark.parametrize("binning", [1, 2, 4])
@pytest.mark.parametrize(
    "left",
    [
        {"BinningSelector": "ISP"},
        {"BinningSelector": "Sensor"},
        {"BinningVertical": 2, "BinningHorizontal": 2, "BinningSelector": "Sensor"},
        {"IspEnable": False},
    ],
)
def test_the_total_binning_is_the_profiles_whichever_engine_was_selected(shop, left, binning):
    device = shop.plug_in_camera(family="Blackfly S")
    leave(device, **left)
    frame = shop.open_camera(binning=binning).expose(0.01)
    plain = shop.bench.camera.expose(0.01)
    assert signal_dn(frame) / signal_dn(plain) == pytest.approx(binning**2, rel=0.03)
    assert device.nodes["BinningHorizontal"].read_for("All") == binning
    assert device.nodes["IspEnable"].value == (binning == 4)


def test_a_decimation_that_was_left_on_is_undone(shop):
    device = shop.plug_in_camera(family="Blackfly S")
    leave(device, BinningSelector="All", BinningVertical=1, BinningHorizontal=1)
    leave(device, DecimationSelector="All", DecimationVertical=2)
    leave(device, DecimationSelector="Sensor")
    assert shop.open_camera(binning=2).expose(0.01).pixels.shape == (24, 32)
    assert device.nodes["DecimationVertical"].value == 1


def test_the_serial_number_chooses_the_camera(shop):
    shop.plug_in_camera(other := Device(shop.bench, serial="17000002"))
    with pytest.raises(DeviceError, match=r"several.*17000001.*17000002"):
        shop.open_camera()
    with pytest.raises(DeviceError, match="serial 5"):
        shop.open_camera(serial=5)
    assert shop.open_camera(serial=17000002).info.serial == "17000002"
    assert other.streaming
    assert "Init" not in shop.device.calls


def test_a_colour_camera_and_a_gamma_that_stays_on_are_refused(shop):
    shop.device.nodes["GammaEnabled"].locked = lambda: True
    with pytest.raises(DeviceError, match="GammaEnabled"):
        shop.open_camera()
    shop.device.nodes["PixelColorFilter"].value = "BayerRG"
    with pytest.raises(DeviceError, match="colour"):
        shop.open_camera()


def test_a_write_that_does_not_hold_is_noticed(shop):
    gain = shop.device.nodes["Gain"]
    gain.written = lambda: setattr(gain, "value", 12.0)
    with pytest.raises(DeviceError, match="keeps Gain at 12"):
        shop.open_camera()


def test_absent_chunks_and_optional_nodes_are_recorded_and_exposures_still_right(shop):
    for name in list(shop.device.nodes):
        if name.startswith(("Chunk", "AcquisitionStatus", "pgr", "DeviceTemp", "TriggerOverlap")):
            del shop.device.nodes[name]
    camera = shop.open_camera()
    for exposure_s in (0.4, 0.1, 0.1, 0.3):
        assert_as_plain(shop, frame := camera.expose(exposure_s))
    assert frame.exposure.temperature_c is None
    assert {"ChunkModeActive=True", "pgrHDRModeEnabled"} <= set(camera.settings.skipped)


@pytest.mark.parametrize("scale", [0, 0.05])
def test_an_exposure_chunk_in_other_units_is_not_believed(shop, scale):
    shop.device.chunk_exposure_scale = scale
    camera = shop.open_camera()
    assert_as_plain(shop, camera.expose(0.3))
    assert "ChunkExposureTime" in camera.settings.skipped


@pytest.mark.parametrize("arrivals_s", [[0, 0, 0], [0.1]])
def test_a_stale_frame_never_passes_for_the_next_one(shop, arrivals_s):
    camera = shop.open_camera()
    camera.expose(0.5)
    shop.bench.show(capped=True)
    for arrives_in_s in arrivals_s:
        shop.device.queue_stale_frame(arrives_in_s)
    shop.bench.show(capped=False)
    assert_as_plain(shop, camera.expose(0.5))


@pytest.mark.parametrize(
    ("mishap", "named"), [("missing", "no frame"), ("late", "no frame"), ("incomplete", "status 3")]
)
def test_a_lost_frame_is_reported_and_the_camera_goes_on_closes_and_reopens(shop, mishap, named):
    camera = shop.open_camera()
    camera.expose(0.1)
    shop.bench.show(capped=True)
    shop.device.frame_mishaps.append(mishap)
    started_s = shop.clock.monotonic_s()
    with pytest.raises(FrameError, match=named) as kept:
        camera.expose(0.1)
    assert shop.clock.monotonic_s() - started_s < 2.5
    shop.bench.show(capped=False)
    assert_as_plain(shop, camera.expose(0.1))
    camera.close()
    assert kept.tb
    assert shop.camera_is_free()
    assert_as_plain(shop, shop.open_camera().expose(0.1))


def test_ctrl_c_ends_a_long_exposure_and_frees_the_camera(shop):
    camera = shop.open_camera()
    camera.expose(20)
    started_s = shop.clock.monotonic_s()
    shop.clock.after(1, press_ctrl_c)
    with pytest.raises(KeyboardInterrupt) as kept:
        camera.expose(20)
    camera.close()
    assert kept.tb
    assert shop.clock.monotonic_s() - started_s < 1.3
    assert shop.camera_is_free()


def test_an_error_from_any_call_leaves_the_camera_free(shop):
    shop.open_camera().close()
    calls = shop.device.calls
    for call in sorted(set(calls[: calls.index("IsStreaming")])):
        shop.plug_in_camera().failures[call] = SpinnakerException("Injected", -1001)
        with pytest.raises(DeviceError, match=r"FLIR camera.*Injected") as kept:
            shop.open_camera()
        assert shop.camera_is_free(), kept.value


def test_an_unplugged_camera_is_named_and_comes_back(shop):
    camera = shop.open_camera()
    shop.device.plugged_in = False
    with pytest.raises(DeviceError, match=r"removed.*USB 3"):
        camera.expose(0.1)
    camera.close()
    with pytest.raises(DeviceError, match="No FLIR camera is connected"):
        shop.open_camera()
    assert shop.pyspin.open_systems == 0


def test_a_small_usb_buffer_is_named_with_its_remedy(shop, monkeypatch, tmp_path):
    (limit := tmp_path / "usbfs_memory_mb").write_text("16\n")
    monkeypatch.setattr(sdk, "USB_BUFFER_FILE", limit)
    shop.device.failures["BeginAcquisition"] = SpinnakerException("Could not start", -1010)
    with pytest.raises(DeviceError, match=r"only 16 MB \(usbfs\).*echo 1000"):
        shop.open_camera()
    assert shop.camera_is_free()
    assert limit.read_text() == "16\n"


@pytest.mark.parametrize(
    ("source", "named"),
    [
        (None, "not installed.*spinnaker_python"),
        ("def spin(): ...", "pip uninstall pyspin"),
        ("raise ImportError('numpy.core.multiarray failed to import')", "another NumPy"),
        ("raise AttributeError('_ARRAY_API not found')", r'clone.*pip install \. "numpy<2"'),
        ("raise ImportError('libSpinnaker.so.4: cannot open')", "libraries.*same version"),
    ],
)
def test_a_missing_or_wrong_sdk_gets_directions(shop, monkeypatch, tmp_path, source, named):
    monkeypatch.delitem(sys.modules, "PySpin")
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    if source:
        (tmp_path / "PySpin.py").write_text(source)
    with pytest.raises(DeviceError, match=named):
        shop.open_camera()
