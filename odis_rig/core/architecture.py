"""Which network a set of weights belongs to, and which optics it was trained for."""

from typing import Annotated, Literal

from pydantic import Field

from odis_rig.core.bands import PAPER_BANDS, Bands
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.values import Record


class CompactArchitecture(Record):
    """The shipped network, which corrects the guided solver's result on a coarse grid."""

    family: Literal["compact"] = "compact"
    stages: Annotated[int, Field(ge=1, le=10)] = 2
    width: Annotated[int, Field(ge=8, le=128, multiple_of=8)] = 32


class PaperArchitecture(Record):
    """The paper's network, which starts from the frames and works on every band and pixel."""

    family: Literal["paper"] = "paper"
    stages: Annotated[int, Field(ge=1, le=10)] = 2
    wavelengths_nm: Annotated[tuple[float, ...], Field(min_length=2, max_length=64)] = (
        PAPER_BANDS.centres_nm
    )
    pcg_iterations: Annotated[int, Field(ge=1, le=100)] = 10
    # False selects plain conjugate gradients.
    preconditioned: bool = True
    # False replaces DADC with a depth-wise convolution.
    dadc: bool = True


Architecture = Annotated[CompactArchitecture | PaperArchitecture, Field(discriminator="family")]


class TrainedOptics(Record):
    """The optics of the training data. Without a curve or a step, the curves were random."""

    # A rig's curve. Light from outside the field reaches the sensor.
    dispersion: Dispersion | None = None
    # The paper's layout has a whole number of pixels per band, and no light outside the field.
    paper_step_px: Annotated[int, Field(ge=1, le=8)] | None = None
    read_noise_e: Annotated[float, Field(ge=0)] | None = None
    # None means all light levels.
    lux: Annotated[float, Field(gt=0)] | None = None
    bands: Bands = PAPER_BANDS


def wavelengths_of(architecture: Architecture, optics: TrainedOptics) -> tuple[float, ...]:
    """A paper-sized network has a channel for each band. The compact one takes any number."""
    if isinstance(architecture, PaperArchitecture):
        return architecture.wavelengths_nm
    return optics.bands.centres_nm
