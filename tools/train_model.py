"""The recipe of the shipped PDAUN-2stg. docs/model.md gives the commands and their inputs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from model_files import export_model, load_materials
from safetensors.torch import load_file, save_file

from odis_rig.optics.basis import colour_of
from odis_rig.optics.processor import CPU, layer_dtype
from odis_rig.pdaun.archive import MODEL_FOLDER
from odis_rig.pdaun.network import Pdaun
from odis_rig.pdaun.pan_denoiser import PanDenoiser
from odis_rig.pdaun.weights import Card, load_weights, weights_file
from odis_rig.training.compact import (
    PAN_SCENE_SIZE,
    PAN_SCENES,
    pan_objective,
    scored_mean,
    squared_error,
    stage_objective,
)
from odis_rig.training.examples import Batch, Examples, read_example, write_example
from odis_rig.training.loop import fit
from odis_rig.training.materials import Materials
from odis_rig.training.presets import PRESETS, Preset
from odis_rig.training.processes import Processes
from odis_rig.training.rigs import ANY_OPTICS
from odis_rig.training.synthetic import synthetic_scene

SCENE_SIZE = (224, 512)
REFLECTANCES = ("munsell_matt_1269.npz", "tm30_reflectances_4880.npz", "iset_vrhel_354.npz")
LAMPS = "tm30_lamps_318.npz"
PAN_SEED, TRAINING_SEED, VALIDATION_SEED, STAGES_SEED = range(4)

Work = Annotated[Path, typer.Argument(help="Holds spectra/ and photos/, and takes the results.")]
app = typer.Typer(pretty_exceptions_enable=False)


@app.callback()
def set_up() -> None:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)


def materials_in(work: Path) -> Materials:
    spectra = work / "spectra"
    photographs = sorted((work / "photos").iterdir())
    return load_materials([spectra / name for name in REFLECTANCES], spectra / LAMPS, photographs)


@torch.no_grad()
def mean_psnr_db(network: Pdaun, batches: Iterable[Batch]) -> list[float]:
    """Of the warm start and of each stage, on the network's grid."""
    scores = []
    for batch in batches:
        colours = [
            colour_of(batch.coefficients, batch.basis),
            *network(batch.grid, batch.coefficients, batch.basis)[0],
        ]
        errors = [scored_mean(squared_error(c.clamp(min=0), batch), batch) for c in colours]
        peak = (batch.truth * batch.scored).max() * batch.truth.shape[1]
        scores.append(-10 * torch.log10(torch.cat(errors) / peak**2))
    return [float(score) for score in torch.stack(scores).mean(0)]


@app.command()
def pan(work: Work, steps: int) -> None:
    """Train the PAN denoiser."""

    def report(step: int, loss: float) -> None:
        print(f"\rstep {step}: loss {loss:.3f}", end="")

    denoiser, materials, rng = PanDenoiser(), materials_in(work), np.random.default_rng(PAN_SEED)
    frames = [synthetic_scene(PAN_SCENE_SIZE, materials, rng).sum(0) for _ in range(PAN_SCENES)]
    objective = pan_objective(denoiser, frames, ANY_OPTICS, steps)
    fit(objective, work / "pan.checkpoint", PAN_SEED, Processes(), report)
    weights = {name: weight.contiguous() for name, weight in denoiser.state_dict().items()}
    save_file(weights, work / "pan.safetensors")


@app.command()
def examples(work: Work, first: int, count: int, validation: bool = False) -> None:
    """Draw scenes, and for each two pairs with their warm starts (one, for validation)."""
    materials, denoiser = materials_in(work), PanDenoiser()
    denoiser.load_state_dict(load_file(work / "pan.safetensors"))
    denoiser.to(layer_dtype(CPU))
    folder = work / ("validation" if validation else "examples")
    folder.mkdir(exist_ok=True)
    for number in range(first, first + count):
        rng = np.random.default_rng([VALIDATION_SEED if validation else TRAINING_SEED, number])
        scene = synthetic_scene(SCENE_SIZE, materials, rng)
        for side, view in enumerate([scene] if validation else [scene, scene[:, :, ::-1]]):
            lit = view * materials.lamp(rng)[:, None, None]
            write_example(lit, denoiser, rng, folder / f"{number:05d}-{side}.safetensors")


@app.command()
def stages(work: Work, steps: int) -> None:
    """Train the two stages. A run that was stopped goes on from its checkpoint."""
    network, plan = Pdaun(), PRESETS[Preset.compact].model_copy(update={"steps": steps})
    network.pan_denoiser.load_state_dict(load_file(work / "pan.safetensors"))
    validation = [read_example(path) for path in sorted(work.glob("validation/*.safetensors"))]
    paths, losses = sorted(work.glob("examples/*.safetensors")), []

    def report(step: int, loss: float) -> None:
        losses.append(loss)
        if step % 200 == 0:
            print(f"step {step}: loss {np.mean(losses[-200:]):.3f} from the start's", flush=True)
        if step % 2000 == 0 or step == steps:
            print(
                "validation dB, start and stages:", np.round(mean_psnr_db(network, validation), 2)
            )

    fit(
        stage_objective(network, Examples(paths), plan),
        work / "stages.checkpoint",
        STAGES_SEED,
        Processes(),
        report,
    )
    training = {
        "steps": steps,
        "examples": len(paths),
        "data": "synthetic scenes, with no real spectral image among them",
        "spectra": [*REFLECTANCES, LAMPS],
        "photographs": sorted(path.name for path in (work / "photos").iterdir()),
    }
    card = Card(architecture=plan.architecture, training=training)
    (work / "model.safetensors").write_bytes(weights_file(network.state_dict(), card))


@app.command()
def export(work: Work, folder: Path = MODEL_FOLDER) -> None:
    """Write the archive, its weights and its card."""
    model = load_weights(work / "model.safetensors")
    export_model(model.network, model.card, folder)


if __name__ == "__main__":
    app()
