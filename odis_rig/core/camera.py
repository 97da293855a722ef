"""What a camera is, how it is set, and what it gives."""

from dataclasses import dataclass

from pydantic import AwareDatetime, NonNegativeInt, PositiveFloat, PositiveInt

from odis_rig.core.values import Pixels, Record

_UNRECORDED_IN_0_1 = {
    *("AdcBitDepth", "BinningControl", "BinningHorizontalMode", "BinningVerticalMode"),
    *("ADC Bit Depth", "Binning Mode", "Black Level", "Pixel Format"),
}
"""What release 0.1 stored does not say how these stood, so it is not taken to differ."""


class DeviceInfo(Record):
    driver: str
    model: str
    serial: str = ""
    firmware: str = ""
    simulated: bool = False
    unverified: tuple[str, ...] = ()
    """What the driver cannot read back, such as "position"."""


class Region(Record):
    """A window on the sensor, in unbinned pixels."""

    top: NonNegativeInt = 0
    left: NonNegativeInt = 0
    rows: PositiveInt
    columns: PositiveInt


class CameraSettings(Record):
    """The settings in force, as the camera read them back."""

    region: Region
    binning: PositiveInt = 1
    gain_db: float = 0.0
    black_level_percent: float = 0.0
    """The camera's own setting; the level that it gives, in DN, is a calibration."""
    max_dn: PositiveInt
    """The largest value that the converter gives: 65532 for 14 bits in 16."""
    skipped: tuple[str, ...] = ()
    """Optional settings that this camera lacks or has locked."""
    others: tuple[str, ...] = ()
    """Further settings that shape the frames, each as "Name=value"."""

    @property
    def frame_shape(self) -> tuple[int, int]:
        return self.region.rows // self.binning, self.region.columns // self.binning

    def changed_others(self, then: "CameraSettings") -> list[str]:
        """The entries of `others` by which these and earlier settings differ."""
        unknown = _UNRECORDED_IN_0_1 - {entry.partition("=")[0] for entry in then.others}
        now = {entry for entry in self.others if entry.partition("=")[0] not in unknown}
        return sorted(now ^ set(then.others))

    def gives_frames_like(self, then: "CameraSettings") -> bool:
        new, old = (one.model_dump(exclude={"skipped", "others"}) for one in (self, then))
        return new == old and not self.changed_others(then)


class Exposure(Record):
    """One exposure, as the camera reported it."""

    exposure_s: PositiveFloat
    started: AwareDatetime
    frame_counter: int | None = None
    temperature_c: float | None = None


@dataclass(frozen=True, eq=False)
class Frame:
    pixels: Pixels
    exposure: Exposure
