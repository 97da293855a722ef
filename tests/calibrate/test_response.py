import numpy as np
import pytest

from odis_rig.calibrate.radiometry.response import fit_response, read_white_reference
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.simulation.lamps import lamp_power
from odis_rig.simulation.spectra import WAVELENGTHS_NM
from tests.calibrate.rigs import BANDS_NM, figures_of
from tests.simulation.benches import corrected_pair, small_bench


def respond(lamp, reference, scene="white-tile", rig_seed=1):
    """The findings, and the true bands of the tile's middle in DN/s."""
    bench = small_bench((256, 256), scene=scene, lamp=lamp, rig_seed=rig_seed)
    values = bench.true_calibration(0.5).values
    pan, dispersed = np.mean([corrected_pair(bench) for _ in range(4)], axis=0)
    dispersed /= values.throughput_ratio
    findings = fit_response(
        pan, dispersed, values.dispersion, 0.5, reference, values.filter_edges_nm
    )
    return findings, bench.true_cube(1.0).bands[:, 128, 128]


@pytest.mark.parametrize(("lamp", "rig_seed"), [("tungsten", 1), ("led", 2)])
def test_the_tile_comes_out_at_its_reflectance(lamp, rig_seed):
    findings, tile = respond(lamp, read_white_reference("90 %"), rig_seed=rig_seed)
    response = findings.result.response
    assert (tile * response.factors)[1:-2] == pytest.approx(0.9, abs=0.06)
    # Both rigs' filters end below 647 nm.
    assert (response.unit, response.weak_bands_nm) == ("reflectance", (650,))


def test_a_filter_that_keeps_to_its_name_leaves_no_band_weak():
    findings, tile = respond("tungsten", read_white_reference("0.9"), rig_seed=None)
    assert tile * findings.result.response.factors == pytest.approx(0.9, abs=0.06)
    assert findings.result.response.weak_bands_nm == ()


def test_the_lamps_spectrum_gives_radiance(tmp_path):
    power = lamp_power("tungsten")
    np.savetxt(tmp_path / "lamp.csv", np.c_[WAVELENGTHS_NM, power], header="nm irradiance")
    findings, tile = respond("tungsten", read_white_reference("0,9", tmp_path / "lamp.csv"))
    ratios = tile * findings.result.response.factors / np.interp(BANDS_NM, WAVELENGTHS_NM, power)
    assert findings.result.response.unit == "relative radiance (energy)"
    assert ratios[1:-2] / np.median(ratios) == pytest.approx(1, abs=0.06)


def test_paper_and_weak_bands_are_marked():
    findings, _ = respond("fluorescent", read_white_reference("Paper"))
    assert figures_of(findings)["unit"] == "reflectance, relative to this paper"
    weak_nm = set(findings.result.response.weak_bands_nm)
    assert 520 in weak_nm
    assert not weak_nm & {490, 540, 610}


@pytest.mark.parametrize(
    ("lamp", "scene", "message"),
    [
        ("daylight", "flat", "fills the frame"),
        ("daylight", "chart", "one small white tile"),
        ("daylight", "dark", "Take the cap off"),
        ("lasers:450,532,635", "white-tile", "too weak in"),
    ],
)
def test_a_wrong_set_up_is_refused(lamp, scene, message):
    with pytest.raises(CalibrationError, match=message):
        respond(lamp, read_white_reference("paper"), scene)


@pytest.mark.parametrize("text", ["99", "0", "nan", "-0.9"])
def test_an_impossible_reflectance_is_refused(text):
    with pytest.raises(InputError, match="99%"):
        read_white_reference(text)


def test_raw_counts_are_not_taken_for_a_lamps_spectrum(tmp_path):
    (tmp_path / "lamp.csv").write_text("wavelength,counts\n400,10\n550,20\n700,30\n")
    with pytest.raises(InputError, match="holds counts"):
        read_white_reference("0.99", tmp_path / "lamp.csv")


def test_absorbance_is_not_taken_for_a_tiles_reflectance(tmp_path):
    (tmp_path / "tile.csv").write_text("wavelength,absorbance\n400,0.2\n700,0.3\n", "utf-8")
    with pytest.raises(InputError, match="holds absorbance"):
        read_white_reference(str(tmp_path / "tile.csv"))
