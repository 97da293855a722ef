"""A capture as an inverse problem, for a user's own method."""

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
from odis_rig.core.user_methods import load_method, reporting_failure
from odis_rig.core.values import Floats, check_kind
from odis_rig.core.verdict import Verdict
from odis_rig.guided.noise import with_variances
from odis_rig.optics.calibrated import Operator
from odis_rig.reconstruct.admission import admit
from odis_rig.reconstruct.radiometry import to_calibrated_unit
from odis_rig.reconstruct.stated import Stated


@dataclass(frozen=True, eq=False)
class InverseProblem:
    """A capture as an inverse problem: find the cube for which ``operator.A`` gives `frames`.

    `inverse_problem` returns it, and your own method (see `Solver`) receives it. Here a cube is a
    torch tensor of shape (1, bands, rows, columns), on the pixels of the PAN frame. It holds sensor
    signal, so its bands add up to the PAN frame.

    Attributes
    ----------
    frames : Tensor of shape (1, planes, rows, columns)
        The PAN frame, and then each dispersed frame, in DN above the black level. They are
        corrected for the dark signal, the pixel gains, the exposure time and changes of the lamp.
    variances : Tensor of shape (1, planes, rows, columns)
        The noise variance of each pixel, in DN². Without a noise calibration, it is estimated.
    valid : Tensor of bool, of shape (1, planes, rows, columns)
        False where a pixel is clipped or bad, or receives light from outside the PAN frame.
    operator : Operator
        The calibrated forward model. ``operator.A(cube)`` returns the frames of a cube, and
        ``operator.A_adjoint(frames)`` is its adjoint. Both are differentiable and accept a batch.
    wavelengths_nm : tuple of float
        The band centres, in nm.
    verdict : Verdict
        The results of the checks on the capture.

    Notes
    -----
    The operator includes each frame's dispersion curve and tilt, and the variation of the shift and
    the blur over the frame. It assumes a flat spectrum inside each band, and no stray light.

    Your method receives the tensors on the solver's device.
    """

    frames: Tensor
    variances: Tensor
    valid: Tensor
    operator: Operator
    wavelengths_nm: tuple[float, ...]
    verdict: Verdict
    _pair: Pair = field(repr=False)

    def signal_of(self, cube: Cube) -> Tensor:
        """Convert a cube of this capture back to the sensor signal that the operator takes.

        Parameters
        ----------
        cube : Cube
            A cube with the size and the unit that this capture gives, such as the simulator's
            truth.

        Returns
        -------
        Tensor of shape (1, bands, rows, columns)
            The sensor signal, in DN, on the device of `frames`.

        Raises
        ------
        OdisError
            If the cube has another shape or unit.
        """
        gains, unit = to_calibrated_unit(
            np.ones(self.operator.cube_shape, np.float32),
            self._pair.calibration,
            self._pair.acquisition,
        )
        if (cube.bands.shape, cube.metadata.unit) != (gains.shape, unit):
            raise InputError(
                f"This capture gives a cube of {unit} with the shape {gains.shape}, but the given "
                f"cube holds {cube.metadata.unit} with the shape {cube.bands.shape}."
            )
        return torch.from_numpy(cube.bands / gains)[None].to(self.frames)


def inverse_problem(pair: Pair, *, stated: Stated | None = None) -> InverseProblem:
    """Correct and check a capture, and return its frames with the calibrated forward model.

    Parameters
    ----------
    pair : Pair
        The capture, which is a pair or a sweep.
    stated : Stated, optional
        What you know about the scene, as for `reconstruct_pair`. The checks use it, and its
        ``band_nm`` limits the operator's wavelengths.

    Returns
    -------
    InverseProblem
        The frames, their noise and the operator. The tensors are on the CPU.

    Raises
    ------
    OdisError
        If a check refuses the capture, or the rig was not calibrated.

    Examples
    --------
    Compute the weighted squared residual of a cube, and its gradient:

    >>> problem = odis.inverse_problem(pair)
    >>> signal = problem.signal_of(cube).requires_grad_()
    >>> squares = (problem.operator.A(signal) - problem.frames) ** 2 / problem.variances
    >>> squares[problem.valid].sum().backward()
    >>> tuple(signal.grad.shape)
    (1, 21, 128, 128)
    """
    check_kind("pair", pair, Pair)
    check_kind("stated", stated, Stated)
    admitted = admit(pair, stated or Stated())
    return _problem(admitted.pair, admitted.measurement, admitted.verdict, CPU)


def solve_by_user(
    solver: Solver, pair: Pair, measurement: Measurement, verdict: Verdict, device: torch.device
) -> Floats:
    """Run the user's method, check its result, and set negative values to zero."""
    function = solver.method if callable(solver.method) else load_method(solver.method)
    problem = _problem(pair, measurement, verdict, device)
    with reporting_failure(solver.name, "failed"), torch.enable_grad():
        given = function(problem)
    shape = problem.operator.cube_shape
    if not isinstance(given, Tensor | np.ndarray):
        fault = f"a {type(given).__name__}"
    elif tuple(given.shape) not in (shape, (1, *shape)):
        fault = f"the shape {tuple(given.shape)}"
    else:
        with reporting_failure(solver.name, "returned no real numbers"):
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
    # A method divides by the variances, even for frames that were rendered without noise.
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
