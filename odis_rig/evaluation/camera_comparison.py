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
    """Score ODIS and coded-aperture cameras on simulated frames of the same scenes.

    Parameters
    ----------
    scenes : SceneChoice, optional
        The true cubes. The default is the simulator's still life. They are binned to at most
        256 px, unless the choice has its own ``size_px``.
    lux : sequence of float, optional
        The light levels, from 0.1 to 100,000 lux. The default is 141, 35, 18, 9, 4 and 2 lux.
    step_px : int, default 3
        The shift per band of every camera's disperser, from 1 to 8 px.
    seed : int, default 0
        The seed of the noise and of the random masks.
    report : callable, optional
        It is called as ``report(trial, total)`` after each trial.

    Returns
    -------
    Evaluation
        One trial for each scene, light level and camera.

    Raises
    ------
    OdisError
        If a scene cannot be used, or an option is out of its range.

    Notes
    -----
    This follows section 5.1 of the ODIS paper. The cameras get these shares of the light of one
    exposure:

    ================  ===========  =========
    Camera            Coded frame  PAN frame
    ================  ===========  =========
    SD-CASSI          1/2          none
    SD-CASSI + PAN    1/4          1/2
    DD-CASSI + PAN    1/4          1/2
    PMVIS + PAN       1/42         1/2
    ODIS              1            1
    ODIS, equal time  1/2          1/2
    ================  ===========  =========

    ODIS takes two exposures where the others take one, so the last row splits one exposure
    between its two frames. One untrained solver serves all cameras. It fits a brightness times
    a smooth colour, with total-variation priors that follow each camera's noise. The paper
    trains a network for each camera, so compare the order of the cameras and not the values.
    Another seed changes the difference between two cameras by up to about 0.2 dB.

    Examples
    --------
    >>> scenes = odis.SceneChoice("sample.hdr")
    >>> evaluation = odis.compare_cameras(scenes, lux=[20])  # doctest: +SKIP
    >>> evaluation.mean(20, "ODIS").scores.psnr_db  # doctest: +SKIP
    """
    if step_px not in range(1, _LARGEST_STEP_PX + 1):
        raise InputError(
            f"`step_px=` must be a whole number from 1 to {_LARGEST_STEP_PX}, not {step_px}."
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
        f'"{ODIS_IN_EQUAL_TIME.name}" its frames get 250 ms each, and the prism moves instantly.',
        "A PAN camera halves the light of both arms. CASSI's mask is random, binary and half open; "
        f"PMVIS's passes 1/{PAPER_BANDS.count}. Nothing else loses light, blurs or misregisters.",
        f"Every disperser shifts the {PAPER_BANDS.count} bands by {step_px} px per band. There is "
        "no light outside the field, and the sensor receives all the dispersed light.",
        "One untrained solver is used for all cameras, and is given their masks and their noise. "
        "Trained networks score higher, and may rank cameras with similar scores differently.",
    )
