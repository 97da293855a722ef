"""Finding and reading rig profiles."""

import os
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

import tomli
from pydantic import BaseModel, ValidationError

from odis_rig.core.errors import ProfileError
from odis_rig.core.profile import PROFILE_VERSION, SIMULATED, Profile
from odis_rig.files.atomic import file_stem
from odis_rig.files.bundled import bundled_folder
from odis_rig.files.inputs import decode_text
from odis_rig.store.home import odis_home

_LARGEST_BYTES = 100_000
_ADVICE = "Run `odis init` to describe your rig, or add `simulate=True` to use the simulated one."


def stored_profile_path(name: str) -> Path:
    """Return a stored profile's path. Letter case is ignored, as it is on Windows."""
    same = (path for path in stored_profiles() if path.stem.casefold() == name.casefold())
    return next(same, odis_home() / "profiles" / f"{name}.toml")


def stored_profiles() -> list[Path]:
    return sorted((odis_home() / "profiles").glob("*.toml"))


def find_profile(name_or_file: str | Path | None = None) -> Path:
    """Find a profile by name or path. For None, return the only stored profile."""
    stored = stored_profiles()
    names = ", ".join(path.stem for path in stored)
    if name_or_file is None:
        if len(stored) > 1:
            raise ProfileError(f"There are several profiles ({names}). Choose one with `profile=`.")
        if not stored:
            raise ProfileError(f"No rig is set up yet. {_ADVICE}")
        return stored[0]
    as_file = Path(os.path.expanduser(name_or_file))  # noqa: PTH111  (Path's raises for "~name")
    named = [*stored, *sorted(bundled_folder("profiles").glob("*.toml"))]
    if as_file.suffix.lower() != ".toml":
        for path in named:
            if path.stem.casefold() == str(name_or_file).casefold():
                return path
    if os.path.isfile(as_file):  # noqa: PTH113  (Path's raises for a name that is too long)
        return as_file
    known = ", ".join(path.stem for path in named)
    raise ProfileError(
        f"There is no profile or file named {name_or_file}. The profiles are: {known}. {_ADVICE}"
    )


def choose_profile(profile: str | Path | Profile | None, *, simulate: bool) -> Profile:
    """Return the profile that `open_rig` would use."""
    if simulate and profile is None:
        profile = bundled_folder("profiles") / "simulated.toml"
    chosen = profile if isinstance(profile, Profile) else load_profile(profile)
    if not simulate or chosen.wholly_simulated:
        return chosen
    # Another name keeps the simulated rig's stored data apart from the real rig's.
    return chosen.model_copy(
        update={
            "name": f"{chosen.name[:70]}-simulated",
            "camera": chosen.camera.model_copy(update={"driver": SIMULATED, "serial": None}),
            "stage": chosen.stage.model_copy(update={"driver": SIMULATED, "safe_to_home": True}),
        }
    )


def load_profile(name_or_file: str | Path | None = None) -> Profile:
    path = find_profile(name_or_file)
    try:
        if path.stat().st_size > _LARGEST_BYTES:
            raise ProfileError(
                f"{path} is over {_LARGEST_BYTES // 1000} kB, which is too large for a profile."
            )
        text = decode_text(path.read_bytes())
    except OSError as error:
        raise ProfileError(f"Cannot read {path}: {error.strerror}.") from None
    return parse_profile(text, path)


def parse_profile(text: str, path: Path) -> Profile:
    """Parse a profile. `path` gives its default name, and the base folder of relative paths."""
    try:
        values = tomli.loads(text)
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise ProfileError(
            f"{path} is not valid TOML: {error}. Numbers take a decimal point and no unit, "
            "text takes quotes, and a Windows path takes 'single quotes'."
        ) from None
    version = values.get("version")
    if isinstance(version, int) and version > PROFILE_VERSION:
        raise ProfileError(f"{path} is a version {version} profile. Update odis to read it.")
    for device in (values.get("camera"), values.get("stage")):
        if isinstance(device, dict) and isinstance(device.get("config_file"), str):
            device["config_file"] = path.parent.absolute() / device["config_file"]
    # A file's name may hold what a profile's may not, as in "bench (copy).toml".
    return validate_profile({"name": file_stem(path.stem)[:80], **values}, f"The profile {path}")


def validate_profile(values: Mapping[str, object], title: str) -> Profile:
    try:
        return Profile.model_validate(values)
    except ValidationError as error:
        faults = "".join(f"\n  {_explain(fault)}" for fault in error.errors())
        raise ProfileError(f"{title} needs correcting:{faults}") from None


def _explain(fault: Mapping[str, Any]) -> str:
    location = [str(part) for part in fault["loc"]]
    key = ".".join(location)
    if fault["type"] == "extra_forbidden":
        known = _keys_under(location[:-1])
        if close := get_close_matches(location[-1].lower(), known, n=1):
            return f"{key} is not a known key. Did you mean {close[0]}?"
        return f"{key} is not a known key. The keys here are: {', '.join(known)}."
    if fault["type"] == "missing":
        return f"{key} is missing."
    if fault["type"] == "value_error":
        return f"{key}{': ' if key else ''}{fault['ctx']['error']}."
    return f"{key} = {fault['input']!r}: {fault['msg']}."


def _keys_under(tables: Sequence[str]) -> list[str]:
    model: type[BaseModel] = Profile
    for table in tables:
        annotation: Any = model.model_fields[table].annotation
        model = (get_args(annotation) or [annotation])[0]
    return list(model.model_fields)
