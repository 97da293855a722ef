"""A library's materials keep their names, and each gets its own values."""

import csv
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import odis_rig
from odis_rig.core.errors import InputError
from tests.analysis.cubes import small_cube, with_draws

NM = range(400, 701, 10)
NAMES = ["CO", "Co", "CO₂", "NO", "Se", "W", "dark skin", "grey 18%", "5 µm Blé", "D"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(rows):
    with Path("a.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(rows)
    return "a.csv"


LAYOUTS = {
    "columns": lambda levels: [["nm", *levels], *([nm, *levels.values()] for nm in NM)],
    "rows": lambda levels: [["name", *NM], *([n, *[v] * len(NM)] for n, v in levels.items())],
    "long": lambda levels: [
        ["material", "nm", "value"],
        *([name, nm, level] for nm in NM for name, level in levels.items()),
    ],
    "long, on different grids": lambda levels: [
        ["material", "nm", "value"],
        *([name, nm + level, level] for name, level in levels.items() for nm in NM),
    ],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_names_are_kept_as_written(layout):
    levels = {name: number / 16 for number, name in enumerate(NAMES, start=1)}
    path = saved(LAYOUTS[layout](levels))
    assert {one.name: one.spectrum.values[0] for one in odis_rig.read_library(path)} == levels
    for asked, name in [("CO", "CO"), ("Co", "Co"), ("DARK SKIN", "dark skin")]:
        assert odis_rig.read_reference(path, column=asked).spectrum.values[0] == levels[name]
    with pytest.raises(InputError, match=r"several.*'CO'.*'Co'"):
        odis_rig.read_reference(path, column="co")


def test_a_row_of_totals_is_no_sample_though_a_sample_may_be_a_mean():
    rows = LAYOUTS["long"]({"leaf": 0.1, "Mean": 0.2})
    for ending in ([], [["Total", 34100, 9.3]]):
        library = odis_rig.read_library(saved(rows + ending))
        assert {one.name: len(one.spectrum.values) for one in library} == {"leaf": 31, "Mean": 31}


def test_a_numbered_heading_is_not_taken_for_a_columns_number():
    levels = {"1": 0.1, "2": 0.2, "3": 0.3}
    library = odis_rig.read_library(saved(LAYOUTS["columns"](levels)))
    assert {one.name: one.spectrum.values[0] for one in library} == levels


def test_saved_areas_keep_their_names_and_their_own_errors():
    areas = [odis_rig.Point(1, 1, "CO"), odis_rig.Point(2, 2, "Co")]
    odis_rig.save_spectra(
        spectra := odis_rig.measure_spectra(with_draws(small_cube()), areas), "a.csv"
    )
    errors = {one.area.name: pytest.approx(one.band_errors) for one in spectra.areas}
    assert {one.name: one.band_errors for one in odis_rig.read_library("a.csv")} == errors


@pytest.mark.parametrize("blank", ["", "0"])
def test_emissions_that_never_overlap_are_all_read(odis, blank):
    spans_nm = {"blue": (420, 530), "amber": (560, 600), "red": (610, 700)}
    cells = ([nm, *(1 if a <= nm <= b else blank for a, b in spans_nm.values())] for nm in NM)
    assert [one.name for one in odis_rig.read_library(saved([["nm", *spans_nm], *cells]))] == [
        *spans_nm
    ]
    odis_rig.save(small_cube(), "a.tiff")
    run = odis("map", "a.tiff", "--unmix", "a.csv", "--reference-unit", "counts")
    assert run.code == 0 if blank else "fill them with 0" in run.err


@pytest.mark.parametrize("heading", ["Reflectance", "Reflectance (%)"])
@pytest.mark.parametrize(("stored", "form"), [(0.012, "0.0%"), (1.2, '0.0"%"'), (1.2, r"0.0\%")])
def test_a_workbooks_percent_cells_are_read_as_they_are_shown(heading, stored, form):
    book = openpyxl.Workbook()
    book.active.append(["nm", heading])
    book.active.append([390, None])
    for row, nm in enumerate(NM, start=3):
        book.active.append([nm, stored])
        book.active.cell(row, 2).number_format = form
    book.save("a.xlsx")
    reference = odis_rig.read_reference("a.xlsx")
    np.testing.assert_allclose(reference.spectrum.values, 0.012)
    assert reference.is_fraction
    book.active["B9"].number_format = "General"
    book.save("a.xlsx")
    with pytest.raises(InputError, match=r"line 9: .* has no percent sign"):
        odis_rig.read_reference("a.xlsx")


@pytest.mark.parametrize("level", [0.4, 45, 500])
@pytest.mark.parametrize("read", [odis_rig.read_reference, odis_rig.read_library])
def test_values_without_wavelengths_are_called_one_column(read, level):
    with pytest.raises(InputError, match="one column of numbers"):
        read(saved([["Sample 7"], *([level + nm / 1e4] for nm in NM)]))
