"""Takes a calibration's frames: asks for the set-up, finds an exposure, and watches the light."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from odis_rig.acquire.exposure import auto_exposure, highlight_dn
from odis_rig.acquire.planes import Planes, Positioner
from odis_rig.calibrate.estimators import mean_of, median_and_spread
from odis_rig.core.calibration import Calibration, Part
from odis_rig.core.errors import CalibrationError, FrameError
from odis_rig.core.units import format_duration
from odis_rig.core.values import Floats, Pixels
from odis_rig.devices.instrument import Instrument
from odis_rig.reconstruct.corrections import correct_frame
from odis_rig.store.calibrations import calibration_in_force, conditions_of

AVERAGED = 16
_USUAL_EXPOSURE_S = 0.05
_MAX_UNSTEADINESS = 0.02
_ATTEMPTS = 3


@dataclass(frozen=True)
class Request:
    """A step that the user has to carry out at the bench, such as putting the cap on the lens.

    Attributes
    ----------
    instruction : str
        The text to show to the user.
    scene : str or None
        The scene that a simulated rig shows for this step. None means the lens cap.
    lamp : str or None
        The lamp that a simulated rig uses for this step. None keeps the current lamp.
    white : bool
        Whether a white lamp must replace the lamp that the routine has used so far.
    """

    instruction: str
    scene: str | None = None
    lamp: str | None = None
    white: bool = False


CAP = Request("Put the cap on the lens.")
WHITE_FIELD = Request(
    "Take the cap off. Fill the field with a plain white surface or a diffuser, out of focus and "
    "evenly lit by a steady white lamp.",
    scene="flat",
)


class Recorder:
    def __init__(self, instrument: Instrument, attend: Callable[[Request], None]) -> None:
        """`attend` returns once a request has been carried out."""
        self.instrument = instrument
        self.attend = attend
        self.conditions = conditions_of(instrument)
        self.planes = Planes(self.conditions.conjugate_mm, self.conditions.travel_mm)
        self._in_force: dict[float, Calibration] = {}

    def positioner(self, conjugate_mm: float | None = None) -> Positioner:
        at_mm = self.planes.conjugate_mm if conjugate_mm is None else conjugate_mm
        return Positioner(self.instrument, replace(self.planes, conjugate_mm=at_mm))

    def in_force(self, exposure_s: float) -> Calibration:
        if exposure_s not in self._in_force:
            self._in_force[exposure_s] = calibration_in_force(
                self.instrument,
                exposure_s=exposure_s,
                travel_mm=self.planes.travel_mm,
                temperature_c=self.conditions.temperature_c,
            ).calibration
        return self._in_force[exposure_s]

    def frames(self, exposure_s: float, count: int) -> list[Pixels]:
        """Take frames, and store the reported exposure and temperature in `conditions`."""
        return [self._expose(exposure_s) for _ in range(count)]

    def lit_frames(self, exposure_s: float, count: int) -> list[Pixels]:
        """Take frames, and refuse them if they are saturated."""
        frames = self.frames(exposure_s, count)
        calibration = self.in_force(exposure_s)
        range_dn = (calibration.values.clip_level_dn or np.inf) - calibration.values.black_level_dn
        if highlight_dn(correct_frame(frames[0], calibration)[0]) >= 0.97 * range_dn:
            raise CalibrationError(
                "The frames are saturated, so they cannot be used for a calibration. Shorten the "
                "exposure, or dim the light."
            )
        return frames

    def signal(self, frames: Sequence[Pixels], exposure_s: float) -> Floats:
        """Return the frames' mean, corrected by the current calibration. Refuse flicker."""
        calibration = self.in_force(exposure_s)
        unsteadiness(frames, calibration.values.black_level_dn)
        return correct_frame(mean_of(frames), calibration)[0]

    def find_exposure_s(self, fill: float = 0.75) -> float:
        """The exposure that brings the brightest part to about this share of the range."""
        range_s = self.instrument.camera.exposure_range_s()
        values = self.in_force(_USUAL_EXPOSURE_S).values
        metered = auto_exposure(
            self._expose,
            range_s,
            black_dn=min(values.black_level_dn, median_and_spread(self._expose(range_s[0]))[0]),
            range_dn=values.unsaturated_range_dn,
            fill=fill,
            spared=0,
        )
        if metered.saturated:
            raise CalibrationError("The frames saturate at the shortest exposure. Dim the light.")
        if metered.fill < 0.1 * fill:
            raise CalibrationError(
                f"The frames are still dark at {format_duration(metered.exposure_s)}. Take the "
                "cap off, and switch the lamp on or bring it closer."
            )
        return metered.exposure_s

    def at_both_planes(
        self, request: Request, exposure_s: float | None
    ) -> tuple[list[Pixels], list[Pixels], float]:
        """Take PAN frames before and after the dispersed frames, so that a slow drift cancels."""
        positioner = self.positioner()
        self.attend(request)
        positioner.go_to("conjugate")
        exposure_s = exposure_s or self.find_exposure_s()
        pans = self.lit_frames(exposure_s, AVERAGED // 2)
        positioner.go_to("defocused")
        dispersed = self.lit_frames(exposure_s, AVERAGED)
        positioner.go_to("conjugate")
        return pans + self.frames(exposure_s, AVERAGED // 2), dispersed, exposure_s

    def require(self, *parts: Part) -> None:
        """Refuse early if a calibration is missing. A simulator's nominal black level is enough."""
        values = self.in_force(_USUAL_EXPOSURE_S).values
        for part in parts:
            if part in values.unknown or (part is Part.DISPERSION and values.dispersion.nominal):
                raise CalibrationError(
                    f"The {part} has not been measured. Run `odis calibrate {part.routine}` first."
                )

    def _expose(self, exposure_s: float, attempts: int = _ATTEMPTS) -> Pixels:
        try:
            frame = self.instrument.camera.expose(exposure_s)
        except FrameError:
            if attempts == 1:
                raise
            return self._expose(exposure_s, attempts - 1)
        reported = frame.exposure.model_dump(include={"exposure_s", "temperature_c"})
        self.conditions = self.conditions.model_copy(update=reported)
        return frame.pixels


def unsteadiness(frames: Sequence[Pixels], black_level_dn: float) -> float:
    """Return the light's relative scatter between frames. Refuse a change of over 2%."""
    first = np.subtract(frames[0], black_level_dn, dtype=np.float32)
    peak_dn = highlight_dn(first)
    if len(frames) < 2 or peak_dn <= 15 * median_and_spread(first - frames[1])[1]:
        return 0.0  # The frames are too faint. The fit will report that.
    bright = ndimage.maximum_filter(first > 0.3 * peak_dn, 5)  # The margin ignores vibration.
    levels = np.array([frame[bright].mean(dtype=np.float64) for frame in frames]) - black_level_dn
    if (change := float(np.ptp(levels) / levels.max())) > _MAX_UNSTEADINESS:
        raise CalibrationError(
            f"The light is unsteady: it changes by {change:.0%} between frames. Let the lamp warm "
            "up. If it flickers with the mains, use a DC supply, or dim it so that the exposure "
            "exceeds 50 ms."
        )
    return float(levels.std(ddof=1) / levels.mean())
