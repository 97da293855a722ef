"""The datasheet as data: which characteristics it has, their limits, and whether the rig passes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import AwareDatetime, computed_field

from odis_rig.core.calibration_record import Conditions, Estimate
from odis_rig.core.values import Record

Target = Literal["lines", "white", "chart"]
TARGETS: tuple[Target, ...] = ("lines", "white", "chart")
"""The targets, in the order in which the user is asked for them."""
MAX_LINE_ERROR_NM = 3.0
MAX_CHART_ANGLE_DEG = 6.0
_SHOWN_READINGS = 4
_CALIBRATE_AGAIN = "Tighten the prism's mount, and run `odis calibrate` again."


class Reading(Record):
    """One measured value of a `Characteristic`.

    Attributes
    ----------
    value : float
        The value, in the characteristic's unit.
    uncertainty : float
        Half the width of the 95% interval, in the same unit. It is not one standard deviation.
    wavelength_nm : float or None
        The line or band that the value belongs to, in nm. None if it applies to all of them.
    """

    value: float
    uncertainty: float
    wavelength_nm: float | None = None

    @property
    def text(self) -> str:
        """The value and its uncertainty as rounded text, such as ``"0.55 ± 0.12"``."""
        return Estimate("", "", self.value, self.uncertainty).text


class Characteristic(Record):
    """One row of a `Datasheet`.

    Attributes
    ----------
    label : str
        The row's name, such as ``"Stray light"``.
    unit : str
        The unit of the readings and of the limit.
    target : {"lines", "white", "chart"}
        The target on which it is measured.
    readings : tuple of Reading
        One value, or one for each line or band. It is empty if nothing was measured.
    limit : float or None
        The largest absolute value that a good reading may have. None if there is no limit.
    good : bool or None
        Whether all readings are within the limit. None if there is no limit or no reading.
    """

    label: str
    unit: str
    target: Target
    readings: tuple[Reading, ...]
    limit: float | None
    good: bool | None

    @property
    def worst(self) -> Reading | None:
        """The reading that is farthest from zero, or None if there is no reading."""
        return _farthest_from_zero(self.readings)

    @property
    def shown(self) -> tuple[Reading, ...]:
        """Up to four evenly spaced readings, which tables show."""
        count = min(len(self.readings), _SHOWN_READINGS)
        step = (len(self.readings) - 1) / max(count - 1, 1)
        return tuple(self.readings[round(index * step)] for index in range(count))


class ChartSpectra(Record):
    """The reflectances of a ColorChecker's 24 patches, in reading order.

    Attributes
    ----------
    wavelengths_nm : tuple of float
        The bands, in nm. Weak bands and bands outside 400 to 700 nm are left out.
    measured : tuple of tuple of float
        The measured reflectances, of shape (24, bands), averaged over three captures.
    reference : tuple of tuple of float
        The reflectances of a typical chart, of shape (24, bands).
    """

    wavelengths_nm: tuple[float, ...]
    measured: tuple[tuple[float, ...], ...]
    reference: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class TargetResult:
    """The results from one target."""

    readings: Mapping[str, Sequence[Reading]] = field(default_factory=dict)
    """The readings, by the key of their characteristic."""
    notes: Sequence[str] = ()
    failures: Sequence[str] = ()
    """Faults of the rig that left no reading to judge."""
    chart: ChartSpectra | None = None


class Datasheet(Record):
    """The measured characteristics of a rig, as `characterise_rig` returns them.

    `save_datasheet` writes it as HTML and as JSON. The JSON file's keys are the attributes
    below, and `passed`.

    Attributes
    ----------
    format : str
        Always ``"odis datasheet"``.
    version : int
        The version of the format, which is 1.
    created : datetime.datetime
        The time of the measurement, with its time zone.
    odis_version : str
        The version of ``odis`` that made it.
    simulated : bool
        Whether the rig was simulated.
    profile : str
        The name of the rig's profile.
    conditions : Conditions
        The camera, its settings, the stage, the conjugate plane, the travel and the bands.
    calibrations : tuple of str
        The names of the stored calibrations that were used.
    source : str
        The name of the line source.
    method : str
        The method that computed the cubes.
    planes : int
        The number of frames in each capture.
    characteristics : dict of str to Characteristic
        The rows, by the keys under Notes. Every key is present, even if it was not measured.
    chart : ChartSpectra or None
        The chart's measured and expected spectra. None if the chart was not measured.
    failures : tuple of str
        The reasons why the rig fails, each with its remedy.
    warnings : tuple of str
        The other values that are beyond their limits, each with its remedy.
    notes : tuple of str
        Other remarks, such as why a target was not measured.

    Notes
    -----
    The rig fails if a calibration routine is missing, or if ``wavelength_error_nm`` or
    ``chart_angle_deg`` is beyond its limit. It also fails if the lines or the chart are found,
    but a fault such as a loose prism prevents their measurement. Any other value beyond its
    limit gives a warning. Each uncertainty is half the width of a 95% interval.

    These characteristics are measured on the grid, under the line source (target ``"lines"``):

    ``wavelength_error_nm``
        For each line, the wavelength that the calibration gives it minus its true wavelength,
        averaged over the field. The uncertainty includes the source's own. A lamp's blend of
        lines counts as one line. The limit is 3 nm.
    ``spectral_coregistration_nm``
        The standard deviation of that error over the field. It needs at least two pinholes or
        slits. The limit is 2 nm.
    ``optics_line_width_nm``
        The width of a pinhole's or slit's image at one wavelength, divided by the dispersion.
        It is the full width at half maximum (FWHM) of a Gaussian with the same variance, and
        includes the width of the pinhole or slit.
    ``cube_line_width_nm``
        The FWHM of each line in the grid's cube, including the line's own width. Small spots on
        black are the easiest scene, so other scenes may be worse. A line that shows no separate
        peak has no reading.
    ``coregistration_along_px``
        For each band, its position in the PAN frame minus the mean of all bands. It grows if
        the conjugate plane has moved. The limit is 0.5 px.
    ``coregistration_across_px``
        For each band, its position across the dispersed frame minus the calibrated position,
        averaged over the field. The limit is 0.5 px.

    These are measured on a white card with a dark hole (target ``"white"``):

    ``stray_light_percent``
        The signal in the middle of the hole, as a percentage of the white around it. Light that
        the box behind the hole reflects is included. The limit is 3%.
    ``linearity_error_percent``
        The greatest departure from a straight line, over eight exposures up to 85% of the
        camera's range, as a percentage of the highest signal. The limit is 1%.

    These are measured on a 24-patch ColorChecker, in three captures (target ``"chart"``):

    ``spatial_resolution_px``
        For each band, the FWHM of the blur at the patches' edges in the PAN frame, from which a
        cube takes its detail. Its change with the wavelength is fitted as a parabola.
    ``repeatability_deg``
        The RMS spectral angle between a patch's spectrum in one capture and its mean spectrum.
        The limit is 2°.
    ``chart_angle_deg``
        The spectral angle between each patch's reflectance and the expected one, averaged over
        the patches and the captures. The limit is 6°.
    ``chart_delta_e00``
        The same average for the colour difference ΔE00 under D65. It needs bands from 480 to
        620 nm.

    A patch's spectrum is the mean over the middle half of its side, including inferred pixels.
    The expected reflectances are those of one typical chart. Your chart differs from it, and
    that difference is part of the values but not of their uncertainties. If the cubes hold no
    absolute reflectance, the spectra are taken relative to the chart's white patch, and a note
    says so.

    The names follow IEEE 4001 where possible. The methods and the limits are our own, and no
    compliance with that standard is claimed.
    """

    format: Literal["odis datasheet"] = "odis datasheet"
    version: Literal[1] = 1
    created: AwareDatetime
    odis_version: str
    simulated: bool
    profile: str
    conditions: Conditions
    calibrations: tuple[str, ...]
    source: str
    method: str
    planes: int
    characteristics: dict[str, Characteristic]
    chart: ChartSpectra | None
    failures: tuple[str, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        """Whether there are no `failures`. It is True even if a target was skipped."""
        return not self.failures

    @property
    def unchecked(self) -> list[str]:
        """The labels of the characteristics that can fail a rig, but were not measured."""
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
    """Compare every characteristic with its limit, and list those that were not measured too."""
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
