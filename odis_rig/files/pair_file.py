"""The capture file: the PAN frame and the dispersed frames, with their calibration."""

import zlib
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from odis_rig.core.calibration import Calibration, CalibrationPlanes, CalibrationValues
from odis_rig.core.errors import InputError, OutputError
from odis_rig.core.pair import Acquisition, Pair
from odis_rig.core.values import Floats, Pixels, Record
from odis_rig.core.verdict import Verdict
from odis_rig.files.atomic import atomic_output
from odis_rig.files.inputs import damaged
from odis_rig.files.ome import Format, OmeSeries, holds_raw_frames, read_ome, read_record, write_ome

_FRAMES = "frames"
_FOLLOWING_PAN = "following_pan"
_PLANE_NAMES = tuple(plane.name for plane in fields(CalibrationPlanes))
_MASK_TYPE = np.uint8
_DARK_STEP_DN = 2.0**-3
_DARK_STEP_DN_PER_S = 2.0**-5
_FLAT_STEP = 2.0**-12
_SAMPLED_ROWS = 16


class PairRecord(Record):
    calibration: CalibrationValues
    acquisition: Acquisition | None = None
    verdict: Verdict | None = None


PAIR_FORMAT = Format(
    kind="pair",
    version=3,
    record=PairRecord,
    advice="Give a file that `odis capture` wrote. Frames from other software need `dispersion=` "
    "or `step_px=`, and come as a stack of two or with `pan=` and `dispersed=`.",
)


def write_pair(pair: Pair, path: Path, *, overwrite: bool) -> None:
    """Write without loss, so that the file gives the same cube as `pair` does."""
    if other := next((one.shape for one in pair.frames if one.shape != pair.pan.shape), None):
        raise InputError(
            f"A capture file holds frames of one size, not {pair.pan.shape} and {other}. "
            "Keep these as separate TIFF files."
        )
    if pair.further and not (pair.acquisition and len(pair.acquisition.frames) == len(pair.frames)):
        raise InputError(
            "A sweep's file needs the position of each frame, and these frames have none. "
            "Keep them as separate TIFF files."
        )
    if overwrite and pair.acquisition and pair.acquisition.simulated:
        spare_measured(path)
    series = {_FRAMES: _stack(pair.pan, *pair.frames)}
    for index, bracket in enumerate(pair.brackets):
        series[_bracket_name(index)] = _stack(*bracket)
    if pair.following_pan is not None:
        series[_FOLLOWING_PAN] = OmeSeries([pair.following_pan], {"Name": ["PAN"]})
    for name in _PLANE_NAMES:
        if (plane := getattr(pair.calibration.planes, name)) is not None:
            series[name] = OmeSeries([_to_stored(plane)], compressed=True)
    record = PairRecord(
        calibration=pair.calibration.values, acquisition=pair.acquisition, verdict=pair.verdict
    )
    with atomic_output(path, overwrite=overwrite, raw=True) as stream:
        write_ome(PAIR_FORMAT, record, series, stream)


def spare_measured(path: Path) -> None:
    """Refuse to replace real frames with simulated ones, as a forgotten ODIS_SIMULATE would."""
    with suppress(InputError):
        if (taken := read_record(PAIR_FORMAT, path).acquisition) and taken.simulated:
            return
    if holds_raw_frames(path):
        raise OutputError(
            f"{path} holds raw frames that are not known to be simulated, and simulated ones may "
            "not replace them. Choose another name, or delete it yourself."
        )


def read_pair(path: Path) -> Pair:
    record, series = read_ome(PAIR_FORMAT, path)

    def frames(name: str, count: int) -> Pixels:
        if len(series.get(name, ())) != count or series[name].shape[1:] != shape:
            raise damaged(path, f"its series {name!r} is missing or of the wrong size")
        return series[name]

    taken = record.acquisition
    count = 1 + (len(taken.frames) if taken else 1)
    if len(series.get(_FRAMES, ())) != count:
        raise damaged(path, f"it does not hold {count} frames")
    pan, dispersed, *further = series[_FRAMES]
    shape = pan.shape
    brackets = [
        frames(_bracket_name(index), count) for index in range(len(taken.brackets) if taken else 0)
    ]
    planes = {name: _from_stored(frames(name, 1)[0]) for name in _PLANE_NAMES if name in series}
    calibration = Calibration(record.calibration, CalibrationPlanes(**planes))
    return Pair(
        pan,
        dispersed,
        calibration,
        taken,
        record.verdict,
        brackets=tuple(map(tuple, brackets)),
        further=tuple(further),
        following_pan=frames(_FOLLOWING_PAN, 1)[0] if taken and taken.following_pan else None,
    )


def compact_planes(planes: CalibrationPlanes) -> CalibrationPlanes:
    """Round measured planes far below their noise, so that they compress well in each pair."""
    return replace(
        planes,
        dark_dn=_rounded(planes.dark_dn, _DARK_STEP_DN),
        dark_dn_per_s=_rounded(planes.dark_dn_per_s, _DARK_STEP_DN_PER_S),
        pixel_gain=_rounded(planes.pixel_gain, _FLAT_STEP),
        shading=_rounded(planes.shading, _FLAT_STEP),
    )


def stored_planes_bytes(planes: CalibrationPlanes) -> int:
    """Estimate the bytes that the planes add to a capture file, from a sample of their rows."""
    present = (plane for name in _PLANE_NAMES if (plane := getattr(planes, name)) is not None)
    samples = (_to_stored(plane[::_SAMPLED_ROWS]).tobytes() for plane in present)
    return _SAMPLED_ROWS * sum(len(zlib.compress(sample, 1)) for sample in samples)


def _stack(*frames: Pixels) -> OmeSeries:
    dtype = np.result_type(*frames)
    names = ["PAN", "dispersed", *(f"dispersed {number}" for number in range(2, len(frames)))]
    return OmeSeries([frame.astype(dtype, copy=False) for frame in frames], {"Name": names})


def _bracket_name(index: int) -> str:
    return f"bracket_{index + 1}"


def _rounded(plane: Floats | None, step: float) -> Floats | None:
    return None if plane is None else (np.round(plane / step) * step).astype(np.float32)


def _to_stored(plane: Pixels) -> Pixels:
    """Convert booleans and half floats, which OME readers do not support."""
    dtype = _MASK_TYPE if plane.dtype == bool else np.promote_types(plane.dtype, np.float32)
    return plane.astype(dtype, copy=False)


def _from_stored(plane: Pixels) -> Pixels:
    return plane.astype(bool) if plane.dtype == _MASK_TYPE else plane
