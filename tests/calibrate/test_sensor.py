import numpy as np
import pytest
from PIL import Image

from odis_rig.calibrate.radiometry.flat import fit_flat, measure_flat
from odis_rig.calibrate.recorder import Recorder
from odis_rig.calibrate.sensor.dark import fit_dark, measure_dark
from odis_rig.calibrate.sensor.emva import read_emva
from odis_rig.calibrate.sensor.noise import fit_photon_transfer, measure_noise
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.simulation.lamps import LampLevel
from odis_rig.simulation.sensor import pixel_pattern
from odis_rig.simulation.truth import RigTruth
from tests.calibrate.rigs import figures_of, recorder_of
from tests.simulation.benches import small_bench


def unattended(bench):
    return Recorder(bench.instrument(), lambda request: None)


@pytest.mark.parametrize("seed", [0, 3, 11])
def test_photon_transfer_on_a_rig(seed):
    bench = small_bench((96, 96), rig_seed=seed)
    findings, truth = measure_noise(recorder_of(bench), lux=774), bench.true_calibration(1).values
    figures = figures_of(findings)
    assert figures["gain_dn_per_e"] == pytest.approx(bench.truth.gain_dn_per_e, rel=0.02)
    assert figures["read_noise_e"] == pytest.approx(bench.truth.read_noise_e, rel=0.05)
    assert figures["offset_dn"] == pytest.approx(truth.black_level_dn, abs=1)
    assert figures["dark_current_e_per_s"] == pytest.approx(bench.truth.dark_current_e_per_s, abs=1)
    assert figures["electrons_per_lux_s"] == pytest.approx(29, rel=0.02)
    assert findings.result.clip_level_dn == pytest.approx(truth.clip_level_dn, rel=0.005)


def test_the_gain_of_a_real_ccd(shared_data, tmp_path):
    with np.load(shared_data / "photon_transfer" / "ccd_12bit.npz") as archive:
        series = dict(archive)
    lines = ["Camera test", "v 3.0", "n 12 128 128", "", "# temporal"]
    (tmp_path / "my images").mkdir()
    for step, (exposure_ns, photons) in enumerate(
        zip(series["exposure_ns"], series["photons"], strict=True)
    ):
        for kind, head in (("bright", f"b {exposure_ns} {photons}"), ("dark", f"D\t{exposure_ns}")):
            lines.append(head.replace(".", ","))
            for index, frame in enumerate(series[kind][step]):
                Image.fromarray(frame).save(tmp_path / "my images" / f"{kind}{step}_{index}.tif")
                lines.append(rf"i my images\{kind}{step}_{index}.tif")
    (tmp_path / "EMVA.txt").write_text("\r\n".join(lines), encoding="utf-8-sig")
    figures = figures_of(fit_photon_transfer(*read_emva(tmp_path / "EMVA.txt")))
    assert figures["gain_dn_per_e"] == pytest.approx(0.2808, rel=0.02)
    assert figures["read_noise_e"] == pytest.approx(3.08 / 0.2808, rel=0.05)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("b 1000 20\ni a.png\n", "line 1: each step needs two"),
        ("b 1000\n", "line 1: expected the exposure in ns and the photons"),
        ("d 1000\nx 3\n", "line 2: an EMVA 1288 descriptor's lines"),
        ("d 1000\ni a.png\ni b.png\n", r"a\.png does not exist"),
        ("wavelength,shift\n", "must list bright steps"),
    ],
)
def test_a_faulty_descriptor_is_named(tmp_path, text, message):
    (tmp_path / "EMVA.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_emva(tmp_path / "EMVA.txt")


@pytest.mark.parametrize(
    ("measure", "shown", "message"),
    [
        (measure_noise, {"capped": True}, "Take the cap off"),
        (measure_noise, {}, "Put the cap on"),
        (measure_noise, {"scene": "white-tile"}, "not even"),
        (measure_flat, {"capped": True}, "Take the cap off"),
        (measure_flat, {"scene": "still-life"}, "not even"),
        (measure_flat, {"level": LampLevel(drift_per_s=0.01)}, "unsteady"),
        (measure_flat, {"level": LampLevel(flicker_depth=0.5), "lux": 1e5}, "unsteady"),
        (lambda recorder: measure_flat(recorder, 5.0), {}, "saturated"),
        (lambda recorder: measure_dark(recorder, 0.5), {"lux": 5}, "Put the cap on"),
        (lambda recorder: measure_dark(recorder, 0.5), {"lux": 1e6}, "Put the cap on"),
    ],
)
def test_a_wrong_set_up_is_refused(measure, shown, message):
    bench = small_bench(scene="flat")
    bench.show(**shown)
    with pytest.raises(CalibrationError, match=message):
        measure(unattended(bench))


def test_photon_transfer_refuses_flicker():
    bench = small_bench()
    bench.show(level=LampLevel(flicker_depth=0.5), lux=3e4)
    with pytest.raises(CalibrationError, match="unsteady"):
        measure_noise(recorder_of(bench))


def test_dark_finds_the_level_and_the_hot_pixels():
    bench = small_bench((128, 128), truth=RigTruth(hot_fraction=2e-3, dark_current_e_per_s=12))
    findings, truth = measure_dark(recorder_of(bench), 0.5), bench.true_calibration(0.5)
    hot = pixel_pattern(bench.truth, bench.camera.settings.region).hot
    assert findings.result.black_level_dn == pytest.approx(truth.values.black_level_dn, abs=0.5)
    assert np.array_equal(findings.planes.bad_pixels, hot)
    # A plain mean of the 16 frames would be off by 8.6 DN.
    assert np.sqrt(np.mean((findings.planes.dark_dn - truth.planes.dark_dn)[~hot] ** 2)) < 4.5


def test_dark_finds_a_stuck_pixel_and_refuses_a_cut_off_floor():
    frames = np.random.default_rng(0).normal(100, 8, (8, 32, 32)).astype(np.uint16)
    frames[:, 3, 4] = 100
    assert np.argwhere(fit_dark(list(frames)).planes.bad_pixels).tolist() == [[3, 4]]
    with pytest.raises(CalibrationError, match="Raise the camera's black level"):
        fit_dark(list(frames.clip(min=100) - 100))


@pytest.mark.parametrize("lamp", ["tungsten", "led"])
def test_a_flat_in_a_shaded_corner_does_not_depend_on_the_lamp(lamp):
    truth = RigTruth(
        vignetting=0.6, throughput_ratio=0.95, pixel_gain_spread=0.01, dead_fraction=1e-3
    )
    corner = {"region": {"top": 0, "left": 0, "rows": 160, "columns": 160}}
    bench = small_bench(truth=truth, camera=corner, lamp=lamp)
    findings, true = measure_flat(recorder_of(bench)), bench.true_calibration(0.5).planes
    dead = pixel_pattern(truth, bench.camera.settings.region).dead
    assert np.array_equal(findings.planes.bad_pixels, dead)
    assert np.std(findings.planes.shading / true.shading * true.shading.max()) < 0.001
    assert np.std((findings.planes.pixel_gain - true.pixel_gain)[~true.bad_pixels]) < 0.003
    assert findings.result.throughput_ratio == pytest.approx(0.95, abs=0.003)


def test_a_textured_surface_is_not_taken_for_pixel_gain():
    paper = np.kron(np.random.default_rng(0).normal(1e4, 300, (16, 16)), np.ones((6, 6)))
    smeared = np.mean([np.roll(paper, shift, axis=1) for shift in range(-30, 20)], axis=0)
    with pytest.raises(CalibrationError, match="not even"):
        fit_flat(paper, smeared)
