import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from odis_rig.analysis.metrics import psnr_db
from odis_rig.core.errors import InputError
from odis_rig.guided.start import warm_start
from odis_rig.pdaun.inference import solve_pdaun
from odis_rig.pdaun.stage_inputs import StageInputs, spreads_px
from odis_rig.pdaun.weights import MODEL_FOLDER, WEIGHTS_NAME, load_weights
from tests.optics.curves import patches, prism, render

FIRST_PARTS = {
    "pyramid.enter.weight": np.s_[:, :8],
    "estimator.0.weight": np.s_[:, :74],
    **{f"denoisers.{stage}.enter.weight": np.s_[:, :40] for stage in (0, 1)},
    **{f"denoisers.{n}.coarse_head.{end}": np.s_[:6] for n in (0, 1) for end in ("weight", "bias")},
    **{f"denoisers.1.fine_head.{end}": np.s_[:31] for end in ("weight", "bias")},
}
RELEASED_PARTS = {1: FIRST_PARTS, 4: {"estimator.0.weight": np.s_[:, :76]}}
RELEASED_PARAMETERS = {1: 1_743_070, 4: 2_156_776}


def saved_as(version, weights, path):
    card = {"version": version, "architecture": {"family": "compact", "stages": 2, "width": 32}}
    save_file(weights, path, {"odis": json.dumps(card)})
    return path


def released_weights(version):
    """Of the shapes that the version had."""
    weights = {
        name: weight[RELEASED_PARTS[version].get(name, ...)].contiguous()
        for name, weight in load_file(MODEL_FOLDER / WEIGHTS_NAME).items()
        if version == 4 or ("from_memory" not in name and "polisher" not in name)
    }
    assert sum(weight.numel() for weight in weights.values()) == RELEASED_PARAMETERS[version]
    return weights


@pytest.mark.parametrize("version", [1, 4])
def test_released_weights_open_whole_and_gain_only_zeros_and_the_polisher(version, tmp_path):
    weights, parts = released_weights(version), RELEASED_PARTS[version]
    path = saved_as(version, weights, tmp_path / "old")
    (network, _, card), shipped = load_weights(path), load_file(MODEL_FOLDER / WEIGHTS_NAME)
    assert (card.version, card.error_scale) == (version, 1)
    for name, weight in network.state_dict().items():
        if name in weights:
            part = parts.get(name, ...)
            assert torch.equal(weight[part], weights[name].float())
            weight[part] = 0
        elif name.startswith("polisher"):
            weight -= shipped[name]
        assert not weight.any(), name
    measurement, truth = render(patches(48, 160), [prism(), prism(-1)])
    first, second = (solve_pdaun(measurement, weights=path).bands for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert psnr_db(first, truth) > 20


@pytest.mark.parametrize(("version", "layer"), [(1, "1.enter"), (4, "polisher")])
def test_weights_that_lack_a_layer_are_not_filled_up(version, layer, tmp_path):
    lacking = {name: one for name, one in released_weights(version).items() if layer not in name}
    with pytest.raises(InputError, match="another network"):
        load_weights(saved_as(version, lacking, tmp_path / "lacking"))


@pytest.mark.parametrize("version", [2, 3])
def test_versions_that_were_never_released_are_refused(version, tmp_path):
    with pytest.raises(InputError, match="that this version of odis lacks"):
        load_weights(saved_as(version, released_weights(4), tmp_path / "unreleased"))


@pytest.mark.parametrize(
    ("travels", "kept"),
    [
        ((1,), (1,)),
        ((0.5, -1), (-1, 0.5)),
        ((0.25, 0.5, 0.75, 1, -0.25, -0.5, -0.75, -1), (1, -1, 0.5, -0.5)),
    ],
)
def test_the_stages_see_the_frames_that_tell_most(travels, kept):
    measurement, _ = render(patches(16, 160), [prism(travel) for travel in travels])
    start = warm_start(measurement)
    stage_inputs = StageInputs.of(start.estimate, start.lamp)
    full_spread_px = np.diff(prism().shift_px(np.array([450, 650])))[0] / 4
    spreads = spreads_px(stage_inputs.start.grid.taps)[0] / full_spread_px
    np.testing.assert_allclose(spreads, kept, atol=0.02)


@pytest.mark.parametrize("travels", [(1, -1), (0.4, -1), (1, 0.5), (1, 0.5, -0.5, -1, 0.2)])
def test_the_stages_improve_any_sweep(travels):
    measurement, truth = render(patches(96, 256), [prism(travel) for travel in travels], 1000)
    start_db = psnr_db(warm_start(measurement).bands(), truth)
    assert psnr_db(solve_pdaun(measurement).bands, truth) > start_db + 0.2
