"""Error draws: random examples of a cube's error, which give the error of any quantity."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from odis_rig.core.values import Floats, Mask, Pixels

CELL_PX = 12
# This many draws add about 10% to a cube's file.
DRAW_COUNT = 32
CODES_PER_UNIT = 1024
Box = tuple[slice, slice]


class Codes(Protocol):
    """An integer array that is in memory or still in its file."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, window: tuple[slice, ...], /) -> Pixels: ...


@dataclass(frozen=True, eq=False)
class ErrorDraws:
    """Random examples of the error of a whole cube.

    The pixels of a square cell share their draws, in units of each pixel's expected error.
    `measure_spectra` uses them to compute the errors of areas and quantities.

    Attributes
    ----------
    codes : array of int16, of shape (cell rows, cell columns, draws, bands)
        The stored draws. A value of 1024 stands for one expected error.
    cell_px : int
        The side of a cell, in pixels.
    """

    codes: Codes
    cell_px: int = CELL_PX

    @classmethod
    def of(cls, errors: Floats, sizes: Floats, cell_px: int = CELL_PX) -> "ErrorDraws":
        """Encode errors as draws.

        Parameters
        ----------
        errors : ndarray of shape (cell rows, cell columns, draws, bands)
            The errors, in any unit. The array is overwritten.
        sizes : ndarray of shape (cell rows, cell columns)
            The root mean square error of each cell, in the same unit.
        cell_px : int, optional
            The side of a cell, in pixels.

        Returns
        -------
        ErrorDraws
            The encoded draws.
        """
        errors *= (CODES_PER_UNIT / np.maximum(sizes, 1e-30, dtype=np.float32))[..., None, None]
        limit = np.iinfo(np.int16).max
        return cls(np.rint(errors.clip(-limit, limit, errors), errors).astype(np.int16), cell_px)

    def read(self) -> "ErrorDraws":
        """Load the draws into memory.

        Returns
        -------
        ErrorDraws
            The same draws, which no longer need their file.
        """
        return ErrorDraws(self.codes[()], self.cell_px)

    def values(self, cells: tuple[slice, ...] = ()) -> Floats:
        """Decode the draws.

        Parameters
        ----------
        cells : tuple of slice, optional
            The rows and columns of cells to decode. The default is all cells.

        Returns
        -------
        ndarray of float32, of shape (cell rows, cell columns, draws, bands)
            The draws, in units of the expected error.
        """
        return np.multiply(self.codes[cells], np.float32(1 / CODES_PER_UNIT), dtype=np.float32)

    def of_mean(self, expected_error: Floats, box: Box, inside: Mask) -> Floats:
        """Return the error draws of an area's mean spectrum.

        Parameters
        ----------
        expected_error : ndarray of shape (rows, columns)
            The cube's expected error.
        box : (slice, slice)
            The rows and the columns of a rectangle around the area.
        inside : ndarray of bool
            The area's pixels, with the shape of that rectangle.

        Returns
        -------
        ndarray of shape (draws, bands)
            The draws, in the cube's unit.
        """
        side = self.cell_px
        before = [(one.start % side, 0) for one in box]
        weights = cell_sums(np.pad(np.where(inside, expected_error[box], 0), before), side)
        cells = tuple(slice(one.start // side, -(-one.stop // side)) for one in box)
        return np.tensordot(weights / np.float32(inside.sum()), self.values(cells), 2)


def sizes_of(errors: Floats, counted: Mask | None = None) -> Floats:
    """Return each cell's root mean square over the draws, and over all or the `counted` bands."""
    errors = errors if counted is None or counted.all() else errors[..., counted]
    squares = np.einsum("rckb,rckb->rc", errors, errors)
    return np.asarray(np.sqrt(squares / (errors.shape[2] * errors.shape[3])))


def cell_sums(planes: Pixels, cell_px: int = CELL_PX) -> Floats:
    """Sum each cell of the last two axes, as float32. The last cells may be smaller."""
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
    """Return (count, band) draws whose covariance is exactly `root @ root.T`, if `count` allows.

    Each source of error needs its own seed.
    """
    sources = root.shape[1]
    normals = np.random.default_rng(seed).standard_normal((max(count, sources),) * 2)
    mixing = np.linalg.qr(normals)[0][:count, :sources] * len(normals) ** 0.5
    return np.asarray(mixing @ root.T, np.float32)


def correlated_root(wavelengths_nm: Floats, correlation_nm: float) -> Floats:
    """Return a square root of the matrix of correlations that fall exponentially with distance."""
    distances_nm = abs(np.subtract.outer(wavelengths_nm, wavelengths_nm))
    variances, modes = np.linalg.eigh(np.exp(-distances_nm / correlation_nm))
    return np.asarray(modes * np.sqrt(variances.clip(0)))[:, : -DRAW_COUNT - 1 : -1]
