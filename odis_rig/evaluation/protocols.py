"""How a method meets a scene: through a real rig's optics, or as in the paper's table 3."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from odis_rig.core.bands import BAND_CENTRES_NM
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.errors import InputError
from odis_rig.core.method import Solver
from odis_rig.core.training import BENCHMARK_BANDS_NM
from odis_rig.core.values import Floats
from odis_rig.evaluation.contenders import Contender
from odis_rig.evaluation.pairs import Light, as_pair, margins_px, paper_light, rig_light
from odis_rig.evaluation.results import Scores
from odis_rig.evaluation.scenes import Scene, resampled
from odis_rig.pdaun.paper_inference import solve_paper_layout
from odis_rig.reconstruct.pipeline import reconstruct_pair

_BENCHMARK_STEP_PX = 2
_OUR_STEP_PX = 3
_HIGHEST_NORMALISED = 2

Solved = tuple[Floats, Sequence[str]]
"""The bands, and the verdict's warnings."""


class Task(NamedTuple):
    light: Light
    solve: Callable[[Floats, Floats], Solved]
    score: Callable[[Floats], Scores]


def _as_users_do(solver: Solver, curve: Dispersion, pan: Floats, dispersed: Floats) -> Solved:
    cube = reconstruct_pair(as_pair(pan, dispersed, curve), solver)
    return cube.bands, cube.metadata.verdict.messages("warning") if cube.metadata.verdict else ()


@dataclass(frozen=True)
class RigProtocol:
    curve: Dispersion
    curve_name: str

    @property
    def unseen_columns(self) -> int:
        return sum(margins_px(self.curve))

    def tasks(self, scene: Scene, contenders: Sequence[Contender]) -> list[Task]:
        for contender in contenders:
            if contender.paper_step_px:
                raise InputError(
                    f"{contender.name} was trained for the paper's layout, and not for a rig's "
                    "curve. Score it with --protocol paper."
                )
        light = rig_light(scene, self.curve)
        score = partial(Scores.of, truth=light.bands)
        return [
            Task(light, partial(_as_users_do, one.solver, self.curve), score) for one in contenders
        ]

    def notes(self, contenders: Sequence[Contender]) -> list[str]:
        return [
            f"Frames are rendered every 2 nm through {self.curve_name}, with no blur. "
            f"{self.unseen_columns} columns of each scene lie outside the sensor, and light it. "
            "The methods are given the curve, but not the noise.",
            "PSNR and SSIM are means over the bands, with the true cube's peak at 1. SAM is over "
            "the pixels above 5% of the brightest.",
        ]


class PaperProtocol:
    unseen_columns = 0

    def tasks(self, scene: Scene, contenders: Sequence[Contender]) -> list[Task]:
        truth = scene.sampled(BENCHMARK_BANDS_NM)
        peak = 1.0 if scene.is_benchmark and truth.max() < _HIGHEST_NORMALISED else None
        return [self._task(contender, truth, peak) for contender in contenders]

    def notes(self, contenders: Sequence[Contender]) -> list[str]:
        notes = [
            "The protocol of the paper's table 3: 28 bands from 453.3 to 648.1 nm, the paper's "
            "equations 1 and 2, and no noise unless --lux is given. The paper states neither its "
            f"step nor its metrics. We take the benchmark's usual {_BENCHMARK_STEP_PX} px, PSNR "
            "and SSIM for each band (with a peak of 1 for scenes of the KAIST test form, and "
            "otherwise the cube's own), and SAM over all pixels that are not black."
        ]
        for contender in contenders:
            wavelengths_nm, step_px = _layout(contender)
            if (wavelengths_nm, step_px) != (BENCHMARK_BANDS_NM, _BENCHMARK_STEP_PX):
                notes.append(
                    f"{contender.name} cannot follow that exactly. Its frames are rendered from "
                    f"its own {len(wavelengths_nm)} bands with a step of {step_px} px, and its "
                    "cube is interpolated to the 28 for scoring."
                )
        return notes

    def _task(self, contender: Contender, truth: Floats, peak: float | None) -> Task:
        wavelengths_nm, step_px = _layout(contender)

        def solve(pan: Floats, dispersed: Floats) -> Solved:
            if contender.model and contender.paper_step_px:
                return solve_paper_layout(contender.model, pan, dispersed, step_px), ()
            curve = Dispersion.uniform(step_px, unshifted_nm=BAND_CENTRES_NM[0])
            return _as_users_do(contender.solver, curve, pan, dispersed)

        def score(bands: Floats) -> Scores:
            found = resampled(bands, wavelengths_nm, BENCHMARK_BANDS_NM)
            return Scores.of(found, truth, peak, lit_share=0)

        own_bands = resampled(truth, BENCHMARK_BANDS_NM, wavelengths_nm)
        return Task(paper_light(own_bands, step_px), solve, score)


def _layout(contender: Contender) -> tuple[tuple[float, ...], int]:
    """Of whole steps, 3 px spreads our bands most nearly as far as 2 px does the benchmark's."""
    if contender.model and contender.paper_step_px:
        return contender.model.wavelengths_nm, contender.paper_step_px
    return BAND_CENTRES_NM, _OUR_STEP_PX
