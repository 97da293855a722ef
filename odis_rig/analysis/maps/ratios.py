"""One band over another, or the mean of some over the mean of others."""

import numpy as np

from odis_rig.analysis.maps import Layer, Map
from odis_rig.analysis.maps.pixels import pixel_spectra
from odis_rig.analysis.wavelengths import bands_at, span_of
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats
from odis_rig.files.cubes import AnyCube

RATIO_USAGE = "a ratio is two wavelengths in nm, as 620/520, or two ranges, as 600:640/500:540"
Span = float | tuple[float, float] | str
"""A wavelength for the band that holds it, or two for all bands from the one to the other."""


def ratio_map(
    cube: Cube | AnyCube, numerator_nm: Span, denominator_nm: Span, *, inferred: bool = False
) -> Map:
    """NaN where the denominator holds no light."""
    pixels = pixel_spectra(cube, inferred=inferred)
    typed = (":".join(map(str, np.ravel(span))) for span in (numerator_nm, denominator_nm))
    above, below = (bands_at(text, pixels.cube, RATIO_USAGE) & pixels.used for text in typed)
    if not (above.any() and below.any()):
        raise InputError("The cube has no data in the bands of that ratio. Choose others.")
    names = [span_of(bands, pixels.cube) for bands in (above, below)]
    if (above == below).all():
        raise InputError(f"Both sides of the ratio are {names[0]}. Choose bands that differ.")
    pixels = pixels.narrowed(above | below)
    weights = np.array([bands[pixels.used] / bands.sum() for bands in (above, below)])

    def compute(spectra: Floats) -> Floats:
        top, bottom = weights @ spectra
        bottom[bottom <= 0] = np.nan
        return np.array([top / bottom, (1 + abs(top / bottom)) / bottom])

    ratio, gain = pixels.planes(2, compute)
    is_huge = np.isinf(gain) | np.isinf(ratio)
    ratio[is_huge] = gain[is_huge] = np.nan
    with np.errstate(over="ignore"):
        error = None if (own := pixels.cube.expected_error) is None else own * gain
    notes = []
    if dark := np.count_nonzero(np.isnan(ratio) & pixels.kept):
        notes.append(f"{dark} pixels hold no light at {names[1]}, and have no ratio.")
    layer = Layer(" / ".join(names), "", ratio, error)
    return pixels.map("Band ratio", [layer], notes=notes)
