import importlib.util
import shutil
import subprocess
import sys

import pytest

CAMERA_THEN_TORCH = """
import sys
from odis_rig.devices.spinnaker.sdk import load_pyspin

load_pyspin()
assert "torch" not in sys.modules
import torch

assert torch.ones(500, 500).matmul(torch.ones(500, 500)).mean() == 500
"""
PYSPIN = """
import ctypes, os

System = None
folder = os.add_dll_directory(os.path.dirname(os.path.abspath(__file__)))
ctypes.CDLL("libiomp5md.dll")
"""


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows' libraries clash in this way")
def test_torch_works_after_a_pyspin_whose_openmp_lacks_functions(tmp_path):
    (tmp_path / "PySpin.py").write_text(PYSPIN)
    shutil.copy(importlib.util.find_spec("select").origin, tmp_path / "libiomp5md.dll")
    command = [sys.executable, "-c", CAMERA_THEN_TORCH]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stderr
