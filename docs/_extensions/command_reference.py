"""Writes one page for each command, from the same definitions as `odis COMMAND --help`."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from sphinx.application import Sphinx

from odis_rig.cli.help import option_entries, summary_of
from odis_rig.cli.tree import app as odis

LIST_PAGE = "reference/commands"


def commands_below(group: Any, prefix: str = "odis") -> Iterator[tuple[str, Any]]:
    for name, command in getattr(group, "commands", {}).items():
        if not command.hidden:
            yield f"{prefix} {name}", command
            yield from commands_below(command, f"{prefix} {name}")


def as_markdown(help_text: str | None) -> str:
    """Help is plain text, in which only backticks have a meaning."""
    parts = re.split("(`[^`]*`)", inspect.cleandoc(help_text or ""))
    parts[::2] = (re.sub(r"([*_<\[$\\|])", r"\\\1", text) for text in parts[::2])
    return "".join(parts)


def page_of(name: str, command: Any) -> str:
    context = typer.Context(command, info_name=name)
    parts = [
        f"```{{odis-command}} {name}\n```",
        f"# {name}",
        f"`{command.get_usage(context).strip()}`",
    ]
    parts += [
        as_markdown(command.help),
        *(f"- `{one}`" for one, _ in commands_below(command, name)),
    ]
    if examples := (command.epilog or "").split("\n\n")[1:]:
        parts += ["## Examples", "\n".join(["```sh", *examples, "```"])]
    sections = defaultdict(list)
    for title, option, text, _ in option_entries(command, context):
        sections[title].append(f"`{option}`\n: {' '.join(as_markdown(text).split())}")
    for title, entries in sections.items():
        parts += [f"## {as_markdown(title)}", *entries]
    return "\n\n".join(parts) + "\n"


def write_pages(app: Sphinx) -> None:
    folder = Path(app.srcdir, LIST_PAGE).with_name("generated")
    folder.mkdir(exist_ok=True)
    for name, command in commands_below(typer.main.get_command(odis)):
        (folder / f"{name.replace(' ', '-')}.md").write_text(page_of(name, command), "utf-8")


def add_list(app: Sphinx, page: str, source: list[str]) -> None:
    if page == LIST_PAGE:
        commands = dict(commands_below(typer.main.get_command(odis)))
        rows = "\n".join(
            f"| `{name}` | {summary_of(command)} |" for name, command in commands.items()
        )
        pages = "\n".join(f"generated/{name.replace(' ', '-')}" for name in commands)
        listing = f"| Command | What it does |\n|---|---|\n{rows}\n\n"
        listing += f"```{{toctree}}\n:hidden:\n\n{pages}\n```\n"
        source[0] = source[0].replace("\n## ", f"\n{listing}\n## ", 1)


def setup(app: Sphinx) -> None:
    app.add_crossref_type("odis-command", "odis-command")
    app.connect("builder-inited", write_pages)
    app.connect("source-read", add_list)
