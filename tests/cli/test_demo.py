import shlex
from pathlib import Path

import pytest
from PIL import Image

import odis_rig
from odis_rig.files.bundled import bundled_folder

SMALL = ("--profile", "small.toml", "--method", "guided")
NO_CARDS = ("--sim-scene", "still-life")


@pytest.fixture
def odis(odis):
    text = (bundled_folder("profiles") / "simulated.toml").read_text()
    Path("small.toml").write_text(text.replace("= 512", "= 192"))
    return odis


def test_demo_with_no_options_and_what_it_suggests(odis, odis_home):
    run = odis("demo")
    assert run.code == 0, run.err
    assert "Simulated" in run.err
    assert not list(odis_home.iterdir())
    cube = odis_rig.load_cube("odis_demo_001/pair.cube.ome.tiff")
    assert (cube.metadata.method, cube.metadata.simulated) == ("pdaun", True)
    with Image.open("odis_demo_001/demo.png") as picture:
        assert picture.width > picture.height > 500
    suggested = [line for line in run.out.splitlines() if line.startswith("  odis ")]
    assert "where measured" in run.out
    assert cube.measured_share > 0.9
    assert [odis(*shlex.split(line, posix=False)[1:]).code for line in suggested] == [0, 0, 0]


def test_demo_ignores_stored_calibrations_and_numbers_its_folders(odis):
    assert odis("calibrate", "dark", "--profile", "small.toml").code == 0
    Path("odis_demo_007").mkdir()
    done = odis("demo", *SMALL, "--sim-lux", "20000", "--json").json
    assert Path(done["pair"]).parent.name == "odis_demo_008"
    assert not odis_rig.load_pair(done["pair"]).calibration.values.sources.get("dark")
    assert "already exists" in odis("demo", *SMALL, "-o", "odis_demo_008").err


def test_demo_on_a_drawn_rig_is_as_good_as_on_the_default(odis):
    words = "demo", *SMALL, *NO_CARDS, "--json"
    usual, drawn = (odis(*words, *more).json for more in ([], ["--sim-rig", "1"]))
    assert drawn["sam_deg"] < usual["sam_deg"] + 3


def test_demo_of_a_sweep_beats_the_pair(odis):
    pair, sweep = (odis("demo", *SMALL, "--sim-cards", "--planes", n, "--json") for n in "25")
    assert "+7, +3.5, -3.5, -7 mm" in sweep.err
    assert len(odis_rig.load_pair(sweep.json["pair"]).frames) == 4
    assert sweep.json["sam_deg"] < pair.json["sam_deg"]


def test_a_named_scene_has_no_cards_and_less_is_measured(odis):
    usual, bare = (odis("demo", *SMALL, *more, "--json").json for more in ([], NO_CARDS))
    assert bare["measured_share"] < usual["measured_share"]


def test_refused_demo_leaves_no_folder(odis):
    assert "Give a folder" in odis("demo", "-o", "demo.png").err
    assert odis("demo", *SMALL, "--sim-scene", "nothing").code == 1
    assert [path.name for path in Path().iterdir()] == ["small.toml"]
