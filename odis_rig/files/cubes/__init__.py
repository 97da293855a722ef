"""Cubes of any origin: bands, their wavelengths, and text labels that describe them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args, overload

import numpy as np

from odis_rig import __version__
from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.cube import Cube, CubeMetadata, CubeUnit, StatedArea, measured_share_of
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.draws import ErrorDraws
from odis_rig.core.errors import BadOptionError
from odis_rig.core.shown import Shown, cube_text
from odis_rig.core.values import Floats, Mask, Pixels
from odis_rig.files.inputs import damaged
from odis_rig.files.stored_array import StoredArray

LABELS = (
    "unit",
    "relative_to",
    "weak_bands_nm",
    "wavelength_scale",
    "verdict",
    "measured_share",
    "resolution",
    "light_nm",
    "known_areas",
    "white_area",
    "materials",
    "dispersion_towards",
    "simulated",
    "method",
    "model",
    "scene",
    "sources",
    "captured",
    "created",
    "software",
    "export_version",
)
"""Exports store these labels, and readers restore them."""
MAPS = ("measured", "expected_error")
"""These maps are stored with the bands, under the same names in every format."""
_EXPORT_VERSION = "2"


@dataclass(frozen=True, eq=False, repr=False)
class AnyCube(Shown):
    """A cube whose bands are in memory or in a file. `LabelledCube` describes the fields."""

    bands: Pixels | StoredArray
    file_format: str
    wavelengths_nm: Floats = field(default_factory=lambda: np.empty(0))
    stated_widths_nm: Floats | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    expected_error: Floats | None = None
    metadata: CubeMetadata | None = None
    read_from: tuple[Path, ...] = ()
    bad_bands: tuple[int, ...] = ()
    measured: Mask | None = None
    draws: ErrorDraws | None = None

    def __repr__(self) -> str:
        about = self.full_unit, self.measured_share, self.simulated, self.labels.get("verdict")
        return cube_text(type(self).__name__, self.bands.shape, *about)

    def read(self) -> "LabelledCube":
        """Return the cube with all its bands in memory.

        Returns
        -------
        LabelledCube
            The same cube. Bands that are already in memory are not copied.
        """
        read = {"bands": self.bands[()], "draws": self.draws and self.draws.read()}
        return LabelledCube(**{**vars(self), **read})

    @property
    def maps(self) -> dict[str, Pixels]:
        """The maps ``measured`` and ``expected_error`` by name, if the cube has them."""
        planes = zip(MAPS, (self.measured, self.expected_error), strict=True)
        return {name: plane for name, plane in planes if plane is not None}

    @property
    def measured_share(self) -> float | None:
        """The measured share of the lit scene, from 0 to 1, or None if there is no such map."""
        if self.measured is None:
            return None
        if isinstance(self.bands, StoredArray):  # Use the label, to avoid reading all the bands.
            with suppress(KeyError, ValueError):
                if 0 <= (share := float(self.labels["measured_share"])) <= 1:
                    return share
        return measured_share_of(self.bands[()], self.measured)

    @property
    def holds_guesses(self) -> bool:
        """Whether the spectrum of any pixel is inferred."""
        return self.measured is not None and not self.measured.all()

    @property
    def full_unit(self) -> str:
        """The unit with its qualifier, such as "reflectance relative to this paper"."""
        white = self.labels.get("relative_to")
        return (self.unit or "unit unknown") + (f" relative to {white}" if white else "")

    @property
    def widths_nm(self) -> Floats:
        """The band widths in nm, shape (bands,): the file's, or else the spacing of the centres."""
        if self.stated_widths_nm is not None:
            return self.stated_widths_nm
        if len(self.wavelengths_nm) < 2:
            return np.zeros_like(self.wavelengths_nm)
        return np.asarray(np.gradient(self.wavelengths_nm))

    @property
    def unit(self) -> CubeUnit | None:
        """The unit of the values, such as "reflectance", or None if it is not known."""
        units: tuple[CubeUnit, ...] = get_args(CubeUnit)
        return next((unit for unit in units if unit == self.labels.get("unit")), None)

    @property
    def simulated(self) -> bool:
        """Whether the cube is labelled as simulated."""
        return self.labels.get("simulated") == "yes"

    @property
    def weak(self) -> Mask:
        """True for each weak band, which had too little light to be reliable; shape (bands,)."""
        listed = re.findall(r"[0-9]+\.?[0-9]*", self.labels.get("weak_bands_nm", ""))
        distances_nm = abs(self.wavelengths_nm[:, None] - np.array(listed[:100], float))
        return np.asarray((distances_nm < 0.501 * self.widths_nm[:, None]).any(axis=1))

    @property
    def bad(self) -> Mask:
        """True for each band that the file marks as bad, unless it is weak; shape (bands,)."""
        return np.isin(np.arange(len(self.wavelengths_nm)), self.bad_bands) & ~self.weak


@dataclass(frozen=True, eq=False, repr=False)
class LabelledCube(AnyCube):
    """A cube that `read_any_cube` has read, from ``odis`` or from other software.

    Every function that measures, maps, draws or exports a `Cube` also accepts this class.

    Attributes
    ----------
    bands : ndarray, shape (bands, rows, columns)
        The values, of any real type. A cube from other software may hold NaN or negative values.
    file_format : str
        A description of the format, such as ``"ENVI, BSQ"``.
    wavelengths_nm : ndarray, shape (bands,)
        The effective band centres in nm, rising. The rig's filter halves the two end bands, so
        the default bands have centres of 452.5, 460, ..., 640 and 647.5 nm.
    stated_widths_nm : ndarray of shape (bands,), or None
        The band widths in nm, if the file gives them. See also `widths_nm`.
    labels : mapping of str to str
        What the file says about the cube, under keys such as ``"unit"`` and ``"verdict"``.
    expected_error : ndarray of shape (rows, columns), or None
        The expected error of each pixel, in the cube's unit.
    metadata : CubeMetadata or None
        The full metadata. Only a cube file of ``odis`` has it; an export does not.
    read_from : tuple of Path
        The files or the folder that the cube was read from.
    bad_bands : tuple of int
        The indices of the bands that the file marks as unusable. An ENVI export of ``odis`` also
        lists its weak bands here.
    measured : ndarray of bool of shape (rows, columns), or None
        True where the frames confirm the spectrum, and False where it is inferred.
    draws : ErrorDraws or None
        The error draws, in units of `expected_error`. Only a cube file of ``odis`` has them.
    """

    bands: Pixels

    def without_bad_bands(self) -> "LabelledCube":
        """Return the cube without the bands that the file marks as bad.

        Returns
        -------
        LabelledCube
            The remaining bands. Weak bands are kept.
        """
        if (good := ~self.bad).all():
            return self
        kept = self.wavelengths_nm[good], self.widths_nm[good]
        return replace(
            self,
            bands=self.bands[good],
            wavelengths_nm=kept[0],
            stated_widths_nm=kept[1],
            bad_bands=(),
        )


@dataclass(frozen=True, eq=False, repr=False)
class StoredCube(AnyCube):
    """A cube whose bands are read from the file only when they are needed."""

    bands: StoredArray

    def with_maps(self, planes: Mapping[str, Pixels | StoredArray]) -> "StoredCube":
        """Attach the planes that `MAPS` names. They must have the size of the bands."""
        found, shape = {}, self.bands.shape[1:]
        for name in (name for name in MAPS if name in planes):
            if planes[name].shape not in (shape, (1, *shape)):
                raise damaged(self.bands.path, f"its map {name!r} is not of its bands' size")
            found[name] = planes[name][()].reshape(shape)
        measured, error = map(found.get, MAPS)
        return replace(
            self,
            measured=None if measured is None else measured > 0,
            expected_error=None if error is None else error.astype(np.float32, copy=False),
        )


@overload
def labelled(cube: Cube | LabelledCube) -> LabelledCube: ...
@overload
def labelled(cube: Cube | AnyCube) -> AnyCube: ...
def labelled(cube: Cube | AnyCube) -> AnyCube:
    if isinstance(cube, AnyCube):
        return cube
    if not isinstance(cube, Cube):
        raise BadOptionError(
            f"A cube is needed, but this is a {type(cube).__name__}. Give what `load_cube`, "
            "`read_any_cube` or `reconstruct_pair` returns."
        )
    about = *band_labels(cube.metadata), cube.expected_error, cube.metadata
    return LabelledCube(cube.bands, "ODIS cube", *about, measured=cube.measured, draws=cube.draws)


def band_labels(metadata: CubeMetadata) -> tuple[Floats, Floats, dict[str, str]]:
    """Return the effective centres and widths in nm, and the labels, of an ODIS cube.

    The rig's filter halves the end bands. For frames from other software, the filter is not known.
    """
    centres_nm = np.array(metadata.wavelengths_nm)
    steps_nm = np.gradient(centres_nm) if len(centres_nm) > 1 else PAPER_BANDS.step_nm
    low_nm, high_nm = centres_nm - steps_nm / 2, centres_nm + steps_nm / 2
    if metadata.acquisition or metadata.simulated:
        low_nm[0], high_nm[-1] = centres_nm[0], centres_nm[-1]
    return (low_nm + high_nm) / 2, high_nm - low_nm, _labels(metadata)


def nominal_wavelengths_nm(cube: AnyCube) -> Floats:
    """Return the band centres. For an ODIS cube, ignore that the filter cuts the end bands."""
    return np.array(cube.metadata.wavelengths_nm) if cube.metadata else cube.wavelengths_nm


def export_labels(cube: AnyCube) -> dict[str, str]:
    known = {name: cube.labels[name] for name in LABELS if name in cube.labels}
    known |= share_label(cube.measured_share)
    made_by = {"software": f"odis {__version__}", "export_version": _EXPORT_VERSION}
    return {"unit": "unknown", **known, **made_by}


def share_label(measured_share: float | None) -> dict[str, str]:
    return {} if measured_share is None else {"measured_share": repr(measured_share)}


def red_side(curve: Dispersion) -> str:
    """Return the side of the frame that red light is shifted to."""
    sides = ("left", "right") if curve.axis == "columns" else ("top", "bottom")
    return sides[curve.shifts_px[-1] > curve.shifts_px[0]]


def _stated(given: StatedArea) -> str:
    return f"{given.area} as {given.spectrum}"


def _labels(metadata: CubeMetadata) -> dict[str, str]:
    calibration, taken = metadata.calibration, metadata.acquisition
    response = calibration.response if calibration else None
    sides = {red_side(curve) for curve in calibration.dispersions} if calibration else set()
    light_nm = calibration.band_nm if calibration else None
    labels = {
        "unit": metadata.unit,
        "relative_to": response.relative_to if response else None,
        "weak_bands_nm": ", ".join(f"{nm:g}" for nm in metadata.weak_bands_nm),
        "wavelength_scale": metadata.wavelength_scale,
        "verdict": metadata.verdict.summary if metadata.verdict else "not checked",
        "resolution": metadata.resolution.summary if metadata.resolution else None,
        "light_nm": f"{light_nm[0]:g} to {light_nm[1]:g}" if light_nm else None,
        "known_areas": "; ".join(map(_stated, metadata.known)),
        "white_area": _stated(metadata.white) if metadata.white else None,
        "materials": "; ".join(one.name for one in metadata.materials),
        "dispersion_towards": " and ".join(sorted(sides)),
        "simulated": "yes" if metadata.simulated else "no",
        "method": metadata.method_label,
        "model": metadata.model,
        "scene": taken.scene if taken else None,
        "captured": taken.pan.instant.isoformat(timespec="milliseconds") if taken else None,
        "sources": ", ".join(metadata.sources),
        "created": metadata.created.isoformat(timespec="seconds"),
        "software": f"odis {metadata.odis_version}",
    }
    return {name: text for name, text in labels.items() if text}
