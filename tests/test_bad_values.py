"""What the documented constructors say to a script's mistakes."""

from pathlib import Path

import numpy as np
import pytest

import odis_rig as odis
from tests.acquire.rigs import small_rig
from tests.analysis.cubes import small_cube, write_spectrum

AREA = odis.Rectangle(0, 0, 20, 20)
CODED = {"frame": np.ones((16, 18)), "mask": np.eye(16), "step_px": 2, "wavelengths_nm": (450, 460)}


@pytest.mark.parametrize(
    ("name", "options", "named"),
    [
        ("ForeignFrames", {"pan": 3}, "`pan=`"),
        ("ForeignFrames", {"dispersed": ["a.tif", None]}, "`dispersed=`"),
        ("ForeignFrames", {"axis": "x"}, "`axis=`"),
        ("ForeignFrames", {"step_px": "wide"}, "`step_px=`"),
        ("ForeignFrames", {"gamma": 0.45}, "`gamma=`"),
        ("ForeignFrames", {"black_level_dn": float("nan")}, "`black_level_dn=`"),
        ("Training", {"steps": -1}, "`steps=-1`"),
        ("Training", {"lux": 1e30}, "`lux=`"),
        ("Training", {"lux": 1e-60}, "`lux=`"),
        ("Training", {"steps": "many"}, "`steps=`"),
        ("Training", {"preset": "huge"}, "no preset 'huge'"),
        ("Training", {"calibration": 3}, "`calibration=`"),
        ("SceneChoice", {"cubes": [3]}, "`cubes=`"),
        ("SceneChoice", {"crop": (0, 0, 64, 64)}, "`crop=`"),
        ("SceneChoice", {"size_px": 4}, "`size_px=`"),
        ("Stated", {"band_nm": "480:620"}, "`band_nm=`"),
        ("Stated", {"band_nm": (480,)}, "`band_nm=`"),
        ("Stated", {"white": "0,0,20,20"}, "not an area"),
        ("Stated", {"known": {(0, 0, 20, 20): "white"}}, "not an area"),
        ("Stated", {"known": {AREA: np.ones(21)}}, "read_reference"),
        ("Stated", {"materials": "dyes.csv"}, "read_library"),
        ("Stated", {"materials": [np.ones(21)]}, "read_library"),
        ("Stated", {"known": [AREA]}, "`known=`"),
        ("Stated", {"white": AREA, "tile": "tile.csv"}, "`tile=`"),
        ("Solver", {"method": "sdip", "seed": "one"}, "`seed=`"),
        ("Solver", {"device": 0}, "`device=`"),
        ("Saving", {"output": 3}, "`output=`"),
        ("Saving", {"reconstruct": True}, "`reconstruct=`"),
        ("CodedCapture", CODED | {"mask": np.ones((2, 16, 16))}, "rows and columns"),
        ("CodedCapture", CODED | {"frame": "frame.tif"}, "`frame=`"),
        ("CodedCapture", CODED | {"step_px": 1.5}, "`step_px=`"),
        ("CodedCapture", CODED | {"wavelengths_nm": (450, np.inf)}, "`wavelengths_nm=`"),
    ],
)
def test_a_bad_value_is_refused_by_name(name, options, named):
    with pytest.raises(odis.OdisError, match=named):
        getattr(odis, name)(**options)


@pytest.mark.parametrize("number", [-1, 2.5, 1e300, np.inf, np.nan])
@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda count: odis.component_map(small_cube(), count), "components"),
        (lambda count: odis.cluster_map(small_cube(), count), "clusters"),
        (lambda seed: odis.evaluate_methods(seed=seed), "`seed=`"),
        (lambda seed: odis.compare_cameras(seed=seed), "`seed=`"),
    ],
)
def test_a_count_or_a_seed_must_be_a_whole_number_in_range(call, named, number):
    with pytest.raises(odis.OdisError, match=named):
        call(number)


def test_a_column_may_be_given_as_an_integer(tmp_path):
    write_spectrum(path := tmp_path / "two.csv", "up %R,down %R", [400, 700], [[10, 90], [90, 10]])
    by_number, by_text = (odis.read_reference(path, column=one) for one in (2, "2"))
    np.testing.assert_array_equal(by_number.spectrum.values, by_text.spectrum.values)


def test_values_serve_as_scripts_give_them():
    frames = odis.ForeignFrames(pan="A.tif", dispersed="B.tif", step_px=np.float32(3))
    assert (frames.frame_files, frames.steps_px) == ((Path("A.tif"), Path("B.tif")), (3,))
    assert odis.ForeignFrames(dispersed=["B", "C"]).frame_files == (Path("B"), Path("C"))
    mask = odis.Masked(np.eye(4))
    stated = odis.Stated(band_nm=[480, 620], known={mask: "white"}, white=AREA, tile=[0.9] * 21)
    assert (stated.band_nm, list(stated.known), stated.tile[20]) == ((480, 620), [mask], 0.9)
    assert odis.Stated(white=AREA, tile=np.full(21, 0.8)).tile[20] == 0.8
    given = {"mask": 1 - np.eye(16), "step_px": np.int64(2), "wavelengths_nm": np.array([450, 460])}
    assert odis.CodedCapture(**CODED | given).wavelengths_nm == (450, 460)
    assert odis.choose_source(lines=[460, 532.5, 635]).lines_nm == (460, 532.5, 635)
    assert odis.read_white_reference(0.99).reflectance[0] == 0.99
    assert odis.SimulationOptions(scene=Path("leaf.npz")).scene == "leaf.npz"


def test_functions_name_a_wrong_argument_and_take_one_source():
    plan = odis.Plan(scene="s", exposure_s=0.5)
    with small_rig() as rig:
        pair, calibrator = odis.capture_pair(rig, plan), odis.Calibrator(rig)
        for named, mistake in {
            "`pair=`": lambda: odis.reconstruct_pair("pair.tiff"),
            "`solver=`": lambda: odis.reconstruct_pair(pair, "guided"),
            "`saving=`": lambda: odis.record(rig, plan, "night"),
            "`result=`": lambda: odis.save(pair.pan, "pan.tiff"),
            "`source=`": lambda: calibrator.dispersion("450,532,635"),
            "`reference=`": lambda: calibrator.response(0.99),
            "`lux=`": lambda: calibrator.noise(lux=-3),
            "no routine": lambda: list(calibrator.everything(first="white")),
        }.items():
            with pytest.raises(odis.OdisError, match=named):
                mistake()
    for sources in ("a.tiff", [Path("a.tiff")]):
        cube = odis.reconstruct_pair(pair, odis.Solver(preview=True), sources=sources)
        assert cube.metadata.sources == ("a.tiff",)
