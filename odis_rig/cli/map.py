"""`odis map` and `odis regions`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from odis_rig.cli import area_options
from odis_rig.cli import result_options as option
from odis_rig.cli.help import Commands, common, examples, panel
from odis_rig.cli.options import Json, Overwrite
from odis_rig.cli.output import note, show_result
from odis_rig.cli.results import aligned

if TYPE_CHECKING:
    from odis_rig.analysis.maps import Map
    from odis_rig.analysis.maps.table import MappedArea

commands = Commands()


_kind = panel("The kind of map (choose one)")

Quantity = Annotated[
    str | None,
    _kind("--quantity", "QUANTITY", f"Map one of these quantities: {option.QUANTITIES}."),
]
AngleTo = Annotated[
    list[str] | None,
    _kind(
        "--angle-to",
        "REFERENCE",
        "Map the spectral angle to this reference, in degrees. Repeat it for several.",
    ),
]
Classes = Annotated[
    list[str] | None,
    _kind(
        "--classes",
        "REFERENCE",
        "Give each pixel the number, from 1, of the reference at the smallest angle. Repeat it "
        "for each class. A pixel gets 0 if none is within `--max-angle`, or if it has under a "
        "tenth of that reference's brightness.",
    ),
]
MaxAngle = Annotated[
    float | None,
    _kind(
        "--max-angle",
        "DEG",
        "Set the largest angle for `--classes`, in degrees. The default is 10.",
    ),
]
Clusters = Annotated[
    int | None,
    _kind(
        "--clusters",
        "N",
        "Find N classes, from 2 to 20, by k-means on the shapes of the spectra. Count a lit "
        "background as one of them.",
    ),
]
Unmix = Annotated[
    list[str] | None,
    _kind(
        "--unmix",
        "REFERENCE",
        "Map the amount of each reference, by non-negative least squares. Repeat it for up to 12 "
        "spectra. The amounts need not add up to 1.",
    ),
]
Ratio = Annotated[
    str | None,
    _kind(
        "--ratio",
        "NM/NM",
        "Map the ratio of two bands, such as `620/520`, or of two ranges, such as "
        "`600:640/500:540`.",
    ),
]
Components = Annotated[
    int | None, _kind("--components", "N", "Map the first N principal components.")
]
Lab = Annotated[
    bool,
    _kind(
        "--lab",
        None,
        "Map the CIELAB colour, for D65 and the 2° observer. The cube must hold reflectance.",
    ),
]
DeltaETo = Annotated[
    str | None,
    _kind(
        "--delta-e-to",
        "REFERENCE",
        "Map the colour difference (CIEDE2000) from this reference. The cube must hold "
        "reflectance.",
    ),
]
MapFile = Annotated[
    Path | None,
    common(
        "--output -o",
        "FILE",
        "Write the map to this .ome.tiff file. The default is a file beside the cube, such as "
        "`pair.angle.ome.tiff`.",
    ),
]
Picture = Annotated[
    Path | None,
    common(
        "--picture",
        "FILE",
        "Write the picture to this .png, .pdf or .svg file. The default is a .png beside the map.",
    ),
]
RegionOutput = Annotated[
    Path | None,
    common(
        "--output -o",
        "FILE",
        "Save the areas as .json, or as ImageJ's .zip or .roi. By default, they are only listed.",
    ),
]


@commands.command(
    "map",
    epilog=examples(
        "odis map pair.cube.ome.tiff --quantity peak",
        "odis map pair.cube.ome.tiff --angle-to 200,40,16,16 -o map.ome.tiff",
        "odis map pair.cube.ome.tiff --classes a=80,100,40,40 --classes b=160,100,40,40",
        "odis map pair.cube.ome.tiff --unmix dyes.csv --regions RoiSet.zip",
    ),
)
def make_map(
    cube: option.CubeFile,
    output: MapFile = None,
    picture: Picture = None,
    inferred: option.Inferred = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
    quantity: Quantity = None,
    ratio: Ratio = None,
    angle_to: AngleTo = None,
    classes: Classes = None,
    max_angle: MaxAngle = None,
    clusters: Clusters = None,
    unmix: Unmix = None,
    components: Components = None,
    lab: Lab = False,
    delta_e_to: DeltaETo = None,
    rectangles: option.Rectangles = None,
    points: option.Points = None,
    masks: option.Masks = None,
    others: area_options.Areas = None,
    region_files: area_options.RegionFiles = None,
    reference_unit: option.ReferenceUnit = None,
    wavelengths: option.Wavelengths = None,
    variable: option.Variable = None,
    unit: option.CubeUnit = None,
) -> None:
    """Map a quantity, classes or clusters over a whole cube.

    It writes the map as .ome.tiff, a picture as .png, and a .csv table with the values of any areas
    that you give. Pixels that were not measured have no value, and are hatched in the picture. Weak
    bands are left out.

    A REFERENCE is an area such as `X,Y,W,H`, a region's name, a file of regions or a spectral
    library. To name it, start with `LABEL=`. At least half of a reference area must be measured.
    """
    from odis_rig.analysis.inquiry import CubeSource
    from odis_rig.analysis.map_files import default_path, map_paths, write_map
    from odis_rig.analysis.maps.request import MapRequest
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


@commands.command(
    epilog=examples(
        "odis regions --rect leaf=200,40,16,16 --point tile=30,40 -o regions.json",
        "odis regions --regions regions.json -o RoiSet.zip",
    )
)
def regions(
    output: RegionOutput = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    rectangles: option.Rectangles = None,
    points: option.Points = None,
    masks: option.Masks = None,
    others: area_options.Areas = None,
    region_files: area_options.RegionFiles = None,
) -> None:
    """Save, list or convert named areas, also for ImageJ.

    Other commands read the saved file with `--regions`. A mask is saved as the outline of its
    pixels. This command needs no cube.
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
