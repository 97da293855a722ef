"""The fused solve against the cost that it stands for, written out with no FFT."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from odis_rig.guided import search
from odis_rig.guided.multilevel import Multilevel
from odis_rig.guided.system import ColourSystem
from odis_rig.optics.forward import Disperser

REACH, CHANNELS, LEVEL_SIGMA = 5, 3, 0.1


def random_system(rows, columns, frames=1, anchors=1, batch=1):
    torch.manual_seed(0)
    taps = torch.randn(batch, frames, CHANNELS, REACH + 1)
    taps[:, 1:, :, :2] = 0
    gain = torch.rand(batch, 2, rows, columns)[:, [0, 0, 1]]
    weight = torch.rand(batch, frames, rows, columns - REACH)
    down = 10 ** (3 * torch.rand(batch, 1, rows - 1, columns) - 2)
    right = 10 ** (3 * torch.rand(batch, 1, rows, columns - 1) - 2)
    anchor = 0.01 + 0.1 * torch.rand(batch, anchors, rows, columns)
    return ColourSystem(Disperser(taps, columns), gain, weight, down, right, anchor)


@pytest.mark.parametrize(("frames", "anchors"), [(1, 1), (3, CHANNELS)])
@pytest.mark.parametrize(("rows", "columns"), [(7, 19), (2, 33), (12, 10), (1, 8), (2, 7)])
def test_the_solve_minimises_its_cost(rows, columns, frames, anchors):
    system = random_system(rows, columns, frames, anchors)
    target, lamp = torch.rand(2, *system.weight.shape)
    system.free_levels(lamp, LEVEL_SIGMA)

    def slope_at(field):
        field = field.double().requires_grad_()
        kernels = system.disperser.taps[0].flip(2)[:, :, None].double()
        misfit = functional.conv2d(system.gain * field, kernels) - target
        weighted = system.weight * lamp
        precision = (weighted * lamp).sum((2, 3), True) + LEVEL_SIGMA**-2
        levels = (weighted * misfit).sum((2, 3), True) / precision
        cost = (system.weight * (misfit - levels * lamp) ** 2).sum()
        cost += (levels**2).sum() / LEVEL_SIGMA**2 + (system.anchor * field**2).sum()
        cost += (system.down * field.diff(dim=2) ** 2).sum()
        cost += (system.right * field.diff(dim=3) ** 2).sum()
        return torch.autograd.grad(cost, field)[0].norm()

    right_side = system.back_project(target)
    solution = system.solve(right_side, 150)
    assert slope_at(solution) < 2e-4 * slope_at(torch.zeros_like(solution))
    assert (system.apply(solution) - right_side).norm() < 2e-4 * right_side.norm()


def test_each_member_of_a_batch_has_its_own_equations():
    system = random_system(9, 21, batch=3)
    right_side = torch.randn_like(system.gain)
    assert (
        system.apply(system.solve(right_side, 150)) - right_side
    ).norm() < 1e-3 * right_side.norm()


def test_threads_change_no_bit(monkeypatch):
    system = random_system(13, 40, frames=2)
    right_side = torch.randn_like(system.gain)
    monkeypatch.setattr(search, "_LEAST_VALUES_FOR_A_THREAD", 1)
    solutions = []
    for threads in (1, 2, 5, 20):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        solutions.append(system.solve(right_side, 10))
    assert all(torch.equal(solutions[0], other) for other in solutions[1:])


def test_no_right_side_gives_no_change():
    system = random_system(6, 12)
    assert not system.solve(torch.zeros_like(system.gain), 5).any()


@pytest.mark.parametrize("shape", [(5, 7), (8, 6), (1, 37), (19, 1), (3, 4)])
def test_the_preconditioner_is_symmetric_and_positive(shape):
    down, right, anchor, precision = 0.01 + np.random.default_rng(0).random((4, *shape), np.float32)
    down[-1] = right[:, -1] = 0
    multilevel = Multilevel(down, right, anchor[None], precision[None], np.ones((1, 1, 3), "f4"))
    matrix = np.empty((down.size, 1, *shape), np.float32)
    for unit, result in zip(np.eye(down.size, dtype=np.float32), matrix, strict=True):
        multilevel.apply(0, 1, unit.reshape(1, *shape), result)
    matrix = matrix.reshape(down.size, -1)
    np.testing.assert_allclose(matrix, matrix.T, rtol=1e-5)
    assert np.linalg.eigvalsh(matrix).min() > 0
