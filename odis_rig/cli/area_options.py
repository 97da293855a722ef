"""The options by which every command takes regions."""

from pathlib import Path
from typing import Annotated

import typer

AREAS_PANEL = "Areas and references: repeat for several; LABEL=... names one"

RegionFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--regions",
        metavar="FILE",
        help="Named areas: a file of `odis regions`, or ImageJ's .roi or RoiSet.zip.",
        rich_help_panel=AREAS_PANEL,
    ),
]
Areas = Annotated[
    list[str] | None,
    typer.Option(
        "--area",
        metavar="AREA",
        help="ellipse:X,Y,W,H or polygon:X,Y,X,Y,X,Y... or the name of one of the regions.",
        rich_help_panel=AREAS_PANEL,
    ),
]
