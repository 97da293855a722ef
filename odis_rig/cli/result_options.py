"""The options of the commands that look into cubes."""

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from odis_rig.cli.area_options import AREAS_PANEL
from odis_rig.core.units import parse_length_mm

if TYPE_CHECKING:
    from odis_rig.files.references import ReferenceUnit as ReferenceUnitName
    from odis_rig.files.tables.spectra import Quantity


class Unit(str, Enum):
    counts = "counts"
    energy = "energy"
    photons = "photons"
    reflectance = "reflectance"


class Measure(str, Enum):
    counts = "counts"
    energy = "energy"
    photons = "photons"
    reflectance = "reflectance"
    percent = "percent"
    fraction = "fraction"
    transmittance = "transmittance"
    absorbance = "absorbance"


def measure(unit: Measure | None) -> "ReferenceUnitName | None":
    return cast("ReferenceUnitName | None", unit and unit.value)


def quantity(unit: Unit | None) -> "Quantity | None":
    return cast("Quantity | None", unit and unit.value)


def _area(name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(
        name,
        metavar=metavar,
        help=text,
        case_sensitive=False,
        rich_help_panel=AREAS_PANEL,
    )


def width_mm(text: str | None) -> float | None:
    """A bare number is in mm."""
    if text is None:
        return None
    return parse_length_mm(text + "mm" * text.strip()[-1:].isdigit())


def _figure(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel="Figures for a journal")


def _foreign(name: str, metavar: str | None, text: str) -> Any:
    panel = "Cubes from other software"
    return typer.Option(
        name, metavar=metavar, help=text, case_sensitive=False, rich_help_panel=panel
    )


CubeFile = Annotated[
    Path, typer.Argument(metavar="CUBE", help="Ours, or ENVI, MATLAB, NumPy, HDF5, TIFF or bands.")
]
CubeFiles = Annotated[
    list[Path],
    typer.Argument(
        metavar="CUBE...",
        help="Ours, or ENVI, MATLAB, NumPy, HDF5, TIFF or bands. Several, or a folder: a series.",
    ),
]
Normalise = Annotated[
    str | None,
    typer.Option(
        "--normalise", "--normalize", metavar="peak|mean|NM", help="Divide each spectrum by this."
    ),
]
QUANTITIES = (
    "mean, 550, 500:600, 620/540, absorbance:550, peak, centroid, fwhm, lab, delta-e:REFERENCE, "
    "angle:REFERENCE, unmix:FILE, beer-lambert:FILE or abundances."
)
Quantities = Annotated[
    list[str] | None,
    typer.Option(
        "--quantity",
        metavar="QUANTITY",
        help=f"A number of each area, with its error. Repeat for several: {QUANTITIES}",
    ),
]
Compare = Annotated[
    bool, typer.Option("--compare", help="Say which areas differ. Two are always compared.")
]
Track = Annotated[
    str | None,
    typer.Option(
        metavar="QUANTITY",
        help="What to follow through a series: any quantity of one value, angle or delta-e.",
    ),
]
Width = Annotated[
    str | None, _figure("--width", "MM", "Lay the figure out for print, such as at 85 or 180 mm.")
]
Panels = Annotated[
    str | None,
    _figure(
        "--panels",
        "LIST",
        "From picture,spectra,error,bands; frames in a report; time in a series.",
    ),
]
Inferred = Annotated[
    bool, typer.Option("--inferred", help="Give the solver's guess for what was not measured.")
]
Points = Annotated[
    list[str] | None, _area("--point", "X,Y", "One pixel: column and row, from 0 at the top left.")
]
Rectangles = Annotated[
    list[str] | None, _area("--rect", "X,Y,W,H", "Its top left pixel, width and height.")
]
Masks = Annotated[list[str] | None, _area("--mask", "FILE", "A PNG or TIFF, white on the sample.")]
References = Annotated[list[str] | None, _area("--reference", "FILE", "A spectrometer's export.")]
ReferenceUnit = Annotated[
    Measure | None,
    _area(
        "--reference-unit",
        "UNIT",
        f"What it holds, where it does not say: {', '.join(Measure)}.",
    ),
]
Columns = Annotated[
    list[str] | None,
    _area("--column", "NAME", "Which of its spectra: a heading, number, sample or sheet."),
]
Wavelengths = Annotated[
    str | None, _foreign("--wavelengths", "FIRST:LAST:STEP|FILE", "In nm, where it gives none.")
]
Variable = Annotated[str | None, _foreign("--variable", "NAME", "Which of several arrays.")]
CubeUnit = Annotated[Unit | None, _foreign("--unit", None, "What it holds, where it does not say.")]
