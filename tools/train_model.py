"""The training recipe of the shipped PDAUN-2stg.

Put these inputs in a folder WORK. odis_rig/pdaun/model/card.json names each training file, and
docs/reference/model.md gives their sources and terms.

- WORK/spectra: the four .npz files that `REFLECTANCES` and `LAMPS` name.
- WORK/photos: the photographs.
- WORK/cubes: the 12 real scenes, from the CAVE database.
- WORK/held-out: three more, which are clay, hairs and fake_and_real_lemon_slices.
- WORK/start.safetensors: odis_rig/pdaun/model/pdaun-2stg.safetensors of version 0.2.

Then run:

    python tools/train_model.py examples WORK 0 60 --validation
    python tools/train_model.py examples WORK 0 500 --pieces
    python tools/train_model.py polisher WORK 2000 --learning-rate 0.001
    python tools/train_model.py examples WORK 500 3766
    torchrun --nproc-per-node 2 tools/train_model.py stages WORK 2500 --learning-rate 0.0005
    python tools/train_model.py export WORK --start-share 0.2

This takes about an hour on two cores with bfloat16. A few of the solver's settings have changed
since the shipped model's examples were made, so a new run gives a similar model, not the same one.

The weights of version 0.2 had 17,200 steps on 23,883 captures, from the same data without the
specimens. The recipe keeps their PAN denoiser unchanged.

To train from scratch, leave out start.safetensors and first run `pan WORK 12000 --learning-rate
0.0015`. Then train the stages before you make the pieces, because the polisher learns from the
stages' output. Use at least five examples for every three steps of the stages. With one example
for every two steps, they overfit.
"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from compositions import RealScenes
from model_files import export_model, load_materials
from numpy.random import Generator
from polisher_training import polisher_objective, write_piece
from safetensors.torch import load_file, save_file

from odis_rig.compute.processor import CPU, layer_dtype
from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.heap import keep_freed_memory
from odis_rig.core.values import Floats
from odis_rig.files.cubes.data_sets import read_scene
from odis_rig.pdaun.network import Pdaun
from odis_rig.pdaun.stages import unrolled
from odis_rig.pdaun.weights import MODEL_FOLDER, ModelCard, load_weights, placed, weights_file
from odis_rig.training.compact import (
    PAN_SCENE_SIZE,
    PAN_SCENES,
    pan_objective,
    scored_mean,
    squared_error,
    stage_objective,
)
from odis_rig.training.examples import Batch, Examples, read_example, solved, write_solved
from odis_rig.training.loop import fit
from odis_rig.training.materials import log_uniform
from odis_rig.training.presets import PRESETS, Preset
from odis_rig.training.processes import Processes, in_processes
from odis_rig.training.rigs import ANY_OPTICS
from odis_rig.training.specimens import SPECIMEN_SHARE, specimen
from odis_rig.training.synthetic import synthetic_scene
from odis_rig.training.textures import Size

SCENE_SIZE, WIDE_SCENE_SIZE = (192, 512), (128, 1280)
WIDE_SHARE, ENLARGED_SHARE, REAL_SHARE = 0.18, 0.1, 0.55
REAL_SPECTRA = 1500
LENSLESS_SHARE = 0.25
"""The share of synthetic scenes with no lens, without which the polisher would blur every edge."""
REFLECTANCES = ("munsell_matt_1269.npz", "tm30_reflectances_4880.npz", "iset_vrhel_354.npz")
LAMPS = "tm30_lamps_318.npz"
PAN_SEED, TRAINING_SEED, VALIDATION_SEED, STAGES_SEED, POLISHER_SEED = range(10, 15)

Work = Annotated[Path, typer.Argument(help="Holds the inputs, and takes the results.")]
app = typer.Typer(pretty_exceptions_enable=False)


@app.callback()
def set_up() -> None:
    keep_freed_memory()
    torch.manual_seed(0)
    torch.set_flush_denormal(True)


class Scenes:
    """Draws synthetic scenes, and compositions of the real cubes in one subfolder of `work`."""

    def __init__(self, work: Path, cubes: str = "cubes") -> None:
        spectra, photographs = work / "spectra", sorted((work / "photos").iterdir())
        measured = load_materials(
            [spectra / one for one in REFLECTANCES], spectra / LAMPS, photographs
        )
        paths = sorted((work / cubes).iterdir())
        self.real = RealScenes(
            [read_scene(path, None, None).sampled(PAPER_BANDS.centres_nm) for path in paths]
        )
        seen = self.real.spectra(REAL_SPECTRA, np.random.default_rng(0))
        self.materials = replace(measured, reflectances=np.r_[measured.reflectances, seen])

    def draw(self, size: Size, rng: Generator) -> Floats:
        is_enlarged = rng.random() < (0.85 if size == WIDE_SCENE_SIZE else ENLARGED_SHARE)
        zoom = log_uniform(rng, 1.5, 5) if is_enlarged else 1
        if rng.random() < SPECIMEN_SHARE:
            return specimen(size, self.materials, rng, zoom**0.5)
        if rng.random() < REAL_SHARE:
            scene = self.real.composed(size, zoom, self.materials, rng).transpose(2, 0, 1)
        else:
            scene = synthetic_scene(size, self.materials, rng, zoom, rng.random() >= LENSLESS_SHARE)
        return np.multiply(scene, self.materials.lamp(rng)[:, None, None], order="C") + 1e-6


def start_of(work: Path) -> Pdaun:
    """The network with the weights in `work`, or an untrained one if there are none."""
    start = work / "start.safetensors"
    network = load_weights(start).network if start.exists() else Pdaun()
    for name, layers in (("pan", network.pan_denoiser), ("polisher", network.polisher)):
        if (trained := work / f"{name}.safetensors").exists():
            layers.load_state_dict(load_file(trained))
    return network


@torch.no_grad()
def mean_gains_db(network: Pdaun, batches: Iterable[Batch]) -> list[float]:
    """The mean gain of each stage over the warm start, on the network's grid."""
    gains = []
    for batch in (one.to(next(network.parameters()).device) for one in batches):
        colours = [batch.stage_inputs.start.colour, *unrolled(network, batch.stage_inputs)[0]]
        errors = torch.cat([scored_mean(squared_error(one, batch), batch) for one in colours])
        gains.append(10 * torch.log10(errors[0] / errors[1:]))
    return [float(gain) for gain in torch.stack(gains).mean(0)]


@app.command()
def pan(work: Work, steps: int, learning_rate: float = 3e-3) -> None:
    """Train the PAN denoiser."""

    def report(step: int, loss: float) -> None:
        print(f"\rstep {step}: loss {loss:.3f}", end="")

    denoiser, scenes, rng = (
        start_of(work).pan_denoiser,
        Scenes(work),
        np.random.default_rng(PAN_SEED),
    )
    frames = [scenes.draw(PAN_SCENE_SIZE, rng).sum(0) for _ in range(3 * PAN_SCENES)]
    objective = pan_objective(denoiser, frames, ANY_OPTICS, steps, learning_rate)
    fit(objective, work / "pan.checkpoint", PAN_SEED, Processes(), report)
    weights = {name: weight.contiguous() for name, weight in denoiser.state_dict().items()}
    save_file(weights, work / "pan.safetensors")


@app.command()
def examples(
    work: Work, first: int, count: int, validation: bool = False, pieces: bool = False
) -> None:
    """Draw scenes, and for each a capture with its warm start. Validation has cubes of its own."""
    scenes = Scenes(work, "held-out" if validation else "cubes")
    network = placed(start_of(work), CPU, layer_dtype(CPU))
    folder = work / ("validation" if validation else "examples")
    (folder / "pieces").mkdir(parents=True, exist_ok=True)
    for number in range(first, first + count):
        rng = np.random.default_rng([VALIDATION_SEED if validation else TRAINING_SEED, number])
        scene = scenes.draw(WIDE_SCENE_SIZE if rng.random() < WIDE_SHARE else SCENE_SIZE, rng)
        (start, truth), name = solved(scene, network.pan_denoiser, rng), f"{number:05d}.safetensors"
        write_solved(start, truth, folder / name)
        if pieces:
            write_piece(network, start, truth, rng, folder / "pieces" / name)


@app.command()
def polisher(work: Work, steps: int, learning_rate: float = 2e-3) -> None:
    """Train the polisher, on the pieces."""
    network, losses = start_of(work), []
    paths = sorted(work.glob("examples/pieces/*.safetensors"))

    def report(step: int, loss: float) -> None:
        losses.append(loss)
        if step % 100 == 0:
            print(
                f"step {step}: loss {np.mean(losses[-100:]):.3f} relative to the stages'",
                flush=True,
            )

    objective = polisher_objective(network.polisher, paths, steps, learning_rate)
    fit(objective, work / "polisher.checkpoint", POLISHER_SEED, Processes(), report)
    weights = {name: weight.contiguous() for name, weight in network.polisher.state_dict().items()}
    save_file(weights, work / "polisher.safetensors")


@app.command()
def stages(work: Work, steps: int, learning_rate: float = 2e-3) -> None:
    """Train the two stages. A stopped run goes on from its checkpoint. torchrun can share it."""
    changes = {"steps": steps, "learning_rate": learning_rate}
    network, plan = start_of(work), PRESETS[Preset.compact].model_copy(update=changes)
    validation = [read_example(path) for path in sorted(work.glob("validation/*.safetensors"))]
    paths, losses = sorted(work.glob("examples/*.safetensors")), []

    def report(step: int, loss: float) -> None:
        losses.append(loss)
        if step % 200 == 0:
            print(
                f"step {step}: loss {np.mean(losses[-200:]):.3f} relative to the start's",
                flush=True,
            )
        if step % 1000 == 0 or step == steps:
            gains_db = np.round(mean_gains_db(network, validation), 2)
            print("validation dB over the start, by stage:", gains_db, flush=True)

    def train(processes: Processes) -> bool:
        objective = stage_objective(network, Examples(paths), plan)
        watch = report if processes.is_first else lambda *_: None
        fit(objective, work / "stages.checkpoint", STAGES_SEED, processes, watch)
        return processes.is_first

    if not in_processes("auto", train):
        return
    training = {
        "steps": steps,
        "examples": len({path.resolve() for path in paths}),
        "data": "synthetic scenes, and new compositions of the real cubes",
        "cubes": sorted(path.name for path in (work / "cubes").iterdir()),
        "spectra": [*REFLECTANCES, LAMPS],
        "photographs": sorted(path.name for path in (work / "photos").iterdir()),
    }
    card = ModelCard(architecture=plan.architecture, training=training)
    (work / "model.safetensors").write_bytes(weights_file(network.state_dict(), card))


@app.command()
def export(work: Work, folder: Path = MODEL_FOLDER, start_share: float = 0) -> None:
    """Write the archive, its weights and its card.

    --start-share averages in the initial weights, which restores some of what a short run forgets.
    """
    model, start = load_weights(work / "model.safetensors"), start_of(work).state_dict()
    for name, weight in model.network.state_dict().items():
        weight.lerp_(start[name], start_share)
    export_model(model.network, model.card, folder)


if __name__ == "__main__":
    app()
