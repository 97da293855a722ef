"""Writes a map's three files: its values as OME-TIFF, its picture, and its table of areas."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from odis_rig import __version__
from odis_rig.analysis.export import FIGURE_SUFFIXES, check_outputs
from odis_rig.analysis.maps import Layer, Map
from odis_rig.analysis.maps.table import MappedArea, map_csv, measure_map
from odis_rig.analysis.tables import printable
from odis_rig.core.areas import Area
from odis_rig.core.errors import OutputError
from odis_rig.core.values import Record
from odis_rig.files.atomic import all_or_nothing, atomic_output, write_text
from odis_rig.files.names import OUR_SUFFIXES, TIFF_SUFFIX, renamed
from odis_rig.files.ome import MAP_KIND, Format, OmeSeries, channel_name, write_ome

_PICTURE_DPI = 150


class MapRecord(Record):
    title: str
    layers: dict[str, str]
    """Maps the name of each layer to its unit."""
    checks: dict[str, str]
    classes: tuple[str, ...]
    inferred: bool
    notes: tuple[str, ...]
    figures: dict[str, float]
    wavelengths_nm: tuple[float, ...]
    curves: dict[str, tuple[float, ...]]
    cube_unit: str
    cube: dict[str, str]
    """The cube's labels, as in an export."""
    odis_version: str


MAP_FORMAT = Format(MAP_KIND, 1, MapRecord, "Make one with `odis map`.")


def save_map(
    made: Map,
    path: Path | str,
    *,
    areas: Sequence[Area] = (),
    picture: Path | str | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write a map as three files: its values, its picture and its table of areas.

    Parameters
    ----------
    made : Map
        The map.
    path : Path or str
        The OME-TIFF for the values and their errors, such as ``angles.ome.tiff``. The ``.png``
        picture and the ``.csv`` table are written beside it, with the same name.
    areas : sequence of areas, optional
        The areas to outline in the picture and to measure in the table. By default, the table has
        one area of all the pixels in the map.
    picture : Path or str, optional
        Another path for the picture, which may end in ``.png``, ``.pdf`` or ``.svg``.
    overwrite : bool, default False
        Whether to replace existing files. Either all three are replaced, or none.

    Returns
    -------
    list of Path
        The OME-TIFF, the picture and the table.

    Raises
    ------
    OdisError
        If `path` is not a TIFF or is named like a cube, a file exists and `overwrite` is false, a
        file cannot be written, or an area is not inside the map.

    Examples
    --------
    >>> files = odis.save_map(odis.ratio_map(cube, 620, 540), "ratio.ome.tiff")
    >>> [file.name for file in files]
    ['ratio.ome.tiff', 'ratio.png', 'ratio.csv']
    """
    inputs = made.cube.read_from
    paths = map_paths(Path(path), Path(picture) if picture else None, overwrite, inputs)
    write_map(made, areas, measure_map(made, areas), paths, overwrite=overwrite)
    return paths


def default_path(cube_path: Path, kind: str) -> Path:
    """Return a path beside the cube: pair.cube.ome.tiff gives pair.angle.ome.tiff."""
    named = cube_path if cube_path.name else cube_path.absolute()
    stem = TIFF_SUFFIX.sub("", named.name) if TIFF_SUFFIX.search(named.name) else named.stem
    return named.with_name(f"{stem.removesuffix('.cube')}.{kind}.ome.tiff")


def map_paths(
    path: Path, picture: Path | None, overwrite: bool, inputs: Sequence[Path]
) -> list[Path]:
    """Return the three paths, after checking that writing will not refuse any of them."""
    check_outputs([path], (".tiff", ".tif"), overwrite=overwrite, inputs=inputs)
    if TIFF_SUFFIX.sub(".ome.tiff", path.name).lower().endswith(OUR_SUFFIXES):
        raise OutputError(f"{path} is named like a cube. Choose another name for the map.")
    picture, table = picture or renamed(path, ".png"), renamed(path, ".csv")
    check_outputs([picture], FIGURE_SUFFIXES, overwrite=overwrite, inputs=inputs)
    check_outputs([table], (".csv",), overwrite=overwrite, inputs=inputs)
    return [path, picture, table]


@all_or_nothing
def write_map(
    made: Map,
    areas: Sequence[Area],
    table: Sequence[MappedArea],
    paths: Sequence[Path],
    *,
    overwrite: bool,
) -> None:
    from odis_rig.analysis.drawing.map_figure import plot_map
    from odis_rig.analysis.drawing.style import write_figure  # slow to import

    figure = plot_map(made, areas)
    write_values(made, paths[0], overwrite=overwrite)
    write_figure(figure, paths[1], overwrite=overwrite, dpi=_PICTURE_DPI)
    # Excel reads UTF-8 only after a byte order mark.
    write_text("\ufeff" + map_csv(made, table), paths[2], overwrite=overwrite)


def write_values(made: Map, path: Path, *, overwrite: bool) -> None:
    """Write only the OME-TIFF."""
    series = _series("map", "expected_error", made.layers)
    series |= _series("checks", "expected_error_of_checks", made.checks)
    if made.cube.measured is not None:
        series["measured"] = OmeSeries(
            [made.cube.measured.astype(np.uint8)], {"Name": ["measured"]}
        )
    curves = made.curves.values if made.curves else {}
    record = MapRecord(
        title=made.title,
        layers={layer.name: layer.unit for layer in made.layers},
        checks={layer.name: layer.unit for layer in made.checks},
        classes=made.classes,
        inferred=made.inferred,
        notes=made.caveats,
        figures=dict(made.figures),
        wavelengths_nm=made.curves.wavelengths_nm.tolist() if made.curves else (),
        curves={name: values.tolist() for name, values in curves.items()},
        cube_unit=made.cube.full_unit,
        cube=dict(made.cube.labels),
        odis_version=__version__,
    )
    with atomic_output(path, overwrite=overwrite) as stream:
        write_ome(MAP_FORMAT, record, series, stream)


def _series(name: str, error_name: str, layers: Sequence[Layer]) -> dict[str, OmeSeries]:
    planes = {
        name: [(one, one.values) for one in layers],
        error_name: [(one, one.expected_error) for one in layers if one.expected_error is not None],
    }
    return {
        key: OmeSeries([plane for _, plane in own], {"Name": [_channel(one) for one, _ in own]})
        for key, own in planes.items()
        if own
    }


def _channel(layer: Layer) -> str:
    return channel_name(printable(layer.label))
