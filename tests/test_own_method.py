"""The public operator, and methods that users write."""

import sys
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
import torch

import odis_rig
from odis_rig import napari_reader
from odis_rig.core.dispersion import Dispersion
from odis_rig.evaluation.protocols import as_pair
from odis_rig.optics.render import paper_light
from tests.simulation.benches import small_bench

METHODS = """
def grey(problem):
    return problem.frames[:, :1].expand(-1, 21, -1, -1) / 21

def raises(problem):
    return 1 / 0

def exits(problem):
    raise SystemExit(0)

def flat(problem):
    return problem.frames

def nothing(problem):
    pass

def not_finite(problem):
    return grey(problem) / 0
"""


@pytest.fixture(scope="module")
def captured():
    profile = small_bench((64, 192)).profile
    simulation = odis_rig.SimulationOptions(scene="chart", cards=True)
    with odis_rig.open_rig(profile, simulation=simulation, home=True) as rig:
        pair = odis_rig.capture_pair(rig, odis_rig.Plan(scene="s", exposure_s=0.5))
        return pair, rig.bench.true_cube(0.5)


@pytest.fixture
def folder(odis, captured, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "lab_methods", raising=False)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("lab_methods.py").write_text(METHODS)
    odis_rig.save(captured[0], "pair.tiff")
    odis_rig.save(captured[1], "truth.ome.tiff")


def test_the_operator_gives_the_paper_s_layout_exactly():
    bands = np.random.default_rng(0).random((21, 24, 40), np.float32) + 1
    bands[:, :, 10:20] *= 4
    light = paper_light(bands, 2)
    pair = as_pair(light.pan, light.dispersed, Dispersion.uniform(2, unshifted_nm=450))
    problem = odis_rig.inverse_problem(pair)
    assert problem.valid.sum() == light.pan.size + light.dispersed.size
    found = problem.operator.A(torch.from_numpy(bands)[None])
    np.testing.assert_allclose(found, problem.frames, atol=1e-2)
    with pytest.raises(odis_rig.OdisError, match=r"\(batch, 21, 24, 40\)"):
        problem.operator.A(torch.from_numpy(bands))


def test_the_errors_of_a_poor_method_s_quantities_include_its_bias(captured):
    def grey(problem):
        return problem.frames[:, :1].expand(-1, 21, -1, -1) / 21

    pair, truth = captured
    cube = odis_rig.reconstruct_pair(pair, odis_rig.Solver(grey))
    areas = [odis_rig.Rectangle(x, y, 6, 6) for x in range(48, 140, 9) for y in range(8, 56, 9)]
    found, true = (
        odis_rig.measure_spectra(one, areas, quantities=["centroid"], inferred=True).areas
        for one in (cube, truth)
    )
    misses = [
        abs(one.quantities[0].value - other.quantities[0].value) / one.quantities[0].error
        for one, other in zip(found, true, strict=True)
    ]
    assert np.mean(np.less(misses, 1.645)) > 0.85  # 90%, less the scatter of 66 areas


def test_a_method_is_scored_beside_ours(odis, folder):
    methods = "--method", "lab_methods:grey", "--method", "guided"
    own, ours = odis("evaluate", *methods, "--size", 160, "--lux", 774, "--json").json["means"]
    assert (own["entrant"], ours["entrant"]) == ("lab_methods:grey", "guided")
    assert own["scores"]["sam_deg"] > ours["scores"]["sam_deg"]


def test_a_method_gets_our_files_and_its_cube_can_be_scored(odis, folder, captured):
    made = odis("reconstruct", "pair.tiff", "--method", "lab_methods:grey", "--json").json
    assert (made["method"], made["simulated"]) == ("lab_methods:grey", True)
    assert made["verdict"]["findings"]
    cube = odis_rig.load_cube(made["cube"])
    assert np.ptp(cube.bands, axis=0).max() == 0
    own = odis("evaluate", made["cube"], "--truth", "truth.ome.tiff", "--json").json
    assert own["coverage"] > 0.8
    guided = odis_rig.reconstruct_pair(captured[0], odis_rig.Solver("guided"))
    assert odis_rig.score_cube(guided, captured[1]).sam_deg < own["sam_deg"] / 2

    del sys.modules["lab_methods"]
    assert odis("spectrum", made["cube"], "--point", "90,30", "--inferred").code == 0
    assert odis("reconstruct", ".", "--method", "guided").code == 1
    assert "lab_methods" not in sys.modules


def test_an_entry_point_names_a_method_in_a_batch(odis, folder, monkeypatch):
    point = metadata.EntryPoint("grey", "lab_methods:grey", "odis_rig.methods")
    monkeypatch.setattr(metadata, "entry_points", lambda group: [point] * (group == point.group))
    Path("truth.ome.tiff").unlink()
    assert (
        odis("reconstruct", ".", "--method", "grey", "--json").json["cubes"][0]["method"] == "grey"
    )
    assert odis("reconstruct", ".", "--method", "grey", "--json").json["skipped"] == 1


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        ("lab_methods:raises", "failed in lab_methods.py, line 6: ZeroDivisionError"),
        ("lab_methods:exits", "SystemExit"),
        ("lab_methods:flat", "returned the shape (1, 2, 64, 192)"),
        ("lab_methods:nothing", "returned a NoneType"),
        ("lab_methods:not_finite", "not finite"),
        ("lab_methods:absent", "cannot be loaded"),
        ("absent:grey", "No module named 'absent'"),
        ("absent", "package.module:function"),
    ],
)
def test_a_method_that_fails_is_named_and_writes_nothing(odis, folder, method, cause):
    before = set(Path().iterdir())
    run = odis("reconstruct", "pair.tiff", "--method", method)
    assert run.code == 1
    assert cause in " ".join(run.err.split())
    assert set(Path().iterdir()) == before


def test_a_truth_is_interpolated_or_refused(odis, folder, captured):
    truth = captured[1]
    fine = np.repeat(truth.bands, 2, axis=0)[:-1]
    np.savez("fine.npz", cube=fine, wavelengths_nm=np.arange(450, 651, 5))
    run = odis("evaluate", "truth.ome.tiff", "--truth", "fine.npz", "--json")
    assert run.json["psnr_db"] > 100
    assert "interpolated" in run.err
    np.savez("red.npz", cube=fine, wavelengths_nm=np.arange(550, 751, 5))
    assert "covers 550 to 750" in odis("evaluate", "truth.ome.tiff", "--truth", "red.npz").err
    with pytest.raises(odis_rig.OdisError, match="one size"):
        odis_rig.score_cube(truth, replace(truth, bands=truth.bands[:, 1:]))
    other = truth.metadata.model_copy(update={"unit": "reflectance"})
    with pytest.raises(odis_rig.OdisError, match="one unit"):
        odis_rig.score_cube(truth, replace(truth, metadata=other))


def test_napari_gets_the_bands_on_their_wavelengths_and_both_maps(odis, folder, captured):
    error = captured[1].bands[0]
    odis_rig.save(replace(captured[1], expected_error=error, measured=error > 100), "a.ome.tiff")
    assert (
        "odis_rig.napari_reader:reader_for"
        in Path(odis_rig.__file__).with_name("napari.yaml").read_text()
    )
    assert napari_reader.reader_for("pair.tiff") is None
    assert napari_reader.reader_for("lab_methods.py") is None
    layers = napari_reader.reader_for("a.ome.tiff")("a.ome.tiff")
    assert [(values.ndim, kind) for values, _, kind in layers] == [
        (3, "image"),
        (2, "image"),
        (2, "labels"),
    ]
    assert (layers[0][1]["translate"][0], layers[0][1]["scale"][0]) == (450, 10)
    assert all("simulated" in options["name"] for _, options, _ in layers)
