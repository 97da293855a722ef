"""A capture: a PAN frame and its dispersed frames, with all that reconstruction needs."""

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
    """How the frame at one plane was taken.

    Attributes
    ----------
    position_mm : float
        The stage position, in mm.
    heading : {-1, 1} or None
        The sign of the stage's last move. It is None in format version 1, where each plane was
        reached from the other.
    exposures : tuple of Exposure
        The exposures. If there are several, the frame is their mean.
    """

    position_mm: float
    heading: Literal[-1, 1] | None = None
    exposures: tuple[Exposure, ...] = Field(min_length=1)

    @property
    def instant(self) -> datetime:
        """The time halfway between the start of the first exposure and the end of the last."""
        first, last = self.exposures[0], self.exposures[-1]
        ended = last.started + timedelta(seconds=last.exposure_s)
        return first.started + (ended - first.started) / 2


class BracketRecord(Record):
    """How the frames of one exposure time were taken.

    Attributes
    ----------
    pan : PlaneRecord
        The record of the PAN frame.
    dispersed : PlaneRecord
        The record of the first dispersed frame.
    further : tuple of PlaneRecord
        The records of a sweep's other dispersed frames.
    """

    pan: PlaneRecord
    dispersed: PlaneRecord
    further: tuple[PlaneRecord, ...] = ()

    @property
    def frames(self) -> tuple[PlaneRecord, ...]:
        """The records of all dispersed frames, in the order of ``pair.frames``."""
        return self.dispersed, *self.further


class SeriesPlace(Record):
    """The position of a capture in its series.

    Attributes
    ----------
    number : int
        The capture's number, counted from 1.
    elapsed_s : float
        The scheduled start of the capture, in seconds since the series began. The pause before a
        resumed run does not count.
    began : datetime or None
        The time of the series' first PAN frame. It is None in format versions 1 and 2.
    """

    number: PositiveInt
    elapsed_s: NonNegativeFloat
    began: AwareDatetime | None = None


class Acquisition(BracketRecord):
    """How a capture was taken.

    Attributes
    ----------
    pan : PlaneRecord
        The record of the PAN frame, at the longest exposure time.
    dispersed : PlaneRecord
        The record of the first dispersed frame, at the longest exposure time.
    further : tuple of PlaneRecord
        The records of a sweep's other dispersed frames.
    scene : str
        The scene's label.
    profile : str
        The name of the rig's profile.
    camera : DeviceInfo
        The camera.
    stage : DeviceInfo
        The stage.
    settings : CameraSettings
        The camera's settings.
    simulated : bool
        Whether the capture came from the simulator.
    odis_version : str
        The version of the software that took the capture.
    plan : Plan or None
        What was requested, including the notes and the operator.
    series : SeriesPlace or None
        The capture's position in its series, if it belongs to one.
    brackets : tuple of BracketRecord
        The records of the shorter exposure times, in the order of ``pair.brackets``.
    following_pan : PlaneRecord or None
        The record of ``pair.following_pan``.
    """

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
    following_pan: PlaneRecord | None = None

    @property
    def series_began(self) -> datetime:
        """The time of the series' first capture, or of this capture if it is not in a series."""
        if self.series is None:
            return self.pan.instant
        return self.series.began or self.pan.instant - timedelta(seconds=self.series.elapsed_s)


@dataclass(frozen=True, eq=False, repr=False)
class Pair(Shown):
    """A capture: the raw frames for one cube, with their calibration.

    This class holds both pairs and sweeps. `capture_pair`, `load_pair` and `read_foreign_pair`
    return it, and `reconstruct_pair` computes its cube.

    Attributes
    ----------
    pan : ndarray of shape (rows, columns)
        The PAN frame, in DN, with no correction.
    dispersed : ndarray of shape (rows, columns)
        The first dispersed frame, in DN. It has the size of `pan`, except that frames from other
        software can be longer along the dispersion.
    calibration : Calibration
        The calibration that applies to these frames.
    acquisition : Acquisition or None
        How the frames were taken. It is None for frames from other software.
    verdict : Verdict or None
        The results of the checks at the time of the capture.
    brackets : tuple of tuple of ndarray
        The frames of each shorter exposure time, longest first: PAN, then the dispersed frames.
    following_pan : ndarray of shape (rows, columns), or None
        In a series of pairs, the PAN frame that was taken after the dispersed frame. It lets
        reconstruction correct for motion.
    further : tuple of ndarray
        A sweep's other dispersed frames.

    Examples
    --------
    >>> pair.pan.shape, len(pair.frames)
    ((128, 128), 1)
    """

    pan: Pixels
    dispersed: Pixels
    calibration: Calibration
    acquisition: Acquisition | None = None
    verdict: Verdict | None = None
    brackets: tuple[tuple[Pixels, ...], ...] = ()
    following_pan: Pixels | None = None
    further: tuple[Pixels, ...] = ()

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
        """All dispersed frames, each of shape (rows, columns), in DN: `dispersed`, `further`."""
        return self.dispersed, *self.further
