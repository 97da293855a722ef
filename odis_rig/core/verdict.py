"""The results of the checks on a capture."""

import re
from collections.abc import Iterable
from typing import Literal, get_args

from odis_rig.core.errors import Remedy
from odis_rig.core.values import Record

Outcome = Literal["sound", "cannot tell", "warning", "refused"]
_LEAST_INFORMATIVE_FIRST = ("cannot tell", "sound", "warning", "refused")
_MOVED = "The scene moved between the frames.", Remedy.CAPTURE_AGAIN
# For each check: a short sentence that names its fault, and then its remedies.
_FAULTS: dict[str, tuple[str, ...]] = {
    "black": ("The black level does not fit the frames.", Remedy.CALIBRATE_DARK),
    "calibration": ("The rig was not calibrated.", Remedy.CALIBRATE),
    "clipping": ("Parts of the frames are saturated.", Remedy.METER),
    "curve": ("The dispersion curve does not fit the frames.", Remedy.CALIBRATE_DISPERSION),
    "edges": (
        "The filter's edges are not at their expected wavelengths.",
        Remedy.CALIBRATE_DISPERSION,
        Remedy.STATE_BAND,
    ),
    "identical": ("The frames show no dispersion.", Remedy.CAPTURE_AGAIN),
    "lamp": ("The light changed between the frames.", Remedy.CAPTURE_AGAIN),
    "light": ("There is too little light.", Remedy.METER),
    "measurable": ("The sample or a bright background crosses the whole frame.", Remedy.ADD_CARDS),
    "motion": _MOVED,
    "series motion": _MOVED,
    "swap": ("The dispersed frame is sharper than the PAN frame.", Remedy.CALIBRATE_CONJUGATE),
    "sweep": ("A frame of the sweep does not fit the others.", Remedy.CAPTURE_AGAIN),
    "values": ("The frames hold invalid values.", Remedy.CAPTURE_AGAIN),
    "white reference": (
        "The light may have changed since the white reference.",
        Remedy.SAME_LIGHT,
        Remedy.CALIBRATE_RESPONSE,
    ),
}


class Finding(Record):
    """The result of one check on a capture.

    Attributes
    ----------
    check : str
        The name of the check, such as ``"clipping"``.
    outcome : {"sound", "cannot tell", "warning", "refused"}
        ``"cannot tell"`` means that the scene gave the check too little information. It is not a
        fault. A capture with a warning gives a cube, and a refused capture does not.
    message : str
        What the check found and what to do about it. It is usually empty for a sound outcome.
    """

    check: str
    outcome: Outcome
    message: str = ""

    @property
    def evidence(self) -> str:
        """The first sentence of `message`, which says what the check found."""
        return self.message.partition(". ")[0].removesuffix(".") + "."

    @property
    def headline(self) -> str:
        """A short sentence that names the fault. It applies only to a warning or a refusal."""
        return _FAULTS[self.check][0] if self.check in _FAULTS else self.evidence

    @property
    def remedies(self) -> tuple[Remedy, ...]:
        """The actions that can fix this check's fault, as values that a program can read."""
        return tuple(map(Remedy, _FAULTS.get(self.check, ())[1:]))


class Verdict(Record):
    """The results of all checks on a capture.

    A capture is checked when it is taken, and again when it is reconstructed. The results are
    ``pair.verdict`` and ``cube.metadata.verdict``.

    Attributes
    ----------
    findings : tuple of Finding
        One finding for each check that ran. After a refusal, the later checks do not run.

    Examples
    --------
    >>> for finding in cube.metadata.verdict.findings[:2]:
    ...     print(finding.check, finding.outcome)
    clipping sound
    light sound
    """

    findings: tuple[Finding, ...] = ()

    @classmethod
    def of(cls, findings: Iterable[Finding]) -> "Verdict":
        """Combine findings into a verdict with one finding for each check.

        Parameters
        ----------
        findings : iterable of Finding
            The findings. A check can have several, such as one for each frame.

        Returns
        -------
        Verdict
            For each check, a refusal comes first, then a warning, then ``"sound"``.
        """
        kept: dict[str, Finding] = {}
        for finding in findings:
            both = kept.get(finding.check, finding), finding
            kept[finding.check] = max(
                both, key=lambda one: _LEAST_INFORMATIVE_FIRST.index(one.outcome)
            )
        return cls(findings=tuple(kept.values()))

    def messages(self, outcome: Outcome) -> list[str]:
        """Return the messages of the findings that have one outcome.

        Parameters
        ----------
        outcome : {"sound", "cannot tell", "warning", "refused"}
            The outcome to select.

        Returns
        -------
        list of str
            The messages, in the order of `findings`.
        """
        return [finding.message for finding in self.findings if finding.outcome == outcome]

    @property
    def faults(self) -> list[Finding]:
        """The findings that are refusals, followed by those that are warnings."""
        worst_first = ("refused", "warning")
        return [one for outcome in worst_first for one in self.findings if one.outcome == outcome]

    @property
    def outcome(self) -> Outcome:
        """The worst outcome. From best to worst: sound, cannot tell, warning, refused."""
        outcomes = (finding.outcome for finding in self.findings)
        return max(outcomes, key=get_args(Outcome).index, default="cannot tell")

    @property
    def summary(self) -> str:
        """The outcome and its checks, as exports store them: ``"warning (clipping)"``."""
        outcome = self.outcome
        if outcome == "sound":
            return outcome
        checks = ", ".join(found.check for found in self.findings if found.outcome == outcome)
        if outcome == "cannot tell":
            return f"no fault found (cannot tell: {checks})"
        return f"{outcome} ({checks})"

    @property
    def description(self) -> str:
        """The verdict in plain words: ``"warning (parts of the frames are saturated)"``."""
        return describe_summary(self.summary)


def describe_summary(summary: str) -> str:
    """Put a `Verdict.summary`, such as a cube's verdict label, into plain words.

    Any other text is returned unchanged.
    """
    if summary.startswith("no fault found ("):
        return "no fault found, but some checks cannot tell"
    if not (match := re.fullmatch(r"(warning|refused) \((.+)\)", summary)):
        return summary
    faults = dict.fromkeys(map(_fault_clause, match[2].split(", ")))
    return f"{match[1]} ({'; '.join(faults)})"


def _fault_clause(check: str) -> str:
    if check not in _FAULTS:
        return check
    sentence = _FAULTS[check][0]
    return sentence[0].lower() + sentence[1:-1]
