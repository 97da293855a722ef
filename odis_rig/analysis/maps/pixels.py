"""Evaluates a formula, and its error, on every usable pixel of a cube."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from odis_rig.analysis.maps import Curves, Layer, Map
from odis_rig.analysis.notes import REMEDIES, cube_notes, error_notes
from odis_rig.analysis.quantities import Compute, Formula
from odis_rig.analysis.quantities.bands import UsableBands
from odis_rig.core.cube import Cube
from odis_rig.core.draws import CODES_PER_UNIT, on_pixels
from odis_rig.core.errors import InputError
from odis_rig.core.shown import of_lit_scene
from odis_rig.core.values import Floats, Mask, Pixels
from odis_rig.files.cubes import AnyCube, labelled
from odis_rig.files.inputs import MAX_STACK_BYTES

_VALUES_AT_ONCE = 2**18
"""The size of a batch, chosen so that intermediate results stay in the processor's cache."""
_LEAST_BANDS = 2
_BLOCK_PX = 6
"""The error draws are propagated for one pixel in each block, which costs as much as the map."""


@dataclass(frozen=True, eq=False)
class PixelSpectra:
    bands: UsableBands
    spectra: Pixels
    """All the cube's bands, of shape (bands, pixels), with the pixels in row-major order."""
    unmeasured: Mask
    """The mask (rows, columns) of the pixels that are left out because they were not measured."""

    @cached_property
    def kept(self) -> Mask:
        """The mask (rows, columns) of the pixels that are in the map."""
        kept = ~self.unmeasured
        if not self.bands.cube.metadata:  # cubes from odis are always finite
            for band in np.flatnonzero(self.bands.used):
                kept &= np.isfinite(self.spectra[band]).reshape(kept.shape)
        return kept

    def at(self, pixels: Pixels) -> Floats:
        """Return the spectra (bands, pixels) at these flat indices."""
        used = np.flatnonzero(self.bands.used)
        return np.array([self.spectra[band, pixels] for band in used], float)

    def batches(self, dtype: type[np.floating] = np.float64) -> Iterator[tuple[slice, Floats]]:
        """Yield the spectra (bands, pixels) in batches, with 0 for pixels that are left out."""
        kept, used = self.kept.ravel(), self.bands.used
        step, bands = (
            max(_VALUES_AT_ONCE // int(used.sum()), 1),
            slice(None) if used.all() else used,
        )
        for start in range(0, len(kept), step):
            span = slice(start, start + step)
            if kept[span].any():
                spectra = self.spectra[bands, span].astype(dtype)
                if not kept[span].all():
                    np.copyto(spectra, 0, where=~kept[span])
                yield span, spectra

    def planes(self, count: int, compute: Compute, dtype: type[np.floating] = np.float64) -> Floats:
        """Return (count, rows, columns). `compute` maps (bands, pixels) to (count, pixels)."""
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

    def too_few_pixels_error(self) -> InputError:
        if self.unmeasured.any():
            return InputError(f"Too few pixels were measured for this map. {REMEDIES}")
        return InputError("Too few pixels hold data for this map. Check the cube.")

    def map(self, formula: Formula) -> Map:
        pixels, cube = replace(self, bands=formula.bands), self.bands.cube
        values, faults = pixels._values(formula)
        layers: dict[bool, list[Layer]] = {False: [], True: []}
        for one, plane, error in zip(
            formula.outputs, values, pixels._errors(formula, values), strict=True
        ):
            layers[one.is_check].append(Layer(one.name, one.unit, plane, error, one.scale))
        blank = int((~pixels.kept & ~self.unmeasured).sum())
        notes = [
            f"The cube has no data in {blank} of its pixels. Such pixels are left out."
        ] * bool(blank)
        notes += [
            f"There is no value in {n} of the pixels, each for this reason: {why}"
            for why, n in faults.items()
            if n
        ]
        shapes = {one.name: one.spectrum / one.spectrum.mean() for one in formula.references}
        wavelengths_nm = formula.bands.wavelengths_nm
        return Map(
            formula.title,
            cube,
            tuple(layers[False]),
            self.unmeasured,
            self.bands.inferred,
            (*formula.bands.notes, *notes),
            formula,
            pixels.kept,
            checks=tuple(layers[True]),
            curves=Curves("References", "mean of 1", wavelengths_nm, shapes) if shapes else None,
            figures=formula.figures,
        )

    def _values(self, formula: Formula) -> tuple[Floats, dict[str, int]]:
        """Return the values, and for each reason the number of pixels that have no value."""
        exact, compute = np.zeros((int(self.bands.used.sum()), 1)), formula.compute()
        with np.errstate(all="ignore"):
            causes = list(formula.faults(exact, exact))

        def with_cause(spectra: Floats) -> Floats:
            faults = list(formula.faults(spectra, exact).values())
            cause = np.select(faults, range(1, len(faults) + 1)) if faults else 0 * spectra[0]
            return np.vstack([compute(spectra), cause])

        planes = self.planes(len(formula.outputs) + 1, with_cause)
        values, cause = planes[:-1], planes[-1]
        np.copyto(values, np.nan, where=(cause > 0) | np.isinf(values))
        return values, {why: int((cause == at).sum()) for at, why in enumerate(causes, start=1)}

    def _errors(self, formula: Formula, values: Floats) -> Sequence[Floats | None]:
        """Propagate the draws for the brightest pixel of each block.

        The errors of the other pixels are scaled from it, by their own expected error and
        brightness.
        """
        cube, shape = self.bands.cube, self.kept.shape
        if cube.draws is None or cube.expected_error is None:
            return [None] * len(values)
        light = self.planes(1, lambda spectra: spectra.sum(axis=0), np.float32)[0]
        tried = _brightest_in_blocks(np.where(np.isfinite(values).all(axis=0), light, -np.inf))
        rows, columns = np.unravel_index(tried.ravel(), shape)
        cells, codes = (rows // cube.draws.cell_px, columns // cube.draws.cell_px), cube.draws.codes
        own = cube.expected_error[rows, columns]
        by_draw = np.moveaxis(codes[()][..., self.bands.used], (2, 3), (0, 1))
        draws = (one[:, cells[0], cells[1]] * (own / CODES_PER_UNIT) for one in by_draw)
        errors: list[Floats | None] = []
        with np.errstate(all="ignore"):
            found = formula.errors(np.nan_to_num(self.at(tried.ravel())), draws)
            for one, plane, at_tried in zip(formula.outputs, values, found, strict=True):
                power = np.float32(1 - (one.degree or 0))
                gains = np.where(own > 0, at_tried / own, 0) * abs(light[rows, columns]) ** power
                error = on_pixels(gains.reshape(tried.shape).astype(np.float32), shape, _BLOCK_PX)
                error = error * cube.expected_error / abs(light) ** power
                error[np.isnan(plane) | np.isinf(error)] = np.nan
                errors.append(None if one.degree is None else error)
        return errors


def _brightest_in_blocks(light: Floats) -> Pixels:
    """Return the flat index of each block's brightest pixel, as (block rows, block columns)."""
    side, (rows, columns) = _BLOCK_PX, light.shape
    padded = np.pad(light, ((0, -rows % side), (0, -columns % side)), constant_values=-np.inf)
    blocks = padded.reshape(len(padded) // side, side, -1, side).swapaxes(1, 2)
    down, right = np.divmod(blocks.reshape(*blocks.shape[:2], -1).argmax(axis=2), side)
    top, left = side * np.indices(down.shape)
    return np.asarray((top + down) * columns + left + right)


def pixel_spectra(cube: Cube | AnyCube, *, inferred: bool) -> PixelSpectra:
    lit_share = (cube := labelled(cube)).measured_share
    cube = cube.read()
    spectra = cube.bands.reshape(len(cube.bands), -1)
    notes = [*cube_notes(cube), *error_notes(cube)]
    used = ~cube.bad & ~cube.weak
    if not cube.metadata:
        used &= [np.isfinite(band).any() for band in spectra]
    if used.sum() < _LEAST_BANDS:
        raise InputError(f"The cube has {used.sum()} usable bands, and a map needs {_LEAST_BANDS}.")
    unmeasured = np.zeros(cube.bands.shape[1:], bool)
    if cube.measured is not None and cube.holds_guesses:
        notes.append(f"The frames confirm the spectra of {of_lit_scene(lit_share or 0)}.")
        if inferred:
            notes.append(
                "The map includes the inferred values of the pixels that were not measured."
            )
        else:
            unmeasured = ~cube.measured
            notes.append(
                "The pixels that were not measured are left out. `inferred=True` includes them."
            )
    return PixelSpectra(UsableBands(cube, used, inferred, tuple(notes)), spectra, unmeasured)
