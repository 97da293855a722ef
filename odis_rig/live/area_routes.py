"""Routes for the chosen areas."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal

from odis_rig.core.areas import Outline, Polygon
from odis_rig.files.regions import encode_regions
from odis_rig.live.selection import Chosen, Selection, colour_of, typed_area
from odis_rig.live.server import Routes
from odis_rig.live.transfers import MAX_UPLOAD_BYTES, Download


def area_routes(selection: Selection) -> Routes:
    def listed() -> dict[str, object]:
        revision = selection.revision
        areas = [_values(key, one) for key, one in selection.chosen.items()]
        return {"areas": areas, "revision": revision, "max_upload_bytes": MAX_UPLOAD_BYTES}

    def add(text: str) -> None:
        selection.add(typed_area(text))

    def reshape(key: int, text: str = "", outlines: tuple[Outline, ...] = ()) -> None:
        """A polygon is sent as outlines, because the text form cannot describe holes."""
        area = Polygon(outlines[0], "", outlines[1:]) if outlines else typed_area(text)
        selection.reshape(key, area)

    def download(name: Literal["regions.json", "RoiSet.zip"], seen: int | None = None) -> Download:
        selection.refuse_unless_seen(seen)
        return Download(name, encode_regions(selection.areas, Path(name)))

    return {
        "GET /api/areas": listed,
        "POST /api/areas/add": add,
        "POST /api/areas/load": selection.load,
        "POST /api/areas/reshape": reshape,
        "POST /api/areas/rename": selection.rename,
        "POST /api/areas/remove": selection.remove,
        "POST /api/areas/overlay": selection.overlay,
        "POST /api/areas/remove-overlay": selection.remove_overlay,
        "POST /api/download/regions": download,
    }


def _values(key: int, one: Chosen) -> dict[str, object]:
    area, overlay = one.area, one.overlay
    return {
        "key": key,
        "colour": colour_of(key),
        "name": area.name,
        "place": replace(area, label="").name,
        "shape": type(area).__name__.lower(),
        **asdict(area),
        "overlay": overlay
        and {"file": overlay.upload.name, "quantity": overlay.quantity, "column": overlay.column},
    }
