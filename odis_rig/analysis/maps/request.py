"""Makes the map that the options of `odis map` ask for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from odis_rig.analysis.maps import Map
from odis_rig.analysis.maps.classes import MAX_ANGLE_DEG, class_map
from odis_rig.analysis.maps.clusters import cluster_map
from odis_rig.analysis.maps.components import component_map
from odis_rig.analysis.maps.quantities import quantity_map
from odis_rig.analysis.quantities.levels import RATIO_USAGE
from odis_rig.analysis.quantities.request import Quantity, read_sources, reference_files
from odis_rig.core.areas import Area
from odis_rig.core.errors import InputError
from odis_rig.files.cubes import AnyCube
from odis_rig.files.references import ReferenceUnit


@dataclass(frozen=True)
class MapRequest:
    """The typed options. Each reference is an area, a region file or a spectral library."""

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
    quantity: str | None = None

    @property
    def kind(self) -> str:
        """The word for this map in a file name."""
        asked = {
            "angle": bool(self.angle_to),
            "classes": bool(self.classes),
            "clusters": self.clusters is not None,
            "unmixed": bool(self.unmix),
            "ratio": self.ratio is not None,
            "components": self.components is not None,
            "lab": self.lab,
            "delta-e": self.delta_e_to is not None,
            "quantity": self.quantity is not None,
        }
        if sum(asked.values()) != 1:
            raise InputError(
                "Choose one map: `angle_to=`, `classes=`, `clusters=`, `unmix=`, `ratio=`, "
                "`components=`, `lab=True`, `delta_e_to=` or `quantities=`."
            )
        if self.max_angle_deg is not None and not self.classes:
            raise InputError("`max_angle_deg=` applies only to `classes=`. Leave it out.")
        if self.quantity is not None:
            return Quantity(self.quantity).kind
        return next(kind for kind, is_asked in asked.items() if is_asked)

    @property
    def files(self) -> list[Path]:
        return [*reference_files(self._references), *Quantity(self.quantity or "").files]

    def make(self, cube: AnyCube, regions: Sequence[Area] = ()) -> Map:
        """Compute the map. A reference may name one of `regions`."""
        kind, inferred, unit = self.kind, self.inferred, self.reference_unit
        sources = [one for text in self._references for one in read_sources(text, regions, unit)]
        if self.classes:
            limit_deg = MAX_ANGLE_DEG if self.max_angle_deg is None else self.max_angle_deg
            return class_map(cube, sources, max_angle_deg=limit_deg, inferred=inferred)
        if self.clusters is not None:
            return cluster_map(cube, self.clusters, inferred=inferred)
        if self.components is not None:
            return component_map(cube, self.components, inferred=inferred)
        if self.ratio is not None and Quantity(self.ratio).kind != "ratio":
            raise InputError(f"Cannot read {self.ratio!r}: {RATIO_USAGE}.")
        text = self.ratio or ("unmix" if self.unmix else kind)
        text = text if self.quantity is None else self.quantity
        return quantity_map(cube, Quantity(text, sources, regions, unit), inferred=inferred)

    @property
    def _references(self) -> list[str]:
        colour = [] if self.delta_e_to is None else [self.delta_e_to]
        return [*self.angle_to, *self.classes, *self.unmix, *colour]
