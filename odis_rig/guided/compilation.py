"""Compiling loops with Numba, with a disk cache that can neither fail nor be out of date.

Numba's own cache raises an error for a damaged file or a read-only folder, can hang in a folder
that Windows protects (https://github.com/numba/numba/issues/8755), and misses changes to the loops
that a loop calls.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import NullCache
from platformdirs import user_cache_path

from odis_rig.files.atomic import atomic_output, make_folder

_Loop = TypeVar("_Loop", bound=Callable[..., object])
_internals: Any = numba.core
"""Numba's private API, which has no type annotations. If it changes, only the cache is lost."""
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def compiled(loop: _Loop) -> _Loop:
    """Compile a loop at its first use on a computer, and read it from the cache after that.

    Keep the loops and constants that it uses in its own folder, whose sources the cache checks.
    """
    reordered = {"reassoc", "contract"}
    dispatcher: Any = numba.njit(loop, nogil=True, error_model="numpy", fastmath=reordered)
    with suppress(OSError):  # If the sources cannot be read, each process compiles the loop.
        dispatcher._cache = _LoopCache(loop)
    return cast(_Loop, dispatcher)


class _LoopCache(NullCache):
    """One file for each signature. Any failure only means that the loop is compiled again.

    The file starts with a checksum of its content and of the sources, so one comparison finds
    both damage and outdated code before any machine code is loaded.
    """

    def __init__(self, loop: Callable[..., object]) -> None:
        source = Path(loop.__code__.co_filename)
        self._identity = str(source), loop.__qualname__, sys.implementation.cache_tag
        self._sources_hash = _sources_hash(source.parent)

    def load_overload(self, signature: object, context: Any) -> Any:
        with suppress(Exception):
            context.refresh()
            stored = self._path(signature, context).read_bytes()
            checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == self._checksum(content):
                return _internals.compiler.CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: object, result: Any) -> None:
        with suppress(Exception):
            if result.library.has_dynamic_globals:  # It holds addresses of this process.
                return
            content = _internals.serialize.dumps(result._reduce())
            path = self._path(signature, result.target_context)
            make_folder(path.parent)
            with atomic_output(path, overwrite=True) as stream:
                stream.write(self._checksum(content) + content)

    def _checksum(self, content: bytes) -> bytes:
        return hashlib.sha256(self._sources_hash + content).digest()

    def _path(self, signature: object, context: Any) -> Path:
        """The cache file. Installations and processors that share a home folder get their own."""
        key = repr((self._identity, str(signature), context.codegen().magic_tuple()))
        folder = Path(_internals.config.CACHE_DIR or user_cache_path("odis", appauthor=False))
        return folder / "loops" / hashlib.sha256(key.encode()).hexdigest()[:32]


@cache
def _sources_hash(folder: Path) -> bytes:
    versions = sys.version, numba.__version__, np.__version__
    digest = hashlib.sha256(repr(versions).encode())
    for path in (Path(__file__), *sorted(folder.glob("[!.]*.py"))):
        digest.update(path.read_bytes())
    return digest.digest()
