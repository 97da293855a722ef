"""One number for each area, followed through a series."""

from dataclasses import dataclass, replace

import numpy as np

from odis_rig.analysis.maps import Map
from odis_rig.analysis.maps.angles import angle_map
from odis_rig.analysis.maps.lab import colour_difference_map
from odis_rig.analysis.maps.request import MapRequest
from odis_rig.analysis.series_spectra import SeriesSpectra
from odis_rig.analysis.wavelengths import bands_at, span_of
from odis_rig.core.areas import Point
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats
from odis_rig.files.cubes import AnyCube

_USAGE = "`track=` takes mean, 550, 500:600, a ratio such as 620/540, angle or delta-e"
_CHANGES = {
    "angle": (angle_map, "Spectral angle", "degrees"),
    "delta-e": (colour_difference_map, "Colour difference", "CIEDE2000"),
}


@dataclass(frozen=True, eq=False)
class Track:
    quantity: str
    unit: str
    values: Floats
    """(cube, area), NaN where the area has no values."""
    expected_error: Floats
    """The same, NaN where the cube has none."""

    @property
    def label(self) -> str:
        return f"{self.quantity} [{self.unit}]"


def track_series(spectra: SeriesSpectra, track: str | float | None = None) -> Track:
    """The mean of all bands, by default.

    Or a band (550), the mean of some ("500:600"), a ratio ("620/540"), or the "angle" or "delta-e"
    from the first spectrum that each area has.
    """
    text, cube = str(track or "mean").strip().lower(), spectra.first.cube
    if text in _CHANGES:
        return _change(spectra, text)
    if "/" in text:
        made = MapRequest(ratio=text).make(_as_pixels(spectra, slice(None)))
        return Track(made.layers[0].name, "ratio", *_planes(made))
    used = ~(cube.weak | cube.bad) if text == "mean" else bands_at(text, cube, _USAGE)
    means = spectra.mean
    if (has_data := used & np.isfinite(means).any(axis=(0, 1))).any():
        used = has_data
    name = f"{'Mean of' if used.sum() > 1 else 'At'} {span_of(used, cube)}"
    # The bands err together, so their mean is no surer than one of them.
    return Track(name, spectra.first.unit, means[..., used].mean(axis=-1), spectra.expected_error)


def _change(spectra: SeriesSpectra, kind: str) -> Track:
    make, name, unit = _CHANGES[kind]
    if spectra.first.normalised and kind == "delta-e":
        raise InputError("A colour needs the spectrum's level. Leave out `normalise=`.")
    is_lit = np.nansum(spectra.mean, axis=-1) > 0
    planes = np.full((2, *is_lit.shape), np.nan)
    for area in np.flatnonzero(is_lit.any(axis=0)):
        column = slice(area, area + 1)
        start = Point(0, int(is_lit[:, area].argmax()))
        planes[..., column] = _planes(make(_as_pixels(spectra, column), start))
    return Track(f"{name} from the start", unit, *planes)


def _as_pixels(spectra: SeriesSpectra, areas: slice) -> AnyCube:
    """A row for each cube and a column for each area, so that a track is a map's own arithmetic."""
    measured = spectra.gathered("withheld")[:, areas] == 0
    means = spectra.mean[:, areas]
    return replace(
        spectra.first.cube,
        bands=np.moveaxis(means, -1, 0),
        bad_bands=tuple(np.flatnonzero(np.isnan(means[measured]).any(axis=0)).tolist()),
        expected_error=spectra.expected_error[:, areas],
        measured=measured,
    )


def _planes(made: Map) -> tuple[Floats, Floats]:
    (layer,) = made.layers
    assert layer.expected_error is not None
    return layer.values, np.where(np.isnan(layer.values), np.nan, layer.expected_error)
