"""Methods scored on the same frames of known scenes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.errors import InputError
from odis_rig.core.method import Method, Solver
from odis_rig.core.optics import PAPER_OPTICS, Optics
from odis_rig.evaluation.results import Evaluation, SceneFacts, TrialListener
from odis_rig.evaluation.scenes import SceneChoice, light_levels
from odis_rig.files.geometry_file import read_optics
from odis_rig.store.profiles import choose_profile

USUAL_METHODS = (Method.auto, Method.guided)
_BENCHMARK_NOTE = (
    "A .mat file of 256 × 256 × 28 with no wavelengths is assumed to be a KAIST test scene, from "
    "453.3 to 648.1 nm. If it is not one, state its wavelengths."
)


def evaluate_methods(
    scenes: SceneChoice | None = None,
    solvers: Sequence[Solver] = tuple(map(Solver, USUAL_METHODS)),
    *,
    lux: Sequence[float] = (),
    protocol: Literal["rig", "paper"] | None = None,
    dispersion: Path | str | None = None,
    profile: Path | str | None = None,
    seed: int = 0,
    report: TrialListener = lambda *_: None,
) -> Evaluation:
    """Render pairs from true cubes, reconstruct them with each method, and score the results.

    Parameters
    ----------
    scenes : SceneChoice, optional
        The true cubes. The default is the simulator's still life and chart.
    solvers : sequence of Solver, optional
        The methods. By default these are the default method and "guided".
    lux : sequence of float, optional
        The light levels, from 0.1 to 100,000 lux. The default is 141, 35, 18, 9, 4 and 2 lux.
        In the "paper" protocol, the default is no noise.
    protocol : {"rig", "paper"}, optional
        How the frames are rendered and scored. The default is "paper" if all scenes have the
        form of the KAIST test scenes and no optics are given, and otherwise "rig".
    dispersion : path, optional
        Your rig's dispersion table or geometry. The default is the curve that one of the models
        was trained for, or else the nominal curve.
    profile : path or str, optional
        A rig's profile, which gives the bands and the nominal curve. By default the bands are
        those of the geometry, or else 21 bands from 450 to 650 nm.
    seed : int, default 0
        The seed of the noise. All methods get the same frames, if they have the same bands.
    report : callable, optional
        It is called as ``report(trial, total)`` after each trial.

    Returns
    -------
    Evaluation
        One trial for each scene, light level and method. A pair that the checks refuse gives a
        trial with no scores.

    Raises
    ------
    OdisError
        If a scene, a model or an option cannot be used, or a solver is a preview. The input is
        checked before the first trial.

    Notes
    -----
    **The "rig" protocol** samples each band at five wavelengths. It renders no blur, tilt or
    variation over the field. The scene's left and right margins lie outside the sensor, but
    their light reaches the dispersed frame. The methods are given the curve, but not the noise.

    **The "paper" protocol** is that of table 3 in the ODIS paper: 28 bands from 453.3 to
    648.1 nm, and no light outside the field. The paper gives neither its step nor its metrics
    in full, so the usual 2 px and the PSNR per band are used. Methods with 21 bands are rendered
    with a step of 3 px, and their cubes are interpolated to the 28 bands. The KAIST form is a
    ``.mat`` file of 256 × 256 × 28 values with no wavelengths. Only files of that form have been
    tested, and not the KAIST scenes themselves.

    **Light levels.** The default levels give 2048, 512, 256, 128, 64 and 32 electrons in the
    brightest PAN pixels. The read noise is 9.29 electrons.

    Examples
    --------
    >>> scenes = odis.SceneChoice(size_px=128, crop="0,40,128,40")
    >>> evaluation = odis.evaluate_methods(scenes, [odis.Solver("guided")], lux=[141])
    >>> [trial.scene for trial in evaluation.trials]
    ['still-life', 'chart']
    >>> evaluation.mean(141, "guided").scores.psnr_db > 15
    True
    """
    if protocol not in (None, "rig", "paper"):
        raise InputError(f"There is no protocol {protocol!r}. Choose rig or paper.")
    scenes, lux = scenes or SceneChoice(), light_levels(lux, seed)
    optics = PAPER_OPTICS if profile is None else choose_profile(profile, simulate=False).optics
    bands, curve = optics.wavelengths, None
    if dispersion is not None:
        curve = read_optics(Path(dispersion), bands=None if profile is None else bands)
        optics = Optics(wavelengths=(bands := curve.bands))
    defaults = list(filter(None, (solver.note_for(bands) for solver in solvers)))
    solvers = [solver.for_bands(bands) for solver in solvers]
    facts, benchmarks = [], []
    for scene in scenes.read(bands=bands):
        facts.append(SceneFacts.of(scene))
        benchmarks.append(scene.is_benchmark)
    protocol = protocol or ("paper" if all(benchmarks) and not (curve or profile) else "rig")
    if protocol == "paper" and curve:
        raise InputError("The paper's protocol has a uniform step. Leave out `dispersion=`.")

    if protocol == "paper" and bands != PAPER_BANDS:
        raise InputError("The paper's protocol has its own bands. Leave out `profile=`.")
    from odis_rig.evaluation import protocols  # these import torch
    from odis_rig.evaluation.solvers import load_solvers
    from odis_rig.optics.render import LIGHT_NOTE, PAPER_LUX

    loaded = load_solvers(solvers)
    rules: protocols.Protocol = protocols.PaperProtocol()
    if protocol == "rig":
        rules = protocols.RigProtocol(curve, optics, loaded, facts)
    levels: Sequence[float | None] = lux or (PAPER_LUX if protocol == "rig" else (None,))
    candidates = protocols.costs(rules, loaded)

    trials = []
    for scene in scenes.read(bands=bands):
        tasks = rules.tasks(scene, loaded)
        for level in levels:
            for solver, task in zip(loaded, tasks, strict=True):
                trials.append(task.trial(scene.name, level, solver.name, seed))
                report(trials[-1], len(facts) * len(levels) * len(loaded))
    notes = defaults + [_BENCHMARK_NOTE] * any(benchmarks) + rules.notes(loaded)
    notes += [protocols.CLAIMS_NOTE] * any(trial.claims for trial in trials)
    return Evaluation(
        protocol=protocol,
        seed=seed,
        scenes=tuple(facts),
        lux=tuple(levels),
        entrants=tuple(candidates),
        notes=(*notes, *[LIGHT_NOTE] * (None not in levels), protocols.COST_NOTE),
        trials=tuple(trials),
    )
