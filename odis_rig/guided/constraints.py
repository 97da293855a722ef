"""Prior information about a scene, on the solver's grid and in half bands."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.measurement import Measurement
from odis_rig.core.values import Floats, Mask
from odis_rig.guided.estimate import banded
from odis_rig.guided.settings import DEFAULT
from odis_rig.optics.basis import nearest_coefficients
from odis_rig.optics.layout import Layout


class KnownAreas(NamedTuple):
    masks: tuple[Tensor, ...] = ()
    """Each mask is 1 inside its area, on the unbinned grid."""
    colours: tuple[Tensor, ...] = ()
    """Each spectrum has the shape (1, bands), and sums to one."""

    def flipped(self, axes: list[int]) -> "KnownAreas":
        return self._replace(masks=tuple(mask.flip(axes) for mask in self.masks))

    def in_rows(self, rows: slice) -> "KnownAreas":
        return self._replace(masks=tuple(mask[:, :, rows] for mask in self.masks))

    def targets(self, like: Tensor, basis: Tensor) -> tuple[Tensor, Tensor]:
        """Each pixel's constraint weight, and that weight times its target coefficients. Both are
        on the grid of `like`."""
        share, target = torch.zeros_like(like), torch.zeros_like(like)
        for mask, colour in zip(self.masks, self.colours, strict=True):
            inside = functional.avg_pool2d(mask, mask.shape[2] // like.shape[2]).square()
            in_bands = basis if basis.shape[1] == colour.shape[1] else banded(basis)
            wanted = nearest_coefficients(in_bands, colour[..., None] - in_bands[..., -1:])
            share, target = share + inside, target + inside * wanted[..., None]
        return share, target


NO_AREAS = KnownAreas()


class SceneConstraints(NamedTuple):
    """The filters, lamp, known areas and materials that constrain a scene, in half bands."""

    wavelengths_nm: Floats
    passed: Tensor
    """The share of each half band that the filters pass."""
    lamp: Tensor | None
    """The white reference's spectrum, which sums to one."""
    areas: KnownAreas
    materials: Tensor | None
    """The stated materials (count, half bands), if the scene is a mixture of them."""

    @property
    def lighting(self) -> Tensor:
        """The lamp's spectrum, or else a flat one, with a mean of one where light passes."""
        return self.passed if self.lamp is None else self.lamp * self.passed.sum()

    @classmethod
    def of(cls, measurement: Measurement, pan: Floats, layout: Layout) -> "SceneConstraints":
        def spectrum(values: Sequence[float]) -> Tensor:
            return functional.normalize(torch.tensor([values], device=layout.device).float(), 1)

        half_nm = (measurement.bands_nm[1] - measurement.bands_nm[0]) / 2
        wavelengths_nm = np.add.outer(measurement.bands_nm, [-half_nm / 2, half_nm / 2]).ravel()
        ends_nm = np.clip(measurement.band_nm or (0, np.inf), *measurement.filter_nm)
        from_centres = np.subtract.outer(ends_nm, wavelengths_nm)
        passed = torch.from_numpy(np.diff((from_centres / half_nm).clip(-0.5, 0.5), axis=0)[0])
        masks = []
        for area in measurement.known:
            inside, alike = map(layout.placed_mask, (area.mask, _same_surface(pan, area.mask)))
            in_its_rows = DEFAULT.surface_share * alike * inside.amax(3, keepdim=True)
            masks.append(torch.maximum(inside, in_its_rows))
        areas = KnownAreas(tuple(masks), tuple(spectrum(one.signal) for one in measurement.known))
        lamp = None
        if measurement.lamp:  # The white was measured without a stated filter.
            lamp = in_halves(spectrum(measurement.lamp).cpu() * banded(passed[None]), passed)[0]
        signals = torch.tensor([one.signal for one in measurement.materials], dtype=torch.float64)
        return cls(wavelengths_nm, passed, lamp, areas, signals if len(signals) else None)


def in_halves(spectra: Tensor, passed: Tensor) -> Tensor:
    """Split spectra (count, bands) into half bands, in the shares that the filters pass. Each
    result sums to one."""
    shares = functional.normalize(passed.view(-1, 2), 1).flatten()
    halves = spectra.cpu().double().repeat_interleave(2, 1) * shares
    return functional.normalize(halves.clamp(min=1e-7), 1)


def _same_surface(pan: Floats, area: Mask) -> Mask:
    """The pixels that are about as bright as the area, and connected to it without an edge."""
    smooth = np.asarray(cv2.blur(pan, (5, 5)))
    step = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    level = float(np.median(pan[area]))
    is_alike = (abs(smooth - level) < level / 4) & (step < 2 * DEFAULT.pan_contrast * level)
    _, parts = cv2.connectedComponents(is_alike.astype(np.uint8))
    return np.isin(parts, parts[area & (parts > 0)])
