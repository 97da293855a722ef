"""How much of a cube was measured, and what would measure more of it."""

from dataclasses import dataclass

from odis_rig.core.cube import Cube

_ENOUGH = 0.8


@dataclass(frozen=True)
class Coverage:
    measured_share: float
    remedies: str | None
    """None where enough was measured."""


def coverage_of(cube: Cube) -> Coverage | None:
    """None for a cube with no map."""
    if (share := cube.measured_share) is None:
        return None
    values = cube.metadata.calibration
    sides = "top and bottom" if values and values.dispersion.axis == "rows" else "left and right"
    *ways, last = (
        "use a dark ground",
        f"let two black cards overlap the frame at its {sides}",
        "turn the sample so that its edges cross the dispersion",
        *([] if cube.metadata.materials else ["give an area's spectrum with `known=`"]),
    )
    remedies = f"The other spectra are inferred. To measure them, {', '.join(ways)}, or {last}."
    return Coverage(share, remedies if share < _ENOUGH else None)
