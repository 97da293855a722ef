"""Options that several commands share."""

from enum import Enum
from typing import Annotated, Any

from odis_rig.cli.help import common, panel


class Axis(str, Enum):
    columns = "columns"
    rows = "rows"


simulator = panel("Simulator")


def json_option(details: str = "") -> Any:
    return common("--json", None, f"Print the result as one JSON object. {details}".strip())


Simulate = Annotated[
    bool,
    common(
        "--simulate",
        None,
        "Use the simulated rig. `ODIS_SIMULATE=1` in the environment does the same.",
        envvar="ODIS_SIMULATE",
    ),
]
SimRig = Annotated[
    int | None,
    simulator(
        "--sim-rig",
        "N",
        "Simulate rig number N (0 or more), which has realistic optics and must be calibrated. "
        "Each number has its own stored calibrations. The default rig is close to nominal.",
        min=0,
    ),
]
ProfileName = Annotated[
    str | None,
    common(
        "--profile",
        "NAME|FILE",
        "Use this profile. You need it only if several profiles are stored.",
    ),
]
MethodName = Annotated[
    str,
    common(
        "--method",
        "NAME",
        "Compute cubes with this method. `guided` is the solver alone, and `pdaun` adds a trained "
        "network. `sdip` is slower and needs no training data. `package.module:function` is a "
        "method of your own. `auto` is `pdaun` if a model fits the bands, and otherwise `guided`.",
    ),
]
Home = Annotated[
    bool,
    common(
        "--home",
        None,
        "Home the stage first, if it is not homed. Homing ignores the soft limits, so a terminal "
        "asks you first, unless the profile has `safe_to_home = true`.",
    ),
]
Overwrite = Annotated[bool, common("--overwrite", None, "Replace the output if it exists.")]
PlaneCount = Annotated[
    int | None,
    common(
        "--planes",
        "N",
        "Take N frames in each capture, including the PAN frame. 2 gives a pair, and 3 to 33 give "
        "a sweep. The default is the profile's number, usually 2.",
    ),
]
Device = Annotated[
    str,
    common(
        "--device",
        "auto|cpu|cuda[:N]",
        "Compute on this processor. `auto` uses a CUDA GPU, and uses the CPU if there is none or "
        "the GPU fails.",
    ),
]
Json = Annotated[bool, json_option()]
