"""Spectral angles, which ignore brightness, and the classes that the smallest of them give."""

from collections.abc import Sequence

import numpy as np

from odis_rig.analysis.maps import Layer, Map
from odis_rig.analysis.maps.materials import Material, Sources, materials_of
from odis_rig.analysis.maps.pixels import PixelSpectra, pixel_spectra
from odis_rig.core.cube import Cube
from odis_rig.core.errors import BadOptionError
from odis_rig.core.values import Floats
from odis_rig.files.cubes import AnyCube

MAX_ANGLE_DEG = 10.0
NO_CLASS = "no class"


def angle_map(cube: Cube | AnyCube, references: Sources, *, inferred: bool = False) -> Map:
    """The angle in degrees from each pixel to each reference. A pixel with no light has none."""
    pixels, materials = materials_of(pixel_spectra(cube, inferred=inferred), references)
    directions = _directions(materials)

    def compute(spectra: Floats) -> Floats:
        length = lengths(spectra)
        return np.vstack([_degrees(directions @ spectra / length), length])

    *angles, length = pixels.planes(len(materials) + 1, compute)
    own_error = _error_deg(pixels, pixels.expected_error, length)
    layers = []
    for material, angle in zip(materials, angles, strict=True):
        error = own_error
        if error is not None:
            error = np.sqrt(error**2 + _material_error_deg(material) ** 2)
        layers.append(Layer(f"angle to {material.name}", "deg", angle, error, "from zero"))
    curves = pixels.curves("References", "mean of 1", *_shapes(materials))
    return pixels.map("Spectral angle", layers, curves=curves)


def class_map(
    cube: Cube | AnyCube,
    references: Sources,
    *,
    max_angle_deg: float = MAX_ANGLE_DEG,
    inferred: bool = False,
) -> Map:
    """The nearest reference's number from 1, or 0 where none is within `max_angle_deg`."""
    if not 0 < max_angle_deg <= 180:
        raise BadOptionError(f"`max_angle_deg=` is {max_angle_deg:g}. Give above 0, up to 180.")
    pixels, materials = materials_of(pixel_spectra(cube, inferred=inferred), references)
    numbers, checks = nearest(pixels, materials)
    numbers[pixels.kept & ~(checks[0].values <= max_angle_deg)] = 0
    notes = []
    if count := np.count_nonzero(numbers == 0):
        notes.append(
            f"{count / pixels.kept.sum():.1%} of the map's pixels have no class, as no reference "
            f"is within {max_angle_deg:g}° of them. `max_angle_deg=` sets that limit."
        )
    return classes(pixels, "Classes by nearest reference", materials, numbers, checks, notes)


def nearest(pixels: PixelSpectra, materials: Sequence[Material]) -> tuple[Floats, list[Layer]]:
    """Each pixel's nearest material from 1, its angle to that, and how much further the next is."""
    directions = _directions(materials)

    def compute(spectra: Floats) -> Floats:
        first, *others = directions @ spectra
        number, second = np.ones_like(first), np.full_like(first, -np.inf)
        for its_number, other in enumerate(others, start=2):
            number = np.maximum(number, its_number * (other > first))
            first, second = np.maximum(first, other), np.maximum(second, np.minimum(first, other))
        length = lengths(spectra)
        angle, next_angle = _degrees(first / length), _degrees(second / length)
        return np.array([number, angle, next_angle - angle, length])

    numbers, angle, margin, length = pixels.planes(4, compute)
    error = _error_deg(pixels, pixels.expected_error, length)
    checks = [
        Layer("angle to the nearest", "deg", angle, error, "from zero"),
        Layer("margin to the next", "deg", margin, None, "from zero"),
    ]
    return numbers, checks[: len(materials)]


def classes(
    pixels: PixelSpectra,
    title: str,
    materials: Sequence[Material],
    numbers: Floats,
    checks: Sequence[Layer],
    notes: Sequence[str],
) -> Map:
    names, shapes = _shapes(materials)
    return pixels.map(
        title,
        [Layer("class", "", numbers)],
        classes=[NO_CLASS, *names],
        checks=checks,
        curves=pixels.curves("Classes", "mean of 1", names, shapes),
        notes=notes,
    )


def lengths(spectra: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("bp,bp->p", spectra, spectra)))


def _directions(materials: Sequence[Material]) -> Floats:
    spectra = np.array([material.spectrum for material in materials])
    return np.asarray(spectra / lengths(spectra.T)[:, None])


def _shapes(materials: Sequence[Material]) -> tuple[list[str], Floats]:
    shapes = np.array([one.spectrum / one.spectrum.mean() for one in materials])
    return [one.name for one in materials], shapes


def _degrees(cosines: Floats) -> Floats:
    return np.asarray(np.arccos(cosines.clip(-1, 1)) * (180 / np.pi))


def _error_deg(pixels: PixelSpectra, error: Floats | None, length: Floats) -> Floats | None:
    """An error turns a spectrum furthest when it is at right angles to it."""
    if error is None:
        return None
    with np.errstate(all="ignore"):
        share = error * np.float32(np.sqrt(pixels.used.sum())) / length
    return np.where(length > 0, np.arctan(share) * np.float32(180 / np.pi), np.float32("nan"))


def _material_error_deg(material: Material) -> float:
    level = np.sqrt(np.mean(material.spectrum**2))
    return float(np.degrees(np.arctan(material.expected_error / level)))
