import math

import pytest
import torch

from odis_rig.core.errors import OdisError
from odis_rig.training.loop import DIVERGED, Objective, fit
from odis_rig.training.processes import Processes


def test_a_diverged_loss_is_reported_without_a_backward_pass(tmp_path):
    """Torch crashes the process where that pass gives NaN to `grid_sample`."""
    network = torch.nn.Linear(1, 1)
    before = network.weight.item()

    def loss(*_):
        diverged = math.nan * network.weight.sum()
        diverged.register_hook(lambda _: pytest.fail("The backward pass ran."))
        return diverged

    objective = Objective(network=network, loss=loss, steps=3, rate=lambda _: 0.1, with_muon=False)
    with pytest.raises(OdisError, match=DIVERGED[:20]):
        fit(objective, tmp_path / "checkpoint", 0, Processes(), lambda *_: None)
    assert network.weight.item() == pytest.approx(before, abs=0.004)  # bfloat16's rounding
