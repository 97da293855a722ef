"""A map's values in areas, as numbers and as rows of text."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from odis_rig.analysis.maps import Layer, Map
from odis_rig.analysis.quantities import QuantityValue
from odis_rig.analysis.regions import LEAST_MEASURED_SHARE, mean_spectrum
from odis_rig.analysis.tables import Rows, as_text, figure, printable
from odis_rig.core.areas import Area, Masked, Rectangle, check_areas, pixels_of
from odis_rig.core.shown import percent
from odis_rig.core.values import Pixels


@dataclass(frozen=True)
class AreaReading:
    """Of an area. NaN where there is no number to give."""

    name: str
    unit: str
    mean: float = math.nan
    """The quantity of the area's mean spectrum."""
    spread: float = math.nan
    """The standard deviation between the values of its pixels."""
    expected_error: float = math.nan
    """One standard deviation of `mean`."""


@dataclass(frozen=True, eq=False)
class MappedArea:
    area: Area
    pixels: int
    measured_pixels: int
    readings: tuple[AreaReading, ...]
    """One for each layer, or for each class's share; then one for each check."""
    commonest_class: str | None = None
    note: str = ""
    """Why it has no values, or that they are guesses."""
    fault: str = ""
    """Why its mean spectrum gives no number."""


def measure_map(made: Map, areas: Sequence[Area] = ()) -> list[MappedArea]:
    """With no `areas`, the area is all that the map holds."""
    check_areas(areas)
    if not areas:
        is_part = made.unmeasured.any() and not made.unmeasured.all()
        whole = Rectangle(0, 0, made.unmeasured.shape[1], len(made.unmeasured), "whole picture")
        areas = [Masked(~made.unmeasured, "all measured pixels") if is_part else whole]
    return [_measure(made, one) for one in areas]


def map_rows(made: Map, areas: Sequence[MappedArea]) -> Rows:
    """For a terminal or a page. The first row is the head."""
    rows = [["No.", "Area", *["Class"] * bool(made.classes), "Quantity", "Mean", "Spread", "Error"]]
    for number, one in enumerate(areas, start=1):
        name = one.area.name + " (inferred)" * (made.inferred and one.measured_pixels < one.pixels)
        first = [str(number), name, *[one.commonest_class or ""] * bool(made.classes)]
        shares = one.readings[: len(made.classes)]
        shown = [*(share for share in shares if share.mean > 0), *one.readings[len(shares) :]]
        for reading in shown:
            name = f"{reading.name} [{reading.unit}]" if reading.unit else reading.name
            errors = figure(reading.spread, 2), figure(reading.expected_error, 2)
            rows.append([*map(printable, [*first, name]), figure(reading.mean, 4), *errors])
            first = [""] * len(first)
    return rows


def map_csv(made: Map, areas: Sequence[MappedArea]) -> str:
    """One row for each area and quantity."""
    text = io.StringIO()
    writer = csv.writer(text)
    head = ["area", "pixels", "measured_pixels", *["class"] * bool(made.classes), "quantity"]
    writer.writerow([*head, "unit", "mean", "spread", "expected_error", "cube_unit", "notes"])
    for one in areas:
        first = [as_text(one.area.name), one.pixels, one.measured_pixels]
        first += [as_text(one.commonest_class or "")] * bool(made.classes)
        last = [
            as_text(made.cube.full_unit),
            as_text(" ".join([one.note or one.fault, *made.caveats])),
        ]
        for reading in one.readings:
            values = reading.mean, reading.spread, reading.expected_error
            names = as_text(reading.name), as_text(reading.unit)
            writer.writerow([*first, *names, *(figure(value, 7) for value in values), *last])
    return text.getvalue()


def _measure(made: Map, area: Area) -> MappedArea:
    inside = pixels_of(area, made.unmeasured.shape)
    rows = np.flatnonzero(inside.any(axis=1))
    span = slice(rows[0], rows[-1] + 1)
    inside, known = inside[span], made.cube.measured
    count = np.count_nonzero(inside)
    measured = count if known is None else np.count_nonzero(inside & known[span])
    note, share = "", f"only {percent(measured / count)} of it was measured."
    if made.inferred and measured < count:
        note = f"{area.name} is inferred: {share}"
    elif measured < LEAST_MEASURED_SHARE * count:
        note = f"{area.name} has no values: {share}"
        inside = np.zeros_like(inside)
    layers = (*(() if made.classes else made.layers), *made.checks)
    inside = inside & made.kept[span]
    with np.errstate(all="ignore"):
        spectrum = mean_spectrum(made.cube, area, (span, slice(0, inside.shape[1])), inside)
    values = made.formula.of_areas([spectrum])[0][-len(layers) :]
    readings = [_reading(*one, span, inside) for one in zip(layers, values, strict=True)]
    if not made.classes:
        reason = inside.any() and values[0].reason
        fault = f"{area.name} has no {values[0].name}. {reason}" if reason else ""
        return MappedArea(area, int(count), int(measured), tuple(readings), None, note, fault)
    numbers = made.layers[0].values[span]
    counts = [int(np.count_nonzero(inside & (numbers == at))) for at in range(len(made.classes))]
    shares = [
        AreaReading(f"share of {name}", "", its / sum(counts) if any(counts) else math.nan)
        for name, its in zip(made.classes, counts, strict=True)
    ]
    commonest = made.classes[int(np.argmax(counts))] if any(counts) else None
    return MappedArea(area, int(count), int(measured), (*shares, *readings), commonest, note)


def _reading(layer: Layer, found: QuantityValue, span: slice, inside: Pixels) -> AreaReading:
    if found.value is None:
        return AreaReading(layer.name, layer.unit)
    values = layer.values[span][inside & np.isfinite(layer.values[span])]
    with np.errstate(all="ignore"):
        spread = float(values.std()) if len(values) else math.nan
    error = math.nan if found.error is None else found.error
    return AreaReading(layer.name, layer.unit, found.value, spread, error)
