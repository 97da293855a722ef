import re
from pathlib import Path

import odis_rig
from odis_rig.core.errors import InputError, Remedy
from odis_rig.core.verdict import Finding
from odis_rig.live.messages import Message

PACKAGE = Path(odis_rig.__file__).parent


def test_the_page_shows_the_cause_and_a_script_also_gets_the_advice():
    error = InputError("It is dim.", advice="Pass `average=4`.", remedies=[Remedy.METER])
    assert str(error) == "It is dim. Pass `average=4`."
    assert Message.of_error(error) == Message("It is dim.", (Remedy.METER,), "bad")


def test_every_remedy_has_its_label_in_the_page():
    script = (PACKAGE / "live" / "page" / "messages.js").read_text(encoding="utf-8")
    labelled = set(re.findall(r'(?m)^  "?([a-z-]+)"?: "', script))
    assert {remedy.value for remedy in Remedy} <= labelled


def test_every_check_has_a_short_headline_and_a_remedy():
    sources = [*(PACKAGE / "quality").glob("*.py"), *(PACKAGE / "reconstruct").glob("*.py")]
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    checks = set(re.findall(r'(?:check=|_CHECK = )"([a-z ]+)"', text))
    assert len(checks) > 10
    for check in checks:
        finding = Finding(check=check, outcome="warning", message="It is 1.5 px. Use `dark=`.")
        message = Message.of_finding(finding)
        assert (message.details, bool(message.remedies)) == ("It is 1.5 px.", True), check
        assert len(message.text.split()) <= 10
