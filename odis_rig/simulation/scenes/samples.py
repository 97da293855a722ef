"""Typical samples: a plain colour, similar chips, glowing beads, a changing colour, and a film.

Their positions are whole multiples of 1/512 of the frame's sides, so they are round numbers in the
simulated profile's frame.
"""

import math
from dataclasses import dataclass

import numpy as np

from odis_rig.core.values import Floats
from odis_rig.simulation.scenes.surface import Surface, coverage, pixel_offsets, principal_spectra
from odis_rig.simulation.spectra import WAVELENGTHS_NM, WHITE_REFLECTANCE, bell, edge

BLACK_REFLECTANCE = 0.02
_LAYOUT_PX = 512

PLAIN_REFLECTANCE: Floats = 0.08 + 0.6 * edge(580, 25)
CHIP_REFLECTANCES: dict[str, Floats] = {
    "A": 0.12 + 0.4 * edge(560, 40),
    "B": 0.12 + 0.46416 * edge(571.949, 40),
}
"""The two are 4.4° apart, and equally bright in the default rig's PAN frame in daylight."""
CHIP_MATERIALS = "ABBAB" + "BAABA" + "AABBB" + "BABAA"
"""The material of each chip, row by row."""
BEAD_LINES_NM = (480.0, 520.0, 570.0, 610.0)
BEAD_FWHM_NM = 10.0
_BEAD_PEAK = 10.0
"""A line's peak, relative to white under a flat lamp. A bead is half as bright as white."""
CHANGE_TIME_S = 60.0
"""The changing sample has 1/e of its first colour left after this time."""
FIRST_REFLECTANCE: Floats = 0.06 + 0.65 * edge(515, 22)
LAST_REFLECTANCE: Floats = 0.06 + 0.45 * edge(525, -30)
FILM_THICKNESS_NM = (500.0, 1200.0)
"""The thickness at the film's top left corner, and at its bottom right corner."""
_FILM_INDEX = 1.46
_FILM_SPECTRA = 10
"""Mixtures of this many give every thickness's reflectance to within about 0.001."""


@dataclass(frozen=True)
class SamplePlace:
    """The rectangle that a simulated sample occupies in the frame. A bead is the disc inside it.

    Attributes
    ----------
    x
        The first column, in pixels from 0.
    y
        The first row, in pixels from 0.
    width
        The width in pixels.
    height
        The height in pixels.
    """

    x: int
    y: int
    width: int
    height: int

    @property
    def index(self) -> tuple[slice, slice]:
        """The slices (rows, columns) that select the rectangle from an image."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)


def chip_places(shape: tuple[int, int]) -> list[SamplePlace]:
    """Return the positions of the chips in the scenes ``"chips"`` and ``"chips-on-paper"``.

    Parameters
    ----------
    shape
        The frame's (rows, columns).

    Returns
    -------
    list of SamplePlace
        The 20 chips, row by row, with five in each row. Their materials are ABBAB, BAABA, AABBB and
        BABAA, which ``CHIP_MATERIALS`` gives as one string. B is the redder material.

    Examples
    --------
    >>> from odis_rig.simulation.scenes.samples import chip_places
    >>> chip_places((512, 512))[0]
    SamplePlace(x=80, y=100, width=40, height=40)
    """
    return [
        _placed(shape, 80 + 80 * column, 100 + 90 * row, 40, 40)
        for row in range(4)
        for column in range(5)
    ]


def bead_places(shape: tuple[int, int]) -> list[tuple[SamplePlace, float]]:
    """Return the positions and the wavelengths of the beads in the scene ``"beads"``.

    Parameters
    ----------
    shape
        The frame's (rows, columns).

    Returns
    -------
    list of (SamplePlace, float)
        The 12 beads, row by row, each with the wavelength of its line in nm. The first row has 480,
        520, 570 and 610 nm, and each further row starts one line later.
    """
    return [
        (
            _placed(shape, 90 + 100 * column, 140 + 100 * row, 20, 20),
            BEAD_LINES_NM[(row + column) % 4],
        )
        for row in range(3)
        for column in range(4)
    ]


def changing_places(shape: tuple[int, int]) -> tuple[SamplePlace, SamplePlace, SamplePlace]:
    """Return the positions of the three squares in the scene ``"changing"``.

    Parameters
    ----------
    shape
        The frame's (rows, columns).

    Returns
    -------
    tuple of SamplePlace
        The sample that turns from yellow to blue, a control that stays yellow, and a white square.
    """
    sample, control, white = (_placed(shape, x, 220, 80, 80) for x in (80, 220, 360))
    return sample, control, white


def film_place(shape: tuple[int, int]) -> SamplePlace:
    """Return the position of the film in the scene ``"thin-film"``.

    Parameters
    ----------
    shape
        The frame's (rows, columns).

    Returns
    -------
    SamplePlace
        The film. Its thickness grows from 500 nm at the top left to 1200 nm at the bottom right.
    """
    return _placed(shape, 80, 80, 352, 352)


def film_reflectance(thickness_nm: Floats) -> Floats:
    """Return the reflectance from two-beam interference, as (thickness, wavelength)."""
    phases = 4 * np.pi * _FILM_INDEX * thickness_nm[:, None] / WAVELENGTHS_NM
    return np.asarray(0.45 + 0.3 * np.cos(phases))


def plain(shape: tuple[int, int]) -> Surface:
    return _on_background(shape, PLAIN_REFLECTANCE, [], [])


def chips(shape: tuple[int, int], background_reflectance: float) -> Surface:
    placed = list(zip(chip_places(shape), CHIP_MATERIALS, strict=True))
    covers = [
        np.sum([_box(shape, place) for place, its in placed if its == material], axis=0)
        for material in CHIP_REFLECTANCES
    ]
    return _on_background(
        shape, _grey(background_reflectance), covers, list(CHIP_REFLECTANCES.values())
    )


def beads(shape: tuple[int, int]) -> Surface:
    """Draw the beads. The filter blocks the exciting light, so the background is black."""
    covers = [
        np.sum([_disc(shape, place) for place, nm in bead_places(shape) if nm == line_nm], axis=0)
        for line_nm in BEAD_LINES_NM
    ]
    lines = [_BEAD_PEAK * bell(line_nm, BEAD_FWHM_NM) for line_nm in BEAD_LINES_NM]
    return Surface(np.array(covers), np.array(lines), glowing=len(lines))


def changing(shape: tuple[int, int], *, changed: bool) -> Surface:
    covers = [_box(shape, place) for place in changing_places(shape)]
    sample = LAST_REFLECTANCE if changed else FIRST_REFLECTANCE
    spectra = [sample, FIRST_REFLECTANCE, _grey(WHITE_REFLECTANCE)]
    return _on_background(shape, _grey(BLACK_REFLECTANCE), covers, spectra)


def thin_film(shape: tuple[int, int]) -> Surface:
    """A wedge on black. Its colour changes gradually, while its brightness hardly does."""
    place = film_place(shape)
    down, right = _from_centre_px(shape, place)
    rise = 0.5 + (down / max(place.height, 1) + right / max(place.width, 1)) / 2
    palette = film_reflectance(np.linspace(*FILM_THICKNESS_NM, 256))
    spectra = principal_spectra(palette, _FILM_SPECTRA)
    steps, cover = np.linspace(0, 1, len(palette)), _box(shape, place)
    maps = [cover * np.interp(rise, steps, amounts) for amounts in spectra @ palette.T]
    background = _on_background(shape, _grey(BLACK_REFLECTANCE), [], [])
    return background.behind(cover, Surface(np.array(maps, np.float32), spectra))


def changed_share(time_s: float) -> float:
    return 1 - math.exp(-max(time_s, 0) / CHANGE_TIME_S)


def _placed(shape: tuple[int, int], x: int, y: int, width: int, height: int) -> SamplePlace:
    (top, bottom), (left, right) = (
        (round(start * side / _LAYOUT_PX), round((start + length) * side / _LAYOUT_PX))
        for start, length, side in zip((y, x), (height, width), shape, strict=True)
    )
    return SamplePlace(left, top, right - left, bottom - top)


def _from_centre_px(shape: tuple[int, int], place: SamplePlace) -> tuple[Floats, Floats]:
    down, right = pixel_offsets(shape)
    return (
        down - (place.y + (place.height - shape[0]) / 2),
        right - (place.x + (place.width - shape[1]) / 2),
    )


def _box(shape: tuple[int, int], place: SamplePlace) -> Floats:
    down, right = _from_centre_px(shape, place)
    cover = coverage(place.height / 2 - abs(down)) * coverage(place.width / 2 - abs(right))
    return cover * bool(place.width * place.height)


def _disc(shape: tuple[int, int], place: SamplePlace) -> Floats:
    radius_px = min(place.width, place.height) / 2
    return coverage(radius_px - np.hypot(*_from_centre_px(shape, place))) * bool(radius_px)


def _grey(reflectance: float) -> Floats:
    return np.full_like(WAVELENGTHS_NM, reflectance)


def _on_background(
    shape: tuple[int, int], background: Floats, covers: list[Floats], spectra: list[Floats]
) -> Surface:
    down, right = pixel_offsets(shape)
    bare = np.ones((down.size, right.size), np.float32) - sum(covers)
    return Surface(np.array([bare, *covers], np.float32), np.array([background, *spectra]))
