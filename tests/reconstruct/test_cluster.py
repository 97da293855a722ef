import os
import shutil
import socket
import sys

import numpy as np
import pytest
import tifffile

from odis_rig.core.plan import Plan
from odis_rig.reconstruct import batch
from odis_rig.rig.capture import Saving, record
from tests.acquire.rigs import small_rig

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.skipif(
    sys.platform == "win32" and "WINEPREFIX" in os.environ,
    reason="Dask waits for Windows' coarse clock to repeat a reading, which Wine's never does",
)
GUIDED = ("--method", "guided")


@pytest.fixture
def night(tmp_path):
    with small_rig() as rig:
        record(rig, Plan(scene="s", exposure_s=0.5, count=2), Saving(output=tmp_path / "night"))
    return tmp_path / "night"


def test_a_cluster_gives_the_same_cubes_and_passes_a_bad_file(odis, night, monkeypatch, tmp_path):
    (night / "bad.tiff").write_bytes(b"II*\0 cut short")
    pan = tifffile.imread(next(night.glob("s*.tiff")))[0]
    lit = pan > 0.8 * pan.max()
    tifffile.imwrite(tmp_path / "lit.tif", lit.astype("uint8"))
    with small_rig() as rig:
        counts = rig.bench.true_cube(0.5).bands[1:-1, lit].mean(axis=1)
    table = np.c_[np.arange(440, 661, 10), np.pad(counts, 2, "edge")]
    np.savetxt(tmp_path / "all.csv", table, delimiter=",", header="nm,counts", comments="")
    stated = (*GUIDED, "--band", "440:660", "--known", "lit.tif=all.csv")
    monkeypatch.chdir(night)  # the worker's folder is not the command's
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as local:
        monkeypatch.chdir(tmp_path)
        command = ("reconstruct", "night", *stated, "--scheduler", local.scheduler_address)
        first, again = odis(*command, "-o", "far"), odis(*command, "-o", "far")
    assert (first.code, first.out) == (1, "Cubes: 2 written, 0 already there, 1 failed.\n")
    assert "bad.tiff" in first.err
    assert "0 written, 2 already there" in again.out
    odis("reconstruct", "night", *stated, "-o", "near")
    for cube in (tmp_path / "near").glob("*.tiff"):
        far = tifffile.imread(tmp_path / "far" / cube.name)
        assert abs(far - tifffile.imread(cube)).max() < 0.01 * far.max()


def test_a_silent_scheduler_is_named(odis, night, monkeypatch):
    monkeypatch.setattr(batch, "_TIMEOUT_S", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        refused = odis("reconstruct", night, "--scheduler", address)
    assert refused.code == 1
    assert f"No Dask scheduler answers at {address}" in refused.err


def test_a_disk_too_small_for_the_batch_is_foreseen(odis, night, monkeypatch):
    pixels = tifffile.imread(next(night.glob("*.tiff")))[0].size
    usage = shutil.disk_usage(night)._replace(free=int(1.5 * 22 * 4 * pixels))
    monkeypatch.setattr(batch.shutil, "disk_usage", lambda _: usage)
    refused = odis("reconstruct", night, *GUIDED)
    assert (refused.code, "enough for 1 of 2" in refused.err) == (1, True)
    assert not list(night.glob("*.cube.*"))
    assert odis("reconstruct", night, "--preview").code == 0
