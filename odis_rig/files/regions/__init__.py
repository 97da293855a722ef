"""Named areas in a file: our own JSON, or ImageJ's .roi and RoiSet.zip."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from odis_rig.core.areas import Area
from odis_rig.core.errors import InputError
from odis_rig.files.inputs import open_input
from odis_rig.files.regions import own


def read_regions(path: Path | str) -> list[Area]:
    """The areas of a region file, in its order. Each has a name of its own."""
    with open_input(Path(path)) as stream:
        return own.decode(stream.read(), Path(path))


def refuse_shared_names(areas: Sequence[Area]) -> None:
    for name, count in Counter(area.name for area in areas).items():
        if count > 1:
            raise InputError(f"Two areas are named {name}. Give each a label of its own.")
