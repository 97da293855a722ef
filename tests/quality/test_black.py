from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from scipy import ndimage, signal

from odis_rig.core.errors import UnsoundPairError
from odis_rig.core.plan import Plan
from odis_rig.quality.black import check_black
from odis_rig.reconstruct.prepare import judge, prepare
from odis_rig.rig.capture import capture_pair
from odis_rig.rig.demo import perfectly_calibrated
from tests.calibrate.rigs import rig_of
from tests.quality.pairs import bench_pair, faults, foreign, with_values
from tests.simulation.benches import small_bench
from tools.verdict_rates import take_sweep

READ_NOISE_E = 9.29


@cache
def light(background):
    """Two squares on a background, as shares of the peak: in PAN, and smeared along the rows."""
    pan = np.full((256, 440), background)
    pan[98:158, 90:150], pan[98:158, 290:350] = 1, 0.8
    pan = ndimage.gaussian_filter(pan, 0.6)
    return np.array([pan, ndimage.uniform_filter1d(pan, 45)])


def exposed(electrons, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.poisson(electrons) + rng.normal(0, READ_NOISE_E, electrons.shape)).astype("f4")


@pytest.mark.parametrize(("error_dn", "words"), [(6000, "too high"), (-6000, "too low")])
def test_a_black_level_that_contradicts_the_frames_is_refused(error_dn, words):
    pair = foreign(bench_pair(shape=(256, 384), scene="chart"))
    pair = replace(pair, pan=pair.pan - error_dn, dispersed=pair.dispersed - error_dn)
    with pytest.raises(UnsoundPairError, match=f"{words}.*`dark=`.*`black_level=`"):
        prepare(pair)


@pytest.mark.parametrize("gain", [0.3, 4])
@pytest.mark.parametrize(
    ("background", "peak_e", "pedestal_e"),
    [(0.1, 1200, 275), (0.02, 11_000, 700), (0.02, 300, 400), (0.3, 11_000, 5000)],
)
def test_a_pedestal_is_refused_and_never_overstated(gain, background, peak_e, pedestal_e):
    for seed in range(3):
        frames = gain * exposed(peak_e * light(background), seed)
        assert check_black(*frames).outcome != "refused"
        finding = check_black(*(frames + gain * pedestal_e))
        assert finding.outcome == "refused"
        assert 0 < float(finding.message.split()[6]) <= gain * pedestal_e


def test_a_sweep_with_a_pedestal_is_refused():
    sweep = take_sweep(small_bench((256, 384), scene="chart", lux=141), 3)
    assert faults(judge(with_values(sweep, black_level_dn=0))) == {"black": "refused"}


@pytest.mark.parametrize("scene", ["beads", "flat"])
def test_a_noise_calibration_shows_a_pedestal_under_any_scene(scene):
    bench = small_bench((192, 256), scene=scene, lux=30)
    pair = capture_pair(rig_of(bench), Plan(scene=scene, exposure_s=0.5, average=2))
    pair = perfectly_calibrated(pair, bench)
    assert "black" not in faults(judge(pair))
    assert faults(judge(with_values(pair, black_level_dn=200))) == {"black": "refused"}


def speckled(electrons):
    pan = electrons[0] * np.random.default_rng(1).gamma(16, 1 / 16, electrons.shape[1:])
    return exposed(np.array([pan, ndimage.shift(pan, (0.4, 7.3), order=1, mode="nearest")]))


def each(process):
    return lambda electrons: np.array([process(frame) for frame in exposed(electrons)])


SOUND_FRAMES = {
    "free of noise": lambda electrons: electrons,
    "averaged": lambda electrons: exposed(16 * electrons) / 16,
    "8 bits": lambda electrons: np.rint(exposed(electrons) / 48),
    "averaged, then 8 bits": lambda electrons: np.rint(exposed(16 * electrons) / 16 / 48),
    "uneven pixel gains": lambda electrons: exposed(
        electrons * np.random.default_rng(1).normal(1, 0.02, electrons.shape[1:])
    ),
    "laser speckle": speckled,
    "median filter": each(lambda frame: cv2.medianBlur(frame, 3)),
    "Wiener filter": each(lambda frame: signal.wiener(frame.astype(float), 3)),
    "bilateral filter": each(lambda frame: cv2.bilateralFilter(frame, 5, 67, 2)),
}


@pytest.mark.parametrize("background", [0.1, 0.3, 0.8])
@pytest.mark.parametrize("kind", SOUND_FRAMES)
def test_light_with_other_noise_is_no_pedestal(kind, background):
    assert check_black(*SOUND_FRAMES[kind](11_000 * light(background))).outcome != "refused"


def test_chance_in_a_bright_frames_noise_is_no_black_level():
    levels = np.linspace(7000, 8000, 256) * np.ones((128, 1))
    for seed in range(100):
        pan, dispersed = np.random.default_rng(seed).poisson([levels, levels]).astype(np.float32)
        assert check_black(pan, dispersed).outcome != "refused"
