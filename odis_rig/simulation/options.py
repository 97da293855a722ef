"""What a user may choose about the simulated bench. Cheap to import."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, NonNegativeFloat, NonNegativeInt

from odis_rig.core.values import Options

CALIBRATION_TARGETS = ("pinholes", "slits", "flat", "light-trap", "white-tile", "edge-tile", "dark")
SCENE_NAMES = (
    "still-life",
    "chart",
    *CALIBRATION_TARGETS,
    "plain",
    "chips",
    "chips-on-paper",
    "beads",
    "changing",
    "thin-film",
)
LAMP_NAMES = (
    "daylight",
    "tungsten",
    "led",
    "fluorescent",
    "mercury",
    "lasers:NM,NM,...",
    "bandpass:NM",
    "SPECTRUM.csv",
)


_NameOrFile = Annotated[
    str, BeforeValidator(lambda one: str(one) if isinstance(one, Path) else one)
]


class SimulationOptions(Options):
    scene: _NameOrFile = "still-life"
    """One of SCENE_NAMES, or the path of a cube file."""
    cards: bool = False
    """Two black cards overlap the frame's sides, at both ends of the dispersion."""
    tile: bool = True
    """The white tile stays beside the samples, where `odis calibrate response` measured it."""
    lux: NonNegativeFloat = 774.0
    lamp: _NameOrFile = "daylight"
    seed: NonNegativeInt = 0
    """Of the sensor's noise and the stage's scatter. It never changes the rig."""
    rig_seed: NonNegativeInt | None = None
    """Draws a rig far from nominal. None gives the default rig."""
    real_time: bool = False
