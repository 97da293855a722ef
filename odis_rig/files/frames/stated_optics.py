"""Each dispersed frame's optics, from the tables, geometries or steps that the user gives."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from odis_rig.core.bands import PAPER_BANDS, Bands
from odis_rig.core.dispersion import Axis, Dispersion
from odis_rig.core.errors import InputError
from odis_rig.core.values import Pixels
from odis_rig.files.geometry_file import is_geometry_file, read_optics
from odis_rig.files.tables.dispersion import size_refusal, uniform_dispersion

_SAME_TRAVEL_PX = 0.5
_BEYOND_THE_CURVE = ("axis", "tilt_deg", "cross_shift_px", "field")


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
    axis: Axis | None,
    pan: Pixels,
    frames: Sequence[Pixels],
    bands: Bands | None,
    recorded: Sequence[Dispersion] = (),
) -> list[Dispersion]:
    """Build each frame's dispersion. A table or a step replaces only the curve of `recorded`."""
    check_one_each(len(frames), files, steps_px)
    shapes = pan.shape, frames[0].shape
    curves = [
        uniform_dispersion(step_px, axis or "columns", *shapes, bands or PAPER_BANDS)
        for step_px in steps_px
    ]
    curves += [_from_file(path, axis, *shapes, bands) for path in files]
    for index, old in enumerate(recorded):
        if axis in (None, old.axis) and not (files and is_geometry_file(files[index])):
            kept = {name: getattr(old, name) for name in _BEYOND_THE_CURVE}
            curves[index] = curves[index].model_copy(update=kept)
    if len(curves) > 1:
        _check_sweep(curves)
    return curves


def _from_file(
    path: Path, axis: Axis | None, pan: tuple[int, ...], frame: tuple[int, ...], bands: Bands | None
) -> Dispersion:
    if pan != frame:
        raise size_refusal(
            pan, frame, bands or PAPER_BANDS, "With `dispersion=` they must have one size."
        )
    return read_optics(path, axis, pan, bands)


def _check_sweep(curves: Sequence[Dispersion]) -> None:
    if len({curve.axis for curve in curves}) > 1:
        raise InputError(
            "Some of the frames' dispersions run along the rows and some down the columns, but "
            "a prism disperses in one direction. Check `dispersion=` and `axis=`."
        )
    if len({curve.bands for curve in curves}) > 1:
        raise InputError(
            "The frames' dispersions are for different bands. Give geometries of one rig, and "
            "state the bands of any table with `wavelengths=`."
        )
    shifts_px = [curve.shift_px(curve.bands.centres_nm) for curve in curves]
    if np.ptp(shifts_px, axis=0).max() < _SAME_TRAVEL_PX:
        raise InputError(
            f"All {len(curves)} dispersed frames are given the same dispersion, so they share one "
            "travel and are not a sweep. Give each frame the dispersion of its own travel, or "
            "average repeated frames into one."
        )
