"""Band centres that the user gives, as a range or as a table."""

from pathlib import Path

import numpy as np

from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats
from odis_rig.files.inputs import MAX_BANDS
from odis_rig.files.tables import read_table
from odis_rig.files.tables.columns import wavelength_column


def parse_wavelengths_nm(text: str) -> Floats:
    """Parse `400:700:10`, or read the wavelengths from the file that the text names."""
    if text.count(":") != 2:
        return wavelength_column(read_table(Path(text)))[1]
    try:
        first, last, step = map(float, text.lower().replace("nm", "").replace(",", ".").split(":"))
        steps = abs((last - first) / step)
        if steps < MAX_BANDS and abs(steps - round(steps)) < 0.01 and abs(step) < min(first, last):
            return np.linspace(first, last, round(steps) + 1)
    except (ValueError, ZeroDivisionError):
        pass
    raise InputError(
        f"Cannot use the wavelengths {text}. Write FIRST:LAST:STEP in nm, such as 400:700:10, with "
        f"a whole number of steps, and under {MAX_BANDS} of them."
    )
