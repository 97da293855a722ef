"""The calibrated instrument as one linear map on the camera's own pixels, for users' methods.

The built-in solvers resample the frames until the optics are uniform. This map leaves the frames
as they are, and moves each band to where the calibration says that it lands.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.dispersion import Dispersion
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats

_KNOTS = 33
_SAMPLES_PER_BAND = 20
_INVERSE_STEPS = 6
"""Fixed-point iterations. Each multiplies the error by the stretch, a few percent at most."""
_MOST_BLUR_PER_STEP_PX2 = 1 / 3
_SPARE_PX = 2
_Map = Callable[[Tensor], Tensor]


class Operator:
    r"""The calibrated optics map a cube of sensor signal to its frames.

    Get one as ``problem.operator`` from `inverse_problem`.

    Parameters
    ----------
    curves : sequence of Dispersion
        The dispersion curve and geometry of each dispersed frame.
    spans_nm : tuple of two ndarray of shape (bands,)
        The shortest and the longest wavelength of each band, in nm.
    pan_shape : tuple of int
        The (rows, columns) of the PAN frame.
    frame_shape : tuple of int
        The (rows, columns) of a dispersed frame.

    Attributes
    ----------
    cube_shape : tuple of int
        The (bands, rows, columns) of a cube, on the pixels of the PAN frame.
    frames_shape : tuple of int
        The (planes, rows, columns) of the frames. Plane 0 is PAN.

    Notes
    -----
    For a cube with the bands :math:`x_b`, the PAN frame :math:`y_0` and the dispersed
    frames :math:`y_k` are

    .. math:: y_0 = \sum_b x_b, \qquad y_k = G_k \sum_b S_{kb}\, x_b .

    :math:`S_{kb}` smears band :math:`b` over its width and moves it to where it lands in
    frame :math:`k`. It includes the curve, the tilt and their variation over the field.
    :math:`G_k` is that frame's blur. The spectrum is taken as flat inside each band. Stray
    light, and light from outside the PAN frame, are not modelled.

    Both `A` and `A_adjoint` are differentiable, and keep the type and the device of their
    input. For deepinv, write ``LinearPhysics(A=operator.A, A_adjoint=operator.A_adjoint)``.

    Examples
    --------
    >>> import torch
    >>> operator = odis.inverse_problem(pair).operator
    >>> operator.cube_shape
    (21, 128, 128)
    >>> frames = operator.A(torch.ones(1, *operator.cube_shape))
    >>> frames.shape
    torch.Size([1, 2, 128, 128])
    >>> operator.A_adjoint(frames).shape
    torch.Size([1, 21, 128, 128])
    """

    def __init__(
        self,
        curves: Sequence[Dispersion],
        spans_nm: tuple[Floats, Floats],
        pan_shape: tuple[int, ...],
        frame_shape: tuple[int, ...],
    ) -> None:
        self.cube_shape = (len(spans_nm[0]), *pan_shape)
        self.frames_shape = (1 + len(curves), *frame_shape)
        self._planes = [_Plane(curve, spans_nm, pan_shape, frame_shape) for curve in curves]

    def A(self, cube: Tensor, **kwargs: Any) -> Tensor:  # noqa: N802
        """Compute the frames that a cube gives. Calling the operator does the same.

        Parameters
        ----------
        cube : Tensor of shape (batch, bands, rows, columns)
            The sensor signal, as floats in DN.
        **kwargs
            These are ignored. deepinv may pass some.

        Returns
        -------
        Tensor of shape (batch, planes, rows, columns)
            The PAN frame and then each dispersed frame, in the cube's unit.

        Raises
        ------
        OdisError
            If `cube` is not a float tensor of a batch of `cube_shape`.
        """
        _check(cube, self.cube_shape)
        return _applied(cube, self._forward, self._adjoint)

    def A_adjoint(self, frames: Tensor, **kwargs: Any) -> Tensor:  # noqa: N802
        """Apply the adjoint (transpose) of `A`, which is not its inverse.

        Parameters
        ----------
        frames : Tensor of shape (batch, planes, rows, columns)
            The PAN frame and then each dispersed frame, or their residuals, as floats.
        **kwargs
            These are ignored. deepinv may pass some.

        Returns
        -------
        Tensor of shape (batch, bands, rows, columns)
            The back-projection, in the frames' unit.

        Raises
        ------
        OdisError
            If `frames` is not a float tensor of a batch of `frames_shape`.
        """
        _check(frames, self.frames_shape)
        return _applied(frames, self._adjoint, self._forward)

    __call__ = A

    def closed(self) -> Tensor:
        """Find the pixels that get no light from outside the PAN frame.

        Returns
        -------
        Tensor of bool, of shape (planes, rows, columns)
            True where `A` accounts for all the light. ``InverseProblem.valid`` includes this.
        """
        pan = self._padded(torch.ones(self.cube_shape[1:], dtype=torch.bool))
        return torch.stack([pan, *(plane.closed() for plane in self._planes)])

    def _padded(self, pan: Tensor) -> Tensor:
        """Pad PAN to the dispersed frames' size, which is larger in the paper's layout."""
        rows, columns = np.subtract(self.frames_shape[1:], self.cube_shape[1:]).tolist()
        return functional.pad(pan, (0, columns, 0, rows))

    def _forward(self, cube: Tensor) -> Tensor:
        pan = self._padded(cube.sum(1, keepdim=True))
        return torch.cat([pan, *(plane.forward(cube) for plane in self._planes)], 1)

    def _adjoint(self, frames: Tensor) -> Tensor:
        count, rows, columns = self.cube_shape
        cube = frames[:, :1, :rows, :columns].repeat(1, count, 1, 1)
        for plane, frame in zip(self._planes, frames[:, 1:].split(1, 1), strict=True):
            plane.add_adjoint(frame, cube)
        return cube


class _Plane:
    """One dispersed frame: each band is smeared over its width and moved, and the sum blurred."""

    def __init__(
        self,
        curve: Dispersion,
        spans_nm: tuple[Floats, Floats],
        pan_shape: tuple[int, ...],
        shape: tuple[int, ...],
    ) -> None:
        self._shape, self._pan_shape, self._by_rows = shape, pan_shape, curve.axis == "rows"
        self._is_closed = shape != pan_shape
        samples_nm = np.linspace(*spans_nm, 2 * _SAMPLES_PER_BAND + 1)[1::2].T
        if self._is_closed:  # In the paper's layout, a band is one wavelength.
            samples_nm = np.array(curve.bands.centres_nm)[:, None]
        shifts_px = curve.shift_px(samples_nm)
        self._smears = [_smear(one - one.mean()) for one in shifts_px]
        places = np.array(np.meshgrid(*(np.linspace(0, side - 1, _KNOTS) for side in shape[::-1])))
        self._sources = [_sources(curve, one, places) for one in samples_nm]
        self._blur_px2 = curve.blur_px2(*places)[None]

    def forward(self, cube: Tensor) -> Tensor:
        frame = cube.new_zeros(len(cube), 1, *self._shape)
        for index, band in enumerate(cube.split(1, 1)):
            frame += self._moved(band, index)
        return self._blurred(frame)

    def add_adjoint(self, frame: Tensor, cube: Tensor) -> None:
        frame = _transposed(self._blurred, frame, frame)
        for index, band in enumerate(cube.split(1, 1)):
            band += _transposed(lambda one, index=index: self._moved(one, index), band, frame)

    def closed(self) -> Tensor:
        inside = torch.ones(self._shape, dtype=torch.bool)
        for index in () if self._is_closed else (0, -1):
            spare_px = _SPARE_PX + len(self._smears[index]) // 2 + 2 * self._blur_px2.max() ** 0.5
            places = self._on_pixels(self._sources[index][:2], torch.zeros(()))
            for place, side in zip(places, self._pan_shape[::-1], strict=True):
                inside &= (place >= spare_px) & (place <= side - 1 - spare_px)
        return inside

    def _moved(self, band: Tensor, index: int) -> Tensor:
        smear = band.new_tensor(self._smears[index])
        kernel = smear[:, None] if self._by_rows else smear[None]
        smeared = functional.conv2d(band, kernel[None, None], padding="same")
        sides = np.reshape(self._pan_shape[::-1], (2, 1, 1))
        knots = np.r_[(2 * self._sources[index][:2] + 1) / sides - 1, self._sources[index][2:]]
        *place, area = self._on_pixels(knots, band)
        grid = torch.stack(place, -1).expand(len(band), -1, -1, -1)
        return functional.grid_sample(smeared, grid, "bicubic", align_corners=False).mul(area)

    def _blurred(self, frame: Tensor) -> Tensor:
        """Blur by diffusion, whose variance is exact even where it varies over the field."""
        steps = math.ceil(self._blur_px2.max() / _MOST_BLUR_PER_STEP_PX2)
        rate = self._on_pixels(self._blur_px2, frame) / (2 * max(steps, 1))
        for dim in (2, 3) * steps:
            first, last = frame.narrow(dim, 0, 1), frame.narrow(dim, -1, 1)
            frame = frame + rate * frame.diff(2, dim, first, last)
        return frame

    def _on_pixels(self, knots: Floats, like: Tensor) -> Tensor:
        coarse = like.new_tensor(knots)[None]
        return functional.interpolate(coarse, self._shape, mode="bilinear", align_corners=True)[0]


def _smear(offsets_px: Floats) -> Floats:
    """The kernel that averages over these shifts. Lanczos's interpolation adds no blur."""
    reach_px = math.ceil(abs(offsets_px).max()) + 2
    apart_px = np.add.outer(offsets_px, np.arange(-reach_px, reach_px + 1))
    kernel = np.mean(np.sinc(apart_px) * np.sinc(apart_px / 3) * (abs(apart_px) < 3), axis=0)
    return np.asarray(kernel / kernel.sum())


def _sources(curve: Dispersion, samples_nm: Floats, places: Floats) -> Floats:
    """The column, the row and the area in PAN whose light of one band lands on `places`."""
    sources = places
    for _ in range(_INVERSE_STEPS):
        offsets_px = np.array(curve.offset_px(samples_nm[:, None, None], *sources)).mean(axis=1)
        sources = places - offsets_px[:: -1 if curve.axis == "rows" else 1]
    down, right = np.array(np.gradient(sources, places[1, :, 0], places[0, 0], axis=(1, 2)))
    return np.concatenate([sources, [right[0] * down[1] - right[1] * down[0]]])


def _transposed(linear: Callable[..., Tensor], like: Tensor, image: Tensor) -> Tensor:
    with torch.enable_grad():
        nothing = torch.zeros_like(like, requires_grad=True)
        return torch.autograd.grad(linear(nothing), nothing, image)[0]


class _Linear(torch.autograd.Function):
    """A linear map's gradient is its adjoint, so nothing has to be kept for it."""

    @staticmethod
    def forward(context: Any, given: Tensor, linear: _Map, adjoint: _Map) -> Tensor:
        context.maps = adjoint, linear
        return linear(given)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _applied(gradients[0], *context.maps), None, None


def _applied(given: Tensor, linear: _Map, adjoint: _Map) -> Tensor:
    result: Tensor = _Linear.apply(given, linear, adjoint)  # type: ignore[no-untyped-call]
    return result


def _check(given: Tensor, shape: tuple[int, ...]) -> None:
    if not isinstance(given, Tensor) or given.shape[1:] != shape or not given.is_floating_point():
        raise InputError(
            f"The operator takes a float tensor of shape (batch, {', '.join(map(str, shape))}), "
            f"and this is a {type(given).__name__} of shape {tuple(np.shape(given))}."
        )
