"""Routes for one cube. They give the same values as the commands."""

import math
from collections.abc import Iterable
from contextlib import suppress

from pydantic import NonNegativeInt

from odis_rig.analysis.maps.table import measure_map
from odis_rig.analysis.notes import cube_notes, for_readers, given_notes, listed
from odis_rig.analysis.tables import area_values
from odis_rig.colour import VISIBLE_NM, band_colours, drawn_as_nm
from odis_rig.core.errors import InputError, Remedy
from odis_rig.live.layers import cube_layer, map_layer
from odis_rig.live.messages import Message
from odis_rig.live.server import Picture, Routes
from odis_rig.live.viewer import Viewer
from odis_rig.live.views import LayerRequest, MapChoice, map_of, parts_of


class ViewerRoutes:
    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer

    def table(self) -> Routes:
        return {
            "POST /api/cube": self.describe,
            "POST /api/layer": self.layer,
            "POST /api/spectra": self.spectra,
            "POST /api/map": self.map_values,
            "POST /api/probe": self.probe,
        }

    def describe(self, view: LayerRequest) -> dict[str, object]:
        opened = self._viewer.open(view)
        about, bands = opened.cube.metadata, opened.labelled
        rows, columns = bands.bands.shape[1:]
        cautions = [*map(Message.of_finding, about.verdict.faults if about.verdict else ())]
        if bands.weak.any():
            weak_nm = ", ".join(f"{nm:g}" for nm in bands.wavelengths_nm[bands.weak])
            cautions.append(Message(f"There is too little light at {weak_nm} nm."))
        return {
            "width": columns,
            "height": rows,
            "area_binning": opened.binning,
            "wavelengths_nm": bands.wavelengths_nm.tolist(),
            "widths_nm": bands.widths_nm.tolist(),
            "weak": bands.weak.tolist(),
            "band_colours": band_colours(
                drawn_as_nm(bands.wavelengths_nm).clip(*VISIBLE_NM)
            ).tolist(),
            "wavelength_scale": about.wavelength_scale,
            "unit": bands.full_unit,
            "method": about.method,
            "unfinished": about.unfinished,
            "binning": about.binning,
            "simulated": about.simulated,
            "has_error": bands.expected_error is not None,
            "measured_share": bands.measured_share,
            "holds_guesses": bands.holds_guesses,
            "dispersion_towards": bands.labels.get("dispersion_towards"),
            "resolution": bands.labels.get("resolution"),
            "cautions": cautions,
            "given": " ".join(given_notes(bands)),
        }

    def layer(self, view: LayerRequest) -> Picture:
        opened = self._viewer.open(view)
        if not isinstance(view.layer, MapChoice):
            return cube_layer(opened, view)
        made = map_of(view, opened, self._viewer.selection)
        parts, shown = parts_of(made, view)
        return map_layer(made, parts[shown])

    def spectra(self, view: LayerRequest) -> dict[str, object]:
        found, faults = self._viewer.measure(view)
        cautions = []
        if withheld := [one.area.name for one in found.values() if one.withheld]:
            text = f"Less than half was measured in {listed(withheld)}."
            cautions.append(Message(text, (Remedy.ADD_CARDS, Remedy.SHOW_INFERRED)))
        compared = (one.comparison for one in found.values() if one.comparison)
        return {
            "areas": {key: area_values(one) for key, one in found.items()},
            "faults": faults,
            "cautions": cautions,
            "notes": _plain(note for one in compared for note in one.notes),
        }

    def map_values(self, view: LayerRequest) -> dict[str, object]:
        opened, selection = self._viewer.open(view), self._viewer.selection
        made = map_of(view, opened, selection)
        parts, shown = parts_of(made, view)
        areas: dict[int, object] = {}
        for key, one in selection.chosen.items():
            with suppress(InputError):  # outside the cube, as its spectrum's fault says
                (mapped,) = measure_map(made, [opened.placed(one.area)])
                if made.classes and not shown:
                    areas[key] = {"class": mapped.commonest_class}
                elif not math.isnan((reading := mapped.readings[shown - len(parts)]).mean):
                    areas[key] = _reading(reading.mean, reading.expected_error, reading.unit)
        of_cube = cube_notes(made.cube)
        return {
            "parts": [part.name for part in parts],
            "shown": shown,
            "areas": areas,
            "notes": _plain(note for note in made.notes if note not in of_cube),
        }

    def probe(self, view: LayerRequest, x: NonNegativeInt, y: NonNegativeInt) -> dict[str, object]:
        """Return one pixel of the layer on view. For the colour picture, use `view.band`."""
        opened = self._viewer.open(view)
        cube, pixel = opened.cube, (y // opened.binning, x // opened.binning)
        bands, rows, columns = cube.bands.shape
        if not (view.band < bands and pixel[0] < rows and pixel[1] < columns):
            raise InputError("The cube has no such pixel or band. Choose another.")
        is_inferred = cube.measured is not None and not cube.measured[pixel]
        if is_inferred and not view.inferred:
            return {"withheld": True}
        values, errors, unit = cube.bands[view.band], cube.expected_error, ""
        if isinstance(view.layer, MapChoice):
            made = map_of(view, opened, self._viewer.selection)
            parts, shown = parts_of(made, view)
            values, errors, unit = (
                parts[shown].values,
                parts[shown].expected_error,
                parts[shown].unit,
            )
            if made.classes and not shown and math.isfinite(values[pixel]):
                return {"class": made.classes[int(values[pixel])], "inferred": is_inferred}
        elif view.layer == "error" and errors is not None:
            values, errors = errors, None
        if not math.isfinite(values[pixel]):
            return {}
        error = math.nan if errors is None else errors[pixel]
        return _reading(values[pixel], error, unit) | {"inferred": is_inferred}


def _reading(value: float, error: float, unit: str) -> dict[str, object]:
    return {
        "mean": float(value),
        "error": float(error) if math.isfinite(error) else None,
        "unit": unit,
    }


def _plain(notes: Iterable[str]) -> list[str]:
    return for_readers([*dict.fromkeys(notes)])
