import ast
import re
from pathlib import Path

import pytest

import odis_rig
from odis_rig.live import wording
from odis_rig.live.wording import in_page_words

PAGE = (Path(wording.__file__).with_name("page") / "index.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("advice", "worded"),
    [
        ("Move it, or choose another `output=`, or pass `overwrite=True`.", "Move it."),
        ("Dim it, or capture with `exposure_s='auto'` or `brackets=`.", "Dim it, or press “Auto”."),
        ("Dim it, or capture with `brackets=`.", "Dim it."),
        ("Check `black_level=`; on a rig, run `odis init`.", "On a rig, run `odis init`."),
        ("Choose `planes=5` or fewer, or a longer `travel_mm=`.", "Choose 5 planes or fewer."),
        ("Use `calibration='latest'`, or pass `sensor_signal=True`.", "Tick “Sensor signal”."),
        ("Free it, choose another `output=`, or take less.", "Free it, or take less."),
        ("Run it, then reconstruct with `calibration='latest'`.", "Run it, then capture again."),
        ("`max_angle_deg=` sets that limit. It is 1.5 px.", "It is 1.5 px."),
    ],
)
def test_advice_names_the_page_s_controls_and_no_other_option(advice, worded):
    assert in_page_words(f"The cause. {advice}") == f"The cause. {worded}"


def test_a_cause_is_kept_even_where_it_is_an_option():
    assert (
        in_page_words("`time_limit_s=` must be above zero.") == "time limit s must be above zero."
    )


def test_the_library_s_messages_only_point_to_controls_that_the_page_has():
    package = Path(odis_rig.__file__).parent
    texts = [
        node.value
        for part in ("acquire", "analysis", "core", "files", "quality", "reconstruct", "rig")
        for path in (package / part).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and re.search(r"`\w+=[^`\n]*`", str(node.value))
    ]
    assert len(texts) > 50
    for text in texts:
        worded = in_page_words(text)
        assert not re.search(r"`\w+=[^`\n]*`|(?<![\w-])--[a-z]", worded)
        assert all(control in PAGE for control in re.findall("“(.*?)”", worded)), worded
