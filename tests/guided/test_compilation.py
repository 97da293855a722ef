"""Whatever state the cache is in, a loop runs, and runs as its current source says."""

import importlib
import sys
import tempfile

import numba
import pytest

from odis_rig.guided import compilation

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")

HEAD = "from odis_rig.guided.compilation import compiled\n"
INNER = HEAD + "@compiled\ndef inner(x):\n    return x + {}\n"
OUTER = HEAD + "from inner_loop import inner\n@compiled\ndef outer(x):\n    return 10 * inner(x)\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Import the loops as a new process does. Gives the result, and whether the cache served."""
    (tmp_path / "inner_loop.py").write_text(INNER.format(1))
    (tmp_path / "outer_loop.py").write_text(OUTER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr(compilation, "user_cache_path", lambda *_, **__: tmp_path / "cache")

    def import_and_run(argument=1):
        compilation._sources_hash.cache_clear()
        outer = importlib.import_module("outer_loop").outer
        result = outer(argument)
        del sys.modules["outer_loop"], sys.modules["inner_loop"]
        return result, bool(outer.stats.cache_hits)

    return import_and_run


def test_each_signature_is_compiled_once(run):
    found = [run(argument) for argument in (1, 0.5, 1, 0.5)]
    assert found == [(20, False), (15, False), (20, True), (15, True)]


def test_a_change_to_a_called_loop_in_another_file_takes_effect(run, tmp_path):
    assert run() == (20, False)
    (tmp_path / "inner_loop.py").write_text(INNER.format(2))
    assert [run(), run()] == [(30, False), (30, True)]
    assert len(list(tmp_path.glob("cache/loops/*"))) == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"",
        lambda stored: stored[: len(stored) // 2],
        lambda stored: stored[:1000] + bytes(one ^ 1 for one in stored[1000:1010]) + stored[1010:],
    ],
    ids=["empty", "truncated", "changed"],
)
def test_a_damaged_file_is_replaced(run, tmp_path, damage):
    run()
    for path in tmp_path.glob("cache/loops/*"):
        path.write_bytes(damage(path.read_bytes()))
    assert [run(), run()] == [(20, False), (20, True)]


def test_a_loop_runs_where_no_cache_can_be_written(run, tmp_path):
    (tmp_path / "cache").write_text("This is no folder.")
    assert [run(), run()] == [(20, False), (20, False)]


def test_the_installation_is_never_written_to_or_probed(run, tmp_path, monkeypatch):
    """On Windows, `tempfile` tries for hours to create a file in a protected folder."""
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: pytest.fail("It would hang."))
    assert [run(), run()] == [(20, False), (20, True)]
    assert {path.name for path in tmp_path.iterdir()} == {"cache", "inner_loop.py", "outer_loop.py"}


def test_numbas_own_setting_moves_the_cache(run, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "moved"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "moved"))
    assert [run(), run()] == [(20, False), (20, True)]
    assert ((tmp_path / "moved").is_dir(), (tmp_path / "cache").exists()) == (True, False)
