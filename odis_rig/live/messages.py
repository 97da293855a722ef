"""What the page tells the user: one short text, and remedies that it shows as buttons."""

from dataclasses import dataclass
from typing import Literal

from odis_rig.acquire.station import StoppedError
from odis_rig.core.errors import DeviceError, MotionError, OdisError, Remedy, TravelError
from odis_rig.core.verdict import Finding, Verdict

Level = Literal["good", "note", "warning", "bad"]


@dataclass(frozen=True)
class Message:
    text: str
    remedies: tuple[Remedy, ...] = ()
    level: Level = "warning"
    details: str = ""
    """The page shows this only when the user clicks "Why?"."""

    @classmethod
    def of_error(cls, error: OdisError) -> "Message":
        level: Level = "note" if isinstance(error, StoppedError) else "bad"
        is_lost = isinstance(error, DeviceError) and not isinstance(
            error, TravelError | MotionError
        )
        return cls(error.cause, error.remedies or (Remedy.RECONNECT,) * is_lost, level)

    @classmethod
    def of_finding(cls, finding: Finding) -> "Message":
        level: Level = "bad" if finding.outcome == "refused" else "warning"
        return cls(finding.headline, finding.remedies, level, finding.evidence)

    @classmethod
    def of_verdict(cls, verdict: Verdict) -> "Message":
        """Return the verdict's most serious fault, or say that it has none."""
        if faults := verdict.faults:
            return cls.of_finding(faults[0])
        return cls("No fault was found.", level="good" if verdict.outcome == "sound" else "note")
