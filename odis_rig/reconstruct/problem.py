"""A capture as an inverse problem, for a method of the user's own."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.compute.processor import CPU
from odis_rig.core.cube import Cube, band_spans_nm
from odis_rig.core.errors import InputError
from odis_rig.core.measurement import CorrectedFrame, Measurement
from odis_rig.core.method import Solver
from odis_rig.core.pair import Pair
from odis_rig.core.user_methods import blamed, load_method
from odis_rig.core.values import Floats, check_kind
from odis_rig.core.verdict import Verdict
from odis_rig.guided.noise import with_variances
from odis_rig.optics.calibrated import Operator
from odis_rig.reconstruct.admission import admit
from odis_rig.reconstruct.radiometry import to_calibrated_unit
from odis_rig.reconstruct.stated import Stated


@dataclass(frozen=True, eq=False)
class InverseProblem:
    """Find the cube for which `operator.A(cube)` gives `frames`.

    A cube is a tensor of shape (1, bands, rows, columns), on the pixels of the PAN frame. It holds
    sensor signal, so its bands add up to that frame.

    Attributes
    ----------
    frames : Tensor of shape (1, planes, rows, columns)
        PAN, and then each dispersed frame. They are in DN above black, corrected for the dark,
        each pixel's gain, the exposure and changes of the lamp.
    variances : Tensor of the same shape
        Of each pixel's noise, in DN². They are estimated where no calibration gives them.
    valid : Tensor of bool, of the same shape
        False where a pixel is clipped or bad, or gets light from outside the PAN frame.
    operator : Operator
        The calibrated optics, with `A` and `A_adjoint`.
    wavelengths_nm : tuple of float
        The centres of the bands.
    verdict : Verdict
        What the checks of the capture found.
    """

    frames: Tensor
    variances: Tensor
    valid: Tensor
    operator: Operator
    wavelengths_nm: tuple[float, ...]
    verdict: Verdict
    _pair: Pair = field(repr=False)

    def signal_of(self, cube: Cube) -> Tensor:
        """A cube of this capture, such as the simulator's truth, as the operator takes it."""
        gains, unit = to_calibrated_unit(
            np.ones(self.operator.cube_shape, np.float32),
            self._pair.calibration,
            self._pair.acquisition,
        )
        if (cube.bands.shape, cube.metadata.unit) != (gains.shape, unit):
            raise InputError(
                f"This capture gives a cube of {unit} with the shape {gains.shape}, and this one "
                f"holds {cube.metadata.unit} with the shape {cube.bands.shape}."
            )
        return torch.from_numpy(cube.bands / gains)[None].to(self.frames)


def inverse_problem(pair: Pair, *, stated: Stated | None = None) -> InverseProblem:
    """Correct and judge a pair or a sweep, and give its frames with the calibrated operator.

    Parameters
    ----------
    pair : Pair
        The frames, with their calibration.
    stated : Stated, optional
        As for `reconstruct_pair`. The checks use it.

    Raises
    ------
    OdisError
        If the frames would give a wrong cube.

    Examples
    --------
    >>> problem = odis.inverse_problem(odis.load_pair("pair.tiff"))
    >>> cube = torch.zeros(1, *problem.operator.cube_shape, requires_grad=True)
    >>> misfit = (problem.operator.A(cube) - problem.frames) ** 2 / problem.variances
    >>> misfit[problem.valid].sum().backward()
    """
    check_kind("pair", pair, Pair)
    check_kind("stated", stated, Stated)
    admitted = admit(pair, stated or Stated())
    return _problem(admitted.pair, admitted.measurement, admitted.verdict, CPU)


def solve_by_user(
    solver: Solver, pair: Pair, measurement: Measurement, verdict: Verdict, device: torch.device
) -> Floats:
    """The bands that the user's method gives, with no negative value."""
    function = solver.method if callable(solver.method) else load_method(solver.method)
    problem = _problem(pair, measurement, verdict, device)
    with blamed(solver.name, "failed"), torch.enable_grad():
        given = function(problem)
    shape = problem.operator.cube_shape
    if not isinstance(given, Tensor | np.ndarray):
        fault = f"a {type(given).__name__}"
    elif tuple(given.shape) not in (shape, (1, *shape)):
        fault = f"the shape {tuple(given.shape)}"
    else:
        with blamed(solver.name, "returned no real numbers"):
            values = given.detach().cpu().float() if isinstance(given, Tensor) else given
            bands = np.asarray(values).astype(np.float32, "C", "same_kind").reshape(shape)
        if np.isfinite(bands).all() and bands.max() > 0:
            return bands.clip(0, out=bands)
        fault = "values that are not finite, or none above zero"
    raise InputError(
        f"The method {solver.name} returned {fault}. It must return a tensor or an array of "
        f"finite values, with the shape {shape} of bands, rows and columns."
    )


def _problem(
    pair: Pair, measurement: Measurement, verdict: Verdict, device: torch.device
) -> InverseProblem:
    measurement, values = with_variances(measurement), pair.calibration.values
    low_nm, high_nm = band_spans_nm(values, pair.acquisition)
    if values.band_nm:
        low_nm, high_nm = (np.clip(end_nm, low_nm, high_nm) for end_nm in values.band_nm)
    shape, curves = (
        measurement.frames[0].pixels.shape,
        [one.dispersion for one in measurement.frames],
    )
    operator = Operator(curves, (low_nm, high_nm), measurement.pan.pixels.shape, shape)
    frames, variances, valid = (
        torch.stack([_padded(image, shape) for image in images])[None].to(device)
        for images in zip(*map(_images, measurement.planes), strict=True)
    )
    valid &= operator.closed().to(device)
    # A method divides by these, also where frames were rendered with no noise.
    variances.clamp_(min=1e-10 * float(frames.max()) ** 2)
    return InverseProblem(frames, variances, valid, operator, measurement.bands_nm, verdict, pair)


def _images(frame: CorrectedFrame) -> tuple[Tensor, ...]:
    assert frame.variance
    pixels = torch.tensor(frame.pixels, dtype=torch.float32)
    # One pixel's own noise would bias a weighted fit towards the pixels that read low.
    level = functional.avg_pool2d(pixels[None], 3, 1, 1, count_include_pad=False)[0].clamp(min=0)
    return pixels, frame.variance.slope * level + frame.variance.floor, torch.tensor(frame.valid)


def _padded(image: Tensor, shape: tuple[int, ...]) -> Tensor:
    return functional.pad(image, (0, shape[1] - image.shape[1], 0, shape[0] - image.shape[0]))
