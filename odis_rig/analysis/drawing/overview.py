"""The one-page overview of a capture, for reports and the demo."""

import textwrap
from collections.abc import Mapping

from matplotlib.figure import Figure

from odis_rig.analysis.drawing.cube_panels import (
    BAND_COLUMNS,
    Frames,
    band_row_count,
    draw_frame,
    draw_scene,
    picture_aspect,
    show_picture,
    shown_bands,
)
from odis_rig.analysis.drawing.pictures import band_pictures
from odis_rig.analysis.drawing.spectrum_panels import draw_spectra
from odis_rig.analysis.drawing.style import (
    SHEET_HEADING_IN,
    SHEET_LINE_IN,
    Sheet,
    add_heading,
    set_title,
)
from odis_rig.analysis.spectra import Spectra
from odis_rig.analysis.tables import printable
from odis_rig.files.cubes import AnyCube

_WIDTH_IN, _MARGIN_IN, _TITLE_IN = 12.0, 0.12, 0.26
_SCENE_IN = 4.2


def overview(
    spectra: Spectra,
    frames: Frames | None,
    title: str,
    *,
    band_columns: int = BAND_COLUMNS,
    plot_title: str = "Spectra",
    facts: Mapping[str, str] | None = None,
) -> Figure:
    """Draw the raw frames, the picture and the spectra, with the bands and `facts` below them."""
    cube = spectra.cube
    top = SHEET_HEADING_IN + _TITLE_IN
    bands_top = top + _SCENE_IN + _TITLE_IN + 0.2
    tile_in = (_WIDTH_IN - 2 * _MARGIN_IN) / band_columns
    row_in = tile_in * picture_aspect(cube) + 0.17
    facts_top = bands_top + row_in * band_row_count(cube, band_columns) + 0.05
    lines = [
        (name if index == 0 else "", line)
        for name, text in (facts or {}).items()
        for index, line in enumerate(textwrap.wrap(printable(text), 170, max_lines=6))
    ]
    sheet = Sheet(_WIDTH_IN, facts_top + (len(lines) and len(lines) * SHEET_LINE_IN + 0.2))
    add_heading(sheet.figure, title, simulated=cube.simulated)
    left = _MARGIN_IN
    if frames:
        side = (_SCENE_IN - _TITLE_IN) / 2
        for row in (0, 1):
            panel = sheet.panel(left, top + row * (side + _TITLE_IN), side, side)
            draw_frame(panel, frames, row, cube)
        left += side + _MARGIN_IN
    _scene_and_spectra(sheet, spectra, left, _WIDTH_IN, plot_title)
    _bands(sheet, cube, bands_top, band_columns, (tile_in, row_in))
    for index, (name, line) in enumerate(lines):
        sheet.write(_MARGIN_IN, facts_top + 0.1 + index * SHEET_LINE_IN, name)
        sheet.write(_MARGIN_IN + 1.3, facts_top + 0.1 + index * SHEET_LINE_IN, line)
    return sheet.figure


def _scene_and_spectra(
    sheet: Sheet, spectra: Spectra, left: float, right: float, plot_title: str
) -> None:
    top = SHEET_HEADING_IN + _TITLE_IN
    draw_scene(sheet.panel(left, top, _SCENE_IN, _SCENE_IN), spectra)
    left += _SCENE_IN + 0.8
    plot = sheet.panel(left, top, right - left - 2 * _MARGIN_IN, _SCENE_IN - 0.47)
    draw_spectra(plot, spectra)
    set_title(plot, plot_title)


def _bands(
    sheet: Sheet, cube: AnyCube, top: float, columns: int, cell_in: tuple[float, float]
) -> None:
    chosen, labels, title = shown_bands(cube)
    width_in, height_in = cell_in
    pictures = band_pictures(cube, chosen, longest_px=round(300 * width_in))
    for index, (label, picture) in enumerate(zip(labels, pictures, strict=True)):
        x, y = _MARGIN_IN + index % columns * width_in, top + index // columns * height_in
        axes = sheet.panel(x, y, 0.97 * width_in, 0.97 * (height_in - 0.17))
        show_picture(axes, picture, "" if index else title, cube.bands.shape[1:])
        sheet.write(x, y + 0.97 * (height_in - 0.17) + 0.03, label, size=8 if width_in > 1 else 7)
