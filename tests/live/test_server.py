import json
import os
import threading
import time
from dataclasses import replace
from http.client import HTTPConnection

import numpy as np
import pytest

from odis_rig import (
    Plan,
    Point,
    Rectangle,
    Saving,
    Solver,
    capture_pair,
    measure_spectra,
    read_reference,
    reconstruct_pair,
    record,
    save,
)
from odis_rig.core.calibration import Response
from odis_rig.core.errors import InputError
from odis_rig.files.cube_file import read_cube, write_cube
from odis_rig.files.pair_file import read_pair
from odis_rig.live.album import recipe_of
from odis_rig.live.messages import Message
from odis_rig.live.open_cube import LIVE
from odis_rig.live.serving import serve_cube, serve_rig
from odis_rig.reconstruct.from_files import reconstruct_file
from odis_rig.reconstruct.stated import Stated
from tests.live.rigs import (
    ask,
    captures,
    picture,
    post,
    reconstructed,
    refusal,
    remedies,
    save_cube,
    save_pair,
    small_rig,
    upload,
    wait_until,
)
from tests.store.stored import store_truth

JOG = "POST", "/api/jog", {"step_mm": 1}
QUICK = {"version": 0}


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
    save_cube(tmp_path / "cube.ome.tiff")
    return tmp_path / "cube.ome.tiff"


def frame(server, query=""):
    return picture(ask(server, "GET", f"/api/frame?{query}")[1])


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
        ("move", {"position_mm": -1}, "soft limits"),
        ("simulator", {"scene": "cube.tiff"}, "no simulated scene"),
        ("calibrate", {"kind": "response", "answers": {"tile": "tile.csv"}}, "as in 0.99"),
        ("calibrate", {"kind": "response", "answers": {"tile": "9"}}, "from 0.1 to 1.1"),
        ("calibrate", {"kind": "conjugate", "answers": {"source": "lines"}}, "in nm"),
        ("jog", {}, "step_mm"),
        ("jog", "[" * 5000, "JSON"),
        ("plane", {"plane": "third"}, "conjugate"),
        ("exposure", {"exposure": "500"}, "no unit"),
        ("exposure", {"exposure": "2h"}, "camera's range"),
        ("capture", {"scene": " "}, "blank"),
        ("capture", {"scene": "a", "average": 0}, "`average=`"),
        ("capture", {"scene": "a", "planes": 99}, "`planes=`"),
        ("capture", {"scene": "a", "band": "red"}, "`band_nm=`"),
        ("reconstruct", {"number": -1}, "no capture"),
    ]:
        status, answer = ask(server, "POST", f"/api/{name}", body)
        assert status in (400, 409)
        assert cause in answer["error"]["text"]
    too_long = ask(server, *JOG[:2], **{"Content-Length": "99999999"})
    assert "at most" in too_long[1]["error"]["text"]
    assert ask(server, "GET", "/api/state") == before


def test_the_camera_rests_until_a_frame_is_asked_for(server, rig):
    time.sleep(0.2)
    frame(server)
    time.sleep(0.2)
    assert rig.instrument.camera.expose(0.1).exposure.frame_counter == 2


def test_clipped_pixels_are_red_and_counted(server):
    ask(server, "POST", "/api/exposure", {"exposure": "1,5 s"})
    pixels, readings = frame(server, "x=50&y=8&width=999&height=40")
    red = pixels[..., 0] > pixels[..., 1]
    assert 0 < red.mean() == pytest.approx(readings["clipped_fraction"])
    assert readings["metered"] == {"x": 50, "y": 8, "width": 46, "height": 40}
    assert frame(server, "x=999")[1]["meters"] is None


def test_a_capture_keeps_its_label_stays_in_its_folder_and_gets_cubes(server, rig, tmp_path):
    label = "../../<b>场景</b> 1."
    assert ask(server, "POST", "/api/capture", {"scene": label, "notes": "f/8"})[0] == 200
    (listed,) = captures(server)
    path = tmp_path / "out" / listed["file"]
    pair = read_pair(path)
    assert listed["scene"] == pair.acquisition.scene == label
    assert (listed["notes"], listed["simulated"]) == ("f/8", True)
    assert listed["verdict"]["text"] == Message.of_verdict(pair.verdict).text
    assert post(server, "cube", view=QUICK)["simulated"]
    assert list(tmp_path.rglob("*.*")) == [path]

    assert "no full cube" in refusal(server, "cube", view={})
    reconstructed(server)
    assert picture(post(server, "layer", view={}))[0].shape == (64, 96, 3)

    (path.parent / "foreign.tif").write_text("not a pair")
    with serve_rig(rig, path.parent, exposure_s=0.5) as later:
        made = read_cube(path.with_suffix(".cube.ome.tiff")).metadata
        about = {"created": made.created.isoformat(), "recipe": recipe_of(made)}
        cubes = [{"version": 1, "file": f"{path.stem}.cube.ome.tiff", **about}]
        assert captures(later) == [{**listed, "new": False, "cubes": cubes}]
        coloured = picture(ask(later, "GET", "/api/thumbnail?number=0")[1])[0]
        assert coloured.std(axis=2).max() > 10


def test_a_refused_pair_says_why_it_has_no_cube(server):
    ask(server, "POST", "/api/exposure", {"exposure": "30s"})
    ask(server, "POST", "/api/capture", {"scene": "burnt"})
    verdict = captures(server)[0]["verdict"]
    assert (verdict["level"], verdict["remedies"]) == ("bad", ["meter"])
    assert verdict["details"] == refusal(server, "cube", view=QUICK)
    fault = reconstructed(server)["cube_fault"]
    assert fault["text"] == f"No cube from burnt_001.tiff. {verdict['details']}"
    assert fault["remedies"] == ["meter"]


def test_the_viewer_has_no_rig(cube_file):
    with serve_cube(cube_file) as server:
        assert ask(server, *JOG)[0] == 404


def test_the_black_cards_are_judged_at_the_conjugate_plane(server, rig):
    def cards():
        return frame(server, "cards=true")[1]["cards"]

    rig.bench.show(scene="plain")
    assert "too little detail" in refusal(server, "axis")
    assert cards() is None
    store_truth(rig.bench)
    assert [(card["side"], card["in_place"]) for card in cards()["strips"]] == [
        ("left", False),
        ("right", False),
    ]
    post(server, "simulator", cards=True)
    assert [card["in_place"] for card in cards()["strips"]] == [True, True]
    assert cards()["message"]["level"] == "good"
    post(server, "plane", plane="defocused")
    assert cards() is None


def test_a_sweep_stops_where_the_page_said_and_gets_a_preview(server, rig, tmp_path):
    said = ask(server, "GET", "/api/planes?planes=5")[1]
    assert (said["noun"], rig.instrument.stage.position_mm()) == ("sweep", 10)
    saved = post(server, "capture", scene="s", planes=5, band="450:650")
    taken = read_pair(tmp_path / "out" / saved["file"]).acquisition
    stops_mm = [plane.position_mm for plane in (taken.pan, *taken.frames)]
    assert stops_mm == pytest.approx(said["positions_mm"], abs=0.01)
    assert (taken.plan.band_nm, captures(server)[0]["planes"]) == ((450, 650), 5)
    assert post(server, "cube", view=QUICK)["dispersion_towards"] == "left and right"


def test_a_stale_white_reference_has_its_ways_out_on_the_page(tmp_path):
    with small_rig((96, 160), scene="plain", cards=True) as rig:
        pair = capture_pair(rig, Plan(scene="s", exposure_s=0.4))
        stale = {"response": Response(unit="reflectance", factors=(0.02,) * 21)}
        values = pair.calibration.values.model_copy(update=stale)
        save(
            replace(pair, calibration=replace(pair.calibration, values=values)), tmp_path / "s.tif"
        )
        with serve_rig(rig, tmp_path, exposure_s=0.4) as server:
            undated = post(server, "cube", view=QUICK)
            assert undated["unit"] == "sensor signal"
            assert "same-light" in undated["cautions"][0]["remedies"]
            post(server, "marks", number=0, marks={"same_light": True})
            assert "sensor-signal" in remedies(server, "cube", view=QUICK)
            post(server, "marks", number=0, marks={"sensor_signal": True})
            assert post(server, "cube", view=QUICK)["unit"] == "sensor signal"
            post(server, "areas/add", text="70,30,20,20")
            post(server, "marks", number=0, marks={"sensor_signal": True, "roles": {0: "white"}})
            white = post(server, "spectra", view=QUICK)["areas"]["0"]
            assert white["mean"] == pytest.approx([1] * 21, abs=0.02)
            assert "no figures" in refusal(server, "download/spectra", view=QUICK, suffix="csv")


def test_an_area_marked_as_known_is_held_to_its_file(tmp_path):
    file = tmp_path / "paper.csv"
    with small_rig((64, 160), scene="plain") as rig:
        pair = save_pair(rig, tmp_path / "s.tif")
        truth = measure_spectra(rig.bench.true_cube(0.4), [Point(80, 30)])
        per_nm = truth.areas[0].mean / truth.cube.widths_nm
        np.savetxt(file, np.transpose([range(450, 651, 10), per_nm]), "%g", ",")
        with serve_rig(rig, tmp_path, exposure_s=0.4) as server:
            for text in ("20,0,20,64", "70,20,20,20"):
                post(server, "areas/add", text=text)
            assert post(server, "spectra", view=QUICK)["areas"]["1"]["withheld"]
            post(server, "areas/overlay", key=0, file=upload(file.name, file.read_bytes()))
            post(server, "marks", number=0, marks={"roles": {0: "known"}})
            shown = post(server, "spectra", view=QUICK)["areas"]["1"]
    stated = Stated(known={Rectangle(20, 0, 20, 64): read_reference(file)})
    cube = reconstruct_pair(pair, Solver(preview=True), stated=stated)
    assert shown["mean"] == pytest.approx(cube.bands[:, 10:20, 35:45].mean(axis=(1, 2)), rel=1e-3)


def test_live_colour_ends_when_no_page_asks_for_pictures(server, rig, monkeypatch):
    monkeypatch.setattr("odis_rig.live.live_colour.PATIENCE_S", 0.1)
    post(server, "colour/run")
    assert rig.instrument.camera.expose(0.1).exposure.frame_counter == 3
    assert post(server, "colour/next") == {"stroke": None}
    assert "no picture yet" in refusal(server, "cube", view={"number": LIVE})


def test_a_series_at_the_bench_takes_in_its_older_captures(rig, tmp_path, monkeypatch):
    monkeypatch.setattr("odis_rig.live.album.CAPTURES_AT_ONCE", 1)
    plan = Plan(scene="s", exposure_s=0.4, count=3)
    first, _, last = record(rig, plan, Saving(output=tmp_path / "run")).pairs
    for path in (first, last):
        reconstruct_file(path, solver=Solver("guided"))
    os.utime(last, (time.time() + 9,) * 2)
    with serve_rig(rig, tmp_path / "run", exposure_s=0.5) as server:
        post(server, "areas/add", text="40,30,8,8")
        track = post(server, "track", view={"inferred": True})
        files = [captures(server)[number]["file"] for number in track["numbers"]]
    assert files == [first.name, last.name]
    (note,) = track["cautions"]
    assert (note["text"][:15], note["remedies"]) == ("1 of 3 captures", ["save-series"])


def test_older_captures_are_listed_when_asked_for(rig, tmp_path, monkeypatch):
    monkeypatch.setattr("odis_rig.live.album.CAPTURES_AT_ONCE", 2)
    for age, name in enumerate("cab"):
        save_pair(rig, tmp_path / f"{name}.tiff")
        os.utime(tmp_path / f"{name}.tiff", (1e9 - age, 1e9 - age))
    (tmp_path / "foreign.tif").write_text("not a pair")
    with serve_rig(rig, tmp_path, exposure_s=0.5) as server:
        assert [one["scene"] for one in captures(server)] == ["c", "a"]
        post(server, "older")
        assert [one["scene"] for one in captures(server)] == ["c", "a", "b"]
        assert not ask(server, "GET", "/api/state")[1]["has_older"]
        grey = picture(ask(server, "GET", "/api/thumbnail?number=2")[1])[0]
        assert grey.std() > 10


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
    reconstructed(server)
    assert captures(server)[0]["cubes"] == []
    fault = captures(server)[0]["cube_fault"]
    assert fault["text"].endswith("is the cube of another capture. Move or rename that file.")


def test_a_port_in_use_is_named(cube_file):
    with (
        serve_cube(cube_file) as first,
        pytest.raises(InputError, match="another --port"),
        serve_cube(cube_file, port=first.port),
    ):
        pass
