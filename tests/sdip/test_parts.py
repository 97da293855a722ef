from dataclasses import replace

import numpy as np
import pytest
import pywt
import torch

from odis_rig.optics.coded import Cassi
from odis_rig.optics.grid import Grid
from odis_rig.sdip import coded, covariance
from odis_rig.sdip.bregman import BregmanSettings, solve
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
    cube, rounds, ending = solve(problem, BregmanSettings(rounds=300, eta=0))
    assert (rounds, ending) == (300, "all rounds")
    assert (problem.operator.forward(cube) - problem.frame).norm() < 0.01 * problem.frame.norm()


def test_it_stops_once_the_residual_is_noise():
    residuals = []

    def is_noise(residual):
        residuals.append(float(residual.norm()))
        return residuals[-1] < 0.8 * residuals[0]

    outcome = solve(replace(small_problem(), is_noise=is_noise), BregmanSettings(steps=2))
    assert outcome.ending == "noise level"
    assert 1 < outcome.rounds == len(residuals) < BregmanSettings().rounds


@pytest.mark.parametrize(("step_px", "bands"), [(1, 5), (3, 4), (40, 3)])
def test_run_covariances_equal_the_dense_ones(step_px, bands):
    camera = Cassi(random(3, 30), step_px, bands)
    modes = random(bands, bands)
    apart = (torch.arange(30)[:, None] - torch.arange(30)).abs().double()
    along_row = torch.exp(-apart / covariance._CORRELATION_PX) * (apart <= covariance._REACH_PX)
    errors = torch.kron(modes @ modes.T, torch.kron(torch.eye(3), along_row))
    voxels = torch.eye(len(errors)).double()
    matrix = torch.stack([camera.forward(one.view(bands, 3, 30)).flatten() for one in voxels], 1)
    dense = matrix @ errors @ matrix.T
    runs = torch.block_diag(*covariance.run_covariances(camera, modes @ modes.T))
    run = torch.arange(len(dense)) // covariance._RUN_PX
    # Light from the end of one row never meets that from the start of the next.
    row = torch.arange(len(dense)) // (len(dense) // 3)
    within = (run[:, None] == run) & (row[:, None] == row)
    assert ((runs[: len(dense), : len(dense)] - dense) * within).abs().max() < 1e-10


def textured(bands=8, step_px=1):
    camera = Cassi((torch.rand(48, 96) < 0.5).float(), step_px, bands)
    texture = torch.nn.functional.avg_pool2d(torch.rand(1, 50, 98), 3, 1)
    cube = texture * torch.linspace(0.5, 1, bands)[:, None, None]
    return camera, cube, np.linspace(450, 650, bands).tolist()


def test_noise_is_told_from_texture():
    camera, cube, wavelengths_nm = textured(bands=24)
    frame = camera.forward(cube)
    frames = [frame + noise * torch.randn_like(frame) for noise in (0, 0.02, 0.06)]
    clean, low, high = (
        covariance.WeightedCassi(
            camera, one, coded.grey_scene(camera, one), wavelengths_nm
        ).noise_share
        for one in frames
    )
    assert clean < low / 10
    assert high / low == pytest.approx(9, rel=0.4)
    assert coded.tuned_problem(camera, frames[2], wavelengths_nm)[1].rounds < coded.TUNED.rounds / 2


def test_the_weighted_data_step_finds_detail_that_the_plain_one_misses():
    camera, cube, wavelengths_nm = textured(bands=16)
    frame, plain = camera.forward(cube), cube.mean((1, 2), keepdim=True).expand_as(cube)
    weighted = covariance.WeightedCassi(camera, frame, plain, wavelengths_nm)
    errors = [(one.data_step(plain, frame, 1) - cube).norm() for one in (weighted, camera)]
    assert errors[0] < 0.85 * errors[1]


@pytest.mark.parametrize(
    ("bands", "step_px", "size"), [(2, 1, (16, 16)), (3, 9, (17, 45)), (70, 1, (33, 19))]
)
def test_the_tuned_rounds_improve_on_their_start_at_any_size(bands, step_px, size):
    camera = Cassi((torch.rand(size) < 0.5).float(), step_px, bands)
    cube = torch.linspace(1, 0.1, bands)[:, None, None] * torch.linspace(0.3, 1, size[1])
    wavelengths_nm = np.linspace(700, 400, bands).tolist()
    make_problem, settings = coded.tuned_problem(
        camera, camera.forward(cube.expand(-1, *size)), wavelengths_nm
    )
    problem = make_problem()
    with torch.no_grad():
        found = solve(problem, replace(settings, rounds=12)).cube
    assert (found - cube).norm() < 0.3 * (problem.start - cube).norm()
