"""Durations, lengths and ranges of wavelength as people type them."""

import re
from decimal import Decimal

from odis_rig.core.errors import BadOptionError, InputError

_QUANTITY = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,2})?)\s*([^\W\d]*)")
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_BAND = re.compile(r"(\d{1,4}(?:[.,]\d+)?) *(?:nm)? *(?::|-|–|to) *(\d{1,4}(?:[.,]\d+)?) *(?:nm)?")
_LONGEST_TEXT = 64


def _spellings(factors: dict[str, str]) -> dict[str, Decimal]:
    return {
        name.casefold(): Decimal(factor)  # folding also joins the micro sign with Greek mu
        for names, factor in factors.items()
        for name in names.split()
    }


_LUX_RANGE = (0.001, 1e6)
_SECONDS = _spellings(
    {
        "us µs usec µsec": "1e-6",
        "ms msec": "1e-3",
        "s sec secs second seconds": "1",
        "min mins minute minutes": "60",
        "h hr hrs hour hours": "3600",
    }
)
_MILLIMETRES = _spellings({"um µm": "1e-3", "mm": "1", "cm": "10"})


def parse_duration_s(text: str) -> float:
    """Read `500ms`, `0,5 s`, `800µs`, `25min` or `2h`."""
    seconds = _parse(text, _SECONDS, "a number with us, ms, s, min or h, such as 500ms")
    if seconds < 0:
        raise InputError(f"A duration cannot be negative, as {text!r} is.")
    return seconds


def parse_length_mm(text: str) -> float:
    """Read `7mm`, `-0,5 mm`, `20µm` or `1cm`."""
    return _parse(text, _MILLIMETRES, "a number with um, mm or cm, such as 7mm")


def parse_band_nm(text: str) -> tuple[float, float]:
    """Read `480:620` or `480-620 nm`."""
    if not (match := _BAND.fullmatch(text.strip().casefold())):
        raise InputError(f"Cannot read `band_nm=` {text!r}. Write its ends in nm, as in 480:620.")
    first_nm, last_nm = (float(end.replace(",", ".")) for end in match.groups())
    return checked_band_nm((first_nm, last_nm))


def checked_band_nm(band_nm: tuple[float, float]) -> tuple[float, float]:
    first_nm, last_nm = band_nm
    if not 0 <= first_nm < last_nm < 10_000:
        raise BadOptionError(
            f"`band_nm=` is {first_nm:g} to {last_nm:g} nm. Give the shorter wavelength first, "
            "and both in nm."
        )
    return float(first_nm), float(last_nm)


def check_lux(lux: float | None) -> None:
    least, most = _LUX_RANGE
    if lux is not None and not least <= lux <= most:
        raise BadOptionError(
            f"`lux=` must be a number above 0, from {least:g} to {most:,.0f}, not {lux}."
        )


def format_duration(seconds: float) -> str:
    """Format with four significant figures and a unit that `parse_duration_s` can read."""
    for unit, least_s in (("h", 7200), ("min", 120), ("s", 1), ("ms", 1e-3)):
        if seconds >= least_s:
            return f"{seconds / float(_SECONDS[unit]):.4g} {unit}"
    return f"{seconds * 1e6:.4g} us" if seconds else "0 s"


def _parse(text: str, factors: dict[str, Decimal], expected: str) -> float:
    typed = text.strip().casefold().replace("−", "-")
    match = _QUANTITY.fullmatch(typed) if len(typed) <= _LONGEST_TEXT else None
    if match and not match[2]:
        raise InputError(f"{text!r} is ambiguous, as it has no unit. Write {expected}.")
    if not match or match[2] not in factors:
        raise InputError(f"Cannot read {text!r}. Write {expected}.")
    number, unit = match.groups()
    if _THOUSANDS_OR_DECIMALS.fullmatch(number):
        raise InputError(
            f"{text!r} is ambiguous, as the comma may mark thousands or decimals. "
            f"Write {number.replace(',', '')}{unit} or {number.replace(',', '.')}{unit}."
        )
    return float(Decimal(number.replace(",", ".")) * factors[unit])
