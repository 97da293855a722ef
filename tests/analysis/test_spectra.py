import numpy as np
import pytest

from odis_rig import Masked, Point, Rectangle, measure_spectra, read_reference
from odis_rig.analysis.metrics import correlation, spectral_angle_deg
from odis_rig.analysis.regions import area_spectrum
from odis_rig.analysis.suggested_areas import suggest_areas
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.files.cubes import LabelledCube
from tests.analysis.cubes import EFFECTIVE_NM, small_cube, write_spectrum

CENTRES_NM = np.array(EFFECTIVE_NM)
FINE_NM = np.arange(400, 700, 0.25)
ENERGY, PHOTONS = "relative radiance (energy)", "relative radiance (photons)"


def ramp(wavelengths_nm):
    return (wavelengths_nm - 400) / 400


@pytest.fixture
def compare(tmp_path):
    def run(cube, heading, values, wavelengths_nm=FINE_NM, quantity=None):
        path = write_spectrum(tmp_path / "reference.csv", heading, wavelengths_nm, values)
        spectra = measure_spectra(cube, {Point(1, 1): read_reference(path, quantity)})
        return spectra.areas[0].comparison

    return run


def test_areas_count_x_along_the_columns():
    cube, mask = small_cube(), np.zeros((6, 9), "u1")
    mask[1:3, 5:9] = 255
    pixels = cube.bands[:, 1:3, 5:9].reshape(21, -1)
    for area in (Rectangle(5, 1, 4, 2), Masked(mask)):
        found = area_spectrum(cube, area)
        assert found.pixels == 8
        np.testing.assert_allclose(
            [found.mean, found.spread], [pixels.mean(1), pixels.std(1)], 1e-5
        )
        assert found.expected_error == pytest.approx(cube.expected_error[1:3, 5:9].mean())
    np.testing.assert_array_equal(area_spectrum(cube, Point(8, 2)).mean, cube.bands[:, 2, 8])


@pytest.mark.parametrize(
    ("area", "message"),
    [
        (Point(2, 8), "x runs from 0 to 8 and y from 0 to 5"),
        (Point(-1, 0), "not wholly inside"),
        (Rectangle(7, 0, 3, 1), "not wholly inside"),
        (Rectangle(1, 1, 0, 2), "holds no pixel"),
        (Masked(np.ones((9, 6))), "is 6 × 9 pixels, but the cube is 9 × 6"),
        (Masked(np.zeros((6, 9))), "is empty"),
    ],
)
def test_bad_area_names_its_cause(area, message):
    with pytest.raises(InputError, match=message):
        area_spectrum(small_cube(), area)


def test_pixels_with_no_data_are_left_out_and_counted():
    cube = LabelledCube(np.array([[[1, np.nan]]] * 3), "test", np.array([500.0, 510, 520]))
    assert measure_spectra(cube, [Point(0, 0)]).areas[0].mean.tolist() == [1, 1, 1]
    both = measure_spectra(cube, [Rectangle(0, 0, 2, 1, "both")])
    assert (both.areas[0].mean.tolist(), both.areas[0].pixels) == ([1, 1, 1], 1)
    assert both.notes[2:] == ["both has no data in 1 of its pixels. Such pixels are left out."]
    assert "has no expected error" in both.notes[1]
    with pytest.raises(InputError, match="no data"):
        measure_spectra(cube, [Point(1, 0)])


def test_scores_of_known_vectors():
    assert spectral_angle_deg(np.array([2.0, 0]), np.array([5.0, 5])) == pytest.approx(45)
    assert spectral_angle_deg(np.zeros(2), np.ones(2)) == 90
    assert correlation(np.array([1.0, 2, 3]), np.array([1.0, 3, 2])) == pytest.approx(0.5)
    assert correlation(np.array([1.0, 2, 3]), np.full(3, 0.7)) is None


@pytest.mark.parametrize(
    ("spectrum", "unit", "heading", "values"),
    [
        (ramp(CENTRES_NM), "reflectance", "reflectance", ramp(FINE_NM)),
        (ramp(CENTRES_NM), "reflectance", "reflectance", 100 * ramp(FINE_NM)),
        (ramp(CENTRES_NM) / 100, "reflectance", "transmittance %", ramp(FINE_NM)),
        (ramp(CENTRES_NM), "reflectance", "absorbance", -np.log10(ramp(FINE_NM) + 1e-9)),
        (ramp(CENTRES_NM), ENERGY, "irradiance", 7 * ramp(FINE_NM)),
        (ramp(CENTRES_NM), ENERGY, "photons", ramp(FINE_NM) * FINE_NM),
        (ramp(CENTRES_NM), PHOTONS, "irradiance", ramp(FINE_NM) / FINE_NM),
        ([0.5, *[1] * 19, 0.5] * ramp(CENTRES_NM), "sensor signal", "counts", ramp(FINE_NM)),
    ],
)
def test_like_is_compared_with_like(compare, spectrum, unit, heading, values):
    found = compare(small_cube(spectrum, unit=unit), heading, values)
    assert max(found.sam_deg, found.rmse_percent, 1 - found.correlation) < 1e-3
    assert found.scaled == (unit != "reflectance")


def test_wrong_level_of_reflectance_counts_unless_it_is_relative_to_paper(compare):
    found = compare(small_cube([0.6] * 21, unit="reflectance"), "reflectance", 0 * FINE_NM + 0.5)
    assert (found.rmse, found.rmse_percent) == pytest.approx((0.1, 20))
    on_paper = small_cube([0.6] * 21, unit="reflectance", relative_to="this paper")
    assert compare(on_paper, "reflectance", 0 * FINE_NM + 0.5).rmse < 1e-6


def test_narrow_lines_count_by_their_power_wherever_they_fall(compare):
    lines = sum(np.exp(-(((FINE_NM - at) / 0.5) ** 2)) for at in (500, 546.9, 651.9))
    values = compare(small_cube(unit=ENERGY), "irradiance", lines).values
    np.testing.assert_allclose(values / values.max(), np.isin(CENTRES_NM, (500, 550)), atol=1e-4)


def test_weak_and_unreached_bands_are_left_out(compare):
    spectrum = np.where((CENTRES_NM < 465) | (CENTRES_NM > 610), 9, ramp(CENTRES_NM))
    cube = small_cube(spectrum, unit="reflectance", weak_bands_nm=(450, 460))
    reach_nm = FINE_NM[FINE_NM <= 615]
    found = compare(cube, "reflectance", ramp(reach_nm), reach_nm)
    assert found.rmse < 1e-6
    assert "does not reach 4 of the bands" in found.notes[0]


@pytest.mark.parametrize(
    ("unit", "heading", "message"),
    [
        ("sensor signal", "reflectance", "run `odis calibrate response`"),
        ("sensor signal", "irradiance", "response` with `lamp_spectrum="),
        ("reflectance", "photons", "response` with `lamp_spectrum="),
        (ENERGY, "reflectance", "run `odis calibrate response`"),
        ("reflectance", "counts", "spectrometer needs a white reference"),
        (PHOTONS, "counts", "spectrometer needs an irradiance calibration"),
    ],
)
def test_unlike_things_name_the_missing_calibration(compare, unit, heading, message):
    with pytest.raises(CalibrationError, match=message):
        compare(small_cube(unit=unit), heading, ramp(FINE_NM))


def test_unusable_references(compare):
    for arguments, message in [
        (("value", FINE_NM), "`quantity=`"),
        (("counts", 0 * FINE_NM), "no light"),
        (("counts", FINE_NM, FINE_NM + 245), "share under 3 bands"),
        (("counts", FINE_NM, FINE_NM, "energy"), "says that it holds counts"),
    ]:
        with pytest.raises(InputError, match=message):
            compare(small_cube(), *arguments)


def test_every_real_export_is_compared(shared_data):
    units = {"counts": "sensor signal", "energy": PHOTONS}
    paths = sorted((shared_data / "spectrometer").iterdir())
    assert len(paths) == 12
    for path in paths:
        stated = read_reference(path).spectrum.quantity
        reference = read_reference(path, "reflectance" if stated == "unknown" else None)
        fine = reference.spectrum
        plain = np.array(
            [fine.values[abs(fine.wavelengths_nm - nm) <= 5].mean() for nm in CENTRES_NM]
        )
        plain *= {"counts": [0.5, *[1] * 19, 0.5], "energy": CENTRES_NM}.get(stated, 1)
        cube = small_cube(plain, unit=units.get(stated, "reflectance"))
        found = measure_spectra(cube, {Point(0, 0): reference}).areas[0].comparison
        assert found.sam_deg < 2.5, path


def test_suggested_areas_are_one_of_each_colour():
    labels = np.kron([[0, 1, 0], [2, 0, 3]], np.ones((40, 50), int))
    spectra = np.array(
        [0 * CENTRES_NM, CENTRES_NM < 500, abs(CENTRES_NM - 540) < 30, CENTRES_NM > 590]
    )
    areas = suggest_areas(LabelledCube(spectra.T[:, labels], "test", CENTRES_NM))
    inside = [np.unique(labels[area.index(labels.shape)]).tolist() for area in areas]
    assert inside == [[2], [1], [3]]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: measure_spectra("a.tiff", [Point(0, 0)]), "load_cube"),
        (lambda: measure_spectra(small_cube(), Point(0, 0)), "as a list"),
        (lambda: measure_spectra(small_cube(), [(0, 0, 2, 2)]), "as a list"),
    ],
)
def test_a_name_for_a_cube_or_numbers_for_an_area_get_a_message(call, words):
    with pytest.raises(InputError, match=words):
        call()
