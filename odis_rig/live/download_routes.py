"""Routes for downloads, which are the files that the commands would write for the same areas."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from odis_rig.analysis.drawing.map_figure import plot_map
from odis_rig.analysis.drawing.style import write_figure
from odis_rig.analysis.export import save_spectra
from odis_rig.analysis.map_files import write_values
from odis_rig.analysis.maps.table import map_csv, measure_map
from odis_rig.analysis.spectra import Areas, measure_spectra
from odis_rig.core.errors import InputError, Remedy
from odis_rig.live.open_cube import LIVE, QUICK, OpenCube
from odis_rig.live.selection import colour_of
from odis_rig.live.server import Routes
from odis_rig.live.transfers import Download, written
from odis_rig.live.viewer import Viewer
from odis_rig.live.views import LayerRequest, MapChoice, map_of

Suffix = Literal["csv", "png", "pdf", "svg"]


def download_routes(viewer: Viewer) -> Routes:
    def spectra(view: LayerRequest, suffix: Suffix, seen: int | None = None) -> Download:
        opened = saved_cube(viewer, view, seen)
        usable, notes = viewer.some_usable(view)
        areas: Areas = {one.area: one.reference for one in usable.values()}
        found = measure_spectra(opened.cube, areas, inferred=view.inferred)
        found = replace(found, colours=tuple(map(colour_of, usable)))
        name = f"{opened.name}.spectra.{suffix}"
        return written(name, lambda path: save_spectra(found, path), notes)

    def a_map(
        view: LayerRequest, suffix: Suffix | Literal["ome.tiff"], seen: int | None = None
    ) -> Download:
        opened = saved_cube(viewer, view, seen)
        usable, notes = viewer.usable(view)
        made, areas = map_of(view, opened, viewer.selection), [one.area for one in usable.values()]
        assert isinstance(view.layer, MapChoice)

        def write(path: Path) -> None:
            if suffix == "csv":
                path.write_bytes(map_csv(made, measure_map(made, areas)).encode("utf-8-sig"))
            elif suffix == "ome.tiff":
                write_values(made, path, overwrite=False)
            else:
                write_figure(plot_map(made, areas), path, overwrite=False)

        return written(f"{opened.name}.{view.layer.kind}.{suffix}", write, notes)

    return {"POST /api/download/spectra": spectra, "POST /api/download/map": a_map}


def saved_cube(viewer: Viewer, view: LayerRequest, seen: int | None) -> OpenCube:
    """`seen` is the revision of the areas that the page shows."""
    viewer.selection.refuse_unless_seen(seen)
    if view.number == LIVE or view.version == QUICK:
        remedy = Remedy.CAPTURE_AGAIN if view.number == LIVE else Remedy.SAVE_CUBE
        raise InputError("A preview gives no figures or tables.", remedies=[remedy])
    return viewer.open(view)
