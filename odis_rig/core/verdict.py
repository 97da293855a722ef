"""What the checks found in a pair."""

from collections.abc import Iterable
from typing import Literal, get_args

from odis_rig.core.errors import Remedy
from odis_rig.core.values import Record

Outcome = Literal["sound", "cannot tell", "warning", "refused"]
_TELLING = ("cannot tell", "sound", "warning", "refused")
_MOVED = "The scene moved between the frames.", Remedy.CAPTURE_AGAIN
_FAULTS: dict[str, tuple[str, ...]] = {
    "black": ("The black level does not fit the frames.", Remedy.CALIBRATE_DARK),
    "calibration": ("The rig was not calibrated.", Remedy.CALIBRATE),
    "clipping": ("Parts of the frames are saturated.", Remedy.METER),
    "curve": ("The dispersion does not fit the frames.", Remedy.CALIBRATE_DISPERSION),
    "edges": (
        "The filter's edges are out of place.",
        Remedy.CALIBRATE_DISPERSION,
        Remedy.STATE_BAND,
    ),
    "identical": ("The frames show no dispersion.", Remedy.CAPTURE_AGAIN),
    "lamp": ("The light changed between the frames.", Remedy.CAPTURE_AGAIN),
    "light": ("There is too little light.", Remedy.METER),
    "measurable": ("The sample has no dark edges.", Remedy.ADD_CARDS),
    "motion": _MOVED,
    "series motion": _MOVED,
    "swap": ("The conjugate plane is not the sharper one.", Remedy.CALIBRATE_CONJUGATE),
    "sweep": ("A frame of the sweep does not fit the others.", Remedy.CAPTURE_AGAIN),
    "values": ("The frames hold invalid values.", Remedy.CAPTURE_AGAIN),
    "white reference": (
        "The light may have changed since the white reference.",
        Remedy.SAME_LIGHT,
        Remedy.CALIBRATE_RESPONSE,
    ),
}
"""For each check, its fault in a few words, and then its remedies."""


class Finding(Record):
    check: str
    outcome: Outcome
    message: str = ""
    """Its first sentence is the evidence."""

    @property
    def evidence(self) -> str:
        return self.message.partition(". ")[0].removesuffix(".") + "."

    @property
    def headline(self) -> str:
        """A warning or a refusal in a few words."""
        return _FAULTS[self.check][0] if self.check in _FAULTS else self.evidence

    @property
    def remedies(self) -> tuple[Remedy, ...]:
        return tuple(map(Remedy, _FAULTS.get(self.check, ())[1:]))


class Verdict(Record):
    findings: tuple[Finding, ...] = ()

    @classmethod
    def of(cls, findings: Iterable[Finding]) -> "Verdict":
        """With one finding for each check: a fault if any frame shows one, else the clearest."""
        kept: dict[str, Finding] = {}
        for finding in findings:
            rivals = kept.get(finding.check, finding), finding
            kept[finding.check] = max(rivals, key=lambda one: _TELLING.index(one.outcome))
        return cls(findings=tuple(kept.values()))

    def messages(self, outcome: Outcome) -> list[str]:
        return [finding.message for finding in self.findings if finding.outcome == outcome]

    @property
    def faults(self) -> list[Finding]:
        """The refusals, and then the warnings."""
        gravest_first = ("refused", "warning")
        return [one for outcome in gravest_first for one in self.findings if one.outcome == outcome]

    @property
    def outcome(self) -> Outcome:
        """The worst of the findings."""
        outcomes = (finding.outcome for finding in self.findings)
        return max(outcomes, key=get_args(Outcome).index, default="cannot tell")

    @property
    def summary(self) -> str:
        """A few words, such as "sound" or "warning (clipping)"."""
        outcome = self.outcome
        if outcome == "sound":
            return outcome
        checks = ", ".join(found.check for found in self.findings if found.outcome == outcome)
        if outcome == "cannot tell":
            return f"no fault found (cannot tell: {checks})"
        return f"{outcome} ({checks})"
