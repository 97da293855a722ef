"""The panel that plots the spectra of areas."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from odis_rig.analysis.drawing.pictures import colour_picture
from odis_rig.analysis.drawing.style import (
    FAINT_INK,
    add_legend,
    set_title,
    shortened,
    style_plot,
)
from odis_rig.analysis.regions import AreaSpectrum
from odis_rig.analysis.spectra import Spectra
from odis_rig.colour import band_colours
from odis_rig.core.values import Floats

_PALETTE = (
    "#c62828",
    "#ef7b10",
    "#c9a800",
    "#5a9e1b",
    "#009490",
    "#1f62c4",
    "#7b3fa8",
    "#d45fa5",
    "#606468",
    "#8c564b",
)


def draw_spectra(axes: Axes, spectra: Spectra) -> None:
    """Plot means as lines, expected errors as shaded bands, and references as dashed lines."""
    wavelengths_nm, keys = spectra.wavelengths_nm, []
    for index, (one, colour) in enumerate(zip(spectra.areas, area_colours(spectra), strict=True)):
        label, against = area_label(spectra, index), one.comparison
        label += "  (not measured)" * one.withheld + "  (inferred)" * one.inferred
        label += f"  (SAM {against.sam_deg:.1f}°)" if against else ""
        marker = "x" if one.withheld else "o" if len(wavelengths_nm) <= 64 else ""
        style = "none" if one.withheld else ":" if one.inferred else "-"
        keys += axes.plot(
            wavelengths_nm, one.mean, color=colour, label=label, ls=style, marker=marker, ms=3
        )
        shade_error(axes, wavelengths_nm, one, colour)
        if against:
            axes.plot(wavelengths_nm, against.values, color=colour, linewidth=1.2, dashes=(3, 2))
    finish_spectrum_axes(axes, spectra)
    set_title(axes, "Spectra")
    add_legend(axes, keys, _style_keys(spectra))


def shade_error(axes: Axes, wavelengths_nm: Floats, one: AreaSpectrum, colour: ColorType) -> None:
    if (error := one.shown_errors) is not None:
        low, high = one.mean - error, one.mean + error
        axes.fill_between(wavelengths_nm, low, high, color=colour, alpha=0.14, linewidth=0)


def area_label(spectra: Spectra, index: int) -> str:
    return shortened(f"{index + 1}  {spectra.areas[index].area.label}".strip())


def error_key() -> Line2D:
    return Line2D([], [], color=FAINT_INK, lw=7, alpha=0.2, label="± expected error")


def area_colours(spectra: Spectra) -> list[str]:
    """Give each area a palette colour of its own, as close as possible to its real colour."""
    if spectra.colours or not spectra.areas:
        return list(spectra.colours)
    means = np.transpose([one.mean for one in spectra.areas])[:, None]
    looks = colour_picture(replace(spectra.cube, bands=means, measured=None))[0] + 1.0
    names = _PALETTE * -(-len(looks) // len(_PALETTE))
    shades = [rgb / rgb.max(axis=1, keepdims=True) for rgb in (looks, to_rgba_array(names)[:, :3])]
    return [names[index] for index in linear_sum_assignment(cdist(*shades))[1]]


def _style_keys(spectra: Spectra) -> list[Line2D]:
    keys = []
    if comparisons := [one.comparison for one in spectra.areas if one.comparison]:
        names = {one.reference for one in comparisons}
        label = shortened(names.pop()) if len(names) == 1 else "references"
        label += ", scaled" if any(one.scaled for one in comparisons) else ""
        keys.append(Line2D([], [], color=FAINT_INK, lw=1.2, dashes=(3, 2), label=label))
    if any(one.expected_error is not None for one in spectra.areas):
        keys.append(error_key())
    return keys


def finish_spectrum_axes(axes: Axes, spectra: Spectra) -> None:
    """Set the limits and labels, and shade weak and bad bands. Call it after the curves."""
    cube, top = spectra.cube, axes.dataLim.ymax
    bottom = float(np.nanmin(np.hstack([0, *(np.ravel(line.get_ydata()) for line in axes.lines)])))
    axes.set_ylim(bottom, top + 0.03 * (top - bottom) if bottom + 1e-30 < top < np.inf else 1)
    low_nm, high_nm = (cube.wavelengths_nm + side * cube.widths_nm / 2 for side in (-1, 1))
    for band in np.flatnonzero(cube.weak | cube.bad):
        axes.axvspan(low_nm[band], high_nm[band], color="0.9", linewidth=0, zorder=0)
    axes.set_xlim(low_nm[0] - 1, high_nm[-1] + 1)
    if low_nm[0] >= 380 and high_nm[-1] <= 720 and len(low_nm) > 1:
        strip = axes.inset_axes((0, -0.018, 1, 0.018))
        colours = band_colours(np.linspace(*axes.get_xlim(), 200).clip(400, 700))
        strip.imshow(colours[None], aspect="auto")
        strip.set_axis_off()
    nominal = ", nominal" if cube.labels.get("wavelength_scale") == "nominal" else ""
    style_plot(axes, f"Wavelength (nm{nominal})", spectra.unit)
    axes.tick_params(axis="x", length=8)
