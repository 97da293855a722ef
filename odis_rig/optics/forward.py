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
    """A disperser convolves each channel along the rows, and sums the channels into frames.

    It is the dispersed part of a `ForwardModel`, for a batch of tensors. The cube lies on an
    extended grid, which is longer than the sensor by the kernels' length minus one. In this
    way every sensor pixel gets all of its light, also that from outside the field.

    Parameters
    ----------
    taps : Tensor of shape (batch, frames, channels, length)
        The kernel of each channel in each frame, as in ``ForwardModel.taps``.
    extended_columns : int
        The number of columns of the cube. A frame has ``length - 1`` fewer.
    """

    def __init__(self, taps: Tensor, extended_columns: int) -> None:
        self.taps = taps
        self.reach = taps.shape[-1] - 1
        self.extended_columns = extended_columns
        self.fft_length = (extended_columns + 31) // 32 * 32
        self.transfer = torch.fft.rfft(taps, self.fft_length).unsqueeze(3)
        self.adjoint_transfer = torch.conj_physical(self.transfer)

    def projected(self, basis: Tensor) -> "Disperser":
        """Make the disperser that acts on the coefficients of a spectral basis.

        Parameters
        ----------
        basis : Tensor of shape (batch, channels, spectra)
            Each column is one spectrum.

        Returns
        -------
        Disperser
            A disperser with one channel for each spectrum.
        """
        return Disperser(basis.mT.unsqueeze(1) @ self.taps, self.extended_columns)

    def binned(self) -> "Disperser":
        """Make the disperser for columns that are binned by two.

        Returns
        -------
        Disperser
            It is valid only if both margins of the extended grid are even.
        """
        between = functional.pad(self.taps[..., 1::2], (1, 1))
        halved = self.taps[..., ::2] + (between[..., :-1] + between[..., 1:]) / 2
        return Disperser(halved, self.extended_columns // 2)

    def forward(self, cube: Tensor) -> Tensor:
        """Compute the dispersed frames of a cube.

        Parameters
        ----------
        cube : Tensor of shape (batch, channels, rows, extended columns)
            The light on the extended grid.

        Returns
        -------
        Tensor of shape (batch, frames, rows, sensor columns)
            The frames, in the cube's unit.
        """
        spectra = torch.fft.rfft(cube, self.fft_length)
        summed = spectra[:, :1] * self.transfer[:, :, 0]
        for channel in range(1, cube.shape[1]):
            summed.addcmul_(spectra[:, channel : channel + 1], self.transfer[:, :, channel])
        frames: Tensor = torch.fft.irfft(summed, self.fft_length)
        return frames[..., self.reach : self.extended_columns]

    def adjoint(self, frames: Tensor) -> Tensor:
        """Apply the adjoint of `forward`.

        Parameters
        ----------
        frames : Tensor of shape (batch, frames, rows, sensor columns)
            The dispersed frames, or their residuals.

        Returns
        -------
        Tensor of shape (batch, channels, rows, extended columns)
            The back-projection.
        """
        spectra = torch.fft.rfft(functional.pad(frames, (self.reach, 0)), self.fft_length)
        summed = spectra[:, :1] * self.adjoint_transfer[:, 0]
        for frame in range(1, frames.shape[1]):
            summed.addcmul_(spectra[:, frame : frame + 1], self.adjoint_transfer[:, frame])
        cube: Tensor = torch.fft.irfft(summed, self.fft_length)
        return cube[..., : self.extended_columns]


class ForwardModel:
    """A forward model maps a cube to its frames, for optics that are uniform over the field.

    PAN is the sum of the cube's channels. A dispersed frame is their sum after each has been
    convolved with its kernel. For the tilt, the blur and the variation over the field, use
    `Operator` instead.

    Parameters
    ----------
    dispersion : Dispersion or sequence of Dispersion
        The dispersion curve of a pair, or one curve for each dispersed frame of a sweep.
    pan_px : int
        The length of the PAN frame in the direction of the dispersion, in pixels.
    paper_layout : bool, default False
        If True, a band is one wavelength, there is no light outside the field, and the
        dispersed frame is long enough to hold all the light. Otherwise all frames have one
        size, and the cube extends beyond the field.
    wavelengths_nm : sequence of float, optional
        One wavelength for each channel, in nm. By default the channels are the curve's bands,
        each smeared over its width.
    margin_multiple : int, default 1
        The margins are rounded up to a multiple of this number of pixels.

    Attributes
    ----------
    scene_px : int
        The cube's length in the direction of the dispersion, in pixels.
    field : slice
        The part of that length that PAN sees.
    left_px, right_px : int
        The margins before and after the field from which light can reach the sensor.
    taps : Tensor of shape (1, frames, channels, left_px + right_px + 1)
        The kernels. Tap ``i`` is the share that moves ``i - right_px`` pixels to the right.

    Examples
    --------
    >>> import torch
    >>> from odis_rig.optics.forward import ForwardModel
    >>> model = ForwardModel.of_paper(step_px=2, band_count=21, pan_px=64)
    >>> pan, dispersed = model.forward(torch.ones(21, 8, model.scene_px))
    >>> pan.shape, dispersed.shape
    (torch.Size([8, 64]), torch.Size([8, 104]))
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
        reach_px = self.left_px + self.right_px
        self._by_rows = curves[0].axis == "rows"
        self._dark_px = reach_px if paper_layout else 0
        self.scene_px = pan_px if paper_layout else pan_px + reach_px
        first = 0 if paper_layout else self.left_px
        self.field = slice(first, first + pan_px)

    @classmethod
    def of_paper(cls, step_px: int, band_count: int, pan_px: int) -> "ForwardModel":
        """Make the model of the paper's equations 1 and 2.

        Parameters
        ----------
        step_px : int
            Band ``k`` lands ``k * step_px`` columns to the right.
        band_count : int
            The number of bands.
        pan_px : int
            The width of the PAN frame, in pixels.

        Returns
        -------
        ForwardModel
            A model in the paper's layout.
        """
        by_index = Dispersion(wavelengths_nm=(0, 1), shifts_px=(0, step_px))
        return cls(by_index, pan_px, paper_layout=True, wavelengths_nm=range(band_count))

    def half_band_taps(self) -> Tensor:
        """Compute the kernels for the two halves of each band.

        Returns
        -------
        Tensor of shape (1, frames, 2 * channels, length)
            These are like `taps`. The half with the shorter wavelengths comes first.
        """
        halves = self._sample_taps.chunk(2, 3)
        return torch.stack([halves[0].mean(3), halves[-1].mean(3)], 3).flatten(2, 3)

    def forward(self, cube: Tensor) -> tuple[Tensor, Tensor]:
        """Compute the frames of a cube.

        Parameters
        ----------
        cube : Tensor of shape (channels, rows, columns)
            The light. It must be `scene_px` long in the direction of the dispersion.

        Returns
        -------
        pan : Tensor
            The PAN frame, with two axes, in the cube's unit.
        dispersed : Tensor
            The dispersed frame. For a sequence of curves, it has a first axis of frames.
        """
        cube = self._turned(cube)
        extended = functional.pad(cube, (self._dark_px, self._dark_px))
        frames = self._turned(self._disperser(cube).forward(extended[None])[0])
        return self._turned(cube[..., self.field].sum(0)), frames[0] if self._is_pair else frames

    def adjoint(self, pan: Tensor, dispersed: Tensor) -> Tensor:
        """Apply the adjoint of `forward`.

        Parameters
        ----------
        pan, dispersed : Tensor
            Frames or residuals, with the shapes that `forward` returns.

        Returns
        -------
        Tensor of shape (channels, rows, columns)
            The back-projection.
        """
        frames = self._turned(dispersed[None] if self._is_pair else dispersed)
        extended = self._disperser(dispersed).adjoint(frames[None])[0]
        cube = torch.narrow_copy(extended, 2, self._dark_px, self.scene_px)
        cube[..., self.field] += self._turned(pan)
        return self._turned(cube)

    def _disperser(self, like: Tensor) -> Disperser:
        return Disperser(self.taps.to(like), self.scene_px + 2 * self._dark_px)

    def _turned(self, image: Tensor) -> Tensor:
        return image.mT if self._by_rows else image
