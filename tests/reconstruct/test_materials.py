from dataclasses import replace

import numpy as np
import pytest

from odis_rig.core.calibration import Calibration, CalibrationPlanes, Response
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.pair import Pair
from odis_rig.files.library import SavedSpectrum
from odis_rig.files.tables.spectra import Reference, Spectrum
from odis_rig.reconstruct.abundances import with_abundances
from odis_rig.reconstruct.materials import material_signals
from odis_rig.reconstruct.radiometry import to_calibrated_unit
from odis_rig.reconstruct.stated import Stated
from tests.optics.curves import BANDS_NM
from tests.reconstruct.test_stated import AREA, FACTORS, SHAPE, cube_of, ramp, signal_of, values_of

NM = np.arange(400.0, 701)
HALVES_NM = np.arange(447.5, 655, 5)
REFLECTANCE = Response(unit="reflectance", factors=FACTORS)


def dye(name, *peaks_nm, width_nm=15, quantity="unknown"):
    values = sum(np.exp(-(((NM - peak_nm) / width_nm) ** 2)) for peak_nm in peaks_nm)
    return Reference(name, Spectrum(NM, values, quantity))


def pair_of(**values):
    return Pair(np.ones(SHAPE), np.ones(SHAPE), Calibration(values_of(**values)))


def signals(*materials, **values):
    return material_signals(pair_of(**values), Stated(materials=materials))


@pytest.mark.parametrize(
    ("quantity", "unit"),
    [
        ("counts", None),
        ("unknown", "reflectance"),
        ("absorbance", "reflectance"),
        ("energy", "relative radiance (photons)"),
    ],
)
@pytest.mark.parametrize(
    "values", [{}, {"filter_edges_nm": (443, 647)}, {"band_nm": (480, 625)}], ids=str
)
def test_a_material_is_converted_as_a_known_area_is(quantity, unit, values):
    response = unit and Response(unit=unit, factors=FACTORS)
    (material,) = signals(ramp(quantity), response=response, **values)
    known = signal_of(ramp(quantity), response=response, **values)
    assert (len(material.signal), sum(material.signal)) == (42, pytest.approx(1))
    assert material.banded == pytest.approx(known, rel=0.04)


def test_half_bands_place_a_line_and_end_at_the_filter():
    line, flat = signals(dye("line", 547.5, width_nm=1), dye("flat", 550, width_nm=1e6))
    assert np.array(line.signal)[HALVES_NM == 547.5] > 0.99
    assert flat.signal == pytest.approx([1 / 42] * 42)
    (cut,) = signals(dye("flat", 550, width_nm=1e6), filter_edges_nm=(452, 660), band_nm=(400, 641))
    assert np.multiply(cut.signal, 189) == pytest.approx([0, 3, *[5] * 37, 1, 0, 0])


def test_the_level_does_not_matter_and_a_file_may_end_at_the_last_centres():
    values = 1 + BANDS_NM / 100
    low, high = (
        signals(
            Reference("a", Spectrum(BANDS_NM, level * values, "reflectance")), response=REFLECTANCE
        )[0]
        for level in (1e-9, 1e6)
    )
    assert low.signal == pytest.approx(high.signal)
    assert min(low.signal) > 0


@pytest.mark.parametrize("response", [None, REFLECTANCE])
def test_a_saved_spectrum_keeps_its_bands(response):
    values = 1.0 + (BANDS_NM == 520)
    unit = "reflectance relative to the white 1,2,3,4" if response else "sensor signal"
    saved = SavedSpectrum("leaf", BANDS_NM, values, unit, simulated=False)
    (material,) = signals(saved, response=response, filter_edges_nm=(450, 650))
    expected = values / FACTORS if response else values
    assert material.banded == pytest.approx(expected / expected.sum())
    assert material.signal[0] == 0
    with pytest.raises(InputError, match="leaf has no value at 520 nm"):
        signals(replace(saved, values=np.where(values > 1, np.nan, 1)), response=response)
    with pytest.raises(InputError, match="cannot be compared"):
        signals(saved, response=None if response else REFLECTANCE)
    with pytest.raises(InputError, match="inferred"):
        signals(replace(saved, inferred=True))


def test_with_a_white_the_materials_wait_for_it_and_it_saw_the_filter():
    flat, pair = dye("flat", 550, width_nm=1e6), pair_of(band_nm=(482, 700))
    stated = Stated(materials=[flat], white=AREA)
    assert material_signals(pair, stated) == ()
    (material,) = material_signals(pair, stated, REFLECTANCE)
    expected = (BANDS_NM >= 480) / np.array(FACTORS)
    assert material.banded == pytest.approx(expected / expected.sum())


@pytest.mark.parametrize(
    ("materials", "values", "words"),
    [
        ([dye("a", 500), dye("b", 600), dye("c", 500.3)], {}, "material c from a. Their"),
        (
            [dye("a", 500), dye("far", 620), dye("b", 540), dye("both", 500, 540)],
            {},
            "material both from a combination of a and b. Their spectra are 0° apart",
        ),
        ([dye("a", 500), dye("red", 690, width_nm=8)], {}, "red has no light from 445 to 655 nm"),
        ([dye("red", 630)], {"band_nm": (450, 560)}, "red has no light from 450 to 560 nm"),
        ([Reference("cut", Spectrum(NM[80:], NM[80:], "counts"))], {}, "cut covers 480 to 700 nm"),
        ([dye("a", 500), dye("a", 600)], {}, "Two materials are named a"),
        ([dye(str(nm), nm) for nm in range(460, 590, 10)], {}, "13 spectra, and the limit is 12"),
    ],
)
def test_materials_that_cannot_be_fitted_are_refused_by_name(materials, values, words):
    with pytest.raises(InputError, match=words):
        signals(*materials, **values)


def test_materials_need_the_cubes_unit_and_no_known_area():
    with pytest.raises(CalibrationError, match="holds reflectance and the cube holds sensor"):
        signals(ramp("reflectance"))
    with pytest.raises(InputError, match="leave out `known=`"):
        Stated(materials=[ramp("counts")], known={AREA: "white"})


def test_abundances_follow_the_shading_and_the_response():
    given = dye("a", 500, width_nm=40), dye("b", 600, width_nm=40)
    materials, rng = signals(*given, response=REFLECTANCE), np.random.default_rng(0)
    shading = rng.uniform(0.5, 1, SHAPE).astype("f4")
    calibration = Calibration(values_of(response=REFLECTANCE), CalibrationPlanes(shading=shading))
    amounts = rng.random((2, *SHAPE), "f4")
    signal = np.einsum("mb,mrc->brc", [one.banded for one in materials], amounts)
    cube = cube_of(to_calibrated_unit(signal, calibration)[0])
    cube = with_abundances(cube, amounts, materials, calibration)
    values = np.array([one.values for one in cube.metadata.materials])
    assert np.einsum("mb,mrc->brc", values, cube.abundances) == pytest.approx(cube.bands, rel=1e-5)
    assert cube.abundances.sum(0) == pytest.approx(cube.bands.sum(0), rel=1e-5)
    in_file = given[0].spectrum.means(BANDS_NM - 5, BANDS_NM + 5)
    assert values[0] == pytest.approx(in_file / in_file.sum())
