import errno
import os
import subprocess
import sys

import numpy as np
import pytest


def run(code, *arguments, **environment):
    code = f"from odis_rig.cli.main import main\n{code}\nmain()"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, timeout=120)


def test_a_narrow_code_page_escapes_what_it_cannot_show(tmp_path):
    np.savez(tmp_path / "a.npz", cube=np.ones((3, 8, 8)), wavelengths_nm=[450, 550, 650])
    done = run("", "spectrum", tmp_path / "a.npz", "--point", "叶=1,1", PYTHONIOENCODING="cp437")
    assert done.returncode == 0, done.stderr
    assert rb"\u53f6" in done.stdout


def test_ctrl_c_during_start_up_ends_quietly():
    interrupt = """
import sys
class Interrupt:
    def find_spec(self, name, *_):
        if name == "typer":
            raise KeyboardInterrupt
sys.meta_path.insert(0, Interrupt())
"""
    done = run(interrupt, "--version")
    assert (done.returncode, done.stderr) == (130, b"")


def test_the_shell_completes_routines():
    asked = {"COMP_WORDS": "odis calibrate d", "COMP_CWORD": "2"}
    done = run("", _ODIS_COMPLETE="complete_bash", **asked)
    assert done.stdout.split() == [b"dark", b"dispersion"]


def allocate_with_torch():
    import torch

    torch.empty(2**60, dtype=torch.uint8)


def lose_the_disk():
    raise OSError(5, "Input/output error", "a.tif")


def lose_a_connection():
    raise OSError(errno.EPIPE, "Broken pipe")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda: np.empty(2**60, np.uint8), "out of memory"),
        (allocate_with_torch, "out of memory"),
        (lose_the_disk, "a.tif: Input/output error"),
        (lose_a_connection, "Broken pipe"),
    ],
)
def test_a_failure_of_the_computer_is_one_message(odis, monkeypatch, fault, cause):
    monkeypatch.setattr("odis_rig.analysis.facts.describe_file", lambda *_: fault())
    done = odis("info", "a.tif")
    assert (done.code, len(done.err.splitlines())) == (1, 1)
    assert cause in done.err


def test_an_unexpected_end_of_a_file_shows_its_traceback():
    truncated = "import pickle, odis_rig.analysis.facts as f\n"
    truncated += "f.describe_file = lambda *_: pickle.loads(b'')"
    done = run(truncated, "info", "a.tif")
    assert (done.returncode, b"EOFError: Ran out of input" in done.stderr) == (1, True)


def test_a_fault_in_odis_is_not_hidden(odis, monkeypatch):
    monkeypatch.setattr("odis_rig.analysis.facts.describe_file", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        odis("info", "a.tif")
