from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
import pytest

from odis_rig.core.areas import Masked, Rectangle, pixels_of
from odis_rig.core.calibration import Calibration, CalibrationValues, Response
from odis_rig.core.cube import Cube, CubeMetadata
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.pair import Pair
from odis_rig.core.units import parse_band_nm
from odis_rig.files.cubes import labelled
from odis_rig.files.tables.spectra import Reference, Spectrum
from odis_rig.reconstruct.known import known_areas
from odis_rig.reconstruct.stated import Stated, read_stated
from odis_rig.reconstruct.white import against_white
from tests.analysis.cubes import with_draws
from tests.optics.curves import BANDS_NM, prism

SHAPE, AREA = (16, 24), Rectangle(0, 0, 8, 8)
RAMP = (BANDS_NM - 400) / 250
FACTORS = tuple(np.linspace(2, 1, 21))


def values_of(**values):
    return CalibrationValues(dispersion=prism(), black_level_dn=0, **values)


def ramp(quantity):
    return Reference("ramp", Spectrum(np.array([400.0, 650, 900]), np.arange(3.0), quantity))


def signal_of(spectrum, **values):
    pair = Pair(np.ones(SHAPE), np.ones(SHAPE), Calibration(values_of(**values)))
    (known,) = known_areas(pair, Stated(known={AREA: spectrum}))
    return np.array(known.signal)


def cube_of(bands, measured=True, **values):
    metadata = CubeMetadata(
        wavelength_scale="calibrated",
        unit="sensor signal",
        method="guided",
        simulated=False,
        created=datetime.now(timezone.utc),
        odis_version="0",
        calibration=values_of(**values),
    )
    bands = np.broadcast_to(bands, (21, *SHAPE)).astype(np.float32)
    return Cube(bands, metadata, 0.03 * bands.mean(0), np.full(SHAPE, measured))


def in_band(first_nm, last_nm):
    return ((BANDS_NM + 5).clip(first_nm, last_nm) - (BANDS_NM - 5).clip(first_nm, last_nm)) / 10


@pytest.mark.parametrize(
    ("spectrum", "unit", "values", "expected"),
    [
        (ramp("counts"), None, {}, RAMP),
        (ramp("counts"), None, {"filter_edges_nm": (450, 650)}, RAMP * in_band(450, 650)),
        (ramp("counts"), None, {"band_nm": (480, 625)}, RAMP * in_band(480, 625)),
        (ramp("unknown"), "reflectance", {}, RAMP / FACTORS),
        (
            ramp("absorbance"),
            "reflectance",
            {},
            np.interp(RAMP, (0, 1, 2), (1, 0.1, 0.01)) / FACTORS,
        ),
        ("white", "reflectance", {"filter_edges_nm": (450, 650)}, 1 / np.array(FACTORS)),
        (ramp("energy"), "relative radiance (photons)", {}, 650 * RAMP / FACTORS),
    ],
)
def test_a_known_spectrum_becomes_sensor_signal(spectrum, unit, values, expected):
    response = unit and Response(unit=unit, factors=FACTORS)
    signal = signal_of(spectrum, response=response, **values)
    assert signal == pytest.approx(expected / expected.sum(), rel=0.06)


def test_white_needs_reflectance_and_a_file_needs_the_cubes_unit():
    radiance = Response(unit="relative radiance (energy)", factors=FACTORS)
    with pytest.raises(InputError, match="holds relative radiance"):
        signal_of("white", response=radiance)
    with pytest.raises(CalibrationError, match="holds reflectance and the cube holds sensor"):
        signal_of(ramp("reflectance"))


def test_unlike_known_areas_may_not_overlap():
    pair = Pair(np.ones(SHAPE), np.ones(SHAPE), Calibration(values_of()))
    flat = replace(ramp("counts").spectrum, values=np.ones(3))
    one, other = (Masked(pixels_of(AREA, SHAPE)) for _ in range(2))
    with pytest.raises(InputError, match="overlap"):
        known_areas(pair, Stated(known={one: ramp("counts"), other: Reference("flat", flat)}))


def test_a_white_divides_the_lamp_out_marks_weak_bands_and_adds_its_error():
    lamp = np.where(BANDS_NM == 520, 5.0, 100 * RAMP + 40)
    cube = cube_of(lamp[:, None, None] * np.where(pixels_of(AREA, SHAPE), 1, 0.5))
    # Each band errs by 4% in the white's cell, and independently by 3% in the others.
    shares = np.tile(0.03 * np.array([1, 1, -1, -1]), (2, 2, 1))
    shares[0, 0] = 0.04 * np.array([1, -1, 1, -1])
    cube = with_draws(
        cube, shares[..., None] * cube.bands[:, ::12, ::12].transpose(1, 2, 0)[:, :, None]
    )
    made = against_white(cube, AREA, pixels_of(AREA, SHAPE), 0.8)
    assert made.bands[:, 12, 12] == pytest.approx(0.4)
    assert made.expected_error[12, 12] == pytest.approx(0.4 * np.hypot(0.03, 0.04), rel=1e-3)
    labels = labelled(made).labels
    assert (labels["unit"], labels["weak_bands_nm"]) == ("reflectance", "520")
    assert "relative_to" not in labels


def test_a_white_that_was_not_measured_is_refused():
    with pytest.raises(CalibrationError, match=r"only 0% of the white.*black cards"):
        against_white(cube_of(1.0, measured=False), AREA, pixels_of(AREA, SHAPE), None)


def test_bands_outside_a_stated_band_are_weak():
    plain = cube_of(1.0, band_nm=(470, 632))
    assert plain.metadata.weak_bands_nm == (450, 460, 640, 650)
    assert labelled(plain).weak.sum() == 4
    response = Response(unit="reflectance", factors=FACTORS, weak_bands_nm=(520,))
    converted = cube_of(1.0, band_nm=(470, 632), response=response)
    assert converted.metadata.weak_bands_nm == (450, 460, 470, 520, 630, 640, 650)


@pytest.mark.parametrize("text", ["480:620", " 480 - 620 nm", "480,0NM to 620.0nm", "480–620"])
def test_a_band_is_read_as_people_type_it(text):
    assert parse_band_nm(text) == (480, 620)


def test_a_label_and_a_file_may_hold_equals_signs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t=5s.csv").write_text("nm;first;second\n400;1,5;7\n550;2,5;8\n700;3,5;9\n")
    stated = read_stated(known=["paper=0,0,8,8=t=5s.csv", "9,9,4,4= White"], columns=["second"])
    (area, reference), (_, white) = stated.known.items()
    assert (area.name, white, stated.files) == ("paper", "white", (Path("t=5s.csv"),))
    assert reference.spectrum.values.tolist() == [7, 8, 9]
