"""Writing the profile of a new rig, as TOML with comments."""

import json
from collections.abc import Mapping
from pathlib import Path

from odis_rig.core.bands import Bands
from odis_rig.core.errors import InputError
from odis_rig.core.profile import SIMULATED, Profile, checked_name
from odis_rig.core.values import Record
from odis_rig.devices.registry import check_driver_name
from odis_rig.files.atomic import refuse_existing, write_text
from odis_rig.store.home import make_home_folder
from odis_rig.store.profiles import (
    choose_profile,
    parse_profile,
    stored_profile_path,
    validate_profile,
)

SERIAL_DRIVERS = ("apt", "zaber", "smc100", "conex", "gcs2", "grbl", "text")

_Key = tuple[str, str, str | None]
"""A key's name, its comment, and the example that is shown if it is not set."""
_CONFIG_FILE = ("config_file", "A hardware configuration, saved by Micro-Manager.", None)
_CAMERA: list[_Key] = [
    ("driver", "spinnaker for FLIR cameras, micromanager, or simulated.", None),
    ("serial", "Needed if several cameras are plugged in.", '"17000001"'),
    _CONFIG_FILE,
    ("gain_db", "A gain of 0 dB gives the widest dynamic range.", None),
    ("black_level_percent", "Set it high enough that no pixel of a dark frame reads zero.", None),
    (
        "region",
        "The part of the sensor to read, in unbinned pixels. Without it, frames are full size.",
        "{ top = 752, left = 752, rows = 512, columns = 512 }",
    ),
    ("binning", "The number of pixels that are combined along each side of a bin.", None),
]
_STAGE: list[_Key] = [
    ("driver", f"{', '.join(SERIAL_DRIVERS)}, micromanager, or simulated.", None),
    ("port", "On Linux, a name in /dev/serial/by-id survives replugging.", None),
    ("baud", "Needed only if it differs from the controller's usual rate.", None),
    ("address", "Needed if several controllers share the port.", None),
    ("axis", "Needed if the controller has several axes.", None),
    _CONFIG_FILE,
    ("counts_per_mm", "Check it with a ruler, because the soft limits depend on it.", None),
    (
        "limits_mm",
        "odis never moves outside these soft limits. Keep the prism clear of both lenses.",
        None,
    ),
    (
        "safe_to_home",
        "Homing ignores the soft limits. Set true to let odis home without asking.",
        None,
    ),
    ("speed_mm_s", "The speed and the acceleration also set the time limit of a move.", None),
    ("acceleration_mm_s2", "", None),
    ("tolerance_mm", "A move that ends farther than this from its target is an error.", None),
]
_PLANES: list[_Key] = [
    (
        "conjugate_mm",
        "The position at which the image is sharp. `odis calibrate conjugate` refines it.",
        None,
    ),
    (
        "travel_mm",
        "The distance to the dispersed frame. Negative values go to lower positions.",
        None,
    ),
    ("count", "Set this to capture sweeps of this many frames instead of pairs.", "9"),
    ("settle_s", "The pause between a move and an exposure.", None),
    ("approach_mm", "The shortest last move onto a plane. It must exceed the backlash.", None),
]
_OPTICS: list[_Key] = [
    ("wavelengths", "The bands in nm, as first:last:step. The ends are the filter's edges.", None),
    (
        "glasses",
        "The prism's two glasses. If they are known, three lines calibrate any range.",
        '["K9", "ZF88"]',
    ),
]
_TEXT_COMMANDS = """
# Put your controller's commands here. docs/reference/profiles.md lists the other keys.
# [stage.commands]
# move = "MOVE {position} {speed}"
# stop = "STOP"
# home = "HOME"
# position = { send = "POS?", expect = 'POS (-?\\d+)' }
# idle = { send = "STATE?", expect = 'IDLE' }
"""


def check_destination(name: str, output: Path | None, overwrite: bool) -> None:
    """Raise now what `create_profile` would raise about its file."""
    try:
        checked_name(name)
    except ValueError as error:
        raise InputError(f"{error}.") from None
    path = output or stored_profile_path(name)
    if output or path.exists():
        refuse_existing(path, overwrite)


def create_profile(
    name: str,
    tables: Mapping[str, Mapping[str, object]],
    *,
    output: Path | None = None,
    overwrite: bool = False,
) -> tuple[Profile, Path]:
    """Check the tables of a profile, and store them. None leaves a key out."""
    given = {
        title: {key: value for key, value in table.items() if value is not None}
        for title, table in tables.items()
    }
    if given["camera"]["driver"] == SIMULATED:  # full-size frames are slow to simulate
        given["camera"].setdefault("region", choose_profile(None, simulate=True).camera.region)
    profile = validate_profile({"name": name, **given}, "The new profile")
    check_driver_name("camera", profile.camera.driver)
    check_driver_name("stage", profile.stage.driver)
    path = output or stored_profile_path(name)
    text = profile_text(profile)
    profile = parse_profile(text, path)
    if output is None:
        make_home_folder(path.parent)
    write_text(text, path, overwrite=overwrite)
    return profile, path


def profile_text(profile: Profile) -> str:
    """Format the keys that `odis init` sets. The name is omitted, as the file's name gives it."""
    made_up = SIMULATED in (profile.camera.driver, profile.stage.driver)
    return "".join(
        [
            f"# {'A rig with simulated parts' if made_up else 'An ODIS rig'}. "
            "After a change, check it with `odis doctor`.\n",
            f"version = {profile.version}\n",
            _table("camera", profile.camera, _CAMERA),
            _table("stage", profile.stage, _STAGE),
            _TEXT_COMMANDS if profile.stage.driver == "text" else "",
            _table("planes", profile.planes, _PLANES),
            _table("optics", profile.optics, _OPTICS),
        ]
    )


def _table(title: str, record: Record, keys: list[_Key]) -> str:
    lines = ["", f"[{title}]"]
    for name, comment, example in keys:
        value = getattr(record, name)
        if value is None and example is None:
            continue
        if comment:
            lines.append(f"# {comment}")
        lines.append(f"# {name} = {example}" if value is None else f"{name} = {_toml(value)}")
    return "\n".join(lines) + "\n"


def _toml(value: object) -> str:
    """Format a value as TOML. For text, numbers, booleans and lists, JSON is valid TOML."""
    if isinstance(value, Path | Bands):
        value = str(value)
    if isinstance(value, Record):
        return f"{{ {', '.join(f'{key} = {_toml(item)}' for key, item in value)} }}"
    return json.dumps(value, ensure_ascii=False)
