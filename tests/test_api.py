import ast
import subprocess
import sys
from pathlib import Path

import odis_rig

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = (ROOT / "docs" / "reference" / "python.md").read_text("utf-8")


def test_every_export_is_typed_and_documented():
    stub = ast.parse((ROOT / "odis_rig" / "__init__.pyi").read_text())
    imports = [node for node in ast.walk(stub) if isinstance(node, ast.ImportFrom)]
    typed = {name.asname: node.module for node in imports for name in node.names if name.asname}
    assert sorted(typed) == odis_rig.__all__
    for name, module in typed.items():
        assert getattr(odis_rig, name).__module__.startswith(module)
        assert f"~odis_rig.{name}\n" in REFERENCE


def test_only_reconstruction_loads_torch():
    script = (
        "import re, sys, odis_rig; assert 'numpy' not in sys.modules; "
        "[getattr(odis_rig, name) for name in odis_rig.__all__ "
        "if not re.search('reconstruct|nverse', name)]; "
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
