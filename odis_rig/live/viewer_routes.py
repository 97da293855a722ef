"""What the page asks about a cube."""

from collections.abc import Callable
from typing import Literal

from pydantic import NonNegativeInt

from odis_rig.analysis.notes import area_notes
from odis_rig.analysis.regions import area_spectrum
from odis_rig.colour import VISIBLE_NM, band_colours, cube_picture
from odis_rig.core.areas import Rectangle
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.verdict import Verdict
from odis_rig.files.cubes import labelled
from odis_rig.live import pictures
from odis_rig.live.server import Picture, Routes, in_page_words

FindCube = Callable[[int, bool], Cube]
"""From a capture's number, and whether its quick cube is meant."""


def verdict_values(verdict: Verdict) -> dict[str, object]:
    faults = verdict.messages("refused") + verdict.messages("warning")
    return {
        "outcome": verdict.outcome,
        "summary": verdict.summary,
        "faults": [*map(in_page_words, faults)],
    }


def viewer_routes(find_cube: FindCube) -> Routes:
    def describe(number: int = 0, quick: bool = False) -> dict[str, object]:
        cube = find_cube(number, quick)
        about, bands = cube.metadata, labelled(cube)
        return {
            "wavelengths_nm": bands.wavelengths_nm.tolist(),
            "widths_nm": bands.widths_nm.tolist(),
            "weak": bands.weak.tolist(),
            "band_colours": band_colours(bands.wavelengths_nm.clip(*VISIBLE_NM)).tolist(),
            "wavelength_scale": about.wavelength_scale,
            "unit": about.unit,
            "relative_to": bands.labels.get("relative_to"),
            "method": about.method,
            "unfinished": about.unfinished,
            "binning": about.binning,
            "simulated": about.simulated,
            "verdict": verdict_values(about.verdict) if about.verdict else None,
            "has_error": cube.expected_error is not None,
        }

    def layer(
        kind: Literal["colour", "band", "error"],
        band: NonNegativeInt = 0,
        number: int = 0,
        quick: bool = False,
    ) -> Picture:
        cube = find_cube(number, quick)
        if kind == "colour":
            colours = cube_picture(
                cube.bands, cube.metadata.unit, cube.metadata.wavelengths_nm, cube.measured
            )
            return Picture(pictures.png(colours))
        if kind == "band" and band < len(cube.bands):
            top = pictures.full_scale(cube.bands)  # one scale, so that bands can be compared
            return Picture(pictures.band_png(cube.bands[band], top), {"full_scale": top})
        if kind == "error" and cube.expected_error is not None:
            top = pictures.full_scale(cube.expected_error)
            return Picture(pictures.error_png(cube.expected_error, top), {"full_scale": top})
        raise InputError("The cube has no such layer. Choose another.")

    def spectrum(
        x: int, y: int, width: int, height: int, number: int = 0, quick: bool = False
    ) -> dict[str, object]:
        found = area_spectrum(find_cube(number, quick), Rectangle(x, y, width, height))
        if found.withheld:
            raise InputError(" ".join(area_notes([found])))
        return {
            "mean": found.mean.tolist(),
            "spread": found.spread.tolist(),
            "expected_error": found.expected_error,
        }

    return {"GET /api/cube": describe, "GET /api/layer": layer, "GET /api/spectrum": spectrum}
