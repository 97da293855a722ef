import pytest

from odis_rig.core.shown import short_text
from odis_rig.core.verdict import Finding, Verdict, describe_summary


@pytest.mark.parametrize(
    ("outcomes", "summary", "description"),
    [
        ({"light": "sound"}, "sound", "sound"),
        (
            {"light": "sound", "lamp": "cannot tell"},
            "no fault found (cannot tell: lamp)",
            "no fault found, but some checks cannot tell",
        ),
        (
            {"light": "warning", "motion": "warning", "series motion": "warning"},
            "warning (light, motion, series motion)",
            "warning (there is too little light; the scene moved between the frames)",
        ),
        (
            {"light": "warning", "clipping": "refused"},
            "refused (clipping)",
            "refused (parts of the frames are saturated)",
        ),
        ({"newer": "warning"}, "warning (newer)", "warning (newer)"),
    ],
)
def test_files_name_the_checks_and_people_read_the_faults(outcomes, summary, description):
    verdict = Verdict.of(Finding(check=check, outcome=one) for check, one in outcomes.items())
    assert (verdict.summary, verdict.description) == (summary, description)
    assert short_text("Cube", simulated=False, verdict=summary) == f"<Cube, verdict: {description}>"


@pytest.mark.parametrize("label", ["", "not checked", "warning"])
def test_another_label_stays_as_it_is(label):
    assert describe_summary(label) == label
