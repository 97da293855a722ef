"""Keeps torch loadable on Windows after a camera's libraries."""

import ctypes
import importlib.util
import sys
from contextlib import suppress
from pathlib import Path


def preload_torch_openmp() -> None:
    """Call before a maker's libraries are loaded. It does not import torch.

    Windows gives every library in a process the first libiomp5md.dll that was loaded. Spinnaker's
    copy lacks functions that torch needs, whereas torch's newer one serves both.
    """
    if sys.platform == "win32":
        torch = importlib.util.find_spec("torch")
        if torch and torch.origin:
            with suppress(OSError):  # a torch without its own copy must not stop a capture
                ctypes.CDLL(str(Path(torch.origin).with_name("lib") / "libiomp5md.dll"))
