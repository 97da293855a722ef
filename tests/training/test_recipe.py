import numpy as np
import pytest
import torch
from compositions import RealScenes, recoloured
from model_files import export_model
from polisher_training import polisher_objective, write_piece
from train_model import mean_gains_db

from odis_rig.compute.processor import CPU
from odis_rig.core.architecture import CompactArchitecture, TrainedOptics
from odis_rig.pdaun.archive import load_model
from odis_rig.pdaun.network import Pdaun
from odis_rig.pdaun.weights import ModelCard
from odis_rig.training.compact import stage_objective
from odis_rig.training.examples import Examples, read_example, solved, write_example
from odis_rig.training.loop import fit
from odis_rig.training.materials import generated_materials
from odis_rig.training.presets import TrainingPlan
from odis_rig.training.processes import Processes
from odis_rig.training.rigs import measure
from odis_rig.training.specimens import specimen
from odis_rig.training.synthetic import synthetic_scene


@pytest.fixture(scope="module")
def materials():
    return generated_materials()


@pytest.mark.parametrize("seed", range(8))
def test_rendered_pairs_are_sound(materials, seed):
    rng = np.random.default_rng(seed)
    scene = synthetic_scene((64, 320), materials, rng) * materials.lamp(rng)[:, None, None]
    measurement, truth = measure(scene, rng)
    assert np.isfinite(truth).all()
    assert truth.min() >= 0
    sigma = np.sqrt(measurement.pan.variance.slope * truth.sum(0) + measurement.pan.variance.floor)
    noise = ((measurement.pan.pixels - truth.sum(0)) / sigma)[measurement.pan.valid]
    assert noise.std() == pytest.approx(1, abs=0.15)


def test_rendered_sweeps_keep_each_frames_light(materials):
    rng, counts = np.random.default_rng(0), set()
    scene = np.pad(synthetic_scene((16, 160), materials, rng), ((0, 0), (0, 0), (224, 224)))
    for _ in range(20):
        measurement, truth = measure(scene, rng, TrainedOptics(lux=1e5), sweeps=1)
        counts.add(len(measurement.frames))
        for frame in measurement.frames:
            if frame.valid.all():
                assert frame.pixels.sum() == pytest.approx(truth.sum(), rel=0.01)
    assert counts >= {2, 4, 8}


def test_specimens_have_narrower_spectra_than_ordinary_scenes(materials):
    def roughness(draw, seed):
        scene = draw((48, 400), materials, np.random.default_rng(seed))
        assert (scene.shape, scene.dtype) == ((21, 48, 400), np.float32)
        assert np.isfinite(scene).all()
        assert scene.min() >= 0
        return np.linalg.norm(np.diff(scene, 2, 0)) / np.linalg.norm(scene)

    of_specimens, of_scenes = (
        np.median([roughness(draw, seed) for seed in range(16)])
        for draw in (specimen, synthetic_scene)
    )
    assert of_specimens > 2 * of_scenes


def test_recolouring_changes_colours_and_keeps_greys(materials):
    scene = np.full((20, 60, 21), 0.5, np.float32)
    scene[:, 30:, :12] = 0.05
    changed = recoloured(scene, materials, np.random.default_rng(0))
    np.testing.assert_allclose(changed[:, :30], scene[:, :30], atol=1e-3)
    assert np.abs(changed - scene)[:, 30:].mean() > 0.05
    assert changed.min() > 0


def test_compositions_are_new_and_sound(materials):
    rng = np.random.default_rng(0)
    real = RealScenes([synthetic_scene((96, 96), materials, rng) for _ in range(3)])
    scenes = np.stack([real.composed((32, 200), 1, materials, rng) for _ in range(10)])
    assert scenes.shape == (10, 32, 200, 21)
    assert np.isfinite(scenes).all()
    assert scenes.min() >= 0
    assert len({scene.tobytes() for scene in scenes}) == 10


def test_training_fits_an_example_and_exports_what_it_learnt(materials, tmp_path):
    torch.manual_seed(0)
    rng, network, path = np.random.default_rng(3), Pdaun(width=16), tmp_path / "one.safetensors"
    write_example(synthetic_scene((64, 192), materials, rng), network.pan_denoiser, rng, path)
    architecture = CompactArchitecture(width=16)
    plan = TrainingPlan(
        architecture=architecture, steps=30, batch_size=1, learning_rate=5e-3, crop_px=72
    )
    objective = stage_objective(network, Examples([path]), plan)
    fit(objective, tmp_path / "checkpoint", 0, Processes(), lambda *_: None)

    export_model(network, ModelCard(architecture=architecture), tmp_path / "model")
    archived = load_model(tmp_path / "model").network
    assert mean_gains_db(archived, [read_example(path)])[-1] > 0.3


def test_the_polisher_learns_a_piece(materials, tmp_path):
    torch.manual_seed(0)
    rng, network, path = np.random.default_rng(3), Pdaun(width=16), tmp_path / "one.safetensors"
    scene = synthetic_scene((128, 384), materials, rng)
    start, truth = solved(scene, network.pan_denoiser, rng, TrainedOptics(lux=774))
    write_piece(network, start, truth, rng, path)
    objective = polisher_objective(network.polisher, [path], 20, 3e-3)

    def loss():
        return objective.loss(np.random.default_rng(0), CPU).item()

    before = loss()
    fit(objective, tmp_path / "checkpoint", 0, Processes(), lambda *_: None)
    assert loss() < before - 0.005
