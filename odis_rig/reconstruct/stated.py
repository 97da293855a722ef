"""What the user states about a scene: its range of light, known areas, materials and white."""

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
from odis_rig.files.references import read_reference
from odis_rig.files.regions.typed import area_files, parse_area, read_region_files
from odis_rig.files.tables.spectra import Reference
from odis_rig.files.tables.tile import checked_tile, read_tile, tile_in_bands

WHITE: Literal["white"] = "white"
MAX_KNOWN_AREAS = 64
MAX_MATERIALS = 12
KnownSpectrum = Reference | Literal["white"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Stated:
    """What you know about a scene, for `reconstruct_pair`.

    Give all parameters by keyword. Areas are in the pixels of the PAN frame, also for a preview.

    Parameters
    ----------
    band_nm : (float, float), optional
        The range of the light, in nm, if a filter or the source limits it. It replaces the range
        that the capture stores.
    known : mapping of area to Reference or "white", optional
        Up to 64 known areas. Each has a spectrum from `read_reference`, or ``"white"`` for a flat
        reflectance. Only the shape of a spectrum matters, not its scale.
    materials : list of spectra, optional
        Up to 12 spectra from `read_library` or `read_reference`, on any scale. The scene is fitted
        as a sum of them, with no negative amount. The cube then has ``abundances``, in this order.
    white : area, optional
        A white in the scene. The cube is divided by its mean spectrum, which gives reflectance
        under any lamp. Any stored response is ignored.
    tile : float, array of shape (bands,) or Reference, optional
        The reflectance of `white`, from 0.1 to 1.1. By default the cube is relative to that white.
    sensor_signal : bool, optional
        Ignore the stored response, so that the cube holds sensor signal.
    same_light : bool, optional
        State that the light has not changed since the stored white reference, whatever its age.
    files : tuple of Path, optional
        The files from which these values were read. The command line never overwrites them.

    Raises
    ------
    OdisError
        If a value has the wrong type, or two parameters cannot be combined: `known` with
        `materials`, or any two of `white`, `sensor_signal` and `same_light`. The other refusals
        below come from `reconstruct_pair`, unless they depend on these values alone.

    Notes
    -----
    **Range of light.** Without `band_nm`, a narrow filter looks like a wrong dispersion curve, and
    the capture is refused. The range must overlap the bands by at least one band's width. Bands
    that lie mostly outside it are marked as weak. With a stored response, so are bands that it cuts
    by more than 5%.

    **Known areas.** A known area makes every row that it crosses measurable. Those rows are only as
    correct as your spectrum, and their errors assume that it is correct to 3%. The spectrum must
    cover the bands, or `band_nm`, and must match the cube's unit:

    - For reflectance: reflectance, transmittance, absorbance or ``"white"``.
    - For relative radiance: energy or photons.
    - For sensor signal: counts per nm, which include the lamp's colour and the camera's
      sensitivity.

    A file that names no quantity is taken to be in the cube's unit. A known area is refused if:

    - It has under 10% of the level of the scene's bright parts, or over 2% of it is clipped.
    - It overlaps a known area that has another spectrum.
    - The frames contradict it. Up to 64 of its rows are solved with and without your spectrum. It
      is refused if the two spectra differ by more than 8°, and yours more than doubles the
      residual. A wrong spectrum usually passes if the area crosses the whole frame.

    **Materials.** Their spectra follow the same rules for units and range. Include everything that
    gives light, also the background. The materials' light must add up, as that of fluorescent dyes
    does; absorbing stains in the same place do not. With `white`, a first cube measures the lamp,
    and the materials must include the white's own spectrum. The materials are refused if:

    - One is within 2° of a combination of the others, or has no light in the bands.
    - One is a saved spectrum that was inferred, or two have the same name.
    - They cannot explain the frames: somewhere the mean squared residual is 7 times that of a free
      fit, and the free spectrum is more than 10° from every mixture.
    - The method is ``"sdip"``, or the model has the paper's architecture.

    Your own method can use neither `known` nor `materials`.

    **White in the scene.** The white and the samples must be lit equally. The white's error becomes
    part of every pixel's error. Bands in which it has under 20% of its mean signal are marked as
    weak. If `known` has spectra that are not in counts, a first cube measures the lamp. The white
    is refused if:

    - It has fewer than 16 pixels, or over 2% of them are clipped.
    - It has under 30% of the level of the scene's bright parts, multiplied by `tile`.
    - Its level is under about 3 times the noise.
    - It is uneven: its 10th percentile is clearly under 60% of its 90th.
    - Under half of its pixels are measured, as with paper that crosses the whole frame.

    **Stored white reference.** The cube holds reflectance only with evidence that the light is
    unchanged. The first case that applies is recorded in ``cube.metadata.light.evidence``:

    - ``"tile"``: the white tile is in the frame. The cube is corrected for any change of the lamp's
      level, and for a smooth change of colour of up to a factor of 2 across the bands.
    - ``"stated"``: you passed `same_light`.
    - ``"recent"``: the reference was measured within two hours of the capture, or of the start of
      its series.
    - ``"none"``: the cube holds sensor signal, and its verdict has a warning.

    The tile is not used if it has moved by more than 2 px, is clipped, is too dim, has something
    bright on the black around it, or is the only object in the frame. Exposure time and camera gain
    may change freely. A response that gives radiance needs no evidence.

    A capture that contradicts the reference is refused, even with `same_light`. With the tile in
    the frame, this happens if the tile shows another lamp. It also happens if the tile's level has
    changed by over 10%, and either its colour cannot be measured or you passed `same_light`. In the
    cases ``"stated"`` and ``"recent"``, it happens if:

    - The lux values of the capture and of the reference differ by more than 10%.
    - Nothing would reflect 3%, unless most of the light is in small spots, such as beads.
    - Half of the scene would reflect over 1.2, or a matte area over 1.6.
    - A measured matte area is over 1.2 in at least three bands, by more than its expected error,
      and does not look fluorescent.
    - The scene's spectrum fits another kind of lamp (smooth, white LED or fluorescent tube) with
      odds of about 5000 to 1. This check needs bands that cover 450 to 650 nm.

    A matte area is unclipped, flat and at least about 20 px wide, or is larger than both 2% of the
    frame and 64 × 64 px, so glints pass. If the reference's own reflectance was not given, these
    checks assume 0.85. A fluorescent area over 1.2, or a scene in which nothing reflects 15%, gives
    a warning. Without the tile, a dimmer lamp can look like a darker scene and go undetected.

    Examples
    --------
    Use a white tile in the scene, which reflects 99%:

    >>> stated = odis.Stated(white=odis.Rectangle(90, 55, 20, 20), tile=0.99)

    Give the spectrum of a strip of the background:

    >>> _ = Path("paper.csv").write_text("nm,reflectance\\n440,0.88\\n550,0.84\\n660,0.85\\n")
    >>> strip = odis.Rectangle(0, 0, 20, 128)
    >>> stated = odis.Stated(known={strip: odis.read_reference("paper.csv")})
    >>> result = odis.reconstruct_pair(my_pair, stated=stated)  # doctest: +SKIP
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
                "`white=` gives reflectance, but `sensor_signal=True` asks for sensor signal. "
                "Choose one of them."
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
                    f"{area!r} is not an area. For `known=` and `white=`, give a Rectangle, "
                    "Ellipse, Polygon, Point or Masked."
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
        with suppress(TypeError, ValueError):  # check_fields reports these
            if self.tile is not None:
                object.__setattr__(self, "tile", np.asarray(self.tile, np.float64))
        check_fields(self)

    def applied_to(self, pair: Pair) -> Pair:
        """Apply `band_nm`, `white` and `sensor_signal` to a capture's calibration.

        Parameters
        ----------
        pair : Pair
            The capture.

        Returns
        -------
        Pair
            A copy with the stated range. With `white` or `sensor_signal`, it has no response.

        Raises
        ------
        OdisError
            If the range overlaps the bands by less than one band's width.
        """
        values = pair.calibration.values
        if self.band_nm:
            values = values.model_copy(update={"band_nm": self.band_nm})
        values.bands.check_light_range(values.band_nm)
        if self.white or self.sensor_signal:
            values = without_response(values)
        return replace(pair, calibration=replace(pair.calibration, values=values))

    def tile_in(self, bands: Bands) -> Floats | None:
        """Return the reflectance of the white in each band.

        Parameters
        ----------
        bands : Bands
            The rig's bands.

        Returns
        -------
        ndarray of shape (bands,) or None
            The reflectance, or None if `tile` was not given.

        Raises
        ------
        OdisError
            If `tile` does not cover the bands, or is not between 0.1 and 1.1.
        """
        return None if self.tile is None else tile_in_bands(self.tile, bands)

    def known_records(self, pair: Pair) -> tuple[StatedArea, ...]:
        """Return the known areas as a cube's metadata records them.

        Parameters
        ----------
        pair : Pair
            The capture, which gives the frame size and the bands.

        Returns
        -------
        tuple of StatedArea
            One record for each known area.

        Raises
        ------
        OdisError
            If an area is not inside the frame.
        """
        shape, bands, records = pair.pan.shape, pair.calibration.values.bands, []
        for area, known in self.known.items():
            if isinstance(known, Reference):
                values = known.spectrum.means(*bands.spans_nm())
                records.append(_record(area, shape, known.name, values, known.spectrum.quantity))
            else:
                records.append(_record(area, shape, WHITE, np.ones(bands.count)))
        return tuple(records)

    def materials_sha256(self) -> str | None:
        """Return a checksum of the materials' names and spectra.

        Returns
        -------
        str or None
            The SHA-256 checksum in hexadecimal, or None if there are no materials.
        """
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
        """Return the white as a cube's metadata records it.

        Parameters
        ----------
        pair : Pair
            The capture, which gives the frame size and the bands.

        Returns
        -------
        StatedArea or None
            The record, or None if `white` was not given.

        Raises
        ------
        OdisError
            If the area is not inside the frame, or `tile` does not fit the bands.
        """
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
    """Parse command-line text. `columns` has one name for all files of `known`, or one for each."""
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
    """Split AREA=FILE, where either part may contain "=". The file is None for white."""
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
            f"`known=` has {known_areas} areas, and the limit is {MAX_KNOWN_AREAS}. Join the areas "
            "of one material in a mask."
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
                "measured. Measure it again on a dark background."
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
