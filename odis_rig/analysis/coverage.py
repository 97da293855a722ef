"""The coverage of the expected error, for a cube whose truth is known."""

import numpy as np

from odis_rig.analysis.differences import COVERAGE_FACTOR
from odis_rig.analysis.metrics import lit_pixels
from odis_rig.core.values import Floats

CLAIMED_COVERAGE = 0.9


def interval_ratios(bands: Floats, expected_error: Floats, truth: Floats) -> Floats:
    """Return the true errors of the lit pixels, in half-widths of their 90% intervals."""
    is_lit = lit_pixels(truth)
    half_width = np.maximum(COVERAGE_FACTOR * expected_error[is_lit], 1e-9 * truth.max())
    return np.asarray(np.abs(bands[:, is_lit] - truth[:, is_lit]) / half_width).ravel()


def coverage(ratios: Floats) -> float:
    """Return the share of the true values that lie within their intervals."""
    return float((ratios <= 1).mean())
