"""Converts the materials' spectra from the cube's unit to sensor signal, and checks them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from odis_rig.core.architecture import PaperArchitecture
from odis_rig.core.bands import passed_shares
from odis_rig.core.calibration import Response
from odis_rig.core.cube import CubeUnit, band_spans_nm
from odis_rig.core.errors import InputError
from odis_rig.core.measurement import Material
from odis_rig.core.method import Method, Solver
from odis_rig.core.pair import Pair
from odis_rig.core.values import Floats
from odis_rig.files.library import SavedSpectrum
from odis_rig.files.tables.spectra import Reference
from odis_rig.reconstruct.known import (
    check_covers_passed,
    empty_cube,
    in_spans,
    is_counts,
    response_for,
)
from odis_rig.reconstruct.stated import Stated

# The least angle from any combination of the other materials. Below it, an error of 3.5% in the
# spectrum can exceed the material's whole amount.
LEAST_APART_DEG = 2.0
# The message names a material whose weight in that combination exceeds this.
_LEAST_PART = 0.05
# A spectrum needs this share of its peak inside the passed bands.
_LEAST_LIGHT = 1e-4


def check_takes_materials(solver: Solver) -> None:
    if solver.method == Method.sdip or solver.is_users:
        raise InputError(
            f'`method="{solver.name}"` cannot fit `materials=`. Leave out one of them.'
        )
    if solver.model is not None:
        from odis_rig.pdaun.weights import load_weights  # imports torch

        if isinstance(load_weights(Path(solver.model)).card.architecture, PaperArchitecture):
            raise InputError("A paper-sized model cannot fit `materials=`. Leave out `model=`.")


def material_signals(
    pair: Pair, stated: Stated, white: Response | None = None
) -> tuple[Material, ...]:
    """With `stated.white`, the materials are checked but not returned until `white` is measured."""
    values = pair.calibration.values
    spans_nm = band_spans_nm(values, pair.acquisition)
    passed = passed_shares(values.band_nm, spans_nm)
    halves_nm = values.bands.half_spans_nm(spans_nm, values.band_nm)
    widths_nm = halves_nm[1] - halves_nm[0]
    materials = []
    for given in stated.materials:
        response = response_for(given, pair, stated, white)
        unit = response.unit if response else "sensor signal"
        # A band's value is a mean over this width. A white in the scene was filtered too.
        averaged_nm = spans_nm[1] - spans_nm[0]
        if stated.white and not is_counts(given):
            averaged_nm = averaged_nm * np.where(passed > 0, passed, 1)
        if isinstance(given, Reference):
            check_covers_passed(given, spans_nm, passed)
            means = _reference_means(given, unit, halves_nm)
        else:
            banded = _saved_bands(given, unit, pair, passed)
            if not response:
                banded = banded / (averaged_nm * np.where(passed > 0, passed, 1))
            means = _halved(banded, widths_nm)
        signal = means * widths_nm
        if response:
            signal /= np.repeat(averaged_nm * response.factors, 2)
        if not signal.sum() > 0:
            raise _no_light(given.name, halves_nm)
        materials.append(Material(given.name, tuple((signal / signal.sum()).tolist())))
    _refuse_inseparable(materials)
    return tuple(materials) if white or not stated.white else ()


def _reference_means(given: Reference, unit: CubeUnit, halves_nm: tuple[Floats, Floats]) -> Floats:
    """Average over each half band. A spectrum that ends early is continued at its last value."""
    spectrum, (low_nm, high_nm) = given.spectrum, halves_nm
    high_nm = np.maximum(high_nm, low_nm + 1e-3)
    wavelengths_nm = (spectrum := spectrum.unbroken(high_nm[1], low_nm[-2])).wavelengths_nm
    ends_nm = min(wavelengths_nm[0], low_nm[0]) - 1, max(wavelengths_nm[-1], high_nm[-1]) + 1
    spectrum = replace(
        spectrum,
        wavelengths_nm=np.r_[ends_nm[0], wavelengths_nm, ends_nm[1]],
        values=np.pad(spectrum.values, 1, "edge"),
    )
    least = _LEAST_LIGHT * abs(spectrum.values).max()
    if spectrum.quantity != "absorbance" and not spectrum.means(low_nm, high_nm).max() > least:
        raise _no_light(given.name, halves_nm)
    values = in_spans(replace(given, spectrum=spectrum), unit, (low_nm, high_nm))
    return values / (high_nm - low_nm) if unit == "sensor signal" else values


def _saved_bands(given: SavedSpectrum, unit: CubeUnit, pair: Pair, passed: Floats) -> Floats:
    bands = pair.calibration.values.bands
    cube = empty_cube(unit, bands.spans_nm(bands.ends_nm if pair.acquisition else None))
    # Each capture has a white of its own, so the white's name is not compared.
    values = replace(given, unit=given.unit.partition(" relative to ")[0]).in_bands(cube).values
    if (missing := np.isnan(values) & (passed > 0)).any():
        raise InputError(
            f"{given.name} has no value at {cube.wavelengths_nm[missing][0]:g} nm. Give a spectrum "
            "that covers every band."
        )
    return np.nan_to_num(values).clip(min=0)


def _halved(banded: Floats, widths_nm: Floats) -> Floats:
    """Split each band in two, keeping its mean and following the slope of its neighbours."""
    places = np.arange(2 * len(banded)) / 2 - 0.25
    smooth = np.interp(places, np.arange(len(banded)), banded).reshape(-1, 2)
    widths_nm = widths_nm.reshape(-1, 2)
    light = (smooth * widths_nm).sum(axis=1)
    scales = banded * widths_nm.sum(axis=1) / np.where(light > 0, light, 1)
    return np.ravel(smooth * scales[:, None])


def _no_light(name: str, halves_nm: tuple[Floats, Floats]) -> InputError:
    return InputError(
        f"The material {name} has no light from {halves_nm[0][0]:g} to {halves_nm[1][-1]:g} nm, "
        "so the frames cannot show it. Check its spectrum, or leave it out of `materials=`."
    )


def _refuse_inseparable(materials: Sequence[Material]) -> None:
    directions = np.array([one.banded / np.linalg.norm(one.banded) for one in materials])
    for index in reversed(range(len(materials))):
        others = np.delete(np.arange(len(materials)), index)
        parts = np.linalg.lstsq(directions[others].T, directions[index], rcond=None)[0]
        apart = np.linalg.norm(directions[index] - parts @ directions[others])
        if (apart_deg := np.degrees(np.arcsin(np.minimum(apart, 1)))) < LEAST_APART_DEG:
            *first, last = (materials[other].name for other in others[abs(parts) > _LEAST_PART])
            like = f"a combination of {', '.join(first)} and {last}" if first else last
            raise InputError(
                f"The bands cannot tell the material {materials[index].name} from {like}. Their "
                f"spectra are {np.floor(10 * apart_deg) / 10:g}° apart, and need "
                f"{LEAST_APART_DEG:g}°. Leave one of these out of `materials=`."
            )
