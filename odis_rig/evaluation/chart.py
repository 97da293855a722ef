"""The three scores against the light level."""

import math
from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from odis_rig.analysis.drawing.style import FAINT_INK, INK, add_heading, set_title
from odis_rig.analysis.tables import printable
from odis_rig.evaluation.cameras import ODIS, ODIS_IN_EQUAL_TIME
from odis_rig.evaluation.results import Evaluation

_TITLES = {
    "psnr_db": "PSNR in dB: higher is better",
    "ssim": "SSIM: higher is better",
    "sam_deg": "SAM in degrees: lower is better",
}
_COLOURS = ("#1f62c4", "#ef7b10", "#009490", "#7b3fa8", "#5a9e1b", "#d45fa5", "#606468")
_MARKERS = "os^Dv"
_ODIS_STYLES: dict[str, Mapping[str, object]] = {
    ODIS.name: {"color": "#c62828", "marker": "o", "lw": 2.4},
    ODIS_IN_EQUAL_TIME.name: {"color": "#c62828", "marker": "o", "ls": "--", "mfc": "white"},
}


def chart(evaluation: Evaluation) -> Figure:
    """Plot the mean scores. A light level at which a scene was refused has no point."""
    is_cameras, scenes = evaluation.protocol == "systems", evaluation.scenes
    legend_columns = 6 if is_cameras else 3
    legend_in = 0.25 * math.ceil(len(evaluation.entrants) / legend_columns)
    height_in = 3.9 + legend_in
    figure = Figure(figsize=(10, height_in))
    layout = {"top": 1 - 0.8 / height_in, "bottom": (0.6 + legend_in) / height_in}
    panels = figure.subplots(1, 3, gridspec_kw={"left": 0.05, "right": 0.985, **layout})
    subject = scenes[0].name if len(scenes) == 1 else f"{len(scenes)} scenes"
    add_heading(figure, f"{'Cameras' if is_cameras else 'Methods'} on {subject}", simulated=True)
    for axes, metric in zip(panels, _TITLES, strict=True):
        _draw(axes, evaluation, metric)
    labels = [printable(candidate.name)[-40:] for candidate in evaluation.entrants]
    legend = figure.legend(
        panels[0].lines,
        [""] * len(labels),  # a label that starts with an underscore would be dropped
        loc="lower center",
        ncols=legend_columns,
        frameon=False,
        fontsize=9,
        handlelength=2.6,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False, color=INK)
    return figure


def _draw(axes: Axes, evaluation: Evaluation, metric: str) -> None:
    levels, count = (
        sorted(evaluation.lux, key=lambda lux: lux or math.inf),
        len(evaluation.entrants),
    )
    places = [math.log(lux or 1) for lux in levels]
    for index, candidate in enumerate(evaluation.entrants):
        means = (evaluation.mean(lux, candidate.name).scores for lux in levels)
        values = [getattr(scores, metric) if scores else math.nan for scores in means]
        style = {
            "color": _COLOURS[index % len(_COLOURS)],
            "marker": _MARKERS[index % len(_MARKERS)],
        }
        side_by_side = [places[0] + (index - (count - 1) / 2) / count]
        (line,) = axes.plot(places if len(levels) > 1 else side_by_side, values, lw=1.5)
        line.set(ms=4.5 if len(levels) > 1 else 8, **_ODIS_STYLES.get(candidate.name, style))
    axes.set_xticks(places, ["no noise" if lux is None else f"{lux:g}" for lux in levels])
    axes.set_xlabel("Light (lux)" if levels[0] else "", size=9, color=INK)
    axes.margins(0.05 if len(levels) > 1 else 0.3)
    axes.grid(axis="y", color="0.9")
    axes.tick_params(labelsize=8, colors=FAINT_INK)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(FAINT_INK)
    set_title(axes, _TITLES[metric])
