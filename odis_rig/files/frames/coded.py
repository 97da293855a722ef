"""A coded-aperture camera's frame and mask, from a file of arrays, a TIFF or a PNG."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from odis_rig.core.coded import CodedCapture
from odis_rig.core.errors import InputError, MissingOptionError
from odis_rig.core.values import Pixels
from odis_rig.files.frames import read_frame
from odis_rig.files.inputs import check_size
from odis_rig.files.named_arrays import choose_array, holds_arrays, named_arrays, numeric
from odis_rig.files.tables.wavelengths import parse_wavelengths_nm


@dataclass(frozen=True)
class CodedFiles:
    frame: Path
    mask: Path
    step_px: float
    wavelengths: str
    """The band centres, as `400:700:10` or as the name of a file that lists them."""
    variable: str | None = None
    """The frame's name in a file that holds several arrays."""
    mask_variable: str | None = None
    black_level_dn: float | None = None
    """An integer frame needs it. A float frame is otherwise taken as dark-subtracted."""


def read_coded(files: CodedFiles) -> CodedCapture:
    if not float(files.step_px).is_integer():
        raise InputError(
            f"A coded frame's `step_px=` must be a whole number, not {files.step_px:g}."
        )
    frame = _read_plane(Path(files.frame), files.variable, "`variable=`")
    capture = CodedCapture(  # Its checks come first, as frame and mask may be swapped.
        frame.astype(np.float64) - (files.black_level_dn or 0),
        _read_plane(Path(files.mask), files.mask_variable, "`mask_variable=`").astype(np.float64),
        int(files.step_px),
        tuple(parse_wavelengths_nm(files.wavelengths).tolist()),
    )
    if frame.dtype.kind != "f" and files.black_level_dn is None:
        raise MissingOptionError(
            f"The coded frame holds integers ({frame.dtype}) with no known black level. Give "
            "`black_level_dn=N`, the value of a pixel in the dark (0 if it was subtracted)."
        )
    return capture


def _read_plane(path: Path, asked: str | None, option: str) -> Pixels:
    if not holds_arrays(path):
        if asked is not None:
            raise InputError(
                f"{option} is for a MATLAB, NumPy or HDF5 file, and {path} is not one."
            )
        return read_frame(path)
    _, arrays = named_arrays(path)
    planes = [name for name in numeric(arrays, 2) if min(arrays[name].shape) > 1]
    chosen = arrays[choose_array(path, planes, asked, "2-D array", option)]
    check_size(path, chosen.shape, chosen.dtype.itemsize)
    return chosen[()]
