import json
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import tifffile

from odis_rig.analysis.metrics import spectral_angle_deg
from odis_rig.files.cube_file import read_cube
from odis_rig.files.tables.dispersion import write_dispersion
from tests.cli.test_reconstruct import FOREIGN, PROFILE, assert_refused
from tests.optics.curves import BANDS_NM, MARGIN_PX, prism, render

LAMP = 1 + 0.5 * (BANDS_NM - 550) / 100
CHIP = 0.15 + 0.6 / (1 + np.exp((BANDS_NM - 530) / 25))
CHIPS = np.s_[:, 60:76, 104:120]
GUIDED = (*FOREIGN, "--method", "guided")
TILE, PAPER = "100,12,24,16", "0,48,20,48"


@cache
def rendered():
    """Above, a white tile on black. Below, chips on white paper that crosses the frame."""
    scene = np.full((21, 96 + 2 * MARGIN_PX, 256 + 2 * MARGIN_PX), 0.02)
    scene[:, MARGIN_PX + 44 :] = 0.9
    inside = scene[:, MARGIN_PX:, MARGIN_PX:]
    inside[:, 8:32, 96:128] = 0.9
    for left in (96, 176):
        inside[:, 54:82, left : left + 32] = CHIP[:, None, None]
    return render(scene * LAMP[:, None, None], prism())[0]


@pytest.fixture
def scene(odis):
    for name, frame in zip(("a.tif", "b.tif"), rendered().planes, strict=True):
        tifffile.imwrite(name, frame.pixels)
    write_dispersion(prism(), Path("shifts.csv"), overwrite=False)
    for name, bands in (("paper.csv", slice(None)), ("short.csv", slice(3, None))):
        np.savetxt(name, np.c_[BANDS_NM, 900 * LAMP][bands], delimiter=",", header="nm,counts")


def test_known_paper_settles_its_chips_and_is_recorded(odis, scene):
    unaided = odis("reconstruct", *GUIDED, "-o", "unaided.tif")
    assert "black cards" in unaided.err
    assert "Resolution:" in unaided.out
    assert odis("regions", "--rect", f"paper={PAPER}", "-o", "areas.json").code == 0
    known = ("--regions", "areas.json", "--known", "paper=paper.csv")
    done = odis("reconstruct", *GUIDED, *known, "--json").json
    cube = read_cube(Path(done["cube"]))
    assert spectral_angle_deg(cube.bands[CHIPS].mean((1, 2)), CHIP * LAMP) < 6
    assert done["measured_share"] > 0.8 > read_cube(Path("unaided.tif")).measured[CHIPS[1:]].mean()
    (record,) = cube.metadata.known
    assert (record.area, record.box_px, record.spectrum) == ("paper", (0, 48, 20, 48), "paper.csv")


@pytest.mark.parametrize("quick", [False, True])
def test_a_white_gives_reflectance_and_lets_paper_be_known_as_white(odis, scene, quick):
    options = ("--white", TILE, "--tile", "90%", "--known", f"{PAPER}=white")
    done = odis("reconstruct", *GUIDED, *options, *["--preview"] * quick, "--json").json
    bands = tifffile.imread(done["cube"]).repeat(1 + quick, 1).repeat(1 + quick, 2)
    assert done["unit"] == "reflectance"
    assert np.sqrt(np.mean((bands[CHIPS].mean((1, 2)) - CHIP) ** 2)) < 0.06


def test_paper_is_a_white_only_between_black_cards(odis):
    Path("small.toml").write_text(PROFILE)
    shot = (
        "capture",
        "--simulate",
        "--profile",
        "small.toml",
        "--scene",
        "s",
        "--exposure",
        "0.4s",
    )
    paper = ("--sim-scene", "chips-on-paper", "--sim-lamp", "tungsten")
    assert odis(*shot, *paper, "-o", "bare.tiff").code == 0
    assert odis(*shot, *paper, "--sim-cards", "-o", "cards.tiff").code == 0
    white = ("--method", "guided", "--white", "70,2,80,14")
    assert_refused(odis, ("bare.tiff", *white, "--known", "70,2,80,14=white"), "black cards")
    assert "reflectance relative to the white" in odis("reconstruct", "cards.tiff", *white).out


def test_a_batch_takes_only_a_cube_of_the_same_statements_as_done(odis, scene):
    Path("run").mkdir()
    planes = np.array([frame.pixels for frame in rendered().planes])
    tifffile.imwrite("run/one.tif", planes, photometric="minisblack")
    batch = ("reconstruct", "run", *FOREIGN[4:], "--preview")
    stated = ("--white", TILE, "--known", f"{PAPER}=paper.csv", "--band", "440:660")
    assert "1 written" in odis(*batch, *stated).out
    assert "1 already there" in odis(*batch, *stated).out
    assert "another white" in odis(*batch, *stated, "--tile", "0.9").err
    assert "another range" in odis(*batch, *stated[:4]).err
    Path("paper.csv").write_text("nm,counts\n400,1\n550,2\n700,2\n")
    assert "other known areas" in odis(*batch, *stated).err


def test_a_stated_lux_that_differs_from_the_references_is_refused(odis):
    Path("small.toml").write_text(PROFILE)
    rig = ("--simulate", "--profile", "small.toml")
    assert odis("calibrate", "dispersion", *rig).code == 0
    assert odis("calibrate", "response", *rig, "--lux", 774).code == 0
    shot = ("capture", *rig, "--scene", "s", "--exposure", "500ms", "--sim-lux", 400)
    assert odis(*shot, "--sim-no-tile", "--lux", 400, "-o", "dim.tiff").code == 0
    refused = odis("reconstruct", "dim.tiff")
    assert refused.code == 1
    assert all(words in refused.err for words in ("400 lux", "774", "--white", "--sensor-signal"))
    done = odis("reconstruct", "dim.tiff", "--sensor-signal", "--preview", "--json").json
    assert done["unit"] == "sensor signal"


BAD_STATEMENTS = {
    "no spectrum": (("--known", PAPER), "AREA=FILE"),
    "missing file": (("--known", f"{PAPER}=gone.csv"), "gone.csv does not exist"),
    "short file": (("--known", f"{PAPER}=short.csv"), "must cover 450 to 650"),
    "outside": (("--known", "250,0,20,20=paper.csv"), "not wholly inside"),
    "dark": (("--known", "0,0,20,20=paper.csv"), "is dark"),
    "clipped": (("--known", f"{TILE}=paper.csv", "--clip-level", 10_050), "is clipped"),
    "white without reflectance": (("--known", f"{PAPER}=white"), "needs a cube of reflectance"),
    "its own file": (("--known", f"{PAPER}=a.cube.png", "--overwrite"), "an input"),
    "dim white": (("--white", "0,0,20,20"), "too dim"),
    "uneven white": (("--white", "90,12,24,16"), "uneven"),
    "a pixel of white": (("--white", "110,20"), "too small"),
    "both units": (("--white", TILE, "--sensor-signal"), "Choose one"),
    "a tile alone": (("--tile", "99%"), "--white"),
    "a band backwards": (("--band", "620:480"), "shorter wavelength first"),
    "a band in micrometres": (("--band", "0.48:0.62"), "450 to 650 nm"),
}


@pytest.mark.parametrize("name", BAD_STATEMENTS)
def test_bad_statements_are_refused(odis, scene, name):
    if name == "its own file":
        Path("paper.csv").rename("a.cube.png")
    options, words = BAD_STATEMENTS[name]
    assert_refused(odis, (*GUIDED, *options), words)


def test_the_command_says_what_the_reflectance_rests_on(odis):
    Path("small.toml").write_text(PROFILE)
    rig = ("--simulate", "--profile", "small.toml")
    assert odis("calibrate", "dispersion", *rig).code == 0
    assert "Leave the tile at" in odis("calibrate", "response", *rig).err
    shot = ("capture", *rig, "--scene", "s", "--sim-scene", "chart", "--exposure", "300ms")
    assert odis(*shot, "--sim-lux", 387, "-o", "tile.tiff").code == 0
    assert odis(*shot, "--sim-no-tile", "-o", "recent.tiff").code == 0
    (stored,) = Path(os.environ["ODIS_HOME"]).rglob("response_*.json")
    aged = json.loads(stored.read_text()) | {"created": "2020-01-01T00:00:00Z"}
    stored.write_text(json.dumps(aged))
    captured = odis(*shot, "--sim-no-tile", "-o", "old.tiff", "--reconstruct")
    assert "holds sensor signal" in captured.err

    batch = ("reconstruct", "tile.tiff", "recent.tiff", "old.tiff", "--preview", "-o", "cubes")
    done = odis(*batch, "--json")
    made = [(cube["unit"], cube["light"]["evidence"]) for cube in done.json["cubes"]]
    assert made == [("reflectance", "tile"), ("reflectance", "recent"), ("sensor signal", "none")]
    assert all(words in done.err for words in ("cannot tell", "sensor signal", "--same-light"))
    assert "3 already there" in odis(*batch).out
    assert "was made without --same-light" in odis(*batch, "--same-light").err
    assert "made with a white reference" in odis(*batch, "--sensor-signal").err
    stated = odis("reconstruct", "old.tiff", "--preview", "--same-light")
    assert "reflectance" in stated.out
    assert "50% of the light" in odis("reconstruct", "tile.tiff", "--preview").out
