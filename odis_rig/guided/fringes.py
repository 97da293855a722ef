"""A lens's colour fringes: its focus, magnification and aim differ a little from band to band.

They are finer than any colour that a solve can find. But a few numbers describe them for the whole
frame, so every edge in the dispersed frames measures them, as it does the lamp.
"""

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.optics.basis import mix, smooth_modes
from odis_rig.optics.grid import Grid, blurred, by_blocks, lamp_frames, operator

_MODES = 4
_PRECISIONS = (20, 20, 200, 200, 200)
"""Of each pattern's amounts, against samples of unit variance."""
_MOST_SAMPLES = 250_000
_STRIP_ROWS = 4


def with_fringes(grid: Grid, colour: Tensor) -> Tensor:
    """`colour`, with the fringes that it lacks."""
    modes, patterns = smooth_modes(_MODES).to(colour), _patterns(grid.pan)
    spectra = (modes @ _amounts(grid, colour, patterns, modes).T)[None]

    def added(colour: Tensor, patterns: Tensor, pan: Tensor) -> Tensor:
        return _sum_kept(colour.clamp(min=0), mix(spectra, patterns / pan)).add_(colour)

    return by_blocks(added, colour, patterns[:, :-1], grid.pan)


def _patterns(pan: Tensor) -> Tensor:
    """What an image gains by two kinds of sharpening, by magnification, and by a shift across the
    rows and along them."""
    near, far = blurred(pan, 0.8), blurred(pan, 2)
    down, right = torch.gradient(pan, dim=(2, 3))
    rows, columns = (torch.linspace(-1, 1, length).to(pan) for length in pan.shape[2:])
    outwards = down * rows[:, None] + right * columns
    return torch.cat([pan - near, near - far, outwards, down, right], 1)


def _sum_kept(colour: Tensor, gains: Tensor) -> Tensor:
    """The change of colour from small gains of its bands, since PAN fixes their sum."""
    change = colour * gains
    return change.addcmul_(colour, change.sum(1, keepdim=True), value=-1)


def _amounts(grid: Grid, colour: Tensor, patterns: Tensor, modes: Tensor) -> Tensor:
    """(patterns but the last, modes), from the fine detail of the misfit in a sample of the rows.

    Two kinds of term are fitted and then left out, since the prism can cause them as well: a shift
    along the rows, which a curve's error mimics, and whatever all bands share.
    """
    strips = torch.arange(grid.pan.shape[2]).view(-1, _STRIP_ROWS)
    rows = strips[:: -(-grid.dispersed.numel() // _MOST_SAMPLES)].flatten()
    colour, patterns = colour[:, :, rows], patterns[:, :, rows]
    grid = Grid._make([*(image[:, :, rows] for image in grid[:-1]), grid.taps])
    disperser, grey = operator(grid), torch.full_like(modes.T[:1], 1 / len(modes))
    misfit = _detail(grid.dispersed - disperser.forward(grid.pan * colour))
    is_known = lamp_frames(grid._replace(pan=grid.unknown), grey) < 0.01
    is_usable = _strips(grid.valid * is_known).amin(3, keepdim=True)
    unexplained = misfit.square().mean(3, keepdim=True)
    unexplained = functional.avg_pool3d(unexplained, (1, 1, 9), 1, (0, 0, 4))
    root = is_usable * (_strips(grid.variance) + unexplained + 1e-6).rsqrt()

    colour = colour.clamp(min=0)
    changes = [*(_sum_kept(colour, mode[:, None, None]) for mode in modes.T), colour]
    terms = torch.stack(
        [
            (root * _detail(disperser.forward(pattern * change))).flatten()
            for pattern in patterns.split(1, 1)
            for change in changes
        ]
    )
    prior = terms.new_tensor(_PRECISIONS).repeat_interleave(len(changes)).diag()
    normal, gradient = terms @ terms.T + prior, terms @ (root * misfit).flatten()
    amounts: Tensor = torch.linalg.solve(normal.double(), gradient.double()).to(colour)
    return amounts.view(-1, len(changes))[:-1, :-1]


def _strips(image: Tensor) -> Tensor:
    return image.reshape(*image.shape[:2], -1, _STRIP_ROWS, image.shape[3])


def _detail(frames: Tensor) -> Tensor:
    """Across the rows, where dispersion has not smeared it."""
    strips = _strips(frames)
    return strips - strips.mean(3, keepdim=True)
