import os
import re
import sys
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

from odis_rig.files.cube_file import write_cube
from tests.live.rigs import ask
from tests.simulation.benches import small_bench


def file_of(address):
    return Path(url2pathname(urlsplit(address).path))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HOME", str(folder := tmp_path_factory.mktemp("user")))
    return folder


@pytest.fixture
def seen(monkeypatch):
    """Stands in for the browser: reads the page's state, and then presses Ctrl-C."""
    states = {}

    def visit(address):
        url = re.search('url=(.*)"', file_of(address).read_text())[1]
        parts = urlsplit(url)
        server = SimpleNamespace(server_address=(parts.hostname, parts.port), token=parts.fragment)
        states[url] = ask(server, "GET", "/api/state")[1]
        raise KeyboardInterrupt

    monkeypatch.setattr("webbrowser.open", visit)
    return states


def test_the_bench_page_opens_and_ctrl_c_ends_it(odis, seen, tmp_path):
    run = odis("live", "--simulate", "--sim-scene", "flat", "--exposure", "20ms", "-o", "new")
    rig = seen[run.out.strip()]["rig"]
    assert (run.code, rig["simulated"], rig["exposure"]) == (0, True, "20 ms")
    assert rig["folder"] == str((tmp_path / "new").resolve())
    assert "Simulated rig" in run.err


@pytest.mark.parametrize("has_home", [True, False])
def test_the_browser_gets_the_token_in_a_private_file(odis, monkeypatch, home, has_home):
    given = []

    def visit(address):
        given.extend([address, file_of(address).stat().st_mode])
        raise KeyboardInterrupt

    monkeypatch.setattr("webbrowser.open", visit)
    if not has_home:
        home.rmdir()
    write_cube(small_bench((16, 16)).true_cube(0.5), Path("cube.ome.tiff"), overwrite=False)
    token = urlsplit(odis("live", "cube.ome.tiff", "--json").json["url"]).fragment
    address, mode = given
    assert token not in address
    assert os.name == "nt" or mode & 0o077 == 0
    assert (file_of(address).parent == home) == (has_home and sys.platform == "linux")
    assert not file_of(address).exists()


def test_a_cube_opens_with_no_rig(odis, seen, tmp_path):
    write_cube(small_bench((16, 16)).true_cube(0.5), tmp_path / "cube.ome.tiff", overwrite=False)
    url = odis("live", "cube.ome.tiff", "--json").json["url"]
    assert (seen[url]["rig"], seen[url]["file"]) == (None, "cube.ome.tiff")


def test_a_folder_opens_as_a_series_of_like_cubes(odis, seen, tmp_path):
    names = ["t2.cube.ome.tiff", "t10.cube.ome.tiff"]
    for name in names:
        write_cube(small_bench((16, 16)).true_cube(0.5), tmp_path / name, overwrite=False)
    url = odis("live", ".", "--json").json["url"]
    assert [one["file"] for one in seen[url]["captures"]] == names
    write_cube(small_bench((16, 24)).true_cube(0.5), tmp_path / "wide.ome.tiff", overwrite=False)
    run = odis("live", *names, "wide.ome.tiff")
    assert (run.code, "must be alike" in " ".join(run.err.split())) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--simulate"),
        (["absent.tiff"], "does not exist"),
        (["--simulate", "--sim-scene", "flat", "--exposure", "1h"], "camera's range"),
    ],
)
def test_bad_input_gets_one_message(odis, seen, arguments, cause):
    run = odis("live", *arguments)
    assert (run.code, seen) == (1, {})
    assert cause in run.err
