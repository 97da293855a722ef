"""The spectra of a series as a tidy CSV table, as printed rows, and as JSON values."""

import math
from collections.abc import Iterator
from pathlib import Path

from odis_rig.analysis.series import Member
from odis_rig.analysis.series_spectra import SeriesSpectra
from odis_rig.analysis.spectra import MeasuredArea
from odis_rig.analysis.tables import (
    Rows,
    area_values,
    as_text,
    figure,
    json_list,
    printable,
    with_error,
)
from odis_rig.analysis.tracks import Track
from odis_rig.core.shown import percent


def tidy_rows(spectra: SeriesSpectra, track: Track | None = None) -> Iterator[list[str]]:
    """Yield the header, then one row for each cube, area and band."""
    first = spectra.first
    compares = any(one.comparison for areas in spectra.by_cube for one in areas)
    yield [
        *("cube", "time", "elapsed_s", "area", "wavelength_nm", "mean", "expected_error", "spread"),
        *("unit", "pixels", "measured_share", "inferred", "simulated", "warnings"),
        *("reference", "reference_value", "sam_deg") * compares,
        *((as_text(track.label), "its_expected_error") if track else ()),
    ]
    wavelengths, unit = [figure(nm, 7) for nm in first.wavelengths_nm.tolist()], as_text(first.unit)
    for index, (member, elapsed, areas) in enumerate(_time_points(spectra)):
        when = as_text(member.name), _time(member), "" if elapsed is None else f"{elapsed:.3f}"
        origin = as_text(member.labels.get("simulated", "")), as_text(member.warnings)
        for number, one in enumerate(areas):
            name, errors = as_text(one.area.name), one.shown_errors
            share = str(one.pixels), figure(one.measured_share, 7), "yes" if one.inferred else "no"
            planes = (track.values, track.expected_error) if track else ()
            tracked = [figure(plane[index, number], 7) for plane in planes]
            for band, wavelength in enumerate(wavelengths):
                error = "" if errors is None else figure(errors[band], 7)
                values = figure(one.mean[band], 7), error, figure(one.spread[band], 7), unit
                against = _comparison(one, band) if compares else ()
                yield [*when, name, wavelength, *values, *share, *origin, *against, *tracked]


def track_rows(spectra: SeriesSpectra, track: Track) -> Rows:
    """Return a table with one row for each cube, and one column for each area."""
    names = (printable(one.area.name) for one in spectra.first.areas)
    rows = [["Cube", "Time", "Elapsed (s)", *names, "Warnings"]]
    for (member, elapsed, areas), values, errors in zip(
        _time_points(spectra), track.values.tolist(), track.expected_error.tolist(), strict=True
    ):
        time = f"{member.time:%Y-%m-%d %H:%M:%S %Z}" if member.time else ""
        when = Path(member.name).name, time, "" if elapsed is None else f"{elapsed:.1f}"
        rows.append([*when, *map(_cell, areas, values, errors), member.warnings])
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns, strict=True)]


def series_values(spectra: SeriesSpectra, track: Track) -> dict[str, object]:
    cubes = [
        {
            "cube": member.name,
            "time": _time(member) or None,
            "elapsed_s": elapsed_s,
            "warnings": member.warnings,
            "areas": [*map(area_values, areas)],
        }
        for member, elapsed_s, areas in _time_points(spectra)
    ]
    return {
        "wavelengths_nm": spectra.first.wavelengths_nm.tolist(),
        "unit": spectra.first.unit,
        "simulated": spectra.series.simulated,
        "cubes": cubes,
        "track": {
            "quantity": track.quantity,
            "unit": track.unit,
            "values": [*map(json_list, track.values)],
            "expected_error": [*map(json_list, track.expected_error)],
        },
        "notes": [*spectra.notes, *track.notes],
    }


def _time_points(
    spectra: SeriesSpectra,
) -> Iterator[tuple[Member, float | None, tuple[MeasuredArea, ...]]]:
    series = spectra.series
    elapsed_s = [None] * len(series) if (known := series.elapsed_s) is None else known.tolist()
    return zip(series.members, elapsed_s, spectra.by_cube, strict=True)


def _time(member: Member) -> str:
    return time.isoformat(timespec="milliseconds") if (time := member.time) else ""


def _comparison(one: MeasuredArea, band: int) -> tuple[str, ...]:
    if not (against := one.comparison):
        return "", "", ""
    name = as_text("scaled " * against.scaled + against.reference)
    return name, figure(against.values[band], 7), figure(against.sam_deg, 7)


def _cell(one: MeasuredArea, value: float, error: float) -> str:
    if one.withheld:
        return f"none ({percent(one.measured_share or 0)} measured)"
    if math.isnan(value):
        return "none"
    return with_error(value, error) + " (inferred)" * one.inferred
