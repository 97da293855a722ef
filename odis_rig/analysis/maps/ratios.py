"""One band over another, or the mean of some over the mean of others."""

import numpy as np

from odis_rig.analysis.maps import Layer, Map
from odis_rig.analysis.maps.pixels import PixelSpectra, pixel_spectra
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats, Mask
from odis_rig.files.cubes import AnyCube

Span = float | tuple[float, float]
"""A wavelength for the band that holds it, or two for all bands from the one to the other."""


def ratio_map(
    cube: Cube | AnyCube, numerator_nm: Span, denominator_nm: Span, *, inferred: bool = False
) -> Map:
    """NaN where the denominator holds no light."""
    pixels = pixel_spectra(cube, inferred=inferred)
    above, below = (_bands(pixels, span) for span in (numerator_nm, denominator_nm))
    names = [_name(pixels.cube.wavelengths_nm[bands]) for bands in (above, below)]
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


def _bands(pixels: PixelSpectra, span: Span) -> Mask:
    cube = pixels.cube
    centres_nm, halves_nm = cube.wavelengths_nm, cube.widths_nm / 2
    first_nm, last_nm = centres_nm[0] - halves_nm[0], centres_nm[-1] + halves_nm[-1]
    ends = []
    for nm in np.ravel(span).tolist():
        if not first_nm <= nm <= last_nm:
            raise InputError(
                f"The cube has no band at {nm:g} nm. Choose from {first_nm:g} to {last_nm:g} nm."
            )
        ends.append(int((abs(centres_nm - nm) - halves_nm).argmin()))
    bands = np.zeros(len(centres_nm), bool)
    bands[min(ends) : max(ends) + 1] = True
    if (unusable := bands & ~pixels.used).any():
        raise InputError(
            f"The band at {centres_nm[unusable][0]:g} nm is bad, too weakly lit, or outside the "
            "light's range. Choose other bands."
        )
    return bands


def _name(centres_nm: Floats) -> str:
    return "–".join(f"{nm:.5g}" for nm in np.unique(centres_nm[[0, -1]])) + " nm"
