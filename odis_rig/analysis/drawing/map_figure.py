"""The figure of a map, with its colour bars or its legend."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.patches import Rectangle as Box
from numpy.typing import NDArray

from odis_rig.analysis.drawing.cube_panels import add_key
from odis_rig.analysis.drawing.style import (
    MOST_NUMBERED_AREAS,
    SHEET_HEADING_IN,
    SHEET_LINE_IN,
    Sheet,
    add_heading,
    halo,
    set_title,
    shortened,
)
from odis_rig.analysis.maps import Curves, Layer, Map
from odis_rig.analysis.regions import box_of
from odis_rig.analysis.tables import printable
from odis_rig.colour import hatched
from odis_rig.core.areas import Area

MAX_PANELS = 12
_GAP = np.full(2, np.nan)
_HALO = halo(1.8)
_LONGEST_PX = 700
_CLIPPED_PERCENT = 0.5
_SIDE_IN, _SCALE_IN, _MARGIN_IN, _TITLE_IN, _KEY_ROW_IN = 3.4, 1.15, 0.15, 0.3, 0.2
_HATCH, _HATCH_INK, _BLANK, _NO_CLASS = "////", "#8c959f", "white", "#3a3f45"
_CLASS_COLOURS = (  # the first seven are Okabe and Ito's, which colour-blind readers tell apart
    *("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7"),
    *("#7b3fa8", "#8c564b", "#b2df8a", "#fdbfbf", "#a6761d", "#c2f0f0"),
)


def plot_map(made: Map, areas: Sequence[Area] = ()) -> Figure:
    """Draw a map, with its references and its notes.

    The figure has one panel for each layer and check, up to 12. Pixels that were not measured are
    hatched, and other pixels with no value are white. An arrow on a colour bar means that some
    values lie beyond its end.

    Parameters
    ----------
    made : Map
        The map.
    areas : sequence of areas, optional
        Areas to outline and number, of which the first 64 are drawn. By default there are none.

    Returns
    -------
    matplotlib.figure.Figure
        The figure. It does not belong to pyplot, so use its ``savefig`` method or `save_map`.

    Raises
    ------
    OdisError
        If an area is not inside the map.
    """
    layers = (*made.layers, *made.checks)[:MAX_PANELS]
    count = len(layers) + bool(made.curves)
    across = 2 if count <= 2 or count == 4 else 3
    rows, columns = made.unmeasured.shape
    height_in = _SIDE_IN * float(np.clip(rows / columns, 0.6, 1))
    cell_in = _SIDE_IN + _SCALE_IN, _TITLE_IN + height_in + 0.45
    width_in = _MARGIN_IN + (across if count > 1 else 1.4) * cell_in[0]
    keys, key_columns = _keys(made), int(width_in // 2.1)
    keys_top = SHEET_HEADING_IN + -(-count // across) * cell_in[1]
    notes_top = keys_top + -(-len(keys) // key_columns) * _KEY_ROW_IN + 0.1 * bool(keys)
    lines = _notes(made, areas, int(15 * width_in))
    sheet = Sheet(width_in, notes_top + len(lines) * SHEET_LINE_IN + _MARGIN_IN)
    add_heading(sheet.figure, made.title, simulated=made.cube.simulated)
    corners = [
        (
            _MARGIN_IN + at % across * cell_in[0],
            SHEET_HEADING_IN + _TITLE_IN + at // across * cell_in[1],
        )
        for at in range(count)
    ]
    outlines = _outlines(areas[:MOST_NUMBERED_AREAS], (rows, columns))
    for layer, (left, top) in zip(layers, corners, strict=False):
        axes = sheet.panel(left, top, _SIDE_IN, height_in)
        scale = _draw_layer(axes, made, layer)
        _draw_outlines(axes, outlines)
        if not (made.classes and layer is made.layers[0]):
            bar = sheet.panel(left + _SIDE_IN + 0.08, top, 0.13, height_in)
            _draw_scale(bar, scale, layer)
    if made.curves:
        left, top = corners[-1]
        _draw_curves(sheet.panel(left + 0.55, top, _SIDE_IN + 0.3, height_in), made, made.curves)
    if keys:
        place = sheet.panel(_MARGIN_IN, keys_top, width_in, _KEY_ROW_IN)
        place.set_axis_off()
        _legend(place, keys, loc="upper left", ncols=key_columns, borderaxespad=0, borderpad=0)
    for index, line in enumerate(lines):
        sheet.write(_MARGIN_IN, notes_top + index * SHEET_LINE_IN, line)
    return sheet.figure


def colour_scale(made: Map, layer: Layer) -> ScalarMappable:
    """Return the colour scale of a layer. Its `to_rgba` leaves NaN transparent."""
    if made.classes and layer is made.layers[0]:
        colours = np.vstack([to_rgba_array(_NO_CLASS), _colours(len(made.classes) - 1)])
        return ScalarMappable(Normalize(-0.5, len(colours) - 0.5), ListedColormap(colours))
    values = layer.values[_subsampling(layer.values.shape)]
    values = values[np.isfinite(values)]
    low, high = 0.0, 0.0
    if len(values):
        low, high = np.percentile(values, [_CLIPPED_PERCENT, 100 - _CLIPPED_PERCENT]).tolist()
        # A few small beads on black lie above any percentile, and would all get one colour.
        if layer.scale != "any":
            high = max(high, float(abs(values).max()) / 3)
    if layer.scale == "about zero":
        reach = max(-low, high) or 1
        return ScalarMappable(Normalize(-reach, reach), "coolwarm")
    low = 0 if layer.scale == "from zero" else low
    return ScalarMappable(Normalize(low, high if high > low else low + 1), "viridis")


def _subsampling(shape: tuple[int, ...]) -> tuple[slice, slice]:
    """Return slices that subsample an image. Averaging would mix classes or angles."""
    step = -(-max(shape) // _LONGEST_PX)
    down, across = (slice(min(step // 2, side - 1), None, step) for side in shape)
    return down, across


def _draw_layer(axes: Axes, made: Map, layer: Layer) -> ScalarMappable:
    rows, columns = shape = made.unmeasured.shape
    scale, steps = colour_scale(made, layer), _subsampling(shape)
    values = layer.values[steps]
    picture = scale.to_rgba(values, bytes=True)
    picture[np.isnan(values) & ~made.unmeasured[steps]] = 255
    if made.inferred and made.cube.measured is not None:
        picture[..., :3] = hatched(picture[..., :3], made.cube.measured[steps])
    axes.add_patch(
        Box((0, 0), columns, rows, hatch=_HATCH, fc=_BLANK, ec=_HATCH_INK, lw=0, zorder=0)
    )
    axes.imshow(picture, extent=(0, columns, rows, 0), interpolation="none", zorder=1)
    axes.set(xticks=[], yticks=[], xlim=(0, columns), ylim=(rows, 0))
    axes.spines[:].set_color(_HATCH_INK)
    set_title(axes, shortened(layer.name, 44))
    add_key(axes, made.cube, is_hatched=False)
    return scale


def _draw_scale(axes: Axes, scale: ScalarMappable, layer: Layer) -> None:
    low, high = scale.get_clim()
    beyond = bool((layer.values < low).any()), bool((layer.values > high).any())
    ends = {(False, False): "neither", (True, False): "min", (False, True): "max"}
    bar = axes.figure.colorbar(scale, cax=axes, extend=ends.get(beyond, "both"))
    bar.set_label(shortened(layer.unit or layer.name, 44), size=8, parse_math=False)
    axes.tick_params(labelsize=8)
    axes.yaxis.get_offset_text().set_fontsize(8)


def _outlines(areas: Sequence[Area], shape: tuple[int, int]) -> list[NDArray[np.float64]]:
    """Return each area's outline as rows of (x, y), with NaN between its parts."""
    outlines = []
    for area in areas:
        (rows, columns), inside = box_of(area, shape)
        steps = _subsampling(inside.shape)
        shown = inside[steps] if inside[steps].any() else np.ones_like(inside[steps])
        traced = contour_generator(z=np.pad(shown, 1), line_type="Separate").lines(0.5)
        joined = np.vstack([_GAP, *(np.vstack([np.asarray(one, float), _GAP]) for one in traced)])
        outlines.append((joined - 0.5) * steps[0].step + (columns.start, rows.start))
    return outlines


def _draw_outlines(axes: Axes, outlines: Sequence[NDArray[np.float64]]) -> None:
    for number, outline in enumerate(outlines, start=1):
        axes.plot(*outline.T, color="white", linewidth=0.7, path_effects=_HALO)
        x, y = np.fmin.reduce(outline)
        is_at_top = y < 0.06 * axes.get_ylim()[0]
        place = "top" if is_at_top else "bottom"
        axes.text(x, y, str(number), va=place, size=7, color="white", path_effects=_HALO)


def _draw_curves(axes: Axes, made: Map, curves: Curves) -> None:
    keys = []
    for (name, values), colour in zip(
        curves.values.items(), _colours(len(curves.values)), strict=True
    ):
        axes.plot(curves.wavelengths_nm, values, color=colour, linewidth=1.6)
        keys.append(Patch(color=colour, label=shortened(name)))
    axes.set_xlabel("Wavelength [nm]", size=8)
    axes.set_ylabel(f"Scaled to a {curves.unit}", size=8)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    set_title(axes, curves.title)
    if not made.classes:
        keys, (low, high) = keys[:MAX_PANELS], axes.get_ylim()
        axes.set_ylim(low, high + 0.1 * (high - low) * -(-len(keys) // 2))  # room for the legend
        _legend(axes, keys, loc="upper left", ncols=2)


def _colours(count: int) -> NDArray[np.float64]:
    if count <= len(_CLASS_COLOURS):
        return to_rgba_array(_CLASS_COLOURS[:count])
    return np.asarray(colormaps["turbo"](np.linspace(0.05, 0.95, count)))


def _keys(made: Map) -> list[Patch]:
    scale, values = colour_scale(made, made.layers[0]), (*made.layers, *made.checks)[-1].values
    keys = [
        Patch(color=scale.cmap(number), label=f"{number}: {shortened(name, 24)}")
        for number, name in enumerate(made.classes)
    ]
    if made.cube.holds_guesses:
        label = "not measured" + ": inferred" * made.inferred
        keys.append(Patch(fc=_BLANK, ec=_HATCH_INK, hatch=_HATCH, label=label))
    if (np.isnan(values) & ~made.unmeasured).any():
        keys.append(Patch(fc=_BLANK, ec=_HATCH_INK, label="no value"))
    return keys


def _legend(axes: Axes, keys: list[Patch], **layout: Any) -> None:
    # Labels are set afterwards, as matplotlib drops one that starts with an underscore.
    legend = axes.legend(keys, ["-"] * len(keys), frameon=False, fontsize=8, **layout)
    for text, key in zip(legend.get_texts(), keys, strict=True):
        text.set(text=key.get_label(), parse_math=False)


def _notes(made: Map, areas: Sequence[Area], width: int) -> list[str]:
    notes = [f"The cube holds {made.cube.full_unit}.", *made.caveats]
    if (count := len(made.layers) + len(made.checks)) > MAX_PANELS:
        notes.append(f"These are the first {MAX_PANELS} of {count} layers.")
    paragraphs = [" ".join(notes)]
    paragraphs.append("; ".join(f"{name}: {value:.3g}" for name, value in made.figures.items()))
    named = (
        f"{at}: {shortened(one.name)}"
        for at, one in enumerate(areas[:MOST_NUMBERED_AREAS], start=1)
    )
    more = f"; and {len(areas) - MOST_NUMBERED_AREAS} more" * (len(areas) > MOST_NUMBERED_AREAS)
    paragraphs.append(f"Areas: {'; '.join(named)}{more}." * bool(areas))
    return [
        line for one in paragraphs for line in textwrap.wrap(printable(one), width, max_lines=8)
    ]
