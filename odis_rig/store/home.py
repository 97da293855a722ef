"""The folder of stored profiles and calibrations."""

import os
from pathlib import Path

from platformdirs import user_data_path

from odis_rig.files.atomic import make_folder


def odis_home() -> Path:
    """Return ODIS_HOME, or else the user's data folder. It may not exist yet."""
    chosen = os.environ.get("ODIS_HOME")
    return Path(chosen).expanduser() if chosen else user_data_path("odis", appauthor=False)


def make_home_folder(folder: Path) -> None:
    make_folder(folder, "Set ODIS_HOME to a folder that you can write to.")
