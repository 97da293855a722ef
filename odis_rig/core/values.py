"""What every stored value has in common."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from odis_rig.core.errors import BadOptionError

Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
Pixels = NDArray[Any]
"""A frame in the type that its camera or file gave it."""


class Record(BaseModel):
    """Frozen, and strict about unknown keys, so that a typo is never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Options(Record):
    """A record that users fill in, so its constructor refuses with an OdisError."""

    def __init__(self, /, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            fault = error.errors()[0]
            if isinstance(cause := fault.get("ctx", {}).get("error"), BadOptionError):
                raise cause from None
            demand = {
                "missing": "is needed",
                "string_pattern_mismatch": "should not be blank",
                "extra_forbidden": f"is unknown. Use: {', '.join(type(self).model_fields)}",
            }.get(fault["type"], fault["msg"].partition(" ")[2])
            option = f"`{fault['loc'][0]}=`" if fault["loc"] else type(self).__name__
            raise BadOptionError(f"{option} {demand}.") from None
