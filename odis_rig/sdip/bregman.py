"""Fama-SDIP: split Bregman with a sparsity prior and a deep image prior (equations 6 to 18)."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn

from odis_rig.compute.optimiser import Optimiser
from odis_rig.core.cube import Ending, Fit
from odis_rig.core.method import SdipPreset, Solver
from odis_rig.core.progress import Advance, ignore
from odis_rig.sdip.wavelets import SparseBasis

_DECAY_SHARE = 0.3
_WARM_UP_STEPS = 10


class LinearCamera(Protocol):
    """A camera as a linear map H, from a cube (bands, rows, columns) to all that it measures."""

    def forward(self, cube: Tensor) -> Tensor: ...

    def adjoint(self, frame: Tensor) -> Tensor: ...

    def data_step(self, prior: Tensor, frame: Tensor, rho: float) -> Tensor:
        """The cube x that minimises  |Hx − frame|² + ρ|x − prior|²."""


@dataclass(frozen=True)
class Problem:
    operator: LinearCamera
    frame: Tensor
    start: Tensor
    network: nn.Module
    """The network takes no input. It returns a cube and a regularisation penalty on that cube."""
    weighted: Callable[[Tensor], Tensor]
    """Returns W·r for a residual r of the frame, where the network's data loss is ½ rᵀWr."""
    is_noise: Callable[[Tensor], bool] = lambda residual: False
    set_input: Callable[[Tensor, float], None] = lambda cube, progress: None
    """Passes each round's cube to a network that uses it as input."""


@dataclass(frozen=True)
class BregmanSettings:
    """The settings of split Bregman. The defaults are the paper's."""

    rounds: int = 45
    steps: int = 100
    """The network's optimiser steps in each round."""
    xi: float = 8
    """ξ, the penalty weight of the sparsity prior. At 0 only the network acts."""
    eta: float = 10
    """η, the penalty weight of the network's prior. At 0 only sparsity acts."""
    threshold: float = 10 / 8 / 5
    """The soft threshold ξ₁ / ξ, for cubes whose peak is near 1. The paper does not give its data's
    scale. Of the peaks 1, 5, 25 and 255, 5 scores best (`tools/coded_accuracy.py --only scale`)."""
    relaxation: float = 0.95
    """The paper's t'."""
    coupling: float = 1
    """The weight of the network's distance from the cube, beside its data loss."""
    learning_rate: float = 0.002
    second_moment: float = 0.999
    weight_decay: float = 1e-4
    with_muon: bool = False
    """Use Muon instead of Adam. It has its own momentum and weight decay."""
    step_share: float = 1
    """Each step's weight in a running mean of the network's output."""
    anneals: bool = False
    """Gradients are normalised, and the learning rate warms up and falls to zero at the end."""
    dual_decay: float = 1
    """The share of the Bregman variables e and b that a round keeps. Less damps oscillation."""
    add_back: float = 1
    """The share of each round's residual that is added to e. An inexact data step oscillates."""
    cycle_spinning: bool = False
    """Each round moves the wavelets' grid, so that it leaves no pattern of its own."""
    averaged_share: float = 0
    """The result is a mean over about this last share of the rounds."""
    imitation_steps: int = 0
    """The steps in which the network is first fitted to the initial cube."""


class Outcome(NamedTuple):
    cube: Tensor
    rounds: int
    ending: Ending


def run_sdip(
    make_problem: Callable[[], Problem],
    settings: BregmanSettings,
    solver: Solver,
    advance: Advance,
    started_s: float,
) -> tuple[Tensor, Fit]:
    """Run with the seed and time limit of `solver`. `started_s` is a `time.monotonic` time."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(solver.seed)
        problem = make_problem()
    problem.network.to(problem.frame.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    deadline_s = solver.time_limit_s and started_s + solver.time_limit_s
    cube, rounds, ending = solve(problem, settings, advance, deadline_s)
    cube = cube.clamp(min=0)
    return cube, Fit(
        preset=SdipPreset(solver.preset).value,
        seed=solver.seed,
        rounds=rounds,
        ending=ending,
        residual=residual_share(problem.operator, cube, problem.frame),
    )


def residual_share(operator: LinearCamera, cube: Tensor, frame: Tensor) -> float:
    return float((operator.forward(cube) - frame).norm() / frame.norm())


def solve(
    problem: Problem,
    settings: BregmanSettings,
    advance: Advance = ignore,
    deadline_s: float | None = None,
) -> Outcome:
    """Run the rounds. Ctrl-C returns the cube so far. `deadline_s` is a `time.monotonic` time."""
    started_s, shown = time.monotonic(), 0.0
    cube, done = problem.start, 0

    def progress(rounds: float) -> float:
        """The share of rounds or of time used, whichever is larger, so that annealing ends."""
        if deadline_s is None:
            return rounds / settings.rounds
        used = (time.monotonic() - started_s) / max(deadline_s - started_s, 1e-9)
        return max(rounds / settings.rounds, used)

    try:
        state = _State(problem, settings)
        state.prior.imitate(problem.start, lambda: progress(0) >= 1)
        while done < settings.rounds:
            if progress(done) >= 1:
                return Outcome(cube, done, "time limit")
            latest = state.round(lambda share: progress(done + share))  # noqa: B023
            done += 1
            cube = cube.lerp(latest, 1 / max(settings.averaged_share * done, 1))
            reached = min(progress(done), 1)
            advance(reached - shown)
            shown = reached
            if problem.is_noise(problem.operator.forward(state.output) - problem.frame):
                return Outcome(cube, done, "noise level")
    except KeyboardInterrupt:
        return Outcome(cube, done, "interrupted")
    return Outcome(cube, done, "all rounds")


class _State:
    """The iterates: `output` is the paper's f(z), `_sparse` its Ψc, and the duals e, b and Ψw."""

    def __init__(self, problem: Problem, settings: BregmanSettings) -> None:
        self._problem, self._settings = problem, settings
        self._basis = SparseBasis(problem.start)
        period = 16 if settings.cycle_spinning else 1
        self._shifts_px = ((7 * n % period, (11 * n + n // 2) % period) for n in count())
        self.prior = _DeepPrior(problem, settings)
        self.output = problem.start
        self._sparse = problem.start
        self._frame_dual = torch.zeros_like(problem.frame)
        self._network_dual = torch.zeros_like(problem.start)
        self._sparse_dual = torch.zeros_like(self._sparse)

    def round(self, progress: Callable[[float], float]) -> Tensor:
        operator, frame, settings = self._problem.operator, self._problem.frame, self._settings
        rho = settings.eta + settings.xi
        sparse = self._sparse - self._sparse_dual
        prior = sparse.lerp_(self.output + self._network_dual, settings.eta / rho)
        cube = operator.data_step(prior, frame + self._frame_dual, rho)
        residual = frame - operator.forward(cube)
        self._frame_dual.mul_(settings.dual_decay).add_(residual, alpha=settings.add_back)

        if settings.eta:
            self.output = self.prior.fit(cube - self._network_dual, progress)
            self._network_dual.add_(self.output - cube).mul_(settings.dual_decay)

        wanted = cube + self._sparse_dual
        self._sparse = self._shrunk(self._sparse.lerp(wanted, settings.relaxation))
        self._sparse_dual = wanted - self._sparse
        return cube

    def _shrunk(self, cube: Tensor) -> Tensor:
        down, across = next(self._shifts_px)
        coefficients = self._basis.analyse(cube.roll((down, across), (1, 2)))
        kept = self._basis.shrunk(coefficients, self._settings.threshold)
        return self._basis.synthesise(kept).roll((-down, -across), (1, 2))


class _DeepPrior:
    """The network and its optimiser. Both keep their state from round to round."""

    def __init__(self, problem: Problem, settings: BregmanSettings) -> None:
        self._problem, self._settings = problem, settings
        self._steps_done = 0
        self._mean = problem.start
        self._descend = _descent(problem.network, settings)

    def imitate(self, start: Tensor, is_late: Callable[[], bool]) -> None:
        for _ in range(self._settings.imitation_steps):
            if is_late():
                return
            self._step(lambda output: output - start, 0, with_penalty=False)

    def fit(self, target: Tensor, progress: Callable[[float], float]) -> Tensor:
        problem, settings = self._problem, self._settings

        def gradient(output: Tensor) -> Tensor:
            residual = problem.weighted(problem.operator.forward(output) - problem.frame)
            return problem.operator.adjoint(residual).add_(output - target, alpha=settings.coupling)

        problem.set_input(target, progress(0))
        for step in range(settings.steps):
            reached = progress(step / settings.steps)
            output = self._step(gradient, reached, with_penalty=True)
            self._mean = self._mean.lerp(output, settings.step_share)
            if reached >= 1:
                break
        return self._mean

    def _step(
        self, gradient: Callable[[Tensor], Tensor], progress: float, *, with_penalty: bool
    ) -> Tensor:
        """Take one optimiser step. The adjoint gives the gradient more cheaply than autograd."""
        self._steps_done += 1
        rate = self._settings.learning_rate
        if self._settings.anneals:
            rate *= min(self._steps_done / _WARM_UP_STEPS, max(1 - progress, 0) / _DECAY_SHARE, 1)
        self._problem.network.zero_grad()
        with torch.enable_grad():
            cube, penalty = self._problem.network()
            output: Tensor = cube.detach()
            (cube.flatten() @ gradient(output).flatten() + with_penalty * penalty).backward()
        if self._settings.anneals:
            nn.utils.clip_grad_norm_(self._problem.network.parameters(), 0.01)
        self._descend(rate)
        return output


def _descent(network: nn.Module, settings: BregmanSettings) -> Callable[[float], None]:
    """Return a function that takes one optimiser step at a given learning rate."""
    if settings.with_muon:
        return Optimiser(network, with_muon=True).step
    adam = torch.optim.Adam(
        network.parameters(),
        betas=(0.9, settings.second_moment),
        weight_decay=settings.weight_decay,
        fused=True,
    )

    def descend(rate: float) -> None:
        adam.param_groups[0]["lr"] = rate
        adam.step()

    return descend
