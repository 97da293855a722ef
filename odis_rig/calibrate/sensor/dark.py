"""The black level, each pixel's dark signal, and the pixels that are hot or dead."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tifffile

from odis_rig.calibrate.estimators import mean_of, median_and_spread, standard_error
from odis_rig.calibrate.findings import Findings, Panel, Trace
from odis_rig.calibrate.keeping import Calibrated, keep_from_files
from odis_rig.calibrate.recorded import check_sizes
from odis_rig.calibrate.recorder import AVERAGED, CAP, Recorder
from odis_rig.core.calibration import CalibrationPlanes
from odis_rig.core.calibration_record import DarkResult, Estimate
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.values import Floats, Mask, Pixels
from odis_rig.files.atomic import atomic_output, refuse_existing
from odis_rig.files.frames import read_frames

_MAX_BAD_SHARE = 0.02
_MAX_RISE_PER_S = 6.0
"""In read noises: about 55 e⁻/s, several times the dark current of a warm CCD."""


def measure_dark(recorder: Recorder, exposure_s: float) -> Findings:
    recorder.attend(CAP)
    shortest = recorder.frames(recorder.instrument.camera.exposure_range_s()[0], 4)
    frames = recorder.frames(exposure_s, AVERAGED)
    conditions = recorder.conditions
    return fit_dark(frames, shortest, conditions.exposure_s, conditions.settings.binning)


def dark_from_files(
    paths: Sequence[Path], export: Path | None = None, *, overwrite: bool = False
) -> Calibrated:
    """`export` takes the mean frame, as the dark of other recorded frames."""
    if export:
        refuse_existing(export, overwrite, inputs=paths)
    frames = [frame for path in paths for frame in read_frames(path)]
    check_sizes(frames, paths)

    def write_mean(_: Findings) -> list[str]:
        if export:
            with atomic_output(export, overwrite=overwrite) as stream:
                tifffile.imwrite(stream, mean_of(frames))
        return []

    return keep_from_files(fit_dark(frames), paths, write_mean)


def temporal_noise(first: Pixels, second: Pixels) -> float:
    difference = np.subtract(first, second, dtype=np.float32)
    return float(np.sqrt(np.var(difference, dtype=np.float64) / 2))


def check_capped(rise_dn: float, read_noise_dn: float, exposure_s: float, binning: int) -> None:
    """`rise_dn` is how far a dark frame of this exposure lies above the shortest one."""
    allowed_dn = _MAX_RISE_PER_S * binning**2 * (exposure_s + 0.1) * max(read_noise_dn, 0.5)
    if rise_dn > allowed_dn:
        raise CalibrationError(
            f"Light reaches the sensor: the dark frames rise by {rise_dn:.0f} DN in "
            f"{exposure_s:.3g} s. Put the cap on, cover the gaps around the prism, and try again."
        )


def check_above_zero(frame: Pixels) -> None:
    if frame.dtype.kind == "u" and (share := float(np.mean(frame == 0))) > 0.01:
        raise CalibrationError(
            f"{share:.0%} of the dark frame's pixels read zero, so its noise is cut off. Raise "
            "the camera's black level (black_level_percent in the profile)."
        )


def fit_dark(
    frames: Sequence[Pixels],
    shortest: Sequence[Pixels] = (),
    exposure_s: float | None = None,
    binning: int = 1,
) -> Findings:
    """With frames at the `shortest` exposure, the dark current is told from the black level."""
    if len(frames) < 4:
        raise InputError(f"A dark calibration needs 4 frames or more, not {len(frames)}.")
    check_above_zero(frames[0])
    mean_dn = mean_of(frames)
    median_dn, spread_dn = median_and_spread(mean_dn)
    noise_dn = temporal_noise(*(shortest or frames)[:2])
    levels_dn = [frame.mean(dtype=np.float64) for frame in frames]
    black_levels_dn = [frame.mean(dtype=np.float64) for frame in shortest] or levels_dn
    black_dn = float(np.mean(black_levels_dn))
    rise_dn = float(np.mean(levels_dn)) - black_dn
    if exposure_s:
        check_capped(rise_dn, noise_dn, exposure_s, binning)
    _check_featureless(mean_dn, levels_dn, noise_dn, exposure_s or 1.0)

    limit_dn = max(6 * spread_dn, 3 * noise_dn, 1.0)
    hot = mean_dn > median_dn + limit_dn
    dead = ~hot & (_stuck(frames) | (mean_dn < median_dn - limit_dn))
    if (bad := hot | dead).mean() > _MAX_BAD_SHARE:
        raise CalibrationError(
            f"{bad.mean():.0%} of the pixels stand out from the dark. Check that the cap is on."
        )
    plane_dn = _denoised(mean_dn, bad, temporal_noise(*frames[:2]) ** 2 / len(frames)) - black_dn
    rate = rise_dn / exposure_s if exposure_s else 0.0
    figures = [
        Estimate("black_level_dn", "Black level", black_dn, standard_error(black_levels_dn), "DN"),
        Estimate(
            "temporal_noise_dn", "Temporal noise", noise_dn, noise_dn / (2 * bad.size) ** 0.5, "DN"
        ),
        Estimate("hot_pixels", "Hot pixels", int(hot.sum())),
        Estimate("dead_pixels", "Dead pixels (stuck or low)", int(dead.sum())),
    ]
    if exposure_s:
        error = np.hypot(standard_error(levels_dn), standard_error(black_levels_dn)) / exposure_s
        figures.insert(1, Estimate("dark_dn_per_s", "Dark signal", rate, error, "DN/s"))
    return Findings(
        DarkResult(black_level_dn=black_dn, dark_dn_per_s=rate),
        tuple(figures),
        _panels(mean_dn - black_dn, bad),
        planes=CalibrationPlanes(dark_dn=plane_dn, bad_pixels=bad),
    )


def _check_featureless(
    mean_dn: Floats, levels_dn: Sequence[float], noise_dn: float, exposure_s: float
) -> None:
    noise_dn = max(noise_dn, 0.5)
    low_dn, high_dn = np.percentile(mean_dn[::2, ::2], [1, 99])
    if high_dn - low_dn > noise_dn * (5 + _MAX_RISE_PER_S * exposure_s):
        raise CalibrationError("The dark frames show a picture. Put the cap on, and try again.")
    if (change_dn := float(np.ptp(levels_dn))) > noise_dn:
        raise CalibrationError(
            f"The dark level changed by {change_dn:.0f} DN between frames. Check the cap, and let "
            "the camera warm up."
        )


def _stuck(frames: Sequence[Pixels]) -> Mask:
    """Pixels that never change, where noise makes that too rare to be chance."""
    alike = np.logical_and.reduce([frame == frames[0] for frame in frames[1:]])
    chance = float(np.mean(frames[0] == frames[1])) ** (len(frames) - 1)
    return np.asarray(alike & (chance * alike.size < 0.1))


def _denoised(mean_dn: Floats, bad: Mask, noise_variance: float) -> Floats:
    """Keep only as much of the pattern as stands out from the mean's own noise, which would
    otherwise be printed into every frame."""
    level_dn, variance = mean_dn[~bad].mean(dtype=np.float64), mean_dn[~bad].var(dtype=np.float64)
    kept = max(1 - noise_variance / variance, 0) if variance else 0
    return np.where(bad, mean_dn, level_dn + kept * (mean_dn - level_dn)).astype(np.float32)


def _panels(dark_dn: Floats, bad: Mask) -> tuple[Panel, ...]:
    rows, columns = np.nonzero(bad)
    # A mean of frames comes in steps, and each bar must hold as many of them as the others.
    levels_dn = np.unique(dark_dn[~bad])
    step_dn = np.median(np.diff(levels_dn)) if len(levels_dn) > 1 else 1.0
    width_dn = step_dn * (np.ptp(levels_dn) // (60 * step_dn) + 1)
    edges_dn = np.arange(levels_dn[0] - step_dn / 2, levels_dn[-1] + width_dn, width_dn)
    histogram = Trace("", edges_dn[1:] - width_dn / 2, np.histogram(dark_dn[~bad], edges_dn)[0])
    return (
        Panel(
            "Mean dark frame (DN); dots: bad pixels",
            "Column",
            "Row",
            (Trace("bad pixels", columns, rows, "points"),),
            image=dark_dn,
        ),
        Panel("Good pixels", "DN above black", "Pixels", (histogram,)),
    )
