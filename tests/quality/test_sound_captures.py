"""Sound captures that look unusual: thin frames, narrow emitters, one laser line."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from odis_rig.core.calibration import Calibration, CalibrationValues
from odis_rig.core.pair import Pair
from odis_rig.reconstruct.corrections import correct
from odis_rig.reconstruct.prepare import judge, prepare
from odis_rig.simulation.scenes import catalogue, samples
from tests.quality.pairs import bench_pair, faults
from tests.simulation.benches import small_bench
from tools.verdict_rates import faulty_checks, take_pair, take_sweep


def assert_passes_unchanged(pair):
    measurement, verdict = prepare(pair)
    assert not faulty_checks(verdict), verdict
    for frame, recorded in zip(measurement.frames, correct(pair).frames, strict=True):
        assert np.array_equal(frame.pixels, recorded.pixels)
        assert frame.dispersion == recorded.dispersion


@pytest.fixture
def bead_lines(monkeypatch):
    def set_lines(lines_nm, fwhm_nm):
        monkeypatch.setattr(samples, "BEAD_LINES_NM", lines_nm)
        monkeypatch.setattr(samples, "BEAD_FWHM_NM", fwhm_nm)
        catalogue._drawn.cache_clear()

    yield set_lines
    catalogue._drawn.cache_clear()


@pytest.mark.parametrize("scene", ["still-life", "chart", "chips", "thin-film"])
@pytest.mark.parametrize("shape", [(24, 200), (200, 24)])
@pytest.mark.parametrize("rig_seed", [0, 1])
def test_thin_frames_pass_along_either_axis(scene, shape, rig_seed):
    assert_passes_unchanged(bench_pair(shape=shape, scene=scene, rig_seed=rig_seed))


@pytest.mark.parametrize(
    ("scene", "lamp", "shape", "planes", "rig_seed"),
    [
        ("beads", "daylight", (200, 200), 3, 0),
        ("beads", "daylight", (200, 200), 5, 7),
        ("chips", "lasers:532", (256, 256), 3, 6),
        ("chips", "lasers:532", (256, 256), 5, 0),
        ("chips", "lasers:532", (256, 256), 5, 8),
    ],
)
def test_sweeps_with_few_wavelengths_are_kept_whole(scene, lamp, shape, planes, rig_seed):
    bench = small_bench(shape, scene=scene, lamp=lamp, lux=150, rig_seed=rig_seed)
    assert_passes_unchanged(take_sweep(bench, planes))


@pytest.mark.parametrize(
    ("lines_nm", "fwhm_nm", "rig_seed"),
    [
        ((608, 608.1, 608.2, 608.3), 35, 5),
        ((498, 574, 602, 625), 3, 7),
        ((460, 479, 550, 569), 10, 11),
        ((618.4, 618.5, 618.6, 618.7), 3, 13),
    ],
)
def test_emitters_are_not_taken_for_another_curve(bead_lines, lines_nm, fwhm_nm, rig_seed):
    bead_lines(lines_nm, fwhm_nm)
    bench = small_bench((384, 384), scene="beads", lux=200, rig_seed=rig_seed)
    assert_passes_unchanged(take_pair(bench, None))


def rendered_pair(spectra_at, wavelengths_nm):
    """`spectra_at` holds one image in electrons for each wavelength."""
    curve, rng = bench_pair().calibration.values.dispersion, np.random.default_rng(0)
    moved = (
        ndimage.shift(image, (0, shift_px), order=1, mode="nearest")
        for image, shift_px in zip(spectra_at, curve.shift_px(wavelengths_nm), strict=True)
    )
    pan, dispersed = (rng.poisson(sum(one)).astype("f4") for one in (spectra_at, moved))
    return Pair(pan, dispersed, Calibration(CalibrationValues(dispersion=curve, black_level_dn=0)))


def test_emitters_on_a_lit_ground_are_not_refused_as_swapped():
    spots = np.zeros((192, 320))
    spots[tuple(np.random.default_rng(0).integers(0, spots.shape, (25, 2)).T)] = 1
    cover = ndimage.gaussian_filter(1.0 * ndimage.binary_dilation(spots, iterations=4), 0.7)
    wavelengths_nm = np.arange(450, 651, 4.0)
    light = [40 * (1 - cover) + 5000 * cover * (nm == 598) for nm in wavelengths_nm]
    assert judge(rendered_pair(light, wavelengths_nm)).outcome != "refused"


def test_frames_swapped_under_lines_are_still_found():
    pair = bench_pair(shape=(256, 384), lamp="lasers:450,532,635")
    assert "swap" in faults(judge(replace(pair, pan=pair.dispersed, dispersed=pair.pan)))


@pytest.mark.parametrize(
    ("name", "top", "left", "shape"),
    [
        ("balloons", 323, 158, (24, 256)),
        ("real_and_fake_apples", 212, 208, (24, 256)),
        ("fake_and_real_strawberries", 97, 154, (24, 256)),
    ],
)
def test_a_thin_strip_of_a_real_scene_shows_no_change_of_level_or_place(
    shared_data, name, top, left, shape
):
    with np.load(shared_data / "training" / f"{name}.npz") as scene:
        bands, centres_nm = scene["cube"][1:-1].astype("f4"), scene["wavelengths_nm"][1:-1]
    light = np.repeat(bands[:, top : top + shape[0]], 2, axis=0) * 5000 / bands.sum(0).max()
    pair = rendered_pair(light, np.add.outer(centres_nm, [-2.5, 2.5]).ravel())
    kept = np.s_[:, left : left + shape[1]]
    assert_passes_unchanged(replace(pair, pan=pair.pan[kept], dispersed=pair.dispersed[kept]))
