"""Colour as numbers: CIELAB under D65, and the ΔE00 from a reference."""

import numpy as np

from odis_rig.analysis.maps import Layer, Map, Scale
from odis_rig.analysis.maps.materials import Sources, materials_of
from odis_rig.analysis.maps.pixels import PixelSpectra, pixel_spectra
from odis_rig.colour import VISIBLE_NM, delta_e00, lab_sensitivity, reflectance_to_lab
from odis_rig.core.cube import Cube
from odis_rig.core.errors import CalibrationError, InputError, MissingOptionError
from odis_rig.core.values import Floats
from odis_rig.files.cubes import AnyCube

_NEEDED_NM = (470, 630)
_WIDEST_GAP_NM = 40
_SMALL_ERROR = 1e-3
_CORNERS = np.array([[1, 1, 1], [1, 1, -1]], np.float32)
"""Each of the other six is as far as one of these."""
_AXES: dict[str, Scale] = {"L*": "any", "a*": "about zero", "b*": "about zero"}


def lab_map(cube: Cube | AnyCube, *, inferred: bool = False) -> Map:
    """L*, a* and b* of a cube of reflectance, for D65 and the CIE 1931 2° observer."""
    pixels = _reflectances(cube, inferred)
    centres_nm = _centres_nm(pixels)

    def compute(spectra: Floats) -> Floats:
        lab = reflectance_to_lab(spectra.T, centres_nm)
        return np.vstack([lab.T, lab_sensitivity(lab).T])

    planes, error = pixels.planes(6, compute, np.float32), pixels.cube.expected_error
    layers = [
        Layer(name, "", values, None if error is None else error * gain, scale)
        for (name, scale), values, gain in zip(_AXES.items(), planes[:3], planes[3:], strict=True)
    ]
    return pixels.map("CIELAB (D65, 2°)", layers, notes=_notes(centres_nm))


def colour_difference_map(
    cube: Cube | AnyCube, reference: Sources, *, inferred: bool = False
) -> Map:
    """CIEDE2000, from the colour of the reference's mean spectrum."""
    pixels, (material, *others) = materials_of(_reflectances(cube, inferred), reference)
    if others:
        raise InputError(f"A colour difference has one reference, not {len(others) + 1}.")
    if not material.has_level:
        raise InputError(
            f"{material.name} and the cube are not relative to the same white, so their lightness "
            "cannot be compared. Give an area of the cube."
        )
    centres_nm = _centres_nm(pixels)
    target = reflectance_to_lab(material.spectrum, centres_nm).astype(np.float32)

    def compute(spectra: Floats) -> Floats:
        lab = reflectance_to_lab(spectra.T, centres_nm)
        return np.array([delta_e00(target, lab), _difference_sensitivity(lab)])

    difference, gain = pixels.planes(2, compute, np.float32)
    if (error := pixels.cube.expected_error) is not None:
        its_error = material.expected_error * float(_difference_sensitivity(target))
        error = np.sqrt((error * gain) ** 2 + its_error**2)
    return pixels.map(
        "Colour difference (D65, 2°)",
        [Layer(f"ΔE00 from {material.name}", "", difference, error, "from zero")],
        notes=_notes(centres_nm),
        figures={
            f"{axis} of {material.name}": value
            for axis, value in zip(_AXES, target.tolist(), strict=True)
        },
    )


def _difference_sensitivity(lab: Floats) -> Floats:
    """The ΔE00 to the furthest corner of the box that L*, a* and b* may err in, for each unit."""
    reach = lab_sensitivity(lab) * np.float32(_SMALL_ERROR)
    furthest = np.maximum(*(delta_e00(lab, lab + reach * corner) for corner in _CORNERS))
    return np.asarray(furthest / np.float32(_SMALL_ERROR))


def _reflectances(cube: Cube | AnyCube, inferred: bool) -> PixelSpectra:
    pixels = pixel_spectra(cube, inferred=inferred)
    if (unit := pixels.cube.unit) is None:
        raise MissingOptionError(
            "Colour needs reflectance, and the cube does not say what it holds. If it is that, as "
            'a fraction, say so with `unit="reflectance"`.'
        )
    if unit != "reflectance":
        raise CalibrationError(
            f"Colour needs reflectance, and the cube holds {unit}. Run `odis calibrate response`, "
            "or reconstruct it again with `white=AREA`."
        )
    return pixels


def _centres_nm(pixels: PixelSpectra) -> Floats:
    """Nominal where the cube is ours, so that its end bands stand for all that lies beyond."""
    cube = pixels.cube
    all_nm = np.array(cube.metadata.wavelengths_nm) if cube.metadata else cube.wavelengths_nm
    centres_nm, (blue_nm, red_nm) = all_nm[pixels.used], _NEEDED_NM
    has_gap = np.diff(centres_nm.clip(blue_nm, red_nm)).max() > _WIDEST_GAP_NM
    if centres_nm[0] > blue_nm or centres_nm[-1] < red_nm or has_gap:
        raise InputError(
            f"Colour needs bands from {blue_nm} to {red_nm} nm, at most {_WIDEST_GAP_NM} nm apart. "
            f"The usable ones are {len(centres_nm)}, from {centres_nm[0]:g} to "
            f"{centres_nm[-1]:g} nm. Map the spectral angle instead."
        )
    return np.asarray(centres_nm)


def _notes(centres_nm: Floats) -> list[str]:
    if centres_nm[0] <= VISIBLE_NM[0] and centres_nm[-1] >= VISIBLE_NM[1]:
        return []
    return [
        f"Colour is approximate: the bands span {centres_nm[0]:g} to {centres_nm[-1]:g} nm, and "
        "beyond them each spectrum is taken to stay at its last value."
    ]
