"""Runs the examples of a manual page in the current folder: `python tools/manual.py PAGE`."""

import re
import shlex
import subprocess
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

_BLOCK = re.compile(r"(?:Save this as `([^`]+)`:\s+)?```(\w+)\n(.*?)```", re.DOTALL | re.IGNORECASE)


class Block(NamedTuple):
    file_name: str
    """The name under which the page tells the reader to save the block, or an empty string."""
    language: str
    text: str


def blocks_of(page: Path) -> list[Block]:
    found = _BLOCK.findall(page.read_text("utf-8"))
    return [Block(name, language, textwrap.dedent(text).rstrip()) for name, language, text in found]


def follow(page: Path, run: Callable[[list[str]], object]) -> dict[str, Any]:
    """Do what a reader would do, and return the variables that the Python blocks have set."""
    variables: dict[str, Any] = {}
    for file_name, language, text in blocks_of(page):
        if file_name:
            Path(file_name).write_text(text + "\n", "utf-8")
        elif language == "python":
            exec(text, variables)
        elif language == "sh":
            for line in text.splitlines():
                run(shlex.split(line))
    return variables


if __name__ == "__main__":
    follow(Path(sys.argv[1]), subprocess.check_call)
