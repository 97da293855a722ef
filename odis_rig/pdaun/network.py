"""PDAUN's learned layers, which are what the TorchScript archive holds."""

from torch import nn

from odis_rig.pdaun.denoiser import Denoiser, PanPyramid
from odis_rig.pdaun.layers import zeroed
from odis_rig.pdaun.pan_denoiser import PanDenoiser
from odis_rig.pdaun.polish import Polisher
from odis_rig.pdaun.stage_inputs import DETAIL_MAPS, FURTHER_MODES, MODES, SUMMARY_VALUES
from odis_rig.pdaun.weighted_solve import CONTROL_COUNT

CHANNELS = MODES + 1
"""The coefficients that the stages change: the smooth modes, and the brightness."""
SPECTRAL_SAMPLES = 21
"""The layers see a spectrum at this many points of its range, for any number of bands."""
_FRAME_FEATURES = 8
_CONDITIONS = 64


class Pdaun(nn.Module):
    """The compact network's layers, which `stages.unrolled` runs.

    Add new channels only at the end of a layer, so that older weights still work when they are
    padded with zeros.
    """

    def __init__(self, stages: int = 2, width: int = 32) -> None:
        super().__init__()
        self.pan_denoiser = PanDenoiser()
        self.pyramid = PanPyramid(_FRAME_FEATURES + DETAIL_MAPS, width)
        self.estimator = nn.Sequential(
            nn.Linear(width + 2 * SPECTRAL_SAMPLES + SUMMARY_VALUES, _CONDITIONS),
            nn.SiLU(),
            nn.Linear(_CONDITIONS, _CONDITIONS),
            nn.SiLU(),
        )
        self.stage_parameters = zeroed(nn.Linear(_CONDITIONS, 3 * stages))
        # Each stage outputs a change of the coefficients and a gain for the data step. The last
        # also outputs band detail, the error, and controls on the grid itself.
        outputs = [CHANNELS + 1] * (stages - 1) + [CHANNELS + SPECTRAL_SAMPLES + 2 + CONTROL_COUNT]
        inputs = 4 * CHANNELS + FURTHER_MODES
        self.denoisers = nn.ModuleList(
            Denoiser(inputs, count, CONTROL_COUNT, width, _CONDITIONS + 1) for count in outputs
        )
        self.polisher = Polisher()
