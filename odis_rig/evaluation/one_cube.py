"""The scores of one cube against the true cube."""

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
"""Band centres within this share of a band's width count as equal. An export gives an end band the
centre of the part that the filter passes."""


class CubeScores(Scores):
    """These are the scores of one cube against its true cube.

    Attributes
    ----------
    psnr_db : float
        The PSNR in dB, as a mean over the bands. The peak is the true cube's highest value.
    ssim : float
        The structural similarity, as a mean over the bands. A perfect cube has 1.
    sam_deg : float
        The mean spectral angle of the lit pixels, in degrees. A pixel is lit if its true
        brightness is above 5% of the brightest pixels'.
    coverage : float or None
        The share of the lit pixels' true values that lie within the cube's 90% intervals. It is
        None if the cube has no expected error.
    measured_share : float or None
        The share of the lit pixels that are measured. It is None if the cube has no such map.
    simulated : bool
        Whether either cube is simulated.
    notes : tuple of str
        Remarks on the comparison, such as that the true cube was interpolated.
    """

    coverage: float | None
    measured_share: float | None
    simulated: bool
    notes: tuple[str, ...]


def score_cube(cube: Cube | LabelledCube, truth: Cube | LabelledCube) -> CubeScores:
    """Score one cube against its true cube.

    Parameters
    ----------
    cube : Cube or LabelledCube
        The cube to score.
    truth : Cube or LabelledCube
        The true cube, with the same pixels and unit. If it has other bands, it is interpolated
        to those of `cube`.

    Returns
    -------
    CubeScores
        The PSNR, the SSIM, the spectral angle, and the coverage of the expected error.

    Raises
    ------
    OdisError
        If the cubes differ in size or unit, if a value is not finite, or if the true cube is
        black or does not cover the cube's wavelengths.

    Examples
    --------
    A cube scores perfectly against itself.

    >>> scores = odis.score_cube(cube, truth=cube)
    >>> print(f"SSIM {scores.ssim:.2f}, SAM {scores.sam_deg:.1f} degrees")
    SSIM 1.00, SAM 0.0 degrees
    """
    found, true = labelled(cube).without_bad_bands(), labelled(truth).without_bad_bands()
    if found.bands.shape[1:] != true.bands.shape[1:]:
        sizes = (f"{one.bands.shape[2]} × {one.bands.shape[1]} px" for one in (found, true))
        raise InputError(
            "The cube is {}, but the true cube is {}. Give two cubes of one size.".format(*sizes)
        )
    if found.unit and true.unit and found.unit != true.unit:
        raise InputError(
            f"The cube holds {found.unit}, but the true cube holds {true.unit}. "
            "Give both in one unit."
        )
    bands, (true_bands, notes) = found.bands.astype(np.float32), _in_bands_of(found, true)
    if not (np.isfinite(bands).all() and np.isfinite(true_bands).all() and true_bands.max() > 0):
        raise InputError(
            "A cube has values that are not finite, or the true cube is black. Check both cubes."
        )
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
            f"The true cube covers {known_nm[0]:g} to {known_nm[-1]:g} nm, but the cube's bands "
            f"run from {wanted_nm[0]:g} to {wanted_nm[-1]:g} nm. Give a true cube that covers them."
        )
    note = f"The {len(known_nm)} true bands were interpolated to the cube's {len(wanted_nm)}."
    return resampled(bands, known_nm, wanted_nm), (note,)
