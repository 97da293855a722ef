"""Each pixel's expected error: the network's estimate, and what its coarse grid cannot see.

docs/reconstruction.md says how the weights were set.
"""

import cv2
import numpy as np

from odis_rig.core.measurement import Variance
from odis_rig.core.values import Floats
from odis_rig.optics.layout import peak_level

_NETWORK = 0.9
_FRINGES = 0.4
_IN_THE_DARK = 0.25
_DARK_LEVEL = 0.02
_PAN_NOISE = 0.08


def relative_error(estimated: Floats, denoised_pan: Floats, variance: Variance) -> Floats:
    """As a share of the pixel's mean band, like the network's `estimated`."""
    peak = peak_level(denoised_pan)
    pan = (denoised_pan / peak).clip(0)
    level = cv2.GaussianBlur(pan, (0, 0), 1.5)
    # A lens's colour fringes follow PAN's finest detail.
    detail_squared = cv2.GaussianBlur(np.square((pan - level) / (level + 0.02)), (0, 0), 1)
    # Brighter things in its row drown the evidence of a dark pixel, which is then taken for grey.
    darkness = _DARK_LEVEL / (level + _DARK_LEVEL)
    noise_squared = (variance.slope / peak * pan + variance.floor / peak**2) / (level + 0.005) ** 2
    squared = (
        np.square(_NETWORK * estimated)
        + _FRINGES**2 * detail_squared
        + np.square(_IN_THE_DARK * darkness)
        + _PAN_NOISE**2 * noise_squared
    )
    return np.asarray(np.sqrt(squared), np.float32)
