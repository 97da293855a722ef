"""One solver for every camera, so that their scores differ only by what they measure.

The cube is `brightness × (grey + basis · coefficients)`. Both factors are fitted to the frames by
noise-weighted least squares, with total-variation priors. The prior on colour is weaker where the
brightness has an edge. PAN is one more frame, which may be absent.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.measurement import Variance
from odis_rig.guided.multilevel import Multilevel
from odis_rig.guided.system import add_laplacian
from odis_rig.optics.basis import smooth_modes
from odis_rig.optics.coded import CodedFrame
from odis_rig.optics.conjugate_gradients import ConjugateGradients

_GREY_ROUNDS = 3
_MODEL_ERROR = 0.005
"""The share of a frame's signal that smooth spectra do not explain, however bright it is."""

EdgeWeights = tuple[Tensor, Tensor]
"""The smoothness weights from each pixel to the one below it, and to the one on its right."""


class Frames(NamedTuple):
    """A camera's frames, scaled so that the brightest pixels would be 1 if no light were lost."""

    operator: CodedFrame
    coded: Tensor
    pan_share: float
    """The share of the scene's light that reaches PAN. At 0, `pan` is ignored."""
    pan: Tensor
    variance: Variance

    def weight(self, signal: Tensor) -> Tensor:
        """The inverse variance of pixels that expect this signal."""
        signal = signal.clamp(min=0)
        return 1 / (
            self.variance.slope * signal + self.variance.floor + (_MODEL_ERROR * signal) ** 2
        )


class CommonSolverSettings(NamedTuple):
    brightness_prior: float = 0.8
    colour_prior: float = 25.0
    iterations: int = 20
    most_rounds: int = 24
    tolerance: float = 5e-4
    """The solver stops when a round changes the cube by less than this share."""


def estimates(frames: Frames, settings: CommonSolverSettings) -> Iterator[Tensor]:
    """The cube after each reweighted Gauss-Newton step. The first few fit a grey scene."""
    basis = torch.cat([torch.ones(PAPER_BANDS.count, 1), smooth_modes()], 1) / PAPER_BANDS.count
    code = frames.operator.code
    field = torch.zeros(1, basis.shape[1], *code.shape[1:])
    field[:, 0] = (frames.coded.sum() / code.mean(0).sum()).clamp(min=0.01)
    bands = _bands(field, basis)
    for index in range(settings.most_rounds):
        used = 1 if index < _GREY_ROUNDS else basis.shape[1]
        problem = _Linearised(frames, field[:, :used], basis[:, :used], settings)
        field[:, :used] += problem.step(settings.iterations)
        field[:, 0].clamp_(min=0)
        previous, bands = bands, _bands(field, basis)
        yield bands.clamp(min=0)
        if used > 1 and (bands - previous).norm() < settings.tolerance * bands.norm():
            return


def _bands(field: Tensor, basis: Tensor) -> Tensor:
    """The cube of `field` (1, channels, rows, columns): brightness, and then coefficients."""
    brightness, coefficients = field[0, :1], field[0, 1:]
    return _mixed(basis, torch.cat([brightness, brightness * coefficients]))


def _mixed(matrix: Tensor, planes: Tensor) -> Tensor:
    return (matrix @ planes.flatten(1)).view(len(matrix), *planes.shape[1:])


class _Linearised:
    """The normal equations for a change of `field`, with the weights that `field` gives."""

    def __init__(
        self, frames: Frames, field: Tensor, basis: Tensor, settings: CommonSolverSettings
    ) -> None:
        self._operator, self._basis = frames.operator, basis
        self._brightness, self._coefficients = brightness, coefficients = field[:, :1], field[:, 1:]
        coded, pan = self._operator.forward(_bands(field, basis)), frames.pan_share * brightness
        self._weight = frames.weight(coded)
        pan_weight = frames.pan_share * frames.weight(pan)

        # A mask's mean passes light as an open aperture does, and its variance as white noise.
        code = self._operator.code
        reached = self._operator.seen_by_bands(self._weight).mean(0)[None, None]
        open_precision = code.mean().square() * reached
        mask_precision = code.var() * reached * basis.square().sum(0)[:, None, None]
        # A dispersed frame shows the brightness blurred, and so counts for less of it.
        sharpness = 0.1 if self._operator.step_px else 1.0
        pan_precision = frames.pan_share * pan_weight
        precision = pan_precision + mask_precision[:, :1] + sharpness * open_precision

        self._anchors = pan_precision, 0.02 * (brightness + 0.06)
        self._edge_weights = (
            _brightness_edge_weights(brightness, precision, settings.brightness_prior),
            _colour_edge_weights(brightness, coefficients, precision, settings.colour_prior),
        )
        self._right_side = self._back_projected(frames.coded - coded)
        self._right_side -= self._add_local_terms(torch.zeros_like(field), field)
        self._right_side[:, :1] += pan_weight * frames.pan

        landings = torch.arange(PAPER_BANDS.count) * self._operator.step_px
        taps = torch.zeros(1, basis.shape[1], int(landings[-1]) + 1)
        taps.index_add_(2, landings, basis.T[None])
        gains = torch.ones_like(brightness), brightness.square()
        self._preconditioners = [
            Multilevel(
                functional.pad(down, (0, 0, 0, 1))[0, 0].numpy(),
                functional.pad(right, (0, 1))[0, 0].numpy(),
                (anchor + gain * masked)[0].numpy(),
                (gain * open_precision)[0].numpy(),
                kernels.numpy(),
            )
            for (down, right), anchor, gain, masked, kernels in zip(
                self._edge_weights,
                self._anchors,
                gains,
                _parts(mask_precision),
                _parts(taps),
                strict=True,
            )
        ]

    def step(self, iterations: int) -> Tensor:
        search = ConjugateGradients(self._right_side)
        for _ in range(iterations):
            smoothed = torch.empty_like(search.residual)
            parts = zip(_parts(search.residual), _parts(smoothed), strict=True)
            for smoother, (part, result) in zip(self._preconditioners, parts, strict=True):
                smoother.apply(0, part.shape[1], part[0].numpy(), result[0].numpy())
            search.advance(self._applied(search.turn(smoothed)))
        return search.solution

    def _applied(self, change: Tensor) -> Tensor:
        light = change.clone()
        light[:, 1:].mul_(self._brightness).addcmul_(self._coefficients, change[:, :1])
        frame = self._operator.forward(_mixed(self._basis, light[0]))
        return self._add_local_terms(self._back_projected(frame), change)

    def _back_projected(self, frame: Tensor) -> Tensor:
        light = _mixed(self._basis.T, self._operator.adjoint(self._weight * frame))[None]
        light[:, :1] += (light[:, 1:] * self._coefficients).sum(1, keepdim=True)
        light[:, 1:] *= self._brightness
        return light

    def _add_local_terms(self, total: Tensor, field: Tensor) -> Tensor:
        """Add the PAN term on brightness, a weak prior towards grey, and both smoothness terms."""
        for into, part, anchor, edge_weights in zip(
            _parts(total), _parts(field), self._anchors, self._edge_weights, strict=True
        ):
            add_laplacian(into.addcmul_(anchor, part), part, *edge_weights)
        return total


def _parts(field: Tensor) -> tuple[Tensor, Tensor]:
    return field[:, :1], field[:, 1:]


def _brightness_edge_weights(brightness: Tensor, precision: Tensor, strength: float) -> EdgeWeights:
    """Total-variation weights, with gradients in units of this camera's brightness noise."""
    down = functional.pad(brightness.diff(dim=2), (0, 0, 0, 1))
    right = functional.pad(brightness.diff(dim=3), (0, 1))
    edge_weights = (
        strength * precision * (precision * (down.square() + right.square()) + 0.05**2).rsqrt()
    )
    return edge_weights[:, :, :-1], edge_weights[..., :-1]


def _colour_edge_weights(
    brightness: Tensor, coefficients: Tensor, precision: Tensor, strength: float
) -> EdgeWeights:
    """Edge weights for colour. Their two floors keep a single pixel from fitting the noise."""
    regularisation = strength * (0.25 + precision.median() / 400) ** 0.35 * (brightness + 0.06)

    def along(dim: int) -> Tensor:
        count = brightness.shape[dim] - 1
        between = (regularisation.narrow(dim, 0, count) + regularisation.narrow(dim, 1, count)) / 2
        contrast = (brightness + 0.03).log().diff(dim=dim) / 0.04
        change = coefficients.diff(dim=dim).square().sum(1, keepdim=True)
        return between * (0.03 + (1 + contrast**2).reciprocal()) * (0.5 + (change + 9e-4).rsqrt())

    return along(2), along(3)
