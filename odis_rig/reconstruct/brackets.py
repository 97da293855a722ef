"""Merging a pair's brackets into frames of high dynamic range."""

from dataclasses import replace

import numpy as np

from odis_rig.core.measurement import Measurement
from odis_rig.core.pair import Pair
from odis_rig.core.values import Mask, Pixels
from odis_rig.reconstruct.corrections import correct, fill_from_neighbours

_TRUSTED_SHARE = 0.9
"""Of the sure range. Above it, some of the frames behind a mean may have clipped."""


def highlights(pixels: Pixels, pair: Pair) -> Mask:
    """Where one of the pair's raw frames is too bright to be trusted over a shorter one."""
    values = pair.calibration.values
    return pixels > values.black_level_dn + _TRUSTED_SHARE * values.sure_range_dn


def merged(pair: Pair) -> Measurement:
    """The corrected pair, with each highlight taken from the longest bracket that holds it.

    All is on the scale of the longest exposure, and the variance is that exposure's.
    """
    whole = correct(pair)
    if pair.acquisition is None or not pair.brackets:
        return whole
    longest_s = pair.acquisition.pan.exposures[0].exposure_s
    longer: tuple[Pixels, ...] = pair.pan, pair.dispersed
    for frames, records in zip(pair.brackets, pair.acquisition.brackets, strict=True):
        taken = pair.acquisition.model_copy(update=dict(records))
        short = correct(replace(pair, pan=frames[0], dispersed=frames[1], acquisition=taken))
        scale = longest_s / records.pan.exposures[0].exposure_s
        np.copyto(whole.pan, short.pan * scale, where=highlights(longer[0], pair))
        np.copyto(whole.dispersed, short.dispersed * scale, where=highlights(longer[1], pair))
        np.logical_or(whole.pan_valid, short.pan_valid, out=whole.pan_valid)
        np.logical_or(whole.dispersed_valid, short.dispersed_valid, out=whole.dispersed_valid)
        longer = frames
    if (bad := pair.calibration.planes.bad_pixels) is not None:  # their neighbours have changed
        fill_from_neighbours(whole.pan, bad)
        fill_from_neighbours(whole.dispersed, bad)
    return whole
