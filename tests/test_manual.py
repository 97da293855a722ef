"""The manual's examples, run on the simulator as a reader would follow them."""

import csv
import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
import typer
from harness import centred_profile
from manual import blocks_of, follow

import odis_rig
from odis_rig.cli.main import main
from odis_rig.cli.tree import app
from odis_rig.simulation.scenes import samples
from odis_rig.simulation.spectra import WAVELENGTHS_NM
from tests.cli.test_flags import flags_of

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md")), *sorted(DOCS.glob("[a-z]*/*.md"))]
SHAPE = 512, 512
TUTORIAL = DOCS / "tutorials" / "simulator.md"
GUIDES = [
    page
    for page in PAGES
    if page != TUTORIAL and any(block.language in ("sh", "python") for block in blocks_of(page))
]


def run(words):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stopped:  # noqa: PT012
        patch.setattr(sys, "argv", words)
        main()
    assert not stopped.value.code, shlex.join(words)


def table(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def true_patch(name, wavelengths_nm):
    rows = table(ROOT / "calibration" / "reflectances" / "colour_chart.csv")
    return np.interp(
        wavelengths_nm, *([float(row[key]) for row in rows] for key in ("wavelength_nm", name))
    )


def spectrum_in(name, area):
    """The band centres, the mean and the error, from a table of `odis spectrum`."""
    rows = table(name)
    starts = "wavelength_nm", f"{area} mean [", f"{area} expected error ["
    keys = [next(key for key in rows[0] if key.startswith(start)) for start in starts]
    return np.array([[float(row[key]) for row in rows] for key in keys])


def least_share_of_sorted_chips(classes):
    places = zip(samples.chip_places(SHAPE), samples.CHIP_MATERIALS, strict=True)
    return min(
        np.mean(classes[place.index][5:35, 5:35] == "AB".index(material) + 1)
        for place, material in places
    )


@pytest.fixture(scope="module")
def after_the_tutorial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("ODIS_HOME", str(folder / "home"))
        follow(TUTORIAL, run)
    return folder


@pytest.fixture
def folder(after_the_tutorial, tmp_path, monkeypatch):
    shutil.copytree(after_the_tutorial, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ODIS_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_the_tutorial_measures_the_chart(folder):
    for patch in ("blue", "green", "red"):
        wavelengths_nm, mean, _ = spectrum_in("spectra.csv", patch)
        assert np.mean(abs(mean - true_patch(patch, wavelengths_nm))) < 0.02
    assert Path("odis_demo_001/demo.png").is_file()


def check_ratio(_):
    (row,) = table("ratio.csv")
    truth = np.divide(*true_patch("red", [620, 540]))
    assert abs(float(row["value"]) - truth) < 1.645 * float(row["error"]) < truth / 2


def check_python(variables):
    assert variables["array"].shape == (21, *SHAPE)
    assert variables["ratio"].value == pytest.approx(10, abs=3)
    assert odis_rig.load_cube("fruit.cube.ome.tiff").metadata.unit == "reflectance"


def check_reflectance(_):
    cube = odis_rig.load_cube("chart-white.ome.tiff")
    spectra = odis_rig.measure_spectra(cube, [odis_rig.Rectangle(125, 280, 36, 50)])
    assert np.mean(abs(spectra.areas[0].mean - true_patch("green", spectra.wavelengths_nm))) < 0.02


def check_white_paper(_):
    for name in ("leaf.csv", "leaf-known.csv"):
        wavelengths_nm, mean, error = spectrum_in(name, "leaf")
        truth = np.interp(wavelengths_nm, WAVELENGTHS_NM, samples.CHIP_REFLECTANCES["A"])
        assert np.mean(abs(mean - truth)) < 0.02
        assert np.mean(abs(mean - truth) < 1.645 * error) > 0.9
    references = [odis_rig.Rectangle(x, 105, 30, 30) for x in (85, 165)]
    classes = odis_rig.class_map(odis_rig.load_cube("paper.cube.ome.tiff"), references)
    assert least_share_of_sorted_chips(classes.values) > 0.75


def check_sort(_):
    classes = {row["area"]: row["class"] for row in table("chips.classes.csv")}
    assert "".join(classes.values()) == "ABBA"
    assert least_share_of_sorted_chips(tifffile.imread("chips.classes.ome.tiff")) > 0.9


def check_dyes(_):
    abundances = odis_rig.load_cube("fitted.ome.tiff").abundances
    clusters = odis_rig.cluster_map(odis_rig.load_cube("beads.cube.ome.tiff"), 4).values
    for place, line_nm in samples.bead_places(SHAPE):
        dye = samples.BEAD_LINES_NM.index(line_nm)
        light = np.array([one[place.index][5:15, 5:15].mean() for one in abundances])
        assert light[dye] > 0.9 * light.sum()
        assert (clusters[place.index][5:15, 5:15] == dye + 1).all()


def check_series(_):
    rows = [row for row in table("dye.csv") if float(row["wavelength_nm"]) == 600]
    first, last = (
        np.interp(600, WAVELENGTHS_NM, one)
        for one in (samples.FIRST_REFLECTANCE, samples.LAST_REFLECTANCE)
    )
    assert [float(row["elapsed_s"]) for row in rows] == pytest.approx([0, 0, 60, 60], abs=2)
    for row in rows:
        changed = samples.changed_share(float(row["elapsed_s"])) * (row["area"] == "sample")
        assert float(row["mean"]) == pytest.approx(first + changed * (last - first), abs=0.05)


def check_own_method(variables):
    del sys.modules["smooth"]
    assert len(Path("smooth.py").read_text().splitlines()) <= 40
    cube = odis_rig.load_cube("test.cube.ome.tiff")
    assert cube.metadata.method == "smooth:smooth_colour"
    assert odis_rig.score_cube(cube, variables["truth"]).psnr_db > 17


def check_limits(_):
    assert odis_rig.load_cube("plain.preview.ome.tiff").measured_share == 0


def check_datasheet(_):
    assert json.loads(Path("sheet.json").read_text("utf-8"))["passed"]


def save_frames_of_other_software():
    for prefix, scene, lamp in ("holes-", "pinholes", "lasers:450,532,635"), ("", "chart", "led"):
        options = odis_rig.SimulationOptions(scene=scene, lamp=lamp)
        with odis_rig.open_rig(centred_profile((128, 256)), simulation=options) as rig:
            pair = odis_rig.capture_pair(rig, odis_rig.Plan(scene=scene, exposure_s="auto"))
            rig.bench.show(capped=True)
            tifffile.imwrite("dark.tif", rig.instrument.camera.expose(0.5).pixels)
        tifffile.imwrite(f"{prefix}pan.tif", pair.pan)
        tifffile.imwrite(f"{prefix}dispersed.tif", pair.frames[0])


CHECKS = {
    "datasheet": check_datasheet,
    "dyes": check_dyes,
    "limits": check_limits,
    "own-method": check_own_method,
    "python": check_python,
    "ratio": check_ratio,
    "reflectance": check_reflectance,
    "series": check_series,
    "sort": check_sort,
    "white-paper": check_white_paper,
}


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_a_guide_runs_after_the_tutorial(folder, page):
    if page.stem == "other-frames":
        save_frames_of_other_software()
    before = set(Path().rglob("*"))
    variables = follow(page, run)
    assert set(Path().rglob("*")) > before
    if page.stem in CHECKS:
        CHECKS[page.stem](variables)


def test_every_check_has_its_guide():
    assert set(CHECKS) <= {page.stem for page in GUIDES}


def test_the_commands_that_need_hardware_name_real_options():
    blocks = [block for page in PAGES for block in blocks_of(page) if block.language == "console"]
    lines = [line for block in blocks for line in block.text.splitlines() if line[:5] == "odis "]
    assert lines
    for line in lines:
        command, words = typer.main.get_command(app), shlex.split(line)[1:]
        while hasattr(command, "commands") and words and words[0][0] != "-":
            command = command.commands[words.pop(0)]
        known = {flag for option in command.params for flag in option.opts}
        assert {word for word in words if word.startswith("--")} <= known, line


def test_the_text_names_real_options():
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    named = set(re.findall(r"`(--[a-z][a-z-]*[a-z])[ `]", text))
    others = {"--help", "--no-deps", "--rigs", "--sim"}  # of Click, pip and a tool, and a prefix
    assert named - flags_of(typer.main.get_command(app)) == others


def test_the_manual_stays_short():
    assert sum(len(page.read_text("utf-8").split()) for page in PAGES) <= 20_000
