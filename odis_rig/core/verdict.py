"""What the checks found in a pair."""

from collections.abc import Iterable
from typing import Literal, get_args

from odis_rig.core.values import Record

Outcome = Literal["sound", "cannot tell", "warning", "refused"]
_TELLING = ("cannot tell", "sound", "warning", "refused")


class Finding(Record):
    check: str
    outcome: Outcome
    message: str = ""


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
