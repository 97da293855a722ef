"""Every reader of text takes the same encodings."""

import pytest

from odis_rig import Point, read_any_cube, read_regions
from odis_rig.files.inputs import decode_text
from odis_rig.files.tables.spectra import read_spectrum
from odis_rig.store.profiles import load_profile
from tests.files.test_released import FIRST

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
ROWS = "".join(f"{nm / 1000},0.5\r\n" for nm in range(400, 701))


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("heading", ["µ", "±°²", "Å × 2", "“Größe” – 5 €", "# coding: ascii é"])
@pytest.mark.parametrize("rows", ["", ROWS], ids=["short", "long"])
def test_symbols_come_back_as_written(heading, rows, encoding):
    assert decode_text(f"{heading}\n{rows}".encode(encoding)) == f"{heading}\n{rows}"


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_each_reader_keeps_its_symbols(tmp_path, encoding):
    def saved(name, text):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    table = saved("a.csv", "Name: A1" + "\0" * 50 + "\r\nWavelength (µm),Irradiance\r\n" + ROWS)
    assert read_spectrum(table).wavelengths_nm[[0, -1]].tolist() == [400, 700]
    (tmp_path / "a.img").write_bytes(bytes(2))
    sizes = "samples = 1\nlines = 1\nbands = 2\ndata type = 1\ninterleave = bsq"
    header = saved("a.hdr", f"ENVI\n{sizes}\nwavelength units = µm\nwavelength = {{0.5, 0.6}}")
    assert read_any_cube(header).wavelengths_nm.tolist() == [500, 600]
    point = '{"name": "blé", "shape": "point", "x": 1, "y": 2}'
    regions = saved("a.json", f'{{"format": "odis-regions", "version": 1, "regions": [{point}]}}')
    assert read_regions(regions) == [Point(1, 2, "blé")]
    profile = saved("a.toml", "# 5 µm\n" + (FIRST / "profile.toml").read_text("utf-8"))
    assert load_profile(profile).camera.binning == 2


@pytest.mark.parametrize(
    ("title", "encoding"), [("試料、その一", "shift_jis"), ("样品", "gbk"), ("Образец", "cp1251")]
)
def test_numbers_under_a_title_in_another_code_page(tmp_path, title, encoding):
    (tmp_path / "a.csv").write_bytes(f"{title}\r\nWavelength (um),R\r\n{ROWS}".encode(encoding))
    assert read_spectrum(tmp_path / "a.csv").values.tolist() == [0.5] * 301
