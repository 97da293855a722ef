"""What a user asks of a cube, as typed: which file, which areas, against which references."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from odis_rig.analysis.references import UNIT_OF, Reference, read_reference
from odis_rig.analysis.regions import Area, Masked, Point, Rectangle
from odis_rig.core.errors import InputError
from odis_rig.files.cubes import LabelledCube
from odis_rig.files.cubes.any_format import parse_wavelengths_nm, read_any_cube
from odis_rig.files.frames import read_mask
from odis_rig.files.tables.spectra import Quantity

_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,9}")


@dataclass(frozen=True)
class CubeSource:
    """Only other people's cubes need more than `path`."""

    path: Path
    wavelengths: str | None = None
    variable: str | None = None
    unit: Quantity | None = None

    def read(self) -> LabelledCube:
        given_nm = None if self.wavelengths is None else parse_wavelengths_nm(self.wavelengths)
        cube = read_any_cube(self.path, wavelengths_nm=given_nm, variable=self.variable)
        if self.unit is None:
            return cube
        if cube.unit not in (None, UNIT_OF[self.unit]):
            raise InputError(f"{self.path} says that it holds {cube.unit}. Leave out --unit.")
        return replace(cube, labels={**cube.labels, "unit": UNIT_OF[self.unit]})


@dataclass(frozen=True)
class Inquiry:
    """Each text may start with a label and =, as `leaf=120,80` does."""

    points: Sequence[str] = ()
    rectangles: Sequence[str] = ()
    masks: Sequence[str] = ()
    references: Sequence[str] = ()
    reference_unit: Quantity | None = None

    @property
    def files(self) -> list[Path]:
        return [_labelled_file(text)[1] for text in (*self.masks, *self.references)]

    def areas(self, cube: LabelledCube) -> dict[Area, Reference | None]:
        """Each area with its reference. Where none was named, the area is the whole picture."""
        areas: list[Area] = []
        for text in self.points:
            label, (x, y) = _labelled_numbers(text, "--point", "X,Y")
            areas.append(Point(x, y, label))
        for text in self.rectangles:
            label, (x, y, width, height) = _labelled_numbers(text, "--rect", "X,Y,WIDTH,HEIGHT")
            areas.append(Rectangle(x, y, width, height, label))
        for label, path in map(_labelled_file, self.masks):
            areas.append(Masked(read_mask(path), label or path.stem))
        names = [area.name for area in areas]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"Two areas are named {repeated[0]}. Give each a label of its own.")
        rows, columns = cube.bands.shape[1:]
        areas = areas or [Rectangle(0, 0, columns, rows, "whole picture")]
        paths = self._reference_paths([area.name for area in areas])
        read = {path: read_reference(path, self.reference_unit) for path in paths.values()}
        return {area: read[paths[area.name]] if area.name in paths else None for area in areas}

    def _reference_paths(self, names: list[str]) -> dict[str, Path]:
        given = [_labelled_file(text) for text in self.references]
        labels, paths = [label for label, _ in given], [path for _, path in given]
        if labels == [""]:
            return dict.fromkeys(names, paths[0])
        # The order between options of different kinds is not known.
        one_kind = sum(map(bool, (self.points, self.rectangles, self.masks))) == 1
        if one_kind and labels == [""] * len(names):
            return dict(zip(names, paths, strict=True))
        if set(labels) <= set(names) and len(set(labels)) == len(labels):
            return dict(given)
        raise InputError(
            "Cannot tell which reference belongs to which area. Give one for all, or at most one "
            f"for each as --reference AREA=FILE. The areas are: {'; '.join(names)}."
        )


def _labelled_numbers(text: str, option: str, form: str) -> tuple[str, list[int]]:
    label, _, numbers = text.rpartition("=")
    words = re.split(r"[\s,;]+", numbers.strip(" ()[]"))
    if len(words) != form.count(",") + 1 or not all(map(_WHOLE_NUMBER.fullmatch, words)):
        raise InputError(
            f"Cannot read {option} {text!r}. Write {form} in whole pixels from the top left, or "
            f"LABEL={form}."
        )
    return label.strip(), [int(word) for word in words]


def _labelled_file(text: str) -> tuple[str, Path]:
    label, equals, name = text.partition("=")
    if not equals or os.path.lexists(text):
        return "", Path(text)
    return label.strip(), Path(name).expanduser()  # no shell expands a ~ after the label
