"""Real drivers on simulated hardware, for any test."""

import sys
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from odis_rig.core.profile import Profile
from odis_rig.devices.registry import open_camera, open_stage
from odis_rig.simulation.bench import SimulatedBench
from odis_rig.simulation.devices import VirtualClock
from odis_rig.simulation.hardware.pyspin.device import Device
from odis_rig.simulation.hardware.pyspin.module import FakePySpin
from odis_rig.simulation.hardware.stages.apt import AptSimulator
from odis_rig.simulation.hardware.stages.gcs2 import Gcs2Simulator
from odis_rig.simulation.hardware.stages.grbl import GrblSimulator
from odis_rig.simulation.hardware.stages.newport import NewportSimulator
from odis_rig.simulation.hardware.stages.text import TextSimulator
from odis_rig.simulation.hardware.stages.zaber import ZaberSimulator
from odis_rig.simulation.options import SimulationOptions
from odis_rig.store.profiles import load_profile
from tests.devices.memory_port import MemoryPort

SIMULATORS = {
    "apt": AptSimulator,
    "zaber": ZaberSimulator,
    "smc100": NewportSimulator,
    "conex": NewportSimulator,
    "gcs2": Gcs2Simulator,
    "grbl": GrblSimulator,
    "text": TextSimulator,
}
REGION = {"top": 976, "left": 976, "rows": 48, "columns": 64}


class EventfulClock(VirtualClock):
    """Runs an action when its time comes, and gives a worker thread's moves some real length."""

    def __init__(self):
        super().__init__()
        self._due = []
        self.before_leap = lambda: None

    def after(self, delay_s, action):
        self._due.append((self.monotonic_s() + delay_s, action))

    def sleep(self, duration_s):
        self.before_leap()
        super().sleep(duration_s)
        if threading.current_thread() is not threading.main_thread():
            time.sleep(0.003)
        if self._due and self._due[0][0] <= self.monotonic_s():
            self._due.pop(0)[1]()


def press_ctrl_c():
    raise KeyboardInterrupt


def demo_config():
    pytest.importorskip("pymmcore_plus")
    return Path(pytest.importorskip("mm_test_adapters").device_adapter_path()) / "MMConfig_demo.cfg"


class Workshop(ExitStack):
    """A bench with a bundled prototype's profile, and the stand-ins that its drivers find."""

    def __init__(self, monkeypatch, driver, region=REGION):
        super().__init__()
        self._monkeypatch = monkeypatch
        self.profile = load_profile(f"prototype-{driver}")
        self.change("camera", region=region)
        self.clock = EventfulClock()
        self.bench = SimulatedBench(self.profile, SimulationOptions(), clock=self.clock)
        travel_mm = (-22.0, 0.0) if driver == "grbl" else (0.0, 25.0)
        self.simulator = SIMULATORS[driver](self.bench.carriage, travel_mm)
        self.simulator.speed_mm_s, self.simulator.acceleration_mm_s2 = 20, 100
        self.near_mm = self.profile.planes.conjugate_mm
        self.far_mm = self.near_mm + 7
        self.port = None

    def change(self, table, **values):
        tables = self.profile.model_dump()
        self.profile = Profile(**{**tables, table: {**tables[table], **values}})

    def plug_in_stage(self, *, for_other_programs=False):
        if sys.platform == "win32":
            if for_other_programs:
                pytest.skip("Windows has no pseudo-terminals, which another program could open")
            self.port = MemoryPort(self.simulator, self._monkeypatch)
        else:
            from odis_rig.simulation.hardware.port import SimulatedPort

            self.port = SimulatedPort(self.simulator)
            self.clock.before_leap = self.port.catch_up
        self.callback(self.port.close)
        self.change("stage", port=self.port.path)
        return self.port.path

    def open_stage(self, *, homed=True, **changes):
        if self.port is None:
            self.plug_in_stage()
        self.change("stage", **changes)
        stage = self.enter_context(closing(open_stage(self.profile.stage, self.clock)))
        if homed:
            stage.home()
        return stage

    def plug_in_camera(self, *others, family="Grasshopper3"):
        self.device = Device(self.bench, family=family)
        self.pyspin = FakePySpin(self.device, *others)
        self._monkeypatch.setitem(sys.modules, "PySpin", self.pyspin)
        return self.device

    def open_camera(self, **changes):
        self.change("camera", **changes)
        return self.enter_context(closing(open_camera(self.profile.camera, self.clock)))

    def camera_is_free(self):
        return not (self.device.streaming or self.device.initialised or self.pyspin.open_systems)

    def store_profile(self, name="bench"):
        """As a file for the command line, whose devices then keep this bench's time."""
        from odis_rig.store.new_profile import profile_text
        from odis_rig.store.profiles import find_profile, stored_profile_path

        text = profile_text(self.profile)
        if self.profile.stage.commands:
            example = find_profile("prototype-text").read_text()
            text += example[example.index("[stage.commands]") : example.index("[planes]")]
        path = stored_profile_path(name)
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        self._monkeypatch.setattr("odis_rig.rig.opening.RealClock", lambda: self.clock)


@pytest.fixture
def workshop(monkeypatch):
    """Builds workshops, and fails the test if a driver said something malformed."""
    built = []
    with ExitStack() as stack:

        def build(driver="smc100", **options):
            built.append(stack.enter_context(Workshop(monkeypatch, driver, **options)))
            return built[-1]

        yield build
    assert [each.simulator.malformed for each in built] == [[]] * len(built)
