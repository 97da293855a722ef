"""The map of any quantity, and short ways to ask for the usual ones."""

import numpy as np

from odis_rig.analysis.maps import Map
from odis_rig.analysis.maps.pixels import pixel_spectra
from odis_rig.analysis.quantities.materials import Sources
from odis_rig.analysis.quantities.request import Quantity
from odis_rig.core.cube import Cube
from odis_rig.files.cubes import AnyCube

Span = float | tuple[float, float] | str
"""A wavelength for the band that holds it, or two for all bands from the one to the other."""


def quantity_map(
    cube: Cube | AnyCube, quantity: Quantity | str | float, *, inferred: bool = False
) -> Map:
    """Compute a quantity, and its error, for every pixel.

    Parameters
    ----------
    cube : Cube or LabelledCube
    quantity : Quantity, str or float
        Such as "peak", "620/540", or `Quantity("delta-e", references=area)`.
    inferred : bool, optional
        Whether to include the pixels whose spectra were not measured.

    Returns
    -------
    Map
        It has a layer (rows, columns) for each of the quantity's values. A pixel that has no
        value is NaN, and the map's `notes` say why.

    Raises
    ------
    OdisError
        If the cube cannot give this quantity, such as an absorbance with no white reference.
    """
    pixels = pixel_spectra(cube, inferred=inferred)
    return pixels.map(Quantity.of(quantity).formula(pixels.bands))


def ratio_map(
    cube: Cube | AnyCube, numerator_nm: Span, denominator_nm: Span, *, inferred: bool = False
) -> Map:
    """NaN where the denominator holds no light."""
    typed = (":".join(map(str, np.ravel(span))) for span in (numerator_nm, denominator_nm))
    return quantity_map(cube, "/".join(typed), inferred=inferred)


def lab_map(cube: Cube | AnyCube, *, inferred: bool = False) -> Map:
    """L*, a* and b* of a cube of reflectance, for D65 and the CIE 1931 2° observer."""
    return quantity_map(cube, "lab", inferred=inferred)


def colour_difference_map(
    cube: Cube | AnyCube, reference: Sources, *, inferred: bool = False
) -> Map:
    """CIEDE2000, from the colour of the reference's mean spectrum."""
    return quantity_map(cube, Quantity("delta-e", reference), inferred=inferred)


def angle_map(cube: Cube | AnyCube, references: Sources, *, inferred: bool = False) -> Map:
    """The angle in degrees from each pixel to each reference. A pixel with no light has none."""
    return quantity_map(cube, Quantity("angle", references), inferred=inferred)


def unmixing_map(cube: Cube | AnyCube, references: Sources, *, inferred: bool = False) -> Map:
    """How much of each reference each pixel holds. The amounts need not add up to 1."""
    return quantity_map(cube, Quantity("unmix", references), inferred=inferred)
