"""Finding the area in a mask that is stored with a palette."""

from pathlib import Path

import numpy as np

from odis_rig.core.errors import InputError
from odis_rig.core.values import Pixels


def mask_levels(indices: Pixels, palette: Pixels, path: Path) -> Pixels:
    """Return values that are higher in the area, and 0 for black. `palette` is 8-bit RGB."""
    if np.array_equal(palette.T, [np.arange(255, -1, -1)] * 3):
        return indices  # ImageJ's inverting look-up table changes only the display.
    used = palette[np.unique(indices)]
    is_grey = not np.ptp(used, axis=1).any()
    is_colour_on_black = not used[0].any()
    if not (is_grey or is_colour_on_black):
        raise InputError(
            f"{path} has a palette of colours, so it is not clear which of them marks the area. "
            "Save the mask in grey, with the area white and all else black."
        )
    return np.asarray((palette @ [1, 2**8, 2**16])[indices])
