"""The camera designs that `compare_cameras` compares."""

from dataclasses import dataclass
from typing import Literal

PROTOTYPE_STEP_PX = 3


@dataclass(frozen=True)
class CameraDesign:
    name: str
    mask: Literal["random", "sparse", "open"]
    coded_share: float
    """The share of one exposure's light that reaches the mask."""
    pan_share: float
    """The share that reaches the PAN frame. 0 where there is none."""
    undoes_dispersion: bool = False
    """The mask stands between two opposite dispersers."""


ODIS = CameraDesign("ODIS", "open", 1, 1)
ODIS_IN_EQUAL_TIME = CameraDesign("ODIS, equal time", "open", 0.5, 0.5)
"""ODIS with the exposure time of the other cameras, split between its two frames."""
CAMERAS = (
    CameraDesign("SD-CASSI", "random", 1, 0),
    CameraDesign("SD-CASSI + PAN", "random", 0.5, 0.5),
    CameraDesign("DD-CASSI + PAN", "random", 0.5, 0.5, undoes_dispersion=True),
    CameraDesign("PMVIS + PAN", "sparse", 0.5, 0.5),
    ODIS,
    ODIS_IN_EQUAL_TIME,
)
