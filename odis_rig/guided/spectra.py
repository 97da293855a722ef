"""The spectra step: the scene's colours are clustered, and each cluster's spectrum is fitted.

A pixel has too little evidence for all bands, but a cluster has plenty. The fit is in half bands,
since a narrow line's place within a blue band is worth several pixels.
"""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.threads import side_by_side
from odis_rig.guided.estimate import Estimate
from odis_rig.guided.fused import add_normal_equations, to_array
from odis_rig.guided.knowledge import Knowledge
from odis_rig.guided.settings import Settings
from odis_rig.optics.basis import matern, mix, sum_keeping
from odis_rig.optics.grid import Grid


class Clusters(NamedTuple):
    """Tensors of spectra are float64 and on the CPU."""

    labels: Tensor
    """(rows, columns) of the coefficients."""
    light: Tensor
    """Each cluster's share of the light that PAN shows."""
    coefficients: Tensor
    """(clusters, modes + 1): each one's mean."""


class Evidence(NamedTuple):
    """The samples of the frames that the spectra are fitted to, each as (frame, row, column)."""

    places: Tensor
    grid: Grid

    @classmethod
    def of(cls, grid: Grid, settings: Settings) -> "Evidence":
        """Spectra show where the light of PAN's edges lands, so samples are drawn mostly there."""
        step, reach = settings.slope_px, grid.taps.shape[3] - 1
        edges = _run_means(_slopes(grid.pan, step).square(), reach + 1)
        is_usable = (_run_means(grid.unknown, reach + step + 1) == 0) * grid.valid[..., step:]
        odds = (edges + 1e-12) / (edges + 1e-12 + settings.x_imp * grid.variance[..., step:]) * is_usable * grid.valid[..., :-step]
        total = odds.flatten().cumsum(0, dtype=torch.float64)
        wanted = (torch.arange(settings.samples).to(total) + 0.5) * total[-1] / settings.samples
        chosen = torch.searchsorted(total, wanted[wanted > 0]).unique_consecutive().cpu()
        return cls(torch.from_numpy(np.stack(np.unravel_index(chosen, odds.shape[1:]), 1)), grid)


def cluster(estimate: Estimate, settings: Settings) -> Clusters:
    """By k-means on a sample of the light. Distances are those between the spectra."""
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
    means = functional.pad(totals[:, :-1] / weights[:, None], (0, 1))
    return Clusters(labels.view(grid.pan.shape[2:]), (weights / weights.sum()).double().cpu(), means)


def fit_spectra(
    evidence: Evidence, clusters: Clusters, basis: Tensor, knowledge: Knowledge, settings: Settings
) -> tuple[Tensor, float]:
    """The clusters' most probable spectra (clusters, half bands), and how many degrees of freedom
    the frames gave the typical one."""
    normal, gradient = _normal_equations(evidence, clusters, basis, settings)
    before = (clusters.coefficients @ basis[0].T + basis[0, :, -1]).double().cpu()
    start = _physical(before, knowledge)
    gradient -= normal @ (start - before).flatten()

    root = _prior_root(start, knowledge, settings)
    seen = root.T @ normal
    factor = torch.linalg.cholesky(seen @ root + torch.eye(len(seen)))
    spectra = start + (root @ torch.cholesky_solve(root.T @ gradient[:, None], factor)).view_as(start)
    averaging = (root * torch.cholesky_solve(seen, factor).T).sum(1).view_as(start)
    return _physical(spectra, knowledge), float(clusters.light @ averaging.sum(1))


def _physical(spectra: Tensor, knowledge: Knowledge) -> Tensor:
    return functional.normalize((spectra.clamp(min=0) + 1e-7) * (knowledge.passed > 0), 1)


def _prior_root(spectra: Tensor, knowledge: Knowledge, settings: Settings) -> Tensor:
    """A matrix that takes independent unit normals to a plausible change of all spectra.

    Changes are larger where a spectrum has more light, so dark bands tend to stay dark.
    """
    samples = spectra.shape[1]
    spreads = (spectra * samples + settings.dark_band).sqrt() * knowledge.passed / samples
    variances, modes = torch.linalg.eigh(
        matern(knowledge.wavelengths_nm, settings.own_correlation_nm)
    )
    smooth = (modes * variances.sqrt())[:, samples // 2 :]  # one mode for each band
    own = settings.own_spread * sum_keeping(spreads) @ smooth
    shared = settings.shared_spread * sum_keeping(spectra).flatten(0, 1)
    return torch.cat([torch.block_diag(*own), shared], 1)


def _normal_equations(
    evidence: Evidence, clusters: Clusters, basis: Tensor, settings: Settings
) -> tuple[Tensor, Tensor]:
    """For changes of the spectra, where every pixel has the mean colour of its cluster."""
    grid, step, labels = evidence.grid, settings.slope_px, clusters.labels
    misfit = Estimate(grid, clusters.coefficients.T[None, :, labels], basis).misfit()[0].cpu()
    frame, row, column = evidence.places.T[..., None]
    nearby = (column + torch.arange(-settings.x_win, settings.x_win + 1)).clamp(0, misfit.shape[2] - step - 1)
    slopes = misfit[frame, row, nearby + step] - misfit[frame, row, nearby]
    noise = 2 * grid.variance[0].cpu()[frame, row, column][:, 0]
    local = slopes.square().mean(1)
    weights = 1 / (noise + settings.misfit_weight * (local - settings.x_ex * noise).clamp(min=0) + 1e-8)
    chi = float((local / (noise + 1e-6)).mean()) if len(local) else 1
    weights /= 1 + settings.x_gl * max(chi - 1, 0)

    kernels = _slopes(functional.pad(grid.taps[0].flip(2), (step, step)), step).neg().mT
    size = len(clusters.light) * basis.shape[1]
    of_pixels = labels.repeat_interleave(grid.pan.shape[3] // labels.shape[1], 1).cpu().numpy()
    scene = to_array(grid.pan[0, 0]), of_pixels, to_array(kernels)

    def summed(part: slice) -> Tensor:
        system = np.zeros((size + 1, size), np.float32)
        samples = evidence.places[part].numpy(), to_array(slopes[part, settings.x_win]), to_array(weights[part])
        add_normal_equations(*samples, *scene, system)
        return torch.from_numpy(system).double()

    half = len(weights) // 2
    system = torch.add(*side_by_side(summed, [slice(half), slice(half, None)]))
    return system[:-1].tril() + system[:-1].tril(-1).T, system[-1]


def _slopes(image: Tensor, step_px: int) -> Tensor:
    return image[..., step_px:] - image[..., :-step_px]


def _run_means(image: Tensor, length: int) -> Tensor:
    """Of each run of `length` columns."""
    sums = functional.pad(image.cumsum(3, dtype=torch.float64), (1, 0))
    return (_slopes(sums, length) / length).clamp(min=0).to(image)
