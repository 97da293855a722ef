"""The options of the commands that analyse cubes."""

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from odis_rig.cli.area_options import area
from odis_rig.cli.help import common, panel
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


def width_mm(text: str | None) -> float | None:
    """Parse a figure's width. A number with no unit is in mm."""
    if text is None:
        return None
    return parse_length_mm(text + "mm" * text.strip()[-1:].isdigit())


_spectrometer = panel("Spectrometer files")
_figure = panel("Figures for a journal")
_foreign = panel("Cubes from other software")

_FORMATS = (
    "It may come from `odis`, or be an ENVI, MATLAB, NumPy, HDF5, netCDF or TIFF file, or a folder "
    "with one picture for each band."
)
QUANTITIES = (
    "`mean`, a band (`550`), a range (`500:600`), a ratio (`620/540`), `absorbance:550`, `peak`, "
    "`centroid`, `fwhm`, `lab`, `delta-e:REFERENCE`, `angle:REFERENCE`, `unmix:FILE`, "
    "`beer-lambert:FILE` or `abundances`"
)

CubeFile = Annotated[
    Path, typer.Argument(metavar="CUBE", help=f"This is the cube to read. {_FORMATS}")
]
CubeFiles = Annotated[
    list[Path],
    typer.Argument(
        metavar="CUBE...",
        help=f"This is the cube to read. {_FORMATS} Several cubes, or a folder of cubes, are read "
        "as a series.",
    ),
]
Normalise = Annotated[
    str | None,
    common(
        "--normalise --normalize",
        "peak|mean|NM",
        "Divide each spectrum, its error and its reference by its peak, its mean, or its value at "
        "a wavelength or over a range in nm. This applies to tables too.",
    ),
]
Quantities = Annotated[
    list[str] | None,
    common(
        "--quantity",
        "QUANTITY",
        "Give this quantity of each area, with its error, in place of the bands. Repeat it for "
        f"several. It is one of: {QUANTITIES}.",
    ),
]
Compare = Annotated[
    bool,
    common(
        "--compare",
        None,
        "Test which areas differ by more than their errors. With more than 8 areas, each is "
        "compared with the first only. Two areas are always compared.",
    ),
]
Track = Annotated[
    str | None,
    common(
        "--track",
        "QUANTITY",
        "Follow this quantity through a series. It must have one value, as `620/540` or `lab@a*` "
        "has. With no reference, `angle` and `delta-e` are measured from the area's first "
        "spectrum. The default is `mean`.",
    ),
]
Inferred = Annotated[
    bool,
    common(
        "--inferred",
        None,
        "Also use the pixels that were not measured. Their spectra are only inferred, and the "
        "output says so.",
    ),
]
Width = Annotated[
    str | None,
    _figure(
        "--width",
        "MM",
        "Make the figure exactly this wide, from 60 to 600 mm, with lettered panels, 7 to 8 point "
        "type and no title.",
    ),
]
Panels = Annotated[
    str | None,
    _figure(
        "--panels",
        "LIST",
        "Draw only these panels, in this order, as in `picture,spectra`. Choose from `picture`, "
        "`spectra`, `error`, `bands` and, in a report, `frames`. A series has `picture`, `time` "
        "and `spectra`.",
    ),
]
Points = Annotated[
    list[str] | None,
    area(
        "--point",
        "X,Y",
        "Add one pixel. X is the column and Y is the row, counted from 0 at the top left.",
    ),
]
Rectangles = Annotated[
    list[str] | None,
    area(
        "--rect",
        "X,Y,W,H",
        "Add a rectangle, by its top left pixel, its width and its height. Every area option can "
        "be repeated, and can start with a name, as in `leaf=200,40,16,16`.",
    ),
]
Masks = Annotated[
    list[str] | None,
    area(
        "--mask",
        "FILE",
        "Add the area that a mask marks. This is a PNG or TIFF of the cube's size with two "
        "values, and the higher value marks the area.",
    ),
]
References = Annotated[
    list[str] | None,
    _spectrometer(
        "--reference",
        "FILE",
        "Compare the areas with this spectrum, from a table or an Avantes or Ocean export. One "
        "file serves every area. Give several as `AREA=FILE`, or in the order of the areas.",
    ),
]
ReferenceUnit = Annotated[
    Measure | None,
    _spectrometer(
        "--reference-unit",
        "UNIT",
        "State what a file of spectra holds, if the file does not say: `counts`, `energy`, "
        "`photons`, `reflectance`, `transmittance` or `absorbance`. `percent` and `fraction` are "
        "reflectance on that scale.",
        case_sensitive=False,
    ),
]
Columns = Annotated[
    list[str] | None,
    _spectrometer(
        "--column",
        "NAME",
        "Choose one of the file's spectra by its heading, its number from 1, its sample name, its "
        "sheet, or `SHEET/HEADING`. Give several as `AREA=NAME`.",
    ),
]
Wavelengths = Annotated[
    str | None,
    _foreign(
        "--wavelengths",
        "FIRST:LAST:STEP|FILE",
        "Give the band centres in nm, in the cube's order, if its file has none.",
    ),
]
Variable = Annotated[
    str | None, _foreign("--variable", "NAME", "Choose the array, if the file holds several.")
]
CubeUnit = Annotated[
    Unit | None,
    _foreign(
        "--unit",
        "UNIT",
        "State what the cube holds, if its file does not say: `counts`, `energy`, `photons` or "
        "`reflectance`. A comparison needs this.",
        case_sensitive=False,
    ),
]
