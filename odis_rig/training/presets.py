"""A training run's network, optics and schedule, and the presets for them."""

from enum import Enum
from typing import Annotated

from pydantic import Field

from odis_rig.core.architecture import (
    Architecture,
    CompactArchitecture,
    PaperArchitecture,
    TrainedOptics,
    wavelengths_of,
)
from odis_rig.core.bands import BENCHMARK_BANDS_NM
from odis_rig.core.values import Record


class Preset(str, Enum):
    compact = "compact"
    paper_2stg = "paper-2stg"
    paper_5stg = "paper-5stg"


class TrainingPlan(Record):
    architecture: Architecture
    optics: TrainedOptics = TrainedOptics()
    steps: Annotated[int, Field(ge=1, le=10_000_000)]
    batch_size: Annotated[int, Field(ge=1, le=256)] = 5
    """The batch size of each process."""
    learning_rate: Annotated[float, Field(gt=0, le=0.1)]
    crop_px: Annotated[int, Field(ge=16, le=1024, multiple_of=8)]
    """The height of a training scene."""
    examples: Annotated[int, Field(ge=1, le=100_000)] = 2000
    """How many pairs are solved for the compact network beforehand."""
    synthetic: Annotated[float, Field(ge=0, lt=1)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    @property
    def wavelengths_nm(self) -> tuple[float, ...]:
        return wavelengths_of(self.architecture, self.optics)

    @property
    def synthetic_share(self) -> float:
        """The share of synthetic training scenes, which prevent overfitting to a few cubes.

        The paper's networks follow its recipe, and so get none by default.
        """
        usual = 0.5 if isinstance(self.architecture, CompactArchitecture) else 0
        return usual if self.synthetic is None else self.synthetic


_PAPER_STEPS = 300 * 5000 // 5
"""300 epochs of 5000 crops, in batches of five."""

PRESETS = {
    Preset.compact: TrainingPlan(
        architecture=CompactArchitecture(), steps=2000, learning_rate=2e-3, crop_px=224
    ),
    Preset.paper_2stg: TrainingPlan(
        architecture=PaperArchitecture(),
        optics=TrainedOptics(paper_step_px=3),
        steps=_PAPER_STEPS,
        learning_rate=4e-4,
        crop_px=256,
    ),
    Preset.paper_5stg: TrainingPlan(
        architecture=PaperArchitecture(stages=5, wavelengths_nm=BENCHMARK_BANDS_NM),
        optics=TrainedOptics(paper_step_px=2),
        steps=_PAPER_STEPS,
        learning_rate=4e-4,
        crop_px=256,
    ),
}
FINE_TUNING_SHARE = 0.2
"""The share of a preset's learning rate that is used when training starts from trained weights."""
