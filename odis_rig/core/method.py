"""The reconstruction methods and their settings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import Any

from odis_rig.core.bands import Bands
from odis_rig.core.errors import InputError
from odis_rig.core.user_methods import is_reference, offered_methods
from odis_rig.core.values import check_fields

# The shipped network improves the result only for bands inside this range.
SHIPPED_RANGE_NM = (400, 700)
_SEED_LIMIT = 2**32


class Method(str, Enum):
    """The built-in methods. ``"gap-tv"`` is only for a coded frame."""

    auto = "auto"
    pdaun = "pdaun"
    guided = "guided"
    sdip = "sdip"
    gap_tv = "gap-tv"


class SdipPreset(str, Enum):
    tuned = "tuned"
    paper = "paper"


@dataclass(frozen=True)
class Solver:
    """A reconstruction method and its settings.

    Parameters
    ----------
    method : str or callable, optional
        One of these:

        - ``"auto"`` (the default): ``"pdaun"`` if the bands lie between 400 and 700 nm or you give
          a `model`, and ``"guided"`` otherwise.
        - ``"pdaun"``: the guided solver, corrected by a trained network.
        - ``"guided"``: the guided solver alone, which needs no training.
        - ``"sdip"``: Fama-SDIP, which is slower and needs no training.
        - ``"gap-tv"``: the GAP-TV baseline, for a coded frame only.
        - Your own method: a function that takes an `InverseProblem`, its name as
          ``"package.module:function"``, or the name of an entry point in the group
          ``odis_rig.methods``.
    preview : bool, optional
        Compute a quick cube at half the resolution. A preview always uses the guided solver.
    model : str or Path, optional
        A file of weights from `train_model` or ``odis train``. The default is the shipped model.
    device : str, optional
        ``"cpu"``, ``"cuda"`` or ``"cuda:N"``. The default, ``"auto"``, uses a CUDA GPU if there is
        one.
    preset : {"tuned", "paper"}, optional
        The settings of ``"sdip"``. ``"paper"`` selects the published ones, for a coded frame only.
    seed : int, optional
        The random seed of ``"sdip"``, from 0 to ``2**32 - 1``.
    time_limit_s : float, optional
        The time that ``"sdip"`` may take for each cube, in seconds. By default there is no limit.

    Raises
    ------
    OdisError
        If the method is unknown, or a setting is invalid or does not apply to the method.

    Notes
    -----
    Your own method must return a tensor or an array of shape (bands, rows, columns), in the unit of
    the frames. A leading axis of length 1 is allowed. Negative values are set to zero, and then the
    flat field and the white reference are applied. The guided solver also runs. It gives the cube's
    ``measured`` map and its expected error, which is increased by the difference between the two
    cubes.

    A module is searched for in the installed packages, and then in the current folder. A cube
    records only the name of your method, and no file can make ``odis`` load code.

    Examples
    --------
    >>> odis.Solver("guided").name
    'guided'
    >>> odis.Solver(preview=True).binning
    2
    """

    method: Method | str | Callable[..., Any] = Method.auto
    preview: bool = False
    model: Path | str | None = None
    device: str = "auto"
    preset: SdipPreset | str = SdipPreset.tuned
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
            raise InputError(f"{chosen} uses no trained network. Leave out either it or `model=`.")
        if self.preview and self.is_users:
            raise InputError(
                f'{chosen} always uses guided. Leave out either it or `method="{self.name}"`.'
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
        """Whether the method is your own, not a built-in one."""
        return self.method not in list(Method)

    @property
    def name(self) -> str:
        """The method's name, as a cube's metadata records it."""
        if callable(method := self.method):
            return f"{method.__module__}:{getattr(method, '__name__', type(method).__name__)}"
        return method if self.is_users else Method(method).value

    @property
    def binning(self) -> int:
        """The number of PAN pixels along each side of a cube's pixel: 2 for a preview, else 1."""
        return 2 if self.preview else 1

    def for_bands(self, bands: Bands) -> "Solver":
        """Choose the method that will run for a rig's bands.

        Parameters
        ----------
        bands : Bands
            The rig's bands.

        Returns
        -------
        Solver
            The same settings, with ``"auto"`` replaced by ``"pdaun"`` or ``"guided"``.

        Raises
        ------
        OdisError
            If ``"pdaun"`` has no `model`, and the bands are not between 400 and 700 nm.
        """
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
        """Return a note if ``"auto"`` cannot use the shipped network for a rig's bands.

        Parameters
        ----------
        bands : Bands
            The rig's bands.

        Returns
        -------
        str or None
            The note for the user, or None if there is nothing to report.
        """
        if self.preview or self.method != Method.auto or self.for_bands(bands).name == Method.pdaun:
            return None
        return (
            f"The method is guided, because the shipped network is not for {bands.description}. "
            "`odis train` makes a model for them."
        )

    def check_for_pairs(self) -> None:
        """Check that these settings can reconstruct a pair or a sweep.

        Raises
        ------
        OdisError
            If the method or the preset is only for a coded frame.
        """
        if self.method == Method.gap_tv or self.preset == SdipPreset.paper:
            option = '`method="gap-tv"`' if self.method == Method.gap_tv else '`preset="paper"`'
            raise InputError(f"{option} is for a coded frame. Leave it out for a pair or a sweep.")
