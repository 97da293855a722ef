import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from odis_rig.analysis.metrics import psnr_db
from odis_rig.core.errors import InputError
from odis_rig.core.measurement import Variance
from odis_rig.guided.start import warm_start
from odis_rig.pdaun.archive import MODEL_FOLDER, WEIGHTS_NAME
from odis_rig.pdaun.inference import denoise_pan, solve_pdaun
from odis_rig.pdaun.view import View, spreads_px
from odis_rig.pdaun.weights import load_weights
from tests.optics.curves import patches, prism, render

RELEASED_PARTS = {
    "pyramid.enter.weight": np.s_[:, :8],
    "estimator.0.weight": np.s_[:, :74],
    **{f"denoisers.{stage}.enter.weight": np.s_[:, :40] for stage in (0, 1)},
    **{f"denoisers.{n}.coarse_head.{end}": np.s_[:6] for n in (0, 1) for end in ("weight", "bias")},
    **{f"denoisers.1.fine_head.{end}": np.s_[:31] for end in ("weight", "bias")},
}
RELEASED_PARAMETERS = 1_743_070


def saved_as(version, weights, path):
    card = {"version": version, "architecture": {"family": "compact", "stages": 2, "width": 32}}
    save_file(weights, path, {"odis": json.dumps(card)})
    return path


@pytest.fixture(scope="module")
def released_weights():
    """Of the shapes that format versions 1 and 2 had."""
    weights = {
        name: weight[RELEASED_PARTS.get(name, ...)].contiguous()
        for name, weight in load_file(MODEL_FOLDER / WEIGHTS_NAME).items()
        if "from_memory" not in name and "polisher" not in name
    }
    assert sum(weight.numel() for weight in weights.values()) == RELEASED_PARAMETERS
    return weights


@pytest.mark.parametrize("version", [1, 2])
def test_released_weights_open_whole_and_gain_only_zeros(released_weights, version, tmp_path):
    path = saved_as(version, released_weights, tmp_path / "old")
    network, _, card = load_weights(path)
    assert (card.version, card.error_scale, card.knows_sweeps) == (version, 1, False)
    for name, weight in network.state_dict().items():
        if name in released_weights:
            part = RELEASED_PARTS.get(name, ...)
            assert torch.equal(weight[part], released_weights[name].float())
            weight[part] = 0
        assert not weight.any() or (name.startswith("polisher") and ".head." not in name), name
    measurement, truth = render(patches(48, 160), [prism(), prism(-1)])
    assert psnr_db(solve_pdaun(measurement, weights=path).bands, truth) > 20


def test_weights_from_before_the_polisher_open_whole(tmp_path):
    shipped = load_file(MODEL_FOLDER / WEIGHTS_NAME)
    weights = {name: one for name, one in shipped.items() if not name.startswith("polisher")}
    assert sum(weight.numel() for weight in weights.values()) == 1_750_428
    path = saved_as(3, weights, tmp_path / "old")
    network, _, card = load_weights(path)
    assert card.knows_sweeps
    assert all(
        torch.equal(network.get_parameter(name), one.float()) for name, one in weights.items()
    )
    measurement, _ = render(patches(48, 160), prism())
    first, second = (solve_pdaun(measurement, weights=path).bands for _ in range(2))
    np.testing.assert_array_equal(first, second)
    with pytest.raises(InputError, match="another network"):
        load_weights(saved_as(4, weights, tmp_path / "lacking"))


def test_weights_that_lack_a_layer_are_not_filled_up(released_weights, tmp_path):
    lacking = {name: one for name, one in released_weights.items() if "1.enter" not in name}
    for version, weights in ((2, lacking), (3, released_weights)):
        with pytest.raises(InputError, match="another network"):
            load_weights(saved_as(version, weights, tmp_path / f"{version}"))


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
    view = View.of(warm_start(measurement).estimate)
    full_spread_px = np.diff(prism().shift_px(np.array([450, 650])))[0] / 4
    spreads = spreads_px(view.start.grid.taps)[0] / full_spread_px
    np.testing.assert_allclose(spreads, kept, atol=0.02)


@pytest.mark.parametrize("travels", [(1, -1), (0.4, -1), (1, 0.5), (1, 0.5, -0.5, -1, 0.2)])
def test_the_stages_improve_any_sweep(travels):
    measurement, truth = render(patches(96, 256), [prism(travel) for travel in travels], 1000)
    start_db = psnr_db(warm_start(measurement).bands(), truth)
    assert psnr_db(solve_pdaun(measurement).bands, truth) > start_db + 0.2


@pytest.mark.parametrize(("peak_e", "is_turned"), [(100, True), (10_000, False)])
@torch.no_grad()
def test_a_dim_pan_frame_is_denoised_alike_in_every_turn(peak_e, is_turned):
    denoiser = load_weights(MODEL_FOLDER / WEIGHTS_NAME).network.pan_denoiser
    pan = render(patches(37, 50), prism(), peak_e)[0].pan.pixels
    upright, turned = (
        denoise_pan(denoiser, np.rot90(pan, turns).copy(), Variance(1, 81)) for turns in (0, 1)
    )
    assert np.allclose(np.rot90(upright), turned, atol=1e-5 * peak_e) == is_turned
