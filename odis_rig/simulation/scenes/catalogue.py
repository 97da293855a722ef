"""Scenes by name, or from a cube file whose values are taken as relative reflectance."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from odis_rig.core.bands import PAPER_BANDS, Bands
from odis_rig.core.camera import Region
from odis_rig.core.dispersion import Axis
from odis_rig.core.errors import InputError, MissingOptionError
from odis_rig.core.values import Floats, Pixels
from odis_rig.files.cubes import LabelledCube
from odis_rig.simulation.options import SCENE_NAMES
from odis_rig.simulation.scenes import samples, targets
from odis_rig.simulation.scenes.still_life import still_life
from odis_rig.simulation.scenes.surface import MARGIN_PX, Surface
from odis_rig.simulation.spectra import WAVELENGTHS_NM, WHITE_REFLECTANCE, continued, sensitivity

MAX_BANDS = 256


def load_scene(scene: str, field: Region, axis: Axis, bands: Bands = PAPER_BANDS) -> Surface:
    """Load a built-in scene or a cube file, scaled to fill `field`, for these bands."""
    shape, name = (field.rows, field.columns), plain_name(scene)
    if name in SCENE_NAMES:
        surface = _drawn(name, shape, axis, bands)
    elif scene and Path(scene).exists():
        surface = _read_scene(Path(scene), shape, bands)
    else:
        raise InputError(
            f"{scene!r} is neither a file nor a simulated scene. "
            f"Give a cube file, or one of: {', '.join(SCENE_NAMES)}."
        )
    return replace(surface, top=field.top - MARGIN_PX, left=field.left - MARGIN_PX)


def load_final_scene(scene: str, field: Region, bands: Bands) -> Surface | None:
    """Load the final state of a scene that changes. Return None for any other scene."""
    if plain_name(scene) != "changing":
        return None
    surface = _in_range(samples.changing((field.rows, field.columns), changed=True), bands)
    return replace(surface, top=field.top - MARGIN_PX, left=field.left - MARGIN_PX)


def plain_name(scene: str) -> str:
    return scene.lower().replace("_", "-").replace(" ", "-")


@lru_cache(maxsize=3)
def _drawn(name: str, shape: tuple[int, int], axis: Axis, bands: Bands) -> Surface:
    if name == "chart":  # Its reflectances are known over a wider range.
        return targets.chart(shape, bands.stretched(WAVELENGTHS_NM))
    surface = {
        "still-life": lambda: still_life(shape),
        "pinholes": lambda: targets.pinholes(shape),
        "slits": lambda: targets.slits(shape, axis),
        "flat": lambda: targets.uniform(shape, 1),
        "light-trap": lambda: targets.light_trap(shape),
        "white-tile": lambda: targets.white_tile(shape),
        "edge-tile": lambda: targets.edge_tile(shape, axis),
        "dark": lambda: targets.uniform(shape, 0),
        "plain": lambda: samples.plain(shape),
        "chips": lambda: samples.chips(shape, samples.BLACK_REFLECTANCE),
        "chips-on-paper": lambda: samples.chips(shape, WHITE_REFLECTANCE),
        "beads": lambda: samples.beads(shape),
        "changing": lambda: samples.changing(shape, changed=False),
        "thin-film": lambda: samples.thin_film(shape),
    }[name]()
    return _in_range(surface, bands)


def _in_range(surface: Surface, bands: Bands) -> Surface:
    spectra = continued(surface.spectra, WAVELENGTHS_NM, bands.stretched(WAVELENGTHS_NM))
    return replace(surface, spectra=spectra)


def _read_scene(path: Path, shape: tuple[int, int], grid: Bands) -> Surface:
    from odis_rig.files.cubes.any_format import read_any_cube  # tifffile is slow to import

    try:
        cube = read_any_cube(path).without_bad_bands()
    except MissingOptionError as error:
        raise InputError(
            f"{error} Pass that to `odis export`, and use the file that it writes as the scene."
        ) from error
    _check(path, cube, grid)
    bands, wavelengths_nm = _in_energy(cube, grid), cube.wavelengths_nm
    at_nm, detected = grid.stretched(WAVELENGTHS_NM), sensitivity(grid)
    spectra = np.array([np.interp(at_nm, wavelengths_nm, one) for one in np.eye(len(bands))])
    shares = spectra @ detected / detected.sum()
    seen = np.flatnonzero(shares > 1e-6)
    maps = np.stack([_fill_field(bands[index], shape) for index in seen])
    field = maps[:, MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX]
    brightest = np.einsum("b,brc->rc", shares[seen].astype(np.float32), field).max()
    if brightest <= 0:
        raise InputError(
            f"{path} is black from {grid.first_nm:g} to {grid.last_nm:g} nm. "
            "For darkness, use the scene 'dark'."
        )
    maps *= WHITE_REFLECTANCE / brightest
    return Surface(maps, spectra[seen])


def _in_energy(cube: LabelledCube, bands: Bands) -> Pixels:
    if cube.unit == "sensor signal":  # The filter and the silicon must not act twice.
        nearest = abs(cube.wavelengths_nm[:, None] - bands.centres_nm).argmin(axis=1)
        per_energy = (bands.sums(bands.stretched(WAVELENGTHS_NM)) @ sensitivity(bands))[nearest]
    elif cube.unit == "relative radiance (photons)":
        per_energy = cube.wavelengths_nm
    else:
        return cube.bands
    return np.asarray(cube.bands / per_energy.astype(np.float32)[:, None, None])


def _check(path: Path, cube: LabelledCube, bands: Bands) -> None:
    first_nm, last_nm = bands.ends_nm
    centres_nm, halves_nm = cube.wavelengths_nm, cube.widths_nm / 2
    if len(cube.bands) > MAX_BANDS:
        remedy = f"it has {len(cube.bands)} bands, and must have at most {MAX_BANDS}"
    elif not -1e38 < float(cube.bands.min()) <= float(cube.bands.max()) < 1e38:  # as float32 too
        remedy = "all its values must be finite numbers"
    elif (centres_nm - halves_nm)[0] > first_nm or (centres_nm + halves_nm)[-1] < last_nm:
        remedy = f"its bands must span {first_nm:g} to {last_nm:g} nm"
    else:
        return
    raise InputError(f"Cannot use {path} as a scene: {remedy}.")


def _fill_field(band: Pixels, shape: tuple[int, int]) -> Floats:
    """Scale the band to cover the field, and mirror it where the margin needs more."""
    plane = band.astype(np.float32).clip(min=0)
    zoom = max(wanted / side for wanted, side in zip(shape, plane.shape, strict=True))
    if abs(zoom - 1) < 0.05:  # Not worth the blur of resampling.
        zoom = 1
    for axis, wanted in enumerate(shape):
        # Cropping first keeps a long, thin cube from growing without bound.
        excess = max(plane.shape[axis] - int((wanted + 2 * MARGIN_PX) / zoom) - 2, 0) // 2
        plane = plane.take(range(excess, plane.shape[axis] - excess), axis)
    rows, columns = (round(side * zoom) for side in plane.shape)
    plane = np.asarray(Image.fromarray(plane).resize((columns, rows), Image.Resampling.BILINEAR))
    for axis, wanted in enumerate(shape):
        side, drawn = plane.shape[axis], wanted + 2 * MARGIN_PX
        mirrored = (np.arange(drawn) + (side - drawn) // 2) % (2 * side)
        plane = plane.take(np.minimum(mirrored, 2 * side - 1 - mirrored), axis)
    return plane
