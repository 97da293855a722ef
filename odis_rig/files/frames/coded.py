"""A coded-aperture camera's frame and mask, from MATLAB, NumPy, TIFF or PNG files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from odis_rig.core.coded import CodedCapture
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats
from odis_rig.files.cubes.any_format import parse_wavelengths_nm
from odis_rig.files.frames import read_frame
from odis_rig.files.inputs import check_size
from odis_rig.files.named_arrays import ARRAY_SUFFIXES, choose_variable, open_variables


@dataclass(frozen=True)
class CodedFiles:
    frame: Path
    mask: Path
    step_px: float
    wavelengths: str
    """`400:700:10`, or a file that lists them."""
    variable: str | None = None
    """The frame's name in a .mat or .npz file that holds several arrays."""
    mask_variable: str | None = None
    black_level_dn: float = 0


def read_coded(files: CodedFiles) -> CodedCapture:
    if not float(files.step_px).is_integer():
        raise InputError(f"A coded frame's --step is a whole number of px, not {files.step_px:g}.")
    return CodedCapture(
        _read_plane(Path(files.frame), files.variable, "--variable") - files.black_level_dn,
        _read_plane(Path(files.mask), files.mask_variable, "--mask-variable"),
        int(files.step_px),
        tuple(parse_wavelengths_nm(files.wavelengths).tolist()),
    )


def _read_plane(path: Path, asked: str | None, option: str) -> Floats:
    if path.suffix.lower() not in ARRAY_SUFFIXES:
        if asked is not None:
            raise InputError(f"{option} is for a .mat or .npz file, and {path} is neither.")
        return read_frame(path).astype(np.float64)
    with open_variables(path) as variables:
        planes = [
            name
            for name, one in variables.items()
            if len(one.shape) == 2 and min(one.shape) > 1 and not one.is_text
        ]
        chosen = variables[choose_variable(path, planes, asked, "2-D array", option)]
        check_size(path, chosen.shape, chosen.bytes_per_value)
        return chosen.read().astype(np.float64)
