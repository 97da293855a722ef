"""The compiled loops of the colour solve. They are fused, because memory access limits the speed.

Arrays are contiguous float32, (channels or frames, rows, columns). Each loop takes a range of rows
and releases the GIL, so threads can share a frame. Sums are kept for each row, so they do not
depend on the number of threads.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from odis_rig.core.values import Floats
from odis_rig.guided.compilation import compiled

_AT_ONCE = 8


def to_array(tensor: torch.Tensor) -> Floats:
    return tensor.detach().to("cpu", torch.float32).contiguous().numpy()


class Taps(NamedTuple):
    """Sparse kernels: each output's non-zero weights, and their offsets into a row's inputs."""

    weights: Floats
    offsets: NDArray[np.intp]
    counts: NDArray[np.intp]

    @classmethod
    def of(cls, kernels: Floats, input_length: int) -> "Taps":
        """Output i at x is the sum of `kernels[i, j, k] * input[j, x + k]`."""
        flat = kernels.reshape(len(kernels), -1)
        flat = np.pad(flat, ((0, 0), (0, -flat.shape[1] % _AT_ONCE)))
        order = np.argsort(flat == 0, axis=1, kind="stable")
        weights = np.take_along_axis(flat, order, 1)
        inputs, places = np.divmod(order * (weights != 0), kernels.shape[2])
        return cls(weights, inputs * input_length + places, (flat != 0).sum(1, dtype=np.intp))


@compiled
def _correlate(
    output: Floats, inputs: Floats, weights: Floats, offsets: NDArray[np.intp], count: int
) -> None:
    """Correlate one row with a sparse kernel, applying eight taps in each pass over the output."""
    for x in range(len(output)):
        output[x] = 0
    for first in range(0, count, _AT_ONCE):
        w, at = weights[first:], offsets[first:]
        w0, w1, w2, w3, w4, w5, w6, w7 = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]
        a, b, c, d = inputs[at[0] :], inputs[at[1] :], inputs[at[2] :], inputs[at[3] :]
        e, f, g, h = inputs[at[4] :], inputs[at[5] :], inputs[at[6] :], inputs[at[7] :]
        for x in range(len(output)):
            early = w0 * a[x] + w1 * b[x] + w2 * c[x] + w3 * d[x]
            output[x] += early + w4 * e[x] + w5 * f[x] + w6 * g[x] + w7 * h[x]


@compiled
def disperse_colours(
    first: int,
    stop: int,
    pan: Floats,
    coefficients: Floats,
    basis: Floats,
    weights: Floats,
    offsets: NDArray[np.intp],
    counts: NDArray[np.intp],
    frames: Floats,
) -> None:
    """Write the frames of PAN times a colour. Several columns of PAN may share one colour."""
    columns, width = pan.shape[1], pan.shape[1] // coefficients.shape[2]
    modes = np.empty((len(coefficients), columns), np.float32)
    light = np.empty((len(basis), columns), np.float32)
    for row in range(first, stop):
        brightness = pan[row]
        for mode in range(len(modes)):
            line, coarse = modes[mode], coefficients[mode, row]
            offset = np.float32(mode == len(modes) - 1)
            for within in range(width):
                for x in range(len(coarse)):
                    line[width * x + within] = coarse[x] + offset
            for x in range(columns):
                line[x] *= brightness[x]
        for sample in range(len(basis)):
            line = light[sample]
            line[:] = 0
            for mode in range(len(modes)):
                amount, share = modes[mode], basis[sample, mode]
                for x in range(columns):
                    line[x] += share * amount[x]
        for frame in range(len(frames)):
            line = frames[frame, row]
            _correlate(line, light.ravel(), weights[frame], offsets[frame], counts[frame])


@compiled
def add_normal_equations(
    places: NDArray[np.intp],
    targets: Floats,
    weights: Floats,
    pan: Floats,
    labels: NDArray[np.intp],
    kernels: Floats,
    system: Floats,
) -> None:
    """Accumulate the normal equations for one spectrum per label.

    `system` holds the lower triangle of the matrix, with the right side as its last row. A target
    at (frame, row, x) is the sum over k of `kernels[frame, k] · spectrum` times `pan[row, x + k]`.
    """
    samples = kernels.shape[2]
    slopes = np.zeros((system.shape[1] // samples, samples), np.float32)
    is_seen = np.zeros(len(slopes), np.bool_)
    for index in range(len(places)):
        frame, row, x = places[index, 0], places[index, 1], places[index, 2]
        for k in range(kernels.shape[1]):
            label, brightness = labels[row, x + k], pan[row, x + k]
            line, kernel = slopes[label], kernels[frame, k]
            is_seen[label] = True
            for sample in range(samples):
                line[sample] += brightness * kernel[sample]
        for label in range(len(slopes) - 1, -1, -1):
            if not is_seen[label]:
                continue
            for sample in range(samples):
                weighted = weights[index] * slopes[label, sample]
                if weighted == 0:
                    continue
                system[-1, label * samples + sample] += weighted * targets[index]
                for other in range(label + 1):
                    if is_seen[other]:
                        line = slopes[other]
                        into = system[label * samples + sample, other * samples :]
                        for column in range(samples):
                            into[column] += weighted * line[column]
            slopes[label] = 0
            is_seen[label] = False


@compiled
def turn_and_disperse(
    first: int,
    stop: int,
    direction: Floats,
    preconditioned: Floats,
    kept: np.float32,
    gain: Floats,
    weights: Floats,
    offsets: NDArray[np.intp],
    counts: NDArray[np.intp],
    level_weight: Floats,
    frames: Floats,
    level_sums: Floats,
) -> None:
    """Update `direction`, and write its `frames` and their products with `level_weight`."""
    channels, _, columns = direction.shape
    light = np.empty(channels * columns, np.float32)
    for row in range(first, stop):
        for channel in range(channels):
            line, new = direction[channel, row], preconditioned[channel, row]
            scale, lit = gain[(channel + 1) // channels, row], light[channel * columns :]
            for x in range(columns):
                line[x] = new[x] + kept * line[x]
            for x in range(columns):
                lit[x] = scale[x] * line[x]
        for frame in range(len(frames)):
            line = frames[frame, row]
            _correlate(line, light, weights[frame], offsets[frame], counts[frame])
            level_sums[frame, row] = dot(line, level_weight[frame, row])


@compiled
def gather(
    first: int,
    stop: int,
    direction: Floats,
    frames: Floats,
    weight: Floats,
    level_weight: Floats,
    excess: Floats,
    gain: Floats,
    weights: Floats,
    offsets: NDArray[np.intp],
    counts: NDArray[np.intp],
    down: Floats,
    right: Floats,
    anchor: Floats,
    applied: Floats,
    curvatures: Floats,
) -> None:
    """Apply the normal matrix to `direction`, and write the result's dot product with it.

    `down` and `right` are (rows, columns), and zero at the far borders.
    """
    channels, rows, columns = direction.shape
    reach = columns - frames.shape[2]
    weighted = np.zeros(len(frames) * (columns + reach), np.float32)
    flows = np.zeros(columns + 1, np.float32)
    for row in range(first, stop):
        for frame in range(len(frames)):
            line, into = frames[frame, row], weighted[frame * (columns + reach) + reach :]
            precision, level, share = weight[frame, row], level_weight[frame, row], excess[frame]
            for x in range(len(line)):
                into[x] = precision[x] * line[x] - share * level[x]
        upper, lower = max(row - 1, 0), min(row + 1, rows - 1)
        to_upper, to_lower, to_next, outflows = down[upper], down[row], right[row], flows[1:]
        for channel in range(channels):
            total, line = applied[channel, row], direction[channel, row]
            _correlate(total, weighted, weights[channel], offsets[channel], counts[channel])
            scale, prior = gain[(channel + 1) // channels, row], anchor[channel % len(anchor), row]
            above, below, following = direction[channel, upper], direction[channel, lower], line[1:]
            for x in range(columns - 1):
                outflows[x] = to_next[x] * (line[x] - following[x])
            for x in range(columns):
                total[x] = scale[x] * total[x] + prior[x] * line[x] + (outflows[x] - flows[x])
            for x in range(columns):
                total[x] += to_upper[x] * (line[x] - above[x]) + to_lower[x] * (line[x] - below[x])
            curvatures[channel, row] = dot(line, total)


@compiled
def advance(
    length: np.float32, solution: Floats, residual: Floats, direction: Floats, applied: Floats
) -> None:
    """Take one conjugate-gradient step in place. The arrays are flat."""
    for x in range(len(solution)):
        solution[x] += length * direction[x]
        residual[x] -= length * applied[x]


@compiled
def dot(first: Floats, second: Floats) -> np.float32:
    total = np.float32(0)
    for x in range(len(first)):
        total += first[x] * second[x]
    return total
