"""The panels that show a measured geometry."""

import numpy as np

from odis_rig.calibrate.findings import Panel, Trace
from odis_rig.calibrate.geometry.grid import GridFit
from odis_rig.calibrate.geometry.mapping import FieldMap
from odis_rig.calibrate.geometry.openings import OFFSETS_PX
from odis_rig.calibrate.geometry.sources import Source
from odis_rig.calibrate.geometry.uncertainty import Uncertainty
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.values import Floats

_FRAME_LABELS = "Column", "Row"


def profile_panel(grid: GridFit) -> Panel:
    offsets_px = OFFSETS_PX[grid.fit.cell]
    observed = np.sum([streak.observed[grid.fit.cell] for streak in grid.streaks], axis=0)
    traces = (
        Trace("measured", offsets_px, observed, "points"),
        Trace("fit", offsets_px, np.sum(grid.fit.modelled, axis=0)),
    )
    return Panel("Mean dispersed spot", "Shift (px)", "Share of the spot's light", traces)


def curve_panel(curve: Dispersion, source: Source, uncertainty: Uncertainty) -> Panel:
    bands_nm = np.array(curve.bands.centres_nm)
    lines_nm, error_px = source.lines_nm, uncertainty.errors_px(bands_nm).max()
    traces = (
        Trace("main lines", lines_nm, curve.shift_px(lines_nm), "points"),
        Trace(f"fit, uncertain by up to {error_px:.2f} px", bands_nm, curve.shift_px(bands_nm)),
    )
    labels = "Curve at the centre", "Wavelength (nm)", "Shift (px)"
    return Panel(*labels, traces, marked=source.unlit_nm, marked_label="extrapolated")


def field_panels(field: FieldMap) -> list[Panel]:
    curve, (rows, columns) = field.dispersion, field.places_px
    assert curve.field is not None
    shape = curve.field.shape
    row, column = np.meshgrid(*(np.linspace(0, side - 1, 65) for side in shape), indexing="ij")

    def panel(title: str, image: Floats) -> Panel:
        return Panel(title, *_FRAME_LABELS, image=image, frame_shape=shape)

    along_px, across_px = curve.offset_px(curve.bands.middle_nm, column, row)
    blue_px, red_px = (curve.offset_px(end_nm, column, row)[0] for end_nm in curve.bands.ends_nm)
    left = Trace("openings", columns, rows, "points", colours=field.residuals_px)
    return [
        panel(f"Shift of {curve.bands.middle_nm:g} nm along (px)", along_px),
        panel(f"Shift of {curve.bands.middle_nm:g} nm across (px)", across_px),
        panel("Length of the spectrum (px)", abs(red_px - blue_px)),
        panel("Blur added, σ (px)", np.sqrt(curve.blur_px2(column, row))),
        Panel("Residual at each spot (px)", *_FRAME_LABELS, (left,), frame_shape=shape),
    ]
