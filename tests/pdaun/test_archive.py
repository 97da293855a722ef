import hashlib
import json
import shutil

import pytest
import torch
from safetensors.torch import load_file

from odis_rig.core.errors import OdisError
from odis_rig.guided.start import warm_start
from odis_rig.pdaun.archive import ARCHIVE_NAME, CARD_NAME, load_model
from odis_rig.pdaun.inference import refine
from odis_rig.pdaun.network import Pdaun
from odis_rig.pdaun.stage_inputs import StageInputs
from odis_rig.pdaun.stages import unrolled
from odis_rig.pdaun.weights import MODEL_FOLDER, WEIGHTS_NAME
from tests.optics.curves import patches, prism, render


@pytest.fixture(scope="module")
def networks():
    eager = Pdaun()
    eager.load_state_dict(load_file(MODEL_FOLDER / WEIGHTS_NAME))
    return eager.eval(), load_model().network


@pytest.mark.parametrize(("rows", "columns", "scale"), [(37, 91, 0.4), (150, 66, -1.5)])
@torch.no_grad()
def test_the_archive_equals_the_eager_network(networks, rows, columns, scale):
    measurement, _ = render(patches(rows, columns), prism(scale))
    start = warm_start(measurement)
    stage_inputs = StageInputs.of(start.estimate, start.lamp)
    with torch.jit.optimized_execution(False):  # as reconstruction runs it
        eager, archived = (unrolled(network, stage_inputs) for network in networks)
    torch.testing.assert_close(archived, eager, rtol=1e-4, atol=1e-5)
    assert (eager[0][1] - eager[0][0]).abs().mean() > 1e-4  # the stages do something

    noisy = torch.from_numpy(measurement.pan.pixels)[None, None] / 1e4
    noise = torch.tensor([1e-4, 1e-6])
    torch.testing.assert_close(*(network.pan_denoiser(noisy, *noise) for network in networks))

    with torch.jit.optimized_execution(False):
        eager, archived = (refine(network, warm_start(measurement))[1] for network in networks)
    torch.testing.assert_close(archived, eager, rtol=1e-3, atol=1e-4)


def test_the_card_describes_the_files():
    card = json.loads((MODEL_FOLDER / CARD_NAME).read_text())
    for name in (ARCHIVE_NAME, WEIGHTS_NAME):
        assert (
            hashlib.sha256((MODEL_FOLDER / name).read_bytes()).hexdigest() == card["sha256"][name]
        )
    assert sum(path.stat().st_size for path in MODEL_FOLDER.iterdir()) < 10e6


@pytest.mark.parametrize(("fault", "words"), [("changed", "checksum"), ("gone", "cannot be read")])
def test_a_damaged_archive_is_not_loaded(tmp_path, fault, words):
    shutil.copy(MODEL_FOLDER / CARD_NAME, tmp_path)
    if fault == "changed":
        (tmp_path / ARCHIVE_NAME).write_bytes((MODEL_FOLDER / ARCHIVE_NAME).read_bytes() + b"\0")
    with pytest.raises(OdisError, match=words):
        load_model(tmp_path)
