"""A spectral cube and where it came from."""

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
    """How a solver that needs no training was run, and where it ended."""

    preset: str | None = None
    seed: int | None = None
    rounds: int
    ending: Ending
    residual: float
    """The root mean square of what the cube leaves unexplained, as a share of the frame's."""


class Resolution(Record):
    """How far apart two spectral features must be for the cube to tell them apart."""

    reached_nm: float | None = None
    """In the scene's typical spectrum. A cube of format version 2 has the next three instead."""
    smooth_nm: float | None = None
    """Where a few smooth modes explained the frames."""
    fine_nm: float | None = None
    fine_share: float | None = None
    """Of the lit pixels: those whose object needed all its bands fitted, and reaches `fine_nm`."""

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
        if self.reached_nm is not None:
            return f"{self.reached_nm:.0f} nm"
        smooth, fine = f"{self.smooth_nm:.0f} nm", f"{self.fine_nm:.0f} nm"
        if not self.fine_share:
            return smooth
        share = f"{100 * self.fine_share:.3g}"
        return f"{fine} in {share}% of the lit pixels" + f", {smooth} elsewhere" * (share != "100")


class CubeMaterial(Record):
    """A material whose spectrum the user gave, and whose amount the solver fitted."""

    name: str
    values: tuple[float, ...]
    """Each band's share of its light, in the cube's unit. They sum to one."""


class StatedArea(Record):
    """An area whose spectrum the user gave, so that the cube does not measure it."""

    area: str
    box_px: tuple[int, int, int, int]
    """The x, y, width and height of the rectangle around it, in the PAN frame."""
    mask_sha256: str
    spectrum: str
    """Its file's name, or "white", or "tile" for a white of stated reflectance."""
    quantity: str
    """What the file says that it holds. "unknown" was taken as the cube's unit."""
    values: tuple[float, ...]
    """As given, averaged over each band."""


class LightRecord(Record):
    """Why a stored white reference was taken to describe a capture's light, or that it was not."""

    reference: str | None
    """Its name in the store."""
    evidence: LightEvidence


def band_spans_nm(
    values: CalibrationValues, acquisition: Acquisition | None
) -> tuple[Floats, Floats]:
    """Each band's ends behind the rig's filter. Other software's frames have an unknown one."""
    named_nm = values.bands.ends_nm if acquisition else None
    return values.bands.spans_nm(values.filter_edges_nm or named_nm)


Sources = Sequence[Path | str] | Path | str


def source_names(sources: Sources) -> tuple[str, ...]:
    return tuple(map(str, [sources] if isinstance(sources, Path | str) else sources))


class CubeMetadata(Record):
    wavelengths_nm: tuple[float, ...] = PAPER_BANDS.centres_nm
    wavelength_scale: Literal["calibrated", "nominal"]
    unit: CubeUnit
    method: str
    """The solver, or "truth" for the scene that the simulator rendered."""
    model: str | None = None
    """The network's name and checksum."""
    binning: int = 1
    """How many of the PAN frame's pixels a pixel spans each way: above 1 in a quick preview."""
    sources: tuple[str, ...] = ()
    """Names of the input files, without their folders."""
    pixels_sha256: str | None = None
    """Of the frames and calibration planes, where the cube was made from files."""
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
    """The white in the scene that `calibration.response` was measured on."""
    light: LightRecord | None = None
    materials: tuple[CubeMaterial, ...] = ()
    """One for each plane of the cube's abundances."""
    materials_sha256: str | None = None
    """Of their names and spectra, as they were given."""

    @property
    def light_finding(self) -> Finding | None:
        """What the verdict says of the stored white reference."""
        findings = self.verdict.findings if self.verdict else ()
        return next((one for one in findings if one.check == LIGHT_CHECK), None)

    @property
    def weak_bands_nm(self) -> tuple[float, ...]:
        """Not measured: the lamp was too weak there, or they lie outside the stated band."""
        if (values := self.calibration) is None:
            return ()
        spans_nm = band_spans_nm(values, self.acquisition)
        # A stored response takes each band as whole, so it misreads one that is partly cut off.
        least = _WHOLE_BAND if values.response and not self.white else _HALF_BAND
        outside = compress(values.bands.centres_nm, passed_shares(values.band_nm, spans_nm) < least)
        return tuple(
            sorted({*outside, *(values.response.weak_bands_nm if values.response else ())})
        )

    @property
    def unfinished(self) -> Ending | None:
        """What stopped a solver that did not get to its end."""
        ending = self.fit.ending if self.fit else None
        return ending if ending in ("time limit", "interrupted") else None

    @property
    def method_label(self) -> str:
        return f"{self.method} (unfinished: {self.unfinished})" if self.unfinished else self.method


@dataclass(frozen=True, eq=False, repr=False)
class Cube(Shown):
    bands: Floats
    """float32 (band, row, column), on the PAN frame's pixels; finite and not negative."""
    metadata: CubeMetadata
    expected_error: Floats | None = None
    """float32 (row, column), in the cube's unit: the expected root mean square over the bands.

    It is large where the spectrum was inferred and not measured.
    """
    measured: Mask | None = None
    """(row, column): True where the frames show the spectrum, and False where it is a guess."""
    abundances: Floats | None = None
    """float32 (material, row, column), for `metadata.materials`: each material's light summed
    over the bands, in the cube's unit. They add up to `bands.sum(0)`."""
    draws: ErrorDraws | None = None
    """Plausible errors of the whole cube, in units of `expected_error`. The errors of areas and
    quantities come from them. Cubes of format versions 1 and 2 have none."""

    def __repr__(self) -> str:
        about = self.metadata
        verdict = about.verdict.summary if about.verdict else None
        return cube_text(
            "Cube", self.bands.shape, about.unit, self.measured_share, about.simulated, verdict
        )

    @property
    def measured_share(self) -> float | None:
        return None if self.measured is None else measured_share_of(self.bands, self.measured)


def measured_share_of(bands: Pixels, measured: Mask) -> float:
    """Of the lit scene: of its pixels' light, so that a dark ground counts for nothing."""
    light = np.nan_to_num(bands.sum(axis=0, dtype=np.result_type(bands, "f4")), copy=False)
    lit = light >= _LIT_SHARE * np.quantile(light, _PEAK_QUANTILE)
    shown, whole = (light[where].sum(dtype=np.float64) for where in (lit & measured, lit))
    return float(shown / (whole or 1))


class Unfinished(KeyboardInterrupt):
    """Ctrl-C stopped a solver that already had a cube to offer."""

    def __init__(self, cube: Cube) -> None:
        super().__init__()
        self.cube = cube


def unless_interrupted(cube: Cube) -> Cube:
    if cube.metadata.fit and cube.metadata.fit.ending == "interrupted":
        raise Unfinished(cube)
    return cube
