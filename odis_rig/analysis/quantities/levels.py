"""The level of a band or a range, the ratio of two levels, and absorbance."""

import numpy as np

from odis_rig.analysis.quantities import FIRST_ORDER, Faults, Formula, Output
from odis_rig.analysis.quantities.bands import UsableBands
from odis_rig.analysis.wavelengths import span_of
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats, Mask

RATIO_USAGE = "a ratio is two wavelengths in nm, as 620/520, or two ranges, as 600:640/500:540"
_DARK_SHARE = 1e-3
"""A band below this share of the highest band is dark. Stray light alone would be brighter."""


def level(bands: UsableBands, span: str | None, usage: str) -> Formula:
    """Return the formula of the mean of the bands in `span`, or of all bands."""
    chosen = bands.used if span is None else bands.at(span, usage)[0]
    name = f"{'Mean of' if chosen.sum() > 1 else 'At'} {span_of(chosen, bands.cube)}"
    outputs = (Output(name, bands.unit, "from zero", degree=1),)
    return Formula("Level", bands.narrowed(chosen), outputs, lambda _: _mean)


def ratio(bands: UsableBands, numerator: str, denominator: str) -> Formula:
    (above, above_name), (below, below_name) = (
        bands.at(span, RATIO_USAGE) for span in (numerator, denominator)
    )
    if (above == below).all():
        raise InputError(f"Both sides of the ratio are {above_name}. Choose bands that differ.")
    above, below = above[bands.used], below[bands.used]
    return Formula(
        "Band ratio",
        bands,
        (Output(f"{above_name} / {below_name}"),),
        lambda _: lambda spectra: _mean(spectra[above]) / _mean(spectra[below]),
        faults=_dark(
            below,
            f"It is too dark at {below_name} to divide by, because the value there is not clearly "
            "above its error. Choose another band, or a range.",
        ),
        step=FIRST_ORDER,
    )


def absorbance(bands: UsableBands, span: str, usage: str) -> Formula:
    """Return the formula of −log10 of the mean reflectance or transmittance in `span`."""
    bands.require_reflectance("Absorbance")
    chosen, name = bands.at(span, usage)
    chosen = chosen[bands.used]
    return Formula(
        "Absorbance",
        bands,
        (Output(f"absorbance at {name}"),),
        lambda _: lambda spectra: -np.log10(_mean(spectra[chosen])),
        faults=_dark(chosen, f"It is too dark at {name} for an absorbance. Use a thinner sample."),
        step=FIRST_ORDER,
    )


def is_dark(levels: Floats, errors: Floats, spectra: Floats) -> Mask:
    """Return whether each of `levels` (..., count) is too small to distinguish from zero."""
    return np.asarray(levels <= np.maximum(errors, _DARK_SHARE * spectra.max(axis=0).clip(0)))


def _dark(chosen: Mask, cause: str) -> Faults:
    return lambda spectra, errors: {
        cause: is_dark(spectra[chosen].mean(axis=0), errors[chosen].mean(axis=0), spectra)
    }


def _mean(spectra: Floats) -> Floats:
    return np.asarray(spectra.mean(axis=0, keepdims=True))
