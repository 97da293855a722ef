"""Routes for a whole series: a quantity against time, and its files."""

import math
from dataclasses import replace
from pathlib import Path

from odis_rig.analysis.export import save_spectra
from odis_rig.analysis.series import open_series
from odis_rig.analysis.series_spectra import SeriesSpectra, measure_series
from odis_rig.analysis.tracks import track_series
from odis_rig.core.areas import Area
from odis_rig.core.errors import InputError, Remedy
from odis_rig.core.values import Floats
from odis_rig.files.tables.spectra import Reference
from odis_rig.live.album import recipe_of, versions_of
from odis_rig.live.download_routes import Suffix, saved_cube
from odis_rig.live.messages import Message
from odis_rig.live.open_cube import Recent
from odis_rig.live.selection import colour_of
from odis_rig.live.server import Routes
from odis_rig.live.transfers import Download, written
from odis_rig.live.viewer import Viewer
from odis_rig.live.views import LayerRequest, typed_quantity


class SeriesRoutes:
    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self._measured = Recent(1)

    def table(self) -> Routes:
        return {"POST /api/track": self.track, "POST /api/download/series": self.download}

    def track(self, view: LayerRequest, track: str = "mean") -> dict[str, object]:
        spectra, keys, numbers, notes = self._measure(view, None)
        found, elapsed_s = track_series(spectra, typed_quantity(track)), spectra.series.elapsed_s
        return {
            "label": found.label,
            "numbers": numbers,
            "elapsed_s": None if elapsed_s is None else elapsed_s.tolist(),
            "areas": {
                key: {
                    "values": _listed(found.values[:, column]),
                    "errors": _listed(found.expected_error[:, column]),
                }
                for column, key in enumerate(keys)
            },
            "cautions": notes,
        }

    def download(
        self, view: LayerRequest, suffix: Suffix, track: str | None = None, seen: int | None = None
    ) -> Download:
        spectra, _, _, notes = self._measure(view, seen)
        tracked = typed_quantity(track) if track else None
        return written(
            f"series.{suffix}", lambda path: save_spectra(spectra, path, track=tracked), notes
        )

    def _measure(
        self, view: LayerRequest, seen: int | None
    ) -> tuple[SeriesSpectra, list[int], list[int], list[Message]]:
        """Return the spectra, the area keys, the capture numbers, and notes on omissions."""
        viewer = self._viewer
        recipe = recipe_of(saved_cube(viewer, view, seen).cube.metadata)
        cubes, notes = self._cubes_like(view.number, recipe)
        usable, of_areas = viewer.some_usable(view)
        areas: dict[Area, Reference | None] = {one.area: one.reference for one in usable.values()}

        def measure() -> SeriesSpectra:
            with viewer.album.progress.of("Measuring the series") as advance:
                found = measure_series(
                    open_series([*cubes]), areas, inferred=view.inferred, advance=advance
                )
            return replace(found, first=replace(found.first, colours=tuple(map(colour_of, usable))))

        files = [(path, path.stat().st_mtime_ns) for path in cubes]
        spectra = self._measured.get((*files, *usable, *areas.items(), view.inferred), measure)
        numbers = [cubes[Path(member.name)] for member in spectra.series.members]
        return spectra, [*usable], numbers, [*notes, *of_areas]

    def _cubes_like(self, number: int, recipe: str) -> tuple[dict[Path, int], list[Message]]:
        """For each capture, prefer its newest cube with the same marks as the cube on view."""
        album = self._viewer.album
        members = album.series_of(album.capture(number))
        if len(members) < 2:
            raise InputError("This cube is not part of a series. Open a folder of cubes.")
        cubes, unlike = {}, 0
        for capture, versions in zip(members, versions_of(members), strict=True):
            if saved := [*versions.values()]:
                alike = [one for one in saved if recipe_of(one[1]) == recipe]
                unlike += not alike
                cubes[(alike or saved)[-1][0]] = album.captures.index(capture)
        faults = {
            f"of {len(members)} cubes had other marks than the cube on view.": unlike,
            f"of {len(members)} captures had no cube to include.": len(members) - len(cubes),
        }
        notes = [Message(f"{n} {text}", (Remedy.SAVE_SERIES,)) for text, n in faults.items() if n]
        return cubes, notes


def _listed(values: Floats) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]
