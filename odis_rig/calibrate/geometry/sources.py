"""Known light sources, as spectra whose parts a fit may scale one by one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage, special

from odis_rig.calibrate.estimators import hat_functions
from odis_rig.core.bands import BAND_CENTRES_NM
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.values import Floats
from odis_rig.files.bundled import bundled_folder
from odis_rig.files.tables.spectra import (
    LineList,
    read_covering_spectrum,
    read_lines,
)

BLUE_END_NM, RED_END_NM = BAND_CENTRES_NM[0], BAND_CENTRES_NM[-1]
LAMPS = ("fluorescent", "mercury")
_MAX_LINES = 64
_MAX_FILTERS = 21
_GRID_NM = np.arange(442.0, 659.0)
_FILTER_EDGE_NM = 1.5
_LASER_FWHM_NM = 1.0
_NARROW_FWHM_NM = 2.5
_SIGMAS_PER_FWHM = 2.3548
_MAIN_LINE_SHARE = 0.2
_BLUE_BELOW_NM = 505
_DISTINCT_NM = 20
_WIDEST_GAP_NM = 110
# Close knots at both ends let the glow stop wherever the rig's filter really does.
_GLOW_KNOTS_NM = (442, 447, 452, 457, 475, 505, 535, 570, 605, 635, 645, 652, 658)
_RESPONSE_KNOTS_NM = (442, 446, 450, 454, 458, 500, 550, 600, 642, 646, 650, 654, 658)


@dataclass(frozen=True, eq=False)
class Light:
    """What shines during one pair."""

    wavelengths_nm: Floats
    parts: Floats
    """(part, wavelength). The first `known` parts have their expected strengths, and sum to 1."""
    known: int
    strengths_known: bool
    simulated_lamp: str


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    lights: tuple[Light, ...]
    """Several where they shine one after another, as filters do."""
    lines_nm: tuple[float, ...]
    """The lines that a fit can rest on."""
    tolerance_nm: float
    """How well their wavelengths are known."""
    typed: bool = False
    """Whether the user gave the wavelengths one by one, so that any one of them may be wrong."""

    def __post_init__(self) -> None:
        distinct = self._distinct_nm
        if len(distinct) < 3 or distinct[0] > _BLUE_BELOW_NM:
            listed = ", ".join(f"{line_nm:g}" for line_nm in self.lines_nm) or "none"
            raise CalibrationError(
                f"Too few lines from {self.name} lie between {BLUE_END_NM} and {RED_END_NM} nm "
                f"({listed}). The curve needs three that are {_DISTINCT_NM} nm apart, with one "
                f"under {_BLUE_BELOW_NM} nm. Use a fluorescent lamp, or add a blue line."
            )

    @property
    def is_lamp(self) -> bool:
        """Whether its whole spectrum is fitted, and not a list of wavelengths."""
        return self.lights[0].strengths_known

    @property
    def span_nm(self) -> tuple[float, float]:
        return max(min(self.lines_nm), BLUE_END_NM), min(max(self.lines_nm), RED_END_NM)

    @property
    def unlit_nm(self) -> tuple[tuple[float, float], ...]:
        """The spans beyond its main lines."""
        spans = (BLUE_END_NM, self.span_nm[0]), (self.span_nm[1], RED_END_NM)
        return tuple((start, end) for start, end in spans if start < end)

    @property
    def has_a_line_to_spare(self) -> bool:
        """Whether the lines check each other: no three do, nor one far from the rest."""
        gaps_nm = np.diff(self._distinct_nm)
        well_spread = len(gaps_nm) >= 3 and gaps_nm.max() <= _WIDEST_GAP_NM
        return bool(well_spread and not self.is_lamp)

    @property
    def _distinct_nm(self) -> list[float]:
        distinct: list[float] = []
        for line_nm in self.lines_nm:
            if not distinct or line_nm - distinct[-1] >= _DISTINCT_NM:
                distinct.append(line_nm)
        return distinct


Wavelengths = Sequence[float] | Path | str


def choose_source(
    *,
    lamp: str | None = None,
    lines: Wavelengths | None = None,
    filters: Wavelengths | None = None,
    spectrum: Path | str | None = None,
    filter_width_nm: float = 10.0,
) -> Source:
    """At most one may be given; `lines` and `filters` are wavelengths in nm, or a file of them."""
    if sum(given is not None for given in (lamp, lines, filters, spectrum)) > 1:
        raise InputError("Give one source only: `lamp=`, `lines=`, `filters=` or `spectrum=`.")
    if lines is not None:
        return _lines(_read_list(lines, "`lines=`", _MAX_LINES))
    if filters is not None:
        return _filters(_read_list(filters, "`filters=`", _MAX_FILTERS), filter_width_nm)
    if spectrum is not None:
        return _measured(Path(spectrum))
    name = (lamp or "fluorescent").strip().lower()
    if name not in LAMPS:
        raise InputError(
            f'There is no line list for the lamp {lamp!r}. Use `lamp="fluorescent"`, or describe '
            "the source with `lines=`, `filters=` or `spectrum=`."
        )
    listed = read_lines(bundled_folder("calibration") / "lines" / f"{name}.csv")
    return _lamp(f"a {name} lamp", listed, simulated_lamp=name)


def _read_list(given: Wavelengths, option: str, most: int) -> LineList:
    text = str(given) if isinstance(given, Path | str) else ",".join(map(str, np.ravel(given)))
    words = [word for word in re.split(r"nm|[\s,;]", text.lower()) if word]
    try:
        listed = LineList(np.array([float(word) for word in words]))
    except ValueError:
        listed = read_lines(Path(text))
    if not all(200 <= wavelength_nm <= 2000 for wavelength_nm in listed.wavelengths_nm):
        raise InputError(
            f"{option} takes wavelengths in nm with decimal points, such as 450,532,632.8. "
            f"It cannot use {text!r}."
        )
    seen = np.flatnonzero(abs(listed.wavelengths_nm - 550) <= 102)
    seen = seen[np.unique(listed.wavelengths_nm[seen], return_index=True)[1]]
    if len(seen) > most:
        raise InputError(f"{option} takes at most {most} wavelengths. Keep the main ones.")
    columns = listed.wavelengths_nm, listed.strengths, listed.widths_nm
    wavelengths_nm, strengths, widths_nm = (one if one is None else one[seen] for one in columns)
    assert wavelengths_nm is not None
    return LineList(wavelengths_nm, strengths, widths_nm)


def _lines(listed: LineList) -> Source:
    names = ",".join(f"{line_nm:g}" for line_nm in listed.wavelengths_nm.clip(450, 650))
    if listed.strengths is not None and len(listed.strengths):
        lamp = _lamp("the listed source", listed, simulated_lamp=f"lasers:{names}")
        return replace(lamp, typed=True)
    wavelengths_nm, parts = _line_parts(listed)
    light = Light(wavelengths_nm, parts, len(parts), False, f"lasers:{names}")
    return Source(
        "the listed source", (light,), tuple(listed.wavelengths_nm), tolerance_nm=0.3, typed=True
    )


def _lamp(name: str, listed: LineList, *, simulated_lamp: str) -> Source:
    wavelengths_nm, parts = _line_parts(listed)
    shares = parts.sum(axis=1)
    glow = hat_functions(_GLOW_KNOTS_NM, wavelengths_nm)[1:-1] * (
        np.arange(parts.shape[1]) < len(_GRID_NM)
    )
    seen = shares > 1e-4
    parts = np.vstack([parts[seen], glow / glow.sum(axis=1, keepdims=True)])
    light = Light(wavelengths_nm, parts, int(seen.sum()), True, simulated_lamp)
    main_nm = listed.wavelengths_nm[shares >= _MAIN_LINE_SHARE * shares.max()]
    return Source(name, (light,), tuple(main_nm), tolerance_nm=0.8)


def _filters(listed: LineList, width_nm: float) -> Source:
    if not 0 < width_nm <= 40:
        raise InputError(f"`filter_width_nm=` must be above 0 and at most 40 nm, not {width_nm:g}.")
    centres_nm = listed.wavelengths_nm
    widths_nm = np.full_like(centres_nm, width_nm) if listed.widths_nm is None else listed.widths_nm
    lights = tuple(map(_filtered, centres_nm, widths_nm))
    return Source("the band-pass filters", lights, tuple(centres_nm), tolerance_nm=1.0, typed=True)


def _filtered(centre_nm: float, width_nm: float) -> Light:
    """An interference filter has a flat top, and edges about an eighth as wide."""
    across = np.linspace(-0.8, 0.8, 25)
    wavelengths_nm = centre_nm + width_nm * across
    power = special.ndtr((0.5 - abs(across)) / 0.12) * _passband(wavelengths_nm)
    lamp = f"bandpass:{np.clip(centre_nm, BLUE_END_NM, RED_END_NM):g}"
    return Light(wavelengths_nm, power[None] / power.sum(), 1, False, lamp)


def _measured(path: Path) -> Source:
    power = read_covering_spectrum(path).means(_GRID_NM - 0.5, _GRID_NM + 0.5).clip(min=0)
    smoothed = ndimage.gaussian_filter1d(power, 1.5)
    above_glow = smoothed - ndimage.grey_opening(smoothed, 31)
    peaks = (smoothed == ndimage.maximum_filter1d(smoothed, 15)) & (abs(_GRID_NM - 550) <= 100)
    peaks &= above_glow > np.maximum(0.1 * smoothed.max(), 0.4 * smoothed)
    parts = hat_functions(_RESPONSE_KNOTS_NM, _GRID_NM) * power
    passed = abs(np.array(_RESPONSE_KNOTS_NM) - 550) < 95  # The rest depends on the rig's filter.
    parts = np.vstack([parts[passed], parts[~passed]]) / (parts[passed].sum() or 1)
    light = Light(_GRID_NM, parts, int(passed.sum()), True, str(path))
    return Source(f"the source in {path.name}", (light,), tuple(_GRID_NM[peaks]), tolerance_nm=0.3)


def _line_parts(listed: LineList) -> tuple[Floats, Floats]:
    """Broad lines lie on the grid. After it, each narrow one has three Gauss-Hermite nodes."""
    centres_nm = listed.wavelengths_nm
    widths_nm = listed.widths_nm
    if widths_nm is None:
        widths_nm = np.full_like(centres_nm, _LASER_FWHM_NM)
    narrow = np.flatnonzero(widths_nm < _NARROW_FWHM_NM)
    sigmas_nm = np.maximum(widths_nm, 0.01)[:, None] / _SIGMAS_PER_FWHM
    on_grid = np.exp(-(((_GRID_NM - centres_nm[:, None]) / sigmas_nm) ** 2) / 2)
    on_grid /= sigmas_nm * np.sqrt(2 * np.pi)
    on_grid[narrow] = 0
    nodes_nm = centres_nm[narrow, None] + sigmas_nm[narrow] * 3**0.5 * np.array([-1, 0, 1])
    on_nodes = np.kron(np.eye(len(centres_nm))[:, narrow], [1 / 6, 2 / 3, 1 / 6])
    wavelengths_nm = np.r_[_GRID_NM, nodes_nm.ravel()]
    parts = np.hstack([on_grid, on_nodes]) * _passband(wavelengths_nm)
    if listed.strengths is None:
        used = parts.sum(axis=0) > 1e-5
        wavelengths_nm, parts = wavelengths_nm[used], parts[:, used]
    else:
        parts *= listed.strengths[:, None]
    return wavelengths_nm, parts / (parts.sum() or 1)


def _passband(wavelengths_nm: Floats) -> Floats:
    inside_nm = np.minimum(wavelengths_nm - BLUE_END_NM, RED_END_NM - wavelengths_nm)
    return np.asarray(special.ndtr(inside_nm / _FILTER_EDGE_NM))
