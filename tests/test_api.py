import ast
import re
import subprocess
import sys
from pathlib import Path

import odis_rig

ROOT = Path(__file__).resolve().parents[1]
GUIDE = (ROOT / "docs" / "python.md").read_text("utf-8")


def test_the_guide_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL):
        exec(example, names)
    assert names["array"].shape == (21, 512, 512)
    assert names["comparison"].sam_deg < 15
    assert abs(names["measured"].result.dispersion.mean_step_px - 3) < 0.1
    assert len(names["recording"].pairs) == 2


def test_every_export_is_typed_and_documented():
    stub = ast.parse((ROOT / "odis_rig" / "__init__.pyi").read_text())
    imports = [node for node in ast.walk(stub) if isinstance(node, ast.ImportFrom)]
    typed = {name.asname: node.module for node in imports for name in node.names if name.asname}
    assert sorted(typed) == odis_rig.__all__
    for name, module in typed.items():
        assert getattr(odis_rig, name).__module__.startswith(module)
        assert re.search(rf"\b{name}\b", GUIDE)


def test_only_reconstruction_loads_torch():
    script = (
        "import re, sys, odis_rig; assert 'numpy' not in sys.modules; "
        "[getattr(odis_rig, name) for name in odis_rig.__all__ "
        "if not re.search('reconstruct|nverse', name)]; "
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
