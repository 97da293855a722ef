"""The data folders that ship with the package."""

from pathlib import Path
from typing import Literal


def bundled_folder(name: Literal["profiles", "calibration"]) -> Path:
    """Find a data folder: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    return package / name if (package / name).is_dir() else package.parent / name
