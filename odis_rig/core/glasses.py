"""The glasses of a direct-vision prism, and the curve that they give."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator

from odis_rig.core.bands import Bands
from odis_rig.core.values import Floats

# fmt: off
# From CDGM's catalogue of 2017: n² as a sum of `_POWERS` of the wavelength in µm.
_POWER_SERIES = {
    "K9": (2.27196941, -9.91721869e-3, 1.03697525e-2, 3.11903798e-4, -2.64582145e-5, 1.64750848e-6),
    "ZF88": (3.57552387, -3.03712686e-2, 4.82363566e-2, 1.3150654e-2, -1.63641867e-3,
             1.62274903e-4),
}
# B1 to B3, and C1 to C3 in µm². They are SCHOTT's, and Malitson's for the last two glasses.
_SELLMEIER = {
    "N-BK7": (1.03961212, 0.231792344, 1.01046945, 0.00600069867, 0.0200179144, 103.560653),
    "F2": (1.34533359, 0.209073176, 0.937357162, 0.00997743871, 0.0470450767, 111.886764),
    "N-F2": (1.39757037, 0.159201403, 1.2686543, 0.00995906143, 0.0546931752, 119.248346),
    "N-SF10": (1.62153902, 0.256287842, 1.64447552, 0.0122241457, 0.0595736775, 147.468793),
    "N-SF11": (1.73759695, 0.313747346, 1.89878101, 0.013188707, 0.0623068142, 155.23629),
    "N-SF6": (1.77931763, 0.338149866, 2.08734474, 0.0133714182, 0.0617533621, 174.01759),
    "N-SF57": (1.87543831, 0.37375749, 2.30001797, 0.0141749518, 0.0640509927, 177.389795),
    "N-SF66": (2.0245976, 0.470187196, 2.59970433, 0.0147053225, 0.0692998276, 161.817601),
    "SILICA": (0.6961663, 0.4079426, 0.8974794, 0.0684043**2, 0.1162414**2, 9.896161**2),
    "CAF2": (0.5675888, 0.4710914, 3.8484723, 0.050263605**2, 0.1003909**2, 34.64904**2),
}
# fmt: on
_POWERS = (0, 2, -2, -4, -6, -8)
# The least dispersive power from 450 to 650 nm. The paper's glasses have 0.06.
_LEAST_POWER = 0.002
GLASSES = (*_POWER_SERIES, *_SELLMEIER)
PAPER_GLASSES = ("K9", "ZF88")


def refractive_index(glass: str, wavelengths_nm: ArrayLike) -> Floats:
    microns = np.asarray(wavelengths_nm, np.float64) / 1000
    if glass in _POWER_SERIES:
        terms = zip(_POWER_SERIES[glass], _POWERS, strict=True)
        return np.asarray(np.sqrt(sum(factor * microns**power for factor, power in terms)))
    poles = zip(_SELLMEIER[glass][:3], _SELLMEIER[glass][3:], strict=True)
    return np.asarray(np.sqrt(1 + sum(b * microns**2 / (microns**2 - c) for b, c in poles)))


def deviation(glasses: tuple[str, str], wavelengths_nm: ArrayLike, undeviated_nm: float) -> Floats:
    """Return a thin direct-vision prism's deviation, per unit of the flint's apex angle."""
    crown, flint = (refractive_index(one, wavelengths_nm) - 1 for one in glasses)
    crown_there, flint_there = (refractive_index(one, undeviated_nm) - 1 for one in glasses)
    return np.asarray(flint - crown * flint_there / crown_there)


def dispersive_power(glasses: tuple[str, str], bands: Bands) -> float:
    """Return the deviation of the first band minus that of the last."""
    return -float(np.diff(deviation(glasses, bands.ends_nm, bands.middle_nm))[0])


def curve_shape(glasses: tuple[str, str], bands: Bands, wavelengths_nm: ArrayLike) -> Floats:
    """Return shifts that are zero in the middle of the range, and rise by 1 over the range."""
    return -deviation(glasses, wavelengths_nm, bands.middle_nm) / dispersive_power(glasses, bands)


def usual_glasses(bands: Bands) -> tuple[str, str]:
    """Return the paper's glasses, unless the range includes violet, which its flint absorbs."""
    return PAPER_GLASSES if bands.first_nm >= 430 else ("N-BK7", "F2")


def _crown_and_flint(given: object) -> tuple[str, str]:
    words = given if isinstance(given, list | tuple) else str(given).replace(";", ",").split(",")
    names = [str(word).strip().upper() for word in words]
    if len(names) != 2 or not set(names) <= set(GLASSES):
        raise ValueError(f"name the prism's two glasses, from {', '.join(GLASSES)}")
    first, second = names
    power = float(np.diff(deviation((first, second), [650, 450], 550))[0])
    if abs(power) < _LEAST_POWER:
        raise ValueError(f"{first} and {second} are too alike to make a direct-vision prism")
    return (first, second) if power > 0 else (second, first)


# The crown and then the flint. Users may give them in either order.
Glasses = Annotated[tuple[str, str], BeforeValidator(_crown_and_flint)]
