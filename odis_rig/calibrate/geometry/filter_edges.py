"""The filter's edges under white light: a check of the curve, and every capture's reference."""

from dataclasses import replace

import numpy as np

from odis_rig.calibrate.findings import Findings
from odis_rig.calibrate.geometry.openings import cleaned, lit
from odis_rig.calibrate.geometry.sources import Source
from odis_rig.calibrate.geometry.travel import ScanFit
from odis_rig.calibrate.geometry.white_streak import white_ends_nm
from odis_rig.calibrate.recorder import Recorder, Request
from odis_rig.core.calibration_record import DispersionResult, Estimate
from odis_rig.core.errors import CalibrationError
from odis_rig.core.measurement import DispersedFrame
from odis_rig.quality.edges import LEAST_SPREAD_PX, NAMED_EDGES_NM, find_edges

_WHITE_LIGHT = Request(
    "Leave the grid in place. Light it with a white LED, daylight or halogen, and no filter.",
    "pinholes",
    "daylight",
    white=True,
)
_SAME_LIGHT = 0.9
_FILTER_TOLERANCE_NM = 5.0
_CURVE_TOLERANCE_NM = (1.5, 3.0)
"""What a sound curve may be off by at each end, where a pixel is 1.6 and 7.6 nm."""


def with_filter_edges(recorder: Recorder, fitted: ScanFit, findings: Findings) -> Findings:
    """Refuses a curve that puts them where no filter of their names has them."""
    source, result = fitted.grid.source, findings.result
    assert isinstance(result, DispersionResult)
    curve = result.dispersion
    if abs(np.diff(curve.shift_px(NAMED_EDGES_NM))[0]) < LEAST_SPREAD_PX:
        return _unchecked(findings, "The filter's edges do not show in so short a spectrum")
    pans, shifted, exposure_s = recorder.at_both_planes(_WHITE_LIGHT, None)
    pan, dispersed = cleaned(
        recorder.signal(pans, exposure_s), [recorder.signal(shifted, exposure_s)]
    )
    if np.corrcoef(lit(fitted.frames[0][-1]).ravel(), dispersed.ravel())[0, 1] > _SAME_LIGHT:
        if source.is_lamp:  # Only the edges can vouch for a lamp's lines.
            raise CalibrationError(
                f"The grid is still lit by {source.name}, and the last step needs white light. "
                "Run the routine in a terminal, where it waits for the change of lamp."
            )
        return _unchecked(findings, "With no white light, the filter's edges were not seen")
    ends_nm = _checked(white_ends_nm(fitted.grid.landings, curve, pan, dispersed), source)

    # Captures are judged by this estimator, so its values are kept wherever it has sound ones.
    edges = find_edges(pan, DispersedFrame(dispersed, np.ones(pan.shape, bool), dispersion=curve))
    both = zip((edges.blue, edges.red), ends_nm, _CURVE_TOLERANCE_NM, strict=True)
    blue_nm, red_nm = (
        edge.wavelength_nm if edge and abs(edge.wavelength_nm - end_nm) <= off_nm else end_nm
        for edge, end_nm, off_nm in both
    )
    figures = (
        Estimate("blue_edge_nm", "Filter's blue edge", blue_nm, unit="nm"),
        Estimate("red_edge_nm", "Filter's red edge", red_nm, unit="nm"),
    )
    result = result.model_copy(update={"filter_edges_nm": (blue_nm, red_nm)})
    return replace(findings, result=result, figures=(*findings.figures, *figures))


def _checked(ends_nm: tuple[float, float] | None, source: Source) -> tuple[float, float]:
    if ends_nm is None:
        raise CalibrationError(
            "The white light's spectrum is not smooth between two edges. Use a white LED, "
            "daylight or a halogen lamp, with no other light, and leave the grid as it was."
        )
    off_nm = abs(np.subtract(ends_nm, NAMED_EDGES_NM)) - _CURVE_TOLERANCE_NM
    if off_nm.max() > _FILTER_TOLERANCE_NM:
        raise CalibrationError(
            f"The curve puts the filter's edges at {ends_nm[0]:.0f} and {ends_nm[1]:.0f} nm, and "
            f"they lie within {_FILTER_TOLERANCE_NM:g} nm of {NAMED_EDGES_NM[0]} and "
            f"{NAMED_EDGES_NM[1]}. So the lines are not those of {source.name}, or a further "
            "filter is in the light. Check the wavelengths, or use another lamp."
        )
    return ends_nm


def _unchecked(findings: Findings, cause: str) -> Findings:
    note = f"{cause}. They have not checked the curve, and cannot correct later captures."
    return replace(findings, notes=(*findings.notes, note))
