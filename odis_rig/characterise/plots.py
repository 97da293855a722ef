"""The datasheet's picture: the figures that vary with the wavelength, and the chart's spectra."""

from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from odis_rig.characterise.chart_finder import CHART_SHAPE
from odis_rig.characterise.datasheet import Characteristic, ChartSpectra, Datasheet

_PANELS = {
    "Wavelength error (nm)": {"wavelength_error_nm": ""},
    "Spatial resolution, FWHM (px)": {"spatial_resolution_px": ""},
    "Spatial co-registration (px)": {
        "coregistration_along_px": "along",
        "coregistration_across_px": "across",
    },
}
_WIDTH_IN, _PANELS_IN, _CHART_IN = 9.0, 1.9, 2.5
_DPI = 170


def datasheet_png(sheet: Datasheet) -> bytes | None:
    """Return the plots as a PNG, or None if there is nothing to draw."""
    panels = {
        title: rows
        for title, keys in _PANELS.items()
        if (
            rows := {
                name: sheet.characteristics[key]
                for key, name in keys.items()
                if sheet.characteristics[key].readings
            }
        )
    }
    heights_in = [_PANELS_IN] * bool(panels) + [_CHART_IN] * bool(sheet.chart)
    if not heights_in:
        return None
    figure = Figure(figsize=(_WIDTH_IN, sum(heights_in)), layout="constrained")
    parts = figure.subfigures(len(heights_in), height_ratios=heights_in, squeeze=False)[:, 0]
    for index, (title, rows) in enumerate(panels.items(), start=1):
        _draw_readings(parts[0].add_subplot(1, len(panels), index), title, rows)
    if sheet.chart:
        _draw_chart(parts[-1], sheet.chart)
    figure.savefig(stream := BytesIO(), format="png", dpi=_DPI)
    return stream.getvalue()


def _draw_readings(axes: Axes, title: str, rows: dict[str, Characteristic]) -> None:
    for name, row in rows.items():
        at_nm, values, intervals = np.array(
            [(one.wavelength_nm, one.value, one.uncertainty) for one in row.readings]
        ).T
        axes.errorbar(at_nm, values, intervals, fmt="o", markersize=3, linewidth=1, label=name)
        for limit in (-row.limit, row.limit) if row.limit else ():
            axes.axhline(limit, color="0.5", linestyle="--", linewidth=0.8)
    axes.set_title(title, size=11)
    axes.set_xlabel("Wavelength (nm)")
    if len(rows) > 1:
        axes.legend(ncols=len(rows), frameon=False, columnspacing=0.6, handletextpad=0)


def _draw_chart(part: SubFigure, chart: ChartSpectra) -> None:
    first_nm, last_nm = chart.wavelengths_nm[0], chart.wavelengths_nm[-1]
    part.suptitle(
        f"The chart's reflectances, measured (blue) and expected (grey), from {first_nm:g} to "
        f"{last_nm:g} nm and from 0 to 1",
        size=11,
    )
    patches = part.subplots(*CHART_SHAPE, squeeze=False).ravel()
    for axes, measured, reference in zip(patches, chart.measured, chart.reference, strict=True):
        axes.plot(chart.wavelengths_nm, reference, color="0.75", linewidth=3)
        axes.plot(chart.wavelengths_nm, measured, linewidth=1)
        axes.set(xticks=[], yticks=[], xlim=(first_nm, last_nm), ylim=(0, 1))
