"""Options that several commands share."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer


class Axis(str, Enum):
    columns = "columns"
    rows = "rows"


Simulate = Annotated[
    bool, typer.Option("--simulate", envvar="ODIS_SIMULATE", help="Use the simulated rig.")
]
SimRig = Annotated[
    int | None,
    typer.Option(
        "--sim-rig",
        metavar="N",
        help="Draw a rig with real optics, far from nominal, from this seed.",
        rich_help_panel="Simulation",
        min=0,
    ),
]
ProfileName = Annotated[
    str | None, typer.Option("--profile", metavar="NAME|FILE", help="The rig's profile.")
]
RigBands = Annotated[
    str | None,
    typer.Option(
        "--wavelengths",
        metavar="FIRST:LAST:STEP",
        help="The bands in nm. The default is 450:650:10.",
    ),
]
Glasses = Annotated[
    str | None,
    typer.Option("--glasses", metavar="CROWN,FLINT", help="The prism's, such as N-BK7,N-SF11."),
]
MethodName = Annotated[
    str,
    typer.Option(
        "--method",
        metavar="NAME",
        help="pdaun, guided, sdip, or your own as package.module:function. auto is pdaun where a "
        "network serves the bands, and else guided.",
    ),
]
Home = Annotated[bool, typer.Option("--home", help="Home the stage first, if it has no reference.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Where to write.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing output.")]
PlaneCount = Annotated[
    int | None,
    typer.Option(metavar="N", help="Sweep N planes, PAN among them. A pair, the default, has 2."),
]
Device = Annotated[
    str, typer.Option(metavar="auto|cpu|cuda[:N]", help="Where to compute. auto prefers a GPU.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
