"""One camera on one scene: its mask, its operator, its frames, and the common solver's score."""

import time
from collections import deque

import numpy as np
import torch

from odis_rig.analysis.metrics import psnr_db
from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.values import Floats
from odis_rig.evaluation.cameras import PROTOTYPE_STEP_PX, CameraDesign
from odis_rig.evaluation.common_solver import CommonSolverSettings, Frames, estimates
from odis_rig.evaluation.results import Scores, Trial
from odis_rig.files.cubes.data_sets import Scene
from odis_rig.optics.coded import CodedFrame
from odis_rig.optics.render import exposed, peak_electrons, reference_level, sensor_variance

_PMVIS_STAGGER = 8
"""The openings shift by this many bands per row, which arranges them almost hexagonally."""
_WATCHED_ROUNDS = 3
_SETTLED_DB = 0.1
_SETTINGS = CommonSolverSettings()


def mask_of(camera: CameraDesign, shape: tuple[int, ...], step_px: int, seed: int) -> Floats:
    """The mask for a scene of (rows, columns). Behind a disperser, it has to be wider."""
    rows, columns = shape
    columns += camera.undoes_dispersion * step_px * (PAPER_BANDS.count - 1)
    if camera.mask == "random":
        return (np.random.default_rng(seed).random((rows, columns)) < 0.5).astype(np.float32)
    if camera.mask == "open":
        return np.ones((rows, columns), np.float32)
    cells = np.add.outer(_PMVIS_STAGGER * np.arange(rows), np.arange(columns) // step_px)
    return np.asarray(cells % PAPER_BANDS.count == 0, np.float32)


def operator_of(camera: CameraDesign, mask: Floats, columns: int, step_px: int) -> CodedFrame:
    passed = torch.from_numpy(mask) * camera.coded_share
    if camera.undoes_dispersion:
        return CodedFrame(passed.unfold(1, columns, step_px).transpose(0, 1), 0)
    return CodedFrame(passed.expand(PAPER_BANDS.count, -1, -1), step_px)


def camera_trial(
    camera: CameraDesign,
    scene: Scene,
    lux: float,
    step_px: int = PROTOTYPE_STEP_PX,
    seed: int = 0,
    settings: CommonSolverSettings = _SETTINGS,
) -> Trial:
    truth = scene.sampled(PAPER_BANDS.centres_nm)
    truth /= reference_level(truth.sum(0))
    frames = _frames(camera, truth, peak_electrons(lux), step_px, seed)
    started_s = time.perf_counter()
    earlier, *_, last = deque(estimates(frames, settings), _WATCHED_ROUNDS + 1)
    seconds = time.perf_counter() - started_s
    scores = Scores.of(last.numpy(), truth)
    drift_db = scores.psnr_db - psnr_db(earlier.numpy(), truth)
    warning = f"The solver had not converged: its last rounds changed PSNR by {drift_db:+.2f} dB."
    return Trial(
        scene=scene.name,
        lux=lux,
        entrant=camera.name,
        seconds=seconds,
        scores=scores,
        warnings=(warning,) * (abs(drift_db) > _SETTLED_DB),
    )


def _frames(camera: CameraDesign, truth: Floats, peak_e: float, step_px: int, seed: int) -> Frames:
    mask = mask_of(camera, truth.shape[1:], step_px, seed)
    operator = operator_of(camera, mask, truth.shape[2], step_px)
    rng, variance = np.random.default_rng([seed, 1]), sensor_variance(peak_e)
    # PAN is drawn first, so that cameras with the same PAN arm get the very same frame.
    lights = camera.pan_share * truth.sum(0), operator.forward(torch.from_numpy(truth)).numpy()
    pan, coded = (torch.from_numpy(exposed(light, variance, rng)) for light in lights)
    return Frames(operator, coded, camera.pan_share, pan, variance)
