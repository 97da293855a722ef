"""How the PAN denoiser learns. It must exist before warm starts can be made."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from odis_rig.core.architecture import TrainedOptics
from odis_rig.core.values import Floats
from odis_rig.optics.layout import peak_level
from odis_rig.pdaun.pan_denoiser import PanDenoiser
from odis_rig.training.loop import Course, annealed
from odis_rig.training.rigs import random_variance

PAN_SCENES = 300
PAN_SCENE_SIZE = (256, 256)
_CROP_PX = 80
_BATCH = 8


def pan_course(
    denoiser: PanDenoiser, frames: list[Floats], optics: TrainedOptics, steps: int
) -> Course:
    """`frames` have no noise, and the size `PAN_SCENE_SIZE`."""
    frames = [frame / peak_level(frame) for frame in frames]

    def crop(rng: Generator) -> Tensor:
        top, left = rng.integers(np.subtract(PAN_SCENE_SIZE, _CROP_PX))
        piece = frames[rng.integers(len(frames))][top : top + _CROP_PX, left : left + _CROP_PX]
        piece = np.rot90(piece if rng.random() < 0.5 else piece.T, int(rng.integers(4)))
        return torch.from_numpy(piece ** rng.uniform(0.6, 1.1))[None]

    def loss(rng: Generator, device: torch.device) -> Tensor:
        clean = torch.stack([crop(rng) for _ in range(_BATCH)]).to(device)
        variances = [random_variance(rng, optics) for _ in range(_BATCH)]
        terms = clean.new_tensor([(one.slope, one.floor) for one in variances])
        slope, floor = terms.T[..., None, None, None]
        variance = slope * clean + floor
        noise = torch.from_numpy(rng.standard_normal(clean.shape, np.float32)).to(device)
        error = denoiser(clean + variance.sqrt() * noise, slope, floor) - clean
        return torch.sqrt((error.square() / variance).mean((1, 2, 3)) + 0.01).mean()

    network = nn.ModuleDict({"pan_denoiser": denoiser.requires_grad_(True)})
    return Course(network, loss, annealed(3e-3), steps, with_muon=True)
