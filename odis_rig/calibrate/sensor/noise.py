"""The `noise` routine: gain, read noise, full well and linearity by photon transfer (EMVA 1288).

It takes pairs of frames at 33 exposures up to saturation, and then darks, and uses the central 256
× 256 pixels. The gain is the slope of the variance against the signal, up to 70% of saturation. The
full well is the signal at the greatest variance, so it is the ADC's limit if that is reached first.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from odis_rig.calibrate.estimators import Regression, regress
from odis_rig.calibrate.findings import Findings, Panel, Trace
from odis_rig.calibrate.recorder import CAP, WHITE_FIELD, Recorder
from odis_rig.calibrate.sensor.dark import check_above_zero, check_capped
from odis_rig.core.calibration import NoiseModel
from odis_rig.core.calibration_record import Estimate, NoiseResult
from odis_rig.core.errors import CalibrationError
from odis_rig.core.values import Floats, Pixels

_STEPS = 32
_SIDE_PX = 256
_FITTED_SHARE = 0.7
_LINEAR_SHARES = (0.05, 0.95)
_LEAST_STEPS = 5
_MAX_FLICKER = 0.02
_MAX_NONLINEARITY = 0.05
_MAX_GAIN_ERROR = 0.015
_DARK_CURRENT_SPAN_S = 0.01
_LEAST_DARK_VARIANCE = 0.24
"""In squared steps of the ADC. Below this variance, quantisation hides the noise."""


@dataclass(frozen=True)
class TransferStep:
    """The statistics of two frames at one exposure and light level."""

    exposure_s: float
    mean_dn: float
    variance_dn2: float
    imbalance_dn: float
    """The difference of the two frames' means."""
    floor_dn: float
    """The level that all but a few pixels reach."""
    quantum_dn: int
    photons: float | None = None

    @classmethod
    def of(
        cls, first: Pixels, second: Pixels, exposure_s: float, photons: float | None = None
    ) -> "TransferStep":
        one, two = first.astype(np.float64), second.astype(np.float64)
        difference, mean = one - two, (one + two) / 2
        # A change in the lamp scales the whole picture, and is not the sensor's noise.
        picture = mean - mean.mean()
        if (power := np.vdot(picture, picture)) > 0:
            difference -= picture * (np.vdot(difference, picture) / power)
        integers = first.dtype.kind in "ui"
        return cls(
            exposure_s=exposure_s,
            mean_dn=float(mean.mean()),
            variance_dn2=float(difference.var() / 2),
            imbalance_dn=float(one.mean() - two.mean()),
            floor_dn=float(np.percentile(one, 1)),
            quantum_dn=int(np.gcd.reduce(first, axis=None)) if integers else 0,
            photons=photons,
        )


def measure_noise(recorder: Recorder, lux: float | None = None) -> Findings:
    """Measure the noise. The prism does not move, as an even field looks alike at every plane."""
    recorder.attend(WHITE_FIELD)
    shortest_s, longest_s = recorder.instrument.camera.exposure_range_s()
    full_s = _saturating_exposure_s(recorder)
    if not 2 * _STEPS * shortest_s <= full_s <= longest_s / 2:
        advice = "Dim the light" if full_s < longest_s / 2 else "Use more light"
        raise CalibrationError(f"The camera's exposures cannot span the sensor's range. {advice}.")
    exposures_s = full_s * np.r_[np.arange(1, _STEPS + 1) / _STEPS, 2]
    bright = [_step(recorder, exposure_s) for exposure_s in exposures_s]
    recorder.attend(CAP)
    check_above_zero(recorder.frames(shortest_s, 1)[0])
    dark_exposures_s = np.r_[shortest_s, shortest_s, np.linspace(0, max(full_s, 1), 7)[1:]]
    dark = [_step(recorder, exposure_s) for exposure_s in dark_exposures_s.clip(max=longest_s)]
    rise_dn, binning = dark[-1].mean_dn - dark[0].mean_dn, recorder.conditions.settings.binning
    check_capped(rise_dn, dark[0].variance_dn2 ** 0.5, dark[-1].exposure_s, binning)
    return fit_photon_transfer(bright, dark, lux=lux)


def fit_photon_transfer(
    bright: Sequence[TransferStep], dark: Sequence[TransferStep], *, lux: float | None = None
) -> Findings:
    """`lux` is a meter's reading on the white field, for the map from lux to electrons."""
    lit = sorted(bright, key=_light)
    dark_s = np.array([step.exposure_s for step in dark])
    level = _against_exposure(dark_s, [step.mean_dn for step in dark])
    dark_noise = _against_exposure(dark_s, [step.variance_dn2 for step in dark])
    exposures_s = np.array([step.exposure_s for step in lit])
    signals_dn = [step.mean_dn for step in lit] - np.polyval(level.values[::-1], exposures_s)
    totals_dn2 = np.array([step.variance_dn2 for step in lit])
    variances_dn2 = totals_dn2 - np.polyval(dark_noise.values[::-1], exposures_s)
    if signals_dn.max() < 20 * np.sqrt(max(dark_noise.values[0], 0.1)):
        raise CalibrationError(
            "The bright frames are hardly above the dark ones. Take the cap off for the first "
            "series, and put it on for the second."
        )
    peak = int(variances_dn2.argmax())
    rising = np.arange(len(lit)) <= peak
    fitted = rising & (signals_dn <= _FITTED_SHARE * signals_dn[peak])
    if fitted.sum() < _LEAST_STEPS:
        raise CalibrationError(
            f"Only {fitted.sum()} steps lie under {_FITTED_SHARE:.0%} of saturation, and the fit "
            f"needs {_LEAST_STEPS}. Dim the light, or add shorter exposures."
        )
    nonlinearity = _nonlinearity(lit, signals_dn, peak)
    transfer = regress([signals_dn[fitted]], variances_dn2[fitted], totals_dn2[fitted] ** -0.5)
    gain, gain_error = transfer.values[0], transfer.uncertainties[0]
    if not 0 <= gain_error < _MAX_GAIN_ERROR * gain:
        raise CalibrationError(
            "The variance does not rise in proportion to the signal. Switch off gamma and any "
            "noise reduction, keep the target still, and use a steady lamp and a larger region."
        )

    quantum_dn2 = min(step.quantum_dn for step in dark) ** 2
    dark_dn2 = max(dark_noise.values[0], _LEAST_DARK_VARIANCE * quantum_dn2)
    read_e = np.sqrt(dark_dn2 - quantum_dn2 / 12) / gain
    relative = gain_error / gain
    read_error_e = read_e * np.hypot(relative, dark_noise.uncertainties[0] / (2 * dark_dn2 or 1))
    saturated = variances_dn2[-1] < 0.5 * variances_dn2[peak]
    figures = [
        Estimate("gain_dn_per_e", "Gain", gain, gain_error, "DN/e-"),
        Estimate("read_noise_e", "Read noise", read_e, read_error_e, "e-"),
        Estimate("offset_dn", "Offset", level.values[0], level.uncertainties[0], "DN"),
        Estimate("linearity_error_percent", "Linearity error", 100 * nonlinearity, unit="%"),
    ]
    notes = []
    if saturated:
        full_e, next_e = signals_dn[peak : peak + 2] / gain
        error_e = np.hypot(full_e * relative, next_e - full_e)
        figures.insert(3, Estimate("full_well_e", "Full well (saturation)", full_e, error_e, "e-"))
    else:
        notes.append("The series does not reach saturation, so it gives no full well.")
    if np.ptp(dark_s) >= _DARK_CURRENT_SPAN_S:
        current, error = level.values[1] / gain, level.uncertainties[1] / gain
        figures.append(Estimate("dark_current_e_per_s", "Dark current", current, error, "e-/s"))
    if dark_dn2 > dark_noise.values[0]:
        notes.append(
            "The camera's quantisation hides the dark noise, so the read noise is an upper bound."
        )
    figures += _sensitivity(
        [lit[i] for i in np.flatnonzero(fitted)], signals_dn[fitted] / gain, lux
    )

    # Read noise scatters a full well's value to either side. The converter's top is exact.
    clip_dn = lit[-1].floor_dn - 3 * np.sqrt(lit[-1].variance_dn2) if saturated else 2**32
    result = NoiseResult(
        noise=NoiseModel(gain_dn_per_e=gain, read_noise_e=read_e),
        black_level_dn=level.values[0],
        dark_dn_per_s=level.values[1],
        clip_level_dn=clip_dn,
    )
    panels = _panels(lit, signals_dn, variances_dn2, gain, signals_dn[fitted].max())
    return Findings(result, tuple(figures), panels, tuple(notes))


def _saturating_exposure_s(recorder: Recorder) -> float:
    """Return an exposure a little above that at which the middle of the frame saturates."""
    shortest_s, longest_s = recorder.instrument.camera.exposure_range_s()
    exposure_s = recorder.find_exposure_s(0.3)
    black, low = _step(recorder, shortest_s), _step(recorder, exposure_s)
    rate = (low.mean_dn - black.mean_dn) / max(low.exposure_s - black.exposure_s, shortest_s)
    top = _step(recorder, min(10 * exposure_s, longest_s))
    if top.floor_dn - black.mean_dn < 0.5 * (top.mean_dn - black.mean_dn) or rate <= 0:
        raise CalibrationError(
            "The field is not even. Fill it with a plain white surface or a diffuser."
        )
    return 1.1 * (top.mean_dn - black.mean_dn) / rate


def _step(recorder: Recorder, exposure_s: float) -> TransferStep:
    first, second = recorder.frames(float(exposure_s), 2)
    top, left = (max(side - _SIDE_PX, 0) // 2 for side in first.shape)
    middle = np.s_[top : top + _SIDE_PX, left : left + _SIDE_PX]
    return TransferStep.of(
        first[middle], second[middle], recorder.conditions.exposure_s or exposure_s
    )


def _light(step: TransferStep) -> float:
    return step.photons or step.exposure_s


def _against_exposure(exposures_s: Floats, values: list[float]) -> Regression:
    """Fit the value at zero exposure, and the slope. A single exposure gives no slope."""
    return regress([1.0, exposures_s * (np.ptp(exposures_s) > 0)], values)


def _nonlinearity(lit: Sequence[TransferStep], signals_dn: Floats, peak: int) -> float:
    """The largest relative departure from a straight line. Refuses an unsteady lamp."""
    shares = signals_dn / signals_dn[peak]
    used = (np.arange(len(lit)) <= peak) & (shares >= _LINEAR_SHARES[0])
    used &= shares <= _LINEAR_SHARES[1]
    signals_dn = signals_dn[used]
    flicker = np.max(
        abs(np.array([step.imbalance_dn for step in lit])[used]) / signals_dn, initial=0
    )
    line = regress(
        [1.0, np.array([_light(step) for step in lit])[used]], signals_dn, 1 / signals_dn
    )
    departure = float(np.max(abs(line.residuals) / signals_dn, initial=0))
    if flicker > _MAX_FLICKER or departure > _MAX_NONLINEARITY:
        raise CalibrationError(
            f"The signal departs by {max(flicker, departure):.0%} from being proportional to the "
            "exposure, so the light is unsteady or the camera is not linear. Use a warmed-up lamp "
            "on a DC supply, and switch gamma off."
        )
    return departure


def _sensitivity(
    steps: Sequence[TransferStep], signals_e: Floats, lux: float | None
) -> list[Estimate]:
    if lux:
        fit = regress([[lux * step.exposure_s for step in steps]], signals_e)
        value, error = fit.values[0], fit.uncertainties[0]
        return [Estimate("electrons_per_lux_s", "Signal from white", value, error, "e- per lux·s")]
    if all(step.photons for step in steps):
        fit = regress([[_light(step) / 100 for step in steps]], signals_e)
        value, error = fit.values[0], fit.uncertainties[0]
        return [Estimate("quantum_efficiency_percent", "Quantum efficiency", value, error, "%")]
    return []


def _panels(
    lit: Sequence[TransferStep],
    signals_dn: Floats,
    variances_dn2: Floats,
    gain: float,
    last_dn: float,
) -> tuple[Panel, ...]:
    transfer = (
        Trace("measured", signals_dn, variances_dn2, "points"),
        Trace("fit", [0, last_dn], [0, gain * last_dn]),
    )
    response = Trace("measured", [_light(step) for step in lit], signals_dn, "points")
    light = "Photons per pixel" if lit[0].photons else "Exposure (s)"
    return (
        Panel("Photon transfer", "Signal (DN)", "Variance above dark (DN²)", transfer),
        Panel("Linearity", light, "Signal (DN)", (response,)),
    )
