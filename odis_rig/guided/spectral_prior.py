"""The prior on a pixel's spectrum, as a basis of the mean spectrum and its principal modes."""

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.guided.constraints import SceneConstraints, in_halves
from odis_rig.guided.estimate import banded
from odis_rig.guided.settings import GuidedSettings
from odis_rig.optics.basis import SMOOTH_NM, matern, sum_keeping

_ROUGHNESSES = torch.logspace(-1.6, -0.1, 4).tolist()
"""Standard deviations of a lamp's log spectrum between bands, from daylight to a line source."""


def learnt_basis(
    spectra: Tensor,
    light: Tensor,
    learnt_weight: float,
    constraints: SceneConstraints,
    settings: GuidedSettings,
) -> Tensor:
    """A basis from the covariance of `spectra` (count, half bands), mixed with a smooth prior.

    At a `learnt_weight` of 0, the basis holds only smooth changes of the lamp's spectrum.
    """
    mean = light @ spectra
    known = [in_halves(colour, constraints.passed) for colour in constraints.areas.colours]
    spectra = torch.cat([spectra, *known])
    weights = functional.pad(light, (0, len(known)), value=float(light.max())).sqrt()
    weights /= weights.sum()
    learnt = (spectra - mean).T * weights @ (spectra - mean)
    blended = torch.lerp(lamp_of(mean, constraints), spectra, learnt_weight)
    smooth = torch.tensordot(weights, _smooth_covariance(blended, constraints), 1)
    share = learnt_weight * (1 - settings.smooth_share)
    shaped = (1 - share) * smooth / smooth.trace()
    shaped += share * learnt / (learnt.trace() + 1e-4 * smooth.trace())
    variances, modes = torch.linalg.eigh(shaped / shaped.trace())
    mean = light @ blended[: len(light)]
    return _basis(modes, variances, variances > settings.least_mode**2, mean, constraints)


def weight_of_learnt(
    spectra: Tensor, light: Tensor, constraints: SceneConstraints, settings: GuidedSettings
) -> float:
    """The weight of the learnt `spectra` against the smooth prior, from 0 to 1.

    It is near 0 where smooth reflectances under the lamp explain the spectra. The end bands are
    left out, because the filter's edges cut them.
    """
    bands = banded(spectra)[:, 1:-1]
    smooth = torch.linalg.eigh(matern(constraints.wavelengths_nm[2:-2:2], SMOOTH_NM))[1]
    lamp = banded(constraints.lighting[None])[0, 1:-1]
    span = torch.linalg.qr(lamp[:, None] * smooth[:, -settings.smooth_modes :]).Q
    missed = (bands - bands @ span @ span.T).square().sum(1) / (bands.square().sum(1) + 1e-12)
    ratio = (light @ missed).sqrt() / settings.unusual_share
    return float(1 - 1 / (1 + ratio**settings.learnt_steepness))


def first_basis(constraints: SceneConstraints, settings: GuidedSettings) -> Tensor:
    """The initial basis: mixtures of the stated materials, or else smooth changes of the lamp."""
    if (spectra := constraints.materials) is None:
        lamp = constraints.lighting
        return learnt_basis((lamp / lamp.sum())[None], lamp.new_ones(1), 0, constraints, settings)
    mean = spectra.mean(0)
    covariance = (spectra - mean).T @ (spectra - mean)
    variances, modes = torch.linalg.eigh(covariance / (covariance.trace() + 1e-30))
    is_kept = torch.arange(len(mean)) >= len(mean) - max(len(spectra) - 1, 1)
    return _basis(modes, variances, is_kept, mean, constraints)


def lamp_of(mean: Tensor, constraints: SceneConstraints) -> Tensor:
    """The lamp's spectrum: that of the white reference, or else the narrow features of `mean`.

    The frames cannot separate a lamp's slope from the scene's colour, but they do show its lines.
    """
    seen, mean = constraints.passed > 0, mean.double().cpu()
    if constraints.lamp is not None:  # It is known in whole bands only.
        shares = functional.normalize(mean.view(-1, 2) + 1e-9, 1)
        return (shares * banded(constraints.lamp[None]).T).flatten()
    wavelengths_nm = constraints.wavelengths_nm[seen.numpy()]
    logs = (mean[seen] / constraints.passed[seen] * constraints.passed.sum() + 0.02).log()
    surface = 1 + matern(wavelengths_nm, SMOOTH_NM) / 4
    lines = matern(wavelengths_nm, wavelengths_nm[1] - wavelengths_nm[0])
    fits = []
    for roughness in _ROUGHNESSES:
        covariance = surface + roughness**2 * lines
        weights = torch.linalg.solve(covariance, logs)
        fits.append((float(logs @ weights + covariance.logdet()), roughness**2 * lines @ weights))
    lamp = constraints.passed.masked_scatter(seen, min(fits, key=lambda fit: fit[0])[1].exp())
    return functional.normalize(lamp * constraints.passed + 1e-7, 1, 0)


def _smooth_covariance(spectra: Tensor, constraints: SceneConstraints) -> Tensor:
    changes = sum_keeping(spectra)
    return changes @ matern(constraints.wavelengths_nm, SMOOTH_NM) @ changes


def _basis(
    modes: Tensor, variances: Tensor, is_kept: Tensor, mean: Tensor, constraints: SceneConstraints
) -> Tensor:
    """Scale the modes to the variance that the maps' prior expects, which is that of smooth
    surfaces under a flat lamp."""
    total = _smooth_covariance(torch.full_like(mean, 1 / len(mean)), constraints).trace()
    scaled = (modes * (total * variances.clamp(min=0)).sqrt())[:, is_kept].flip(1)
    return torch.cat([scaled, mean[:, None]], 1).float()[None]
