import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

from odis_rig.analysis.metrics import psnr_db
from odis_rig.core.dispersion import Dispersion
from odis_rig.guided.noise import estimate_variance
from odis_rig.guided.start import warm_start
from odis_rig.optics.forward import ForwardModel
from odis_rig.pdaun import inference, transformer
from odis_rig.pdaun.inference import solve_pdaun as with_network
from odis_rig.pdaun.weights import MODEL_FOLDER, WEIGHTS_NAME
from odis_rig.uncertainty.solution import solution_of
from tests.optics.curves import BANDS_NM, measurement_of, patches, prism, render, with_frame


def without_network(measurement, *more, **options):
    start = warm_start(measurement, *more, **options)
    return solution_of(start, start.refined_colour())


SOLVERS = pytest.mark.parametrize("solve", [without_network, with_network])


@pytest.fixture(scope="module")
def scene():
    return patches(61, 203)


@pytest.fixture(scope="module")
def pair(scene):
    return render(scene, prism())


def flat_db(truth):
    return psnr_db(truth.mean(0, keepdims=True), truth)


@SOLVERS
def test_a_cube_is_near_the_truth_and_sums_to_pan(solve, pair):
    measurement, truth = pair
    shares = []
    bands = solve(measurement, shares.append).bands
    assert (bands.shape, bands.dtype) == (truth.shape, np.float32)
    assert bands.min() >= 0
    assert psnr_db(bands, truth) > flat_db(truth) + 10
    assert (bands.sum(0) - truth.sum(0)).std() < (measurement.pan.pixels - truth.sum(0)).std()
    assert sum(shares) == pytest.approx(1)


@SOLVERS
def test_direction_and_unit_do_not_change_the_cube(solve, pair):
    """The factor is a power of two, because other rounding moves so small a frame by 0.3 dB."""
    measurement, _ = pair
    frames = (measurement.pan.pixels, measurement.frames[0].pixels)
    turned = [np.ascontiguousarray(1024 * frame[:, ::-1].T) for frame in frames]
    other = solve(measurement_of(turned[0], turned[1:], [prism(-1, axis="rows")])).bands
    other = other.swapaxes(1, 2)[..., ::-1] / 1024
    assert psnr_db(other, solve(measurement).bands) > 60


def tilt_loss_db(scene, scale, axis):
    scene = scene.swapaxes(1, 2) if axis == "rows" else scene
    straight = prism(scale, axis=axis)
    tilted, truth = render(scene, prism(scale, axis=axis, tilt_deg=2, cross_shift_px=-1.6))
    undone, ignored, untilted = (
        psnr_db(without_network(measurement).bands, truth)
        for measurement in (
            tilted,
            with_frame(tilted, dispersion=straight),
            render(scene, straight)[0],
        )
    )
    assert undone > ignored + 1.5
    return untilted - undone


def test_tilt_and_cross_shift_are_undone(scene):
    """On so small a frame, the noise moves one case's loss by 0.7 dB."""
    cases = (1, "columns"), (-1, "columns"), (-1, "rows")
    assert np.mean([tilt_loss_db(scene, *case) for case in cases]) < 1.5


@SOLVERS
@pytest.mark.parametrize("scale", [0.35, 1.65])
def test_any_dispersion_from_1_to_5_px_per_band(solve, scene, scale):
    measurement, truth = render(scene, prism(scale))
    assert psnr_db(solve(measurement).bands, truth) > flat_db(truth) + 6


@SOLVERS
def test_the_papers_layout(solve, pair):
    truth, curve = pair[1], Dispersion.uniform(2, unshifted_nm=450)
    frames = ForwardModel(curve, truth.shape[2], paper_layout=True).forward(torch.tensor(truth))
    frames = [frame.float().numpy() for frame in frames]
    measurement = measurement_of(frames[0], frames[1:], [curve])
    assert psnr_db(solve(measurement).bands, truth) > flat_db(truth) + 10


def test_a_small_change_of_level_is_not_taken_for_colour():
    measurement, truth = render(0.9 + 0.1 * patches(24, 1100), prism(), peak_e=40_000)
    brighter = with_frame(measurement, pixels=1.008 * measurement.frames[0].pixels)
    steady_db, brighter_db = (
        psnr_db(without_network(one).bands, truth) for one in (measurement, brighter)
    )
    assert brighter_db > steady_db - 1


def test_a_lamp_of_lines_is_resolved():
    lamp = 0.1 + 3 * np.isin(BANDS_NM, (490, 550, 610))
    measurement, truth = render(patches(61, 203, lamp=lamp), prism())
    mean, true_mean = without_network(measurement).bands.mean((1, 2)), truth.mean((1, 2))
    assert np.abs(mean - true_mean).max() < 0.15 * true_mean.max()


@SOLVERS
def test_invalid_pixels_are_ignored(solve, pair):
    measurement, truth = pair
    corrupted, valid = measurement.frames[0].pixels.copy(), measurement.frames[0].valid.copy()
    corrupted[40:50, 100:120], valid[40:50, 100:120] = 0, False
    masked, unmasked = (
        psnr_db(solve(with_frame(measurement, pixels=corrupted, valid=mask)).bands, truth)
        for mask in (valid, measurement.frames[0].valid)
    )
    assert masked > unmasked + 3


@SOLVERS
@pytest.mark.parametrize("shape", [(16, 16), (17, 131)])
def test_a_small_plain_frame_gives_a_grey_cube(solve, shape):
    frame = np.full(shape, 210, np.float32)
    bands = solve(measurement_of(frame, [frame], [prism()])).bands
    assert bands.sum(0) == pytest.approx(frame, rel=0.01)
    assert bands == pytest.approx(np.full(bands.shape, 10), rel=0.4)


@pytest.mark.parametrize("peak_e", [100, 2000, 20_000])
def test_noise_is_estimated_from_the_frames(peak_e):
    # By chance alone, the estimate strays by up to 15% on 61 × 203 px, and by 8% on this size.
    variance = estimate_variance(render(patches(200, 400), prism(), peak_e)[0].frames[0])
    for signal_e in (0.1 * peak_e, 0.6 * peak_e):
        assert variance.slope * signal_e + variance.floor == pytest.approx(signal_e + 81, rel=0.15)


def test_the_expected_error_follows_the_true_one(pair):
    measurement, truth = pair
    solution = with_network(measurement)
    true_error = np.sqrt(((solution.bands - truth) ** 2).mean(0))
    expected = solution.relative_error * solution.bands.mean(0)
    # Where the spectrum is inferred it is large on purpose, even if that happens to be right.
    expected, true_error = expected[solution.measured], true_error[solution.measured]
    assert spearmanr(expected, true_error).statistic > 0.5
    assert 0.4 < expected.mean() / true_error.mean() < 2.5


def test_strips_and_blocks_agree_with_the_whole_frame(monkeypatch):
    measurement, truth = render(patches(260, 360), prism(), peak_e=500)
    whole = with_network(measurement).bands
    monkeypatch.setattr(inference, "PAN_STRIP_PIXELS", 160 * 360)
    monkeypatch.setattr(transformer, "_MOST_SCORES", 2000)
    tiled = with_network(measurement, weights=MODEL_FOLDER / WEIGHTS_NAME).bands
    assert psnr_db(tiled, truth) == pytest.approx(psnr_db(whole, truth), abs=0.15)
    assert np.abs(tiled - whole).mean((1, 2)).max() < 0.005 * whole.max()
    assert np.abs(tiled.sum(0) - whole.sum(0)).max() < 0.01 * whole.sum(0).max()
