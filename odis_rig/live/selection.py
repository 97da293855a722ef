"""The areas that the user has chosen. The server keeps them, so that they survive a reload."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Literal

from pydantic import Field

from odis_rig.analysis.spectra import MAX_AREAS
from odis_rig.core.areas import Ellipse, Masked, Point, Polygon, Rectangle, Shape
from odis_rig.core.errors import InputError
from odis_rig.core.units import parse_band_nm
from odis_rig.core.values import Record
from odis_rig.files.library import SavedSpectrum, read_library
from odis_rig.files.references import ReferenceUnit, read_reference
from odis_rig.files.regions import decode_regions, limits, refuse_shared_names
from odis_rig.files.regions.typed import parse_shape
from odis_rig.files.tables.spectra import Reference
from odis_rig.live.messages import Message
from odis_rig.live.transfers import Upload
from odis_rig.reconstruct.stated import WHITE, KnownSpectrum, Stated

Role = Literal["white", "known white", "known"]
_COLOURS = (
    *("#d9822b", "#2f9bd6", "#d95fa3", "#3aa860", "#e0564a"),
    *("#9a7ce0", "#a3a31f", "#1fa8a0", "#8d8d8d"),
)
"""These have medium brightness, so that they show on the dark page and in a white figure."""


def colour_of(key: int) -> str:
    return _COLOURS[key % len(_COLOURS)]


@dataclass(frozen=True)
class Overlay:
    """A spectrometer's file. An unreadable one is kept, as choosing a column may fix it."""

    upload: Upload
    quantity: ReferenceUnit | None = None
    column: str = ""
    reference: Reference | None = None
    fault: Message | None = None


@dataclass(frozen=True)
class Chosen:
    area: Shape
    overlay: Overlay | None = None

    @property
    def reference(self) -> Reference | None:
        return self.overlay.reference if self.overlay else None


class Marks(Record):
    """What the user states about one capture or its series. It does not apply to other captures."""

    roles: dict[int, Role] = Field(default_factory=dict)
    """The role of each marked area, by its key."""
    tile: float | None = None
    band: str = ""
    sensor_signal: bool = False
    same_light: bool = False
    materials: Upload | None = None
    """A library of the scene's materials."""


class Selection:
    """Each change puts a new dict in `chosen`, so that other threads can read it freely."""

    def __init__(self) -> None:
        self.chosen: dict[int, Chosen] = {}
        self.revision = 0
        """Counts the changes to areas and marks, so that every open page can follow them."""
        self._keys = count()

    def refuse_unless_seen(self, revision: int | None) -> None:
        if revision not in (None, self.revision):
            raise InputError("Another tab has changed the areas. Check them, and try again.")

    @property
    def areas(self) -> list[Shape]:
        return [one.area for one in self.chosen.values()]

    def add(self, area: Shape) -> None:
        if area not in self.areas:
            self._change({next(self._keys): Chosen(area)})

    def load(self, file: Upload) -> None:
        """Add a file's regions. An area of the same name is reshaped, and keeps its marks."""
        keys = {one.area.name: key for key, one in self.chosen.items()}
        changed = {}
        for area in decode_regions(file.checked(), Path(file.name)):
            assert not isinstance(area, Masked)
            if (key := keys.get(area.name)) is None:
                changed[next(self._keys)] = Chosen(area)
            else:
                changed[key] = replace(self.chosen[key], area=area)
        self._change(changed)

    def reshape(self, key: int, area: Shape) -> None:
        one = self._one(key)
        self._change({key: replace(one, area=replace(area, label=one.area.label))})

    def rename(self, key: int, label: str) -> None:
        one = self._one(key)
        self._change({key: replace(one, area=replace(one.area, label=label.strip()))})

    def remove(self, key: int | None = None) -> None:
        """Remove the area of this key, or with no key all areas."""
        self.chosen = {at: one for at, one in self.chosen.items() if key not in (None, at)}
        self.revision += 1

    def overlay(
        self,
        key: int,
        file: Upload | None = None,
        quantity: ReferenceUnit | None = None,
        column: str = "",
    ) -> None:
        """With no `file`, the area's present one is read again."""
        one = self._one(key)
        if not (file := file or (one.overlay.upload if one.overlay else None)):
            raise InputError(f"{one.area.name} has no spectrometer's file. Choose one first.")
        file.checked()
        overlay = Overlay(file, quantity, column)
        try:
            with file.on_disk() as path:
                reference = read_reference(path, quantity, column.strip() or None)
            overlay = replace(overlay, reference=replace(reference, name=file.name))
        except InputError as error:
            overlay = replace(overlay, fault=Message.of_error(error))
        self._change({key: replace(one, overlay=overlay)})

    def remove_overlay(self, key: int) -> None:
        self._change({key: Chosen(self._one(key).area)})

    def stated(self, marks: Marks) -> Stated:
        marked = [(one, marks.roles[key]) for key, one in self.chosen.items() if key in marks.roles]
        whites = [one.area for one, role in marked if role == "white"]
        if len(whites) > 1:
            raise InputError("Only one area can be the white reference. Unmark the others.")
        return Stated(
            band_nm=parse_band_nm(marks.band) if marks.band.strip() else None,
            known={one.area: _known(one, role) for one, role in marked if role != "white"},
            white=whites[0] if whites else None,
            tile=marks.tile if whites else None,
            sensor_signal=marks.sensor_signal and not whites,
            same_light=marks.same_light and not (whites or marks.sensor_signal),
            materials=_library(marks.materials) if marks.materials else (),
        )

    def _one(self, key: int) -> Chosen:
        if key not in self.chosen:
            raise InputError("That area has been removed. Choose another.")
        return self.chosen[key]

    def _change(self, changed: dict[int, Chosen]) -> None:
        chosen = self.chosen | changed
        if len(chosen) > MAX_AREAS:
            raise InputError(f"The page holds {MAX_AREAS} areas at most. Remove some.")
        for one in changed.values():
            limits.check_shape(one.area, Path("Areas"))
        refuse_shared_names([one.area for one in chosen.values()])
        self.chosen = chosen
        self.revision += 1


def _library(file: Upload) -> list[Reference | SavedSpectrum]:
    with file.on_disk() as path:
        return [*read_library(path)]


def typed_area(text: str) -> Shape:
    """Parse an area as the commands do, but never take the text for a file name."""
    if not (area := parse_shape(text)):
        raise InputError(
            f"Cannot read the area {text!r}. Write X,Y or X,Y,WIDTH,HEIGHT or "
            "ellipse:X,Y,WIDTH,HEIGHT or polygon:X,Y,X,Y,X,Y in pixels."
        )
    return area


def binned(area: Shape, binning: int, shape: Sequence[int]) -> Shape:
    """Convert an area to the pixels of a preview of this `shape`, and keep its name."""
    if binning == 1:
        return area
    if isinstance(area, Polygon):
        first, *further = (
            tuple((x / binning, y / binning) for x, y in one) for one in area.outlines
        )
        return Polygon(first, area.name, tuple(further))
    if isinstance(area, Point):
        return Point(area.x // binning, area.y // binning, area.name)

    def span(start: int, length: int, side: int) -> tuple[int, int]:
        end = start + length
        # The last pixel of an odd frame is in no bin.
        end = side if end // binning == side else -(-end // binning)
        return start // binning, end - start // binning

    (x, width), (y, height) = (
        span(area.x, area.width, shape[1]),
        span(area.y, area.height, shape[0]),
    )
    return (Ellipse if isinstance(area, Ellipse) else Rectangle)(x, y, width, height, area.name)


def _known(one: Chosen, role: Role) -> KnownSpectrum:
    if role == "known white":
        return WHITE
    if not one.reference:
        raise InputError(
            f"{one.area.name} is marked as known, and has no spectrum. Give it a spectrometer's "
            "file that can be read, or unmark it."
        )
    return one.reference
