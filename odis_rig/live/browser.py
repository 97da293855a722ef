"""Opening the page in a browser without putting its token on a command line."""

import html
import os
import secrets
import sys
import tempfile
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from odis_rig.files.atomic import delete

_REDIRECT = """<!DOCTYPE html>
<meta charset="utf-8">
<meta http-equiv="refresh" content="0; url={url}">
<title>odis live</title>
<a href="{url}">Open the page of odis live.</a>
"""


@contextmanager
def opened_in_browser(url: str) -> Iterator[None]:
    """Open a private file that redirects to `url`, as other users can read a command line.

    The file exists until the block ends. If it cannot be written, no browser is opened.
    """
    with ExitStack() as cleanup:
        for folder in _folders():
            path = folder / f"odis-live-{secrets.token_hex(8)}.html"
            try:
                with open(path, "x", encoding="utf-8", opener=_open_for_owner_only) as stream:
                    cleanup.callback(_delete_if_possible, path)
                    stream.write(_REDIRECT.format(url=html.escape(url)))
            except OSError:
                continue
            webbrowser.open(path.absolute().as_uri())
            break
        yield


def _folders() -> Iterator[Path]:
    """A browser from a snap, as on Ubuntu, can read neither /tmp nor a hidden folder."""
    if sys.platform == "linux":
        with suppress(RuntimeError):  # The user has no home folder.
            yield Path.home()
    with suppress(FileNotFoundError):
        yield Path(tempfile.gettempdir())


def _open_for_owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _delete_if_possible(path: Path) -> None:
    with suppress(OSError):
        delete(path)
