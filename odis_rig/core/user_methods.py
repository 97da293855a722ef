"""Loads a reconstruction method that the user names. A name in a file is never loaded."""

import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from odis_rig.core.errors import InputError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_GROUP = "odis_rig.methods"


def offered_methods() -> dict[str, "EntryPoint"]:
    """Return the methods that installed packages offer, by name."""
    from importlib.metadata import entry_points  # slow to import

    return {one.name: one for one in entry_points(group=_GROUP)}


def is_reference(name: object) -> bool:
    if not isinstance(name, str):
        return False
    return bool(re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", name)) or name in offered_methods()


def load_method(name: str) -> Callable[..., Any]:
    """Import a method from the installed packages, or else from the current folder."""
    from importlib.metadata import EntryPoint

    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    point = EntryPoint(name, name, _GROUP) if ":" in name else offered_methods()[name]
    with reporting_failure(name, "cannot be loaded"):
        function: Callable[..., Any] = point.load()
    if not callable(function):
        raise InputError(f"The method {name} is not a function. Write package.module:function.")
    return function


@contextmanager
def reporting_failure(name: str, failure: str) -> Iterator[None]:
    """Turn an exception in the user's code into one message with its file and line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        module = name.partition(":")[0].rpartition(".")[2]
        frames = traceback.extract_tb(error.__traceback__)
        own = [
            one
            for one in frames
            if module in (Path(one.filename).stem, *Path(one.filename).parts[-2:])
        ]
        place = f" in {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
        raise InputError(
            f"The method {name} {failure}{place}: {type(error).__name__}: "
            f"{str(error).strip().rstrip('.')[:300]}. Correct it, or choose another `method=`."
        ) from error
