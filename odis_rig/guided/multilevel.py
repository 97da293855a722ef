"""An edge-aware multilevel preconditioner for a weighted Laplacian plus a diagonal.

Levels drop every other row and every other column in turn. A dropped pixel is interpolated from
its two neighbours in proportion to its edge weights, so coarse levels keep the picture's edges,
and a large plain area moves as one. The levels' corrections are added.

A pyramid is one flat array. Each row of `levels` gives a level's start in it, rows and columns.
"""

import numpy as np
from numpy.typing import NDArray

from odis_rig.core.values import Floats
from odis_rig.guided.compilation import compiled
from odis_rig.guided.fused import dot

_COARSEST_PIXELS = 16


class Multilevel:
    """The preconditioner for the edge weights `down` and `right`, which are 0 at the far borders.

    A channel's diagonal is its `anchor`, plus the data term's `precision` times the response of its
    row kernels in `taps` at each scale. Channels share one anchor or have one each. The last
    channel may have a precision of its own.
    """

    def __init__(
        self, down: Floats, right: Floats, anchor: Floats, precision: Floats, taps: Floats
    ) -> None:
        shapes = [down.shape]
        while shapes[-1][0] * shapes[-1][1] > _COARSEST_PIXELS:
            rows, columns = shapes[-1]
            shapes.append((-(-rows // 2), columns) if len(shapes) % 2 else (rows, -(-columns // 2)))
        *starts, size = np.cumsum([0, *(rows * columns for rows, columns in shapes)]).tolist()
        self.levels = np.c_[starts, shapes].astype(np.intp)
        pyramids = np.zeros((3 + len(anchor) + len(precision), size), np.float32)
        for pyramid, image in zip(pyramids[1:], [down, right, *anchor, *precision], strict=True):
            pyramid[: down.size] = image.ravel()
        self.shares, diagonals = pyramids[0], pyramids[3:]
        _coarsen(self.levels, self.shares, pyramids[1], pyramids[2], diagonals, len(anchor))
        self.diagonals, self.precision = diagonals[: len(anchor)], diagonals[len(anchor) :]
        responses = [_tent_response(taps, 1 << level) for level in range(len(shapes) // 2 + 1)]
        self.responses = 2 * np.stack(responses, 1).repeat(2, 1)

    def apply(self, first: int, stop: int, residual: Floats, result: Floats) -> Floats:
        """Write a range of the channels of `result`, and return their products with `residual`."""
        scratch, products = np.empty_like(self.shares), np.empty(stop - first, np.float32)
        for channel in range(first, stop):
            diagonal = self.diagonals[channel % len(self.diagonals)]
            precision = self.precision[-1 if channel == len(residual) - 1 else 0]
            terms = (self.levels, self.shares, diagonal, precision, self.responses[channel])
            products[channel - first] = _apply(residual[channel], result[channel], *terms, scratch)
        return products


def _tent_response(taps: Floats, width: int) -> Floats:
    """The energy that kernels pass from a tent of this half-width, per unit of its area."""
    passed = np.zeros((*taps.shape[:2], taps.shape[2] + 2 * width))
    passed[..., : taps.shape[2]] = taps
    for _ in range(2):  # a tent is two boxes in turn
        passed = passed.cumsum(2)
        passed[..., width:] -= passed[..., :-width].copy()
    return np.asarray(np.square(passed).sum(2).mean(0) / width**3, np.float32)


@compiled
def _level(pyramid: Floats, levels: NDArray[np.intp], index: int) -> Floats:
    start, rows, columns = levels[index, 0], levels[index, 1], levels[index, 2]
    return pyramid[start : start + rows * columns].reshape(rows, columns)


@compiled
def _coarsen(
    levels: NDArray[np.intp],
    shares: Floats,
    downs: Floats,
    rights: Floats,
    diagonals: Floats,
    anchors: int,
) -> None:
    """Fill the coarse levels, and add each pixel's edge weights to the first `anchors` diagonals.

    A level's `shares` are the interpolation weights from each dropped pixel's earlier neighbour.
    """
    for index in range(len(levels)):
        down, right = _level(downs, levels, index), _level(rights, levels, index)
        if index + 1 < len(levels):
            by_rows = index % 2 == 0
            crossed, along = (downs, rights) if by_rows else (rights, downs)
            fine, in_series = _level(crossed, levels, index), _level(crossed, levels, index + 1)
            share = _level(shares, levels, index + 1)
            for row in range(len(fine) // 2 if by_rows else len(fine)):
                for x in range(fine.shape[1] if by_rows else fine.shape[1] // 2):
                    before = fine[2 * row, x] if by_rows else fine[row, 2 * x]
                    after = fine[2 * row + 1, x] if by_rows else fine[row, 2 * x + 1]
                    share[row, x] = before / (before + after)
                    in_series[row, x] = share[row, x] * after
            for part in range(len(diagonals) + 1):
                summed = diagonals[part] if part < len(diagonals) else along
                coarse = _level(summed, levels, index + 1)
                _restrict(_level(summed, levels, index), coarse, share, by_rows)
        for part in range(anchors):
            diagonal = _level(diagonals[part], levels, index)
            for row in range(len(down)):
                line, to_next, to_lower = diagonal[row], right[row], down[row]
                to_upper, following = down[row - 1], line[1:]  # the last row's is zero
                for x in range(len(line)):
                    line[x] += to_next[x] + to_lower[x] + to_upper[x]
                for x in range(len(following)):
                    following[x] += to_next[x]


@compiled
def _restrict(fine: Floats, coarse: Floats, shares: Floats, by_rows: bool) -> None:
    one = np.float32(1)
    for row in range(len(coarse)):
        line, share = coarse[row], shares[row]
        if by_rows:  # past the last row, the share is zero
            kept, after = fine[2 * row], fine[min(2 * row + 1, len(fine) - 1)]
            for x in range(len(line)):
                line[x] = kept[x] + share[x] * after[x]
            if row:
                before, share = fine[2 * row - 1], shares[row - 1]
                for x in range(len(line)):
                    line[x] += (one - share[x]) * before[x]
        else:
            source, following = fine[row], line[1:]
            line[-1] = source[-1]
            for x in range(len(source) // 2):
                line[x] = source[2 * x] + share[x] * source[2 * x + 1]
            for x in range(len(following)):
                following[x] += (one - share[x]) * source[2 * x + 1]


@compiled
def _prolong_row(line: Floats, row: int, coarse: Floats, shares: Floats, by_rows: bool) -> None:
    if by_rows:
        before, after = coarse[row // 2], coarse[min((row + 1) // 2, len(coarse) - 1)]
        share = shares[row // 2]
        for x in range(len(line)):
            line[x] = after[x] + share[x] * (before[x] - after[x])
    else:
        before, after, share = coarse[row], coarse[row, 1:], shares[row]
        for x in range(len(after)):
            line[2 * x] = before[x]
            line[2 * x + 1] = after[x] + share[x] * (before[x] - after[x])
        line[2 * len(after)] = line[-1] = before[-1]


@compiled
def _apply(
    residual: Floats,
    result: Floats,
    levels: NDArray[np.intp],
    shares: Floats,
    diagonals: Floats,
    precisions: Floats,
    responses: Floats,
    scratch: Floats,
) -> float:
    for index in range(1, len(levels)):
        fine = _level(scratch, levels, index - 1) if index > 1 else residual
        _restrict(
            fine, _level(scratch, levels, index), _level(shares, levels, index), index % 2 == 1
        )
    energy = 0.0
    for index in range(len(levels) - 1, -1, -1):
        source = _level(scratch, levels, index) if index else residual
        target = source if index else result
        diagonal, precision = _level(diagonals, levels, index), _level(precisions, levels, index)
        above = min(index + 1, len(levels) - 1)
        coarse, share = _level(scratch, levels, above), _level(shares, levels, above)
        prolonged, response = np.zeros(source.shape[1], np.float32), responses[index]
        for row in range(len(source)):
            if above > index:
                _prolong_row(prolonged, row, coarse, share, index % 2 == 0)
            else:
                prolonged[:] = 0
            left, stiffness, seen, line = source[row], diagonal[row], precision[row], target[row]
            for x in range(len(line)):
                prolonged[x] += left[x] / (stiffness[x] + response * seen[x])
            for x in range(len(line)):
                line[x] = prolonged[x]
            if index == 0:
                energy += float(dot(left, line))
    return energy
