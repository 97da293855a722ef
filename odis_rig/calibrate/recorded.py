"""Reads calibration frames that other software recorded, and refuses unsuitable ones."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from odis_rig.calibrate.estimators import mean_of, median_and_spread
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.values import Floats, Pixels
from odis_rig.files.frames import read_frames

_LEAST_SIDE_PX = 16


def read_above_black(pan: Path, dispersed: Path, black_dn: float | None) -> tuple[Floats, Floats]:
    if black_dn is None and read_frames(pan)[0].dtype.kind != "f":
        raise InputError(
            "The frames are integers with no known black level. Give `black_level_dn=`, the value "
            "of a pixel in the dark."
        )
    if not np.isfinite(black_dn or 0):
        raise InputError(f"`black_level_dn=` must be a finite number, not {black_dn}.")
    first, second = (frame - np.float32(black_dn or 0) for frame in read_lit([pan, dispersed]))
    return first, second


def read_lit(paths: Sequence[Path]) -> list[Floats]:
    """The mean of each file's frames."""
    means: list[Floats] = []
    for path in paths:
        frames = read_frames(path)
        check_sizes([*means[:1], *frames], paths)
        if _is_saturated(frames[0]):
            raise CalibrationError(
                f"{path} is saturated, so it cannot be used for a calibration. Record it again "
                "with a shorter exposure."
            )
        means.append(mean_of(frames))
    return means


def check_sizes(frames: Sequence[Pixels], paths: Sequence[Path]) -> None:
    shapes = sorted({frame.shape for frame in frames})
    if len(shapes) > 1 or min(shapes[0]) < _LEAST_SIDE_PX:
        sizes = " and ".join(f"{columns} × {rows}" for rows, columns in shapes)
        raise InputError(
            f"The frames in {', '.join(path.name for path in paths)} are {sizes}. They must have "
            f"one size, of at least {_LEAST_SIDE_PX} px each way."
        )


def _is_saturated(frame: Pixels) -> bool:
    """Detect neighbours at the highest value: any at an ADC's maximum, or many despite noise."""
    top = frame.max()
    at_top = frame == top
    touching = int((at_top[1:] & at_top[:-1]).sum() + (at_top[:, 1:] & at_top[:, :-1]).sum())
    if frame.dtype.kind != "f" and any(
        0.998 * 2**bits - 1 <= top < 2**bits for bits in range(8, 17, 2)
    ):
        return touching > 0
    return touching >= 4 and median_and_spread(frame)[1] > 0
