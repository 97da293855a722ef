"""Plausible errors of a whole cube, from which the error of any number is computed."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from odis_rig.core.values import Floats, Mask, Pixels

CELL_PX = 12
DRAW_COUNT = 32
"""With these, the draws add about a tenth to a cube's file."""
CODES_PER_UNIT = 1024
Box = tuple[slice, slice]


class Codes(Protocol):
    """An array, in memory or still in its file."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, window: tuple[slice, ...], /) -> Pixels: ...


@dataclass(frozen=True, eq=False)
class ErrorDraws:
    """Each draw is one way in which the whole cube may be wrong.

    The pixels of a square cell share their draws, in units of each pixel's own expected error.
    """

    codes: Codes
    """int16 (cell row, cell column, draw, band), with `CODES_PER_UNIT` for one expected error."""
    cell_px: int = CELL_PX

    @classmethod
    def of(cls, errors: Floats, sizes: Floats, cell_px: int = CELL_PX) -> "ErrorDraws":
        """From errors in any unit, and the `sizes_of` them. It overwrites the errors."""
        errors *= (CODES_PER_UNIT / np.maximum(sizes, 1e-30, dtype=np.float32))[..., None, None]
        limit = np.iinfo(np.int16).max
        return cls(np.rint(errors.clip(-limit, limit, errors), errors).astype(np.int16), cell_px)

    def read(self) -> "ErrorDraws":
        return ErrorDraws(self.codes[()], self.cell_px)

    def values(self, cells: tuple[slice, ...] = ()) -> Floats:
        """float32, in units of the expected error."""
        return np.multiply(self.codes[cells], np.float32(1 / CODES_PER_UNIT), dtype=np.float32)

    def of_mean(self, expected_error: Floats, box: Box, inside: Mask) -> Floats:
        """(draw, band): the errors of the mean spectrum of the pixels `inside` the box."""
        side = self.cell_px
        before = [(one.start % side, 0) for one in box]
        weights = cell_sums(np.pad(np.where(inside, expected_error[box], 0), before), side)
        cells = tuple(slice(one.start // side, -(-one.stop // side)) for one in box)
        return np.tensordot(weights / np.float32(inside.sum()), self.values(cells), 2)


def sizes_of(errors: Floats, counted: Mask | None = None) -> Floats:
    """Each cell's root mean square over the draws, and over all bands or the `counted` ones."""
    errors = errors if counted is None or counted.all() else errors[..., counted]
    squares = np.einsum("rckb,rckb->rc", errors, errors)
    return np.asarray(np.sqrt(squares / (errors.shape[2] * errors.shape[3])))


def cell_sums(planes: Pixels, cell_px: int = CELL_PX) -> Floats:
    """Over the last two axes, as float32. The last cell of a row or column may be smaller."""
    *leading, rows, columns = planes.shape
    whole = rows - rows % cell_px
    blocks = planes[..., :whole, :].reshape(*leading, whole // cell_px, cell_px, columns)
    strips = [blocks.sum(-2, np.float32)]
    if whole < rows:
        strips.append(planes[..., whole:, :].sum(-2, np.float32, keepdims=True))
    return np.add.reduceat(np.concatenate(strips, -2), np.arange(0, columns, cell_px), -1)


def on_pixels(cells: Floats, shape: tuple[int, ...], cell_px: int = CELL_PX) -> Floats:
    """Each pixel gets the value of its cell."""
    return cells.repeat(cell_px, -1)[..., : shape[1]].repeat(cell_px, -2)[..., : shape[0], :]


def independent_draws(root: Floats, seed: int, count: int = DRAW_COUNT) -> Floats:
    """(count, band): draws whose covariance is exactly `root @ root.T`, if `count` allows it.

    Each source of error needs a seed of its own.
    """
    sources = root.shape[1]
    normals = np.random.default_rng(seed).standard_normal((max(count, sources),) * 2)
    mixing = np.linalg.qr(normals)[0][:count, :sources] * len(normals) ** 0.5
    return np.asarray(mixing @ root.T, np.float32)


def correlated_root(wavelengths_nm: Floats, correlation_nm: float) -> Floats:
    """The root of a correlation that falls exponentially with the distance between two bands."""
    distances_nm = abs(np.subtract.outer(wavelengths_nm, wavelengths_nm))
    variances, modes = np.linalg.eigh(np.exp(-distances_nm / correlation_nm))
    return np.asarray(modes * np.sqrt(variances.clip(0)))[:, : -DRAW_COUNT - 1 : -1]
