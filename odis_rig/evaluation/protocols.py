"""The protocols for rendering and scoring: through a rig's optics, or as in the paper's table 3."""

import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import torch

from odis_rig.compute.processor import layer_dtype, on_device
from odis_rig.core.bands import BENCHMARK_BANDS_NM, PAPER_BANDS
from odis_rig.core.calibration import Calibration, CalibrationValues
from odis_rig.core.cube import Cube
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.errors import InputError, UnsoundPairError
from odis_rig.core.method import Solver
from odis_rig.core.optics import Optics
from odis_rig.core.pair import Pair
from odis_rig.core.values import Floats
from odis_rig.evaluation.results import Candidate, Claims, SceneFacts, Scores, Trial
from odis_rig.evaluation.scenes import LEAST_SIDE_PX
from odis_rig.evaluation.solvers import LoadedSolver, costed
from odis_rig.files.cubes.data_sets import Scene, resampled
from odis_rig.optics.render import NoiselessFrames, margins_px, paper_light, rig_light
from odis_rig.pdaun.paper_inference import solve_paper_layout
from odis_rig.pdaun.weights import Model, placed
from odis_rig.reconstruct.pipeline import reconstruct_pair
from odis_rig.simulation.scenes.cubes import simulated_scene
from odis_rig.store.calibrations import nominal_dispersion

_BENCHMARK_STEP_PX = 2
_OUR_STEP_PX = 3
_HIGHEST_NORMALISED = 2
_COUNTED_SIDE_PX = 256
CLAIMS_NOTE = (
    "Coverage is the share of the true values within 1.645 expected errors of the cube's values. "
    "It should be about 90%. Coverage and the measured share count only the pixels above 5% of "
    "the brightest."
)
COST_NOTE = (
    f"GFLOPs are for {_COUNTED_SIDE_PX} × {_COUNTED_SIDE_PX} px: the network's convolutions and "
    "matrix products, at two operations to a multiply-add (many papers count one). They leave out "
    "FFTs, factorisations, resampling, element-wise work, and the guided solver that starts the "
    "compact network. Seconds are the elapsed time for the whole reconstruction of one pair."
)


class Solved(NamedTuple):
    bands: Floats
    cube: Cube | None = None
    """None for a network in the paper's layout, which gives only the bands."""


class Task(NamedTuple):
    light: NoiselessFrames
    solve: Callable[[Floats, Floats], Solved]
    score: Callable[[Floats], Scores]

    def trial(self, scene: str, lux: float | None, name: str, seed: int) -> Trial:
        frames = self.light.frames(lux, seed)
        started_s = time.perf_counter()
        try:
            bands, cube = self.solve(*frames)
        except UnsoundPairError as error:
            seconds = time.perf_counter() - started_s
            return Trial(scene=scene, lux=lux, entrant=name, seconds=seconds, refusal=str(error))
        verdict = cube.metadata.verdict if cube else None
        return Trial(
            scene=scene,
            lux=lux,
            entrant=name,
            seconds=time.perf_counter() - started_s,
            scores=self.score(bands),
            claims=Claims.of(cube, self.light.bands) if cube else None,
            warnings=tuple(verdict.messages("warning")) if verdict else (),
        )


def as_pair(pan: Floats, dispersed: Floats, dispersion: Dispersion) -> Pair:
    """Wrap float frames as a pair with no noise calibration, like frames from other software."""
    values = CalibrationValues(dispersion=dispersion, black_level_dn=0)
    return Pair(pan, dispersed, Calibration(values))


def _reconstructed(solver: Solver, curve: Dispersion, pan: Floats, dispersed: Floats) -> Solved:
    cube = reconstruct_pair(as_pair(pan, dispersed, curve), solver)
    return Solved(cube.bands, cube)


def _in_paper_layout(
    model: Model, pan: Floats, dispersed: Floats, step_px: int, device: torch.device
) -> Floats:
    network = placed(deepcopy(model.network), device, layer_dtype(device))
    return solve_paper_layout(model._replace(network=network), pan, dispersed, step_px)


class RigProtocol:
    """Renders through the given curve, a model's training curve, or else the nominal one."""

    def __init__(
        self,
        given: Dispersion | None,
        optics: Optics,
        solvers: Sequence[LoadedSolver],
        scenes: Sequence[SceneFacts],
    ) -> None:
        curves = [(given, "the given curve")]
        for one in solvers:
            if one.paper_step_px:
                raise InputError(
                    f"{one.name} was trained for the paper's layout, and not for a rig's "
                    'curve. Score it with `protocol="paper"`.'
                )
            if one.model and one.model.card.optics.bands == optics.wavelengths:
                trained_for = one.model.card.optics.dispersion
                curves.append((trained_for, f"the curve that {one.name} was trained for"))
        curves.append((nominal_dispersion(optics), "the nominal prism's curve"))
        curve, self.curve_name = next((curve, name) for curve, name in curves if curve)
        self.curve = curve.plain()
        self.bands = curve.bands
        self.unseen_columns = sum(margins_px(self.curve))
        for scene in scenes:
            if scene.columns < (least_px := self.unseen_columns + LEAST_SIDE_PX):
                raise InputError(
                    f"{scene.name} is {scene.columns} px wide. It needs {least_px} px, since "
                    f"{self.unseen_columns} columns lie outside the sensor. Give a wider scene, "
                    'or use `protocol="paper"`.'
                )

    def tasks(self, scene: Scene, solvers: Sequence[LoadedSolver]) -> list[Task]:
        light = rig_light(scene.sampled, self.curve)
        score = partial(Scores.of, truth=light.bands)
        return [
            Task(light, partial(_reconstructed, one.solver, self.curve), score) for one in solvers
        ]

    def notes(self, solvers: Sequence[LoadedSolver]) -> list[str]:
        return [
            f"Frames are rendered every {self.bands.step_nm / 5:g} nm through {self.curve_name}, "
            "with no blur, tilt or variation over the field. "
            f"{self.unseen_columns} columns of each scene lie outside the sensor, but their "
            "dispersed light reaches it. The methods are given the curve, but not the noise.",
            "PSNR and SSIM are means over the bands, with the true cube's peak at 1. SAM is over "
            "the pixels above 5% of the brightest.",
        ]


class PaperProtocol:
    unseen_columns, bands = 0, PAPER_BANDS

    def tasks(self, scene: Scene, solvers: Sequence[LoadedSolver]) -> list[Task]:
        truth = scene.sampled(BENCHMARK_BANDS_NM)
        peak = 1.0 if scene.is_benchmark and truth.max() < _HIGHEST_NORMALISED else None
        return [self._task(loaded, truth, peak) for loaded in solvers]

    def notes(self, solvers: Sequence[LoadedSolver]) -> list[str]:
        notes = [
            "The protocol of the paper's table 3: 28 bands from 453.3 to 648.1 nm, the paper's "
            "equations 1 and 2, and no noise unless a light level is given. The paper states "
            f"neither its step nor its metrics. We take the benchmark's usual "
            f"{_BENCHMARK_STEP_PX} px, PSNR and SSIM for each band (with a peak of 1 for scenes "
            "of the KAIST test form, and otherwise the cube's own), and SAM over all pixels that "
            "are not black."
        ]
        for loaded in solvers:
            wavelengths_nm, step_px = _layout(loaded)
            if (wavelengths_nm, step_px) != (BENCHMARK_BANDS_NM, _BENCHMARK_STEP_PX):
                notes.append(
                    f"{loaded.name} cannot follow that protocol exactly. Its frames are rendered "
                    f"from its own {len(wavelengths_nm)} bands with a step of {step_px} px, and "
                    "its cube is interpolated to the 28 bands for scoring."
                )
        return notes

    def _task(self, loaded: LoadedSolver, truth: Floats, peak: float | None) -> Task:
        wavelengths_nm, step_px = _layout(loaded)

        def solve(pan: Floats, dispersed: Floats) -> Solved:
            if loaded.model and loaded.paper_step_px:
                work = partial(_in_paper_layout, loaded.model, pan, dispersed, step_px)
                return Solved(on_device(loaded.solver.device, work))
            curve = Dispersion.uniform(step_px, unshifted_nm=PAPER_BANDS.first_nm)
            return _reconstructed(loaded.solver, curve, pan, dispersed)

        def score(bands: Floats) -> Scores:
            found = resampled(bands, wavelengths_nm, BENCHMARK_BANDS_NM)
            return Scores.of(found, truth, peak, lit_share=0)

        own_bands = resampled(truth, BENCHMARK_BANDS_NM, wavelengths_nm)
        return Task(paper_light(own_bands, step_px), solve, score)


def _layout(loaded: LoadedSolver) -> tuple[tuple[float, ...], int]:
    """A method's bands and step. With 21 bands, 3 px best matches the benchmark's total shift."""
    if loaded.model and loaded.paper_step_px:
        return loaded.model.wavelengths_nm, loaded.paper_step_px
    return PAPER_BANDS.centres_nm, _OUR_STEP_PX


Protocol = RigProtocol | PaperProtocol


def costs(rules: Protocol, solvers: Sequence[LoadedSolver]) -> list[Candidate]:
    scene = simulated_scene(
        "chart", _COUNTED_SIDE_PX, _COUNTED_SIDE_PX + rules.unseen_columns, rules.bands
    )

    def run(loaded: LoadedSolver) -> None:
        (task,) = rules.tasks(scene, [loaded])
        task.solve(task.light.pan, task.light.dispersed)

    return [costed(loaded, run) for loaded in solvers]
