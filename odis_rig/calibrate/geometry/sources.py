"""The line sources for a calibration, modelled as spectra whose parts a fit scales separately."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage, special

from odis_rig.calibrate.estimators import hat_functions
from odis_rig.calibrate.geometry.form import CurveForm, form_of
from odis_rig.core.bands import Bands
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.optics import PAPER_OPTICS, Optics
from odis_rig.core.values import Floats
from odis_rig.files.bundled import bundled_folder
from odis_rig.files.tables.spectra import (
    LineList,
    read_covering_spectrum,
    read_lines,
)

LAMPS = ("fluorescent", "mercury")
_MAX_LINES = 64
_MAX_FILTERS = 21
_FILTER_EDGE_NM = 1.5
_LASER_FWHM_NM = 1.0
_NARROW_FWHM_NM = 2.5
_SIGMAS_PER_FWHM = 2.3548
_MAIN_LINE_SHARE = 0.2
# The wavelengths below are for the default bands, and are stretched to a rig's.
_GRID_NM = np.arange(442.0, 659.0)
_OUTER_LINES_NM, _OUTER_LINES_IN_THE_PAPERS_NM = (480, 590), (505, 450)
"""One line must lie under the first of these, and one over the second."""
_SIMULATED_LINES_NM = (455, 490, 540, 595, 643)
_DISTINCT_NM = 20
_WIDEST_GAP_NM = 110
# Close knots at both ends let the continuum end wherever the rig's filter really cuts it.
_CONTINUUM_KNOTS_NM = (442, 447, 452, 457, 475, 505, 535, 570, 605, 635, 645, 652, 658)
_RESPONSE_KNOTS_NM = (442, 446, 450, 454, 458, 500, 550, 600, 642, 646, 650, 654, 658)


@dataclass(frozen=True, eq=False)
class Illumination:
    """The light during one pair."""

    wavelengths_nm: Floats
    parts: Floats
    """(part, wavelength). The first `known` parts have their expected strengths, and sum to 1."""
    known: int
    strengths_known: bool
    simulated_lamp: str
    form: CurveForm
    """The curve's form for the rig that this light is used on."""


@dataclass(frozen=True, eq=False)
class Source:
    """A light source with known wavelengths, as `choose_source` returns it.

    Attributes
    ----------
    name : str
        The source's name in instructions and messages, such as ``"a fluorescent lamp"``.
    lights : tuple of Illumination
        The model of the spectrum that the fit uses. There is one entry for each band-pass
        filter, and a single entry for any other source.
    lines_nm : tuple of float
        The wavelengths of the main lines, in nm.
    tolerance_nm : float
        The assumed uncertainty of those wavelengths, in nm.
    typed : bool
        Whether the user gave the wavelengths one by one, so that any one of them may be wrong.
    """

    name: str
    lights: tuple[Illumination, ...]
    lines_nm: tuple[float, ...]
    tolerance_nm: float
    typed: bool = False

    def __post_init__(self) -> None:
        distinct, form, bands = self._distinct_nm, self.form, self.bands
        outer_nm = _OUTER_LINES_IN_THE_PAPERS_NM if form.optics.is_papers else _OUTER_LINES_NM
        (blue_nm, red_nm), needed = bands.stretched(outer_nm), 3 + form.fits_ripple
        if len(distinct) >= needed and distinct[0] <= blue_nm and self.lines_nm[-1] >= red_nm:
            return
        listed = ", ".join(f"{line_nm:g}" for line_nm in self.lines_nm) or "none"
        rest = ". Use a fluorescent lamp, or add a blue line."
        if not form.optics.is_papers:
            rest = f" and one over {red_nm:.0f} nm. Give such lines with `lines=` or `filters=`."
            rest += " Three are enough where the prism's glasses are stated." * form.fits_ripple
        raise CalibrationError(
            f"Too few lines from {self.name} lie between {bands.first_nm:g} and "
            f"{bands.last_nm:g} nm ({listed}). The curve needs "
            f"{'four' if form.fits_ripple else 'three'} that are "
            f"{_DISTINCT_NM * bands.scale:.0f} nm apart, with one under {blue_nm:.0f} nm{rest}"
        )

    @property
    def form(self) -> CurveForm:
        """The family of dispersion curves that is fitted for the rig's optics."""
        return self.lights[0].form

    @property
    def bands(self) -> Bands:
        """The bands of the rig that this source was chosen for."""
        return self.form.bands

    @property
    def is_lamp(self) -> bool:
        """Whether the fit uses the source's whole spectrum, and not only a list of wavelengths."""
        return self.lights[0].strengths_known

    @property
    def span_nm(self) -> tuple[float, float]:
        """The lowest and the highest main line, in nm, limited to the range of the bands."""
        return max(min(self.lines_nm), self.bands.first_nm), min(
            max(self.lines_nm), self.bands.last_nm
        )

    @property
    def unlit_nm(self) -> tuple[tuple[float, float], ...]:
        """The intervals beyond the main lines, in nm, in which the curve is extrapolated."""
        spans = (self.bands.first_nm, self.span_nm[0]), (self.span_nm[1], self.bands.last_nm)
        return tuple((start, end) for start, end in spans if start < end)

    @property
    def has_a_line_to_spare(self) -> bool:
        """Whether there are four or more well-spaced lines, which can check each other."""
        gaps_nm = np.diff(self._distinct_nm)
        well_spread = len(gaps_nm) >= 3 and gaps_nm.max() <= _WIDEST_GAP_NM * self.bands.scale
        return bool(well_spread and not self.is_lamp)

    @property
    def _distinct_nm(self) -> list[float]:
        distinct: list[float] = []
        for line_nm in self.lines_nm:
            if not distinct or line_nm - distinct[-1] >= _DISTINCT_NM * self.bands.scale:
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
    optics: Optics = PAPER_OPTICS,
) -> Source:
    """Describe the light source for a calibration of the conjugate plane or the dispersion.

    Give at most one of `lamp`, `lines`, `filters` and `spectrum`. The default is a tri-phosphor
    fluorescent lamp. Lasers give the most accurate curve.

    Parameters
    ----------
    lamp : {"fluorescent", "mercury"}, optional
        A lamp whose lines ``odis`` knows. With a fluorescent lamp, the curve is extrapolated
        below 488 nm and above 612 nm. Mercury alone has too few lines for the default bands.
    lines : sequence of float, str or pathlib.Path, optional
        The wavelengths, in nm, of up to 64 lasers or other lines that shine together. Give a
        list, a text such as ``"450,532,635"``, or a file. A file may add strengths and widths.
    filters : sequence of float, str or pathlib.Path, optional
        The centres, in nm, of up to 21 band-pass filters, in the same forms as `lines`. They are
        used one after another, so they cannot measure the conjugate plane.
    spectrum : str or pathlib.Path, optional
        A spectrometer's file of any lamp that has lines. It must cover all the bands.
    filter_width_nm : float, default 10
        The full width at half maximum of the filters, up to 40 nm. Widths in a file replace it.
    optics : Optics, optional
        The rig's bands and prism glasses. The default is the paper's, from 450 to 650 nm. Give
        ``rig.optics`` if the rig's profile states its wavelengths or glasses.

    Returns
    -------
    Source
        The source, for `Calibrator.conjugate`, `Calibrator.dispersion` or `characterise_rig`.

    Raises
    ------
    OdisError
        If more than one source is given, if a file or a wavelength cannot be used, or if the
        lines do not meet the rules below.

    Notes
    -----
    The rules for the lines depend on the rig:

    - With the paper's optics, the source needs three lines that are 20 nm apart. One of them
      must be at or below 505 nm. A laser at 450 nm may lie outside the filter, but 460 or 473 nm
      is safe.
    - With other optics, one line must lie in the first 15% of the range, and one in the last
      30%. The lines must be a tenth of the range apart. Three are enough if the profile states
      the prism's glasses. Otherwise four are needed.

    Lines over 2 nm outside the bands are ignored. The curve is most accurate if the outer lines
    lie close to the ends of the range.

    The calibration assumes an uncertainty of 0.3 nm for plain `lines` and for `spectrum`, 0.8 nm
    for a lamp or for lines with strengths, and 1 nm for `filters`. Three lines fit a wrong
    wavelength as well as the right one, so the curve's stated uncertainty also allows for one
    wrong line. More lines reduce it.

    Examples
    --------
    >>> source = odis.choose_source(lines=[460, 532, 635])
    >>> [float(line_nm) for line_nm in source.lines_nm]
    [460.0, 532.0, 635.0]
    >>> odis.choose_source().name
    'a fluorescent lamp'
    """
    form = form_of(optics)
    if sum(given is not None for given in (lamp, lines, filters, spectrum)) > 1:
        raise InputError("Give one source only: `lamp=`, `lines=`, `filters=` or `spectrum=`.")
    if lines is not None:
        return _lines(_read_list(lines, "`lines=`", _MAX_LINES, form.bands), form)
    if filters is not None:
        return _filters(
            _read_list(filters, "`filters=`", _MAX_FILTERS, form.bands), filter_width_nm, form
        )
    if spectrum is not None:
        return _measured(Path(spectrum), form)
    name = (lamp or "fluorescent").strip().lower()
    if name not in LAMPS:
        raise InputError(
            f'There is no line list for the lamp {lamp!r}. Use `lamp="fluorescent"`, or describe '
            "the source with `lines=`, `filters=` or `spectrum=`."
        )
    listed = read_lines(bundled_folder("calibration") / "lines" / f"{name}.csv")
    return _lamp(f"a {name} lamp", listed, form, simulated_lamp=name)


def simulated_lasers(optics: Optics) -> Source:
    """Return five lasers that span the rig's range, for a simulated bench."""
    lines_nm = optics.wavelengths.stretched(_SIMULATED_LINES_NM).round(1).tolist()
    name = f"simulated lasers ({', '.join(f'{line_nm:g}' for line_nm in lines_nm)} nm)"
    return replace(choose_source(lines=lines_nm, optics=optics), name=name)


def _read_list(given: Wavelengths, option: str, most: int, bands: Bands) -> LineList:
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
    seen = np.flatnonzero(abs(listed.wavelengths_nm - bands.middle_nm) <= bands.span_nm / 2 + 2)
    seen = seen[np.unique(listed.wavelengths_nm[seen], return_index=True)[1]]
    if len(seen) > most:
        raise InputError(f"{option} takes at most {most} wavelengths. Keep the main ones.")
    columns = listed.wavelengths_nm, listed.strengths, listed.widths_nm
    wavelengths_nm, strengths, widths_nm = (one if one is None else one[seen] for one in columns)
    assert wavelengths_nm is not None
    return LineList(wavelengths_nm, strengths, widths_nm)


def _lines(listed: LineList, form: CurveForm) -> Source:
    names = ",".join(f"{line_nm:g}" for line_nm in listed.wavelengths_nm.clip(*form.bands.ends_nm))
    if listed.strengths is not None and len(listed.strengths):
        lamp = _lamp("the listed source", listed, form, simulated_lamp=f"lasers:{names}")
        return replace(lamp, typed=True)
    wavelengths_nm, parts = _line_parts(listed, form.bands)
    light = Illumination(wavelengths_nm, parts, len(parts), False, f"lasers:{names}", form)
    return Source(
        "the listed source", (light,), tuple(listed.wavelengths_nm), tolerance_nm=0.3, typed=True
    )


def _lamp(name: str, listed: LineList, form: CurveForm, *, simulated_lamp: str) -> Source:
    wavelengths_nm, parts = _line_parts(listed, form.bands)
    shares = parts.sum(axis=1)
    continuum = hat_functions(form.bands.stretched(_CONTINUUM_KNOTS_NM), wavelengths_nm)[1:-1] * (
        np.arange(parts.shape[1]) < len(_GRID_NM)
    )
    seen = shares > 1e-4
    parts = np.vstack([parts[seen], continuum / continuum.sum(axis=1, keepdims=True)])
    light = Illumination(wavelengths_nm, parts, int(seen.sum()), True, simulated_lamp, form)
    main_nm = listed.wavelengths_nm[shares >= _MAIN_LINE_SHARE * shares.max(initial=1e-3)]
    return Source(name, (light,), tuple(main_nm), tolerance_nm=0.8)


def _filters(listed: LineList, width_nm: float, form: CurveForm) -> Source:
    if not 0 < width_nm <= 40:
        raise InputError(f"`filter_width_nm=` must be above 0 and at most 40 nm, not {width_nm:g}.")
    centres_nm = listed.wavelengths_nm
    if not len(centres_nm):
        return _lines(listed, form)  # This raises the error for too few lines.
    widths_nm = np.full_like(centres_nm, width_nm) if listed.widths_nm is None else listed.widths_nm
    lights = tuple(_filtered(*one, form) for one in zip(centres_nm, widths_nm, strict=True))
    return Source("the band-pass filters", lights, tuple(centres_nm), tolerance_nm=1.0, typed=True)


def _filtered(centre_nm: float, width_nm: float, form: CurveForm) -> Illumination:
    """Model an interference filter, with a flat top and edges about an eighth as wide."""
    across = np.linspace(-0.8, 0.8, 25)
    wavelengths_nm = centre_nm + width_nm * across
    power = special.ndtr((0.5 - abs(across)) / 0.12) * _passband(wavelengths_nm, form.bands)
    lamp = f"bandpass:{np.clip(centre_nm, *form.bands.ends_nm):g}"
    return Illumination(wavelengths_nm, power[None] / power.sum(), 1, False, lamp, form)


def _measured(path: Path, form: CurveForm) -> Source:
    low_nm, grid_nm, high_nm = (form.bands.stretched(_GRID_NM + off) for off in (-0.5, 0, 0.5))
    power = read_covering_spectrum(path, form.bands).means(low_nm, high_nm).clip(min=0)
    smoothed = ndimage.gaussian_filter1d(power, 1.5)
    above_continuum = smoothed - ndimage.grey_opening(smoothed, 31)
    peaks = (smoothed == ndimage.maximum_filter1d(smoothed, 15)) & (abs(_GRID_NM - 550) <= 100)
    peaks &= above_continuum > np.maximum(0.1 * smoothed.max(), 0.4 * smoothed)
    parts = hat_functions(_RESPONSE_KNOTS_NM, _GRID_NM) * power
    passed = abs(np.array(_RESPONSE_KNOTS_NM) - 550) < 95  # The rest depends on the rig's filter.
    parts = np.vstack([parts[passed], parts[~passed]]) / (parts[passed].sum() or 1)
    light = Illumination(grid_nm, parts, int(passed.sum()), True, str(path), form)
    return Source(f"the source in {path.name}", (light,), tuple(grid_nm[peaks]), tolerance_nm=0.3)


def _line_parts(listed: LineList, bands: Bands) -> tuple[Floats, Floats]:
    """Sample the lines: broad ones on the grid, then three Gauss-Hermite nodes per narrow one."""
    centres_nm, grid_nm = listed.wavelengths_nm, bands.stretched(_GRID_NM)
    widths_nm = listed.widths_nm
    if widths_nm is None:
        widths_nm = np.full_like(centres_nm, _LASER_FWHM_NM)
    narrow = np.flatnonzero(widths_nm < _NARROW_FWHM_NM * bands.scale)
    sigmas_nm = np.maximum(widths_nm, 0.01)[:, None] / _SIGMAS_PER_FWHM
    on_grid = np.exp(-(((grid_nm - centres_nm[:, None]) / sigmas_nm) ** 2) / 2)
    on_grid /= sigmas_nm * np.sqrt(2 * np.pi) / bands.scale
    on_grid[narrow] = 0
    nodes_nm = centres_nm[narrow, None] + sigmas_nm[narrow] * 3**0.5 * np.array([-1, 0, 1])
    on_nodes = np.kron(np.eye(len(centres_nm))[:, narrow], [1 / 6, 2 / 3, 1 / 6])
    wavelengths_nm = np.r_[grid_nm, nodes_nm.ravel()]
    parts = np.hstack([on_grid, on_nodes]) * _passband(wavelengths_nm, bands)
    if listed.strengths is None:
        used = parts.sum(axis=0) > 1e-5
        wavelengths_nm, parts = wavelengths_nm[used], parts[:, used]
    else:
        parts *= listed.strengths[:, None]
    return wavelengths_nm, parts / (parts.sum() or 1)


def _passband(wavelengths_nm: Floats, bands: Bands) -> Floats:
    inside_nm = np.minimum(wavelengths_nm - bands.first_nm, bands.last_nm - wavelengths_nm)
    return np.asarray(special.ndtr(inside_nm / _FILTER_EDGE_NM))
