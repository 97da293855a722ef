"""The peak wavelength, the centroid and the full width at half maximum of a spectrum."""

import re
from collections.abc import Callable

import numpy as np

from odis_rig.analysis.quantities import Faults, Formula, Output
from odis_rig.analysis.quantities.bands import UsableBands
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats, Mask, Pixels

_LEAST_BANDS = 3
_NARROWEST_STEPS = 1.5
"""The least measurable width, in band steps. Even a sharp line can light two bands equally."""
_NO_LIGHT = "It holds no light. Choose a lit area."
Measure = Callable[[Floats, Floats], Floats]
"""A function from wavelengths and spectra (bands, count) to one value in nm for each spectrum."""


def peak(bands: UsableBands, span: str | None, usage: str) -> Formula:
    """Return the formula of the top of the parabola through the highest band and its neighbours."""
    bands, suffix = _within(bands, span, usage)
    faults = _peak_faults(bands)
    return _formula("Peak wavelength", f"peak{suffix}", bands, lambda *one: _top(*one)[0], faults)


def centroid(bands: UsableBands, span: str | None, usage: str) -> Formula:
    bands, suffix = _within(bands, span, usage)
    widths_nm = bands.cube.widths_nm[bands.used]

    def measure(wavelengths_nm: Floats, spectra: Floats) -> Floats:
        return np.asarray((wavelengths_nm * widths_nm) @ spectra / (widths_nm @ spectra))

    def faults(spectra: Floats, _: Floats) -> dict[str, Mask]:
        return {_NO_LIGHT: spectra.sum(axis=0) <= 0}

    return _formula("Centroid", f"centroid{suffix}", bands, measure, faults)


def fwhm(bands: UsableBands, span: str | None, usage: str) -> Formula:
    """Return the formula of the distance between the half-height points nearest to the peak."""
    bands, suffix = _within(bands, span, usage)
    least_nm, of_peak = _resolution_nm(bands), _peak_faults(bands)

    def faults(spectra: Floats, errors: Floats) -> dict[str, Mask]:
        width_nm, is_closed = _width(bands.wavelengths_nm, _per_nm(bands) * spectra)
        return {
            **of_peak(spectra, errors),
            "Its peak does not fall to half at both sides within the range of the bands. "
            "Choose an area with less background.": ~is_closed,
            f"Its peak is narrower than the cube's resolution of {least_nm:g} nm, so the width "
            "would be the instrument's. Measure it with a spectrometer.": width_nm < least_nm,
        }

    title = "Full width at half maximum"
    return _formula(title, f"FWHM{suffix}", bands, lambda *one: _width(*one)[0], faults)


def _formula(
    title: str, name: str, bands: UsableBands, measure: Measure, faults: Faults
) -> Formula:
    wavelengths_nm, per_nm = bands.wavelengths_nm, _per_nm(bands)

    def compute(spectra: Floats) -> Floats:
        return measure(wavelengths_nm, per_nm * spectra)[None]

    return Formula(title, bands, (Output(name, "nm"),), lambda _: compute, faults=faults)


def _within(bands: UsableBands, span: str | None, usage: str) -> tuple[UsableBands, str]:
    chosen, name = (bands.used, "") if span is None else bands.at(span, usage)
    if chosen.sum() < _LEAST_BANDS:
        raise InputError(
            f"A peak needs at least {_LEAST_BANDS} bands, but the range has {chosen.sum()}. Give "
            "a wider range, as in peak:500:600."
        )
    return bands.narrowed(chosen), name and f" in {name}"


def _per_nm(bands: UsableBands) -> Floats:
    """Return the factors that make the bands a density.

    Sensor signal is a sum over each band, and a rig's filter halves the two end bands.
    """
    widths_nm = bands.cube.widths_nm[bands.used, None]
    return 1 / widths_nm if bands.cube.unit == "sensor signal" else np.ones_like(widths_nm)


def _resolution_nm(bands: UsableBands) -> float:
    stated = re.match(r"[0-9]+\.?[0-9]*", bands.cube.labels.get("resolution", ""))
    step_nm = float(np.median(np.diff(bands.wavelengths_nm)))
    return max(float(stated[0]) if stated else 0, _NARROWEST_STEPS * step_nm)


def _peak_faults(bands: UsableBands) -> Faults:
    first_nm, last_nm = bands.wavelengths_nm[[0, -1]]

    def faults(spectra: Floats, _: Floats) -> dict[str, Mask]:
        density = _per_nm(bands) * spectra
        highest = density.max(axis=0)
        return {
            _NO_LIGHT: highest <= 0,
            f"Its highest band is at an end of the range from {first_nm:g} to {last_nm:g} nm, so "
            "the peak may lie outside. For a peak inside, give a range, as in peak:500:600.": (
                np.maximum(density[0], density[-1]) >= highest
            ),
        }

    return faults


def _at(spectra: Floats, bands: Pixels) -> Floats:
    return np.asarray(np.take_along_axis(spectra, bands[None], 0)[0])


def _top(wavelengths_nm: Floats, spectra: Floats) -> tuple[Floats, Floats, Pixels]:
    """Return the peak's wavelength and height, and the index of the highest band.

    If that is an end band, it is the peak.
    """
    highest = spectra.argmax(axis=0)
    middle = highest.clip(1, len(spectra) - 2)
    before_nm, at_nm, after_nm = (wavelengths_nm[middle + side] for side in (-1, 0, 1))
    before, at, after = (_at(spectra, middle + side) for side in (-1, 0, 1))
    rise, fall = (at - before) / (at_nm - before_nm), (after - at) / (after_nm - at_nm)
    bend = (fall - rise) / (after_nm - before_nm)
    top_nm = (before_nm + at_nm - rise / bend) / 2
    is_inside = (highest == middle) & (bend < 0)
    return (
        np.where(is_inside, top_nm, wavelengths_nm[highest]),
        np.where(is_inside, at - bend * (top_nm - at_nm) ** 2, _at(spectra, highest)),
        highest,
    )


def _width(wavelengths_nm: Floats, spectra: Floats) -> tuple[Floats, Mask]:
    """Return the FWHM, and whether both sides fall to half. If not, the end band is the limit."""
    _, height, highest = _top(wavelengths_nm, spectra)
    indices, is_low = np.arange(len(spectra))[:, None], spectra < height / 2
    left = np.where(is_low & (indices < highest), indices, -1).max(axis=0)
    right = np.where(is_low & (indices > highest), indices, len(spectra)).min(axis=0)

    def crossing_nm(low: Pixels, high: Pixels) -> Floats:
        low, high = (one.clip(0, len(spectra) - 1) for one in (low, high))
        share = (height / 2 - _at(spectra, low)) / (_at(spectra, high) - _at(spectra, low))
        step_nm = wavelengths_nm[high] - wavelengths_nm[low]
        return np.asarray(wavelengths_nm[low] + np.where(low == high, 0, share) * step_nm)

    is_closed = (left >= 0) & (right < len(spectra))
    return crossing_nm(right, right - 1) - crossing_nm(left, left + 1), is_closed
