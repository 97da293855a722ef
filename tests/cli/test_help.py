import re
import shlex

import pytest
import typer

from odis_rig.cli.tree import app

ROOT = typer.main.get_command(app)
TYPE_NAME = re.compile(r"<[^>\n]*>|\b(BOOLEAN|INTEGER|FLOAT|PATH|RANGE|None|True|False|list\[)")


def walk(command, name="odis"):
    yield pytest.param(name, command, id=name)
    for word, inner in getattr(command, "commands", {}).items():
        if not inner.hidden:
            yield from walk(inner, f"{name} {word}")


every_command = pytest.mark.parametrize(("name", "command"), list(walk(ROOT)))


@every_command
def test_each_help_has_a_summary_a_description_and_examples_that_parse(name, command):
    summary, *description = command.help.split("\n\n")
    assert summary.endswith(".")
    assert len(summary) <= 64
    assert description
    title, *examples = command.epilog.split("\n\n")
    assert title == "Examples:"
    assert examples
    for example in examples:
        assert example.startswith(name)
        words, meant = shlex.split(example)[1:], ROOT
        while words and words[0] in getattr(meant, "commands", {}):
            meant = meant.commands[words.pop(0)]
        meant.make_context(name, words)


@every_command
def test_each_parameter_has_a_sentence_and_names_its_value(name, command):
    for parameter in command.params:
        assert re.fullmatch(r"[A-Z].*\.", parameter.help or ""), parameter.name
        assert bool(parameter.metavar) != getattr(parameter, "is_flag", False), parameter.name


@every_command
@pytest.mark.parametrize("columns", [80, 100])
def test_help_shows_every_option_and_no_python_type(odis, monkeypatch, name, command, columns):
    monkeypatch.setattr("odis_rig.cli.output.stdout._width", columns)
    done = odis(*name.split()[1:], "--help")
    assert done.code == 0
    assert not TYPE_NAME.search(done.out)
    assert max(map(len, done.out.splitlines())) <= columns
    options = [one for one in command.params if one.param_type_name == "option"]
    assert all(f"\n  {one.opts[0]}" in done.out for one in options)


def test_common_options_come_first_with_their_defaults(odis):
    shown = odis("reconstruct", "--help").out
    titles = re.findall(r"^(\S.*):$", shown, re.MULTILINE)
    assert titles[:4] == ["Examples", "Arguments", "Options", "The scene and its light"]
    assert "Default: tuned." in " ".join(shown.split())


def test_odis_alone_lists_the_commands_in_the_order_of_work(odis):
    shown = odis().out
    places = [
        shown.index(f"\n  {name} ") for name in ("demo", "init", "calibrate", "capture", "map")
    ]
    assert places == sorted(places)
    assert "characterize" not in shown
