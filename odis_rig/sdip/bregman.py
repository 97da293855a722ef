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
    """Takes no input, and returns a cube and a penalty of its own on that cube."""
    weighted: Callable[[Tensor], Tensor]
    """W·r for a residual r of the frame, where the network's data loss is ½ rᵀWr."""
    is_noise: Callable[[Tensor], bool] = lambda residual: False
    show: Callable[[Tensor, float], None] = lambda cube, progress: None
    """Gives the network each round's cube, if it takes that as its input."""


@dataclass(frozen=True)
class BregmanSettings:
    """The defaults are the paper's."""

    rounds: int = 45
    steps: int = 100
    """Of the network, in each round."""
    xi: float = 8
    """ξ, the hold of sparsity on the cube. At 0 the network works alone."""
    eta: float = 10
    """η, the hold of the network on the cube. At 0 sparsity works alone."""
    threshold: float = 10 / 8 / 5
    """ξ₁ / ξ, for cubes whose peak is near 1. The paper leaves its data's scale open."""
    relaxation: float = 0.95
    """The paper's t'."""
    closeness: float = 1
    """The weight of the network's distance from the cube, beside its data loss."""
    learning_rate: float = 0.002
    second_moment: float = 0.999
    weight_decay: float = 1e-4
    with_muon: bool = False
    """In place of Adam. It has its own momentum and weight decay."""
    step_share: float = 1
    """Each step's share in a running mean of what the network draws."""
    anneals: bool = False
    """Gradients are normalised, and the learning rate warms up and falls to zero at the end."""
    memory: float = 1
    """The share of the Bregman variables e and b that a round keeps. Less damps their swings."""
    add_back: float = 1
    """The share of each round's residual that joins e. An inexact data step swings with it."""
    spins: bool = False
    """Each round moves the wavelets' grid, so that it leaves no pattern of its own."""
    averaged_share: float = 0
    """The result is a mean over about this last share of the rounds."""
    imitation_steps: int = 0
    """The network first learns to draw the start."""


class Outcome(NamedTuple):
    cube: Tensor
    rounds: int
    ending: Ending


def run_sdip(
    pose: Callable[[], Problem],
    settings: BregmanSettings,
    solver: Solver,
    advance: Advance,
    started_s: float,
) -> tuple[Tensor, Fit]:
    """As `solver` asks. Its time limit counts from `started_s`, on `time.monotonic`'s clock."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(solver.seed)
        problem = pose()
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
    """Ctrl-C ends it with the cube so far. `deadline_s` is on `time.monotonic`'s clock."""
    started_s, shown = time.monotonic(), 0.0
    cube, done = problem.start, 0

    def progress(rounds: float) -> float:
        """By the clock where that runs ahead, so that a hurried run still anneals to its end."""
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
            if problem.is_noise(problem.operator.forward(state.drawn) - problem.frame):
                return Outcome(cube, done, "noise level")
    except KeyboardInterrupt:
        return Outcome(cube, done, "interrupted")
    return Outcome(cube, done, "all rounds")


class _State:
    """`drawn` is the paper's f(z), `sparse` its Ψc, and the gaps are its e, b and Ψw."""

    def __init__(self, problem: Problem, settings: BregmanSettings) -> None:
        self._problem, self._settings = problem, settings
        self._basis = SparseBasis(problem.start)
        period = 16 if settings.spins else 1
        self._shifts_px = ((7 * n % period, (11 * n + n // 2) % period) for n in count())
        self.prior = _DeepPrior(problem, settings)
        self.drawn = problem.start
        self._sparse = problem.start
        self._frame_gap = torch.zeros_like(problem.frame)
        self._drawn_gap = torch.zeros_like(problem.start)
        self._sparse_gap = torch.zeros_like(self._sparse)

    def round(self, progress: Callable[[float], float]) -> Tensor:
        operator, frame, settings = self._problem.operator, self._problem.frame, self._settings
        rho = settings.eta + settings.xi
        sparse = self._sparse - self._sparse_gap
        prior = sparse.lerp_(self.drawn + self._drawn_gap, settings.eta / rho)
        cube = operator.data_step(prior, frame + self._frame_gap, rho)
        residual = frame - operator.forward(cube)
        self._frame_gap.mul_(settings.memory).add_(residual, alpha=settings.add_back)

        if settings.eta:
            self.drawn = self.prior.fit(cube - self._drawn_gap, progress)
            self._drawn_gap.add_(self.drawn - cube).mul_(settings.memory)

        wanted = cube + self._sparse_gap
        self._sparse = self._shrunk(self._sparse.lerp(wanted, settings.relaxation))
        self._sparse_gap = wanted - self._sparse
        return cube

    def _shrunk(self, cube: Tensor) -> Tensor:
        down, across = next(self._shifts_px)
        coefficients = self._basis.analyse(cube.roll((down, across), (1, 2)))
        kept = self._basis.shrunk(coefficients, self._settings.threshold)
        return self._basis.synthesise(kept).roll((-down, -across), (1, 2))


class _DeepPrior:
    """The network and its optimiser, neither of which is ever started afresh."""

    def __init__(self, problem: Problem, settings: BregmanSettings) -> None:
        self._problem, self._settings = problem, settings
        self._steps_done = 0
        self._mean = problem.start
        self._descend = _descent(problem.network, settings)

    def imitate(self, start: Tensor, is_late: Callable[[], bool]) -> None:
        for _ in range(self._settings.imitation_steps):
            if is_late():
                return
            self._step(lambda drawn: drawn - start, 0, with_penalty=False)

    def fit(self, target: Tensor, progress: Callable[[float], float]) -> Tensor:
        problem, settings = self._problem, self._settings

        def gradient(drawn: Tensor) -> Tensor:
            residual = problem.weighted(problem.operator.forward(drawn) - problem.frame)
            return problem.operator.adjoint(residual).add_(drawn - target, alpha=settings.closeness)

        problem.show(target, progress(0))
        for step in range(settings.steps):
            reached = progress(step / settings.steps)
            drawn = self._step(gradient, reached, with_penalty=True)
            self._mean = self._mean.lerp(drawn, settings.step_share)
            if reached >= 1:
                break
        return self._mean

    def _step(
        self, gradient: Callable[[Tensor], Tensor], progress: float, *, with_penalty: bool
    ) -> Tensor:
        """The operator's adjoint gives the gradient for less than autograd would spend."""
        self._steps_done += 1
        rate = self._settings.learning_rate
        if self._settings.anneals:
            rate *= min(self._steps_done / _WARM_UP_STEPS, max(1 - progress, 0) / _DECAY_SHARE, 1)
        self._problem.network.zero_grad()
        with torch.enable_grad():
            cube, penalty = self._problem.network()
            drawn: Tensor = cube.detach()
            (cube.flatten() @ gradient(drawn).flatten() + with_penalty * penalty).backward()
        if self._settings.anneals:
            nn.utils.clip_grad_norm_(self._problem.network.parameters(), 0.01)
        self._descend(rate)
        return drawn


def _descent(network: nn.Module, settings: BregmanSettings) -> Callable[[float], None]:
    """One step along the network's gradients, at the learning rate that it is given."""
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
