"""Rigs and frames with other bands than the paper's."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from other_bands import whole_job
from PIL import Image

import odis_rig
from odis_rig.analysis.metrics import psnr_db
from odis_rig.core.bands import parse_bands
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.optics import parse_optics
from odis_rig.evaluation.protocols import as_pair
from odis_rig.optics.calibrated import Operator
from odis_rig.optics.render import rig_light
from odis_rig.simulation.scenes.cubes import simulated_scene
from odis_rig.simulation.true_optics import true_dispersion
from odis_rig.simulation.truth import RigTruth
from odis_rig.store.calibrations import nominal_dispersion
from odis_rig.training import checks, sources
from tests.simulation.benches import small_bench

INIT = "init", "rig", "--camera", "simulated", "--stage", "simulated", "--limits", "0mm:20mm"
FRAMES = "reconstruct", "--pan", "a.tif", "--dispersed", "b.tif"


@pytest.mark.parametrize("text", ["400:700:10", " 400 nm : 700 NM : 10,0 "])
def test_bands_are_read_as_people_type_them(text):
    assert parse_bands(text).centres_nm == tuple(range(400, 701, 10))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--wavelengths 400:700", "FIRST:LAST:STEP"),
        ("--wavelengths 700:400:10", "must rise"),
        ("--wavelengths 300:700:10", "between 350 and 1100"),
        ("--wavelengths 400:700:7", "whole number of steps"),
        ("--wavelengths 400:700:0", "whole number of steps"),
        ("--wavelengths 400:700:50", "these are 7"),
        ("--wavelengths 400:700:4", "these are 76"),
        ("--glasses N-BK7,unobtainium", "two glasses"),
        ("--glasses K9,N-BK7", "too alike"),
    ],
)
def test_init_refuses_impossible_optics(odis, odis_home, options, cause):
    run = odis(*INIT, *options.split())
    assert run.code == 1
    assert cause in run.err
    assert not list(odis_home.rglob("*.toml"))


def test_a_profile_keeps_its_optics_and_gives_them_to_its_captures(odis):
    made = odis(*INIT, "--wavelengths", "700:900:12.5", "--glasses", "n-sf11, n-bk7", "--json").json
    assert made["optics"] == {"wavelengths": "700:900:12.5", "glasses": ["N-BK7", "N-SF11"]}
    run = odis("calibrate", "--lines", "450,532,635")
    assert "between 700 and 900 nm (none)" in " ".join(run.err.split())
    assert (
        "700 to 900" in odis("capture", "--scene", "s", "--exposure", "1s", "--band", "480:620").err
    )
    with odis_rig.open_rig() as rig, pytest.raises(InputError, match="other optics"):
        odis_rig.Calibrator(rig).dispersion(odis_rig.choose_source())


@pytest.mark.parametrize(
    ("lines", "glasses", "is_enough"),
    [
        ([705, 800, 895], "K9,ZF88", True),
        ([705, 800, 895], None, False),
        ([705, 760, 830, 895], None, True),
        ([760, 800, 850, 895], "K9,ZF88", False),
        ([705, 740, 780, 820], "K9,ZF88", False),
    ],
)
def test_lines_must_span_the_range_and_fix_the_curve(lines, glasses, is_enough):
    optics = parse_optics("700:900:10", glasses)
    if is_enough:
        assert odis_rig.choose_source(lines=lines, optics=optics).lines_nm == tuple(lines)
    else:
        with pytest.raises(CalibrationError, match="one under 730 nm and one over 840 nm"):
            odis_rig.choose_source(lines=lines, optics=optics)


def test_the_whole_job_on_a_drawn_rig():
    curve_px, chart_deg, noises = whole_job(parse_optics("400:700:10", None), 1, 256)
    assert curve_px < 0.3
    assert chart_deg < 5
    assert noises < 1.5


@pytest.mark.parametrize("seed", [0, 1])
def test_the_operator_has_an_exact_adjoint_and_gradient(seed):
    truth, shape = RigTruth.random(seed, parse_optics("500:600:12.5", None)), (40, 56)
    settings = small_bench(shape).camera.settings
    curves = [true_dispersion(truth, settings, travel_mm) for travel_mm in (3, -2)]
    operator = Operator(curves, truth.bands.spans_nm(), shape, shape)
    generator = torch.Generator().manual_seed(seed)
    cube, frames = (
        torch.randn(2, *one, dtype=torch.float64, generator=generator)
        for one in (operator.cube_shape, operator.frames_shape)
    )
    product, back = (operator.A(cube.requires_grad_()) * frames).sum(), operator.A_adjoint(frames)
    assert product.item() == pytest.approx((cube * back).sum().item(), rel=1e-10)
    torch.testing.assert_close(torch.autograd.grad(product, cube)[0], back)


@pytest.fixture
def light(odis):
    curve = nominal_dispersion()
    light = rig_light(simulated_scene("chart", 64, 256).sampled, curve)
    for name, frame in zip("ab", light.frames(774, 0), strict=True):
        tifffile.imwrite(f"{name}.tif", frame)
    for name, off_nm in (("visible", 0), ("infrared", 250)):
        table = np.c_[np.add(curve.wavelengths_nm, off_nm), curve.shifts_px]
        np.savetxt(
            f"{name}.csv", table, delimiter=",", header="wavelength_nm,shift_px", comments=""
        )
    return light


def test_frames_of_another_range_get_guided_false_colour_and_no_colour_quantity(odis, light):
    run = odis(*FRAMES, "--dispersion", "infrared.csv", "--wavelengths", "700:900:10")
    assert "The method is guided" in run.err
    assert "false colour" in " ".join(run.out.split())
    with Image.open("a.cube.png") as picture:
        assert picture.text["Colours"] == "false colour, 700 to 900 nm"
    cube = odis_rig.load_cube("a.cube.ome.tiff")
    assert cube.metadata.wavelengths_nm == tuple(range(700, 901, 10))
    pair = as_pair(*light.frames(774, 0), nominal_dispersion())
    usual = odis_rig.reconstruct_pair(pair, odis_rig.Solver("guided"))
    assert psnr_db(cube.bands, light.bands) == pytest.approx(
        psnr_db(usual.bands, light.bands), abs=0.3
    )
    assert odis("map", "a.cube.ome.tiff", "--quantity", "lab").code == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--dispersion infrared.csv", "give the frames' own bands with --wavelengths"),
        ("--dispersion visible.csv --wavelengths 700:900:10", "must cover 700 to 900"),
        ("--step 0.5 --wavelengths 700:900:4", "cannot separate 51 bands"),
        ("--dispersion infrared.csv --wavelengths 700:900:10 --method pdaun", "shipped network"),
    ],
)
def test_a_curve_or_a_network_for_other_bands_is_refused(odis, light, options, cause):
    run = odis(*FRAMES, *options.split())
    assert run.code == 1
    assert cause in " ".join(run.err.split())
    assert not list(Path().glob("*.cube.*"))


@pytest.mark.parametrize("text", ["450:650:25", "450:650:5"])
def test_the_shipped_network_takes_any_number_of_bands(text):
    curve = nominal_dispersion(parse_optics(text, None))
    light = rig_light(simulated_scene("chart", 96, 256, curve.bands).sampled, curve)
    pair = as_pair(*light.frames(35, 0), curve)
    default, guided = (
        odis_rig.reconstruct_pair(pair, odis_rig.Solver(one)) for one in ("auto", "guided")
    )
    assert (default.metadata.method, len(default.bands)) == ("pdaun", curve.bands.count)
    assert psnr_db(default.bands, light.bands) > psnr_db(guided.bands, light.bands)


def test_a_model_is_trained_for_a_profile_s_bands_and_serves_only_those(odis, light, monkeypatch):
    monkeypatch.setattr(checks, "PAIRS", 1)
    monkeypatch.setattr(checks, "ROWS", 32)
    monkeypatch.setattr(sources, "SIMULATED_SIDE_PX", 128)
    assert odis(*INIT, "--wavelengths", "700:900:25").code == 0
    scene = simulated_scene("chart", 64, 64, parse_bands("700:900:25"))
    np.savez("scene.npz", cube=scene.bands, wavelengths_nm=scene.wavelengths_nm)
    schedule = "--steps", 1, "--examples", 1, "--crop", 32, "--batch-size", 1
    model = odis("train", "scene.npz", "--profile", "rig", "-o", "m", *schedule, "--json").json[
        "model"
    ]
    table = "--dispersion", "infrared.csv", "--model", model
    assert "The model is for 9 bands" in odis(*FRAMES, *table, "--wavelengths", "700:900:10").err
    made = odis(*FRAMES, *table, "--wavelengths", "700:900:25", "--json").json
    assert (made["method"], made["shape"][0]) == ("pdaun", 9)
