"""What contradicts a stored white reference in a capture that does not show the white tile."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from odis_rig.core.bands import passed_shares
from odis_rig.core.cube import LIGHT_CHECK, Cube
from odis_rig.core.errors import CalibrationError, Remedy
from odis_rig.core.images import block_means
from odis_rig.core.measurement import Measurement
from odis_rig.core.pair import Pair
from odis_rig.core.values import Floats, Mask
from odis_rig.core.verdict import Finding
from odis_rig.reconstruct.lamp_kind import other_lamp
from odis_rig.reconstruct.radiometry import response_factors

MOST_LEVEL_RATIO = 1.1
"""Two levels of light that are closer than this count as the same."""
_REMEDIES = Remedy.CALIBRATE_RESPONSE, Remedy.MARK_WHITE, Remedy.SENSOR_SIGNAL
_ADVICE = (
    "Run `odis calibrate response` under this light and reconstruct with `calibration='latest'`, "
    "or name a white in the scene with `white=AREA`, or pass `sensor_signal=True`."
)
_BIN_PX = 4
_BLACK, _DARK = 0.03, 0.15
"""Reflectances: below that of black card, and of any pale thing."""
_HIGHEST = 1.2
"""A white that faces the lamp more squarely than the tile did."""
_HIGHEST_OVER_ALL_BANDS = 1.6
"""Fluorescence moves light between bands, and adds only what it takes from beyond the blue."""
_PAPER = 0.85
_LEAST_BANDS_OVER = 3
"""Paper's brighteners lift fewer."""
_LOW_QUANTILE = 0.1
_MOST_BEND = 0.08
"""Of a log spectrum, from a straight line. Two smooth lamps' ratio bends less than an emission."""
_LARGE_SHARE, _LARGE_PX = 0.02, 64**2
"""No glint is as large as both."""
_MATTE_TOP = 0.48
"""The area near a patch's top over that at its foot: about 0.2 for a peak, and up to 1 if flat."""


def changed_light(
    evidence: str, advice: str = _ADVICE, remedies: tuple[Remedy, ...] = _REMEDIES
) -> CalibrationError:
    cause = f"{evidence}. So that reference gives no reflectance."
    return CalibrationError(cause, advice=advice, remedies=remedies)


def check_frames(pair: Pair, measurement: Measurement) -> None:
    """What shows before solving. Raises CalibrationError where the light has changed."""
    values, plan = pair.calibration.values, pair.acquisition and pair.acquisition.plan
    assert values.response is not None
    now, then = plan.lux if plan else None, values.response.lux
    if now is not None and then and max(now, then) > MOST_LEVEL_RATIO * min(now, then):
        raise changed_light(
            f"The capture states {now:g} lux, and the white reference was taken in {then:g}"
        )
    level = _pan_reflectance(pair, measurement) * _white_share(pair)
    if (brightest := _brightest(level)) < _BLACK and not _is_small_sources(level):
        raise changed_light(
            f"The scene's brightest part would have a reflectance of {max(brightest, 0):.2g}, less "
            "than black card has: the light is dimmer than at the white reference"
        )
    brighter = "the light is brighter than at the white reference"
    if (median := np.median(level)) > _HIGHEST:
        raise changed_light(
            f"Half of the scene would have a reflectance over {median:.2g}: {brighter}"
        )
    for patch in _matte_patches(level, _HIGHEST_OVER_ALL_BANDS, _clipped(pair, measurement)):
        raise changed_light(
            f"The area around {_place(patch)} would have a reflectance of "
            f"{np.median(level[patch]):.2g}: {brighter}"
        )
    if lamp := other_lamp(measurement, values):
        raise changed_light(f"The frames show {lamp}, and the white reference had another lamp")


def check_reflectance(cube: Cube, pair: Pair, measurement: Measurement) -> Iterator[Finding]:
    """What only the measured spectra show. It raises as `check_frames` does."""
    assert cube.measured is not None
    assert cube.expected_error is not None
    pan = _pan_reflectance(pair, measurement)
    # The end bands are the least sure, and noise in the weak ones is no reflectance.
    all_nm = cube.metadata.wavelengths_nm
    used = [nm for nm in all_nm[1:-1] if nm not in cube.metadata.weak_bands_nm]
    if len(used) >= _LEAST_BANDS_OVER:
        side, share = _BIN_PX // cube.metadata.binning, _white_share(pair)
        bands = share * np.array([block_means(cube.bands[all_nm.index(nm)], side) for nm in used])
        error, measured = (block_means(one, side) for one in (cube.expected_error, cube.measured))
        # What the solver guessed is no evidence, not even of an area's size and shape.
        level = np.where(measured == 1, np.sort(bands, axis=0)[-_LEAST_BANDS_OVER], share * pan)
        for patch in _matte_patches(level, _HIGHEST, _clipped(pair, measurement)):
            patch &= measured == 1
            if not patch.any() or np.mean((level - share * error)[patch]) < _HIGHEST:
                continue
            spectrum = bands[:, patch].mean(axis=1)
            excess = f"The area around {_place(patch)} has a reflectance of {spectrum.max():.2g}"
            # What fluoresces absorbs at shorter wavelengths, and its emission is a peak.
            if np.quantile(spectrum, _LOW_QUANTILE) >= 1 or _bend(used, spectrum) < _MOST_BEND:
                raise changed_light(
                    f"{excess}, with no sign of fluorescence: the light is brighter than at the "
                    "white reference, or of another colour"
                )
            message = f"{excess} in some bands. Unless it fluoresces, the light has changed."
            yield Finding(check=LIGHT_CHECK, outcome="warning", message=message)
    if (brightest := _brightest(pan)) < _DARK:
        message = (
            f"Nothing in the scene has a reflectance over {brightest:.2g}. Unless it is so dark, "
            "the light has dimmed since the white reference."
        )
        yield Finding(check=LIGHT_CHECK, outcome="warning", message=message)


def _white_share(pair: Pair) -> float:
    """The true reflectance of what the cube calls 1."""
    response = pair.calibration.values.response
    return _PAPER if response and response.relative_to else 1.0


def _pan_reflectance(pair: Pair, measurement: Measurement) -> Floats:
    """The mean over the bands, by the lamp's weights, in squares of `_BIN_PX`."""
    values, shading = pair.calibration.values, pair.calibration.planes.shading
    white = 1 / response_factors(values, pair.acquisition)
    white_dn = white[passed_shares(values.band_nm, values.bands.spans_nm()) > 0].sum()
    level = block_means(measurement.pan.pixels, _BIN_PX) / white_dn
    return np.asarray(level if shading is None else level / block_means(shading, _BIN_PX))


def _brightest(level: Floats) -> float:
    return float(ndimage.minimum_filter(level, 2).max())


def _is_small_sources(level: Floats) -> bool:
    """Whether most of the light is in spots too small to show their level, such as beads."""
    ground = float(np.median(level))
    in_areas = np.sum(ndimage.median_filter(level, 5) - ground) + level.size * max(ground, 0)
    return bool(in_areas < np.sum(level - ground) / 2)


def _clipped(pair: Pair, measurement: Measurement) -> Mask:
    bad = pair.calibration.planes.bad_pixels
    return block_means(~measurement.pan.valid & (True if bad is None else ~bad), _BIN_PX) > 0.5


def _matte_patches(level: Floats, limit: float, clipped: Mask) -> Iterator[Mask]:
    """The areas above `limit`, less the glints: those are small, and peaked or clipped."""
    square = np.ones((3, 3), bool)
    labels, _ = ndimage.label(ndimage.binary_opening(level > limit, square))
    large = max(_LARGE_SHARE * level.size, _LARGE_PX / _BIN_PX**2)
    for number, tight in enumerate(ndimage.find_objects(labels), 1):
        box = tuple(slice(max(side.start - 2, 0), side.stop + 2) for side in tight)
        patch, levels = labels[box] == number, level[box]
        inner = ndimage.binary_erosion(patch, square)
        far = ndimage.binary_dilation(patch, square, 2)
        top, ground = np.quantile(levels[inner], 0.8), np.quantile(levels[far], 0.1)
        above_foot, near_top = (
            np.sum(levels[far] > ground + share * (top - ground)) for share in (0.3, 0.85)
        )
        is_matte = near_top > _MATTE_TOP * above_foot and not clipped[box][inner].any()
        if is_matte or patch.sum() >= large:
            whole = np.zeros(level.shape, bool)
            whole[box] = inner
            yield whole


def _bend(bands_nm: list[float], spectrum: Floats) -> float:
    logs = np.log(spectrum.clip(min=1e-3))
    line = np.polynomial.Polynomial.fit(bands_nm, logs, 1)
    return float(np.sqrt(np.mean((logs - line(np.array(bands_nm))) ** 2)))


def _place(patch: Mask) -> str:
    row, column = (round(_BIN_PX * (one + 0.5)) for one in ndimage.center_of_mass(patch))
    return f"x {column}, y {row}"
