"""The map that a user asks for, as typed."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from odis_rig.analysis.maps import Map
from odis_rig.analysis.maps.angles import MAX_ANGLE_DEG, angle_map, class_map
from odis_rig.analysis.maps.clusters import cluster_map
from odis_rig.analysis.maps.components import component_map
from odis_rig.analysis.maps.lab import colour_difference_map, lab_map
from odis_rig.analysis.maps.materials import Source
from odis_rig.analysis.maps.ratios import RATIO_USAGE, ratio_map
from odis_rig.analysis.maps.unmixing import unmixing_map
from odis_rig.core.areas import Area
from odis_rig.core.errors import InputError
from odis_rig.files.cubes import AnyCube
from odis_rig.files.inputs import format_of
from odis_rig.files.library import library_files, read_library
from odis_rig.files.references import ReferenceUnit
from odis_rig.files.regions import REGION_SUFFIXES, read_regions
from odis_rig.files.regions.typed import MASK_FORMATS, area_files, labelled_file, parse_area


@dataclass(frozen=True)
class MapRequest:
    """A reference's text is an area, a file of regions, or a library of spectra."""

    angle_to: Sequence[str] = ()
    classes: Sequence[str] = ()
    clusters: int | None = None
    unmix: Sequence[str] = ()
    ratio: str | None = None
    components: int | None = None
    lab: bool = False
    delta_e_to: str | None = None
    max_angle_deg: float | None = None
    reference_unit: ReferenceUnit | None = None
    inferred: bool = False

    @property
    def kind(self) -> str:
        """A word for a file's name."""
        asked = {
            "angle": bool(self.angle_to),
            "classes": bool(self.classes),
            "clusters": self.clusters is not None,
            "unmixed": bool(self.unmix),
            "ratio": self.ratio is not None,
            "components": self.components is not None,
            "lab": self.lab,
            "delta-e": self.delta_e_to is not None,
        }
        if sum(asked.values()) != 1:
            raise InputError(
                "Choose one map: `angle_to=`, `classes=`, `clusters=`, `unmix=`, `ratio=`, "
                "`components=`, `lab=True` or `delta_e_to=`."
            )
        if self.max_angle_deg is not None and not self.classes:
            raise InputError("`max_angle_deg=` is for `classes=`. Leave it out.")
        return next(kind for kind, is_asked in asked.items() if is_asked)

    @property
    def files(self) -> list[Path]:
        return [file for path in area_files(self._references) for file in library_files(path)]

    def make(self, cube: AnyCube, regions: Sequence[Area] = ()) -> Map:
        """`regions` are those that a reference may name."""
        kind, inferred = self.kind, self.inferred
        sources = [one for text in self._references for one in self._sources(text, regions)]
        if kind == "angle":
            return angle_map(cube, sources, inferred=inferred)
        if kind == "classes":
            limit_deg = MAX_ANGLE_DEG if self.max_angle_deg is None else self.max_angle_deg
            return class_map(cube, sources, max_angle_deg=limit_deg, inferred=inferred)
        if kind == "unmixed":
            return unmixing_map(cube, sources, inferred=inferred)
        if kind == "delta-e":
            return colour_difference_map(cube, sources, inferred=inferred)
        if self.clusters is not None:
            return cluster_map(cube, self.clusters, inferred=inferred)
        if self.components is not None:
            return component_map(cube, self.components, inferred=inferred)
        if self.ratio is not None:
            if len(sides := self.ratio.split("/")) != 2:
                raise InputError(f"Cannot read {self.ratio!r}: {RATIO_USAGE}.")
            return ratio_map(cube, sides[0], sides[1], inferred=inferred)
        return lab_map(cube, inferred=inferred)

    @property
    def _references(self) -> list[str]:
        colour = [] if self.delta_e_to is None else [self.delta_e_to]
        return [*self.angle_to, *self.classes, *self.unmix, *colour]

    def _sources(self, text: str, regions: Sequence[Area]) -> Sequence[Source]:
        label, path = labelled_file(text)
        is_named = any(region.name in (text, str(path)) for region in regions)
        if is_named or not (path.name and os.path.lexists(path)):
            if not is_named and re.fullmatch(r"\.[A-Za-z]{3,4}", path.suffix):
                raise InputError(f"{path} does not exist. Check the name and the folder.")
            return [parse_area(text, regions)]
        if path.suffix.lower() in REGION_SUFFIXES and not label:
            return read_regions(path)
        if path.suffix.lower() in REGION_SUFFIXES or (
            path.is_file() and format_of(path) in MASK_FORMATS
        ):
            return [parse_area(text)]
        first, *others = read_library(path, self.reference_unit)
        if label and others:
            raise InputError(f"{path} holds several spectra, with their own names. Drop {label}=.")
        return [replace(first, name=label or first.name), *others]
