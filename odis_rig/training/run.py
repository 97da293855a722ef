"""One run on a user's cubes, from reading them to the weights' file."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from filelock import FileLock, Timeout
from pydantic import ValidationError

from odis_rig import __version__
from odis_rig.compute.processor import layer_dtype
from odis_rig.core.errors import InputError, OdisError, OutputError
from odis_rig.core.values import Floats, Record
from odis_rig.files.atomic import (
    atomic_output,
    delete_folder,
    make_folder,
    refuse_existing,
    write_text,
)
from odis_rig.pdaun.network import Pdaun
from odis_rig.pdaun.paper import PaperPdaun
from odis_rig.pdaun.weights import Model, ModelCard, Network, build_network, placed, weights_file
from odis_rig.training import checks
from odis_rig.training.checks import Kind, ModelCheck, Score
from odis_rig.training.compact import (
    PAN_SCENE_SIZE,
    PAN_SCENES,
    pan_objective,
    stage_objective,
)
from odis_rig.training.examples import Examples, write_example
from odis_rig.training.loop import DIVERGED, Objective, fit
from odis_rig.training.paper import draw_crop, paper_objective, paper_psnr_db
from odis_rig.training.presets import TrainingPlan
from odis_rig.training.processes import Processes
from odis_rig.training.rigs import scene_size
from odis_rig.training.sources import Source, TrainingCubes, mixed, simulated, store_cube, synthetic

MODEL_NAME = "model.safetensors"
_WORK_NAME = "unfinished-training"
_CONFIGURATION_NAME = "order.json"
_HELD_OUT_EVERY = 10
_FROM_SCRATCH = {"compact": "the shipped model", "paper": "the untrained network"}

Watch = Callable[[str, int, int, float | None], None]
"""A callback that gets a phase's name, its steps done, its total steps, and any loss."""


class RunConfiguration(Record):
    """What must be the same when a run is resumed."""

    plan: TrainingPlan
    cubes: tuple[str, ...]
    start: str


class Trained(NamedTuple):
    """This is the result of `train_model`.

    Attributes
    ----------
    model : Path
        The new ``model.safetensors``. Use it as ``Solver(model=...)``.
    parameters : int
        The number of the network's parameters.
    held_out : tuple of str
        The names of the cubes that were not trained on.
    psnr_db : tuple of two float, or None
        The PSNR on the held-out cubes before and after training, in dB. It is None if there
        was only one cube.
    checks : tuple of ModelCheck
        The scores before and after training, for each kind of scene.
    compared_with : str
        The name of the model that gave the scores before training.
    error_scale : float
        The factor, 1 or more, by which the new model's expected error is widened.
    """

    model: Path
    parameters: int
    held_out: tuple[str, ...]
    psnr_db: tuple[float, float] | None
    checks: tuple[ModelCheck, ...]
    compared_with: str
    error_scale: float


class TrainingRun:
    """One training run. It keeps its working files beside the model until the model is written."""

    def __init__(
        self,
        configuration: RunConfiguration,
        start: Model | None,
        read_cube: Callable[[Path], Floats],
        folder: Path,
        watch: Watch,
        *,
        resume: bool,
        overwrite: bool,
    ) -> None:
        self._configuration, self._plan, self._start = configuration, configuration.plan, start
        self._read_cube, self._watch = read_cube, watch
        self._resume, self._overwrite, self._processes = resume, overwrite, Processes()
        self._model, self._work = folder / MODEL_NAME, folder / _WORK_NAME
        count = len(configuration.cubes)
        self._paths = [self._work / f"cube-{index}.npy" for index in range(count)]
        self._held_out = range(count - 1, 0, -_HELD_OUT_EVERY)

    def attempt(self, processes: Processes) -> Trained | None:
        """Run the training. A second attempt, on another device, resumes from the checkpoint."""
        self._processes, is_ready = processes, False
        with ExitStack() as held:
            try:
                if processes.is_first:
                    held.enter_context(_locked(self._model))
                    self._prepare()
                else:
                    self._watch = lambda *_: None
                is_ready = self._resume = True
            finally:
                is_ready = processes.synchronise(is_ready)
            trained = self._train() if is_ready else None
        return trained if processes.is_first else None

    def _prepare(self) -> None:
        """Set up the work folder. The configuration is written last, to mark it as complete."""
        record = self._work / _CONFIGURATION_NAME
        if self._resume and record.exists():
            self._check_same(record)
            return
        if record.exists() and not self._overwrite:
            raise OutputError(
                f"{self._work.parent} holds an unfinished run. Continue it with `resume=True`, or "
                "start again with `overwrite=True`."
            )
        refuse_existing(self._model, self._overwrite)
        _discard(self._work)
        make_folder(self._work)
        try:
            for index, source in enumerate(self._configuration.cubes):
                store_cube(self._read_cube(Path(source)), self._paths[index])
                self._watch("Reading cubes", index + 1, len(self._paths), None)
        except BaseException:
            _discard(self._work)
            raise
        write_text(self._configuration.model_dump_json(indent=2), record, overwrite=True)

    def _train(self) -> Trained | None:
        start, plan = self._start, self._plan
        torch.manual_seed(plan.seed)
        network = deepcopy(start.network) if start else build_network(plan.architecture)
        placed(network, self._processes.device, torch.float32)
        untrained = deepcopy(network)
        kept = [path for index, path in enumerate(self._paths) if index not in self._held_out]
        bands_nm = plan.wavelengths_nm
        source = mixed(
            TrainingCubes(kept).crop, synthetic(bands_nm, plan.optics.bands), plan.synthetic_share
        )
        if isinstance(network, PaperPdaun):
            objective = paper_objective(network, source, plan)
        else:
            if start is None:
                self._train_pan_denoiser(network, source)
            objective = stage_objective(network, self._examples(network, source), plan)
        self._fit(objective, "Training", "network")
        self._processes.synchronise()
        return self._finish(untrained, network) if self._processes.is_first else None

    def _check_same(self, record: Path) -> None:
        try:
            is_same = (
                RunConfiguration.model_validate_json(record.read_bytes()) == self._configuration
            )
        except ValidationError:
            is_same = False
        if not is_same:
            raise InputError(
                f"The unfinished run had other cubes or options, which {record} lists. Repeat "
                "them, or start again with `overwrite=True`."
            )

    def _fit(self, objective: Objective, phase: str, name: str) -> None:
        def report(step: int, loss: float) -> None:
            self._watch(phase, step, objective.steps, loss)

        fit(objective, self._work / f"{name}.checkpoint", self._plan.seed, self._processes, report)

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._plan.seed, spawn_key=purpose))

    def _train_pan_denoiser(self, network: Pdaun, source: Source) -> None:
        rng, steps = self._rng(1), 2 * self._plan.steps
        frames = [source(PAN_SCENE_SIZE, rng).sum(0) for _ in range(min(PAN_SCENES, steps))]
        objective = pan_objective(network.pan_denoiser, frames, self._plan.optics, steps)
        self._fit(objective, "Training the PAN denoiser", "pan")

    def _examples(self, network: Pdaun, source: Source) -> Examples:
        plan, processes = self._plan, self._processes
        count = min(plan.examples, plan.steps * plan.batch_size * processes.size)
        # Earlier versions kept other forms of these under other names, which are not read.
        paths = [self._work / f"example-{number}.safetensors" for number in range(count)]
        denoiser = deepcopy(network.pan_denoiser).to(layer_dtype(processes.device))
        for number in range(processes.rank, count, processes.size):
            if not paths[number].exists():
                rng = self._rng(2, number)
                scene = source(scene_size(plan.crop_px, plan.optics), rng)
                write_example(scene, denoiser, rng, paths[number], plan.optics)
            self._watch("Solving training captures", number + 1, count, None)
        processes.synchronise()
        return Examples(paths)

    def _unseen(self) -> dict[Kind, Source]:
        bands_nm = self._plan.wavelengths_nm
        sources: dict[Kind, Source] = {}
        if self._held_out:
            sources["held-out"] = TrainingCubes(
                [self._paths[index] for index in self._held_out]
            ).crop
        sources["synthetic"] = synthetic(bands_nm, self._plan.optics.bands)
        sources["simulator"] = simulated(bands_nm, self._work, self._plan.optics.bands)
        return sources

    def _scores(
        self, network: Network, card: ModelCard | None, unseen: dict[Kind, Source], phase: str
    ) -> list[Score]:
        """Score the network on each source. With no card, a compact one is the shipped model."""
        plan, device = self._plan, self._processes.device

        def rngs(first: int) -> Iterator[np.random.Generator]:
            for number in range(first, first + checks.PAIRS):
                yield self._rng(0, number)
                self._watch(phase, number + 1, len(unseen) * checks.PAIRS, None)

        weights = None
        if card and isinstance(network, Pdaun):
            _save(network, card, weights := self._work / "checked.safetensors")
        scores = []
        for (kind, source), first in zip(unseen.items(), itertools.count(0, checks.PAIRS)):
            if isinstance(network, PaperPdaun):
                crops = (draw_crop(source, plan, rng) for rng in rngs(first))
                scores.append(Score(paper_psnr_db(network, crops, device)))
            else:  # a model that was trained for one light level can be used at any
                lux = plan.optics.lux if kind == "held-out" else None
                optics = plan.optics.model_copy(update={"lux": lux})
                scores.append(checks.score_weights(weights, source, optics, rngs(first), device))
        return scores

    def _finish(self, untrained: Network, network: Network) -> Trained:
        card = ModelCard(architecture=self._plan.architecture, optics=self._plan.optics)
        unseen, old_card = self._unseen(), self._start.card if self._start else None
        before = self._scores(untrained, old_card, unseen, "Checking the old model")
        after = self._scores(network, card, unseen, "Checking the new model")
        if not all(math.isfinite(score.psnr_db) for score in after):
            raise OdisError(DIVERGED)
        found = tuple(map(ModelCheck.of, unseen, before, after))
        names = [Path(name).name for name in self._configuration.cubes]
        trained = Trained(
            self._model,
            sum(weight.numel() for weight in network.parameters()),
            tuple(names[index] for index in self._held_out),
            found[0].psnr_db if self._held_out else None,
            found,
            self._start.name if self._start else _FROM_SCRATCH[self._plan.architecture.family],
            checks.error_scale(before, after),
        )
        facts = self._plan.model_dump(mode="json", exclude={"architecture", "optics"})
        facts |= {
            "synthetic": self._plan.synthetic_share,
            "processes": self._processes.size,
            "start": self._configuration.start,
            "cubes": names,
            "held_out": list(trained.held_out),
            "checks": [check.model_dump(mode="json") for check in found],
            "odis": __version__,
            "torch": str(torch.__version__),
        }
        card = card.model_copy(update={"error_scale": trained.error_scale, "training": facts})
        _save(network, card, self._model)
        _discard(self._work)
        return trained


def _save(network: Network, card: ModelCard, path: Path) -> None:
    with atomic_output(path, overwrite=True) as stream:
        stream.write(weights_file(network.state_dict(), card))


def _discard(folder: Path) -> None:
    with suppress(OSError):
        delete_folder(folder)


@contextmanager
def _locked(model: Path) -> Iterator[None]:
    """Lock the output folder. The operating system releases the lock if the process dies."""
    make_folder(model.parent)
    refuse_existing(model, overwrite=True)
    path = model.with_name(".training.lock")
    lock = FileLock(path)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise OutputError(
            f"Another training is running in {model.parent}. Wait for it to finish, stop it with "
            "Ctrl-C in its window, or choose another folder."
        ) from None
    except OSError as error:
        raise OutputError(f"Cannot lock {path}: {error.strerror}. Choose another folder.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows keeps an open file, and filelock deletes it there
            path.unlink()
        lock.release()
