import numpy as np
import pytest
import tifffile

from odis_rig.acquire.planes import Planes, Positioner
from odis_rig.files.tables.dispersion import read_dispersion, write_dispersion
from tests.calibrate.rigs import BANDS_NM, LASERS, grid_bench, raw_pair

PROFILE = """
name = "small"
camera = { driver = "simulated", region = { top = 928, left = 928, rows = 160, columns = 160 } }
stage = { driver = "simulated", limits_mm = [0, 20] }
planes = { conjugate_mm = 5 }
"""
FRAMES = ("--pan", "pan.tif", "--dispersed", "dispersed.tif")


@pytest.fixture
def calibrate(odis, tmp_path):
    (tmp_path / "small.toml").write_text(PROFILE)
    return lambda *arguments: odis("calibrate", *arguments, "--profile", "small.toml")


def save_pair(bench, exposure_s=0.3):
    for name, frame in zip(FRAMES[1::2], raw_pair(bench, exposure_s), strict=True):
        tifffile.imwrite(name, frame)


def test_dispersion_on_an_empty_home_and_a_refusal_that_changes_nothing(calibrate, odis, odis_home):
    run = calibrate("dispersion")
    assert run.code == 0
    assert "dispersion_001 (simulated)" in run.out
    assert "Mean step" in run.out
    before = sorted(odis_home.rglob("*.*"))
    assert [path.name for path in before] == ["dispersion_001.json", "dispersion_001.png"]
    run = calibrate("dispersion", "--sim-lamp", "tungsten")
    assert (run.code, run.out) == (1, "")
    assert "has no lines" in run.err
    assert sorted(odis_home.rglob("*.*")) == before


def test_alone_it_leads_through_the_routines(calibrate):
    values = calibrate("--lines", LASERS, "--tile", "paper", "--json").json
    assert list(values) == ["dark", "noise", "conjugate", "dispersion", "flat", "response"]
    assert values["noise"]["gain_dn_per_e"] == pytest.approx(3.6, rel=0.02)
    assert 0 < values["noise"]["uncertainties"]["read_noise_e"] < 0.2
    assert "relative to this paper" in values["response"]["unit"]


def test_show_lists_compares_and_restores(calibrate, odis):
    assert "No calibration is stored" in odis("calibrate", "show").out
    calibrate("dark")
    calibrate("dark", "--sim-seed", 1)
    assert "Black level" in odis("calibrate", "show", "dark_001").out
    change = odis("calibrate", "show", "dark_001", "dark_002", "--json").json["changes"]
    assert 0 < abs(change["black_level_dn"]) < 1
    assert odis("calibrate", "show", "--restore", "dark_001").code == 0
    listed = odis("calibrate", "show", "--json").json["calibrations"]
    assert [(one["status"], one["restored_from"]) for one in listed] == [
        ("newest", "dark_001"),
        ("older", None),
        ("older", None),
    ]


def test_recorded_frames_give_a_table_with_no_rig(odis, tmp_path):
    bench = grid_bench(rig_seed=1, lamp=f"lasers:{LASERS}")
    save_pair(bench)
    command = ("calibrate", "dispersion", *FRAMES, "--lines", LASERS, "--export", "shifts.csv")
    assert "--axis rows" in odis(*command).err
    true = bench.true_calibration(0.5).values.dispersion.shift_px(BANDS_NM)
    found = read_dispersion(tmp_path / "shifts.csv").shift_px(BANDS_NM)
    assert found == pytest.approx(true, abs=0.25)
    assert "already exists" in odis(*command).err
    save_pair(bench, exposure_s=3)
    assert "saturated" in odis(*command, "--overwrite").err


def test_the_conjugate_plane_from_recorded_frames(odis, odis_home):
    bench = grid_bench(rig_seed=2, lamp=f"lasers:{LASERS}")
    positioner, options = Positioner(bench.instrument(), Planes(10, 7)), []
    for position_mm in np.array([7, 5.5, 4, 1, 0.05, -1]) + bench.true_conjugate_mm:
        positioner.approach(position_mm, -1)
        tifffile.imwrite(f"{position_mm:.1f}.tif", bench.camera.expose(0.3).pixels)
        options += ["--frame", f"{position_mm}mm={position_mm:.1f}.tif"]
    values = odis("calibrate", "conjugate", *options, "--lines", LASERS, "--json").json
    assert values["conjugate_mm"] == pytest.approx(bench.true_conjugate_mm, abs=0.02)
    (stored,) = odis_home.rglob("conjugate_*.json")
    assert "backlash_um" not in values  # every frame was reached from one side
    assert '"backlash_mm": null' in stored.read_text()


def test_dark_flat_and_response_from_recorded_frames(odis, tmp_path):
    bench = grid_bench(scene="dark")
    tifffile.imwrite("darks.tif", [bench.camera.expose(0.3).pixels for _ in range(6)])
    dark = odis("calibrate", "dark", "--frames", "darks.tif", "--export", "dark.tif", "--json").json
    assert tifffile.imread("dark.tif").mean() == pytest.approx(1312, abs=1)
    options = (*FRAMES, "--black-level", dark["black_level_dn"], "--json")

    bench.show(scene="flat")
    save_pair(bench)
    ratio = odis("calibrate", "flat", *options).json["throughput_ratio"]
    assert ratio == pytest.approx(bench.truth.throughput_ratio, abs=0.002)

    bench.show(scene="white-tile")
    save_pair(bench)
    write_dispersion(
        bench.true_calibration(1).values.dispersion, tmp_path / "c.csv", overwrite=False
    )
    values = odis("calibrate", "response", *options, "--dispersion", "c.csv", "--exposure", "0.3s")
    true = bench.true_cube(1.0).bands[:, 112, 112].sum()
    assert values.json["white_dn_per_s"] == pytest.approx(true, rel=0.02)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--simulate dark", "after the routine"),
        ("--from everything", "--from takes one of"),
        ("dispersion --pan a.tif", "Give both --pan and --dispersed"),
        ("dispersion --simulate --lamp neon", "no line list"),
        ("dispersion --simulate --lamp fluorescent --lines 450,532,635", "one source only"),
        ("dispersion --pan a.tif --dispersed b.tif --export a.tif --overwrite", "replace an input"),
        ("dark --simulate --exposure 500", "ambiguous"),
        ("flat --exposure 0s", "longer than zero"),
        ("noise --lux 0", "above 0"),
        ("conjugate --frame 3mm", "its own position and its file"),
        ("show --camera 17", "No calibration is stored for camera 17"),
        ("show dark_001", "No stored calibration is named"),
    ],
)
def test_bad_options_get_one_message(odis, arguments, message):
    tifffile.imwrite("a.tif", np.zeros((16, 16), np.uint16))
    run = odis("calibrate", *arguments.split())
    assert (run.code, run.out) == (1, "")
    assert message in run.err


def test_a_refusal_on_the_way_says_where_to_carry_on(calibrate):
    run = calibrate("--from", "response")
    assert "Run `odis calibrate dispersion` first. Then continue with --from response." in run.err


def test_values_are_marked_good_or_bad(calibrate, odis):
    run = calibrate("dispersion")  # The small frame holds one pinhole.
    assert run.code == 0
    assert "some values are bad" in run.out
    assert "BAD (limit: at least 4)" in run.out
    assert "Remedy: Fill the frame with the grid" in run.out
    values = odis("calibrate", "show", "dispersion_001", "--json").json
    assert (values["good"], values["marks"]["tilt_deg"]["good"]) == (False, True)
