"""The instrument as one linear map, from a cube to its frames, with its adjoint."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.dispersion import Dispersion
from odis_rig.core.kernels import landing

_SAMPLES_PER_BAND = 20


class Disperser:
    """The dispersed frames' part of a `ForwardModel`, in tensors alone and for a batch.

    It maps (batch, channels, rows, extended columns) to (batch, frames, rows, sensor columns). The
    extended grid is longer than the sensor by the kernels' length less one, so every sensor pixel
    gets all of its light, wherever that comes from. `taps` is (batch, frames, channels, length).
    """

    def __init__(self, taps: Tensor, extended_columns: int) -> None:
        self.taps = taps
        self.reach = taps.shape[-1] - 1
        self.extended_columns = extended_columns
        self.fft_length = (extended_columns + 31) // 32 * 32
        self.transfer = torch.fft.rfft(taps, self.fft_length).unsqueeze(3)
        self.adjoint_transfer = torch.conj_physical(self.transfer)

    def projected(self, basis: Tensor) -> "Disperser":
        """For each pixel's coefficients of the spectra `basis` (batch, channels, spectra)."""
        return Disperser(basis.mT.unsqueeze(1) @ self.taps, self.extended_columns)

    def binned(self) -> "Disperser":
        """For columns binned by two. Both margins must be even."""
        between = functional.pad(self.taps[..., 1::2], (1, 1))
        halved = self.taps[..., ::2] + (between[..., :-1] + between[..., 1:]) / 2
        return Disperser(halved, self.extended_columns // 2)

    def forward(self, cube: Tensor) -> Tensor:
        spectra = torch.fft.rfft(cube, self.fft_length)
        summed = spectra[:, :1] * self.transfer[:, :, 0]
        for channel in range(1, cube.shape[1]):
            summed.addcmul_(spectra[:, channel : channel + 1], self.transfer[:, :, channel])
        frames: Tensor = torch.fft.irfft(summed, self.fft_length)
        return frames[..., self.reach : self.extended_columns]

    def adjoint(self, frames: Tensor) -> Tensor:
        spectra = torch.fft.rfft(functional.pad(frames, (self.reach, 0)), self.fft_length)
        summed = spectra[:, :1] * self.adjoint_transfer[:, 0]
        for frame in range(1, frames.shape[1]):
            summed.addcmul_(spectra[:, frame : frame + 1], self.adjoint_transfer[:, frame])
        cube: Tensor = torch.fft.irfft(summed, self.fft_length)
        return cube[..., : self.extended_columns]


class ForwardModel:
    """For a PAN frame that is `pan_px` long in the direction of the dispersion, and one curve, or
    one for each frame of a sweep.

    A cube is (channels, rows, columns) and `scene_px` long in that direction: it takes in all that
    can reach the sensor, and PAN sees its part `field`. A channel is one of the curve's bands,
    smeared over its width, or one of `wavelengths_nm`. In the paper's layout, a band is one
    wavelength, the cube is just the field, and the dispersed frame is as long as its light goes.
    What varies over the field is not part of the model: `Layout` resamples it away first.
    """

    def __init__(
        self,
        dispersion: Dispersion | Sequence[Dispersion],
        pan_px: int,
        *,
        paper_layout: bool = False,
        wavelengths_nm: Sequence[float] | None = None,
        margin_multiple: int = 1,
    ) -> None:
        self._is_pair = isinstance(dispersion, Dispersion)
        curves = [dispersion] if isinstance(dispersion, Dispersion) else dispersion
        samples = 1 if paper_layout or wavelengths_nm else _SAMPLES_PER_BAND
        within_nm = ((np.arange(samples) + 0.5) / samples - 0.5) * curves[0].bands.step_nm
        sampled_nm = np.add.outer(wavelengths_nm or curves[0].bands.centres_nm, within_nm)
        shifts_px = np.stack([curve.shift_px(sampled_nm) for curve in curves])
        self.left_px, self.right_px = (
            int(np.ceil(max(reach_px, 0) / margin_multiple - 1e-9)) * margin_multiple
            for reach_px in (shifts_px.max(), -shifts_px.min())
        )
        places_px = np.arange(-self.right_px, self.left_px + 1.0)
        self._sample_taps = torch.from_numpy(landing(shifts_px, places_px))[None]
        self.taps = self._sample_taps.mean(3)
        """`taps[0, frame, channel, i]` is the share that moves `i - right_px` to the right."""
        reach_px = self.left_px + self.right_px
        self._by_rows = curves[0].axis == "rows"
        self._dark_px = reach_px if paper_layout else 0
        self.scene_px = pan_px if paper_layout else pan_px + reach_px
        first = 0 if paper_layout else self.left_px
        self.field = slice(first, first + pan_px)

    @classmethod
    def of_paper(cls, step_px: int, band_count: int, pan_px: int) -> "ForwardModel":
        """The paper's equations 1 and 2: band k lands `k * step_px` columns to the right."""
        by_index = Dispersion(wavelengths_nm=(0, 1), shifts_px=(0, step_px))
        return cls(by_index, pan_px, paper_layout=True, wavelengths_nm=range(band_count))

    def half_band_taps(self) -> Tensor:
        """As `taps`, with the shorter and the longer half of each band as channels of their own."""
        halves = self._sample_taps.chunk(2, 3)
        return torch.stack([halves[0].mean(3), halves[-1].mean(3)], 3).flatten(2, 3)

    def forward(self, cube: Tensor) -> tuple[Tensor, Tensor]:
        """The PAN frame, and the dispersed frame or a stack of them."""
        cube = self._turned(cube)
        extended = functional.pad(cube, (self._dark_px, self._dark_px))
        frames = self._turned(self._disperser(cube).forward(extended[None])[0])
        return self._turned(cube[..., self.field].sum(0)), frames[0] if self._is_pair else frames

    def adjoint(self, pan: Tensor, dispersed: Tensor) -> Tensor:
        frames = self._turned(dispersed[None] if self._is_pair else dispersed)
        extended = self._disperser(dispersed).adjoint(frames[None])[0]
        cube = torch.narrow_copy(extended, 2, self._dark_px, self.scene_px)
        cube[..., self.field] += self._turned(pan)
        return self._turned(cube)

    def _disperser(self, like: Tensor) -> Disperser:
        return Disperser(self.taps.to(like), self.scene_px + 2 * self._dark_px)

    def _turned(self, image: Tensor) -> Tensor:
        return image.mT if self._by_rows else image
