"""The small pictures that show results in a notebook."""

import io

from matplotlib.figure import Figure

from odis_rig.analysis.drawing.cube_panels import draw_error, draw_scene, show_frame
from odis_rig.analysis.drawing.layout import plot_spectra
from odis_rig.analysis.drawing.map_figure import plot_map
from odis_rig.analysis.drawing.style import INK, SIMULATED_INK, render
from odis_rig.analysis.maps import Map
from odis_rig.analysis.series import Series
from odis_rig.analysis.series_spectra import SeriesSpectra
from odis_rig.analysis.spectra import Spectra
from odis_rig.core.cube import Cube
from odis_rig.core.pair import Pair
from odis_rig.files.cubes import AnyCube, labelled

_SIDE_IN, _DPI = 4.2, 90


def thumbnail(result: Cube | AnyCube | Pair | Series | Spectra | SeriesSpectra | Map) -> bytes:
    """Draw the picture that Jupyter shows for a result.

    Parameters
    ----------
    result : Cube, LabelledCube, Pair, Series, Spectra, SeriesSpectra or Map
        What to draw. A cube shows its colour picture and its expected error, and a series shows its
        first cube. A capture shows the PAN frame and the first dispersed frame. Spectra and maps
        are drawn by `plot_spectra` and `plot_map`.

    Returns
    -------
    bytes
        The content of a PNG file.

    Raises
    ------
    OdisError
        If `result` is of another type.
    """
    if isinstance(result, Spectra | SeriesSpectra):
        figure = plot_spectra(result)
    elif isinstance(result, Map):
        figure = plot_map(result)
    elif isinstance(result, Pair):
        figure = _row(2, result, bool(result.acquisition and result.acquisition.simulated))
        black_dn = result.calibration.values.black_level_dn
        for index, axes in enumerate(figure.axes):
            show_frame(axes, (result.pan, result.dispersed), index, black_dn)
    else:
        cube = result.first if isinstance(result, Series) else result
        cube = labelled(cube)
        figure = _row(1 + (cube.expected_error is not None), result, cube.simulated)
        picture, *others = figure.axes
        draw_scene(picture, Spectra(cube, ()))
        for axes in others:
            draw_error(axes, cube)
    stream = io.BytesIO()
    render(figure, stream, "png", _DPI)
    return stream.getvalue()


def _row(count: int, result: object, simulated: bool) -> Figure:
    """Return a row of panels, titled with the result's `repr`, which Jupyter does not print."""
    figure = Figure(figsize=(count * _SIDE_IN, _SIDE_IN), layout="compressed")
    figure.subplots(1, count)
    ink = SIMULATED_INK if simulated else INK
    figure.suptitle(repr(result)[1:-1], size=9, color=ink, wrap=True, parse_math=False)
    return figure
