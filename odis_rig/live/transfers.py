"""Files that come from the page, and files that go to it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import Base64Bytes, Field

from odis_rig.core.errors import InputError, OdisError
from odis_rig.core.values import Record
from odis_rig.live.messages import Message

MAX_UPLOAD_BYTES = 4 * 2**20


class Upload(Record):
    name: str = Field(min_length=1, max_length=255)
    """The name is only displayed, and is never used as a path."""
    content: Base64Bytes

    def checked(self) -> bytes:
        if len(self.content) > MAX_UPLOAD_BYTES:
            raise InputError(
                f"{self.name} is over the page's limit of {MAX_UPLOAD_BYTES // 2**20} MiB for a "
                "file. Choose a smaller one."
            )
        return self.content

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """Yield a temporary copy for a reader that needs a path. Errors show the upload's name."""
        with TemporaryDirectory(prefix="odis-") as folder:
            suffix = Path(self.name).suffix
            is_plain = suffix.isascii() and suffix[1:].isalnum() and len(suffix) < 10
            path = Path(folder, f"upload{suffix * is_plain}")
            path.write_bytes(self.checked())
            try:
                yield path
            except OdisError as error:
                cause = error.cause.replace(os.fspath(path), self.name)
                raise type(error)(cause, remedies=error.remedies) from None


@dataclass(frozen=True)
class Download:
    name: str
    content: bytes
    notes: Sequence[Message] = ()
    """These say what the file leaves out."""


def written(name: str, write: Callable[[Path], object], notes: Sequence[Message] = ()) -> Download:
    """Make a download with a command's own writer, so that both give the same bytes."""
    with TemporaryDirectory(prefix="odis-") as folder:
        path = Path(folder, f"download{Path(name).suffix}")
        write(path)
        return Download(name, path.read_bytes(), notes)
