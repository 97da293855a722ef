"""What a profile says of a rig's optics."""

from pydantic import ValidationError

from odis_rig.core.bands import PAPER_BANDS, Bands, parse_bands
from odis_rig.core.errors import InputError
from odis_rig.core.glasses import PAPER_GLASSES, Glasses, usual_glasses
from odis_rig.core.values import Record


class Optics(Record):
    wavelengths: Bands = PAPER_BANDS
    glasses: Glasses | None = None
    """Of the prism. None stands for the paper's in its own range, and elsewhere for unknown."""

    @property
    def is_papers(self) -> bool:
        """Whether the range and the prism are those of the paper, at any step."""
        in_its_range = self.wavelengths.ends_nm == PAPER_BANDS.ends_nm
        return in_its_range and self.glasses in (None, PAPER_GLASSES)

    @property
    def likely_glasses(self) -> tuple[str, str]:
        return self.glasses or usual_glasses(self.wavelengths)


PAPER_OPTICS = Optics()


def parse_optics(wavelengths: str | None, glasses: str | None) -> Optics:
    bands = PAPER_BANDS if wavelengths is None else parse_bands(wavelengths)
    try:
        return Optics.model_validate({"wavelengths": bands, "glasses": glasses})
    except ValidationError as error:
        fault = error.errors()[0]["ctx"]["error"]
        raise InputError(f"Cannot use `glasses=` {str(glasses)[:40]!r}: {fault}.") from None
