"""The ways to reconstruct a cube."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import Any

from odis_rig.core.bands import Bands
from odis_rig.core.errors import InputError
from odis_rig.core.user_methods import is_reference, offered_methods
from odis_rig.core.values import check_fields

SHIPPED_RANGE_NM = (400, 700)
"""Bands inside it are solved better with the shipped network than without."""
_SEED_LIMIT = 2**32


class Method(str, Enum):
    """The package's own."""

    auto = "auto"
    pdaun = "pdaun"
    guided = "guided"
    sdip = "sdip"
    gap_tv = "gap-tv"
    """For a coded frame only."""


class SdipPreset(str, Enum):
    tuned = "tuned"
    paper = "paper"


@dataclass(frozen=True)
class Solver:
    """A method and its settings."""

    method: Method | str | Callable[..., Any] = Method.auto
    """auto is pdaun where a network serves the bands, and else guided. A method of your own is a
    function of an `InverseProblem`, its "package.module:function", or the name of its entry point.
    """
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
        if self.is_users and not (callable(self.method) or is_reference(self.method)):
            choices = ", ".join([*Method, *offered_methods()])
            raise InputError(
                f"There is no method {self.method!r}. Choose one of: {choices}. For a function of "
                "your own, write package.module:function."
            )
        if self.preset not in list(SdipPreset):
            raise InputError(
                f"There is no preset {self.preset!r}. Choose one of: {', '.join(SdipPreset)}."
            )
        check_fields(self)
        chosen = "`preview=True`" if self.preview else f'`method="{self.name}"`'
        is_trained = self.method in (Method.auto, Method.pdaun)
        if self.model is not None and (self.preview or not is_trained):
            raise InputError(f"{chosen} uses no trained network. Leave out it or `model=`.")
        if self.preview and self.is_users:
            raise InputError(
                f'{chosen} always uses guided. Leave out it or `method="{self.name}"`.'
            )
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
    def is_users(self) -> bool:
        return self.method not in list(Method)

    @property
    def name(self) -> str:
        if callable(method := self.method):
            return f"{method.__module__}:{getattr(method, '__name__', type(method).__name__)}"
        return method if self.is_users else Method(method).value

    @property
    def binning(self) -> int:
        """How many of the camera's pixels a pixel of the cube spans each way."""
        return 2 if self.preview else 1

    def for_bands(self, bands: Bands) -> "Solver":
        """With the method that will run. Refuses the shipped network where it does not serve."""
        low_nm, high_nm = SHIPPED_RANGE_NM
        has_network = self.model is not None or low_nm <= bands.first_nm < bands.last_nm <= high_nm
        if self.preview or (self.method == Method.auto and not has_network):
            return replace(self, method=Method.guided)
        if self.method == Method.pdaun and not has_network:
            raise InputError(
                f"The shipped network is for bands between {low_nm} and {high_nm} nm, and these "
                f'are {bands.description}. Use `method="guided"`, or make a `model=` for them with '
                "`odis train`."
            )
        return replace(self, method=Method.pdaun) if self.method == Method.auto else self

    def note_for(self, bands: Bands) -> str | None:
        """Says so where the default is not the shipped network."""
        if self.preview or self.method != Method.auto or self.for_bands(bands).name == Method.pdaun:
            return None
        return (
            f"The method is guided, because the shipped network is not for {bands.description}. "
            "`odis train` makes a model for them."
        )

    def check_for_pairs(self) -> None:
        if self.method == Method.gap_tv or self.preset == SdipPreset.paper:
            option = '`method="gap-tv"`' if self.method == Method.gap_tv else '`preset="paper"`'
            raise InputError(f"{option} is for a coded frame. Leave it out for a pair.")
