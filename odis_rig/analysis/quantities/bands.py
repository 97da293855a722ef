"""The bands of a cube that are reliable enough to compute a quantity from."""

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
    """Whether a reference may include pixels that were not measured."""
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
        """Return the mask of the bands at a typed wavelength or range, and a name for them."""
        if not (chosen := bands_at(text, self.cube, usage) & self.used).any():
            raise InputError(f"The cube has no data in the bands at {text}. Choose others.")
        return chosen, span_of(chosen, self.cube)

    def require_level(self, subject: str) -> None:
        if self.normalised:
            raise InputError(
                f"{subject} needs the spectrum's level, which normalising removes. Leave out "
                "`normalise=`."
            )

    def require_reflectance(self, subject: str) -> None:
        self.require_level(subject)
        if (unit := self.cube.unit) is None:
            raise MissingOptionError(
                f"{subject} needs reflectance, but the cube does not state its unit. If it holds "
                'reflectance as a fraction, give `unit="reflectance"`.'
            )
        if unit != "reflectance":
            raise CalibrationError(
                f"{subject} needs reflectance, but the cube holds {unit}, with no white "
                "reference. Run `odis calibrate response`, or reconstruct the capture again with "
                "`white=AREA`."
            )
