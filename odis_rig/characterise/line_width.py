"""Measures the widths of a source's lines in the reconstructed cube of the grid."""

from collections.abc import Sequence

import numpy as np

from odis_rig.calibrate.geometry.openings import Openings
from odis_rig.characterise.datasheet import Reading
from odis_rig.characterise.intervals import interval_of_mean
from odis_rig.core.cube import Cube
from odis_rig.core.values import Floats


def cube_line_widths(cubes: Sequence[Cube], openings: Openings, lines_nm: Floats) -> list[Reading]:
    """Measure one cube of all lines, or one cube per line. A line with no peak has no reading."""
    readings, by_cube = [], [_spectra(cube, openings) for cube in cubes]
    bands_nm = np.array(cubes[0].metadata.wavelengths_nm, np.float64)
    half_band_nm = float(np.diff(bands_nm).mean()) / 2
    for index, line_nm in enumerate(lines_nm):
        spectra = by_cube[index % len(cubes)]
        found = (peak_width_nm(bands_nm, spectrum, line_nm) for spectrum in spectra)
        widths_nm = [width_nm for width_nm in found if width_nm is not None]
        if 2 * len(widths_nm) > len(spectra):
            # A line between two bands looks up to one band wider than a line in a band's middle.
            interval_nm = np.hypot(interval_of_mean(widths_nm), half_band_nm)
            width_nm = float(np.mean(widths_nm))
            readings.append(Reading(value=width_nm, uncertainty=interval_nm, wavelength_nm=line_nm))
    return readings


def peak_width_nm(bands_nm: Floats, spectrum: Floats, line_nm: float) -> float | None:
    """The FWHM of the peak within one band of `line_nm`. None unless both sides fall to half."""
    nearest = int(abs(bands_nm - line_nm).argmin())
    first = max(nearest - 1, 0)
    peak = first + int(spectrum[first : nearest + 2].argmax())
    half, ends_nm = spectrum[peak] / 2, []
    for side in (np.s_[peak::-1], np.s_[peak:]):
        values, at_nm = spectrum[side], bands_nm[side]
        below = int((values < half).argmax())
        if not below or values[:below].max() > values[0]:
            return None
        ends_nm.append(np.interp(half, values[[below, below - 1]], at_nm[[below, below - 1]]))
    return float(ends_nm[1] - ends_nm[0])


def _spectra(cube: Cube, openings: Openings) -> Floats:
    """Return the openings' spectra, as (opening, band)."""
    bands = cube.bands.swapaxes(1, 2) if openings.axis == "rows" else cube.bands
    reach_px = openings.half_width_px
    boxes = zip(openings.tops.clip(0), openings.bottoms, openings.columns, strict=True)
    return np.array(
        [
            bands[:, top:bottom, column - reach_px : column + reach_px + 1].sum(axis=(1, 2))
            for top, bottom, column in boxes
        ]
    )
