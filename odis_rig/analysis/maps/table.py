"""A map's values in areas, as numbers and as rows of text."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from odis_rig.analysis.maps import Layer, Map
from odis_rig.analysis.regions import LEAST_MEASURED_SHARE
from odis_rig.analysis.tables import Rows, as_text, figure, printable
from odis_rig.core.areas import Area, Masked, Rectangle, check_areas, pixels_of
from odis_rig.core.shown import percent
from odis_rig.core.values import Pixels


@dataclass(frozen=True)
class Reading:
    """Over an area's pixels that have a value. NaN where there is none to give."""

    name: str
    unit: str
    mean: float = math.nan
    spread: float = math.nan
    expected_error: float = math.nan


@dataclass(frozen=True, eq=False)
class MappedArea:
    area: Area
    pixels: int
    measured_pixels: int
    readings: tuple[Reading, ...]
    """One for each layer, or for each class's share; then one for each check."""
    commonest_class: str | None = None
    note: str = ""
    """Why it has no values, or that they are guesses."""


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
        last = [as_text(made.cube.full_unit), as_text(" ".join([one.note, *made.caveats]))]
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
    readings = [_reading(layer, span, inside) for layer in layers]
    if not made.classes:
        return MappedArea(area, int(count), int(measured), tuple(readings), None, note)
    numbers = made.layers[0].values[span]
    counts = [int(np.count_nonzero(inside & (numbers == at))) for at in range(len(made.classes))]
    shares = [
        Reading(f"share of {name}", "", its / sum(counts) if any(counts) else math.nan)
        for name, its in zip(made.classes, counts, strict=True)
    ]
    commonest = made.classes[int(np.argmax(counts))] if any(counts) else None
    return MappedArea(area, int(count), int(measured), (*shares, *readings), commonest, note)


def _reading(layer: Layer, span: slice, inside: Pixels) -> Reading:
    chosen = inside & np.isfinite(layer.values[span])
    if not len(values := layer.values[span][chosen]):
        return Reading(layer.name, layer.unit)
    with np.errstate(all="ignore"):
        mean, spread = float(values.mean(dtype=float)), float(values.std())
        error = (
            math.nan if layer.expected_error is None else layer.expected_error[span][chosen].mean()
        )
    return Reading(layer.name, layer.unit, mean, spread, float(error))
