"""Marks each calibrated value as good or bad, and gives a remedy for a bad one.

The limits are our own choice, and have been tried on simulated rigs only.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from odis_rig.core.calibration_record import Estimate, Kind


@dataclass(frozen=True)
class Mark:
    """Whether one calibrated value is within its limit.

    A routine refuses a result that cannot be used. A value that is only marked as bad is stored
    and used, but the rig could do better.

    Attributes
    ----------
    good : bool
        Whether the value is within the limit.
    limit : str
        The limit in words, such as ``"at most 1 %"``.
    remedy : str
        What to do about a bad value. It is empty for a good one.
    """

    good: bool
    limit: str
    remedy: str = ""


def _size(figure: Estimate) -> float:
    return abs(float(figure.value))


def _uncertainty(figure: Estimate) -> float:
    return figure.uncertainty or 0.0


def _listed_count(figure: Estimate) -> float:
    return 0 if figure.value == "none" else len(str(figure.value).split(","))


@dataclass(frozen=True)
class _Limit:
    key_start: str
    """It applies to each figure whose key starts with this."""
    remedy: str
    least: float = 0.0
    most: float = math.inf
    of: Callable[[Estimate], float] = _size

    def mark(self, figure: Estimate) -> Mark:
        good = self.least <= self.of(figure) <= self.most
        span = f"at most {self.most:g}" if not self.least else f"at least {self.least:g}"
        if self.least and math.isfinite(self.most):
            span = f"{self.least:g} to {self.most:g}"
        limit = f"{'uncertainty ' * (self.of is _uncertainty)}{span} {figure.unit}".strip()
        return Mark(good, limit, "" if good else self.remedy)


_LIMITS: dict[Kind, tuple[_Limit, ...]] = {
    "dark": (
        _Limit("bad_pixels_percent", "Let the camera cool, and check that the cap fits.", most=0.5),
    ),
    "noise": (
        _Limit("read_noise_e", "Choose the camera's slowest readout and most bits.", most=20),
        _Limit(
            "linearity_error_percent",
            "Switch gamma off, and use a warmed-up lamp on a DC supply.",
            most=1,
        ),
        _Limit("dark_current_e_per_s", "Cool the camera, or keep exposures short.", most=100),
    ),
    "conjugate": (
        _Limit(
            "conjugate_mm",
            "Use more light, and a longer settle_s in the profile.",
            most=0.02,
            of=_uncertainty,
        ),
        _Limit(
            "backlash_um",
            "Tighten the stage's drive, and keep the profile's approach_mm above the backlash.",
            most=150,
        ),
        _Limit(
            "repeatability_um",
            "Tighten the prism's mount, and use a longer settle_s in the profile.",
            most=15,
        ),
    ),
    "dispersion": (
        _Limit("mean_step_px", "Use a longer travel, or less binning.", least=1.5),
        _Limit(
            "shift_",
            "Add a line near each end of the range, and show the grid in white light when asked.",
            most=1,
            of=_uncertainty,
        ),
        _Limit("tilt_deg", "Turn the prism until the spectra run along the pixels.", most=2),
        _Limit(
            "blur_px",
            "Close the aperture, and check that the prism is perpendicular to the beam.",
            most=1.5,
        ),
        _Limit(
            "worst_residual_px", "Keep the grid flat and still, and tighten the prism.", most=0.5
        ),
        _Limit("misfit_percent", "Shut out other light, and check the source's lines.", most=5),
        _Limit("openings", "Fill the frame with the grid, or use a larger region.", least=4),
        _Limit("asymmetry_px", "Tighten the prism's mount on the stage.", most=0.5),
    ),
    "flat": (
        _Limit(
            "throughput_ratio",
            "Use a steady lamp, and keep the prism's mount clear of the beam.",
            least=0.9,
            most=1.1,
        ),
        _Limit(
            "pixel_gain_percent",
            "Clean the sensor, and put the white surface out of focus.",
            most=3,
        ),
        _Limit("pixel_gain_error_percent", "Use more light or a longer exposure.", most=0.5),
        _Limit("least_shading_percent", "Light the field evenly, or close the aperture.", least=50),
        _Limit("bad_pixels_percent", "Clean the sensor's window.", most=0.5),
    ),
    "response": (
        _Limit("band_error_percent", "Use more light, and a tile about 30 px wide.", most=3),
        _Limit(
            "weak_bands_nm",
            "Use a lamp with a smooth spectrum, such as halogen or a white LED.",
            most=2,
            of=_listed_count,
        ),
    ),
}


def marks_of(kind: Kind, figures: Iterable[Estimate]) -> dict[str, Mark]:
    """Return a mark for each value of this routine that has a limit, by the value's key."""
    return {
        figure.key: limit.mark(figure)
        for figure in figures
        for limit in _LIMITS[kind]
        if figure.key.startswith(limit.key_start)
    }


def remedies_of(marks: Iterable[Mark]) -> list[str]:
    """The remedies of the bad marks, each once."""
    return list(dict.fromkeys(mark.remedy for mark in marks if not mark.good))
