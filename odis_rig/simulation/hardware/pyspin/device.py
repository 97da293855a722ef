"""The fake camera behind the SDK. It views a simulated bench, and remembers its settings."""

# ruff: noqa: N802

import math
import zlib
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from odis_rig.core.camera import CameraSettings, Region
from odis_rig.core.values import Pixels
from odis_rig.simulation.bench import SimulatedBench
from odis_rig.simulation.devices import READOUT_S
from odis_rig.simulation.hardware.pyspin import nodes as genicam
from odis_rig.simulation.hardware.pyspin.node_tables import (
    MODELS,
    Family,
    device_nodes,
    stream_nodes,
)
from odis_rig.simulation.hardware.pyspin.nodes import Node, SpinnakerException
from odis_rig.simulation.sensor import MAX_DN, STEP_DN

FrameMishap = Literal["missing", "late", "incomplete"]
_LATE_BY_S = 2.5
_REARM_S = 0.01
_SEQUENCED_EXPOSURE_US = 5000.0


@dataclass(eq=False)
class Image:
    pixels: Pixels
    frame_id: int
    arrival_s: float
    chunk_exposure_us: float | None
    incomplete: bool = False
    released: bool = False

    def IsIncomplete(self) -> bool:
        return self._alive().incomplete

    def GetImageStatus(self) -> int:
        return 3 if self._alive().incomplete else 0

    def GetNDArray(self) -> Pixels:
        return self._alive().pixels

    def GetFrameID(self) -> int:
        return self._alive().frame_id

    def GetChunkData(self) -> Any:
        if self._alive().chunk_exposure_us is None:
            raise SpinnakerException("The image has no chunk data", genicam.ACCESS_DENIED)
        return SimpleNamespace(GetExposureTime=lambda: self.chunk_exposure_us)

    def Release(self) -> None:
        self._alive().released = True
        self.pixels.fill(0xAB)

    def _alive(self) -> "Image":
        if self.released:
            raise SpinnakerException("The image was released", genicam.BAD_HANDLE)
        return self


class Device:
    def __init__(
        self, bench: SimulatedBench, serial: str = "17000001", family: Family = "Grasshopper3"
    ) -> None:
        self.serial = serial
        self.plugged_in = True
        self.initialised = self.streaming = False
        self.failures: dict[str, BaseException] = {}
        """Each is raised once, by the call of that name: "Init", "Gain.SetValue" and so on."""
        self.frame_mishaps: list[FrameMishap] = []
        """The faults of the next frames, in order."""
        self.chunk_exposure_scale = 1.0
        """Other than 1 for a camera whose chunk is not in microseconds."""
        self.calls: list[str] = []
        self.nodes = device_nodes(family, lambda: self.streaming)
        self.nodes["TriggerSoftware"].written = self._trigger
        if "AcquisitionStatusSelector" in self.nodes:
            self.nodes["AcquisitionStatus"] = Node(self._status)
        self.stream_nodes = stream_nodes(lambda: self.streaming)
        self.host_nodes = {
            "DeviceModelName": Node(lambda: MODELS[family]),
            "DeviceSerialNumber": Node(lambda: serial),
        }
        self._bench = bench
        self._clock = bench.clock
        self._queue: list[Image] = []
        self._lent: list[Image] = []
        self._frames = 0
        self._ready_s = -math.inf
        self._loaded_exposure_us = 0.0

    def announce(self, call: str) -> None:
        self.calls.append(call)
        if call in self.failures:
            raise self.failures.pop(call)
        if not self.plugged_in:
            raise SpinnakerException("The camera has been removed", genicam.IO_ERROR)

    def queue_stale_frame(self, arrives_in_s: float = 0.0) -> None:
        """Queue an untriggered frame of the present scene."""
        self._queue.append(self._expose(arrival_s=self._clock.monotonic_s() + arrives_in_s))

    def begin(self) -> None:
        if self.streaming:
            raise SpinnakerException("The camera is already streaming", genicam.RESOURCE_IN_USE)
        self.streaming = True
        self._loaded_exposure_us = self.nodes["ExposureTime"].value

    def end(self) -> None:
        if not self.streaming:
            raise SpinnakerException("The camera is not started", genicam.NOT_INITIALISED)
        if not all(image.released for image in self._lent):
            raise SpinnakerException("An image is still held", genicam.RESOURCE_IN_USE)
        self.streaming, self._queue, self._ready_s = False, [], -math.inf

    def next_image(self, timeout_s: float) -> Image:
        if not self.streaming:
            raise SpinnakerException("The stream is not started", genicam.IO_ERROR)
        now_s = self._clock.monotonic_s()
        if self.nodes["TriggerMode"].value == "Off" and not self._queue:
            self._queue.append(self._expose(arrival_s=now_s))  # a free-running frame is old
        if not self._queue or self._queue[0].arrival_s > now_s + timeout_s:
            self._clock.sleep(timeout_s)
            raise SpinnakerException("Failed waiting for a new buffer", genicam.TIMEOUT)
        image = self._queue.pop(0)
        self._clock.sleep(image.arrival_s - now_s)
        self._lent = [*(held for held in self._lent if not held.released), image]
        return image

    def _status(self) -> bool:
        waiting = self.streaming and self._clock.monotonic_s() >= self._ready_s
        return waiting == self._is("AcquisitionStatusSelector", "FrameTriggerWait")

    def _trigger(self) -> None:
        now_s = self._clock.monotonic_s()
        if not self.streaming or now_s < self._ready_s:
            return  # an early trigger is dropped
        if "On" in self.nodes["TriggerMode"].unselected.values():
            return  # It still waits for another trigger.
        image = self._expose(arrival_s=now_s + self._loaded_exposure_us / 1e6 + READOUT_S)
        self._loaded_exposure_us = self.nodes["ExposureTime"].value  # one frame late
        self._ready_s = image.arrival_s + _REARM_S
        if self._is("AcquisitionMode", "SingleFrame"):
            self._ready_s = math.inf
        mishap = self.frame_mishaps.pop(0) if self.frame_mishaps else None
        image.incomplete = mishap == "incomplete"
        image.arrival_s += _LATE_BY_S * (mishap == "late")
        if mishap != "missing":
            self._queue.append(image)

    def _expose(self, arrival_s: float) -> Image:
        value = {name: node.read_for("All") for name, node in self.nodes.items()}
        binning = value["BinningVertical"]
        sides = {"top": "OffsetY", "left": "OffsetX", "rows": "Height", "columns": "Width"}
        settings = CameraSettings(
            region=Region(**{side: value[name] * binning for side, name in sides.items()}),
            binning=binning,
            gain_db=value["Gain"],
            black_level_percent=value["BlackLevel"],
            max_dn=MAX_DN,
        )
        exposure_us = self._loaded_exposure_us
        if self._is("SequencerMode", "On"):
            exposure_us = _SEQUENCED_EXPOSURE_US
        pixels = self._bench.frame(self._clock.monotonic_s(), exposure_us / 1e6, settings)
        self._frames += 1
        chunked = self._is("ChunkModeActive", True) and self.nodes["ChunkEnable"].read_for(
            "ExposureTime"
        )
        chunk_us = exposure_us * self.chunk_exposure_scale if chunked else None
        return Image(self._process(pixels), self._frames, arrival_s, chunk_us)

    def _process(self, pixels: Pixels) -> Pixels:
        modes = ("BinningControl", "BinningVerticalMode", "BinningHorizontalMode")
        if any(self._is(name, "Average") for name in modes):
            pixels = pixels // self.nodes["BinningVertical"].read_for("All") ** 2
        if depth := self.nodes.get("AdcBitDepth"):
            unused_bits = 16 - int(depth.value.removeprefix("Bit"))
            pixels = pixels >> unused_bits << unused_bits
        if self._is("GammaEnabled", True) or self._is("GammaEnable", True):
            pixels = ((pixels / MAX_DN) ** 0.8 * MAX_DN // STEP_DN * STEP_DN).astype(np.uint16)
        if any(
            self.nodes["TestPattern"].read_for(one) != "Off" for one in ("Sensor", "PipelineStart")
        ):
            pixels = np.indices(pixels.shape, dtype=np.uint16)[1]
        if self._is("ReverseX", True):
            pixels = pixels[:, ::-1]
        if self._is("ImageCompressionMode", "Lossless"):
            return np.frombuffer(zlib.compress(pixels.tobytes()), np.uint8).copy()
        return pixels if self._is("PixelFormat", "Mono16") else (pixels >> 8).astype(np.uint8)

    def _is(self, name: str, value: object) -> bool:
        return name in self.nodes and self.nodes[name].read() == value
