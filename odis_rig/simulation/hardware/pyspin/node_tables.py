"""The nodes of two camera families. They start with the worst settings that a driver may find."""

from collections.abc import Callable
from typing import Literal

from odis_rig.simulation.devices import EXPOSURE_RANGE_S, READOUT_S, TEMPERATURE_C
from odis_rig.simulation.hardware.pyspin.nodes import Node, selector
from odis_rig.simulation.sensor import SENSOR_PX

Family = Literal["Grasshopper3", "Blackfly S"]
MODELS = {"Grasshopper3": "Grasshopper3 GS3-U3-41S4M", "Blackfly S": "Blackfly S BFS-U3-51S5M"}
_AUTO = ("Off", "Once", "Continuous")


def device_nodes(family: Family, streaming: Callable[[], bool]) -> dict[str, Node]:
    nodes: dict[str, Node] = {
        "DeviceFirmwareVersion": Node(lambda: "2.14.3.0"),
        "DeviceTemperature": Node(lambda: TEMPERATURE_C),
        "PixelColorFilter": Node(lambda: "None", ("None", "BayerRG")),
    }
    _add_format(nodes, streaming)
    _add_exposure(nodes)
    _add_trigger(nodes, streaming)
    if family == "Grasshopper3":
        _add_grasshopper(nodes, streaming)
    else:
        _add_blackfly(nodes, streaming)
    return nodes


def stream_nodes(streaming: Callable[[], bool]) -> dict[str, Node]:
    handling = ("OldestFirst", "OldestFirstOverwrite", "NewestOnly")
    mode = Node("Auto", ("Manual", "Auto"), locked=streaming)
    return {
        "StreamBufferHandlingMode": Node("NewestOnly", handling),
        "StreamBufferCountMode": mode,
        "StreamBufferCountManual": Node(
            10, limits=lambda: (3, 200), locked=lambda: streaming() or mode.value == "Auto"
        ),
    }


def _add_format(nodes: dict[str, Node], streaming: Callable[[], bool]) -> None:
    def add_side(size: str, offset: str, binning: str, step: int) -> None:
        def room(taken: str) -> int:
            return int(SENSOR_PX // nodes[binning].read_for("All") - nodes[taken].value)

        nodes[size] = Node(
            640, limits=lambda: (step, room(offset) // step * step), step=step, locked=streaming
        )
        nodes[offset] = Node(200, limits=lambda: (0, room(size)), step=step // 2)
        nodes[binning] = Node(1, limits=lambda: (1, 4), locked=streaming)

    add_side("Width", "OffsetX", "BinningHorizontal", 8)
    add_side("Height", "OffsetY", "BinningVertical", 4)
    nodes["PixelFormat"] = Node("Mono8", ("Mono8", "Mono12p", "Mono16"), locked=streaming)
    nodes["ReverseX"] = Node(True, locked=streaming)
    nodes["TestPattern"] = Node("TestImage1", ("Off", "TestImage1"))


def _add_exposure(nodes: dict[str, Node]) -> None:
    def exposure_limits_us() -> tuple[float, float]:
        capped = any(node.value for name, node in nodes.items() if "FrameRateEnable" in name)
        return EXPOSURE_RANGE_S[0] * 1e6, (READOUT_S if capped else EXPOSURE_RANGE_S[1]) * 1e6

    def automatic(name: str) -> Callable[[], bool]:
        nodes[name] = Node("Continuous", _AUTO)
        return lambda: bool(nodes[name].value != "Off")

    nodes["ExposureMode"] = Node("Timed", ("Timed", "TriggerWidth"))
    nodes["ExposureTime"] = Node(
        10_000.0, limits=exposure_limits_us, step=7.0, locked=automatic("ExposureAuto")
    )
    nodes["Gain"] = Node(12.0, limits=lambda: (0.0, 24.0), step=0.036, locked=automatic("GainAuto"))
    nodes["BlackLevel"] = Node(0.0, limits=lambda: (0.0, 12.5), step=0.025)


def _add_trigger(nodes: dict[str, Node], streaming: Callable[[], bool]) -> None:
    def triggered() -> bool:
        return bool(nodes["TriggerMode"].value == "On")

    nodes["AcquisitionMode"] = Node("SingleFrame", ("Continuous", "SingleFrame"), locked=streaming)
    nodes["TriggerMode"] = Node("Off", ("Off", "On"))
    nodes["TriggerSource"] = Node("Line0", ("Software", "Line0"), locked=triggered)
    nodes["TriggerOverlap"] = Node("ReadOut", ("Off", "ReadOut"), available=triggered)
    nodes["TriggerSoftware"] = Node(
        None, available=lambda: triggered() and nodes["TriggerSource"].value == "Software"
    )
    nodes["ChunkModeActive"] = Node(False, locked=streaming)
    nodes["ChunkEnable"] = Node(False, locked=streaming)
    chunks = dict.fromkeys(("FrameCounter", "ExposureTime", "Timestamp"), False)
    nodes["ChunkSelector"] = selector("Image", chunks, nodes["ChunkEnable"])


def _add_grasshopper(nodes: dict[str, Node], streaming: Callable[[], bool]) -> None:
    def unbinned() -> bool:
        return bool(nodes["VideoMode"].value == "Mode0")

    def change_mode() -> None:
        nodes["BinningVertical"].value = 1 if unbinned() else 2
        nodes["PixelFormat"].value = "Mono8"

    nodes["VideoMode"] = Node("Mode1", ("Mode0", "Mode1"), locked=streaming, written=change_mode)
    nodes["BinningVertical"] = Node(
        2, limits=lambda: (2, 4), step=2, locked=lambda: streaming() or unbinned()
    )
    nodes["BinningHorizontal"] = Node(lambda: nodes["BinningVertical"].value)
    nodes["pgrDefectPixelCorrectionEnable"] = Node(True, locked=lambda: not unbinned())
    nodes["AcquisitionStatusSelector"] = Node("FrameActive", ("FrameActive", "FrameTriggerWait"))
    nodes["BinningControl"] = Node(
        "Average", ("Additive", "Average"), available=lambda: not unbinned()
    )
    nodes["TriggerSelector"] = Node("ExposureActive", ("FrameStart", "ExposureActive"))
    nodes["GammaEnabled"] = Node(True)
    nodes["SharpnessEnabled"] = Node(True)
    nodes["OnBoardColorProcessEnabled"] = Node(True, locked=streaming)
    nodes["LUTEnable"] = Node(True, available=lambda: nodes["PixelFormat"].value != "Mono16")
    nodes["pgrHDRModeEnabled"] = Node(False)
    nodes["pgrExposureCompensationAuto"] = Node("Continuous", _AUTO)
    nodes["TriggerDelayEnabled"] = Node(True)
    nodes["AcquisitionFrameRateEnabled"] = Node(
        True, available=lambda: nodes["TriggerMode"].value == "Off"
    )
    nodes["AcquisitionFrameRateAuto"] = Node(
        "Continuous", _AUTO, locked=lambda: not nodes["AcquisitionFrameRateEnabled"].value
    )


def _add_blackfly(nodes: dict[str, Node], streaming: Callable[[], bool]) -> None:
    for name in ("GammaEnable", "SharpeningEnable", "LUTEnable", "DefectCorrectStaticEnable"):
        nodes[name] = Node(True)
    for name in ("BinningVerticalMode", "BinningHorizontalMode"):
        nodes[name] = Node("Average", ("Sum", "Average"), locked=streaming)
    nodes["AdcBitDepth"] = Node("Bit10", ("Bit10", "Bit12", "Bit14"), locked=streaming)
    nodes["ReverseY"] = Node(False, locked=streaming)
    nodes["IspEnable"] = Node(True, locked=streaming)
    nodes["BlackLevelClampingEnable"] = Node(True)
    nodes["AcquisitionFrameRateEnable"] = Node(True)
    nodes["SequencerMode"] = Node("On", ("Off", "On"), locked=streaming)
    nodes["ImageCompressionMode"] = Node("Lossless", ("Off", "Lossless"), locked=streaming)
    _add_blackfly_selectors(nodes)
    _add_blackfly_binning(nodes, streaming)


def _add_blackfly_selectors(nodes: dict[str, Node]) -> None:
    """Add selectors that start on a wrong entry, and hide a harmful value in another entry."""
    triggers = {"AcquisitionStart": "On", "FrameStart": "Off"}
    nodes["TriggerSelector"] = selector("FrameBurstStart", triggers, nodes["TriggerMode"])
    patterns = {"Sensor": "TestImage1"}
    nodes["TestPatternGeneratorSelector"] = selector(
        "PipelineStart", patterns, nodes["TestPattern"]
    )
    nodes["BlackLevelSelector"] = selector(
        "Analog", {"All": 0.0, "Digital": 0.0}, nodes["BlackLevel"]
    )
    nodes["BlackLevel"].locked = lambda: nodes["BlackLevelSelector"].value != "All"
    temperature = nodes["DeviceTemperatureSelector"] = Node("Mainboard", ("Sensor", "Mainboard"))
    nodes["DeviceTemperature"] = Node(lambda: TEMPERATURE_C + 15 * (temperature.value != "Sensor"))


def _add_blackfly_binning(nodes: dict[str, Node], streaming: Callable[[], bool]) -> None:
    """The sensor bins by up to 2 and the image processor (ISP) does the rest. "All" is the total.

    Binning and decimation exclude each other.
    """
    binnings = [nodes[f"Binning{side}"] for side in ("Vertical", "Horizontal")]
    decimations = [Node(1, limits=lambda: (1, 2)) for _ in binnings]
    nodes["DecimationVertical"], nodes["DecimationHorizontal"] = decimations
    layer = nodes["DecimationSelector"] = Node("Sensor", ("All", "Sensor"))
    engine = nodes["BinningSelector"] = selector("ISP", {"All": 2, "Sensor": 2}, *binnings)
    isp = nodes["IspEnable"]

    def limits() -> tuple[int, int]:
        by_isp = 2 if isp.value else 1
        return 1, {"Sensor": 2, "ISP": by_isp, "All": 2 * by_isp}[engine.value]

    def share_out() -> None:
        for node in binnings:
            if engine.value == "All":
                node.store_for("Sensor", 2 - node.value % 2)
                node.store_for("ISP", node.value // node.read_for("Sensor"))
            if not isp.value:
                node.store_for("ISP", 1)
            node.store_for("All", node.read_for("Sensor") * node.read_for("ISP"))
        for name in ("OffsetX", "OffsetY", "Width", "Height"):  # The region shrinks to fit.
            nodes[name].value = max(min(nodes[name].value, nodes[name].limits()[1]), 0)

    def active(reductions: list[Node]) -> bool:
        return any(node.read_for("All") > 1 for node in reductions)

    isp.written = share_out
    for node in binnings:
        node.limits, node.written = limits, share_out
        node.locked = lambda: streaming() or active(decimations)
    for node in decimations:
        node.locked = lambda: streaming() or active(binnings) or layer.value != "All"
