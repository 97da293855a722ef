"""References as people bring them: each gives the true spectrum, or the true cause."""

import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import scipy.io

from odis_rig import OdisError, read_reference
from odis_rig.core.bands import parse_bands
from odis_rig.files.tables.spectra import read_covering_spectrum
from odis_rig.files.tables.tile import tile_in_bands

NM = np.arange(450.0, 651, 10)
FINE = np.arange(400.0, 701, 2)


def ramp(nm):
    return 0.2 + (nm - 450) * 0.002


def rows(form="{nm:g},{r:.6f}", at=FINE):
    named = ({"nm": nm, "r": ramp(nm), "a": -np.log10(ramp(nm))} for nm in at)
    return "\n".join(
        form.format(**one, p=100 * one["r"], dark=one["r"] * 1.5, um=one["nm"] / 1e3)
        for one in named
    )


def along(form, separator=","):
    return rows(form).replace("\n", separator)


@pytest.fixture
def compare(odis):
    np.savez("c.npz", cube=ramp(NM)[:, None, None] * np.ones((2, 3)), wavelengths_nm=NM)

    def run(name, options=""):
        words = ["c.npz", "--unit", "reflectance", "--json", "--reference", name]
        return odis("spectrum", *words, *options.split())

    return run


def assert_true(run, level=1):
    np.testing.assert_allclose(run.json["areas"][0]["comparison"]["values"], level * ramp(NM), 2e-3)


BLOCK = "\n##TITLE= {}\n##YUNITS= Reflectance\n##XYPOINTS= (XY..XY)\n"
LONG = "sample,wavelength,reflectance\n" + rows("leaf,{nm:g},{r}\ntile,{nm:g},0.8")
NUMBERED = "wavelength,sample,reflectance\n" + rows("{nm:g},1,0.8\n{nm:g},2,{r}")
WIDE = "nm,leaf,tile\n" + rows("{nm:g},{r},0.8")
ROWS = f"name,{along('{nm:g}')}\ntile,{along('0.8')}\nleaf,{along('{r:.5f}')}"
PAIRS = "Wavelength (nm),%R,Wavelength (nm),%R\n" + rows("{nm:g}.9,80,{nm:g},{p}")
OCEAN = "Data File\n>>>>>Begin Spectral Data<<<<<\n"
SHARE = "--reference-unit reflectance"
RIGHT = {
    "mode": ("Technique,Absorbance\n\nPixel,Wavelength,Processed\n" + rows("7,{nm:g},{a}"), ""),
    "y unit": ("##YUNITS=ABSORBANCE\n##XYPOINTS=(XY..XY)\n" + rows("{nm:g}, {a}"), ""),
    "mode in percent": ("Mode: %R\n" + rows("{nm:g}\t{p}"), ""),
    "percent of a lamp": ("Lamp mode: 80%\nnm,reflectance\n" + rows(), ""),
    "units below": (
        "Wavelength;Reflectance\nnm;%\n" + rows("{nm:g};{p:.2f}").replace(".", ","),
        "",
    ),
    "two heading rows": (
        "leaf,,\nWavelength (nm),%T,\n" + rows("{nm:g},{p},") + "\n\nleaf\nX Mode,nm",
        "",
    ),
    "one block": (
        "##XUNITS= NANOMETERS\n##YUNITS= Transmission (%)\n##YFACTOR= 1.0\n##NPOINTS= 151\n"
        + rows("{nm:g}, {p}")
        + "\n##END=",
        "",
    ),
    "index first": ("No.,nm,Reflectance,Min,Max\n" + rows("{nm:g},{nm:g},{r},0,1"), ""),
    "data frame": (",wavelength,reflectance\n" + rows("0,{nm:g},{r}"), ""),
    "summary in words": ("Peak wavelength,550\nLux,70\n" + rows() + "\nRa,95", SHARE),
    "rows of keys": (f"Name,{along('{nm:g} nm')},Lux\nleaf,{along('{r:.4f}')},7", SHARE),
    "angstroms": ("Wavelength (Å),Reflectance\n" + rows("{nm:g}0,{r}"), ""),
    "abs": ("Wavelength (nm),Abs\n" + rows("{nm:g},{a}"), ""),
    "log": ("nm;Reflectance log(1/R)\n" + rows("{nm:g};{a}"), ""),
    "told absorbance": (rows("{nm:g},{a}"), "--reference-unit absorbance"),
    "micrometres": ("X Units: Wavelength (microns)\n" + rows("{um:g} {r}") + "\n14 0.1", SHARE),
    "um heading": ("Wavelength [µm],Reflectance\n" + rows("{um:g},{r}"), ""),
    "infrared nm": ("nm,reflectance\n" + rows(at=np.r_[FINE, 3000:20000:50]), ""),
    "nan": ("nm,reflectance,reflectance SD\n380,nan,\n390,,\n" + rows("{nm:g},{r},0.01"), ""),
    "water band": ("nm,reflectance\n" + rows() + "\n1400,#N/A\n1500,0.1\n1900,-1.23e34", ""),
    "mostly empty": ("nm,reflectance\n" + rows() + "\n" + rows("{nm:g},", range(800, 1400)), ""),
    "meter": ("Model\tM\nLUX\t70.2\n" + rows("{nm:g}nm\t{r}") + "\nCCT\t5000\nR1\t98", SHARE),
    "long": (LONG, "--column Leaf"),
    "numbered": (NUMBERED, "--column 2"),
    "wide": (WIDE, f"--column leaf {SHARE}"),
    "by number": (WIDE, f"--column 2 {SHARE}"),
    "pairs": (PAIRS, "--column 4"),
    "one row": (f"{along('{nm:g}')}\n{along('{r:.5f}')}", SHARE),
    "named row": (f"ID\t{along('SPECTRAL_{nm:g}', chr(9))}\n1\t{along('{p:.2f}', chr(9))}", SHARE),
    "chosen row": (ROWS, f"--column leaf {SHARE}"),
    "splice": ("nm,reflectance\n" + rows(at=np.r_[400:561, 540.5:700]), ""),
    "shuffled": (rows(at=np.random.default_rng(0).permutation(FINE)), SHARE),
    "twice the same": (rows() + "\n" + rows(), SHARE),
}
DARK_IN_PERCENT = {
    "sign first": ("Wavelength,% Reflectance\n", ""),
    "sign alone": ("Wavelength,%\n", SHARE),
    "short": ("Wavelength,R(%)\n", ""),
    "above": ("Y Units: Reflectance (percent)\n", ""),
    "mode and a name": ("Mode: %R\nnm,Sample\n", ""),
    "cgats": ("SPECTRAL_NORM:100\n", SHARE),
    "ocean": (OCEAN, SHARE),
    "told": ("nm,reflectance\n", "--reference-unit percent"),
}
REFUSED = {
    "blocks": (
        BLOCK.format("a") + rows() + BLOCK.format("b") + rows("{nm:g},1"),
        "several spectra",
    ),
    "titled blocks": ("leaf\n" + rows() + "\ntile\n" + rows("{nm:g},1"), "several spectra"),
    "other grid": (rows() + "\n" + rows("{nm:g},1", FINE + 0.7), "several spectra"),
    "there and back": (rows() + "\n" + rows("{nm:g},1", FINE[::-1] + 0.7), "several spectra"),
    "replicates": (rows("{nm:g},{r}\n{nm:g},1"), "several spectra"),
    "long": (LONG, "several spectra: 'leaf', 'tile'. Keep one. Or choose with --column"),
    "numbered": (NUMBERED, "several spectra"),
    "wide": (WIDE, "2 'leaf', 3 'tile'"),
    "rows": (ROWS, "--column"),
    "pairs": (PAIRS, "--column"),
    "title": ("Absorbance of a dye\n" + rows("{nm:g},{a}"), "speaks of absorbance"),
    "dark or bright": (rows("{nm:g},1.7"), "--reference-unit percent"),
    "ten thousandths": (rows("{nm:g},4000"), "on what scale"),
    "gap": (rows().replace("550,0.400000", "550,NaN"), "line 76: there is no value at 550 nm"),
    "wavenumbers": ("Wavenumber (cm-1),R\n" + rows(), "wavenumbers"),
    "pixels": ("Pixel,Value\n" + rows(), "no column of wavelengths"),
    "packed": ("##XYDATA=(X++(Y..Y))\n" + rows("{nm:g} 1 2 3"), "JCAMP"),
    "factor": ("##YFACTOR= 0.001\n" + rows(), "scale factor of 0.001"),
    "remark in a cell": ("nm,R\nabout " + rows(), "line 2: column 1 holds 'about 400'"),
    "remark in micrometres": ("Wavelength (um),R\nabout " + rows("{um:g},{r}"), "'about 0.4'"),
    "kubelka": ("nm,K/S\n" + rows(), "'k/s'"),
    "binary": ("".join(map(chr, range(128))) * 20, "binary file"),
}


@pytest.mark.parametrize("name", RIGHT)
def test_ordinary_layouts(compare, name):
    text, options = RIGHT[name]
    Path("r.txt").write_text(text, encoding="utf-8")
    assert_true(compare("r.txt", options))


@pytest.mark.parametrize("name", DARK_IN_PERCENT)
@pytest.mark.parametrize("separator", [",", " "])
def test_dark_sample_in_percent(compare, name, separator):
    head, options = DARK_IN_PERCENT[name]
    Path("r.txt").write_text((head + rows("{nm:g},{dark}")).replace(",", separator), "utf-8")
    assert_true(compare("r.txt", options), 0.015)


def test_a_black_samples_percent_is_not_taken_for_a_fraction(compare):
    Path("r.txt").write_text("nm,reflectance\n" + rows("{nm:g},{dark}"), "utf-8")
    assert "taken as a fraction" in compare("r.txt").err
    np.savez("c.npz", cube=0.02 * ramp(NM)[:, None, None] * np.ones((2, 3)), wavelengths_nm=NM)
    run = compare("r.txt")
    assert run.code == 1
    assert "75 times as bright" in run.err
    assert_true(compare("r.txt", "--reference-unit percent"), 0.015)
    assert_true(compare("r.txt", "--reference-unit fraction"), 1.5)


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_true_cause(compare, name):
    text, cause = REFUSED[name]
    Path("r.txt").write_text(text, encoding="utf-8")
    run = compare("r.txt", SHARE)
    assert run.code == 1
    assert cause in run.err


def test_workbook_and_its_sheets(compare):
    book = openpyxl.Workbook()
    book.active.append(["Taken on day", 3])
    for name, level in (("leaf", 1), ("tile", 0.5)):
        sheet = book.create_sheet(name)
        sheet.append([None, "Wavelength\n(nm)", "Reflectance"])
        for nm in FINE:
            sheet.append([None, nm, level * ramp(nm)])
        book.save(f"up_to_{name}.xlsx")
    assert_true(compare("up_to_leaf.xlsx"))
    assert "on the sheets 'leaf', 'tile'" in compare("up_to_tile.xlsx").err
    assert_true(compare("up_to_tile.xlsx", "--column tile"), 0.5)


def test_arrays_are_read_and_other_archives_are_named(compare):
    np.save("r.npy", [FINE, ramp(FINE)])
    scipy.io.savemat("r.mat", {"reflectance": ramp(FINE), "wavelength": FINE, "gain": 2})
    assert_true(compare("r.npy", SHARE))
    assert_true(compare("r.mat"))
    with zipfile.ZipFile("r.ods", "w") as archive:
        archive.writestr("content.xml", rows())
    assert "binary file (ZIP)" in compare("r.ods").err


def test_each_area_takes_its_own_column(compare):
    Path("r.txt").write_text(LONG, encoding="utf-8")
    run = compare("r.txt", "--point a=0,0 --point b=1,1 --column b=tile --column a=leaf")
    assert [area["comparison"]["values"][0] for area in run.json["areas"]] == pytest.approx(
        [0.2, 0.8]
    )


INFRARED = parse_bands("700:900:10")


def with_gaps(folder, gaps_nm):
    lines = (f"{nm},{'' if nm in gaps_nm else nm / 1000}" for nm in range(400, 1001, 2))
    (path := folder / "r.csv").write_text("nm,reflectance\n" + "\n".join(lines), "utf-8")
    return path


@pytest.mark.parametrize("gaps_nm", [[550], [680], [680, 940], [800], range(780, 821)])
def test_gaps_cost_an_infrared_cube_only_the_bands_that_they_lie_in(compare, tmp_path, gaps_nm):
    centres_nm = np.array(INFRARED.centres_nm)
    np.savez("c.npz", cube=np.ones((21, 2, 3)), wavelengths_nm=centres_nm)
    found = compare(str(with_gaps(tmp_path, gaps_nm))).json["areas"][0]["comparison"]["values"]
    expected = np.where(np.isin(centres_nm, gaps_nm), np.nan, centres_nm / 1000)
    np.testing.assert_allclose(np.array(found, float), expected)


@pytest.mark.parametrize(
    "read",
    [
        lambda path: tile_in_bands(read_reference(path), INFRARED),
        lambda path: read_covering_spectrum(path, INFRARED).means(*INFRARED.spans_nm((700, 900))),
    ],
)
def test_an_infrared_rigs_tile_and_lamp_may_have_gaps_only_outside_its_bands(read, tmp_path):
    whole = read(with_gaps(tmp_path, []))
    np.testing.assert_allclose(read(with_gaps(tmp_path, [550, 680, 940])), whole)
    with pytest.raises(OdisError, match="line 202: there is no value at 800 nm"):
        read(with_gaps(tmp_path, [550, 800]))
