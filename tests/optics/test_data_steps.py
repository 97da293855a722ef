"""Each data step against a dense solve, whose matrix is built with no FFT."""

import pytest
import torch

from odis_rig.core.dispersion import Dispersion
from odis_rig.optics.exact_step import exact_increment
from odis_rig.optics.forward import Disperser, ForwardModel
from odis_rig.optics.pcg import cyclic_inverse, pcg_increment
from tests.optics.curves import prism

COLUMNS, ROWS = 23, 3


@pytest.fixture(autouse=True)
def float64():
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def dense_disperser(taps, extended):
    channels, length = taps.shape
    matrix = torch.zeros(extended - length + 1, channels, extended)
    for column, row in enumerate(matrix):
        row[:, column : column + length] = taps.flip(1)
    return matrix


class Problem:
    def __init__(self, layout, rho, pan_weight=2.5):
        closed = layout == "paper"
        curve = Dispersion.uniform(1, unshifted_nm=450) if closed else prism(layout, 0.4)
        model = ForwardModel(curve, COLUMNS, paper_layout=closed)
        reach = model.left_px + model.right_px
        extended = COLUMNS + reach * (1 + closed)
        self.disperser = Disperser(model.taps, extended)
        self.seen = torch.zeros(extended)
        self.seen[model.left_px : model.left_px + COLUMNS] = 1
        self.lit = self.seen if closed else torch.ones(extended)
        self.dispersed = torch.randn(1, 1, ROWS, extended - reach, requires_grad=True)
        self.pan = torch.randn(1, 1, ROWS, extended, requires_grad=True)
        self.rho = torch.full((1, 1, 1, 1), rho, requires_grad=True)
        self.pan_weight = torch.full((1, 1, 1, 1), pan_weight, requires_grad=True)
        self.inputs = (self.dispersed, self.pan, self.rho, self.pan_weight)

    def exact(self, response):
        return exact_increment(self.disperser, response, self.lit, self.seen, *self.inputs)

    def pcg(self, iterations):
        return pcg_increment(self.disperser, self.lit, self.seen, *self.inputs, iterations)

    def dense(self, response):
        disperse = (dense_disperser(self.disperser.taps[0, 0], len(self.lit)) * self.lit).flatten(1)
        add_up = torch.kron(response[None], torch.diag(self.seen))
        weight = self.pan_weight.squeeze()
        normal = disperse.T @ disperse + weight * add_up.T @ add_up
        normal = normal + self.rho.squeeze() * torch.eye(len(normal))
        right = self.dispersed[0, 0] @ disperse + weight * self.pan[0, 0] @ add_up
        return torch.linalg.solve(normal, right.T).view(21, -1, ROWS).mT[None]


def error(value, reference):
    return ((value - reference).norm() / reference.norm()).item()


@pytest.mark.parametrize("layout", [0.35, -0.5, "paper"])
@pytest.mark.parametrize("rho", [0.01, 1.0])
def test_the_exact_step_equals_a_dense_solve(layout, rho):
    problem = Problem(layout, rho)
    for response in (torch.ones(21), torch.eye(21)[-1]):
        assert error(problem.exact(response), problem.dense(response)) < 1e-9


@pytest.mark.parametrize("layout", [0.35, "paper"])
def test_pcg_converges_to_a_dense_solve(layout):
    problem = Problem(layout, 1.0)
    dense = problem.dense(torch.ones(21))
    few, more, many = (error(problem.pcg(count), dense) for count in (5, 10, 60))
    assert many < 1e-8 < more < few


@pytest.mark.parametrize("step", ["exact", "pcg"])
def test_gradients_equal_those_of_a_dense_solve(step):
    problem = Problem(0.35, 0.5)
    dense = problem.dense(torch.ones(21))
    ours = problem.exact(torch.ones(21)) if step == "exact" else problem.pcg(80)
    probe = torch.randn_like(dense)
    gradients = (torch.autograd.grad(cube, problem.inputs, probe) for cube in (ours, dense))
    for gradient, reference in zip(*gradients, strict=True):
        assert error(gradient, reference) < 1e-6


def test_the_preconditioner_is_exact_where_rows_wrap_around():
    taps = ForwardModel(prism(0.3), 32).taps[0]
    cube, rho, pan_weight = torch.randn(1, 21, 2, 32), torch.tensor(0.3), torch.tensor(2.0)
    shifts = [torch.eye(32).roll(shift, 0) for shift in range(taps.shape[2])]
    wrapped = torch.einsum("ct,tje->cje", taps[0], torch.stack(shifts))
    normal = torch.einsum("cje,dji,bdri->bcre", wrapped, wrapped, cube)
    normal += pan_weight * cube.sum(1, keepdim=True) + rho * cube
    assert error(cyclic_inverse(Disperser(taps[None], 32), normal, rho, pan_weight), cube) < 1e-10
