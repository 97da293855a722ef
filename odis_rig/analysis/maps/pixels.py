"""What every map starts from: the pixels and the bands of a cube that can be relied on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from odis_rig.analysis.maps import Curves, Layer, Map
from odis_rig.analysis.notes import REMEDIES, cube_notes
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.shown import of_lit_scene
from odis_rig.core.values import Floats, Mask, Pixels
from odis_rig.files.cubes import AnyCube, labelled
from odis_rig.files.inputs import MAX_STACK_BYTES

_VALUES_AT_ONCE = 2**18
"""So that each step finds the last one's result in the processor's cache."""
_LEAST_BANDS = 2


@dataclass(frozen=True, eq=False)
class PixelSpectra:
    cube: AnyCube
    spectra: Pixels
    """(band, pixel): all the cube's bands, with its pixels in reading order."""
    used: Mask
    """The bands that count."""
    unmeasured: Mask
    """(row, column)."""
    inferred: bool
    notes: tuple[str, ...]

    @property
    def wavelengths_nm(self) -> Floats:
        return self.cube.wavelengths_nm[self.used]

    @property
    def expected_error(self) -> Floats | None:
        """(row, column), with NaN where a pixel is left out."""
        error = self.cube.expected_error
        return None if error is None else np.where(self.kept, error, np.float32("nan"))

    @cached_property
    def kept(self) -> Mask:
        """(row, column): the pixels that are in the map."""
        kept = ~self.unmeasured
        if not self.cube.metadata:  # our own cubes are finite
            for band in np.flatnonzero(self.used):
                kept &= np.isfinite(self.spectra[band]).reshape(kept.shape)
        return kept

    def narrowed(self, used: Mask, notes: Sequence[str] = ()) -> "PixelSpectra":
        return replace(self, used=self.used & used, notes=(*self.notes, *notes))

    def at(self, pixels: Pixels) -> Floats:
        """The (band, pixel) spectra at these indices."""
        return np.array([self.spectra[band, pixels] for band in np.flatnonzero(self.used)], float)

    def batches(self, dtype: type[np.floating] = np.float64) -> Iterator[tuple[slice, Floats]]:
        """The (band, pixel) spectra, a few at a time, with 0 for pixels that are left out."""
        kept, step = self.kept.ravel(), max(_VALUES_AT_ONCE // int(self.used.sum()), 1)
        bands = slice(None) if self.used.all() else self.used
        for start in range(0, len(kept), step):
            span = slice(start, start + step)
            if kept[span].any():
                spectra = self.spectra[bands, span].astype(dtype)
                if not kept[span].all():
                    np.copyto(spectra, 0, where=~kept[span])
                yield span, spectra

    def planes(
        self,
        count: int,
        compute: Callable[[Floats], Floats],
        dtype: type[np.floating] = np.float64,
    ) -> Floats:
        """(count, row, column), where `compute` turns (band, pixel) into (count, pixel)."""
        if 4 * count * self.kept.size > MAX_STACK_BYTES:
            raise InputError(
                f"This map would take over {MAX_STACK_BYTES // 2**30} GiB. Ask for fewer layers, "
                "or crop the cube."
            )
        planes = np.full((count, self.kept.size), np.nan, np.float32)
        kept = self.kept.ravel()
        with np.errstate(all="ignore"):
            for span, spectra in self.batches(dtype):
                np.copyto(planes[:, span], compute(spectra), where=kept[span])
        return planes.reshape(count, *self.kept.shape)

    def error_of_sum(self, weights: Floats) -> Floats | None:
        """Of a weighted sum of the bands. They err together in an unknown way: take the worst."""
        error = self.expected_error
        return None if error is None else error * np.float32(abs(weights).sum())

    def nothing_to_study(self) -> InputError:
        if self.unmeasured.any():
            return InputError(f"Too few pixels were measured for this map. {REMEDIES}")
        return InputError("Too few pixels hold data for this map. Check the cube.")

    def curves(self, title: str, unit: str, names: Sequence[str], spectra: Floats) -> Curves:
        return Curves(title, unit, self.wavelengths_nm, dict(zip(names, spectra, strict=True)))

    def map(
        self,
        title: str,
        layers: Sequence[Layer],
        *,
        notes: Sequence[str] = (),
        classes: Sequence[str] = (),
        checks: Sequence[Layer] = (),
        curves: Curves | None = None,
        figures: Mapping[str, float] | None = None,
    ) -> Map:
        blank = int((~self.kept & ~self.unmeasured).sum())
        return Map(
            title,
            self.cube,
            tuple(layers),
            self.unmeasured,
            self.inferred,
            (
                *self.notes,
                *[f"{blank} pixels hold no data, and are left out."] * bool(blank),
                *notes,
            ),
            tuple(classes),
            tuple(checks),
            curves,
            figures or {},
        )


def pixel_spectra(cube: Cube | AnyCube, *, inferred: bool) -> PixelSpectra:
    cube = labelled(cube)
    bands, lit_share = cube.bands[()], cube.measured_share
    cube, spectra = replace(cube, bands=bands), bands.reshape(len(bands), -1)
    notes = cube_notes(cube)
    used = ~cube.bad & ~cube.weak
    if not cube.metadata:
        used &= [np.isfinite(band).any() for band in spectra]
    if used.sum() < _LEAST_BANDS:
        raise InputError(f"The cube has {used.sum()} usable bands, and a map needs {_LEAST_BANDS}.")
    unmeasured = np.zeros(bands.shape[1:], bool)
    if cube.measured is not None and (share := 1 - cube.measured.mean()):
        count = np.count_nonzero(~cube.measured)
        amount = f"{share:.0%} of the" if 0.01 < share < 0.99 else f"{count} of {unmeasured.size}"
        notes.append(f"The frames show {of_lit_scene(lit_share or 0)}.")
        if inferred:
            notes.append(f"Inferred: {amount} pixels were not measured, and are included.")
        else:
            unmeasured = ~cube.measured
            notes.append(
                f"{amount} pixels were not measured, and are left out. `inferred=True` "
                "includes them."
            )
    return PixelSpectra(cube, spectra, used, unmeasured, inferred, tuple(notes))
