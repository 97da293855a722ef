"""The datasheet as data: which characteristics it has, their limits, and whether the rig passes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import AwareDatetime, computed_field

from odis_rig.core.calibration_record import Conditions, Estimate
from odis_rig.core.values import Record

Target = Literal["lines", "white", "chart"]
TARGETS: tuple[Target, ...] = ("lines", "white", "chart")
"""In the order in which they are asked for."""
MAX_LINE_ERROR_NM = 3.0
MAX_CHART_ANGLE_DEG = 6.0
_SHOWN_READINGS = 4
_CALIBRATE_AGAIN = "Tighten the prism's mount, and run `odis calibrate` again."


class Reading(Record):
    value: float
    uncertainty: float
    """Half the width of the 95% interval."""
    wavelength_nm: float | None = None

    @property
    def text(self) -> str:
        return Estimate("", "", self.value, self.uncertainty).text


class Characteristic(Record):
    """One row. It has no readings where it was not measured."""

    label: str
    unit: str
    target: Target
    readings: tuple[Reading, ...]
    limit: float | None
    """A good rig's readings all lie within this distance of zero."""
    good: bool | None
    """None where there is no limit, or no reading."""

    @property
    def worst(self) -> Reading | None:
        return _farthest_from_zero(self.readings)

    @property
    def shown(self) -> tuple[Reading, ...]:
        """As many evenly spread readings as a table has room for."""
        count = min(len(self.readings), _SHOWN_READINGS)
        step = (len(self.readings) - 1) / max(count - 1, 1)
        return tuple(self.readings[round(index * step)] for index in range(count))


class ChartSpectra(Record):
    """The reflectances of the 24 patches, in reading order."""

    wavelengths_nm: tuple[float, ...]
    measured: tuple[tuple[float, ...], ...]
    reference: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class TargetResult:
    """What one target gave."""

    readings: Mapping[str, Sequence[Reading]] = field(default_factory=dict)
    """By the keys of the characteristics."""
    notes: Sequence[str] = ()
    failures: Sequence[str] = ()
    """Faults of the rig that left no reading to judge."""
    chart: ChartSpectra | None = None


class Datasheet(Record):
    """A rig's measured characteristics. `passed` is False where it has `failures`."""

    format: Literal["odis datasheet"] = "odis datasheet"
    version: Literal[1] = 1
    created: AwareDatetime
    odis_version: str
    simulated: bool
    profile: str
    conditions: Conditions
    calibrations: tuple[str, ...]
    """The names of the stored calibrations that were in force."""
    source: str
    method: str
    planes: int
    characteristics: dict[str, Characteristic]
    chart: ChartSpectra | None
    failures: tuple[str, ...]
    warnings: tuple[str, ...]
    """Each failure and each warning ends with its remedy."""
    notes: tuple[str, ...]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def unchecked(self) -> list[str]:
        """The labels of the characteristics that can fail a rig, and were not measured."""
        deciding = (self.characteristics[key] for key, row in _ROWS.items() if row.decides)
        return [one.label for one in deciding if not one.readings]

    @property
    def summary(self) -> str:
        """The result in one sentence."""
        if self.failures:
            return "The rig fails."
        if missing := " and the ".join(self.unchecked).lower():
            return f"No failure was found, but this sheet lacks the {missing}."
        return "The rig passes, with warnings." if self.warnings else "The rig passes."


class _Row(NamedTuple):
    label: str
    unit: str
    target: Target
    limit: float | None = None
    remedy: str = ""
    decides: bool = False
    """Whether the rig fails beyond the limit. Otherwise it gets a warning."""


_ROWS = {
    "wavelength_error_nm": _Row(
        "Wavelength accuracy", "nm", "lines", MAX_LINE_ERROR_NM, _CALIBRATE_AGAIN, decides=True
    ),
    "spectral_coregistration_nm": _Row(
        "Spectral co-registration", "nm", "lines", 2, _CALIBRATE_AGAIN
    ),
    "optics_line_width_nm": _Row("Spectral resolution of the optics (FWHM)", "nm", "lines"),
    "cube_line_width_nm": _Row("Spectral resolution in the cube (FWHM)", "nm", "lines"),
    "spatial_resolution_px": _Row("Spatial resolution (FWHM)", "px", "chart"),
    "coregistration_along_px": _Row(
        "Spatial co-registration along the dispersion", "px", "lines", 0.5, _CALIBRATE_AGAIN
    ),
    "coregistration_across_px": _Row(
        "Spatial co-registration across the dispersion", "px", "lines", 0.5, _CALIBRATE_AGAIN
    ),
    "stray_light_percent": _Row(
        "Stray light", "%", "white", 3, "Clean the lenses and the prism, and fit a lens hood."
    ),
    "linearity_error_percent": _Row(
        "Linearity error", "%", "white", 1, "Switch gamma off, and use a steady lamp."
    ),
    "repeatability_deg": _Row(
        "Repeatability of a spectrum", "°", "chart", 2, "Use more light, and a steady lamp."
    ),
    "chart_angle_deg": _Row(
        "Mean spectral angle on the chart",
        "°",
        "chart",
        MAX_CHART_ANGLE_DEG,
        "Run `odis calibrate response` under the chart's lamp, keep the chart's surroundings "
        "black, and try `planes=3`.",
        decides=True,
    ),
    "chart_delta_e00": _Row("Mean ΔE00 on the chart", "", "chart"),
}


class Judged(NamedTuple):
    characteristics: dict[str, Characteristic]
    failures: tuple[str, ...]
    warnings: tuple[str, ...]


def judged(measurements: Iterable[TargetResult]) -> Judged:
    """Every characteristic, measured or not, held against its limit."""
    found: dict[str, Sequence[Reading]] = {}
    characteristics, failures, warnings = {}, list[str](), list[str]()
    for measured in measurements:
        found |= measured.readings
        failures += measured.failures
    for key, row in _ROWS.items():
        readings, good = tuple(found.get(key, ())), None
        if (worst := _farthest_from_zero(readings)) and row.limit is not None:
            good = abs(worst.value) <= row.limit
            if not good:
                (failures if row.decides else warnings).append(_beyond_limit(row, worst))
        characteristics[key] = Characteristic(
            label=row.label,
            unit=row.unit,
            target=row.target,
            readings=readings,
            limit=row.limit,
            good=good,
        )
    return Judged(characteristics, tuple(failures), tuple(warnings))


def _farthest_from_zero(readings: Iterable[Reading]) -> Reading | None:
    return max(readings, key=lambda one: abs(one.value), default=None)


def _beyond_limit(row: _Row, worst: Reading) -> str:
    where = f" at {worst.wavelength_nm:g} nm" if worst.wavelength_nm else ""
    return (
        f"{row.label}: {worst.text} {row.unit}{where}, and the limit is "
        f"{row.limit:g} {row.unit}. {row.remedy}"
    )
