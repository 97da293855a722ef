"""Measures accuracy and repeatability on a ColorChecker, which is captured several times."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from odis_rig.analysis.metrics import spectral_angle_deg
from odis_rig.calibrate.estimators import mean_of
from odis_rig.calibrate.recorder import Request
from odis_rig.characterise.chart_finder import find_chart
from odis_rig.characterise.datasheet import ChartSpectra, Reading, TargetResult
from odis_rig.characterise.edges import spatial_resolution
from odis_rig.characterise.intervals import interval_of_mean
from odis_rig.characterise.session import Session
from odis_rig.colour import delta_e00, reflectance_to_lab, shows_colour
from odis_rig.core.cube import CubeMetadata, band_spans_nm
from odis_rig.core.errors import CalibrationError, UnsoundPairError
from odis_rig.core.pair import Pair
from odis_rig.core.values import Floats
from odis_rig.files.colour_chart import read_colour_chart
from odis_rig.reconstruct.corrections import correct_frame

_CHART = Request(
    "Put a 24-patch ColorChecker on black, in focus, so that it spans at least a third of the "
    "frame. Light it evenly with the lamp of the white reference, and leave the white tile in its "
    "place.",
    scene="chart",
)
_KNOWN_NM, _LEAST_BANDS = (400, 700), 6
_UNKNOWN = "The chart's reflectances are known only from {} to {} nm.".format(*_KNOWN_NM)
_CAPTURES = 3
_WHITE_PATCH = 18
_AREA_SHARES = 0.5, 0.35, 0.65
"""Shares of a patch's side. The first is reported, and the others give its uncertainty."""
_OTHER_LIGHT = (
    "The chart gave no reflectance, because its light differs from that of the white reference. "
    "Run `odis calibrate response` under the chart's lamp."
)
_OWN_WHITE = (
    "The white reference gave no absolute reflectance for the chart, so its spectra are relative "
    "to its own white patch. They do not test `odis calibrate response`."
)


def measure_chart(session: Session) -> TargetResult:
    known_nm = np.clip(session.recorder.conditions.bands.centres_nm, *_KNOWN_NM)
    if len(set(known_nm)) < _LEAST_BANDS:
        return TargetResult(notes=[_UNKNOWN])
    session.recorder.attend(_CHART)
    first = session.capture("auto")
    values = first.calibration.values
    assert values.exposure_s is not None
    span_nm = values.filter_edges_nm or values.dispersion.wavelengths_nm
    place = find_chart(
        _pan(first), _reference(np.array([span_nm[0]]), np.array([span_nm[-1]]))[:, 0]
    )
    pairs = [first, *(session.capture(values.exposure_s) for _ in range(_CAPTURES - 1))]
    by_capture = []
    try:
        for pair in pairs:
            cube = session.cube(pair, 1 / _CAPTURES)
            about = cube.metadata
            by_capture.append([place.means(cube.bands, share) for share in _AREA_SHARES])
            del cube  # A full frame's cube needs much memory.
    except CalibrationError:  # Its message names options that only reconstruction has.
        return TargetResult(failures=[_OTHER_LIGHT])
    except UnsoundPairError as refusal:
        return TargetResult(failures=[f"The chart was found, but it gave no cube. {refusal}"])
    spectra, bands_nm = np.array(by_capture), np.array(about.wavelengths_nm, np.float64)
    reference = _reference(*band_spans_nm(values, first.acquisition))
    lamp = _white_signal(about, spectra[0, 0, _WHITE_PATCH]) / reference[_WHITE_PATCH]
    pan = mean_of([_pan(pair) for pair in pairs])
    resolution = spatial_resolution(pan, place, reference * lamp, bands_nm)
    notes = [] if resolution else ["The chart's patches are too small to show their edges' blur."]

    used = ~np.isin(bands_nm, about.weak_bands_nm)
    if not used.all():
        listed = ", ".join(f"{band_nm:g}" for band_nm in about.weak_bands_nm)
        notes.append(f"The chart's figures leave out the weak bands at {listed} nm.")
    if not (is_known := known_nm == bands_nm).all():
        notes.append(f"{_UNKNOWN} Its figures leave out the other bands.")
    used &= is_known
    spectra, reference, bands_nm = spectra[..., used], reference[:, used], bands_nm[used]
    if not _is_absolute(about):
        spectra *= reference[_WHITE_PATCH] / spectra[:, :, [_WHITE_PATCH]].clip(1e-12)
        notes.append(_OWN_WHITE)
    readings = {
        "spatial_resolution_px": resolution,
        "repeatability_deg": [_repeatability(spectra[:, 0])],
        "chart_angle_deg": [_score(spectra, lambda found: _angles_deg(found, reference))],
    }
    if shows_colour(bands_nm):
        lab = reflectance_to_lab(reference, bands_nm)
        readings["chart_delta_e00"] = [
            _score(spectra, lambda found: delta_e00(reflectance_to_lab(found, bands_nm), lab))
        ]
    chart = ChartSpectra(
        wavelengths_nm=bands_nm.tolist(),
        measured=spectra[:, 0].mean(axis=0).round(4).tolist(),
        reference=reference.round(4).tolist(),
    )
    return TargetResult(readings, notes, chart=chart)


def _pan(pair: Pair) -> Floats:
    signal, shading = correct_frame(pair.pan, pair.calibration)[0], pair.calibration.planes.shading
    return signal if shading is None else signal / shading


def _reference(low_nm: Floats, high_nm: Floats) -> Floats:
    """Return a typical chart's mean reflectances, as (patch, wavelength interval)."""
    listed_nm, patches = read_colour_chart()
    samples_nm = low_nm + np.outer((np.arange(20) + 0.5) / 20, high_nm - low_nm)
    return np.array([np.interp(samples_nm, listed_nm, one).mean(axis=0) for one in patches])


def _white_signal(about: CubeMetadata, white: Floats) -> Floats:
    """The white patch's spectrum as sensor signal, whatever the cube's unit."""
    response = about.calibration.response if about.calibration else None
    return white / np.array(response.factors) if response else white


def _is_absolute(about: CubeMetadata) -> bool:
    response = about.calibration.response if about.calibration else None
    return bool(response and response.unit == "reflectance" and not response.relative_to)


def _angles_deg(first: Floats, second: Floats) -> Floats:
    return spectral_angle_deg(first.T, second.T)


def _score(spectra: Floats, errors_of: Callable[[Floats], Floats]) -> Reading:
    """Average an error over patches and captures. `spectra` is (capture, area, patch, band)."""
    scores = np.array([[errors_of(found).mean() for found in areas] for areas in spectra])
    by_area = scores.mean(axis=0)
    interval = np.hypot(interval_of_mean(scores[:, 0]), abs(by_area - by_area[0]).max())
    return Reading(value=by_area[0], uncertainty=interval)


def _repeatability(spectra: Floats) -> Reading:
    """The RMS angle between one capture's spectrum of a patch and the mean of many captures'."""
    squares = np.array([_angles_deg(*two) ** 2 / 2 for two in combinations(spectra, 2)])
    angle_deg = float(np.sqrt(squares.mean()))
    # The pairs share their captures, so their scatter is half of what independent ones would show.
    among_captures = 2 * interval_of_mean(np.sqrt(squares.mean(axis=1)))
    return Reading(value=angle_deg, uncertainty=among_captures)
