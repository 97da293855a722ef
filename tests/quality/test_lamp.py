from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from odis_rig.core.calibration import Calibration, CalibrationValues
from odis_rig.core.pair import Pair
from odis_rig.reconstruct.prepare import prepare
from tests.quality.pairs import bench_pair, faults


def feathers(shared_data, scales):
    """Bright and saturated colours reach both sides of the frame."""
    with np.load(shared_data / "training" / "feathers.npz") as scene:
        bands, centres_nm = scene["cube"][1:-1, ::2].astype("f4"), scene["wavelengths_nm"][1:-1]
    light = np.repeat(bands, 2, axis=0) * 5000 / np.quantile(bands.sum(0), 0.999)
    samples_nm = np.add.outer(centres_nm, [-2.5, 2.5]).ravel()
    curves = [bench_pair().calibration.values.dispersion.scaled(scale) for scale in scales]
    rng = np.random.default_rng(0)

    def frame(shifts_px):
        moved = zip(light, shifts_px, strict=True)
        total = sum(ndimage.shift(one, (0, px), order=1, mode="nearest") for one, px in moved)
        return rng.poisson(total[:, 24:-44]).astype("f4")

    first, *further = (frame(curve.shift_px(samples_nm)) for curve in curves)
    values = CalibrationValues(
        dispersion=curves[0], further_dispersions=tuple(curves[1:]), black_level_dn=0
    )
    return Pair(frame(0 * samples_nm), first, Calibration(values), further=tuple(further))


@pytest.mark.parametrize("scales", [(1,), (-1,), (1, -1)])
def test_colours_at_the_sides_are_not_corrected_as_a_change_of_level(shared_data, scales):
    pair = feathers(shared_data, scales)
    for frame, recorded in zip(prepare(pair)[0].frames, pair.frames, strict=True):
        assert np.array_equal(frame.pixels, recorded)


def test_a_true_change_of_level_is_corrected_among_such_colours(shared_data):
    pair = feathers(shared_data, (1,))
    measurement, verdict = prepare(replace(pair, dispersed=1.3 * pair.dispersed))
    assert faults(verdict)["lamp"] == "warning"
    assert measurement.frames[0].pixels.sum() == pytest.approx(pair.dispersed.sum(), rel=0.05)
