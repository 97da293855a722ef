"""Corrects raw frames for the sensor: the dark signal, pixel gains, bad pixels and exposure."""

from dataclasses import replace

import numpy as np

from odis_rig.core.calibration import Calibration, NoiseModel
from odis_rig.core.errors import CalibrationError, Remedy
from odis_rig.core.measurement import CorrectedFrame, DispersedFrame, Measurement, Variance
from odis_rig.core.pair import Pair, PlaneRecord
from odis_rig.core.values import Floats, Mask, Pixels

_ROUTINES = {"dispersion": "dispersion", "black level": "dark"}
# Above this share of the unsaturated range, some exposures of an averaged frame may have clipped.
_TRUSTED_SHARE = 0.9
_NEIGHBOURS = np.array([(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1)]).T


def correct(pair: Pair) -> Measurement:
    """Return all frames in DN above black, at the PAN frame's exposure and throughput."""
    values = pair.calibration.values
    if values.unknown:
        routines = " and ".join(f"`odis calibrate {_ROUTINES[what]}`" for what in values.unknown)
        raise CalibrationError(
            f"The rig's {' and '.join(values.unknown)} had not been measured when this capture "
            "was taken.",
            advice=f"Run {routines}, then reconstruct with `calibration='latest'`.",
            remedies=[Remedy.CALIBRATE],
        )
    taken = pair.acquisition
    pan = correct_frame(pair.pan, pair.calibration, _exposure_s(taken.pan) if taken else None)
    frames = tuple(_dispersed_frame(pair, index) for index in range(len(pair.frames)))
    variance = _variance(values.noise, len(taken.pan.exposures) if taken else 1)
    lamp = values.response.lamp_signal if values.response else None
    return Measurement(CorrectedFrame(*pan, variance), frames, lamp, values.band_nm)


def _dispersed_frame(pair: Pair, index: int) -> DispersedFrame:
    values, taken = pair.calibration.values, pair.acquisition
    scale = 1 / values.throughput_ratios[index]
    count, exposure_s, travel_mm, time_s = 1, None, None, None
    if taken:
        record = taken.frames[index]
        count, exposure_s = len(record.exposures), _exposure_s(record)
        scale *= _exposure_s(taken.pan) / exposure_s
        travel_mm = record.position_mm - taken.pan.position_mm
        time_s = (record.instant - taken.pan.instant).total_seconds()
    signal, valid = correct_frame(pair.frames[index], pair.calibration, exposure_s)
    variance = _variance(values.noise, count)
    return DispersedFrame(
        signal * np.float32(scale),
        valid,
        variance and variance.scaled(scale),
        dispersion=values.dispersions[index],
        travel_mm=travel_mm,
        time_s=time_s,
    )


def merged(pair: Pair) -> Measurement:
    """Correct the frames, and take each highlight from the longest exposure that does not clip.

    The values and the variance are those of the longest exposure.
    """
    whole = correct(pair)
    if pair.acquisition is None or not pair.brackets:
        return whole
    longest_s = pair.acquisition.pan.exposures[0].exposure_s
    longer = (pair.pan, *pair.frames)
    for raw, records in zip(pair.brackets, pair.acquisition.brackets, strict=True):
        taken = pair.acquisition.model_copy(update=dict(records))
        short = correct(
            replace(pair, pan=raw[0], dispersed=raw[1], further=raw[2:], acquisition=taken)
        )
        scale = longest_s / records.pan.exposures[0].exposure_s
        for frame, bracket, pixels in zip(whole.planes, short.planes, longer, strict=True):
            np.copyto(frame.pixels, bracket.pixels * scale, where=highlights(pixels, pair))
            np.logical_or(frame.valid, bracket.valid, out=frame.valid)
        longer = raw
    if (bad := pair.calibration.planes.bad_pixels) is not None:  # their neighbours have changed
        for frame in whole.planes:
            fill_from_neighbours(frame.pixels, bad)
    return whole


def highlights(pixels: Pixels, pair: Pair) -> Mask:
    """Return the pixels of a raw frame that are so bright that a shorter exposure is used."""
    values = pair.calibration.values
    return pixels > values.black_level_dn + _TRUSTED_SHARE * values.unsaturated_range_dn


def correct_frame(
    pixels: Pixels, calibration: Calibration, exposure_s: float | None = None
) -> tuple[Floats, Mask]:
    """Return one frame in float32 DN above black, and the mask of its valid pixels.

    Give `exposure_s` if it may differ from the calibration's, as for a bracket. The frame is not
    scaled to another exposure or plane.
    """
    values, planes = calibration.values, calibration.planes
    signal = np.subtract(pixels, values.black_level_dn, dtype=np.float32)
    if (dark_dn := planes.dark_dn_at(exposure_s, values.exposure_s)) is not None:
        signal -= dark_dn
    if planes.pixel_gain is not None:
        signal /= planes.pixel_gain
    valid = np.ones(pixels.shape, bool)
    if values.clip_level_dn is not None:
        np.less(pixels, values.clip_level_dn, out=valid)
    if planes.bad_pixels is not None:
        fill_from_neighbours(signal, planes.bad_pixels)
        valid &= ~planes.bad_pixels
    return signal, valid


def _exposure_s(plane: PlaneRecord) -> float:
    return float(np.mean([exposure.exposure_s for exposure in plane.exposures]))


def _variance(noise: NoiseModel | None, count: int) -> Variance | None:
    if noise is None:
        return None
    gain = noise.gain_dn_per_e
    return Variance(gain / count, (gain * noise.read_noise_e) ** 2 / count)


def fill_from_neighbours(signal: Floats, bad: Mask) -> None:
    """Give each bad pixel the median of its good neighbours, working inwards in a cluster."""
    missing = bad.copy()
    rows, columns = np.nonzero(missing)
    while 0 < rows.size < signal.size:
        around = (
            (rows[:, None] + _NEIGHBOURS[0]).clip(0, signal.shape[0] - 1),
            (columns[:, None] + _NEIGHBOURS[1]).clip(0, signal.shape[1] - 1),
        )
        neighbours = np.where(missing[around], np.nan, signal[around])
        ready = ~missing[around].all(axis=1)
        signal[rows[ready], columns[ready]] = np.nanmedian(neighbours[ready], axis=1)
        missing[rows[ready], columns[ready]] = False
        rows, columns = rows[~ready], columns[~ready]
