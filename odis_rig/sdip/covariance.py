"""The covariance of a cube's errors in a CASSI frame, which weights the loss and the data step.

Errors are assumed to be correlated between neighbouring pixels and bands, with covariance Σ. The
prism then almost erases their fine detail from the frame, and an unweighted fit never finds it.
Weighting by (HΣHᵀ)⁻¹ restores it.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.optics.basis import smooth_modes
from odis_rig.optics.coded import Cassi
from odis_rig.optics.conjugate_gradients import ConjugateGradients

_CORRELATION_PX = 1.5
_REACH_PX = 5
_CORRELATION_NM = 45.0
_COLOUR_SHARE = 0.7
"""The variance of colour errors, relative to that of brightness errors."""
_MODE_COUNT = 10
_RUN_PX = 64
_LOSS_FLOOR = 1e-3
_STEP_FLOOR_PER_RHO = 5e-4
_STEP_ITERATIONS = 4
_DETAIL_PER_ERROR = 40
"""The variance of a scene's detail, relative to the error variance of a good cube."""
_RUNS_AT_ONCE = 512


class WeightedCassi:
    """The camera as Fama-SDIP's operator, with distances between cubes measured by Σ⁻¹."""

    def __init__(
        self, camera: Cassi, frame: Tensor, start: Tensor, wavelengths_nm: Sequence[float]
    ) -> None:
        self._camera = camera
        self._modes = _spectral_modes(wavelengths_nm).to(frame)
        covariances = run_covariances(camera, self._modes @ self._modes.T)
        variances = covariances.diagonal(dim1=1, dim2=2)
        self._variance = float(variances.square().sum() / variances.sum())
        covariances /= self._variance
        grey = functional.avg_pool2d(start.mean(0)[None], 5, 1, 2, count_include_pad=False)
        detail = frame - camera.forward(grey.expand_as(start))
        self.noise_share = _DETAIL_PER_ERROR * _likeliest_noise(covariances, _runs(detail))
        """The frame's noise variance, relative to the variance that a good cube's errors cause."""

        variances += _LOSS_FLOOR + self.noise_share
        for some in covariances.split(_RUNS_AT_ONCE):
            some.copy_(torch.cholesky_inverse(torch.linalg.cholesky(some.double())))
        self._weights = covariances.div_(variances.mean())
        light = functional.avg_pool2d(frame.clamp(min=0)[None], 9, 1, 4)[0]
        self._gain = (light + 0.05 * light.max()).rsqrt()
        self._gain /= self._gain.mean()

    def forward(self, cube: Tensor) -> Tensor:
        return self._camera.forward(cube)

    def adjoint(self, frame: Tensor) -> Tensor:
        return self._camera.adjoint(frame)

    def weighted(self, residual: Tensor) -> Tensor:
        """About (HΣHᵀ)⁻¹r, up to a factor. Dim parts count for more: their errors are smaller."""
        runs = torch.bmm(_runs(self._gain * residual)[:, None], self._weights)
        return self._gain * runs.flatten()[: residual.numel()].view_as(residual)

    def data_step(self, prior: Tensor, frame: Tensor, rho: float) -> Tensor:
        """Take a few CG iterations only. The exact minimum would copy the mask's pattern."""
        sigmas = _likely_errors(prior)
        floor = self._variance * (_STEP_FLOOR_PER_RHO * rho + self.noise_share)

        def change(weights: Tensor) -> Tensor:
            shares = torch.tensordot(self._modes.T, self.adjoint(weights).mul_(sigmas), 1)
            return torch.mul(torch.tensordot(self._modes, _blurred(shares), 1), sigmas)

        search = ConjugateGradients((frame - self.forward(prior))[None, None])
        for _ in range(_STEP_ITERATIONS):
            direction = search.turn(self.weighted(search.residual[0, 0])[None, None])
            search.advance(self.forward(change(direction[0, 0])) + floor * direction)
        return change(search.solution[0, 0]).add_(prior)


def _spectral_modes(wavelengths_nm: Sequence[float]) -> Tensor:
    """(bands, modes), whose product with its transpose is Σ between the bands of one pixel."""
    length_nm = min(_CORRELATION_NM, (max(wavelengths_nm) - min(wavelengths_nm)) / 4)
    colours = _COLOUR_SHARE**0.5 * smooth_modes(_MODE_COUNT, length_nm, wavelengths_nm)
    return functional.pad(colours, (1, 0), value=1.15)


def run_covariances(camera: Cassi, between_bands: Tensor) -> Tensor:
    """(runs, pixels, pixels): HΣHᵀ within each run of the frame's pixels, taken row after row."""
    mask, bands, step_px = camera.mask, camera.band_count, camera.step_px
    span_px = step_px * (bands - 1)
    line = _runs(functional.pad(mask, (0, span_px))).flatten()
    neighbours = functional.pad(line, (_REACH_PX, _REACH_PX)).unfold(0, len(line), 1)
    products = functional.pad(neighbours * line * _correlations(mask)[:, None], (span_px, 0))

    # Two pixels that are `lag` apart see bands i and j of scene points lag + step·(i − j) apart.
    band, place = torch.arange(bands).to(mask.device), torch.arange(_RUN_PX).to(mask.device)
    apart_px = place[:, None, None] + step_px * (band[:, None] - band)
    taps = mask.new_zeros(_RUN_PX, bands, 2 * _REACH_PX + 1).scatter_add_(
        2,
        apart_px.clamp(-_REACH_PX, _REACH_PX) + _REACH_PX,
        between_bands * (apart_px.abs() <= _REACH_PX),
    )
    by_lag = functional.conv1d(products, taps.mT.flip(2), dilation=step_px)
    by_run = by_lag.view(_RUN_PX, -1, _RUN_PX).transpose(0, 1)
    return by_run[
        :, (place[:, None] - place).abs(), torch.minimum(place[:, None], place)
    ].contiguous()


def _likeliest_noise(covariances: Tensor, runs: Tensor) -> float:
    """The maximum-likelihood share of white noise in the runs, each with its own contrast.

    No scene can cause the frame's finest detail, so errors in the measured mask count as noise too.
    """
    stride = len(runs) // _RUNS_AT_ONCE + 1
    variances, patterns = torch.linalg.eigh(covariances[::stride].double())
    energies = (runs[::stride, None].double() @ patterns)[:, 0].square()
    shares = torch.logspace(-5, -1, 41).to(variances)
    expected = variances.clamp(min=0) + shares[:, None, None]
    negative_log_likelihood = expected.log().mean(2) + ((energies / expected).mean(2) + 1e-30).log()
    return float(shares[(negative_log_likelihood @ energies.mean(1).sqrt()).argmin()])


def _runs(frame: Tensor) -> Tensor:
    return functional.pad(frame.flatten(), (0, -frame.numel() % _RUN_PX)).view(-1, _RUN_PX)


def _correlations(like: Tensor) -> Tensor:
    return torch.exp(-torch.arange(-_REACH_PX, _REACH_PX + 1).abs().to(like) / _CORRELATION_PX)


def _blurred(planes: Tensor) -> Tensor:
    taps = _correlations(planes).expand(len(planes), 1, 1, -1)
    across = functional.conv2d(planes, taps, padding="same", groups=len(planes))
    return functional.conv2d(across, taps.mT, padding="same", groups=len(planes))


def _likely_errors(cube: Tensor) -> Tensor:
    """Each voxel's error scale, with a mean square of 1. It grows in bright bands and at edges."""
    root = (cube.clamp(min=0) + 0.02).sqrt_()
    down = functional.pad(root.diff(dim=1).square_().mean(0), (0, 0, 0, 1))
    across = functional.pad(root.diff(dim=2).square_().mean(0), (0, 1))
    edges = functional.avg_pool2d((down + across)[None], 5, 1, 2)
    root *= ((edges + 0.05 * edges.mean() + 1e-12) / root.mean(0).square()) ** 0.2
    return root.div_(root.square().mean().sqrt())
