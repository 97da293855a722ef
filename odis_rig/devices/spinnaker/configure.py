"""Sets a FLIR camera up for linear, triggered frames. Settings lock each other: order matters.

- Frames are Mono16, the converter has its greatest depth, and binned pixels are summed.
- Gamma, sharpening, look-up tables, mirroring, defect correction and all automatic controls are
  off. So are other triggers, test patterns, the sequencer and compression.
- A camera keeps the settings of the last program, so the driver sets every selector that it needs.
- The image processor of a Blackfly S is off, unless the sensor cannot do the whole binning itself.
- Each setting is read back. Optional settings that the camera lacks are listed in each capture.

The driver assumes that a Grasshopper3 bins through ``VideoMode`` Mode1 and ``BinningVertical``.
"""

from odis_rig.core.camera import CameraSettings, Region
from odis_rig.core.errors import DeviceError, InputError
from odis_rig.core.profile import CameraProfile
from odis_rig.devices.spinnaker.nodes import Nodes, Value

BUFFER_COUNT = 5
_PROCESSING = (
    ("GammaEnabled", "GammaEnable"),
    ("SharpnessEnabled", "SharpeningEnable"),
    ("LUTEnable",),
    ("pgrHDRModeEnabled",),
    ("ReverseX",),
    ("ReverseY",),
)
"""Each feature's node name on a Grasshopper3, followed by its name on newer models."""
_ADC_DEPTHS = ("Bit16", "Bit14", "Bit12", "Bit10")
_BINNINGS = ("BinningVertical", "BinningHorizontal")
_SUMMING = {
    "BinningControl": "Additive",
    "BinningVerticalMode": "Sum",
    "BinningHorizontalMode": "Sum",
}
_SELECTED = {
    "BinningSelector": "All",
    "DecimationSelector": "All",
    "GainSelector": "All",
    "BlackLevelSelector": "All",
    "DeviceTemperatureSelector": "Sensor",
}
"""A selector decides what other nodes refer to. "All" is the total, and not one stage's part."""
_TRIGGERS = ("AcquisitionStart", "FrameBurstStart", "ExposureActive", "FrameStart")
_OTHER_MODES = ("SequencerMode", "SequencerConfigurationMode", "ImageCompressionMode")
_ROUNDING = 0.1
"""How far a camera may round a gain in dB, or a black level in percent."""


def configure(nodes: Nodes, stream: Nodes, profile: CameraProfile) -> CameraSettings:
    """Apply the profile while the stream is stopped. The caller measures the real `max_dn`."""
    if nodes.has("PixelColorFilter") and nodes.get("PixelColorFilter", str) != "None":
        raise DeviceError(
            "This FLIR camera has a colour sensor, whose filters would distort the spectra. "
            "Use a monochrome model."
        )
    nodes.set_for_each("TriggerSelector", _TRIGGERS, "TriggerMode", "Off")
    for name in filter(nodes.has, _OTHER_MODES):
        nodes.set(name, "Off")
    for selector, entry in _SELECTED.items():
        nodes.select(selector, entry)
    nodes.set_if_present("VideoMode", "Mode0")
    nodes.set_if_possible(
        _spelling(nodes, "pgrDefectPixelCorrectionEnable", "DefectCorrectStaticEnable"), False
    )
    _set_binning(nodes, profile.binning)
    nodes.set("PixelFormat", "Mono16")  # a change of binning may have reset it
    if depth := next((one for one in _ADC_DEPTHS if nodes.offers("AdcBitDepth", one)), None):
        nodes.set("AdcBitDepth", depth)
    region = _set_region(nodes, profile)
    _switch_off_processing(nodes)
    gain_db = nodes.set("Gain", float(profile.gain_db), within=_ROUNDING)
    black_level = nodes.set("BlackLevel", float(profile.black_level_percent), within=_ROUNDING)
    _set_trigger(nodes)
    stream.set("StreamBufferHandlingMode", "OldestFirst")
    stream.set_if_present("StreamBufferCountMode", "Manual")
    stream.set_if_present("StreamBufferCountManual", BUFFER_COUNT)
    recorded: dict[str, type[Value]] = {"BlackLevelClampingEnable": bool, "AdcBitDepth": str}
    recorded |= dict.fromkeys(_SUMMING if profile.binning > 1 else (), str)
    return CameraSettings(
        region=region,
        binning=profile.binning,
        gain_db=gain_db,
        black_level_percent=black_level,
        max_dn=2**16 - 1,
        skipped=(*nodes.skipped, *stream.skipped),
        others=tuple(
            f"{name}={nodes.get(name, kind)}" for name, kind in recorded.items() if nodes.has(name)
        ),
    )


def enable_chunk(nodes: Nodes, name: str) -> bool:
    """Have each frame carry this value, where the camera can."""
    return (
        nodes.set_if_possible("ChunkModeActive", True)
        and nodes.set_if_possible("ChunkSelector", name)
        and nodes.set_if_possible("ChunkEnable", True)
    )


def _spelling(nodes: Nodes, *names: str) -> str:
    return next((name for name in names if nodes.has(name)), names[0])


def _set_binning(nodes: Nodes, binning: int) -> None:
    for name in ("DecimationVertical", "DecimationHorizontal"):
        if nodes.has(name):
            nodes.set(name, 1)
    for name in filter(nodes.has, _BINNINGS):
        nodes.set(name, 1)
    if nodes.has("IspEnable"):  # It may do a part of the binning, so it cannot go off afterwards.
        nodes.set_if_possible("IspEnable", False)
    if binning == 1:
        return
    if not nodes.has("BinningVertical"):
        raise InputError("This FLIR camera cannot bin. Set binning = 1 in the profile.")
    if nodes.has("VideoMode"):
        nodes.set("VideoMode", "Mode1")
    if nodes.has("IspEnable") and any(nodes.limits(one, int)[1] < binning for one in _BINNINGS):
        nodes.set_if_possible("IspEnable", True)
    for name in _BINNINGS:  # On a Grasshopper3, the second follows the first.
        nodes.set(name, binning)
    for name, mode in _SUMMING.items():
        if nodes.has(name):
            nodes.set_if_possible(name, mode)


def _set_region(nodes: Nodes, profile: CameraProfile) -> Region:
    """The camera counts in binned pixels, and the profile in unbinned ones."""
    binning = profile.binning
    nodes.set("OffsetX", 0)
    nodes.set("OffsetY", 0)
    region = profile.region or Region(
        rows=nodes.limits("Height", int)[1] * binning,
        columns=nodes.limits("Width", int)[1] * binning,
    )
    nodes.set("Width", region.columns // binning)
    nodes.set("Height", region.rows // binning)
    nodes.set("OffsetX", region.left // binning)
    nodes.set("OffsetY", region.top // binning)
    return region


def _switch_off_processing(nodes: Nodes) -> None:
    for names in _PROCESSING:
        nodes.set_if_present(_spelling(nodes, *names), False)
    if not nodes.has("IspEnable"):
        nodes.set_if_possible("OnBoardColorProcessEnabled", False)
    generators = "Sensor", "PipelineStart"
    nodes.set_for_each("TestPatternGeneratorSelector", generators, "TestPattern", "Off")
    nodes.set("ExposureMode", "Timed")
    nodes.set("ExposureAuto", "Off")
    nodes.set("GainAuto", "Off")
    nodes.set_if_possible("pgrExposureCompensationAuto", "Off")
    nodes.set_if_present("BlackLevelAuto", "Off")


def _set_trigger(nodes: Nodes) -> None:
    # A fixed frame rate caps the exposure at its period.
    nodes.set_if_possible("AcquisitionFrameRateAuto", "Off")
    nodes.set(_spelling(nodes, "AcquisitionFrameRateEnabled", "AcquisitionFrameRateEnable"), False)
    nodes.set("AcquisitionMode", "Continuous")
    nodes.set("TriggerSelector", "FrameStart")
    nodes.set("TriggerSource", "Software")
    nodes.set_if_possible("TriggerDelayEnabled", False)
    nodes.set("TriggerMode", "On")
    nodes.set_if_possible("TriggerOverlap", "Off")
