import random

import numpy as np
import pytest

from odis_rig.core.errors import InputError
from odis_rig.files.tables.dispersion import read_dispersion, write_dispersion
from odis_rig.files.tables.spectra import read_lines, read_spectrum

CLEAN = "wavelength_nm,shift_px\n450,-40.5\n550,0\n650,18.75\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "450, -40.5\r550, 0\r650, 18.75",
        "Prism é 7 mm;\r\n;\r\nWAVELENGTH;SHIFT\r\n450;-40,5\r\n\r\n550;0\r\n650;18,75\r\nEnd",
        "# shift_px wavelength_nm\n1.875e+01 6.5e+02\n0  550 # zero\n-4.05e+01 4.5e+02",
        ',wavelength_nm,shift_px,error_px,note\n0,450,"-40,5",1,a\n1,550,0,,\n2,650,"18,75",2,"b,c"',
        "-40.5 px\t450 nm\n0 px\t550 nm\n0 px\t550 nm\n18.75 px\t650 nm",
    ],
)
def test_table_reads_the_same_however_it_was_saved(saved, text, encoding):
    dispersion = read_dispersion(saved(text, encoding))
    assert (dispersion.wavelengths_nm, dispersion.shifts_px) == ((450, 550, 650), (-40.5, 0, 18.75))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("no numbers", "no table of numbers"),
        ("450\n650", "one column"),
        ("0.45,-40\n0.65,19", "micrometres"),
        ("4500,-40\n6500,19", "ångströms"),
        (CLEAN.replace("shift_px", "shift (µm)"), "must be in pixels"),
        (CLEAN.replace("450", "480"), "covers 480 to 650"),
        (CLEAN.replace(",0", ",25"), "turns back between 550 and 650"),
        (CLEAN + "550,1", "two shifts for 550"),
        (CLEAN.replace(",0", ",O"), "line 3: column 2 holds 'O'"),
        (CLEAN.replace("450", "n/a"), "line 2: column 1 holds 'n/a'"),
        (CLEAN.replace("550", "#DIV/0!"), "line 3: column 1 holds '#DIV"),
        (CLEAN + "660,", "line 5: column 2 is empty"),
        (CLEAN.replace(".", ","), "line 2.*decimal commas"),
        ("450,-40,5\n550,0,0\n650,18,75", "line 1.*decimal commas"),
        ("450\t-40,500\n650\t18,750", "line 1: -40,500 is ambiguous"),
        ("450,0\n650,0", "is 0 px per 10 nm"),
        ("450,-900\n650,900", "is 90 px per 10 nm"),
        ("450,900\n650,960", "positions on the sensor"),
        pytest.param("1,2\n" * 2**21, "4 MiB", id="huge"),
        pytest.param("1" * 200_000, "line of over", id="long"),
    ],
)
def test_bad_dispersion_table_names_its_cause(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_dispersion(saved(text))


def test_written_table_gives_the_same_curve(saved, tmp_path):
    dispersion = read_dispersion(saved(CLEAN))
    write_dispersion(dispersion, tmp_path / "out.csv", overwrite=False)
    fine_nm = np.arange(445, 656)
    read = read_dispersion(tmp_path / "out.csv")
    np.testing.assert_allclose(read.shift_px(fine_nm), dispersion.shift_px(fine_nm), atol=0.01)


@pytest.mark.parametrize(
    ("text", "strengths", "widths_nm"),
    [
        ("635\n450\n532", None, None),
        ("450,532,635", None, None),
        ("name;nm\nblue;450,0\ngreen;532,0\nred;635,0", None, None),
        ("532 1\n450 0.5\n635 2", [0.5, 1, 2], None),
        ("fwhm_nm,wavelength_nm,power\n4,450,1\n5,532,2\n6,635,3", [1, 2, 3], [4, 5, 6]),
    ],
)
def test_line_lists(saved, text, strengths, widths_nm):
    lines = read_lines(saved(text))
    assert lines.wavelengths_nm.tolist() == [450, 532, 635]
    assert np.array_equal(lines.strengths, strengths)
    assert np.array_equal(lines.widths_nm, widths_nm)


def test_decimal_comma_is_not_taken_for_a_strength(saved):
    with pytest.raises(InputError, match="546,07 is ambiguous"):
        read_lines(saved("546,07\n576,96"))


@pytest.mark.parametrize(
    ("text", "values", "quantity"),
    [
        ("450,5;0,82\n460;1.234", [0.82, 1234], "unknown"),
        ('nm,Counts\n450.5,"1,234"\n460,"1,000.5"', [1234, 1000.5], "counts"),
        ("nm\tReflectance\n450.5\t50%\n460\t25%", [0.5, 0.25], "reflectance"),
        ("nm,Irradiance (µmol/m2/s/nm)\n450.5,1\n460,2\n460,4", [1, 3], "photons"),
        ("Wavelength,Counts\nunit,unit\n450.5,1\n460,2", [1, 2], "counts"),
        ("Wave;Sample;Dark\n[nm];[counts];[counts]\n450.5;9;1\n460;7;2", [8, 5], "counts"),
    ],
)
def test_spectra(saved, text, values, quantity):
    spectrum = read_spectrum(saved(text))
    assert spectrum.wavelengths_nm.tolist() == [450.5, 460]
    assert (spectrum.values.tolist(), spectrum.quantity) == (values, quantity)


@pytest.mark.parametrize(
    ("name", "rows", "last", "quantity"),
    [
        ("J_MUR_MARS_17_0001.ttt", 1453, (700, 0.1241), "transmittance"),
        ("OO_comma.txt", 2048, (884.34, 25.222), "unknown"),
        ("OOusb4000.txt", 3648, (888.37, -12.792), "unknown"),
        ("OceanView.txt", 2389, (2116.5, 4.6991), "unknown"),
        ("OceanView_nonEN.txt", 2048, (889.44, 47.588), "unknown"),
        ("avantes_export.ttt", 401, (700, 0.314912), "transmittance"),
        ("avantes_export2.trt", 1442, (1100.13, 774.3), "counts"),
        ("avantes_export_long.ttt", 1442, (1100.13, 0.75393), "transmittance"),
        ("avasoft8.txt", 401, (700, 0.9633834), "reflectance"),
        ("irrad.JazIrrad", 2048, (891.915466, 3.643908), "energy"),
        ("jazspec.jaz", 2048, (886.439331, 13.679238), "unknown"),
        ("spec.csv", 1994, (700.03, 15.408), "unknown"),
    ],
)
def test_real_spectrometer_exports(shared_data, name, rows, last, quantity):
    spectrum = read_spectrum(shared_data / "spectrometer" / name)
    assert (len(spectrum.values), spectrum.quantity) == (rows, quantity)
    assert (spectrum.wavelengths_nm[-1], spectrum.values[-1]) == pytest.approx(last)


@pytest.mark.parametrize("read", [read_dispersion, read_lines, read_spectrum])
def test_mangled_text_gives_only_clean_errors(saved, read):
    rng = random.Random(0)
    pieces = [*"0159,.;\t\n \"'#%-e\0", "", "e308", "nan", "000", "\n450,"]
    outcomes = set()
    for _ in range(500):
        text = list(rng.choice([CLEAN, CLEAN.partition("\n")[2]]))
        for _ in range(rng.randint(1, 6)):
            text[rng.randrange(len(text))] = rng.choice(pieces)
        try:
            assert np.isfinite(read(saved("".join(text))).wavelengths_nm).all()
            outcomes.add("read")
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
