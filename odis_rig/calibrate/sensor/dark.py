"""The `dark` routine: the black level, each pixel's offset and dark current, and bad pixels.

Each pixel's dark signal is an offset plus a current times the exposure, so one calibration serves
every exposure. The routine takes 16 frames at the shortest exposure, 16 at the chosen one, and 8 at
4 s if that is longer. Pixels that do not respond to light are found by `flat`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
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
"""In multiples of the read noise. This is about 55 e⁻/s, several times a warm CCD's current."""
_LONG_EXPOSURE_S = 4.0
"""Long enough for each pixel's current to show, so that the dark serves exposures of 10 s."""


@dataclass(frozen=True, eq=False)
class DarkStack:
    """Dark frames of one exposure. That is 0 for recorded frames, which do not state it."""

    frames: Sequence[Pixels]
    exposure_s: float = 0.0

    @cached_property
    def mean_dn(self) -> Floats:
        return mean_of(self.frames)

    @cached_property
    def levels_dn(self) -> Floats:
        return np.array([frame.mean(dtype=np.float64) for frame in self.frames])


def measure_dark(recorder: Recorder, exposure_s: float) -> Findings:
    def take(wanted_s: float, count: int) -> DarkStack:
        frames = recorder.frames(wanted_s, count)
        return DarkStack(frames, recorder.conditions.exposure_s or wanted_s)

    recorder.attend(CAP)
    shortest_s, longest_s = recorder.instrument.camera.exposure_range_s()
    others = [take(shortest_s, AVERAGED)]
    usual = take(exposure_s, AVERAGED)
    conditions = recorder.conditions
    if (long_s := min(_LONG_EXPOSURE_S, longest_s)) > exposure_s:
        others.append(take(long_s, AVERAGED // 2))
    recorder.conditions = conditions  # The stored dark plane is that of the usual exposure.
    return fit_dark(usual.frames, others, usual.exposure_s, conditions.settings.binning)


def dark_from_files(
    paths: Sequence[Path], export: Path | None = None, *, overwrite: bool = False
) -> Calibrated:
    """Fit recorded frames. Their mean is written to `export`, to serve as a dark frame."""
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
    others: Sequence[DarkStack] = (),
    exposure_s: float = 0.0,
    binning: int = 1,
) -> Findings:
    """Fit dark frames. `others`, of other exposures, separate each pixel's current and offset."""
    if len(frames) < 4:
        raise InputError(f"A dark calibration needs 4 frames or more, not {len(frames)}.")
    usual = DarkStack(frames, exposure_s)
    stacks = sorted([usual, *others], key=lambda stack: stack.exposure_s)
    shortest, longest = stacks[0], stacks[-1]
    check_above_zero(shortest.frames[0])
    noise_dn = temporal_noise(*shortest.frames[:2])
    black_dn = float(shortest.levels_dn.mean())
    for stack in stacks[1:]:
        check_capped(stack.levels_dn.mean() - black_dn, noise_dn, stack.exposure_s, binning)
        _check_featureless(stack, noise_dn, shortest.mean_dn)
    if not others:
        _check_featureless(usual, noise_dn)

    hot, dead = _hot_and_dead(usual, longest, noise_dn)
    if (bad := hot | dead).mean() > _MAX_BAD_SHARE:
        raise CalibrationError(
            f"{bad.mean():.0%} of the pixels stand out from the dark level, and the limit is "
            f"{_MAX_BAD_SHARE:.0%}. Check that the cap is on."
        )
    # A warm pixel's own values are far above the noise, and must not be drawn to the mean.
    means_dn = _denoised(stacks, bad | (_outliers(longest.mean_dn, 3 * noise_dn) != 0))
    means_dn -= np.float32(black_dn)
    black_error_dn = standard_error(shortest.levels_dn)
    figures = [
        Estimate("black_level_dn", "Black level", black_dn, black_error_dn, "DN"),
        Estimate(
            "temporal_noise_dn", "Temporal noise", noise_dn, noise_dn / (2 * bad.size) ** 0.5, "DN"
        ),
        Estimate("hot_pixels", "Hot pixels", int(hot.sum())),
        Estimate("dead_pixels", "Dead pixels (stuck or low)", int(dead.sum())),
        Estimate("bad_pixels_percent", "Share of bad pixels", 100 * float(bad.mean()), unit="%"),
    ]
    dark_dn, currents, rate = means_dn[0], None, 0.0
    if span_s := longest.exposure_s - shortest.exposure_s:
        dark_dn, currents = _line_through(means_dn, stacks, exposure_s)
        rate = (float(longest.levels_dn.mean()) - black_dn) / span_s
        error = np.hypot(standard_error(longest.levels_dn), black_error_dn) / span_s
        figures.insert(1, Estimate("dark_dn_per_s", "Dark signal", rate, error, "DN/s"))
    return Findings(
        DarkResult(black_level_dn=black_dn, dark_dn_per_s=rate, has_pixel_currents=bool(span_s)),
        tuple(figures),
        _panels(usual.mean_dn - black_dn, bad),
        planes=CalibrationPlanes(dark_dn=dark_dn, bad_pixels=bad, dark_dn_per_s=currents),
    )


def _hot_and_dead(usual: DarkStack, longest: DarkStack, noise_dn: float) -> tuple[Mask, Mask]:
    """A pixel is also hot if its current alone would make it so at a longer exposure."""
    signs = _outliers(usual.mean_dn, 3 * noise_dn)
    hot_rise_dn = noise_dn * max(_MAX_RISE_PER_S * longest.exposure_s, 3)
    hot = (signs > 0) | (_outliers(longest.mean_dn, hot_rise_dn) > 0)
    return hot, ~hot & (_stuck(usual.frames) | (signs < 0))


def _outliers(mean_dn: Floats, least_dn: float) -> Floats:
    """1 for the pixels far above the others, −1 for those far below, and 0 for the rest."""
    median_dn, spread_dn = median_and_spread(mean_dn)
    excess_dn = mean_dn - np.float32(median_dn)
    return np.asarray(np.sign(excess_dn) * (abs(excess_dn) > max(6 * spread_dn, least_dn, 1.0)))


def _line_through(
    means_dn: Floats, stacks: Sequence[DarkStack], exposure_s: float
) -> tuple[Floats, Floats]:
    """Fit each pixel against the exposure. Return its value at `exposure_s`, and its slope."""
    weights = np.sqrt([len(stack.frames) for stack in stacks])
    design = np.array([(1, stack.exposure_s - exposure_s) for stack in stacks])
    inverse = np.linalg.pinv(design * weights[:, None]) * weights
    dark_dn, dark_dn_per_s = np.tensordot(inverse.astype(np.float32), means_dn, 1)
    return dark_dn, dark_dn_per_s


def _check_featureless(stack: DarkStack, noise_dn: float, offsets_dn: Floats | float = 0) -> None:
    noise_dn = max(noise_dn, 0.5)
    low_dn, high_dn = np.percentile((stack.mean_dn - offsets_dn)[::2, ::2], [1, 99])
    if high_dn - low_dn > noise_dn * (5 + _MAX_RISE_PER_S * (stack.exposure_s or 1.0)):
        raise CalibrationError("The dark frames show a picture. Put the cap on, and try again.")
    if (change_dn := float(np.ptp(stack.levels_dn))) > noise_dn:
        raise CalibrationError(
            f"The dark level changed by {change_dn:.0f} DN between frames. Check the cap, and let "
            "the camera warm up."
        )


def _stuck(frames: Sequence[Pixels]) -> Mask:
    """Pixels that never change, where noise makes that too rare to be chance."""
    alike = np.logical_and.reduce([frame == frames[0] for frame in frames[1:]])
    chance = float(np.mean(frames[0] == frames[1])) ** (len(frames) - 1)
    return np.asarray(alike & (chance * alike.size < 0.1))


def _denoised(stacks: Sequence[DarkStack], excluded: Mask) -> Floats:
    """The stacks' means, with only as much of their pattern as stands out from their own noise.

    That noise would otherwise be printed into every frame. This is a Wiener filter across the
    exposures, so a pattern that shows in one stack is also kept in the others.
    """
    means_dn = np.stack([stack.mean_dn for stack in stacks])
    pattern_dn = means_dn[:, ~excluded]
    levels_dn = pattern_dn.mean(axis=1, dtype=np.float64, keepdims=True).astype(np.float32)
    pattern_dn -= levels_dn
    noises_dn = np.array([_noise_of_mean_dn(stack, ~excluded) for stack in stacks])
    variances, modes = np.linalg.eigh(np.cov(pattern_dn) / np.outer(noises_dn, noises_dn))
    kept = (modes * (1 - 1 / np.maximum(variances, 1))) @ modes.T
    wiener = (kept * np.outer(noises_dn, 1 / noises_dn)).astype(np.float32)
    means_dn[:, ~excluded] = levels_dn + wiener @ pattern_dn
    return means_dn


def _noise_of_mean_dn(stack: DarkStack, where: Mask) -> float:
    """Return the noise of the stack's mean. It is never zero, because it is used as a divisor."""
    pairs = zip(stack.frames[::2], stack.frames[1::2], strict=False)
    variance = np.mean([temporal_noise(one[where], other[where]) ** 2 for one, other in pairs])
    return max(float(np.sqrt(variance / len(stack.frames))), 1e-6)


def _panels(dark_dn: Floats, bad: Mask) -> tuple[Panel, ...]:
    rows, columns = np.nonzero(bad)
    # The mean is quantised, so every bar must span the same number of its steps.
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
