import numpy as np
import pytest

from odis_rig.core.bands import PAPER_BANDS
from odis_rig.simulation.scenes import samples
from tests.simulation.benches import corrected_frame, corrected_pair, small_bench

SHAPE = (256, 256)


def middle(planes, place):
    return planes[..., place.y + place.height // 2, place.x + place.width // 2]


def angle_deg(first, second):
    cosine = first @ second / np.linalg.norm(first) / np.linalg.norm(second)
    return np.degrees(np.arccos(min(cosine, 1)))


@pytest.mark.parametrize("seed", [None, 1])
def test_cards_cover_40_px_at_both_ends_of_the_dispersion(seed):
    bench = small_bench((200, 200), scene="flat", rig_seed=seed, cards=True)
    green = bench.true_reflectance().bands[10]
    line = green[:, 100] if bench.truth.axis == "rows" else green[100]
    assert line[[0, 36, 43, 156, 163, 199]] == pytest.approx(
        [0.005, 0.005, 0.9, 0.9, 0.005, 0.005], abs=1e-3
    )
    assert (line < 0.47).sum() == 80
    bench.show(cards=False)
    assert bench.true_reflectance().bands == pytest.approx(0.9, abs=1e-3)


def test_a_plain_sample_shows_its_colour_only_between_cards():
    bench = small_bench((32, 200), scene="plain")
    spectrum = bench.true_reflectance().bands[:, 0, 0]
    assert spectrum[-1] > 5 * spectrum[0]

    def difference():
        pan, dispersed = (frame.mean(axis=0) for frame in corrected_pair(bench))
        return abs(dispersed - pan).max() / pan.max()

    assert difference() < 0.02
    bench.show(cards=True)
    assert difference() > 0.3


@pytest.mark.parametrize(("scene", "background"), [("chips", 0.02), ("chips-on-paper", 0.9)])
def test_the_chips_are_equally_bright_and_4_4_degrees_apart(scene, background):
    bench = small_bench(SHAPE, scene=scene)
    reflectance, pan = (
        bench.true_reflectance().bands,
        bench.true_cube(0.5, shaded=False).bands.sum(0),
    )
    places = samples.chip_places(SHAPE)
    angles = [angle_deg(middle(reflectance, places[0]), middle(reflectance, p)) for p in places]
    assert angles == pytest.approx([4.4 * (m == "B") for m in samples.CHIP_MATERIALS], abs=0.05)
    assert sorted(samples.CHIP_MATERIALS) == ["A"] * 10 + ["B"] * 10
    assert [middle(pan, p) / middle(pan, places[0]) for p in places] == pytest.approx(
        [1] * 20, abs=1e-3
    )
    assert reflectance[:, 2, 2] == pytest.approx(background, abs=1e-4)


def test_beads_glow_in_their_own_lines_under_any_lamp():
    day, laser = (
        small_bench(SHAPE, scene="beads", lamp=lamp).true_cube(0.5).bands
        for lamp in ("daylight", "lasers:532")
    )
    assert np.allclose(day, laser)
    for place, line_nm in samples.bead_places(SHAPE):
        shares = middle(day, place) / middle(day, place).sum()
        # A Gaussian has 76% of its area within its half maximum.
        assert shares[PAPER_BANDS.centres_nm.index(line_nm)] == pytest.approx(0.761, abs=0.005)


def test_cards_beside_beads_reflect_the_lamp():
    bands = small_bench(SHAPE, scene="beads", lamp="lasers:532", cards=True).true_cube(0.5).bands
    assert bands[8, 9, 9] / bands[:, 9, 9].sum() == pytest.approx(1, abs=1e-3)


def test_the_changing_sample_fades_from_one_colour_to_the_other():
    bench = small_bench(SHAPE, scene="changing")
    sample, control, white = samples.changing_places(SHAPE)
    first, later, last = (bench.true_reflectance(at_s=s).bands for s in (0, 60, 6000))
    assert middle(first, sample) == pytest.approx(middle(last, control), abs=1e-4)
    assert middle(later - last, sample) == pytest.approx(
        middle(first - last, sample) / np.e, abs=1e-4
    )
    assert angle_deg(middle(first, sample), middle(last, sample)) > 45
    assert middle(later, white) == pytest.approx(0.9, abs=1e-4)
    corrected_frame(bench)
    bench.clock.sleep(60)
    expected = bench.true_cube(0.5).bands.sum(axis=0)[sample.index].mean()
    assert corrected_frame(bench)[sample.index].mean() == pytest.approx(expected, rel=0.003)


def test_places_are_round_numbers_in_the_profiles_frame():
    shape = (512, 512)
    assert samples.chip_places(shape)[6] == samples.SamplePlace(160, 190, 40, 40)
    assert samples.bead_places(shape)[5] == (samples.SamplePlace(190, 240, 20, 20), 570)
    assert samples.changing_places(shape)[2] == samples.SamplePlace(360, 220, 80, 80)


def test_the_thin_film_has_the_fringes_of_its_thickness():
    reflectance = small_bench(SHAPE, scene="thin-film").true_reflectance().bands
    place = samples.film_place(SHAPE)
    for share in (0.1, 0.5, 0.8):
        thickness_nm = np.interp(share, (0, 1), samples.FILM_THICKNESS_NM)
        fringes = 0.45 + 0.3 * np.cos(
            4 * np.pi * 1.46 * thickness_nm / np.array(PAPER_BANDS.centres_nm)
        )
        found = reflectance[
            :, place.y + int(share * place.height), place.x + int(share * place.width)
        ]
        assert found[1:-1] == pytest.approx(fringes[1:-1], abs=0.03)
    assert reflectance[:, 5, 5] == pytest.approx(samples.BLACK_REFLECTANCE, abs=1e-3)
