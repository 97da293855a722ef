"""Finds a 24-patch ColorChecker in a PAN frame, at any angle, mirrored or in mild perspective."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from odis_rig.core.errors import CalibrationError
from odis_rig.core.values import Floats, Pixels

CHART_SHAPE = 4, 6
_CELLS = np.array(list(np.ndindex(CHART_SHAPE)))
_SEARCH_SIDE_PX = 700
_THRESHOLDS = np.geomspace(0.05, 0.5, 8)
"""Shares of the brightest level. The best one lies just above the chart's black background."""
_LEAST_AREA_PX = 36
_LEAST_PATCHES = 12
_MOST_SHAPES = 500
_LEAST_CORRELATION = 0.9
_OFF_LATTICE = 0.2


class Window(NamedTuple):
    """The pixels of one cell of the chart."""

    box: tuple[slice, slice]
    offsets: Floats
    """The offsets from the patch's centre in pitches, as (chart axis, row, column)."""
    pitches_px: Floats
    """The pitch of the patches along each of the chart's two axes."""


@dataclass(frozen=True, eq=False)
class ChartPlace:
    terms: Floats
    """(term, row or column): a quadratic map from the chart's cells to the frame's pixels."""
    fill: float
    """A patch's side, as a share of the pitch."""
    shape: tuple[int, ...]

    @property
    def centres_px(self) -> Floats:
        """(patch, row or column), in reading order."""
        return np.asarray(_design(_CELLS) @ self.terms)

    def window(self, patch: int) -> Window:
        cell, centre_px = _CELLS[patch], self.centres_px[patch]
        steps_px = (_design(cell + np.eye(2) / 2) - _design(cell - np.eye(2) / 2)) @ self.terms
        reach_px = abs(steps_px).sum(axis=0) / 2
        rows, columns = (
            slice(max(int(middle - reach), 0), min(int(middle + reach) + 2, side))
            for middle, reach, side in zip(centre_px, reach_px, self.shape, strict=True)
        )
        inverse = np.linalg.inv(steps_px).T
        offsets = np.tensordot(inverse, np.mgrid[rows, columns] - centre_px[:, None, None], 1)
        return Window((rows, columns), offsets, 1 / np.linalg.norm(inverse, axis=1))

    def means(self, planes: Floats, share: float = 0.5) -> Floats:
        """(patch, ...): the means of (..., row, column) over this share of each patch's side."""
        means = []
        for patch in range(len(_CELLS)):
            (rows, columns), offsets, _ = self.window(patch)
            inside = abs(offsets).max(axis=0) <= share * self.fill / 2
            means.append(planes[..., rows, columns][..., inside].mean(axis=-1, dtype=np.float64))
        return np.array(means)


def find_chart(pan: Floats, greys: Floats) -> ChartPlace:
    """Find the chart. `greys`, the expected levels in reading order, give its orientation."""
    binning = -(-max(pan.shape) // _SEARCH_SIDE_PX)
    small = ndimage.uniform_filter(pan, max(binning, 2) | 1)[::binning, ::binning]
    peak = float(np.quantile(small, 0.998))
    best, best_score = None, (0, 0.0)
    for threshold in _THRESHOLDS:
        centres_px, areas_px2 = _rectangles(small > threshold * peak)
        for place, count in _placings(centres_px * binning, areas_px2 * binning**2, pan.shape):
            levels = small[tuple((place.centres_px / binning).astype(int).T)]
            correlation = np.corrcoef(np.sqrt(levels.clip(0) / peak), np.sqrt(greys))[0, 1]
            if correlation >= _LEAST_CORRELATION and (count, correlation) > best_score:
                best, best_score = place, (count, correlation)
    if best is None:
        raise CalibrationError(
            "No ColorChecker was found. All 24 patches must be in the frame and in focus, and the "
            "chart must span at least a third of the frame."
        )
    return replace(best, fill=_fill_at_half_level(pan, best, greys))


def _fill_at_half_level(pan: Floats, place: ChartPlace, greys: Floats) -> float:
    """Measure the patches' size at half level. The search's low threshold overestimates it."""
    shares, levels = [], place.means(pan)
    for patch in np.flatnonzero(greys > np.median(greys)):
        box, offsets, _ = place.window(int(patch))
        cell = pan[box][abs(offsets).max(axis=0) <= 0.5]
        shares.append(np.mean(cell > (levels[patch] + np.quantile(cell, 0.05)) / 2))
    return float(np.sqrt(np.median(shares)))


def _design(cells: Pixels) -> Floats:
    down, along = np.asarray(cells, np.float64).T
    return np.column_stack([np.ones_like(down), down, along, down * along, down**2, along**2])


def _rectangles(bright: Pixels) -> tuple[Floats, Floats]:
    """The centres and areas of the bright shapes that are about rectangular, and alike in size."""
    labels, _ = ndimage.label(bright)
    centres_px, areas_px2 = [], []
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        pixels = np.argwhere(labels[box] == label)
        if len(pixels) < _LEAST_AREA_PX:
            continue
        sides_px = np.sqrt(12 * np.linalg.eigvalsh(np.cov(pixels.T)).clip(0) + 1)
        if len(pixels) > 0.9 * sides_px.prod() and sides_px[1] < 4 * sides_px[0]:
            centres_px.append(pixels.mean(axis=0) + [side.start for side in box])
            areas_px2.append(len(pixels))
    areas = np.array(areas_px2, np.float64)
    if not _LEAST_PATCHES <= len(areas) <= _MOST_SHAPES:
        return np.zeros((0, 2)), np.zeros(0)
    alike = abs(np.log(areas / areas[:, None])) < np.log(1.5)
    usual = alike[alike.sum(axis=1).argmax()]
    return np.array(centres_px)[usual], areas[usual]


def _placings(
    centres_px: Floats, areas_px2: Floats, shape: tuple[int, ...]
) -> Iterator[tuple[ChartPlace, int]]:
    """Each way to lay the whole chart over the shapes, and how many of them it then holds."""
    if len(centres_px) < _LEAST_PATCHES or (lattice := _lattice(centres_px)) is None:
        return
    cells, on_lattice, cell_px2 = lattice
    fill = float(np.sqrt(np.median(areas_px2[on_lattice]) / cell_px2))
    for turn, down, along in product((1, -1), repeat=3):
        turned = cells[on_lattice, ::turn] * (down, along)
        first, last = turned.min(axis=0), turned.max(axis=0) + 1 - CHART_SHAPE
        corners = map(range, np.minimum(first, last), np.maximum(first, last) + 1)
        for corner in product(*corners):
            own = turned - corner
            held = ((own >= 0) & (own < CHART_SHAPE)).all(axis=1)
            design = _design(own[held])
            if held.sum() < _LEAST_PATCHES or np.linalg.matrix_rank(design) < design.shape[1]:
                continue
            terms = np.linalg.lstsq(design, centres_px[on_lattice][held], rcond=None)[0]
            place, margin_px = ChartPlace(terms, fill, shape), fill * cell_px2**0.5 / 4
            if (
                abs(place.centres_px + 0.5 - np.divide(shape, 2)) + margin_px < np.divide(shape, 2)
            ).all():
                yield place, int(held.sum())


def _lattice(centres_px: Floats) -> tuple[Pixels, Pixels, float] | None:
    """Each shape's cell, whether it lies in one, and a cell's area."""
    between_px = centres_px - centres_px[:, None]
    lengths_px = np.linalg.norm(between_px, axis=-1)
    np.fill_diagonal(lengths_px, np.inf)
    steps_px = []
    for _ in range(2):  # The usual step to the nearest neighbour, then the same at right angles.
        shapes = np.flatnonzero(np.isfinite(lengths_px.min(axis=1)))
        if not shapes.size:
            return None
        nearest_px = between_px[shapes, lengths_px[shapes].argmin(axis=1)]
        nearest_px = np.r_[nearest_px, -nearest_px]
        apart_px = np.linalg.norm(nearest_px - nearest_px[:, None], axis=-1)
        alike = apart_px < _OFF_LATTICE * np.linalg.norm(nearest_px, axis=1)[:, None]
        step_px = nearest_px[alike[alike.sum(axis=1).argmax()]].mean(axis=0)
        steps_px.append(step_px)
        lengths_px[abs(between_px @ step_px) > 0.4 * lengths_px * np.linalg.norm(step_px)] = np.inf
    middle = np.linalg.norm(centres_px - np.median(centres_px, axis=0), axis=1).argmin()
    places = (centres_px - centres_px[middle]) @ np.linalg.inv(steps_px)
    for _ in range(2):  # Perspective takes the far patches off a regular lattice.
        near = abs(places - places.round()).max(axis=1) < _OFF_LATTICE
        design = _design(places)
        terms = np.linalg.lstsq(design[near], (places.round() - places)[near], rcond=None)[0]
        places = places + design @ terms
    on_lattice = abs(places - places.round()).max(axis=1) < _OFF_LATTICE / 2
    if on_lattice.sum() < _LEAST_PATCHES:
        return None
    return places.round().astype(int), on_lattice, float(abs(np.linalg.det(steps_px)))
