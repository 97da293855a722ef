"""A white tile's reflectance, as a number or as a file."""

from pathlib import Path

import numpy as np

from odis_rig.core.bands import BAND_COUNT, NAMED_EDGES_NM, band_spans_nm
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats
from odis_rig.files.tables.spectra import read_covering_spectrum


def read_tile(text: str) -> Floats:
    """Each band's, from 0.99, 99% or a spectrometer's file."""
    typed = text.strip().replace(",", ".")
    try:
        value = float(typed.removesuffix("%")) / (100 if typed.endswith("%") else 1)
    except ValueError:
        spectrum = read_covering_spectrum(Path(text))
        if spectrum.quantity == "absorbance":
            raise InputError(f"{text} holds absorbance. Export the tile's reflectance.") from None
        reflectance = spectrum.means(*band_spans_nm(NAMED_EDGES_NM))
        is_percent = reflectance.min() > 10  # No tile reflects ten times its light.
        return checked_tile(reflectance / (100 if is_percent else 1), repr(text))
    return checked_tile(value, repr(text))


def checked_tile(reflectance: float | Floats, source: str) -> Floats:
    if np.shape(reflectance) not in ((), (BAND_COUNT,)):
        raise InputError(
            f"{source} must be one reflectance, or one for each of {BAND_COUNT} bands."
        )
    bands = np.full(BAND_COUNT, reflectance, np.float64)
    if not 0.1 <= bands.min() <= bands.max() <= 1.1:
        raise InputError(
            f"The tile's reflectance must be from 0.1 to 1.1 in every band, and {source} gives "
            f"{bands.min():g} to {bands.max():g}. Write it as 0.99 or 99%."
        )
    return bands
