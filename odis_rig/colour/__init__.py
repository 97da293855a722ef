"""From spectra to sRGB and CIELAB."""

from odis_rig.colour.difference import delta_e00, reflectance_to_lab
from odis_rig.colour.srgb import (
    GAMMA,
    VISIBLE_NM,
    band_colours,
    cube_picture,
    cube_to_srgb,
    shows_colour,
    tinted,
)

__all__ = [
    "GAMMA",
    "VISIBLE_NM",
    "band_colours",
    "cube_picture",
    "cube_to_srgb",
    "delta_e00",
    "reflectance_to_lab",
    "shows_colour",
    "tinted",
]
