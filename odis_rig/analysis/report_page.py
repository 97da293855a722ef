"""A report as one self-contained HTML file, with no scripts."""

import base64
import io
from collections.abc import Mapping, Sequence
from html import escape

from matplotlib.figure import Figure

from odis_rig.analysis.drawing.style import FAINT_INK, INK, SIMULATED_INK, render
from odis_rig.analysis.facts import Facts
from odis_rig.analysis.tables import Rows, printable

_PICTURE_PX = 1800
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = f"""
body {{ font: 15px/1.45 system-ui, sans-serif; color: {INK}; background: white;
  max-width: 75rem; margin: 1.5rem auto; padding: 0 1rem; }}
img {{ width: 100%; }}
h2 {{ font-size: 1.1rem; margin: 1.6rem 0 0.4rem; }}
div {{ overflow-x: auto; white-space: nowrap; }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; margin-bottom: 1rem; }}
th, td {{ padding: 0.2rem 1.4rem 0.2rem 0; border-bottom: 1px solid #e3e6ea; text-align: left;
  vertical-align: top; }}
th {{ color: {FAINT_INK}; white-space: nowrap; }}
li {{ color: {SIMULATED_INK}; }}
"""
_COLOUR_NOTE = (
    "The picture's title says whether it is in sRGB or in false colour. sRGB uses the CIE 1931 "
    "observer. It is approximate, because each spectrum is assumed to be constant beyond the "
    "cube's first and last band."
)


def report_page(
    title: str, figure: Figure, notes: Sequence[str], tables: Mapping[str, Rows], facts: Facts
) -> str:
    """Return the HTML. `tables` maps each heading to its rows, and empty tables are left out."""
    picture = io.BytesIO()
    render(figure, picture, "png", dpi=round(_PICTURE_PX / figure.get_figwidth()))
    about = (
        f'<tr><th scope="row">{_text(n)}</th><td>{_text(t)}</td></tr>' for n, t in facts.items()
    )
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{_text(title)}</title>\n<style>{_STYLE}</style>",
            '<img alt="The colour picture with its areas, and their spectra" '
            f'src="data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}">',
            "<ul>" + "".join(f"<li>{_text(note)}</li>" for note in notes) + "</ul>",
            *(f"<h2>{_text(name)}</h2>{_table(rows)}" for name, rows in tables.items() if rows),
            f"<h2>Verdict, calibration and model</h2><table>{''.join(about)}</table>",
            f"<p>{_COLOUR_NOTE}</p>\n</html>\n",
        ]
    )


def _table(rows: Rows) -> str:
    lines = (
        "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in row)
        for row, tag in zip(rows, ["th"] + ["td"] * (len(rows) - 1), strict=True)
    )
    return "<div><table>" + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table></div>"


def _text(text: str) -> str:
    return escape(printable(text))
