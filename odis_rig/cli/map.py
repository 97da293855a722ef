"""The commands that make maps of a cube, and keep regions."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from odis_rig.cli import area_options
from odis_rig.cli import result_options as option
from odis_rig.cli.options import Json, Overwrite
from odis_rig.cli.output import note, show_result
from odis_rig.cli.results import aligned

if TYPE_CHECKING:
    from odis_rig.analysis.maps import Map
    from odis_rig.analysis.maps.table import MappedArea

commands = typer.Typer()


def _kind(name: str, metavar: str | None, text: str) -> Any:
    panel = "Choose one map. A REFERENCE is an area, a file of regions, or a library of spectra"
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel)


AngleTo = Annotated[
    list[str] | None, _kind("--angle-to", "REFERENCE", "The spectral angle. Repeat for several.")
]
Classes = Annotated[
    list[str] | None, _kind("--classes", "REFERENCE", "The nearest of these. Repeat for each.")
]
Clusters = Annotated[int | None, _kind("--clusters", "N", "So many classes, found by k-means.")]
Unmix = Annotated[
    list[str] | None, _kind("--unmix", "REFERENCE", "How much of each. Repeat for each.")
]
Quantity = Annotated[str | None, _kind("--quantity", "QUANTITY", f"One of {option.QUANTITIES}")]
Ratio = Annotated[str | None, _kind("--ratio", "NM/NM", "620/520, or ranges: 600:640/500:540.")]
Components = Annotated[int | None, _kind("--components", "N", "The first principal components.")]
Lab = Annotated[bool, _kind("--lab", None, "CIELAB under D65, of a cube of reflectance.")]
DeltaETo = Annotated[
    str | None, _kind("--delta-e-to", "REFERENCE", "The colour difference, as CIEDE2000.")
]
MaxAngle = Annotated[
    float | None,
    typer.Option(metavar="DEG", help="Further from every reference is no class. Default: 10."),
]
MapFile = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="An .ome.tiff, which gets a .png and a .csv beside it."),
]
Picture = Annotated[
    Path | None, typer.Option(help="Another name for the picture: .png, .pdf or .svg.")
]
RegionOutput = Annotated[
    Path | None, typer.Option("--output", "-o", help="A .json, or ImageJ's .zip or .roi.")
]


@commands.command("map")
def make_map(
    cube: option.CubeFile,
    output: MapFile = None,
    picture: Picture = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    inferred: option.Inferred = False,
    max_angle: MaxAngle = None,
    quantity: Quantity = None,
    angle_to: AngleTo = None,
    classes: Classes = None,
    clusters: Clusters = None,
    unmix: Unmix = None,
    ratio: Ratio = None,
    components: Components = None,
    lab: Lab = False,
    delta_e_to: DeltaETo = None,
    points: option.Points = None,
    rectangles: option.Rectangles = None,
    masks: option.Masks = None,
    others: area_options.Areas = None,
    region_files: area_options.RegionFiles = None,
    reference_unit: option.ReferenceUnit = None,
    wavelengths: option.Wavelengths = None,
    variable: option.Variable = None,
    unit: option.CubeUnit = None,
) -> None:
    """Map a cube: any quantity of its spectra, classes, clusters or principal components.

    odis map pair.cube.ome.tiff --quantity peak

    odis map pair.cube.ome.tiff --angle-to 200,40,16,16 -o map.ome.tiff

    odis map pair.cube.ome.tiff --classes good=80,100,40,40 --classes bad=160,100,40,40

    odis map pair.cube.ome.tiff --unmix dyes.csv --regions RoiSet.zip
    """
    from odis_rig.analysis.inquiry import CubeSource
    from odis_rig.analysis.maps.request import MapRequest
    from odis_rig.analysis.maps.saving import default_path, map_paths, write_map
    from odis_rig.analysis.maps.table import map_rows, measure_map
    from odis_rig.analysis.notes import REMEDIES
    from odis_rig.analysis.tables import printable
    from odis_rig.files.regions.typed import TypedAreas, read_region_files

    request = MapRequest(
        angle_to=angle_to or (),
        classes=classes or (),
        clusters=clusters,
        unmix=unmix or (),
        ratio=ratio,
        components=components,
        lab=lab,
        delta_e_to=delta_e_to,
        max_angle_deg=max_angle,
        reference_unit=option.measure(reference_unit),
        inferred=inferred,
        quantity=quantity,
    )
    typed = TypedAreas(
        points or (),
        rectangles or (),
        masks or (),
        others=others or (),
        region_files=region_files or (),
    )
    kind, areas = request.kind, typed.read()
    stored = CubeSource(cube, wavelengths, variable, option.quantity(unit)).open()
    inputs = [cube, *stored.read_from, *typed.files, *request.files]
    paths = map_paths(output or default_path(cube, kind), picture, overwrite, inputs)
    made = request.make(stored, read_region_files(typed.region_files))
    table = measure_map(made, areas)
    write_map(made, areas, table, paths, overwrite=overwrite)
    notes = [*made.notes, *filter(None, (one.note or one.fault for one in table))]
    if not made.inferred and any(one.note for one in table):
        notes.append(REMEDIES)
    figures = [[name, f"{value:.4g}"] for name, value in made.figures.items()]
    text = "\n\n".join(aligned(rows) for rows in (map_rows(made, table), figures) if rows)
    show_result(text, {**_values(made, table), "notes": notes, "files": paths}, as_json=as_json)
    for line in (*notes, *(f"Wrote {path}" for path in paths)):
        note(printable(line))


@commands.command()
def regions(
    output: RegionOutput = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    points: option.Points = None,
    rectangles: option.Rectangles = None,
    masks: option.Masks = None,
    others: area_options.Areas = None,
    region_files: area_options.RegionFiles = None,
) -> None:
    """Save named areas for every command, convert them to or from ImageJ, or list them.

    odis regions --rect leaf=200,40,16,16 --area bead=ellipse:90,140,20,20 -o regions.json

    odis regions --regions regions.json -o RoiSet.zip
    """
    from odis_rig.analysis.tables import printable
    from odis_rig.core.errors import InputError
    from odis_rig.files.atomic import spare_sources
    from odis_rig.files.regions import save_regions
    from odis_rig.files.regions.typed import TypedAreas

    typed = TypedAreas(
        points or (),
        rectangles or (),
        masks or (),
        others=others or (),
        region_files=region_files or (),
    )
    if not (areas := typed.read()):
        raise InputError("Give areas with --point, --rect, --mask or --area, or --regions FILE.")
    if output:
        spare_sources(output, typed.files)
        save_regions(areas, output, overwrite=overwrite)
    shapes = {area.name: type(area).__name__.lower() for area in areas}
    rows = [["Name", "Shape"], *([printable(name), shape] for name, shape in shapes.items())]
    values = {"regions": shapes, "files": [output] if output else []}
    show_result(aligned(rows), values, as_json=as_json)
    if output:
        note(f"Wrote {output}")


def _values(made: "Map", table: "list[MappedArea]") -> dict[str, object]:
    def plain(value: object) -> object:
        return None if isinstance(value, float) and not math.isfinite(value) else value

    areas = [
        {
            "name": one.area.name,
            "pixels": one.pixels,
            "measured_pixels": one.measured_pixels,
            "class": one.commonest_class,
            "readings": [
                {key: plain(value) for key, value in vars(reading).items()}
                for reading in one.readings
            ],
        }
        for one in table
    ]
    return {
        "map": made.title,
        "layers": {layer.name: layer.unit for layer in made.layers},
        "classes": made.classes,
        "cube_unit": made.cube.full_unit,
        "simulated": made.cube.simulated,
        "inferred": made.inferred,
        "figures": made.figures,
        "areas": areas,
    }
