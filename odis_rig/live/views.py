"""What the page is showing: which cube, which layer, and which map."""

from functools import partial
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat

from odis_rig.analysis.maps import Layer, Map
from odis_rig.analysis.maps.classes import class_map
from odis_rig.analysis.maps.quantities import quantity_map
from odis_rig.analysis.maps.request import MapRequest
from odis_rig.analysis.quantities.materials import Source
from odis_rig.analysis.quantities.request import Quantity
from odis_rig.core.errors import InputError
from odis_rig.core.values import Record
from odis_rig.live.open_cube import OpenCube
from odis_rig.live.selection import Selection

_AGAINST_AREAS = {
    "angle": "angle",
    "unmixed": "unmix",
    "delta-e": "delta-e",
    "beer-lambert": "beer-lambert",
}
"""The layers whose references are the ticked areas, and their quantities."""


class MapChoice(Record):
    kind: Literal[
        "angle",
        "classes",
        "unmixed",
        "delta-e",
        "beer-lambert",
        "clusters",
        "components",
        "quantity",
        "lab",
    ]
    references: tuple[int, ...] = ()
    """The keys of the reference areas."""
    count: int = 3
    formula: str = Field(default="", max_length=100)
    """The text of a quantity."""


class LayerRequest(Record):
    number: int = 0
    """The capture's number, or LIVE for live colour."""
    version: NonNegativeInt = 1
    inferred: bool = False
    layer: Literal["colour", "band", "error"] | MapChoice = "colour"
    band: NonNegativeInt = 0
    part: NonNegativeInt = 0
    """The index among a map's layers and checks."""
    full_scale: PositiveFloat | None = None
    """A fixed scale for a band or the error, so that the cubes of a series can be compared."""


def map_of(view: LayerRequest, opened: OpenCube, selection: Selection) -> Map:
    if not isinstance(choice := view.layer, MapChoice):
        raise InputError("No map is on view. Choose one as the layer.")
    cube, kind, inferred = opened.labelled, choice.kind, view.inferred
    if kind in (*_AGAINST_AREAS, "classes"):
        ticked = [one for key, one in selection.chosen.items() if key in choice.references]
        areas: list[Source] = [opened.placed(one.area) for one in ticked]
        if kind == "beer-lambert":
            areas = [one.reference for one in ticked if one.reference]
            if not areas:
                raise InputError("Overlay each absorber's file on an area, and tick those areas.")
        if not areas:
            raise InputError("This map needs a reference. Draw an area, and tick it in the list.")
        make = partial(class_map, cube, areas)
        if kind != "classes":
            make = partial(quantity_map, cube, Quantity(_AGAINST_AREAS[kind], areas))
        return opened.maps.get((kind, inferred, *areas), partial(make, inferred=inferred))
    request = MapRequest(
        clusters=choice.count if kind == "clusters" else None,
        components=choice.count if kind == "components" else None,
        quantity=typed_quantity(choice.formula).text if kind == "quantity" else None,
        lab=kind == "lab",
        inferred=inferred,
    )
    return opened.maps.get(request, lambda: request.make(cube))


def typed_quantity(text: str) -> Quantity:
    """Text from the page never names a file of the computer that serves it."""
    quantity = Quantity(text)
    if quantity.kind in _AGAINST_AREAS.values() and not quantity.lacks_reference:
        raise InputError(
            "In the page, the references are areas. Choose a map against ticked areas."
        )
    return quantity


def parts_of(made: Map, view: LayerRequest) -> tuple[tuple[Layer, ...], int]:
    """Return a map's layers and checks, and the index of the one on view."""
    parts = *made.layers, *made.checks
    return parts, view.part if view.part < len(parts) else 0
