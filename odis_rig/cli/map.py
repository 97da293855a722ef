"""The commands that make maps of a cube, and keep regions."""

import typer

from odis_rig.cli import area_options
from odis_rig.cli import result_options as option
from odis_rig.cli.options import Json
from odis_rig.cli.output import show_result

commands = typer.Typer()


@commands.command()
def regions(
    as_json: Json = False,
    points: option.Points = None,
    rectangles: option.Rectangles = None,
    masks: option.Masks = None,
    others: area_options.Areas = None,
    region_files: area_options.RegionFiles = None,
) -> None:
    """List named areas.

    odis regions --regions regions.json
    """
    from odis_rig.files.regions.typed import TypedAreas

    typed = TypedAreas(
        points or (),
        rectangles or (),
        masks or (),
        others=others or (),
        region_files=region_files or (),
    )
    names = [area.name for area in typed.read()]
    show_result("\n".join(names), {"regions": names}, as_json=as_json)
