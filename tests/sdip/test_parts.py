from dataclasses import replace

import numpy as np
import pytest
import pywt
import torch

from odis_rig.optics.coded import Cassi
from odis_rig.optics.grid import Grid
from odis_rig.sdip import coded
from odis_rig.sdip.bregman import Settings, solve
from odis_rig.sdip.paired import SideBySide
from odis_rig.sdip.wavelets import SparseBasis


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def random(*shape):
    return torch.rand(*shape, dtype=torch.float64)


def cassi():
    return Cassi(random(5, 7), step_px=2, band_count=3), (3, 5, 7)


def pair(clipped=False, frames=1):
    unknown, valid = torch.ones(1, 1, 3, 13).double(), torch.ones(1, frames, 3, 9).double()
    unknown[..., 1:10] = 0
    unknown[..., 1, 4], valid[..., 2, 5] = clipped, not clipped
    grid = Grid(
        random(1, 1, 3, 13), unknown, random(*valid.shape), valid, valid, random(1, frames, 4, 5)
    )
    return SideBySide(grid), (4, 3, 13)


@pytest.mark.parametrize("make", [cassi, pair, lambda: pair(clipped=True, frames=2)])
def test_adjoint(make):
    operator, shape = make()
    cube = random(*shape)
    frame = torch.rand_like(operator.forward(cube))
    forward, backward = (
        (operator.forward(cube) * frame).sum(),
        (cube * operator.adjoint(frame)).sum(),
    )
    assert float(forward) == pytest.approx(float(backward), rel=1e-12)


@pytest.mark.parametrize("make", [cassi, pair, lambda: pair(frames=3)])
@pytest.mark.parametrize("rho", [0.01, 18])
def test_data_step_equals_a_dense_solve(make, rho):
    operator, shape = make()
    prior = random(*shape)
    frame, identity = torch.rand_like(operator.forward(prior)), torch.eye(prior.numel()).double()
    matrix = torch.stack([operator.forward(one.view(shape)).flatten() for one in identity], 1)
    right_side = matrix.T @ frame.flatten() + rho * prior.flatten()
    dense = torch.linalg.solve(matrix.T @ matrix + rho * identity, right_side)
    assert (operator.data_step(prior, frame, rho).flatten() - dense).abs().max() < 1e-10


def test_basis_agrees_with_pywavelets():
    cube = random(5, 256, 272)
    levels = pywt.wavedec2(cube.numpy(), "sym8", "periodization", level=4)
    expected = np.fft.rfft(pywt.coeffs_to_array(levels, axes=(1, 2))[0], axis=0, norm="ortho")
    assert np.abs(SparseBasis(cube).analyse(cube).numpy() - expected).max() < 1e-10


@pytest.mark.parametrize("shape", [(4, 37, 21), (3, 4, 90)])
def test_basis_inverts_at_any_size(shape):
    cube = random(*shape)
    basis = SparseBasis(cube)
    assert (basis.synthesise(basis.analyse(cube)) - cube).abs().max() < 1e-9


def test_shrinking_takes_the_threshold_off_details_alone():
    cube = random(5, 32, 32)
    basis = SparseBasis(cube)
    before = basis.analyse(cube)
    expected = torch.polar((before.abs() - 0.2).clamp(min=0), before.angle())
    expected[:, :2, :2] = before[:, :2, :2]
    assert (basis.shrunk(before, 0.2) - expected).abs().max() < 1e-12


def small_problem():
    camera = Cassi(torch.rand(16, 16), 1, 4)
    return coded.published_problem(camera, camera.forward(torch.rand(4, 16, 16)))


def test_the_bregman_rounds_come_to_explain_the_frame():
    problem = small_problem()
    cube, rounds, ending = solve(problem, Settings(rounds=300, eta=0))
    assert (rounds, ending) == (300, "all rounds")
    assert (problem.operator.forward(cube) - problem.frame).norm() < 0.01 * problem.frame.norm()


def test_it_stops_once_the_residual_is_noise():
    residuals = []

    def is_noise(residual):
        residuals.append(float(residual.norm()))
        return residuals[-1] < 0.8 * residuals[0]

    outcome = solve(replace(small_problem(), is_noise=is_noise), Settings(steps=2))
    assert outcome.ending == "noise level"
    assert 1 < outcome.rounds == len(residuals) < Settings().rounds


def test_noise_is_told_from_texture():
    camera = Cassi(torch.rand(64, 96), 1, 8)
    cube = torch.rand(8, 64, 96) * torch.linspace(0, 1, 64)[:, None] ** 2
    assert coded.tuned_settings(camera, camera.forward(cube)) == coded.TUNED
    cube[:, :32] = 0.05
    noisy = camera.forward(cube) + 0.02 * torch.randn(64, 103)
    assert coded.noise_floor(camera, noisy) == pytest.approx(0.02, rel=0.15)
