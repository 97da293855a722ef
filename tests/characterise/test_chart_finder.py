import numpy as np
import pytest
from scipy import ndimage

from odis_rig.characterise.chart_finder import find_chart
from odis_rig.characterise.edges import spatial_resolution
from odis_rig.core.errors import CalibrationError
from odis_rig.simulation.scenes.targets import chart_reflectances
from tests.simulation.benches import corrected_frame, small_bench

GREYS = chart_reflectances()[:, 20:-20].mean(axis=1)


def drawn_chart(turn_deg, *, mirrored=False, keystone=0.0, pitch_px=40, side=400, levels=GREYS):
    """Square patches under uneven light, with a blur of σ = 1 px beside the pixel's own width."""
    down, right = np.indices((3 * side, 3 * side)) / 3 - side / 2 + 7
    place = (right + 1j * down) * np.exp(1j * np.radians(turn_deg)) / (1 + keystone * right / side)
    row, column = place.imag / pitch_px + 2, place.real / pitch_px * (-1) ** mirrored + 3
    inside = (abs(row - 2) < 2) & (abs(column - 3) < 3)
    inside &= (abs(row % 1 - 0.5) < 0.42) & (abs(column % 1 - 0.5) < 0.42)
    patch = (6 * np.floor(row) + np.floor(column)).astype(int).clip(0, 23)
    fine = np.where(inside, levels[patch], 0.03) * (1 + 0.2 * down / side)
    frame = ndimage.gaussian_filter(fine.reshape(side, 3, side, 3).mean(axis=(1, 3)), 1)
    return frame + np.random.default_rng(0).normal(0, 0.002, frame.shape)


@pytest.mark.parametrize(
    ("turn_deg", "options"),
    [
        (0, {}),
        (90, {"mirrored": True}),
        (183, {"keystone": 0.2}),
        (-38, {"pitch_px": 23}),
    ],
)
def test_the_patches_are_found_in_reading_order(turn_deg, options):
    frame = drawn_chart(turn_deg, **options)
    place = find_chart(frame, GREYS)
    assert place.means(frame) == pytest.approx(GREYS, rel=0.08)
    assert place.fill == pytest.approx(0.84, abs=0.03)


def test_slanted_edges_give_the_blur():
    frame = drawn_chart(7, pitch_px=55)
    signals = chart_reflectances()[:, 20:-19:20]
    readings = spatial_resolution(frame, find_chart(frame, GREYS), signals, np.arange(450, 651, 10))
    true_px = 2.355 * np.sqrt(1 + 1 / 12)
    assert [one.value for one in readings] == pytest.approx([true_px] * 21, rel=0.03)


def test_other_things_are_not_taken_for_a_chart():
    frames = [
        drawn_chart(0, levels=np.random.default_rng(1).permutation(GREYS)),
        drawn_chart(0)[:, 130:],
        np.zeros((64, 64)),
        *(
            corrected_frame(small_bench((200, 200), scene=name))
            for name in ("chips", "flat", "dark")
        ),
    ]
    for frame in frames:
        with pytest.raises(CalibrationError, match="No ColorChecker"):
            find_chart(frame, GREYS)
