"""Each dispersed frame's optics, from the tables, geometries or steps that the user gives."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from odis_rig.core.bands import BAND_CENTRES_NM
from odis_rig.core.dispersion import Axis, Dispersion
from odis_rig.core.errors import InputError
from odis_rig.core.values import Pixels
from odis_rig.files.geometry_file import is_geometry_file, read_geometry
from odis_rig.files.tables.dispersion import stated_dispersion

_SAME_TRAVEL_PX = 0.5


def check_one_each(frames: int, files: Sequence[Path], steps_px: Sequence[float]) -> None:
    if bool(files) == bool(steps_px):
        raise InputError(
            "The frames need one dispersion: either `dispersion=FILE`, a table of "
            "wavelength_nm,shift_px, or `step_px=N`, a uniform N px per band."
        )
    if (stated := len(files or steps_px)) != frames:
        option = "`dispersion=`" if files else "`step_px=`"
        raise InputError(
            f"There {'is 1 dispersed frame' if frames == 1 else f'are {frames} dispersed frames'}, "
            f"and {option} is given {'once' if stated == 1 else f'{stated} times'}. Give it once "
            "for each frame, in the frames' order."
        )


def stated_optics(
    files: Sequence[Path],
    steps_px: Sequence[float],
    axis: Axis,
    pan: Pixels,
    frames: Sequence[Pixels],
) -> list[Dispersion]:
    check_one_each(len(frames), files, steps_px)
    shapes = pan.shape, frames[0].shape
    curves = [stated_dispersion(None, step_px, axis, *shapes) for step_px in steps_px]
    curves += [_from_file(path, axis, *shapes) for path in files]
    if len(curves) > 1:
        _check_sweep(curves)
    return curves


def _from_file(path: Path, axis: Axis, pan: tuple[int, ...], frame: tuple[int, ...]) -> Dispersion:
    if pan != frame or not is_geometry_file(path):  # the table's reader refuses unlike sizes
        return stated_dispersion(path, None, axis, pan, frame)
    geometry = read_geometry(path, pan)
    if axis == "rows" != geometry.axis:
        raise InputError(
            f"{path} holds a dispersion along the rows of the frame. Leave out `axis=`: a "
            "geometry names its own."
        )
    return geometry


def _check_sweep(curves: Sequence[Dispersion]) -> None:
    if len({curve.axis for curve in curves}) > 1:
        raise InputError(
            "Some of the frames' dispersions run along the rows and some down the columns, and "
            "a prism's has one direction. Check `dispersion=` and `axis=`."
        )
    shifts_px = [curve.shift_px(BAND_CENTRES_NM) for curve in curves]
    if np.ptp(shifts_px, axis=0).max() < _SAME_TRAVEL_PX:
        raise InputError(
            f"All {len(curves)} dispersed frames are given the same dispersion, so they share one "
            "travel and are no sweep. Give each frame that of its own travel, or average repeated "
            "frames into one."
        )
