"""Finds the pinholes or slits on their dark background, and extracts each one's profile."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from odis_rig.calibrate.estimators import hat_functions, median_and_spread
from odis_rig.core.dispersion import Axis
from odis_rig.core.errors import CalibrationError
from odis_rig.core.values import Floats, Mask, Pixels
from odis_rig.reconstruct.corrections import fill_from_neighbours

REACH_PX = 128
OFFSETS_PX = np.arange(-REACH_PX, REACH_PX)
"""Each profile's samples, counted from its opening."""

_MARGIN_PX = 3
_CROSS_MARGIN_PX = 4
_WIDEST_PX = 32
_SLIT_FROM_PX = 40
_SLIT_PIECE_PX = 96
_CROSS_SEARCH_PX = 12
_MOST_OPENINGS = 5000
SMOOTHING_PX = 0.7
"""This smoothing removes the pixels' aliasing, which a sub-pixel shift could not model."""
_BACKGROUND_BLOCK_PX = 96


@dataclass(frozen=True, eq=False)
class Profiles:
    """(opening, offset): the light summed across the dispersion, and its first moment there."""

    sums: Floats
    moments: Floats


@dataclass(frozen=True, eq=False)
class Openings:
    """The openings, in a frame that is transposed if necessary to disperse along its rows."""

    axis: Axis
    shape: tuple[int, int]
    tops: Pixels
    bottoms: Pixels
    columns: Pixels
    half_width_px: int

    @property
    def are_slits(self) -> bool:
        return bool(np.median(self.bottoms - self.tops) >= _SLIT_FROM_PX)

    @property
    def whole(self) -> Mask:
        """False where the frame's border cuts an opening across the dispersion."""
        return np.asarray((self.tops >= 0) & (self.bottoms <= self.shape[0]))

    @property
    def places_px(self) -> Floats:
        """The positions as (row or column, opening), in the frame as it was taken."""
        rows = (self.tops.clip(0) + self.bottoms.clip(max=self.shape[0]) - 1) / 2
        return np.array([rows, self.columns - 0.25])[:: -1 if self.axis == "rows" else 1]

    def only(self, chosen: Mask | Pixels) -> "Openings":
        tops, bottoms, columns = (one[chosen] for one in (self.tops, self.bottoms, self.columns))
        return replace(self, tops=tops, bottoms=bottoms, columns=columns)

    def moved(self, along_px: Pixels | int = 0, across_px: Pixels | int = 0) -> "Openings":
        tops, bottoms = self.tops + across_px, self.bottoms + across_px
        return replace(self, tops=tops, bottoms=bottoms, columns=self.columns + along_px)

    def in_pieces(self) -> "Openings":
        """Cut slits into pieces, each of which shows the optics at its own position."""
        first, last = self.tops.clip(0), self.bottoms.clip(max=self.shape[0])
        count = max(int(np.median(last - first)) // _SLIT_PIECE_PX, 1)
        cuts = np.linspace(first, last, count + 1).astype(int)
        columns = np.tile(self.columns, count)
        return replace(self, tops=cuts[:-1].ravel(), bottoms=cuts[1:].ravel(), columns=columns)

    def in_their_lanes(self, pan: Floats, dispersed: Floats) -> "Openings":
        """Move the openings across the dispersion, to the rows in which their light landed."""
        if self.are_slits:
            return self
        near = abs(OFFSETS_PX) < REACH_PX // 3
        spots, streaks = self.cross_sections(pan), self.cross_sections(dispersed, near)
        lags_px = np.arange(-_CROSS_SEARCH_PX, _CROSS_SEARCH_PX + 1)
        matches = [(np.roll(spots, lag_px, 1) * streaks).sum(axis=1) for lag_px in lags_px]
        return self.moved(across_px=lags_px[np.argmax(matches, axis=0)])

    def cross_sections(self, signal: Floats, cell: Mask | None = None) -> Floats:
        """Return profiles across the dispersion (opening, row), over `cell` or over the spot."""
        turned, height = self.turned(signal), int(np.median(self.bottoms - self.tops))
        first, last = (-self.half_width_px, self.half_width_px)
        if cell is not None:
            first, last = OFFSETS_PX[cell][[0, -1]]
        steps = np.arange(-_CROSS_SEARCH_PX, height + _CROSS_SEARCH_PX)
        sections = np.zeros((len(self.columns), len(steps)))
        starts = (self.tops + self.bottoms - height) // 2
        for section, start, column in zip(sections, starts, self.columns, strict=True):
            inside = (start + steps >= 0) & (start + steps < self.shape[0])
            if cell is None:
                inside &= (steps >= 0) & (steps < height)
            window = slice(max(column + first, 0), max(column + last + 1, 0))
            section[inside] = turned[start + steps[inside], window].sum(axis=1)
        return np.asarray(ndimage.gaussian_filter1d(sections, SMOOTHING_PX))

    def turned(self, frame: Floats) -> Floats:
        return frame.T if self.axis == "rows" else frame

    def holds(self, first_px: float, last_px: float) -> Mask:
        """Which openings have these offsets, and their own spot, inside the frame."""
        first_px, last_px = min(first_px, -self.half_width_px), max(last_px, self.half_width_px)
        inside = (self.columns + first_px >= 0) & (self.columns + last_px < self.shape[1])
        return np.asarray(inside & (self.whole | self.are_slits))

    def holds_streak(self, cell: Mask) -> Mask:
        slack_px = self.half_width_px // 2
        return self.holds(OFFSETS_PX[cell][0] + slack_px, OFFSETS_PX[cell][-1] - slack_px)

    def gaps_px(self) -> Floats:
        """Return the distance from each opening to the nearest one that shares its rows."""
        gaps_px = np.full(len(self.columns), np.inf)
        slack = _CROSS_MARGIN_PX
        for index, column in enumerate(self.columns):
            beside = (self.tops < self.bottoms[index] - slack) & (
                self.bottoms > self.tops[index] + slack
            )
            beside[index] = False
            gaps_px[index] = np.min(abs(self.columns[beside] - column) * 1.0, initial=np.inf)
        return gaps_px

    def profiles(self, signal: Floats, *, only_spot: bool = False) -> Profiles:
        """Return the profiles. `only_spot` keeps only the opening's image, minus its background."""
        turned = self.turned(signal)
        sums, moments = np.zeros((2, len(self.columns), len(OFFSETS_PX)))
        for index, column in enumerate(self.columns):
            rows = turned[max(self.tops[index], 0) : max(self.bottoms[index], 0)]
            first, last = max(column - REACH_PX, 0), min(column + REACH_PX, self.shape[1])
            window = rows[:, first:last].astype(np.float64)
            across_px = np.arange(len(rows)) - (len(rows) - 1) / 2
            placed = slice(first - column + REACH_PX, last - column + REACH_PX)
            if only_spot:
                distances_px = abs(OFFSETS_PX[placed])
                window -= np.median(window[:, distances_px <= 3 * self.half_width_px])
                window[:, distances_px > self.half_width_px] = 0
            sums[index, placed], moments[index, placed] = window.sum(axis=0), across_px @ window
        return Profiles(*ndimage.gaussian_filter1d([sums, moments], SMOOTHING_PX))

    def light_in_lanes(self, signal: Floats) -> float:
        """Sum the light in the rows that hold an opening. Dispersion does not change this sum."""
        lanes = np.zeros(self.shape[0], bool)
        for top, bottom in zip(self.tops, self.bottoms, strict=True):
            lanes[max(top, 0) : bottom] = True
        return float(self.turned(signal)[lanes].sum(dtype=np.float64))

    def share_outside(self, signal: Floats, first_px: int, last_px: int) -> float:
        """How much of a frame's light lies beyond these offsets from every opening."""
        light = lit(self.turned(signal))
        total = light.sum()
        light[:, : max(last_px, 0)] = 0  # Openings outside the field send their light in here.
        light[:, self.shape[1] + min(first_px, 0) :] = 0
        for top, bottom, column in zip(self.tops, self.bottoms, self.columns, strict=True):
            light[max(top, 0) : bottom, max(column + first_px, 0) : max(column + last_px, 0)] = 0
        return float(light.sum() / total)


def find_openings(pan: Floats, dispersed: Floats) -> Openings:
    """Find the openings in cleaned frames, and the dispersion axis from where their light went."""
    boxes = _boxes(pan)
    light = lit(dispersed)
    if not light.any():
        raise CalibrationError(
            "The dispersed frame is dark. Keep the lamp on and the lens uncapped for both frames."
        )
    kept = [_share_in_lanes(light, boxes, dimension) for dimension in (0, 1)]
    axis: Axis = "columns" if kept[0] >= kept[1] else "rows"
    across, along = (boxes[:, 0], boxes[:, 1]) if axis == "columns" else (boxes[:, 1], boxes[:, 0])
    widths_px = along[:, 1] - along[:, 0]
    if np.median(widths_px) > _WIDEST_PX + 2 * _MARGIN_PX:
        raise CalibrationError(
            f"The bright shapes are {np.median(widths_px) - 2 * _MARGIN_PX:.0f} px wide along the "
            f"dispersion, and must be under {_WIDEST_PX}. Use pinholes, or slits turned across "
            "the dispersion, on black, and focus on them."
        )
    return Openings(
        axis=axis,
        shape=(pan.shape[0], pan.shape[1]) if axis == "columns" else (pan.shape[1], pan.shape[0]),
        tops=across[:, 0] - _CROSS_MARGIN_PX,
        bottoms=across[:, 1] + _CROSS_MARGIN_PX,
        columns=along.sum(axis=1) // 2,
        half_width_px=int(np.median(widths_px)) // 2 + 2,
    )


def _boxes(pan: Floats) -> Pixels:
    """Return bounding boxes with a margin, as (opening, rows or columns, start or stop)."""
    peak, noise = float(pan.max()), median_and_spread(pan)[1]
    bright = pan > 0.2 * peak
    if peak <= 25 * noise or bright.mean() > 0.2:
        raise CalibrationError(
            "The PAN frame shows no bright spots on a dark background. Take the cap off, switch "
            "the lamp on behind the pinholes or slits, and keep other light out."
        )
    labels, count = ndimage.label(ndimage.maximum_filter(bright, 2 * _MARGIN_PX + 1))
    if count > _MOST_OPENINGS:
        raise crowded(np.sqrt(pan.size / count))
    windows = ndimage.find_objects(labels)
    fluxes = np.array([pan[window].sum() for window in windows])
    ordered = np.sort(fluxes)
    typical = ordered[np.searchsorted(np.cumsum(ordered.clip(min=0)), ordered.sum() / 2)]
    boxes = np.array([[(side.start, side.stop) for side in window] for window in windows])
    return np.asarray(boxes[fluxes > 0.15 * typical])


def _share_in_lanes(light: Floats, boxes: Pixels, dimension: int) -> float:
    """The light that stayed in the openings' own rows (`dimension` 0) or columns (1)."""
    turned = light.T if dimension else light
    lanes = np.zeros(turned.shape, bool)
    for (top, bottom), (left, right) in boxes[:, ::-1] if dimension else boxes:
        lanes[top:bottom, max(left - REACH_PX // 2, 0) : right + REACH_PX // 2] = True
    return float(turned[lanes].sum() / turned.sum())


def crowded(gap_px: float) -> CalibrationError:
    return CalibrationError(
        f"The spots are crowded: at {gap_px:.0f} px apart, their spectra overlap. "
        "Use a coarser grid, or bring it closer, so that they are about 100 px apart."
    )


def cleaned(pan: Pixels, others: Sequence[Pixels]) -> list[Floats]:
    """Subtract the background and fill in hot pixels. The PAN frame is returned first."""
    background = _background(pan)
    signals = [np.subtract(frame, background, dtype=np.float32) for frame in (pan, *others)]
    noise = median_and_spread(signals[0])[1]
    for signal in signals:
        signal -= _dark_level(signal, noise)
    hot = _lone_pixels(signals[0], 5 * noise)
    if len(others):
        hot &= signals[1] > 0.6 * signals[0]  # A tiny pinhole is alone too, but is dispersed.
    for signal in signals:
        fill_from_neighbours(signal, hot)
    return signals


def _background(pan: Pixels) -> Floats:
    """Estimate the background. Printed black reflects a few percent, and may be lit unevenly."""
    counts = [max(side // _BACKGROUND_BLOCK_PX, 1) for side in pan.shape]
    strips = np.array_split(pan[::2, ::2], counts[0])
    medians = [[np.median(one) for one in np.array_split(strip, counts[1], 1)] for strip in strips]
    # One more block all round, on the same slope, extends the estimate to the frame's borders.
    blocks = np.pad(medians, 1, "reflect", reflect_type="odd")
    down, right = (
        hat_functions(np.arange(-0.5, count + 1), (np.arange(side) + 0.5) * count / side)
        for count, side in zip(counts, pan.shape, strict=True)
    )
    return np.asarray(down.T @ blocks @ right, np.float32)


def _dark_level(signal: Floats, noise: float) -> float:
    """The level of the unlit pixels, which slits' spectra may leave in the minority."""
    sample = signal[::3, ::3]
    level = float(np.quantile(sample, 0.05, method="lower"))
    for reach in (4, 3, 3):
        near = sample[abs(sample - level) <= reach * noise]
        level = float(near.mean(dtype=np.float64)) if near.size else level
    return level


def _lone_pixels(signal: Floats, above: float) -> Mask:
    """Pixels that are far brighter than all their neighbours, as no image through a lens is."""
    padded = np.pad(signal, 1)
    brightest = np.maximum(padded[:-2, 1:-1], padded[2:, 1:-1])
    brightest = np.maximum(brightest, np.maximum(padded[1:-1, :-2], padded[1:-1, 2:]))
    return np.asarray((signal > above) & (brightest < 0.12 * signal + 0.6 * above))


def lit(signal: Floats) -> Floats:
    """The frame with its background's noise set to zero."""
    noise = 1.4826 * np.median(-signal[::3][signal[::3] < 0]) if (signal[::3] < 0).any() else 0.0
    return np.where(signal > max(5 * noise, 0.002 * signal.max()), signal, 0)
