"""The reflectances of a typical 24-patch colour chart, which ship with the package."""

import numpy as np

from odis_rig.core.values import Floats
from odis_rig.files.bundled import bundled_folder


def read_colour_chart() -> tuple[Floats, Floats]:
    """Return the wavelengths in nm, and the reflectances as (patch, wavelength)."""
    path = bundled_folder("calibration") / "reflectances" / "colour_chart.csv"
    columns = np.loadtxt(path, delimiter=",", skiprows=1, encoding="utf-8").T
    return columns[0], columns[1:]
