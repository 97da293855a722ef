"""The cube's spectral bands."""

BAND_WIDTH_NM = 10
BAND_CENTRES_NM = tuple(range(450, 651, BAND_WIDTH_NM))
BAND_COUNT = len(BAND_CENTRES_NM)
CUBE_BYTES_PER_PIXEL = 4 * (BAND_COUNT + 1) + 3
"""On disk: the bands, the expected error and, at most, the picture."""

# fmt: off
BENCHMARK_BANDS_NM = (
    453.3, 457.6, 462.1, 466.8, 471.6, 476.5, 481.6, 486.9, 492.4, 498.0, 503.9, 509.9, 516.2,
    522.7, 529.5, 536.5, 543.8, 551.4, 558.6, 567.5, 575.3, 584.3, 594.4, 604.2, 614.4, 625.1,
    636.3, 648.1,
)
# fmt: on
"""The 28 bands of TSA-Net's benchmark, which the paper follows."""
