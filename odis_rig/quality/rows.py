"""The `motion` check. Dispersion keeps light in its row, so the frames' row totals must match.

The check warns if the totals are shifted by over 1.2 px, and corrects a shift of the whole scene. A
few rows can match by chance, so a shift must be 10,000 times as probable as none. The check refuses
frames that show different scenes. If the column totals match instead, the dispersion axis is wrong,
which is reported as a fault of `curve`.

Motion along the dispersion looks like a shift of the spectra, and this check cannot see it.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from odis_rig.core.dispersion import Dispersion
from odis_rig.core.values import Floats
from odis_rig.core.verdict import Finding
from odis_rig.quality.aligned import Aligned

_REACH_PX = 24
_TOLERANCE_PX = 1.2
_CLEAR_ERRORS = 5
_LEAST_CONTRAST = 0.03
_UNRELATED = 0.5
_ROWS_PER_SAMPLE = 4
"""The smoothed steps of this many rows count as one independent value."""
_ODDS = 1e4


@dataclass(frozen=True)
class RowMatch:
    """How well the gradients of the row totals match. A mismatch is 0 if equal, 1 if unrelated."""

    offset_px: float
    """The offset of the dispersed frame that matches best."""
    mismatch: float
    mismatch_in_place: float
    error: float
    rows: int

    @property
    def beats_chance(self) -> bool:
        """Whether the best match is far likelier than no motion. Fewer rows need a closer match."""
        least_ratio = float(_ODDS ** (2 * _ROWS_PER_SAMPLE / self.rows))
        return self.mismatch_in_place > least_ratio * max(self.mismatch, self.error)


def match_rows(
    pan: Floats, dispersed: Floats, windows: tuple[Floats, Floats], place_px: float
) -> RowMatch | None:
    """Match the row totals. Return None if the PAN frame's rows are too much alike."""
    reach = min(_REACH_PX, len(pan) // 6)
    place = round(place_px)
    if reach < abs(place) + 2:
        return None
    totals = [_totals(*pair) for pair in zip((pan, dispersed), windows, strict=True)]
    first, second = (ndimage.gaussian_filter1d(total, 1.2, order=1) for total in totals)
    if np.ptp(totals[0][0]) < _LEAST_CONTRAST * totals[0][0].max():
        return None
    second = second[:, reach:-reach]
    shifted = np.lib.stride_tricks.sliding_window_view(first, second.shape[1], axis=1)[:, ::-1]
    products = np.einsum("kor,kr->ko", shifted, second)
    squares = (shifted**2).sum(axis=2) + (second**2).sum(axis=1, keepdims=True)
    energy = squares[0] - squares[1]
    error = 3 * squares[1, reach] / math.sqrt(second.shape[1])
    if ((first[0] ** 2).sum() < 2 * (first[1] ** 2).sum()) or energy.min() <= _CLEAR_ERRORS * error:
        return None
    mismatch = 1 - 2 * (products[0] - products[1]) / energy
    best = int(mismatch[1:-1].argmin()) + 1
    before, at, after = mismatch[best - 1 : best + 2]
    fraction = np.clip((before - after) / max(2 * (before - 2 * at + after), 1e-9), -1, 1)
    return RowMatch(
        float(best - reach + fraction),
        at,
        mismatch[reach + place],
        error / energy[best],
        second.shape[1],
    )


def check_rows(aligned: Aligned, dispersion: Dispersion) -> tuple[Finding, float]:
    """Return the finding, and the proven shift of the whole scene across the dispersion, in px."""
    slope = math.tan(math.radians(dispersion.tilt_deg))
    streak = aligned.streak
    mean_shift_px = float(streak @ np.arange(len(streak))) - len(streak) // 2
    place_px = dispersion.cross_shift_px + slope * mean_shift_px
    window = np.zeros(aligned.pan.shape[1])
    window[aligned.inside] = _taper(len(window[aligned.inside]))
    sources = ndimage.correlate1d(window, streak, mode="constant")
    match = match_rows(aligned.pan, aligned.dispersed, (sources, window), place_px)
    if match is None:
        message = "Too few edges run along the dispersion to show motion."
        return Finding(check="motion", outcome="cannot tell", message=message), 0.0
    if (
        match.mismatch_in_place > 0.25
        and _column_mismatch(aligned) < min(match.mismatch_in_place, 1) / 4
    ):
        other = "rows" if dispersion.axis == "columns" else "columns"
        message = (
            "The dispersion curve does not fit: light was shifted along the other axis. Give "
            f"`axis={other!r}`. On a rig, run `odis calibrate dispersion`."
        )
        return Finding(check="curve", outcome="refused", message=message), 0.0
    moved_px = match.offset_px - place_px
    gain = match.mismatch_in_place - match.mismatch
    if (
        abs(moved_px) > _TOLERANCE_PX + abs(slope) * aligned.spread_px / 2
        and match.beats_chance
        and gain > max(0.04, 2 * match.error)
        and match.mismatch < min(0.5, 2 * gain)
    ):
        rigid = bool(match.mismatch < min(0.2, gain / 2))
        corrected = "The cube is corrected for this. " if rigid else ""
        message = (
            f"The scene moved {abs(moved_px):.1f} px across the dispersion between the frames. "
            f"{corrected}Motion along the dispersion cannot be detected, and would shift the "
            "spectra. Hold the scene still, or record a series."
        )
        return Finding(check="motion", outcome="warning", message=message), moved_px * rigid
    if match.mismatch > _UNRELATED + match.error and _edges_unexplained(aligned):
        message = (
            "The frames do not show the same scene in the same place. Check that they belong "
            "together, and that nothing moved between them."
        )
        return Finding(check="motion", outcome="refused", message=message), 0.0
    if match.mismatch > 0.3:
        message = (
            "The rows' totals differ between the frames. The scene may have moved, or light may "
            "come from outside the field."
        )
        return Finding(check="motion", outcome="cannot tell", message=message), 0.0
    return Finding(check="motion", outcome="sound"), 0.0


def _edges_unexplained(aligned: Aligned) -> bool:
    fit = aligned.fit
    if fit is None or fit.energy <= _CLEAR_ERRORS * fit.energy_error:
        return False
    return fit.share(fit.free(aligned.shifts_px)) < 0.2


def _column_mismatch(aligned: Aligned) -> float:
    window = _taper(len(aligned.pan))
    match = match_rows(aligned.pan.T, aligned.dispersed.T, (window, window), 0.0)
    return match.mismatch_in_place if match else math.inf


def _taper(length: int) -> Floats:
    """Return a window whose soft ends reduce the error from light that crosses them."""
    return np.asarray(np.minimum(2.5 * np.sin(np.linspace(0, np.pi, length)) ** 2, 1))


def _totals(frame: Floats, window: Floats) -> Floats:
    """Return the normalised row totals, as (total or noise, row)."""
    signs = np.resize([1, -1], len(window))
    weights = np.stack([window, window * signs], axis=1).astype(np.float32)
    totals = (frame @ weights).T.astype(np.float64)
    return np.asarray(totals / max(abs(totals[0]).sum(), 1e-30))
