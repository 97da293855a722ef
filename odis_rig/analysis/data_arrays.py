"""Converts cubes, series and spectra to xarray arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray
from xarray.core import indexing

from odis_rig.analysis.series import Series
from odis_rig.analysis.series_spectra import SeriesSpectra
from odis_rig.analysis.spectra import MeasuredArea, Spectra
from odis_rig.core.values import Pixels
from odis_rig.files.cubes import MAPS, AnyCube, LabelledCube, export_labels
from odis_rig.files.stored_array import Window

_AXES = ("wavelength", "y", "x")
_OF_AREAS = ("expected_error", "measured_share", "pixels", "inferred")


def cube_array(cube: LabelledCube) -> xarray.DataArray:
    maps = {name: (_AXES[1:], plane) for name, plane in cube.maps.items()}
    coords, about = _bands(cube) | _pixels(cube) | maps, export_labels(cube) | dict(cube.labels)
    return xarray.DataArray(cube.bands, coords, _AXES, cube.unit, about)


def series_array(series: Series) -> xarray.DataArray:
    """Return a lazy array, which reads only the parts of the cubes that are indexed."""
    first, shape = series.first, series.first.bands.shape

    def plane(name: str) -> Callable[[AnyCube, Window], Pixels]:
        return lambda cube, window: cube.maps.get(name, np.broadcast_to(np.nan, shape[1:]))[window]

    maps = {
        name: (("time", *_AXES[1:]), _lazy(series, shape[1:], plane(name)))
        for name in MAPS
        if any(name in member.maps for member in series.members)
    }
    bands = _lazy(series, shape, lambda cube, window: cube.bands[window])
    coords = _times(series) | _bands(first) | _pixels(first) | maps
    values = xarray.Dataset({"cube": (("time", *_AXES), bands, series.labels)}, coords)
    return values["cube"].rename(first.unit)


def spectra_array(spectra: Spectra) -> xarray.DataArray:
    areas, axes = spectra.areas, ("area", "wavelength")
    coords = {
        "area": [one.area.name for one in areas],
        "spread": (axes, [one.spread for one in areas]),
        "band_errors": (axes, _band_errors(areas)),
        **{n: ("area", np.array([getattr(one, n) for one in areas], float)) for n in _OF_AREAS},
    }
    about = export_labels(spectra.cube) | {"unit": spectra.unit, "notes": " ".join(spectra.notes)}
    means = [one.mean for one in areas]
    return xarray.DataArray(means, coords | _bands(spectra.cube), axes, "mean", about)


def series_spectra_array(spectra: SeriesSpectra) -> xarray.DataArray:
    first, axes = spectra.first, ("time", "area", "wavelength")
    coords = {
        **_times(spectra.series),
        "area": [one.area.name for one in first.areas],
        "spread": (axes, spectra.gathered("spread")),
        "band_errors": (axes, [*map(_band_errors, spectra.by_cube)]),
        **{name: (axes[:2], spectra.gathered(name)) for name in _OF_AREAS},
    }
    about = spectra.series.labels | {"unit": first.unit, "notes": " ".join(spectra.notes)}
    return xarray.DataArray(spectra.mean, coords | _bands(first.cube), axes, "mean", about)


def _band_errors(areas: Sequence[MeasuredArea]) -> list[Pixels]:
    return [np.nan * one.mean if (own := one.band_errors) is None else own for one in areas]


class _Stack(xarray.backends.BackendArray):
    def __init__(
        self, series: Series, shape: tuple[int, ...], read: Callable[[AnyCube, Window], Pixels]
    ) -> None:
        self.shape, self.dtype = (len(series), *shape), np.dtype(np.float32)
        self._members, self._read = series.members, read

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._values)

    def _values(self, key: tuple[int | slice, ...]) -> Pixels:
        """Read the values at `key`, in which xarray puts only indices and forward slices."""
        chosen = [range(length)[one] for one, length in zip(key, self.shape, strict=True)]
        times, *ranges = (one if isinstance(one, range) else range(one, one + 1) for one in chosen)
        values = np.empty([len(one) for one in (times, *ranges)], self.dtype)
        window = tuple(slice(one.start, one.stop) for one in ranges)
        steps = tuple(slice(None, None, one.step) for one in ranges)
        for index, time in enumerate(times if values.size else ()):
            values[index] = self._read(self._members[time].open(), window)[steps]
        return values.reshape([len(one) for one in chosen if isinstance(one, range)])


def _lazy(series: Series, shape: tuple[int, ...], read: Callable[[AnyCube, Window], Pixels]) -> Any:
    return indexing.LazilyIndexedArray(_Stack(series, shape, read))


def _bands(cube: AnyCube) -> dict[str, Any]:
    return {
        "wavelength": ("wavelength", cube.wavelengths_nm, {"units": "nm"}),
        "fwhm": ("wavelength", cube.widths_nm, {"units": "nm"}),
        **({"bad": ("wavelength", cube.bad)} if cube.bad.any() else {}),
    }


def _pixels(cube: AnyCube) -> dict[str, Any]:
    return {name: range(count) for name, count in zip("yx", cube.bands.shape[1:], strict=True)}


def _times(series: Series) -> dict[str, Any]:
    coords = {name: ("time", *one) for name, one in series.coordinates.items()}
    if start := series.elapsed_s is not None and series.members[0].time:
        utc = np.datetime64(round(1000 * start.timestamp()), "ms")
        times = utc + np.array(coords["time"][1], "timedelta64[ms]")
        coords["time"] = ("time", times.astype("datetime64[ns]"), {"time_zone": "UTC"})
    return coords
