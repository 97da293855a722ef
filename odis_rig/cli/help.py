"""The layout of `--help`.

Typer's own layout shows Python types, and leaves a narrow column for the text. This one lists each
option by its `metavar`, under the title in its `rich_help_panel`. It adds the default to the text,
so a help text states only a default that is not a plain value.
"""

import inspect
import textwrap
from collections.abc import Callable, Iterator
from enum import Enum
from typing import Any, TypeVar

import typer
from rich.text import Text
from typer.core import TyperCommand, TyperGroup

from odis_rig.cli.output import stdout

_WIDTHS = (60, 100)
_OPTION_COLUMN = 26
_COMMAND_COLUMN = 16
_Entry = tuple[str, str, str, int]
"""A section's title, a name, its text, and the column in which that text starts."""
FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


def panel(title: str | None) -> Callable[..., Any]:
    """Return a function that declares options under this title."""

    def option(names: str, metavar: str | None, text: str, **more: Any) -> Any:
        return typer.Option(
            *names.split(), metavar=metavar, help=text, rich_help_panel=title, **more
        )

    return option


common = panel(None)
"""Declares a common option. These are listed first."""


def examples(*commands: str) -> str:
    return "\n\n".join(["Examples:", *commands])


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(str(one.metavar) for one in _arguments(self))]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _print_help(self, ctx)


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _print_help(self, ctx)


class Commands(typer.Typer):
    """A Typer application whose commands all use this layout."""

    def __init__(self, cls: type[Group] = Group, **options: Any) -> None:
        super().__init__(cls=cls, **options)

    def command(self, name: str | None = None, **options: Any) -> Callable[[FunctionT], FunctionT]:
        return super().command(name, cls=Command, **options)


def _print_help(command: Any, ctx: Any) -> None:
    # Typer expects this to print: for a group with no arguments, it shows nothing itself.
    width = min(max(stdout.width - 1, _WIDTHS[0]), _WIDTHS[1])
    blocks = [Text(command.get_usage(ctx).strip(), "bold")]
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        blocks.append(Text("\n".join(_wrapped(paragraph, width))))
    if command.epilog:  # An example stays on one line, so that it can be copied.
        title, *lines = command.epilog.split("\n\n")
        blocks.append(Text.assemble((title, "bold"), *(f"\n  {line}" for line in lines)))
    sections: dict[str, list[Text]] = {}
    for title, name, text, column in (*_command_entries(command), *option_entries(command, ctx)):
        sections.setdefault(title, [Text(f"{title}:", "bold")]).append(
            _entry(name, text, column, width)
        )
    blocks += map(Text("\n").join, sections.values())
    stdout.print(Text("\n\n").join(blocks))


def summary_of(command: Any) -> str:
    return inspect.cleandoc(command.help).partition("\n\n")[0]


def _command_entries(command: Any) -> Iterator[_Entry]:
    for name, inner in getattr(command, "commands", {}).items():
        if not inner.hidden:
            yield _title(inner) or "Commands", name, summary_of(inner), _COMMAND_COLUMN


def option_entries(command: Any, ctx: Any) -> Iterator[_Entry]:
    """Yield the arguments and the options, for the help and for the manual's reference."""
    for one in _arguments(command):
        yield "Arguments", one.metavar, _text(one), _OPTION_COLUMN
    for one in sorted(command.get_params(ctx), key=lambda one: bool(_title(one))):
        if one.param_type_name == "option":
            names = ", ".join([*one.opts, *one.secondary_opts])
            name = f"{names} {one.metavar}" if one.metavar else names
            yield _title(one) or "Options", name, _text(one), _OPTION_COLUMN


def _arguments(command: Any) -> list[Any]:
    return [one for one in command.params if one.param_type_name == "argument"]


def _title(item: Any) -> str | None:
    title = getattr(item, "rich_help_panel", None)
    return title if isinstance(title, str) else None


def _text(parameter: Any) -> str:
    default = parameter.default
    if parameter.required and parameter.param_type_name == "option":
        return f"{parameter.help} Required."
    if isinstance(default, Enum):
        default = default.value
    if isinstance(default, str | int | float) and not isinstance(default, bool) and default != "":
        shown = f"{default:g}" if isinstance(default, float) else default
        return f"{parameter.help} Default: {shown}."
    return str(parameter.help)


def _entry(name: str, text: str, column: int, width: int) -> Text:
    lines = [" " * column + line for line in _wrapped(text, width - column)]
    label, rest = f"  {name}", "\n".join(lines)
    fits = len(label) + 2 <= column
    return Text.assemble((label, "cyan"), rest[len(label) :] if fits else f"\n{rest}")


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
