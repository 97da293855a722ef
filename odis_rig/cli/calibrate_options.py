"""The options of `odis calibrate` and its routines."""

from pathlib import Path
from typing import Annotated

from odis_rig.cli.help import common, panel
from odis_rig.cli.options import Axis, json_option

_source = panel("Line source")
_recorded = panel("Recorded frames, in place of a rig")

First = Annotated[
    str, common("--from", "ROUTINE", "Start at this routine, for example after a refusal.")
]
AllJson = Annotated[bool, json_option("It holds the result of each routine under its name.")]
Json = Annotated[
    bool,
    json_option(
        "It holds each value by name, with `uncertainties` beside them. `good` judges the "
        "routine, and `marks` gives each value's `good`, `limit` and `remedy`."
    ),
]
Exposure = Annotated[
    str | None,
    common(
        "--exposure",
        "TIME",
        "Use this exposure time, such as `200ms`. By default it is found automatically.",
    ),
]
DarkExposure = Annotated[
    str,
    common(
        "--exposure",
        "TIME",
        "Give your usual exposure time for the `dark` routine. Its result applies to other "
        "exposures too. If you use more than 10 s, give your longest.",
    ),
]
Tile = Annotated[
    str | None,
    common(
        "--tile",
        "R|FILE|paper",
        "Give the white tile's reflectance as `0.99`, as `99%` or as a file with its spectrum. "
        "The default is `paper`, which gives reflectance relative to the white that you used. The "
        "simulated tile's reflectance is known.",
    ),
]
LampSpectrum = Annotated[
    Path | None,
    common(
        "--lamp-spectrum",
        "FILE",
        "Give the measured spectrum of the lamp on the tile, ideally a smooth one such as "
        "halogen. Cubes then hold relative radiance in place of reflectance.",
    ),
]
NoiseLux = Annotated[
    float | None,
    common(
        "--lux",
        "LUX",
        "Give a light meter's reading on the white field, in lux. The result then includes the "
        "electrons per lux and second.",
    ),
]
TileLux = Annotated[
    float | None,
    common(
        "--lux",
        "LUX",
        "Store a light meter's reading at the tile, in lux. A capture without the tile is refused "
        "if its own `--lux` differs by more than 10%.",
    ),
]
GeometryExport = Annotated[
    Path | None,
    common(
        "--export",
        "FILE",
        "Also write the result for `odis reconstruct --dispersion`. A .json file holds the whole "
        "geometry. A .csv file holds only the curve, and is refused if the geometry departs from "
        "it by more than 2 px.",
    ),
]

Lamp = Annotated[
    str | None,
    _source("--lamp", "NAME", "Name the lamp. The default is `fluorescent`, a tri-phosphor tube."),
]
Lines = Annotated[
    str | None,
    _source(
        "--lines",
        "NM,NM,...|FILE",
        "Give the wavelengths in nm of lasers or other lines that shine together, such as "
        "`450,532,635`. This is the most accurate source. A file may add their strengths and "
        "widths.",
    ),
]
Filters = Annotated[
    str | None,
    _source(
        "--filters",
        "NM,NM,...|FILE",
        "Give the centres in nm of up to 21 band-pass filters, which you use one at a time.",
    ),
]
FilterWidth = Annotated[
    float, _source("--filter-width", "NM", "Give the filters' full width at half maximum, in nm.")
]
SourceSpectrum = Annotated[
    Path | None,
    _source("--spectrum", "FILE", "Give the measured spectrum of any lamp that has lines."),
]

DarkFrames = Annotated[
    list[Path] | None,
    _recorded("--frames", "FILE", "Read dark frames from this file. Repeat it for several files."),
]
DarkExport = Annotated[
    Path | None,
    _recorded(
        "--export", "FILE", "Write the mean of `--frames` as a TIFF, for `odis reconstruct --dark`."
    ),
]
Emva = Annotated[
    Path | None,
    _recorded(
        "--emva", "FILE", "Read the photon-transfer series that this EMVA 1288 descriptor lists."
    ),
]
PositionFrames = Annotated[
    list[str] | None,
    _recorded(
        "--frame",
        "POSITION=FILE",
        "Read the frame of one stage position, as in `12mm=a.tif`. Give at least four, one of "
        "them within 0.3 mm of the plane. Approach each position from the dispersed side.",
    ),
]
Pan = Annotated[Path | None, _recorded("--pan", "FILE", "Read the PAN frame from this file.")]
Dispersed = Annotated[
    Path | None, _recorded("--dispersed", "FILE", "Read the dispersed frame from this file.")
]
Pans = Annotated[
    list[Path] | None,
    _recorded(
        "--pan",
        "FILE",
        "Read the PAN frame from this file. With `--filters`, repeat it for each filter, from "
        "blue to red.",
    ),
]
DispersedFrames = Annotated[
    list[Path] | None,
    _recorded(
        "--dispersed", "FILE", "Read the dispersed frame from this file. Give one for each `--pan`."
    ),
]
WhitePan = Annotated[
    Path | None,
    _recorded(
        "--white-pan",
        "FILE",
        "Read a PAN frame of the same grid in white light. This optional pair shows the filter's "
        "edges, which check the wavelengths.",
    ),
]
WhiteDispersed = Annotated[
    Path | None,
    _recorded(
        "--white-dispersed", "FILE", "Read the dispersed frame that belongs to `--white-pan`."
    ),
]
Curve = Annotated[
    Path | None,
    _recorded(
        "--dispersion",
        "FILE",
        "Read the frames' dispersion curve or geometry from this file. Recorded frames need this, "
        "and their `--exposure`.",
    ),
]
CurveAxis = Annotated[
    Axis | None,
    _recorded(
        "--axis",
        "columns|rows",
        "State the direction of a curve's shifts: `columns` is sideways and `rows` is down. The "
        "default is `columns`.",
    ),
]
BlackLevel = Annotated[
    float | None,
    _recorded("--black-level", "DN", "Give the black level in DN. Frames of integers need it."),
]
RecordedBands = Annotated[
    str | None,
    _recorded(
        "--wavelengths",
        "FIRST:LAST:STEP",
        "Give the frames' band centres in nm, if they are not `450:650:10`.",
    ),
]
RecordedGlasses = Annotated[
    str | None,
    _recorded(
        "--glasses",
        "CROWN,FLINT",
        "Name the prism's two glasses, such as `N-BK7,N-SF11`, if they are not those of the ODIS "
        "paper.",
    ),
]
