"""The optics section of a profile."""

from pydantic import ValidationError

from odis_rig.core.bands import PAPER_BANDS, Bands, parse_bands
from odis_rig.core.errors import InputError
from odis_rig.core.glasses import PAPER_GLASSES, Glasses, usual_glasses
from odis_rig.core.values import Record


class Optics(Record):
    """The wavelength bands and the prism of a rig, as its profile gives them.

    Attributes
    ----------
    wavelengths : Bands
        The rig's bands. The default is 450 to 650 nm in steps of 10 nm.
    glasses : (str, str) or None
        The prism's crown and flint glass, such as ``("N-BK7", "F2")``. None means K9 and ZF88, as
        in the ODIS paper, for 450 to 650 nm. For any other range, it means that they are unknown.
    """

    wavelengths: Bands = PAPER_BANDS
    glasses: Glasses | None = None

    @property
    def is_papers(self) -> bool:
        """Whether the range and the glasses are those of the ODIS paper. The step can differ."""
        in_its_range = self.wavelengths.ends_nm == PAPER_BANDS.ends_nm
        return in_its_range and self.glasses in (None, PAPER_GLASSES)

    @property
    def likely_glasses(self) -> tuple[str, str]:
        """The crown and the flint glass, or a usual choice for the range if they are unknown."""
        return self.glasses or usual_glasses(self.wavelengths)


PAPER_OPTICS = Optics()


def parse_optics(wavelengths: str | None, glasses: str | None) -> Optics:
    bands = PAPER_BANDS if wavelengths is None else parse_bands(wavelengths)
    try:
        return Optics.model_validate({"wavelengths": bands, "glasses": glasses})
    except ValidationError as error:
        fault = error.errors()[0]["ctx"]["error"]
        raise InputError(f"Cannot use `glasses=` {str(glasses)[:40]!r}: {fault}.") from None
