import numpy as np
import pytest

from odis_rig import export_cube, save
from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.errors import InputError
from odis_rig.simulation.options import SCENE_NAMES
from odis_rig.simulation.scenes.targets import chart_patches, chart_reflectances
from odis_rig.simulation.spectra import WAVELENGTHS_NM
from tests.simulation.benches import corrected_frame, small_bench

CUBE = np.ones((21, 8, 12))


@pytest.mark.parametrize("shape", [(2, 2), (9, 301), (130, 40)])
@pytest.mark.parametrize("scene", SCENE_NAMES)
def test_every_scene_fills_any_region(scene, shape):
    reflectance = small_bench(shape, scene=scene).true_reflectance().bands
    assert reflectance.shape == (21, *shape)
    assert reflectance.min() >= 0
    assert reflectance.max() < 1 or scene == "beads"  # They give more than they get.


def test_the_chart_has_the_measured_reflectances():
    bands = small_bench((96, 128), scene="chart", lamp="mercury").true_reflectance().bands
    for patch, measured in zip(chart_patches((96, 128)), chart_reflectances(), strict=True):
        spectrum = bands[:, patch[0], patch[1]][:, 4:-4, 4:-4].mean(axis=(1, 2))
        expected = np.interp(PAPER_BANDS.centres_nm, WAVELENGTHS_NM, measured)
        assert spectrum[1:-1] == pytest.approx(expected[1:-1], abs=0.012)


def test_a_real_scene_keeps_its_pixels(shared_data):
    path = shared_data / "scenes" / "sponges.npz"
    bench = small_bench((512, 512), scene=str(path))
    with np.load(path) as arrays:
        green = arrays["cube"][15]
    seen = bench.true_reflectance().bands[10]
    assert np.corrcoef(seen.ravel(), green.ravel())[0, 1] > 0.998
    assert corrected_frame(bench).max() / 3.6 / 774 == pytest.approx(14.5, rel=0.15)


@pytest.mark.parametrize("name", ["cube.ome.tiff", "cube.hdr", "cube.mat", "cube.npz", "bands"])
def test_our_own_cube_as_the_scene_gives_its_spectra_again(tmp_path, name):
    original = small_bench(scene="flat", lamp="tungsten").true_cube(0.5)
    (save if name.endswith(".tiff") else export_cube)(original, tmp_path / name)
    again = small_bench((40, 100), scene=str(tmp_path / name)).true_cube(0.5)
    ratio = again.bands.mean(axis=(1, 2)) / original.bands.mean(axis=(1, 2))
    assert ratio == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"cube": CUBE[0]}, "three dimensions"),
        ({"cube": CUBE[..., :0]}, "empty"),
        ({"cube": np.array(1)}, "three dimensions"),
        ({"cube": CUBE * np.nan}, "finite"),
        ({"cube": CUBE * 1e300}, "finite"),
        ({"cube": CUBE.astype(str)}, "real numbers"),
        ({"cube": CUBE.astype(object)}, "real numbers"),
        ({"cube": CUBE * 0}, "black"),
        ({"wavelengths_nm": np.array(PAPER_BANDS.centres_nm) / 1000}, "Check their unit"),
        ({"wavelengths_nm": np.array(PAPER_BANDS.centres_nm) + 10}, "span 450 to 650"),
        ({"cube": np.ones((21, 100, 100))}, "The limit is"),
    ],
)
def test_a_bad_cube_is_refused_with_its_cause(tmp_path, monkeypatch, arrays, cause):
    monkeypatch.setattr("odis_rig.files.inputs.MAX_STACK_BYTES", 10**6)
    path = tmp_path / "scene.npz"
    np.savez_compressed(path, **{"cube": CUBE, "wavelengths_nm": PAPER_BANDS.centres_nm, **arrays})
    with pytest.raises(InputError, match=cause):
        small_bench(scene=str(path))


def test_a_scene_that_cannot_be_shown_leaves_the_last_one(tmp_path):
    bench = small_bench(scene="Flat")
    (tmp_path / "text.npz").write_text("not a cube")
    (tmp_path / "text.tiff").write_text("not a cube")
    np.savez(tmp_path / "other.npz", image=CUBE)
    for name in ("missing.npz", "text.npz", "text.tiff", "other.npz"):
        with pytest.raises(InputError, match=name):
            bench.show(scene=str(tmp_path / name))
    assert bench.setup.scene == "Flat"


def test_a_cube_with_no_wavelengths_is_sent_through_export(tmp_path):
    np.savez(tmp_path / "bare.npz", cube=CUBE)
    with pytest.raises(InputError, match=r"wavelengths_nm=.*odis export"):
        small_bench(scene=str(tmp_path / "bare.npz"))
