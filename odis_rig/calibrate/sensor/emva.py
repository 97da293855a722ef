"""The noise from a recorded photon-transfer series, listed in an EMVA 1288 descriptor file.

Its lines are `b EXPOSURE_NS PHOTONS` (bright) or `d EXPOSURE_NS` (dark), each followed by an
`i PATH` for every image. `v` gives the version and `n` the frames' bits and size.
"""

import math
from dataclasses import dataclass, field
from pathlib import Path

from odis_rig.calibrate.keeping import Calibrated, keep_from_files
from odis_rig.calibrate.sensor.noise import TransferStep, fit_photon_transfer
from odis_rig.core.errors import InputError
from odis_rig.files.frames import read_frame
from odis_rig.files.inputs import decode_text, read_limited

_NUMBERS = {"b": 2, "d": 1, "dc": 1}


@dataclass
class _Group:
    line: int
    exposure_s: float
    photons: float | None
    images: list[Path] = field(default_factory=list)


def noise_from_files(descriptor: Path, lux: float | None = None) -> Calibrated:
    return keep_from_files(fit_photon_transfer(*read_emva(descriptor), lux=lux), [descriptor])


def read_emva(path: Path) -> tuple[list[TransferStep], list[TransferStep]]:
    """Read the bright and the dark steps. Stacks of over two images are skipped."""
    bright: list[TransferStep] = []
    dark: list[TransferStep] = []
    for group in _read_groups(path):
        if len(group.images) < 2:
            raise InputError(f"{path}, line {group.line}: each step needs two `i` lines after it.")
        if len(group.images) == 2:
            first, second = map(read_frame, group.images)
            if first.shape != second.shape:
                raise InputError(f"{path}, line {group.line}: its two images differ in size.")
            step = TransferStep.of(first, second, group.exposure_s, group.photons)
            (dark if group.photons is None else bright).append(step)
    if not (bright and dark):
        raise InputError(
            f"{path} must list bright steps (`b EXPOSURE_NS PHOTONS`) and dark ones "
            "(`d EXPOSURE_NS`), each followed by two images (`i PATH`)."
        )
    return bright, dark


def _read_groups(path: Path) -> list[_Group]:
    groups: list[_Group] = []
    for number, line in enumerate(decode_text(read_limited(path)).splitlines(), start=1):
        letter, *rest = line.split(maxsplit=1) or ["#"]
        letter, text = letter.lower(), "".join(rest).strip()
        if letter == "i" and groups and text.isprintable():
            groups[-1].images.append(path.parent / text.strip('"').replace("\\", "/"))
        elif letter in _NUMBERS:
            exposure_ns, *photons = _numbers(text, _NUMBERS[letter], f"{path}, line {number}")
            groups.append(_Group(number, exposure_ns / 1e9, photons[0] if photons else None))
        elif groups and letter not in ("v", "n") and not letter.startswith("#"):
            raise InputError(
                f"{path}, line {number}: an EMVA 1288 descriptor's lines begin with v, n, b, d, "
                f"i or #, not with {letter[:20]!r}."
            )
    return groups


def _numbers(text: str, count: int, place: str) -> list[float]:
    try:
        numbers = [float(word.replace(",", ".")) for word in text.partition("#")[0].split()]
    except ValueError:
        numbers = []
    if len(numbers) != count or not all(0 <= number < math.inf for number in numbers):
        wanted = "the exposure in ns" + " and the photons per pixel" * (count - 1)
        raise InputError(f"{place}: expected {wanted}, not {text[:40]!r}.")
    return numbers
