import runpy

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image

from odis_rig.analysis.metrics import psnr_db, ssim
from odis_rig.core.errors import InputError
from odis_rig.core.method import Solver
from odis_rig.evaluation.results import Candidate, Evaluation, Scores, Trial
from odis_rig.evaluation.scenes import SceneChoice
from odis_rig.evaluation.solvers import costed, load_solvers
from odis_rig.files.cubes.data_sets import Scene, cube_paths
from odis_rig.optics.render import paper_light, rig_light
from odis_rig.store.calibrations import nominal_dispersion
from tests.evaluation.cubes import save_scene


@pytest.fixture(scope="module")
def scorer(shared_data):
    return runpy.run_path(str(shared_data.parent / "tools" / "score.py"))


def test_metrics_and_frames_agree_with_the_independent_scorer(scorer, shared_data):
    path, rows = shared_data / "scenes" / "sponges.npz", slice(200, 248)
    whole = scorer["load_scene"](path)
    case = scorer["render_rig"](lambda nm: whole(nm)[:, rows], 1e12)
    (scene,) = SceneChoice([path], crop="0,200,512,48").read()
    light = rig_light(scene.sampled, nominal_dispersion())
    for ours, theirs in zip(light, (case.pan, case.dispersed, case.truth), strict=True):
        np.testing.assert_allclose(ours / light.pan.max(), theirs / case.pan.max(), atol=1e-4)

    wrong = np.roll(case.truth, (1, 2), (0, 2)).astype(float)
    expected = scorer["measure"](wrong, case.truth)
    assert Scores.of(wrong, case.truth).model_dump() == pytest.approx(expected, rel=1e-5)


def test_metrics_of_known_errors():
    truth = np.full((3, 16, 16), 0.5)
    assert psnr_db(truth + 0.05, truth) == pytest.approx(20)
    assert psnr_db(truth + 0.01, truth, peak=1) == pytest.approx(40)
    assert ssim(truth / 2, truth, peak=1) == pytest.approx(0.2501 / 0.3126)
    perfect = Scores.of(truth, truth)
    assert (perfect.ssim, perfect.sam_deg) == pytest.approx((1, 0), abs=1e-5)


@pytest.mark.parametrize(("lux", "entrant"), [(9, "guided"), (141, "pdaun")])
def test_a_mean_of_no_trials_names_the_choices(lux, entrant):
    evaluation = Evaluation(
        protocol="rig",
        seed=0,
        scenes=(),
        lux=(141,),
        entrants=(Candidate(name="guided"),),
        notes=(),
        trials=(Trial(scene="chart", lux=141, entrant="guided", seconds=1),),
    )
    with pytest.raises(InputError, match=r"Choose from the names \['guided'\].*141"):
        evaluation.mean(lux, entrant)


def test_a_line_lands_where_the_curve_says():
    wavelengths_nm = np.arange(440.0, 661, 2)
    bands = np.zeros((len(wavelengths_nm), 2, 160), np.float32)
    bands[wavelengths_nm == 500, :, 84] = 1
    light = rig_light(Scene("line", bands, wavelengths_nm).sampled, nominal_dispersion())
    columns = np.arange(light.pan.shape[1])
    pan_px, dispersed_px = (np.average(columns, weights=frame[0]) for frame in light[:2])
    assert dispersed_px - pan_px == pytest.approx(-16.1, abs=0.05)
    assert light.dispersed.sum() == pytest.approx(light.bands[5].sum())


def test_a_sweep_gives_each_curves_frame():
    scene = Scene("noise", np.random.default_rng(0).random((2, 3, 200), np.float32), [450, 650])
    curves = [nominal_dispersion(), nominal_dispersion().scaled(0.5)]
    sweep, pair = rig_light(scene.sampled, curves), rig_light(scene.sampled, curves[0])
    np.testing.assert_allclose(sweep.dispersed[0], pair.dispersed, rtol=1e-5)
    assert np.abs(sweep.dispersed[1] - pair.dispersed).mean() > 0.1


def test_the_papers_layout_moves_each_band_by_whole_steps():
    bands = np.random.default_rng(0).random((28, 3, 17))
    moved = [np.pad(band, ((0, 0), (2 * k, 54 - 2 * k))) for k, band in enumerate(bands)]
    np.testing.assert_allclose(paper_light(bands, 2).dispersed, sum(moved), atol=1e-12)


def test_flops_are_those_of_the_network_alone():
    (shipped,) = load_solvers([Solver("pdaun", device="cpu")])

    def run(_):
        convolution = torch.nn.Sequential(torch.nn.Conv2d(3, 5, 1))
        convolution(torch.ones(1, 3, 10, 10) @ torch.ones(10, 10))

    assert costed(shipped, run).gflops * 1e9 == pytest.approx(2 * 3 * 5 * 100)


def test_a_folder_gives_its_cubes_of_every_kind_and_nothing_else(tmp_path):
    cube = save_scene(tmp_path / "a.npz", 32, 32)
    tifffile.imwrite(tmp_path / "b.tif", cube)
    tifffile.imwrite(tmp_path / "photograph.tif", cube[0])
    (tmp_path / "notes").mkdir()
    (bands := tmp_path / "toy_ms" / "toy_ms").mkdir(parents=True)
    for number in range(1, 32):
        Image.fromarray(np.full((32, 32), number, "u1")).save(bands / f"toy_ms_{number:02}.png")
    assert cube_paths([tmp_path, bands]) == [tmp_path / "a.npz", tmp_path / "b.tif", bands]
    (scene,) = SceneChoice([bands]).read()
    assert scene.sampled([450, 655])[:, 0, 0] == pytest.approx([6, 26.5])
