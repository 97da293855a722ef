"""Checks a stored white reference against a capture that does not show the white tile."""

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

# Two light levels within this ratio count as the same.
MOST_LEVEL_RATIO = 1.1
_REMEDIES = Remedy.CALIBRATE_RESPONSE, Remedy.MARK_WHITE, Remedy.SENSOR_SIGNAL
_ADVICE = (
    "Run `odis calibrate response` under this light and reconstruct with `calibration='latest'`, "
    "or name a white in the scene with `white=AREA`, or pass `sensor_signal=True`."
)
_BIN_PX = 4
# These reflectances are below those of black card and of any pale object.
_BLACK, _DARK = 0.03, 0.15
# A white can reach this reflectance if it faces the lamp more directly than the tile did.
_HIGHEST = 1.2
# The mean over the bands cannot exceed this. Fluorescence adds only the light that it absorbs below
# the first band.
_HIGHEST_OVER_ALL_BANDS = 1.6
_PAPER = 0.85
# The brighteners in paper raise fewer bands than this.
_LEAST_BANDS_OVER = 3
_LOW_QUANTILE = 0.1
# The limit for a log spectrum's deviation from a straight line. The ratio of two smooth lamps
# deviates less than an emission peak does.
_MOST_BEND = 0.08
# A glint never exceeds both of these sizes.
_LARGE_SHARE, _LARGE_PX = 0.02, 64**2
# A patch's area near its top, divided by that at its base, is about 0.2 for a peak and up to 1 for
# a flat patch.
_MATTE_TOP = 0.48


def changed_light(
    evidence: str, advice: str = _ADVICE, remedies: tuple[Remedy, ...] = _REMEDIES
) -> CalibrationError:
    cause = f"{evidence}. The reference therefore cannot give reflectance."
    return CalibrationError(cause, advice=advice, remedies=remedies)


def check_frames(pair: Pair, measurement: Measurement) -> None:
    """Raise CalibrationError if the frames, before solving, show that the light has changed."""
    values, plan = pair.calibration.values, pair.acquisition and pair.acquisition.plan
    assert values.response is not None
    now, then = plan.lux if plan else None, values.response.lux
    if now is not None and then and max(now, then) > MOST_LEVEL_RATIO * min(now, then):
        raise changed_light(
            f"The capture states {now:g} lux, and the white reference was taken in {then:g} lux"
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
    """Check the measured spectra. Yield warnings, or raise CalibrationError for changed light."""
    assert cube.measured is not None
    assert cube.expected_error is not None
    pan = _pan_reflectance(pair, measurement)
    # The end bands are the least certain, and the weak bands are mostly noise.
    all_nm = cube.metadata.wavelengths_nm
    used = [nm for nm in all_nm[1:-1] if nm not in cube.metadata.weak_bands_nm]
    if len(used) >= _LEAST_BANDS_OVER:
        side, share = _BIN_PX // cube.metadata.binning, _white_share(pair)
        bands = share * np.array([block_means(cube.bands[all_nm.index(nm)], side) for nm in used])
        error, measured = (block_means(one, side) for one in (cube.expected_error, cube.measured))
        # Inferred spectra are not evidence, not even for an area's size and shape.
        level = np.where(measured == 1, np.sort(bands, axis=0)[-_LEAST_BANDS_OVER], share * pan)
        for patch in _matte_patches(level, _HIGHEST, _clipped(pair, measurement)):
            patch &= measured == 1
            if not patch.any() or np.mean((level - share * error)[patch]) < _HIGHEST:
                continue
            spectrum = bands[:, patch].mean(axis=1)
            excess = f"The area around {_place(patch)} has a reflectance of {spectrum.max():.2g}"
            # A fluorescent material absorbs at shorter wavelengths, and its emission is a peak.
            if np.quantile(spectrum, _LOW_QUANTILE) >= 1 or _bend(used, spectrum) < _MOST_BEND:
                raise changed_light(
                    f"{excess}, with no sign of fluorescence: the light is brighter than at the "
                    "white reference, or of another colour"
                )
            message = f"{excess} in some bands. Unless it fluoresces, the light has changed."
            yield Finding(check=LIGHT_CHECK, outcome="warning", message=message)
    if (brightest := _brightest(pan)) < _DARK:
        message = (
            f"Nothing in the scene has a reflectance over {brightest:.2g}. Unless the scene is "
            "really that dark, the light has dimmed since the white reference."
        )
        yield Finding(check=LIGHT_CHECK, outcome="warning", message=message)


def _white_share(pair: Pair) -> float:
    """Return the assumed true reflectance of a cube value of 1."""
    response = pair.calibration.values.response
    return _PAPER if response and response.relative_to else 1.0


def _pan_reflectance(pair: Pair, measurement: Measurement) -> Floats:
    """Return the mean reflectance over the bands, weighted by the lamp and binned by `_BIN_PX`."""
    values, shading = pair.calibration.values, pair.calibration.planes.shading
    white = 1 / response_factors(values, pair.acquisition)
    white_dn = white[passed_shares(values.band_nm, values.bands.spans_nm()) > 0].sum()
    level = block_means(measurement.pan.pixels, _BIN_PX) / white_dn
    return np.asarray(level if shading is None else level / block_means(shading, _BIN_PX))


def _brightest(level: Floats) -> float:
    return float(ndimage.minimum_filter(level, 2).max())


def _is_small_sources(level: Floats) -> bool:
    """Whether most of the light is in spots too small to show their level, such as beads."""
    background = float(np.median(level))
    in_areas = np.sum(ndimage.median_filter(level, 5) - background) + level.size * max(
        background, 0
    )
    return bool(in_areas < np.sum(level - background) / 2)


def _clipped(pair: Pair, measurement: Measurement) -> Mask:
    bad = pair.calibration.planes.bad_pixels
    return block_means(~measurement.pan.valid & (True if bad is None else ~bad), _BIN_PX) > 0.5


def _matte_patches(level: Floats, limit: float, clipped: Mask) -> Iterator[Mask]:
    """Yield the areas above `limit`, except glints, which are small and peaked or clipped."""
    square = np.ones((3, 3), bool)
    labels, _ = ndimage.label(ndimage.binary_opening(level > limit, square))
    large = max(_LARGE_SHARE * level.size, _LARGE_PX / _BIN_PX**2)
    for number, tight in enumerate(ndimage.find_objects(labels), 1):
        box = tuple(slice(max(side.start - 2, 0), side.stop + 2) for side in tight)
        patch, levels = labels[box] == number, level[box]
        inner = ndimage.binary_erosion(patch, square)
        far = ndimage.binary_dilation(patch, square, 2)
        top, background = np.quantile(levels[inner], 0.8), np.quantile(levels[far], 0.1)
        above_foot, near_top = (
            np.sum(levels[far] > background + share * (top - background)) for share in (0.3, 0.85)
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
