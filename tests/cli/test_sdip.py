from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy.io import savemat

from odis_rig.analysis.metrics import psnr_db
from odis_rig.files.cube_file import read_cube
from odis_rig.files.tables.dispersion import write_dispersion
from odis_rig.sdip import bregman, coded, paired
from tests.optics.curves import patches, prism, render

PAIR = ("reconstruct", "--pan", "a.tif", "--dispersed", "b.tif", "--dispersion", "shifts.csv")
CODED = {"--coded": "y.mat", "--mask": "m.tif", "--step": "2", "--wavelengths": "450:650:40"}


def coded_command(**changes):
    options = CODED | {f"--{name.replace('_', '-')}": value for name, value in changes.items()}
    return ("reconstruct", *(word for item in options.items() if item[1] for word in item))


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    monkeypatch.setattr(coded, "TUNED", replace(coded.TUNED, rounds=3, steps=2))
    monkeypatch.setattr(paired, "TUNED", replace(paired.TUNED, rounds=8, imitation_steps=60))


@pytest.fixture
def scene(odis):
    truth = np.full((6, 32, 40), 30.0)
    truth[:, 6:26, 4:18] = np.linspace(100, 900, 6)[:, None, None]
    truth[:, 10:30, 22:38] = np.linspace(800, 200, 6)[:, None, None]
    mask = 255 * (np.random.default_rng(0).random((32, 40)) < 0.5).astype(np.uint8)
    frame = np.zeros((32, 50))
    for index, band in enumerate(truth):
        frame[:, 2 * index : 2 * index + 40] += band * mask / 255
    savemat("y.mat", {"meas": frame, "step": 2, "wavelengths": np.arange(6.0)})
    tifffile.imwrite("m.tif", mask)
    return truth, frame, mask


@pytest.fixture
def pair_truth(odis):
    measurement, truth = render(patches(64, 160), prism())
    tifffile.imwrite("a.tif", measurement.pan.pixels)
    tifffile.imwrite("b.tif", measurement.frames[0].pixels)
    write_dispersion(prism(), Path("shifts.csv"), overwrite=False)
    return truth


def bands_of(run):
    return read_cube(Path(run.json["cube"])).bands


@pytest.mark.parametrize("method", ["sdip", "gap-tv"])
def test_a_coded_frame_gives_its_scene(odis, scene, monkeypatch, method):
    monkeypatch.setattr(coded, "TUNED", replace(coded.TUNED, rounds=25, steps=10))
    result = odis(*coded_command(method=method), "--json").json
    cube = read_cube(Path(result["cube"]))
    grey = np.broadcast_to(scene[0].mean(0), scene[0].shape)
    assert psnr_db(cube.bands, scene[0]) > psnr_db(grey, scene[0]) + 4
    assert cube.metadata.wavelengths_nm == (450, 490, 530, 570, 610, 650)
    assert result["fit"]["residual"] < 0.1
    assert Path(result["picture"]).exists()


def test_direction_and_black_level_do_not_matter(odis, scene):
    _, frame, mask = scene
    plain = bands_of(odis(*coded_command(method="gap-tv"), "--json"))
    np.savez("turned.npz", y=frame.T[::-1] + 50, m=mask.T[::-1])
    command = coded_command(
        coded="turned.npz",
        variable="y",
        mask="turned.npz",
        mask_variable="m",
        wavelengths="650:450:-40",
        black_level="50",
        method="gap-tv",
    )
    turned = bands_of(odis(*command, "--json"))
    assert psnr_db(turned[:, ::-1].swapaxes(1, 2), plain) > 28


def test_the_seed_decides_the_cube(odis, scene):
    first, again, other = (
        bands_of(odis(*coded_command(seed=seed), "--overwrite", "--json")) for seed in "112"
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"step": "1"}, "gives a frame of 45 × 32 px. This one is 50 × 32. It fits 11 bands at"),
        ({"wavelengths": "450:650:10"}, "6 bands at --step 2"),
        ({"coded": "m.tif", "mask": "y.mat"}, "not swapped"),
        ({"coded": "two.mat"}, "--variable from: 'first', 'second'"),
        ({"mask": "two.mat"}, "--mask-variable from: 'first', 'second'"),
        ({"step": "1.5"}, "whole number"),
        ({"mask": None}, "needs all of"),
        ({"method": "guided"}, "sdip or gap-tv"),
        ({"method": "gap-tv", "seed": "3"}, "belong to --method sdip"),
        ({"time_limit": "25"}, "no unit"),
        ({"pan": "m.tif"}, "takes no capture"),
        ({"black_level": "1e6"}, "no light"),
        ({"output": "m.tif"}, "would replace an input"),
    ],
)
def test_refusals(odis, scene, changes, message):
    savemat("two.mat", {"first": scene[1], "second": scene[2]})
    before = set(Path().iterdir())
    run = odis(*coded_command(**changes))
    assert (run.code, set(Path().iterdir())) == (1, before)
    assert message in run.err


def test_a_time_limit_ends_the_papers_long_run_and_marks_the_cube(odis, scene):
    result = odis(*coded_command(preset="paper", time_limit="500ms"), "--json").json
    assert (result["fit"]["ending"], result["fit"]["preset"]) == ("time limit", "paper")
    assert "sdip (unfinished: time limit)" in odis("info", result["cube"]).out


def test_a_pair_gives_a_second_opinion(odis, pair_truth):
    guided = bands_of(odis(*PAIR, "--method", "guided", "--json"))
    second = bands_of(odis(*PAIR, "--method", "sdip", "--overwrite", "--json"))
    assert psnr_db(second, pair_truth) > psnr_db(guided, pair_truth) - 1
    assert psnr_db(second, guided) < 60
    assert np.allclose(second.sum(0), guided.sum(0), rtol=1e-4)
    assert "for a coded frame" in odis(*PAIR, "--method", "gap-tv", "--overwrite").err


def test_ctrl_c_keeps_the_cube_so_far_under_another_name(odis, pair_truth, monkeypatch):
    calls, plain_round = [], bregman._State.round

    def interrupted_round(state, progress):
        calls.append(state)
        if len(calls) % 2 == 0:
            raise KeyboardInterrupt
        return plain_round(state, progress)

    monkeypatch.setattr(bregman._State, "round", interrupted_round)
    for name in ("a.unfinished.ome.tiff", "a-2.unfinished.ome.tiff"):
        run = odis(*PAIR, "--method", "sdip")
        assert (run.code, run.out) == (130, "")
        assert name in run.err
        fit = read_cube(Path(name)).metadata.fit
        assert (fit.rounds, fit.ending) == (1, "interrupted")
    assert not Path("a.cube.ome.tiff").exists()
