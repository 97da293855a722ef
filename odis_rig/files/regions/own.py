"""The region file of odis: JSON, with one region on each line."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from odis_rig.core.areas import Ellipse, Outline, Point, Polygon, Rectangle, Shape
from odis_rig.core.errors import InputError
from odis_rig.core.values import Record, demand_of
from odis_rig.files.inputs import decode_text

FORMAT, VERSION = "odis-regions", 1


class _Point(Record):
    name: str = ""
    shape: Literal["point"]
    x: int
    y: int

    def area(self) -> Shape:
        return Point(self.x, self.y, self.name)


class _Box(Record):
    name: str = ""
    shape: Literal["rectangle", "ellipse"]
    x: int
    y: int
    width: int
    height: int

    def area(self) -> Shape:
        kind = Rectangle if self.shape == "rectangle" else Ellipse
        return kind(self.x, self.y, self.width, self.height, self.name)


class _Polygon(Record):
    name: str = ""
    shape: Literal["polygon"]
    vertices: Outline
    further: tuple[Outline, ...] = ()

    def area(self) -> Shape:
        return Polygon(self.vertices, self.name, self.further)


class _File(Record):
    format: Literal["odis-regions"]
    version: Literal[1]
    regions: list[Annotated[_Point | _Box | _Polygon, Field(discriminator="shape")]]


def decode(content: bytes, path: Path) -> list[Shape]:
    try:
        stored = json.loads(decode_text(content))
    except (ValueError, RecursionError) as error:
        if isinstance(error, json.JSONDecodeError) and FORMAT in error.doc:
            raise InputError(
                f"{path}, line {error.lineno}: the JSON is broken. Correct it there."
            ) from None
        stored = None
    if not (isinstance(stored, dict) and stored.get("format") == FORMAT):
        raise InputError(
            f"{path} is not a region file. Choose a .json file of regions that odis wrote, or "
            "ImageJ's .roi or RoiSet.zip."
        )
    if isinstance(version := stored.get("version"), int) and version > VERSION:
        raise InputError(f"{path} has format version {version}, from a newer odis. Update odis.")
    try:
        return [region.area() for region in _File.model_validate(stored).regions]
    except ValidationError as error:
        fault = error.errors()[0]
        key, *inner = fault["loc"]
        place = f"region {int(inner[0]) + 1}, {' '.join(map(str, inner[1:3]))}" if inner else key
        raise InputError(f"{path}, {place}: this {demand_of(fault)}. Correct it there.") from None


def encode(areas: Sequence[Shape]) -> bytes:
    lines = ",\n".join(f"  {json.dumps(_stored(area), ensure_ascii=False)}" for area in areas)
    return f'{{"format": "{FORMAT}", "version": {VERSION}, "regions": [\n{lines}\n]}}\n'.encode()


def _stored(area: Shape) -> dict[str, Any]:
    if isinstance(area, Polygon):
        further = {"further": area.further} if area.further else {}
        return {"name": area.label, "shape": "polygon", "vertices": area.vertices, **further}
    place = {key: int(value) for key, value in vars(area).items() if key != "label"}
    return {"name": area.label, "shape": type(area).__name__.lower(), **place}
