"""The paper's section 5.1: ODIS and coded-aperture cameras on one scene, through one solver."""

import time
from collections import deque
from collections.abc import Sequence

import numpy as np
import torch

from odis_rig.analysis.metrics import psnr_db
from odis_rig.core.bands import BAND_CENTRES_NM, BAND_COUNT
from odis_rig.core.training import READ_NOISE_E
from odis_rig.core.values import Floats
from odis_rig.evaluation.cameras import (
    CAMERAS,
    ODIS_IN_EQUAL_TIME,
    PROTOTYPE_STEP_PX,
    Camera,
    coded_light,
    mask_of,
)
from odis_rig.evaluation.common_solver import Frames, Settings, estimates
from odis_rig.evaluation.light import (
    LIGHT_NOTE,
    PAPER_LUX,
    brightest,
    exposed,
    peak_electrons,
)
from odis_rig.evaluation.results import (
    Entrant,
    Evaluation,
    Report,
    SceneFacts,
    Scores,
    Trial,
    unreported,
)
from odis_rig.evaluation.scenes import Scene, Scenes
from odis_rig.optics.coded import CodedFrame

_WATCHED_ROUNDS = 3
_SETTLED_DB = 0.1
_SETTINGS = Settings()


def score_cameras(
    scenes: Scenes,
    *,
    lux: Sequence[float] = (),
    step_px: int = PROTOTYPE_STEP_PX,
    seed: int = 0,
    report: Report = unreported,
) -> Evaluation:
    facts, levels = [SceneFacts.of(scene) for scene in scenes], tuple(lux or PAPER_LUX)
    trials = []
    for scene in scenes:
        for level in levels:
            for camera in CAMERAS:
                trials.append(camera_trial(camera, scene, level, step_px, seed))
                report(trials[-1], len(facts) * len(levels) * len(CAMERAS))
    return Evaluation(
        protocol="systems",
        seed=seed,
        scenes=tuple(facts),
        lux=levels,
        entrants=tuple(Entrant(name=camera.name) for camera in CAMERAS),
        notes=_notes(step_px),
        trials=tuple(trials),
    )


def operator_of(camera: Camera, mask: Floats, columns: int, step_px: int) -> CodedFrame:
    passed = torch.from_numpy(mask) * camera.coded_share
    if camera.undoes_dispersion:
        return CodedFrame(passed.unfold(1, columns, step_px).transpose(0, 1), 0)
    return CodedFrame(passed.expand(BAND_COUNT, -1, -1), step_px)


def camera_trial(
    camera: Camera,
    scene: Scene,
    lux: float,
    step_px: int = PROTOTYPE_STEP_PX,
    seed: int = 0,
    settings: Settings = _SETTINGS,
) -> Trial:
    truth = scene.sampled(BAND_CENTRES_NM)
    truth /= brightest(truth.sum(0))
    frames = _frames(camera, truth, peak_electrons(lux), step_px, seed)
    started_s = time.perf_counter()
    earlier, *_, last = deque(estimates(frames, settings), _WATCHED_ROUNDS + 1)
    seconds = time.perf_counter() - started_s
    scores = Scores.of(last.numpy(), truth)
    drift_db = scores.psnr_db - psnr_db(earlier.numpy(), truth)
    warning = f"The solver had not settled: its last rounds moved PSNR by {drift_db:+.2f} dB."
    return Trial(
        scene=scene.name,
        lux=lux,
        entrant=camera.name,
        seconds=seconds,
        scores=scores,
        warnings=(warning,) * (abs(drift_db) > _SETTLED_DB),
    )


def _frames(camera: Camera, truth: Floats, peak_e: float, step_px: int, seed: int) -> Frames:
    mask = mask_of(camera, truth.shape[1:], step_px, seed)
    rng = np.random.default_rng([seed, 1])
    # PAN is drawn first, so that cameras with the same PAN arm get the very same frame.
    pan, coded = (
        torch.from_numpy(exposed(peak_e * light, rng) / peak_e)
        for light in (camera.pan_share * truth.sum(0), coded_light(camera, mask, truth, step_px))
    )
    operator = operator_of(camera, mask, truth.shape[2], step_px)
    return Frames(operator, coded, camera.pan_share, pan, 1 / peak_e, READ_NOISE_E / peak_e)


def _notes(step_px: int) -> tuple[str, ...]:
    return (
        LIGHT_NOTE,
        "Each frame is exposed for 500 ms, so ODIS takes twice as long as the others. In the row "
        f'"{ODIS_IN_EQUAL_TIME.name}" its two frames get 250 ms each, and the prism moves at once.',
        "A PAN camera halves the light of both arms. CASSI's mask is random, binary and half open; "
        f"PMVIS's passes 1/{BAND_COUNT}. Nothing else loses light, blurs or misregisters.",
        f"Every disperser moves each of {BAND_COUNT} bands by {step_px} px more than the last. "
        "Outside the field is dark, and the sensor takes in all the dispersed light.",
        "One solver, trained on nothing, serves all cameras, and knows their masks and their "
        "noise. Trained networks score higher, and may order close cameras differently.",
    )
