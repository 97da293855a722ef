"""The fake must refuse what the real SDK refuses, or the driver's tests prove nothing."""

import numpy as np
import pytest

from odis_rig.simulation.hardware.pyspin.node_tables import device_nodes
from odis_rig.simulation.hardware.pyspin.nodes import NodeMap, SpinnakerException


@pytest.fixture
def shop(workshop):
    shop = workshop()
    shop.plug_in_camera().nodes["Width"].value = shop.device.nodes["Height"].value = 16
    shop.system = shop.pyspin.System.GetInstance()
    shop.cameras = shop.system.GetCameras()
    shop.camera = shop.cameras.GetByIndex(0)
    shop.camera.Init()
    shop.node = shop.camera.GetNodeMap().GetNode
    return shop


def error_code(call, *arguments):
    try:
        call(*arguments)
    except SpinnakerException as error:
        return error.errorcode
    return None


def test_nodes_keep_their_names_types_locks_and_ranges(shop):
    spin, node = shop.pyspin, shop.node
    assert not spin.IsAvailable(node("GammaEnable"))
    assert not spin.IsAvailable(spin.CIntegerPtr(node("Gain")))
    assert error_code(spin.CFloatPtr(node("ExposureTime")).SetValue, 1000.0) == -2006
    assert error_code(spin.CFloatPtr(node("BlackLevel")).SetValue, 99.0) == -2002
    assert error_code(spin.CCommandPtr(node("TriggerSoftware")).Execute) == -2006
    assert spin.CFloatPtr(node("ExposureTime")).GetMax() < 60_000
    shop.camera.BeginAcquisition()
    assert error_code(spin.CIntegerPtr(node("Width")).SetValue, 32) == -2006


def test_a_selector_decides_which_value_a_node_shows(shop):
    nodes = NodeMap(device_nodes("Blackfly S", lambda: False), lambda call: None)
    spin, node = shop.pyspin, nodes.GetNode
    engine, binning = (
        spin.CEnumerationPtr(node("BinningSelector")),
        spin.CIntegerPtr(node("BinningVertical")),
    )

    def binning_of(entry):
        engine.SetIntValue(engine.GetEntryByName(entry).GetValue())
        return binning.GetValue()

    assert [binning_of(entry) for entry in ("ISP", "Sensor", "All")] == [1, 2, 2]
    binning.SetValue(4)
    assert [binning_of(entry) for entry in ("ISP", "Sensor", "All")] == [2, 2, 4]
    spin.CBooleanPtr(node("IspEnable")).SetValue(False)
    assert binning_of("All") == 2
    assert error_code(binning.SetValue, 4) == -2002
    assert error_code(spin.CIntegerPtr(node("DecimationVertical")).SetValue, 2) == -2006
    assert error_code(spin.CFloatPtr(node("BlackLevel")).SetValue, 2.0) == -2006


def test_the_life_cycle_is_enforced_and_a_released_buffer_goes_bad(shop):
    assert error_code(shop.camera.GetNextImage, 1) == -1010
    assert error_code(shop.camera.EndAcquisition)
    shop.camera.BeginAcquisition()
    image = shop.camera.GetNextImage(1)
    pixels, kept = image.GetNDArray(), image.GetNDArray().copy()
    assert pixels.dtype == np.uint8
    assert error_code(shop.camera.EndAcquisition)
    image.Release()
    assert not np.array_equal(pixels, kept)
    shop.device.nodes["TriggerMode"].value = "On"
    assert error_code(shop.camera.GetNextImage, 1) == -1011
    assert error_code(shop.camera.DeInit) == -1004
    shop.cameras.Clear()
    assert error_code(shop.system.ReleaseInstance) == -1004
    del shop.camera
    assert error_code(shop.system.ReleaseInstance) is None
