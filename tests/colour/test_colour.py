import numpy as np
import pytest

from odis_rig.colour import band_colours, cube_to_srgb, delta_e00, reflectance_to_lab
from odis_rig.core.bands import PAPER_BANDS

BANDS_NM = np.array(PAPER_BANDS.centres_nm)


def picture_of(spectra, unit):
    return cube_to_srgb(np.array(spectra, "f4").T[:, None], unit)[0].astype(int)


@pytest.mark.parametrize(
    ("unit", "white"),
    [("reflectance", np.ones(21)), ("relative radiance (photons)", BANDS_NM * 1e4)],
)
def test_flat_spectra_are_neutral(unit, white):
    picture = picture_of([white, white, 0.18 * white, 0 * white], unit)
    assert picture.tolist() == [[255] * 3, [255] * 3, [118] * 3, [0] * 3]


def test_sensor_signal_does_not_depend_on_the_filters_edges():
    halved = np.r_[0.5, np.ones(19), 0.5]
    whole, cut = picture_of([np.ones(21), halved], "sensor signal")
    assert whole.tolist() == cut.tolist()
    assert np.ptp(whole) < 30


def test_blue_green_and_red_keep_their_place():
    spectra = [BANDS_NM > 590, abs(BANDS_NM - 530) < 30, BANDS_NM < 490]
    assert picture_of(spectra, "reflectance").argmax(axis=1).tolist() == [0, 1, 2]
    assert band_colours([630, 530, 460]).argmax(axis=1).tolist() == [0, 1, 2]


def test_highlight_does_not_darken_the_picture_and_black_stays_black():
    bands = np.ones((21, 30, 40), "f4")
    bands[:, 0, 0] = 15
    assert (cube_to_srgb(bands, "reflectance") == 255).all()
    assert not cube_to_srgb(0 * bands, "sensor signal").any()


def test_grey_in_lab():
    assert reflectance_to_lab(np.full(21, 0.18)) == pytest.approx([49.496, 0, 0], abs=1e-3)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [  # from the test data of Sharma, Wu and Dalal (2005)
        ((50, 2.6772, -79.7751), (50, 0, -82.7485), 2.0425),
        ((50, 0, 0), (50, -1, 2), 2.3669),
        ((50, 2.49, -0.001), (50, -2.49, 0.0011), 7.2195),
        ((50, 2.5, 0), (73, 25, -18), 27.1492),
    ],
)
def test_delta_e00_matches_published_values(first, second, expected):
    assert delta_e00([first, second], [second, first]) == pytest.approx([expected] * 2, abs=1e-4)


def test_our_bands_keep_a_charts_colours(shared_data):
    with np.load(shared_data / "spectra" / "iset_colorchecker_24.npz") as chart:
        fine_nm, spectra = chart["wavelengths_nm"], chart["reflectance"]
    banded = [np.interp(BANDS_NM, fine_nm, spectrum) for spectrum in spectra]
    errors = delta_e00(reflectance_to_lab(banded), reflectance_to_lab(spectra, fine_nm))
    assert errors.mean() < 0.7
    assert errors.max() < 2.1
