"""Objects whose spectra the smooth modes cannot form: each gets one spectrum of free bands.

A pixel has too little evidence for all bands, but a plain object has plenty. Its fit is kept only
where it explains most of what the smooth solve left unexplained. The fit is in half bands, since
a narrow line's place within a blue band is worth several pixels.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import torch
from scipy import ndimage
from scipy.optimize import nnls
from torch import Tensor
from torch.nn import functional

from odis_rig.guided.solver import Estimate
from odis_rig.optics.basis import mix
from odis_rig.optics.forward import Disperser
from odis_rig.optics.grid import Grid, by_blocks, lamp_frames, operator
from odis_rig.optics.layout import OUTSIDE_GUESS

_PAN_STEP = 0.12
_COLOUR_STEP = 0.45
"""Neighbours belong to one object where their log PAN, and their colour, differ by less."""
_DARKEST = 0.02
_LEAST_PIXELS = 4
_MOST_OBJECTS = 2000
_MOST_COVERS = 4
"""How many times the objects' boxes may cover the frame, which bounds the time."""
_FITTED_ROWS = 32
_MODEL_ERROR = 0.002
_ROUNDS = 5
_LEAST_GAIN = 400
"""In χ². Noise alone gains about one for each band."""
_TRIAL_SHARE = 0.2
_KEPT_SHARE = 0.6
"""Of the misfit beyond noise: what an object must explain alone, and what all must together."""
_OWN_SHARE = 0.3
"""And what only a spectrum of its own must explain, unless that is more than all that is left."""
_LEAST_STRUCTURE = 0.06
"""What the smooth modes miss of a spectrum, over its mean band. Less may be the optics' error."""
_LINE_ROUGHNESS = 0.5
"""A lamp has a line where its second difference is this share of its band."""


class Resolved(NamedTuple):
    """Objects on the grid binned by two."""

    labels: Tensor
    """(rows, columns): 0 outside them, and else a row of the others."""
    half_bands: Tensor
    errors: Tensor
    """As shares of the mean band."""

    @property
    def colours(self) -> Tensor:
        return _in_bands(self.half_bands)

    def over(self, field: Tensor, values: Tensor) -> Tensor:
        """`field`, with each object's row of `values` on its pixels."""
        labels = self._labels_of(field)
        field[0, :, labels > 0] = values[labels[labels > 0]].T
        return field

    def removed_from(self, grid: Grid, half_taps: Tensor) -> Grid:
        """The frames that the rest of the scene would give alone."""
        labels = self._labels_of(grid.pan)[None, None]
        light, disperser = grid.pan * (labels > 0), operator(grid._replace(taps=half_taps))

        def rest(dispersed: Tensor, light: Tensor, labels: Tensor) -> Tensor:
            return dispersed - disperser.forward(light * self.half_bands.T[:, labels[0, 0]])

        dispersed = by_blocks(rest, grid.dispersed, light, labels)
        return grid._replace(pan=(grid.pan - light).clamp(min=1e-3), dispersed=dispersed)

    def _labels_of(self, image: Tensor) -> Tensor:
        down, right = (image.shape[2 + dim] // self.labels.shape[dim] for dim in (0, 1))
        return self.labels.repeat_interleave(down, 0).repeat_interleave(right, 1)


def resolve_objects(grid: Grid, half_taps: Tensor, smooth: Estimate) -> Resolved | None:
    """`grid` has its rows binned by two, and `smooth` is the answer for it."""
    labels = _segments(smooth)
    scene = _Scene(grid, half_taps, smooth)
    boxes = ndimage.find_objects(labels.cpu().numpy())
    covers = np.cumsum([labels[box].numel() for box in boxes]) / labels.numel()
    objects = [
        _Object(scene, labels, number + 1, boxes[number])
        for number in np.flatnonzero(covers <= _MOST_COVERS).tolist()
    ]
    for _ in range(_ROUNDS):
        objects = [one for one in objects if one.refit()]
        if not any(one.colour is not None for one in objects):
            return None
    kept = [one for one in objects if one.is_resolved()]
    if not kept:
        return None
    rows = labels.new_zeros(len(boxes) + 1)
    rows[[one.number for one in kept]] = torch.arange(1, len(kept) + 1).to(rows)
    colours = functional.pad(
        torch.stack([one.colour for one in kept if one.colour is not None]), (0, 0, 1, 0)
    )
    return Resolved(
        rows[labels], colours, colours.new_tensor([[0], *([one.error] for one in kept)])
    )


def _in_bands(half_bands: Tensor) -> Tensor:
    return half_bands[..., ::2] + half_bands[..., 1::2]


def _segments(smooth: Estimate) -> Tensor:
    """Areas without an edge, numbered from 1 by falling light. A rim joins its brighter side."""
    pan, known = smooth.grid.pan[0, 0], smooth.grid.unknown[0, 0] < 0.5
    log_pan = (pan + _DARKEST).log()
    # Distances between spectra are the same in an orthonormal basis, which has fewer channels.
    to_orthonormal = torch.linalg.qr(smooth.basis).R
    colour = mix(to_orthonormal, smooth.coefficients).add_(to_orthonormal[:, :, -1:, None])[0]
    colour *= colour.square().sum(0).clamp_(min=1e-24).rsqrt_()
    joined = torch.zeros(
        2 * len(pan) - 1, 2 * pan.shape[1] - 1, dtype=torch.bool, device=pan.device
    )
    joined[::2, ::2] = known
    for dim, between in enumerate((joined[1::2, ::2], joined[::2, 1::2])):
        is_alike = colour.diff(dim=dim + 1).square_().sum(0) < _COLOUR_STEP**2
        between[:] = is_alike & (log_pan.diff(dim=dim).abs() < _PAN_STEP)
    _, parts = cv2.connectedComponents(joined.cpu().numpy().view(np.uint8), connectivity=4)
    parts = parts[::2, ::2].astype(np.intp)
    square = np.ones((2, 2), np.uint8)
    is_inner = cv2.morphologyEx(parts.astype(np.float64), cv2.MORPH_GRADIENT, square) == 0
    pixels = np.bincount(parts.ravel())
    light = np.bincount(parts.ravel(), pan.cpu().numpy().ravel())
    is_area = np.bincount(parts.ravel(), is_inner.ravel()) >= _LEAST_PIXELS
    is_area[0] = False
    brightness = is_area * light / pixels.clip(1)
    by_brightness = np.argsort(brightness)
    rank = (is_area * (np.argsort(by_brightness) + 1)).astype(np.float32)[parts]
    is_rim = rank == 0
    for _ in range(3):
        np.copyto(rank, cv2.dilate(rank, np.ones((3, 3), np.uint8)), where=is_rim)
    # An object that the field cuts has a part that PAN does not show.
    seen_columns = np.flatnonzero(known.any(0).cpu())
    is_whole = ~np.isin(
        np.arange(len(pixels)), parts[:, np.r_[seen_columns[:1], seen_columns[-1:]]]
    )
    lit = np.flatnonzero((brightness > _DARKEST) & is_whole)
    chosen = lit[np.argsort(-light[lit])][:_MOST_OBJECTS]
    numbers = np.zeros(len(pixels), np.int64)
    numbers[chosen] = np.arange(1, len(chosen) + 1)
    labels = np.r_[0, numbers[by_brightness]][rank.astype(np.intp)]
    return torch.from_numpy(labels).to(pan.device) * known


class _Scene:
    """On rows binned by two. Columns stay as they are, since they part the red bands."""

    def __init__(self, grid: Grid, half_taps: Tensor, smooth: Estimate) -> None:
        self.grid, self.smooth, self.half_taps = grid, smooth, half_taps
        self._smooth_taps = operator(grid).projected(smooth.basis).taps
        self.first_misfit = by_blocks(self._misfit, grid.dispersed, grid.pan, smooth.coefficients)
        self.misfit = self.first_misfit.clone()
        self.slack = by_blocks(self._slack, grid.pan, grid.unknown, smooth.coefficients)
        """Takes back what the smooth solve put in the dark and outside, to lessen its misfit."""

    def weight(self, sampled: Callable[[Tensor], Tensor]) -> Tensor:
        """The inverse variance of a sample of the misfit."""
        model_error = _MODEL_ERROR * (sampled(self.grid.dispersed).clamp(min=0) + _DARKEST)
        return sampled(self.grid.valid) / (sampled(self.grid.variance) + model_error.square())

    @cached_property
    def departures(self) -> tuple[Tensor, Tensor]:
        """Matrices that take half bands to what the smooth modes miss, over the mean band, and to
        the imbalance of each band's halves, where no line of the lamp would account for one."""
        basis = self.smooth.basis[0].double().cpu()
        span, lamp = torch.linalg.qr(basis).Q, basis[:, -1]
        halves = torch.eye(2 * len(lamp), dtype=torch.float64)
        bands = _in_bands(halves).T
        roughness = functional.pad(lamp.diff(n=2).abs(), (1, 1)) / lamp.clamp(min=1e-4)
        imbalance = (halves[::2] - halves[1::2]) * (roughness[:, None] < _LINE_ROUGHNESS)
        return (bands - span @ (span.T @ bands)) * len(lamp) ** 0.5, imbalance

    def smooth_frames(self, light: Tensor, coefficients: Tensor) -> Tensor:
        """`coefficients` have half as many columns as `light`."""
        return self._dispersed(self._smooth_light(light, coefficients))

    def _misfit(self, dispersed: Tensor, pan: Tensor, coefficients: Tensor) -> Tensor:
        return dispersed - self.smooth_frames(pan, coefficients)

    def _slack(self, pan: Tensor, unknown: Tensor, coefficients: Tensor) -> Tensor:
        is_blank = (unknown > 0) | (pan < _DARKEST)
        light = self._smooth_light(-pan * is_blank, coefficients)
        light[:, -1:] += (pan - OUTSIDE_GUESS * unknown).clamp(min=0) * is_blank
        return self._dispersed(light)

    @staticmethod
    def _smooth_light(light: Tensor, coefficients: Tensor) -> Tensor:
        modes = torch.stack([coefficients, coefficients], 4).flatten(3).mul_(light)
        modes[:, -1:] += light
        return modes

    def _dispersed(self, modes: Tensor) -> Tensor:
        return Disperser(self._smooth_taps, modes.shape[3]).forward(modes)


class _Object:
    def __init__(
        self, scene: _Scene, labels: Tensor, number: int, box: tuple[slice, slice]
    ) -> None:
        rows, columns = box
        reach = scene.grid.taps.shape[3] // 2
        first, stop = max(columns.start - reach, 0), min(columns.stop + reach, labels.shape[1])
        inside = labels[rows, first:stop] == number
        light = scene.grid.pan[..., rows, 2 * first : 2 * stop] * inside.repeat_interleave(2, 1)
        self._scene, self.number, self._grid = (
            scene,
            number,
            scene.grid._replace(pan=light, taps=scene.half_taps),
        )
        self._window = (..., rows, slice(2 * first, 2 * (stop - reach)))
        self._sampled = (..., slice(None, None, len(inside) // _FITTED_ROWS + 1), slice(None))
        self._coefficients = scene.smooth.coefficients[..., rows, first:stop]
        sample = self._grid._replace(pan=light[self._sampled])
        self._frames: Tensor | None = None
        """What it adds to the frames, once that is no longer what its smooth colours add."""
        self._own = scene.smooth_frames(sample.pan, self._coefficients[self._sampled]).flatten()
        bands = operator(sample).each_channel(sample.pan)[0].transpose(0, 1).flatten(1)
        reached = bands.sum(0) > 1e-3 * bands.max()
        self._bands = torch.cat([bands, self._in_sample(scene.slack)[None]])
        self._weight = scene.weight(self._in_sample) * reached
        self._normal = ((self._bands * self._weight) @ self._bands.T).double()
        mean = (self._coefficients[0] * inside).sum((1, 2)) / inside.sum()
        self._smooth_colour = scene.smooth.basis[0] @ mean + scene.smooth.basis[0, :, -1]
        self.colour: Tensor | None = None
        self.error = 0.0

    def refit(self) -> bool:
        """Fit its bands to what the others leave. False where it is not worth another round."""
        misfit, target = self._in_sample(self._scene.misfit), self._target()
        colour, self.error = self._most_probable(target)
        before, after = self._excess(misfit), self._excess(target - colour @ self._bands)
        may_gain = before - after > _LEAST_GAIN
        if self.colour is None and not (may_gain and before - after > _TRIAL_SHARE * before):
            return may_gain
        colour, slack = colour[:-1], colour[-1] * self._scene.slack[self._window]
        frames = lamp_frames(self._grid, colour[None]) + slack
        if self._frames is None:
            self._frames = by_blocks(self._scene.smooth_frames, self._grid.pan, self._coefficients)
        self._scene.misfit[self._window] += self._frames - frames
        self._own = frames[self._sampled].flatten()
        self._frames, self.colour = frames, colour / colour.sum().clamp(min=1e-6)
        return True

    def is_resolved(self) -> bool:
        if self.colour is None:
            return False
        before, after = (
            self._excess(self._in_sample(misfit))
            for misfit in (self._scene.first_misfit, self._scene.misfit)
        )
        to_structure, to_imbalance = self._scene.departures
        structure = float((to_structure @ self.colour.double().cpu()).norm())
        if before - after < max(_KEPT_SHARE * before, _LEAST_GAIN):
            return False
        if structure < max(_LEAST_STRUCTURE, 2 * self.error):
            return False
        departures = functional.pad(torch.cat([to_structure, to_imbalance]), (0, 1))
        target = self._target()
        smooth, _ = self._most_probable(target, 1e7 * departures.T @ departures)
        own = self._excess(target - smooth @ self._bands) - after
        return own > min(_OWN_SHARE * before, after + int(self._weight.count_nonzero()))

    def _target(self) -> Tensor:
        """What the rest of the scene leaves for it to explain."""
        return self._in_sample(self._scene.misfit) + self._own

    def _in_sample(self, frames: Tensor) -> Tensor:
        return frames[self._window][self._sampled].flatten()

    def _excess(self, misfit: Tensor) -> float:
        return float(self._weight @ misfit.square() - self._weight.count_nonzero())

    def _most_probable(self, target: Tensor, held: Tensor | float = 0) -> tuple[Tensor, float]:
        """Half bands and then the share of the slack, with their error. None is negative, and they
        keep as near the smooth ones as a free fit does. `held` is a precision about zero."""
        prior = functional.pad(self._smooth_colour.double().cpu().repeat_interleave(2) / 2, (0, 1))
        gradient = (self._bands @ (self._weight * target)).double()
        fitted, precision = prior, torch.full_like(prior, 0.3**-2)
        for _ in range(2):
            normal = self._normal.cpu() + precision.diag() + held
            root = torch.linalg.cholesky(normal + 1e-6 * self._normal.cpu().diag().diag())
            pull = (gradient.cpu() + precision * prior)[:, None]
            side = torch.linalg.solve_triangular(root, pull, upper=False)[:, 0]
            fitted = torch.from_numpy(nnls(root.T.numpy(), side.numpy(), maxiter=500)[0])
            precision[:-1] = 1 / ((fitted - prior)[:-1].square().mean() + 1e-6)
        free = fitted > 0
        to_bands = _in_bands(torch.eye(len(prior)).double()[:, :-1])[free]
        covariance = to_bands.T @ torch.linalg.solve(normal[free][:, free], to_bands)
        return fitted.to(self._bands), float(covariance.trace() * len(covariance)) ** 0.5
