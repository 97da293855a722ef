"""How a result appears at a prompt or in a notebook."""

import math
from collections.abc import Callable
from typing import Any, ClassVar


class Shown:
    """A result that Jupyter shows as a short `repr` and a picture."""

    # The package's `__init__` sets this, because core must not import the drawing code.
    as_png: ClassVar[Callable[[Any], bytes]]

    def _repr_png_(self) -> bytes:
        return Shown.as_png(self)


def short_text(*parts: str | None, simulated: bool, verdict: str | None) -> str:
    """Return a result's `repr`. `verdict` is a `Verdict.summary`."""
    from odis_rig.core.verdict import describe_summary  # `import odis_rig` must not load pydantic

    ending = "simulated" if simulated else None, verdict and f"verdict: {describe_summary(verdict)}"
    return f"<{', '.join(filter(None, (*parts, *ending)))}>"


def cube_text(
    kind: str,
    shape: tuple[int, ...],
    unit: str,
    measured_share: float | None,
    simulated: bool,
    verdict: str | None,
) -> str:
    size = f"{kind} of {shape[0]} bands, {shape[-1]} × {shape[-2]} px"
    share = "no map" if measured_share is None else f"{of_lit_scene(measured_share)} measured"
    return short_text(size, unit, share, simulated=simulated, verdict=verdict)


def of_lit_scene(measured_share: float) -> str:
    return f"{percent(measured_share)} of the lit scene"


def percent(share: float) -> str:
    """Round down, so that 100% means all and 50% means at least half."""
    return f"{math.floor(100 * share + 1e-9)}%"
