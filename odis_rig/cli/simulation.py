"""The options that choose a rig, real or simulated, handed to a command as one value."""

import functools
import inspect
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from odis_rig.cli.options import Home, ProfileName, SimRig, Simulate, simulator
from odis_rig.cli.stage import confirm_homing
from odis_rig.core.errors import InputError
from odis_rig.simulation.options import LAMP_NAMES, SCENE_NAMES, SimulationOptions

if TYPE_CHECKING:
    from odis_rig.core.optics import Optics
    from odis_rig.rig.opening import MayHome, Rig

_DEFAULTS = SimulationOptions()
_MAX_LUX = 1e6


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(f"`{name}`" for name in names)


SimScene = Annotated[
    str | None,
    simulator(
        "--sim-scene",
        "NAME|FILE",
        f"Put this scene in front of the lens: {_listed(SCENE_NAMES)}. A cube file is taken as "
        f"reflectance, and must cover the rig's bands. The default is `{_DEFAULTS.scene}`, or the "
        "target that a calibration asks for.",
    ),
]
SimLux = Annotated[
    float | None,
    simulator(
        "--sim-lux",
        "LUX",
        f"Set the light level, in lux. The default is {_DEFAULTS.lux:g}.",
        min=0,
        max=_MAX_LUX,
    ),
]
SimLamp = Annotated[
    str | None,
    simulator(
        "--sim-lamp",
        "LAMP",
        f"Light the scene with this lamp: {_listed(LAMP_NAMES)}. The default is "
        f"`{_DEFAULTS.lamp}`.",
    ),
]
SimCards = Annotated[
    bool,
    simulator(
        "--sim-cards", None, "Add two black cards, which cover 40 px at each end of every row."
    ),
]
SimNoTile = Annotated[
    bool,
    simulator(
        "--sim-no-tile",
        None,
        "Remove the white tile. Otherwise it stays in the frame after `odis calibrate response`.",
    ),
]
SimSeed = Annotated[
    int | None,
    simulator(
        "--sim-seed",
        "N",
        "Seed the noise of the sensor and the stage. The rig stays the same. The default is 0.",
        min=0,
    ),
]
SimRealTime = Annotated[
    bool, simulator("--sim-real-time", None, "Let moves and exposures take their real time.")
]
# This is not part of RigChoice, because only `odis capture` takes it.
SimTruth = Annotated[
    Path | None,
    simulator(
        "--sim-truth",
        "FILE",
        "Also write the true cube, in the unit of the capture's cube. For a series, it belongs to "
        "the last capture.",
    ),
]


@dataclass(frozen=True)
class RigChoice:
    simulate: bool
    profile: str | None
    home: "MayHome"
    simulation: SimulationOptions
    """`simulation.model_fields_set` holds the options that the user gave."""

    def optics(self) -> "Optics":
        from odis_rig.store.profiles import choose_profile

        return choose_profile(self.profile, simulate=self.simulate).optics

    def open(self) -> "AbstractContextManager[Rig]":
        from odis_rig.rig.opening import open_rig

        return open_rig(
            self.profile, simulate=self.simulate, simulation=self.simulation, home=self.home
        )


def _choose_rig(
    simulate: Simulate = False,
    profile: ProfileName = None,
    home: Home = False,
    sim_scene: SimScene = None,
    sim_cards: SimCards = False,
    sim_no_tile: SimNoTile = False,
    sim_lux: SimLux = None,
    sim_lamp: SimLamp = None,
    sim_seed: SimSeed = None,
    sim_rig: SimRig = None,
    sim_real_time: SimRealTime = False,
) -> RigChoice:
    if sim_lux is not None and math.isnan(sim_lux):
        raise InputError("--sim-lux is not a number. Give a light level such as 141.")
    values = {
        "scene": sim_scene,
        "cards": sim_cards or None,
        "tile": False if sim_no_tile else None,
        "lux": sim_lux,
        "lamp": sim_lamp,
        "seed": sim_seed,
        "rig_seed": sim_rig,
        "real_time": sim_real_time or None,
    }
    given = {name: value for name, value in values.items() if value is not None}
    simulation = SimulationOptions.model_validate(given)
    return RigChoice(simulate, profile, home and confirm_homing, simulation)


def with_rig_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `choice: RigChoice` by --simulate, --profile and --sim-*."""
    shared = inspect.signature(_choose_rig).parameters
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "choice"]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        choice = _choose_rig(**{name: arguments.pop(name) for name in shared})
        command(choice=choice, **arguments)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run
