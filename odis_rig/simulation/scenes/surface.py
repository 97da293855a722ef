"""A scene's reflectance, as a few maps that each have one spectrum."""

from dataclasses import dataclass, replace

import numpy as np

from odis_rig.core.values import Floats

MARGIN_PX = 64
"""How far a scene is drawn beyond the field. Farther out, its border continues."""


@dataclass(frozen=True, eq=False)
class Surface:
    maps: Floats
    """The amount of each component, as float32 (component, row, column)."""
    spectra: Floats
    """The spectrum of each component, as (component, wavelength)."""
    top: int = 0
    left: int = 0
    """`top` and `left` give the sensor pixel on which the maps' first pixel is imaged."""
    glowing: int = 0
    """The number of leading components that emit their own light, whatever the lamp."""

    def window(self, component: int, top: int, left: int, shape: tuple[int, int]) -> Floats:
        rows, columns = (
            (np.arange(count) + start).clip(0, side - 1)
            for count, start, side in zip(
                shape, (top - self.top, left - self.left), self.maps.shape[1:], strict=True
            )
        )
        return np.asarray(
            self.maps[component, rows[0] : rows[-1] + 1].take(columns, 1)[rows - rows[0]]
        )

    def behind(self, cover: Floats, front: "Surface") -> "Surface":
        """Add an object, whose maps are already weighted by its `cover` of each pixel."""
        return replace(
            self,
            maps=np.concatenate([self.maps * (1 - cover), front.maps], dtype=np.float32),
            spectra=np.concatenate([self.spectra, front.spectra]),
        )


def pixel_offsets(shape: tuple[int, int]) -> tuple[Floats, Floats]:
    """Each drawn pixel's distance down and to the right from the centre of a field of `shape`."""
    down, right = (
        np.arange(side + 2 * MARGIN_PX, dtype=np.float32) - MARGIN_PX - (side - 1) / 2
        for side in shape
    )
    return down[:, None], right[None, :]


def coverage(inside_px: Floats) -> Floats:
    """The share of a pixel that a shape covers, from how far inside its outline the centre is."""
    return np.asarray(np.clip(inside_px + 0.5, 0, 1), dtype=np.float32)


def principal_spectra(palette: Floats, count: int) -> Floats:
    """Orthonormal spectra whose mixtures come closest to the palette's."""
    return np.asarray(np.linalg.svd(palette, full_matrices=False)[2][:count])
