import numpy as np
import pytest
import torch

from odis_rig.core.bands import PAPER_BANDS
from odis_rig.evaluation.camera_trials import camera_trial, mask_of, operator_of
from odis_rig.evaluation.cameras import CAMERAS, ODIS
from odis_rig.evaluation.common_solver import CommonSolverSettings
from odis_rig.files.cubes.data_sets import Scene
from odis_rig.optics.render import PAPER_LUX, exposed, peak_electrons, sensor_variance

each_camera = pytest.mark.parametrize("camera", CAMERAS, ids=lambda camera: camera.name)
BY_NAME = {camera.name: camera for camera in CAMERAS}


def coded_light(camera, mask, bands, step_px):
    """Follow the light through the parts in their order, apart from the solver's operator."""
    bands = camera.coded_share * bands
    if not camera.undoes_dispersion:
        return np.asarray(sheared(bands * mask, step_px).sum(0))
    masked = sheared(bands, step_px) * mask
    rejoined = [np.roll(band, -index * step_px, axis=1) for index, band in enumerate(masked)]
    return np.asarray(np.sum(rejoined, axis=0)[:, : bands.shape[2]])


def sheared(bands, step_px):
    """Each band `step_px` to the right of the one before it, with darkness around."""
    spread_px = step_px * (len(bands) - 1)
    starts = range(0, spread_px + 1, step_px)
    pads = (((0, 0), (start, spread_px - start)) for start in starts)
    return np.stack([np.pad(band, pad) for band, pad in zip(bands, pads, strict=True)])


@pytest.fixture(scope="module")
def patches():
    """A blue and a red patch of one brightness, so that PAN cannot tell them apart."""
    bands = np.zeros((PAPER_BANDS.count, 24, 64), np.float32)
    ramp = np.linspace(0.2, 1, PAPER_BANDS.count)[:, None, None]
    bands[:, 4:20, 6:28], bands[:, 4:20, 36:58] = ramp[::-1], ramp
    return Scene("patches", bands, np.array(PAPER_BANDS.centres_nm, float))


@each_camera
@pytest.mark.parametrize("step_px", [1, 3])
def test_operator_has_its_adjoint_and_follows_the_light(camera, step_px):
    rng = np.random.default_rng(0)
    cube = rng.normal(size=(PAPER_BANDS.count, 7, 45))
    mask = mask_of(camera, cube.shape[1:], step_px, seed=1).astype(float)
    operator = operator_of(camera, mask, cube.shape[2], step_px)
    frame = operator.forward(torch.from_numpy(cube)).numpy()
    np.testing.assert_allclose(frame, coded_light(camera, mask, cube, step_px), atol=1e-12)
    other = rng.normal(size=frame.shape)
    back = operator.adjoint(torch.from_numpy(other)).numpy()
    assert np.vdot(cube, back) == pytest.approx(np.vdot(frame, other), rel=1e-12)


@pytest.mark.parametrize(
    ("name", "throughput"),
    [
        ("SD-CASSI", 1 / 2),
        ("SD-CASSI + PAN", 1 / 4),
        ("DD-CASSI + PAN", 1 / 4),
        ("PMVIS + PAN", 1 / (2 * PAPER_BANDS.count)),
        ("ODIS", 1),
    ],
)
def test_throughput_is_that_of_the_papers_table_1(name, throughput):
    white = np.ones((PAPER_BANDS.count, 105, 126))
    frame = coded_light(BY_NAME[name], mask_of(BY_NAME[name], white.shape[1:], 3, 0), white, 3)
    assert frame.sum() / white.sum() == pytest.approx(throughput, rel=0.03)


@pytest.mark.parametrize("step_px", [1, 3])
def test_pmvis_gives_each_pixel_one_band(step_px):
    pmvis, white = BY_NAME["PMVIS + PAN"], np.ones((PAPER_BANDS.count, 9, 200))
    frame = coded_light(pmvis, mask_of(pmvis, white.shape[1:], step_px, 0), white, step_px)
    assert (frame[:, 60:200] == pmvis.coded_share).all()


def test_light_levels_are_the_papers_bits_with_its_read_noise():
    assert np.log2([peak_electrons(lux) for lux in PAPER_LUX]) == pytest.approx([11, 9, 8, 7, 6, 5])
    frame = exposed(np.full((300, 300), 100.0), sensor_variance(1), np.random.default_rng(0))
    assert (frame.mean(), frame.var()) == pytest.approx((100, 100 + 9.29**2), rel=0.02)


@each_camera
def test_the_solver_finds_the_colours_with_every_camera(camera, patches):
    # Grey is 22° from either patch.
    trial = camera_trial(
        camera, patches, 2000, settings=CommonSolverSettings(iterations=15, most_rounds=10)
    )
    assert trial.scores.sam_deg < 5


def test_less_light_scores_lower(patches):
    brief = CommonSolverSettings(iterations=10, most_rounds=8)
    bright, dim = (camera_trial(ODIS, patches, lux, settings=brief).scores for lux in (141, 4))
    assert bright.psnr_db > dim.psnr_db + 3


def test_a_solver_that_was_cut_short_says_so(patches):
    cut_short = camera_trial(
        ODIS, patches, 141, settings=CommonSolverSettings(iterations=3, most_rounds=5)
    )
    assert "had not converged" in cut_short.warnings[0]
    assert not camera_trial(ODIS, patches, 141).warnings
