import numpy as np
import pytest

from odis_rig.core.glasses import refractive_index
from odis_rig.simulation.prism import Prism, designed
from odis_rig.simulation.truth import RigTruth
from tests.simulation.benches import small_bench

ENDS_NM = np.array([450.0, 550.0, 650.0])


def light(bench, travel_mm):
    """The noise-free image, before the sensor."""
    active = bench._active
    return active.view.image(bench.camera.settings.region, (travel_mm,), active.moment(0, 0))


def moments(frame, row, column):
    """The light, centre and variance of the spot near that place."""
    top, left = round(row) - 9, round(column) - 9
    spot = frame[top : top + 19, left : left + 19].astype(float)
    places = np.indices(spot.shape) + np.reshape([top, left], (2, 1, 1))
    centre = np.array([np.average(axis, weights=spot) for axis in places])
    variance = [np.average((a - c) ** 2, weights=spot) for a, c in zip(places, centre, strict=True)]
    return spot.sum(), centre, np.array(variance)


def traced(prism, chief_ray_deg, **more):
    return RigTruth(
        prism=prism,
        chief_ray_deg=chief_ray_deg,
        **{"prism_scale": 1, "tilt_deg": 0, "common_shift_px": 0, "cross_shift_px": 0, **more},
    )


@pytest.mark.parametrize(
    ("glass", "n_d", "abbe"),
    [
        ("K9", 1.5168, 64.2),
        ("ZF88", 1.94596, 17.94),
        ("N-BK7", 1.5168, 64.17),
        ("F2", 1.62004, 36.37),
        ("N-F2", 1.62005, 36.43),
        ("N-SF10", 1.72828, 28.53),
        ("N-SF11", 1.78472, 25.68),
        ("N-SF6", 1.80518, 25.36),
        ("N-SF57", 1.84666, 23.78),
        ("N-SF66", 1.92286, 20.88),
        ("SILICA", 1.45846, 67.82),
        ("CAF2", 1.43385, 94.99),
    ],
)
def test_the_glasses_have_their_catalogue_figures(glass, n_d, abbe):
    f, d, c = refractive_index(glass, np.array([486.13, 587.56, 656.27]))
    assert d == pytest.approx(n_d, abs=2e-5)
    assert (d - 1) / (f - c) == pytest.approx(abbe, abs=0.05)


def test_a_wedge_turns_a_ray_as_the_textbook_says():
    apex, index = np.radians(20), refractive_index("K9", np.array(550.0))
    wedge = Prism(((0.0, "K9"), (apex, None)))
    angles = np.radians([-3.5, 0, 2])
    leaving = apex + np.arcsin(index * np.sin(np.arcsin(np.sin(angles) / index) - apex))
    along, across = wedge.turn(np.array(550.0), np.tan(angles), np.zeros(3))
    assert along == pytest.approx(np.tan(angles) - np.tan(leaving), abs=1e-12)
    assert across == pytest.approx(0)


def test_a_plate_turns_no_ray_and_a_reversed_doublet_undoes_the_other():
    slopes = np.array([0.05]), np.array([-0.03])
    plate = Prism(((0.3, "ZF88"), (0.3, None)))
    assert np.ravel(plate.turn(ENDS_NM, *slopes)) == pytest.approx(0, abs=1e-12)
    stretches = [
        designed("doublet", 0.026, reverse=reverse).turn(ENDS_NM[1], slopes[0], np.zeros(1))[0]
        for reverse in (False, True)
    ]
    assert stretches[0] * stretches[1] < 0


@pytest.mark.parametrize("prism", ["doublet", "triplet"])
def test_a_traced_prism_gives_the_nominal_curve(prism):
    shifts_px = traced(prism, 2).shift_px(np.arange(450.0, 651, 50), 7)
    assert shifts_px == pytest.approx([-40.9, -16.1, 0, 11.0, 18.8], abs=0.25)


@pytest.mark.parametrize("flint_first", [False, True])
@pytest.mark.parametrize(
    ("chief_ray_deg", "shift_px", "spread"),
    [(1, (4, 5), (0.003, 0.013)), (3.5, (14, 18), (0.006, 0.05))],
)
def test_a_doublet_stretches_the_frame(flint_first, chief_ray_deg, shift_px, spread):
    truth = traced("doublet", chief_ray_deg, flint_first=flint_first)
    along, _ = truth.landing_px(ENDS_NM[:, None], 7, np.zeros(1), np.array([-1.0, 1.0]))
    assert along[1, 0] * along[1, 1] < 0
    assert all(shift_px[0] <= abs(px) <= shift_px[1] for px in along[1])
    assert all(spread[0] <= abs(px / 59.7 - 1) <= spread[1] for px in along[2] - along[0])


def test_a_triplet_hardly_does():
    def shared_px(chief_ray_deg, down):
        truth = traced("triplet", chief_ray_deg)
        return truth.landing_px(ENDS_NM[1], 7, np.array(down), np.array(1.0))[0]

    found = shared_px(1, 0), shared_px(3.5, 0), shared_px(3.5, 1)
    assert found == pytest.approx((0.02, 0.3, 0.55), rel=0.15)


@pytest.mark.parametrize(
    ("seed", "line_nm", "travel_mm"), [(0, 460, 7), (1, 640, -7), (2, 460, -3.5), (3, 460, -7)]
)
def test_every_spot_is_where_the_true_calibration_says(seed, line_nm, travel_mm):
    changes = {"chief_ray_deg": 3.5, "stray_fraction": 0}
    truth = RigTruth.random(seed).model_copy(update=changes)
    region = {"rows": 2016, "columns": 224} if seed % 2 else {"rows": 224, "columns": 2016}
    bench = small_bench(
        truth=truth, camera={"region": region}, scene="pinholes", lamp=f"lasers:{line_nm}"
    )
    pan, dispersed = light(bench, 0.0), light(bench, travel_mm)
    optics = bench.true_calibration(0.5, [7, travel_mm]).values.further_dispersions[0]
    line_px2 = (np.diff(optics.shift_px([line_nm - 0.5, line_nm + 0.5]))[0] / 2.355) ** 2
    long_way, short_way = (
        1007.7 + 96.3 * (np.arange(20) - 9.5),
        111.7 + 96.3 * np.array([-0.5, 0.5]),
    )
    for place in np.reshape(np.meshgrid(long_way, short_way), (2, -1)).T:
        total, (row, column), variance = moments(pan, *place[:: 1 if seed % 2 else -1])
        offset_px = np.array(optics.offset_px(line_nm, column, row))[:: 1 if seed % 2 else -1]
        landing = offset_px + np.array([row, column])
        moved = moments(dispersed, *landing)
        assert moved[0] / total == pytest.approx(truth.throughput(travel_mm), rel=0.005)
        assert moved[1] == pytest.approx(landing, abs=0.05)
        # The spot is stretched with the frame.
        stretch = 1 + np.diff(
            optics.offset_px(line_nm, column + np.arange(2), row + np.arange(2))[0]
        )
        expected = variance + optics.blur_px2(column, row)
        expected[1 - seed % 2] *= stretch[0] ** 2
        expected[1 - seed % 2] += line_px2
        assert moved[2] == pytest.approx(expected, abs=0.045)


def test_a_stretch_thins_the_light_on_one_side_and_gathers_it_on_the_other():
    bench = small_bench(
        scene="flat", truth=traced("doublet", 3.5, throughput_ratio=1, vignetting=0)
    )
    ratios = [light(bench, mm) / light(bench, 0.0) for mm in (7.0, -7.0)]
    stretch = 17.35 / 1008
    assert ratios[0] == pytest.approx(1 / (1 + stretch), abs=0.001)
    assert ratios[1] == pytest.approx(1 / (1 - stretch), abs=0.001)


def test_blur_grows_with_travel_and_towards_the_corners():
    truth = traced("triplet", 1, defocus_blur_px=0.6, corner_blur_px=0.8)

    def added_px2(start, travel_mm):
        region = {"top": start, "left": start, "rows": 32, "columns": 32}
        bench = small_bench(
            truth=truth, camera={"region": region}, scene="pinholes", lamp="lasers:550"
        )
        return np.diff([moments(light(bench, mm), 16, 16)[2].mean() for mm in (0.0, travel_mm)])[0]

    found = added_px2(992, -3.5), added_px2(992, 7.0), added_px2(0, 7.0)
    assert found == pytest.approx((0.09, 0.36, 0.98), abs=0.03)


def test_stray_light_is_taken_from_the_image_and_spread_widely():
    clean, veiled = (
        light(
            small_bench((300, 300), scene="white-tile", truth=RigTruth(stray_fraction=share)), 0.0
        )
        for share in (0, 0.01)
    )
    assert veiled.sum() == pytest.approx(clean.sum(), rel=1e-4)
    assert veiled.max() / clean.max() == pytest.approx(0.99, abs=0.001)
    assert veiled[150, 220] > 1e-4 * clean.max() > 10 * clean[150, 220]


def test_drawn_rigs_have_both_prisms_and_the_default_has_no_field():
    rigs = [RigTruth.random(seed) for seed in range(20)]
    assert {(rig.prism, rig.axis) for rig in rigs} == {
        (prism, axis) for prism in ("doublet", "triplet") for axis in ("rows", "columns")
    }
    assert 3.2 < max(rig.chief_ray_deg for rig in rigs) <= 3.5
    assert small_bench().true_calibration(0.5).values.dispersion.field is None
    binned = small_bench((64, 96), rig_seed=0, camera={"binning": 2}).true_calibration(0.5)
    assert binned.values.dispersion.field.shape == (32, 48)
