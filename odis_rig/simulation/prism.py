"""Rays through a direct-vision prism, by Snell's law at each plane face.

Seen from behind, a ray that the prism turns seems to come from a point that is displaced by the
change of its slope, times the prism's distance from the image. At the image, nothing moves.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from odis_rig.core.glasses import refractive_index
from odis_rig.core.optics import PAPER_OPTICS, Optics
from odis_rig.core.values import Floats

Design = Literal["doublet", "triplet"]


@dataclass(frozen=True)
class Prism:
    faces: tuple[tuple[float, str | None], ...]
    """For each face in the light's order: its tilt in radians, and the glass behind it."""

    def turn(self, wavelengths_nm: Floats, along: Floats, across: Floats) -> tuple[Floats, Floats]:
        """Return the rays' incoming slopes minus their outgoing slopes. All arrays broadcast."""
        length = np.sqrt(1 + along**2 + across**2)
        # Direction cosines times the index: refraction keeps their components along the face.
        x, y, z = along / length, across / length, 1 / length
        for lean_rad, glass in self.faces:
            sin, cos = np.sin(lean_rad), np.cos(lean_rad)
            in_face = x * cos - z * sin
            index = refractive_index(glass, wavelengths_nm) if glass else 1 + 0 * wavelengths_nm
            normal = np.sqrt(index**2 - in_face**2 - y**2)
            x, z = in_face * cos + normal * sin, normal * cos - in_face * sin
        return along - x / z, across - y / z


@lru_cache(maxsize=32)
def designed(
    design: Design, spread_rad: float, optics: Optics = PAPER_OPTICS, *, reverse: bool = False
) -> Prism:
    """Design a prism that leaves mid-range undeviated, and spreads the range by `spread_rad`.

    Red is displaced to the positive side. A doublet's flint has one face perpendicular to the axis.
    The light meets that face last, or first with `reverse`.
    """
    from scipy.optimize import fsolve  # slow to import, and the default rig never needs it

    (crown, flint), bands = optics.likely_glasses, optics.wavelengths

    def prism(leans_rad: Floats) -> Prism:
        outer, inner = map(float, leans_rad)
        if design == "triplet":
            return Prism(((outer, crown), (-inner, flint), (inner, crown), (-outer, None)))
        if reverse:
            return Prism(((0.0, flint), (inner, crown), (-outer, None)))
        return Prism(((outer, crown), (-inner, flint), (0.0, None)))

    def residuals(leans_rad: Floats) -> list[float]:
        axial = np.zeros(1)
        lines_nm = np.array([bands.first_nm, bands.middle_nm, bands.last_nm])
        (blue, green, red), _ = prism(leans_rad).turn(lines_nm, axial, axial)
        return [green, red - blue - spread_rad]

    return prism(fsolve(residuals, [-0.1, -0.1]))
