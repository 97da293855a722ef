"""What an evaluation found."""

from collections.abc import Callable, Sequence
from statistics import fmean, median
from typing import Literal, TypeVar

from pydantic import computed_field

from odis_rig import __version__
from odis_rig.analysis.coverage import coverage, interval_ratios
from odis_rig.analysis.metrics import lit_pixels, mean_spectral_angle_deg, psnr_db, ssim
from odis_rig.core.cube import Cube
from odis_rig.core.values import Floats, Record
from odis_rig.files.cubes.data_sets import Scene

_Figures = TypeVar("_Figures", bound=Record)


class Scores(Record):
    psnr_db: float
    ssim: float
    sam_deg: float

    @classmethod
    def of(
        cls, bands: Floats, truth: Floats, peak: float | None = None, lit_share: float = 0.05
    ) -> "Scores":
        return cls(
            psnr_db=psnr_db(bands, truth, peak),
            ssim=ssim(bands, truth, peak),
            sam_deg=mean_spectral_angle_deg(bands, truth, lit_share),
        )


class Claims(Record):
    """What a cube says of itself, over the lit pixels."""

    coverage: float
    """The share of the true values within the 90% intervals of the expected error."""
    measured_share: float

    @classmethod
    def of(cls, cube: Cube, truth: Floats) -> "Claims | None":
        if cube.expected_error is None or cube.measured is None:
            return None
        return cls(
            coverage=coverage(interval_ratios(cube.bands, cube.expected_error, truth)),
            measured_share=float(cube.measured[lit_pixels(truth)].mean()),
        )


class SceneFacts(Record):
    name: str
    rows: int
    columns: int
    binning: int
    simulated: bool

    @classmethod
    def of(cls, scene: Scene) -> "SceneFacts":
        _, rows, columns = scene.bands.shape
        return cls(
            name=scene.name,
            rows=rows,
            columns=columns,
            binning=scene.binning,
            simulated=scene.simulated,
        )


class Candidate(Record):
    """A method or a camera. The stored format calls it an entrant."""

    name: str
    model: str | None = None
    """The network's name and checksum."""
    parameters: int | None = None
    gflops: float | None = None


class Trial(Record):
    scene: str
    lux: float | None
    """None for frames with no noise."""
    entrant: str
    seconds: float
    scores: Scores | None = None
    claims: Claims | None = None
    refusal: str | None = None
    """Why there are no scores."""
    warnings: tuple[str, ...] = ()


class Mean(Record):
    lux: float | None
    entrant: str
    scores: Scores | None
    """None where a scene was refused, since a mean of the others would not be comparable."""
    claims: Claims | None
    refused: int
    median_seconds: float | None


TrialListener = Callable[[Trial, int], None]
"""Is told each trial as it ends, and how many there are in all."""


class Evaluation(Record):
    format: Literal["odis evaluation"] = "odis evaluation"
    version: Literal[1] = 1
    odis_version: str = __version__
    simulated: Literal[True] = True
    """The frames are rendered, also where the scenes are real."""
    protocol: Literal["rig", "paper", "systems"]
    seed: int
    scenes: tuple[SceneFacts, ...]
    lux: tuple[float | None, ...]
    entrants: tuple[Candidate, ...]
    notes: tuple[str, ...]
    """What was assumed, and what the figures mean."""
    trials: tuple[Trial, ...]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def means(self) -> list[Mean]:
        """Over the scenes."""
        return [self.mean(lux, one.name) for lux in self.lux for one in self.entrants]

    def mean(self, lux: float | None, entrant: str) -> Mean:
        trials = [one for one in self.trials if (one.lux, one.entrant) == (lux, entrant)]
        seconds = [one.seconds for one in trials if one.scores]
        return Mean(
            lux=lux,
            entrant=entrant,
            scores=_mean(Scores, [one.scores for one in trials]),
            claims=_mean(Claims, [one.claims for one in trials]),
            refused=len(trials) - len(seconds),
            median_seconds=median(seconds) if seconds else None,
        )


def _mean(kind: type[_Figures], records: Sequence[_Figures | None]) -> _Figures | None:
    if None in records:
        return None
    means = {name: fmean(getattr(one, name) for one in records) for name in kind.model_fields}
    return kind(**means)
