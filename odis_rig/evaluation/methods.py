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
    "A .mat of 256 × 256 × 28 with no wavelengths is taken for a KAIST test scene, of 453.3 to "
    "648.1 nm. If it is not one, state its wavelengths."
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
    """Score each solver on rendered pairs, by default at the paper's six light levels.

    Scenes of the KAIST test form get the "paper" protocol, which has no noise unless `lux` is
    given. Others get the "rig" protocol, through the nominal curve or that of `dispersion`, a
    table or a geometry. The bands are those of the geometry or of `profile`, and by default the
    paper's. All the input is checked before the first trial.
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
