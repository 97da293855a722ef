"""What the page asks about a cube. It shows and hands over what the commands would give."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from threading import Lock
from typing import Any, Literal

from odis_rig.analysis.export import save_spectra
from odis_rig.analysis.figures import write_figure
from odis_rig.analysis.maps.figure import plot_map
from odis_rig.analysis.maps.saving import write_values
from odis_rig.analysis.maps.table import map_csv, measure_map
from odis_rig.analysis.notes import area_notes, cube_notes, given_notes
from odis_rig.analysis.series import Series
from odis_rig.analysis.series_spectra import measure_series
from odis_rig.analysis.spectra import Measured, measure_spectra
from odis_rig.analysis.tables import area_values
from odis_rig.colour import VISIBLE_NM, band_colours
from odis_rig.core.areas import Area
from odis_rig.core.errors import InputError, OdisError
from odis_rig.files.references import Reference
from odis_rig.live.album import Album
from odis_rig.live.album_routes import album_routes, verdict_values
from odis_rig.live.area_routes import area_routes
from odis_rig.live.layers import cube_layer, map_layer
from odis_rig.live.open_cube import Cubes, OpenCube
from odis_rig.live.selection import Chosen, Selection
from odis_rig.live.server import Picture, Routes
from odis_rig.live.transfers import Download, written
from odis_rig.live.views import MapChoice, View, map_of, parts_of
from odis_rig.live.wording import in_page_words

Suffix = Literal["csv", "png", "pdf", "svg"]


class ViewerRoutes:
    def __init__(self, album: Album, series: Series | None = None) -> None:
        self._album, self._series = album, series
        self._selection = Selection()
        self._cubes = Cubes(album, self._selection)
        self._one_request = Lock()

    def table(self) -> Routes:
        routes: Routes = {
            "POST /api/cube": self.describe,
            "POST /api/layer": self.layer,
            "POST /api/spectra": self.spectra,
            "POST /api/map": self.map_values,
            "POST /api/download/spectra": self.download_spectra,
            "POST /api/download/series": self.download_series,
            "POST /api/download/map": self.download_map,
            **area_routes(self._selection),
        }
        return {
            **{name: self._in_turn(route) for name, route in routes.items()},
            **album_routes(self._album, self._selection),
            "GET /api/marks": self.marks,
        }

    def marks(self, number: int) -> dict[str, object]:
        capture = self._album.capture(number)
        return {"marks": capture.marks.model_dump(), "has_frames": capture.has_frames}

    def describe(self, view: View) -> dict[str, object]:
        opened = self._open(view)
        about, bands = opened.cube.metadata, opened.labelled
        rows, columns = bands.bands.shape[1:]
        return {
            "width": columns,
            "height": rows,
            "area_binning": opened.binning,
            "wavelengths_nm": bands.wavelengths_nm.tolist(),
            "widths_nm": bands.widths_nm.tolist(),
            "weak": bands.weak.tolist(),
            "band_colours": band_colours(bands.wavelengths_nm.clip(*VISIBLE_NM)).tolist(),
            "wavelength_scale": about.wavelength_scale,
            "unit": bands.full_unit,
            "method": about.method,
            "unfinished": about.unfinished,
            "binning": about.binning,
            "simulated": about.simulated,
            "verdict": verdict_values(about.verdict) if about.verdict else None,
            "has_error": bands.expected_error is not None,
            "measured_share": bands.measured_share,
            "holds_guesses": bands.holds_guesses,
            "dispersion_towards": bands.labels.get("dispersion_towards"),
            "resolution": bands.labels.get("resolution"),
            "notes": _worded(cube_notes(bands)),
        }

    def layer(self, view: View) -> Picture:
        opened = self._open(view)
        if not isinstance(view.layer, MapChoice):
            return cube_layer(opened, view)
        made = map_of(view, opened, self._selection)
        parts, shown = parts_of(made, view)
        return map_layer(made, parts[shown])

    def spectra(self, view: View) -> dict[str, object]:
        """An area or a file that does not suit this cube gets a note, and hinders no other."""
        opened, found = self._open(view), {}
        notes = given_notes(opened.labelled)
        for key, one in self._selection.chosen.items():
            if measured := _measure(opened, one, view.inferred, notes):
                found[key] = measured
        return {
            "areas": {key: area_values(one) for key, one in found.items()},
            "notes": _worded([*area_notes([*found.values()]), *notes]),
        }

    def map_values(self, view: View) -> dict[str, object]:
        opened = self._open(view)
        made = map_of(view, opened, self._selection)
        parts, shown = parts_of(made, view)
        areas: dict[int, object] = {}
        for key, one in self._selection.chosen.items():
            with suppress(InputError):  # outside the cube, as its spectrum's note says
                (mapped,) = measure_map(made, [opened.placed(one.area)])
                if made.classes and not shown:
                    areas[key] = {"class": mapped.commonest_class}
                elif not math.isnan((reading := mapped.readings[shown - len(parts)]).mean):
                    error = reading.expected_error
                    areas[key] = {
                        "mean": reading.mean,
                        "unit": reading.unit,
                        "error": error if math.isfinite(error) else None,
                    }
        of_cube = cube_notes(made.cube)
        return {
            "parts": [part.name for part in parts],
            "shown": shown,
            "areas": areas,
            "notes": _worded(note for note in made.notes if note not in of_cube),
        }

    def download_spectra(self, view: View, suffix: Suffix) -> Download:
        opened = self._saved(view)
        spectra = measure_spectra(opened.cube, self._areas(), inferred=view.inferred)
        return written(f"{opened.name}.spectra.{suffix}", lambda path: save_spectra(spectra, path))

    def download_series(self, view: View, suffix: Suffix) -> Download:
        if not self._series:
            raise InputError("No series is open. Run `odis live` on its folder.")
        spectra = measure_series(
            self._series, self._areas(), inferred=view.inferred, advance=self._album.unless_closed
        )
        return written(f"series.{suffix}", lambda path: save_spectra(spectra, path))

    def download_map(self, view: View, suffix: Suffix | Literal["ome.tiff"]) -> Download:
        opened, areas = self._saved(view), self._selection.areas
        made = map_of(view, opened, self._selection)
        assert isinstance(view.layer, MapChoice)
        name = f"{opened.name}.{view.layer.kind}.{suffix}"
        if suffix == "csv":
            return Download(name, map_csv(made, measure_map(made, areas)).encode("utf-8-sig"))

        def write(path: Path) -> None:
            if suffix == "ome.tiff":
                write_values(made, path, overwrite=False)
            else:
                write_figure(plot_map(made, areas), path, overwrite=False)

        return written(name, write)

    def _open(self, view: View) -> OpenCube:
        return self._cubes.open(view.number, view.version)

    def _saved(self, view: View) -> OpenCube:
        if not view.version:
            raise InputError("A quick preview gives no figures. Press “Save full cube” first.")
        return self._open(view)

    def _areas(self) -> dict[Area, Reference | None]:
        if not (chosen := self._selection.chosen.values()):
            raise InputError("No area is chosen. Click a pixel or drag a region first.")
        return {one.area: one.reference for one in chosen}

    def _in_turn(self, route: Callable[..., Any]) -> Callable[..., Any]:
        """Cubes are large, and matplotlib is for one thread at a time."""

        @wraps(route)
        def locked(*arguments: Any, **options: Any) -> Any:
            with self._one_request:
                return route(*arguments, **options)

        return locked


def _measure(opened: OpenCube, one: Chosen, inferred: bool, notes: list[str]) -> Measured | None:
    notes += [one.overlay.fault] if one.overlay and one.overlay.fault else []
    for reference in dict.fromkeys([one.reference, None]):
        try:
            measured = opened.spectrum(one.area, reference, inferred)
        except OdisError as error:
            notes.append(str(error))
        else:
            notes += measured.comparison.notes if measured.comparison else ()
            return measured
    return None


def _worded(notes: Iterable[str]) -> list[str]:
    return [*dict.fromkeys(map(in_page_words, notes))]
