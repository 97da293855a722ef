"""Results go to stdout; messages and progress go to stderr."""

import errno
import json
import os
from collections.abc import Mapping
from typing import Any

from rich.console import Console

from odis_rig.cli.flags import with_flags


class _Messages(Console):
    def print(self, *objects: Any, **options: Any) -> None:
        try:
            super().print(*objects, **options)
        except OSError as error:
            if error.errno != errno.EINVAL:  # how Windows reports a closed pipe
                raise
            self.on_broken_pipe()

    def on_broken_pipe(self) -> None:
        """Discard further messages, so that a series continues when its stderr is closed."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


# Markup is off because file names and scene labels may hold square brackets.
stdout = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
stderr = _Messages(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def note(message: str) -> None:
    stderr.print(with_flags(message))


def warn(message: str) -> None:
    stderr.print(f"Warning: {with_flags(message)}", style="yellow")


def show_error(message: str) -> None:
    stderr.print(f"Error: {with_flags(message)}", style="red")


def show_result(text: str, values: Mapping[str, object], *, as_json: bool) -> None:
    """Print a command's one result, for people or for programs."""
    stdout.print(json.dumps(values, default=str) if as_json else with_flags(text))
