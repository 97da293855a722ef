"""The fake PySpin module. Put an instance in sys.modules["PySpin"] to run the real driver on it."""

# ruff: noqa: N802

import weakref
from functools import partial
from types import ModuleType, SimpleNamespace

from odis_rig.simulation.hardware.pyspin import nodes as genicam
from odis_rig.simulation.hardware.pyspin.device import Device, Image
from odis_rig.simulation.hardware.pyspin.nodes import Entry, NodeMap, Pointer, SpinnakerException


class CameraPtr:
    def __init__(self, device: Device | None) -> None:
        self._device = device

    def IsValid(self) -> bool:
        return self._device is not None

    def Init(self) -> None:
        device = self._call("Init")
        if device.initialised:
            raise SpinnakerException("The camera is in use", genicam.RESOURCE_IN_USE)
        device.initialised = True

    def DeInit(self) -> None:
        device = self._call("DeInit")
        if device.streaming:
            raise SpinnakerException("The camera is still streaming", genicam.RESOURCE_IN_USE)
        device.initialised = False

    def GetTLDeviceNodeMap(self) -> NodeMap:
        device = self._call("GetTLDeviceNodeMap")
        return NodeMap(device.host_nodes, device.announce)

    def GetTLStreamNodeMap(self) -> NodeMap:
        device = self._call("GetTLStreamNodeMap")
        return NodeMap(device.stream_nodes, device.announce)

    def GetNodeMap(self) -> NodeMap:
        device = self._initialised("GetNodeMap")
        return NodeMap(device.nodes, device.announce)

    def IsStreaming(self) -> bool:
        return self._call("IsStreaming").streaming

    def BeginAcquisition(self) -> None:
        self._initialised("BeginAcquisition").begin()

    def EndAcquisition(self) -> None:
        self._initialised("EndAcquisition").end()

    def GetNextImage(self, timeout_ms: int) -> Image:
        """The SDK lets the timeout be left out, and then waits for ever."""
        if not isinstance(timeout_ms, int):
            raise TypeError("the timeout is a whole number of milliseconds")
        return self._initialised("GetNextImage").next_image(timeout_ms / 1000)

    def _initialised(self, call: str) -> Device:
        device = self._call(call)
        if not device.initialised:
            raise SpinnakerException("The camera is not initialised", genicam.NOT_INITIALISED)
        return device

    def _call(self, call: str) -> Device:
        if self._device is None:
            raise SpinnakerException("NULL pointer dereferenced", genicam.BAD_HANDLE)
        self._device.announce(call)
        return self._device


class CameraList:
    def __init__(self, devices: list[Device], references: "weakref.WeakSet[object]") -> None:
        self._devices = devices
        self._references = references
        references.add(self)

    def GetSize(self) -> int:
        return len(self._devices)

    def GetByIndex(self, index: int) -> CameraPtr:
        return self._lend(self._devices[index])

    def GetBySerial(self, serial: str) -> CameraPtr:
        return self._lend(next((each for each in self._devices if each.serial == serial), None))

    def Clear(self) -> None:
        self._devices = []
        self._references.discard(self)

    def _lend(self, device: Device | None) -> CameraPtr:
        camera = CameraPtr(device)
        self._references.add(camera)
        return camera


class FakePySpin(ModuleType):
    SIMULATED = True
    SpinnakerException = SpinnakerException

    def __init__(self, *devices: Device) -> None:
        super().__init__("PySpin")
        self.devices = devices
        self.open_systems = 0
        self._references: weakref.WeakSet[object] = weakref.WeakSet()
        self.System = SimpleNamespace(GetInstance=self._get_instance)
        for kind in ("Boolean", "Integer", "Float", "String", "Enumeration", "Command", "Value"):
            setattr(self, f"C{kind}Ptr", partial(Pointer.cast, kind=kind))

    @staticmethod
    def CEnumEntryPtr(entry: Entry) -> Entry:
        return entry

    @staticmethod
    def IsAvailable(node: Pointer | Entry) -> bool:
        return node.is_available()

    @staticmethod
    def IsWritable(node: Pointer) -> bool:
        return node.is_writable()

    def _get_instance(self) -> SimpleNamespace:
        self.open_systems += 1
        return SimpleNamespace(GetCameras=self._get_cameras, ReleaseInstance=self._release)

    def _get_cameras(self) -> CameraList:
        return CameraList([each for each in self.devices if each.plugged_in], self._references)

    def _release(self) -> None:
        if self.open_systems == 1 and self._references:
            raise SpinnakerException("Something still holds a camera", genicam.RESOURCE_IN_USE)
        self.open_systems -= 1
