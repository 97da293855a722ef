"""Records of a camera, its settings and its frames."""

from dataclasses import dataclass

from pydantic import AwareDatetime, NonNegativeInt, PositiveFloat, PositiveInt

from odis_rig.core.values import Pixels, Record

# Release 0.1 did not store these settings, so their absence does not count as a change.
_UNRECORDED_IN_0_1 = {
    *("AdcBitDepth", "BinningControl", "BinningHorizontalMode", "BinningVerticalMode"),
    *("ADC Bit Depth", "Binning Mode", "Black Level", "Pixel Format"),
}


class DeviceInfo(Record):
    """The identity of a camera or a stage.

    Attributes
    ----------
    driver : str
        The name of the driver.
    model : str
        The model name.
    serial : str
        The serial number, or an empty string.
    firmware : str
        The firmware version, or an empty string.
    simulated : bool
        Whether the device is simulated.
    unverified : tuple of str
        The values that the driver cannot read back from the device, such as ``"position"``.
    """

    driver: str
    model: str
    serial: str = ""
    firmware: str = ""
    simulated: bool = False
    unverified: tuple[str, ...] = ()


class Region(Record):
    """A window on the sensor, in unbinned pixels.

    Attributes
    ----------
    top : int
        The first row, counted from 0.
    left : int
        The first column, counted from 0.
    rows : int
        The height.
    columns : int
        The width.
    """

    top: NonNegativeInt = 0
    left: NonNegativeInt = 0
    rows: PositiveInt
    columns: PositiveInt


class CameraSettings(Record):
    """The camera's settings, as they were read back from it.

    Attributes
    ----------
    region : Region
        The part of the sensor that is read out.
    binning : int
        The number of sensor pixels along each side of a frame's pixel.
    gain_db : float
        The gain, in dB.
    black_level_percent : float
        The camera's black level setting. The calibration holds the resulting level in DN.
    max_dn : int
        The largest possible pixel value, such as 65532 for 14 bits stored in 16.
    skipped : tuple of str
        The optional settings that this camera does not have, or has locked.
    others : tuple of str
        Other settings that affect the frames, each as ``"Name=value"``.
    """

    region: Region
    binning: PositiveInt = 1
    gain_db: float = 0.0
    black_level_percent: float = 0.0
    max_dn: PositiveInt
    skipped: tuple[str, ...] = ()
    others: tuple[str, ...] = ()

    @property
    def frame_shape(self) -> tuple[int, int]:
        """The (rows, columns) of a frame, after binning."""
        return self.region.rows // self.binning, self.region.columns // self.binning

    def changed_others(self, then: "CameraSettings") -> list[str]:
        """List the entries of `others` that differ from earlier settings.

        Parameters
        ----------
        then : CameraSettings
            The earlier settings.

        Returns
        -------
        list of str
            The entries that only one of the two has, sorted.
        """
        unknown = _UNRECORDED_IN_0_1 - {entry.partition("=")[0] for entry in then.others}
        now = {entry for entry in self.others if entry.partition("=")[0] not in unknown}
        return sorted(now ^ set(then.others))

    def gives_frames_like(self, then: "CameraSettings") -> bool:
        """Tell whether these settings give the same frames as earlier settings.

        Parameters
        ----------
        then : CameraSettings
            The earlier settings.

        Returns
        -------
        bool
            True if all settings agree, apart from `skipped`.
        """
        new, old = (one.model_dump(exclude={"skipped", "others"}) for one in (self, then))
        return new == old and not self.changed_others(then)


class Exposure(Record):
    """One exposure, as the camera reported it.

    Attributes
    ----------
    exposure_s : float
        The exposure time, in seconds.
    started : datetime
        The time at which the exposure started.
    frame_counter : int or None
        The camera's frame number, if it reports one.
    temperature_c : float or None
        The camera's temperature, in °C, if it reports one.
    """

    exposure_s: PositiveFloat
    started: AwareDatetime
    frame_counter: int | None = None
    temperature_c: float | None = None


@dataclass(frozen=True, eq=False)
class Frame:
    """One raw image from a camera.

    Attributes
    ----------
    pixels : ndarray of shape (rows, columns)
        The pixel values in DN, with the black level included, in the camera's data type.
    exposure : Exposure
        When and for how long the frame was exposed.
    """

    pixels: Pixels
    exposure: Exposure
