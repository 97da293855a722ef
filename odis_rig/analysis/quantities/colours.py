"""Colour quantities: CIELAB under D65, and the colour difference ΔE00 from a reference."""

from collections.abc import Sequence

import numpy as np

from odis_rig.analysis.quantities import Compute, Formula, Output, Scale
from odis_rig.analysis.quantities.bands import UsableBands
from odis_rig.analysis.quantities.materials import LibraryMaterial
from odis_rig.colour import VISIBLE_NM, delta_e00, reflectance_to_lab
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats
from odis_rig.files.cubes import nominal_wavelengths_nm

_NEEDED_NM = (470, 630)
_WIDEST_GAP_NM = 40
_AXES: dict[str, Scale] = {"L*": "any", "a*": "about zero", "b*": "about zero"}
_DEGREE = 1 / 3


def lab(bands: UsableBands) -> Formula:
    """Return the formula of L*, a* and b*, for D65 and the CIE 1931 2° observer."""
    bands, to_lab = _in_colour(bands)
    outputs = tuple(Output(name, "", scale, _DEGREE) for name, scale in _AXES.items())
    return Formula("CIELAB (D65, 2°)", bands, outputs, lambda _: to_lab)


def colour_difference(bands: UsableBands, materials: Sequence[LibraryMaterial]) -> Formula:
    """Return the formula of the CIEDE2000 difference from the one reference."""
    bands, to_lab = _in_colour(bands)
    material, *others = materials
    if others:
        raise InputError(f"A colour difference has one reference, not {len(materials)}.")
    if not material.has_level:
        raise InputError(
            f"{material.name} and the cube are not relative to the same white, so their lightness "
            "cannot be compared. Give an area of the cube."
        )

    def against(references: Floats) -> Compute:
        target = to_lab(references.T).T
        # Rounded, so that the reference's own area gives exactly zero.
        return lambda spectra: delta_e00(target, to_lab(spectra).T)[None].round(4)

    its_lab = to_lab(material.spectrum[:, None])[:, 0].tolist()
    return Formula(
        "Colour difference (D65, 2°)",
        bands,
        (Output(f"ΔE00 from {material.name}", "", "from zero", _DEGREE),),
        against,
        materials,
        figures={f"{axis} of {material.name}": at for axis, at in zip(_AXES, its_lab, strict=True)},
    )


def _in_colour(bands: UsableBands) -> tuple[UsableBands, Compute]:
    bands.require_reflectance("Colour")
    centres_nm = _centres_nm(bands)

    def to_lab(spectra: Floats) -> Floats:
        return reflectance_to_lab(spectra.T.astype(np.float32), centres_nm).T

    return bands.narrowed(bands.used, _notes(centres_nm)), to_lab


def _centres_nm(bands: UsableBands) -> Floats:
    """Return the centres of the usable bands, which are the nominal ones for a cube from odis."""
    centres_nm, (blue_nm, red_nm) = nominal_wavelengths_nm(bands.cube)[bands.used], _NEEDED_NM
    has_gap = np.diff(centres_nm.clip(blue_nm, red_nm)).max() > _WIDEST_GAP_NM
    if centres_nm[0] > blue_nm or centres_nm[-1] < red_nm or has_gap:
        raise InputError(
            f"Colour needs bands from {blue_nm} to {red_nm} nm, at most {_WIDEST_GAP_NM} nm "
            f"apart. The cube has {len(centres_nm)} usable bands, from {centres_nm[0]:g} to "
            f"{centres_nm[-1]:g} nm. Use the spectral angle instead."
        )
    return np.asarray(centres_nm)


def _notes(centres_nm: Floats) -> list[str]:
    if centres_nm[0] <= VISIBLE_NM[0] and centres_nm[-1] >= VISIBLE_NM[1]:
        return []
    return [
        f"Colour is approximate: the bands span {centres_nm[0]:g} to {centres_nm[-1]:g} nm, and "
        "each spectrum is assumed to be constant beyond them."
    ]
