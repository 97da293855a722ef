"""The prior on a pixel's spectrum, as a basis: the scene's mean spectrum and its usual changes."""

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.guided.constraints import SceneConstraints, in_halves
from odis_rig.guided.estimate import banded
from odis_rig.guided.settings import GuidedSettings
from odis_rig.optics.basis import SMOOTH_NM, matern, sum_keeping

_ROUGHNESSES = torch.logspace(-1.6, -0.1, 4).tolist()
"""Spreads of a lamp's log spectrum from band to band: from daylight's to a line source's."""


def learnt_basis(
    spectra: Tensor,
    light: Tensor,
    trust: float,
    knowledge: SceneConstraints,
    settings: GuidedSettings,
) -> Tensor:
    """The leading modes of the covariance of `spectra` (count, half bands), mixed with that of
    smooth changes of them. With no `trust`, only smooth changes of the lamp are left."""
    mean = light @ spectra
    known = [in_halves(colour, knowledge.passed) for colour in knowledge.areas.colours]
    spectra = torch.cat([spectra, *known])
    weights = functional.pad(light, (0, len(known)), value=float(light.max())).sqrt()
    weights /= weights.sum()
    learnt = (spectra - mean).T * weights @ (spectra - mean)
    trusted = torch.lerp(lamp_of(mean, knowledge), spectra, trust)
    smooth = torch.tensordot(weights, _smooth_covariance(trusted, knowledge), 1)
    share = trust * (1 - settings.smooth_share)
    shaped = (1 - share) * smooth / smooth.trace()
    shaped += share * learnt / (learnt.trace() + 1e-4 * smooth.trace())
    variances, modes = torch.linalg.eigh(shaped / shaped.trace())
    mean = light @ trusted[: len(light)]
    return _basis(modes, variances, variances > settings.least_mode**2, mean, knowledge)


def trust_in(
    spectra: Tensor, light: Tensor, knowledge: SceneConstraints, settings: GuidedSettings
) -> float:
    """From 0 to 1: how far `spectra` refute that the scene is of smooth surfaces in smooth light.

    The end bands are left out, since the filter's edges cut them.
    """
    bands = banded(spectra)[:, 1:-1]
    smooth = torch.linalg.eigh(matern(knowledge.wavelengths_nm[2:-2:2], SMOOTH_NM))[1]
    lamp = banded(knowledge.lighting[None])[0, 1:-1]
    span = torch.linalg.qr(lamp[:, None] * smooth[:, -settings.smooth_modes :]).Q
    missed = (bands - bands @ span @ span.T).square().sum(1) / (bands.square().sum(1) + 1e-12)
    ratio = (light @ missed).sqrt() / settings.unusual_share
    return float(1 - 1 / (1 + ratio**settings.trust_steepness))


def first_basis(knowledge: SceneConstraints, settings: GuidedSettings) -> Tensor:
    """For any mixture of the known materials, or else for smooth changes of the lamp."""
    if (spectra := knowledge.materials) is None:
        lamp = knowledge.lighting
        return learnt_basis((lamp / lamp.sum())[None], lamp.new_ones(1), 0, knowledge, settings)
    mean = spectra.mean(0)
    covariance = (spectra - mean).T @ (spectra - mean)
    variances, modes = torch.linalg.eigh(covariance / (covariance.trace() + 1e-30))
    is_kept = torch.arange(len(mean)) >= len(mean) - max(len(spectra) - 1, 1)
    return _basis(modes, variances, is_kept, mean, knowledge)


def lamp_of(mean: Tensor, knowledge: SceneConstraints) -> Tensor:
    """The white reference's spectrum, or else what no smooth surface explains of the mean one.

    The frames cannot tell a lamp's slope from the scene's colour, but they do show its lines.
    """
    seen, mean = knowledge.passed > 0, mean.double().cpu()
    if knowledge.lamp is not None:  # It does not say how the halves of a band share its light.
        shares = functional.normalize(mean.view(-1, 2) + 1e-9, 1)
        return (shares * banded(knowledge.lamp[None]).T).flatten()
    wavelengths_nm = knowledge.wavelengths_nm[seen.numpy()]
    logs = (mean[seen] / knowledge.passed[seen] * knowledge.passed.sum() + 0.02).log()
    surface = 1 + matern(wavelengths_nm, SMOOTH_NM) / 4
    lines = matern(wavelengths_nm, wavelengths_nm[1] - wavelengths_nm[0])
    fits = []
    for roughness in _ROUGHNESSES:
        covariance = surface + roughness**2 * lines
        weights = torch.linalg.solve(covariance, logs)
        fits.append((float(logs @ weights + covariance.logdet()), roughness**2 * lines @ weights))
    lamp = knowledge.passed.masked_scatter(seen, min(fits, key=lambda fit: fit[0])[1].exp())
    return functional.normalize(lamp * knowledge.passed + 1e-7, 1, 0)


def _smooth_covariance(spectra: Tensor, knowledge: SceneConstraints) -> Tensor:
    changes = sum_keeping(spectra)
    return changes @ matern(knowledge.wavelengths_nm, SMOOTH_NM) @ changes


def _basis(
    modes: Tensor, variances: Tensor, is_kept: Tensor, mean: Tensor, knowledge: SceneConstraints
) -> Tensor:
    """Its spread is that of smooth surfaces under a flat lamp, which the maps' prior expects."""
    total = _smooth_covariance(torch.full_like(mean, 1 / len(mean)), knowledge).trace()
    scaled = (modes * (total * variances.clamp(min=0)).sqrt())[:, is_kept].flip(1)
    return torch.cat([scaled, mean[:, None]], 1).float()[None]
