"""Sorts files by the numbers in their names, for cubes that record no time of capture."""

import re
from pathlib import Path

_SECONDS_PER_UNIT = {"ms": 1e-3, "s": 1, "sec": 1, "min": 60, "h": 3600, "hr": 3600, "d": 86400}
# 0.25, 0,25 and 0p25 have decimals. The parts of a date such as 2025.1.30 are whole numbers.
_NUMBER = re.compile(
    r"((?<![0-9][.,])[0-9]+[.,p][0-9]+(?![0-9]|[.,][0-9])|[0-9]+)"
    rf"(?: ?({'|'.join(_SECONDS_PER_UNIT)})(?![a-z]))?"
)


def sorted_by_numbers(paths: list[Path]) -> list[Path]:
    """Sort the paths. If every name has a unit of time, 20min comes before 0.5h and 10h."""
    names = {path: path.name.casefold() for path in paths}
    are_times = all(any(unit for _, unit in _NUMBER.findall(name)) for name in names.values())

    def padded(number: re.Match[str]) -> str:
        value, unit = float(re.sub("[,p]", ".", number[1])), number[2] or ""
        if are_times:
            value, unit = value * _SECONDS_PER_UNIT.get(unit, 1), ""
        return f"{value:030.9f}{unit}"

    keys = {path: _NUMBER.sub(padded, name) for path, name in names.items()}
    if len(set(keys.values())) < len(keys):  # run1.1 and run1.10 cannot both be decimals
        keys = {path: re.sub("[0-9]+", lambda n: n[0].zfill(20), names[path]) for path in paths}
    return sorted(paths, key=keys.__getitem__)
