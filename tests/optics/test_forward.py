import numpy as np
import pytest
import torch

from odis_rig.core.dispersion import Dispersion
from odis_rig.optics.forward import Disperser, ForwardModel
from tests.optics.curves import prism

MODELS = {
    "right": (prism(0.43, 1.3), False),
    "left": (prism(-1.0), False),
    "down": (prism(1.6, -2.2, axis="rows"), False),
    "up": (prism(-0.7, axis="rows"), False),
    "sweep": ([prism(1), prism(0.4, 0.2), prism(-0.8)], False),
    "paper": (Dispersion.uniform(3, unshifted_nm=450), True),
    "paper by rows": (Dispersion.uniform(1.5, unshifted_nm=450, axis="rows"), True),
}


def model_and_cube(name, dtype=torch.float64):
    curve, paper_layout = MODELS[name]
    model = ForwardModel(curve, 37, paper_layout=paper_layout)
    cube = torch.rand(21, 5, model.scene_px, dtype=dtype, generator=torch.manual_seed(0))
    return model, cube.mT if name in ("down", "up", "paper by rows") else cube


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.float32, 1e-5)])
def test_adjoint(name, dtype, tolerance):
    model, cube = model_and_cube(name, dtype)
    frames = model.forward(cube.requires_grad_())
    probes = [torch.randn_like(frame) for frame in frames]
    product = sum((frame * probe).sum() for frame, probe in zip(frames, probes, strict=True))
    product.backward()
    back = model.adjoint(*probes)
    assert (back * cube).sum().item() == pytest.approx(product.item(), rel=tolerance)
    assert (back - cube.grad).norm() < tolerance * back.norm()


@pytest.mark.parametrize("name", ["right", "left", "down", "up"])
@pytest.mark.parametrize("band", [0, 9, 20])
def test_a_point_lands_where_the_curve_says(name, band):
    curve = MODELS[name][0]
    model = ForwardModel(curve, 201)
    cube = torch.zeros(21, 1, model.scene_px, dtype=torch.float64)
    cube[band, 0, model.field.start + 100] = 1
    pan, dispersed = model.forward(cube.mT if curve.axis == "rows" else cube)
    assert pan.flatten()[100] == 1
    assert dispersed.sum() == pytest.approx(1)
    expected_px = 100 + curve.shift_px(450 + 10 * band + np.linspace(-5, 5, 1001)).mean()
    assert (dispersed.flatten() * torch.arange(201)).sum() == pytest.approx(expected_px, abs=0.01)


def test_light_from_outside_the_field_reaches_only_the_dispersed_frame():
    model, cube = model_and_cube("right")
    cube[..., model.field] = 0
    pan, dispersed = model.forward(cube)
    assert not pan.any()
    assert dispersed[:, [0, -1]].min() > 1


def test_the_papers_layout_is_its_equation_1():
    model, cube = model_and_cube("paper")
    expected = torch.zeros(5, 37 + 60, dtype=torch.float64)
    for band in range(21):
        expected[:, 3 * band : 3 * band + 37] += cube[band]
    torch.testing.assert_close(model.forward(cube), (cube.sum(0), expected))


def test_halved_taps_are_those_of_half_the_shifts():
    whole = ForwardModel(prism(), 64, margin_multiple=4)
    half = ForwardModel(prism(0.5), 32, margin_multiple=2)
    torch.testing.assert_close(Disperser(whole.taps, whole.scene_px).binned().taps, half.taps)


def test_a_sweeps_frames_are_those_of_its_pairs():
    sweep, cube = model_and_cube("sweep")
    for curve, frame in zip(MODELS["sweep"][0], sweep.forward(cube)[1], strict=True):
        pair = ForwardModel(curve, 37)
        part = cube.narrow(2, sweep.field.start - pair.field.start, pair.scene_px)
        torch.testing.assert_close(frame, pair.forward(part)[1])
