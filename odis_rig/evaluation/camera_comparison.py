"""The paper's section 5.1: ODIS and coded-aperture cameras on one scene, through one solver."""

from collections.abc import Sequence
from dataclasses import replace

from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.errors import InputError
from odis_rig.evaluation.cameras import (
    CAMERAS,
    ODIS_IN_EQUAL_TIME,
    PROTOTYPE_STEP_PX,
)
from odis_rig.evaluation.results import Candidate, Evaluation, SceneFacts, TrialListener
from odis_rig.evaluation.scenes import SceneChoice, light_levels

_LARGEST_STEP_PX = 8
_SIZE_PX = 256


def compare_cameras(
    scenes: SceneChoice | None = None,
    *,
    lux: Sequence[float] = (),
    step_px: int = PROTOTYPE_STEP_PX,
    seed: int = 0,
    report: TrialListener = lambda *_: None,
) -> Evaluation:
    """Score ODIS and coded-aperture cameras through one solver, on scenes binned to 256 px."""
    if step_px not in range(1, _LARGEST_STEP_PX + 1):
        raise InputError(
            f"`step_px=` must be from 1 to {_LARGEST_STEP_PX} whole px, not {step_px}."
        )
    scenes, lux, step_px = scenes or SceneChoice(), light_levels(lux, seed), int(step_px)
    if scenes.size_px is None:
        scenes = replace(scenes, size_px=_SIZE_PX)
    facts = [SceneFacts.of(scene) for scene in scenes.read(["still-life"])]

    from odis_rig.evaluation.camera_trials import camera_trial  # these import torch
    from odis_rig.optics.render import LIGHT_NOTE, PAPER_LUX

    levels = tuple(lux or PAPER_LUX)
    trials = []
    for scene in scenes.read(["still-life"]):
        for level in levels:
            for camera in CAMERAS:
                trials.append(camera_trial(camera, scene, level, step_px, seed))
                report(trials[-1], len(facts) * len(levels) * len(CAMERAS))
    return Evaluation(
        protocol="systems",
        seed=seed,
        scenes=tuple(facts),
        lux=levels,
        entrants=tuple(Candidate(name=camera.name) for camera in CAMERAS),
        notes=(LIGHT_NOTE, *_notes(step_px)),
        trials=tuple(trials),
    )


def _notes(step_px: int) -> tuple[str, ...]:
    return (
        "Each frame is exposed for 500 ms, so ODIS takes twice as long as the others. In the row "
        f'"{ODIS_IN_EQUAL_TIME.name}" its two frames get 250 ms each, and the prism moves at once.',
        "A PAN camera halves the light of both arms. CASSI's mask is random, binary and half open; "
        f"PMVIS's passes 1/{PAPER_BANDS.count}. Nothing else loses light, blurs or misregisters.",
        f"Every disperser moves each of {PAPER_BANDS.count} bands by {step_px} px more than "
        "the last. "
        "Outside the field is dark, and the sensor takes in all the dispersed light.",
        "One solver, trained on nothing, serves all cameras, and knows their masks and their "
        "noise. Trained networks score higher, and may order close cameras differently.",
    )
