"""Lamp spectra, and how a lamp's level changes with time."""

import math
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from odis_rig.core.bands import PAPER_BANDS, Bands
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats, Options
from odis_rig.files.bundled import bundled_folder
from odis_rig.files.tables.spectra import read_spectrum
from odis_rig.simulation.options import LAMP_NAMES
from odis_rig.simulation.spectra import WAVELENGTHS_NM, bell, line

_LEAST_POWER = 0.01
_LASER_FWHM_NM = 1.0
_BANDPASS_FWHM_NM = 10.0


class LampLevel(Options):
    """The change of a simulated lamp's brightness with time.

    Pass it to `SimulatedBench.show` as ``level``. Time counts from that call. The steps, the drift
    and the flicker are factors, which multiply each other.

    Parameters
    ----------
    steps
        Sudden changes, each as (time in s, factor from then on). By default there are none.
    drift_per_s
        The relative change per second. For example, -0.01 dims the lamp by 1% of its first level
        each second.
    flicker_depth
        The relative amplitude of a sinusoidal flicker, from 0 to 1.
    mains_hz
        The mains frequency in Hz. The light flickers at twice this frequency.

    Raises
    ------
    OdisError
        If an option is unknown, or its value is out of range.

    Examples
    --------
    >>> from odis_rig.simulation.lamps import LampLevel
    >>> LampLevel(steps=[(1.0, 0.5)]).mean(0.0, 2.0)
    0.75
    """

    steps: tuple[tuple[float, NonNegativeFloat], ...] = ()
    drift_per_s: float = 0.0
    flicker_depth: float = Field(default=0.0, ge=0, le=1)
    mains_hz: PositiveFloat = 50.0

    def mean(self, start_s: float, end_s: float) -> float:
        """Compute the lamp's mean brightness during an exposure.

        Parameters
        ----------
        start_s
            The start of the exposure, in seconds since the level was set.
        end_s
            The end of the exposure, which must be later than its start.

        Returns
        -------
        float
            The brightness as a factor, which is 1 for a steady lamp.
        """
        duration_s, middle_s = end_s - start_s, (start_s + end_s) / 2
        stepped = previous = 1.0
        for time_s, factor in sorted(self.steps):
            stepped += (factor - previous) * min(max((end_s - time_s) / duration_s, 0), 1)
            previous = factor
        flicker_hz = 2 * self.mains_hz
        ripple = np.sinc(flicker_hz * duration_s) * math.cos(math.tau * flicker_hz * middle_s)
        drifted = max(1 + self.drift_per_s * middle_s, 0)
        return float(stepped * drifted * (1 + self.flicker_depth * ripple))


def lamp_power(name: str, bands: Bands = PAPER_BANDS) -> Floats:
    """Return a lamp's relative spectral energy at the simulated wavelengths for `bands`."""
    at_nm = bands.stretched(WAVELENGTHS_NM)
    is_file = Path(name).suffix[1:2].isalpha()
    power = _measured(Path(name), bands, at_nm) if is_file else _named(name, bands, at_nm)
    if power.max() < _LEAST_POWER:
        raise InputError(
            f"{name} has no light from {at_nm[0]:.0f} to {at_nm[-1]:.0f} nm. Choose another lamp."
        )
    return power


def _named(name: str, bands: Bands, at_nm: Floats) -> Floats:
    kind, _, listed = name.strip().lower().partition(":")
    peak = partial(bell, at_nm=at_nm)
    match kind, _wavelengths_nm(listed, bands):
        case "daylight", []:
            absorbed = 0.06 * peak(486, 5) + 0.07 * peak(517, 7)
            return np.asarray(_black_body(5800, at_nm) * (1 - absorbed))
        case "tungsten", []:
            return _black_body(2856, at_nm)
        case "led", []:
            return np.asarray(1.1 * peak(452, 22) + 0.75 * peak(545, 95) + 0.6 * peak(610, 85))
        case "mercury", []:
            return _listed_lines("mercury", at_nm, unevenness=0.1)
        case "fluorescent", []:
            blue_phosphor = 0.013 * peak(450, 60)
            return _listed_lines("fluorescent", at_nm, unevenness=0.15) + blue_phosphor + 0.003
        case "lasers" | "laser", [_, *_] as lines_nm:
            return np.asarray(sum(line(line_nm, _LASER_FWHM_NM, at_nm) for line_nm in lines_nm))
        case "bandpass", [centre_nm]:
            flat_top = np.exp2(-((2 * (at_nm - centre_nm) / _BANDPASS_FWHM_NM) ** 4))
            return np.asarray(_black_body(3200, at_nm) * flat_top)
    raise InputError(f"There is no simulated lamp {name!r}. Choose from: {', '.join(LAMP_NAMES)}.")


def is_lasers(name: str) -> bool:
    return name.strip().lower().startswith(("laser:", "lasers:"))


def _measured(path: Path, bands: Bands, at_nm: Floats) -> Floats:
    spectrum = read_spectrum(path).unbroken(*bands.ends_nm)
    power = np.interp(at_nm, spectrum.wavelengths_nm, spectrum.values, 0, 0).clip(min=0)
    return np.asarray(power / (power.max() or 1))


def _wavelengths_nm(listed: str, bands: Bands) -> list[float]:
    try:
        wavelengths_nm = [float(text) for text in listed.split(",")] if listed else []
    except ValueError:
        wavelengths_nm = [math.nan]
    if not all(
        bands.first_nm <= wavelength_nm <= bands.last_nm for wavelength_nm in wavelengths_nm
    ):
        raise InputError(
            f"Cannot use {listed!r} as the lamp's wavelengths. Give numbers from "
            f"{bands.first_nm:g} to {bands.last_nm:g} (the filter's range, in nm) "
            "with commas between them, as in lasers:450,532,632.8."
        )
    return wavelengths_nm


def _black_body(temperature_k: float, at_nm: Floats) -> Floats:
    power = at_nm**-5 / np.expm1(1.438777e7 / (at_nm * temperature_k))
    return np.asarray(power / power.max())


def _listed_lines(source: str, at_nm: Floats, *, unevenness: float) -> Floats:
    """No real lamp has the listed strengths, so the simulated one departs from them too."""
    path = bundled_folder("calibration") / "lines" / f"{source}.csv"
    lines = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1, 2), encoding="utf-8")
    departures = 1 + unevenness * np.cos(2.4 * np.arange(len(lines)))
    return np.asarray((lines[:, 2] * departures) @ [line(row[0], row[1], at_nm) for row in lines])
