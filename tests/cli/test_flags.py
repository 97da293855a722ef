import re
from pathlib import Path

import pytest
import typer

import odis_rig
from odis_rig.cli.flags import with_flags
from odis_rig.cli.tree import app

PACKAGE = Path(odis_rig.__file__).parent
LIBRARY = [path for path in PACKAGE.rglob("*.py") if path.relative_to(PACKAGE).parts[0] != "cli"]


def flags_of(command):
    flags = {flag for option in command.params for flag in option.opts}
    return flags.union(*map(flags_of, getattr(command, "commands", {}).values()))


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Give `black_level_dn=`.", "Give --black-level."),
        ("Add `overwrite=True`, or `step_px=3`.", "Add --overwrite, or --step 3."),
        ('Choose `method="sdip"`. Run `odis init`.', "Choose --method sdip. Run `odis init`."),
    ],
)
def test_options_are_shown_as_flags(message, shown):
    assert with_flags(message) == shown


def test_every_option_that_the_library_names_has_a_flag():
    text = "\n".join(path.read_text(encoding="utf-8") for path in LIBRARY)
    text = re.sub(r'(?s)""".*?"""', "", text)
    named = {with_flags(f"`{name}=`") for name in re.findall(r"`([a-z][a-z_]*)=", text)}
    assert named - flags_of(typer.main.get_command(app)) == set()


def test_library_code_names_no_flag():
    flags = flags_of(typer.main.get_command(app))
    named = {
        (path.name, flag)
        for path in LIBRARY
        for flag in re.findall(r"(?<![\w-])--[a-z][a-z-]*", path.read_text(encoding="utf-8"))
        if flag in flags and path.parent.name != "live"
    }
    assert named == set()
