"""The user's choices for a calibration step."""

import re
from typing import Literal

from odis_rig.calibrate.geometry.sources import Source, choose_source
from odis_rig.calibrate.radiometry.response import WhiteReference, read_white_reference
from odis_rig.core.errors import InputError
from odis_rig.core.optics import Optics
from odis_rig.core.values import Record
from odis_rig.live.transfers import Upload

_NUMBER = r"[0-9]*[.,]?[0-9]+"


class Answers(Record):
    source: Literal["lamp", "lines", "filters"] = "lamp"
    wavelengths: str = ""
    tile: str | Upload = ""
    """The white tile's reflectance, or "paper"."""

    def light_source(self, optics: Optics) -> Source | None:
        """Return the chosen line source, or None for the rig's default."""
        if self.source == "lamp":
            return None
        try:
            listed_nm = [float(word) for word in re.split(r"[\s,;]+", self.wavelengths.strip())]
        except ValueError:
            raise InputError("Write the wavelengths in nm, as in 450, 532, 635.") from None
        is_lines = self.source == "lines"
        return (
            choose_source(lines=listed_nm, optics=optics)
            if is_lines
            else choose_source(filters=listed_nm, optics=optics)
        )

    def white_reference(self, optics: Optics) -> WhiteReference:
        if isinstance(self.tile, Upload):
            with self.tile.on_disk() as path:
                return read_white_reference(path, optics=optics)
        # Any other text would be read as the name of a file on the rig's computer.
        if not re.fullmatch(rf"paper|{_NUMBER} ?%?", self.tile.strip()):
            raise InputError("Write the tile's reflectance, as in 0.99 or 99%.")
        return read_white_reference(self.tile, optics=optics)
