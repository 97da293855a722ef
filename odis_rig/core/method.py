"""The ways to reconstruct a cube."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from odis_rig.core.errors import InputError
from odis_rig.core.values import check_fields

_SEED_LIMIT = 2**32


class Method(str, Enum):
    """For a pair."""

    pdaun = "pdaun"
    guided = "guided"
    sdip = "sdip"


class AnyMethod(str, Enum):
    """For a pair or a coded frame."""

    pdaun = "pdaun"
    guided = "guided"
    sdip = "sdip"
    gap_tv = "gap-tv"


class SdipPreset(str, Enum):
    tuned = "tuned"
    paper = "paper"


@dataclass(frozen=True)
class Solver:
    """A method and its settings."""

    method: Method | AnyMethod | str = Method.pdaun
    preview: bool = False
    """A quick cube of half the resolution, always from the guided solver."""
    model: Path | str | None = None
    """Weights from `odis train`, in place of the shipped ones."""
    device: str = "auto"
    """One of cpu, cuda and cuda:N, or auto, which takes a CUDA GPU where there is one."""
    preset: SdipPreset | str = SdipPreset.tuned
    """This and the next two are for sdip."""
    seed: int = 0
    time_limit_s: float | None = None

    def __post_init__(self) -> None:
        for kind, value, choices in (
            ("method", self.method, list(AnyMethod)),
            ("preset", self.preset, list(SdipPreset)),
        ):
            if value not in choices:
                raise InputError(
                    f"There is no {kind} {value!r}. Choose one of: {', '.join(choices)}."
                )
        check_fields(self)
        chosen = "`preview=True`" if self.preview else f'`method="{self.name}"`'
        if self.model is not None and (self.preview or self.method != Method.pdaun):
            raise InputError(f"{chosen} uses no trained network. Leave out it or `model=`.")
        has_sdip_settings = (self.preset, self.seed, self.time_limit_s) != ("tuned", 0, None)
        if has_sdip_settings and (self.preview or self.method != Method.sdip):
            raise InputError(
                '`preset=`, `seed=` and `time_limit_s=` belong to `method="sdip"`, not to '
                f"{chosen}. Leave them out, or choose that method."
            )
        if not 0 <= self.seed < _SEED_LIMIT:
            raise InputError(f"`seed=` must be from 0 to {_SEED_LIMIT - 1}, not {self.seed}.")
        if self.time_limit_s is not None and not self.time_limit_s > 0:
            raise InputError("`time_limit_s=` must be above zero.")

    @property
    def name(self) -> str:
        return AnyMethod(self.method).value

    @property
    def binning(self) -> int:
        """How many of the camera's pixels a pixel of the cube spans each way."""
        return 2 if self.preview else 1

    def check_for_pairs(self) -> None:
        if self.method == AnyMethod.gap_tv or self.preset == SdipPreset.paper:
            option = '`method="gap-tv"`' if self.method == AnyMethod.gap_tv else '`preset="paper"`'
            raise InputError(f"{option} is for a coded frame. Leave it out for a pair.")
