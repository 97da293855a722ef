"""A spectral cube and its metadata."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import AwareDatetime, model_serializer, model_validator

from odis_rig.core.bands import PAPER_BANDS, passed_shares
from odis_rig.core.calibration import CalibrationValues
from odis_rig.core.draws import ErrorDraws
from odis_rig.core.pair import Acquisition
from odis_rig.core.shown import Shown, cube_text
from odis_rig.core.values import Floats, Mask, Pixels, Record
from odis_rig.core.verdict import Finding, Verdict

CubeUnit = Literal[
    "sensor signal", "relative radiance (energy)", "relative radiance (photons)", "reflectance"
]

_HALF_BAND, _WHOLE_BAND = 0.5, 0.95
_LIT_SHARE, _PEAK_QUANTILE = 0.1, 0.999
Ending = Literal["all rounds", "noise level", "time limit", "interrupted"]

LightEvidence = Literal["tile", "recent", "stated", "none"]
LIGHT_CHECK = "white reference"


class Fit(Record):
    """How an iterative solver (``"sdip"`` or ``"gap-tv"``) ran, and why it stopped.

    Attributes
    ----------
    preset : str or None
        The preset of ``"sdip"``.
    seed : int or None
        The random seed of ``"sdip"``.
    rounds : int
        The number of iterations that ran.
    ending : {"all rounds", "noise level", "time limit", "interrupted"}
        Why the solver stopped. The last two mean that the cube is unfinished.
    residual : float
        The root mean square of the difference between the predicted and the real frames, divided by
        that of the real frames.
    """

    preset: str | None = None
    seed: int | None = None
    rounds: int
    ending: Ending
    residual: float


class Resolution(Record):
    """The spectral resolution that a capture reached.

    Attributes
    ----------
    reached_nm : float or None
        The smallest distance, in nm, at which two features of the scene's typical spectrum are
        separated. It is None in a cube of format version 2, which has the other three values.
    smooth_nm : float or None
        The resolution, in nm, where a few smooth spectra explained the frames.
    fine_nm : float or None
        The resolution, in nm, where all bands were fitted.
    fine_share : float or None
        The share of the lit pixels that reached `fine_nm`, from 0 to 1.

    Notes
    -----
    `reached_nm` comes from the number of independent spectral values that the frames determine, and
    is never less than two bands. Sharp edges, more light and more planes improve it. It is a mean
    over the range: a prism resolves blue light better than this, and red light worse.
    """

    reached_nm: float | None = None
    smooth_nm: float | None = None
    fine_nm: float | None = None
    fine_share: float | None = None

    @model_validator(mode="after")
    def _has_a_figure(self) -> "Resolution":
        if self.reached_nm is None and None in (self.smooth_nm, self.fine_nm, self.fine_share):
            raise ValueError("reached_nm is missing")
        return self

    @model_serializer
    def _figures(self) -> dict[str, float]:
        return {name: value for name, value in self if value is not None}

    @property
    def summary(self) -> str:
        """The resolution as text, such as ``"25 nm"``."""
        if self.reached_nm is not None:
            return f"{self.reached_nm:.0f} nm"
        smooth, fine = f"{self.smooth_nm:.0f} nm", f"{self.fine_nm:.0f} nm"
        if not self.fine_share:
            return smooth
        share = f"{100 * self.fine_share:.3g}"
        return f"{fine} in {share}% of the lit pixels" + f", {smooth} elsewhere" * (share != "100")


class CubeMaterial(Record):
    """A material whose spectrum you gave, and whose amount the solver fitted.

    Attributes
    ----------
    name : str
        The material's name.
    values : tuple of float
        Each band's share of the material's light, in the cube's unit. The values sum to 1.
    """

    name: str
    values: tuple[float, ...]


class StatedArea(Record):
    """The record of a known area, or of a white in the scene.

    Attributes
    ----------
    area : str
        The area's name.
    box_px : (int, int, int, int)
        The x, y, width and height of the area's bounding box, in pixels of the PAN frame.
    mask_sha256 : str
        A checksum of the area's mask.
    spectrum : str
        The name of the given spectrum. It is ``"white"`` for a flat reflectance, and ``"tile"`` for
        a white whose reflectance you stated.
    quantity : str
        The quantity that the spectrum's file names, such as ``"reflectance"``. A spectrum with
        ``"unknown"`` was taken to be in the cube's unit.
    values : tuple of float
        The given spectrum, averaged over each band.
    """

    area: str
    box_px: tuple[int, int, int, int]
    mask_sha256: str
    spectrum: str
    quantity: str
    values: tuple[float, ...]


class LightRecord(Record):
    """The evidence that a stored white reference applies to a capture's light.

    Attributes
    ----------
    reference : str or None
        The name of the stored white reference.
    evidence : {"tile", "stated", "recent", "none"}
        ``"tile"``: the white tile is in the frame, and the cube is corrected for the lamp's drift.
        ``"stated"``: you passed ``same_light=True``. ``"recent"``: the reference was measured
        within two hours. ``"none"``: the reference was not used, and the cube holds sensor signal.
    """

    reference: str | None
    evidence: LightEvidence


def band_spans_nm(
    values: CalibrationValues, acquisition: Acquisition | None
) -> tuple[Floats, Floats]:
    """Return the band limits behind the rig's filter, which is unknown for foreign frames."""
    named_nm = values.bands.ends_nm if acquisition else None
    return values.bands.spans_nm(values.filter_edges_nm or named_nm)


Sources = Sequence[Path | str] | Path | str


def source_names(sources: Sources) -> tuple[str, ...]:
    return tuple(map(str, [sources] if isinstance(sources, Path | str) else sources))


class CubeMetadata(Record):
    """What a cube holds, and how it was made.

    This is ``cube.metadata``. A cube's file stores it as JSON, with the attributes as keys.

    Attributes
    ----------
    wavelengths_nm : tuple of float
        The nominal band centres, in nm. The rig's filter cuts the first and the last band, so their
        effective centres, which spectra and exports use, lie further inside the range.
    wavelength_scale : {"calibrated", "nominal"}
        Whether the dispersion curve was measured or assumed.
    unit : str
        What the bands hold: ``"sensor signal"`` (in DN), ``"reflectance"``,
        ``"relative radiance (energy)"`` or ``"relative radiance (photons)"``.
    method : str
        The method that computed the cube, or ``"truth"`` for the simulator's true scene.
    model : str or None
        The name and the checksum of the trained network, if one was used.
    binning : int
        The number of PAN pixels along each side of a cube's pixel. It is above 1 in a preview.
    sources : tuple of str
        The names of the input files.
    pixels_sha256 : str or None
        A checksum of the frames and the calibration images. ``odis reconstruct`` stores it, to
        recognise the captures that it has already reconstructed.
    time_limit_s : float or None
        The time limit, in seconds, that ``odis reconstruct`` gave to the solver.
    simulated : bool
        Whether the capture came from the simulator.
    created : datetime
        The time at which the cube was computed.
    odis_version : str
        The version of the software that computed it.
    calibration : CalibrationValues or None
        The calibration that was applied. It includes the stated ``band_nm``, and the response as it
        was measured on a white in the scene or corrected by the white tile.
    acquisition : Acquisition or None
        How the capture was taken. It is None for frames from other software.
    verdict : Verdict or None
        The results of the checks on the capture.
    fit : Fit or None
        How the methods ``"sdip"`` and ``"gap-tv"`` ran. It is None for other methods.
    resolution : Resolution or None
        The spectral resolution that the capture reached.
    known : tuple of StatedArea
        The known areas. Their spectra were given, not measured.
    white : StatedArea or None
        The white in the scene on which ``calibration.response`` was measured.
    light : LightRecord or None
        The stored white reference and the evidence for it, if the calibration had one.
    materials : tuple of CubeMaterial
        The given materials, in the order of ``cube.abundances``.
    materials_sha256 : str or None
        A checksum of the materials' names and spectra, as they were given.

    Examples
    --------
    >>> cube.metadata.unit, cube.metadata.method
    ('sensor signal', 'guided')
    >>> cube.metadata.wavelengths_nm[:3]
    (450.0, 460.0, 470.0)
    """

    wavelengths_nm: tuple[float, ...] = PAPER_BANDS.centres_nm
    wavelength_scale: Literal["calibrated", "nominal"]
    unit: CubeUnit
    method: str
    model: str | None = None
    binning: int = 1
    sources: tuple[str, ...] = ()
    pixels_sha256: str | None = None
    time_limit_s: float | None = None
    simulated: bool
    created: AwareDatetime
    odis_version: str
    calibration: CalibrationValues | None = None
    acquisition: Acquisition | None = None
    verdict: Verdict | None = None
    fit: Fit | None = None
    resolution: Resolution | None = None
    known: tuple[StatedArea, ...] = ()
    white: StatedArea | None = None
    light: LightRecord | None = None
    materials: tuple[CubeMaterial, ...] = ()
    materials_sha256: str | None = None

    @property
    def light_finding(self) -> Finding | None:
        """The verdict's finding on the stored white reference, or None if there is none."""
        findings = self.verdict.findings if self.verdict else ()
        return next((one for one in findings if one.check == LIGHT_CHECK), None)

    @property
    def weak_bands_nm(self) -> tuple[float, ...]:
        """The centres, in nm, of the bands with too little light or outside the stated range."""
        if (values := self.calibration) is None:
            return ()
        spans_nm = band_spans_nm(values, self.acquisition)
        # A stored response assumes whole bands, so it is wrong for a band that is partly cut off.
        least = _WHOLE_BAND if values.response and not self.white else _HALF_BAND
        outside = compress(values.bands.centres_nm, passed_shares(values.band_nm, spans_nm) < least)
        return tuple(
            sorted({*outside, *(values.response.weak_bands_nm if values.response else ())})
        )

    @property
    def unfinished(self) -> Ending | None:
        """``"time limit"`` or ``"interrupted"`` if the solver stopped early, and else None."""
        ending = self.fit.ending if self.fit else None
        return ending if ending in ("time limit", "interrupted") else None

    @property
    def method_label(self) -> str:
        """The method's name, with the reason if the cube is unfinished."""
        return f"{self.method} (unfinished: {self.unfinished})" if self.unfinished else self.method


@dataclass(frozen=True, eq=False, repr=False)
class Cube(Shown):
    """An image with a spectrum in each pixel.

    `reconstruct_pair` and `load_cube` return a cube, and `save` writes it to a file.

    Attributes
    ----------
    bands : ndarray of float32, of shape (bands, rows, columns)
        The values, in ``metadata.unit``, on the pixels of the PAN frame. They are finite and not
        negative. They include the inferred spectra, so check `measured` before you use them.
    metadata : CubeMetadata
        The wavelengths, the unit, the verdict, and how the cube was made.
    expected_error : ndarray of float32, of shape (rows, columns), or None
        The expected root mean square error over the bands, in the cube's unit. It is large where
        the spectrum is inferred.
    measured : ndarray of bool, of shape (rows, columns), or None
        True where the frames confirm the spectrum, and False where it is inferred. It is None for
        the cube of a coded frame, and for format version 1.
    abundances : ndarray of float32, of shape (materials, rows, columns), or None
        The light of each of ``metadata.materials``, summed over the bands, in the cube's unit. An
        abundance is not a concentration. The abundances add up to ``bands.sum(0)``. `save` keeps
        them, but `export_cube` and `to_xarray` do not.
    draws : ErrorDraws or None
        Random examples of the cube's error, from which the errors of areas and quantities are
        computed. It is None for format versions 1 and 2.

    Examples
    --------
    >>> cube.bands.shape
    (21, 128, 128)
    >>> green = cube.bands[cube.metadata.wavelengths_nm.index(550)]
    >>> np.where(cube.measured, green, np.nan).shape
    (128, 128)
    """

    bands: Floats
    metadata: CubeMetadata
    expected_error: Floats | None = None
    measured: Mask | None = None
    abundances: Floats | None = None
    draws: ErrorDraws | None = None

    def __repr__(self) -> str:
        about = self.metadata
        verdict = about.verdict.summary if about.verdict else None
        return cube_text(
            "Cube", self.bands.shape, about.unit, self.measured_share, about.simulated, verdict
        )

    @property
    def measured_share(self) -> float | None:
        """The measured share of the lit scene, from 0 to 1, or None if `measured` is None.

        The lit scene consists of the pixels above 10% of the peak brightness. Each pixel is
        weighted by its brightness.
        """
        return None if self.measured is None else measured_share_of(self.bands, self.measured)


def measured_share_of(bands: Pixels, measured: Mask) -> float:
    """Return the measured share of the lit pixels' light. A dark background does not count."""
    light = np.nan_to_num(bands.sum(axis=0, dtype=np.result_type(bands, "f4")), copy=False)
    lit = light >= _LIT_SHARE * np.quantile(light, _PEAK_QUANTILE)
    shown, whole = (light[where].sum(dtype=np.float64) for where in (lit & measured, lit))
    return float(shown / (whole or 1))


class Unfinished(KeyboardInterrupt):
    """Ctrl-C stopped a solver. `cube` is its result so far."""

    def __init__(self, cube: Cube) -> None:
        super().__init__()
        self.cube = cube


def unless_interrupted(cube: Cube) -> Cube:
    if cube.metadata.fit and cube.metadata.fit.ending == "interrupted":
        raise Unfinished(cube)
    return cube
