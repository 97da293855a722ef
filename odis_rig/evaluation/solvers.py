"""The methods under test: their names, their networks, and what those cost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torch.utils.flop_counter import FlopCounterMode

from odis_rig.compute.processor import choose_device
from odis_rig.core.errors import InputError
from odis_rig.core.method import Method, Solver
from odis_rig.evaluation.results import Candidate
from odis_rig.pdaun.weights import MODEL_FOLDER, WEIGHTS_NAME, Model, load_weights


@dataclass(frozen=True)
class LoadedSolver:
    name: str
    solver: Solver
    model: Model | None
    """The eager network, on the CPU."""

    @property
    def paper_step_px(self) -> int | None:
        """The step of the paper's layout, for a network that works in no other."""
        if self.model is None or self.model.card.architecture.family != "paper":
            return None
        return self.model.card.optics.paper_step_px


def load_solvers(solvers: Sequence[Solver]) -> list[LoadedSolver]:
    solvers = list(dict.fromkeys(solvers))
    names = [_name(solver, in_full=False) for solver in solvers]
    names = [
        _name(solver, in_full=names.count(name) > 1)
        for solver, name in zip(solvers, names, strict=True)
    ]
    if not 0 < len(set(names)) == len(names):
        raise InputError("Give one or more methods or models, and each of them only once.")
    return [LoadedSolver(name, one, _model(one)) for name, one in zip(names, solvers, strict=True)]


def costed(loaded: LoadedSolver, run: Callable[[LoadedSolver], object]) -> Candidate:
    """Count the FLOPs that the network's modules spend in `run`, and none of the solver's."""
    if loaded.model is None:
        return Candidate(name=loaded.name)
    eager = replace(loaded.solver, model=_weights(loaded.solver))  # TorchScript hides them
    with FlopCounterMode(display=False) as counter:
        run(replace(loaded, solver=eager))
    counts = counter.get_flop_counts()
    outermost = [name for name in counts if name != "Global" and "." not in name]
    return Candidate(
        name=loaded.name,
        model=loaded.model.name,
        parameters=sum(weight.numel() for weight in loaded.model.network.parameters()),
        gflops=sum(sum(counts[name].values()) for name in outermost) / 1e9,
    )


def _name(solver: Solver, *, in_full: bool) -> str:
    if solver.model is None:
        return solver.name
    path = Path(solver.model)
    return str(path) if in_full else str(Path(path.parent.name, path.name))


def _weights(solver: Solver) -> Path:
    return Path(solver.model or MODEL_FOLDER / WEIGHTS_NAME)


def _model(solver: Solver) -> Model | None:
    if solver.preview:
        raise InputError("A preview is binned, so it cannot be scored. Use a full method.")
    solver.check_for_pairs()
    choose_device(solver.device)
    return load_weights(_weights(solver)) if solver.method == Method.pdaun else None
