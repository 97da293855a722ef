"""How a result appears at a prompt or in a notebook."""

import math

import odis_rig
from odis_rig.core.values import Mask


class Shown:
    """Jupyter shows a short `repr` and a picture."""

    def _repr_png_(self) -> bytes | None:
        # By the package's public name, which loads on first use: values know nothing of drawing.
        draw = odis_rig.__getattr__("thumbnail")
        return draw(self) if callable(draw) else None


def short_text(*parts: str | None, simulated: bool, verdict: str | None) -> str:
    ending = "simulated" if simulated else None, verdict and f"verdict: {verdict}"
    return f"<{', '.join(filter(None, (*parts, *ending)))}>"


def cube_text(
    kind: str,
    shape: tuple[int, ...],
    unit: str,
    measured: Mask | None,
    simulated: bool,
    verdict: str | None,
) -> str:
    size = f"{kind} of {shape[0]} bands, {shape[-1]} × {shape[-2]} px"
    share = (
        "no map"
        if measured is None
        else f"{percent(float(measured.mean()))} of all pixels measured"
    )
    return short_text(size, unit, share, simulated=simulated, verdict=verdict)


def percent(share: float) -> str:
    """Rounded down, so that 100% is all, and 50% is not under half."""
    return f"{math.floor(100 * share + 1e-9)}%"
