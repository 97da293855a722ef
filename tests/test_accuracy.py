"""Each method's PSNR, pinned to what it has scored. Raise a figure when a method gains."""

import numpy as np
import pytest

import odis_rig as odis
from odis_rig.analysis.metrics import psnr_db
from odis_rig.core.calibration import Calibration, CalibrationValues
from odis_rig.evaluation.protocols import as_pair
from odis_rig.optics.render import rig_light
from odis_rig.simulation.scenes.cubes import simulated_scene
from odis_rig.store.calibrations import nominal_dispersion

SLACK_DB, SCENE_SLACK_DB = 0.19, 0.5
"""A mean loss of 0.2 dB fails. Another processor's rounding can change the clusters or the number
of rounds, which moves a single scene by up to 0.45 dB."""

PUBLIC_DB = {
    "beads": {"guided": 26.51, "pdaun": 27.76},
    "chart_and_stuffed_toy": {"guided": 36.77, "pdaun": 37.57},
    "cloth": {"guided": 26.61, "pdaun": 30.89},
    "glass_tiles": {"guided": 33.63, "pdaun": 34.04},
    "sponges": {"guided": 31.54, "pdaun": 35.34},
    "superballs": {"guided": 39.58, "pdaun": 39.06},
}
SIMULATED_DB = {
    774: {
        "still-life": {"guided": 24.11, "pdaun": 26.56},
        "chart": {"guided": 31.71, "pdaun": 33.36},
    },
    9: {
        "still-life": {"guided": 19.85, "pdaun": 23.22},
        "chart": {"guided": 25.94, "pdaun": 28.8},
    },
}
SWEEP_TRAVELS = {3: (1, -1), 9: (1, 0.75, 0.5, 0.25, -0.25, -0.5, -0.75, -1)}
SWEEP_DB = {3: {"guided": 39.04, "pdaun": 38.97}, 9: {"guided": 43.56, "pdaun": 41.89}}
WIDE_DB = 39.21
# The chart's pin allows for its start's rounding.
# At 256 px, another seed moves these by 0.2 dB at most. On strips of 64 rows, rounding moves 0.8.
PUBLIC_SDIP_DB = {"chart_and_stuffed_toy": {"sdip": 35.65}, "cloth": {"sdip": 25.58}}
SIMULATED_SDIP_DB = {"still-life": {"sdip": 24.6}, "chart": {"sdip": 32.39}}


def check(scenes, pinned_db, lux=774):
    solvers = [odis.Solver(method, device="cpu") for method in next(iter(pinned_db.values()))]
    found_db = {scene: {} for scene in pinned_db}
    for trial in odis.evaluate_methods(scenes, solvers, lux=[lux]).trials:
        assert trial.scores, trial.refusal
        found_db[trial.scene][trial.entrant] = trial.scores.psnr_db
    for method in (solver.method for solver in solvers):
        losses_db = {one: pins[method] - found_db[one][method] for one, pins in pinned_db.items()}
        assert max(losses_db.values()) <= SCENE_SLACK_DB, (method, losses_db)
        assert np.mean([*losses_db.values()]) <= SLACK_DB, (method, losses_db)


def public(shared_data, names, **options):
    return odis.SceneChoice([shared_data / "scenes" / f"{name}.npz" for name in names], **options)


@pytest.mark.slow
def test_guided_and_pdaun_on_the_public_scenes(shared_data):
    check(public(shared_data, PUBLIC_DB), PUBLIC_DB)


@pytest.mark.parametrize("lux", SIMULATED_DB)
def test_guided_and_pdaun_on_simulated_scenes(lux):
    check(odis.SceneChoice(size_px=256), SIMULATED_DB[lux], lux)


@pytest.mark.parametrize("planes", SWEEP_DB)
def test_guided_and_pdaun_on_a_sweep(planes):
    """Its frames share the light of one pair at 774 lux."""
    curves = [nominal_dispersion().scaled(travel) for travel in SWEEP_TRAVELS[planes]]
    light = rig_light(simulated_scene("chart", 128, 320).sampled, curves)
    pan, (first, *further) = light.frames(774 * 2 / planes, seed=0)
    values = CalibrationValues(
        dispersion=curves[0], further_dispersions=tuple(curves[1:]), black_level_dn=0
    )
    sweep = odis.Pair(pan, first, Calibration(values), further=tuple(further))
    found_db = {}
    for method in SWEEP_DB[planes]:
        cube = odis.reconstruct_pair(sweep, odis.Solver(method, device="cpu"))
        found_db[method] = psnr_db(cube.bands, light.bands)
    assert all(found_db[one] >= pin - SLACK_DB for one, pin in SWEEP_DB[planes].items()), found_db


def test_pdaun_on_a_frame_as_wide_as_the_sensor():
    curve = nominal_dispersion()
    light = rig_light(simulated_scene("chart", 96, 2016).sampled, curve)
    cube = odis.reconstruct_pair(as_pair(*light.frames(774, seed=0), curve))
    assert psnr_db(cube.bands, light.bands) >= WIDE_DB - SLACK_DB


@pytest.mark.slow
def test_sdip_on_binned_public_scenes(shared_data):
    check(public(shared_data, PUBLIC_SDIP_DB, size_px=256), PUBLIC_SDIP_DB)


@pytest.mark.slow
def test_sdip_on_simulated_scenes():
    check(odis.SceneChoice(size_px=256), SIMULATED_SDIP_DB)


@pytest.mark.slow
def test_sdip_on_a_coded_frame():
    """A coarse pin: on a frame small enough to be quick, a few pixels behind the mask decide it."""
    truth = np.full((6, 32, 40), 30.0)
    truth[:, 6:26, 4:18] = np.linspace(100, 900, 6)[:, None, None]
    truth[:, 10:30, 22:38] = np.linspace(800, 200, 6)[:, None, None]
    mask = (np.random.default_rng(0).random((32, 40)) < 0.5).astype(float)
    frame = sum(np.pad(band * mask, ((0, 0), (2 * k, 10 - 2 * k))) for k, band in enumerate(truth))
    capture = odis.CodedCapture(frame, mask, 2, tuple(range(450, 651, 40)))
    cube = odis.reconstruct_coded(capture, odis.Solver("sdip", device="cpu"))
    assert psnr_db(cube.bands, truth) > 42
