"""The entry point, and the one place where errors become messages."""

import atexit
import gc
import io
import os
import sys

from odis_rig.core.errors import OdisError
from odis_rig.devices.interrupts import INTERRUPTED_STATUS, ending_as_interrupt

_OUT_OF_MEMORY = (
    "The computer ran out of memory. Close other programs, or crop or bin the frames. "
    "`odis reconstruct --preview` needs less."
)


def main() -> None:
    # On Linux, torch then asks for huge pages: a full frame otherwise spends long on page faults.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # At their usual pace, full collections spend 0.4 s on the objects that imports make.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)  # The collection at exit would take longer still.
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a pipe has a narrow code page
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with ending_as_interrupt():
            _run()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED_STATUS)


def _run() -> None:
    # Imported here, so that Ctrl-C during start-up is caught too.
    from odis_rig.cli.output import show_error
    from odis_rig.cli.tree import UnexpectedError, app

    try:
        app(prog_name="odis")
    except Exception as error:
        message = _message(error.__cause__ if isinstance(error, UnexpectedError) else error)
        if message is None:
            raise
        show_error(message)
        sys.exit(1)


def _message(error: BaseException | None) -> str | None:
    """Return the message for an error, or None for a bug in odis, which needs its traceback."""
    match error:
        case OdisError():
            return str(error)
        case MemoryError():
            return _OUT_OF_MEMORY
        case RuntimeError() if "DefaultCPUAllocator" in str(error):  # torch's MemoryError
            return _OUT_OF_MEMORY
        case OSError(strerror=str(cause)):
            place = f" for {error.filename}" if error.filename else ""
            return f"The system reports{place}: {cause}. Fix that, and repeat the command."
    return None
