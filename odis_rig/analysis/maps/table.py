"""Measures a map in areas, and formats the results as tables."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from odis_rig.analysis.maps import Layer, Map
from odis_rig.analysis.quantities import QuantityValue, with_unit
from odis_rig.analysis.regions import LEAST_MEASURED_SHARE, mean_spectrum
from odis_rig.analysis.tables import Rows, as_text, figure, printable
from odis_rig.core.areas import Area, Masked, Rectangle, check_areas, pixels_of
from odis_rig.core.shown import percent
from odis_rig.core.values import Pixels


@dataclass(frozen=True)
class AreaReading:
    """One value of a map in one area. A number that is not available is NaN.

    Attributes
    ----------
    name : str
        The name of the layer, or "share of" and the name of a class.
    unit : str
        The unit of the three numbers. Empty for a pure number.
    mean : float
        The quantity of the area's mean spectrum, which is not the mean of the pixels' values. For a
        class, it is the share of the pixels, from 0 to 1.
    spread : float
        The standard deviation between the values of the pixels.
    expected_error : float
        One standard deviation of `mean`.
    """

    name: str
    unit: str
    mean: float = math.nan
    spread: float = math.nan
    expected_error: float = math.nan


@dataclass(frozen=True, eq=False)
class MappedArea:
    """The values of a map in one area, from `measure_map`.

    Attributes
    ----------
    area : Point, Rectangle, Ellipse, Polygon or Masked
        The area.
    pixels : int
        The number of pixels in the area.
    measured_pixels : int
        The number of those pixels whose spectra were measured.
    readings : tuple of AreaReading
        One reading for each layer or, in a map of classes, for each class. One for each of the
        map's checks follows.
    commonest_class : str or None
        The name of the class with the most pixels. None in other maps, or if the area has no
        values.
    note : str
        A sentence if the area has no values because too little was measured, or if its values are
        inferred. Otherwise empty.
    fault : str
        Why the mean spectrum gives no value, such as a denominator that is too dark. Empty if there
        is no such reason.
    """

    area: Area
    pixels: int
    measured_pixels: int
    readings: tuple[AreaReading, ...]
    commonest_class: str | None = None
    note: str = ""
    fault: str = ""


def measure_map(made: Map, areas: Sequence[Area] = ()) -> list[MappedArea]:
    """Measure a map's quantity in each area, with its spread and error.

    Parameters
    ----------
    made : Map
        The map.
    areas : sequence of areas, optional
        The areas. The default is one area of all the pixels in the map.

    Returns
    -------
    list of MappedArea
        The result for each area, in order. An area of which under half was measured gets NaN,
        unless the map was made with ``inferred=True``.

    Raises
    ------
    OdisError
        If an area is not inside the map.

    Examples
    --------
    >>> area = odis.Rectangle(88, 86, 6, 6, label="sample")
    >>> (sample,) = odis.measure_map(odis.ratio_map(cube, 620, 540), [area])
    >>> sample.pixels, sample.readings[0].name
    (36, '620 nm / 540 nm')
    """
    check_areas(areas)
    if not areas:
        is_part = made.unmeasured.any() and not made.unmeasured.all()
        whole = Rectangle(0, 0, made.unmeasured.shape[1], len(made.unmeasured), "whole picture")
        areas = [Masked(~made.unmeasured, "all measured pixels") if is_part else whole]
    return [_measure(made, one) for one in areas]


def map_rows(made: Map, areas: Sequence[MappedArea]) -> Rows:
    """Return a table for a terminal or a page. The first row is the header."""
    rows = [["No.", "Area", *["Class"] * bool(made.classes), "Quantity", "Mean", "Spread", "Error"]]
    for number, one in enumerate(areas, start=1):
        name = one.area.name + " (inferred)" * (made.inferred and one.measured_pixels < one.pixels)
        first = [str(number), name, *[one.commonest_class or ""] * bool(made.classes)]
        shares = one.readings[: len(made.classes)]
        shown = [*(share for share in shares if share.mean > 0), *one.readings[len(shares) :]]
        for reading in shown:
            name = with_unit(reading.name, reading.unit)
            errors = figure(reading.spread, 2), figure(reading.expected_error, 2)
            rows.append([*map(printable, [*first, name]), figure(reading.mean, 4), *errors])
            first = [""] * len(first)
    return rows


def map_csv(made: Map, areas: Sequence[MappedArea]) -> str:
    """Return a CSV table with one row for each area and quantity."""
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
        fault = f"{area.name} has no value of {values[0].name}. {reason}" if reason else ""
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
