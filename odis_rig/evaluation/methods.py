"""Methods scored on the same frames of known scenes."""

import time
from collections.abc import Sequence
from typing import Literal

from odis_rig.core.dispersion import Dispersion
from odis_rig.core.errors import InputError, UnsoundPairError
from odis_rig.core.method import Solver
from odis_rig.evaluation.contenders import Contender, contenders, costed
from odis_rig.evaluation.light import LIGHT_NOTE, PAPER_LUX
from odis_rig.evaluation.pairs import sensor_columns
from odis_rig.evaluation.protocols import PaperProtocol, RigProtocol, Task
from odis_rig.evaluation.results import Entrant, Evaluation, Report, SceneFacts, Trial, unreported
from odis_rig.evaluation.scenes import Scenes, simulated_scene
from odis_rig.store.calibrations import nominal_dispersion

ProtocolName = Literal["rig", "paper"]
_COUNTED_SIDE_PX = 256
_COST_NOTE = (
    f"GFLOPs are for {_COUNTED_SIDE_PX} × {_COUNTED_SIDE_PX} px: the network's convolutions and "
    "matrix products, at two operations to a multiply-add (many papers count one). They leave out "
    "FFTs, factorisations, resampling, element-wise work, and the guided solver that starts the "
    "compact network. Seconds are the whole reconstruction of one pair, by the clock."
)
_BENCHMARK_NOTE = (
    "A .mat of 256 × 256 × 28 with no wavelengths is taken for a KAIST test scene, of 453.3 to "
    "648.1 nm. If it is not one, give --wavelengths."
)


def score_methods(
    scenes: Scenes,
    solvers: Sequence[Solver],
    *,
    lux: Sequence[float] = (),
    protocol: ProtocolName | None = None,
    curve: Dispersion | None = None,
    seed: int = 0,
    report: Report = unreported,
) -> Evaluation:
    """All the input is checked before the first trial."""
    field = contenders(solvers)
    facts, benchmarks = [], []
    for scene in scenes:
        facts.append(SceneFacts.of(scene))
        benchmarks.append(scene.is_benchmark)
    protocol = protocol or ("paper" if all(benchmarks) and not curve else "rig")
    if protocol == "paper" and curve:
        raise InputError("The paper's protocol has a uniform step. Leave out --dispersion.")
    rules = _rig_protocol(curve, field) if protocol == "rig" else PaperProtocol()
    if isinstance(rules, RigProtocol):
        for one in facts:
            sensor_columns(one.name, one.columns, rules.curve)
    levels: Sequence[float | None] = lux or (PAPER_LUX if protocol == "rig" else (None,))
    entrants = _entrants(field, rules)

    trials = []
    for scene in scenes:
        tasks = rules.tasks(scene, field)
        for level in levels:
            for contender, task in zip(field, tasks, strict=True):
                trials.append(_trial(task, scene.name, level, contender.name, seed))
                report(trials[-1], len(facts) * len(levels) * len(field))
    notes = [_BENCHMARK_NOTE] * any(benchmarks) + rules.notes(field)
    return Evaluation(
        protocol=protocol,
        seed=seed,
        scenes=tuple(facts),
        lux=tuple(levels),
        entrants=tuple(entrants),
        notes=(*notes, *[LIGHT_NOTE] * (None not in levels), _COST_NOTE),
        trials=tuple(trials),
    )


def _rig_protocol(given: Dispersion | None, field: Sequence[Contender]) -> RigProtocol:
    """The curve that is given, or else the one that a model was trained for."""
    curves = [(given, "the given curve")]
    curves += [
        (one.model.card.optics.dispersion, f"the curve that {one.name} was trained for")
        for one in field
        if one.model
    ]
    for curve, name in curves:
        if curve:
            along_rows = Dispersion(wavelengths_nm=curve.wavelengths_nm, shifts_px=curve.shifts_px)
            return RigProtocol(along_rows, name)
    return RigProtocol(nominal_dispersion(), "the nominal prism's curve")


def _entrants(field: Sequence[Contender], rules: RigProtocol | PaperProtocol) -> list[Entrant]:
    scene = simulated_scene("chart", _COUNTED_SIDE_PX, _COUNTED_SIDE_PX + rules.unseen_columns)

    def run(contender: Contender) -> None:
        (task,) = rules.tasks(scene, [contender])
        task.solve(task.light.pan, task.light.dispersed)

    return [costed(contender, run) for contender in field]


def _trial(task: Task, scene: str, lux: float | None, entrant: str, seed: int) -> Trial:
    frames = task.light.frames(lux, seed)
    started_s = time.perf_counter()
    try:
        bands, warnings = task.solve(*frames)
    except UnsoundPairError as error:
        seconds = time.perf_counter() - started_s
        return Trial(scene=scene, lux=lux, entrant=entrant, seconds=seconds, refusal=str(error))
    return Trial(
        scene=scene,
        lux=lux,
        entrant=entrant,
        seconds=time.perf_counter() - started_s,
        scores=task.score(bands),
        warnings=tuple(warnings),
    )
