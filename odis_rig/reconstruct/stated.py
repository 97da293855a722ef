"""What the user says about a scene: its range of light, known areas, materials and white."""

import hashlib
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from odis_rig.core.areas import Area, pixels_of
from odis_rig.core.bands import Bands
from odis_rig.core.calibration import CalibrationValues, Part
from odis_rig.core.cube import StatedArea
from odis_rig.core.errors import InputError
from odis_rig.core.pair import Pair
from odis_rig.core.units import checked_band_nm, parse_band_nm
from odis_rig.core.values import Floats, check_fields
from odis_rig.files.library import SavedSpectrum, library_files, read_library
from odis_rig.files.references import Reference, read_reference
from odis_rig.files.regions.typed import area_files, parse_area, read_region_files
from odis_rig.files.tables.tile import checked_tile, read_tile, tile_in_bands

WHITE: Literal["white"] = "white"
MAX_KNOWN_AREAS = 64
MAX_MATERIALS = 12
KnownSpectrum = Reference | Literal["white"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Stated:
    """What is known about a scene, for `reconstruct_pair`.

    Areas are in the PAN frame's pixels, for a preview too.

    Parameters
    ----------
    band_nm : (float, float), optional
        A filter or the source limits the light to this range. It replaces the capture's own.
    known : mapping of area to Reference or "white", optional
        Each area's spectrum, in the cube's unit. Its level does not matter.
    materials : sequence of spectra, optional
        What `read_library` or `read_reference` gives: up to 12 spectra in the cube's unit, whose
        levels do not matter. The scene is fitted as a sum of them, with no negative amount. The
        cube then has `abundances` of shape (materials, rows, columns), in this order.
        It cannot be combined with `known`.
    white : area, optional
        Gives reflectance against this area, whatever response is stored.
    tile : float, array of shape (bands,) or Reference, optional
        That white's reflectance. Unless it is given, it counts as 1.
    sensor_signal : bool
        Leaves the stored response out.
    same_light : bool
        The light is that of the stored white reference, however old that is.
    files : tuple of Path
        The files that all this was read from, which no output may replace.

    Raises
    ------
    OdisError
        If a value is of the wrong kind, or two of them contradict each other.

    Examples
    --------
    >>> stated = odis.Stated(materials=odis.read_library("dyes.csv"))
    >>> cube = odis.reconstruct_pair(pair, stated=stated)
    >>> names = [material.name for material in cube.metadata.materials]
    >>> amounts = dict(zip(names, cube.abundances))
    """

    band_nm: tuple[float, float] | None = None
    known: Mapping[Area, KnownSpectrum] = field(default_factory=dict)
    materials: Sequence[Reference | SavedSpectrum] = ()
    white: Area | None = None
    tile: Reference | float | Floats | None = None
    sensor_signal: bool = False
    same_light: bool = False
    files: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        self._check_types()
        if self.band_nm is not None:
            object.__setattr__(self, "band_nm", checked_band_nm(self.band_nm))
        if self.white and self.sensor_signal:
            raise InputError(
                "`white=` gives reflectance, and `sensor_signal=True` none. Choose one of them."
            )
        if self.same_light and (self.white or self.sensor_signal):
            raise InputError(
                "`same_light=True` uses the stored white reference, which `white=` and "
                "`sensor_signal=True` leave out. Choose one of them."
            )
        if self.tile is not None:
            if self.white is None:
                raise InputError("`tile=` is the reflectance of `white=`. Give that area too.")
            if not isinstance(self.tile, Reference):
                object.__setattr__(self, "tile", checked_tile(self.tile, "`tile=`"))
        _check_count(len(self.known))
        if self.materials and self.known:
            raise InputError(
                "`materials=` gives the spectra of the whole scene, so `known=` cannot be used "
                "with it. Add the known area's spectrum to the materials, and leave out `known=`."
            )
        _check_materials(self.materials)

    def _check_types(self) -> None:
        known = self.known if isinstance(self.known, Mapping) else {}
        for area in (*known, *([] if self.white is None else [self.white])):
            if not isinstance(area, Area):
                raise InputError(
                    f"{area!r} is no area. For `known=` and `white=`, give a Rectangle or its like."
                )
        for area, spectrum in known.items():
            if not isinstance(spectrum, Reference) and not np.array_equal(spectrum, WHITE):
                raise InputError(
                    f"The known area {area.name} needs {WHITE!r}, or what `read_reference` gives."
                )
        if not isinstance(self.materials, list | tuple) or not all(
            isinstance(one, Reference | SavedSpectrum) for one in self.materials
        ):
            raise InputError("`materials=` needs a list of spectra, such as `read_library` gives.")
        object.__setattr__(self, "materials", tuple(self.materials))
        with suppress(TypeError, ValueError):  # which the next line words
            if self.tile is not None:
                object.__setattr__(self, "tile", np.asarray(self.tile, np.float64))
        check_fields(self)

    def applied_to(self, pair: Pair) -> Pair:
        """With the band, and without a response whose lamp would mislead the solver."""
        values = pair.calibration.values
        if self.band_nm:
            values = values.model_copy(update={"band_nm": self.band_nm})
        values.bands.check_light_range(values.band_nm)
        if self.white or self.sensor_signal:
            values = without_response(values)
        return replace(pair, calibration=replace(pair.calibration, values=values))

    def tile_in(self, bands: Bands) -> Floats | None:
        return None if self.tile is None else tile_in_bands(self.tile, bands)

    def known_records(self, pair: Pair) -> tuple[StatedArea, ...]:
        shape, bands, records = pair.pan.shape, pair.calibration.values.bands, []
        for area, known in self.known.items():
            if isinstance(known, Reference):
                values = known.spectrum.means(*bands.spans_nm())
                records.append(_record(area, shape, known.name, values, known.spectrum.quantity))
            else:
                records.append(_record(area, shape, WHITE, np.ones(bands.count)))
        return tuple(records)

    def materials_sha256(self) -> str | None:
        if not self.materials:
            return None
        checksum = hashlib.sha256()
        for one in self.materials:
            table = one.spectrum if isinstance(one, Reference) else one
            unit = one.spectrum.quantity if isinstance(one, Reference) else one.unit
            described = one.name, unit, table.wavelengths_nm.tolist(), table.values.tolist()
            checksum.update(ascii(described).encode())
        return checksum.hexdigest()

    def white_record(self, pair: Pair) -> StatedArea | None:
        if self.white is None:
            return None
        name, tile = (WHITE, 1.0) if self.tile is None else ("tile", self.tile)
        return _record(
            self.white, pair.pan.shape, name, tile_in_bands(tile, pair.calibration.values.bands)
        )


def without_response(values: CalibrationValues) -> CalibrationValues:
    sources = {part: name for part, name in values.sources.items() if part is not Part.RESPONSE}
    return values.model_copy(update={"response": None, "sources": sources})


def read_stated(
    *,
    band: str | None = None,
    known: Sequence[str] = (),
    columns: Sequence[str] = (),
    materials: Path | None = None,
    white: str | None = None,
    tile: str | None = None,
    sensor_signal: bool = False,
    same_light: bool = False,
    region_files: Sequence[Path] = (),
) -> Stated:
    """From text as users type it. `columns` has one for all of `known`'s files, or one for each."""
    if region_files and not known and white is None:
        raise InputError("`regions=` only names areas. Pick one with `known=` or `white=`.")
    _check_count(len(known))
    regions, typed = read_region_files(region_files), [_split(text) for text in known]
    paths = [path for _, path in typed if path]
    if columns and not (paths and len(columns) in (1, len(paths))):
        raise InputError("Give `column=` once, or once for each file of `known=`, in order.")
    chosen = iter([*columns] * len(paths))
    spectra: dict[Area, KnownSpectrum] = {}
    for text, path in typed:
        if (area := parse_area(text, regions)) in spectra:
            raise InputError(f"`known=` names {area.name} twice. Keep one of them.")
        spectra[area] = read_reference(path, column=next(chosen, None)) if path else WHITE
    areas = [text for text, _ in typed] + ([white] if white else [])
    library = library_files(materials) if materials else []
    return Stated(
        band_nm=None if band is None else parse_band_nm(band),
        known=spectra,
        materials=read_library(materials) if materials else (),
        white=None if white is None else parse_area(white, regions),
        tile=None if tile is None else read_tile(tile),
        sensor_signal=sensor_signal,
        same_light=same_light,
        files=(*paths, *library, *region_files, *area_files([*areas, *([tile] if tile else [])])),
    )


def _split(text: str) -> tuple[str, Path | None]:
    """The area and its file, or None for white. Either may hold an equals sign of its own."""
    splits = [(text[:at], text[at + 1 :].strip()) for at, mark in enumerate(text) if mark == "="]
    if not splits or not all(splits[-1]):
        raise InputError(
            f"Cannot read `known=` {text!r}. Write AREA=FILE or AREA={WHITE}, as in "
            "0,0,20,256=paper.csv."
        )
    if splits[-1][1].casefold() == WHITE:
        return splits[-1][0], None
    named = [(area, Path(os.path.expanduser(name))) for area, name in splits]  # noqa: PTH111
    return next((one for one in named if os.path.lexists(one[1])), named[-1])


def _check_count(known_areas: int) -> None:
    if known_areas > MAX_KNOWN_AREAS:
        raise InputError(
            f"`known=` has {known_areas} areas, and the limit is {MAX_KNOWN_AREAS}. Join those of "
            "one material in a mask."
        )


def _check_materials(materials: Sequence[Reference | SavedSpectrum]) -> None:
    if len(materials) > MAX_MATERIALS:
        raise InputError(
            f"`materials=` has {len(materials)} spectra, and the limit is {MAX_MATERIALS}. Keep "
            "only those that the scene holds."
        )
    for name, count in Counter(one.name for one in materials).items():
        if count > 1:
            raise InputError(f"Two materials are named {name}. Give each a name of its own.")
    for one in materials:
        if isinstance(one, SavedSpectrum) and one.inferred:
            raise InputError(
                f"{one.name} cannot be a material: its table says that it was inferred, and not "
                "measured. Measure it again on a dark ground."
            )


def _record(
    area: Area, shape: tuple[int, ...], spectrum: str, values: Floats, quantity: str = "reflectance"
) -> StatedArea:
    mask = pixels_of(area, shape)
    rows, columns = (np.flatnonzero(mask.any(axis=axis)).tolist() for axis in (1, 0))
    return StatedArea(
        area=area.name,
        box_px=(columns[0], rows[0], columns[-1] - columns[0] + 1, rows[-1] - rows[0] + 1),
        mask_sha256=hashlib.sha256(np.packbits(mask).tobytes()).hexdigest(),
        spectrum=spectrum,
        quantity=quantity,
        values=tuple(float(f"{value:.6g}") for value in values),
    )
