"""What every quantity starts from: the bands of a cube that can be relied on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from odis_rig.analysis.wavelengths import bands_at, span_of
from odis_rig.core.errors import CalibrationError, InputError, MissingOptionError
from odis_rig.core.values import Floats, Mask
from odis_rig.files.cubes import AnyCube


@dataclass(frozen=True, eq=False)
class UsableBands:
    cube: AnyCube
    used: Mask
    inferred: bool
    """Whether a reference may take in pixels that were not measured."""
    notes: tuple[str, ...] = ()
    normalised: str | None = None
    """What each spectrum was divided by."""

    @property
    def wavelengths_nm(self) -> Floats:
        return self.cube.wavelengths_nm[self.used]

    @property
    def unit(self) -> str:
        return self.cube.full_unit + (f" over its {self.normalised}" if self.normalised else "")

    def narrowed(self, used: Mask, notes: Sequence[str] = ()) -> "UsableBands":
        return replace(self, used=self.used & used, notes=(*self.notes, *notes))

    def at(self, text: str, usage: str) -> tuple[Mask, str]:
        """Which of the cube's bands a typed wavelength or range means, and their name."""
        if not (chosen := bands_at(text, self.cube, usage) & self.used).any():
            raise InputError(f"The cube has no data in the bands at {text}. Choose others.")
        return chosen, span_of(chosen, self.cube)

    def require_level(self, subject: str) -> None:
        if self.normalised:
            raise InputError(f"{subject} needs the spectrum's level. Leave out `normalise=`.")

    def require_reflectance(self, subject: str) -> None:
        self.require_level(subject)
        if (unit := self.cube.unit) is None:
            raise MissingOptionError(
                f"{subject} needs reflectance, and the cube does not say what it holds. If it is "
                'that, as a fraction, say so with `unit="reflectance"`.'
            )
        if unit != "reflectance":
            raise CalibrationError(
                f"{subject} needs reflectance, and the cube holds {unit}, with no white reference. "
                "Run `odis calibrate response`, or reconstruct it again with `white=AREA`."
            )
