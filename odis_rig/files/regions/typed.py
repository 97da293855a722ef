"""Areas as users type them. Each text may start with a label and =, as `leaf=120,80` does."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from odis_rig.core.areas import Area, Ellipse, Masked, Point, Polygon, Rectangle, Shape
from odis_rig.core.errors import InputError
from odis_rig.files.frames import read_mask
from odis_rig.files.inputs import format_of
from odis_rig.files.regions import read_regions, refuse_shared_names

MASK_FORMATS = "PNG", "TIFF", "JPEG"
_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,9}")
_NUMBER = re.compile(r"[+-]?[0-9]{1,9}(\.[0-9]*)?")
_BOX = "X,Y,WIDTH,HEIGHT"
_NAMES_SHOWN = 12


@dataclass(frozen=True)
class TypedAreas:
    """The areas that a command is to measure."""

    points: Sequence[str] = ()
    rectangles: Sequence[str] = ()
    masks: Sequence[str] = ()
    others: Sequence[str] = field(default=(), kw_only=True)
    """These may have any form that `parse_area` reads."""
    region_files: Sequence[Path] = field(default=(), kw_only=True)
    """All their regions are used, unless `others` picks some of them by name."""

    @property
    def files(self) -> list[Path]:
        return [*self.region_files, *area_files((*self.masks, *self.others))]

    @property
    def of_one_kind(self) -> bool:
        """Whether all areas are of one kind. Only then do they keep the order that was typed."""
        kinds = self.points, self.rectangles, self.masks, self.others or self.region_files
        return sum(map(bool, kinds)) == 1

    def read(self) -> list[Area]:
        regions = read_region_files(self.region_files)
        others = [parse_area(text, regions) for text in self.others]
        picked = any(_named(text, regions) for text in self.others)
        areas = [
            *map(_point, self.points),
            *map(_rectangle, self.rectangles),
            *(_mask(*labelled_file(text)) for text in self.masks),
            *others,
            *([] if picked else regions),
        ]
        refuse_shared_names(areas)
        return areas


def read_region_files(paths: Iterable[Path]) -> list[Area]:
    regions = [area for path in dict.fromkeys(paths) for area in read_regions(path)]
    refuse_shared_names(regions)
    return regions


def parse_area(text: str, regions: Sequence[Area] = ()) -> Area:
    """Parse `X,Y`, `X,Y,W,H`, `ellipse:X,Y,W,H` or `polygon:X,Y,X,Y,…`.

    The text may also name one of `regions`, a mask file, or a region file that holds one area.
    """
    if region := _named(text, regions):
        return region
    label, path = labelled_file(text)
    if os.path.lexists(path) and path.name:
        return _from_file(label, path)
    if shape := parse_shape(text):
        return shape
    names = [area.name for area in regions[:_NAMES_SHOWN]] + ["…"] * (len(regions) > _NAMES_SHOWN)
    raise InputError(
        f"Cannot read the area {text!r}. Write X,Y or {_BOX} or ellipse:{_BOX} or "
        "polygon:X,Y,X,Y,X,Y in pixels, or name a mask's file that exists, or a region"
        + (f": {'; '.join(names)}." if names else " of the file that `regions=` gives.")
    )


def parse_shape(text: str) -> Shape | None:
    """Parse a point, rectangle, ellipse or polygon. Return None for any other text."""
    label, _, form = text.rpartition("=")
    shape, colon, numbers = form.partition(":")
    shape = shape.strip().lower()
    if colon and shape == "ellipse":
        x, y, width, height = _whole_numbers(numbers, text, "ellipse", f"ellipse:{_BOX}")
        return Ellipse(x, y, width, height, label.strip())
    if colon and shape == "polygon":
        return _polygon(numbers, text, label.strip())
    if all(map(_NUMBER.fullmatch, words := _words(form))) and len(words) > 1:
        return _point(text) if len(words) == 2 else _rectangle(text)
    return None


def area_files(texts: Iterable[str]) -> list[Path]:
    """List the files that these areas are read from, which no output may replace."""
    return [path for text in texts if os.path.lexists(path := labelled_file(text)[1])]


def labelled_file(text: str) -> tuple[str, Path]:
    label, equals, name = text.partition("=")
    if not equals or os.path.lexists(text):
        return "", Path(text)
    return label.strip(), Path(os.path.expanduser(name))  # noqa: PTH111  (Path's raises for ~typo)


def _named(text: str, regions: Sequence[Area]) -> Area | None:
    by_name = {area.name: area for area in regions}
    label, _, name = text.partition("=")
    if region := by_name.get(text) or by_name.get(text.strip()):
        return region
    region = by_name.get(name.strip())
    return region and replace(region, label=label.strip() or region.label)


def _from_file(label: str, path: Path) -> Area:
    if format_of(path) in MASK_FORMATS:
        return _mask(label, path)
    area, *others = read_regions(path)
    if others:
        raise InputError(
            f"{path} holds {len(others) + 1} regions. Give it with `regions=`, and the area by its "
            f"name, such as {area.name}."
        )
    return replace(area, label=label or area.label)


def _mask(label: str, path: Path) -> Masked:
    return Masked(read_mask(path), label or path.stem)


def _point(text: str) -> Point:
    label, _, numbers = text.rpartition("=")
    x, y = _whole_numbers(numbers, text, "point", "X,Y")
    return Point(x, y, label.strip())


def _rectangle(text: str) -> Rectangle:
    label, _, numbers = text.rpartition("=")
    x, y, width, height = _whole_numbers(numbers, text, "rectangle", _BOX)
    return Rectangle(x, y, width, height, label.strip())


def _polygon(numbers: str, text: str, label: str) -> Polygon:
    words = _words(numbers)
    if len(words) < 6 or len(words) % 2 or not all(map(_NUMBER.fullmatch, words)):
        raise InputError(
            f"Cannot read the polygon {text!r}. Write polygon:X,Y,X,Y,X,Y with three vertices or "
            "more, in pixels from the top left, and with a point for decimals."
        )
    values = [float(word) for word in words]
    return Polygon(tuple(zip(values[::2], values[1::2], strict=True)), label)


def _whole_numbers(numbers: str, text: str, noun: str, form: str) -> list[int]:
    words = _words(numbers)
    if len(words) != form.count(",") + 1 or not all(map(_WHOLE_NUMBER.fullmatch, words)):
        raise InputError(
            f"Cannot read the {noun} {text!r}. Write {form} in whole pixels from the top left, or "
            f"LABEL={form}."
        )
    return [int(word) for word in words]


def _words(numbers: str) -> list[str]:
    return re.findall(r"[^\s,;()\[\]]+", numbers)
