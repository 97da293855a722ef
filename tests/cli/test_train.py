import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from safetensors.torch import load_file, save_file
from scipy.io import savemat

from odis_rig import Training, train_model
from odis_rig.cli import train
from odis_rig.compute import processor
from odis_rig.core.architecture import PaperArchitecture
from odis_rig.files.cube_file import read_cube
from odis_rig.files.geometry_file import write_geometry
from odis_rig.files.tables.dispersion import write_dispersion
from odis_rig.pdaun.weights import (
    MODEL_FOLDER,
    WEIGHTS_NAME,
    ModelCard,
    build_network,
    load_weights,
    weights_file,
)
from odis_rig.training import checks, loop, run, sources
from odis_rig.training.presets import PRESETS, Preset
from odis_rig.training.train import _plan
from odis_rig.uncertainty import solution
from tests.optics.curves import BANDS_NM, patches, prism, render

SHIPPED = MODEL_FOLDER / WEIGHTS_NAME
BRIEFLY = ("--crop", 32, "--batch-size", 1, "--examples", 2, "--output", "mine")
PAPER = ("--preset", "paper-2stg", "--pcg-iterations", 2)
BRIEF_PAPER = Training(
    "paper-2stg", steps=3, batch_size=1, crop_px=32, examples=2, pcg_iterations=2
)
FRAMES = ("--pan", "pan.tif", "--dispersed", "dispersed.tif", "--dispersion", "shifts.csv")


@pytest.fixture(autouse=True)
def brief_checks(monkeypatch):
    monkeypatch.setattr(checks, "PAIRS", 1)
    monkeypatch.setattr(checks, "ROWS", 32)
    monkeypatch.setattr(sources, "SIMULATED_SIDE_PX", 128)


@pytest.fixture
def cubes(tmp_path):
    """One for each way in which data sets come."""
    folder, scene = tmp_path / "cubes", patches(48, 120).astype(np.float32)
    (folder / "bands").mkdir(parents=True)
    for band, wavelength_nm in zip(scene, BANDS_NM, strict=True):
        tifffile.imwrite(folder / "bands" / f"toy_{wavelength_nm:.0f}nm.tif", band)
    savemat(folder / "icvl.mat", {"rad": scene[:, ::-1].transpose(1, 2, 0), "bands": BANDS_NM})
    np.savez(folder / "plain.npz", cube=scene[:, :, ::-1], wavelengths_nm=BANDS_NM)
    return folder


@pytest.fixture
def frames(tmp_path):
    measurement, truth = render(patches(40, 150), prism())
    tifffile.imwrite(tmp_path / "pan.tif", measurement.pan.pixels)
    tifffile.imwrite(tmp_path / "dispersed.tif", measurement.frames[0].pixels)
    write_dispersion(prism(), tmp_path / "shifts.csv", overwrite=False)
    return truth


def test_a_geometry_gives_the_training_its_curve(tmp_path):
    write_geometry(prism(0.8, axis="rows", tilt_deg=0.3), tmp_path / "a.json", overwrite=False)
    plan = _plan(Training(calibration=tmp_path / "a.json"), is_fine_tuning=False)
    assert plan.optics.dispersion == prism(0.8)


def test_the_papers_five_stages_have_its_parameter_count():
    network = build_network(PRESETS[Preset.paper_5stg].architecture)
    assert round(sum(weight.numel() for weight in network.parameters()) / 1e6, 2) == 6.79


def test_fine_tuned_weights_reconstruct(odis, cubes, frames, tmp_path):
    gently = ("--steps", 2, "--learning-rate", 5e-5)
    done = odis("train", cubes, "--calibration", "shifts.csv", *gently, *BRIEFLY, "--json")
    assert done.json["held_out"] == ["plain.npz"]
    kinds = [check["scenes"] for check in done.json["checks"]]
    assert (kinds, done.json["worse_on"]) == (["held-out", "synthetic", "simulator"], [])
    assert [path.name for path in (tmp_path / "mine").iterdir()] == ["model.safetensors"]
    model = load_weights(tmp_path / "mine/model.safetensors")
    assert model.card.optics.dispersion.mean_step_px == pytest.approx(prism().mean_step_px, 1e-3)

    made = odis("reconstruct", *FRAMES, "--model", done.json["model"], "-o", "a.tif", "--json").json
    odis("reconstruct", *FRAMES, "-o", "b.tif")
    assert made["model"] == model.name
    tuned, shipped = (tifffile.imread(tmp_path / name) for name in ("a.tif", "b.tif"))
    assert 0 < np.abs(tuned - shipped).mean() < 0.1 * frames.mean()
    assert "already exists" in odis("train", cubes, *BRIEFLY).err


def test_a_spoilt_model_is_called_worse_and_widens_its_error(odis, cubes, frames, monkeypatch):
    """Of one cube, so that nothing is held out."""
    monkeypatch.setattr(checks, "PAIRS", 2)
    # Without these terms the error does not grow by itself with a wild change of colour.
    blind_to_it = solution._WITH_NETWORK._replace(own_estimate=0, change=0, greyed=0)
    monkeypatch.setattr(solution, "_WITH_NETWORK", blind_to_it)
    options = ("--calibration", "shifts.csv", "--steps", 6, "--learning-rate", 0.05)
    done = odis("train", cubes / "plain.npz", *options, *BRIEFLY)
    assert "none could be held out" in done.err
    assert re.search(r"worse: by \d+\.\d dB on new synthetic.*Keep the old one", done.err, re.S)
    assert re.search(r"simulator's scenes +[\d.]+ dB +[\d.]+ dB +\d+% +\d+%", done.out)
    network, _, card = load_weights(Path("mine/model.safetensors"))
    assert card.error_scale > 1
    assert f"widened {card.error_scale:.2f} times" in done.out

    unscaled = card.model_copy(update={"error_scale": 1})
    Path("unscaled").write_bytes(weights_file(network.state_dict(), unscaled))
    errors = []
    for model in ("mine/model.safetensors", "unscaled"):
        cube = odis("reconstruct", *FRAMES, "--model", model, "--overwrite", "--json").json["cube"]
        errors.append(read_cube(Path(cube)).expected_error)
    np.testing.assert_allclose(errors[0], card.error_scale * errors[1], rtol=2e-3)


@pytest.mark.parametrize(("options", "share"), [((), 0.5), (("--synthetic", 0), 0)])
def test_synthetic_scenes_are_mixed_in_and_held_out_cubes_are_not(
    odis, tmp_path, monkeypatch, options, share
):
    def note(scene, *_):
        is_plain = np.ptp(scene[0]) == 0
        seen.append("synthetic" if not is_plain else "ab"[int(scene[0, 0, 0] > scene[-1, 0, 0])])
        if len(seen) == 40:
            raise KeyboardInterrupt

    for name, spectrum in (("a", BANDS_NM), ("b", BANDS_NM[::-1])):
        cube = np.ones((21, 40, 40)) * spectrum[:, None, None]
        np.savez(tmp_path / f"{name}.npz", cube=cube, wavelengths_nm=BANDS_NM)
    seen = []
    monkeypatch.setattr(run, "write_example", note)
    assert odis("train", "a.npz", "b.npz", "--crop", 16, "-o", "mine", *options).code == 130
    assert "b" not in seen
    assert seen.count("synthetic") / len(seen) == pytest.approx(share, rel=0.35)


def test_the_papers_network_learns_and_serves_only_its_own_curve(
    odis, cubes, frames, tmp_path, monkeypatch
):
    monkeypatch.setattr(checks, "PAIRS", 2)
    options = ("--calibration", "shifts.csv", "--lux", 9, "--steps", 16, "--no-dadc")
    options += ("--learning-rate", 0.004)
    done = odis("train", cubes, *PAPER, *options, *BRIEFLY, "--json").json
    before_db, after_db = done["psnr_db"]
    assert after_db > before_db + 0.2
    made = odis("reconstruct", *FRAMES, "--model", done["model"], "--json").json
    assert tifffile.imread(made["cube"]).mean() == pytest.approx(frames.mean(), rel=0.1)

    measurement, _ = render(patches(40, 150), prism(0.7))
    tifffile.imwrite(tmp_path / "dispersed.tif", measurement.frames[0].pixels)
    write_dispersion(prism(0.7), tmp_path / "shifts.csv", overwrite=True)
    refused = odis("reconstruct", *FRAMES, "--model", done["model"], "--overwrite")
    assert "other optics" in refused.err


@pytest.mark.parametrize("network", [PAPER, ("--from", "scratch")])
def test_a_resumed_run_equals_an_unbroken_one(odis, cubes, tmp_path, monkeypatch, network):
    command = ("train", cubes, *network, "--steps", 3, *BRIEFLY)
    assert odis(*command).code == 0
    unbroken = load_file(tmp_path / "mine/model.safetensors")

    def interrupt(_, phase, done, *rest):
        if (phase, done) == ("Training", 2):
            raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(loop, "CHECKPOINT_INTERVAL_S", 0)
        patched.setattr(train._Log, "__call__", interrupt)
        assert odis(*command, "--overwrite").code == 130
    assert "unfinished run" in odis(*command).err
    assert "other cubes or options" in odis(*command, "--resume", "--seed", 1).err
    resumed = odis(*command, "--resume")
    assert "Training: 3 of 3" in resumed.err
    assert "Training: 1 of 3" not in resumed.err
    torch.testing.assert_close(load_file(tmp_path / "mine/model.safetensors"), unbroken)


@pytest.mark.parametrize("option", [(), ("--resume",), ("--overwrite",)])
def test_a_second_training_leaves_a_running_one_alone(odis, cubes, tmp_path, option):
    def second(phase, done, *_):
        if done == 1:
            before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("mine/*/*")}
            refused = odis("train", cubes, *PAPER, "--steps", 2, *BRIEFLY, *option)
            refusals.append((refused.code, "Another training is running" in refused.err))
            assert before == {path: path.stat().st_mtime_ns for path in tmp_path.glob("mine/*/*")}

    refusals = []
    trained = train_model([cubes], "mine", replace(BRIEF_PAPER, steps=2), watch=second)
    assert refusals == [(1, True)] * 4  # while reading cubes, training, and checking each model
    assert list(trained.model.parent.iterdir()) == [trained.model]


def test_the_cpu_goes_on_from_the_checkpoint_of_a_gpu_that_ran_out(odis, cubes, monkeypatch):
    """The GPU is emulated by the CPU under another name."""

    def watch(phase, done, *_):
        steps.extend([done] * (phase == "Training"))
        if steps == [1, 2]:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    unbroken, steps = train_model([cubes], "unbroken", BRIEF_PAPER), []
    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL_S", 0)
    monkeypatch.setattr(processor, "choose_device", lambda name: torch.device("cpu", 0))
    trained = train_model([cubes], "mine", BRIEF_PAPER, watch=watch)
    assert steps == [1, 2, 3]
    assert trained.psnr_db == pytest.approx(unbroken.psnr_db)
    torch.testing.assert_close(load_file(trained.model), load_file(unbroken.model))


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
@pytest.mark.slow
def test_two_processes_train_one_model(odis, cubes, tmp_path):
    command = [str(part) for part in ("train", cubes, *PAPER, "--steps", 2, *BRIEFLY, "--json")]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    done = subprocess.run(
        [*torchrun, "-m", "odis_rig", *command],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    together = load_weights(tmp_path / json.loads(done.stdout)["model"])
    assert together.card.training["processes"] == 2
    alone = load_weights(tmp_path / odis(*command, "--overwrite").json["model"])
    weights = [model.network.denoisers[0].leave.weight for model in (together, alone)]
    assert not torch.allclose(*weights, atol=1e-4)  # the second process's crops counted


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--no-dadc",), "--preset paper-2stg"),
        (("--steps", 0), "--steps 0"),
        (("--crop", 50), "multiple of 8"),
        (("--lux", -1), "--lux"),
        (("--synthetic", 50), "--synthetic 50"),
        (("--device", "tpu"), "auto, cpu, cuda"),
        (("--device", "cuda:99"), "Cannot use --device cuda:99"),
        (("--preset", "paper-5stg", "--from", "shipped"), "another network"),
        (("--calibration", "absent.csv"), "does not exist"),
        (("red.npz",), "lacks needed wavelengths"),
    ],
)
def test_bad_requests_leave_no_run_behind(odis, cubes, tmp_path, options, words):
    np.savez(tmp_path / "red.npz", cube=np.ones((21, 40, 40)), wavelengths_nm=BANDS_NM + 150)
    refused = odis("train", cubes, "--output", "mine", *options)
    assert (refused.code, words in refused.err) == (1, True), refused.err
    assert not list(tmp_path.glob("mine/*"))


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("pickle", "not a whole safetensors"),
        ("cut", "not a whole safetensors"),
        ("foreign", "another network"),
        ("mislabelled", "another network"),
        ("nan", "not finite"),
        ("28 bands", "28 bands"),
    ],
)
def test_unfit_weights_are_refused_and_run_no_code(odis, frames, tmp_path, fault, words):
    path, shipped = tmp_path / "weights", load_weights(SHIPPED)
    weights, card = shipped.network.state_dict(), shipped.card
    if fault == "pickle":
        torch.save(Trap(), path)
    elif fault == "cut":
        path.write_bytes(SHIPPED.read_bytes()[:100_000])
    elif fault == "foreign":
        save_file({"weight": torch.ones(3)}, path)
    else:
        if fault == "nan":
            next(iter(weights.values())).fill_(np.nan)
        else:
            bands_nm = PRESETS[Preset.paper_5stg].architecture.wavelengths_nm
            card = ModelCard(architecture=PaperArchitecture(stages=1, wavelengths_nm=bands_nm))
        if fault == "28 bands":
            weights = build_network(card.architecture).state_dict()
        path.write_bytes(weights_file(weights, card))
    refused = odis("reconstruct", *FRAMES, "--model", path)
    assert (refused.code, words in refused.err) == (1, True), refused.err
    assert not (tmp_path / "ran").exists()
