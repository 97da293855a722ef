"""Finds the bands that a typed wavelength or range refers to."""

import re

import numpy as np

from odis_rig.core.errors import InputError
from odis_rig.core.values import Mask
from odis_rig.files.cubes import AnyCube


def bands_at(text: str, cube: AnyCube, usage: str) -> Mask:
    """Select the bands at a text such as `550` or `500:600`, without weak and bad bands."""
    ends = re.split("[:–-]", text.lower().replace("nm", ""), maxsplit=1)
    try:
        ends_nm = [float(end.replace(",", ".")) for end in ends]
    except ValueError:
        raise InputError(f"Cannot read {text!r}: {usage}.") from None
    centres_nm, halves_nm = cube.wavelengths_nm, cube.widths_nm / 2
    low_nm, high_nm = centres_nm[0] - halves_nm[0], centres_nm[-1] + halves_nm[-1]
    if not all(low_nm <= end_nm <= high_nm for end_nm in ends_nm):
        raise InputError(
            f"The cube has no band at {text}. Choose from {low_nm:g} to {high_nm:g} nm."
        )
    indices = [(abs(centres_nm - end_nm) - halves_nm).argmin() for end_nm in ends_nm]
    chosen = np.zeros(len(centres_nm), bool)
    chosen[min(indices) : max(indices) + 1] = True
    chosen &= ~(cube.weak | cube.bad)
    if not chosen.any():
        raise InputError(f"The cube's bands at {text} are weak or bad. Choose others.")
    return chosen


def span_of(chosen: Mask, cube: AnyCube) -> str:
    first_nm, last_nm = cube.wavelengths_nm[chosen][[0, -1]]
    return f"{first_nm:g} nm" if first_nm == last_nm else f"{first_nm:g} to {last_nm:g} nm"
