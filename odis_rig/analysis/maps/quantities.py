"""The map of any quantity, and shortcuts for the usual quantities."""

import numpy as np

from odis_rig.analysis.maps import Map
from odis_rig.analysis.maps.pixels import pixel_spectra
from odis_rig.analysis.quantities.materials import Sources
from odis_rig.analysis.quantities.request import Quantity
from odis_rig.core.cube import Cube
from odis_rig.files.cubes import AnyCube

Span = float | tuple[float, float] | str
"""One wavelength in nm for the band that contains it, or two for a range of bands."""


def quantity_map(
    cube: Cube | AnyCube, quantity: Quantity | str | float, *, inferred: bool = False
) -> Map:
    """Compute a quantity, and its error, for every pixel.

    Parameters
    ----------
    cube : Cube or LabelledCube
        The cube, such as one from `load_cube` or `read_any_cube`.
    quantity : Quantity, str or float
        The quantity, such as "peak", "620/540" or ``Quantity("delta-e", references=area)``.
        `Quantity` lists them.
    inferred : bool, default False
        Whether to include the pixels whose spectra were not measured. Otherwise they are NaN in the
        map.

    Returns
    -------
    Map
        One layer of shape (rows, columns) for each of the quantity's values. A pixel that has no
        value is NaN, and the map's ``notes`` say why.

    Raises
    ------
    OdisError
        If the text cannot be read, or if the cube cannot give this quantity, such as an absorbance
        with no white reference.

    Notes
    -----
    The errors come from the cube's error draws, and include those of a reference area. They are
    computed for the brightest pixel in each block of 6 × 6 px. For the other pixels, they are
    scaled by each pixel's own brightness and expected error.

    If the cube has no map of what was measured, all its pixels are used.

    Examples
    --------
    >>> (layer,) = odis.quantity_map(cube, "centroid").layers
    >>> layer.label, layer.values.shape, layer.expected_error.shape
    ('centroid [nm]', (128, 128), (128, 128))
    """
    pixels = pixel_spectra(cube, inferred=inferred)
    return pixels.map(Quantity.of(quantity).formula(pixels.bands))


def ratio_map(
    cube: Cube | AnyCube, numerator_nm: Span, denominator_nm: Span, *, inferred: bool = False
) -> Map:
    """Compute the ratio of two bands, or of two ranges of bands, for every pixel.

    Parameters
    ----------
    cube : Cube or LabelledCube
        The cube, such as one from `load_cube` or `read_any_cube`.
    numerator_nm : float, tuple of two floats, or str
        A wavelength in nm, which selects the band that contains it. Two wavelengths, as ``(600,
        640)`` or "600:640", select the mean of a range.
    denominator_nm : float, tuple of two floats, or str
        The band or range to divide by, in the same form.
    inferred : bool, default False
        Whether to include the pixels whose spectra were not measured. Otherwise they are NaN in the
        map.

    Returns
    -------
    Map
        One layer of shape (rows, columns). It is NaN where the denominator is at most 0.1% of the
        pixel's highest band.

    Raises
    ------
    OdisError
        If a wavelength is outside the bands or selects only weak or bad ones, or if both sides
        select the same bands.

    Examples
    --------
    >>> odis.ratio_map(cube, (600, 640), 540).layers[0].name
    '600 to 640 nm / 540 nm'
    """
    typed = (":".join(map(str, np.ravel(span))) for span in (numerator_nm, denominator_nm))
    return quantity_map(cube, "/".join(typed), inferred=inferred)


def lab_map(cube: Cube | AnyCube, *, inferred: bool = False) -> Map:
    """Compute the CIELAB colour of every pixel, for D65 and the CIE 1931 2° observer.

    Parameters
    ----------
    cube : Cube or LabelledCube
        A cube of reflectance.
    inferred : bool, default False
        Whether to include the pixels whose spectra were not measured. Otherwise they are NaN in the
        map.

    Returns
    -------
    Map
        Three layers of shape (rows, columns): ``L*``, ``a*`` and ``b*``.

    Raises
    ------
    OdisError
        If the cube does not hold reflectance, or if its usable bands do not cover 470 to 630 nm in
        steps of at most 40 nm.

    Notes
    -----
    Each spectrum is assumed to be constant beyond its first and last band. The default bands cover
    only 450 to 650 nm, so the colour is approximate.
    """
    return quantity_map(cube, "lab", inferred=inferred)


def colour_difference_map(
    cube: Cube | AnyCube, reference: Sources, *, inferred: bool = False
) -> Map:
    """Compute the colour difference ΔE00 (CIEDE2000) between every pixel and a reference.

    Parameters
    ----------
    cube : Cube or LabelledCube
        A cube of reflectance.
    reference : area or Reference
        An area of the cube, whose mean spectrum is used, or one spectrum from `read_library` or
        `read_reference`.
    inferred : bool, default False
        Whether to include the pixels whose spectra were not measured. Otherwise they are NaN in the
        map.

    Returns
    -------
    Map
        One layer of shape (rows, columns). Its ``figures`` are the CIELAB values of the reference.

    Raises
    ------
    OdisError
        If `lab_map` would refuse the cube, there are several references, the reference and the cube
        are not relative to the same white, or the reference is refused, as `Quantity` describes.

    Notes
    -----
    The colours are those of `lab_map`. CIEDE2000 is designed for small differences, and it jumps
    between opposite hues.
    """
    return quantity_map(cube, Quantity("delta-e", reference), inferred=inferred)


def angle_map(cube: Cube | AnyCube, references: Sources, *, inferred: bool = False) -> Map:
    """Compute the spectral angle between every pixel and each reference.

    The angle ignores brightness, and 0° means that the spectra have the same shape.

    Parameters
    ----------
    cube : Cube or LabelledCube
        The cube, such as one from `load_cube` or `read_any_cube`.
    references : area, Reference, or a sequence of them
        Areas of the cube, or spectra from `read_library` or `read_reference`. There may be up to
        64.
    inferred : bool, default False
        Whether to include the pixels whose spectra were not measured. Otherwise they are NaN in the
        map.

    Returns
    -------
    Map
        One layer of shape (rows, columns) for each reference, in degrees. A pixel with no light is
        NaN.

    Raises
    ------
    OdisError
        If a reference is refused, as `Quantity` describes.

    Examples
    --------
    >>> area = odis.Rectangle(88, 86, 6, 6, label="sample")
    >>> odis.angle_map(cube, area).layers[0].label
    'angle to sample [deg]'
    """
    return quantity_map(cube, Quantity("angle", references), inferred=inferred)


def unmixing_map(cube: Cube | AnyCube, references: Sources, *, inferred: bool = False) -> Map:
    """Compute the amount of each reference in every pixel, by non-negative least squares.

    Parameters
    ----------
    cube : Cube or LabelledCube
        The cube, such as one from `load_cube` or `read_any_cube`.
    references : area, Reference, or a sequence of them
        Areas of the cube, or spectra from `read_library` or `read_reference`. There may be up to
        12.
    inferred : bool, default False
        Whether to include the pixels whose spectra were not measured. Otherwise they are NaN in the
        map.

    Returns
    -------
    Map
        One layer of shape (rows, columns) for each reference. Its ``checks`` hold the root mean
        square of the residual, in the cube's unit.

    Raises
    ------
    OdisError
        If there are more references than usable bands or than 12, one is within 0.5° of a
        combination of the others, or one is refused, as `Quantity` describes.

    Notes
    -----
    An amount is a multiple of its reference, and the amounts need not add up to 1. If a library
    gives only the shape of a spectrum, as for radiance and counts, the amount is that material's
    mean over the bands, in the cube's unit.

    Examples
    --------
    >>> areas = [odis.Rectangle(88, 86, 6, 6, "first"), odis.Rectangle(36, 66, 6, 6, "second")]
    >>> [layer.name for layer in odis.unmixing_map(cube, areas).layers]
    ['amount of first', 'amount of second']
    """
    return quantity_map(cube, Quantity("unmix", references), inferred=inferred)
