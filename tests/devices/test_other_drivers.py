"""Micro-Manager, and drivers from other packages."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from odis_rig.core.errors import DeviceError, FrameError, InputError, ProfileError, TravelError
from odis_rig.devices.registry import driver_names, open_camera
from tests.devices.rigs import demo_config

PLUG_IN = """
from odis_rig.core.camera import DeviceInfo
from odis_rig.devices.stages.controller import Status

class Acme:
    info = DeviceInfo(driver="acme", model="Acme 1")
    def __init__(self, profile, clock): self.at_mm = profile.options["start_mm"]
    def status(self): return Status(self.at_mm, busy=False, referenced=True)
    def start_move(self, target_mm): self.at_mm = target_mm
    def halt(self): pass
    def close(self): pass
"""


def test_a_stage_from_an_entry_point_gets_the_soft_limits(workshop, tmp_path, monkeypatch):
    (tmp_path / "acme_stage.py").write_text(PLUG_IN)
    (package := tmp_path / "acme-1.0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: acme\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text(
        "[odis_rig.stages]\nacme = acme_stage:Acme\n[odis_rig.cameras]\nacme = acme_absent:Acme\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    shop = workshop()
    assert "acme" in driver_names("stage")
    stage = shop.open_stage(homed=False, driver="acme", options={"start_mm": 3.0})
    assert (stage.position_mm(), stage.move_to(7)) == (3, 7)
    with pytest.raises(TravelError):
        stage.move_to(21)
    with pytest.raises(DeviceError, match=r"cannot be loaded.*acme_absent"):
        shop.open_camera(driver="acme")
    with pytest.raises(ProfileError, match="spinnaker, micromanager, acme, simulated"):
        shop.open_camera(driver="spinaker")


def test_micro_manager_applies_and_records_the_profile(workshop):
    shop = workshop()
    options = {"PixelType": "8bit", "Gain": 2}
    camera = shop.open_camera(
        driver="micromanager", config_file=demo_config(), region=None, binning=2, options=options
    )
    stage = shop.open_stage(
        homed=False, driver="micromanager", config_file=demo_config(), limits_mm=(-1, 20)
    )
    assert stage.move_to(0.25) == 0.25
    with pytest.raises(DeviceError, match="out of range"):
        stage.move_to(7)
    stage.close()
    assert camera.expose(0.001).pixels.shape == (256, 256)
    assert (camera.settings.max_dn, camera.settings.region.rows) == (255, 512)
    assert "Gain=2" in camera.settings.others


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"options": {"PixelType": "32bitRGB"}}, "monochrome"),
        ({"options": {"Gian": 1}}, "Gian"),
        ({"gain_db": 3}, "camera.options"),
        ({"config_file": "absent.cfg"}, "no file absent.cfg"),
        ({"region": {"top": 976, "rows": 48, "columns": 64}}, "region"),
    ],
)
def test_micro_manager_refusals(workshop, changes, named):
    changes = {"driver": "micromanager", "config_file": demo_config(), "region": None, **changes}
    with pytest.raises((DeviceError, ProfileError), match=named):
        workshop().open_camera(**changes)


def test_micro_manager_without_its_extra_says_how_to_install_it(workshop, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymmcore_plus", None)
    shop = workshop()
    shop.change("camera", driver="micromanager", config_file=__file__)
    with pytest.raises(DeviceError, match=r'clone.*install "\.\[micromanager\]"'):
        open_camera(shop.profile.camera, shop.clock)


class FlirAdapter:
    """A core with the habits of Micro-Manager's Spinnaker adapter, around a 14-bit Grasshopper3."""

    # ruff: noqa: N802

    def __init__(self):
        self.properties = {"Serial Number": "17000001", "Binning": "Mode1", "Gain": "0.0000"}
        self.locked, self.binnings = set(), ("Mode0", "Mode1")
        self.exposure_ms, self.longest_ms, self.incomplete = 10.0, 30_000.0, False
        self.noise = np.random.default_rng(0)

    def __getattr__(self, name):
        answers = {
            "getCameraDevice": "Camera",
            "getDeviceLibrary": "SpinnakerCamera",
            "getNumberOfComponents": 1,
            "getBytesPerPixel": 2,
            "getImageBitDepth": 16,
            "getROI": (0, 0, 8, 8),
            "getAllowedPropertyValues": self.binnings,
            "getExposure": self.exposure_ms,
        }
        return lambda *_: answers.get(name)

    def hasProperty(self, label, name):
        return name in self.properties

    def getProperty(self, label, name):
        return self.properties[name]

    def setProperty(self, label, name, value):
        if name not in self.locked:
            self.properties[name] = str(value)

    def setExposure(self, exposure_ms):
        if 0.04 <= exposure_ms <= self.longest_ms:
            self.exposure_ms = exposure_ms

    def getImage(self):
        if not self.incomplete:
            self.buffer = 4 * self.noise.integers(300, 400, (8, 8))
        return self.buffer


@pytest.fixture
def flir(workshop, monkeypatch):
    core, shop = FlirAdapter(), workshop()
    monkeypatch.setitem(sys.modules, "pymmcore_plus", SimpleNamespace(CMMCorePlus=lambda: core))
    shop.change("camera", driver="micromanager", config_file=__file__, region=None)
    return core, shop.open_camera


def test_the_flir_adapter_gives_its_serial_range_and_true_clipping_level(flir):
    core, opened = flir
    camera = opened(serial="17000001", options={"Gain": 2})
    assert (camera.settings.max_dn, core.properties["Binning"]) == (65532, "Mode0")
    assert camera.exposure_range_s() == pytest.approx((50e-6, 30))
    assert camera.expose(0.5).exposure.exposure_s == 0.5


@pytest.mark.parametrize(
    ("name", "changes"), [("Binning", {"binning": 2}), ("Gain", {"options": {"Gain": 2}})]
)
def test_a_property_that_the_adapter_ignores_is_refused(flir, name, changes):
    core, opened = flir
    core.properties["Binning"], core.binnings, core.locked = "1", ("1", "2"), {name}
    with pytest.raises(ProfileError, match=f"keeps {name} at"):
        opened(**changes)


def test_a_swallowed_exposure_and_a_repeated_frame_are_noticed(flir):
    core, opened = flir
    camera = opened()
    core.longest_ms = 55
    with pytest.raises(InputError, match=r"keeps its exposure at 0\.002 s"):
        camera.expose(0.5)
    core.incomplete = True
    with pytest.raises(FrameError, match="repeated"):
        camera.expose(0.01)
