"""Classes by the nearest reference."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from odis_rig.analysis.maps import Map
from odis_rig.analysis.maps.pixels import PixelSpectra, pixel_spectra
from odis_rig.analysis.quantities.angles import nearest
from odis_rig.analysis.quantities.materials import LibraryMaterial, Sources, materials_of
from odis_rig.core.cube import Cube
from odis_rig.core.errors import BadOptionError
from odis_rig.files.cubes import AnyCube

MAX_ANGLE_DEG = 10.0
NO_CLASS = "no class"


def class_map(
    cube: Cube | AnyCube,
    references: Sources,
    *,
    max_angle_deg: float = MAX_ANGLE_DEG,
    inferred: bool = False,
) -> Map:
    """The nearest reference's number from 1, or 0 where none is within `max_angle_deg`.

    A pixel under a tenth of that reference's brightness has class 0 too.
    """
    if not 0 < max_angle_deg <= 180:
        raise BadOptionError(f"`max_angle_deg=` is {max_angle_deg}. Give above 0, up to 180.")
    pixels = pixel_spectra(cube, inferred=inferred)
    bands, materials = materials_of(pixels.bands, references)
    title = "Classes by nearest reference"
    return classified(replace(pixels, bands=bands), title, materials, max_angle_deg)


def classified(
    pixels: PixelSpectra,
    title: str,
    materials: Sequence[LibraryMaterial],
    max_angle_deg: float = 180,
) -> Map:
    made = pixels.map(nearest(pixels.bands, title, materials, max_angle_deg))
    angle = made.checks[0].values
    reasons = {
        "they are too dark.": pixels.kept & np.isnan(angle),
        f"they are over {max_angle_deg:g}° from every reference. `max_angle_deg=` sets that "
        "limit.": angle > max_angle_deg,
    }
    notes = (
        f"{these.sum()} of the map's {pixels.kept.sum()} pixels have no class, as {reason}"
        for reason, these in reasons.items()
        if these.any()
    )
    return replace(
        made,
        classes=(NO_CLASS, *(one.name for one in materials)),
        curves=made.curves and replace(made.curves, title="Classes"),
        notes=(*made.notes, *notes),
    )
