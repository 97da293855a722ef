"""Any cube, scored against its truth."""

import numpy as np

from odis_rig.analysis.coverage import coverage, interval_ratios
from odis_rig.analysis.metrics import lit_pixels
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats
from odis_rig.evaluation.results import Scores
from odis_rig.files.cubes import LabelledCube, labelled, nominal_wavelengths_nm
from odis_rig.files.cubes.data_sets import resampled

_SAME_BAND = 0.3
"""Of a step. An export names an end band by what the filter leaves of it."""


class CubeScores(Scores):
    coverage: float | None
    """The share of the true values within the 90% intervals of the cube's expected error."""
    measured_share: float | None
    """Of the lit pixels. These two are None for a cube that has no such map."""
    simulated: bool
    notes: tuple[str, ...]


def score_cube(cube: Cube | LabelledCube, truth: Cube | LabelledCube) -> CubeScores:
    """PSNR in dB, SSIM, and the spectral angle in degrees, as `evaluate_methods` defines them.

    Parameters
    ----------
    cube, truth : Cube or LabelledCube
        They need the same pixels and unit. A truth with other bands is interpolated to the cube's.

    Raises
    ------
    OdisError
        If the two cannot be compared.
    """
    found, true = labelled(cube).without_bad_bands(), labelled(truth).without_bad_bands()
    if found.bands.shape[1:] != true.bands.shape[1:]:
        sizes = (f"{one.bands.shape[2]} × {one.bands.shape[1]} px" for one in (found, true))
        raise InputError("The cube is {}, and the truth {}. Give two of one size.".format(*sizes))
    if found.unit and true.unit and found.unit != true.unit:
        raise InputError(
            f"The cube holds {found.unit}, and the truth {true.unit}. Give both in one unit."
        )
    bands, (true_bands, notes) = found.bands.astype(np.float32), _in_bands_of(found, true)
    if not (np.isfinite(bands).all() and np.isfinite(true_bands).all() and true_bands.max() > 0):
        raise InputError("Both cubes need finite values, and the truth needs some light.")
    error, measured = found.expected_error, found.measured
    return CubeScores(
        **dict(Scores.of(bands, true_bands)),
        coverage=None if error is None else coverage(interval_ratios(bands, error, true_bands)),
        measured_share=None if measured is None else measured[lit_pixels(true_bands)].mean(),
        simulated=found.simulated or true.simulated,
        notes=notes,
    )


def _in_bands_of(cube: LabelledCube, truth: LabelledCube) -> tuple[Floats, tuple[str, ...]]:
    wanted_nm, known_nm = map(nominal_wavelengths_nm, (cube, truth))
    slack_nm, bands = _SAME_BAND * cube.widths_nm.max(), truth.bands.astype(np.float32)
    if len(wanted_nm) == len(known_nm) and abs(wanted_nm - known_nm).max() <= slack_nm:
        return bands, ()
    if known_nm[0] > wanted_nm[0] + slack_nm or known_nm[-1] < wanted_nm[-1] - slack_nm:
        raise InputError(
            f"The truth covers {known_nm[0]:g} to {known_nm[-1]:g} nm, and the cube's bands run "
            f"from {wanted_nm[0]:g} to {wanted_nm[-1]:g} nm. Give a truth that covers them."
        )
    note = f"The truth's {len(known_nm)} bands were interpolated to the cube's {len(wanted_nm)}."
    return resampled(bands, known_nm, wanted_nm), (note,)
