"""The spectra step: the scene's colours are clustered, and each cluster's spectrum is fitted.

One pixel has too little data for all bands, but a cluster has enough. The fit is in half bands,
because a narrow line's position within a blue band changes its shift by several pixels.
"""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.threads import side_by_side
from odis_rig.guided.constraints import SceneConstraints
from odis_rig.guided.estimate import ColourEstimate, banded
from odis_rig.guided.fused import add_normal_equations, to_array
from odis_rig.guided.settings import GuidedSettings
from odis_rig.optics.basis import SMOOTH_NM, matern, mix, sum_keeping
from odis_rig.optics.grid import Grid


class Clusters(NamedTuple):
    """The result of clustering the colours. `light` is float64 and on the CPU."""

    labels: Tensor
    """The cluster of each pixel, (rows, columns)."""
    light: Tensor
    """Each cluster's share of the light that PAN shows."""
    coefficients: Tensor
    """The mean coefficients of each cluster, (clusters, modes + 1)."""


class FrameSamples(NamedTuple):
    """The samples of the frames that the spectra are fitted to, each as (frame, row, column)."""

    places: Tensor
    grid: Grid
    decay: float = 1
    """The factor on the samples' weights in the next round."""

    @classmethod
    def of(cls, grid: Grid, settings: GuidedSettings) -> "FrameSamples":
        """Draw samples, mostly where the light of PAN's edges lands, since spectra show there."""
        step, reach = settings.slope_px, grid.taps.shape[3] - 1
        edges = _run_means(_slopes(grid.pan, step).square(), reach + 1)
        is_usable = (_run_means(grid.unknown, reach + step + 1) == 0) * grid.valid[..., step:]
        edges += 1e-12
        odds = edges / (edges + settings.faint_edge * grid.variance[..., step:])
        odds *= is_usable * grid.valid[..., :-step]
        total = odds.flatten().cumsum(0, dtype=torch.float64)
        count = round(settings.samples * odds.shape[1] ** (2 * settings.frames_exponent))
        wanted = (torch.arange(count).to(total) + 0.5) * total[-1] / count
        chosen = torch.searchsorted(total, wanted[wanted > 0]).unique_consecutive().cpu().numpy()
        return cls(torch.from_numpy(np.stack(np.unravel_index(chosen, odds.shape[1:]), 1)), grid)


def cluster(estimate: ColourEstimate, settings: GuidedSettings) -> Clusters:
    """Cluster the colours by k-means on a brightness-weighted sample, with spectral distances."""
    grid, coefficients, basis = estimate
    light = (grid.pan * (1 - grid.unknown)).flatten() + 1e-9
    colours = mix(torch.linalg.qr(basis[..., :-1]).R, coefficients[:, :-1])[0].flatten(1)
    total, count = light.cumsum(0, dtype=torch.float64), 256 * settings.clusters
    drawn = torch.searchsorted(total, (torch.arange(count).to(total) + 0.5) * total[-1] / count)
    cv2.setRNGSeed(0)
    criteria, start = (cv2.TERM_CRITERIA_MAX_ITER, 15, 0), cv2.KMEANS_PP_CENTERS
    sample, no_labels = to_array(colours[:, drawn].T), np.empty(0, np.int32)
    found = cv2.kmeans(sample, settings.clusters, no_labels, criteria, 1, start)[2]
    centres = torch.from_numpy(found).to(colours).unique(dim=0)
    labels = torch.addmm(-centres.square().sum(1) / 2, colours.T, centres.T).argmax(1)
    totals = torch.stack(
        [torch.bincount(labels, light * one, len(centres)) for one in coefficients[0].flatten(1)], 1
    )
    weights = torch.bincount(labels, light, len(centres)) + 1e-9
    means, shares = functional.pad(totals[:, :-1] / weights[:, None], (0, 1)), weights / light.sum()
    return Clusters(labels.view(grid.pan.shape[2:]), shares.double().cpu(), means)


def fit_spectra(
    sampled: FrameSamples,
    clusters: Clusters,
    basis: Tensor,
    constraints: SceneConstraints,
    settings: GuidedSettings,
) -> tuple[Tensor, float]:
    """Return the clusters' MAP spectra (clusters, half bands), and the degrees of freedom that the
    frames determine in a typical spectrum."""
    normal, gradient = _normal_equations(sampled, clusters, basis, settings)
    before = (clusters.coefficients @ basis[0].T + basis[0, :, -1]).double().cpu()
    start = _physical(before, constraints)
    peaks = _peaks(start, constraints, settings)
    lines = peaks.quantile(0.25, 0)  # Peaks that most clusters share belong to the lamp.
    roughness = sampled.decay * settings.lamp_sharpening * float((lines - 1).square().mean().sqrt())
    start = _physical(start * lines**roughness, constraints)
    gradient -= normal @ (start - before).flatten()

    root = _prior_root(start, peaks**settings.peak_power, roughness, constraints, settings)
    seen = root.T @ normal
    gain = torch.linalg.solve(seen @ root + torch.eye(len(seen)), root.T).T
    step, responses = gain @ (root.T @ gradient), seen.T.reshape(*start.shape, -1)
    # The traces of the resolution matrix, for a change of one spectrum and of all spectra alike.
    gain = gain.reshape_as(responses)
    traces = ((gain * one).sum((1, 2)) for one in (responses, responses.sum(0)))
    freedom = min(float(clusters.light @ trace) for trace in traces)
    return _physical(start + step.view_as(start), constraints), freedom


def _physical(spectra: Tensor, constraints: SceneConstraints) -> Tensor:
    return functional.normalize((spectra.clamp(min=0) + 1e-7) * (constraints.passed > 0), 1)


def _peaks(spectra: Tensor, constraints: SceneConstraints, settings: GuidedSettings) -> Tensor:
    """The ratio of each sample to the local mean of its spectrum, clamped to at least one."""
    nearby = matern(constraints.wavelengths_nm, SMOOTH_NM / 2) * constraints.passed[:, None]
    spectra = spectra / (constraints.lighting + 0.01)
    around = spectra @ functional.normalize(nearby, 1, 0)
    return (spectra / (around + settings.dark_band / spectra.shape[1])).clamp(min=1)


def _prior_root(
    spectra: Tensor,
    peaks: Tensor,
    roughness: float,
    constraints: SceneConstraints,
    settings: GuidedSettings,
) -> Tensor:
    """A square root of the prior covariance of a change to all spectra.

    Changes are larger where a spectrum has more light, so dark bands tend to stay dark.
    """
    samples = spectra.shape[1]
    lighting = constraints.lighting
    sigmas = (lighting * (spectra * samples + settings.dark_band * lighting)).sqrt() / samples
    correlations = matern(constraints.wavelengths_nm, settings.own_correlation_nm)
    variances, modes = torch.linalg.eigh(correlations)
    smooth = (modes * variances.sqrt())[:, samples // 2 :]  # one mode for each band
    own, peaked = (settings.own_sigma * sum_keeping(sigmas * one) @ smooth for one in (1, peaks))
    # One material often spans several clusters, whose lines the frames cannot separate.
    directions = functional.normalize(spectra)
    alike = functional.normalize((-torch.cdist(directions, directions) / settings.alike_rad).exp())
    together = torch.einsum("isk,ij->isjk", peaked - own, alike).flatten(2).flatten(0, 1)
    shared = (settings.shared_sigma + roughness) * sum_keeping(spectra)
    if constraints.lamp is not None:  # Only the lamp's distribution within each band is unknown.
        moved = spectra[:, ::2] * spectra[:, 1::2] / (banded(spectra) + 1e-12)
        shared = torch.kron(moved.diag_embed(), moved.new_tensor([[1], [-1]]))
    return torch.cat([torch.block_diag(*own) + together, shared.flatten(0, 1)], 1)


def _normal_equations(
    sampled: FrameSamples, clusters: Clusters, basis: Tensor, settings: GuidedSettings
) -> tuple[Tensor, Tensor]:
    """The normal equations for a change of the spectra, with each pixel at its cluster's mean."""
    grid, step, labels = sampled.grid, settings.slope_px, clusters.labels
    misfit = ColourEstimate(grid, clusters.coefficients.T[None, :, labels], basis).misfit()[0].cpu()
    frame, row, column = sampled.places.T[..., None]
    nearby = (column + torch.arange(-step, step + 1)).clamp(0, misfit.shape[2] - step - 1)
    slopes = misfit[frame, row, nearby + step] - misfit[frame, row, nearby]
    noise = 2 * grid.variance[0].cpu()[frame, row, column][:, 0]
    weights = sampled.decay / (noise + settings.misfit_weight * slopes.square().mean(1) + 1e-8)

    kernels = _slopes(functional.pad(grid.taps[0].flip(2), (step, step)), step).neg().mT
    size = len(clusters.light) * basis.shape[1]
    of_pixels = labels.repeat_interleave(grid.pan.shape[3] // labels.shape[1], 1).cpu().numpy()
    places, targets, scales = sampled.places.numpy(), to_array(slopes[:, step]), to_array(weights)
    scene = to_array(grid.pan[0, 0]), of_pixels, to_array(kernels)

    def summed(part: slice) -> Tensor:
        system = np.zeros((size + 1, size), np.float32)
        add_normal_equations(places[part], targets[part], scales[part], *scene, system)
        return torch.from_numpy(system).double()

    half = len(weights) // 2
    system = torch.add(*side_by_side(summed, [slice(half), slice(half, None)]))
    return system[:-1].tril() + system[:-1].tril(-1).T, system[-1]


def _slopes(image: Tensor, step_px: int) -> Tensor:
    return image[..., step_px:] - image[..., :-step_px]


def _run_means(image: Tensor, length: int) -> Tensor:
    """The moving mean over `length` columns."""
    sums = functional.pad(image.cumsum(3, dtype=torch.float64), (1, 0))
    return (_slopes(sums, length) / length).clamp(min=0).to(image)
