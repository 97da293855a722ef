import json
import threading
import time
from dataclasses import replace
from http.client import HTTPConnection
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from odis_rig.core.errors import InputError
from odis_rig.files.cube_file import read_cube, write_cube
from odis_rig.files.pair_file import read_pair
from odis_rig.live.serving import serve_cube, serve_rig
from tests.live.rigs import ask, small_rig, wait_until
from tests.simulation.benches import small_bench

JOG = "POST", "/api/jog", {"step_mm": 1}


@pytest.fixture
def rig():
    with small_rig() as rig:
        yield rig


@pytest.fixture
def server(rig, tmp_path):
    with serve_rig(rig, tmp_path / "out", exposure_s=0.5, method="guided") as server:
        yield server


@pytest.fixture
def cube_file(tmp_path):
    cube = small_bench((40, 56)).true_cube(0.5)
    path = tmp_path / "cube.ome.tiff"
    write_cube(replace(cube, expected_error=cube.bands[0] / 10), path, overwrite=False)
    return path


def picture(server, path):
    status, response = ask(server, "GET", path)
    assert status == 200, response
    pixels = np.array(Image.open(BytesIO(response.body)).convert("RGB")).astype(int)
    return pixels, json.loads(response.headers["X-Readings"])


def captures(server):
    return ask(server, "GET", "/api/state")[1]["captures"]


def test_only_the_page_with_the_token_moves_the_stage(server, rig):
    assert server.server_address[0] == "127.0.0.1"
    for headers, status in [
        ({"Authorization": None}, 401),
        ({"Authorization": "Bearer é"}, 401),
        ({"Authorization": f"Bearer {server.token[:-1]}"}, 401),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": f"http://127.0.0.1:{server.port + 1}"}, 403),
        ({"Host": f"other.example:{server.port}"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
    ]:
        assert ask(server, *JOG, **headers)[0] == status
    assert ask(server, "GET", "/api/jog?step_mm=1")[0] == 404
    assert ask(server, "GET", "/api/frame", Authorization=None)[0] == 401
    assert rig.instrument.stage.position_mm() == 10
    host = f"localhost:{server.port}"
    assert ask(server, *JOG, Host=host, Origin=f"http://{host}")[0] == 200
    assert rig.instrument.stage.position_mm() == 11


def test_the_page_holds_no_token_and_cannot_be_framed(server):
    status, page = ask(server, "GET", "/", Authorization=None)
    assert status == 200
    assert server.token.encode() not in page.body
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert ask(server, "GET", "/../server.py")[0] == 404
    assert ask(server, "GET", "/", Host="other.example")[0] == 403


def test_bad_input_is_named_and_changes_nothing(server, rig):
    before = ask(server, "GET", "/api/state")
    for name, body, cause in [
        ("jog", {"step_mm": 99}, "soft limits"),
        ("jog", {"step_mm": "nan"}, "finite"),
        ("jog", {}, "step_mm"),
        ("jog", "[" * 5000, "JSON"),
        ("plane", {"plane": "third"}, "conjugate"),
        ("exposure", {"exposure": "500"}, "no unit"),
        ("exposure", {"exposure": "2h"}, "camera's range"),
        ("capture", {"scene": " "}, "blank"),
        ("capture", {"scene": "a", "average": 0}, "average"),
        ("reconstruct", {"number": -1}, "no capture"),
    ]:
        status, answer = ask(server, "POST", f"/api/{name}", body)
        assert status in (400, 409)
        assert cause in answer["error"]
    assert "at most" in ask(server, *JOG[:2], **{"Content-Length": "999999"})[1]["error"]
    assert ask(server, "GET", "/api/state") == before


def test_the_camera_rests_until_a_frame_is_asked_for(server, rig):
    time.sleep(0.2)
    picture(server, "/api/frame")
    time.sleep(0.2)
    assert rig.instrument.camera.expose(0.1).exposure.frame_counter == 2


def test_clipped_pixels_are_red_and_counted(server):
    ask(server, "POST", "/api/exposure", {"exposure": "1,5 s"})
    pixels, readings = picture(server, "/api/frame?x=50&y=8&width=999&height=40")
    red = pixels[..., 0] > pixels[..., 1]
    assert 0 < red.mean() == pytest.approx(readings["clipped_fraction"])
    assert readings["metered"] == {"x": 50, "y": 8, "width": 46, "height": 40}
    assert picture(server, "/api/frame?x=999")[1]["meters"] is None


def test_a_capture_keeps_its_label_stays_in_its_folder_and_gets_cubes(server, rig, tmp_path):
    label = "../../<b>场景</b> 1."
    assert ask(server, "POST", "/api/capture", {"scene": label, "notes": "f/8"})[0] == 200
    (listed,) = captures(server)
    path = tmp_path / "out" / listed["file"]
    pair = read_pair(path)
    assert listed["scene"] == pair.acquisition.scene == label
    assert (listed["verdict"]["summary"], listed["simulated"]) == (pair.verdict.summary, True)
    assert ask(server, "GET", "/api/cube?quick=true")[1]["simulated"]
    assert list(tmp_path.rglob("*.*")) == [path]

    assert "no full cube" in ask(server, "GET", "/api/cube")[1]["error"]
    ask(server, "POST", "/api/reconstruct", {"number": 0})
    wait_until(lambda: not captures(server)[0]["reconstructing"])
    assert picture(server, "/api/layer?kind=colour")[0].shape == (64, 96, 3)

    (path.parent / "foreign.tif").write_text("not a pair")
    with serve_rig(rig, path.parent, exposure_s=0.5) as later:
        created = read_cube(path.with_suffix(".cube.ome.tiff")).metadata.created.isoformat()
        assert captures(later) == [{**listed, "cube_created": created}]


def test_a_refused_pair_says_why_it_has_no_cube(server):
    ask(server, "POST", "/api/exposure", {"exposure": "30s"})
    ask(server, "POST", "/api/capture", {"scene": "burnt"})
    verdict = captures(server)[0]["verdict"]
    assert verdict["outcome"] == "refused"
    assert verdict["faults"][0] in ask(server, "GET", "/api/cube?quick=true")[1]["error"]
    ask(server, "POST", "/api/reconstruct", {"number": 0})
    wait_until(lambda: not captures(server)[0]["reconstructing"])
    assert verdict["faults"][0] in captures(server)[0]["cube_fault"]


def test_the_viewer_gives_the_file_s_values_and_has_no_rig(cube_file):
    cube = read_cube(cube_file)
    with serve_cube(cube_file) as server:
        found = ask(server, "GET", "/api/spectrum?x=50&y=3&width=6&height=2")[1]
        assert found["mean"] == pytest.approx(cube.bands[:, 3:5, 50:].mean(axis=(1, 2)), rel=1e-5)
        assert found["expected_error"] == pytest.approx(cube.expected_error[3:5, 50:].mean())
        pixels, readings = picture(server, "/api/layer?kind=band&band=7")
        shown = (pixels[..., 0] / 255) ** 2.2
        assert shown == pytest.approx((cube.bands[7] / readings["full_scale"]).clip(0, 1), abs=0.01)
        assert picture(server, "/api/layer?kind=error")[0].shape == (40, 56, 3)
        assert ask(server, "GET", "/api/layer?kind=band&band=21")[0] == 400
        assert ask(server, "GET", "/api/spectrum?x=51&y=3&width=6&height=2")[0] == 400
        assert ask(server, *JOG)[0] == 404


def test_leaving_stops_a_move_and_leaves_no_thread(tmp_path, monkeypatch):
    monkeypatch.setattr("odis_rig.simulation.devices.SPEED_MM_PER_S", 0.001)
    with small_rig(real_time=True) as rig:
        before = set(threading.enumerate())
        with serve_rig(rig, tmp_path, exposure_s=0.5) as server:
            page = HTTPConnection(*server.server_address)
            page.request(*JOG[:2], json.dumps(JOG[2]), {"Authorization": f"Bearer {server.token}"})
            wait_until(rig.bench.carriage.is_moving)
            answering = {one for one in threading.enumerate() if "process_request" in one.name}
        page.close()
        assert not rig.bench.carriage.is_moving()
        assert [thread.is_alive() for thread in answering - before] == [False]


def test_the_page_is_not_advised_to_pass_an_option(server, rig, tmp_path):
    ask(server, "POST", "/api/capture", {"scene": "s"})
    write_cube(rig.bench.true_cube(0.5), tmp_path / "out" / "s_001.cube.ome.tiff", overwrite=False)
    ask(server, "POST", "/api/reconstruct", {"number": 0})
    wait_until(lambda: not captures(server)[0]["reconstructing"])
    assert captures(server)[0]["cube_created"] is None
    assert captures(server)[0]["cube_fault"].endswith("is the cube of another capture. Move it.")


def test_a_port_in_use_is_named(cube_file):
    with (
        serve_cube(cube_file) as first,
        pytest.raises(InputError, match="another --port"),
        serve_cube(cube_file, port=first.port),
    ):
        pass
