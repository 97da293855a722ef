"""The `response` routine: the factors that turn sensor signal into reflectance or radiance.

A tile that fills the frame looks the same at both planes. Only its edges show its spectrum, so it
must be small and lie on black.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from odis_rig.calibrate.findings import Findings, Panel, Trace
from odis_rig.calibrate.keeping import Calibrated, keep_from_files
from odis_rig.calibrate.radiometry.tile import TileSpectrum, measure_tile
from odis_rig.calibrate.recorded import read_above_black
from odis_rig.calibrate.recorder import Recorder, Request
from odis_rig.core.areas import Rectangle
from odis_rig.core.bands import LEAST_SHARE, Bands
from odis_rig.core.calibration import RECENT_HOURS, Part, Response, ResponseUnit, Tile
from odis_rig.core.calibration_record import Estimate, ResponseResult
from odis_rig.core.dispersion import Axis, Dispersion
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.optics import PAPER_OPTICS, Optics
from odis_rig.core.values import Floats
from odis_rig.files.geometry_file import read_filter_edges_nm, read_optics
from odis_rig.files.tables.spectra import read_covering_spectrum
from odis_rig.files.tables.tile import read_tile, tile_in_bands
from odis_rig.quality.tile import surroundings

_WEAK_ERROR = 0.25
_TILE = Request(
    "Take the cap off. Put the white tile on black, about 30 px wide and in focus, under the lamp "
    "that will light your scenes. Choose a place where it can stay beside your samples, such as "
    "the middle of a side of the frame that runs along the dispersion.",
    scene="edge-tile",
)


@dataclass(frozen=True, eq=False)
class WhiteReference:
    """What is known of the white tile and the lamp, as `read_white_reference` returns it.

    Attributes
    ----------
    reflectance : numpy.ndarray or None
        The tile's reflectance, of shape (bands,), where 1 is a perfect white. None for paper.
    lamp : numpy.ndarray or None
        The lamp's spectrum, of shape (bands,), with a maximum of 1. None if it was not given.
    unit : str
        The unit that cubes will have: ``"reflectance"``, ``"relative radiance (energy)"`` or
        ``"relative radiance (photons)"``.
    notes : tuple of str
        Remarks on how the lamp's file was read.
    bands : Bands
        The bands of `reflectance` and `lamp`.
    """

    reflectance: Floats | None
    lamp: Floats | None = None
    unit: ResponseUnit = "reflectance"
    notes: tuple[str, ...] = ()
    bands: Bands = PAPER_OPTICS.wavelengths


def read_white_reference(
    tile: float | Path | str,
    lamp_spectrum: Path | str | None = None,
    *,
    optics: Optics = PAPER_OPTICS,
) -> WhiteReference:
    """Describe the white tile, and optionally the lamp, for `Calibrator.response`.

    With only `tile`, the calibration makes cubes of reflectance. With `lamp_spectrum` too, it
    makes cubes of relative radiance.

    Parameters
    ----------
    tile : float, str or pathlib.Path
        The tile's reflectance: a number such as ``0.99``, a text such as ``"99%"``, or a
        spectrometer's file of reflectance against wavelength. Give ``"paper"`` if it is unknown.
        Cubes are then relative to that paper.
    lamp_spectrum : str or pathlib.Path, optional
        A spectrometer's file of the lamp's irradiance or radiance. Cubes are in energy or in
        photons, as the file is. A file that names no unit is taken as energy.
    optics : Optics, optional
        The rig's optics, which give the bands. The default is the paper's 21 bands from 450 to
        650 nm. Give ``rig.optics`` if the rig's profile states its wavelengths.

    Returns
    -------
    WhiteReference
        The tile's reflectance and the lamp's spectrum in each band.

    Raises
    ------
    OdisError
        If a file cannot be read or does not cover the bands, or if the reflectance is not from
        0.1 to 1.1 in every band. Also if the lamp's file holds another quantity, such as
        reflectance, or has no light in some band.

    Notes
    -----
    A calibration for reflectance holds at any exposure, but only under the same light. One for
    radiance holds under any lamp. Measure it with a smooth spectrum, such as a halogen lamp's.

    The tile must lie on black and be 6 to 200 px wide. About 30 px is best. The calibration
    marks a band as weak if it has under a fifth of the mean signal, or is uncertain by over 25%.

    Examples
    --------
    >>> reference = odis.read_white_reference("99%")
    >>> reference.unit, reference.reflectance.shape
    ('reflectance', (21,))
    """
    bands, is_paper = optics.wavelengths, str(tile).strip().lower() == "paper"
    reflectance = None if is_paper else tile_in_bands(read_tile(str(tile)), bands)
    if lamp_spectrum is None:
        return WhiteReference(reflectance, bands=bands)
    lamp_spectrum = Path(lamp_spectrum)
    spectrum = read_covering_spectrum(lamp_spectrum, bands)
    if spectrum.quantity not in ("energy", "photons", "unknown"):
        raise InputError(
            f"{lamp_spectrum} holds {spectrum.quantity}, which is not the lamp's own spectrum. "
            "Export irradiance or radiance from a spectrometer that is calibrated for it."
        )
    lamp = spectrum.means(*bands.spans_nm(bands.ends_nm))
    if lamp.min() <= 0:
        raise InputError(
            f"{lamp_spectrum} has no light at {bands.centres_nm[lamp.argmin()]:g} nm. "
            "Radiance needs a lamp that covers every band, such as a halogen one."
        )
    lamp = lamp / lamp.max()
    if spectrum.quantity == "photons":
        return WhiteReference(reflectance, lamp, "relative radiance (photons)", bands=bands)
    note = f"{lamp_spectrum.name} names no unit, and is taken as energy."
    notes = (note,) if spectrum.quantity == "unknown" else ()
    return WhiteReference(reflectance, lamp, "relative radiance (energy)", notes, bands)


def measure_response(
    recorder: Recorder,
    reference: WhiteReference,
    exposure_s: float | None = None,
    lux: float | None = None,
) -> Findings:
    recorder.require(Part.BLACK_LEVEL, Part.DISPERSION)
    pans, shifted, exposure_s = recorder.at_both_planes(_TILE, exposure_s)
    values = recorder.in_force(exposure_s).values
    return fit_response(
        recorder.signal(pans, exposure_s),
        recorder.signal(shifted, exposure_s) / np.float32(values.throughput_ratio),
        values.dispersion,
        recorder.conditions.exposure_s or exposure_s,
        reference,
        values.filter_edges_nm,
        lux,
    )


def response_from_files(
    reference: WhiteReference,
    pan: Path,
    dispersed: Path,
    table: Path,
    *,
    axis: Axis | None,
    black_level_dn: float | None,
    exposure_s: float,
    lux: float | None = None,
) -> Calibrated:
    frames = read_above_black(pan, dispersed, black_level_dn)
    curve = read_optics(table, axis, frames[0].shape, reference.bands)
    edges_nm = read_filter_edges_nm([table], curve.bands)
    findings = fit_response(*frames, curve, exposure_s, reference, edges_nm, lux=lux)
    return keep_from_files(findings, [pan, dispersed, table])


def fit_response(
    pan: Floats,
    dispersed: Floats,
    dispersion: Dispersion,
    exposure_s: float,
    reference: WhiteReference,
    filter_edges_nm: tuple[float, float] | None = None,
    lux: float | None = None,
) -> Findings:
    """Fit the response to corrected frames of a small tile on black."""
    bands = dispersion.bands
    blue_nm, red_nm = filter_edges_nm or bands.ends_nm
    tile = measure_tile(pan, dispersed, dispersion, (blue_nm, red_nm))
    shares = np.maximum(tile.shares, LEAST_SHARE / bands.count)
    errors = tile.share_errors / shares
    weak = bands.is_weak(shares, bands.spans_nm((blue_nm, red_nm))) | (errors > _WEAK_ERROR)
    if weak.sum() > bands.count / 2:
        raise CalibrationError(
            f"The lamp is too weak in {weak.sum()} of the {bands.count} bands. Light the tile with "
            "a brighter and broader one, such as a halogen lamp or a white LED."
        )
    white = shares / (1 if reference.reflectance is None else reference.reflectance)
    white_dn_per_s = white * tile.level_dn / exposure_s
    response = Response(
        unit=reference.unit,
        factors=tuple((1 if reference.lamp is None else reference.lamp) / white_dn_per_s),
        weak_bands_nm=tuple(np.array(bands.centres_nm)[weak]),
        relative_to="this paper" if reference.reflectance is None else None,
        lamp_signal=tuple(white / white.sum()) if reference.lamp is None else None,
        lux=lux,
        errors=tuple(errors.clip(max=1).round(5)),
        tile=_stored_tile(tile, white) if reference.lamp is None else None,
    )
    unit = response.unit + (f", relative to {response.relative_to}" if response.relative_to else "")
    weak_nm = ", ".join(f"{band_nm:g}" for band_nm in response.weak_bands_nm)
    figures = (
        Estimate("unit", "Cubes will hold", unit),
        Estimate(
            "white_dn_per_s", "Signal from a perfect white", white_dn_per_s.sum(), unit="DN/s"
        ),
        Estimate(
            "band_error_percent", "Uncertainty, median band", 100 * np.median(errors), unit="%"
        ),
        Estimate(
            "worst_band_error_percent", "Uncertainty, worst band", 100 * errors.max(), unit="%"
        ),
        Estimate("weak_bands_nm", "Weak bands (nm)", weak_nm or "none"),
    )
    box = tile.box
    centre_px = box.y + box.height // 2, box.x + box.width // 2
    return Findings(
        ResponseResult(response=response, tile_px=centre_px),
        figures,
        _panels(tile, white_dn_per_s, response, bands),
        (*reference.notes, *_notes(response, box, surroundings(box, dispersion, pan.shape))),
    )


def _stored_tile(tile: TileSpectrum, white: Floats) -> Tile:
    return Tile(
        box_px=(tile.box.x, tile.box.y, tile.box.width, tile.box.height),
        reflectance=1 / white.sum(),
        span_nm=(tile.knots_nm[0], tile.knots_nm[-1]),
        spectrum=tuple((tile.amounts / tile.amounts.max()).round(5)),
    )


def _notes(response: Response, box: Rectangle, black: Rectangle) -> list[str]:
    notes = []
    if response.relative_to:
        notes.append(
            "Cubes will be relative to this paper, whose own reflectance is unknown. Give a "
            "tile's reflectance with `tile=` for true values."
        )
    if response.unit == "reflectance":
        notes.append(
            f"Leave the tile at {box.name} (x, y, width, height), and keep the rest of "
            f"{black.name} black. Each capture then measures the light on the tile. Without the "
            f"tile, this reference is used for {RECENT_HOURS} hours."
        )
    if response.weak_bands_nm:
        notes.append(
            "Some bands are weak, because they get too little light. Each cube lists them. Do not "
            "rely on their values."
        )
    return notes


def _panels(
    tile: TileSpectrum, white_dn_per_s: Floats, response: Response, bands: Bands
) -> tuple[Panel, ...]:
    profile = (
        Trace("measured", tile.profiles.offsets_px, tile.profiles.dispersed, "points"),
        Trace("fit", tile.profiles.offsets_px, tile.modelled),
    )
    half_nm = bands.step_nm / 2
    return (
        Panel(
            "Dispersed tile",
            "Distance from the tile's centre (px)",
            "Share of its PAN level",
            profile,
        ),
        Panel(
            "Signal from a perfect white",
            "Wavelength (nm)",
            "DN/s",
            (Trace("each band", bands.centres_nm, white_dn_per_s),),
            marked=tuple((at - half_nm, at + half_nm) for at in response.weak_bands_nm),
            marked_label="weak",
        ),
    )
