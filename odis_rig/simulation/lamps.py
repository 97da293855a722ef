"""Lamp spectra, and how a lamp's level changes with time."""

import math
from pathlib import Path

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats, Options
from odis_rig.files.bundled import bundled_folder
from odis_rig.files.tables.spectra import read_spectrum
from odis_rig.simulation.options import LAMP_NAMES
from odis_rig.simulation.spectra import WAVELENGTHS_NM, bell, line

_LASER_FWHM_NM = 1.0
_BANDPASS_FWHM_NM = 10.0


class LampLevel(Options):
    """The lamp's output over time, as a factor. Time counts from when it was set."""

    steps: tuple[tuple[float, NonNegativeFloat], ...] = ()
    """(time in s, factor from then on)."""
    drift_per_s: float = 0.0
    flicker_depth: float = Field(default=0.0, ge=0, le=1)
    mains_hz: PositiveFloat = 50.0
    """The light flickers at twice this."""

    def mean(self, start_s: float, end_s: float) -> float:
        duration_s, middle_s = end_s - start_s, (start_s + end_s) / 2
        stepped = previous = 1.0
        for time_s, factor in sorted(self.steps):
            stepped += (factor - previous) * min(max((end_s - time_s) / duration_s, 0), 1)
            previous = factor
        flicker_hz = 2 * self.mains_hz
        ripple = np.sinc(flicker_hz * duration_s) * math.cos(math.tau * flicker_hz * middle_s)
        drifted = max(1 + self.drift_per_s * middle_s, 0)
        return float(stepped * drifted * (1 + self.flicker_depth * ripple))


def lamp_power(name: str) -> Floats:
    """Relative spectral power, in energy, at WAVELENGTHS_NM."""
    if Path(name).suffix[1:2].isalpha():
        return _measured(Path(name))
    kind, _, listed = name.strip().lower().partition(":")
    match kind, _wavelengths_nm(listed):
        case "daylight", []:
            absorbed = 0.06 * bell(486, 5) + 0.07 * bell(517, 7)
            return np.asarray(_black_body(5800) * (1 - absorbed))
        case "tungsten", []:
            return _black_body(2856)
        case "led", []:
            return np.asarray(1.1 * bell(452, 22) + 0.75 * bell(545, 95) + 0.6 * bell(610, 85))
        case "mercury", []:
            return _listed_lines("mercury", unevenness=0.1)
        case "fluorescent", []:
            blue_phosphor = 0.013 * bell(450, 60)
            return _listed_lines("fluorescent", unevenness=0.15) + blue_phosphor + 0.003
        case "lasers" | "laser", [_, *_] as lines_nm:
            return np.asarray(sum(line(line_nm, _LASER_FWHM_NM) for line_nm in lines_nm))
        case "bandpass", [centre_nm]:
            flat_top = np.exp2(-((2 * (WAVELENGTHS_NM - centre_nm) / _BANDPASS_FWHM_NM) ** 4))
            return np.asarray(_black_body(3200) * flat_top)
    raise InputError(f"There is no simulated lamp {name!r}. Choose from: {', '.join(LAMP_NAMES)}.")


def is_lasers(name: str) -> bool:
    return name.strip().lower().startswith(("laser:", "lasers:"))


def _measured(path: Path) -> Floats:
    spectrum = read_spectrum(path)
    power = np.interp(WAVELENGTHS_NM, spectrum.wavelengths_nm, spectrum.values, 0, 0).clip(min=0)
    if not power.any():
        raise InputError(f"{path} has no light from 440 to 660 nm. Give a lamp's spectrum.")
    return np.asarray(power / power.max())


def _wavelengths_nm(listed: str) -> list[float]:
    try:
        wavelengths_nm = [float(text) for text in listed.split(",")] if listed else []
    except ValueError:
        wavelengths_nm = [math.nan]
    if not all(450 <= wavelength_nm <= 650 for wavelength_nm in wavelengths_nm):
        raise InputError(
            f"Cannot use {listed!r} as the lamp's wavelengths. Give numbers from 450 to 650 (the "
            "filter's range, in nm) with commas between them, as in lasers:450,532,632.8."
        )
    return wavelengths_nm


def _black_body(temperature_k: float) -> Floats:
    power = WAVELENGTHS_NM**-5 / np.expm1(1.438777e7 / (WAVELENGTHS_NM * temperature_k))
    return np.asarray(power / power.max())


def _listed_lines(source: str, *, unevenness: float) -> Floats:
    """No real lamp has the listed strengths, so the simulated one departs from them too."""
    path = bundled_folder("calibration") / "lines" / f"{source}.csv"
    lines = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1, 2), encoding="utf-8")
    departures = 1 + unevenness * np.cos(2.4 * np.arange(len(lines)))
    return np.asarray((lines[:, 2] * departures) @ [line(*row[:2]) for row in lines])
