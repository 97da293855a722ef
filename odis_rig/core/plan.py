"""The settings of a capture or a series."""

import math
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, StringConstraints

from odis_rig.core.units import checked_band_nm
from odis_rig.core.values import Options

BRACKET_RATIO = 4
PAIR_PLANES = 2
MAX_PLANES = 33
PlaneCount = Annotated[int, Field(ge=PAIR_PLANES, le=MAX_PLANES)]


class Plan(Options):
    """What to record: one capture, or a series of captures.

    Give all parameters by keyword. Each matches an option of ``odis capture``.

    Parameters
    ----------
    scene : str
        A label for the scene. It is stored in the capture, and its letters and digits name the
        files.
    exposure_s : float or "auto"
        The exposure time of each frame, in seconds. ``"auto"`` measures the light first.
    count : int, optional
        The number of captures. The default is one capture, or no limit if you give `duration_s`.
    duration_s : float, optional
        The length of a series, in seconds. No capture starts after this time. With `count`, the
        series ends at whichever limit comes first.
    interval_s : float, optional
        The time from the start of one capture to the start of the next, in seconds. A late capture
        delays the later ones. By default there is no pause.
    average : int, optional
        The number of exposures to average at each plane, up to 1000. A mean is stored as float32.
    brackets : int, optional
        The number of exposure times at each plane, up to 5, for a high dynamic range. `exposure_s`
        is the longest, and each of the others is a quarter of the one before.
    travel_mm : float, optional
        The travel, in mm, with its sign. The dispersion curve is scaled to it. The default is the
        profile's travel.
    planes : int or "auto", optional
        The number of frames, including the PAN frame: 2 for a pair, and 3 to 33 for a sweep. The
        default is the profile's number, or else 2. ``"auto"`` chooses a number for the light, as
        `choose_planes` does, and the capture stores that number.
    band_nm : (float, float), optional
        The range of the light, in nm, if another filter or the source limits it. See `Stated`.
    mains_hz : {50, 60}, optional
        The mains frequency, in Hz, for lamps that flicker.
    notes : str, optional
        Any text, which is stored in each capture.
    operator : str, optional
        Your name, which is stored in each capture.
    lux : float, optional
        A light meter's reading, in lux. It is stored in each capture, and compared with that of the
        white reference if the white tile is not in the frame.

    Raises
    ------
    OdisError
        If a parameter is unknown, missing or out of range.

    Notes
    -----
    An automatic exposure puts the highlights at up to 75% of the camera's range, and ignores the
    brightest 0.01% of the pixels. It is at most 10 s. Until the noise calibration has found the
    saturation level, the range is taken as 60% of the converter's range. A series measures the
    light only once. With `brackets`, the shortest exposure holds the highlights.

    Automatic and bracketed exposure times are rounded down to whole periods of the flicker. Without
    `mains_hz`, they are multiples of 50 ms, which suits both frequencies. Below 50 ms they are
    multiples of 10 ms.

    With `brackets`, reconstruction takes each pixel from the longest exposure in which it is below
    90% of the range.

    Examples
    --------
    >>> odis.Plan(scene="leaf", exposure_s=0.5, planes=5).is_series
    False
    >>> odis.Plan(scene="drying", exposure_s="auto", duration_s=3600, interval_s=60).is_series
    True
    """

    scene: Annotated[str, StringConstraints(pattern=r"\S", max_length=500)]
    exposure_s: PositiveFloat | Literal["auto"]
    count: int | None = Field(default=None, ge=1, le=10_000_000)
    duration_s: PositiveFloat | None = None
    interval_s: PositiveFloat | None = None
    average: int = Field(default=1, ge=1, le=1000)
    brackets: int = Field(default=1, ge=1, le=5)
    travel_mm: float | None = None
    planes: PlaneCount | Literal["auto"] | None = None
    band_nm: Annotated[tuple[float, float], AfterValidator(checked_band_nm)] | None = None
    mains_hz: Literal[50, 60] | None = None
    notes: Annotated[str, StringConstraints(max_length=20_000)] = ""
    operator: Annotated[str, StringConstraints(max_length=500)] = ""
    lux: NonNegativeFloat | None = None

    @property
    def is_series(self) -> bool:
        """Whether the plan has a duration or more than one capture."""
        return self.duration_s is not None or (self.count or 1) > 1

    @property
    def bracket_span(self) -> int:
        """The longest exposure time divided by the shortest, before rounding."""
        return int(BRACKET_RATIO ** (self.brackets - 1))

    def plane_count(self, of_profile: int | None) -> int:
        """Return the number of frames in each capture, including the PAN frame.

        Parameters
        ----------
        of_profile : int or None
            The profile's number of planes, if it has one.

        Returns
        -------
        int
            The number. It is 2 while `planes` is still ``"auto"``.
        """
        return PAIR_PLANES if self.planes == "auto" else self.planes or of_profile or PAIR_PLANES

    def with_planes(self, count: int) -> "Plan":
        """Return a copy with another number of planes.

        Parameters
        ----------
        count : int
            The number of frames, including the PAN frame.

        Returns
        -------
        Plan
            The changed copy.
        """
        return self.model_copy(update={"planes": count})

    def includes(self, number: int, elapsed_s: float) -> bool:
        """Tell whether a capture is within the plan's count and duration.

        Parameters
        ----------
        number : int
            The capture's number, counted from 1.
        elapsed_s : float
            The time at which it would start, in seconds since the series began.

        Returns
        -------
        bool
            True if the capture should be taken.
        """
        if self.duration_s is None:
            return number <= (self.count or 1)
        return elapsed_s < self.duration_s and number <= (self.count or math.inf)
