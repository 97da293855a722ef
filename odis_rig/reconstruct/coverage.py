"""The measured share of a cube, and advice on how to increase it."""

from dataclasses import dataclass

from odis_rig.core.cube import Cube

_ENOUGH = 0.8


@dataclass(frozen=True)
class Coverage:
    measured_share: float
    # None if enough of the scene was measured.
    remedies: str | None


def coverage_of(cube: Cube) -> Coverage | None:
    """Return None for a cube that has no `measured` map."""
    if (share := cube.measured_share) is None:
        return None
    values = cube.metadata.calibration
    sides = "top and bottom" if values and values.dispersion.axis == "rows" else "left and right"
    *ways, last = (
        "use a dark background",
        f"let two black cards overlap the frame at its {sides}",
        "turn the sample so that its edges cross the dispersion",
        *([] if cube.metadata.materials else ["give an area's spectrum with `known=`"]),
    )
    remedies = (
        "The hatched pixels were not measured, so their spectra are only inferred. "
        f"To measure them, {', '.join(ways)}, or {last}."
    )
    return Coverage(share, remedies if share < _ENOUGH else None)
