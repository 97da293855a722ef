"""Classifies each pixel by its nearest reference."""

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
    """Assign each pixel to the reference with the smallest spectral angle.

    Parameters
    ----------
    cube : Cube or LabelledCube
        The cube, such as one from `load_cube` or `read_any_cube`.
    references : area, Reference, or a sequence of them
        Areas of the cube, or spectra from `read_library` or `read_reference`. There may be up to
        64.
    max_angle_deg : float, default 10.0
        The largest angle, in degrees, at which a pixel still belongs to a reference. It must be
        above 0 and at most 180.
    inferred : bool, default False
        Whether to include the pixels whose spectra were not measured. Otherwise they are NaN in the
        map.

    Returns
    -------
    Map
        Its ``values`` (rows, columns) are the numbers of the references, from 1, and its
        ``classes`` are their names. Its ``checks`` are the angle to the nearest reference and, if
        there are several, the margin to the next one.

    Raises
    ------
    OdisError
        If `max_angle_deg` is out of range, or if a reference is refused, as `Quantity` describes.

    Notes
    -----
    A pixel has class 0 if no reference is within `max_angle_deg`, or if it has under a tenth of the
    nearest reference's brightness. The second rule does not apply to a library spectrum of which
    only the shape is known.

    Examples
    --------
    >>> areas = [odis.Rectangle(88, 86, 6, 6, "first"), odis.Rectangle(36, 66, 6, 6, "second")]
    >>> odis.class_map(cube, areas).classes
    ('no class', 'first', 'second')
    """
    if not 0 < max_angle_deg <= 180:
        raise BadOptionError(
            f"`max_angle_deg=` is {max_angle_deg}. Give an angle above 0° and at most 180°."
        )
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
