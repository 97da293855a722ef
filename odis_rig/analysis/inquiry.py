"""The cube, areas and references that a user has typed on the command line."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TypeVar

from odis_rig.analysis.series import Series, is_series, open_series
from odis_rig.core.areas import Area, Rectangle
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats
from odis_rig.files.cubes import AnyCube, StoredCube
from odis_rig.files.cubes.any_format import open_cube
from odis_rig.files.references import ReferenceUnit, read_reference
from odis_rig.files.regions.typed import TypedAreas, labelled_file
from odis_rig.files.tables.spectra import Quantity, Reference
from odis_rig.files.tables.wavelengths import parse_wavelengths_nm

T = TypeVar("T")


@dataclass(frozen=True)
class CubeSource:
    """Where a cube or a series is, and how to read it. Cubes from odis need only `path`."""

    path: Path
    wavelengths: str | None = None
    variable: str | None = None
    unit: Quantity | None = None
    further: Sequence[Path] = ()
    """The other cubes of a series."""

    @cached_property
    def is_series(self) -> bool:
        return is_series([self.path, *self.further])

    def open(self) -> StoredCube:
        return open_cube(self.path, self._given_nm, self.variable, self.unit)

    def open_series(self) -> Series:
        paths, given_nm = [self.path, *self.further], self._given_nm
        return open_series(paths, wavelengths_nm=given_nm, variable=self.variable, unit=self.unit)

    @property
    def _given_nm(self) -> Floats | None:
        return None if self.wavelengths is None else parse_wavelengths_nm(self.wavelengths)


@dataclass(frozen=True)
class Inquiry(TypedAreas):
    """Typed areas and references. Each text may start with a label, as in `leaf=120,80`."""

    references: Sequence[str] = ()
    reference_unit: ReferenceUnit | None = None
    columns: Sequence[str] = ()

    @property
    def files(self) -> list[Path]:
        return [*super().files, *(labelled_file(text)[1] for text in self.references)]

    def areas(self, cube: AnyCube) -> dict[Area, Reference | None]:
        """Map each area to its reference. If no area was given, use the whole picture."""
        areas = self.read()
        rows, columns = cube.bands.shape[1:]
        areas = areas or [Rectangle(0, 0, columns, rows, "whole picture")]
        names = [area.name for area in areas]
        paths = self._by_area([*map(labelled_file, self.references)], names, "reference", "FILE")
        given = [_labelled_column(text, names) for text in self.columns]
        chosen = self._by_area(given, names, "column", "NAME")
        if chosen and not paths:
            raise InputError(
                "`column=` chooses a spectrum in a reference file, but no file was given. Give "
                "one with `reference=`."
            )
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
        if self.of_one_kind and labels == [""] * len(names):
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
