"""What a user asks of a cube, as typed: which file, which areas, against which references."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from odis_rig.analysis.references import Reference, ReferenceUnit, read_reference
from odis_rig.analysis.regions import Area, Masked, Point, Rectangle
from odis_rig.core.errors import InputError
from odis_rig.files.cubes import AnyCube, StoredCube
from odis_rig.files.cubes.any_format import open_cube, parse_wavelengths_nm
from odis_rig.files.frames import read_mask
from odis_rig.files.tables.spectra import Quantity

T = TypeVar("T")
_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,9}")


@dataclass(frozen=True)
class CubeSource:
    """Only other people's cubes need more than `path`."""

    path: Path
    wavelengths: str | None = None
    variable: str | None = None
    unit: Quantity | None = None

    def open(self) -> StoredCube:
        given_nm = None if self.wavelengths is None else parse_wavelengths_nm(self.wavelengths)
        return open_cube(self.path, given_nm, self.variable, self.unit)


@dataclass(frozen=True)
class Inquiry:
    """Each text may start with a label and =, as `leaf=120,80` does."""

    points: Sequence[str] = ()
    rectangles: Sequence[str] = ()
    masks: Sequence[str] = ()
    references: Sequence[str] = ()
    reference_unit: ReferenceUnit | None = None
    columns: Sequence[str] = ()

    @property
    def files(self) -> list[Path]:
        return [_labelled_file(text)[1] for text in (*self.masks, *self.references)]

    def areas(self, cube: AnyCube) -> dict[Area, Reference | None]:
        """Each area with its reference. Where none was named, the area is the whole picture."""
        areas: list[Area] = []
        for text in self.points:
            label, (x, y) = _labelled_numbers(text, "point", "X,Y")
            areas.append(Point(x, y, label))
        for text in self.rectangles:
            label, (x, y, width, height) = _labelled_numbers(text, "rectangle", "X,Y,WIDTH,HEIGHT")
            areas.append(Rectangle(x, y, width, height, label))
        for label, path in map(_labelled_file, self.masks):
            areas.append(Masked(read_mask(path), label or path.stem))
        names = [area.name for area in areas]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"Two areas are named {repeated[0]}. Give each a label of its own.")
        rows, columns = cube.bands.shape[1:]
        areas = areas or [Rectangle(0, 0, columns, rows, "whole picture")]
        names = [area.name for area in areas]
        paths = self._by_area([*map(_labelled_file, self.references)], names, "reference", "FILE")
        given = [_labelled_column(text, names) for text in self.columns]
        chosen = self._by_area(given, names, "column", "NAME")
        if chosen and not paths:
            raise InputError("`column=` chooses within a reference. Give one with `reference=`.")
        read = cache(partial(read_reference, quantity=self.reference_unit))
        return {
            area: read(paths[name], column=chosen.get(name)) if name in paths else None
            for area, name in zip(areas, names, strict=True)
        }

    def _by_area(
        self, given: list[tuple[str, T]], names: list[str], option: str, form: str
    ) -> dict[str, T]:
        labels, values = [label for label, _ in given], [value for _, value in given]
        if labels == [""]:
            return dict.fromkeys(names, values[0])
        # The order between options of different kinds is not known.
        one_kind = sum(map(bool, (self.points, self.rectangles, self.masks))) == 1
        if one_kind and labels == [""] * len(names):
            return dict(zip(names, values, strict=True))
        if set(labels) <= set(names) and len(set(labels)) == len(labels):
            return dict(given)
        raise InputError(
            f"Cannot tell which {option} belongs to which area. Give one for all, or at most one "
            f"for each as `{option}=AREA={form}`. The areas are: {'; '.join(names)}."
        )


def _labelled_column(text: str, names: list[str]) -> tuple[str, str]:
    label, equals, column = text.partition("=")
    return (label.strip(), column) if equals and label.strip() in names else ("", text)


def _labelled_numbers(text: str, noun: str, form: str) -> tuple[str, list[int]]:
    label, _, numbers = text.rpartition("=")
    words = re.split(r"[\s,;]+", numbers.strip(" ()[]"))
    if len(words) != form.count(",") + 1 or not all(map(_WHOLE_NUMBER.fullmatch, words)):
        raise InputError(
            f"Cannot read the {noun} {text!r}. Write {form} in whole pixels from the top left, or "
            f"LABEL={form}."
        )
    return label.strip(), [int(word) for word in words]


def _labelled_file(text: str) -> tuple[str, Path]:
    label, equals, name = text.partition("=")
    if not equals or os.path.lexists(text):
        return "", Path(text)
    return label.strip(), Path(name).expanduser()  # no shell expands a ~ after the label
