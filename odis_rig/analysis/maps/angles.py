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
LIT_SHARE = 0.1
"""Below it lies a black ground, whose faint spectrum is mostly its neighbours' light."""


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
    """The nearest reference's number from 1, or 0 where none is within `max_angle_deg`.

    A pixel under a tenth of that reference's brightness has class 0 too.
    """
    if not 0 < max_angle_deg <= 180:
        raise BadOptionError(f"`max_angle_deg=` is {max_angle_deg}. Give above 0, up to 180.")
    pixels, materials = materials_of(pixel_spectra(cube, inferred=inferred), references)
    return classified(pixels, "Classes by nearest reference", materials, max_angle_deg)


def classified(
    pixels: PixelSpectra, title: str, materials: Sequence[Material], max_angle_deg: float = 180
) -> Map:
    directions = _directions(materials)
    least_lengths = np.array(
        [LIT_SHARE * np.linalg.norm(one.spectrum) * one.has_level for one in materials]
    )

    def compute(spectra: Floats) -> Floats:
        first, *others = directions @ spectra
        nearest, second = np.zeros(len(first), int), np.full_like(first, -np.inf)
        for index, other in enumerate(others, start=1):
            nearest = np.maximum(nearest, index * (other > first))
            first, second = np.maximum(first, other), np.maximum(second, np.minimum(first, other))
        length = lengths(spectra)
        length[length <= least_lengths[nearest]] = np.nan
        angle, next_angle = _degrees(first / length), _degrees(second / length)
        return np.array(
            [(nearest + 1) * (angle <= max_angle_deg), angle, next_angle - angle, length]
        )

    numbers, angle, margin, length = pixels.planes(4, compute)
    error = _error_deg(pixels, pixels.expected_error, length)
    checks = [
        Layer("angle to the nearest", "deg", angle, error, "from zero"),
        Layer("margin to the next", "deg", margin, None, "from zero"),
    ]
    reasons = {
        "they are too dark.": pixels.kept & np.isnan(angle),
        f"they are over {max_angle_deg:g}° from every reference. `max_angle_deg=` sets that "
        "limit.": angle > max_angle_deg,
    }
    names, shapes = _shapes(materials)
    return pixels.map(
        title,
        [Layer("class", "", numbers)],
        classes=[NO_CLASS, *names],
        checks=checks[: len(materials)],
        curves=pixels.curves("Classes", "mean of 1", names, shapes),
        notes=[
            f"{these.sum()} of the map's {pixels.kept.sum()} pixels have no class, as {reason}"
            for reason, these in reasons.items()
            if these.any()
        ],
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
