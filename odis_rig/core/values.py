"""Array types, and the base classes of validated records."""

import math
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, get_type_hints

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from odis_rig.core.errors import BadOptionError

Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Mask = NDArray[np.bool_]
# A frame in the data type of its camera or file.
Pixels = NDArray[Any]
# The keys are the types of pydantic's errors, or the first words of those types.
_DEMANDS = {
    "missing": "is needed",
    "string_pattern_mismatch": "should not be blank",
    "path_type": "should be a file's name",
    "extra_forbidden": "is unknown",
    "int": "should be a whole number",
    "float": "should be a number",
    "list_type": "should be a list",
    "union_tag_invalid": "is of an unknown kind",
    "union_tag_not_found": "does not name its kind",
}


class Record(BaseModel):
    """An immutable record that refuses unknown keys, so that a typo is never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Options(Record):
    """A record that users create, so its constructor raises OdisError for a wrong value."""

    def __init__(self, /, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise _refusal(error, type(self).__name__, type(self).model_fields) from None


def check_fields(options: Any) -> None:
    """Validate a dataclass like `Options`, and convert its fields to their declared types."""
    kind: type = type(options)
    try:
        checked = _record_like(kind).model_validate(vars(options))
    except ValidationError as error:
        raise _refusal(error, kind.__name__, vars(options)) from None
    vars(options).update(checked)


def check_kind(name: str, given: object, kind: type) -> None:
    """Check the type of a public function's argument, such as a file name given for a `Pair`."""
    if given is not None and not isinstance(given, kind):
        raise BadOptionError(
            f"`{name}=` should be a {kind.__name__}, and is a {type(given).__name__}."
        )


def is_whole(given: object, least: int, most: float = math.inf) -> bool:
    return isinstance(given, int | np.integer) and least <= int(given) <= most


@cache
def _record_like(dataclass: type) -> type[BaseModel]:
    fields: dict[str, Any] = {name: (kind, ...) for name, kind in get_type_hints(dataclass).items()}
    config = ConfigDict(arbitrary_types_allowed=True)
    return create_model(dataclass.__name__, __config__=config, **fields)


def demand_of(fault: Mapping[str, Any]) -> str:
    """Return the requirement behind a pydantic error, such as "should be a whole number"."""
    kind: str = fault["type"]
    demand = _DEMANDS.get(kind) or _DEMANDS.get(kind.partition("_")[0])
    return demand or str(fault["msg"]).partition(" ")[2]


def _refusal(error: ValidationError, kind: str, names: Iterable[str]) -> BadOptionError:
    fault = error.errors()[0]
    if isinstance(cause := fault.get("ctx", {}).get("error"), BadOptionError):
        return cause
    demand = demand_of(fault) + f". Use: {', '.join(names)}" * (fault["type"] == "extra_forbidden")
    option = f"`{fault['loc'][0]}=`" if fault["loc"] else kind
    return BadOptionError(f"{option} {demand}.")
