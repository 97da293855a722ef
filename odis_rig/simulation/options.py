"""The options of the simulated rig. This module is quick to import."""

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
    """The scene, the lamp and the rig that the simulator uses.

    Pass it to `open_rig` as ``simulation``.

    Parameters
    ----------
    scene
        The name of a scene, or the path of a cube file. The samples are ``"still-life"``,
        ``"chart"``, ``"plain"``, ``"chips"``, ``"chips-on-paper"``, ``"beads"``, ``"changing"`` and
        ``"thin-film"``. The calibration targets are ``"pinholes"``, ``"slits"``, ``"flat"``,
        ``"light-trap"``, ``"white-tile"``, ``"edge-tile"`` and ``"dark"``.
    cards
        Whether to add black cards, which reflect 0.5%. They cover 40 px at both ends of every row,
        or a quarter of the row if that is less.
    tile
        Whether the white tile stays beside the sample, where the newest white reference was
        measured. It has no effect until a white reference is stored.
    lux
        The light level in lux. Under any lamp, white gives 29 electrons per lux and second in a
        pixel at the centre of the PAN frame.
    lamp
        ``"daylight"``, ``"tungsten"``, ``"led"``, ``"fluorescent"``, ``"mercury"``, lasers as in
        ``"lasers:450,532,635"``, a halogen lamp behind a 10 nm filter as in ``"bandpass:500"``, or
        the path of a measured spectrum in units of energy.
    seed
        The random seed of the sensor's noise and of the stage's position errors. It does not change
        the rig.
    rig_seed
        The seed of a random rig that is far from nominal, and so needs calibrating. Each seed has
        its own stored calibrations. None gives the default rig. See `RigTruth` for both.
    real_time
        Whether moves and exposures take their real time. By default, the simulator has a virtual
        clock and does not wait.

    Raises
    ------
    OdisError
        If an option is unknown, or its value is out of range. The names of the scene and the lamp
        are checked later, when the rig is opened.

    Notes
    -----
    A cube file must give its own wavelengths, span the rig's bands, and have at most 256 bands. It
    is taken as reflectance, and scaled so that its brightest pixel is as bright as white (0.9).
    From a cube in sensor signal, the simulated filter and quantum efficiency are divided out first.
    The cube is resized to cover the frame, unless it is within 5% of that size, and is mirrored
    beyond its borders.

    Examples
    --------
    >>> options = odis.SimulationOptions(scene="chart", lamp="tungsten", lux=141)
    >>> with odis.open_rig(simulate=True, simulation=options) as rig:
    ...     print(rig.bench.setup.scene)
    chart
    """

    scene: _NameOrFile = "still-life"
    cards: bool = False
    tile: bool = True
    lux: NonNegativeFloat = 774.0
    lamp: _NameOrFile = "daylight"
    seed: NonNegativeInt = 0
    rig_seed: NonNegativeInt | None = None
    real_time: bool = False
