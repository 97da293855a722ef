"""Rewords the options that the library's messages name as the command line's flags."""

import re

_OPTION = re.compile(r"`([a-z][a-z_]*)=([^`\n]*)`")
_UNIT = re.compile(r"_(s|mm|nm|px|dn|hz|deg|e)$")
_RENAMED = {
    "first": "from",
    "start": "from",
    "gain_dn_per_e": "gain",
    "quantities": "quantity",
    "quantity": "reference-unit",
    "wavelengths_file": "wavelengths",
}
"""The flags that are not simply the option's name without its unit."""


def with_flags(message: str) -> str:
    """`step_px=3` becomes --step 3, and `overwrite=True` becomes --overwrite."""
    return _OPTION.sub(_as_flag, message)


def _as_flag(option: re.Match[str]) -> str:
    name, value = option[1], option[2].strip("\"'")
    flag = "--" + _RENAMED.get(name, _UNIT.sub("", name)).replace("_", "-")
    return flag if value in ("", "True") else f"{flag} {value}"
