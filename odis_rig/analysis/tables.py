"""Spectra as tables for a terminal, a page or a spreadsheet. The first row is the header."""

import csv
import io
import math
import unicodedata

import numpy as np

from odis_rig.analysis.differences import Difference
from odis_rig.analysis.notes import cube_cautions
from odis_rig.analysis.quantities import with_unit
from odis_rig.analysis.regions import AreaSpectrum
from odis_rig.analysis.spectra import MeasuredArea, Spectra
from odis_rig.core.shown import percent
from odis_rig.core.values import Floats

Rows = list[list[str]]
_LEAST_SHOWN_ERROR = 1e-7
"""A smaller relative error is only rounding, and is not shown."""


def printable(text: str) -> str:
    """Replace control characters with spaces, so that a terminal or a font does not act on them."""
    return "".join(" " if unicodedata.category(one) in ("Cc", "Cs") else one for one in text)


def spectra_tables(spectra: Spectra, *, compare: bool = True) -> dict[str, Rows]:
    """Map each heading to its table, without empty tables. Quantities replace the bands."""
    quantities = quantity_rows(spectra)
    tables = {
        _heading(spectra): [] if quantities else band_rows(spectra),
        "Quantities" + ", as value ± error" * (spectra.cube.draws is not None): quantities,
        "Areas": area_rows(spectra),
        "Against the references": comparison_rows(spectra),
        "Against each other": difference_rows(spectra) if compare else [],
    }
    return {name: rows for name, rows in tables.items() if rows}


def _heading(spectra: Spectra) -> str:
    form = "mean" if spectra.cube.expected_error is None else "mean ± expected error"
    return f"{spectra.unit[0].upper()}{spectra.unit[1:]}, as {form}"


def quantity_rows(spectra: Spectra) -> Rows:
    """Return one row for each area, or no rows if no quantity was asked for."""
    if not (spectra.areas and spectra.areas[0].quantities):
        return []
    labels = (with_unit(one.name, one.unit) for one in spectra.areas[0].quantities)
    rows = [["Area", *map(printable, labels)]]
    for area in spectra.areas:
        cells = (
            "none" if one.value is None else with_error(one.value, one.error)
            for one in area.quantities
        )
        rows.append([area_name(area), *cells])
    return rows


def with_error(value: float, error: float | None) -> str:
    """Format the error to two significant figures, and the value to the same decimal place."""
    if error is None or not _LEAST_SHOWN_ERROR * abs(value) < error < math.inf:
        return figure(value, 4)
    decimals = max(1 - math.floor(math.log10(error)), 0)
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"


def area_name(one: AreaSpectrum) -> str:
    return printable(one.area.name) + " (inferred)" * one.inferred


def band_rows(spectra: Spectra) -> Rows:
    """Return one row for each band, or no rows if no area has values."""
    flaws = np.where(spectra.cube.weak, ", weak", "")
    columns = [["nm", *map(str.__add__, _figures(spectra.wavelengths_nm, 6), flaws.tolist())]]
    for one in (one for one in spectra.areas if not one.withheld):
        peak, errors = float(np.nanmax(abs(one.mean))), one.shown_errors
        cells = _fixed(one.mean, peak)
        if errors is not None:
            pairs = zip(cells, _fixed(errors, peak), strict=True)
            cells = [mean and f"{mean} ± {error}" for mean, error in pairs]
        columns.append([area_name(one), *cells])
        if one.comparison:
            columns.append(["reference", *_fixed(one.comparison.values, peak)])
    return [list(row) for row in zip(*columns, strict=True)] if len(columns) > 1 else []


def area_rows(spectra: Spectra) -> Rows:
    rows = [["No.", "Area", "Measured", "Pixels used", "Error per band"]]
    for number, one in enumerate(spectra.areas, start=1):
        if (error := one.expected_error) is None:
            text = "no values" if one.withheld else "not estimated"
        else:
            level = np.nanmean(one.mean)
            text = figure(error, 2) + (f" ({error / level:.0%})" if error and level > 0 else "")
        share = "no map" if one.measured_share is None else percent(one.measured_share)
        rows.append([str(number), area_name(one), share, str(one.pixels), text])
    return rows


def difference_rows(spectra: Spectra) -> Rows:
    """Return one row for each two compared areas, or no rows if there are none."""
    rows = [
        [
            printable(f"{one.first} and {one.second}"),
            _within(one.rms, one.rms_limit, ""),
            _within(one.angle_deg, one.angle_limit_deg, "°"),
            _finding(one),
        ]
        for one in spectra.differences
    ]
    return rows and [["Areas", "RMS difference", "Angle", "They differ"], *rows]


def _within(value: float | None, limit: float | None, unit: str) -> str:
    explained = "" if limit is None else f" (errors explain {figure(limit, 3)}{unit})"
    return "" if value is None else f"{figure(value, 3)}{unit}{explained}"


def _finding(one: Difference) -> str:
    if one.differs is None:
        return "cannot tell: no error draws"
    if not (one.differs or one.differs_in_shape):
        return "by no more than their errors"
    return f"by more than their errors, in {'shape' if one.differs_in_shape else 'level only'}"


def comparison_rows(spectra: Spectra) -> Rows:
    """Return one row for each area that has a reference, or no rows if none has."""
    rows = [
        [
            printable(one.area.name),
            printable(against.reference),
            f"{against.sam_deg:.2f}°",
            f"{figure(against.rmse, 3)} ({against.rmse_percent:.1f}%)",
            "flat" if against.correlation is None else f"{against.correlation:.4f}",
            "fitted" if against.scaled else "as measured",
        ]
        for one in spectra.areas
        if (against := one.comparison)
    ]
    return rows and [["Area", "Reference", "SAM", "RMSE", "Correlation", "Level"], *rows]


def spectra_csv(spectra: Spectra) -> str:
    """Return a header and one row for each band, with no comments, so any program can plot it."""
    cube, count = spectra.cube, len(spectra.wavelengths_nm)
    columns = [["wavelength_nm", *_figures(spectra.wavelengths_nm, 7)]]
    for one in spectra.areas:
        unit = spectra.unit + ", simulated" * cube.simulated + ", inferred" * one.inferred
        values = {"mean": _figures(one.mean, 7), "spread": _figures(one.spread, 7)}
        if cube.expected_error is not None:
            errors = one.shown_errors
            values["expected error"] = [""] * count if errors is None else _figures(errors, 7)
        if against := one.comparison:
            values[f"{'scaled ' * against.scaled}{against.reference}"] = _figures(against.values, 7)
        for name, cells in values.items():
            columns.append([as_text(f"{one.area.name} {name} [{unit}]"), *cells])
    cautions = f" [{', '.join(found)}]" if (found := cube_cautions(cube)) else ""
    columns += [
        [as_text(f"{one.area.name} measured share{cautions}"), *[figure(share, 7)] * count]
        for one in spectra.areas
        if (share := one.measured_share) is not None
    ]
    text = io.StringIO()
    csv.writer(text).writerows(zip(*columns, strict=True))
    return text.getvalue()


def quantities_csv(spectra: Spectra) -> str:
    """Return a CSV table with one row for each area and quantity."""
    text, cube = io.StringIO(), spectra.cube
    writer = csv.writer(text)
    writer.writerow(["area", "quantity", "unit", "value", "error", "measured_share", "notes"])
    for area in spectra.areas:
        cautions = [*["simulated"] * cube.simulated, *["inferred"] * area.inferred]
        for one in area.quantities:
            notes = ", ".join(filter(None, [*cautions, *cube_cautions(cube), one.reason]))
            numbers = (figure(value, 7) for value in (one.value, one.error, area.measured_share))
            names = map(as_text, (area.area.name, one.name, one.unit))
            writer.writerow([*names, *numbers, as_text(notes)])
    return text.getvalue()


def spectra_values(spectra: Spectra) -> dict[str, object]:
    """Return the values for JSON, with None for a missing value."""
    return {
        "wavelengths_nm": spectra.wavelengths_nm.tolist(),
        "unit": spectra.unit,
        "simulated": spectra.cube.simulated,
        "areas": [*map(area_values, spectra.areas)],
        "differences": [
            vars(one) | {"differs": one.differs, "differs_in_shape": one.differs_in_shape}
            for one in spectra.differences
        ],
        "notes": spectra.notes,
    }


def area_values(one: MeasuredArea) -> dict[str, object]:
    against = one.comparison
    return {
        "name": one.area.name,
        "pixels": one.pixels,
        "measured_share": one.measured_share,
        "withheld": one.withheld,
        "inferred": one.inferred,
        "mean": json_list(one.mean),
        "spread": json_list(one.spread),
        "expected_error": one.expected_error,
        "band_errors": None if (errors := one.band_errors) is None else json_list(errors),
        "quantities": [*map(vars, one.quantities)],
        "comparison": against and vars(against) | {"values": json_list(against.values)},
    }


def json_list(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def as_text(cell: str) -> str:
    """Escape a CSV cell, so that a spreadsheet cannot run any part of it as a formula."""
    cell = printable(cell).replace(";", ",").strip()
    return f"'{cell}" if cell.startswith(tuple("=+-@")) else cell


def _fixed(values: Floats, peak: float) -> list[str]:
    """Format the values with as many decimals as give `peak` four significant figures."""
    decimals = max(3 - math.floor(math.log10(peak)), 0) if peak else 0
    return ["" if math.isnan(value) else f"{value:.{decimals}f}" for value in values.tolist()]


def _figures(values: Floats, count: int) -> list[str]:
    return [figure(value, count) for value in values.tolist()]


def figure(value: float | None, count: int) -> str:
    """Format a value to `count` significant figures. Large values below 1e7 get no exponent."""
    if value is None or math.isnan(value):
        return ""
    return f"{value:.0f}" if 10 ** (count - 1) <= abs(value) < 1e7 else f"{value:.{count}g}"
