"""A white tile's reflectance, as a number or as a file."""

from pathlib import Path

import numpy as np

from odis_rig.core.bands import Bands
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats
from odis_rig.files.tables.spectra import Reference, check_covers, read_spectrum


def read_tile(text: str) -> Floats | Reference:
    """Read a tile's reflectance from text such as 0.99 or 99%, or from the file that it names."""
    typed = text.strip().replace(",", ".")
    try:
        value = float(typed.removesuffix("%")) / (100 if typed.endswith("%") else 1)
    except ValueError:
        spectrum = read_spectrum(Path(text))
        if spectrum.quantity == "absorbance":
            raise InputError(f"{text} holds absorbance. Export the tile's reflectance.") from None
        return Reference(text, spectrum)
    return checked_tile(value, repr(text))


def tile_in_bands(tile: float | Floats | Reference, bands: Bands) -> Floats:
    if isinstance(tile, Reference):
        check_covers(tile.spectrum, tile.name, bands.ends_nm)
        reflectance = tile.spectrum.means(*bands.spans_nm(bands.ends_nm))
        is_percent = reflectance.min() > 10  # No tile reflects ten times its light.
        return checked_tile(reflectance / (100 if is_percent else 1), repr(tile.name))
    if np.shape(tile) not in ((), (bands.count,)):
        raise InputError(
            f"`tile=` must be one reflectance, or one for each of {bands.count} bands."
        )
    return np.full(bands.count, tile, np.float64)


def checked_tile(reflectance: float | Floats, source: str) -> Floats:
    values = np.asarray(reflectance, np.float64)
    if values.ndim > 1 or not values.size:
        raise InputError(f"{source} must be one reflectance, or one for each band.")
    if not 0.1 <= values.min() <= values.max() <= 1.1:
        raise InputError(
            f"The tile's reflectance must be from 0.1 to 1.1 in every band, and {source} gives "
            f"{values.min():g} to {values.max():g}. Write it as 0.99 or 99%."
        )
    return values
