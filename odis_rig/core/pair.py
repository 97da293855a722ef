"""A PAN frame and its dispersed frames, with all that reconstruction needs.

The paper's pair has one dispersed frame, and a sweep has several.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from pydantic import AwareDatetime, Field, NonNegativeFloat, PositiveInt

from odis_rig.core.calibration import Calibration
from odis_rig.core.camera import CameraSettings, DeviceInfo, Exposure
from odis_rig.core.plan import Plan
from odis_rig.core.shown import Shown, short_text
from odis_rig.core.values import Pixels, Record
from odis_rig.core.verdict import Verdict


class PlaneRecord(Record):
    """How the frame at one plane was taken."""

    position_mm: float
    heading: Literal[-1, 1] | None = None
    """The sign of the stage's last move. Version 1 has none: each plane came from the other."""
    exposures: tuple[Exposure, ...] = Field(min_length=1)
    """Several where the frame is their mean."""

    @property
    def instant(self) -> datetime:
        """The middle of the time that the frame shows."""
        first, last = self.exposures[0], self.exposures[-1]
        ended = last.started + timedelta(seconds=last.exposure_s)
        return first.started + (ended - first.started) / 2


class BracketRecord(Record):
    """How the frames of one exposure time were taken."""

    pan: PlaneRecord
    dispersed: PlaneRecord
    further: tuple[PlaneRecord, ...] = ()
    """A sweep's other dispersed frames."""

    @property
    def frames(self) -> tuple[PlaneRecord, ...]:
        """One for each dispersed frame."""
        return self.dispersed, *self.further


class SeriesPlace(Record):
    number: PositiveInt
    elapsed_s: NonNegativeFloat
    """When the pair was due, in recording time: the pause before a resumed run does not count."""
    began: AwareDatetime | None = None
    """The instant of the series' first PAN frame. Format versions 1 and 2 have none."""


class Acquisition(BracketRecord):
    """The records of the longest exposure, and all else that is known of a capture."""

    scene: str
    profile: str
    camera: DeviceInfo
    stage: DeviceInfo
    settings: CameraSettings
    simulated: bool
    odis_version: str
    plan: Plan | None = None
    series: SeriesPlace | None = None
    brackets: tuple[BracketRecord, ...] = ()
    """One for each of the pair's `brackets`."""
    following_pan: PlaneRecord | None = None

    @property
    def series_began(self) -> datetime:
        """The instant of the series' first capture, or of this one where it stands alone."""
        if self.series is None:
            return self.pan.instant
        return self.series.began or self.pan.instant - timedelta(seconds=self.series.elapsed_s)


@dataclass(frozen=True, eq=False, repr=False)
class Pair(Shown):
    """The frames have one size, except in the paper's layout, where `dispersed` is longer."""

    pan: Pixels
    dispersed: Pixels
    calibration: Calibration
    acquisition: Acquisition | None = None
    """None for frames from other software."""
    verdict: Verdict | None = None
    brackets: tuple[tuple[Pixels, ...], ...] = ()
    """For each of ever shorter exposures: PAN, then the dispersed frames."""
    following_pan: Pixels | None = None
    """In a series of pairs, the PAN frame taken after the dispersed one."""
    further: tuple[Pixels, ...] = ()
    """A sweep's other dispersed frames."""

    def __repr__(self) -> str:
        taken, (rows, columns) = self.acquisition, self.pan.shape
        return short_text(
            f"Pair of PAN and {len(self.frames)} dispersed, {columns} × {rows} px",
            f"scene {taken.scene!r}" if taken else None,
            simulated=bool(taken and taken.simulated),
            verdict=self.verdict.summary if self.verdict else None,
        )

    @property
    def frames(self) -> tuple[Pixels, ...]:
        """All dispersed frames, in the order of `acquisition.frames`."""
        return self.dispersed, *self.further
