"""A small simulated rig, and a client of its page's server."""

import json
import time
from base64 import b64encode
from dataclasses import replace
from http.client import HTTPConnection
from io import BytesIO

import numpy as np
from PIL import Image

from odis_rig import Plan, capture_pair, save
from odis_rig.rig.opening import open_rig
from odis_rig.simulation.options import SimulationOptions
from tests.simulation.benches import small_bench


def small_rig(shape=(64, 96), **options):
    return open_rig(small_bench(shape).profile, simulation=SimulationOptions(**options))


def save_pair(rig, path):
    pair = capture_pair(rig, Plan(scene=path.stem, exposure_s=0.4))
    save(pair, path)
    return pair


def save_cube(path, shape=(40, 56)):
    """A true cube with an error, whose top ten rows were not measured."""
    cube, measured = small_bench(shape).true_cube(0.5), np.ones(shape, bool)
    measured[:10] = False
    cube = replace(cube, expected_error=cube.bands[0] / 10, measured=measured)
    save(cube, path)
    return cube


def wait_until(condition):
    deadline_s = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.005)


def ask(server, method, path, body=None, **headers):
    """The status, and the JSON or the response. A header of None is left out."""
    headers = {"Authorization": f"Bearer {server.token}", **headers}
    connection = HTTPConnection(*server.server_address)
    try:
        text = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, path, text, {k: v for k, v in headers.items() if v is not None})
        response = connection.getresponse()
        response.body = response.read()
    finally:
        connection.close()
    is_json = response.headers["Content-Type"] == "application/json"
    return response.status, json.loads(response.body) if is_json else response


def post(server, name, /, **body):
    status, answer = ask(server, "POST", f"/api/{name}", body)
    assert status == 200, answer
    return answer


def refusal(server, name, /, **body):
    status, answer = ask(server, "POST", f"/api/{name}", body)
    assert status in (400, 409)
    return answer["error"]["text"]


def remedies(server, name, /, **body):
    return ask(server, "POST", f"/api/{name}", body)[1]["error"]["remedies"]


def upload(name, content):
    return {"name": name, "content": b64encode(content).decode()}


def picture(response):
    """Its pixels and its readings."""
    pixels = np.array(Image.open(BytesIO(response.body)).convert("RGB")).astype(int)
    return pixels, json.loads(response.headers["X-Readings"])


def captures(server):
    return ask(server, "GET", "/api/state")[1]["captures"]


def reconstructed(server, number=0):
    """The capture as it is listed after one more attempt at a cube."""
    before = captures(server)[number]["attempts"]
    post(server, "reconstruct", number=number)
    wait_until(lambda: captures(server)[number]["attempts"] > before)
    return captures(server)[number]
