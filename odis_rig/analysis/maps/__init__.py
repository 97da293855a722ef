"""Maps: a few numbers for each pixel of a cube, computed from its spectrum."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from odis_rig.analysis.notes import for_readers
from odis_rig.analysis.quantities import Formula, Scale, with_unit
from odis_rig.core.shown import Shown
from odis_rig.core.values import Floats, Mask
from odis_rig.files.cubes import AnyCube


@dataclass(frozen=True, eq=False)
class Layer:
    """One value for each pixel of a map.

    Attributes
    ----------
    name : str
        What the values are, such as "peak" or "angle to leaf".
    unit : str
        The unit of the values and their errors. Empty for a pure number.
    values : numpy.ndarray
        The float32 values, of shape (rows, columns). NaN where a pixel is left out or has no value.
    expected_error : numpy.ndarray or None
        One standard deviation of each value, of the same shape. None for classes, or if the cube
        has no error draws.
    scale : {"from zero", "about zero", "any"}
        Whether a figure's colour scale starts at zero, is centred on zero, or follows the values.
    """

    name: str
    unit: str
    values: Floats
    expected_error: Floats | None = None
    scale: Scale = "any"

    @property
    def label(self) -> str:
        """The name, followed by the unit in square brackets if there is one."""
        return with_unit(self.name, self.unit)


@dataclass(frozen=True, eq=False)
class Curves:
    """The spectra that belong to a map: its references, classes or loadings.

    Attributes
    ----------
    title : str
        "References", "Classes" or "Loadings".
    unit : str
        How each curve is scaled: to a "mean of 1" or to a "length of 1".
    wavelengths_nm : numpy.ndarray
        The centres of the bands that the map used, in nm, of shape (bands,).
    values : mapping of str to numpy.ndarray
        Each curve by its name, of shape (bands,).
    """

    title: str
    unit: str
    wavelengths_nm: Floats
    values: Mapping[str, Floats]


@dataclass(frozen=True, eq=False, repr=False)
class Map(Shown):
    """A few numbers for each pixel of a cube, computed from the pixel's spectrum.

    `quantity_map` and the other map functions make one. Pass it to `measure_map`, `plot_map` or
    `save_map`. Every map leaves out weak and bad bands.

    Attributes
    ----------
    title : str
        The kind of map, such as "Band ratio".
    cube : LabelledCube
        The cube that the map was computed from.
    layers : tuple of Layer
        One layer for each value of the quantity, with its errors.
    unmeasured : numpy.ndarray
        A mask of shape (rows, columns). It is true where a pixel is left out because it was not
        measured.
    inferred : bool
        Whether pixels that were not measured were asked for. If so, they are in the map.
    notes : tuple of str
        What a reader of these numbers has to know.
    formula : Formula
        The computation, which `measure_map` applies to the mean spectra of areas. Its type is
        internal.
    kept : numpy.ndarray
        A mask of shape (rows, columns). It is true where a pixel has data and is not left out.
    classes : tuple of str
        In a map of classes, the name of each class number. Class 0 is "no class". Empty in other
        maps.
    checks : tuple of Layer
        Layers that say how well the map explains each pixel, such as the residual of a fit.
    curves : Curves or None
        The spectra of the references, classes or principal components, if there are any.
    figures : mapping of str to float
        Numbers for the whole map by name, such as each component's share of the variance.
    """

    title: str
    cube: AnyCube
    layers: tuple[Layer, ...]
    unmeasured: Mask
    inferred: bool
    notes: tuple[str, ...]
    formula: Formula
    kept: Mask
    classes: tuple[str, ...] = ()
    checks: tuple[Layer, ...] = ()
    curves: Curves | None = None
    figures: Mapping[str, float] = field(default_factory=dict)

    @property
    def values(self) -> Floats:
        """The values, of shape (rows, columns) for one layer, or else (layers, rows, columns)."""
        planes = [layer.values for layer in self.layers]
        return planes[0] if len(planes) == 1 else np.stack(planes)

    @property
    def caveats(self) -> tuple[str, ...]:
        """The `notes` without their advice about options, as files and figures show them."""
        return tuple(for_readers(self.notes))

    def __repr__(self) -> str:
        rows, columns = self.unmeasured.shape
        layers = "; ".join(self.classes[1:] or (layer.label for layer in self.layers))
        return "\n".join([f"{self.title}, {columns} × {rows} px: {layers}", *self.notes])
