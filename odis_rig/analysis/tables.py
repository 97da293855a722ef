"""Spectra as rows of text, for a terminal, a page or a spreadsheet. The first row is the head."""

import csv
import io
import math
import unicodedata

import numpy as np

from odis_rig.analysis.spectra import Spectra
from odis_rig.core.values import Floats

Rows = list[list[str]]


def printable(text: str) -> str:
    """One line, with no control character that a terminal or a font would act on."""
    return "".join(" " if unicodedata.category(one) in ("Cc", "Cs") else one for one in text)


def band_rows(spectra: Spectra) -> Rows:
    columns = [["nm", *_figures(spectra.wavelengths_nm, 6)]]
    for one in spectra.areas:
        peak = float(np.nanmax(abs(one.mean)))
        pairs = zip(_fixed(one.mean, peak), _fixed(one.spread, peak), strict=True)
        cells = (
            f"{mean} ± {spread}" if mean and one.pixels > 1 else mean for mean, spread in pairs
        )
        columns.append([printable(one.area.name), *cells])
        if one.comparison:
            columns.append(["reference", *_fixed(one.comparison.values, peak)])
    return [list(row) for row in zip(*columns, strict=True)]


def area_rows(spectra: Spectra) -> Rows:
    rows = [["No.", "Area", "Pixels", "Expected error"]]
    for number, one in enumerate(spectra.areas, start=1):
        error, level = one.expected_error, np.nanmean(one.mean)
        share = f" ({error / level:.0%})" if error and level > 0 else ""
        text = "not estimated" if error is None else _figure(error, 2) + share
        rows.append([str(number), printable(one.area.name), str(one.pixels), text])
    return rows


def comparison_rows(spectra: Spectra) -> Rows:
    """Empty where nothing was compared."""
    rows = [
        [
            printable(one.area.name),
            printable(against.reference),
            f"{against.sam_deg:.2f}°",
            f"{_figure(against.rmse, 3)} ({against.rmse_percent:.1f}%)",
            "flat" if against.correlation is None else f"{against.correlation:.4f}",
            "fitted" if against.scaled else "as measured",
        ]
        for one in spectra.areas
        if (against := one.comparison)
    ]
    return rows and [["Area", "Reference", "SAM", "RMSE", "Correlation", "Level"], *rows]


def spectra_csv(spectra: Spectra) -> str:
    """One row for each band, and nothing else, so that any program can plot it."""
    unit = spectra.unit + (", simulated" if spectra.cube.simulated else "")
    count = len(spectra.wavelengths_nm)
    columns = [["wavelength_nm", *_figures(spectra.wavelengths_nm, 7)]]
    for one in spectra.areas:
        values = {"mean": _figures(one.mean, 7), "spread": _figures(one.spread, 7)}
        if one.expected_error is not None:
            values["expected error"] = [_figure(one.expected_error, 7)] * count
        if against := one.comparison:
            values[f"{'scaled ' * against.scaled}{against.reference}"] = _figures(against.values, 7)
        for name, cells in values.items():
            columns.append([_as_text(f"{one.area.name} {name} [{unit}]"), *cells])
    text = io.StringIO()
    csv.writer(text).writerows(zip(*columns, strict=True))
    return text.getvalue()


def _as_text(heading: str) -> str:
    """A spreadsheet would run a cell that starts like a formula, also after a semicolon."""
    heading = printable(heading).replace(";", ",").strip()
    return f"'{heading}" if heading[0] in "=+-@" else heading


def _fixed(values: Floats, peak: float) -> list[str]:
    """With the decimals that give `peak` four figures."""
    decimals = max(3 - math.floor(math.log10(peak)), 0) if peak else 0
    return ["" if math.isnan(value) else f"{value:.{decimals}f}" for value in values.tolist()]


def _figures(values: Floats, count: int) -> list[str]:
    return [_figure(value, count) for value in values.tolist()]


def _figure(value: float, count: int) -> str:
    """So many significant figures, with no exponent for a few more digits before the point."""
    if math.isnan(value):
        return ""
    return f"{value:.0f}" if 10 ** (count - 1) <= abs(value) < 1e7 else f"{value:.{count}g}"
