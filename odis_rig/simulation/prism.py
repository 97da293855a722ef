"""Rays through a direct-vision prism of K9 and ZF88, by Snell's law at each plane face.

Seen from behind, a ray that the prism turns seems to come from a point that is displaced by the
change of its slope, times the prism's distance from the image. At the image, nothing moves.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from odis_rig.core.values import Floats

Design = Literal["doublet", "triplet"]
UNDEVIATED_NM = 550.0

# CDGM's catalogue of 2017: n² as a sum of powers of the wavelength in µm.
_POWERS = (0, 2, -2, -4, -6, -8)
_K9 = (2.27196941, -9.91721869e-3, 1.03697525e-2, 3.11903798e-4, -2.64582145e-5, 1.64750848e-6)
_ZF88 = (3.57552387, -3.03712686e-2, 4.82363566e-2, 1.3150654e-2, -1.63641867e-3, 1.62274903e-4)
_AIR = (1.0, 0.0, 0.0, 0.0, 0.0, 0.0)

Glass = tuple[float, ...]


@dataclass(frozen=True)
class Prism:
    faces: tuple[tuple[float, Glass], ...]
    """In the light's order: the lean of each face's normal in radians, and what lies behind it."""

    def turn(self, wavelengths_nm: Floats, along: Floats, across: Floats) -> tuple[Floats, Floats]:
        """The slopes of rays on their way in, less those on their way out. All broadcast."""
        length = np.sqrt(1 + along**2 + across**2)
        # Direction cosines times the index: a face keeps their parts that lie in it.
        x, y, z = along / length, across / length, 1 / length
        for lean_rad, glass in self.faces:
            sin, cos = np.sin(lean_rad), np.cos(lean_rad)
            in_face = x * cos - z * sin
            normal = np.sqrt(_index_squared(glass, wavelengths_nm) - in_face**2 - y**2)
            x, z = in_face * cos + normal * sin, normal * cos - in_face * sin
        return along - x / z, across - y / z


@lru_cache(maxsize=32)
def designed(design: Design, spread_rad: float, *, reverse: bool = False) -> Prism:
    """The prism that leaves 550 nm undeviated, and parts 450 and 650 nm by `spread_rad`.

    Red is displaced to the positive side. A doublet's flint has one face square to the axis, which
    the light meets last, or first with `reverse`.
    """
    from scipy.optimize import fsolve  # slow to import, and the default rig never needs it

    def prism(leans_rad: Floats) -> Prism:
        outer, inner = map(float, leans_rad)
        if design == "triplet":
            return Prism(((outer, _K9), (-inner, _ZF88), (inner, _K9), (-outer, _AIR)))
        if reverse:
            return Prism(((0.0, _ZF88), (inner, _K9), (-outer, _AIR)))
        return Prism(((outer, _K9), (-inner, _ZF88), (0.0, _AIR)))

    def faults(leans_rad: Floats) -> list[float]:
        axial = np.zeros(1)
        lines_nm = np.array([450, UNDEVIATED_NM, 650])
        (blue, green, red), _ = prism(leans_rad).turn(lines_nm, axial, axial)
        return [green, red - blue - spread_rad]

    return prism(fsolve(faults, [-0.1, -0.1]))


def _index_squared(glass: Glass, wavelengths_nm: Floats) -> Floats:
    terms = (c * (wavelengths_nm / 1000) ** n for c, n in zip(glass, _POWERS, strict=True))
    return np.asarray(sum(terms))
