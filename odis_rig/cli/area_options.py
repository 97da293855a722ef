"""The options that give areas of any shape, and files of regions."""

from pathlib import Path
from typing import Annotated

from odis_rig.cli.help import panel

area = panel("Areas")

RegionFiles = Annotated[
    list[Path] | None,
    area(
        "--regions",
        "FILE",
        "Read named areas from a file of `odis regions`, or from ImageJ's .roi or RoiSet.zip. All "
        "of them are used, unless `--area NAME` chooses some.",
    ),
]
Areas = Annotated[
    list[str] | None,
    area(
        "--area",
        "AREA",
        "Add an area of any shape: `ellipse:X,Y,W,H`, `polygon:X,Y,X,Y,X,Y...`, or the name of a "
        "region in `--regions`.",
    ),
]
