"""How the page is looking at a cube: which one, which layer, and which map."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat

from odis_rig.analysis.maps import Layer, Map
from odis_rig.analysis.maps.classes import class_map
from odis_rig.analysis.maps.quantities import angle_map, colour_difference_map, unmixing_map
from odis_rig.analysis.maps.request import MapRequest
from odis_rig.core.errors import InputError
from odis_rig.core.values import Record
from odis_rig.live.open_cube import OpenCube
from odis_rig.live.selection import Selection

_AGAINST_AREAS = {
    "angle": angle_map,
    "classes": class_map,
    "unmixed": unmixing_map,
    "delta-e": colour_difference_map,
}


class MapChoice(Record):
    kind: Literal[
        "angle", "classes", "unmixed", "delta-e", "clusters", "components", "ratio", "lab"
    ]
    references: tuple[int, ...] = ()
    """Areas, by their keys."""
    count: int = 3
    ratio: str = Field(default="", max_length=100)


class View(Record):
    number: int = 0
    version: NonNegativeInt = 1
    inferred: bool = False
    layer: Literal["colour", "band", "error"] | MapChoice = "colour"
    band: NonNegativeInt = 0
    part: NonNegativeInt = 0
    """Which of a map's layers and checks."""
    full_scale: PositiveFloat | None = None
    """Holds the scale of a band or of the error, so that the cubes of a series can be compared."""


def map_of(view: View, opened: OpenCube, selection: Selection) -> Map:
    if not isinstance(choice := view.layer, MapChoice):
        raise InputError("No map is on view. Choose one as the layer.")
    cube, kind, inferred = opened.labelled, choice.kind, view.inferred
    if kind in _AGAINST_AREAS:
        chosen = selection.chosen.items()
        areas = [opened.placed(one.area) for key, one in chosen if key in choice.references]
        if not areas:
            raise InputError("This map needs a reference. Choose an area, and tick it in the list.")
        return opened.maps.get(
            (kind, inferred, *areas), lambda: _AGAINST_AREAS[kind](cube, areas, inferred=inferred)
        )
    request = MapRequest(
        clusters=choice.count if kind == "clusters" else None,
        components=choice.count if kind == "components" else None,
        ratio=choice.ratio if kind == "ratio" else None,
        lab=kind == "lab",
        inferred=inferred,
    )
    return opened.maps.get(request, lambda: request.make(cube))


def parts_of(made: Map, view: View) -> tuple[tuple[Layer, ...], int]:
    """All that a map can show, and which of them is on view."""
    parts = *made.layers, *made.checks
    return parts, view.part if view.part < len(parts) else 0
