"""Quantities, and the errors that a cube's draws give them."""

from dataclasses import replace

import numpy as np
import pytest

import odis_rig as odis
from odis_rig.core.cube import CubeMaterial, Resolution
from odis_rig.core.draws import correlated_root, independent_draws
from odis_rig.core.errors import OdisError
from odis_rig.files.tables.spectra import Spectrum
from tests.analysis.cubes import small_cube, with_draws

NM = np.arange(450.0, 651, 10)
FINE_NM = np.arange(440.0, 661)
LEFT, RIGHT = odis.Rectangle(0, 0, 12, 12, "left"), odis.Rectangle(12, 0, 12, 12, "right")
ROOT = 0.004 * correlated_root(NM, 30)
DRAWS = independent_draws(ROOT, 0)


def bump(centre_nm, fwhm_nm, at_nm=NM):
    return np.exp(-4 * np.log(2) * ((at_nm - centre_nm) / fwhm_nm) ** 2)


def absorber(name, centre_nm, fwhm_nm):
    return odis.Reference(name, Spectrum(FINE_NM, bump(centre_nm, fwhm_nm, FINE_NM), "unknown"))


ABSORBERS = [absorber("narrow", 540, 60), absorber("wide", 590, 90)]
HILL = 0.1 + 0.6 * bump(553, 70)


def cube_of(left, right=None, draws=DRAWS, unit="reflectance", **metadata):
    """Two squares side by side, in whole bands of 10 nm."""
    bands = np.empty((21, 12, 24), "f4")
    bands[..., :12], bands[..., 12:] = (
        np.asarray(one)[:, None, None] for one in (left, left if right is None else right)
    )
    cube = small_cube(unit=unit, simulated=False)
    cube = replace(cube, bands=bands, metadata=cube.metadata.model_copy(update=metadata))
    return with_draws(cube, draws)


def values_of(cube, quantity, area=LEFT, **options):
    return odis.measure_spectra(cube, [area], quantities=[quantity], **options).areas[0].quantities


@pytest.mark.parametrize(
    ("quantity", "expected", "unit", "tolerance"),
    [
        (550, 0.7 * bump(553, 70)[10], "reflectance", 1e-6),
        ("500:520", 0.7 * bump(553, 70)[5:8].mean(), "reflectance", 1e-6),
        ("560/580", bump(553, 70)[11] / bump(553, 70)[13], "", 1e-6),
        ("absorbance:550", -np.log10(0.7 * bump(553, 70)[10]), "", 1e-6),
        ("peak", 553, "nm", 0.1),
        ("Centroid", 553, "nm", 0.1),
        ("fwhm", 70, "nm", 0.5),
    ],
)
def test_each_quantity_of_a_known_peak(quantity, expected, unit, tolerance):
    (found,) = values_of(cube_of(0.7 * bump(553, 70)), quantity)
    assert (found.value, found.unit) == (pytest.approx(expected, abs=tolerance), unit)


def test_a_range_chooses_among_peaks():
    cube = cube_of(0.3 * bump(492, 40) + 0.6 * bump(604, 40))
    found = [values_of(cube, text)[0].value for text in ("peak", "peak:450:540", "fwhm:450:540")]
    assert found == pytest.approx([604, 492, 40], abs=0.6)


def test_the_halved_end_bands_of_a_rigs_signal_are_no_peak():
    rising = np.linspace(1, 2, 21) * np.r_[0.5, np.ones(19), 0.5]
    (found,) = values_of(cube_of(rising, unit="sensor signal", simulated=True), "peak")
    assert found.value is None


def test_beer_lambert_finds_amounts_and_shares_whatever_the_level():
    absorbance = sum(
        amount * one.spectrum.means(NM - 5, NM + 5)
        for amount, one in zip((0.2, 0.6), ABSORBERS, strict=True)
    )
    found = values_of(cube_of(0.7 * 10**-absorbance), odis.Quantity("beer-lambert", ABSORBERS))
    assert [one.value for one in found] == pytest.approx([0.2, 0.6, 25, 75, 0], abs=1e-4)
    assert (found[2].name, found[2].unit) == ("share of narrow", "%")


def test_abundances_are_the_stated_materials_light_with_errors():
    spectra = [one / one.sum() for one in (bump(520, 50), bump(580, 60))]
    materials = tuple(CubeMaterial(name=n, values=s) for n, s in zip("ab", spectra, strict=True))
    found = values_of(cube_of(np.dot([2, 5], spectra), materials=materials), "abundances")
    assert [one.value for one in found] == pytest.approx([2, 5], rel=1e-5)
    inverse = np.linalg.pinv(np.transpose(spectra))
    expected = np.linalg.norm(inverse @ ROOT, axis=1)
    assert [one.error for one in found] == pytest.approx(expected, rel=0.01)


QUANTITIES = [
    *("550", "500:600", "560/580", "absorbance:520", "peak", "centroid", "fwhm", "lab"),
    *("delta-e:12,0,12,12", "angle:12,0,12,12"),
    odis.Quantity("unmix", [RIGHT]),
    odis.Quantity("beer-lambert@3", ABSORBERS),
]


@pytest.mark.parametrize("quantity", QUANTITIES, ids=lambda one: getattr(one, "text", one))
def test_the_error_is_the_scatter_of_cubes_that_err_as_the_draws_say(quantity):
    right = np.linspace(0.2, 0.6, 21)
    draws = np.stack([DRAWS, -DRAWS])[None]
    stated = values_of(cube_of(HILL, right, draws), quantity)
    tried = [
        values_of(cube_of(HILL + error, right - error), quantity)
        for error in independent_draws(ROOT, 7, 42)
    ]
    for index, one in enumerate(stated):
        misses = [values[index].value - one.value for values in tried]
        assert one.error == pytest.approx(np.sqrt(np.mean(np.square(misses))), rel=0.1)


@pytest.mark.parametrize("quantity", QUANTITIES, ids=lambda one: getattr(one, "text", one))
def test_areas_maps_and_tracks_give_the_same_numbers(quantity):
    cube = cube_of(HILL, np.linspace(0.2, 0.6, 21), np.stack([DRAWS, DRAWS[::-1]])[None])
    found, made = values_of(cube, quantity), odis.quantity_map(cube, quantity)
    readings = odis.measure_map(made, [LEFT])[0].readings
    for one, layer, reading in zip(found, (*made.layers, *made.checks), readings, strict=True):
        expected = pytest.approx((one.value, one.error), rel=1e-3)
        assert (reading.mean, reading.expected_error) == expected
        assert (layer.values[3, 4], layer.expected_error[3, 4]) == expected
    first = replace(asked := odis.Quantity.of(quantity), text=asked.text.replace("lab", "lab@L*"))
    track = odis.track_series(odis.measure_series([cube, cube], [LEFT]), first)
    assert track.values[:, 0] == pytest.approx([found[0].value] * 2, rel=1e-5)


def test_an_areas_quantity_is_of_its_mean_spectrum():
    cube, both = cube_of(HILL, 0.1 * HILL[::-1] ** 3), odis.Rectangle(0, 0, 24, 12)
    made = odis.ratio_map(cube, 550, 620)
    of_mean = cube.bands[10].mean() / cube.bands[17].mean()
    assert odis.measure_map(made, [both])[0].readings[0].mean == pytest.approx(of_mean)
    assert made.values.mean() > 2 * of_mean


def test_band_errors_and_covariance_are_the_draws():
    (area,) = odis.measure_spectra(cube_of(HILL), [LEFT]).areas
    np.testing.assert_allclose(area.covariance, ROOT @ ROOT.T, atol=1e-8)
    np.testing.assert_allclose(area.band_errors, 0.004, rtol=1e-3)
    assert area.expected_error == pytest.approx(0.004, rel=1e-3)


def test_errors_that_cells_do_not_share_shrink_in_a_larger_area():
    cube = cube_of(HILL, draws=np.stack([DRAWS, -DRAWS])[None])
    (area,) = odis.measure_spectra(cube, [odis.Rectangle(3, 2, 12, 5)]).areas
    np.testing.assert_allclose(area.band_errors, 0.004 * (9 - 3) / 12, rtol=1e-3)


@pytest.mark.parametrize(("sign", "differs"), [(1, True), (-1, False)])
def test_an_error_that_two_areas_share_does_not_hide_their_difference(sign, differs):
    cube = cube_of(HILL, HILL + 0.004 * np.cos(NM / 20), np.stack([DRAWS, sign * DRAWS])[None])
    (found,) = odis.measure_spectra(cube, [LEFT, RIGHT]).differences
    assert (found.differs, found.differs_in_shape) == (differs, differs)


def test_a_ratio_and_a_normalised_spectrum_are_blind_to_an_error_of_the_level():
    cube = cube_of(HILL, draws=np.outer([0.05, -0.05], HILL))
    assert values_of(cube, 550)[0].error == pytest.approx(0.05 * HILL[10], rel=1e-3)
    assert values_of(cube, "560/620")[0].error < 1e-3
    assert odis.measure_spectra(cube, [LEFT], normalise=550).areas[0].band_errors.max() < 1e-4


@pytest.mark.parametrize(
    ("spectrum", "quantity", "cause"),
    [
        (np.linspace(0.1, 0.8, 21), "peak", "at an end of the range from 450 to 650 nm"),
        (np.full(21, 0.5), "peak", "at an end of the range"),
        (0 * NM, "centroid", "holds no light"),
        (bump(550, 25), "fwhm", "narrower than the cube's resolution of 35 nm"),
        (0.6 + 0.2 * bump(550, 60), "fwhm", "does not fall to half"),
        (bump(500, 30), "500/640", "too dark at 640 nm to divide by"),
        (bump(500, 30) + 0.003, "500/640", "too dark at 640 nm to divide by"),
        (bump(500, 30), "absorbance:640", "too dark at 640 nm for an absorbance"),
        (bump(500, 30), odis.Quantity("beer-lambert", ABSORBERS), "too dark for an absorbance"),
    ],
)
def test_an_area_that_has_no_such_number_gets_none_and_the_cause(spectrum, quantity, cause):
    cube = cube_of(spectrum, HILL, resolution=Resolution(reached_nm=35))
    spectra = odis.measure_spectra(cube, [LEFT, RIGHT], quantities=[quantity])
    left, right = (one.quantities[0] for one in spectra.areas)
    assert (left.value, left.error, right.reason) == (None, None, None)
    assert cause in left.reason
    assert any("for left" in note and cause in note for note in spectra.notes)
    mapped, _ = odis.measure_map(odis.quantity_map(cube, quantity), [LEFT, RIGHT])
    assert np.isnan(mapped.readings[0].mean)
    assert cause in mapped.fault


@pytest.mark.parametrize(
    ("unit", "quantity", "message"),
    [
        ("sensor signal", "absorbance:550", "Absorbance needs reflectance.*no white"),
        ("sensor signal", odis.Quantity("beer-lambert", ABSORBERS), "no white"),
        ("reflectance", "absorbance", "a quantity is mean, 550"),
        ("reflectance", "height", "Cannot read 'height'"),
        ("reflectance", "peak:550:560", "at least 3 bands"),
        ("reflectance", "500/550/600", "a ratio is two wavelengths"),
        ("reflectance", "delta-e", "needs a reference"),
        ("reflectance", "lab@c*", r"one of these: L\*; a\*; b\*"),
        ("reflectance", "abundances", "has no abundances"),
        ("reflectance", "beer-lambert:0,0", "absorbers' own spectra"),
        ("reflectance", None, "Cannot read a NoneType"),
        (
            "reflectance",
            odis.Quantity("beer-lambert", [ABSORBERS[0], absorber("twin", 540.1, 60)]),
            "too alike.*twin is only",
        ),
    ],
)
def test_a_quantity_that_the_cube_cannot_give_is_refused(unit, quantity, message):
    with pytest.raises(OdisError, match=message):
        values_of(cube_of(HILL, unit=unit), quantity)


def test_a_cube_with_no_draws_gives_values_and_says_which_errors_it_cannot_give():
    cube = replace(cube_of(HILL), draws=None)
    spectra = odis.measure_spectra(cube, [LEFT, RIGHT], quantities="peak")
    area = spectra.areas[0]
    assert (area.band_errors, area.covariance, area.quantities[0].error) == (None, None, None)
    assert (area.quantities[0].value, area.expected_error) == pytest.approx((553, 0.004), rel=1e-3)
    assert spectra.differences[0].differs is None
    made = odis.quantity_map(cube, "peak")
    assert made.layers[0].expected_error is None
    for notes in (spectra.notes, made.notes, odis.measure_series([cube], [LEFT]).notes):
        assert "cannot give the errors of single bands, of quantities" in " ".join(notes)
