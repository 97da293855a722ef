"""A cube's layers as pictures, each with its scale. All are hatched where nothing was measured."""

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, PowerNorm

from odis_rig.analysis.drawing.map_figure import colour_scale
from odis_rig.analysis.maps import Layer, Map
from odis_rig.colour import GAMMA, cube_picture, display_white, hatched, picture_kind
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats, Mask
from odis_rig.live.open_cube import OpenCube
from odis_rig.live.pictures import png
from odis_rig.live.server import Picture
from odis_rig.live.views import LayerRequest

_SCALE_SAMPLES = 250_000
_TOP_QUANTILE = 0.999
_BAR_STOPS = 33


def cube_layer(opened: OpenCube, view: LayerRequest) -> Picture:
    cube, unit = opened.cube, opened.labelled.full_unit
    if view.layer == "colour":
        about = cube.metadata
        colours = cube_picture(cube.bands, about.unit, about.wavelengths_nm, cube.measured)
        return Picture(png(colours), {"unit": f"{picture_kind(about.wavelengths_nm)} from {unit}"})
    if view.layer == "band" and view.band < len(cube.bands):
        top = view.full_scale or _full_scale(cube.bands)  # one scale, to compare the bands
        scale = ScalarMappable(PowerNorm(1 / GAMMA, 0, top), "gray")
        # One channel, and not the scale's four: the slider waits for it.
        grey = 255 * (cube.bands[view.band] / top).clip(0, 1) ** (1 / GAMMA)
        return Picture(png(hatched(grey.astype(np.uint8), cube.measured)), _bar(scale, unit))
    if view.layer == "error" and cube.expected_error is not None:
        top = view.full_scale or _full_scale(cube.expected_error)
        scale = ScalarMappable(Normalize(0, top), "inferno")
        return _scaled(cube.expected_error, scale, unit, cube.measured)
    raise InputError("The cube has no such layer. Choose another.")


def map_layer(made: Map, layer: Layer) -> Picture:
    scale = colour_scale(made, layer)
    picture = _scaled(layer.values, scale, layer.label, made.cube.measured)
    if not (made.classes and layer is made.layers[0]):
        return picture
    colours = scale.to_rgba(np.arange(len(made.classes)), bytes=True)[:, :3].tolist()
    return Picture(picture.png, {"classes": list(zip(made.classes, colours, strict=True))})


def _scaled(values: Floats, scale: ScalarMappable, unit: str, measured: Mask | None) -> Picture:
    """A pixel with no value is black."""
    colours = np.ascontiguousarray(scale.to_rgba(values, bytes=True)[..., :3])
    return Picture(png(hatched(colours, measured)), _bar(scale, unit))


def _bar(scale: ScalarMappable, unit: str) -> dict[str, object]:
    low, high = scale.get_clim()
    stops = scale.to_rgba(np.linspace(low, high, _BAR_STOPS), bytes=True)[:, :3]
    return {"unit": unit, "low": float(low), "high": float(high), "stops": stops.tolist()}


def _full_scale(planes: Floats) -> float:
    """Return the value that a layer shows at full brightness."""
    sample = planes.reshape(-1)[:: planes.size // _SCALE_SAMPLES | 1]
    return display_white(sample, _TOP_QUANTILE)
