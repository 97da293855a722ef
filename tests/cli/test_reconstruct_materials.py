import pickle
import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile

import odis_rig
from odis_rig.core.errors import OutputError
from odis_rig.files.tables.dispersion import write_dispersion
from odis_rig.pdaun import weights
from odis_rig.reconstruct.stated import read_stated
from odis_rig.training.presets import PRESETS, Preset
from tests.cli.test_reconstruct import FOREIGN, assert_refused
from tests.optics.curves import BANDS_NM, MARGIN_PX, prism, render

LAMP = 1 + 0.5 * (BANDS_NM - 550) / 100
SPECTRA = {
    "white": np.ones(21),
    "Blue <&> µ": 0.05 + 0.8 / (1 + np.exp((BANDS_NM - 520) / 20)),
    "Green": 0.05 + 0.8 * np.exp(-(((BANDS_NM - 560) / 40) ** 2)),
}
PATCHES = [np.s_[top : top + 16, 70:110] for top in (4, 24, 44)]
FITTED = (*FOREIGN, "--method", "guided", "--materials", "dyes.csv")


@cache
def rendered():
    scene = np.full((21, 64 + 2 * MARGIN_PX, 192 + 2 * MARGIN_PX), 0.01)
    for spectrum, (rows, columns) in zip(SPECTRA.values(), PATCHES, strict=True):
        scene[:, MARGIN_PX:, MARGIN_PX:][:, rows, columns] = spectrum[:, None, None]
    return render(scene * LAMP[:, None, None], prism())[0]


def write_library(lamp=LAMP, spectra=SPECTRA, path="dyes.csv"):
    table = np.c_[(BANDS_NM, *(lamp * one for one in spectra.values()))]
    header = ",".join(["nm", *spectra])
    np.savetxt(path, table, delimiter=",", header=header, comments="", encoding="utf-8")


@pytest.fixture(autouse=True)
def scene(odis):
    for name, frame in zip(("a.tif", "b.tif"), rendered().planes, strict=True):
        tifffile.imwrite(name, frame.pixels)
    write_dispersion(prism(), Path("shifts.csv"), overwrite=False)
    write_library()


@pytest.mark.parametrize("white", [False, True])
@pytest.mark.parametrize("step", [1, 2])
def test_abundances_add_up_to_the_bands_in_the_cubes_unit(odis, white, step):
    lamp = 1 if white else LAMP
    write_library(lamp)
    options = ["--white", "76,8,28,8"] * white + ["--preview"] * (step - 1)
    done = odis("reconstruct", *FITTED, *options, "--json").json
    assert done["resolution"] is None
    cube = odis_rig.load_cube(done["cube"])
    assert [one["name"] for one in done["materials"]] == list(SPECTRA)
    assert (cube.abundances.shape, cube.abundances.dtype) == ((3, 64 // step, 192 // step), "f4")
    values = np.array([one.values for one in cube.metadata.materials])
    np.testing.assert_allclose(np.tensordot(values.T, cube.abundances, 1), cube.bands, rtol=1e-4)
    np.testing.assert_allclose(cube.abundances.sum(0), cube.bands.sum(0), rtol=1e-4)
    whole = cube.abundances.repeat(step, 1).repeat(step, 2)
    for index, spectrum in enumerate(SPECTRA.values()):
        assert values[index] == pytest.approx(lamp * spectrum / sum(lamp * spectrum), abs=0.002)
        amounts = whole[(..., *PATCHES[index])]
        amounts = amounts[:, 4:-4, 6:-6].mean((1, 2))
        assert amounts[index] > 0.75 * amounts.sum()
        assert not white or amounts.sum() == pytest.approx(spectrum.sum(), rel=0.1)


def test_the_file_names_its_materials_and_nothing_loses_them_silently(odis):
    assert "white; Blue <&> µ; Green" in odis("reconstruct", *FITTED, "-o", "c.tif").out
    with tifffile.TiffFile("c.tif") as tiff:
        image = ElementTree.fromstring(tiff.ome_metadata).find("{*}Image[@Name='abundances']")
    assert [one.get("Name") for one in image.iterfind(".//{*}Channel")] == list(SPECTRA)
    for cubes in (["c.tif"], ["c.tif", "again.tif"]):
        odis_rig.save(odis_rig.load_cube("c.tif"), "again.tif", overwrite=True)
        assert "not the materials' abundances" in odis("export", *cubes, f"{len(cubes)}.npz").err
    assert "white; Blue <&> µ; Green" in odis("info", "1.npz").out
    assert "given materials" in odis("spectrum", "c.tif", "--rect", "76,8,28,8").err
    cube = odis_rig.load_cube("again.tif")
    for changes in ({"bands": 2 * cube.bands}, {"abundances": None}, {"abundances": cube.bands}):
        with pytest.raises(OutputError, match="abundances"):
            odis_rig.save(replace(cube, **changes), "spoilt.tif")


@pytest.mark.parametrize("preview", [(), ("--preview",)])
def test_a_missing_material_is_refused_with_its_place_and_bands(odis, preview):
    write_library(spectra={name: SPECTRA[name] for name in list(SPECTRA)[:2]})
    done = odis("reconstruct", *FITTED, *preview, "-o", "c.tif")
    words = r"x = (\d+), y = (\d+)\. The scene there has more light at (\d+) to (\d+) nm"
    column, row, low_nm, high_nm = map(int, re.search(words, " ".join(done.err.split())).groups())
    assert 44 <= row < 60
    assert 70 <= column < 110
    assert 520 <= low_nm <= 560 <= high_nm <= 600
    assert not Path("c.tif").exists()


def test_a_batch_skips_only_a_cube_of_the_same_materials(odis):
    Path("night").mkdir()
    tifffile.imwrite("night/p.tif", [frame.pixels for frame in rendered().planes])
    plain = ("reconstruct", "night", "--dispersion", "shifts.csv", "--preview")
    assert "1 written" in odis(*plain, "--materials", "dyes.csv").out
    assert "1 already there" in odis(*plain, "--materials", "dyes.csv").out
    assert "was made with other materials" in odis(*plain).err
    write_library(LAMP**1.1)
    assert "was made with other materials" in odis(*plain, "--materials", "dyes.csv").err


def test_a_folder_is_a_library_whose_files_are_spared_and_it_can_go_to_a_worker():
    Path("dyes").mkdir()
    for name in ("Green", "white"):
        write_library(spectra={"counts": SPECTRA[name]}, path=f"dyes/{name}.csv")
    stated = read_stated(materials=Path("dyes"))
    assert stated.files == (Path("dyes/Green.csv"), Path("dyes/white.csv"))
    sent = pickle.loads(pickle.dumps(replace(stated, files=())))
    assert sent.materials_sha256() == stated.materials_sha256()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--method", "sdip"), "--method sdip cannot fit --materials"),
        (("--model", "dyes.csv"), "paper-sized model cannot fit --materials"),
        (("--known", "76,8,28,8=white"), "leave out --known"),
        (("--materials", "absent.csv"), "absent.csv"),
    ],
)
def test_what_cannot_go_with_materials_is_refused(odis, monkeypatch, options, words):
    card = SimpleNamespace(architecture=PRESETS[Preset.paper_2stg].architecture)
    monkeypatch.setattr(weights, "load_weights", lambda _: SimpleNamespace(card=card))
    assert_refused(odis, (*FOREIGN, "--materials", "dyes.csv", *options), words)
