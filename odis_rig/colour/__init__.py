"""Colorimetry: from spectra, through the CIE 1931 2° observer, to sRGB and CIELAB."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.cube import CubeUnit
from odis_rig.core.images import peak_level
from odis_rig.core.values import Floats, Mask, Pixels

_XYZ_TO_SRGB = np.array(  # IEC 61966-2-1
    [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]]
)
GAMMA = 2.2
VISIBLE_NM = (400, 700)
_COLOUR_NEEDS_NM = (480, 620)
_LEAST_FOR_FALSE_COLOUR = 6
_GREY = "grey, the mean of the bands"
_DEGREE = np.pi / 180
_LAB_KNEE = 6 / 29
_WHITE_QUANTILE = 0.995
_EXPOSURE_SAMPLES = 250_000
_LINEAR_LEVELS = 2**14
_HATCH_LINES_ACROSS, _HATCH_PERIOD = 400, 9
_TYPICAL_QUANTUM_EFFICIENCY = {450: 0.9, 525: 1.0, 650: 0.8}
"""A typical mono CMOS sensor, relative to its peak. It sets only the tint of sensor signal."""


def cube_to_srgb(
    bands: Floats, unit: CubeUnit, wavelengths_nm: ArrayLike = PAPER_BANDS.centres_nm
) -> NDArray[np.uint8]:
    """Convert the bands of a cube to an 8-bit sRGB picture.

    Parameters
    ----------
    bands : numpy.ndarray
        The values, of shape (bands, rows, columns).
    unit : str
        What the values are, as in ``cube.metadata.unit``: "sensor signal", "relative radiance
        (energy)", "relative radiance (photons)" or "reflectance".
    wavelengths_nm : array_like, optional
        The band centres in nm, in increasing order. The default is 450 to 650 nm in steps of 10 nm.
        For any other bands, pass ``cube.metadata.wavelengths_nm``.

    Returns
    -------
    numpy.ndarray
        The uint8 picture, of shape (rows, columns, 3). It is not hatched, so it also shows the
        colours of inferred pixels.

    Notes
    -----
    The colours use the CIE 1931 2° observer, and a flat spectrum of reflectance or energy is grey.
    The brightest 0.5% of the pixels reach full scale. Each spectrum is assumed to be constant
    beyond its first and last band.

    Sensor signal is first divided by the response of a typical sensor, and its two end bands are
    left out. The picture keeps the tint of the lamp.

    True colour needs at least three visible bands that span 480 to 620 nm. Other bands give false
    colour, in which the first is drawn as 450 nm and the last as 650 nm.

    Examples
    --------
    >>> odis.cube_to_srgb(cube.bands, cube.metadata.unit).shape
    (128, 128, 3)
    """
    unit = unit if shows_colour(wavelengths_nm) else "reflectance"
    weights = _rgb_weights(drawn_as_nm(wavelengths_nm), unit)
    linear = np.empty((*bands.shape[1:], 3), np.float32)
    np.matmul(bands.transpose(1, 2, 0), weights.T.astype(np.float32), out=linear)
    pixels = linear.reshape(-1, 3)
    sample = pixels[:: len(pixels) // _EXPOSURE_SAMPLES | 1].max(axis=1)
    white = display_white(sample)
    linear /= white
    return _encode(linear)


def drawn_as_nm(wavelengths_nm: ArrayLike) -> Floats:
    """Return the wavelength whose hue each band has in the cube's picture."""
    all_nm = np.asarray(wavelengths_nm, dtype=np.float64)
    if shows_colour(all_nm):
        return all_nm
    return np.asarray(np.interp(all_nm, all_nm[[0, -1]], PAPER_BANDS.ends_nm))


def shows_colour(wavelengths_nm: ArrayLike) -> bool:
    """Return whether the bands span enough of the visible range for true colour."""
    blue_nm, red_nm = _COLOUR_NEEDS_NM
    all_nm = np.asarray(wavelengths_nm)
    seen_nm = all_nm[(VISIBLE_NM[0] <= all_nm) & (all_nm <= VISIBLE_NM[1])]
    return bool(len(seen_nm) >= 3 and seen_nm[0] <= blue_nm and seen_nm[-1] >= red_nm)


def picture_kind(wavelengths_nm: ArrayLike) -> str:
    """Return the label of a `cube_picture`: sRGB, false colour or grey."""
    all_nm = np.asarray(wavelengths_nm)
    if shows_colour(all_nm):
        return "sRGB"
    if len(all_nm) < _LEAST_FOR_FALSE_COLOUR:
        return _GREY
    return f"false colour, {all_nm[0]:.0f} to {all_nm[-1]:.0f} nm"


def cube_picture(
    bands: Floats, unit: CubeUnit, wavelengths_nm: ArrayLike, measured: Mask | None
) -> NDArray[np.uint8]:
    """Return a picture in true or false colour, or in grey if the bands are too few."""
    if picture_kind(wavelengths_nm) != _GREY:
        return hatched(cube_to_srgb(bands, unit, wavelengths_nm), measured)
    return hatched(tinted(bands.mean(axis=0, keepdims=True))[0], measured)


def hatched(picture: NDArray[np.uint8], measured: Mask | None) -> NDArray[np.uint8]:
    """Draw diagonal lines over the pixels of a picture (rows, columns, 3) that are not measured."""
    if measured is None or measured.all():
        return picture
    rows, columns = measured.shape
    line_px = max(round(max(rows, columns) / _HATCH_LINES_ACROSS), 1)
    phases = (np.arange(rows + columns - 1) // line_px % _HATCH_PERIOD).astype(np.uint8)
    diagonals = np.lib.stride_tricks.sliding_window_view(phases, columns)
    marked = picture.copy()
    for phase, ink in enumerate((255, 0)):
        on_line = (diagonals == phase) & ~measured
        marked[on_line] = marked[on_line] // 2 + ink // 2
    return marked


def display_white(levels: Pixels, quantile: float = _WHITE_QUANTILE) -> float:
    """Return the level that a picture shows at full brightness. It is always positive."""
    white = peak_level(levels, quantile, glint_ratio=20)
    return white if white > 0 else 1.0


def tinted(planes: Floats, colours: Pixels | None = None) -> list[NDArray[np.uint8]]:
    """Return a picture of each plane, all on one brightness scale. They are grey by default."""
    white = display_white(planes.max(axis=0))
    levels = (planes / white).clip(0, 1) ** (1 / GAMMA)
    tints = np.full((len(planes), 3), 255) if colours is None else colours
    return list(np.round(levels[..., None] * tints[:, None, None]).astype(np.uint8))


def band_colours(wavelengths_nm: ArrayLike = PAPER_BANDS.centres_nm) -> NDArray[np.uint8]:
    """Return the hue of each wavelength at full brightness, as (wavelengths, 3)."""
    linear = (_XYZ_TO_SRGB @ _matching_functions(wavelengths_nm)).T
    # Pure colours lie outside sRGB. Clipping alone would give all greens one colour.
    linear -= 0.25 * linear.min(axis=1, keepdims=True)
    return _encode(linear / linear.max(axis=1, keepdims=True))


def _rgb_weights(wavelengths_nm: Floats, unit: CubeUnit) -> Floats:
    used = np.ones(len(wavelengths_nm), bool)
    per_energy = np.ones(len(wavelengths_nm))
    if unit in ("sensor signal", "relative radiance (photons)"):
        per_energy *= wavelengths_nm / 550
    if unit == "sensor signal":
        known_nm, efficiencies = zip(*_TYPICAL_QUANTUM_EFFICIENCY.items(), strict=True)
        per_energy *= np.interp(wavelengths_nm, known_nm, efficiencies)
        used[[0, -1]] = False  # the filter cuts into them, by an amount that is not known here
    weights = np.zeros((3, len(wavelengths_nm)))
    weights[:, used] = _XYZ_TO_SRGB @ _xyz_weights(wavelengths_nm[used])
    return np.asarray(weights / weights.sum(axis=1, keepdims=True) / per_energy)


def _encode(linear: Floats) -> NDArray[np.uint8]:
    levels = np.linspace(0, 1, _LINEAR_LEVELS)
    curve = np.where(levels <= 0.0031308, 12.92 * levels, 1.055 * levels ** (1 / 2.4) - 0.055)
    codes: NDArray[np.uint8] = np.round(255 * curve).astype(np.uint8)
    return np.asarray(codes[(linear.clip(0, 1) * (_LINEAR_LEVELS - 1) + 0.5).astype(np.uint16)])


def reflectance_to_lab(
    spectra: ArrayLike, wavelengths_nm: ArrayLike = PAPER_BANDS.centres_nm
) -> Floats:
    """Convert (..., wavelengths) to CIELAB (..., 3) under D65. A reflectance of 1 is L* = 100."""
    weights = _xyz_weights(wavelengths_nm)
    values = np.asarray(spectra)
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.result_type(values, "f4"))
    relative = np.tensordot(weights, np.moveaxis(values, -1, 0), 1)
    straight = relative / (3 * _LAB_KNEE**2) + 4 / 29
    x, y, z = np.where(relative > _LAB_KNEE**3, np.cbrt(relative), straight)
    return np.moveaxis(np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)]), 0, -1)


def delta_e00(first_lab: ArrayLike, second_lab: ArrayLike) -> Floats:
    """Return the CIEDE2000 difference (CIE 142-2001) between CIELAB colours of shape (..., 3)."""
    (first_l, first_a, first_b), (second_l, second_a, second_b) = (
        np.moveaxis(np.asarray(lab), -1, 0) for lab in (first_lab, second_lab)
    )
    stretch = (
        1.5 - _chroma_weight((_length(first_a, first_b) + _length(second_a, second_b)) / 2) / 2
    )
    first_chroma, first_hue = _polar(first_a * stretch, first_b)
    second_chroma, second_hue = _polar(second_a * stretch, second_b)
    turn = second_hue - first_hue
    turn = np.where(abs(turn) > np.pi, turn - np.copysign(2 * np.pi, turn), turn)
    mean_hue = first_hue + turn / 2
    mean_hue = mean_hue - 2 * np.pi * np.floor(mean_hue / (2 * np.pi))
    mean_chroma = (first_chroma + second_chroma) / 2
    off_grey = ((first_l + second_l) / 2 - 50) ** 2

    hue_weight = 1 + sum(
        amplitude * np.cos(order * mean_hue + phase_deg * _DEGREE)
        for order, amplitude, phase_deg in (
            (1, -0.17, -30),
            (2, 0.24, 0),
            (3, 0.32, 6),
            (4, -0.20, -63),
        )
    )
    in_lightness = (second_l - first_l) / (1 + 0.015 * off_grey / np.sqrt(20 + off_grey))
    in_chroma = (second_chroma - first_chroma) / (1 + 0.045 * mean_chroma)
    hue_distance = 2 * np.sqrt(first_chroma * second_chroma) * np.sin(turn / 2)
    in_hue = hue_distance / (1 + 0.015 * mean_chroma * hue_weight)
    from_blue = np.minimum(((mean_hue / _DEGREE - 275) / 25) ** 2, 30)  # denormals are slow
    coupling = -2 * _chroma_weight(mean_chroma) * np.sin(60 * _DEGREE * np.exp(-from_blue))
    squared = in_lightness**2 + in_chroma**2 + in_hue**2 + coupling * in_chroma * in_hue
    return np.asarray(np.sqrt(squared))


def _length(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.sqrt(a * a + b * b))  # hypot takes several times as long


def _polar(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Return the chroma, and the hue from 0 to 2π."""
    hue = np.arctan2(b, a)
    return _length(a, b), np.where(hue < 0, hue + 2 * np.pi, hue)


def _chroma_weight(chroma: Floats) -> Floats:
    seventh_power = np.square(chroma * chroma * chroma) * chroma
    return np.asarray(np.sqrt(seventh_power / (seventh_power + 25.0**7)))


@cache
def _table() -> Floats:
    """Return five rows: the wavelength, the three colour matching functions, and D65."""
    return np.loadtxt(Path(__file__).with_name("cie_1931_d65.csv"), delimiter=",").T


def _matching_functions(wavelengths_nm: ArrayLike) -> Floats:
    """Return the XYZ of each pure wavelength, as (3, wavelengths)."""
    grid_nm, *functions, _ = _table()
    asked_nm = np.asarray(wavelengths_nm, dtype=np.float64)
    return np.array([np.interp(asked_nm, grid_nm, function) for function in functions])


def _xyz_weights(wavelengths_nm: ArrayLike) -> Floats:
    """Return the matrix (3, wavelengths) from reflectance to XYZ under D65, with white at Y = 1.

    The wavelengths must increase. A spectrum is assumed to be constant beyond its ends.
    """
    grid_nm, *functions, daylight = _table()
    centres_nm = np.asarray(wavelengths_nm, dtype=np.float64)
    borders_nm = np.r_[-np.inf, (centres_nm[1:] + centres_nm[:-1]) / 2, np.inf]
    half_step_nm = (grid_nm[1] - grid_nm[0]) / 2
    grid_borders_nm = np.r_[grid_nm[0] - half_step_nm, grid_nm + half_step_nm]
    integrals = [np.r_[0, np.cumsum(function * daylight)] for function in functions]
    weights = np.diff([np.interp(borders_nm, grid_borders_nm, each) for each in integrals])
    return np.asarray(weights / weights[1].sum())
