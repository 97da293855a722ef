"""How much of a cube was measured, and what would measure more of it."""

from dataclasses import dataclass

import numpy as np

from odis_rig.core.cube import Cube

_LIT_SHARE, _PEAK_QUANTILE = 0.1, 0.999
_ENOUGH = 0.8


@dataclass(frozen=True)
class Coverage:
    measured_share: float
    """Of the lit pixels' light, so that a dark ground counts for little."""
    remedies: str | None
    """None where enough was measured."""


def coverage_of(cube: Cube) -> Coverage | None:
    """None for a cube with no map."""
    if cube.measured is None:
        return None
    light = cube.bands.sum(axis=0)
    lit = light >= _LIT_SHARE * np.quantile(light, _PEAK_QUANTILE)
    shown = light[lit & cube.measured].sum(dtype=np.float64)
    share = float(shown / (light[lit].sum(dtype=np.float64) or 1))
    values = cube.metadata.calibration
    sides = "top and bottom" if values and values.dispersion.axis == "rows" else "left and right"
    remedies = (
        "The other spectra are inferred. To measure them, use a dark ground, let two black cards "
        f"overlap the frame at its {sides}, turn the sample so that its edges cross the "
        "dispersion, or give an area's spectrum with `known=`."
    )
    return Coverage(share, remedies if share < _ENOUGH else None)
