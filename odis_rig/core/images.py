"""Block binning and peak brightness, for NumPy images."""

import numpy as np

from odis_rig.core.values import Floats, Pixels


def blocks_of(image: Pixels, side_px: int | tuple[int, int]) -> Pixels:
    """View (..., rows, columns) as (..., block row, row in it, block column, column in it).

    `side_px` is one side, or (height, width). Rows and columns that do not fill a whole block
    are left out.
    """
    high, wide = np.broadcast_to(side_px, 2).tolist()
    rows, columns = image.shape[-2] // high, image.shape[-1] // wide
    whole = image[..., : rows * high, : columns * wide]
    return whole.reshape(*image.shape[:-2], rows, high, columns, wide)


def block_means(image: Pixels, side_px: int | tuple[int, int]) -> Floats:
    """Return the float32 mean of each block of `blocks_of`."""
    # Summing one axis at a time is several times faster than summing both at once.
    blocks = blocks_of(image, side_px)
    high, _, wide = blocks.shape[-3:]
    sums = blocks.sum(axis=-3, dtype=np.float32) @ np.ones(wide, np.float32)
    return np.asarray(sums / np.float32(high * wide))


def peak_level(image: Pixels, quantile: float = 0.999, glint_ratio: float = 8) -> float:
    """Return the level of the brightest pixels, without glints.

    This is a high quantile. A few small sources on black lie above any quantile, so the level is
    at least the maximum divided by `glint_ratio`.
    """
    return max(float(np.quantile(image, quantile)), float(image.max()) / glint_ratio)
