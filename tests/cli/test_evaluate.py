import json
import re
from pathlib import Path

import numpy as np
import pytest
import tifffile

from odis_rig.analysis.metrics import psnr_db
from odis_rig.core.architecture import PaperArchitecture, TrainedOptics
from odis_rig.core.bands import BENCHMARK_BANDS_NM
from odis_rig.core.dispersion import FieldVariation
from odis_rig.evaluation import protocols
from odis_rig.evaluation.scenes import SceneChoice
from odis_rig.files.geometry_file import write_geometry
from odis_rig.files.tables.dispersion import write_dispersion
from odis_rig.optics.render import rig_light
from odis_rig.pdaun.weights import ModelCard, build_network, weights_file
from odis_rig.store.calibrations import nominal_dispersion
from tests.evaluation.cubes import save_kaist_form, save_scene
from tests.optics.curves import prism

GUIDED = ("--method", "guided")


@pytest.fixture
def scene(odis):
    return save_scene("a.npz")


@pytest.fixture
def paper_model(odis, monkeypatch):
    monkeypatch.setattr(protocols, "_COUNTED_SIDE_PX", 32)
    architecture = PaperArchitecture(stages=1, wavelengths_nm=BENCHMARK_BANDS_NM, pcg_iterations=2)
    card = ModelCard(architecture=architecture, optics=TrainedOptics(paper_step_px=2))
    weights = build_network(architecture).state_dict()
    Path("paper.safetensors").write_bytes(weights_file(weights, card))
    return sum(weight.numel() for weight in weights.values())


def test_a_geometry_scores_as_its_table_does(odis, scene):
    field = FieldVariation(shape=(360, 488), along_px=((0.0,), (0.7,)))
    curve = prism(0.8, axis="rows", tilt_deg=0.3, field=field)
    curve = curve.model_copy(update={"shifts_px": tuple(np.round(curve.shifts_px, 4).tolist())})
    write_dispersion(curve, Path("curve.csv"), overwrite=False)
    write_geometry(curve, Path("optics.json"), overwrite=False)
    of_table, of_geometry = (
        odis("evaluate", "a.npz", *GUIDED, "--lux", 35, "--dispersion", name, "--json").json
        for name in ("curve.csv", "optics.json")
    )
    assert "the given curve" in of_geometry["notes"][0]
    assert of_geometry["means"][0]["scores"] == pytest.approx(of_table["means"][0]["scores"])


def test_scores_are_those_of_odis_reconstruct(odis, scene):
    found = odis("evaluate", "a.npz", *GUIDED, "--lux", 35, "--seed", 3, "--json").json
    light = rig_light(next(SceneChoice(["a.npz"]).read()).sampled, nominal_dispersion())
    tifffile.imwrite("pair.tif", np.stack(light.frames(35, seed=3)))
    write_dispersion(nominal_dispersion(), Path("curve.csv"), overwrite=False)
    cube = odis("reconstruct", "pair.tif", "--dispersion", "curve.csv", *GUIDED, "--json").json
    expected_db = psnr_db(tifffile.imread(cube["cube"]), light.bands)
    assert found["means"][0]["scores"]["psnr_db"] == pytest.approx(expected_db, abs=0.01)
    with tifffile.TiffFile(cube["cube"]) as file:
        series = {one.name: one.asarray() for one in file.series}
    is_lit = light.pan > 0.05 * np.quantile(light.pan, 0.999)
    is_covered = abs(series["bands"] - light.bands) <= 1.645 * series["expected_error"]
    claims = {
        "coverage": is_covered[:, is_lit].mean(),
        "measured_share": series["measured"][is_lit].mean(),
    }
    assert found["means"][0]["claims"] == pytest.approx(claims, abs=0.002)
    assert json.loads(Path(found.pop("json")).read_text()) | {"figure": found["figure"]} == found
    assert Path(found["figure"]).read_bytes().startswith(b"\x89PNG")


def test_with_no_cube_the_simulators_scenes_serve_and_say_so(odis):
    run = odis("evaluate", "--size", 128, "--crop", "0,40,128,40", "--lux", 141, "-o", "s.svg")
    assert "still-life (128 × 40 px, simulated)" in run.out
    assert re.search(r"Coverage +141 lux\s+pdaun +\d+%\s+guided +\d+%\s+Measured", run.out)
    network, guided = json.loads(Path("s.json").read_text())["entrants"]
    assert network["parameters"] > 1e5
    assert network["gflops"] > 0.5
    assert (guided["name"], guided["parameters"]) == ("guided", None)
    assert "SIMULATED" in Path("s.svg").read_text(encoding="utf-8")


def test_a_refusal_is_recorded_and_leaves_no_mean(odis, scene):
    run = odis("evaluate", "a.npz", *GUIDED, "--lux", 0.1, "--lux", 141)
    assert run.code == 0
    assert "1 refused" in run.out
    found = json.loads(Path("evaluation_001.json").read_text())
    bright, dark = found["means"]
    assert bright["scores"]["psnr_db"] > 18
    assert dark["scores"] is None
    assert found["trials"][1]["refusal"] in run.err


def test_kaist_scenes_get_the_papers_protocol(odis, paper_model):
    Path("kaist").mkdir()
    save_kaist_form("kaist/scene01.mat", peak=0.5)
    options = (*GUIDED, "--crop", "64,64,96,48", "--json")
    found = odis("evaluate", "kaist", *options, "--model", "paper.safetensors").json
    assert (found["protocol"], found["lux"]) == ("paper", [None])
    assert found["entrants"][1]["parameters"] == paper_model
    assert found["entrants"][1]["gflops"] > 0
    departures = [note for note in found["notes"] if "cannot follow" in note]
    assert [note.split()[0] for note in departures] == ["guided"]

    save_kaist_form("darker.mat", peak=0.05)  # the benchmark's peak is 1, whatever the scene's
    darker = odis("evaluate", "darker.mat", *options).json
    gain_db = darker["means"][0]["scores"]["psnr_db"] - found["means"][0]["scores"]["psnr_db"]
    assert gain_db == pytest.approx(20, abs=0.1)


def test_a_model_for_the_papers_layout_needs_its_protocol(odis, scene, paper_model):
    run = odis("evaluate", "a.npz", *GUIDED, "--model", "paper.safetensors")
    assert run.code == 1
    assert run.err.startswith("Error")
    assert "--protocol paper" in run.err


def test_systems_answer_for_the_users_scene_and_light(odis, scene):
    found = odis(
        "evaluate", "a.npz", "--systems", "--crop", "40,8,48,32", "--lux", 3, "--json"
    ).json
    psnr = {mean["entrant"]: mean["scores"]["psnr_db"] for mean in found["means"]}
    odis_db, halved_db = psnr.pop("ODIS"), psnr.pop("ODIS, equal time")
    assert len(psnr) == 4
    assert odis_db > halved_db + 0.5
    rival = max(psnr, key=psnr.get)
    (verdict,) = found["verdicts"]
    assert verdict.startswith(f"At 3 lux, the best other camera is {rival}.")
    assert f"ODIS is {odis_db - psnr[rival]:.1f} dB better" in verdict


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["red.npz"], "red.npz lacks needed wavelengths: its bands run from 500 to 700 nm"),
        (["coarse.npz"], "a gap of 50 nm between two bands"),
        (["bare.npz"], "--wavelengths"),
        (["nan.npz"], "NaN"),
        (["black.npz"], "black"),
        (["empty"], "holds no cube"),
        (["gone.mat"], "does not exist"),
        (["--crop", "0,0,64,48"], "It needs 104"),
        (["--crop", "0,0,500,48"], "Cannot crop a.npz"),
        (["--crop", "left"], "X,Y,WIDTH,HEIGHT"),
        (["--size", 32], "at least 32 px"),
        (["--lux", "nan"], "--lux must be"),
        (["--model", "a.npz"], "as a model"),
        (["--systems"], "Leave out --method"),
        (["--step", 2], "belongs to --systems"),
        (["--output", "taken.json"], "taken.png already exists"),
        (["--output", "scores.xlsx"], "scores.json"),
    ],
)
def test_bad_input_is_refused_before_any_trial(odis, scene, options, words):
    save_scene("red.npz", wavelengths_nm=range(500, 701, 10))
    save_scene("coarse.npz", wavelengths_nm=range(450, 651, 50))
    np.savez("bare.npz", cube=scene)
    for name, factor in (("nan", np.nan), ("black", 0)):
        np.savez(name, cube=factor * scene, wavelengths_nm=range(440, 661, 10))
    Path("empty").mkdir()
    Path("taken.png").touch()
    run = odis("evaluate", "a.npz", *GUIDED, *options)
    assert run.code == 1
    assert run.err.startswith("Error")
    assert words in run.err
    assert not list(Path().glob("*.json"))
