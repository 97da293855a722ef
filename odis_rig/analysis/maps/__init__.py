"""Maps: a few numbers for each pixel of a cube, computed from its spectrum."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from odis_rig.analysis.notes import for_readers
from odis_rig.analysis.quantities import Formula, Scale
from odis_rig.core.shown import Shown
from odis_rig.core.values import Floats, Mask
from odis_rig.files.cubes import AnyCube


@dataclass(frozen=True, eq=False)
class Layer:
    name: str
    unit: str
    """Empty for a pure number."""
    values: Floats
    """float32 (row, column); NaN where a pixel is left out."""
    expected_error: Floats | None = None
    """The same, where the cube has error draws: one standard deviation of each value."""
    scale: Scale = "any"

    @property
    def label(self) -> str:
        return f"{self.name} [{self.unit}]" if self.unit else self.name


@dataclass(frozen=True, eq=False)
class Curves:
    """The spectra that a map was made with, or that it found."""

    title: str
    unit: str
    wavelengths_nm: Floats
    values: Mapping[str, Floats]


@dataclass(frozen=True, eq=False, repr=False)
class Map(Shown):
    title: str
    cube: AnyCube
    layers: tuple[Layer, ...]
    unmeasured: Mask
    """The pixels that are left out because the frames do not show their spectra."""
    inferred: bool
    """Whether such pixels were asked for, and so are in the map."""
    notes: tuple[str, ...]
    """What a reader of these numbers has to know."""
    formula: Formula
    """What was computed of each pixel. It gives the values of an area's mean spectrum too."""
    kept: Mask
    """The pixels that it was computed of."""
    classes: tuple[str, ...] = ()
    """In a map of classes, the name of each value from 0, which is for a pixel that has none."""
    checks: tuple[Layer, ...] = ()
    """How well the map explains each pixel."""
    curves: Curves | None = None
    figures: Mapping[str, float] = field(default_factory=dict)

    @property
    def values(self) -> Floats:
        """(row, column) where there is one layer, and (layer, row, column) otherwise."""
        planes = [layer.values for layer in self.layers]
        return planes[0] if len(planes) == 1 else np.stack(planes)

    @property
    def caveats(self) -> tuple[str, ...]:
        return tuple(for_readers(self.notes))

    def __repr__(self) -> str:
        rows, columns = self.unmeasured.shape
        layers = "; ".join(self.classes[1:] or (layer.label for layer in self.layers))
        return "\n".join([f"{self.title}, {columns} × {rows} px: {layers}", *self.notes])
