"""The cube's spectral bands."""

import numpy as np

from odis_rig.core.values import Floats, Mask

BAND_WIDTH_NM = 10
BAND_CENTRES_NM = tuple(range(450, 651, BAND_WIDTH_NM))
BAND_COUNT = len(BAND_CENTRES_NM)
NAMED_EDGES_NM = BAND_CENTRES_NM[0], BAND_CENTRES_NM[-1]
"""Of the rig's filter. A real one's lie a few nm from these."""
LEAST_SHARE = 0.03 / BAND_COUNT
"""Of a white's signal: no band is divided by less."""
_WEAK_SHARE = 0.2 / BAND_COUNT
_LEAST_PASSED_NM = 2.5
"""An end band of which the filter passes less is too thin to be told from its neighbour."""
CUBE_BYTES_PER_PIXEL = 4 * (BAND_COUNT + 1) + BAND_COUNT // 2 + 3
"""On disk: the bands, the expected error, the error draws and, at most, the picture."""

# fmt: off
BENCHMARK_BANDS_NM = (
    453.3, 457.6, 462.1, 466.8, 471.6, 476.5, 481.6, 486.9, 492.4, 498.0, 503.9, 509.9, 516.2,
    522.7, 529.5, 536.5, 543.8, 551.4, 558.6, 567.5, 575.3, 584.3, 594.4, 604.2, 614.4, 625.1,
    636.3, 648.1,
)
# fmt: on
"""The 28 bands of TSA-Net's benchmark, which the paper follows."""


def band_spans_nm(edges_nm: tuple[float, float] | None) -> tuple[Floats, Floats]:
    """Each band's ends. A filter's `edges_nm` cut the first and the last, usually in half."""
    centres_nm = np.array(BAND_CENTRES_NM, np.float64)
    low_nm, high_nm = centres_nm - BAND_WIDTH_NM / 2, centres_nm + BAND_WIDTH_NM / 2
    if edges_nm:
        low_nm[0], high_nm[-1] = min(edges_nm[0], high_nm[0] - 1), max(edges_nm[1], low_nm[-1] + 1)
    return low_nm, high_nm


def half_band_spans_nm(
    spans_nm: tuple[Floats, Floats], band_nm: tuple[float, float] | None
) -> tuple[Floats, Floats]:
    """The ends of each band's two halves, within a range. A half that is cut off has no width."""
    low_nm, high_nm = spans_nm
    middles_nm = np.clip(BAND_CENTRES_NM, low_nm, high_nm)
    ends_nm = np.c_[low_nm, middles_nm, high_nm].clip(*band_nm or (0, np.inf))
    return ends_nm[:, :2].ravel(), ends_nm[:, 1:].ravel()


def passed_shares(band_nm: tuple[float, float] | None, spans_nm: tuple[Floats, Floats]) -> Floats:
    """How much of each band lies within a range. With no range, all of it."""
    low_nm, high_nm = spans_nm
    first_nm, last_nm = band_nm or (0, np.inf)
    inside_nm = high_nm.clip(first_nm, last_nm) - low_nm.clip(first_nm, last_nm)
    return np.asarray(inside_nm / (high_nm - low_nm))


def is_weak(white: Floats, spans_nm: tuple[Floats, Floats]) -> Mask:
    """The bands in which a white's signal is too small to divide by."""
    low_nm, high_nm = spans_nm
    is_dim = white * BAND_WIDTH_NM / (high_nm - low_nm) < _WEAK_SHARE * white.sum()
    return np.asarray(is_dim | (high_nm - low_nm < _LEAST_PASSED_NM))
