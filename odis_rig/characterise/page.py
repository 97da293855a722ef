"""Renders the datasheet as one self-contained HTML page without scripts."""

import base64
import re
from collections.abc import Callable
from html import escape

from odis_rig.characterise.datasheet import Characteristic, Datasheet
from odis_rig.characterise.plots import datasheet_png

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 14px/1.35 system-ui, sans-serif; color: #1c2128; background: white;
  max-width: 64rem; margin: 1.2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.4rem; margin: 0; }
p, ul { margin: 0.4rem 0; }
img { width: 100%; margin-top: 0.6rem; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums;
  overflow-wrap: normal; }
th, td { padding: 0.2rem 0.6rem 0.2rem 0; border-bottom: 1px solid #d8dde3; text-align: left; }
tbody th { font-weight: normal; width: 13rem; }
td { white-space: nowrap; }
td div { display: flex; flex-wrap: wrap; gap: 0 0.9rem; }
small { font-size: 13px; color: #57606a; }
td small { display: block; }
.result { padding: 0.3rem 0.7rem; margin: 0.6rem 0; border-left: 5px solid; background: #f4f6f8; }
.result li, .result p { color: #1c2128; }
.good { color: #1a7f37; } .bad { color: #c4242b; } .unsure, .simulated { color: #9a5b00; }
@page { size: A4; margin: 10mm; }
@media print { body { margin: 0; padding: 0; max-width: none; zoom: 0.78; } }
"""
_FOOTNOTE = (
    "Each ± is a 95% interval, and dashed lines are limits. The wavelength accuracy is the "
    "wavelength that the rig gives a line, minus its true wavelength. The spectral resolution of "
    "the optics includes the width of the pinholes or slits. The resolution in the cube holds for "
    "small spots on black, and may be worse in other scenes. The chart is compared with a typical "
    "ColorChecker, from which yours may differ. The names follow IEEE 4001 where possible, but "
    "the methods are those of odis, and no compliance is claimed."
)


def datasheet_page(sheet: Datasheet, worded: Callable[[str], str] = str) -> str:
    """Return the HTML. `worded` can reword each message, for example to name command-line flags."""
    title = f"ODIS datasheet: {sheet.profile}"
    state = "bad" if sheet.failures else "unsure" if sheet.warnings or sheet.unchecked else "good"
    messages = (*sheet.failures, *sheet.warnings, *sheet.notes)
    listed = "".join(f"<li>{_with_code(worded(message))}</li>" for message in messages)
    simulated = "Simulated rig: these figures are not measurements."
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>",
            f"<h1>{escape(title)}</h1>",
            f'<p class="simulated"><b>{simulated}</b></p>' * sheet.simulated,
            f"<p>{escape(_about(sheet))}</p>",
            f'<div class="result {state}"><b>{escape(sheet.summary)}</b>',
            f"<ul>{listed}</ul>" * bool(listed) + "</div>",
            "<table><thead><tr><th>Characteristic</th><th>Unit</th><th>Measured</th>",
            "<th>Limit</th><th>Result</th></tr></thead><tbody>",
            *map(_row, sheet.characteristics.values()),
            "</tbody></table>",
            _picture(sheet),
            f"<p><small>{_FOOTNOTE}</small></p>\n</html>\n",
        ]
    )


def _with_code(message: str) -> str:
    return re.sub(r"`([^`]*)`", r"<code>\1</code>", escape(message))


def _about(sheet: Datasheet) -> str:
    rig = sheet.conditions
    rows, columns = rig.settings.frame_shape
    return (
        f"Measured on {sheet.created.astimezone():%Y-%m-%d %H:%M} by odis {sheet.odis_version}. "
        f"Camera: {rig.camera.model}, serial {rig.camera.serial}, {columns} × {rows} px, binning "
        f"{rig.settings.binning}, {rig.settings.gain_db:g} dB. Stage: {rig.stage.model}, travel "
        f"{rig.travel_mm:g} mm. Cubes: {sheet.method}, from {sheet.planes} planes. Lines: "
        f"{sheet.source}. Calibrations: {', '.join(sheet.calibrations) or 'none'}."
    )


def _row(row: Characteristic) -> str:
    values = "".join(
        f"<span>{f'<small>{one.wavelength_nm:g} nm</small>' if one.wavelength_nm else ''}"
        f"{one.text}</span>"
        for one in row.shown
    )
    state = {True: "good", False: "bad", None: ""}[row.good]
    return (
        f'<tr><th scope="row">{escape(row.label)}</th><td>{escape(row.unit)}</td>'
        f"<td><div>{values}</div></td><td>{'' if row.limit is None else f'{row.limit:g}'}</td>"
        f'<td class="{state}">{state if row.readings else "not measured"}</td></tr>'
    )


def _picture(sheet: Datasheet) -> str:
    if (png := datasheet_png(sheet)) is None:
        return ""
    return (
        '<img alt="Plots of the figures against the wavelength" '
        f'src="data:image/png;base64,{base64.b64encode(png).decode()}">'
    )
